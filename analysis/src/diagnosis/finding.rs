//! A finding: a fault, the figures that show it, its cost, and the settings that mend it.

use yarnwise_domain::{Framework, Shortage, StageRequest};
use yarnwise_hadoop::java_options;
use yarnwise_sizing::properties::{self, Property, Sizes};

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub evidence: Evidence,
    /// The stage in which the fault is worst, if it belongs to one.
    pub stage: Option<String>,
    /// The job would have ended about this much sooner without the fault.
    pub seconds: f64,
    /// Its containers would have held about this much less.
    pub gb_hours: f64,
    /// There are none where only a change to the job or the cluster would help.
    pub settings: Vec<Property>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evidence {
    /// `data_ratio` is the bytes that the longest task read over those that the median task did.
    Skew {
        longest_seconds: f64,
        median_seconds: f64,
        data_ratio: Option<f64>,
    },
    Spill {
        bytes: u64,
        stages: usize,
    },
    GarbageCollection {
        share: f64,
    },
    /// With `useful` set, that many would do. Otherwise they are needed at times, and idle between.
    IdleExecutors {
        held: u32,
        busy_share: f64,
        useful: Option<u32>,
    },
    TooFewPartitions {
        tasks: u64,
        bytes_each: u64,
        slots: u64,
        reads_files: bool,
    },
    TooManyPartitions {
        tasks: u64,
        bytes_each: u64,
        median_seconds: f64,
    },
    Retries {
        attempts: u64,
        task_seconds: f64,
    },
    LostContainers {
        containers: usize,
        attempts: u64,
    },
    OutOfMemory {
        memory_mb: u32,
        shortage: Option<Shortage>,
    },
    QueueWait {
        share: f64,
    },
    DriverTime {
        share: f64,
    },
    Slower {
        seconds: f64,
        usual_seconds: f64,
    },
}

impl Evidence {
    /// The longest task is put down to its data if it read this many times the median's.
    pub const SKEWED_DATA: f64 = 2.0;

    /// Says whether the two remedies are alternatives. Widening a stage puts idle executors to work, and
    /// cutting them too would undo that gain.
    pub fn rivals(&self, other: &Self) -> bool {
        let is_cut = |evidence: &Self| matches!(evidence, Self::IdleExecutors { useful: Some(_), .. });
        let widens = |evidence: &Self| matches!(evidence, Self::TooFewPartitions { .. } | Self::Skew { .. });
        is_cut(self) && widens(other) || widens(self) && is_cut(other)
    }

    /// Returns a stable name that programs may rely on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Skew { .. } => "skew",
            Self::Spill { .. } => "spill",
            Self::GarbageCollection { .. } => "gc",
            Self::IdleExecutors { .. } => "idle_executors",
            Self::TooFewPartitions { .. } => "too_few_partitions",
            Self::TooManyPartitions { .. } => "too_many_partitions",
            Self::Retries { .. } => "retries",
            Self::LostContainers { .. } => "lost_executors",
            Self::OutOfMemory { .. } => "out_of_memory",
            Self::QueueWait { .. } => "queue_wait",
            Self::DriverTime { .. } => "driver_time",
            Self::Slower { .. } => "slower_than_usual",
        }
    }
}

pub(super) fn setting(key: &str, value: impl ToString) -> Property {
    (key.to_owned(), value.to_string())
}

/// Returns none if the settings would replace JVM options that cannot be shown.
pub(super) fn settings_for_sizes(
    framework: Framework,
    request: &StageRequest,
    sizes: &Sizes,
) -> Vec<Property> {
    let (options, has_others) = java_options::printable(&request.containers.java_options);
    let settings = properties::of_stage(framework, request, sizes, &options);
    if has_others && settings.iter().any(properties::sets_java_options) { Vec::new() } else { settings }
}
