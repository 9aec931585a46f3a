//! Sums up logged tasks into the stages of a trace.

use std::borrow::Cow;

use yarnwise_domain::{
    Attempt, AttemptEnd, ExecutedStage, Framework, Job, TaskBatch, TaskTimes, Timestamp, Trace,
};

use crate::BusySlots;

const MOST_BATCHES_IN_A_STAGE: usize = 256;
const LEAST_BATCHES_IN_A_STAGE: usize = 8;
const BATCHES_IN_A_TRACE: usize = 20_000;
/// A MapReduce task takes about this long to start its JVM, which its log does not show apart.
const JVM_START_SECONDS: f64 = 1.0;

/// One successful task. Its time starts when it had its input, so it holds no wait for another stage.
#[derive(Debug, Clone, Copy)]
pub struct LoggedTask {
    pub start: Timestamp,
    pub finish: Timestamp,
    pub read_bytes: Option<u64>,
}

impl LoggedTask {
    /// Returns `None` unless the attempt succeeded. An attempt that started early waited until `parents_end`.
    pub fn of(attempt: &Attempt, parents_end: Option<Timestamp>) -> Option<Self> {
        let finish = attempt.finish_time.filter(|_| attempt.end == AttemptEnd::Succeeded)?;
        let start = attempt.start_time?.max(parents_end.filter(|&end| end < finish).unwrap_or_default());
        Some(Self { start, finish, read_bytes: attempt.input_bytes })
    }

    fn seconds(&self) -> f64 {
        self.finish.seconds_since(self.start).max(0.0)
    }
}

/// Fills in what the stage's successful tasks show: their times, and how uneven they were.
pub fn summarise(mut tasks: Vec<LoggedTask>, stage: &mut ExecutedStage) {
    tasks.sort_by_key(|task| task.start);
    let batches = tasks.iter().map(|task| TaskBatch { seconds: task.seconds() as f32, tasks: 1 });
    stage.times = batches.collect::<TaskTimes>();
    stage.times.shrink_to(MOST_BATCHES_IN_A_STAGE);
    stage.first_task_time = tasks.first().map_or(stage.start_time, |task| task.start.max(stage.start_time));
    let last_finish = tasks.iter().map(|task| task.finish).max().unwrap_or_default();
    stage.finish_time = stage.finish_time.max(last_finish).max(stage.first_task_time);
    let longest = tasks.iter().max_by_key(|task| task.finish - task.start);
    stage.longest_task_bytes = longest.and_then(|task| task.read_bytes);
    let mut bytes: Vec<u64> = tasks.iter().filter_map(|task| task.read_bytes).collect();
    if !bytes.is_empty() {
        let middle = (bytes.len() - 1) / 2;
        stage.median_task_bytes = Some(*bytes.select_nth_unstable(middle).1);
    }
}

/// Widens a stage's span to its failed attempts, whose time was spent on tasks too.
pub fn cover_failures<'a>(attempts: impl IntoIterator<Item = &'a Attempt>, stage: &mut ExecutedStage) {
    let failed =
        attempts.into_iter().filter(|one| matches!(one.end, AttemptEnd::Failed | AttemptEnd::OutOfMemory));
    let mut first = (stage.times.tasks() > 0).then_some(stage.first_task_time);
    for (start, finish) in failed.filter_map(|attempt| attempt.start_time.zip(attempt.finish_time)) {
        first = Some(first.map_or(start, |time| time.min(start)).max(stage.start_time));
        stage.finish_time = stage.finish_time.max(finish);
    }
    stage.first_task_time = first.unwrap_or(stage.first_task_time).min(stage.finish_time);
}

/// Bounds a trace's size, by keeping fewer times for each stage where there are many stages.
pub fn shrink_to_budget(stages: &mut [ExecutedStage]) {
    if stages.iter().map(|stage| stage.times.batches().len()).sum::<usize>() > BATCHES_IN_A_TRACE {
        let batches = (BATCHES_IN_A_TRACE / stages.len()).max(LEAST_BATCHES_IN_A_STAGE);
        for stage in stages {
            stage.times.shrink_to(batches);
        }
    }
}

/// Returns the job's own trace, or one made from its attempts where each task had a container to itself.
pub fn trace_of(job: &Job) -> Option<Cow<'_, Trace>> {
    if let Some(trace) = &job.trace {
        return Some(Cow::Borrowed(trace));
    }
    let is_mapreduce = matches!(job.submission.framework, Framework::MapReduce | Framework::Hive);
    if !is_mapreduce || job.attempts.is_empty() {
        return None;
    }
    let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
    let mut stages: Vec<ExecutedStage> = Vec::new();
    let mut busy = BusySlots::from(start);
    for index in 0..job.submission.stages.len() {
        let parents_end = stages.last().map(|parent| parent.finish_time);
        stages.push(stage_from_attempts(job, index, start, parents_end, &mut busy));
    }
    let busy_slots = job.outcome.finish_time.map(|finish| busy.means(start, finish)).unwrap_or_default();
    Some(Cow::Owned(Trace { stages, slots: Some(1), busy_slots, ..Trace::default() }))
}

fn stage_from_attempts(
    job: &Job,
    index: usize,
    start: Timestamp,
    parents_end: Option<Timestamp>,
    busy: &mut BusySlots,
) -> ExecutedStage {
    let request = &job.submission.stages[index];
    let result = &job.outcome.stages[index];
    let attempts = || job.attempts.iter().filter(|attempt| attempt.stage as usize == index);
    let tasks: Vec<LoggedTask> =
        attempts().filter_map(|attempt| LoggedTask::of(attempt, parents_end)).collect();
    for task in &tasks {
        busy.add(task.start, task.finish);
    }
    let count = tasks.len() as f64;
    let failed = || attempts().filter(|one| matches!(one.end, AttemptEnd::Failed | AttemptEnd::OutOfMemory));
    // The next stage fetches what this one wrote, and each spill beyond the first writes that again.
    let written_bytes = job.outcome.stages.get(index + 1).and_then(|next| next.shuffle_bytes);
    let rewritten = |(ratio, bytes): (f64, u64)| ((ratio - 1.0).max(0.0) * bytes as f64) as u64;
    let mut stage = ExecutedStage {
        name: request.name.clone(),
        parents: index.checked_sub(1).map(|parent| parent as u32).into_iter().collect(),
        start_time: parents_end.unwrap_or(start),
        cpu_seconds: result.cpu_seconds.map(|mean| mean * count),
        gc_seconds: result.gc_seconds.map(|mean| mean * count),
        overhead_seconds: Some(JVM_START_SECONDS * count),
        input_bytes: request.input_bytes,
        shuffle_read_bytes: result.shuffle_bytes,
        shuffle_write_bytes: written_bytes,
        spilled_bytes: result.spill_ratio.zip(written_bytes).map(rewritten),
        working_bytes: written_bytes.map(|bytes| (bytes as f64 / count.max(1.0)) as u64),
        failed_attempts: failed().count() as u32,
        failed_seconds: failed().filter_map(Attempt::seconds).sum(),
        ..ExecutedStage::default()
    };
    summarise(tasks, &mut stage);
    cover_failures(attempts(), &mut stage);
    stage
}
