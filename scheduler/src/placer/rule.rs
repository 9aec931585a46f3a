//! How a system takes part in a scheduling round. Every method has a default that does nothing.

use std::ops::ControlFlow;

use yarnwise_cluster::Node;
use yarnwise_domain::{AppId, Event, NodeId, Proposal, Resources};

use super::delay::{Delay, Penalty};
use super::order::{AskId, Rank};
use super::view::{AskContext, ClusterView};
use super::wait_reason::Wait;

pub(super) trait PlacementRule {
    /// Admit: says what keeps the ask from one more container on any node.
    fn forbids(&self, _view: &ClusterView, _ask: &AskContext) -> Option<Wait> {
        None
    }

    /// Filter: says whether the ask may have a container on this node, which has room for it.
    fn filter(&self, _view: &ClusterView, _ask: &AskContext, _node: &Node) -> Fit {
        Fit::Free
    }

    /// The filter for a gang: says how much of the node is open to containers of this size.
    fn open_room(&self, _view: &ClusterView, _ask: &AskContext, node: &Node, _size: Resources) -> Resources {
        node.free()
    }

    /// Score: charges what this node would cost the ask.
    fn score(&self, _view: &ClusterView, _ask: &AskContext, _node: &Node, _score: &mut Score) {}

    /// Visits a bounded number of nodes that may suit the ask better than the one that reports.
    fn suggest_nodes(
        &self,
        _view: &ClusterView,
        _ask: &AskContext,
        _reporting: NodeId,
        _visit: &mut impl FnMut(NodeId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Says how long the ask should wait to avoid a penalty, if this rule is the one that charges it.
    fn delay(&self, _view: &ClusterView, _ask: &AskContext, _penalty: Penalty) -> Option<Delay> {
        None
    }

    /// Commit: hears that room is now held for an ask.
    fn on_grant(&mut self, _view: &ClusterView, _grant: &Grant) {}

    /// Hears an event, after the ledger has.
    fn on_event(&mut self, _view: &ClusterView, _event: &Event) {}

    /// The cluster has stayed as it is for so long.
    fn on_time_passed(&mut self, _view: &ClusterView, _seconds: f64) {}

    /// The ask has been met or withdrawn, or is no longer ready.
    fn on_ask_gone(&mut self, _ask: AskId) {}

    fn on_app_gone(&mut self, _app: AppId) {}
}

/// Of several rules' answers, the last in this order holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Free,
    /// The room is reserved, but the task should have left before it is needed.
    Backfill,
    Refused,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Score {
    /// This is the worst penalty that any rule has charged.
    pub penalty: Option<Penalty>,
    pub cost_seconds: f64,
}

impl Score {
    pub fn charge(&mut self, penalty: Penalty, seconds: f64) {
        self.penalty = self.penalty.max(Some(penalty));
        self.cost_seconds += seconds;
    }
}

pub(super) struct Grant<'a> {
    pub rank: Rank,
    pub proposal: &'a Proposal,
    pub is_backfill: bool,
}
