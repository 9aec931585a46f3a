//! The `yarnwise` command. Each subcommand is one thin file under `commands/`.

mod changes;
mod clock;
mod clusters;
mod commands;
mod flags;
mod help;
mod history;
mod link;
mod output;
mod overwriting;
mod page;
mod progress;
mod read_summary;
mod replays;
mod reports;
mod submit;
mod teams;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use commands::Unjudged;

/// A learned scheduler for Hadoop YARN
#[derive(Parser)]
#[command(version, help_template = help::template())]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` closed the pipe, which is not a failure.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            output::note(format_args!("error: {error:#}"));
            if error.is::<Unjudged>() { Unjudged::EXIT_STATUS.into() } else { ExitCode::FAILURE }
        }
    }
}
