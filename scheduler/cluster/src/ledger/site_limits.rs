//! The limits that Capacity and Fair work out from a queue's settings and from what is in use: on one user, and
//! on application masters. The formulas are Hadoop's.

use yarnwise_domain::{AppId, QueueOrdering, Resources, SchedulerKind, Share, Timestamp};

use super::Ledger;
use crate::{Membership, QueueId, QueueTree};

/// Fair works its shares out anew at most this often.
const FAIR_UPDATE_MS: i64 = 500;

impl Ledger {
    #[inline]
    pub(crate) fn is_under(&self, kind: SchedulerKind) -> bool {
        self.config.scheduler.as_ref().is_some_and(|rules| rules.kind == kind)
    }

    /// Returns the share of the cluster that this is, as the site's calculator counts it.
    #[inline]
    pub fn share(&self, amount: Resources) -> f64 {
        amount.dominant_share(self.whole())
    }

    /// Returns the share of the cluster that this is, as one of Fair's queues counts it.
    pub fn share_in(&self, queue: QueueId, amount: Resources) -> f64 {
        let counts_vcores = self.queue(queue).settings.ordering == QueueOrdering::Drf;
        self.share(if counts_vcores { amount } else { Resources::new(amount.memory_mb(), 0) })
    }

    /// Returns an application's share under Fair. A queue's applications share it evenly, but under `fifo` the oldest
    /// has it all.
    pub(crate) fn fair_share_of(&self, id: AppId, queue: QueueId) -> Share {
        let queue = self.queue(queue);
        queue.fair_share.times(match queue.settings.ordering {
            QueueOrdering::Fifo => f64::from(queue.own_apps.first() == Some(&id)),
            _ => 1.0 / queue.own_apps.len().max(1) as f64,
        })
    }

    pub fn is_below_fair_share(&self, id: AppId) -> bool {
        self.app(id).is_some_and(|app| {
            let due = self.fair_share_of(id, app.queue).of(self.whole());
            self.share_in(app.queue, app.used) < self.share_in(app.queue, due)
        })
    }

    pub(super) fn fits(&self, amount: Resources, limit: Resources) -> bool {
        amount.memory_mb() <= limit.memory_mb()
            && (amount.vcores() <= limit.vcores() || !self.config.counts_vcores())
    }

    fn part(&self, share: f64) -> Resources {
        Share::even(share).of(self.whole())
    }

    /// Returns the most that each user who wants more may hold in this queue, or `None` if there is no such limit.
    #[inline]
    pub fn user_limit(&self, id: QueueId) -> Option<Resources> {
        let queue = self.queue(id);
        let rule = queue.settings.user_limit.filter(|_| self.config.scheduler.is_some())?;
        let minimum = self.config.limits.minimum;
        let by_share = |a: &Resources, b: &Resources| self.share(*a).total_cmp(&self.share(*b));
        let guarantee = std::cmp::max_by(self.part(queue.guarantee), minimum, by_share);
        let held = queue.usage.held();
        let current = if by_share(&held, &guarantee).is_lt() {
            guarantee
        } else {
            self.part(self.share(held)) + minimum
        };
        let users = u64::from(queue.active_users.max(1));
        let even =
            (queue.held_by_active_users + minimum).rounded_up(Resources::new(users, users)).split(users);
        let due = std::cmp::max_by(even, Share::even(rule.least_share).of(current), by_share);
        let most = match rule.factor.filter(|_| queue.guarantee > 0.0) {
            Some(factor) => Share::even(factor).of(guarantee),
            None => queue.effective_limit.of(self.whole()),
        };
        Some(std::cmp::min_by(due, most, by_share).rounded_up(minimum))
    }

    /// Says whether the user may have another container, once it holds `more` and has given up `less`. As in
    /// Capacity, that last container may take it over its limit.
    #[inline]
    pub fn is_within_user_limit(
        &self,
        queue: QueueId,
        user: Membership,
        more: Resources,
        less: Resources,
    ) -> bool {
        if self.queue(queue).settings.user_limit.is_none() {
            return true;
        }
        let held = self.queues.usage_of(user).held() + more - less;
        held == Resources::NONE
            || self.user_limit(queue).is_none_or(|limit| self.share(held) <= self.share(limit))
    }

