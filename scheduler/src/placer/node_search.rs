//! Filter and score: a bounded search for the node where an ask's task should cost least, and then
//! the choice between taking that node and waiting.

use std::ops::ControlFlow;

use yarnwise_cluster::Node;
use yarnwise_domain::NodeId;

use super::delay::Penalty;
use super::rule::{Fit, PlacementRule, Score};
use super::state::PlacerState;
use super::tuning::round::{ENOUGH_GOOD_NODES, PROBES_OF_A_KIND};
use super::view::AskContext;

#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub node: NodeId,
    pub is_backfill: bool,
    pub score: Score,
}

impl Candidate {
    fn is_better_than(&self, other: &Self) -> bool {
        let cost = |score: Score| (score.penalty == Some(Penalty::Congested), score.cost_seconds);
        cost(self.score) < cost(other.score)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Acceptance {
    Takes,
    /// The ask will take the node, if nobody has a better use for the room.
    AsFallback,
    Declines,
}

/// Filters and scores one node. Most nodes that a search probes are full, so that test is made in line.
#[inline(always)]
pub(super) fn weigh(state: &PlacerState, ask: &AskContext, id: NodeId) -> Option<Candidate> {
    weigh_open(state, ask, state.view.ledger.node_with_room(id)?)
}

fn weigh_open(state: &PlacerState, ask: &AskContext, node: &Node) -> Option<Candidate> {
    let fit = state.rules.filter(&state.view, ask, node);
    if fit == Fit::Refused {
        return None;
    }
    let mut score = Score::default();
    state.rules.score(&state.view, ask, node, &mut score);
    Some(Candidate { node: node.info.id, is_backfill: fit == Fit::Backfill, score })
}

/// Weighs the node that reports, then those that the rules suggest, and then a few of each kind.
pub(super) fn best_node(state: &PlacerState, ask: &AskContext, reporting: NodeId) -> Option<Candidate> {
    let mut best = weigh(state, ask, reporting);
    if best.is_some_and(|best| best.score.penalty.is_none()) {
        return best;
    }
    // Devices are few, so an accelerated ask looks at all that it is shown, and at nothing else.
    let is_accelerated = ask.pending.size.fpgas() > 0;
    let mut has_seen_local = false;
    let mut good_nodes = 0;
    let mut visit = |node| {
        let Some(candidate) = weigh(state, ask, node) else { return ControlFlow::Continue(()) };
        let penalty = candidate.score.penalty;
        has_seen_local |= penalty < Some(Penalty::Mismatch);
        good_nodes += usize::from(penalty == Some(Penalty::Slight) && !is_accelerated);
        if penalty.is_none() || best.is_none_or(|best| candidate.is_better_than(&best)) {
            best = Some(candidate);
        }
        if penalty.is_none() || good_nodes == ENOUGH_GOOD_NODES {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let suggested = state.rules.suggest_nodes(&state.view, ask, reporting, &mut visit);
    if suggested.is_continue() && state.view.nodes.differ() && !is_accelerated {
        let _ = state.view.nodes.samples(reporting, PROBES_OF_A_KIND).try_for_each(visit);
    }
    let mut best = best?;
    // A distant node that beats a local one has nothing better to wait for.
    if has_seen_local && matches!(best.score.penalty, Some(Penalty::Remote(_))) {
        best.score.penalty = Some(Penalty::Slow);
    }
    Some(best)
}

/// `is_last_resort` says that no other ask wants the room.
pub(super) fn acceptance(
    state: &PlacerState,
    ask: &AskContext,
    candidate: Candidate,
    is_last_resort: bool,
) -> Acceptance {
    let Some(delay) =
        candidate.score.penalty.and_then(|penalty| state.rules.delay(&state.view, ask, penalty))
    else {
        return Acceptance::Takes;
    };
    let now = state.view.now;
    let is_still_yielding = now - ask.state.unserved_since < (1000.0 * delay.for_others_seconds) as i64;
    if !ask.state.delay.has_waited(delay.for_better_seconds, now) {
        Acceptance::Declines
    } else if is_still_yielding && !is_last_resort {
        Acceptance::AsFallback
    } else {
        Acceptance::Takes
    }
}
