use std::path::PathBuf;

use anyhow::{Result, ensure};
use yarnwise_analysis::{PolicyName, WhatIf};
use yarnwise_model::ModelFile;

use crate::flags::{SizingFlags, SystemFlags, one_of};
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
        let setting = self.replay.prepare()?;
        let whatif = WhatIf {
            workload: &setting.workload,
            cluster: &setting.cluster,
            model: model.as_ref(),
            sizing: self.sizing.sizing(),
            systems: self.systems.systems(),
            options: setting.options,
        };
        if let Some(job_id) = &self.why {
            let spells = whatif.waits(job_id)?;
            ensure!(!spells.is_empty(), "no job that is replayed has the id {job_id:?}");
            return Ok(reports::replay::waits(self.replay.output.format, spells)?);
        }
        let replays: Vec<_> =
            self.policy.iter().map(|policy| policy.name()).zip(whatif.run(&self.policy)?).collect();
        self.replay.report(&setting, &replays)
    }
}
