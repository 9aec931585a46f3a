//! The remote reads that our own placements have started. More of them at once only queue on the
//! same links, each holding a container meanwhile, so they are granted as fast as those links drain.

use rustc_hash::FxHashMap;
use yarnwise_cluster::{Ledger, PendingAsk};
use yarnwise_domain::{Locality, NodeId, NodeInfo, RackId, Timestamp};

use crate::placer::tuning::locality::MAX_COUNTED_NODES;

const MIB: f64 = (1 << 20) as f64;

/// When the reads into each rack should be done: those from within it, and those from outside.
#[derive(Default)]
pub(super) struct Traffic(FxHashMap<(RackId, bool), Timestamp>);

fn link(node: &NodeInfo, locality: Locality) -> (RackId, bool) {
    (node.rack, locality == Locality::OffSwitch)
}

/// Returns how long a read takes with the network to itself.
pub(super) fn read_seconds(bytes: f64, ledger: &Ledger) -> f64 {
    bytes / MIB / ledger.config().network.node_mb_per_s
}

/// Counts the nodes in this node's rack that hold the ask's data. Those of a wide ask are taken to be spread evenly.
fn sources_in_rack(ask: &PendingAsk, node: &NodeInfo, ledger: &Ledger) -> usize {
    if ask.named_nodes() > MAX_COUNTED_NODES {
        return ask.named_nodes() / (ask.locations() - ask.named_nodes()).max(1);
    }
    ask.nodes_from(NodeId(0))
        .filter_map(|id| ledger.node(id))
        .filter(|other| other.info.rack == node.rack)
        .count()
}

impl Traffic {
    pub fn backlog_seconds(&self, node: &NodeInfo, locality: Locality, now: Timestamp) -> f64 {
        self.0.get(&link(node, locality)).map_or(0.0, |done| done.seconds_since(now).max(0.0))
    }

    pub fn add(
        &mut self,
        bytes: f64,
        ask: &PendingAsk,
        node: &NodeInfo,
        locality: Locality,
        ledger: &Ledger,
        now: Timestamp,
    ) {
        let network = ledger.config().network;
        let mb_per_s = if locality == Locality::OffSwitch {
            network.uplink_mb_per_s
        } else {
            network.node_mb_per_s * sources_in_rack(ask, node, ledger).max(1) as f64
        };
        let done = self.0.entry(link(node, locality)).or_insert(now);
        *done = now.max(*done).plus_seconds(bytes / MIB / mb_per_s);
    }
}
