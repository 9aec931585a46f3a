//! The learner, or quota table. It learns online from the outcomes of jobs, on top of a trained model,
//! and gives each stage's container size and each job type's share of the cluster.

mod attribution;
mod dead_band;
mod memory;
mod question;
mod quotas;
mod review;
mod risk_control;
mod shares;
mod sketch;
mod stage;
mod steps;
mod stored;

use yarnwise_domain::{Framework, GroupKind, Outcome, Shortage, Site, Submission, Zone};
use yarnwise_features::{NormalisedJob, Target};
use yarnwise_model::{Model, ModelFile, OnlineStats, Recurring};
use yarnwise_sizing::{Rerun, SiteLimits, Sizing};

use crate::advice::share_one_size;
use crate::{Advice, Reason};
use dead_band::DeadBands;
use question::AdviceContext;
pub use question::{AdviceOptions, SimilarJob};
pub use quotas::{Quota, QuotaKind};
pub use review::{Precedent, Review};
use risk_control::RiskController;
use shares::QueueShares;
pub use stored::LearnedV1;

#[derive(Debug, Clone, PartialEq)]
pub enum Feedback {
    Finished {
        submission: Submission,
        outcome: Outcome,
    },
    /// A task of a job that is still running was killed for memory.
    Killed {
        submission: Submission,
        stage: u32,
        memory_mb: u32,
        shortage: Option<Shortage>,
    },
}

/// Everything that a [`Learner`] knows, which is what the server stores.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Learned {
    model: Model,
    online_stats: OnlineStats,
    risk_controller: RiskController,
    dead_bands: DeadBands,
    shares: QueueShares,
}

#[derive(Debug, Clone, Default)]
pub struct Learner {
    sizing: Sizing,
    zone: Option<Zone>,
    learned: Learned,
}

impl Learner {
    pub fn new(sizing: Sizing) -> Self {
        Self::resume(sizing, Learned::default())
    }

    pub fn resume(sizing: Sizing, learned: Learned) -> Self {
        Self { sizing, zone: None, learned }
    }

    /// Sets the site's time zone. Without one, the calendar is that of the model's zone, or else of UTC.
    pub fn in_zone(self, zone: Option<&Zone>) -> Self {
        Self { zone: zone.cloned(), ..self }
    }

