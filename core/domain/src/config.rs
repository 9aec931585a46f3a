//! The administrator's rules, which every policy works within.

use crate::{Invalid, Limits, MAX_MEMORY_MB, QueueRules, Resources, SchedulerRules, bounds};

const MAX_SPARE_NODES: f64 = 1e5;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub limits: Limits,
    pub queues: QueueRules,
    /// Without these, the queues' settings have no effect.
    pub scheduler: Option<SchedulerRules>,
    /// Share of the cluster that application masters may hold, beside any cap in the queues' settings.
    pub master_share: Option<f64>,
    /// The containers that one user's gangs may hold at once.
    pub gang_slots_per_user: Option<u32>,
    pub spare: Option<Spare>,
    pub network: Network,
    /// Until so many nodes have registered, spare ones included, nothing is refused for want of nodes.
    pub expected_nodes: u32,
}

/// The bandwidth of a node's link, and of a rack's link to the other racks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Network {
    pub node_mb_per_s: f64,
    pub uplink_mb_per_s: f64,
}

impl Default for Network {
    /// Assumes gigabit Ethernet, and four such links for a rack.
    fn default() -> Self {
        Self { node_mb_per_s: 120.0, uplink_mb_per_s: 480.0 }
    }
}

/// Nodes that the policy may drain and start again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spare {
    /// The most spare nodes that may run at once.
    pub nodes: u32,
    pub capacity: Resources,
}

impl Config {
    pub fn counts_vcores(&self) -> bool {
        self.scheduler.as_ref().is_none_or(|rules| rules.counts_vcores)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        if self.limits.minimum.memory_mb() == 0 || !self.limits.minimum.fits_in(self.limits.maximum) {
            return Err(Invalid::new("minimum", "must have some memory, and fit in the maximum"));
        }
        if !(1..=MAX_MEMORY_MB.into()).contains(&self.limits.step_mb) {
            return Err(Invalid::new("step_mb", format!("must be from 1 to {MAX_MEMORY_MB}")));
        }
        bounds::number("master_share", self.master_share, 1.0)?;
        bounds::number("the number of spare nodes", self.spare.map(|spare| spare.nodes), MAX_SPARE_NODES)?;
        if self.spare.is_some_and(|spare| !self.limits.minimum.fits_in(spare.capacity)) {
            return Err(Invalid::new("a spare node", "must hold the smallest container"));
        }
        let rates = [self.network.node_mb_per_s, self.network.uplink_mb_per_s];
        if !rates.iter().all(|rate| (0.1..=1e6).contains(rate)) {
            return Err(Invalid::new("node_mb_per_s or uplink_mb_per_s", "must be from 0.1 to 1000000"));
        }
        self.scheduler.as_ref().map_or(Ok(()), SchedulerRules::validate)?;
        self.queues.validate()
    }
}
