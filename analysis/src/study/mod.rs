//! Answers an analyst's questions by replaying a case under several policies and seeds, in parallel.

mod deadline;
mod effects;
mod estimate;
mod job_effects;
mod smallest;
mod sweep;

use rayon::prelude::*;
use yarnwise_domain::{Job, PolicyError, Zone};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::Systems;
use yarnwise_simulator::{Cluster, Move, Replay, ReplayOptions, Scenario, Workload};
use yarnwise_sizing::Sizing;

use crate::{Deployment, Metrics, PolicyName, WhatIf};
pub use deadline::{Deadline, DueRun};
pub use effects::{Breakdown, GroupEffect, Realism, Times};
pub use estimate::Estimate;
pub use job_effects::{JobEffect, is_worse};
pub use smallest::{Goal, Smallest};
pub use sweep::{Axis, Point, Setting};

#[derive(Clone, Copy)]
pub enum WorkloadSource<'a> {
    History(&'a [Job]),
    Scenario(Scenario),
}

/// The conditions of a replay: the cluster, and the changes made to the workload.
#[derive(Clone)]
pub struct Case {
    pub cluster: Cluster,
    /// The number of jobs to replay, as a multiple of the jobs given.
    pub load: f64,
    pub moves: Vec<Move>,
    pub sizing: Sizing,
}

#[derive(Clone, Copy)]
pub struct Study<'a> {
    pub demand: WorkloadSource<'a>,
    pub model: Option<&'a ModelFile>,
    pub zone: Option<&'a Zone>,
    pub systems: Systems,
    pub deployment: Deployment,
    /// This is as in [`WhatIf`].
    pub baseline: Option<PolicyName>,
    pub deadline: Option<&'a Deadline>,
    pub first_seed: u64,
    pub seeds: u64,
    /// This is called with the number of replays newly planned, and the number newly ended.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

/// The results of one case under each policy.
pub struct Results {
    pub cluster: Cluster,
    /// The workload of the first seed.
    pub workload: Workload,
    pub runs: Vec<PolicyRun>,
}

pub struct PolicyRun {
    pub policy: PolicyName,
    /// The replay of the first seed. Later seeds keep only their metrics.
    pub replay: Replay,
    pub by_seed: Vec<Metrics>,
}

#[derive(Debug, thiserror::Error)]
pub enum StudyError {
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error("{0}")]
    Impossible(String),
}

impl Case {
    pub fn new(cluster: Cluster, sizing: Sizing) -> Self {
        Self { cluster, load: 1.0, moves: Vec::new(), sizing }
    }

    pub fn workload(&self, demand: WorkloadSource, seed: u64) -> Workload {
        let mut workload = match demand {
            WorkloadSource::History(jobs) => Workload::new(jobs, &self.cluster, seed),
            WorkloadSource::Scenario(scenario) => scenario.workload(&self.cluster, seed),
        };
        if self.load != 1.0 {
            workload.scale(self.load, seed);
        }
        workload.assign_queues(&self.cluster, &self.moves);
        workload
    }
}

impl PolicyRun {
    pub fn single(policy: PolicyName, replay: Replay, workload: &Workload) -> Self {
        Self { policy, by_seed: vec![Metrics::of(&replay, workload)], replay }
    }

    pub fn estimate(&self, figure: impl Fn(&Metrics) -> Option<f64>) -> Option<Estimate> {
        Estimate::of(self.by_seed.iter().filter_map(figure))
    }
}

impl Results {
    pub fn under(&self, policy: PolicyName) -> Option<&PolicyRun> {
        self.runs.iter().find(|run| run.policy == policy)
    }
}

impl Study<'_> {
    pub fn run(
        &self,
        case: &Case,
        policies: &[PolicyName],
        keeps_attempts: bool,
    ) -> Result<Results, StudyError> {
        self.plan(policies.len());
        self.run_planned(case, policies, keeps_attempts)
    }

    /// Runs a case, and beside it the case before a change, if there is one.
    pub fn run_both(
        &self,
        case: &Case,
        before: Option<&Case>,
        policies: &[PolicyName],
        keeps_attempts: bool,
    ) -> Result<(Results, Option<Results>), StudyError> {
        let (results, before) = rayon::join(
            || self.run(case, policies, keeps_attempts),
            || before.map(|case| self.run(case, policies, false)),
        );
        Ok((results?, before.transpose()?))
    }

    /// Returns the runs of the plug-in alone, and of sizing alone.
    pub fn parts(&self, case: &Case) -> Result<[PolicyRun; 2], StudyError> {
        let alone = |deployment| {
            Self { deployment, ..*self }
                .run(case, &[PolicyName::Learned], false)
                .map(|mut results| results.runs.remove(0))
        };
        let (plug_in, sizing) = rayon::join(|| alone(Deployment::PlugIn), || alone(Deployment::Sizing));
        Ok([plug_in?, sizing?])
    }

    pub fn whatif<'a>(
        &'a self,
        case: &'a Case,
        workload: &'a Workload,
        options: ReplayOptions,
    ) -> WhatIf<'a> {
        WhatIf {
            workload,
            cluster: &case.cluster,
            model: self.model,
            zone: self.zone,
            sizing: case.sizing,
            systems: self.systems,
            deployment: self.deployment,
            baseline: self.baseline,
            options,
        }
    }

    fn plan(&self, runs: usize) {
        (self.progress)(runs as u64 * self.seeds, 0);
    }

    fn run_planned(
        &self,
        case: &Case,
        policies: &[PolicyName],
        keeps_attempts: bool,
    ) -> Result<Results, StudyError> {
        case.cluster.validate().map_err(StudyError::Impossible)?;
        let under_seed = |seed, keeps_attempts| {
            let workload = case.workload(self.demand, seed);
            let runs = policies.par_iter().map(|&policy| {
                let replay = self
                    .whatif(
                        case,
                        &workload,
                        ReplayOptions { seed, keeps_attempts, ..ReplayOptions::default() },
                    )
                    .run(policy)?;
                (self.progress)(0, 1);
                let mut run = PolicyRun::single(policy, replay, &workload);
                let due_runs =
                    self.deadline.map(|deadline| deadline.runs(&workload, &run.replay)).unwrap_or_default();
                run.by_seed[0].deadline_used = due_runs.iter().map(DueRun::time_used).reduce(f64::max);
                Ok(run)
            });
            let runs = runs.collect::<Result<Vec<PolicyRun>, StudyError>>()?;
            Ok::<_, StudyError>(Results { cluster: case.cluster.clone(), workload, runs })
        };
        let metrics_under = |seed_offset| {
            let results = under_seed(self.first_seed.wrapping_add(seed_offset), false)?;
            Ok(results.runs.into_iter().flat_map(|run| run.by_seed).collect())
        };
        let (first, others) = rayon::join(
            || under_seed(self.first_seed, keeps_attempts),
            || {
                (1..self.seeds)
                    .into_par_iter()
                    .map(metrics_under)
                    .collect::<Result<Vec<Vec<Metrics>>, StudyError>>()
            },
        );
        let mut results = first?;
        for of_seed in others? {
            for (run, metrics) in results.runs.iter_mut().zip(of_seed) {
                run.by_seed.push(metrics);
            }
        }
        Ok(results)
    }
}
