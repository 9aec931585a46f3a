//! Flags and value parsers that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use yarnwise_domain::{MAX_MEMORY_MB, OwnFeatures, Site};
use yarnwise_hadoop::Properties;
use yarnwise_scheduler::{System, Systems};
use yarnwise_serve::{Client, ClientError, Credentials};
use yarnwise_sizing::{Risk, Sizing};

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
    /// memory-time, retries included [default: 0.01]
    #[arg(long)]
    pub risk: Option<Risk>,
    /// Sizes are multiples of this [default: the cluster's step; else 1024 for a YARN job, and 128 for others]
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    pub memory_step: Option<u32>,
    /// Advise no container larger than this
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    pub max_memory: Option<u32>,
    /// How far a size may fall below that of the last successful run [default: 25 for a JVM, and otherwise 100]
    #[arg(long, value_name = "PERCENT", value_parser = percentage())]
    pub max_cut: Option<f64>,
}

impl SizingFlags {
    pub fn sizing(&self) -> Sizing {
        Sizing {
            risk: self.risk.unwrap_or_default(),
            memory_step_mb: self.memory_step,
            maximum_mb: self.max_memory,
            max_cut: self.max_cut,
            site: Site::default(),
        }
    }

    pub fn sizing_on(&self, site: &SiteFlags) -> Result<Sizing> {
        let site = Properties::site_in(&site.cluster).map_err(Error::msg)?;
        Ok(Sizing { site, ..self.sizing() })
    }
}

#[derive(Args)]
pub struct SiteFlags {
    /// The cluster's yarn-site.xml, for its rounding step, maximums and virtual-memory ratio [default: as the logs say]
    #[arg(long, value_name = "FILE")]
    pub cluster: Vec<PathBuf>,
}

#[derive(Args)]
pub struct SystemFlags {
    /// Switch off these parts of the learned policy. self-learning is sizing, ordering and types
    #[arg(long, value_name = "SYSTEMS", value_delimiter = ',', value_parser = one_of(&System::ALL, System::name))]
    pub without: Vec<System>,
}

impl SystemFlags {
    pub fn systems(&self) -> Systems {
        Systems::without(&self.without)
    }
}

/// Returns a parser that accepts the name of any of `choices`.
pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().copied().map(name)).try_map(move |given| {
        choices.iter().copied().find(|&choice| name(choice) == given).ok_or("no such choice")
    })
}

/// Reads one run's features, each written `NAME=VALUE`.
pub fn own_features(pairs: &[String]) -> Result<OwnFeatures> {
    let texts = pairs.iter().map(|pair| {
        pair.split_once('=').with_context(|| format!("--feature {pair:?} needs a value, as in days=7"))
    });
    Ok(OwnFeatures::parse(texts.collect::<Result<Vec<_>>>()?))
}

pub fn memory_mb() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(MAX_MEMORY_MB))
}

/// Returns a parser that turns a whole percentage into a share from 0 to 1.
pub fn percentage() -> impl TypedValueParser<Value = f64> {
    value_parser!(u8).range(0..=100).map(|percent| f64::from(percent) / 100.0)
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (1e-3..=1e9).contains(number))
        .ok_or("give a number from 0.001 to 1000000000")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    positive(text).map(Duration::from_secs_f64)
}

#[derive(Args)]
pub struct ServerFlags {
    /// A running `yarnwise serve`, such as http://127.0.0.1:9470
    #[arg(long, value_name = "URL", env = "YARNWISE_SERVER")]
    server: String,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl ServerFlags {
    pub fn connect(&self) -> Result<Client, ClientError> {
        Client::connect(&self.server, &self.credentials.clone().into())
    }

    pub fn connect_within(&self, timeout: Duration) -> Result<Client, ClientError> {
        Client::connect_within(&self.server, &self.credentials.clone().into(), timeout)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Credentials")]
pub struct CredentialFlags {
    /// The authority that signed the server's certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "YARNWISE_CA")]
    ca: Option<PathBuf>,
    /// A file that holds the bearer token
    #[arg(long, value_name = "FILE", env = "YARNWISE_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", env = "YARNWISE_CERT", requires = "key")]
    cert: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE", env = "YARNWISE_KEY", requires = "cert")]
    key: Option<PathBuf>,
    /// Send the token beyond loopback even without TLS
    #[arg(long)]
    allow_insecure: bool,
}

impl From<CredentialFlags> for Credentials {
    fn from(CredentialFlags { ca, token_file, cert, key, allow_insecure }: CredentialFlags) -> Self {
        Self { ca, token_file, identity: cert.zip(key), allows_insecure: allow_insecure }
    }
}
