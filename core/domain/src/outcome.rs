//! A job's outcome: how it ended, what each stage used, and which stages were killed for memory.

use crate::bounds::{self, Invalid};
use crate::{Submission, Timestamp};

/// The facts that are known only once a job has ended. No prediction for that job may see them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub start_time: Option<Timestamp>,
    pub finish_time: Option<Timestamp>,
    /// The user's own label for the job's type, or empty.
    pub label: String,
    /// The memory that its containers held, as the ResourceManager counted it. This does not measure use.
    pub allocated_mb_seconds: Option<u64>,
    pub allocated_vcore_seconds: Option<u64>,
    /// There is one outcome for each stage of the submission.
    pub stages: Vec<StageOutcome>,
    /// The memory that a Spark driver used in cluster mode, and whether it was killed for it.
    pub driver: Option<Box<StageOutcome>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StageOutcome {
    /// The mean over successful tasks, as are `cpu_seconds` and `gc_seconds`.
    pub task_seconds: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub gc_seconds: Option<f64>,
    /// The peak memory of the largest task.
    pub peak_memory_mb: Option<f64>,
    /// The peak heap of Spark's executors.
    pub peak_heap_mb: Option<f64>,
    /// Their peak outside the heap, which is known only from the process tree's RSS.
    pub peak_overhead_mb: Option<f64>,
    /// The peak size of Spark's direct buffers.
    pub peak_direct_mb: Option<f64>,
    /// The most that a container's processes mapped.
    pub peak_virtual_mb: Option<f64>,
    /// The heap whose execution and storage memory would just hold what Spark used of them.
    pub spill_free_heap_mb: Option<f64>,
    /// The log had only each task's last sample, so the true peak may be higher.
    pub peak_is_sample: bool,
    /// The largest container in which a task ran out of memory: a lower bound on need.
    pub killed_at_mb: Option<u32>,
    /// The memory that this task was short of, where the logs agree on it.
    pub killed_for: Option<Shortage>,
    /// The first size that yarnwise advised, where the job ran on its advice.
    pub advised_mb: Option<u32>,
    /// The heap that went with that size.
    pub advised_heap_mb: Option<u32>,
    /// The bytes that the whole stage fetched from the stage before.
    pub shuffle_bytes: Option<u64>,
    /// The records spilled to disk for each record put out. Above 1, the sort buffer overflowed.
    pub spill_ratio: Option<f64>,
    /// The bytes that all of Spark's tasks spilled to disk.
    pub spilled_bytes: Option<u64>,
    /// The part of `task_seconds` for which a Spark executor's cores ran tasks.
    pub busy_seconds: Option<f64>,
    /// The number of Spark executors beyond which more would have shortened the run by under 5%.
    pub useful_executors: Option<u32>,
    /// What the scheduler saw of Spark's executors. No log has this.
    pub pool: Option<PoolUse>,
}

/// How long a pool's containers were held, and how many at once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PoolUse {
    pub container_seconds: f32,
    /// The mean number of containers, with each moment weighted by that number.
    pub width: f32,
    /// For most of that time it wanted more, so the cluster set its width, and its input did not.
    pub was_held_back: bool,
}

/// The memory for want of which a task or a container died.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    Heap,
    /// The NodeManager found the container's processes above its physical limit.
    Container,
    /// The container got an unexplained SIGKILL, which is how a cgroup enforces that limit.
    Signal,
    /// A Spark executor got a SIGTERM, which it sends itself when its heap is full.
    Terminated,
    Virtual,
    /// The JVM reached its limit on direct buffers.
    Direct,
    Python,
    OffHeap,
}

impl Shortage {
    pub const ALL: [Self; 8] = [
        Self::Heap,
        Self::Container,
        Self::Signal,
        Self::Terminated,
        Self::Virtual,
        Self::Direct,
        Self::Python,
        Self::OffHeap,
    ];

    /// Returns whether a signal is the only evidence of the shortage.
    pub fn is_suspected(self) -> bool {
        matches!(self, Self::Signal | Self::Terminated)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Container => "container",
            Self::Signal => "signal",
            Self::Terminated => "terminated",
            Self::Virtual => "virtual",
            Self::Direct => "direct",
            Self::Python => "python",
            Self::OffHeap => "off_heap",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Succeeded,
    Failed,
    OutOfMemory,
    Killed,
    Incomplete,
}

impl Status {
    pub const ALL: [Self; 5] =
        [Self::Succeeded, Self::Failed, Self::OutOfMemory, Self::Killed, Self::Incomplete];

    /// A job that someone stopped has not failed.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::OutOfMemory)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::OutOfMemory => "out_of_memory",
            Self::Killed => "killed",
            Self::Incomplete => "incomplete",
        }
    }
}

impl Outcome {
    /// Returns when the outcome became known, which is never before the submission. Without a finish
    /// time, it is just after the last time that is known.
    pub fn known_at(&self, submission: &Submission) -> Timestamp {
        let began = self.start_time.unwrap_or_default().max(submission.submit_time);
        self.finish_time.unwrap_or(began + 1).max(submission.submit_time)
    }

