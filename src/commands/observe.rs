//! `yarnwise observe` reports finished jobs to a server, once or by polling the logs.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use yarnwise_datasets::Watcher;
use yarnwise_domain::Job;
use yarnwise_serve::{ClientError, DEFAULT_CLUSTER, Observed};

use crate::clock;
use crate::flags::{Output, ServerFlags, seconds};
use crate::history::Logs;
use crate::output::{Sheet, column, note};
use crate::read_summary::ReadSummary;

const REFUSALS_SHOWN: usize = 10;

/// Report finished jobs to a server. A job reported twice counts once
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarnwise observe history/ --server http://127.0.0.1:9470
  yarnwise observe http://history.example.com:19888 --server http://127.0.0.1:9470 --follow")]
pub struct Observe {
    #[command(flatten)]
    logs: Logs,
    /// Keeps apart the job ids of clusters that share a server
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CLUSTER)]
    cluster_name: String,
    /// Go on watching LOGS, and report each new job. It waits for a server that is away
    #[arg(long, conflicts_with_all = ["format", "strict"])]
    follow: bool,
    /// Between looks at LOGS
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds, requires = "follow")]
    interval: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    server: ServerFlags,
}

impl Observe {
    pub fn run(self) -> Result<()> {
        if self.follow {
            return self.keep_reporting();
        }
        let observed = self.report(&mut self.logs.read()?)?;
        ensure!(observed.learned + observed.repeated > 0, "the server refused every job");
        let columns = [
            column("learned", "Jobs learned from", |counts: &Observed| counts.learned),
            column("repeated", "Already known", |counts: &Observed| counts.repeated),
            column("refused", "Refused", |counts: &Observed| counts.refused.len()),
        ];
        Ok(Sheet::new("observed", columns).print_one(self.output.format, observed)?)
    }

    fn report(&self, jobs: &mut [Job]) -> Result<Observed, ClientError> {
        jobs.sort_by_cached_key(|job| job.outcome.known_at(&job.submission));
        let observed = self.server.connect()?.observe(&self.cluster_name, jobs.iter())?;
        for (job_id, reason) in observed.refused.iter().take(REFUSALS_SHOWN) {
            note(format_args!("warning: {job_id} was refused: {reason}"));
        }
        Ok(observed)
    }

    fn keep_reporting(&self) -> Result<()> {
        let sources = self.logs.checked_sources()?;
        let mut summary = ReadSummary::quiet();
        let mut watcher = Watcher::new(&sources).map_err(|cause| anyhow!("cannot follow {cause}"))?;
        loop {
            let mut jobs = watcher.look(clock::now(), &mut |report| summary.record(report));
            summary.print_notes();
            if !jobs.is_empty() {
                let Observed { learned, repeated, .. } = self.report_with_retries(&mut jobs)?;
                note(format_args!("Jobs learned from: {learned}; already known: {repeated}."));
            }
            std::thread::sleep(self.interval);
        }
    }

    fn report_with_retries(&self, jobs: &mut [Job]) -> Result<Observed, ClientError> {
        let mut last_fault = String::new();
        loop {
            match self.report(jobs) {
                Err(fault) if fault.is_passing => {
                    let message = fault.to_string();
                    if message != last_fault {
                        note(format_args!("warning: {fault}; trying again until it answers"));
                        last_fault = message;
                    }
                    std::thread::sleep(self.interval);
                }
                result => return result,
            }
        }
    }
}
