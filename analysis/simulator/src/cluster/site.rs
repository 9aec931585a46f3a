//! A site's scheduler, as its files describe it, and the part of that which `yarn-site.xml` gives.

use std::collections::BTreeMap;

use yarnwise_domain::{MAX_MEMORY_MB, Preemption, Resources, SchedulerKind, SchedulerRules};

use super::declared_queue::DeclaredQueue;
use super::placement::{PlacementRule, PlacementRules};
use super::properties::Properties;
use super::{Cluster, ClusterError, FileSummary};
use crate::BaselineKind;
use crate::baseline::{DelayRule, OfferRules};

const MONITOR: &str = "yarn.resourcemanager.monitor.capacity.preemption.";
const FAIR: &str = "yarn.scheduler.fair.";
const LONGEST_MS: f64 = 1e9;

/// Both schedulers' settings are kept, since `yarn-site.xml` has some of each, and a proposed file may switch.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Site {
    pub kind: Option<SchedulerKind>,
    /// The queues are kept as declared, because absolute amounts give other shares when the nodes change.
    pub queues: Option<DeclaredQueue>,
    pub apps_per_user: Option<u32>,
    pub apps_by_user: BTreeMap<String, u32>,
    pub placement: Option<PlacementRules>,
    pub capacity_counts_vcores: bool,
    pub capacity_offers: OfferRules,
    has_monitor: bool,
    monitor: Preemption,
    fair: FairSite,
}

#[derive(Debug, Clone, PartialEq)]
struct FairSite {
    increment_mb: u64,
    assigns_multiple: bool,
    is_assignment_dynamic: bool,
    most_assigned: f64,
    /// The locality thresholds for a node and for a rack.
    thresholds: [f64; 2],
    reservable_nodes: f64,
    preempts: bool,
    preemption: Preemption,
    has_user_queues: bool,
    allows_undeclared: bool,
}

impl Default for Site {
    /// Returns Hadoop's defaults.
    fn default() -> Self {
        Self {
            kind: None,
            queues: None,
            apps_per_user: None,
            apps_by_user: BTreeMap::new(),
            placement: None,
            capacity_counts_vcores: false,
            capacity_offers: OfferRules::shipped(SchedulerKind::Capacity),
            has_monitor: false,
            monitor: Preemption::shipped(SchedulerKind::Capacity),
            fair: FairSite {
                increment_mb: 1024,
                assigns_multiple: false,
                is_assignment_dynamic: true,
                most_assigned: -1.0,
                thresholds: [-1.0; 2],
                reservable_nodes: OfferRules::shipped(SchedulerKind::Fair).reservable_nodes,
                preempts: false,
                preemption: Preemption::shipped(SchedulerKind::Fair),
                has_user_queues: true,
                allows_undeclared: true,
            },
        }
    }
}

impl Site {
    /// Forgets what an earlier scheduler's file said.
    pub fn start_over(&mut self, kind: SchedulerKind) {
        let Self { has_monitor, monitor, fair, .. } = std::mem::take(self);
        *self = Self { kind: Some(kind), has_monitor, monitor, fair, ..Self::default() };
    }

    pub fn rules(&self) -> Option<SchedulerRules> {
        let kind = self.kind?;
        let (counts_vcores, preemption) = match kind {
            SchedulerKind::Capacity => {
                (self.capacity_counts_vcores, self.has_monitor.then_some(self.monitor))
            }
            SchedulerKind::Fair => (true, self.fair.preempts.then_some(self.fair.preemption)),
        };
        let (apps_per_user, apps_by_user) = (self.apps_per_user, self.apps_by_user.clone());
        Some(SchedulerRules { kind, counts_vcores, apps_per_user, apps_by_user, preemption })
    }

    pub fn offer_rules(&self) -> Option<OfferRules> {
        let fair = &self.fair;
        let [for_node, for_rack] = fair.thresholds;
        let most =
            (fair.most_assigned > 0.0 && !fair.is_assignment_dynamic).then_some(fair.most_assigned as u64);
        Some(match self.kind? {
            SchedulerKind::Capacity => self.capacity_offers,
            SchedulerKind::Fair => OfferRules {
                most_containers: if fair.assigns_multiple { most } else { Some(1) },
                most_off_switch: None,
                stops_at_half: fair.is_assignment_dynamic,
                delay: if for_node.min(for_rack) < 0.0 {
                    DelayRule::None
                } else {
                    DelayRule::Fair { for_node, for_rack }
                },
                reservable_nodes: fair.reservable_nodes,
            },
        })
    }

    /// Only Fair rounds to another step than its minimum.
    pub fn step_mb(&self) -> Option<u64> {
        (self.kind == Some(SchedulerKind::Fair)).then_some(self.fair.increment_mb)
    }

    pub fn set_step_mb(&mut self, step_mb: u64) {
        self.fair.increment_mb = step_mb;
    }

    /// Fair has rules even where its file gives none.
    pub fn placement_rules(&self) -> Option<PlacementRules> {
        let of_fair = || {
            let creates = self.fair.allows_undeclared;
            let targets = ["%specified"].into_iter().chain(self.fair.has_user_queues.then_some("%user"));
            let rules = targets
                .map(|target| PlacementRule::to(target, creates))
                .chain([PlacementRule::to("default", true)]);
            PlacementRules { rules: rules.collect(), overrides: true }
        };
        self.placement.clone().or_else(|| (self.kind == Some(SchedulerKind::Fair)).then(of_fair))
    }
}

