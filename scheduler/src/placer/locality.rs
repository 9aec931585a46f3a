//! Which node a container goes to.

use yarnwise_domain::{Demand, Ledger, Locality, NodeId, Timestamp};

/// Bounds the cost of a heartbeat, however many nodes an ask names.
const MAX_PROBES: usize = 64;
const RACK_WAIT_MS: i64 = 1500;
const OFF_SWITCH_WAIT_MS: i64 = 3000;

/// Any node that has the data and the room, or after a short wait the one that is `beating`.
pub(super) fn choose(
    ledger: &Ledger,
    demand: &Demand,
    beating: NodeId,
    now: Timestamp,
    passed_over: &mut Option<Timestamp>,
) -> Option<NodeId> {
    if !demand.has_preference() {
        return Some(beating);
    }
    let has_room = |&node: &NodeId| ledger.node(node).is_some_and(|node| demand.size.fits_in(node.free()));
    if let Some(local) = demand.nodes_from(beating).take(MAX_PROBES).find(has_room) {
        *passed_over = None;
        return Some(local);
    }
    let wait = match demand.locality_on(&ledger.node(beating)?.info) {
        Locality::OffSwitch => OFF_SWITCH_WAIT_MS,
        _ => RACK_WAIT_MS,
    };
    (now - *passed_over.get_or_insert(now) >= wait).then_some(beating)
}
