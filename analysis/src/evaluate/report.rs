//! The results of an evaluation: sizing scores, quantile coverage, time errors and a confusion matrix.
//!
//! Sizes are scored on jobs that succeeded or ran out of memory. Forecasts are scored only on jobs that
//! succeeded, since no other job shows its true peak.

use std::collections::BTreeMap;

use yarnwise_domain::{Job, Mean, Status};
use yarnwise_features::Target;
use yarnwise_model::Model;
use yarnwise_scheduler::{Advice, Learner, Range};

use super::baselines::Baselines;
use super::{ErrorBreakdown, Method, Prediction, SizingScore, need_mb};

#[derive(Debug, Default)]
pub struct Evaluation {
    /// One prediction for each stage, with jobs in order of submission.
    pub predictions: Vec<Prediction>,
    /// One score for each of [`Method::ALL`].
    pub sizing: [SizingScore; Method::ALL.len()],
    /// yarnwise's score at some other risks, where those were asked for.
    pub by_risk: Vec<(f64, SizingScore)>,
    /// One entry for each of `Target::ALL`.
    pub coverage: [Coverage; 3],
    /// The mean of |ln(predicted / actual)| for yarnwise's task times.
    pub time_error: Mean,
    /// The same mean for the times that the jobs requested.
    pub requested_time_error: Mean,
    /// The number of jobs for each pair of actual type and predicted type.
    pub confusion: BTreeMap<(String, String), usize>,
    pub breakdown: ErrorBreakdown,
    /// The model that was in use at the end.
    pub model: Model,
}

/// The shares of stages that stayed within each of `Range::LEVELS`.
#[derive(Debug, Default)]
pub struct Coverage(pub [Mean; Range::LEVELS.len()]);

/// Returns |ln(predicted / actual)|. The prediction has the same floor as observed times.
pub(crate) fn seconds_error(predicted: f64, actual: f64) -> f64 {
    (predicted.max(0.1) / actual).ln().abs()
}

impl Evaluation {
    pub fn type_accuracy(&self) -> Option<f64> {
        let right: usize =
            self.confusion.iter().filter(|((actual, given), _)| actual == given).map(|(_, jobs)| jobs).sum();
        let all: usize = self.confusion.values().sum();
        (all > 0).then(|| right as f64 / all as f64)
    }

    pub(super) fn score(
        &mut self,
        job: &Job,
        advice: &Advice,
        first_row: usize,
        baselines: &Baselines,
        learner: &Learner,
    ) {
        if !matches!(job.outcome.status, Status::Succeeded | Status::OutOfMemory) {
            return;
        }
        let normalised = learner.identify(&job.submission);
        let need_mb = |stage| {
            need_mb(&learner.sizing().limits(&job.submission, stage), &job.submission, &job.outcome, stage)
        };
        for (method, score) in Method::ALL.into_iter().zip(&mut self.sizing) {
            score.add(job, need_mb, |stage| match method {
                Method::Yarnwise => self.predictions[first_row + stage].attempts_mb.clone(),
                rule => baselines.attempts(rule, &normalised, stage, &job.outcome),
            });
        }
        if job.outcome.status != Status::Succeeded {
            return;
        }
        self.breakdown.add(&normalised, &job.outcome, &self.predictions[first_row..]);
        for ((sizes, request), result) in
            advice.stages.iter().zip(&job.submission.stages).zip(&job.outcome.stages)
        {
            let actual = Target::ALL.map(|target| normalised.observed(target, result).map(f64::from));
            for ((coverage, range), actual) in self.coverage.iter_mut().zip(sizes.ranges).zip(actual) {
                let Some((range, actual)) = range.zip(actual) else { continue };
                for (share, bound) in coverage.0.iter_mut().zip(range.0) {
                    share.add(f64::from(actual <= bound));
                }
            }
            let error = |guess: Option<f64>| Some(seconds_error(guess?, actual[Target::Seconds as usize]?));
            self.time_error.add(error(sizes.task_seconds));
            self.requested_time_error.add(error(request.seconds));
        }
        if let Some(actual) = learner.model().types.of_finished(&job.submission, &job.outcome) {
            *self.confusion.entry((actual, advice.job_type.clone())).or_default() += 1;
        }
    }
}
