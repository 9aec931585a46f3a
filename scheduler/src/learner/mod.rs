//! The quota table: outcomes in, sizes and shares out.

mod dead_band;
mod heap;
mod memory;
mod quotas;
mod settings;
mod shares;
mod sketch;
mod stage;
mod steering;
mod steps;

use serde::{Deserialize, Serialize};
use yarnwise_domain::{Outcome, Status, Submission};
use yarnwise_features::{Described, Target};
use yarnwise_model::{Experience, Model, ModelFile};

pub use heap::heap_mb;
pub use quotas::{Quota, QuotaKind};
pub use settings::{Risk, Sizing};

use crate::{Advice, Reason};
use dead_band::DeadBands;
use shares::Shares;
use steering::Steering;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lesson {
    Finished {
        submission: Submission,
        outcome: Outcome,
    },
    /// A task of a job that is still running was killed for memory.
    Killed {
        submission: Submission,
        stage: u32,
        memory_mb: u32,
    },
}

/// All that a [`Learner`] knows, for storing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    model: Model,
    experience: Experience,
    steering: Steering,
    dead_bands: DeadBands,
    shares: Shares,
}

#[derive(Debug, Clone, Default)]
pub struct Learner {
    sizing: Sizing,
    learned: Learned,
}

impl Learner {
    pub fn new(sizing: Sizing) -> Self {
        Self::resume(sizing, Learned::default())
    }

    pub fn resume(sizing: Sizing, learned: Learned) -> Self {
        Self { sizing, learned }
    }

    pub fn learned(&self) -> &Learned {
        &self.learned
    }

    pub fn model(&self) -> &Model {
        &self.learned.model
    }

    /// What feedback has taught stays.
    pub fn set_model(&mut self, model: Model) {
        self.learned.model = model;
    }

    /// Takes the file's model, and its record of any job that it has seen more lately than we have.
    pub fn adopt(&mut self, file: &ModelFile) {
        self.set_model(file.model.clone());
        self.learned.experience.absorb(&file.experience);
    }

    pub fn advise(&self, submission: &Submission) -> Advice {
        let (job, experience) = (Described::new(submission), &self.learned.experience);
        let guess = experience.job_type(self.model(), &job);
        let stages = (0..submission.stages.len()).map(|stage| {
            self.advise_stage(&job, stage, &experience.outlook(self.model(), &job, &guess.name, stage)).0
        });
        Advice {
            stages: stages.collect(),
            job_type: guess.name,
            confidence: guess.confidence.into(),
            type_reason: Reason::Type(guess.basis),
            framework: submission.framework,
            is_open_ended: job.is_open_ended,
        }
    }

    /// The size for a task that was killed at `killed_mb`. It is larger, unless that was the maximum.
    pub fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        let (job, experience) = (Described::new(submission), &self.learned.experience);
        let outlook =
            experience.outlook(self.model(), &job, &experience.job_type(self.model(), &job).name, stage);
        let forecast = experience.forecast(&job, &outlook, Target::MemoryMb);
        self.sizer(&job, stage, &outlook, forecast.as_ref()).after_kill(killed_mb)
    }

    pub fn learn(&mut self, lesson: &Lesson) {
        match lesson {
            Lesson::Finished { submission, outcome } => self.learn_outcome(submission, outcome),
            Lesson::Killed { submission, stage, memory_mb } => {
                if (*stage as usize) < submission.stages.len() {
                    self.learned.experience.record_kill(
                        &Described::new(submission),
                        *stage as usize,
                        *memory_mb,
                    );
                }
            }
        }
    }

    pub fn learn_outcome(&mut self, submission: &Submission, outcome: &Outcome) {
        if outcome.status == Status::Incomplete {
            return;
        }
        let job = Described::new(submission);
        let guess = self.learned.experience.job_type(self.model(), &job);
        let outlooks = self.learned.experience.outlooks(self.model(), &job, &guess.name);
        for (stage, (outlook, result)) in outlooks.iter().zip(&outcome.stages).enumerate() {
            // A dead band needs a signature, and so the advice is needed only for one or the other.
            let advice = (job.signature.is_some() || result.advised_mb.is_none())
                .then(|| self.advise_stage(&job, stage, outlook));
            let advised_mb =
                result.advised_mb.or(advice.as_ref().map(|(advice, _)| advice.memory_mb)).unwrap_or(0);
            let was_killed =
                outcome.killed_at_mb(submission, stage).is_some_and(|killed| killed >= advised_mb);
            let peak = result.peak_memory_mb.filter(|_| outcome.status == Status::Succeeded);
            // No price could have prevented a kill at the ceiling, or in a size that was not learned.
            let was_ours = self.sizing.maximum_mb != Some(advised_mb)
                && advice.as_ref().is_none_or(|(_, held)| held.memory_mb.is_some());
            let kill = self.learned.experience.stage(&job, stage).and_then(|record| record.kill);
            let is_echo =
                was_killed && kill.is_some_and(|kill| kill.is_echoed_by(submission.key(), advised_mb));
            if was_ours && !is_echo && (was_killed || peak.is_some()) {
                self.learned.steering.observe(self.sizing.risk, was_killed || peak > Some(advised_mb.into()));
            }
            if let Some((_, held)) = advice {
                self.learned.dead_bands.set(&job, stage, held);
            }
        }
        self.learned.experience.record(&job, &outlooks, outcome);
        self.learned.shares.observe(&guess.name, submission, outcome);
    }

    /// Each job type's share of the cluster. They add up to 1.
    pub fn shares(&self) -> Vec<(String, f64)> {
        self.learned.shares.rows().map(|row| (row.job_type.to_owned(), row.share)).collect()
    }
}
