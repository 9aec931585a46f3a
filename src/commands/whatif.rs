use std::path::PathBuf;

use anyhow::Result;
use yarnwise_analysis::{PolicyName, WhatIf};
use yarnwise_model::ModelFile;

use crate::flags::{SizingFlags, one_of};
use crate::replays::ReplayFlags;

/// Replay history on a simulated cluster under several policies
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise whatif history/ --cluster cluster.toml --policy fair,learned")]
pub struct Whatif {
    /// The policies to compare
    #[arg(long, value_delimiter = ',', value_parser = one_of(&PolicyName::ALL, PolicyName::name), default_value = "fifo,capacity,fair,learned")]
    policy: Vec<PolicyName>,
    /// A model file for `learned`, which otherwise starts cold
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    sizing: SizingFlags,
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
            options: setting.options,
        };
        let replays: Vec<_> =
            self.policy.iter().map(|policy| policy.name()).zip(whatif.run(&self.policy)?).collect();
        self.replay.report(&setting, &replays)
    }
}
