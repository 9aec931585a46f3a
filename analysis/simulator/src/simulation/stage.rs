//! A stage's tasks as they wait, run and finish, and the sizes that it has been given.

use std::collections::BTreeMap;

use yarnwise_domain::{Mean, Resources, StageOutcome, StageRequest};

use super::backlog::Backlog;
use super::containers::RunningTask;
use crate::plan::StagePlan;

/// An ask, as the ResourceManager has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Asked {
    pub size: Resources,
    pub count: u32,
}

#[derive(Default)]
pub(super) struct StageTasks {
    pub asked: Asked,
    pub backlog: Backlog,
    /// So many of its tasks have been let into the backlog, are running, and have finished.
    pub released: u32,
    pub running: u32,
    pub finished: u32,
    /// The policy gave these sizes at submission, and last.
    pub first_advice: Option<Resources>,
    pub advice: Option<Resources>,
    /// Kills in an earlier submission set this.
    pub least_memory_mb: u64,
    pub killed_at_mb: Option<u64>,
    pub kills_by_task: BTreeMap<u32, u32>,
    /// Its tasks have spilled this much more than they did in the log.
    pub further_spilled_bytes: u64,
    pub seconds: Mean,
    cpu_seconds: Mean,
    peak_memory_mb: Option<f64>,
}

impl StageTasks {
    pub fn with_least_memory(least_memory_mb: u64) -> Self {
        Self { least_memory_mb, ..Self::default() }
    }

    /// Whether every task that was released has finished.
    pub fn has_caught_up(&self) -> bool {
        self.finished == self.released
    }

    pub fn record(&mut self, task: &RunningTask) {
        self.finished += 1;
        self.seconds.add(task.execution.seconds);
        self.cpu_seconds.add(task.cpu_seconds);
        if task.peak_memory_mb > self.peak_memory_mb {
            self.peak_memory_mb = task.peak_memory_mb;
        }
    }

    /// Returns the policy's size after a kill, or without one what a user would try: twice as much.
    /// There is none if the policy has nothing larger to offer.
    pub fn size_after_kill(&self) -> Option<u64> {
        let Some(killed) = self.killed_at_mb else { return Some(self.least_memory_mb) };
        Some(self.advice.map_or(2 * killed, Resources::memory_mb)).filter(|&larger| larger > killed)
    }

    pub fn outcome(&self, plan: &StagePlan, request: &StageRequest) -> StageOutcome {
        // As in its log, Spark's totals are shared among the executors that it asked for at first.
        let shared = |mean: f64| {
            if plan.has_executors { mean * f64::from(self.finished) / f64::from(request.tasks) } else { mean }
        };
        let logged = plan.logged.as_deref().cloned().unwrap_or_default();
        let killed_at_mb = self.killed_at_mb.map(|mb| mb as u32).max(logged.killed_at_mb);
        StageOutcome {
            task_seconds: self.seconds.value().map(shared),
            cpu_seconds: self.cpu_seconds.value().map(shared),
            peak_memory_mb: self.peak_memory_mb,
            killed_at_mb,
            killed_for: logged.killed_for.filter(|_| killed_at_mb == logged.killed_at_mb),
            advised_mb: self.first_advice.map(|size| size.memory_mb() as u32),
            shuffle_bytes: plan.shuffle_bytes,
            spilled_bytes: logged
                .spilled_bytes
                .map(|bytes| bytes.saturating_add(self.further_spilled_bytes).min(1 << 60)),
            ..logged
        }
    }
}
