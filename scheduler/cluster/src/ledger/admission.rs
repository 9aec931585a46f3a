//! Decides when an application may start, under a site's caps on running applications and Capacity's share for
//! application masters. An application waits at the gate that stopped it, so that an end wakes only those
//! whom it could help.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, Resources, Role, SchedulerKind};

use super::{App, Ledger};
use crate::{GroupedSet, Membership, QueueId, UserId, Visit};

/// A smaller master may pass so many that do not fit their queue's share.
const MASTERS_PASSED: usize = 8;

/// What keeps an application from starting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    QueueApps(QueueId),
    UserApps(UserId),
    MasterShare,
}

#[derive(Debug, Default)]
pub(super) struct Gates {
    over_cap: FxHashMap<Gate, BTreeSet<AppId>>,
    /// Masters wait in order of their jobs' priority, and then of age.
    masters: FxHashMap<QueueId, GroupedSet<(Reverse<u32>, AppId), Membership>>,
}

fn turn(id: AppId, app: &App) -> (Reverse<u32>, AppId) {
    (Reverse(app.submission.priority.unwrap_or(0)), id)
}

fn wanted_master(app: &App) -> Option<Resources> {
    app.asks.iter().find(|ask| ask.role == Role::Master && ask.pending() > 0).map(|ask| ask.size)
}

impl Ledger {
    /// Lets a new application run, or has it wait. One that has begun under another policy always runs.
    pub(super) fn admit(&mut self, id: AppId, has_begun: bool) {
        let app = &self.apps[&id];
        let closed = self.caps_on(app).find(|&gate| !has_begun && self.is_closed(gate));
        if let Some(gate) = closed {
            self.gates.over_cap.entry(gate).or_default().insert(id);
            return self.set_gate(id, Some(gate));
        }
        self.users.all[app.user.0].running_apps += 1;
        self.queues.set_running(app.queue, id, true);
        self.has_stale_fair_shares |= self.queues[app.queue].running_apps == 1;
        self.set_gate(id, None);
        self.queue_master(id);
    }

    fn caps_on(&self, app: &App) -> impl Iterator<Item = Gate> {
        self.queues.lineage(app.queue).map(Gate::QueueApps).chain([Gate::UserApps(app.user)])
    }

    fn is_closed(&self, gate: Gate) -> bool {
        let Some(rules) = &self.config.scheduler else { return false };
        let (running, most) = match gate {
            Gate::QueueApps(id) => (self.queue(id).running_apps, self.queue(id).settings.max_running_apps),
            Gate::UserApps(id) => (self.user(id).running_apps, rules.max_running_apps(&self.user(id).name)),
            Gate::MasterShare => return false,
        };
        most.is_some_and(|most| running >= most)
    }

    fn set_gate(&mut self, id: AppId, gate: Option<Gate>) {
        let app = self.apps.get_mut(&id).expect("only a known application is at a gate");
        let usage = self.queues.usage_of(app.membership);
        let has_others = usage.used + usage.admitted_masters != Resources::NONE;
        let is_held_back = gate.is_some() && (app.is_held_back || app.gate.is_none() && has_others);
        let was_held_back = std::mem::replace(&mut app.is_held_back, is_held_back);
        app.gate = gate;
        self.queues.book(app.queue, app.membership, |usage| {
            usage.held_back = usage.held_back + u32::from(is_held_back) - u32::from(was_held_back);
        });
        self.recount_pending(id);
        self.changed.push(id);
    }

    /// Has a running application's master wait its turn, if it is the first that the application has asked for.
    pub(super) fn queue_master(&mut self, id: AppId) {
        let app = &self.apps[&id];
        let is_first =
            app.gate.is_none() && app.admitted_master == Resources::NONE && app.used == Resources::NONE;
        let has_share =
            self.is_under(SchedulerKind::Capacity) && self.queue(app.queue).settings.master_share.is_some();
        if is_first && has_share && wanted_master(app).is_some() {
            let queue = app.queue;
            self.gates.masters.entry(queue).or_default().insert(turn(id, app), app.membership);
            self.set_gate(id, Some(Gate::MasterShare));
            self.start_masters(queue);
        }
    }

    /// As in Capacity, a queue's waiting masters are looked at only when an application comes or goes.
    fn start_masters(&mut self, queue: QueueId) {
        while let Some((id, size)) = self.next_master(queue) {
            self.leave_gate(id);
            let app = self.apps.get_mut(&id).expect("a waiting master has an application");
            app.admitted_master = size;
            self.queues.book(queue, app.membership, |usage| usage.admitted_masters += size);
            self.set_gate(id, None);
        }
    }

