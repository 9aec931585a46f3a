use std::path::PathBuf;

use anyhow::{Result, ensure};
use yarnwise_datasets::{Dataset, Ingested};

use crate::flags::{Logs, Output};
use crate::output::{Sheet, column};

/// Add logs to a Parquet dataset, which every command takes in place of logs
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
        let jobs = self.logs.read()?;
        ensure!(jobs.iter().any(|job| job.is_complete()), "the logs hold no finished job");
        let ingested = Dataset::ingest(&self.out, &jobs)?;
        let columns = [
            column("added", "Jobs added", |counts: &Ingested| counts.added),
            column("already_there", "Already there", |counts: &Ingested| counts.already_there),
            column("incomplete", "Unfinished, left out", |counts: &Ingested| counts.incomplete),
        ];
        Ok(Sheet::new("ingested", columns).print_one(self.output.format, ingested)?)
    }
}
