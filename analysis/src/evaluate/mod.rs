//! Prequential (test, then train) evaluation: history is replayed through the learner that the server runs.
//! Each job is advised only from the jobs that had finished before it was submitted.

pub(crate) mod baselines;
mod breakdown;
mod refits;
mod report;
mod sizing_score;

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Outcome, Submission, Zone};
use yarnwise_features::{Moment, Target, chronology};
use yarnwise_model::{Estimator, ForecastBasis, Model, ModelFile};
use yarnwise_scheduler::{Advice, Learner, Range, Reason, StageAdvice};
use yarnwise_sizing::{Risk, SiteLimits, Sizing};
use yarnwise_trainer::TrainError;

use baselines::Baselines;
pub use baselines::Method;
pub use breakdown::{ErrorBreakdown, GroupErrors, Grouping};
use refits::RefitSchedule;
pub(crate) use report::seconds_error;
pub use report::{Coverage, Evaluation};
pub use sizing_score::SizingScore;

const CHARTED_RISKS: [f64; 4] = [0.001, 0.01, 0.05, 0.1];

#[derive(Debug, Clone, Copy, Default)]
pub struct EvaluateOptions<'a> {
    pub sizing: Sizing,
    pub seed: u64,
    /// If a model is given, it is used throughout and never refitted.
    pub model: Option<&'a ModelFile>,
    /// If this is set, the learner is told of no outcome.
    pub is_feedback_off: bool,
    /// The site's time zone. The default is the model's, or else UTC.
    pub zone: Option<&'a Zone>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    pub job: usize,
    pub stage: usize,
    pub job_type: String,
    pub confidence: f64,
    /// The advised size, before the cluster rounds it.
    pub advised_mb: u32,
    /// The first size and each size after a kill. The list ends at the cap, or with the first size that
    /// holds the peak and exceeds any logged kill.
    pub attempts_mb: Vec<u32>,
    /// The forecasts, and what made each, in the order of `Target::ALL`.
    pub ranges: [Option<Range>; 3],
    pub estimators: [Option<(ForecastBasis, Estimator)>; 3],
    pub heap_mb: Option<u32>,
    pub vcores: u32,
    pub task_seconds: Option<f64>,
}

pub fn evaluate(jobs: &[Job], options: EvaluateOptions) -> Result<Evaluation, TrainError> {
    Ok(evaluate_at(jobs, options, &[options.sizing.risk])?.remove(0))
}

/// Also scores yarnwise's sizes at each of four risks, if the jobs show their peaks.
pub fn evaluate_with_risk_curve(jobs: &[Job], options: EvaluateOptions) -> Result<Evaluation, TrainError> {
    let has_peaks =
        jobs.iter().flat_map(|job| &job.outcome.stages).any(|stage| stage.peak_memory_mb.is_some());
    let charted = CHARTED_RISKS.into_iter().filter(|_| has_peaks);
    let others = charted.clone().map(Risk::Share).filter(|&risk| risk != options.sizing.risk);
    let risks: Vec<Risk> = [options.sizing.risk].into_iter().chain(others).collect();
    let mut evaluations = evaluate_at(jobs, options, &risks)?;
    let score_at = |share| {
        let place = risks.iter().position(|&risk| risk == Risk::Share(share))?;
        Some((share, evaluations[place].sizing[Method::Yarnwise as usize].clone()))
    };
    let by_risk = charted.filter_map(score_at).collect();
    Ok(Evaluation { by_risk, ..evaluations.swap_remove(0) })
}

fn evaluate_at(
    jobs: &[Job],
    options: EvaluateOptions,
    risks: &[Risk],
) -> Result<Vec<Evaluation>, TrainError> {
    thread::scope(|scope| {
        let start = |&risk| {
            let (listener, models) = mpsc::channel();
            let options = EvaluateOptions { sizing: Sizing { risk, ..options.sizing }, ..options };
            (listener, scope.spawn(move || walk_forward(jobs, options, models)))
        };
        let (listeners, walks): (Vec<_>, Vec<_>) = risks.iter().map(start).unzip();
        if options.model.is_none() {
            refits::fit_in_turn(jobs, options, listeners)?;
        }
        Ok(walks.into_iter().map(|walk| walk.join().unwrap_or_else(|panic| resume_unwind(panic))).collect())
    })
}

