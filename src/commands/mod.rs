//! The subcommands. Each file has one command's clap arguments, whose doc comments are its `--help` text, and
//! its `run` method.

mod admin;
mod advise;
mod bench;
mod completions;
mod demo;
mod diagnose;
mod evaluate;
mod ingest;
mod inspect;
mod jobs;
mod observe;
mod quotas;
mod rm;
mod savings;
mod serve;
mod status;
mod submit;
mod train;
mod whatif;
mod why;

pub use train::Unjudged;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Jobs(jobs::Jobs),
    Ingest(ingest::Ingest),
    Train(train::Train),
    Inspect(inspect::Inspect),
    Evaluate(evaluate::Evaluate),
    Advise(advise::Advise),
    Diagnose(diagnose::Diagnose),
    Submit(submit::Submit),
    Serve(serve::Serve),
    Observe(observe::Observe),
    Quotas(quotas::Quotas),
    Why(why::Why),
    Savings(savings::Savings),
    Status(status::Status),
    Admin(admin::Admin),
    Rm(rm::Rm),
    Whatif(whatif::Whatif),
    Bench(bench::Bench),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Jobs(command) => command.run(),
            Self::Ingest(command) => command.run(),
            Self::Train(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Advise(command) => command.run(),
            Self::Diagnose(command) => command.run(),
            Self::Submit(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Observe(command) => command.run(),
            Self::Quotas(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Savings(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Admin(command) => command.run(),
            Self::Rm(command) => command.run(),
            Self::Whatif(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
