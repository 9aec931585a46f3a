//! A scheduling round, which answers one node's heartbeat. For each ask: order, admit, filter and
//! score, commit. The node's room goes first to asks that it suits, and what they leave goes to
//! asks that take it as a fallback.

use smallvec::SmallVec;
use yarnwise_cluster::Node;
use yarnwise_domain::{Decision, Locality, NodeId, Resources};

use super::delay::Penalty;
use super::node_search::{self, Acceptance, Candidate};
use super::order::{AskId, Rank};
use super::planners::{gang_start, reserving};
use super::rule::{PlacementRule, Score};
use super::rules::gangs::Gang;
use super::state::PlacerState;
use super::tuning::round::{LOOK_AHEAD, MAX_DECISIONS, MAX_PLACEMENTS};
use super::view::AskContext;
use super::wait_list::MergeCursor;
use super::wait_reason::Wait;
use super::watch_list::Awaited;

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
        watchers_passed: 0,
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
    fallbacks: SmallVec<[(Rank, Option<Awaited>); 2]>,
    /// So many more have been passed over without a look, since they wait for other nodes.
    watchers_passed: usize,
}

/// What becomes of one ask.
enum Offer {
    Taken(Candidate),
    /// These two say what the ask waits for, if that is a node near its data.
    Fallback(Option<Awaited>),
    Declined(Option<Awaited>),
    Forbidden(Wait),
    /// A gang needs the whole cluster searched, which is a planner's work.
    ForGang,
}

impl Round<'_> {
    fn serve_in_order(&mut self) {
        while let Some(rank) = self.order() {
            match self.offer(rank.ask(), false) {
                Offer::Taken(candidate) => {
                    if !self.commit(rank, candidate) {
                        self.state.park(rank.ask());
                    }
                }
                Offer::ForGang => gang_start::offer(self.state, rank, self.decisions),
                Offer::Forbidden(wait) => self.state.set_aside(rank.ask(), wait),
                // Rather than leave the room unused, look further, but at each of these only once a second.
                Offer::Declined(_) if self.has_looked_far_before(rank) => self.state.park(rank.ask()),
                Offer::Declined(Some(awaited)) if !self.state.watch_list.is_full() => {
                    self.state.watch(rank, awaited)
                }
                Offer::Declined(_) => self.passed.push(rank.ask()),
                Offer::Fallback(awaited) => {
                    self.watchers_passed = self.watchers_passed.max(self.state.watch_list.ahead_of(rank));
                    self.passed.push(rank.ask());
                    self.fallbacks.push((rank, awaited));
                }
            }
        }
    }

    fn has_looked_far_before(&self, rank: Rank) -> bool {
        self.passed.len() + self.state.watch_list.ahead_of(rank) >= LOOK_AHEAD
    }

    fn serve_fallbacks(&mut self) {
        // Where others keep taking the room, a fallback need not see each node.
        let was_taken = !self.fallbacks.is_empty() && self.room().is_none();
        for (rank, awaited) in std::mem::take(&mut self.fallbacks) {
            if let Some(awaited) = awaited.filter(|_| was_taken && !self.state.watch_list.is_full()) {
                self.state.watch(rank, awaited);
            }
            while self.decisions.len() < self.most_decisions
                && self.room().is_some()
                && let Offer::Taken(candidate) = self.offer(rank.ask(), true)
                && self.commit(rank, candidate)
            {}
        }
    }

    /// Returns the reporting node's room, unless no container could fit in it.
    fn room(&self) -> Option<Resources> {
        let ledger = &self.state.view.ledger;
        ledger.node(self.node).map(Node::free).filter(|&room| ledger.config().limits.minimum.fits_in(room))
    }

    /// Order: returns the next ask that fits the node's room, until the round should end.
    fn order(&mut self) -> Option<Rank> {
        let has_seen_enough =
            self.passed.len() + self.watchers_passed >= LOOK_AHEAD && !self.fallbacks.is_empty();
        if has_seen_enough || self.decisions.len() >= self.most_decisions {
            return None;
        }
        // Holdings, and so the order, change only with a decision.
        if self.ordered_at != Some(self.decisions.len()) {
            let is_first_look = self.ordered_at.replace(self.decisions.len()).is_none();
            let room = self.room()?;
            if is_first_look {
                self.state.wake_watchers(self.node);
            }
            self.state.requeue_changed();
            self.state.view.wait_list.rewind(self.cursor, &self.state.view.ledger, room);
        }
        let mut next = self.next_unseen();
        while self.state.wake_fallbacks(next) {
            let room = self.cursor.room();
            self.state.view.wait_list.rewind(self.cursor, &self.state.view.ledger, room);
            next = self.next_unseen();
        }
        let rank = next?;
        // A queue that is below its guarantee yields to no other.
        let is_owed_to_fallback =
            self.fallbacks.first().is_some_and(|(first, _)| first.guarantees_met < rank.guarantees_met);
        (!is_owed_to_fallback).then_some(rank)
    }

    fn next_unseen(&mut self) -> Option<Rank> {
        let view = &self.state.view;
        let mut in_order = std::iter::from_fn(|| view.wait_list.next(self.cursor, &view.ledger));
        in_order.find(|rank| !self.passed.contains(&rank.ask()))
    }

    fn offer(&mut self, id: AskId, is_last_resort: bool) -> Offer {
        let Some(ask) = self.state.view.ask(id) else { return Offer::Declined(None) };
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
            Acceptance::AsFallback => Offer::Fallback(self.awaited(ask, candidate, Acceptance::AsFallback)),
            Acceptance::Declines => Offer::Declined(self.awaited(ask, candidate, Acceptance::Declines)),
        };
        // After a vain search, any other node that has gained room will report too.
        if ask.state.delay.has_just_declined(self.state.view.now) {
            let here = node_search::weigh(self.state, ask, self.node).map_or(Offer::Declined(None), offer_of);
            if !matches!(here, Offer::Taken(_)) {
                return (here, false);
            }
        }
        match node_search::best_node(self.state, ask, self.node) {
            Some(best) => (offer_of(best), best.score.penalty > Some(Penalty::Slight)),
            None => (Offer::Declined(None), false),
        }
    }

    /// Says what the ask waits for, if it gave this answer because the node is far from its data.
    fn awaited(&self, ask: &AskContext, candidate: Candidate, answer: Acceptance) -> Option<Awaited> {
        let Some(Penalty::Remote(locality)) = candidate.score.penalty else { return None };
        let score = Score { penalty: Some(Penalty::Remote(Locality::Rack)), ..candidate.score };
        let in_rack = || node_search::acceptance(self.state, ask, Candidate { score, ..candidate }, false);
        let takes_rack = locality == Locality::OffSwitch && in_rack() != answer;
        Some(Awaited { takes_rack, is_fallback: answer == Acceptance::AsFallback })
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
