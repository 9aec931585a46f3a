//! The simulated machines, from a cluster file.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use serde::Deserialize;
use toml::Spanned;
use yarnwise_domain::{Job, Limits, MAX_MEMORY_MB, NodeId, NodeInfo, RackId, Resources};

const MAX_NODES: usize = 100_000;
/// As Hadoop ships.
const DEFAULT_MINIMUM_MB: u64 = 1024;
/// Gigabit Ethernet.
const DEFAULT_NETWORK_MB_PER_S: f64 = 120.0;

#[derive(Debug, Clone)]
pub struct Cluster {
    pub(crate) limits: Limits,
    pub(crate) nodes: Vec<Machine>,
    /// The distinct capacities.
    shapes: BTreeSet<Resources>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Machine {
    pub info: NodeInfo,
    pub speed: f64,
    pub network_mb_per_s: f64,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ClusterError {
    line: usize,
    cause: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClusterFile {
    minimum_allocation_mb: Option<Spanned<u64>>,
    maximum_allocation_mb: Option<Spanned<u64>>,
    nodes: Spanned<Vec<NodeTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NodeTable {
    count: Spanned<usize>,
    vcores: Spanned<u64>,
    memory_mb: Spanned<u64>,
    racks: Option<Spanned<usize>>,
    speed: Option<Spanned<f64>>,
    network_mb_per_s: Option<Spanned<f64>>,
}

struct Text<'a>(&'a str);

impl Text<'_> {
    fn error(&self, offset: usize, cause: impl Into<String>) -> ClusterError {
        let line = self.0.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        ClusterError { line, cause: cause.into() }
    }

    fn within<T>(&self, key: &str, value: &Spanned<T>, range: RangeInclusive<T>) -> Result<T, ClusterError>
    where
        T: Copy + PartialOrd + fmt::Display,
    {
        if range.contains(value.get_ref()) {
            return Ok(*value.get_ref());
        }
        Err(self
            .error(value.span().start, format!("{key} must be from {} to {}", range.start(), range.end())))
    }

    fn optional<T>(
        &self,
        key: &str,
        value: &Option<Spanned<T>>,
        range: RangeInclusive<T>,
        default: T,
    ) -> Result<T, ClusterError>
    where
        T: Copy + PartialOrd + fmt::Display,
    {
        value.as_ref().map_or(Ok(default), |value| self.within(key, value, range))
    }
}

impl Cluster {
    pub fn parse(toml: &str) -> Result<Self, ClusterError> {
        let text = Text(toml);
        let file: ClusterFile = toml::from_str(toml)
            .map_err(|fault| text.error(fault.span().map_or(0, |span| span.start), fault.message()))?;
        let most_mb = u64::from(MAX_MEMORY_MB);
        let minimum_mb = text.optional(
            "minimum_allocation_mb",
            &file.minimum_allocation_mb,
            1..=most_mb,
            DEFAULT_MINIMUM_MB,
        )?;
        let maximum_mb = text.optional(
            "maximum_allocation_mb",
            &file.maximum_allocation_mb,
            minimum_mb..=most_mb,
            most_mb,
        )?;
        let mut nodes = Vec::new();
        for table in file.nodes.get_ref() {
            let count = text.within("count", &table.count, 1..=MAX_NODES - nodes.len())?;
            let memory_mb = text.within("memory_mb", &table.memory_mb, minimum_mb..=most_mb)?;
            let capacity = Resources::new(memory_mb, text.within("vcores", &table.vcores, 1..=1_000_000)?);
            let racks = text.optional("racks", &table.racks, 1..=count, 1)?;
            let speed = text.optional("speed", &table.speed, 0.01..=100.0, 1.0)?;
            let network_mb_per_s = text.optional(
                "network_mb_per_s",
                &table.network_mb_per_s,
                0.1..=1e6,
                DEFAULT_NETWORK_MB_PER_S,
            )?;
            for index in 0..count {
                let info = NodeInfo {
                    id: NodeId(nodes.len() as u32),
                    rack: RackId((index % racks) as u32),
                    capacity,
                };
                nodes.push(Machine { info, speed, network_mb_per_s });
            }
        }
        if nodes.is_empty() {
            return Err(text.error(file.nodes.span().start, "a cluster needs at least one [[nodes]] table"));
        }
        Ok(Self::new(nodes, minimum_mb, maximum_mb))
    }

    /// A stand-in for when the user names no cluster: a node for each host in the logs, or else
    /// eight, each large enough for the largest request and an application master.
    pub fn assumed_for(jobs: &[Job]) -> Self {
        let hosts: BTreeSet<_> =
            jobs.iter().flat_map(|job| &job.attempts).filter_map(|task| task.host.as_ref()).collect();
        let needs = jobs.iter().flat_map(|job| {
            job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, outcome)| {
                let memory_mb =
                    request.memory_mb.unwrap_or(0).max(outcome.peak_memory_mb.unwrap_or(0.0).ceil() as u32);
                let master = job
                    .master_memory_mb
                    .map_or(Resources::NONE, |mb| Resources::new(u64::from(mb) + 1024, 1));
                Resources::new(memory_mb.into(), request.vcores.unwrap_or(1).into()) + master
            })
        });
        let largest = needs.fold(Resources::new(32 << 10, 8), Resources::each_max);
        let memory_mb = largest.memory_mb().next_multiple_of(DEFAULT_MINIMUM_MB).min(MAX_MEMORY_MB.into());
        let capacity = Resources::new(memory_mb, largest.vcores());
        let count = if hosts.is_empty() { 8 } else { hosts.len().min(MAX_NODES) };
        let nodes = (0..count as u32).map(|id| Machine {
            info: NodeInfo { id: NodeId(id), rack: RackId(0), capacity },
            speed: 1.0,
            network_mb_per_s: DEFAULT_NETWORK_MB_PER_S,
        });
        Self::new(nodes.collect(), DEFAULT_MINIMUM_MB, memory_mb)
    }

