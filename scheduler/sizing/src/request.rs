//! Compares the requests of two runs, to tell an unchanged request from a changed one or from another
//! job's.

use yarnwise_domain::{Framework, StageRequest};

/// Sizes within this factor of each other are the same size.
const SAME_SIZE: f64 = 1.1;
/// Requests this many times apart may be different jobs under one launcher's name.
pub(crate) const OTHER_JOBS_REQUEST: u32 = 2;

/// An owner's request as it was given. A part that it leaves out matches anything.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct RequestedSizes {
    pub memory_mb: Option<u32>,
    pub heap_mb: Option<u32>,
    /// Only an executor's cores are kept, because they set how many tasks share its heap.
    pub cores: Option<u32>,
    pub runs_python: Option<bool>,
    /// The most executors that it allows. This is no size, so requests that differ in it are still alike.
    pub executors: Option<u32>,
}

impl RequestedSizes {
    pub fn of(framework: Framework, request: &StageRequest) -> Self {
        Self {
            memory_mb: request.containers.memory_mb.filter(|&mb| mb > 0),
            heap_mb: request.containers.heap_mb,
            cores: request.containers.vcores.filter(|_| framework == Framework::Spark),
            runs_python: request.containers.runs_python,
            executors: (framework == Framework::Spark).then(|| most_executors(request)),
        }
    }

    /// Every part must match, because an owner who changes one may know something that earlier runs do
    /// not show.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same_size = |size: fn(&Self) -> Option<u32>| {
            size(self)
                .zip(size(other))
                .is_none_or(|(a, b)| f64::from(a.max(b)) <= f64::from(a.min(b)) * SAME_SIZE)
        };
        is_same_size(|request| request.memory_mb)
            && is_same_size(|request| request.heap_mb)
            && is_same_size(|request| Some(request.memory_mb?.saturating_sub(request.heap_mb?)))
            && self.cores.zip(other.cores).is_none_or(|(a, b)| a == b)
            && self.runs_python.zip(other.runs_python).is_none_or(|(a, b)| a == b)
    }

    pub fn is_far_above(&self, other: &Self) -> bool {
        self.memory_mb
            .zip(other.memory_mb)
            .is_some_and(|(own, other)| own >= other.saturating_mul(OTHER_JOBS_REQUEST))
    }
}

/// Returns the most executors that a request lets an application have.
pub(crate) fn most_executors(request: &StageRequest) -> u32 {
    if request.containers.is_dynamic {
        request.containers.max_executors.unwrap_or(u32::MAX)
    } else {
        request.tasks
    }
}
