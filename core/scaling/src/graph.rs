//! Infers what each stage of a trace waited for. A log names a stage's parents, but not which earlier
//! results a Spark driver needed before it submitted the stage. Those follow from the order of times.

use yarnwise_domain::{ExecutedStage, Framework, Job, TaskTimes, Timestamp, Trace};

/// An application that has had no container after this long is waiting in its queue, and not starting up.
/// Spark itself stops waiting for executors then.
const LONGEST_START_SECONDS: f64 = 30.0;

#[derive(Debug, Clone, PartialEq)]
pub struct TaskGraph {
    /// The stages have the same indices as in the trace.
    pub stages: Vec<GraphStage>,
    /// The number of tasks that one container runs at once.
    pub slots: u32,
    /// No task can run before this time, which counts from the job's start.
    pub first_container_seconds: f64,
    /// The driver goes on for this long after the last stage.
    pub closing_seconds: f64,
    /// The job spent this long in its queue after its start. The graph's times leave that out.
    pub queued_seconds: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct GraphStage {
    /// The stage starts `delay_seconds` after the last of these has ended, or after the job's start.
    pub after: Vec<usize>,
    pub delay_seconds: f64,
    /// These stages have this one in their `after`.
    pub followers: Vec<usize>,
    pub times: TaskTimes,
}

impl TaskGraph {
    /// Returns `None` unless the job has finished, and the trace has all of its work.
    pub fn of(job: &Job, trace: &Trace) -> Option<Self> {
        if !job.is_complete() || !trace.is_whole() {
            return None;
        }
        let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
        let has_driver = job.submission.framework == Framework::Spark;
        let first_stage = trace.stages.iter().map(|stage| stage.start_time).min()?;
        let first_task = trace.stages.iter().map(|stage| stage.first_task_time).min()?;
        let first_container = job.attempts.iter().filter_map(|attempt| attempt.start_time).min();
        let first_container = first_container.unwrap_or(first_task).min(first_task);

        // Under dynamic allocation a driver may work for any time before it asks for an executor.
        let asks_at_once =
            has_driver && !job.submission.stages.iter().any(|stage| stage.containers.is_dynamic);
        let asked_at = if asks_at_once { start } else { first_stage.min(first_container) };
        let queued_seconds = (first_container.seconds_since(asked_at) - LONGEST_START_SECONDS).max(0.0);
        let queued_before = |time: Timestamp| {
            (time.seconds_since(asked_at) - LONGEST_START_SECONDS).clamp(0.0, queued_seconds)
        };

        let awaited = if has_driver { driver_order(&trace.stages) } else { parents(&trace.stages) };
        let mut stages: Vec<GraphStage> = Vec::with_capacity(trace.stages.len());
        for (index, (stage, after)) in trace.stages.iter().zip(awaited).enumerate() {
            let delay_seconds = match after.iter().map(|&other| trace.stages[other].finish_time).max() {
                Some(released) => stage.start_time.seconds_since(released),
                None => stage.start_time.seconds_since(start) - queued_before(stage.start_time),
            };
            for &other in &after {
                stages[other].followers.push(index);
            }
            let delay_seconds = delay_seconds.max(0.0);
            stages.push(GraphStage {
                after,
                delay_seconds,
                followers: Vec::new(),
                times: stage.times.clone(),
            });
        }
        let last_stage = trace.stages.iter().map(|stage| stage.finish_time).max()?;
        Some(Self {
            stages,
            slots: trace.slots.unwrap_or(1).max(1),
            first_container_seconds: (first_container.seconds_since(start) - queued_seconds).max(0.0),
            closing_seconds: job
                .outcome
                .finish_time
                .map_or(0.0, |finish| finish.seconds_since(last_stage).max(0.0)),
            queued_seconds,
        })
    }

    pub fn tasks(&self) -> u64 {
        self.stages.iter().map(|stage| stage.times.tasks()).sum()
    }
}

fn parents(stages: &[ExecutedStage]) -> Vec<Vec<usize>> {
    stages.iter().map(|stage| stage.parents.iter().map(|&parent| parent as usize).collect()).collect()
}

/// A stage that a parent's end set off waited only for its parents. The driver submitted any other, and
/// may first have needed whatever had ended by then. Naming the latest such stage, and those that nothing has
/// waited for yet, implies the rest.
fn driver_order(stages: &[ExecutedStage]) -> Vec<Vec<usize>> {
    let mut by_finish: Vec<usize> = (0..stages.len()).collect();
    by_finish.sort_by_key(|&index| (stages[index].finish_time, index));
    let mut to_end = by_finish.into_iter().peekable();
    let mut latest = None;
    let mut ended = Vec::new();
    let mut is_awaited = vec![false; stages.len()];
    let mut awaited = parents(stages);
    for (index, (stage, after)) in stages.iter().zip(&mut awaited).enumerate() {
        let has_ended = |&other: &usize| other < index && stages[other].finish_time <= stage.start_time;
        while let Some(other) = to_end.next_if(has_ended) {
            latest = Some(other);
            ended.push(other);
        }
        if let Some(latest) = latest.filter(|latest| !after.contains(latest)) {
            after.push(latest);
            after.extend(ended.drain(..).filter(|&other| !is_awaited[other]));
            after.sort_unstable();
            after.dedup();
        }
        for &other in after.iter() {
            is_awaited[other] = true;
        }
    }
    awaited
}