pub(super) fn apply(
    cluster: &mut Cluster,
    properties: &mut Properties,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    read_sizes(cluster, properties, summary)?;
    let site = &mut cluster.site;
    if let Some(class) = properties.take("yarn.resourcemanager.scheduler.class") {
        let kind = match class.text.rsplit('.').next() {
            Some("FairScheduler") => BaselineKind::Fair,
            Some("FifoScheduler") => BaselineKind::Fifo,
            _ => BaselineKind::Capacity,
        };
        summary.is_scheduler_chosen = true;
        summary.scheduler = Some(kind);
        site.kind = kind.family();
    }
    read_monitor(site, properties)?;
    read_fair(&mut site.fair, properties)
}

fn read_sizes(
    cluster: &mut Cluster,
    properties: &mut Properties,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    // A size of -1 tells YARN to detect it.
    let mut size = |key: &str, least: u64| {
        let Some(property) = properties.take(key).filter(|property| property.text != "-1") else {
            return Ok(None);
        };
        let size =
            property.text.parse().ok().filter(|size| (least..=u64::from(MAX_MEMORY_MB)).contains(size));
        size.map(Some)
            .ok_or_else(|| property.refusal(&format!("a whole number from {least} to {MAX_MEMORY_MB}")))
    };
    if let Some(minimum_mb) = size("yarn.scheduler.minimum-allocation-mb", 0)? {
        cluster.minimum_mb = minimum_mb;
    }
    cluster.maximum_mb = size("yarn.scheduler.maximum-allocation-mb", 1)?.unwrap_or(cluster.maximum_mb);
    cluster.maximum_vcores = size("yarn.scheduler.maximum-allocation-vcores", 1)?.or(cluster.maximum_vcores);
    let increment_mb = size("yarn.scheduler.increment-allocation-mb", 1)?;
    let increment_mb = size("yarn.resource-types.memory-mb.increment-allocation", 1)?.or(increment_mb);
    cluster.site.fair.increment_mb = increment_mb.unwrap_or(cluster.site.fair.increment_mb);
    let node_mb = size("yarn.nodemanager.resource.memory-mb", 1)?;
    let node_vcores = size("yarn.nodemanager.resource.cpu-vcores", 1)?;
    let differs = |size: Resources| {
        node_mb.is_some_and(|mb| mb != size.memory_mb())
            || node_vcores.is_some_and(|vcores| vcores != size.vcores())
    };
    if cluster.nodes.iter().all(|node| !node.is_size_guessed && differs(node.info.capacity)) {
        summary.note_unmodelled("a NodeManager's size, since the nodes have their own");
    }
    cluster.node_mb = node_mb.or(cluster.node_mb);
    cluster.node_vcores = node_vcores.or(cluster.node_vcores);
    Ok(())
}

fn read_monitor(site: &mut Site, properties: &mut Properties) -> Result<(), ClusterError> {
    let policies = properties.take("yarn.resourcemanager.scheduler.monitor.policies");
    let preempts = policies
        .is_none_or(|policies| policies.text.contains("ProportionalCapacityPreemptionPolicy"))
        && properties.flag(&format!("{MONITOR}observe_only")) != Some(true);
    site.has_monitor =
        properties.flag("yarn.resourcemanager.scheduler.monitor.enable").unwrap_or(site.has_monitor)
            && preempts;
    let monitor = &mut site.monitor;
    for (key, value, range, unit) in [
        ("monitoring_interval", &mut monitor.interval_seconds, 100.0..=LONGEST_MS, 1e3),
        ("max_wait_before_kill", &mut monitor.grace_seconds, 0.0..=LONGEST_MS, 1e3),
        ("total_preemption_per_round", &mut monitor.most_per_round, 0.0..=1.0, 1.0),
        ("max_ignored_over_capacity", &mut monitor.ignored_excess, 0.0..=1e6, 1.0),
        ("natural_termination_factor", &mut monitor.pace, 0.0..=1.0, 1.0),
    ] {
        *value = properties.number(&format!("{MONITOR}{key}"), range)?.map_or(*value, |given| given / unit);
    }
    Ok(())
}

fn read_fair(fair: &mut FairSite, properties: &mut Properties) -> Result<(), ClusterError> {
    for (key, value) in [
        ("assignmultiple", &mut fair.assigns_multiple),
        ("dynamic.max.assign", &mut fair.is_assignment_dynamic),
        ("preemption", &mut fair.preempts),
        ("user-as-default-queue", &mut fair.has_user_queues),
        ("allow-undeclared-pools", &mut fair.allows_undeclared),
    ] {
        *value = properties.flag(&format!("{FAIR}{key}")).unwrap_or(*value);
    }
    let [for_node, for_rack] = &mut fair.thresholds;
    for (key, value, range, unit) in [
        ("max.assign", &mut fair.most_assigned, -1.0..=1e9, 1.0),
        ("locality.threshold.node", for_node, -1.0..=1e3, 1.0),
        ("locality.threshold.rack", for_rack, -1.0..=1e3, 1.0),
        ("reservable-nodes", &mut fair.reservable_nodes, 0.0..=1.0, 1.0),
        ("preemption.cluster-utilization-threshold", &mut fair.preemption.least_utilisation, 0.0..=1.0, 1.0),
        ("waitTimeBeforeKill", &mut fair.preemption.grace_seconds, 0.0..=LONGEST_MS, 1e3),
    ] {
        *value = properties.number(&format!("{FAIR}{key}"), range)?.map_or(*value, |given| given / unit);
    }
    Ok(())
}
