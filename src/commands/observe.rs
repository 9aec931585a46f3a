use anyhow::{Result, ensure};
use yarnwise_serve::{Client, DEFAULT_CLUSTER, Observed};

use crate::flags::{Logs, Output, ServerUrl};
use crate::output::{Sheet, column, note};

const REFUSALS_SHOWN: usize = 10;

/// Report finished jobs to a server. A job reported twice counts once
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise observe history/ --server http://127.0.0.1:9470")]
pub struct Observe {
    #[command(flatten)]
    logs: Logs,
    #[command(flatten)]
    server: ServerUrl,
    /// Keeps apart the job ids of clusters that share a server
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CLUSTER)]
    cluster_name: String,
    #[command(flatten)]
    output: Output,
}

impl Observe {
    pub fn run(self) -> Result<()> {
        let mut jobs = self.logs.read()?;
        jobs.sort_by_cached_key(|job| job.outcome.known_at(&job.submission));
        let observed = Client::connect(&self.server.server)?.observe(&self.cluster_name, jobs.iter())?;
        for (job_id, reason) in observed.refused.iter().take(REFUSALS_SHOWN) {
            note(format_args!("warning: {job_id} was refused: {reason}"));
        }
        ensure!(observed.learned + observed.repeated > 0, "the server refused every job");
        let columns = [
            column("learned", "Jobs learned from", |counts: &Observed| counts.learned),
            column("repeated", "Already known", |counts: &Observed| counts.repeated),
            column("refused", "Refused", |counts: &Observed| counts.refused.len()),
        ];
        Ok(Sheet::new("observed", columns).print_one(self.output.format, observed)?)
    }
}
