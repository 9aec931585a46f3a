//! Derives a JVM's heap and container from a stage's request, with Spark's or MapReduce's defaults for
//! whatever the request leaves out.

use yarnwise_domain::{ContainerGroup, Framework, StageRequest, Submission};
use yarnwise_hadoop::{java_options, tez};

use crate::request::RequestedSizes;
use crate::{JvmContainer, JvmSizes};

/// MapReduce's `mapreduce.job.heap.memory-mb.ratio`.
const TASK_HEAP_RATIO: f64 = 0.8;
/// Threads, classes and buffers need this much outside even the smallest heap.
const LEAST_TASK_OUTSIDE_MB: u32 = 160;
const LEAST_TASK_HEAP_MB: u32 = 64;
/// Spark's own overhead is a tenth of the heap, and at least this.
const LEAST_OVERHEAD_MB: u32 = 384;
/// Spark refuses a heap under 450 MiB, and an executor's tasks all share one.
const LEAST_HEAP_MB_PER_CORE: u32 = 512;
/// A driver is sampled too seldom to be cut below Spark's default.
const LEAST_DRIVER_HEAP_MB: u32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Jvm {
    /// The container that its owner asks for.
    pub request: JvmContainer,
    /// The request as it was given, without defaults.
    pub(crate) asked: RequestedSizes,
    /// The JVM is a Spark executor or driver, and not a task of MapReduce or Tez.
    pub(crate) is_executor: bool,
    pub(crate) is_driver: bool,
    is_tez: bool,
    pub(crate) runs_python: Option<bool>,
    /// Off-heap or Python memory that the request's sizes imply, without saying which it is.
    unnamed_extras_mb: u32,
    cores: u32,
    sort_buffer_mb: Option<u32>,
}

impl Jvm {
    /// Returns `None` for work that is not known to run in a JVM.
    pub fn of(job: &Submission, stage: usize) -> Option<Self> {
        job.runs_in_jvm(stage).then(|| Self::new(job.framework, &job.stages[stage]))
    }

    pub fn new(framework: Framework, request: &StageRequest) -> Self {
        let is_executor = framework == Framework::Spark;
        let container = if is_executor { requested_executor(request) } else { requested_task(request) };
        let direct_mb = java_options::direct_limit_mb(&request.containers.java_options);
        let has_python_memory = request.containers.python_mb.is_some_and(|mb| mb > 0);
        Self {
            request: JvmContainer { direct_mb, ..container },
            asked: RequestedSizes::of(framework, request),
            is_executor,
            is_driver: is_executor && request.name == StageRequest::DRIVER,
            is_tez: framework.is_tez(),
            runs_python: request.containers.runs_python.or(has_python_memory.then_some(true)),
            unnamed_extras_mb: unnamed_extras_mb(request),
            cores: request.containers.vcores.unwrap_or(1).max(1),
            sort_buffer_mb: request.containers.sort_buffer_mb,
        }
    }

    /// Guesses how a container of another size would be divided, from the request alone.
    pub fn resized(&self, memory_mb: u32) -> JvmContainer {
        let request = self.request;
        let in_proportion = u64::from(request.heap_mb.min(request.memory_mb)) * u64::from(memory_mb)
            / u64::from(request.memory_mb.max(1));
        let heap_mb = if memory_mb == request.memory_mb {
            request.heap_mb
        } else if memory_mb > request.memory_mb {
            request.heap_mb.max(in_proportion as u32)
        } else if self.is_executor {
            // An executor keeps its overhead, unless that would take most of its heap.
            memory_mb.saturating_sub(request.outside_mb()).max(in_proportion as u32 / 2)
        } else {
            request.heap_mb.min(usual_task_heap_mb(memory_mb))
        };
        JvmContainer { memory_mb, heap_mb, ..request }
    }

    /// Returns the smallest heap that works. It must hold the sort buffer with room to spare, and give
    /// each of an executor's cores its part.
    pub fn least_heap_mb(&self) -> u32 {
        let for_sorting = match self.sort_buffer_mb {
            _ if self.is_driver => LEAST_DRIVER_HEAP_MB,
            // In less, Tez would shrink the buffer.
            Some(buffer) if self.is_tez => (f64::from(buffer) / tez::BUFFER_SHARE).ceil() as u32 + 100,
            Some(buffer) => buffer + buffer / 10 + 100,
            None => 0,
        };
        let for_tasks = self.cores.saturating_mul(LEAST_HEAP_MB_PER_CORE);
        for_sorting.max(if self.is_executor { for_tasks } else { LEAST_TASK_HEAP_MB })
    }

