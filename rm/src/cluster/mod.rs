//! The simulated machines, and the administrator's rules for them.

mod file;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use yarnwise_domain::{Config, Job, Limits, MAX_MEMORY_MB, Network, NodeId, NodeInfo, RackId, Resources};

pub use file::ClusterError;

const MAX_NODES: usize = 100_000;
/// As Hadoop ships.
const DEFAULT_MINIMUM_MB: u64 = 1024;
const DEFAULT_BOOT_SECONDS: f64 = 90.0;

#[derive(Debug, Clone)]
pub struct Cluster {
    pub(crate) config: Config,
    /// Spare nodes come last.
    pub(crate) nodes: Vec<Machine>,
    pub(crate) boot_seconds: f64,
    pub(crate) failures: Option<Failures>,
    /// How many nodes have each capacity.
    shapes: BTreeMap<Resources, usize>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Machine {
    pub info: NodeInfo,
    pub network_mb_per_s: f64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Failures {
    pub count: u32,
    pub mean_gap_seconds: f64,
    pub repair_seconds: f64,
}

impl Cluster {
    /// A stand-in for when the user names no cluster: a node for each host in the logs, or else
    /// eight, each large enough for the largest request and an application master.
    pub fn assumed_for(jobs: &[Job]) -> Self {
        let hosts: BTreeSet<_> =
            jobs.iter().flat_map(|job| &job.attempts).filter_map(|task| task.host.as_ref()).collect();
        let needs = jobs.iter().flat_map(|job| {
            job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, outcome)| {
                let peak = Resources::new(outcome.peak_memory_mb.unwrap_or(0.0).ceil() as u64, 0);
                let master = job
                    .master_memory_mb
                    .map_or(Resources::NONE, |mb| Resources::new(u64::from(mb) + 1024, 1));
                request.size().each_max(peak) + master
            })
        });
        let largest = needs.fold(Resources::new(32 << 10, 8), Resources::each_max);
        let memory_mb = largest.memory_mb().next_multiple_of(DEFAULT_MINIMUM_MB).min(MAX_MEMORY_MB.into());
        let capacity = Resources::new(memory_mb, largest.vcores()).with_fpgas(largest.fpgas());
        let count = if hosts.is_empty() { 8 } else { hosts.len().min(MAX_NODES) };
        let nodes = (0..count as u32).map(|id| Machine {
            info: NodeInfo::ordinary(NodeId(id), RackId(0), capacity),
            network_mb_per_s: Network::default().node_mb_per_s,
        });
        Self::new(nodes.collect(), DEFAULT_MINIMUM_MB, memory_mb)
    }

    fn new(nodes: Vec<Machine>, minimum_mb: u64, maximum_mb: u64) -> Self {
        let mut shapes = BTreeMap::new();
        nodes.iter().for_each(|node| *shapes.entry(node.info.capacity).or_default() += 1);
        let largest = shapes.keys().copied().fold(Resources::NONE, Resources::each_max);
        let maximum = Resources::new(maximum_mb.min(largest.memory_mb()), largest.vcores());
        let limits = Limits { minimum: Resources::new(minimum_mb, 1), maximum };
        let node_mb_per_s = nodes.iter().map(|node| node.network_mb_per_s).fold(f64::INFINITY, f64::min);
        Self {
            config: Config {
                limits,
                network: Network { node_mb_per_s, ..Network::default() },
                ..Config::default()
            },
            nodes,
            boot_seconds: DEFAULT_BOOT_SECONDS,
            failures: None,
            shapes,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The nodes that hold HDFS blocks, which spare ones do not.
    pub(crate) fn data_nodes(&self) -> &[Machine] {
        &self.nodes[..self.nodes.partition_point(|node| !node.info.is_spare)]
    }

    pub(crate) fn can_grant(&self, size: Resources) -> bool {
        self.config.limits.allows(size) && self.shapes.keys().any(|&shape| size.fits_in(shape))
    }

    pub(crate) fn machine(&self, node: NodeId) -> &Machine {
        &self.nodes[node.0 as usize]
    }

    pub(crate) fn rack(&self, node: NodeId) -> RackId {
        self.machine(node).info.rack
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (shape, &count) in &self.shapes {
            write!(f, "{count} node{} of {shape}, ", if count == 1 { "" } else { "s" })?;
        }
        if let Some(spare) = self.config.spare {
            write!(f, "{} of them spare, ", spare.nodes)?;
        }
        write!(f, "with containers in steps of {} MiB", self.config.limits.minimum.memory_mb())
    }
}
