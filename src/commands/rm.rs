use anyhow::Result;
use yarnwise_analysis::PolicyName;
use yarnwise_rm::replay;
use yarnwise_serve::Client;

use crate::flags::ServerUrl;
use crate::replays::ReplayFlags;

/// So that simulated outcomes are never taken for repeats of real ones.
pub const STUB_CLUSTER: &str = "stub";

/// Run the ResourceManager stub against a server. The server learns from the simulated jobs
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise rm history/ --server http://127.0.0.1:9470 --cluster cluster.toml")]
pub struct Rm {
    #[command(flatten)]
    server: ServerUrl,
    #[command(flatten)]
    replay: ReplayFlags,
}

impl Rm {
    pub fn run(self) -> Result<()> {
        let setting = self.replay.prepare(None)?;
        let mut policy = Client::connect(&self.server.server)?.into_policy(STUB_CLUSTER)?;
        let result = replay(&setting.workload, &setting.cluster, &mut policy, setting.options)?;
        self.replay.report(&setting, &[(PolicyName::Learned.name(), result)])
    }
}