    /// A map task whose heap cannot hold its sort buffer fails as it starts.
    pub(crate) fn is_smaller_than_its_sort_buffer(&self) -> bool {
        self.sort_buffer_mb >= Some(self.request.heap_mb)
    }

    /// Returns the memory that a JVM with this heap needs outside it, whatever it runs.
    pub(crate) fn least_outside_mb(&self, heap_mb: u32, extras_mb: u32) -> u32 {
        if self.is_executor {
            extras_mb.saturating_add(self.unnamed_extras_mb + LEAST_OVERHEAD_MB)
        } else {
            LEAST_TASK_OUTSIDE_MB.max(heap_mb / 10)
        }
    }

    /// Returns the settings for a container. They are all `None` if it has no room for a heap that
    /// would work.
    pub fn sizes(&self, container: JvmContainer) -> JvmSizes {
        if container.heap_mb < self.least_heap_mb().min(self.request.heap_mb) {
            return JvmSizes::default();
        }
        JvmSizes {
            heap_mb: Some(container.heap_mb),
            young_mb: self.young_mb(container.heap_mb),
            overhead_mb: self
                .is_executor
                .then(|| container.overhead_mb().saturating_sub(self.unnamed_extras_mb)),
            python_mb: Some(container.python_mb).filter(|&mb| mb > 0),
            off_heap_mb: Some(container.off_heap_mb).filter(|&mb| mb > 0),
            direct_mb: container.direct_mb,
        }
    }

    /// The serial and parallel collectors must fit the sort buffer into the old generation, which
    /// is two thirds of the heap unless they are told otherwise.
    fn young_mb(&self, heap_mb: u32) -> Option<u32> {
        let buffer_mb = self.sort_buffer_mb.filter(|_| heap_mb != self.request.heap_mb && !self.is_tez)?;
        Some(heap_mb.saturating_sub(buffer_mb) / 2).filter(|young_mb| (1..heap_mb / 3).contains(young_mb))
    }
}

/// Returns the heap that leaves a task of this size enough room outside it.
pub(crate) fn usual_task_heap_mb(memory_mb: u32) -> u32 {
    let by_ratio = (f64::from(memory_mb) * TASK_HEAP_RATIO) as u32;
    by_ratio.min(memory_mb.saturating_sub(LEAST_TASK_OUTSIDE_MB)).max(memory_mb.min(LEAST_TASK_HEAP_MB))
}

/// If only one of the container and the heap is given, Hadoop derives the other from it.
fn requested_task(request: &StageRequest) -> JvmContainer {
    let from_heap = request.containers.heap_mb.map(|heap| (f64::from(heap) / TASK_HEAP_RATIO).ceil() as u32);
    let memory_mb = request.containers.memory_mb.or(from_heap).filter(|&mb| mb > 0);
    let memory_mb = memory_mb.unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB);
    let heap_mb =
        request.containers.heap_mb.unwrap_or((f64::from(memory_mb) * TASK_HEAP_RATIO).ceil() as u32);
    JvmContainer { memory_mb, heap_mb, ..JvmContainer::default() }
}

fn requested_executor(request: &StageRequest) -> JvmContainer {
    let python_mb = request.containers.python_mb.unwrap_or(0);
    let off_heap_mb = request.containers.off_heap_mb.unwrap_or(0);
    let extras_mb = python_mb + off_heap_mb;
    let (memory_mb, heap_mb) =
        match (request.containers.memory_mb.filter(|&mb| mb > 0), request.containers.heap_mb) {
            (Some(memory_mb), Some(heap_mb)) => (memory_mb, heap_mb),
            (Some(memory_mb), None) => {
                let jvm_mb = memory_mb.saturating_sub(extras_mb);
                let overhead_mb =
                    request.containers.overhead_mb.unwrap_or(LEAST_OVERHEAD_MB.max(jvm_mb / 11));
                (memory_mb, jvm_mb.saturating_sub(overhead_mb))
            }
            (None, heap_mb) => {
                let heap_mb = heap_mb.filter(|&mb| mb > 0).unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB);
                let overhead_mb =
                    request.containers.overhead_mb.unwrap_or(LEAST_OVERHEAD_MB.max(heap_mb / 10));
                (heap_mb + overhead_mb + extras_mb, heap_mb)
            }
        };
    JvmContainer { memory_mb, heap_mb, python_mb, off_heap_mb, direct_mb: None }
}

fn unnamed_extras_mb(request: &StageRequest) -> u32 {
    let named_mb = request.containers.python_mb.unwrap_or(0) + request.containers.off_heap_mb.unwrap_or(0);
    let parts = request.containers.outside_heap_mb().zip(request.containers.overhead_mb);
    parts.map_or(0, |(outside_mb, overhead_mb)| outside_mb.saturating_sub(overhead_mb + named_mb))
}