    /// Returns the size at which a stage was killed for memory. If only the job's status shows a kill,
    /// it is put down to the last stage that ran, in the container that it had.
    pub fn killed_at_mb(&self, submission: &Submission, stage: usize) -> Option<u32> {
        let result = &self.stages[stage];
        if self.status != Status::OutOfMemory || self.stages.iter().any(|stage| stage.killed_at_mb.is_some())
        {
            return result.killed_at_mb;
        }
        let ran = |stage: &StageOutcome| stage.peak_memory_mb.or(stage.task_seconds).is_some();
        let peak = result.peak_memory_mb.map(|peak| peak as u32);
        let size = result.advised_mb.or(submission.stages[stage].containers.memory_mb).or(peak);
        let last_to_run = self.stages.iter().rposition(ran).unwrap_or(0);
        size.filter(|_| stage == last_to_run)
    }

    /// Returns each stage that was killed for memory, with the size that it had and what it was short of.
    pub fn kills<'a>(
        &'a self,
        job: &'a Submission,
    ) -> impl Iterator<Item = (usize, u32, Option<Shortage>)> + 'a {
        let stages = self.stages.iter().enumerate();
        stages.filter_map(|(stage, result)| Some((stage, self.killed_at_mb(job, stage)?, result.killed_for)))
    }

    /// Returns the job as its driver, the size at which that was killed for memory, and what it was short of.
    pub fn driver_kill(&self, job: &Submission) -> Option<(Submission, u32, Option<Shortage>)> {
        let result = self.driver.as_ref()?;
        let memory_mb = result.killed_at_mb?;
        Some((job.of_driver()?, memory_mb, result.killed_for))
    }

    /// Returns the outcome that goes with [`Submission::of_driver`].
    pub fn of_driver(&self) -> Self {
        // The status must not pass an executor's kill off as the driver's.
        let status = if self.status == Status::OutOfMemory { Status::Failed } else { self.status };
        let driver = self.driver.as_deref().cloned().unwrap_or_default();
        Self { status, stages: vec![driver], driver: None, ..self.clone() }
    }

    pub fn validate(&self, submission: &Submission) -> Result<(), Invalid> {
        if self.stages.len() != submission.stages.len() {
            let (reported, submitted) = (self.stages.len(), submission.stages.len());
            return Err(Invalid::new(
                "the outcome",
                format!("has {reported} stages, and the job {submitted}"),
            ));
        }
        self.validate_values()
    }

    pub(crate) fn validate_values(&self) -> Result<(), Invalid> {
        bounds::time("start_time", self.start_time)?;
        bounds::time("finish_time", self.finish_time)?;
        bounds::bytes("allocated_mb_seconds", self.allocated_mb_seconds)?;
        bounds::bytes("allocated_vcore_seconds", self.allocated_vcore_seconds)?;
        bounds::text("job_type", &self.label)?;
        self.stages.iter().chain(self.driver.as_deref()).try_for_each(StageOutcome::validate)
    }
}

impl StageOutcome {
    /// Returns the cores that a task kept busy, on average.
    pub fn cores(&self) -> Option<f64> {
        Some(self.cpu_seconds? / self.task_seconds.filter(|&seconds| seconds >= 1e-3)?)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::number("task_seconds", self.task_seconds, bounds::MAX_SECONDS)?;
        bounds::number("cpu_seconds", self.cpu_seconds, bounds::MAX_CPU_SECONDS)?;
        bounds::number("gc_seconds", self.gc_seconds, bounds::MAX_CPU_SECONDS)?;
        bounds::memory("peak_memory_mb", self.peak_memory_mb)?;
        bounds::memory("peak_heap_mb", self.peak_heap_mb)?;
        bounds::memory("peak_overhead_mb", self.peak_overhead_mb)?;
        bounds::memory("peak_direct_mb", self.peak_direct_mb)?;
        bounds::number("peak_virtual_mb", self.peak_virtual_mb, bounds::MAX_BYTES)?;
        bounds::memory("spill_free_heap_mb", self.spill_free_heap_mb)?;
        bounds::memory("advised_heap_mb", self.advised_heap_mb)?;
        bounds::bytes("spilled_bytes", self.spilled_bytes)?;
        bounds::number("busy_seconds", self.busy_seconds, bounds::MAX_CPU_SECONDS)?;
        bounds::number("useful_executors", self.useful_executors, bounds::MAX_TASKS)?;
        bounds::memory("killed_at_mb", self.killed_at_mb)?;
        bounds::memory("advised_mb", self.advised_mb)?;
        if self.advised_mb == Some(0) {
            return Err(Invalid::new("advised_mb", "is 0; leave it out for a job that ran as requested"));
        }
        bounds::bytes("shuffle_bytes", self.shuffle_bytes)?;
        bounds::number("spill_ratio", self.spill_ratio, bounds::MAX_BYTES)
    }
}
