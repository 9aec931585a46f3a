//! The record of one recurring job: its latest submission, its stages, and a majority vote on its type.

use yarnwise_cache::{CacheValue, vector_bytes};
use yarnwise_domain::{Outcome, Status, Submission, Timestamp, full_queue};
use yarnwise_features::{NormalisedJob, Target};

use crate::job_types::TypeEvidence;
use crate::{JobTypes, StageRecord, TypeBasis, TypeGuess};

const MAX_STAGES: usize = 256;
const RUNS_THAT_VOTE_ON_TYPE: usize = 5;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recurring {
    /// The latest successful submission, with its name masked.
    pub latest: Submission,
    pub runs: u64,
    pub(crate) last_job: u64,
    pub(crate) last_finish: Timestamp,
    /// The newest run's evidence comes first.
    pub(crate) evidence: Vec<TypeEvidence>,
    pub(crate) stages: Box<[StageRecord]>,
    pub(crate) training: Training,
}

/// The runs of a record that came with a model file.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Training {
    /// This digest tells that model from others.
    pub origin: u64,
    /// The sorted short keys of the jobs that the model was trained on.
    pub jobs: Vec<u32>,
}

/// Returns a key of 32 bits, which is enough to tell apart the runs of one signature.
pub(crate) fn short_key(job: &Submission) -> u32 {
    job.timed_key().0 as u32
}

impl CacheValue for Recurring {
    fn heap_bytes(&self) -> usize {
        let Submission { name, user, queue, stages, .. } = &self.latest;
        let requests: usize = stages.iter().map(yarnwise_domain::StageRequest::text_bytes).sum();
        let labels = self.evidence.iter().map(|evidence| match evidence {
            TypeEvidence::Label(label) => label.len(),
            TypeEvidence::Profile(_) => 0,
        });
        let texts = name.len() + user.len() + queue.len() + requests + labels.sum::<usize>();
        let records: usize = self.stages.iter().map(StageRecord::bytes).sum();
        texts
            + records
            + vector_bytes(stages)
            + vector_bytes(&self.evidence)
            + vector_bytes(&self.training.jobs)
    }

    fn is_proven(&self) -> bool {
        self.runs > 1
    }

    /// A model may know of peaks and kills from before this record began, which sizes must cover.
    fn complete_from(&mut self, other: &Self) {
        for theirs in other.stages.iter().filter(|stage| !stage.history.is_empty()) {
            if let Some(own) = self.stage_mut(&theirs.name) {
                own.history.adopt(&theirs.history);
            }
        }
    }
}

impl Recurring {
    pub fn was_trained_on(&self, job: &Submission) -> bool {
        self.training.jobs.binary_search(&short_key(job)).is_ok()
    }

    pub fn has_shown_its_memory(&self) -> bool {
        self.stages.iter().any(|stage| stage.series[Target::MemoryMb as usize].len() > 0)
    }

    /// Keeps only the runs that have come since training.
    pub(crate) fn forget_training(&mut self) {
        let training = std::mem::take(&mut self.training);
        self.runs = self.runs.saturating_sub(training.jobs.len() as u64);
        self.evidence.truncate(self.runs as usize);
        for stage in &mut self.stages {
            for series in &mut stage.series {
                series.keep_latest(self.runs as usize);
            }
            stage.history.keep_latest(self.runs as usize);
        }
    }

    /// Takes in the runs that were filed under another name.
    pub(crate) fn absorb(&mut self, other: Self) {
        for theirs in &other.stages {
            if let Some(own) = self.stage_mut(&theirs.name) {
                own.absorb(theirs);
            }
        }
        self.runs += other.runs;
        self.training.origin = self.training.origin.max(other.training.origin);
        self.training.jobs.extend(other.training.jobs);
        self.training.jobs.sort_unstable();
        if other.last_finish >= self.last_finish {
            (self.latest, self.last_job, self.last_finish) =
                (other.latest, other.last_job, other.last_finish);
            self.evidence.splice(..0, other.evidence);
            self.evidence.truncate(RUNS_THAT_VOTE_ON_TYPE);
        }
    }

    pub fn stage(&self, name: &str) -> Option<&StageRecord> {
        self.stages.iter().find(|known| known.name == name)
    }

    pub(crate) fn stage_mut(&mut self, name: &str) -> Option<&mut StageRecord> {
        let at = self.stages.iter().position(|known| known.name == name).unwrap_or(self.stages.len());
        if at == self.stages.len() && at < MAX_STAGES {
            self.stages =
                std::mem::take(&mut self.stages).into_iter().chain([StageRecord::default()]).collect();
            name.clone_into(&mut self.stages[at].name);
        }
        self.stages.get_mut(at)
    }

    /// The user's labels outvote clusters, and the newest run breaks a tie.
    pub(crate) fn job_type(&self, types: &JobTypes) -> Option<TypeGuess> {
        let is_label = |evidence: &TypeEvidence| matches!(evidence, TypeEvidence::Label(_));
        let has_label = self.evidence.iter().any(is_label);
        let voters = self.evidence.iter().filter(|evidence| is_label(evidence) == has_label);
        let votes: Vec<_> = voters.filter_map(|evidence| types.of_evidence(evidence)).collect();
        let count = |name: &str| votes.iter().filter(|vote| *vote == name).count();
        let name = votes.iter().rev().max_by_key(|name| count(name))?;
        // Laplace's rule of succession keeps a single run from giving certainty.
        let confidence = (count(name) + 1) as f32 / (votes.len() + 2) as f32;
        Some(TypeGuess {
            name: name.to_string(),
            confidence,
            basis: TypeBasis::EarlierRuns { runs: votes.len() },
        })
    }

    pub(crate) fn record_run(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        // A job may be reported a stage at a time, or again in more detail.
        let key = job.submission.key().0;
        let is_new_run = key != self.last_job;
        self.last_job = key;
        self.runs += u64::from(is_new_run);
        self.last_finish = self.last_finish.max(outcome.known_at(job.submission));
        if job.submission.is_whole_application() != self.latest.is_whole_application() {
            // A report of the whole application never replaces stages that are known.
            if self.latest.is_whole_application() {
                self.latest = job.masked();
            }
        } else if !is_new_run {
            for new in &job.submission.stages {
                match self.latest.stages.iter_mut().find(|old| old.name == new.name) {
                    Some(old) if outcome.status == Status::Succeeded => old.clone_from(new),
                    Some(_) => {}
                    None => self.latest.stages.push(new.clone()),
                }
            }
        } else if outcome.status == Status::Succeeded {
            // A log may name only the leaf of a queue whose path an earlier one gave.
            let queue = full_queue(&job.submission.queue, &self.latest.queue).to_owned();
            self.latest =
                Submission { queue, site: job.submission.site.or(self.latest.site), ..job.masked() };
        }
        if let Some(evidence) = TypeEvidence::of(job.submission, outcome) {
            self.evidence.truncate(RUNS_THAT_VOTE_ON_TYPE - 1);
            self.evidence.insert(0, evidence);
        }
    }
}
