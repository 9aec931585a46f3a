//! The order of asks: shortest remaining time first, with ageing, within guarantees and priorities.
//!
//! In each type here the least value goes first, and an earlier field counts for more than a later one.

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

/// What counts for more than a job type's share: how long the job has starved, then its priority, and then whether its
/// user has the floor. They are packed into one number, since a heartbeat compares many.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence(u64);

impl Precedence {
    const IS_NOT_STARVING: u64 = 1 << 63;
    const HAS_FLOOR: u64 = 1;
    /// These bits hold the milliseconds of over 2,000 years.
    const LATEST_TIME: i64 = (1 << 46) - 1;

    pub fn new(urgency: Urgency, job_priority: Option<u32>) -> Self {
        let priority = job_priority.unwrap_or(0);
        let ordinary = Self::IS_NOT_STARVING | u64::from(!priority) << 1;
        Self(match urgency {
            Urgency::StarvingSince(since) => {
                let tie_break = !u16::try_from(priority).unwrap_or(u16::MAX);
                (since.0.clamp(0, Self::LATEST_TIME) as u64) << 17
                    | u64::from(tie_break) << 1
                    | Self::HAS_FLOOR
            }
            Urgency::BelowFloor => ordinary,
            Urgency::Ordinary => ordinary | Self::HAS_FLOOR,
        })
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

impl SortKey {
    #[inline]
    pub fn ask(&self) -> AskId {
        AskId { app: self.app, priority: self.priority }
    }

    /// Returns a number that sorts as a rank does among queues that are owed alike. Only ties need the whole key.
    #[inline]
    pub fn abbreviated(&self, is_borrowing: bool) -> u128 {
        let due = self.due.0.max(0) as u64;
        u128::from(self.precedence.0) << 64 | u128::from(u64::from(is_borrowing) << 63 | due)
    }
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
        self.key.ask()
    }

    /// Returns the part of the rank that is a right, and not a matter of efficiency.
    pub fn entitlement(self) -> impl Ord {
        (self.guarantees_met, self.precedence.0 | Precedence::HAS_FLOOR)
    }
}
