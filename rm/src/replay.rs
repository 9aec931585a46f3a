//! What a replay leaves behind.

use yarnwise_domain::{Locality, NodeId, Resources, Timestamp};

use crate::workload::TaskSpec;

#[derive(Debug, Default, PartialEq)]
pub struct Replay {
    /// The first submission.
    pub start: Timestamp,
    pub end: Timestamp,
    /// In the workload's order.
    pub jobs: Vec<JobRecord>,
    pub usage: Usage,
    /// In order of starting. Empty unless asked for.
    pub attempts: Vec<AttemptRecord>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct JobRecord {
    pub fate: Fate,
    /// From submission to the end, over all resubmissions.
    pub seconds: f64,
    /// On a cluster with room for everything, and no delays.
    pub ideal_seconds: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Finished,
    /// It asked for a container that no node can grant.
    Refused,
    /// It was killed for memory in the largest container there is.
    OutOfMemory,
    /// It was stopped to end a deadlock.
    Stalled,
}

/// Use counts finished tasks only, and is `None` where the logs never measured it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub cpu_seconds: Option<f64>,
    /// Each task's peak, for as long as it ran.
    pub used_mb_seconds: Option<f64>,
    /// By every container, application masters and killed attempts included.
    pub held_mb_seconds: f64,
    pub tasks: u64,
    pub tasks_with_blocks: u64,
    pub node_local_tasks: u64,
    pub memory_kills: u64,
}

impl Usage {
    pub(crate) fn add_task(&mut self, task: &TaskSpec, seconds: f64, locality: Option<Locality>) {
        self.add(Self {
            cpu_seconds: task.cpu_seconds,
            used_mb_seconds: task.peak_memory_mb.map(|peak| peak * seconds),
            tasks: 1,
            tasks_with_blocks: locality.is_some().into(),
            node_local_tasks: (locality == Some(Locality::Node)).into(),
            ..Self::default()
        });
    }

    pub(crate) fn add(&mut self, other: Self) {
        let sum = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        self.cpu_seconds = sum(self.cpu_seconds, other.cpu_seconds);
        self.used_mb_seconds = sum(self.used_mb_seconds, other.used_mb_seconds);
        self.held_mb_seconds += other.held_mb_seconds;
        self.tasks += other.tasks;
        self.tasks_with_blocks += other.tasks_with_blocks;
        self.node_local_tasks += other.node_local_tasks;
        self.memory_kills += other.memory_kills;
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AttemptRecord {
    pub job: u32,
    pub stage: u32,
    pub task: u32,
    pub node: NodeId,
    pub start: Timestamp,
    pub end: Timestamp,
    pub size: Resources,
    /// `None` for a task that reads no block.
    pub locality: Option<Locality>,
    pub outcome: AttemptOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AttemptOutcome {
    Finished,
    OutOfMemory,
    /// Its job failed, so the work had to be done again.
    Lost,
}

impl AttemptOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::OutOfMemory => "out_of_memory",
            Self::Lost => "lost",
        }
    }
}
