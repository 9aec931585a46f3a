//! Checks sizes against the cluster's nodes and the administrator's rules: queue limits and guarantees,
//! the share for application masters, and gang slots.

use yarnwise_domain::{Resources, Spare};

use super::{Ledger, shapes};
use crate::{QueueId, QueueTree, UserId};

impl Ledger {
    /// Returns the total that queue shares refer to: the cluster with all of its spare nodes running.
    #[inline]
    pub fn whole(&self) -> Resources {
        let stopped = |spare: Spare| spare.nodes.saturating_sub(self.spare_nodes).into();
        self.config.spare.map_or(self.capacity, |spare| self.capacity + spare.capacity.times(stopped(spare)))
    }

    /// Returns the size nearest to `wanted` that the limits allow and some node can hold.
    pub fn grantable(&self, wanted: Resources) -> Resources {
        let limits = self.config.limits;
        shapes::fit(limits.round(wanted), self.possible_nodes().map(|(shape, _)| shape), limits)
    }

    /// Returns the request rounded up as far as that can be granted. It is never cut.
    pub fn granted_for(&self, request: Resources) -> Resources {
        self.grantable(request).each_max(request)
    }

    /// Says whether the queue, and every parent above it, would stay within its limit if it held this
    /// much more.
    #[inline]
    pub fn is_within_limits(&self, queue: QueueId, more: Resources) -> bool {
        self.queues.limiting(queue).all(|queue| self.is_within_own_limit(queue, more))
    }

    #[inline]
    pub fn is_within_own_limit(&self, queue: QueueId, more: Resources) -> bool {
        let queue = self.queue(queue);
        (queue.usage.used + more).is_within(queue.limit, self.whole())
    }

    #[inline]
    pub fn is_below_guarantee(&self, queue: QueueId) -> bool {
        let queue = self.queue(queue);
        queue.guarantee > 0.0 && queue.usage.used.dominant_share(self.whole()) < queue.guarantee - 1e-9
    }

    /// Returns a number that is lower for a queue that is owed room sooner. It has a bit for each level of the tree,
    /// the root's children highest, which is set if the queue's ancestor there has its guarantee.
    #[inline]
    pub fn guarantees_met(&self, queue: QueueId) -> u64 {
        let is_met = |queue: QueueId| u64::from(!self.is_below_guarantee(queue));
        let mut bits = is_met(queue) * u64::MAX;
        let mut below = queue;
        while let Some(parent) = self.queue(below).parent.filter(|&id| id != QueueTree::ROOT) {
            bits = is_met(parent) << 63 | bits >> 1;
            below = parent;
        }
        bits
    }

    /// Says whether the application masters, with one more, stay within this share of the queue's
    /// guarantee, or else within this share of the cluster and of every limit on the queue. A first
    /// master always does.
    pub fn admits_master(&self, queue: QueueId, size: Resources, share: f64) -> bool {
        let is_within = |queue: QueueId, part: f64| {
            let held = self.queue(queue).usage.masters;
            held == Resources::NONE || (held + size).dominant_share(self.whole()) <= share * part
        };
        let guarantee = self.queue(queue).guarantee;
        if guarantee > 0.0 && is_within(queue, guarantee) {
            return true;
        }
        is_within(QueueTree::ROOT, 1.0)
            && self.queues.limiting(queue).all(|id| is_within(id, self.queue(id).limit.least()))
    }

    pub fn has_gang_slots(&self, user: UserId, more: u64) -> bool {
        self.config.gang_slots_per_user.is_none_or(|most| self.user(user).gang_slots + more <= most.into())
    }

    pub(super) fn possible_nodes(&self) -> impl Iterator<Item = (Resources, u32)> + Clone {
        let spare = self.config.spare.filter(|spare| spare.nodes > 0);
        self.shapes.at_most().chain(spare.map(|spare| (spare.capacity, spare.nodes)))
    }
}
