//! The layout of the TOML configuration file, with a struct for each table. `mod.rs` checks the values
//! against each other.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Spanned;
use yarnwise_domain::MAX_MEMORY_MB;
use yarnwise_scheduler::System;
use yarnwise_sizing::Risk;

use crate::security::Right;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub state: Option<PathBuf>,
    pub listen: Option<String>,
    pub shadow: bool,
    pub show_job_names: bool,
    #[serde(deserialize_with = "systems")]
    pub without: Vec<System>,
    pub sizing: SizingTable,
    pub live: LiveTable,
    pub pins: Vec<Spanned<PinTable>>,
    pub tls: Option<Spanned<TlsTable>>,
    pub clients: Vec<Spanned<ClientTable>>,
    pub limits: ServerLimits,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SizingTable {
    #[serde(deserialize_with = "risk")]
    pub risk: Option<Risk>,
    pub memory_step_mb: Option<ResourceAmount>,
    pub max_memory_mb: Option<ResourceAmount>,
    /// The largest cut in one step, in percent.
    pub max_cut: Option<Spanned<u8>>,
    /// The path of the cluster's `yarn-site.xml`.
    pub cluster: Option<Spanned<PathBuf>>,
    pub time_zone: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LiveTable {
    pub queues: Vec<Spanned<String>>,
    pub jobs: Vec<Spanned<JobSelector>>,
}

/// Names a job, either by its signature or by its user and name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JobSelector {
    pub signature: Option<String>,
    pub user: Option<String>,
    pub name: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PinTable {
    pub job: JobSelector,
    pub stage: Option<String>,
    pub memory_mb: ResourceAmount,
    pub vcores: Option<ResourceAmount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TlsTable {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClientTable {
    pub name: String,
    pub token_file: Option<PathBuf>,
    pub certificate_name: Option<String>,
    pub rights: Vec<Right>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerLimits {
    /// The most open connections. Each has a thread and four file descriptors, so the default fits the
    /// usual limit of 1,024.
    pub connections: NonZeroUsize,
    /// The most `Schedule` streams, and so the most connected clusters.
    pub streams: NonZeroUsize,
    /// The most nodes in one cluster. The next two limits also apply to each cluster.
    pub nodes: NonZeroUsize,
    pub applications: NonZeroUsize,
    pub containers: NonZeroUsize,
    /// The most outcomes that may wait to be written. `Observe` and the streams each have this allowance.
    pub waiting_outcomes: NonZeroUsize,
}

impl Default for ServerLimits {
    fn default() -> Self {
        let limit = |most| NonZeroUsize::new(most).unwrap_or(NonZeroUsize::MIN);
        Self {
            connections: limit(200),
            streams: limit(32),
            nodes: limit(50_000),
            applications: limit(100_000),
            containers: limit(5_000_000),
            waiting_outcomes: limit(20_000),
        }
    }
}

/// An amount of memory in MiB, or of vcores, that is known to be in range.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub(super) struct ResourceAmount(pub u32);

impl TryFrom<i64> for ResourceAmount {
    type Error = String;

    fn try_from(amount: i64) -> Result<Self, String> {
        let checked = u32::try_from(amount).ok().filter(|amount| (1..=MAX_MEMORY_MB).contains(amount));
        checked.map(Self).ok_or_else(|| format!("{amount} is outside 1 to {MAX_MEMORY_MB}"))
    }
}

fn risk<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Risk>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(D::Error::custom)
}

fn systems<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<System>, D::Error> {
    let system = |name: String| {
        System::ALL.into_iter().find(|system| system.name() == name).ok_or_else(|| {
            let known = System::ALL.map(System::name).join(", ");
            D::Error::custom(format!("there is no system {name:?}; choose from {known}"))
        })
    };
    Vec::deserialize(deserializer)?.into_iter().map(system).collect()
}
