//! A Spark job's progress. Its executors outlast its tasks, so their ends say nothing of what is left. That comes from
//! the executor-seconds that it has held, and from its speed-up curve.

use yarnwise_domain::{PoolUse, Timestamp};
use yarnwise_model::Speedup;

use super::tuning::speedup::{LEFT_OF_A_KNOWN_JOB, LEFT_OF_A_NEW_JOB};

#[derive(Clone, Copy)]
pub(super) struct Executors {
    speedup: Speedup,
    /// A job that has not run before is taken to keep each executor this long.
    assumed_life_seconds: f64,
    most_wanted: u32,
    /// It has held so many since this time, and has wanted more if `is_waiting`.
    held: u32,
    since: Timestamp,
    is_waiting: bool,
    /// These are integrals over time: of the number held, of its square, and of that number while it waited.
    held_seconds: f64,
    squared_seconds: f64,
    waiting_seconds: f64,
    /// Its start was before this stream's, so the integrals are too low.
    pub is_resumed: bool,
}

/// On `k` executors, the rest of the job takes `work_seconds / k + serial_seconds`.
#[derive(Clone, Copy)]
pub(super) struct WorkLeft {
    pub work_seconds: f64,
    pub serial_seconds: f64,
}

impl Executors {
    pub fn new(speedup: Speedup, assumed_life_seconds: f64, wanted: u32, now: Timestamp) -> Self {
        Self {
            speedup,
            assumed_life_seconds,
            most_wanted: wanted.max(1),
            held: 0,
            since: now,
            is_waiting: false,
            held_seconds: 0.0,
            squared_seconds: 0.0,
            waiting_seconds: 0.0,
            is_resumed: false,
        }
    }

    pub fn least_containers(&self) -> u32 {
        self.speedup.least_containers
    }

    /// From now on it holds so many, and waits for so many more.
    pub fn update(&mut self, now: Timestamp, held: u32, pending: u32) {
        *self = Self { held, is_waiting: pending > 0, ..self.at(now) };
        self.most_wanted = self.most_wanted.max(held.saturating_add(pending));
    }

    fn at(mut self, now: Timestamp) -> Self {
        let held_seconds = f64::from(self.held) * now.seconds_since(self.since).max(0.0);
        self.held_seconds += held_seconds;
        self.squared_seconds += held_seconds * f64::from(self.held);
        self.waiting_seconds += if self.is_waiting { held_seconds } else { 0.0 };
        Self { since: now, ..self }
    }

    fn width(&self) -> f64 {
        if self.held_seconds > 0.0 { self.squared_seconds / self.held_seconds } else { 0.0 }
    }

    pub fn left(&self, now: Timestamp) -> WorkLeft {
        let so_far = self.at(now);
        let (expected, least_share_left) = match self.speedup.work_seconds {
            Some(work) => (work, LEFT_OF_A_KNOWN_JOB),
            None => ((f64::from(self.most_wanted) * self.assumed_life_seconds).max(1.0), LEFT_OF_A_NEW_JOB),
        };
        let done =
            so_far.held_seconds / (1.0 + so_far.width() * self.speedup.serial_seconds(expected) / expected);
        let work_seconds = (expected - done).max(least_share_left * done);
        WorkLeft { work_seconds, serial_seconds: self.speedup.serial_seconds(done + work_seconds) }
    }

    /// Returns the job's time left on `slots` executors, over the speed that one more would add to it. So the job
    /// with the least value is the one whose end that executor hastens most, for its length.
    pub fn marginal_seconds(&self, now: Timestamp, slots: f64) -> f64 {
        let WorkLeft { work_seconds, serial_seconds } = self.left(now);
        let seconds = (work_seconds / slots).max(work_seconds / f64::from(self.most_wanted) + serial_seconds);
        let held = f64::from(self.held);
        // An executor is not taken back. So jobs whose lengths are only guesses share, and do not go one by one.
        let doubt = if self.speedup.work_seconds.is_some() { 1.0 } else { 1.0 + held };
        seconds * doubt * (1.0 + held * serial_seconds / work_seconds).powi(2)
    }

    pub fn usage(&self, now: Timestamp) -> Option<PoolUse> {
        let whole = self.at(now);
        (!self.is_resumed && whole.held_seconds > 0.0).then(|| PoolUse {
            container_seconds: whole.held_seconds as f32,
            width: whole.width() as f32,
            was_held_back: 2.0 * whole.waiting_seconds >= whole.held_seconds,
        })
    }
}
