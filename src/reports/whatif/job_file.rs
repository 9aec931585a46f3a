//! Writes a CSV file with every job's completion before and after.

use std::path::Path;

use anyhow::Result;
use yarnwise_analysis::JobEffect;
use yarnwise_simulator::JobRecord;
use yarnwise_storage::replace_file;
use yarnwise_text::without_secrets;

use super::WhatifReport;
use crate::output::{Sheet, column};

pub fn write_jobs(path: &Path, report: &WhatifReport) -> Result<()> {
    let end = |record: Option<&JobRecord>| {
        record.and_then(|record| Some(record.submitted.plus_seconds(record.completion()?).to_string()))
    };
    let effect = |effect: &JobEffect| match (effect.before, effect.after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ if effect.no_longer_finishes() => "no_longer_finishes",
        _ if effect.takes_twice_as_long() => "twice_as_long",
        _ if effect.loss().is_some() => "slower",
        _ if effect.ends_later() => "ends_later",
        _ => "",
    };
    let columns = [
        column("job_id", "", |effect: &JobEffect| effect.job.job_id.clone()),
        column("name", "", |effect: &JobEffect| without_secrets(&effect.job.name).to_string()),
        column("user", "", |effect: &JobEffect| effect.job.user.clone()),
        column("queue", "", |effect: &JobEffect| effect.queue.to_owned()),
        column("logged_submit_time", "", |effect: &JobEffect| effect.job.submit_time.to_string()),
        column("after_jobs", "", |effect: &JobEffect| effect.job.after_jobs.join("|")),
        column("before_s", "", |effect: &JobEffect| effect.before.and_then(JobRecord::completion)),
        column("after_s", "", |effect: &JobEffect| effect.after.and_then(JobRecord::completion)),
        column("end_before", "", |effect: &JobEffect| end(effect.before)),
        column("end_after", "", |effect: &JobEffect| end(effect.after)),
        column("effect", "", effect),
    ];
    Ok(replace_file(path, |out| Sheet::new("jobs", columns).write_csv(out, report.job_effects()))?)
}
