//! What ran inside a job whose containers each run many tasks, as Spark's and Tez's do.

use crate::bounds::{self, Invalid};
use crate::{TaskTimes, Timestamp};

/// A job's stages as they ran. Spark finds its stages only as it runs, so no prediction sees them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    /// A parent comes before its children, and Spark's stages are in order of starting.
    pub stages: Vec<ExecutedStage>,
    /// Some stages are missing, because the log had a gap or more than `MAX_STAGES` of them.
    pub is_partial: bool,
    /// The number of tasks that one container runs at once.
    pub slots: Option<u32>,
    /// The time from asking for a container until it could run a task.
    pub startup_seconds: Option<f64>,
    /// The application gives back a container that has been idle for this long.
    pub idle_timeout_seconds: Option<f64>,
    /// Spark's adaptive execution was on, so it merged small partitions by itself.
    pub is_adaptive: Option<bool>,
    /// Spark SQL cuts a shuffle into so many partitions, unless the job's code says otherwise. A job whose
    /// shuffles are not SQL's has none.
    pub shuffle_partitions: Option<u32>,
    /// The job aims to give each task so many bytes: of a file in Spark SQL, and of a shuffle in Hive.
    pub partition_bytes: Option<u64>,
    pub spark_major_version: Option<u32>,
    /// Spark's executors held cached data, which dynamic allocation does not give up by default.
    pub has_cache: Option<bool>,
    /// The mean number of running tasks in each of some equal parts of the job's run.
    pub busy_slots: Vec<f32>,
}

/// One run of a Spark stage or a Tez vertex. Amounts are totals over its successful tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ExecutedStage {
    pub name: String,
    /// These are indices of earlier stages in the trace.
    pub parents: Vec<u32>,
    /// Its tasks were free to run from this time.
    pub start_time: Timestamp,
    pub first_task_time: Timestamp,
    pub finish_time: Timestamp,
    pub times: TaskTimes,
    pub cpu_seconds: Option<f64>,
    pub gc_seconds: Option<f64>,
    /// The part of the tasks' time that went into launching them and fetching their results.
    pub overhead_seconds: Option<f64>,
    pub input_bytes: Option<u64>,
    pub shuffle_read_bytes: Option<u64>,
    pub shuffle_write_bytes: Option<u64>,
    /// The bytes that tasks wrote to disk for lack of memory.
    pub spilled_bytes: Option<u64>,
    /// The memory that a mean task needs for sorting and hashing, if it is not to spill.
    pub working_bytes: Option<u64>,
    /// The bytes that the longest task read, and those that the median task did.
    pub longest_task_bytes: Option<u64>,
    pub median_task_bytes: Option<u64>,
    /// The attempts that failed by themselves, and the time that they had run.
    pub failed_attempts: u32,
    pub failed_seconds: f64,
    /// The attempts that were lost with a container or its output, and the time that they had run.
    pub lost_attempts: u32,
    pub lost_seconds: f64,
}

impl Trace {
    pub const MAX_STAGES: usize = 10_000;

    /// Whether it has all of the job's work, so that the job can be replayed from it.
    pub fn is_whole(&self) -> bool {
        !self.is_partial && !self.stages.is_empty()
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        bounds::number("slots", self.slots, bounds::MAX_VCORES)?;
        bounds::number("startup_seconds", self.startup_seconds, bounds::MAX_SECONDS)?;
        bounds::number("idle_timeout_seconds", self.idle_timeout_seconds, bounds::MAX_SECONDS)?;
        for &slots in &self.busy_slots {
            bounds::number("busy_slots", Some(slots), bounds::MAX_BYTES)?;
        }
        for (index, stage) in (0..).zip(&self.stages) {
            if stage.parents.iter().any(|&parent| parent >= index) {
                return Err(Invalid::new("parents", "of an executed stage must come before it"));
            }
            stage.validate()?;
        }
        Ok(())
    }
}

impl ExecutedStage {
    /// Returns the bytes that its tasks read, from storage and from other stages.
    pub fn read_bytes(&self) -> Option<u64> {
        self.input_bytes.into_iter().chain(self.shuffle_read_bytes).reduce(u64::saturating_add)
    }

    fn validate(&self) -> Result<(), Invalid> {
        bounds::text("a stage's name", &self.name)?;
        for time in [self.start_time, self.first_task_time, self.finish_time] {
            time.check("a stage's time")?;
        }
        bounds::number("a stage's tasks", Some(self.times.tasks() as f64), bounds::MAX_TASKS)?;
        for batch in self.times.batches() {
            bounds::number("a task's time", Some(batch.seconds), bounds::MAX_SECONDS)?;
        }
        let wasted = [self.failed_seconds, self.lost_seconds].map(Some);
        for seconds in [self.cpu_seconds, self.gc_seconds, self.overhead_seconds].into_iter().chain(wasted) {
            bounds::number("a stage's seconds", seconds, bounds::MAX_BYTES)?;
        }
        Ok(())
    }
}
