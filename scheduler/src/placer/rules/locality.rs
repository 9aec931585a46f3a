//! Data locality, by proportional delay scheduling. An ask waits a little for a node that has its data,
//! and longer if its application has had less than the cluster's share of such nodes.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use yarnwise_cluster::{Node, PendingAsk};
use yarnwise_domain::{AppId, Locality, NodeId};

use super::traffic::{Traffic, read_seconds};
use crate::placer::delay::{Delay, Penalty};
use crate::placer::progress::StageProgress;
use crate::placer::rule::{Grant, PlacementRule, Score};
use crate::placer::tuning::locality as tuning;
use crate::placer::tuning::round::MAX_PROBES;
use crate::placer::view::{AskContext, ClusterView};

#[derive(Default)]
pub(in crate::placer) struct DataLocality {
    of_cluster: LocalShare,
    of_apps: FxHashMap<AppId, LocalShare>,
    traffic: Traffic,
}

/// The recent share of grants that were node-local, of those for which it mattered.
#[derive(Debug, Clone, Copy)]
struct LocalShare {
    share: f64,
    grants: f64,
}

impl Default for LocalShare {
    fn default() -> Self {
        Self { share: 1.0, grants: 1.0 }
    }
}

impl LocalShare {
    fn add(&mut self, locality: Locality) {
        self.grants += 1.0;
        let weight = self.grants.recip().max(tuning::RECENT_WEIGHT);
        self.share += (f64::from(locality == Locality::Node) - self.share) * weight;
    }
}

impl PlacementRule for DataLocality {
    #[inline]
    fn score(&self, view: &ClusterView, ask: &AskContext, node: &Node, score: &mut Score) {
        let Some(stage) = ask.stage.filter(|_| ask.pending.has_preference()) else { return };
        // A full node is lost to the next task whose data is there, so emptier ones go first.
        let slots_left = ask.pending.size.count_in(node.free()) as f64;
        if slots_left < tuning::CROWDED_BELOW {
            score.charge(Penalty::Slight, tuning::LAST_SLOT_SECONDS / slots_left);
        }
        let wanted_here = ask.pending.wanted_on(&node.info);
        if wanted_here == 0 {
            let locality = ask.pending.remote_locality_on(&node.info);
            let backlog_seconds = self.traffic.backlog_seconds(&node.info, locality, view.now);
            let is_congested = backlog_seconds > tuning::CONGESTED * stage.seconds;
            let penalty = if is_congested { Penalty::Congested } else { Penalty::Remote(locality) };
            score.charge(penalty, remote_cost(view, stage, locality) + backlog_seconds);
            return;
        }
        let risk = mismatch_risk(ask.pending, wanted_here);
        if risk > tuning::DOUBTFUL_RISK {
            let penalty = if risk > tuning::MISMATCH_RISK { Penalty::Mismatch } else { Penalty::Doubtful };
            score.charge(penalty, risk * remote_cost(view, stage, Locality::Rack));
        }
    }

    fn suggest_nodes(
        &self,
        _: &ClusterView,
        ask: &AskContext,
        reporting: NodeId,
        visit: &mut impl FnMut(NodeId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        ask.pending.nodes_from(reporting).take(MAX_PROBES).try_for_each(visit)
    }

    fn delay(&self, view: &ClusterView, ask: &AskContext, penalty: Penalty) -> Option<Delay> {
        let locality = match penalty {
            Penalty::Congested => {
                return Some(Delay { for_better_seconds: f64::INFINITY, for_others_seconds: 0.0 });
            }
            Penalty::Remote(locality) => locality,
            Penalty::Doubtful | Penalty::Mismatch => Locality::Rack,
            _ => return None,
        };
        let own = self.of_apps.get(&ask.id.app).copied().unwrap_or_default();
        let owed = (1.0 + 2.0 * (self.of_cluster.share - own.share)).clamp(0.5, 2.0);
        let wait = (remote_cost(view, ask.stage?, locality) * owed).min(tuning::MAX_WAIT_SECONDS);
        let for_better_seconds = if penalty == Penalty::Doubtful { 0.0 } else { wait };
        Some(Delay { for_better_seconds, for_others_seconds: tuning::YIELDS_PER_WAIT * wait })
    }

    fn on_grant(&mut self, view: &ClusterView, grant: &Grant) {
        for placement in &grant.proposal.placements {
            let ask = view.ledger.app(placement.app).and_then(|app| app.ask(placement.priority));
            let Some(ask) = ask.filter(|ask| ask.has_preference()) else { continue };
            self.of_cluster.add(placement.locality);
            self.of_apps.entry(placement.app).or_default().add(placement.locality);
            if placement.locality > Locality::Node
                && let Some(stage) = view.apps[&placement.app].progress.stage(placement.role)
                && let (Some(bytes), Some(node)) = (stage.block_bytes, view.ledger.node(placement.node))
            {
                self.traffic.add(bytes, ask, &node.info, placement.locality, &view.ledger, view.now);
            }
        }
    }

    fn on_app_gone(&mut self, app: AppId) {
        self.of_apps.remove(&app);
    }
}

fn remote_cost(view: &ClusterView, stage: &StageProgress, locality: Locality) -> f64 {
    let factor = if locality == Locality::OffSwitch { tuning::OFF_SWITCH_COST } else { tuning::RACK_COST };
    factor * read_seconds(stage.block_bytes.unwrap_or(tuning::BLOCK_BYTES), &view.ledger)
}

/// A task is counted on each node that has its block. A grant on one node therefore leaves the
/// others' counts too high until the master next speaks. This is the chance that all the tasks
/// counted on a node are already provided for.
fn mismatch_risk(ask: &PendingAsk, wanted_there: u32) -> f64 {
    let granted = f64::from(ask.unseen());
    let granted_share = granted / (granted + f64::from(ask.pending()));
    let elsewhere = 1.0 - 1.0 / tuning::REPLICAS.min(ask.named_nodes() as f64);
    (granted_share * elsewhere).powi(wanted_there.min(8) as i32)
}
