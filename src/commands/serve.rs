//! `yarnwise serve` turns its flags into the server's settings, starts logging, and runs the gRPC server.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use yarnwise_domain::Zone;
use yarnwise_serve::{ModelImage, Server, Setup};

use crate::flags::{SiteFlags, SizingFlags, SystemFlags};
use crate::output::print;

/// Log lines beyond this many are dropped, so that a stuck reader never holds up a heartbeat.
const BUFFERED_LOG_LINES: usize = 10_000;

/// Run the server: advice, outcomes, quotas and the heartbeat stream over gRPC, with a status page
/// and metrics on the same port
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarnwise serve --state state/ --model cluster.model
  yarnwise serve --config server.toml")]
pub struct Serve {
    /// A TOML file of settings, which SIGHUP reads again. Flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder that keeps what the server learns. It is created if need be
    #[arg(long, value_name = "DIR", required_unless_present = "config")]
    state: Option<PathBuf>,
    /// A model file from `train`. Without one, the server keeps the model that it last had, or starts cold
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Host and port. Port 0 picks a free one [default: 127.0.0.1:9470]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Learn, and record what would have been advised, but size and place nothing
    #[arg(long)]
    shadow: bool,
    /// Listen beyond loopback even without TLS and known clients
    #[arg(long)]
    allow_insecure: bool,
    /// Check the settings and the files that they name, and exit
    #[arg(long)]
    check: bool,
    /// The site's time zone, for the calendar, such as Europe/Berlin [default: the model's, or else UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    site: SiteFlags,
    #[command(flatten)]
    systems: SystemFlags,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let setup = Setup {
            file: self.config,
            state: self.state,
            listen: self.listen,
            risk: self.sizing.risk,
            memory_step_mb: self.sizing.memory_step,
            max_memory_mb: self.sizing.max_memory,
            max_cut: self.sizing.max_cut,
            cluster: self.site.cluster,
            zone: self.time_zone,
            without: self.systems.without,
            is_shadow: self.shadow,
            allows_insecure: self.allow_insecure,
        };
        setup.check()?;
        let model = self.model.as_deref().map(ModelImage::read).transpose()?;
        if self.check {
            return Ok(print("The settings are valid.")?);
        }
        let _flushes_when_dropped = start_logging();
        Ok(Server::run(setup, model, |url| drop(print(format_args!("listening on {url}"))))?)
    }
}

/// Logs to standard error as JSON lines, or as plain text if that is a terminal.
fn start_logging() -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LOG_LINES).finish(io::stderr());
    let logs = tracing_subscriber::fmt().with_writer(writer).with_target(false);
    if io::stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).init();
    }
    guard
}
