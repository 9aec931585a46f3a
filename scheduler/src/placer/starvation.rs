//! Bounds on unfairness. Shortest-first could starve a long job, or a user who has only long ones.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use yarnwise_cluster::{Ledger, UserId};
use yarnwise_domain::{AppId, Timestamp};

use super::apps::AppState;
use super::order::Urgency;
use super::tuning::order::{STARVATION_MS, USER_FLOOR};

/// The applications that want containers.
#[derive(Default)]
pub(super) struct WaitingApps {
    by_user: FxHashMap<UserId, BTreeSet<AppId>>,
    /// These users may yet need an application promoted. The others are left alone, so that a review costs no
    /// more for a long queue.
    watched_users: BTreeSet<UserId>,
    /// Each that is not starving already has a time here that is no later than its last container.
    by_time: BTreeSet<(Timestamp, AppId)>,
    times: FxHashMap<AppId, Timestamp>,
}

fn is_below_floor(user: UserId, ledger: &Ledger) -> bool {
    let users = ledger.user_count();
    users > 1 && ledger.user(user).used.dominant_share(ledger.capacity()) < USER_FLOOR / users as f64
}

/// An application stays urgent only for as long as the reason holds.
pub(super) fn urgency_now(app: &AppState, ledger: &Ledger) -> Urgency {
    match app.urgency {
        _ if app.promised_containers > 0 => Urgency::StarvingSince(Timestamp::default()),
        Urgency::StarvingSince(since) if app.unserved_since == Some(since) => app.urgency,
        Urgency::BelowFloor if is_below_floor(app.user, ledger) => app.urgency,
        _ => Urgency::Ordinary,
    }
}

impl WaitingApps {
    /// Starts to watch an application, or starts again once it is no longer urgent.
    pub fn insert(&mut self, id: AppId, user: UserId, since: Timestamp) {
        self.by_user.entry(user).or_default().insert(id);
        self.watched_users.insert(user);
        self.watch(id, since);
    }

    pub fn remove(&mut self, id: AppId, user: UserId) {
        if let Some(since) = self.times.remove(&id) {
            self.by_time.remove(&(since, id));
        }
        if let Some(apps) = self.by_user.get_mut(&user) {
            apps.remove(&id);
            if apps.is_empty() {
                self.by_user.remove(&user);
                self.watched_users.remove(&user);
            } else {
                self.watched_users.insert(user);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = AppId> {
        self.by_user.values().flatten().copied()
    }

    pub fn count(&self) -> usize {
        self.times.len()
    }

    fn watch(&mut self, id: AppId, since: Timestamp) {
        if let Some(before) = self.times.insert(id, since) {
            self.by_time.remove(&(before, id));
        }
        self.by_time.insert((since, id));
    }

    /// Makes starving applications urgent, and the oldest of each user who is below the floor. Returns them.
    pub fn promote(
        &mut self,
        apps: &mut FxHashMap<AppId, AppState>,
        ledger: &Ledger,
        now: Timestamp,
    ) -> Vec<AppId> {
        let mut promoted = Vec::new();
        while let Some(&(watched_since, id)) = self.by_time.first()
            && now - watched_since >= STARVATION_MS
        {
            let app = apps.get_mut(&id).expect("a waiting application has a state");
            let since = app.unserved_since.unwrap_or(now);
            if now - since >= STARVATION_MS {
                app.urgency = Urgency::StarvingSince(since);
                promoted.push(id);
                self.by_time.pop_first();
            } else {
                self.watch(id, since);
            }
        }
        self.watched_users.retain(|user| {
            if !is_below_floor(*user, ledger) {
                return true;
            }
            let &id = self.by_user[user].first().expect("a watched user has a waiting application");
            let app = apps.get_mut(&id).expect("a waiting application has a state");
            if app.urgency == Urgency::Ordinary {
                app.urgency = Urgency::BelowFloor;
                promoted.push(id);
            }
            false
        });
        promoted
    }
}