fn walk_forward(jobs: &[Job], options: EvaluateOptions, models: Receiver<Model>) -> Evaluation {
    let mut learner = Learner::new(options.sizing).in_zone(options.zone);
    if let Some(file) = options.model {
        learner.adopt(file);
    }
    let mut refits = RefitSchedule::default();
    let mut evaluation = Evaluation::default();
    // This maps each unfinished job to the index of its first prediction, and to its precedent.
    let mut running = FxHashMap::default();
    let mut baselines = Baselines::new(options.sizing);
    for moment in chronology(jobs) {
        if options.model.is_none() && refits.is_due_before(moment) {
            // If fitting has failed, so has the evaluation.
            let Ok(model) = models.recv() else { break };
            learner.set_model(model);
        }
        match moment {
            Moment::Submitted(index) => {
                let job = &jobs[index];
                let first_row = evaluation.predictions.len();
                let (advice, precedent) = learner.advise_with_precedent(&job.submission);
                evaluation.predictions.extend(predictions(&learner, &advice, index, job));
                evaluation.score(job, &advice, first_row, &baselines, &learner);
                running.insert(index, (first_row, precedent));
            }
            Moment::Finished(index) => {
                let Job { submission, outcome, .. } = &jobs[index];
                let (first_row, precedent) =
                    running.remove(&index).expect("a job is submitted before it ends");
                let predictions = &evaluation.predictions[first_row..];
                baselines.record(&learner.identify(submission), outcome);
                if !options.is_feedback_off {
                    learner.learn_after(
                        Some(precedent),
                        submission,
                        &as_if_advised(&jobs[index], predictions),
                    );
                }
            }
        }
    }
    evaluation.model = learner.model().clone();
    evaluation
}

fn predictions(
    learner: &Learner,
    advice: &Advice,
    index: usize,
    job: &Job,
) -> impl Iterator<Item = Prediction> {
    advice.stages.iter().enumerate().map(move |(stage, sizes)| {
        let limits = learner.sizing().limits(&job.submission, stage);
        let first_mb = limits.granted(sizes.memory_mb.into()).max(sizes.memory_mb);
        let next = |killed_mb| learner.size_after_kill(&job.submission, stage, killed_mb);
        Prediction {
            job: index,
            stage,
            job_type: advice.job_type.clone(),
            confidence: advice.confidence,
            advised_mb: sizes.memory_mb,
            attempts_mb: attempts(first_mb, need_mb(&limits, &job.submission, &job.outcome, stage), next),
            ranges: sizes.ranges,
            estimators: estimators(sizes),
            heap_mb: sizes.jvm.heap_mb,
            vcores: sizes.vcores,
            task_seconds: sizes.task_seconds,
        }
    })
}

fn estimators(advice: &StageAdvice) -> [Option<(ForecastBasis, Estimator)>; 3] {
    ["memory_mb", "vcores", "task_seconds"].map(|quantity| {
        advice.steps.iter().find_map(|step| match step.reason {
            Reason::Forecast { source, estimator, .. } if step.quantity == quantity => {
                Some((source, estimator))
            }
            _ => None,
        })
    })
}

impl Prediction {
    pub fn median(&self, target: Target) -> Option<f64> {
        self.ranges[target as usize].map(Range::median)
    }
}

/// Returns the least memory that the log shows a stage to need: its peak, or just over the size at which it
/// was killed.
fn need_mb(limits: &SiteLimits, job: &Submission, outcome: &Outcome, stage: usize) -> Option<f64> {
    let peak_mb = outcome.stages[stage].peak_memory_mb;
    // A peak above the kill is the true need, which a retry showed.
    let killed_mb = outcome.killed_at_mb(job, stage).filter(|&size_mb| peak_mb <= Some(size_mb.into()));
    killed_mb.map(|size_mb| f64::from(limits.rounded(size_mb.into())) + 1.0).or(peak_mb)
}

/// Returns the sizes that are tried in turn, until one holds the peak or `next` gives none larger.
fn attempts(first_mb: u32, peak_mb: Option<f64>, next: impl Fn(u32) -> u32) -> Vec<u32> {
    let is_killed = |size: u32| peak_mb.is_some_and(|peak| peak > f64::from(size));
    let after = |&size: &u32| is_killed(size).then(|| next(size)).filter(|&larger| larger > size);
    std::iter::successors(Some(first_mb), after).collect()
}

/// Returns the outcome that the learner would have been told, had the job run with the advised sizes.
fn as_if_advised(job: &Job, predictions: &[Prediction]) -> Outcome {
    let mut outcome = job.outcome.clone();
    for (index, (stage, prediction)) in outcome.stages.iter_mut().zip(predictions).enumerate() {
        let too_small =
            prediction.attempts_mb.iter().filter(|&&size| stage.peak_memory_mb > Some(size.into()));
        stage.killed_at_mb = job.outcome.killed_at_mb(&job.submission, index).max(too_small.max().copied());
        if stage.killed_at_mb != job.outcome.stages[index].killed_at_mb {
            stage.killed_for = None;
        }
        stage.advised_mb = Some(prediction.advised_mb);
        stage.advised_heap_mb = prediction.heap_mb;
        // In a JVM, garbage collection and spills forbid cuts. Elsewhere they only show whether a cut did
        // harm, which a log of the uncut run cannot tell.
        if !job.submission.runs_in_jvm(index) {
            stage.gc_seconds = None;
            stage.spill_ratio = None;
        }
    }
    outcome
}