    /// Returns how much more the queue could hold, under its own limit and its parents'.
    fn headroom(&self, id: QueueId) -> Resources {
        let room = |id: QueueId| self.queue(id).limit.of(self.whole()) - self.queue(id).usage.held();
        self.queues.limiting(id).map(room).fold(room(QueueTree::ROOT), Resources::each_min)
    }

    /// Returns the headroom that the site's scheduler would report to an application's master. Fair counts none
    /// above the queue's fair share, although it may grant more.
    pub fn headroom_of(&self, id: AppId) -> Option<Resources> {
        let app = self.app(id)?;
        let queue = self.queue(app.queue);
        let room = self.headroom(app.queue);
        let below_due = if self.is_under(SchedulerKind::Fair) {
            let below = queue.fair_share.of(self.whole()) - queue.usage.used;
            let counts_vcores = queue.settings.ordering == QueueOrdering::Drf;
            Resources::new(below.memory_mb(), if counts_vcores { below.vcores() } else { room.vcores() })
        } else {
            self.user_limit(app.queue)
                .map_or(room, |limit| limit - self.queues.usage_of(app.membership).held())
        };
        let own = room.each_min(below_due);
        Some(if self.config.counts_vcores() { own } else { Resources::new(own.memory_mb(), u32::MAX.into()) })
    }

    /// Returns the most that Capacity lets masters hold in the queue, and in one user's name.
    pub(super) fn capacity_master_limits(&self, id: QueueId) -> (Resources, Resources) {
        let queue = self.queue(id);
        let share = queue.settings.master_share.unwrap_or(1.0);
        let part_of = |whole: Resources, part: f64| {
            let up = |amount: u64| (part * amount as f64 - 1e-6).ceil() as u64;
            Resources::new(up(whole.memory_mb()), up(whole.vcores())).rounded_up(self.config.limits.minimum)
        };
        let guarantee = self.part(queue.guarantee);
        let within_reach = queue.usage.held() + self.headroom(id);
        let of_queue =
            part_of(if self.fits(guarantee, within_reach) { within_reach } else { guarantee }, share);
        let of_user = queue.settings.user_limit.map_or(of_queue, |limit| {
            // A user whose applications all have what they want leaves its part to the others.
            let waiting = self.queues.members(id).filter(|&user| {
                let usage = self.queues.usage_of(user);
                usage.wants_more()
                    || usage.admitted_masters == Resources::NONE && self.has_waiting_master(id, user)
            });
            let waiting_users = waiting.take((1.0 / limit.least_share).ceil() as usize).count();
            let user_share = limit.least_share.max(1.0 / waiting_users.max(1) as f64);
            part_of(guarantee, share * limit.factor.map_or(1.0, |factor| factor * user_share))
        });
        (of_queue, of_user)
    }

    /// Says whether Fair's `maxAMShare` leaves room for this master. Of a resource in which the queue has no fair
    /// share, that is a part of what is free.
    #[inline]
    pub fn is_within_fair_master_share(&self, id: QueueId, size: Resources) -> bool {
        let queue = self.queue(id);
        let Some(share) = queue.settings.master_share.filter(|_| self.is_under(SchedulerKind::Fair)) else {
            return true;
        };
        let due = queue.fair_share.of(self.whole());
        let free = self.free().each_min(queue.effective_limit.of(self.whole()));
        let fits = |of: fn(Resources) -> u64| {
            let base = if of(due) > 0 { of(due) } else { of(free) };
            of(queue.usage.masters + size) as f64 <= (share * base as f64).ceil()
        };
        fits(Resources::memory_mb) && fits(Resources::vcores)
    }

    pub(crate) fn update_fair_shares(&mut self, now: Timestamp) {
        if self.has_stale_fair_shares
            && self.is_under(SchedulerKind::Fair)
            && !(1..=FAIR_UPDATE_MS).contains(&(self.fair_shares_due_at - now))
        {
            self.has_stale_fair_shares = false;
            self.fair_shares_due_at = now + FAIR_UPDATE_MS;
            self.queues.share_out(QueueTree::ROOT, self.queue(QueueTree::ROOT).limit);
        }
    }
}
