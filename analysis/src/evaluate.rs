//! History replayed through the learner that the server runs. Each job is advised from the jobs
//! that had finished before it was submitted.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Mean, Moment, Outcome, Status, chronology};
use yarnwise_features::Target;
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Advice, Learner, Sizing};
use yarnwise_trainer::{Examples, MIN_EXAMPLES, TrainError};

use crate::SizingScore;

/// The model is refitted whenever history has grown by this factor.
const REFIT_GROWTH: f64 = 1.3;

#[derive(Debug, Clone, Copy, Default)]
pub struct EvaluateOptions<'a> {
    pub sizing: Sizing,
    pub seed: u64,
    /// Used as it is, in place of refitting.
    pub model: Option<&'a ModelFile>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    pub job: usize,
    pub stage: usize,
    pub job_type: String,
    /// The first size and each size after a kill, up to the first that holds the peak, or the cap.
    pub attempts_mb: Vec<u32>,
    pub vcores: u32,
    pub task_seconds: Option<f64>,
}

#[derive(Debug, Default)]
pub struct Evaluation {
    /// In order of submission.
    pub predictions: Vec<Prediction>,
    pub yarnwise: SizingScore,
    pub requested: SizingScore,
    /// Of |ln(predicted / actual)|.
    pub time_error: Mean,
    pub type_accuracy: Mean,
}

pub fn evaluate(jobs: &[Job], options: EvaluateOptions) -> Result<Evaluation, TrainError> {
    let mut learner = Learner::new(options.sizing);
    options.model.inspect(|file| learner.adopt(file));
    let mut examples = options.model.is_none().then(|| Examples::new(options.seed));
    let (mut finished, mut next_refit) = (0, MIN_EXAMPLES);
    let (mut evaluation, mut first_rows) = (Evaluation::default(), FxHashMap::default());
    for moment in chronology(jobs) {
        match moment {
            Moment::Submitted(index) => {
                if let Some(examples) = examples.as_ref().filter(|_| finished >= next_refit) {
                    learner.set_model(examples.fit()?);
                    next_refit = (finished as f64 * REFIT_GROWTH).ceil() as usize;
                }
                first_rows.insert(index, evaluation.predictions.len());
                evaluation.add(&learner, index, &jobs[index]);
            }
            Moment::Finished(index) => {
                let predictions = &evaluation.predictions[first_rows.remove(&index).unwrap_or_default()..];
                learner.learn_outcome(
                    &jobs[index].submission,
                    &as_if_advised(&jobs[index].outcome, predictions),
                );
                finished += 1;
            }
        }
        if let Some(examples) = &mut examples {
            examples.add(jobs, moment);
        }
    }
    Ok(evaluation)
}

impl Evaluation {
    fn add(&mut self, learner: &Learner, index: usize, job: &Job) {
        let Advice { job_type, stages, .. } = learner.advise(&job.submission);
        let first_row = self.predictions.len();
        for (stage, (advice, outcome)) in stages.into_iter().zip(&job.outcome.stages).enumerate() {
            let next = |killed_mb| learner.size_after_kill(&job.submission, stage, killed_mb);
            self.predictions.push(Prediction {
                job: index,
                stage,
                job_type: job_type.clone(),
                attempts_mb: attempts(advice.memory_mb, outcome.peak_memory_mb, next),
                vcores: advice.vcores,
                task_seconds: advice.task_seconds,
            });
        }
        if job.outcome.status != Status::Succeeded {
            return;
        }
        let predictions = &self.predictions[first_row..];
        self.yarnwise.add(job, |stage| &predictions[stage].attempts_mb);
        let as_requested: Vec<Vec<u32>> = (job.submission.stages.iter().zip(&job.outcome.stages))
            .map(|(request, outcome)| {
                let doubling =
                    |first| attempts(first, outcome.peak_memory_mb, |killed| killed.saturating_mul(2));
                request.memory_mb.map(doubling).unwrap_or_default()
            })
            .collect();
        self.requested.add(job, |stage| &as_requested[stage]);
        for (prediction, outcome) in predictions.iter().zip(&job.outcome.stages) {
            let pair = prediction
                .task_seconds
                .filter(|&seconds| seconds > 0.0)
                .zip(Target::Seconds.observed(outcome));
            self.time_error.add(pair.map(|(predicted, actual)| (predicted / f64::from(actual)).ln().abs()));
        }
        let actual_type = learner.model().types.of_finished(&job.submission, &job.outcome);
        self.type_accuracy.add(actual_type.map(|actual| f64::from(actual == job_type)));
    }
}

fn attempts(first_mb: u32, peak_mb: Option<f64>, next: impl Fn(u32) -> u32) -> Vec<u32> {
    let is_killed = |size: u32| peak_mb.is_some_and(|peak| peak > f64::from(size));
    let after = |&size: &u32| is_killed(size).then(|| next(size)).filter(|&larger| larger > size);
    std::iter::successors(Some(first_mb), after).collect()
}

/// The outcome that the learner would have heard, had the job run on its advice.
fn as_if_advised(logged: &Outcome, predictions: &[Prediction]) -> Outcome {
    let mut outcome = logged.clone();
    for (stage, prediction) in outcome.stages.iter_mut().zip(predictions) {
        let too_small =
            prediction.attempts_mb.iter().filter(|&&size| stage.peak_memory_mb > Some(size.into()));
        stage.killed_at_mb = stage.killed_at_mb.max(too_small.max().copied());
        stage.advised_mb = prediction.attempts_mb.first().copied();
    }
    outcome
}
