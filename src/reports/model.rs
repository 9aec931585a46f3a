//! The tables that `train`, `inspect` and `evaluate` show of a model: its accuracy, its job types and its
//! feature importance.

use yarnwise_analysis::Measure;
use yarnwise_features::Target;
use yarnwise_model::{Accuracy, JobType, Model, ModelFile};
use yarnwise_trainer::MIN_EXAMPLES;

use crate::output::{Sheet, Value, column};

const FEATURES_SHOWN: usize = 5;

pub struct AccuracyRow {
    prediction: &'static str,
    measure: &'static str,
    yarnwise: Option<f64>,
    baseline: (Option<f64>, &'static str),
}

pub fn accuracy(accuracy: &Accuracy) -> (Sheet<'static, AccuracyRow>, Vec<AccuracyRow>) {
    let baseline = (accuracy.commonest_type, "the commonest type");
    let types = [("job type", accuracy.job_type), ("job type, classifier alone", accuracy.classifier)]
        .map(|(prediction, yarnwise)| AccuracyRow { prediction, measure: "share right", yarnwise, baseline });
    let demand = Target::ALL.into_iter().zip(&accuracy.targets).map(|(target, score)| AccuracyRow {
        prediction: target.name(),
        measure: "mean log error",
        yarnwise: score.error,
        baseline: (score.request_error, "the request"),
    });
    let columns = [
        column("prediction", "Prediction", |row: &AccuracyRow| row.prediction),
        column("measure", "Measure", |row: &AccuracyRow| row.measure),
        column("yarnwise", "yarnwise", |row: &AccuracyRow| row.yarnwise),
        column("baseline", "Baseline", |row: &AccuracyRow| row.baseline.0),
        column("baseline_method", "Baseline is", |row: &AccuracyRow| row.baseline.1),
    ];
    (Sheet::new("accuracy", columns), types.into_iter().chain(demand).collect())
}

pub fn types<'a>() -> Sheet<'a, &'a JobType> {
    let columns = [
        column("job_type", "Job type", |kind: &&JobType| Value::name(&kind.name)),
        column("share_of_jobs", "Jobs", |kind: &&JobType| Value::share(f64::from(kind.share_of_jobs))),
        column("task_seconds", "Task time (s)", |kind: &&JobType| kind.profile.task_seconds),
        column("cores", "Busy cores", |kind: &&JobType| kind.profile.cores),
        column("peak_memory_mb", "Peak (MiB)", |kind: &&JobType| kind.profile.peak_memory_mb),
        column("shuffle_ratio", "Shuffle / input", |kind: &&JobType| kind.profile.shuffle_ratio),
    ];
    Sheet::new("types", columns)
}

/// The name of a prediction, a feature, and that feature's share of the trees' gain.
type ImportanceRow = (&'static str, String, f32);

/// A table has room for only the leading features.
pub fn importance(model: &Model, is_for_table: bool) -> (Sheet<'static, ImportanceRow>, Vec<ImportanceRow>) {
    let most = if is_for_table { FEATURES_SHOWN } else { usize::MAX };
    let rows = model.importance().into_iter().flat_map(|(prediction, features)| {
        features.into_iter().take(most).map(move |(feature, share)| (prediction, feature.to_owned(), share))
    });
    let columns = [
        column("prediction", "Trees for", |row: &ImportanceRow| row.0),
        column("feature", "Feature", |row: &ImportanceRow| row.1.clone()),
        column("share", "Share of gain", |row: &ImportanceRow| Value::share(f64::from(row.2))),
    ];
    (Sheet::new("importance", columns), rows.collect())
}

pub fn comparison<'a>() -> Sheet<'a, &'a Measure> {
    let columns = [
        column("measure", "Measure (lower is better)", |row: &&Measure| row.name),
        column("old", "Old", |row: &&Measure| row.old),
        column("new", "New", |row: &&Measure| row.new),
        column("is_worse", "Worse", |row: &&Measure| Value::Flag(row.is_worse)),
    ];
    Sheet::new("comparison", columns)
}

/// Lists what the model could not learn for lack of history, and what happens instead.
pub fn gaps(ModelFile { summary, model, .. }: &ModelFile) -> Vec<String> {
    let mut gaps = Vec::new();
    if model.classifier.is_none() {
        gaps.push(format!(
            "job types, which take {MIN_EXAMPLES} successful jobs: a new job's type is unknown"
        ));
    }
    for (target, stages) in Target::ALL.into_iter().zip(summary.measured_stages) {
        let name = target.name();
        match stages {
            0 => gaps.push(format!("{name}, which no successful job records: jobs keep what they request")),
            1..MIN_EXAMPLES => gaps.push(format!(
                "{name} of new jobs, from {stages} of the {MIN_EXAMPLES} stages needed: recurring jobs go by their own runs"
            )),
            _ => {}
        }
    }
    if summary.accuracy.jobs < MIN_EXAMPLES {
        gaps.push(format!("its own accuracy: only {} jobs were left to test on", summary.accuracy.jobs));
    }
    gaps
}
