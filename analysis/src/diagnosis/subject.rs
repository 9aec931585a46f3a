//! The job under diagnosis, and the price of a fault in it.

use yarnwise_domain::{
    ContainerGroup, ExecutedStage, Framework, Job, MB_SECONDS_PER_GB_HOUR, StageRequest, TaskTimes, Trace,
};
use yarnwise_features::NormalisedJob;
use yarnwise_sizing::properties::Property;

use super::{Evidence, Finding, TimeSpent};
use crate::scaling::Scaling;

/// A fault is worth reporting if it costs this share of the job's time, and at least so many seconds.
const LEAST_SHARE: f64 = 0.05;
const LEAST_SECONDS: f64 = 5.0;
/// A log does not show how much its queue could give, so no more than this many times its executors are assumed.
const MOST_GROWTH: u32 = 10;

pub(super) struct Subject<'a> {
    pub job: &'a Job,
    pub trace: &'a Trace,
    /// A job that has not finished, or whose log has gaps, cannot be replayed.
    pub scaling: Option<Scaling<'a>>,
    pub time: Option<TimeSpent>,
    /// The most tasks that the job had room for at once.
    pub slots: u64,
    /// A shell or a stream does different work each time, so one run does not show how many executors it needs.
    pub is_session: bool,
    run_seconds: f64,
}

/// What a fault costs in the job's time, and in the time of its tasks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cost {
    pub seconds: f64,
    pub task_seconds: f64,
}

impl<'a> Subject<'a> {
    pub fn new(job: &'a Job, trace: &'a Trace) -> Self {
        let scaling = Scaling::of(job);
        let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
        let last_stage = trace.stages.iter().map(|stage| stage.finish_time).max();
        let time = TimeSpent::of(job, trace)
            .map(|time| time.with_critical_path(scaling.as_ref().map(|own| &own.graph)));
        Self {
            job,
            trace,
            scaling,
            time,
            slots: u64::from(job.most_containers().max(1)) * u64::from(trace.slots.unwrap_or(1).max(1)),
            is_session: NormalisedJob::new(&job.submission).is_open_ended,
            run_seconds: job.outcome.finish_time.or(last_stage).map_or(0.0, |end| end.seconds_since(start)),
        }
    }

    pub fn framework(&self) -> Framework {
        self.job.submission.framework
    }

    pub fn is_before_spark_3(&self) -> bool {
        self.trace.spark_major_version.is_some_and(|major| major < 3)
    }

    /// Returns the containers that the job could have had, and their slots. Dynamic allocation asks for only
    /// as many as there are tasks for.
    pub fn room(&self) -> (u32, u64) {
        let held = self.job.most_containers().max(1);
        let group = self.containers(0);
        let allowed = if group.is_dynamic { group.max_executors.unwrap_or(u32::MAX) } else { held };
        let containers = allowed.min(held.saturating_mul(MOST_GROWTH)).max(held);
        (containers, self.slots / u64::from(held) * u64::from(containers))
    }

