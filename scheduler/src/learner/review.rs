//! Learns from a finished job in two phases. `review` does the costly predictions and changes nothing.
//! `accept` then updates the learner, which is quick.

use yarnwise_domain::{Outcome, Status, Submission};
use yarnwise_features::{NormalisedJob, Signature};
use yarnwise_model::BasePrediction;

use super::Learner;
use super::dead_band::LastAdvice;
use super::question::AdviceContext;
use crate::StageAdvice;
use crate::advice::share_one_size;

/// A finished job, with the advice that it would get if it were submitted now.
pub struct Review<'a> {
    pub job: NormalisedJob<'a>,
    pub outcome: &'a Outcome,
    job_type: String,
    base_predictions: Vec<BasePrediction>,
    /// A stage has `None` in these where nothing needs it.
    advice: Vec<Option<StageAdvice>>,
    values: Vec<Option<LastAdvice>>,
}

/// The unrounded values behind a job's advice. They hold until another run of that job ends.
pub struct Precedent {
    pub(super) signature: Option<Signature>,
    pub(super) runs: u64,
    pub(super) values: Vec<LastAdvice>,
}

impl Review<'_> {
    pub fn advice(&self, stage: usize) -> Option<&StageAdvice> {
        self.advice[stage].as_ref()
    }
}

impl Learner {
    /// Returns `None` for a job that has not finished.
    pub fn review<'a>(&self, submission: &'a Submission, outcome: &'a Outcome) -> Option<Review<'a>> {
        self.review_after(None, submission, outcome)
    }

    pub(super) fn review_after<'a>(
        &self,
        precedent: Option<Precedent>,
        submission: &'a Submission,
        outcome: &'a Outcome,
    ) -> Option<Review<'a>> {
        if outcome.status == Status::Incomplete {
            return None;
        }
        let job = self.identify(submission);
        let online_stats = &self.learned.online_stats;
        let job_type = online_stats.job_type(self.model(), &job).name;
        let base_predictions = online_stats.base_predictions(self.model(), &job, &job_type);
        let stages = base_predictions.iter().zip(&outcome.stages).enumerate();
        let runs = online_stats.recurring(&job).map(|known| known.runs);
        let precedent = precedent.filter(|then| then.signature == job.signature && Some(then.runs) == runs);
        let advice = stages.map(|(stage, (base_prediction, result))| match (&precedent, result.advised_mb) {
            (Some(then), Some(_)) => (None, then.values.get(stage).copied()),
            (None, Some(_)) if job.signature.is_none() => (None, None),
            _ => Some(self.advise_stage(&job, stage, base_prediction, AdviceContext::default())).unzip(),
        });
        let (mut advice, values): (Vec<_>, Vec<_>) = advice.unzip();
        if submission.framework.is_tez() {
            share_one_size(advice.iter_mut().flatten());
        }
        Some(Review { advice, values, job, outcome, job_type, base_predictions })
    }

    pub fn accept(&mut self, review: &Review) {
        for (stage, values) in review.values.iter().enumerate() {
            if let Some(was_too_small) = self.was_too_small(review, stage) {
                self.learned.risk_controller.observe(self.sizing.risk, was_too_small);
            }
            if let Some(previous) = values {
                self.learned.dead_bands.set(&review.job, stage, *previous);
            }
        }
        self.learned.online_stats.record(&review.job, &review.base_predictions, review.outcome);
        self.learned.shares.observe(&review.job_type, review.job.submission, review.outcome);
    }

    /// Says whether the advised size was too small. Returns `None` if the stage tells the risk
    /// controller nothing.
    fn was_too_small(&self, review: &Review, stage: usize) -> Option<bool> {
        let Review { job, outcome, .. } = review;
        let advice = review.advice[stage].as_ref();
        if job.submission.runs_in_jvm(stage) {
            return None;
        }
        let result = &outcome.stages[stage];
        let limits = self.sizing.limits(job.submission, stage);
        let granted = |size_mb: u32| limits.granted(size_mb.into()).max(size_mb);
        let advised_mb = granted(result.advised_mb.or(advice.map(|advice| advice.memory_mb))?);
        let killed_at_mb = outcome.killed_at_mb(job.submission, stage);
        let was_killed = killed_at_mb.is_some_and(|size_mb| granted(size_mb) >= advised_mb);
        let peak = result.peak_memory_mb.filter(|_| outcome.status == Status::Succeeded);
        // The risk controller could not have prevented a kill at the maximum, or at a size that had no
        // forecast.
        let was_ours = limits.maximum_mb != Some(advised_mb)
            && review.values[stage].is_none_or(|previous| previous.memory_mb.is_some());
        let kill = self.learned.online_stats.stage(job, stage).and_then(|record| record.kill);
        // A kill is not counted again if another run of the job has just been killed at this size.
        let is_repeat = was_killed
            && kill.zip(killed_at_mb).is_some_and(|(kill, size_mb)| {
                kill.is_echoed_by(job.submission.key(), size_mb.min(advised_mb))
            });
        let has_evidence = was_killed || peak.is_some();
        if !was_ours || is_repeat || !has_evidence {
            return None;
        }
        Some(was_killed || peak > Some(advised_mb.into()))
    }
}
