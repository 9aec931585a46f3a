//! Spreads tasks where only memory counts. A node then takes more small containers than it has cores, and they slow
//! each other while other nodes idle. So a task waits a moment for a node that is no busier than the rest.

use yarnwise_cluster::Node;

use crate::placer::delay::{Delay, Penalty};
use crate::placer::rule::{PlacementRule, Score};
use crate::placer::tuning::cores::{ALLOWED_EXCESS, MAX_WAIT_SECONDS, WAIT_SHARE};
use crate::placer::view::{AskContext, ClusterView};

#[derive(Default)]
pub(in crate::placer) struct BusyCores;

impl PlacementRule for BusyCores {
    #[inline]
    fn score(&self, view: &ClusterView, ask: &AskContext, node: &Node, score: &mut Score) {
        let vcores = node.used.vcores().saturating_add(ask.pending.size.vcores());
        // An idle node is as good as any, however large the container.
        let Some(stage) = ask.stage.filter(|_| vcores > node.cores && node.used.vcores() > 0) else { return };
        let load = vcores as f64 / node.cores.max(1) as f64;
        if load > ALLOWED_EXCESS * view.ledger.load_on_cores() {
            score.charge(Penalty::BusyCores, (load - 1.0) * stage.computing * stage.seconds);
        }
    }

    fn delay(&self, _: &ClusterView, ask: &AskContext, penalty: Penalty) -> Option<Delay> {
        let stage = ask.stage.filter(|_| penalty == Penalty::BusyCores)?;
        let for_better_seconds = (WAIT_SHARE * stage.seconds).min(MAX_WAIT_SECONDS);
        Some(Delay { for_better_seconds, for_others_seconds: 0.0 })
    }
}
