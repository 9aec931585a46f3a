//! The record of one run of a stage: its input, container, peaks and any kill, built from a
//! [`StageReport`].

use yarnwise_domain::{Outcome, Shortage, StageOutcome, Status, Submission, Timestamp};

use crate::need::{PEAK_MARGIN, whole_mb};
use crate::request::RequestedSizes;
use crate::strain::{Effort, Fallback};
use crate::{Jvm, JvmContainer};

/// A report on one stage of a job.
#[derive(Clone, Copy)]
pub enum StageReport<'a> {
    Finished(&'a Outcome),
    /// A task was killed for memory in a container of this size, and the job goes on.
    Killed {
        memory_mb: u32,
        shortage: Option<Shortage>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Run {
    /// The job's key. Reports with the same key describe the same run.
    pub job: u64,
    pub finish: Timestamp,
    pub input: InputSize,
    /// The owner's request, which differs from `container` if the job ran on advice.
    pub request: RequestedSizes,
    pub container: JvmContainer,
    pub ending: Ending,
    pub peaks: Peaks,
    pub effort: Effort,
    pub kill: Option<Kill>,
    /// This is set if the run fared worse than earlier runs in larger containers.
    pub fallback: Option<Fallback>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct InputSize {
    pub bytes: Option<u64>,
    pub tasks: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
    Running,
}

/// A run's peak memory use. Each peak is in MiB, or `None` if it was not measured.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Peaks {
    pub container: Option<f32>,
    pub heap: Option<f32>,
    pub outside: Option<f32>,
    pub direct: Option<f32>,
    /// The peak of virtual memory.
    pub mapped: Option<f32>,
    pub spill_free_heap: Option<f32>,
    /// The number of executors that the run could put to use.
    pub executors: Option<u32>,
    /// The log had only each task's last sample.
    pub is_sample: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Kill {
    pub container: JvmContainer,
    pub shortage: Option<Shortage>,
}

impl Run {
    pub fn new(job: &Submission, stage: usize, jvm: &Jvm, report: StageReport) -> Self {
        let request = &job.stages[stage];
        let mut run = Self {
            job: job.key().0,
            finish: job.submit_time,
            input: InputSize::of(job, stage),
            request: jvm.asked,
            container: jvm.request,
            ending: Ending::Running,
            peaks: Peaks::default(),
            effort: Effort::default(),
            kill: None,
            fallback: None,
        };
        match report {
            StageReport::Killed { memory_mb, shortage } => {
                run.container = jvm.resized(memory_mb);
                run.kill = Some(Kill { container: run.container, shortage });
            }
            StageReport::Finished(outcome) => {
                let result = &outcome.stages[stage];
                run.finish = outcome.known_at(job);
                run.ending =
                    if outcome.status == Status::Succeeded { Ending::Succeeded } else { Ending::Failed };
                run.peaks = Peaks::of(result);
                run.effort = Effort::of(jvm, request.tasks, result);
                run.take_sizes(jvm, result, outcome.killed_at_mb(job, stage));
            }
        }
        run
    }

    fn take_sizes(&mut self, jvm: &Jvm, result: &StageOutcome, killed_at_mb: Option<u32>) {
        if let Some(advised_mb) = result.advised_mb {
            self.container = jvm.resized(advised_mb);
            self.container.heap_mb = result.advised_heap_mb.unwrap_or(self.container.heap_mb);
        }
        self.kill = killed_at_mb.map(|memory_mb| Kill {
            container: if memory_mb == self.container.memory_mb {
                self.container
            } else {
                jvm.resized(memory_mb)
            },
            shortage: result.killed_for,
        });
        // A replay retries a killed task in a larger container, and names no shortage. Such a task must
        // have had room for its peak, and so must a task whose size is unknown.
        let was_retried = self.has_succeeded() && self.kill.is_some_and(|kill| kill.shortage.is_none());
        let is_size_unknown = self.request.memory_mb.or(result.advised_mb).is_none();
        let peak = result.peak_memory_mb.filter(|&peak| peak > f64::from(self.container.memory_mb));
        if let Some(peak) = peak
            && (is_size_unknown || was_retried)
        {
            self.container = jvm.resized(whole_mb(peak * PEAK_MARGIN));
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.ending == Ending::Succeeded
    }

    /// Says whether it ran in more than its owner asked for, which only a kill, strain or more input
    /// causes.
    pub fn was_raised(&self) -> bool {
        self.request.memory_mb.is_none_or(|requested_mb| self.container.memory_mb > requested_mb)
    }

    /// Says whether the run is known to have needed more than this size.
    pub fn outgrew(&self, memory_mb: u32) -> bool {
        self.peaks.container > Some(memory_mb as f32)
            || self.kill.is_some_and(|kill| kill.container.memory_mb >= memory_mb)
    }
}

impl InputSize {
    /// A later stage's input is unknown at submission, but grows with the first stage's, which stands
    /// in for it.
    pub fn of(job: &Submission, stage: usize) -> Self {
        let request = &job.stages[stage];
        Self { bytes: request.input_bytes.or(job.stages[0].input_bytes), tasks: request.tasks.max(1) }
    }

    /// Returns this input as a multiple of the other, if both are known.
    pub fn total_over(self, other: Self) -> Option<f64> {
        Some(self.bytes?.max(1) as f64 / other.bytes?.max(1) as f64)
    }

    /// Returns this input per task as a multiple of the other's, if both are known.
    pub fn per_task_over(self, other: Self) -> Option<f64> {
        Some(self.total_over(other)? * f64::from(other.tasks.max(1)) / f64::from(self.tasks.max(1)))
    }
}

impl Peaks {
    fn of(result: &StageOutcome) -> Self {
        let measured = |peak: Option<f64>| peak.filter(|&peak| peak > 0.0).map(|peak| peak as f32);
        Self {
            container: measured(result.peak_memory_mb),
            heap: measured(result.peak_heap_mb),
            outside: measured(result.peak_overhead_mb),
            direct: measured(result.peak_direct_mb),
            mapped: measured(result.peak_virtual_mb),
            spill_free_heap: measured(result.spill_free_heap_mb),
            executors: result.useful_executors,
            is_sample: result.peak_is_sample,
        }
    }

    pub fn each_max(self, other: Self) -> Self {
        let higher = |own: Option<f32>, other: Option<f32>| own.into_iter().chain(other).reduce(f32::max);
        Self {
            container: higher(self.container, other.container),
            heap: higher(self.heap, other.heap),
            outside: higher(self.outside, other.outside),
            direct: higher(self.direct, other.direct),
            mapped: higher(self.mapped, other.mapped),
            spill_free_heap: higher(self.spill_free_heap, other.spill_free_heap),
            executors: self.executors.max(other.executors),
            is_sample: self.is_sample || other.is_sample,
        }
    }
}