    /// Works out which recurring job a submission is a run of.
    pub fn identify<'a>(&self, submission: &'a Submission) -> NormalisedJob<'a> {
        let zone = self.zone.as_ref().or(self.model().zone.as_ref());
        self.learned.online_stats.identify(submission, zone.unwrap_or(&Zone::default()))
    }

    pub fn sizing(&self) -> Sizing {
        self.sizing
    }

    pub fn learned(&self) -> &Learned {
        &self.learned
    }

    pub fn model(&self) -> &Model {
        &self.learned.model
    }

    /// Replaces the trained model, and keeps what has been learned from feedback.
    pub fn set_model(&mut self, model: Model) {
        self.learned.model = model;
    }

    /// Takes the file's model, and its record of each job on which we have had no feedback.
    pub fn adopt(&mut self, file: &ModelFile) {
        let mut step = self.stepwise_adoption(file.clone());
        while step(self) {}
    }

    /// Does what [`Self::adopt`] does in short steps, so that the learner can advise between them. Call
    /// the result until it returns false.
    pub fn stepwise_adoption(&self, file: ModelFile) -> impl FnMut(&mut Self) -> bool + use<> {
        let mut merge = self.learned.online_stats.stepwise_merge(file.online_stats);
        let mut model = file.model;
        move |learner| {
            let has_more = merge(&mut learner.learned.online_stats);
            if !has_more {
                std::mem::swap(&mut learner.learned.model, &mut model);
            }
            has_more
        }
    }

    /// Does what [`Self::stepwise_adoption`] does, and then removes the runs that came with the present
    /// model from the records that remain.
    pub fn stepwise_rollback(&self, file: ModelFile) -> impl FnMut(&mut Self) -> bool + use<> {
        let mut adopt = self.stepwise_adoption(file);
        let mut roll_back = self.learned.online_stats.stepwise_rollback();
        let mut is_adopting = true;
        move |learner| {
            if is_adopting {
                is_adopting = adopt(learner);
            }
            is_adopting || roll_back(&mut learner.learned.online_stats)
        }
    }

    pub fn record_of(&self, submission: &Submission) -> Option<&Recurring> {
        self.learned.online_stats.recurring(&self.identify(submission))
    }

    pub fn advise(&self, submission: &Submission) -> Advice {
        self.advise_with(&self.identify(submission), AdviceContext::default())
    }

    /// Advises for a cluster whose limits are known. They override the limits in the job's logs.
    pub fn advise_on(&self, submission: &Submission, cluster: Site) -> Advice {
        self.advise_with(&self.identify(submission), AdviceContext { cluster, ..AdviceContext::default() })
    }

    /// Also returns what spares [`Self::learn_after`] from advising the job a second time.
    pub fn advise_with_precedent(&self, submission: &Submission) -> (Advice, Precedent) {
        self.advise_job(&self.identify(submission), AdviceContext::default())
    }

    fn advise_with(&self, job: &NormalisedJob, context: AdviceContext) -> Advice {
        self.advise_job(job, context).0
    }

    fn advise_job(&self, job: &NormalisedJob, context: AdviceContext) -> (Advice, Precedent) {
        let submission = job.submission;
        let online_stats = &self.learned.online_stats;
        let guess = online_stats.job_type(self.model(), job);
        let stages = (0..submission.stages.len()).map(|stage| {
            let mut base_prediction = online_stats.base_prediction(self.model(), job, &guess.name, stage);
            if context.is_input_assumed {
                base_prediction = base_prediction.with_unknown_input(submission.stages[stage].tasks);
            }
            self.advise_stage(job, stage, &base_prediction, context)
        });
        let (mut stages, values): (Vec<_>, Vec<_>) = stages.unzip();
        if submission.framework.is_tez() {
            share_one_size(stages.iter_mut());
        }
        let has_executors = submission.framework == Framework::Spark
            && matches!(&submission.stages[..], [only] if only.containers.kind() == GroupKind::PerTask)
            && !submission.is_whole_application();
        let advice = Advice {
            speedup: (has_executors && !job.is_open_ended).then(|| online_stats.speedup(job, 0)),
            stages,
            driver: submission.of_driver().map(|driver| self.advise_driver(job, &driver, context)),
            job_type: guess.name,
            confidence: guess.confidence.into(),
            type_reason: Reason::Type(guess.basis),
            framework: submission.framework,
            is_open_ended: job.is_open_ended,
            signature: job.signature,
            runs: online_stats.recurring(job).map_or(0, |known| known.runs),
            similar_jobs: Vec::new(),
            withheld: None,
        };
        let precedent = Precedent { signature: advice.signature, runs: advice.runs, values };
        (advice, precedent)
    }

    /// Returns the size for a task that was killed at `killed_mb`. It is larger, unless that was the
    /// maximum.
    pub fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        let job = self.identify(submission);
        let online_stats = &self.learned.online_stats;
        let job_type = online_stats.job_type(self.model(), &job).name;
        let base_prediction = online_stats.base_prediction(self.model(), &job, &job_type, stage);
        // Only the operator's maximum applies here, because the cluster may grant more than a job's
        // logs say.
        let limits =
            SiteLimits { maximum_mb: self.sizing.maximum_mb, ..self.sizing.limits(submission, stage) };
        if !submission.runs_in_jvm(stage) {
            let forecast = online_stats.forecast(&job, &base_prediction, Target::MemoryMb);
            return limits.granted(memory::retry_size(killed_mb, forecast.as_ref()));
        }
        let reruns =
            [(submission.stages[stage].name.clone(), Rerun { killed_at_mb: killed_mb, shortage: None })];
        let (advice, _) = self.advise_stage(
            &job,
            stage,
            &base_prediction,
            AdviceContext { reruns: &reruns, ..AdviceContext::default() },
        );
        limits.granted(advice.needed_mb.into())
    }

    pub fn learn(&mut self, feedback: &Feedback) {
        match feedback {
            Feedback::Finished { submission, outcome } => self.learn_outcome(submission, outcome),
            Feedback::Killed { submission, stage, memory_mb, shortage } => {
                if (*stage as usize) < submission.stages.len() {
                    let job = self.identify(submission);
                    self.learned.online_stats.record_kill(&job, *stage as usize, *memory_mb, *shortage);
                }
            }
        }
    }

    pub fn learn_outcome(&mut self, submission: &Submission, outcome: &Outcome) {
        self.learn_after(None, submission, outcome);
    }

    pub fn learn_after(&mut self, precedent: Option<Precedent>, submission: &Submission, outcome: &Outcome) {
        match self.review_after(precedent, submission, outcome) {
            Some(review) => self.accept(&review),
            None => {
                let job = self.identify(submission);
                self.learned.online_stats.record_kills(&job, outcome);
            }
        }
    }

    /// Returns each job type's share of the cluster. The shares add up to 1.
    pub fn shares(&self) -> Vec<(String, f64)> {
        self.learned.shares.rows().map(|row| (row.job_type.to_owned(), row.share)).collect()
    }
}
