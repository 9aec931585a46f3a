//! The limits of a queue and its parents, its limit on one user, and a user's gang slots.
//!
//! Small asks could keep a large one from a limit for ever. So the first ask that a limit stops claims it until the next review.

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_cluster::{App, Ledger, QueueId, UserId};
use yarnwise_domain::{AppId, Event, Resources, Role};

use crate::placer::order::{AskId, Rank};
use crate::placer::rule::{Grant, PlacementRule};
use crate::placer::view::{AskContext, ClusterView};
use crate::placer::wait_reason::Wait;

#[derive(Default)]
pub(in crate::placer) struct QueueAndUserLimits {
    claims: FxHashMap<Limit, (Rank, Footprint)>,
    /// These are sessions, streams and elastic jobs, whose holdings may never come free.
    lasting_apps: FxHashSet<AppId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Limit {
    Queue(QueueId),
    GangSlots(UserId),
}

/// Containers that start together, and how many of them are a gang's.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::placer) struct Footprint {
    pub total: Resources,
    pub gang_slots: u64,
}

impl Limit {
    fn all_on(app: &App, footprint: Footprint, ledger: &Ledger) -> impl Iterator<Item = Self> {
        let of_user = (footprint.gang_slots > 0).then_some(Self::GangSlots(app.user));
        ledger.queues().limiting(app.queue).map(Self::Queue).chain(of_user)
    }

    fn allows(self, footprint: Footprint, ledger: &Ledger) -> bool {
        match self {
            Self::Queue(queue) => ledger.is_within_own_limit(queue, footprint.total),
            Self::GangSlots(user) => ledger.has_gang_slots(user, footprint.gang_slots),
        }
    }
}

impl PlacementRule for QueueAndUserLimits {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        self.exceeded(view, ask, Footprint { total: ask.pending.size, gang_slots: ask.is_of_gang().into() })
    }

    fn on_grant(&mut self, _: &ClusterView, grant: &Grant) {
        self.on_ask_gone(grant.rank.ask());
    }

    fn on_event(&mut self, view: &ClusterView, event: &Event) {
        if let Event::Submitted { app, .. } | Event::Resumed { app, .. } = event
            && view.apps[app].progress.has_lasting_stage()
        {
            self.lasting_apps.insert(*app);
        }
    }

    fn on_ask_gone(&mut self, ask: AskId) {
        if !self.claims.is_empty() {
            self.claims.retain(|_, (rank, _)| rank.ask() != ask);
        }
    }

    fn on_app_gone(&mut self, app: AppId) {
        self.lasting_apps.remove(&app);
    }
}

impl QueueAndUserLimits {
    pub fn exceeded(&self, view: &ClusterView, ask: &AskContext, footprint: Footprint) -> Option<Wait> {
        let ledger = &view.ledger;
        let before_last = footprint.total - ask.pending.size;
        if !ledger.is_within_user_limit(ask.app.queue, ask.app.membership, before_last, Resources::NONE) {
            return Some(Wait::UserLimit { limit_mb: ledger.user_limit(ask.app.queue)?.memory_mb() });
        }
        let limit = Limit::all_on(ask.app, footprint, ledger).find(|&limit| {
            let claimed = self.claim_before(view, ask, limit).unwrap_or_default();
            let both = Footprint {
                total: footprint.total + claimed.total,
                gang_slots: footprint.gang_slots + claimed.gang_slots,
            };
            !limit.allows(both, ledger)
        })?;
        Some(match limit {
            _ if limit.allows(footprint, ledger) => Wait::LimitClaimed,
            Limit::Queue(queue) => Wait::QueueLimit {
                limit: ledger.queue(queue).limit.least(),
                is_of_parent: queue != ask.app.queue,
            },
            Limit::GangSlots(user) => Wait::UserSlots { held: ledger.user(user).gang_slots },
        })
    }

    /// Returns another application's claim, if that goes before this ask.
    fn claim_before(&self, view: &ClusterView, ask: &AskContext, limit: Limit) -> Option<Footprint> {
        let &(rank, claimed) = self.claims.get(&limit).filter(|(rank, _)| rank.key.app != ask.id.app)?;
        // A job's master may hold room that the claimant needs. That job must be served, or it never ends.
        if let Limit::Queue(queue) = limit
            && ask.app.master != Resources::NONE
        {
            let queue = view.ledger.queue(queue);
            if !(queue.usage.masters + claimed.total).is_within(queue.limit, view.ledger.whole()) {
                return None;
            }
        }
        (view.wait_list.rerank(rank, &view.ledger) < view.rank(ask)).then_some(claimed)
    }

    pub fn claim(&mut self, view: &ClusterView, app: &App, rank: Rank, footprint: Footprint) {
        for limit in Limit::all_on(app, footprint, &view.ledger) {
            let is_first = self.claims.get(&limit).is_none_or(|&(other, _)| rank < other);
            if is_first
                && !limit.allows(footprint, &view.ledger)
                && self.will_come_free(&view.ledger, limit, footprint)
            {
                self.claims.insert(limit, (rank, footprint));
            }
        }
    }

    fn will_come_free(&self, ledger: &Ledger, limit: Limit, footprint: Footprint) -> bool {
        let lasting = self.lasting_apps.iter().filter_map(|&id| ledger.app(id));
        match limit {
            Limit::Queue(queue) => {
                let kept: Resources = lasting
                    .filter(|app| ledger.queues().is_under(app.queue, queue))
                    .map(|app| app.used)
                    .sum();
                (kept + footprint.total).is_within(ledger.queue(queue).limit, ledger.whole())
            }
            Limit::GangSlots(user) => {
                let kept: u64 = lasting.filter(|app| app.user == user).map(gang_slots).sum();
                ledger
                    .config()
                    .gang_slots_per_user
                    .is_none_or(|most| kept + footprint.gang_slots <= most.into())
            }
        }
    }

    pub fn claimants(&self) -> impl Iterator<Item = AppId> {
        self.claims.values().map(|(rank, _)| rank.key.app)
    }

    /// Gangs renew their claims when they are next offered room, which is before anyone behind them.
    pub fn renew_claims(&mut self, view: &ClusterView) {
        self.claims.clear();
        for rank in view.wait_list.heads_over_limit(&view.ledger) {
            if let Some(ask) = view.ask(rank.ask()).filter(|ask| ask.pending.role != Role::Master) {
                self.claim(view, ask.app, rank, Footprint { total: ask.pending.size, gang_slots: 0 });
            }
        }
    }
}

fn gang_slots(app: &App) -> u64 {
    let gang_stages = app.submission.stages.iter().enumerate().filter(|(_, stage)| stage.containers.is_gang);
    gang_stages.map(|(stage, _)| u64::from(app.placed(stage))).sum()
}
