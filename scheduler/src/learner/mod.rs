//! The quota table: outcomes in, sizes and shares out.

mod memory;
mod quotas;
mod settings;
mod shares;
mod sketch;
mod steering;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use yarnwise_domain::{Outcome, StageRequest, Status, Submission};
use yarnwise_features::Described;
use yarnwise_model::{Experience, Forecast, Model, ModelFile};

pub use quotas::{Quota, QuotaKind};
pub use settings::{Risk, Sizing};

use crate::{Advice, Reason, StageAdvice, Step};
use memory::MemorySizer;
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
        let job = Described::new(submission);
        let guess = self.learned.experience.job_type(self.model(), &job);
        Advice {
            stages: (0..submission.stages.len())
                .map(|stage| self.advise_stage(&job, &guess.name, stage))
                .collect(),
            job_type: guess.name,
            confidence: guess.confidence.into(),
            type_reason: Reason::Type(guess.basis),
        }
    }

    /// The size for a task that was killed at `killed_mb`. It is larger, unless that was the maximum.
    pub fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        let job = Described::new(submission);
        let guess = self.learned.experience.job_type(self.model(), &job);
        let [memory, ..] = self.learned.experience.forecast(self.model(), &job, &guess.name, stage);
        self.sizer(&job, stage, memory.as_ref()).after_kill(killed_mb)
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
        for (stage, result) in outcome.stages.iter().enumerate() {
            if steering::can_judge(outcome.status, result) {
                let advised = result
                    .advised_mb
                    .unwrap_or_else(|| self.advise_stage(&job, &guess.name, stage).memory_mb);
                self.learned.steering.observe(self.sizing.risk, advised, result);
            }
        }
        let Learned { model, experience, shares, .. } = &mut self.learned;
        experience.record(model, &job, &guess.name, outcome);
        shares.observe(&guess.name, submission, outcome);
    }

    /// Each job type's share of the cluster. They add up to 1.
    pub fn shares(&self) -> Vec<(String, f64)> {
        self.learned.shares.rows().map(|row| (row.job_type.to_owned(), row.share)).collect()
    }

    fn advise_stage(&self, job: &Described, job_type: &str, stage: usize) -> StageAdvice {
        let request = &job.submission.stages[stage];
        let [memory, cores, seconds] = self.learned.experience.forecast(self.model(), job, job_type, stage);
        let mut steps = Vec::with_capacity(8);
        let memory_mb = self.sizer(job, stage, memory.as_ref()).first_size(&mut steps);
        let vcores = vcores(request, cores.as_ref(), &mut steps);
        let task_seconds = expected("task_seconds", seconds.as_ref(), request.seconds, &mut steps);
        StageAdvice { stage: request.name.clone(), memory_mb, vcores, task_seconds, steps }
    }

    fn sizer<'a>(
        &'a self,
        job: &Described<'a>,
        stage: usize,
        forecast: Option<&'a Forecast>,
    ) -> MemorySizer<'a> {
        MemorySizer {
            sizing: &self.sizing,
            steering: self.learned.steering,
            request: &job.submission.stages[stage],
            forecast,
            kill: self.learned.experience.kill(job, stage),
        }
    }
}

/// The forecast's median, or else the request.
fn expected(
    quantity: &'static str,
    forecast: Option<&Forecast>,
    request: Option<f64>,
    steps: &mut Vec<Step>,
) -> Option<f64> {
    let (value, reason) = match forecast {
        Some(forecast) => {
            let Forecast { source, estimator, runs, .. } = *forecast;
            (forecast.median(), Reason::Forecast { source, estimator, runs })
        }
        None => (request?, Reason::RequestStands),
    };
    steps.push(Step { quantity: quantity.into(), value, reason });
    Some(value)
}

/// Too few vcores slow a task, and do not kill it, so the margin is a modest one.
fn vcores(request: &StageRequest, forecast: Option<&Forecast>, steps: &mut Vec<Step>) -> u32 {
    const BUSY_RUNS: f64 = 0.2;
    let requested = request.vcores.unwrap_or(1).max(1);
    let median = expected("vcores", forecast, Some(requested.into()), steps);
    let Some((forecast, median)) = forecast.zip(median) else { return requested };
    let busy = forecast.exceeded_with(BUSY_RUNS).ceil() as u32;
    let vcores = busy.clamp(1, requested.max(median as u32));
    steps.push(Step { quantity: "vcores".into(), value: vcores.into(), reason: Reason::WholeCores });
    vcores
}
