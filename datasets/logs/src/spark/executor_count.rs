//! The number of executors that a run could put to use, and how its executors came and went.

use yarnwise_domain::{Job, Status, Trace};
use yarnwise_hadoop::spark::{SparkSettings, task_memory_mb};
use yarnwise_scaling::TaskGraph;

use super::executor::Executor;
use super::stages::Stages;

/// Execution may evict cached data down to this share of the memory that the two have in common.
const STORAGE_FRACTION: f64 = 0.5;
/// An executor that takes longer than this to come was waiting for room.
const LONGEST_STARTUP_SECONDS: f64 = 15.0;

/// Returns `None` where the replay would not show all that fewer executors change.
pub(super) fn useful(job: &Job, stages: &Stages, executors: &[Executor]) -> Option<u32> {
    let has_special_needs = stages.has_barrier || executors.iter().any(|executor| executor.has_own_profile);
    if job.outcome.status != Status::Succeeded || job.submission.is_open_ended || has_special_needs {
        return None;
    }
    let heap_mb = job.outcome.stages[0].advised_heap_mb.or(job.submission.stages[0].containers.heap_mb)?;
    let trace = job.trace.as_ref()?;
    let held = job.most_containers();
    let useful = TaskGraph::of(job, trace)?.useful_containers().max(for_working_memory(trace, heap_mb, held));
    if !stages.caches {
        return Some(useful);
    }
    // The cached data must still fit. Where it was not measured, every executor may have been full of it.
    let cached_mb: f64 = executors.iter().map(Executor::storage_mb).sum();
    let for_cache = (cached_mb / (STORAGE_FRACTION * task_memory_mb(heap_mb, 1))).ceil() as u32;
    Some(useful.max(if cached_mb > 0.0 { for_cache.min(held) } else { held }))
}

/// Spark spreads a narrow stage's tasks out, so on fewer executors more of them share a heap. Returns the
/// fewest executors on which each task has the memory that it needs, or as much as it had.
fn for_working_memory(trace: &Trace, heap_mb: u32, held: u32) -> u32 {
    let slots = u64::from(trace.slots.unwrap_or(1));
    let needs = trace.stages.iter().filter_map(|stage| {
        let working_mb = stage.working_bytes.filter(|&bytes| bytes > 0)? as f64 / f64::from(1 << 20);
        let tasks = stage.times.tasks();
        let sharing =
            ((task_memory_mb(heap_mb, 1) / working_mb) as u64).max(tasks.div_ceil(held.max(1).into()));
        (sharing < slots).then(|| tasks.div_ceil(sharing.max(1)) as u32)
    });
    needs.max().unwrap_or(1)
}

/// Adds what a replay needs to know of the executors.
pub(super) fn describe_pool(trace: &mut Trace, job: &Job, settings: &SparkSettings) {
    let containers = &job.submission.stages[0].containers;
    trace.slots = Some(settings.slots(containers.vcores.unwrap_or(1)));
    trace.idle_timeout_seconds =
        settings.idle_timeout_seconds(trace.has_cache == Some(true)).filter(|_| containers.is_dynamic);
    let first_executor = job.attempts.iter().filter_map(|executor| executor.start_time).min();
    let first_stage = trace.stages.first().map(|stage| stage.start_time);
    let asked_for_a_stage = first_stage.filter(|&time| containers.is_dynamic && Some(time) < first_executor);
    let asked_at = asked_for_a_stage.unwrap_or(job.submission.submit_time);
    trace.startup_seconds =
        first_executor.map(|time| time.seconds_since(asked_at).clamp(0.0, LONGEST_STARTUP_SECONDS));
}
