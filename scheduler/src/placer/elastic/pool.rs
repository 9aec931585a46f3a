//! How many slots a stage should have: more at once, and fewer after a hold.

use yarnwise_domain::{ContainerId, Load, Timestamp};

/// Above what would just keep up with a stream.
const HEADROOM: f64 = 1.1;
/// A stream's backlog should be gone in this long.
const CATCH_UP_SECONDS: f64 = 240.0;
const HOLD_MS: i64 = 60_000;
/// For what it has released to come free, before it releases more.
const GIVE_WAY_MS: i64 = 30_000;

#[derive(Default)]
pub(in crate::placer) struct Pool {
    pub(super) slots: u64,
    /// Since when it has needed less than that, and the most that it has needed since.
    calm: Option<(Timestamp, u64)>,
    gave_way_at: Option<Timestamp>,
    /// What it was last told to have.
    pub(super) containers: Option<u32>,
    /// What its containers have beyond a slot each, less those that wait for successors.
    pub(super) extra_slots: i64,
    pub stateful: Vec<ContainerId>,
}

pub(super) fn slots_needed(load: &Load) -> u64 {
    match load.arrivals_per_s.zip(load.task_seconds) {
        Some((rate, seconds)) => {
            (seconds * (HEADROOM * rate + f64::from(load.backlog) / CATCH_UP_SECONDS)).ceil() as u64
        }
        None => u64::from(load.backlog) + u64::from(load.running),
    }
}

impl Pool {
    pub(super) fn holding(slots: u64) -> Self {
        Self { slots, ..Self::default() }
    }

    pub(super) fn follow(&mut self, needed: u64, have: u64, has_backlog: bool, now: Timestamp) {
        if needed >= self.slots || has_backlog {
            (self.slots, self.calm) = (needed.max(self.slots.min(have)), None);
            return;
        }
        let (since, peak) = self.calm.get_or_insert((now, 0));
        *peak = needed.max(*peak);
        if now - *since >= HOLD_MS {
            (self.slots, self.calm) = (*peak, None);
        }
    }

    pub(super) fn give_way(&mut self, keep: u64, now: Timestamp) {
        if self.gave_way_at.is_none_or(|at| now - at >= GIVE_WAY_MS) {
            (self.slots, self.gave_way_at) = (self.slots.min(keep), Some(now));
        }
    }
}
