//! Compares an old model with a new one, on held-out jobs that neither has seen. Each measure is a paired
//! test of the difference between two mean losses.

use yarnwise_domain::{Job, MB_SECONDS_PER_GB_HOUR, Mean, Status};
use yarnwise_features::{NormalisedJob, Target};
use yarnwise_model::ModelFile;
use yarnwise_sizing::{Risk, Sizing};
use yarnwise_trainer::{MIN_EXAMPLES, TrainError, TrainOptions, train};

use crate::evaluate::seconds_error;
use crate::{EvaluateOptions, Prediction, evaluate};

/// A model is worse only if its loss is higher by this share, and also by `STANDARD_ERRORS`.
const TOLERANCE: f64 = 0.05;
const STANDARD_ERRORS: f64 = 2.0;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(
        "only {0} successful jobs are later than both models' history, and a comparison needs {MIN_EXAMPLES}"
    )]
    TooFewUnseen(usize),
    #[error(transparent)]
    Train(#[from] TrainError),
}

#[derive(Debug)]
pub struct Comparison {
    pub jobs: usize,
    pub measures: Vec<Measure>,
}

/// One loss, averaged over stages, for each model. Lower is better.
#[derive(Debug, Clone, Copy)]
pub struct Measure {
    pub name: &'static str,
    pub old: f64,
    pub new: f64,
    pub is_worse: bool,
    is_better: bool,
}

/// `jobs` must be in order of submission. The new model is trained without the latest fifth. Both models
/// are frozen, since feedback would soon hide a bad one.
pub fn compare(
    jobs: &[Job],
    old: &ModelFile,
    options: TrainOptions,
    sizing: Sizing,
) -> Result<Comparison, CompareError> {
    let four_fifths = jobs.get((jobs.len() * 4 / 5).saturating_sub(1)).map(|job| job.submission.submit_time);
    let cutoff = four_fifths.unwrap_or_default().max(old.summary.last_submission);
    let (earlier, later) = jobs.split_at(jobs.partition_point(|job| job.submission.submit_time <= cutoff));
    let unseen = later.iter().filter(|job| job.outcome.status == Status::Succeeded).count();
    if unseen < MIN_EXAMPLES {
        return Err(CompareError::TooFewUnseen(unseen));
    }
    let frozen = |file| {
        evaluate(
            later,
            EvaluateOptions {
                sizing,
                seed: options.seed,
                model: Some(file),
                is_feedback_off: true,
                zone: options.zone,
            },
        )
    };
    let new = train(earlier, options)?;
    let knows =
        |file: &ModelFile, target: Target| file.summary.measured_stages[target as usize] >= MIN_EXAMPLES;
    let forgotten =
        Target::ALL.into_iter().filter(|&target| knows(old, target) && !knows(&new, target)).count();
    let old = frozen(old)?.predictions;
    let new = frozen(&new)?.predictions;
    let measure = |name, loss: fn(&Job, &Prediction) -> Option<f64>| {
        let counted =
            old.iter().zip(&new).filter(|(row, _)| later[row.job].outcome.status == Status::Succeeded);
        Measure::of(
            name,
            counted.filter_map(|(old, new)| loss(&later[old.job], old).zip(loss(&later[new.job], new))),
        )
    };
    let mut kills = measure("first attempts killed", first_attempt_killed);
    let mut memory =
        [measure("waste, GiB-hours a stage", waste), measure("memory held over peak, log", overshoot)];
    if let Some(kills) = &mut kills {
        // More kills are no fault while they stay within the risk. More memory is no fault if it cuts a
        // kill rate that was above the risk.
        let allowed = if let Risk::Share(risk) = sizing.risk { risk } else { 1.0 };
        kills.is_worse &= kills.new > allowed;
        let cuts_excess_kills = kills.is_better && kills.old > allowed;
        for memory_measure in memory.iter_mut().flatten() {
            memory_measure.is_worse &= !cuts_excess_kills;
        }
    }
    // The model that is finally written also learns from the held-out jobs. If most of them are unlike all
    // earlier jobs, as after a broken export, it cannot be trusted, however the old model does.
    let far_off_share = measure("off by over five times", far_off)
        .map(|share| Measure { is_worse: share.new > 0.5, ..share });
    let lost = (forgotten > 0).then_some(Measure {
        name: "quantities no longer learned",
        old: 0.0,
        new: forgotten as f64,
        is_worse: true,
        is_better: false,
    });
    let others = [
        kills,
        measure("task time, log error", time_error),
        measure("labelled type wrong", wrong_type),
        far_off_share,
        lost,
    ];
    Ok(Comparison { jobs: unseen, measures: memory.into_iter().chain(others).flatten().collect() })
}

