//! The ledger's entries for nodes, applications and containers.

use std::sync::Arc;

use smallvec::SmallVec;
use yarnwise_domain::{
    ContainerId, Locality, NodeId, NodeInfo, Placement, ProposalId, Refusal, Resources, Role, StageGraph,
    Submission, Timestamp,
};

use crate::{Devices, Gate, Membership, PendingAsk, QueueId, UserId};

#[derive(Debug)]
pub struct Node {
    pub info: NodeInfo,
    /// The vcores that the node has. Where only memory counts, its capacity has no limit on them.
    pub cores: u64,
    pub devices: Devices,
    pub is_draining: bool,
    pub containers: Vec<ContainerId>,
    /// The resources of running containers, and those held for proposals.
    pub used: Resources,
}

impl Node {
    /// Returns the room for new containers. A draining node has none.
    #[inline]
    pub fn free(&self) -> Resources {
        if self.is_draining { Resources::NONE } else { self.info.capacity - self.used }
    }

    /// Says whether not even the smallest container fits.
    #[inline]
    pub(super) fn is_full(&self, minimum: Resources) -> bool {
        !minimum.fits_in(self.info.capacity - self.used)
    }
}

#[derive(Debug)]
pub struct App {
    pub submission: Arc<Submission>,
    /// The resources of running containers, and those held for proposals.
    pub used: Resources,
    pub graph: StageGraph,
    pub queue: QueueId,
    pub user: UserId,
    pub membership: Membership,
    /// Room that one of YARN's own schedulers has reserved for it.
    pub reserved: Resources,
    /// The part of `used` that is its application master.
    pub master: Resources,
    pub(super) has_gangs: bool,
    /// The number of containers that each stage has, running or proposed.
    pub(super) placed: SmallVec<[u32; 4]>,
    /// The asks, sorted by rising priority number.
    pub(super) asks: Vec<PendingAsk>,
    /// The blacklisted nodes, sorted for binary search.
    pub blacklist: Vec<NodeId>,
    pub refusal: Option<Refusal>,
    /// It may not start until this lets it, and has no waiting asks until then.
    pub gate: Option<Gate>,
    /// The total of its waiting asks, which is counted only under a scheduler's rules.
    pub pending: Resources,
    pub(super) admitted_master: Resources,
    /// It counts in its queue's `held_back`.
    pub(super) is_held_back: bool,
}

impl App {
    /// Returns the asks that still want containers, most urgent first.
    #[inline]
    pub fn waiting(&self) -> impl Iterator<Item = &PendingAsk> {
        let asks = if self.gate.is_none() { &self.asks[..] } else { &[] };
        asks.iter().filter(|ask| ask.pending() > 0)
    }

    #[inline]
    pub fn ask(&self, priority: u32) -> Option<&PendingAsk> {
        let at = self.asks.binary_search_by_key(&priority, |ask| ask.priority).ok()?;
        Some(&self.asks[at])
    }

    /// Returns the application's ask for a stage, whether or not that has been met.
    pub fn ask_for_stage(&self, stage: u32) -> Option<&PendingAsk> {
        self.asks.iter().find(|ask| ask.role == Role::Stage(stage))
    }

    #[inline]
    pub fn stage_count(&self) -> usize {
        self.placed.len()
    }

    #[inline]
    pub fn placed(&self, stage: usize) -> u32 {
        self.placed[stage]
    }

    #[inline]
    pub fn is_gang(&self, role: Role) -> bool {
        self.has_gangs && self.submission.is_gang(role)
    }

    #[inline]
    pub fn has_blacklisted(&self, node: NodeId) -> bool {
        self.blacklist.binary_search(&node).is_ok()
    }

    /// Says whether the blacklist and the ask's locality let the application use the node.
    #[inline]
    pub fn accepts(&self, ask: &PendingAsk, node: &NodeInfo) -> bool {
        !self.has_blacklisted(node.id)
            && (ask.widest == Locality::OffSwitch || ask.locality_on(node) <= ask.widest)
    }

    pub(super) fn ask_mut(&mut self, priority: u32) -> Option<&mut PendingAsk> {
        let at = self.asks.binary_search_by_key(&priority, |ask| ask.priority).ok()?;
        Some(&mut self.asks[at])
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Container {
    pub placement: Placement,
    pub since: Timestamp,
    /// The proposal that it came from, if this policy placed it.
    pub proposal: Option<ProposalId>,
}
