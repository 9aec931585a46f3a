//! The rules of a site's Capacity or Fair scheduler, beyond its queues' guarantees and limits.

use std::collections::BTreeMap;

use crate::{Invalid, Share, bounds};

const MAX_FACTOR: f64 = 1e15;
const MAX_USERS: f64 = 1e5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchedulerKind {
    Capacity,
    Fair,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SchedulerRules {
    /// It decides what a queue's `master_share` is a share of, and how containers are preempted.
    pub kind: SchedulerKind,
    /// Under Capacity's default calculator, only memory fills a node or a queue.
    pub counts_vcores: bool,
    /// A user may run so many applications at once, over all queues, unless `apps_by_user` has another number.
    pub apps_per_user: Option<u32>,
    pub apps_by_user: BTreeMap<String, u32>,
    pub preemption: Option<Preemption>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Preemption {
    pub interval_seconds: f64,
    /// A container is killed this long after it was chosen.
    pub grace_seconds: f64,
    /// Capacity chooses at most this share of the cluster in a round.
    pub most_per_round: f64,
    /// Capacity leaves a queue alone that is no further above its guarantee than this part of it.
    pub ignored_excess: f64,
    /// Capacity chooses only this part of a queue's excess in a round, since tasks also end by themselves.
    pub pace: f64,
    /// Fair preempts only while more than this share of the cluster is in use.
    pub least_utilisation: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct QueueSettings {
    /// Fair shares a parent among its children by their weights, and gives each at least its minimum.
    pub weight: f64,
    pub minimum: Share,
    /// Among Capacity's siblings that are all below their guarantees, or all above, the highest goes first.
    pub priority: u32,
    pub ordering: QueueOrdering,
    pub user_limit: Option<UserLimit>,
    /// Application masters may hold this part of the queue.
    pub master_share: Option<f64>,
    /// The queue and all under it may run so many applications at once.
    pub max_running_apps: Option<u32>,
    pub is_preemptable: bool,
    pub starvation: Starvation,
}

/// The order of a queue's applications, and under Fair of its children too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueOrdering {
    Fifo,
    /// The one that holds least memory goes first.
    Fair,
    /// The same, but one that wants more counts as holding less.
    SizeBasedFair,
    /// The one with the least dominant share goes first.
    Drf,
}

/// Capacity's limit on what one user may hold in one queue.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UserLimit {
    /// A user may hold so many times the queue's guarantee. Without it, only the queue's limit binds.
    pub factor: Option<f64>,
    /// Users who want more share the queue evenly, but each may have at least this part of it.
    pub least_share: f64,
}

/// Fair preempts for a queue that has been short for so long. Without a time, it never does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Starvation {
    pub below_minimum_seconds: Option<f64>,
    pub below_fair_share_seconds: Option<f64>,
    /// An application is short of its fair share if it has less than this part of it.
    pub threshold: f64,
}

impl Default for QueueSettings {
    /// Returns settings that limit nothing.
    fn default() -> Self {
        Self {
            weight: 1.0,
            minimum: Share::default(),
            priority: 0,
            ordering: QueueOrdering::Fifo,
            user_limit: None,
            master_share: None,
            max_running_apps: None,
            is_preemptable: true,
            starvation: Starvation {
                below_minimum_seconds: None,
                below_fair_share_seconds: None,
                threshold: 0.5,
            },
        }
    }
}

impl QueueSettings {
    /// Returns the settings that a queue has where Hadoop's files say nothing.
    pub fn shipped(kind: SchedulerKind) -> Self {
        match kind {
            SchedulerKind::Capacity => Self {
                user_limit: Some(UserLimit { factor: Some(1.0), least_share: 1.0 }),
                master_share: Some(0.1),
                ..Self::default()
            },
            SchedulerKind::Fair => {
                Self { ordering: QueueOrdering::Fair, master_share: Some(0.5), ..Self::default() }
            }
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let Starvation { below_minimum_seconds, below_fair_share_seconds, threshold } = self.starvation;
        let limits = [
            ("a queue's weight", Some(self.weight), MAX_FACTOR),
            ("a queue's minimum of memory", Some(self.minimum.memory), 1.0),
            ("a queue's minimum of vcores", Some(self.minimum.vcores), 1.0),
            ("a user limit's factor", self.user_limit.and_then(|limit| limit.factor), MAX_FACTOR),
            ("a user limit's least share", self.user_limit.map(|limit| limit.least_share), 1.0),
            ("a queue's share for masters", self.master_share, 1.0),
            ("the time below a minimum", below_minimum_seconds, MAX_FACTOR),
            ("the time below a fair share", below_fair_share_seconds, MAX_FACTOR),
            ("the threshold of starvation", Some(threshold), 1.0),
        ];
        limits.into_iter().try_for_each(|(field, value, most)| bounds::number(field, value, most))
    }
}

impl SchedulerRules {
    /// Returns the rules that hold where Hadoop's files say nothing.
    pub fn shipped(kind: SchedulerKind) -> Self {
        Self {
            kind,
            counts_vcores: kind == SchedulerKind::Fair,
            apps_per_user: None,
            apps_by_user: BTreeMap::new(),
            preemption: None,
        }
    }

    pub fn max_running_apps(&self, user: &str) -> Option<u32> {
        self.apps_by_user.get(user).copied().or(self.apps_per_user)
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        bounds::number("the number of users with a cap", Some(self.apps_by_user.len() as f64), MAX_USERS)?;
        let Some(preemption) = self.preemption else { return Ok(()) };
        if !(0.1..=bounds::MAX_SECONDS).contains(&preemption.interval_seconds) {
            return Err(Invalid::new("the interval of preemption", "must be at least 0.1 s"));
        }
        bounds::number("the grace before preemption", Some(preemption.grace_seconds), bounds::MAX_SECONDS)?;
        bounds::number("the excess that preemption ignores", Some(preemption.ignored_excess), MAX_FACTOR)?;
        [preemption.most_per_round, preemption.pace, preemption.least_utilisation]
            .into_iter()
            .try_for_each(|share| bounds::number("a share in the rules of preemption", Some(share), 1.0))
    }
}

impl Preemption {
    pub fn shipped(kind: SchedulerKind) -> Self {
        Self {
            interval_seconds: if kind == SchedulerKind::Capacity { 3.0 } else { 0.5 },
            grace_seconds: 15.0,
            most_per_round: 0.1,
            ignored_excess: 0.1,
            pace: 0.2,
            least_utilisation: 0.8,
        }
    }
}
