//! The plans of jobs whose containers each run many tasks: Spark applications and Tez DAGs.

use yarnwise_domain::{Framework, Job, Trace};
use yarnwise_hadoop::{spark, tez};
use yarnwise_scaling::TaskGraph;

/// A container takes this long to start, where the log does not show it.
const USUAL_STARTUP_SECONDS: f64 = 2.0;
/// Spilled data is written and read back at the rate of an ordinary disk.
const DISK_MB_PER_SECOND: f64 = 100.0;
const BYTES_PER_MB: f64 = (1 << 20) as f64;
const MOST_SLOTS: u32 = 1024;
/// The sizing of a JVM leaves this much over the measured memory outside its heap, and at least Spark's minimum.
const OUTSIDE_MARGIN: f64 = 1.2;
const LEAST_OUTSIDE_MB: f64 = 384.0;

#[derive(Debug)]
pub(crate) struct PoolPlan {
    pub graph: TaskGraph,
    pub startup_seconds: f64,
    /// A Spark application without one keeps its executors, and a Tez DAG without one reuses no container.
    pub idle_timeout_seconds: Option<f64>,
    /// The part of a task's time that is computing, for each stage of the graph.
    pub computing: Vec<f64>,
    /// The job's time with room for every container that it would ask for.
    pub ideal_seconds: f64,
    memory: Option<TaskMemory>,
}

/// What is needed to tell how much a task would spill in a container of another size.
#[derive(Debug)]
struct TaskMemory {
    /// Tez sorts in a buffer of this size, and Spark in a share of its heap.
    sort_buffer_mb: Option<u32>,
    logged_mb: u32,
    logged_heap_mb: u32,
    /// A smaller container still needs this much outside its heap.
    least_outside_mb: u32,
    /// The memory that a task needs so as not to spill, for each stage of the graph.
    working_mb: Vec<f64>,
}

impl PoolPlan {
    pub fn of(job: &Job) -> Option<Self> {
        let trace = job.trace.as_ref()?;
        let mut graph = TaskGraph::of(job, trace).filter(|graph| graph.tasks() > 0)?;
        graph.slots = graph.slots.min(MOST_SLOTS);
        let request = &job.submission.stages[0];
        let most_containers = match job.submission.framework {
            Framework::Spark if request.containers.is_dynamic => request.containers.max_executors,
            Framework::Spark => Some(request.tasks),
            _ if graph.stages.len() == job.submission.stages.len() => None,
            _ => return None,
        };
        let computing = trace.stages.iter().map(|stage| {
            let share = stage.cpu_seconds.map(|cpu| cpu / stage.times.total_seconds().max(1e-3));
            share.unwrap_or(1.0).min(1.0)
        });
        Some(Self {
            ideal_seconds: most_containers
                .map_or_else(|| graph.shortest_seconds(), |most| graph.seconds_on(most)),
            graph,
            startup_seconds: trace.startup_seconds.unwrap_or(USUAL_STARTUP_SECONDS),
            idle_timeout_seconds: trace.idle_timeout_seconds,
            computing: computing.collect(),
            memory: TaskMemory::of(job, trace),
        })
    }

    /// Returns the MiB that a task of this stage would spill in a container of this size, beyond what it
    /// spilled in the log. That is negative where a larger container would spill less.
    pub fn further_spill_mb(&self, stage: usize, memory_mb: u32) -> f64 {
        let Some(memory) = &self.memory else { return 0.0 };
        let logged_outside_mb = memory.logged_mb.saturating_sub(memory.logged_heap_mb);
        let heap_mb = if memory_mb >= memory.logged_mb {
            memory.logged_heap_mb + (memory_mb - memory.logged_mb)
        } else {
            memory_mb
                .saturating_sub(memory.least_outside_mb.min(logged_outside_mb))
                .min(memory.logged_heap_mb)
        };
        let spill_mb = |heap_mb: u32| {
            let room_mb = match memory.sort_buffer_mb {
                Some(buffer_mb) => (tez::BUFFER_SHARE * f64::from(heap_mb)).min(buffer_mb.into()),
                None => spark::task_memory_mb(heap_mb, self.graph.slots),
            };
            (memory.working_mb[stage] - room_mb).max(0.0)
        };
        spill_mb(heap_mb) - spill_mb(memory.logged_heap_mb)
    }
}

/// Returns a task's time once it spills so much more or less. Spilling is at most half of a logged task's time.
pub(crate) fn with_spill(seconds: f64, further_spill_mb: f64) -> f64 {
    (seconds + 2.0 * further_spill_mb / DISK_MB_PER_SECOND).max(seconds / 2.0)
}

pub(crate) fn spilled_bytes(further_spill_mb: f64) -> u64 {
    (further_spill_mb.max(0.0) * BYTES_PER_MB) as u64
}

impl TaskMemory {
    fn of(job: &Job, trace: &Trace) -> Option<Self> {
        let containers = &job.submission.stages[0].containers;
        let result = &job.outcome.stages[0];
        let measured_outside_mb =
            result.peak_overhead_mb.map(|peak| (OUTSIDE_MARGIN * peak).max(LEAST_OUTSIDE_MB));
        let working = trace.stages.iter().map(|stage| stage.working_bytes.unwrap_or(0) as f64 / BYTES_PER_MB);
        Some(Self {
            sort_buffer_mb: containers.sort_buffer_mb,
            logged_mb: result.advised_mb.or(containers.memory_mb)?,
            logged_heap_mb: result.advised_heap_mb.or(containers.heap_mb)?,
            least_outside_mb: measured_outside_mb.map_or(u32::MAX, |mb| mb as u32),
            working_mb: working.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_costs_time_once_a_tasks_share_of_the_heap_is_below_what_it_sorts() {
        let graph = TaskGraph {
            stages: Vec::new(),
            slots: 2,
            first_container_seconds: 0.0,
            closing_seconds: 0.0,
            queued_seconds: 0.0,
        };
        let memory = TaskMemory {
            sort_buffer_mb: None,
            logged_mb: 8684,
            logged_heap_mb: 8300,
            least_outside_mb: 384,
            working_mb: vec![1200.0, 3000.0],
        };
        let plan = PoolPlan {
            graph,
            startup_seconds: 0.0,
            idle_timeout_seconds: None,
            computing: Vec::new(),
            ideal_seconds: 0.0,
            memory: Some(memory),
        };
        let seconds = |stage, memory_mb| with_spill(100.0, plan.further_spill_mb(stage, memory_mb)).round();
        assert_eq!([8684, 4684, 2684].map(|memory_mb| seconds(0, memory_mb)), [100.0, 100.0, 112.0]);
        assert_eq!(seconds(1, 16_000), 88.0);
    }
}
