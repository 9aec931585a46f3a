use std::path::PathBuf;

use anyhow::Result;
use yarnwise_model::ModelFile;
use yarnwise_serve::{Server, ServerOptions};

use crate::flags::{SizingFlags, SystemFlags};
use crate::output::{note, print};

/// Run the gRPC server: advice, outcomes, quotas and the heartbeat stream
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise serve --state state/ --model cluster.model")]
pub struct Serve {
    /// The folder that keeps what the server learns. It is created if need be
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// A model file from `train`. Without one, the server keeps the model that it last had, or starts cold
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Host and port. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9470")]
    listen: String,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    systems: SystemFlags,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        let options = ServerOptions {
            state: &self.state,
            listen: &self.listen,
            sizing: self.sizing.sizing(),
            systems: self.systems.systems(),
            model: model.as_ref(),
        };
        let server = Server::start(options)?;
        drop(model);
        if !server.address().ip().is_loopback() {
            note("warning: this address is not loopback, and the server has no encryption or authentication");
        }
        let url = server.url();
        Ok(server.run_until_signalled(|| drop(print(format_args!("listening on {url}"))))?)
    }
}
