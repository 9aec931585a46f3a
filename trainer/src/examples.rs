//! Collects training rows by reservoir sampling, and fits a model to them.
//!
//! Each row's features are built from what was known when its job was submitted.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Status, Submission, Zone};
use yarnwise_features::{Identities, JobVector, Moment, OwnColumns, Profile, Recent, StageVector, Target};
use yarnwise_model::{Classifier, JobTypes, Model};

use crate::{TrainError, boosting, clustering, forest};

const MAX_CLUES: usize = 16;
/// smartcore's forest is slow, and types need fewer rows than sizes do.
const MAX_JOB_ROWS: usize = 10_000;
/// Only a scheduler knows which jobs are unfinished. One job in so many is learned without that, for other callers.
const ONE_WITHOUT_UNFINISHED_IN: usize = 10;

pub(crate) struct JobRow {
    pub vector: JobVector,
    pub clues: Vec<u32>,
    pub label: String,
    pub profile: Profile,
}

pub(crate) struct StageRow {
    pub vector: StageVector,
    /// The logarithm of the value that followed.
    pub label: f32,
    pub weight: f32,
}

pub struct Examples {
    seed: u64,
    zone: Option<Zone>,
    identities: Identities,
    own_columns: OwnColumns,
    recent: Recent,
    running: FxHashMap<usize, Vec<[StageVector; 3]>>,
    jobs: Reservoir<JobRow>,
    stages: [Reservoir<StageRow>; 3],
}

impl Examples {
    pub const STAGE_ROWS: usize = 100_000;

    /// The regressors are fitted on a sample of at most `stage_rows`.
    pub fn new(seed: u64, stage_rows: usize, zone: Option<&Zone>) -> Self {
        Self {
            seed,
            zone: zone.cloned(),
            identities: Identities::default(),
            own_columns: OwnColumns::default(),
            recent: Recent::default(),
            running: FxHashMap::default(),
            jobs: Reservoir::new(MAX_JOB_ROWS, seed),
            stages: std::array::from_fn(|_| Reservoir::new(stage_rows, seed)),
        }
    }

    /// Takes the moments of `chronology(jobs)`, in order.
    pub fn add(&mut self, jobs: &[Job], moment: Moment) {
        match moment {
            Moment::Submitted(index) => {
                let submission = &jobs[index].submission;
                let blinded = (index % ONE_WITHOUT_UNFINISHED_IN == 0)
                    .then(|| Submission { unfinished: None, ..submission.clone() });
                self.own_columns.learn(&submission.own_features);
                let job = self.identities.identify(blinded.as_ref().unwrap_or(submission), &self.zone());
                let features = (0..job.submission.stages.len())
                    .map(|stage| job.stage_features(stage, &self.recent, &self.own_columns));
                let vectors =
                    features.map(|features| Target::ALL.map(|target| features.vector(target))).collect();
                self.running.insert(index, vectors);
            }
            Moment::Finished(index) => {
                let vectors = self.running.remove(&index).unwrap_or_default();
                self.add_finished(&jobs[index], vectors);
            }
        }
    }

    fn zone(&self) -> Zone {
        self.zone.clone().unwrap_or_default()
    }

    fn add_finished(&mut self, Job { submission, outcome, .. }: &Job, vectors: Vec<[StageVector; 3]>) {
        let job = self.identities.identify(submission, &self.zone());
        self.identities.learn(&job, outcome);
        self.recent.record(&job, outcome);
        if outcome.status != Status::Succeeded {
            return;
        }
        self.jobs.offer(|| JobRow {
            vector: job.job_vector(&self.own_columns),
            clues: job.clues().take(MAX_CLUES).collect(),
            label: outcome.label.clone(),
            profile: Profile::of(submission, outcome),
        });
        // The jobs of a burst are near copies, which say less than as many separate jobs would.
        let weight = submission.unfinished.map_or(1.0, |[like, _]| (1.0 + like.jobs as f32).sqrt().recip());
        for (vectors, result) in vectors.iter().zip(&outcome.stages) {
            for target in Target::ALL {
                if let Some(value) = job.observed(target, result) {
                    self.stages[target as usize].offer(|| StageRow {
                        vector: vectors[target as usize],
                        label: value.ln(),
                        weight,
                    });
                }
            }
        }
    }

    /// Returns the number of stages that have measured each target.
    pub fn measured_stages(&self) -> [usize; 3] {
        self.stages.each_ref().map(|rows| rows.offered)
    }

    /// Fits a model. Clusters that have hardly moved keep the names that they had among the `earlier` types.
    pub fn fit(&self, earlier: &JobTypes) -> Result<Model, TrainError> {
        let (typing, regressors) = rayon::join(
            || {
                let (types, classes) = clustering::find_types(&self.jobs.rows, earlier, self.seed)?;
                let clues: BTreeSet<u32> =
                    self.jobs.rows.iter().flat_map(|row| &row.clues).copied().collect();
                let forest = forest::fit(&self.jobs.rows, &classes, self.seed)?;
                Ok((types, forest.map(|forest| Classifier { forest, clues: clues.into_iter().collect() })))
            },
            || {
                self.stages
                    .par_iter()
                    .map(|rows| boosting::fit(&rows.rows, self.seed))
                    .collect::<Result<Vec<_>, _>>()
            },
        );
        let (types, classifier) = typing?;
        let mut regressors = regressors?.into_iter();
        Ok(Model {
            types,
            classifier,
            regressors: std::array::from_fn(|_| regressors.next().flatten()),
            own_columns: self.own_columns.clone(),
            zone: self.zone.clone(),
        })
    }
}

/// A uniform sample of all the rows offered so far.
struct Reservoir<T> {
    rows: Vec<T>,
    capacity: usize,
    offered: usize,
    random: Xoshiro256PlusPlus,
}

impl<T> Reservoir<T> {
    fn new(capacity: usize, seed: u64) -> Self {
        Self { rows: Vec::new(), capacity, offered: 0, random: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    fn offer(&mut self, row: impl FnOnce() -> T) {
        self.offered += 1;
        if self.rows.len() < self.capacity {
            self.rows.push(row());
        } else if let Some(slot) = self.rows.get_mut(self.random.gen_range(0..self.offered)) {
            *slot = row();
        }
    }
}
