//! The description of a simulated cluster: its machines, and the administrator's rules for them. It is read
//! from files or inferred from logs.

mod capacity_xml;
mod changes;
mod declared_queue;
mod fair_xml;
mod files;
mod inference;
mod placement;
mod properties;
mod site;
mod toml_file;
mod topology;
mod unmodelled;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use yarnwise_domain::{
    Config, Invalid, Limits, MAX_MEMORY_MB, Network, NodeId, NodeInfo, QueueRules, QueueSettings, RackId,
    Resources, SchedulerKind, SchedulerRules, Spare,
};

use crate::baseline::{OfferRules, give_settings};
use declared_queue::Partition;
pub use files::{ClusterError, FileSummary};
use placement::PlacementRules;
use site::Site;

pub const MAX_NODES: usize = 100_000;
/// Hadoop's default minimum allocation.
const DEFAULT_MINIMUM_MB: u64 = 1024;
const DEFAULT_BOOT_SECONDS: f64 = 90.0;

#[derive(Debug, Clone)]
pub struct Cluster {
    pub(crate) config: Config,
    /// Spare nodes come last.
    pub(crate) nodes: Vec<Machine>,
    pub(crate) boot_seconds: f64,
    pub(crate) failures: Option<Failures>,
    /// The number of nodes that have each capacity.
    shapes: BTreeMap<Resources, usize>,
    /// The configured minimum allocation. Fair rounds it up to its step, and lets it be 0.
    minimum_mb: u64,
    /// The configured maximum allocation. The largest node caps the one in effect.
    maximum_mb: u64,
    maximum_vcores: Option<u64>,
    /// The node size in `yarn-site.xml`. It applies only to nodes whose size is a guess.
    node_mb: Option<u64>,
    node_vcores: Option<u64>,
    /// The most that the logged jobs held at once, if the number of nodes was inferred from it.
    held_at_once: Option<Resources>,
    /// The cap on application masters that the logs suggest. It counts unless Hadoop's files describe the scheduler.
    inferred_master_share: Option<f64>,
    /// The queues of a TOML file. They count unless Hadoop's files have declared others since.
    listed_queues: QueueRules,
    site: Site,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Machine {
    pub info: NodeInfo,
    pub network_mb_per_s: f64,
    label: Option<Arc<str>>,
    is_size_guessed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Failures {
    pub count: u32,
    pub mean_gap_seconds: f64,
    pub repair_seconds: f64,
}

impl Machine {
    fn new(rack: usize, capacity: Resources, is_size_guessed: bool) -> Self {
        let info = NodeInfo::ordinary(NodeId(0), RackId(rack as u32), capacity);
        Self { info, network_mb_per_s: Network::default().node_mb_per_s, label: None, is_size_guessed }
    }
}

impl Cluster {
    /// Makes a cluster with Hadoop's default rules.
    fn new(nodes: Vec<Machine>) -> Self {
        let mut cluster = Self {
            config: Config::default(),
            minimum_mb: DEFAULT_MINIMUM_MB,
            nodes,
            boot_seconds: DEFAULT_BOOT_SECONDS,
            failures: None,
            shapes: BTreeMap::new(),
            maximum_mb: MAX_MEMORY_MB.into(),
            maximum_vcores: None,
            node_mb: None,
            node_vcores: None,
            held_at_once: None,
            inferred_master_share: None,
            listed_queues: QueueRules::default(),
            site: Site::default(),
        };
        cluster.recompute();
        cluster
    }

    pub fn without_rules(self) -> Self {
        Self::new(self.nodes)
    }

    /// Returns the cluster as the plug-in finds it under Capacity as it ships, unless its files say otherwise. Only
    /// memory counts, and a cap on masters that was inferred gives way to Capacity's.
    pub fn under_shipped_capacity(&self) -> Self {
        let mut cluster = self.clone();
        cluster.config.scheduler.get_or_insert_with(|| SchedulerRules::shipped(SchedulerKind::Capacity));
        let shipped =
            self.config.master_share.and(QueueSettings::shipped(SchedulerKind::Capacity).master_share);
        // Capacity rounds its cap up to whole containers, which matters on a small cluster.
        let (all_mb, minimum_mb) = (self.memory_mb() as f64, self.config.limits.minimum.memory_mb() as f64);
        cluster.config.master_share =
            shipped.map(|share| ((share * all_mb / minimum_mb).ceil() * minimum_mb / all_mb).min(1.0));
        cluster
    }

    /// Recomputes everything that follows from the nodes: their ids, the limits and the queues' shares.
    fn recompute(&mut self) {
        self.nodes.sort_by_key(|node| node.info.is_spare);
        self.shapes.clear();
        let racks: BTreeSet<RackId> = self.nodes.iter().map(|node| node.info.rack).collect();
        let racks: BTreeMap<RackId, RackId> = racks.into_iter().zip((0..).map(RackId)).collect();
        for (id, Machine { info, is_size_guessed, .. }) in (0..).zip(&mut self.nodes) {
            if *is_size_guessed {
                let own = info.capacity;
                info.capacity = Resources::new(
                    self.node_mb.unwrap_or(own.memory_mb()),
                    self.node_vcores.unwrap_or(own.vcores()),
                )
                .with_fpgas(own.fpgas());
            }
            info.id = NodeId(id);
            info.rack = racks[&info.rack];
            *self.shapes.entry(info.capacity).or_default() += 1;
        }
        let largest = self.shapes.keys().copied().fold(Resources::NONE, Resources::each_max);
        let step_mb = self.site.step_mb().unwrap_or(self.minimum_mb);
        self.config.limits = Limits {
            minimum: Resources::new(self.minimum_mb.max(1), 1).rounded_up(Resources::new(step_mb, 1)),
            maximum: Resources::new(
                self.maximum_mb.min(largest.memory_mb()),
                largest.vcores().min(self.maximum_vcores.unwrap_or(u64::MAX)),
            ),
            step_mb,
        };
        self.config.network.node_mb_per_s =
            self.nodes.iter().map(|node| node.network_mb_per_s).fold(f64::INFINITY, f64::min);
        let spare = &self.nodes[self.data_nodes().len()..];
        self.config.spare =
            spare.first().map(|node| Spare { nodes: spare.len() as u32, capacity: node.info.capacity });
        self.config.scheduler = self.site.rules();
        self.config.master_share = self.inferred_master_share.filter(|_| self.config.scheduler.is_none());
        // An invalid tree is invalid at any size, and `validate` reports it.
        self.config.queues = self.queue_rules(None).unwrap_or_default();
    }

    /// Returns the queues' rules on the nodes that have this label, or none.
    fn queue_rules(&self, label: Option<&str>) -> Result<QueueRules, Invalid> {
        let nodes = self.nodes.iter().filter(|node| self.label_of(node.info.id) == label);
        let partition = Partition { label, capacity: nodes.map(|node| node.info.capacity).sum() };
        match (&self.site.queues, self.site.kind) {
            (Some(tree), _) => tree.rules(partition),
            (None, Some(SchedulerKind::Fair)) if self.listed_queues.is_empty() => {
                fair_xml::queues_without_file().rules(partition)
            }
            (None, Some(kind)) => {
                let mut queues = self.listed_queues.clone();
                give_settings(&mut queues, QueueSettings::shipped(kind), false);
                Ok(queues)
            }
            (None, None) => Ok(self.listed_queues.clone()),
        }
    }

    /// Only Capacity knows labels, and only its own file can give queues a share of them.
    pub(crate) fn label_of(&self, node: NodeId) -> Option<&str> {
        let has_labels = self.site.kind == Some(SchedulerKind::Capacity) && self.site.queues.is_some();
        self.machine(node).label.as_deref().filter(|_| has_labels)
    }

    pub(crate) fn labels(&self) -> BTreeSet<&str> {
        self.nodes.iter().filter_map(|node| self.label_of(node.info.id)).collect()
    }

    /// Returns the label of the nodes that a queue's jobs run on.
    pub(crate) fn label_for(&self, queue: &str) -> Option<&str> {
        self.site.queues.as_ref()?.label_of(queue)
    }

    /// Returns the reason why the site's scheduler would run no job in this queue, if there is one.
    pub(crate) fn why_closed(&self, queue: &str) -> Option<String> {
        self.site.queues.as_ref()?;
        let queues = &self.config.queues;
        let has_label = |label: &str| self.nodes.iter().any(|node| node.label.as_deref() == Some(label));
        if !queues.allows(queue) {
            Some("there is no such queue".into())
        } else if queues.find(queue).is_some_and(|rule| !rule.children.is_empty()) {
            Some("it is a parent of other queues".into())
        } else {
            self.label_for(queue)
                .filter(|label| !has_label(label))
                .map(|label| format!("no node has its label {label:?}"))
        }
    }

    /// Returns the configuration of the nodes that have this label.
    pub(crate) fn config_for(&self, label: &str) -> Config {
        Config {
            queues: self.queue_rules(Some(label)).unwrap_or_default(),
            spare: None,
            ..self.config.clone()
        }
    }

    pub(crate) fn offer_rules(&self) -> Option<OfferRules> {
        self.site.offer_rules()
    }

    pub(crate) fn placement_rules(&self) -> Option<PlacementRules> {
        self.site.placement_rules()
    }

    /// Call this after all files and changes are applied, since each may be valid while they disagree.
    pub fn validate(&self) -> Result<(), String> {
        let Limits { minimum, maximum, step_mb } = self.config.limits;
        if step_mb == 0 {
            return Err("only Fair allows a minimum allocation of 0".into());
        }
        if minimum.memory_mb() > maximum.memory_mb() {
            return Err(format!(
                "the minimum allocation, {} MiB, is above the largest container, {} MiB",
                minimum.memory_mb(),
                maximum.memory_mb()
            ));
        }
        self.queue_rules(None).map_err(|fault| fault.to_string())?;
        self.config.validate().map_err(|fault| fault.to_string())
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the number of nodes, not counting spare ones.
    pub fn node_count(&self) -> usize {
        self.data_nodes().len()
    }

    pub fn memory_mb(&self) -> u64 {
        self.nodes.iter().map(|node| node.info.capacity.memory_mb()).sum()
    }

    pub fn mean_node_mb(&self) -> f64 {
        self.memory_mb() as f64 / self.nodes.len() as f64
    }

    pub fn is_simulated_like(&self, other: &Self) -> bool {
        (&self.config, &self.nodes, self.boot_seconds, self.failures)
            == (&other.config, &other.nodes, other.boot_seconds, other.failures)
            && (self.offer_rules(), self.placement_rules()) == (other.offer_rules(), other.placement_rules())
            && (self.labels().is_empty() || self.site.queues == other.site.queues)
    }

    pub fn has_guessed_sizes(&self) -> bool {
        self.node_mb.is_none() && self.nodes.iter().any(|node| node.is_size_guessed)
    }

    fn racks(&self) -> usize {
        self.nodes.iter().map(|node| node.info.rack.0 as usize + 1).max().unwrap_or(0)
    }

    /// Returns the nodes that hold HDFS blocks, which are all but the spare ones.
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
        for (shape, &count) in self.shapes.iter().take(4) {
            write!(f, "{count} node{} of {shape}, ", if count == 1 { "" } else { "s" })?;
        }
        if self.shapes.len() > 4 {
            write!(f, "{} of other sizes, ", self.shapes.values().skip(4).sum::<usize>())?;
        }
        if self.racks() > 1 {
            write!(f, "in {} racks, ", self.racks())?;
        }
        if let Some(spare) = self.config.spare {
            write!(f, "{} of them spare, ", spare.nodes)?;
        }
        write!(f, "with containers in steps of {} MiB", self.config.limits.step_mb)
    }
}
