//! The view and the rules together. This keeps the wait list true to the ledger, and commits placements.

use std::collections::VecDeque;

use smallvec::SmallVec;
use yarnwise_cluster::{PendingAsk, QueueId};
use yarnwise_domain::{AppId, Decision, NodeId, Resources, Role};

use super::apps::{AppState, AskState, ready_asks};
use super::delay::DelayScheduling;
use super::node_index::NodeIndex;
use super::order::{AskId, Precedence, Rank, SortKey, Urgency};
use super::progress::JobProgress;
use super::rule::{Grant, PlacementRule};
use super::rules::Rules;
use super::starvation::urgency_now;
use super::systems::{System, Systems};
use super::tuning::order::{AGEING, MAX_LISTED_ASKS_OF_A_SIZE};
use super::tuning::round::{LEAST_UNPARKED, NODES_FOR_EACH_UNPARKED, SLOWER_UNPARKING};
use super::view::ClusterView;
use super::wait_list::QueueEntry;
use super::wait_reason::Wait;
use super::watch_list::{Awaited, WatchList};

pub(super) struct PlacerState {
    pub view: ClusterView,
    pub rules: Rules,
    pub watch_list: WatchList,
    /// These applications have asks that are out of the wait list until a review. The longest parked comes first.
    with_parked_asks: VecDeque<AppId>,
    /// A container has been granted since asks were last unparked.
    has_granted: bool,
    /// Otherwise the oldest job goes first.
    is_shortest_first: bool,
    /// Otherwise all jobs count as of one type.
    has_type_shares: bool,
}

impl PlacerState {
    pub fn new(systems: Systems) -> Self {
        let view = ClusterView {
            now: Default::default(),
            ledger: Default::default(),
            nodes: NodeIndex::new(systems),
            apps: Default::default(),
            waiting_apps: Default::default(),
            wait_list: Default::default(),
            is_on_real_yarn: false,
        };
        Self {
            view,
            rules: Rules::new(systems),
            watch_list: WatchList::default(),
            with_parked_asks: VecDeque::new(),
            has_granted: false,
            is_shortest_first: systems.has(System::Ordering),
            has_type_shares: systems.has(System::Types),
        }
    }

    pub fn add_app(&mut self, id: AppId, job_type: &str, progress: JobProgress) {
        let view = &mut self.view;
        let app = AppState {
            progress,
            job_type: view.wait_list.types.join(if self.has_type_shares { job_type } else { "" }),
            user: view.ledger.app(id).expect("the ledger has just added it").user,
            booked: Resources::NONE,
            urgency: Urgency::Ordinary,
            unserved_since: None,
            has_met_user_limit: false,
            promised_containers: 0,
            awaits_unparking: false,
            asks: SmallVec::new(),
        };
        view.apps.insert(id, app);
    }

    /// Holds room for a container of each of these asks on its node, and tells the rules. Returns
    /// false, and holds nothing, unless all of them fit.
    pub fn commit(
        &mut self,
        rank: Rank,
        members: &[(u32, NodeId)],
        is_backfill: bool,
        decisions: &mut Vec<Decision>,
    ) -> bool {
        let view = &mut self.view;
        let Some(proposal) = view.ledger.propose(view.now, rank.key.app, members) else { return false };
        let app = view.apps.get_mut(&rank.key.app).expect("an application in the ledger has a state");
        app.promised_containers = app.promised_containers.saturating_sub(1);
        if let Some(since) = &mut app.unserved_since {
            *since = view.now;
        }
        if let Some(ask) = app.ask_mut(rank.key.priority) {
            ask.unserved_since = view.now;
        }
        self.rules.on_grant(view, &Grant { rank, proposal: &proposal, is_backfill });
        decisions.push(Decision::Place(proposal));
        self.has_granted = true;
        true
    }

    pub fn ask_mut(&mut self, id: AskId) -> Option<&mut AskState> {
        self.view.apps.get_mut(&id.app)?.ask_mut(id.priority)
    }

    /// Takes an ask out of the wait list until the next review, since no heartbeat before then can help it.
    pub fn park(&mut self, id: AskId) {
        let Some(app) = self.view.apps.get_mut(&id.app) else { return };
        let Some(ask) = app.ask_mut(id.priority) else { return };
        ask.is_parked = true;
        if !std::mem::replace(&mut app.awaits_unparking, true) {
            self.with_parked_asks.push_back(id.app);
        }
        self.requeue(id.app);
    }

