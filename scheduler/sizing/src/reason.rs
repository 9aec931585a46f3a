//! The reasons why a step of the pipeline moved or held a size. Each has a stable code for programs and
//! a text for people.

use std::fmt;

use yarnwise_domain::Shortage;

use crate::{StepSource, Strain};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SizingReason {
    Covered { peak_mb: u32, is_sample: bool },
    LeastHeap { heap_mb: u32 },
    Worked,
    NoSuccess,
    Unmeasured(Unmeasured),
    Strained(Strain),
    TakenBack(Strain),
    LastRunFailed,
    Killed { memory_mb: u32, shortage: Option<Shortage> },
    VirtualMemory { ratio: f64 },
    NothingToSave { step_mb: u32 },
    Rounded { step_mb: u32, source: StepSource },
    Capped { wanted_mb: u32 },
    Gradual { last_mb: Option<u32> },
}

/// The part of a container whose use a run's log does not show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unmeasured {
    Task,
    Executor,
    Driver,
    Python,
    /// The history does not say whether the job runs Python.
    PerhapsPython,
    Overhead,
    /// A Tez task's log shows only its heap.
    OutsideHeap,
}

impl Unmeasured {
    /// Whether the heap is known all the same.
    pub(crate) fn is_only_outside(self) -> bool {
        matches!(self, Self::Overhead | Self::OutsideHeap)
    }
}

impl SizingReason {
    /// Returns a stable name that programs may rely on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Covered { .. } => "covered",
            Self::LeastHeap { .. } => "least_heap",
            Self::Worked => "worked",
            Self::NoSuccess => "request_stands",
            Self::Unmeasured(lack) if lack.is_only_outside() => "overhead_unmeasured",
            Self::Unmeasured(_) => "unmeasured",
            Self::Strained(_) => "under_strain",
            Self::TakenBack(_) => "strained",
            Self::LastRunFailed => "last_run_failed",
            Self::Killed { .. } => "killed",
            Self::VirtualMemory { .. } => "virtual_memory",
            Self::NothingToSave { .. } => "nothing_to_save",
            Self::Rounded { .. } => "rounded",
            Self::Capped { .. } => "capped",
            Self::Gradual { .. } => "gradual",
        }
    }
}

impl fmt::Display for SizingReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Covered { peak_mb, is_sample } => {
                let caveat = if is_sample { "; its logs have only each task's last sample" } else { "" };
                write!(f, "enough for its highest recent peak, {peak_mb} MiB, with a margin{caveat}")
            }
            Self::LeastHeap { heap_mb } => {
                write!(f, "room for a heap of {heap_mb} MiB, the least for its cores or its sort buffer")
            }
            Self::Worked => f.write_str("no larger, since this size has worked and done it no harm"),
            Self::NoSuccess => f.write_str("the request stands until a run has succeeded and shown its use"),
            Self::Unmeasured(lack) => lack.fmt(f),
            Self::Strained(strain) => write!(f, "no cut, since it {}", symptom(strain)),
            Self::TakenBack(strain) => {
                write!(f, "back to an earlier size, since it {} after a cut", symptom(strain))
            }
            Self::LastRunFailed => f.write_str("no cut, since its last run failed"),
            Self::Killed { memory_mb, shortage } => {
                write!(f, "it was killed for memory at {memory_mb} MiB{}", shortage.map_or("", remedy))
            }
            Self::VirtualMemory { ratio } => {
                write!(
                    f,
                    "room for its virtual memory, which the cluster limits to {ratio} times the container"
                )
            }
            Self::NothingToSave { step_mb } => {
                write!(
                    f,
                    "the request stands, since in steps of {step_mb} MiB a cut would save little or nothing"
                )
            }
            Self::Rounded { step_mb, source } => {
                write!(f, "rounded up to a multiple of {step_mb} MiB, {source}")
            }
            Self::Capped { wanted_mb } => write!(f, "capped at the maximum, though it needs {wanted_mb} MiB"),
            Self::Gradual { last_mb: Some(last_mb) } => {
                write!(f, "as far as it may fall from its last successful run's {last_mb} MiB")
            }
            Self::Gradual { last_mb: None } => {
                f.write_str("it falls only after a successful run at this request")
            }
        }
    }
}

impl fmt::Display for Unmeasured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PROCESS_TREE: &str = "spark.executor.processTreeMetrics.enabled=true";
        match self {
            Self::Task => f.write_str("its memory is not measured"),
            Self::Executor => write!(
                f,
                "its memory is not measured; set spark.eventLog.logStageExecutorMetrics=true, \
                spark.executor.metrics.pollingInterval=1s and {PROCESS_TREE}"
            ),
            Self::Driver => write!(
                f,
                "its memory is not measured; that takes a run of three heartbeats, Spark 3.2 or later, \
                spark.eventLog.logStageExecutorMetrics=true and {PROCESS_TREE}"
            ),
            Self::OutsideHeap => {
                f.write_str("the room outside its heap is kept, since its logs show only the heap")
            }
            Self::Python => write!(f, "the memory of its Python workers is not measured; set {PROCESS_TREE}"),
            Self::PerhapsPython => write!(
                f,
                "only its heap is measured, and its history does not say whether it runs Python; \
                read its event logs again, or set {PROCESS_TREE}"
            ),
            Self::Overhead => {
                write!(f, "its overhead is kept until three runs have measured it, with {PROCESS_TREE}")
            }
        }
    }
}

fn symptom(strain: Strain) -> &'static str {
    match strain {
        Strain::Spill => "spilled to disk",
        Strain::GarbageCollection => "spent much of its time in garbage collection",
        Strain::Slowdown => "ran slower",
        Strain::Failure => "failed",
    }
}

fn remedy(shortage: Shortage) -> &'static str {
    match shortage {
        Shortage::Heap | Shortage::Terminated => ", so it gets more heap",
        Shortage::Container | Shortage::Signal | Shortage::Virtual => {
            ", so it gets more room outside the heap"
        }
        Shortage::Direct => ", so it gets more room for direct buffers",
        Shortage::Python => ", so it gets more room for Python",
        Shortage::OffHeap => ", so it gets more off-heap memory",
    }
}
