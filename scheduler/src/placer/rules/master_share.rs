//! A cap on application masters. Each holds room until its job ends, so too many leave none for tasks.

use yarnwise_cluster::{Ledger, QueueId};
use yarnwise_domain::{Resources, Role};

use crate::placer::rule::PlacementRule;
use crate::placer::tuning::admission::MASTER_SHARE;
use crate::placer::view::{AskContext, ClusterView};
use crate::placer::wait_reason::Wait;

#[derive(Default)]
pub(in crate::placer) struct MasterShare;

impl PlacementRule for MasterShare {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        let is_master = ask.pending.role == Role::Master;
        (is_master && !admits_master(&view.ledger, ask.app.queue, ask.pending.size))
            .then_some(Wait::MasterShare)
    }
}

/// Capacity's own share is kept before an ask is ever seen, by the ledger's gates.
#[inline]
pub(in crate::placer) fn admits_master(ledger: &Ledger, queue: QueueId, size: Resources) -> bool {
    let share = ledger.config().master_share.map_or(MASTER_SHARE, |share| share.min(MASTER_SHARE));
    ledger.admits_master(queue, size, share) && ledger.is_within_fair_master_share(queue, size)
}
