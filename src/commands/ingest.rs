//! `yarnwise ingest` adds the jobs in new or changed logs to a Parquet dataset.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::flags::Output;
use crate::history::Logs;
use crate::output::{Sheet, column};
use crate::read_summary::ReadSummary;

/// Add logs to a Parquet dataset, which every command takes in place of logs. Run again, it
/// reads only what is new
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise ingest history/ --out dataset")]
pub struct Ingest {
    #[command(flatten)]
    logs: Logs,
    /// The dataset's folder. It is created if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Ingest {
    pub fn run(self) -> Result<()> {
        let sources = self.logs.checked_sources()?;
        let mut summary = ReadSummary::with_progress(&sources);
        let ingested = sources.ingest(&self.out, self.logs.strict, &mut |report| summary.record(report));
        let files = summary.close(true);
        let jobs =
            ingested?.context("--strict was given, and not every log is sound, so nothing was added")?;
        let has_dataset = self.out.is_dir()
            && (files.read + files.unchanged() > 0 || files.failed + files.all_skipped() == 0);
        ensure!(has_dataset, self.logs.nothing_read());
        let counts = [
            ("added", "Jobs added", jobs.added),
            ("incomplete", "Of those, unfinished", jobs.incomplete),
            ("updated", "Updated", jobs.updated),
            ("already_there", "Already there", jobs.already_there),
            ("files_seen", "", files.seen()),
            ("files_read", "", files.read),
            ("files_skipped", "", files.all_skipped()),
            ("files_failed", "", files.failed),
        ];
        let columns = counts.map(|(key, heading, count)| column(key, heading, move |(): &()| count));
        Ok(Sheet::new("ingested", columns).print_one(self.output.format, ())?)
    }
}
