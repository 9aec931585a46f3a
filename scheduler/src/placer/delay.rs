//! Delay scheduling: an ask turns down a poor node for a while, in the hope of a better one.

use yarnwise_domain::{Locality, Timestamp};

use super::tuning::locality::EARNED_SECONDS;
use super::tuning::round::SEARCH_AGAIN_MS;

/// Why an ask might do better to wait, from the slightest reason up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Penalty {
    /// It is nothing worth waiting for.
    Slight,
    Slow,
    /// A mismatch is possible.
    Doubtful,
    /// The tasks whose data is there may all have been given other containers already.
    Mismatch,
    /// The node has more tasks than cores, and more than other nodes have.
    BusyCores,
    Remote(Locality),
    Reprogram,
    /// Its read would queue behind too many others.
    Congested,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Delay {
    /// An ask leaves the room unused for so long.
    pub for_better_seconds: f64,
    /// It lets later asks have the room first for so long.
    pub for_others_seconds: f64,
}

#[derive(Default)]
pub(super) struct DelayScheduling {
    /// Since this time it has been turning room down, less what good grants have earned.
    passed_over: Option<Timestamp>,
    /// At this time a search of many nodes last found only room that it would rather not take.
    declined_at: Option<Timestamp>,
}

impl DelayScheduling {
    pub fn has_waited(&self, seconds: f64, now: Timestamp) -> bool {
        self.passed_over.map_or(0, |since| now - since) >= (1000.0 * seconds) as i64
    }

    pub fn has_just_declined(&self, now: Timestamp) -> bool {
        self.declined_at.is_some_and(|at| now - at <= SEARCH_AGAIN_MS)
    }

    pub fn note_poor_search(&mut self, has_declined: bool, now: Timestamp) {
        self.passed_over.get_or_insert(now);
        self.declined_at = has_declined.then_some(now);
    }

    pub fn search_again(&mut self) {
        self.declined_at = None;
    }

    /// A good grant earns back some of the wait: all of it for an ask with few tasks left, and little
    /// for one with so many that its own nodes would take long over them.
    pub fn note_grant(&mut self, penalty: Option<Penalty>, tasks_left: u32, now: Timestamp) {
        if penalty == Some(Penalty::Reprogram) {
            self.passed_over = None;
        } else if penalty < Some(Penalty::Mismatch) {
            let earned_seconds = EARNED_SECONDS / f64::from(tasks_left.max(1));
            let later = self.passed_over.map(|since| since.plus_seconds(earned_seconds));
            self.passed_over = later.filter(|&since| since < now);
        }
    }
}
