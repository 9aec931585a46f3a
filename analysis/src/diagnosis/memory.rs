//! Finds the two signs of tasks that are short of memory: spills to disk, and garbage collection.

use yarnwise_domain::ExecutedStage;
use yarnwise_hadoop::{spark, tez};
use yarnwise_sizing::Jvm;
use yarnwise_sizing::properties::{Property, Sizes};

use super::finding::{setting, settings_for_sizes};
use super::partitions::settings_for_tasks;
use super::subject::{Subject, shortened};
use super::{Evidence, Finding};

const BYTES_PER_MB: f64 = (1 << 20) as f64;
/// Spilled data is taken to be written and read back at an ordinary disk's rate, in at most half of a task's time.
const DISK_BYTES_PER_SECOND: f64 = 100.0 * BYTES_PER_MB;
const MOST_SPILLING: f64 = 0.5;
/// A buffer or a partition is advised with this much to spare.
const HEADROOM: f64 = 1.25;
/// A sort buffer leaves the rest of the heap to the task, and Hadoop refuses one of 2 GiB.
const MOST_OF_HEAP: f64 = 0.5;
const LARGEST_BUFFER_MB: f64 = 2047.0;
/// Spark's UI marks garbage collection in red above the first share. A healthy JVM stays below the second.
const HIGH_GC_SHARE: f64 = 0.1;
const USUAL_GC_SHARE: f64 = 0.05;
const GROWTH_FOR_GC: f64 = 1.5;

pub(super) fn find_spill(subject: &Subject) -> Vec<Finding> {
    let spilled = |stage: &ExecutedStage| stage.spilled_bytes.unwrap_or(0) as f64;
    let Some(worst) = subject.worst_stage(spilled) else { return Vec::new() };
    let cost = subject.cost(|_, stage| {
        let seconds = 2.0 * spilled(stage) / DISK_BYTES_PER_SECOND;
        shortened(stage, seconds.min(MOST_SPILLING * stage.times.total_seconds()))
    });
    let amounts = || subject.trace.stages.iter().map(spilled).filter(|&bytes| bytes > 0.0);
    let evidence = Evidence::Spill { bytes: amounts().sum::<f64>() as u64, stages: amounts().count() };
    subject.finding(evidence, Some(worst), cost, settings_against_spill(subject, worst))
}

/// A larger sort buffer is best where the heap has room for one, and otherwise smaller partitions.
fn settings_against_spill(subject: &Subject, index: usize) -> Vec<Property> {
    let stage = &subject.trace.stages[index];
    let heap_mb = Jvm::new(subject.framework(), subject.request(index)).request.heap_mb;
    let wanted_mb = HEADROOM * stage.working_bytes.unwrap_or(0) as f64 / BYTES_PER_MB;
    let room_mb = match subject.containers(index).sort_buffer_mb {
        Some(buffer_mb) => {
            let larger_mb = wanted_mb.max(2.0 * f64::from(buffer_mb)).ceil();
            // Hadoop counts compressed bytes, so a map may need more than it seems to.
            let is_by_sorter = wanted_mb > f64::from(buffer_mb) || !subject.framework().is_tez();
            if is_by_sorter && larger_mb <= (MOST_OF_HEAP * f64::from(heap_mb)).min(LARGEST_BUFFER_MB) {
                let key =
                    if subject.framework().is_tez() { tez::SORT_BUFFER } else { "mapreduce.task.io.sort.mb" };
                return vec![setting(key, larger_mb)];
            }
            f64::from(buffer_mb)
        }
        None => spark::task_memory_mb(heap_mb, subject.trace.slots.unwrap_or(1)),
    };
    let times = (wanted_mb / room_mb.max(1.0)).ceil().clamp(2.0, 100.0) as u64;
    settings_for_tasks(subject, stage, stage.times.tasks() * times)
}

pub(super) fn find_garbage_collection(subject: &Subject) -> Vec<Finding> {
    let excess = |stage: &ExecutedStage| {
        let (gc, all) = (stage.gc_seconds.unwrap_or(0.0), stage.times.total_seconds());
        if gc > HIGH_GC_SHARE * all { gc.min(all) - USUAL_GC_SHARE * all } else { 0.0 }
    };
    let Some(worst) = subject.worst_stage(excess) else { return Vec::new() };
    let stage = &subject.trace.stages[worst];
    let share = (stage.gc_seconds.unwrap_or(0.0) / stage.times.total_seconds()).min(1.0);
    let cost = subject.cost(|_, stage| shortened(stage, excess(stage)));
    subject.finding(
        Evidence::GarbageCollection { share },
        Some(worst),
        cost,
        larger_container(subject, worst),
    )
}

/// Returns the settings for a larger heap, unless the cluster is known not to allow its container.
fn larger_container(subject: &Subject, stage: usize) -> Vec<Property> {
    let request = subject.request(stage);
    let framework = subject.framework();
    let Some(own_mb) = request.containers.memory_mb else { return Vec::new() };
    let site = subject.job.submission.site;
    let step_mb = site.step_mb.unwrap_or(1024).max(1);
    let memory_mb = ((GROWTH_FOR_GC * f64::from(own_mb)) as u32).next_multiple_of(step_mb);
    if site.maximum_mb.is_some_and(|maximum| (own_mb..memory_mb).contains(&maximum)) {
        return Vec::new();
    }
    let jvm = Jvm::new(framework, request);
    let vcores = request.containers.vcores.unwrap_or(1).max(1);
    let sizes = Sizes { memory_mb, jvm: jvm.sizes(jvm.resized(memory_mb)), vcores, executors: None };
    settings_for_sizes(framework, request, &sizes)
}
