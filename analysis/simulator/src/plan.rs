//! The plan of each simulated job: how long its tasks really take and what they really need. No policy but
//! the oracle sees it.

use std::sync::Arc;

use yarnwise_domain::{Mean, Replicas, Resources, StageGraph, StageOutcome, Submission, Timestamp};

use crate::pool_plan::PoolPlan;

#[derive(Debug, Clone)]
pub(crate) struct JobPlan {
    pub submission: Arc<Submission>,
    pub graph: StageGraph,
    pub label: String,
    pub workflow: String,
    pub is_copy: bool,
    pub has_failed: bool,
    /// The logged start and finish show how long a job's followers waited.
    pub logged_start: Option<Timestamp>,
    pub logged_finish: Option<Timestamp>,
    /// The time from submission to completion, if the logs give it.
    pub logged_seconds: Option<f64>,
    pub master: Option<Resources>,
    pub stages: Vec<StagePlan>,
    pub timing: Timing,
    /// A job whose log shows its tasks within its containers has this.
    pub pool: Option<Arc<PoolPlan>>,
}

/// The timing parameters of a job's gangs, streams and driver. The default is one step with no overhead.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Timing {
    /// A gang's members synchronise after each superstep, and a broken gang resumes from the last one.
    pub supersteps: u32,
    /// The time between the batches of a stream.
    pub period_seconds: f64,
    pub worker_start_seconds: f64,
    /// A Spark driver goes on this long after its last executor.
    pub closing_seconds: f64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct StagePlan {
    pub shuffle_bytes: Option<u64>,
    pub tasks: u32,
    /// There is either one spec for each task, or a single spec for all of them.
    pub specs: Vec<TaskSpec>,
    /// The part of a reduce's time that is copying, which it can do while maps still run.
    pub copying: f64,
    /// The number of tasks in each batch of a stream.
    pub batches: Vec<u32>,
    /// The stage's tasks are Spark's executors.
    pub has_executors: bool,
    /// The stage has this index in its job's trace.
    pub traced: usize,
    /// The times at which Spark got each executor, in order, as seconds from the application's start. They are
    /// used only where the log does not show the executors' tasks.
    pub arrivals: Vec<f64>,
    /// The number of containers that an elastic stage has under a policy that does not scale it.
    pub fixed_containers: u32,
    /// Logged evidence about a JVM's memory that is not simulated, such as spills and kills.
    pub logged: Option<Box<StageOutcome>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TaskSpec {
    /// The task's duration on an ordinary node, with its data local.
    pub seconds: f64,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_mb: Option<f64>,
    pub input_bytes: u64,
    pub replicas: Replicas,
}

impl StagePlan {
    pub fn task(&self, task: u32) -> &TaskSpec {
        self.specs.get(task as usize).unwrap_or(&self.specs[0])
    }

    pub fn reads_blocks(&self) -> bool {
        self.specs.iter().any(|task| !task.replicas.is_empty())
    }

    pub fn truth(&self) -> StageOutcome {
        let specs = || self.specs.iter();
        StageOutcome {
            task_seconds: specs().map(|task| task.seconds).collect::<Mean>().value(),
            cpu_seconds: specs().filter_map(|task| task.cpu_seconds).collect::<Mean>().value(),
            peak_memory_mb: specs().filter_map(|task| task.peak_memory_mb).reduce(f64::max),
            shuffle_bytes: self.shuffle_bytes,
            ..StageOutcome::default()
        }
    }

    fn ideal_seconds(&self, timing: Timing) -> f64 {
        let last_batch = self.batches.len().saturating_sub(1) as f64 * timing.period_seconds;
        let end = |(task, spec): (usize, &TaskSpec)| self.arrivals.get(task).unwrap_or(&0.0) + spec.seconds;
        let last_task_end = self.specs.iter().enumerate().map(end).fold(0.0, f64::max);
        last_batch + last_task_end + timing.closing_seconds
    }
}

impl JobPlan {
    /// Makes a job that comes from no log. Its stages must name no parents.
    pub fn generated(
        submission: Submission,
        master: Option<Resources>,
        stages: Vec<StagePlan>,
        timing: Timing,
    ) -> Self {
        Self {
            graph: submission.graph().expect("stages that name no parents form a chain"),
            submission: Arc::new(submission),
            label: String::new(),
            workflow: String::new(),
            is_copy: false,
            has_failed: false,
            logged_start: None,
            logged_finish: None,
            logged_seconds: None,
            master,
            stages,
            timing,
            pool: None,
        }
    }

    /// Returns how long the job takes if every task runs as soon as it may.
    pub fn ideal_seconds(&self) -> f64 {
        if let Some(pool) = &self.pool {
            return pool.ideal_seconds;
        }
        self.graph.critical_path(|stage| self.stages[stage].ideal_seconds(self.timing))
    }
}
