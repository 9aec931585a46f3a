use std::path::PathBuf;

use anyhow::{Context, Result};
use yarnwise_analysis::{PolicyName, WhatIf};
use yarnwise_domain::job_serial;
use yarnwise_model::ModelFile;

use crate::flags::{SizingFlags, SystemFlags, one_of};
use crate::output::note;
use crate::replays::ReplayFlags;
use crate::reports;

/// Replay history or a built-in scenario on a simulated cluster under several policies
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  yarnwise whatif history/ --cluster cluster.toml --policy fair,learned\n  yarnwise whatif --scenario fpga"
)]
pub struct Whatif {
    /// The policies to compare
    #[arg(long, value_delimiter = ',', value_parser = one_of(&PolicyName::ALL, PolicyName::name), default_value = "fifo,capacity,fair,learned")]
    policy: Vec<PolicyName>,
    /// A model file for `learned`, which otherwise starts cold
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Instead of comparing policies, show why this job waited under `learned`, and for how long
    #[arg(long, value_name = "JOB_ID", conflicts_with_all = ["policy", "schedule"])]
    why: Option<String>,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    systems: SystemFlags,
}

impl Whatif {
    pub fn run(self) -> Result<()> {
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        let setting = self.replay.prepare(self.model.as_deref())?;
        let whatif = WhatIf {
            workload: &setting.workload,
            cluster: &setting.cluster,
            model: model.as_ref(),
            sizing: self.sizing.sizing(),
            systems: self.systems.systems(),
            options: setting.options,
        };
        if let Some(job_id) = &self.why {
            let is_named =
                |&job: &u32| job_serial(&setting.workload.submission(job).job_id) == job_serial(job_id);
            let mut named = (0..setting.workload.len() as u32).filter(is_named);
            let job =
                named.next().with_context(|| format!("no job that is replayed has the id {job_id:?}"))?;
            if named.next().is_some() {
                note("warning: several jobs have this id, and this is the first of them");
            }
            return Ok(reports::replay::waits(self.replay.output.format, whatif.waits(job)?)?);
        }
        let replays: Vec<_> =
            self.policy.iter().map(|policy| policy.name()).zip(whatif.run(&self.policy)?).collect();
        self.replay.report(&setting, &replays)
    }
}