    pub(super) fn has_waiting_master(&self, queue: QueueId, user: Membership) -> bool {
        self.gates.masters.get(&queue).is_some_and(|waiting| waiting.has_group(user))
    }

    fn next_master(&self, queue: QueueId) -> Option<(AppId, Resources)> {
        let waiting = self.gates.masters.get(&queue)?;
        let admitted = self.queue(queue).usage.admitted_masters;
        let (of_queue, of_user) = self.capacity_master_limits(queue);
        let mut passed = 0;
        let found = waiting.walk(|(_, id), membership| {
            let size = wanted_master(&self.apps[&id]).unwrap_or_default();
            let fits_queue = self.fits(admitted + size, of_queue);
            let fits_user = self.fits(self.queues.usage_of(membership).admitted_masters + size, of_user);
            passed += usize::from(!fits_queue);
            // One application always starts.
            match (admitted == Resources::NONE || fits_queue && fits_user, fits_user) {
                (true, _) => Visit::Stop(Some((id, size))),
                _ if passed > MASTERS_PASSED => Visit::Stop(None),
                (false, true) => Visit::Next,
                (false, false) => Visit::SkipGroup,
            }
        });
        found.flatten()
    }

    fn leave_gate(&mut self, id: AppId) {
        let app = &self.apps[&id];
        match app.gate {
            Some(Gate::MasterShare) => {
                let waiting = self.gates.masters.entry(app.queue).or_default();
                waiting.remove(turn(id, app), app.membership);
                if waiting.is_empty() {
                    self.gates.masters.remove(&app.queue);
                }
            }
            Some(gate) => {
                let waiting = self.gates.over_cap.entry(gate).or_default();
                waiting.remove(&id);
                if waiting.is_empty() {
                    self.gates.over_cap.remove(&gate);
                }
            }
            None => {}
        }
    }

    /// Takes an application that is ending out of every count, and starts those that it was keeping out.
    pub(super) fn dismiss(&mut self, id: AppId) {
        self.leave_gate(id);
        let app = self.apps.get_mut(&id).expect("the application is still known");
        let (queue, pending, master) = (app.queue, std::mem::take(&mut app.pending), app.admitted_master);
        self.queues.book(queue, app.membership, |usage| {
            usage.held_back -= u32::from(app.is_held_back);
            usage.pending -= pending;
            usage.admitted_masters -= master;
        });
        if matches!(app.gate, Some(Gate::QueueApps(_) | Gate::UserApps(_))) {
            return;
        }
        self.users.all[app.user.0].running_apps -= 1;
        self.queues.set_running(queue, id, false);
        self.has_stale_fair_shares |= self.queues[queue].running_apps == 0;
        if !self.gates.over_cap.is_empty() {
            self.open(&self.caps_on(&self.apps[&id]).collect::<Vec<Gate>>());
        }
        self.start_masters(queue);
    }

    /// Admits the oldest applications that wait at these gates, for as long as they are open.
    fn open(&mut self, gates: &[Gate]) {
        loop {
            let open = gates.iter().filter(|&&gate| !self.is_closed(gate));
            let Some(&id) = open.filter_map(|gate| self.gates.over_cap.get(gate)?.first()).min() else {
                return;
            };
            self.leave_gate(id);
            self.admit(id, false);
        }
    }

    /// Looks at everything that waits, after a change of the rules or of the cluster's size.
    pub(super) fn review_gates(&mut self) {
        self.has_stale_fair_shares = true;
        self.open(&self.gates.over_cap.keys().copied().collect::<Vec<Gate>>());
        for queue in self.gates.masters.keys().copied().collect::<Vec<QueueId>>() {
            self.start_masters(queue);
        }
    }

    /// Brings the queues' count of what an application asks for up to date.
    #[inline]
    pub(super) fn recount_pending(&mut self, id: AppId) {
        if self.config.scheduler.is_none() {
            return;
        }
        let Some(app) = self.apps.get_mut(&id) else { return };
        let pending = app.waiting().map(|ask| ask.size.times(ask.pending().into())).sum();
        let before = std::mem::replace(&mut app.pending, pending);
        if before != pending {
            self.queues
                .book(app.queue, app.membership, |usage| usage.pending = usage.pending - before + pending);
        }
    }
}
