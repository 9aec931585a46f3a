//! `yarnwise jobs` prints the logs as the job table, with a row for each stage.

use anyhow::Result;
use yarnwise_domain::Job;
use yarnwise_logs::table::COLUMNS;

use crate::flags::{Format, Output};
use crate::history::Logs;
use crate::output::{Sheet, Value, column, note};

/// List jobs, a row for each stage. As CSV or JSON, this is the whole job table
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise jobs history/ --format csv > jobs.csv")]
pub struct Jobs {
    #[command(flatten)]
    logs: Logs,
    #[command(flatten)]
    output: Output,
}

impl Jobs {
    pub fn run(self) -> Result<()> {
        let jobs = self.logs.read()?;
        let columns = COLUMNS.iter().map(|source| {
            column(source.name, heading(source.name), |&(job, stage): &(&Job, usize)| {
                Value::from(source.get(job, stage))
            })
        });
        let rows =
            jobs.iter().flat_map(|job| (0..job.submission.stages.len()).map(move |stage| (job, stage)));
        Sheet::new("jobs", columns).print(self.output.format, rows)?;
        let sampled = jobs.iter().flat_map(|job| &job.outcome.stages).any(|stage| stage.peak_is_sample);
        if sampled && self.output.format == Format::Table {
            note(
                "Tez, and MapReduce before Hadoop 3, log only each task's last memory sample, so true peaks may be higher.",
            );
        }
        Ok(())
    }
}

fn heading(key: &str) -> &'static str {
    match key {
        "job_id" => "Job",
        "stage" => "Stage",
        "name" => "Name",
        "user" => "User",
        "submit_time" => "Submitted",
        "tasks" => "Tasks",
        "requested_memory_mb" => "Asked (MiB)",
        "status" => "Status",
        "task_seconds" => "Task (s)",
        "peak_memory_mb" => "Peak (MiB)",
        _ => "",
    }
}
