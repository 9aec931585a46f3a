//! One submission of a job, from its master's point of view.

use std::collections::{BTreeMap, BTreeSet};

use yarnwise_domain::{ContainerId, Mean, Outcome, Resources, Role, StageOutcome, Status, Timestamp};

use super::backlog::Backlog;
use crate::Usage;
use crate::workload::{JobPlan, TaskSpec};

pub(super) struct Application {
    pub job: u32,
    pub stages: Vec<Stage>,
    /// `Master` until that has started, and then the stage that is running.
    pub role: Role,
    pub backlog: Backlog,
    pub unfinished_tasks: u32,
    pub kills_by_task: BTreeMap<u32, u32>,
    /// As the ResourceManager has it: the size, and how many more.
    pub asked: Option<(Resources, u32)>,
    pub containers: BTreeSet<ContainerId>,
    /// Granted, and waiting for the master's next heartbeat.
    pub uncollected: Vec<ContainerId>,
    /// Once its master is up.
    pub started: Option<Timestamp>,
    pub is_heartbeat_due: bool,
    /// Its finished tasks' part of the totals and of the schedule, which is lost if it fails.
    pub usage: Usage,
    pub finished_attempts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Stage {
    /// What the policy said at submission, and last.
    pub first_advice: Option<Resources>,
    pub advice: Option<Resources>,
    /// Set by kills, in this submission or an earlier one.
    pub least_memory_mb: u64,
    pub killed_at_mb: Option<u64>,
    seconds: Mean,
    cpu_seconds: Mean,
    peak_memory_mb: Option<f64>,
}

impl Stage {
    pub fn record(&mut self, task: &TaskSpec, seconds: f64) {
        self.seconds.add(seconds);
        self.cpu_seconds.add(task.cpu_seconds);
        self.peak_memory_mb = self.peak_memory_mb.into_iter().chain(task.peak_memory_mb).reduce(f64::max);
    }

    /// The policy's size after a kill, or without one what a user would try: twice as much. `None`
    /// if the policy has nothing larger to offer.
    pub fn size_after_kill(&self) -> Option<u64> {
        let Some(killed) = self.killed_at_mb else { return Some(self.least_memory_mb) };
        Some(self.advice.map_or(2 * killed, Resources::memory_mb)).filter(|&larger| larger > killed)
    }
}

impl Application {
    pub fn new(job: u32, least_memory_mb: impl Iterator<Item = u64>) -> Self {
        Self {
            job,
            stages: least_memory_mb
                .map(|least_memory_mb| Stage { least_memory_mb, ..Stage::default() })
                .collect(),
            role: Role::Master,
            backlog: Backlog::default(),
            unfinished_tasks: 0,
            kills_by_task: BTreeMap::new(),
            asked: None,
            containers: BTreeSet::new(),
            uncollected: Vec::new(),
            started: None,
            is_heartbeat_due: false,
            usage: Usage::default(),
            finished_attempts: Vec::new(),
        }
    }

    pub fn priority(&self) -> u32 {
        match self.role {
            Role::Master => 0,
            Role::Stage(stage) => stage + 1,
        }
    }

    pub fn outcome(&self, plan: &JobPlan, status: Status, now: Timestamp) -> Outcome {
        let stages = self.stages.iter().zip(&plan.stages).map(|(stage, plan)| StageOutcome {
            task_seconds: stage.seconds.value(),
            cpu_seconds: stage.cpu_seconds.value(),
            peak_memory_mb: stage.peak_memory_mb,
            killed_at_mb: stage.killed_at_mb.map(|mb| mb as u32),
            advised_mb: stage.first_advice.map(|size| size.memory_mb() as u32),
            shuffle_bytes: plan.shuffle_bytes,
            ..StageOutcome::default()
        });
        Outcome {
            status,
            start_time: self.started,
            finish_time: Some(now),
            label: plan.label.clone(),
            stages: stages.collect(),
        }
    }
}
