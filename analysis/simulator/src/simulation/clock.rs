//! Simulated time, and what is due when.

use yarnwise_domain::{AppId, ContainerId, NodeId, Timestamp};

use super::timers::Timers;

/// This is longer than any wait that a policy chooses. Once nothing has happened for so long,
/// heartbeats and ticks pause until something does.
const QUIET_MS: i64 = 3_600_000;

/// At one instant, timers fire in this order. None is ever cancelled, so one may outlive its
/// container or application.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    TaskEnds(ContainerId, u32),
    /// An application master or a pool's worker has started.
    ContainerUp(ContainerId),
    MasterHeartbeat(AppId),
    /// The state machine that runs this stage set the timer for itself.
    Master(AppId, u32),
    NodeUp(NodeId),
    /// The number is of the failures that are still to come.
    NodeFails(u32),
    /// The number is the job's index in the workload.
    Arrival(u32),
    Tick,
    Monitor,
    StallCheck,
}

pub(super) struct Clock {
    pub now: Timestamp,
    /// Up to this time some job is known to make progress.
    pub progress_until: Timestamp,
    /// The last timer that did more than keep watch fired at this time.
    last_activity: Timestamp,
    timers: Timers<Timer>,
}

impl Clock {
    pub fn new(start: Timestamp) -> Self {
        Self { now: start, progress_until: start, last_activity: start, timers: Timers::new() }
    }

    pub fn set(&mut self, time: Timestamp, timer: Timer) {
        self.timers.set(time, timer);
    }

    pub fn next_timer(&mut self) -> Option<Timestamp> {
        self.timers.next()
    }

    pub fn pop_due(&mut self) -> Option<Timer> {
        let timer = self.timers.pop_due(self.now)?;
        if !matches!(timer, Timer::Tick | Timer::Monitor | Timer::StallCheck) {
            self.last_activity = self.now;
        }
        Some(timer)
    }

    pub fn note_progress(&mut self) {
        self.progress_until = self.progress_until.max(self.now);
    }

    pub fn is_quiet(&self) -> bool {
        self.now - self.last_activity > QUIET_MS
    }
}