    fn new(nodes: Vec<Machine>, minimum_mb: u64, maximum_mb: u64) -> Self {
        let shapes: BTreeSet<Resources> = nodes.iter().map(|node| node.info.capacity).collect();
        let largest = shapes.iter().copied().fold(Resources::NONE, Resources::each_max);
        let maximum = Resources::new(maximum_mb.min(largest.memory_mb()), largest.vcores());
        Self { limits: Limits { minimum: Resources::new(minimum_mb, 1), maximum }, nodes, shapes }
    }

    pub fn capacity(&self) -> Resources {
        self.nodes.iter().map(|node| node.info.capacity).sum()
    }

    pub(crate) fn can_grant(&self, size: Resources) -> bool {
        size.fits_in(self.limits.maximum) && self.shapes.iter().any(|&shape| size.fits_in(shape))
    }

    pub(crate) fn machine(&self, node: NodeId) -> &Machine {
        &self.nodes[node.0 as usize]
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for shape in &self.shapes {
            let count = self.nodes.iter().filter(|node| node.info.capacity == *shape).count();
            write!(f, "{count} node{} of {shape}, ", if count == 1 { "" } else { "s" })?;
        }
        write!(f, "with containers in steps of {} MiB", self.limits.minimum.memory_mb())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODES: &str = "[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 16384\n";

    #[test]
    fn the_largest_node_caps_the_maximum_allocation() {
        let cluster = Cluster::parse(&format!("maximum_allocation_mb = 65536\n{NODES}racks = 2")).unwrap();
        assert_eq!(cluster.limits.maximum, Resources::new(16384, 8));
        assert_eq!(cluster.nodes.iter().map(|node| node.info.rack.0).collect::<Vec<_>>(), [0, 1, 0, 1]);
    }

    #[test]
    fn a_fault_names_its_line_and_its_key() {
        let fault = |line: &str| Cluster::parse(&format!("{NODES}{line}")).unwrap_err().to_string();
        assert_eq!(fault("speed = nan"), "line 5: speed must be from 0.01 to 100");
        assert_eq!(fault("racks = 9"), "line 5: racks must be from 1 to 4");
        assert!(fault("sped = 2").starts_with("line 5: unknown field `sped`"));
    }
}
