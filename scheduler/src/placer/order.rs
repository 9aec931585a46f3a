//! The order of asks: shortest remaining time first, with ageing, within guarantees and priorities.
//!
//! In each type here the least value goes first, and an earlier field counts for more than a later one.

use std::cmp::Reverse;

use yarnwise_cluster::QueueId;
use yarnwise_domain::{AppId, Timestamp};

/// An application names each of its asks by a priority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct AskId {
    pub app: AppId,
    pub priority: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobTypeId(pub usize);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Urgency {
    StarvingSince(Timestamp),
    /// Its user holds less than the floor that every user is due.
    BelowFloor,
    #[default]
    Ordinary,
}

/// These count for more than a job type's share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence {
    /// An application that is not starving has the end of time here.
    starving_since: Timestamp,
    job_priority: Reverse<u32>,
    has_floor: bool,
}

impl Precedence {
    pub fn new(urgency: Urgency, job_priority: Option<u32>) -> Self {
        let starving_since = match urgency {
            Urgency::StarvingSince(since) => since,
            Urgency::BelowFloor | Urgency::Ordinary => Timestamp(i64::MAX),
        };
        Self {
            starving_since,
            job_priority: Reverse(job_priority.unwrap_or(0)),
            has_floor: urgency != Urgency::BelowFloor,
        }
    }
}

/// This part of an ask's place changes only when its own application does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey {
    pub precedence: Precedence,
    /// The time of submission, plus a multiple of the time that the job has left.
    pub due: Timestamp,
    pub app: AppId,
    /// Of one application's asks, the one with the longest path still to run is number 0.
    pub branch: u32,
    /// This is the ask's own priority, which names it. The job's is in `precedence`.
    pub priority: u32,
}

/// An ask's place among all that wait. It also depends on what its queue and its job type hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// This is `Ledger::guarantees_met`, by which fairness descends the tree of queues.
    pub guarantees_met: u64,
    pub precedence: Precedence,
    /// Its job type holds its share of the cluster, or more.
    pub is_borrowing: bool,
    pub key: SortKey,
    pub queue: QueueId,
    pub job_type: JobTypeId,
}

impl Rank {
    pub fn ask(self) -> AskId {
        AskId { app: self.key.app, priority: self.key.priority }
    }

    /// Returns the part of the rank that is a right, and not a matter of efficiency.
    pub fn entitlement(self) -> impl Ord {
        (self.guarantees_met, Precedence { has_floor: true, ..self.precedence })
    }
}
