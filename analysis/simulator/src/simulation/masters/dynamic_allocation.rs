//! How many executors a Spark driver wants. Under dynamic allocation it asks for 1, 2, 4 and so on more for
//! every second in which tasks wait, and never for more than its tasks could fill.

use yarnwise_domain::StageRequest;

/// This is `spark.dynamicAllocation.schedulerBacklogTimeout`.
const BACKLOG_MS: i64 = 1000;

pub(super) struct Allocation {
    pub target: u32,
    pub is_dynamic: bool,
    least: u32,
    most: u32,
    step: u32,
    /// The target next grows at this time, if tasks are still waiting.
    pub grows_at: Option<i64>,
    /// The initial executors are wanted until the first stage comes.
    has_had_tasks: bool,
}

impl Allocation {
    pub fn new(request: &StageRequest) -> Self {
        let containers = &request.containers;
        let least = containers.min_executors.unwrap_or(0);
        let most = containers.max_executors.unwrap_or(u32::MAX).max(least).max(1);
        let target = request.tasks.max(1);
        Self {
            target,
            is_dynamic: containers.is_dynamic,
            least,
            most,
            step: 1,
            grows_at: None,
            has_had_tasks: false,
        }
    }

    /// `needed` executors would hold all the tasks that run or wait.
    pub fn review(&mut self, now: i64, needed: u32, has_backlog: bool, held: u32) {
        self.has_had_tasks |= needed > 0;
        if !self.is_dynamic || !self.has_had_tasks {
            return;
        }
        let useful = needed.clamp(self.least, self.most);
        if useful <= self.target || !has_backlog {
            self.target = self.target.min(useful);
            self.step = 1;
            self.grows_at = None;
            return;
        }
        match self.grows_at {
            Some(time) if time <= now => {
                self.target = self.target.max(held).saturating_add(self.step).min(useful);
                self.step = self.step.saturating_mul(2);
                self.grows_at = Some(now + BACKLOG_MS);
            }
            Some(_) => {}
            None => self.grows_at = Some(now + BACKLOG_MS),
        }
    }

    /// Returns whether an executor that has been idle for long enough is given back.
    pub fn lets_go(&mut self, held: u32) -> bool {
        if !self.has_had_tasks {
            self.has_had_tasks = true;
            self.target = self.least;
        }
        held > self.target.max(self.least)
    }
}
