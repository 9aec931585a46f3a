//! Finds stages whose data is cut into too few pieces to fill the slots, or into so many that launching
//! tasks is much of the work.

use yarnwise_domain::{ExecutedStage, Framework};
use yarnwise_hadoop::tez;
use yarnwise_sizing::properties::Property;

use super::finding::setting;
use super::subject::{Subject, evenly};
use super::{Evidence, Finding};

/// A partition of an HDFS block's size suits most work.
const GOOD_BYTES: u64 = 128 << 20;
const LARGE_BYTES: u64 = 2 * GOOD_BYTES;
const SMALL_BYTES: u64 = GOOD_BYTES / 8;
/// Launching must take this share of a stage's time before its tasks count as too small.
const HIGH_OVERHEAD: f64 = 0.2;
const MANY_TASKS: u64 = 50;
const MOST_TASKS: u64 = 100_000;

fn bytes_each(stage: &ExecutedStage) -> Option<u64> {
    stage.read_bytes()?.checked_div(stage.times.tasks())
}

pub(super) fn reads_shuffle(stage: &ExecutedStage) -> bool {
    stage.shuffle_read_bytes.unwrap_or(0) > stage.input_bytes.unwrap_or(0)
}

pub(super) fn find_too_few(subject: &Subject) -> Vec<Finding> {
    let (containers, slots) = subject.room();
    let better_tasks = |stage: &ExecutedStage| {
        let is_narrow = bytes_each(stage)? >= LARGE_BYTES && 2 * stage.times.tasks() <= slots;
        is_narrow.then_some((stage.read_bytes()? / GOOD_BYTES).min(slots).min(MOST_TASKS))
    };
    let waste = |stage: &ExecutedStage| better_tasks(stage).map_or(0.0, |_| stage.times.median_seconds());
    let Some(worst) = subject.worst_stage(waste) else { return Vec::new() };
    let stage = &subject.trace.stages[worst];
    let cost = subject
        .cost_on(containers, |_, stage| Some(evenly(stage.times.total_seconds(), better_tasks(stage)?)));
    let tasks = stage.times.tasks();
    let evidence = Evidence::TooFewPartitions {
        tasks,
        bytes_each: bytes_each(stage).unwrap_or(0),
        slots,
        reads_files: !reads_shuffle(stage),
    };
    let settings = settings_for_tasks(subject, stage, better_tasks(stage).unwrap_or(tasks));
    subject.finding(evidence, Some(worst), cost, settings)
}

pub(super) fn find_too_many(subject: &Subject) -> Vec<Finding> {
    let overhead =
        |stage: &ExecutedStage| stage.overhead_seconds.unwrap_or(0.0).min(stage.times.total_seconds());
    let better_tasks = |stage: &ExecutedStage| {
        let tasks = (stage.read_bytes().unwrap_or(0) / GOOD_BYTES).max(subject.slots);
        let is_fine =
            bytes_each(stage).unwrap_or(0) <= SMALL_BYTES && stage.times.tasks() >= MANY_TASKS.max(2 * tasks);
        (is_fine && overhead(stage) >= HIGH_OVERHEAD * stage.times.total_seconds()).then_some(tasks)
    };
    let saved = |stage: &ExecutedStage| {
        better_tasks(stage)
            .map_or(0.0, |tasks| overhead(stage) * (1.0 - tasks as f64 / stage.times.tasks() as f64))
    };
    let Some(worst) = subject.worst_stage(saved) else { return Vec::new() };
    let stage = &subject.trace.stages[worst];
    let cost = subject
        .cost(|_, stage| Some(evenly(stage.times.total_seconds() - saved(stage), better_tasks(stage)?)));
    let tasks = stage.times.tasks();
    let median_seconds = stage.times.median_seconds();
    let evidence =
        Evidence::TooManyPartitions { tasks, bytes_each: bytes_each(stage).unwrap_or(0), median_seconds };
    let settings = settings_for_tasks(subject, stage, better_tasks(stage).unwrap_or(tasks));
    subject.finding(evidence, Some(worst), cost, settings)
}

/// Returns the settings that give a stage about so many tasks. One that reads a shuffle has its number from
/// the job, and one that reads files has it from the size of a split.
pub(super) fn settings_for_tasks(subject: &Subject, stage: &ExecutedStage, tasks: u64) -> Vec<Property> {
    let tasks = tasks.clamp(1, MOST_TASKS);
    let is_more = tasks > stage.times.tasks();
    let Some(bytes) = stage.read_bytes().filter(|&bytes| bytes > 0) else { return Vec::new() };
    let split_bytes = (bytes / tasks).next_multiple_of(1 << 20).max(1 << 20);
    let is_adaptive = subject.trace.is_adaptive == Some(true);
    let is_spark_2 = subject.is_before_spark_3();
    // The setting made the stage's splits only if they are about its size. A gzip file's are not.
    let partition_bytes = subject.trace.partition_bytes.unwrap_or(0);
    let has_own_splits = bytes_each(stage) <= Some(2 * partition_bytes);
    let scaled = |bytes: u64| (bytes as f64 * stage.times.tasks() as f64 / tasks as f64).max(1e6) as u64;
    let (key, value) = match (subject.framework(), reads_shuffle(stage)) {
        (Framework::Spark, true) if !follows_shuffle_partitions(subject, stage) => return Vec::new(),
        // The number of partitions is that of every shuffle in the job, so it is never advised lower.
        (Framework::Spark, true) if !is_more && (is_adaptive || is_spark_2) => return Vec::new(),
        (Framework::Spark, true) if !is_more => return vec![setting("spark.sql.adaptive.enabled", true)],
        (Framework::Spark, true) => {
            ("spark.sql.shuffle.partitions", tasks.max(subject.trace.shuffle_partitions.unwrap_or(0).into()))
        }
        (Framework::Spark, false) if is_more && has_own_splits => {
            ("spark.sql.files.maxPartitionBytes", split_bytes.min(scaled(partition_bytes)))
        }
        (Framework::HiveOnTez, true) if is_more => (tez::HIVE_REDUCER_BYTES, scaled(partition_bytes)),
        // On MapReduce, Hive divides the job's input among its reducers.
        (Framework::Hive, true) if is_more => match subject.trace.stages[0].input_bytes {
            Some(input_bytes) => (tez::HIVE_REDUCER_BYTES, (input_bytes / tasks).max(1_000_000)),
            None => return Vec::new(),
        },
        (Framework::HiveOnTez, true) => return vec![setting("hive.tez.auto.reducer.parallelism", true)],
        (Framework::MapReduce, true) => ("mapreduce.job.reduces", tasks),
        (Framework::Tez | Framework::HiveOnTez, false) if !is_more => {
            ("tez.grouping.min-size", split_bytes.min(GOOD_BYTES))
        }
        (Framework::MapReduce | Framework::Hive, false) if is_more => {
            ("mapreduce.input.fileinputformat.split.maxsize", split_bytes)
        }
        _ => return Vec::new(),
    };
    vec![setting(key, value)]
}

/// Returns whether Spark SQL's setting decided the stage's number of tasks, and not the job's own code. Adaptive
/// execution merges small partitions, but merges few where they are large.
fn follows_shuffle_partitions(subject: &Subject, stage: &ExecutedStage) -> bool {
    let most = u64::from(subject.trace.shuffle_partitions.unwrap_or(0));
    let least = if subject.trace.is_adaptive == Some(true) { most / 2 } else { most };
    (least..=most).contains(&stage.times.tasks())
}