impl Measure {
    fn of(name: &'static str, pairs: impl Iterator<Item = (f64, f64)>) -> Option<Self> {
        let [mut old, mut new, mut squared_difference] = [Mean::default(); 3];
        for (of_old, of_new) in pairs {
            old.add(of_old);
            new.add(of_new);
            squared_difference.add((of_new - of_old).powi(2));
        }
        let count = old.count() as f64;
        let (old, new) = (old.value()?, new.value()?);
        let variance = (squared_difference.value()? - (new - old).powi(2)).max(0.0);
        let standard_error = (variance / count).sqrt();
        let margin = (STANDARD_ERRORS * standard_error).max(TOLERANCE * old);
        Some(Self { name, old, new, is_worse: new - old > margin, is_better: old - new > margin })
    }
}

fn peak_and_held(job: &Job, row: &Prediction) -> Option<(f64, f64)> {
    let peak = Target::MemoryMb.observed(&job.outcome.stages[row.stage])?;
    Some((peak.into(), row.attempts_mb.iter().map(|&size| f64::from(size)).sum()))
}

fn first_attempt_killed(job: &Job, row: &Prediction) -> Option<f64> {
    let first_mb = f64::from(*row.attempts_mb.first()?);
    let peak_mb = job.outcome.stages[row.stage].peak_memory_mb?;
    Some(f64::from(first_mb < peak_mb))
}

fn waste(job: &Job, row: &Prediction) -> Option<f64> {
    let seconds =
        job.outcome.stages[row.stage].task_seconds? * f64::from(job.submission.stages[row.stage].tasks);
    peak_and_held(job, row).map(|(peak, held)| (held - peak).abs() * seconds / MB_SECONDS_PER_GB_HOUR)
}

/// Unlike waste, this loss is not dominated by a few large stages.
fn overshoot(job: &Job, row: &Prediction) -> Option<f64> {
    peak_and_held(job, row).map(|(peak, held)| (held / peak).ln().abs())
}

fn time_error(job: &Job, row: &Prediction) -> Option<f64> {
    let actual =
        NormalisedJob::new(&job.submission).observed(Target::Seconds, &job.outcome.stages[row.stage])?;
    Some(seconds_error(row.task_seconds?, actual.into()))
}

/// Returns 1 if the predicted memory or time is wrong by more than a factor of five, and otherwise 0.
fn far_off(job: &Job, row: &Prediction) -> Option<f64> {
    let memory = row
        .median(Target::MemoryMb)
        .zip(peak_and_held(job, row))
        .map(|(expected, (peak, _))| (expected / peak).ln().abs());
    let worst_error = memory.into_iter().chain(time_error(job, row)).reduce(f64::max)?;
    Some(f64::from(worst_error > 5_f64.ln()))
}

/// Each model finds its own clusters of jobs, so only labelled types can be compared.
fn wrong_type(job: &Job, row: &Prediction) -> Option<f64> {
    (row.stage == 0 && !job.outcome.label.is_empty()).then(|| f64::from(row.job_type != job.outcome.label))
}