    /// Takes an ask out of the wait list until a node near its data reports.
    pub fn watch(&mut self, rank: Rank, awaited: Awaited) {
        let id = rank.ask();
        let Some(pending) = self.view.ledger.app(id.app).and_then(|app| app.ask(id.priority)) else { return };
        self.watch_list.add(rank, pending, awaited);
        if let Some(ask) = self.ask_mut(id) {
            ask.is_parked = true;
        }
        self.requeue(id.app);
    }

    pub fn wake_watchers(&mut self, node: NodeId) {
        let Some(node) = self.view.ledger.node(node) else { return };
        let woken = self.watch_list.wake(&node.info, self.view.now);
        self.bring_back(&woken);
    }

    /// On a full cluster no node wakes the watchers, and a review must still see what they are owed.
    pub fn wake_forgotten_watchers(&mut self) {
        let woken = self.watch_list.wake_forgotten(self.view.now);
        self.bring_back(&woken);
    }

    /// Brings back the watchers that have a better right to leftover room than the `next` ask. Says if there were any.
    pub fn wake_fallbacks(&mut self, next: Option<Rank>) -> bool {
        let ledger = &self.view.ledger;
        // Many watchers share a few queues.
        let mut known = SmallVec::<[(QueueId, bool); 8]>::new();
        let is_owed = |queue| {
            let Some(next) = next else { return true };
            known.iter().find(|known| known.0 == queue).map(|known| known.1).unwrap_or_else(|| {
                let is_owed = queue != next.queue && ledger.guarantees_met(queue) < next.guarantees_met;
                known.push((queue, is_owed));
                is_owed
            })
        };
        let woken = self.watch_list.wake_fallbacks(is_owed);
        self.bring_back(&woken);
        !woken.is_empty()
    }

    fn bring_back(&mut self, asks: &[AskId]) {
        for &id in asks {
            if self.ask_mut(id).is_some_and(|ask| std::mem::take(&mut ask.is_parked)) {
                self.requeue(id.app);
            }
        }
    }

    /// Sets an ask aside that a rule forbids. The wait list can pass over one that is at its user's limit by
    /// itself, and then serves it as soon as the user holds less.
    pub fn set_aside(&mut self, id: AskId, wait: Wait) {
        match self.view.apps.get_mut(&id.app) {
            Some(app) if matches!(wait, Wait::UserLimit { .. }) && !app.has_met_user_limit => {
                app.has_met_user_limit = true;
                self.requeue(id.app);
            }
            _ => self.park(id),
        }
    }

    /// The preemption monitor is making room for one more of this application's containers.
    pub fn promise(&mut self, id: AppId) {
        if let Some(app) = self.view.apps.get_mut(&id) {
            app.promised_containers += 1;
            self.requeue(id);
        }
    }

    pub fn unpark(&mut self, id: AppId) {
        let Some(app) = self.view.apps.get_mut(&id) else { return };
        if app.asks.iter().any(|ask| ask.is_parked) {
            for ask in &mut app.asks {
                ask.is_parked = false;
            }
            self.requeue(id);
        }
    }

    /// A very long queue comes back in turns, so that a review costs no more for it.
    pub fn unpark_oldest(&mut self) {
        // An ask that holds others back loses that place at each review, unless it is offered room again.
        let next_gang =
            self.rules.gangs.as_ref().and_then(|gangs| gangs.next_in_line).map(|rank| rank.key.app);
        for id in self.rules.limits.claimants().chain(next_gang).collect::<Vec<_>>() {
            self.unpark(id);
        }
        let usual = LEAST_UNPARKED.max(self.view.ledger.node_count() / NODES_FOR_EACH_UNPARKED);
        let count = if std::mem::take(&mut self.has_granted) { usual } else { usual / SLOWER_UNPARKING };
        for _ in 0..count {
            let Some(id) = self.with_parked_asks.pop_front() else { return };
            if let Some(app) = self.view.apps.get_mut(&id) {
                app.awaits_unparking = false;
            }
            self.unpark(id);
        }
    }

    pub fn promote_starving(&mut self) {
        let view = &mut self.view;
        for id in view.waiting_apps.promote(&mut view.apps, &view.ledger, view.now) {
            self.requeue(id);
        }
    }

    pub fn requeue_changed(&mut self) {
        while let Some(id) = self.view.ledger.next_changed() {
            self.requeue(id);
        }
    }