    /// Returns the request for the containers that ran this stage of the trace.
    pub fn request(&self, stage: usize) -> &'a StageRequest {
        let stages = &self.job.submission.stages;
        stages.get(stage).filter(|_| self.framework() != Framework::Spark).unwrap_or(&stages[0])
    }

    pub fn containers(&self, stage: usize) -> &'a ContainerGroup {
        &self.request(stage).containers
    }

    /// Returns what the job would save if `mend` gave its stages other times. `None` leaves a stage as it is.
    pub fn cost(&self, mend: impl Fn(usize, &ExecutedStage) -> Option<TaskTimes>) -> Cost {
        self.cost_on(self.job.most_containers().max(1), mend)
    }

    /// Does the same for a job that would have so many containers once it is mended.
    pub fn cost_on(
        &self,
        containers: u32,
        mend: impl Fn(usize, &ExecutedStage) -> Option<TaskTimes>,
    ) -> Cost {
        let slots = f64::from(containers) * f64::from(self.trace.slots.unwrap_or(1).max(1));
        let stages = self.trace.stages.iter().enumerate();
        let mended: Vec<(usize, TaskTimes)> =
            stages.filter_map(|(index, stage)| Some((index, mend(index, stage)?))).collect();
        let mut cost = Cost { seconds: 0.0, task_seconds: 0.0 };
        // Without a replay, each stage is taken to have had all the slots to itself.
        let span = |times: &TaskTimes| times.longest_seconds().max(times.total_seconds() / slots);
        for (index, times) in &mended {
            let logged = &self.trace.stages[*index].times;
            cost.task_seconds += logged.total_seconds() - times.total_seconds();
            cost.seconds += span(logged) - span(times);
        }
        if let Some(scaling) = self.scaling.as_ref().filter(|_| !mended.is_empty()) {
            let mut graph = scaling.graph.clone();
            for (index, times) in mended {
                graph.stages[index].times = times;
            }
            cost.seconds = scaling.graph.seconds_on(containers) - graph.seconds_on(containers);
        }
        Cost {
            seconds: cost.seconds.clamp(0.0, self.run_seconds.max(0.0)),
            task_seconds: cost.task_seconds.max(0.0),
        }
    }

    pub fn is_costly(&self, seconds: f64) -> bool {
        seconds >= LEAST_SECONDS.max(LEAST_SHARE * self.run_seconds)
    }

    /// Returns a finding if the cost is worth reporting, and otherwise none.
    pub fn finding(
        &self,
        evidence: Evidence,
        stage: Option<usize>,
        cost: Cost,
        settings: Vec<Property>,
    ) -> Vec<Finding> {
        if !self.is_costly(cost.seconds) {
            return Vec::new();
        }
        let name = stage.map(|stage| self.trace.stages[stage].name.clone());
        vec![Finding {
            evidence,
            stage: name,
            seconds: cost.seconds,
            gb_hours: self.gb_hours(stage, cost),
            settings,
        }]
    }

    /// Spark holds its executors while the job goes on. Other containers are held only while they run a task,
    /// but the master always is.
    pub fn gb_hours(&self, stage: Option<usize>, cost: Cost) -> f64 {
        let container_mb = self.containers(stage.unwrap_or(0)).memory_mb.unwrap_or(0);
        let container_seconds = if self.job.has_executors() {
            let lives: f64 = self.job.attempts.iter().filter_map(|executor| executor.seconds()).sum();
            cost.seconds * lives / self.run_seconds.max(1e-3)
        } else {
            cost.task_seconds
        };
        let master_mb = self.job.master_memory_mb.unwrap_or(0);
        (container_seconds * f64::from(container_mb) + cost.seconds * f64::from(master_mb))
            / MB_SECONDS_PER_GB_HOUR
    }

    /// Returns the stage for which this measure is highest, if it is above zero for any.
    pub fn worst_stage(&self, measure: impl Fn(&ExecutedStage) -> f64) -> Option<usize> {
        let measures = self.trace.stages.iter().map(measure).enumerate().filter(|&(_, value)| value > 0.0);
        measures.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }
}

/// Returns the stage's times, with so many seconds taken off them in proportion.
pub(super) fn shortened(stage: &ExecutedStage, by_seconds: f64) -> Option<TaskTimes> {
    let total = stage.times.total_seconds();
    (by_seconds > 0.0 && total > 0.0)
        .then(|| stage.times.map(|seconds| seconds * (1.0 - by_seconds / total).max(0.0)))
}

/// Returns the times of so many equal tasks that share this work.
pub(super) fn evenly(total_seconds: f64, tasks: u64) -> TaskTimes {
    let tasks = u32::try_from(tasks).unwrap_or(u32::MAX).max(1);
    [yarnwise_domain::TaskBatch { seconds: (total_seconds / f64::from(tasks)) as f32, tasks }]
        .into_iter()
        .collect()
}
