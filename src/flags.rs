//! Flags that several commands share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use yarnwise_domain::MAX_MEMORY_MB;
use yarnwise_scheduler::{Risk, Sizing, System, Systems};

#[derive(Args)]
pub struct Logs {
    /// History files, folders of them, or ingested datasets
    #[arg(value_name = "LOGS", required = true)]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

#[derive(Args)]
pub struct Output {
    /// The form of the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
}

#[derive(Args)]
pub struct Seed {
    /// The same input and seed give the same output
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Args)]
pub struct SizingFlags {
    /// The share of first attempts that may be killed for memory, or `cheapest` for the least
    /// memory-time, retries included
    #[arg(long, default_value_t = Sizing::default().risk)]
    risk: Risk,
    /// Sizes are multiples of this
    #[arg(long, value_name = "MB", default_value_t = Sizing::default().memory_step_mb, value_parser = memory_mb())]
    memory_step: u32,
    /// Advise no container larger than this
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    max_memory: Option<u32>,
}

impl SizingFlags {
    pub fn sizing(&self) -> Sizing {
        Sizing { risk: self.risk, memory_step_mb: self.memory_step, maximum_mb: self.max_memory }
    }
}

#[derive(Args)]
pub struct SystemFlags {
    /// Switch off these parts of the learned policy. self-learning is sizing, ordering and types
    #[arg(long, value_name = "SYSTEMS", value_delimiter = ',', value_parser = one_of(&System::ALL, System::name))]
    without: Vec<System>,
}

impl SystemFlags {
    pub fn systems(&self) -> Systems {
        Systems::without(&self.without)
    }
}

/// A choice among values that have names of their own.
pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().copied().map(name)).try_map(move |given| {
        choices.iter().copied().find(|&choice| name(choice) == given).ok_or("no such choice")
    })
}

pub fn memory_mb() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(MAX_MEMORY_MB))
}

#[derive(Args)]
pub struct ServerUrl {
    /// A running `yarnwise serve`, such as http://127.0.0.1:9470
    #[arg(long, value_name = "URL")]
    pub server: String,
}
