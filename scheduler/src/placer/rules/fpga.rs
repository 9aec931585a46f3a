//! Accelerated jobs: room is kept beside idle devices, a task goes to a device that already holds its
//! bitstream, and its blocks are stored on the nodes that have devices.

use std::ops::ControlFlow;

use yarnwise_cluster::Node;
use yarnwise_domain::{Bitstream, BlockRequest, Event, NodeId, NodeInfo, Replicas, Resources};

use crate::placer::delay::{Delay, Penalty};
use crate::placer::rule::{Fit, PlacementRule, Score};
use crate::placer::tuning::fpga::{
    FIRST_COMPANION, MAX_COUNTED_NODES, MAX_WAIT_SECONDS, REPROGRAMMINGS_WAITED,
};
use crate::placer::tuning::round::MAX_PROBES;
use crate::placer::view::{AskContext, ClusterView};

pub(in crate::placer) struct Fpga {
    /// The latest accelerated ask wanted this much beside each device.
    companion: Resources,
    /// The next block's replicas begin here, so that all devices get as much data.
    next_block: usize,
}

impl Default for Fpga {
    fn default() -> Self {
        Self { companion: FIRST_COMPANION, next_block: 0 }
    }
}

impl PlacementRule for Fpga {
    #[inline]
    fn filter(&self, view: &ClusterView, ask: &AskContext, node: &Node) -> Fit {
        let size = ask.pending.size;
        if size.fits_in(self.open_room(view, ask, node, size)) { Fit::Free } else { Fit::Refused }
    }

    #[inline]
    fn open_room(&self, _: &ClusterView, ask: &AskContext, node: &Node, size: Resources) -> Resources {
        // A short task may borrow the room of all idle devices but one, since it soon gives that back.
        let is_short =
            || ask.stage.and_then(|stage| stage.longest_seconds).is_some_and(|most| most <= MAX_WAIT_SECONDS);
        let idle_devices = node.free().fpgas();
        node.free() - self.kept(node, size, if idle_devices > 1 && is_short() { 1 } else { idle_devices })
    }

    fn score(&self, _: &ClusterView, ask: &AskContext, node: &Node, score: &mut Score) {
        let Some(bitstream) = bitstream_of(ask) else { return };
        let missing = ask.pending.size.fpgas().saturating_sub(node.devices.idle_with(Some(bitstream)));
        if missing > 0 {
            // Overwriting a bitstream may cost someone else a reprogramming too.
            let overwritten = missing.saturating_sub(node.devices.idle_with(None));
            let penalty = if overwritten > 0 { Penalty::Reprogram } else { Penalty::Slight };
            score.charge(penalty, (missing + overwritten) as f64 * node.info.reprogram_seconds);
        }
    }

    fn suggest_nodes(
        &self,
        view: &ClusterView,
        ask: &AskContext,
        reporting: NodeId,
        visit: &mut impl FnMut(NodeId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if ask.pending.size.fpgas() == 0 {
            return ControlFlow::Continue(());
        }
        view.nodes.accelerated_from(reporting).take(MAX_PROBES).try_for_each(visit)
    }

    /// An ask waits for the devices that hold its bitstream, unless they would take over twice that
    /// wait to start all of its tasks.
    fn delay(&self, view: &ClusterView, ask: &AskContext, penalty: Penalty) -> Option<Delay> {
        let stage = ask.stage.filter(|_| penalty == Penalty::Reprogram)?;
        let bitstream = bitstream_of(ask)?;
        let mut holders = 0;
        let mut reprogram_seconds = 0.0_f64;
        for node in accelerated_nodes(view)
            .take(MAX_COUNTED_NODES)
            .filter(|node| !ask.app.has_blacklisted(node.info.id))
        {
            holders += node.devices.holding(bitstream) / ask.pending.size.fpgas();
            reprogram_seconds = reprogram_seconds.max(node.info.reprogram_seconds);
        }
        let wait = (REPROGRAMMINGS_WAITED * reprogram_seconds).min(MAX_WAIT_SECONDS);
        let backlog_seconds = f64::from(ask.pending.pending()) * stage.seconds / holders as f64;
        let for_better_seconds = if backlog_seconds > 2.0 * wait { 0.0 } else { wait };
        Some(Delay { for_better_seconds, for_others_seconds: wait })
    }

    fn on_event(&mut self, view: &ClusterView, event: &Event) {
        if let Event::Asked(ask) = event
            && ask.size.fpgas() > 0
            && view.ledger.app(ask.app).is_some_and(|app| app.refusal.is_none())
        {
            self.companion = ask.size.with_fpgas(0).split(ask.size.fpgas()).each_max(Resources::new(1, 1));
        }
    }
}

impl Fpga {
    /// Returns the room that is kept from a container of this size: at most half of the node, and
    /// nothing if the container could otherwise never run there.
    #[inline]
    pub fn kept(&self, node: &Node, size: Resources, idle_devices: u64) -> Resources {
        if idle_devices == 0 || size.fpgas() > 0 {
            return Resources::NONE;
        }
        let kept = self.companion.times(idle_devices).each_min(node.info.capacity.split(2));
        if (size + kept).fits_in(node.info.capacity) { kept } else { Resources::NONE }
    }

    /// Replicas go round the nodes that have devices: the first on one that holds the bitstream, and
    /// the second on another rack, where there are such nodes.
    pub fn advise_replicas(&mut self, view: &ClusterView, request: &BlockRequest) -> Vec<Replicas> {
        let nodes: Vec<&Node> = accelerated_nodes(view).filter(|node| !node.info.is_spare).collect();
        if nodes.is_empty() {
            return Vec::new();
        }
        let bitstream = Bitstream::named(&request.bitstream);
        let holds_it = |node: &&Node| bitstream.is_some_and(|wanted| node.devices.holding(wanted) > 0);
        let holders: Vec<&Node> = nodes.iter().copied().filter(holds_it).collect();
        let homes = if holders.is_empty() { &nodes } else { &holders };
        let blocks = self.next_block..self.next_block + request.blocks as usize;
        self.next_block = blocks.end % (1 << 30);
        blocks
            .map(|block| replicas(block, homes[block % homes.len()].info, &nodes, request.replicas as usize))
            .collect()
    }
}

fn replicas(block: usize, home: NodeInfo, nodes: &[&Node], count: usize) -> Replicas {
    let others = || (1..=nodes.len()).map(|step| nodes[(block * count + step) % nodes.len()].info);
    let away = others().take(MAX_COUNTED_NODES).find(|node| node.rack != home.rack).map(|node| node.id);
    let rest = others().map(|node| node.id).filter(|&node| node != home.id && Some(node) != away);
    [home.id].into_iter().chain(away).chain(rest).take(count).collect()
}

fn bitstream_of(ask: &AskContext) -> Option<Bitstream> {
    if ask.pending.size.fpgas() == 0 { None } else { ask.app.submission.bitstream(ask.pending.role) }
}

fn accelerated_nodes(view: &ClusterView) -> impl Iterator<Item = &Node> {
    view.nodes.accelerated_from(NodeId(0)).filter_map(|node| view.ledger.node(node))
}
