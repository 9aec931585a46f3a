//! The cluster gains spare nodes as soon as asks find no room, and loses them after a hold.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;
use yarnwise_cluster::{Ledger, Node, QueueId};
use yarnwise_domain::{ContainerId, Decision, Event, NodeId, NodeInfo, Resources, Role, Spare, Timestamp};

use super::gang_room;
use crate::placer::rule::PlacementRule;
use crate::placer::rules::gangs::Gang;
use crate::placer::state::PlacerState;
use crate::placer::tuning::autoscaling::{BOOT_TIMEOUT_MS, HOLD_MS, REVIEW_MS, SLACK_NODES};

#[derive(Default)]
pub(in crate::placer) struct Autoscaler {
    reviewed_at: Timestamp,
    /// Each node that has yet to come was asked for at one of these times.
    booting: VecDeque<Timestamp>,
    /// Since this time there have been nodes to spare, and never fewer than so many.
    surplus: Option<(Timestamp, u64)>,
}

impl Autoscaler {
    pub fn node_added(&mut self, node: &NodeInfo) {
        if node.is_spare {
            self.booting.pop_front();
        }
    }

    pub fn booting(&self) -> u64 {
        self.booting.len() as u64
    }

    pub fn review(&mut self, state: &mut PlacerState, decisions: &mut Vec<Decision>) {
        let now = state.view.now;
        let Some(spare) = state.view.ledger.config().spare else { return };
        if (0..REVIEW_MS).contains(&(now - self.reviewed_at)) {
            return;
        }
        self.reviewed_at = now;
        self.booting.retain(|&asked| now - asked < BOOT_TIMEOUT_MS);
        let short = nodes_short(state, spare);
        let stopped = u64::from(spare.nodes.saturating_sub(state.view.ledger.spare_nodes()));
        let more = short.min(stopped).saturating_sub(self.booting());
        if more > 0 {
            self.booting.extend(std::iter::repeat_n(now, more as usize));
            decisions.push(Decision::AddNodes(more as u32));
        }
        if short > 0 || state.rules.has_reservations() {
            self.surplus = None;
        } else {
            self.drain_surplus(state, spare, decisions);
        }
    }

    fn drain_surplus(&mut self, state: &mut PlacerState, spare: Spare, decisions: &mut Vec<Decision>) {
        let view = &state.view;
        // What is still on draining nodes has yet to move.
        let free = view.open_nodes().map(Node::free).sum::<Resources>() - view.ledger.used_on_draining();
        let surplus = spare.capacity.with_fpgas(0).count_in(free).saturating_sub(SLACK_NODES);
        let (since, fewest) =
            self.surplus.map_or((view.now, surplus), |(since, fewest)| (since, fewest.min(surplus)));
        self.surplus = (surplus > 0).then_some((since, fewest));
        if surplus == 0 || view.now - since < HOLD_MS {
            return;
        }
        self.surplus = None;
        for node in easiest_to_drain(state).into_iter().take(fewest as usize) {
            state.view.ledger.drain(node);
            state.view.nodes.remove(node);
            state.rules.on_event(&state.view, &Event::NodeDraining(node));
            decisions.push(Decision::Drain(node));
        }
    }
}

/// Returns how many more nodes would hold what waits, beyond the room that it could use now.
fn nodes_short(state: &PlacerState, spare: Spare) -> u64 {
    let PlacerState { view, rules, .. } = state;
    let mut wanted_by_queue = BTreeMap::<QueueId, Resources>::new();
    let mut largest = Resources::NONE;
    let mut is_gang_stuck = false;
    for ask in view.waiting_apps.iter().filter_map(|app| view.first_ask(app)) {
        if rules.forbids(view, &ask).is_some() || !ask.pending.size.fits_in(spare.capacity) {
            continue;
        }
        for pending in ask.app.waiting().filter(|pending| pending.size.fits_in(spare.capacity)) {
            *wanted_by_queue.entry(ask.app.queue).or_default() +=
                pending.size.times(pending.pending().into());
            largest = largest.each_max(pending.size);
        }
        if let Gang::Whole(members) = rules.gang_of(view, &ask) {
            is_gang_stuck |= gang_room::forbids(state, &ask, &members).is_none()
                && gang_room::find(state, &ask, &members).is_none();
        }
    }
    let usable: Resources = view.open_nodes().map(Node::free).filter(|&free| largest.fits_in(free)).sum();
    let short = within_limits(&view.ledger, wanted_by_queue) - usable;
    let for_devices = short.fpgas().div_ceil(spare.capacity.fpgas().max(1));
    (short.dominant_share(spare.capacity).ceil() as u64).max(for_devices).max(is_gang_stuck.into())
}

/// Returns how much of what the queues want their limits, and their parents', would let them have.
fn within_limits(ledger: &Ledger, wanted_by_queue: BTreeMap<QueueId, Resources>) -> Resources {
    let (tree, whole) = (ledger.queues(), ledger.whole());
    let mut counted = BTreeMap::<QueueId, Resources>::new();
    let mut total = Resources::NONE;
    for (queue, mut wanted) in wanted_by_queue {
        for id in tree.lineage(queue) {
            let taken = tree[id].usage.used + counted.get(&id).copied().unwrap_or_default();
            let headroom = tree[id].limit.of(whole) - taken;
            wanted = wanted.each_min(headroom.with_fpgas(wanted.fpgas()));
        }
        for id in tree.lineage(queue) {
            *counted.entry(id).or_default() += wanted;
        }
        total += wanted;
    }
    total
}

/// The emptiest comes first. A node with something on it that will not leave by itself stays.
fn easiest_to_drain(state: &PlacerState) -> Vec<NodeId> {
    let (view, pools) = (&state.view, &state.rules.pools.0);
    let stateful: FxHashSet<&ContainerId> = pools.values().flat_map(|pool| &pool.stateful).collect();
    let will_leave = |id: &ContainerId| {
        let Some(placement) = view.ledger.container(*id).map(|container| container.placement) else {
            return true;
        };
        match placement.role {
            Role::Master => false,
            Role::Stage(stage) if pools.contains_key(&(placement.app, stage)) => !stateful.contains(id),
            role => !view.apps[&placement.app].progress.is_lasting(role),
        }
    };
    let mut nodes: Vec<&Node> = view
        .open_nodes()
        .filter(|node| node.info.is_spare && node.containers.iter().all(will_leave))
        .collect();
    nodes.sort_by_key(|node| (node.used, node.info.id));
    nodes.into_iter().map(|node| node.info.id).collect()
}
