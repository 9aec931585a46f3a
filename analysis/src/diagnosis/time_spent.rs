//! Splits a job's time, from its submission to its end, by what it was doing.

use yarnwise_domain::{ExecutedStage, Job, Timestamp, Trace};
use yarnwise_scaling::TaskGraph;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimeSpent {
    /// It waited in its queue, or for containers to start.
    pub waiting_seconds: f64,
    /// No stage was running: the driver or the master planned, listed files, or ran the job's own code.
    pub driver_seconds: f64,
    /// At least one stage was running tasks.
    pub task_seconds: f64,
    /// No number of containers could have made `task_seconds` shorter than this.
    pub critical_path_seconds: Option<f64>,
}

impl TimeSpent {
    /// Returns `None` unless the job has finished, and its log has all its stages.
    pub(super) fn of(job: &Job, trace: &Trace) -> Option<Self> {
        let finish = job.outcome.finish_time.filter(|_| trace.is_whole())?;
        let submit = job.submission.submit_time;
        let start = job.outcome.start_time.unwrap_or(submit).max(submit);
        let covered = |from: fn(&ExecutedStage) -> Timestamp| {
            let spans =
                trace.stages.iter().map(|stage| (from(stage).max(start), stage.finish_time.min(finish)));
            union_seconds(spans.collect())
        };
        let task_seconds = covered(|stage| stage.first_task_time);
        let stage_seconds = covered(|stage| stage.start_time);

        // With a fixed number of executors, Spark runs nothing until some have come.
        let has_fixed_executors = job.has_executors() && !job.submission.stages[0].containers.is_dynamic;
        let first_executor = job.attempts.iter().filter_map(|executor| executor.start_time).min();
        let first_stage = trace.stages.iter().map(|stage| stage.start_time).min();
        let ready =
            first_executor.min(first_stage).filter(|_| has_fixed_executors).unwrap_or(start).max(start);

        let waiting_seconds = ready.seconds_since(submit) + (stage_seconds - task_seconds).max(0.0);
        let driver_seconds = (finish.seconds_since(submit) - waiting_seconds - task_seconds).max(0.0);
        Some(Self { waiting_seconds, driver_seconds, task_seconds, critical_path_seconds: None })
    }

    pub(super) fn with_critical_path(self, graph: Option<&TaskGraph>) -> Self {
        Self {
            critical_path_seconds: graph.map(|graph| graph.critical_path_seconds().min(self.task_seconds)),
            ..self
        }
    }

    pub fn total_seconds(&self) -> f64 {
        self.waiting_seconds + self.driver_seconds + self.task_seconds
    }
}

fn union_seconds(mut spans: Vec<(Timestamp, Timestamp)>) -> f64 {
    spans.sort_unstable();
    let mut covered_until = Timestamp(0);
    let mut seconds = 0.0;
    for (start, finish) in spans {
        seconds += finish.seconds_since(start.max(covered_until)).max(0.0);
        covered_until = covered_until.max(finish);
    }
    seconds
}
