//! What the stub tells a policy. A real ResourceManager knows less than the stub does, and so does `submit`.

use std::sync::Arc;

use yarnwise_domain::{Config, Framework, GroupKind, Network, NodeInfo, Submission};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Disclosure {
    /// The policy hears what the plug-in and `submit` could tell it.
    #[default]
    AsDeployed,
    /// It also hears the speeds of nodes and links, and each stage's tasks and input from the start.
    Everything,
}

impl Disclosure {
    pub(super) fn config(self, config: &Config) -> Config {
        let network = if self == Self::Everything { config.network } else { Network::default() };
        Config { network, ..config.clone() }
    }

    pub(super) fn node(self, info: NodeInfo) -> NodeInfo {
        if self == Self::Everything { info } else { NodeInfo { speed: 1.0, disk_speed: 1.0, ..info } }
    }

    /// A job with a master shows its tasks only by asking for them. A table's job is known as its table has it, and
    /// Spark's executors and a gang's members are in the command that submits them.
    pub(super) fn submission(self, mut job: Arc<Submission>, has_master: bool) -> Arc<Submission> {
        if self == Self::AsDeployed && has_master {
            let is_spark = job.framework == Framework::Spark;
            for stage in &mut Arc::make_mut(&mut job).stages {
                stage.input_bytes = None;
                if !is_spark && stage.containers.kind() == GroupKind::PerTask {
                    stage.tasks = 1;
                }
            }
        }
        job
    }
}
