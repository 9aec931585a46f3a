//! A scheduling round, which answers one node's heartbeat. For each ask: order, admit, filter and
//! score, commit. The node's room goes first to asks that it suits, and what they leave goes to
//! asks that take it as a fallback.

use smallvec::SmallVec;
use yarnwise_cluster::Node;
use yarnwise_domain::{Decision, NodeId};

use super::delay::Penalty;
use super::node_search::{self, Acceptance, Candidate};
use super::order::{AskId, Rank};
use super::planners::{gang_start, reserving};
use super::rule::PlacementRule;
use super::rules::gangs::Gang;
use super::state::PlacerState;
use super::tuning::round::{LOOK_AHEAD, MAX_DECISIONS, MAX_PLACEMENTS};
use super::view::AskContext;
use super::wait_list::MergeCursor;
use super::wait_reason::Wait;

pub(super) fn run(
    state: &mut PlacerState,
    cursor: &mut MergeCursor,
    node: NodeId,
    decisions: &mut Vec<Decision>,
) {
    reserving::start_on(state, node, decisions);
    let mut round = Round {
        state,
        cursor,
        node,
        most_decisions: (decisions.len() + MAX_PLACEMENTS).min(MAX_DECISIONS),
        decisions,
        ordered_at: None,
        passed: SmallVec::new(),
        fallbacks: SmallVec::new(),
    };
    round.serve_in_order();
    round.serve_fallbacks();
}

struct Round<'a> {
    state: &'a mut PlacerState,
    cursor: &'a mut MergeCursor,
    /// This node has reported. A container may go to another that suits it better.
    node: NodeId,
    decisions: &'a mut Vec<Decision>,
    most_decisions: usize,
    /// There were so many decisions when the cursor was last rewound.
    ordered_at: Option<usize>,
    /// These asks have not taken the room, and those in `fallbacks` will if it is left over.
    passed: SmallVec<[AskId; LOOK_AHEAD]>,
    fallbacks: SmallVec<[Rank; 2]>,
}

/// What becomes of one ask.
enum Offer {
    Taken(Candidate),
    Fallback,
    Declined,
    Forbidden(Wait),
    /// A gang needs the whole cluster searched, which is a planner's work.
    ForGang,
}

impl Round<'_> {
    fn serve_in_order(&mut self) {
        while let Some(rank) = self.order() {
            let has_looked_far = self.passed.len() >= LOOK_AHEAD;
            match self.offer(rank.ask(), false) {
                Offer::Taken(candidate) => {
                    if !self.commit(rank, candidate) {
                        self.state.park(rank.ask());
                    }
                }
                Offer::ForGang => gang_start::offer(self.state, rank, self.decisions),
                Offer::Forbidden(wait) => self.state.set_aside(rank.ask(), wait),
                // Rather than leave the room unused, look further, but at each of these only once a second.
                Offer::Declined if has_looked_far => self.state.park(rank.ask()),
                Offer::Declined => self.passed.push(rank.ask()),
                Offer::Fallback => {
                    self.passed.push(rank.ask());
                    self.fallbacks.push(rank);
                }
            }
        }
    }

    fn serve_fallbacks(&mut self) {
        for rank in std::mem::take(&mut self.fallbacks) {
            while self.decisions.len() < self.most_decisions
                && let Offer::Taken(candidate) = self.offer(rank.ask(), true)
                && self.commit(rank, candidate)
            {}
        }
    }

    /// Order: returns the next ask that fits the node's room, until the round should end.
    fn order(&mut self) -> Option<Rank> {
        let has_seen_enough = self.passed.len() >= LOOK_AHEAD && !self.fallbacks.is_empty();
        if has_seen_enough || self.decisions.len() >= self.most_decisions {
            return None;
        }
        // Holdings, and so the order, change only with a decision.
        if self.ordered_at != Some(self.decisions.len()) {
            self.ordered_at = Some(self.decisions.len());
            let ledger = &self.state.view.ledger;
            let room = ledger
                .node(self.node)
                .map(Node::free)
                .filter(|&room| ledger.config().limits.minimum.fits_in(room))?;
            self.state.requeue_changed();
            self.state.view.wait_list.rewind(self.cursor, &self.state.view.ledger, room);
        }
        let mut in_order = std::iter::from_fn(|| self.state.view.wait_list.next(self.cursor));
        let rank = in_order.find(|rank| !self.passed.contains(&rank.ask()))?;
        // A queue that is below its guarantee yields to no other.
        let is_owed_to_fallback =
            self.fallbacks.first().is_some_and(|first| first.guarantees_met < rank.guarantees_met);
        (!is_owed_to_fallback).then_some(rank)
    }

    fn offer(&mut self, id: AskId, is_last_resort: bool) -> Offer {
        let Some(ask) = self.state.view.ask(id) else { return Offer::Declined };
        if let Err(refusal) = self.admit(&ask) {
            return refusal;
        }
        let (offer, is_poor) = self.filter_and_score(&ask, is_last_resort);
        let now = self.state.view.now;
        if is_poor && let Some(ask) = self.state.ask_mut(id) {
            ask.delay.note_poor_search(!matches!(offer, Offer::Taken(_)), now);
        }
        offer
    }

    /// Admit: says whether the ask may have a single container at all.
    fn admit(&self, ask: &AskContext) -> Result<(), Offer> {
        let PlacerState { view, rules, .. } = &*self.state;
        if !matches!(rules.gang_of(view, ask), Gang::None) {
            return Err(Offer::ForGang);
        }
        match rules.forbids(view, ask) {
            Some(wait) => Err(Offer::Forbidden(wait)),
            None => Ok(()),
        }
    }

    /// Filter and score. Also says whether a whole search found only nodes worth waiting to avoid.
    fn filter_and_score(&self, ask: &AskContext, is_last_resort: bool) -> (Offer, bool) {
        let offer_of = |candidate| match node_search::acceptance(self.state, ask, candidate, is_last_resort) {
            Acceptance::Takes => Offer::Taken(candidate),
            Acceptance::AsFallback => Offer::Fallback,
            Acceptance::Declines => Offer::Declined,
        };
        // After a vain search, any other node that has gained room will report too.
        if ask.state.delay.has_just_declined(self.state.view.now) {
            let here = node_search::weigh(self.state, ask, self.node).map_or(Offer::Declined, offer_of);
            if !matches!(here, Offer::Taken(_)) {
                return (here, false);
            }
        }
        match node_search::best_node(self.state, ask, self.node) {
            Some(best) => (offer_of(best), best.score.penalty > Some(Penalty::Slight)),
            None => (Offer::Declined, false),
        }
    }

    /// Commit: holds the room, and proposes the container.
    fn commit(&mut self, rank: Rank, candidate: Candidate) -> bool {
        let id = rank.ask();
        if !self.state.commit(rank, &[(id.priority, candidate.node)], candidate.is_backfill, self.decisions) {
            return false;
        }
        let view = &self.state.view;
        let now = view.now;
        let tasks_left =
            view.ledger.app(id.app).and_then(|app| app.ask(id.priority)).map_or(0, |ask| ask.pending());
        if let Some(ask) = self.state.ask_mut(id) {
            ask.delay.note_grant(candidate.score.penalty, tasks_left, now);
        }
        true
    }
}
