//! A finished job, with the attempts of its tasks.

use std::sync::Arc;

use crate::bounds::{self, Invalid};
use crate::{Framework, Outcome, Status, Submission, Timestamp, Trace};

/// One job of a cluster's history.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Job {
    pub submission: Submission,
    pub outcome: Outcome,
    /// The application master's request. A job from a table has no master.
    pub master_memory_mb: Option<u32>,
    /// The list is empty where the source has only totals for each stage.
    pub attempts: Vec<Attempt>,
    /// The jobs of one run of a workflow, or of one query, have the same id here. It is empty if that is unknown.
    pub workflow: String,
    /// Only a Spark or Tez log gives a trace.
    pub trace: Option<Box<Trace>>,
}

/// One run of one task.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attempt {
    /// An index into the submission's stages.
    pub stage: u32,
    pub task: u32,
    pub end: AttemptEnd,
    pub start_time: Option<Timestamp>,
    pub finish_time: Option<Timestamp>,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_mb: Option<f64>,
    pub input_bytes: Option<u64>,
    pub host: Option<Arc<str>>,
    pub rack: Option<Arc<str>>,
    /// The hosts that hold the task's input block.
    pub block_hosts: Vec<Arc<str>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AttemptEnd {
    #[default]
    Succeeded,
    Failed,
    OutOfMemory,
    /// Speculation, preemption or the job's end stopped it, which says nothing about the task's needs.
    Killed,
}

impl AttemptEnd {
    pub const ALL: [Self; 4] = [Self::Succeeded, Self::Failed, Self::OutOfMemory, Self::Killed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::OutOfMemory => "out_of_memory",
            Self::Killed => "killed",
        }
    }
}

impl Attempt {
    pub fn seconds(&self) -> Option<f64> {
        Some(self.finish_time?.seconds_since(self.start_time?)).filter(|&seconds| seconds >= 0.0)
    }

    fn validate(&self, stages: usize) -> Result<(), Invalid> {
        bounds::number("an attempt's stage", Some(self.stage), stages as f64 - 1.0)?;
        bounds::time("an attempt's start_time", self.start_time)?;
        bounds::time("an attempt's finish_time", self.finish_time)?;
        bounds::number("an attempt's cpu_seconds", self.cpu_seconds, bounds::MAX_CPU_SECONDS)?;
        bounds::memory("an attempt's peak_memory_mb", self.peak_memory_mb)?;
        bounds::bytes("an attempt's input_bytes", self.input_bytes)
    }
}

impl Job {
    pub fn is_complete(&self) -> bool {
        self.outcome.status != Status::Incomplete
    }

    pub fn has_a_kill(&self) -> bool {
        let is_driver_killed =
            self.outcome.driver.as_ref().is_some_and(|driver| driver.killed_at_mb.is_some());
        is_driver_killed || self.outcome.kills(&self.submission).next().is_some()
    }

    /// Returns whether the attempts are Spark's executors, each of which lived for a part of the job.
    pub fn has_executors(&self) -> bool {
        self.submission.framework == Framework::Spark && !self.attempts.is_empty()
    }

    /// Returns the greatest number of its attempts that ran at once. For Spark those are executors.
    pub fn most_containers(&self) -> u32 {
        let lives = self.attempts.iter().filter_map(|attempt| attempt.start_time.zip(attempt.finish_time));
        let mut changes: Vec<(Timestamp, i64)> =
            lives.flat_map(|(start, finish)| [(start, 1), (finish, -1)]).collect();
        changes.sort_unstable();
        let mut held = 0;
        let mut most = 0;
        for (_, change) in changes {
            held += change;
            most = most.max(held);
        }
        most as u32
    }

    /// Returns the time of one task of each stage, along the graph's longest path.
    pub fn critical_path_seconds(&self) -> Option<f64> {
        let stages = &self.outcome.stages;
        stages.iter().find_map(|stage| stage.task_seconds)?;
        let graph = self.submission.graph().ok()?;
        Some(graph.critical_path(|stage| stages[stage].task_seconds.unwrap_or(0.0)))
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        self.validate_fields()?;
        self.submission.validate_graph().map_err(Invalid::from)
    }

    /// Checks all but the graph of stages.
    pub fn validate_fields(&self) -> Result<(), Invalid> {
        self.submission.validate_fields()?;
        self.outcome.validate(&self.submission)?;
        bounds::memory("master_memory_mb", self.master_memory_mb)?;
        if let Some(trace) = &self.trace {
            trace.validate()?;
        }
        self.attempts.iter().try_for_each(|attempt| attempt.validate(self.submission.stages.len()))
    }
}
