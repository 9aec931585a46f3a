//! Writes the file of `evaluate --predictions`: each stage's advice and forecasts, beside what it really used.

use std::path::Path;

use anyhow::Result;
use yarnwise_analysis::Prediction;
use yarnwise_domain::Job;
use yarnwise_features::Target;
use yarnwise_storage::replace_file;

use super::advice::RANGE_KEYS;
use crate::output::{Column, Sheet, column};

type Row<'a> = &'a Prediction;

/// For each target, the columns of its actual value, of its estimator, and of whose runs that used.
const KEYS: [[&str; 3]; 3] = [
    ["actual_peak_mb", "peak_mb_estimator", "peak_mb_basis"],
    ["actual_cores", "cores_estimator", "cores_basis"],
    ["actual_seconds", "seconds_estimator", "seconds_basis"],
];

pub fn write(path: &Path, jobs: &[Job], predictions: &[Prediction]) -> Result<()> {
    let sizes = |row: &Prediction| row.attempts_mb.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    let advice = [
        column("job_id", "", |row: &Row| jobs[row.job].submission.job_id.clone()),
        column("stage", "", |row: &Row| jobs[row.job].submission.stages[row.stage].name.clone()),
        column("job_type", "", |row: &Row| row.job_type.clone()),
        column("attempts_mb", "", |row: &Row| sizes(row)),
        column("vcores", "", |row: &Row| row.vcores),
        column("task_seconds", "", |row: &Row| row.task_seconds),
        column("heap_mb", "", |row: &Row| row.heap_mb),
        column("confidence", "", |row: &Row| row.confidence),
        column("actual_status", "", |row: &Row| jobs[row.job].outcome.status.name()),
    ];
    let columns = advice.into_iter().chain(Target::ALL.into_iter().flat_map(|target| forecast(jobs, target)));
    Ok(replace_file(path, |out| Sheet::new("predictions", columns).write_csv(out, predictions))?)
}

fn forecast(jobs: &[Job], target: Target) -> Vec<Column<'_, Row<'_>>> {
    let slot = target as usize;
    let [actual, estimator, basis] = KEYS[slot];
    let mut columns = vec![column(actual, "", move |row: &Row| {
        let result = &jobs[row.job].outcome.stages[row.stage];
        [result.peak_memory_mb, result.cores(), result.task_seconds][slot]
    })];
    for (level, key) in RANGE_KEYS[slot].into_iter().enumerate() {
        columns.push(column(key, "", move |row: &Row| row.ranges[slot].map(|range| range.0[level])));
    }
    columns.push(column(estimator, "", move |row: &Row| row.estimators[slot].map(|(_, used)| used.name())));
    columns.push(column(basis, "", move |row: &Row| row.estimators[slot].map(|(runs, _)| runs.name())));
    columns
}