    /// Moves an application's asks to their places.
    fn requeue(&mut self, id: AppId) {
        let ClusterView { now, ledger, apps, waiting_apps, wait_list, .. } = &mut self.view;
        let (Some(app), Some(state)) = (ledger.app(id), apps.get_mut(&id)) else {
            self.remove_app(id);
            return;
        };
        wait_list.types.book(state.job_type, state.booked, app.used);
        state.booked = app.used;

        let ready = ready_asks(app, &state.progress);
        if let Some(executors) = &mut state.progress.executors {
            let pending = ready.iter().filter(|ask| ask.role != Role::Master).map(|ask| ask.pending());
            executors.update(*now, app.placed(0), pending.fold(0, u32::saturating_add));
        }
        if ready.is_empty() && state.unserved_since.is_some() {
            state.unserved_since = None;
            state.promised_containers = 0;
            waiting_apps.remove(id, state.user);
        } else if !ready.is_empty() && state.unserved_since.is_none() {
            state.unserved_since = Some(*now);
            waiting_apps.insert(id, state.user, *now);
        }
        let urgency = urgency_now(state, ledger);
        if let Some(since) = state.unserved_since.filter(|_| urgency != state.urgency) {
            waiting_apps.insert(id, state.user, since);
        }
        state.urgency = urgency;

        let mut priorities: SmallVec<[u32; 2]> = ready.iter().map(|ask| ask.priority).collect();
        priorities.sort_unstable();
        state.asks.retain(|ask| {
            let is_ready = priorities.binary_search(&ask.key.priority).is_ok();
            if !is_ready {
                wait_list.relist(&mut ask.entry, None);
                let gone = AskId { app: id, priority: ask.key.priority };
                self.watch_list.forget(gone);
                self.rules.on_ask_gone(gone);
            }
            is_ready
        });
        if ready.is_empty() {
            return;
        }

        let seconds_left = if self.is_shortest_first {
            state.progress.seconds_left(*now, ledger.capacity(), &app.graph)
        } else {
            0.0
        };
        let due = state.progress.submitted.plus_seconds(AGEING * seconds_left);
        let precedence = Precedence::new(state.urgency, app.submission.priority);
        let mut listed = ListedSizes::default();
        for (branch, pending) in (0..).zip(ready) {
            let key = SortKey { precedence, due, app: id, branch, priority: pending.priority };
            let index = state.find_ask(pending.priority).unwrap_or_else(|index| {
                let delay = DelayScheduling::default();
                state.asks.insert(
                    index,
                    AskState { key, entry: None, unserved_since: *now, is_parked: false, delay },
                );
                index
            });
            let ask = &mut state.asks[index];
            ask.key = key;
            let is_listed = !ask.is_parked && listed.admit(pending);
            wait_list.relist(
                &mut ask.entry,
                is_listed
                    .then(|| QueueEntry::new(app, state.job_type, state.has_met_user_limit, pending, key)),
            );
        }
    }

    /// The ledger may report an application again after it has gone.
    fn remove_app(&mut self, id: AppId) {
        let Some(mut app) = self.view.apps.remove(&id) else { return };
        for ask in &mut app.asks {
            self.view.wait_list.relist(&mut ask.entry, None);
            let gone = AskId { app: id, priority: ask.key.priority };
            self.watch_list.forget(gone);
            self.rules.on_ask_gone(gone);
        }
        self.view.wait_list.types.leave(app.job_type, app.booked);
        self.view.waiting_apps.remove(id, app.user);
        self.rules.on_app_gone(id);
    }

    /// Checks that the accounts add up, and that nothing outlives its application.
    pub fn audit(&self) -> Result<(), String> {
        let ClusterView { ledger, apps, wait_list, .. } = &self.view;
        ledger.audit()?;
        let mut used = Resources::NONE;
        for &id in apps.keys() {
            used += ledger.app(id).ok_or_else(|| format!("application {id} is tracked after its end"))?.used;
        }
        let listed_asks = apps.values().flat_map(|app| &app.asks).filter(|ask| ask.entry.is_some()).count();
        wait_list.audit(used, listed_asks)?;
        self.rules.reservations.as_ref().map_or(Ok(()), |book| book.audit(&self.view))
    }
}

/// Counts the asks of each size that one application has in the wait list.
#[derive(Default)]
struct ListedSizes(SmallVec<[(Resources, usize); 2]>);

impl ListedSizes {
    fn admit(&mut self, ask: &PendingAsk) -> bool {
        match self.0.iter_mut().find(|(size, _)| *size == ask.size) {
            Some((_, count)) => {
                *count += 1;
                *count <= MAX_LISTED_ASKS_OF_A_SIZE
            }
            None => {
                self.0.push((ask.size, 1));
                true
            }
        }
    }
}
