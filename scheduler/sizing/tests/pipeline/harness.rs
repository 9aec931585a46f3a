use yarnwise_domain::{
    ContainerGroup, Framework, Outcome, Shortage, StageOutcome, StageRequest, Status, Submission, Timestamp,
};
use yarnwise_sizing::{
    History, Jvm, JvmContainer, PeakForecast, Question, Rerun, Sizing, SizingPlan, StageReport, plan,
};

pub const HOUR: i64 = 3_600_000;

/// A recurring job with its history. Each run gets a new id and a later time.
pub struct Job {
    pub submission: Submission,
    pub history: History,
    pub sizing: Sizing,
    pub forecast_mb: Option<f64>,
    pub between_runs: i64,
}

/// An executor's run, with its process tree measured.
pub fn used(heap_mb: f64, outside_mb: f64) -> StageOutcome {
    StageOutcome {
        peak_memory_mb: Some(heap_mb + outside_mb),
        peak_overhead_mb: Some(outside_mb),
        ..heap_only(heap_mb)
    }
}

pub fn heap_only(heap_mb: f64) -> StageOutcome {
    StageOutcome { peak_heap_mb: Some(heap_mb), spilled_bytes: Some(0), ..resident(heap_mb) }
}

pub fn resident(peak_mb: f64) -> StageOutcome {
    StageOutcome {
        peak_memory_mb: Some(peak_mb),
        task_seconds: Some(600.0),
        gc_seconds: Some(6.0),
        ..Default::default()
    }
}

pub fn says(plan: &SizingPlan, code: &str) -> bool {
    plan.steps.iter().any(|(_, reason)| reason.code() == code)
}

impl Job {
    pub fn spark(heap_mb: u32, overhead_mb: u32) -> Self {
        Self::new(
            Framework::Spark,
            StageRequest {
                containers: ContainerGroup {
                    memory_mb: Some(heap_mb + overhead_mb),
                    heap_mb: Some(heap_mb),
                    runs_python: Some(false),
                    ..ContainerGroup::default()
                },
                ..StageRequest::named("executor", 2)
            },
        )
    }

    pub fn mapreduce(memory_mb: u32) -> Self {
        Self::new(
            Framework::MapReduce,
            StageRequest {
                containers: ContainerGroup { memory_mb: Some(memory_mb), ..ContainerGroup::default() },
                ..StageRequest::named("map", 10)
            },
        )
    }

    fn new(framework: Framework, request: StageRequest) -> Self {
        Self {
            submission: Submission {
                job_id: "nightly".into(),
                framework,
                stages: vec![request],
                ..Default::default()
            },
            history: History::default(),
            sizing: Sizing::default(),
            forecast_mb: None,
            between_runs: 24 * HOUR,
        }
    }

    pub fn request(&mut self) -> &mut StageRequest {
        &mut self.submission.stages[0]
    }

    pub fn ask_for(&mut self, memory_mb: u32, heap_mb: u32) {
        (self.request().containers.memory_mb, self.request().containers.heap_mb) =
            (Some(memory_mb), Some(heap_mb));
    }

    pub fn requested(&self) -> JvmContainer {
        Jvm::of(&self.submission, 0).unwrap().request
    }

    pub fn plan(&self) -> SizingPlan {
        self.plan_rerun(None)
    }

    pub fn plan_rerun(&self, rerun: Option<Rerun>) -> SizingPlan {
        plan(&Question {
            job: &self.submission,
            stage: 0,
            jvm: Jvm::of(&self.submission, 0).unwrap(),
            history: &self.history,
            forecast: self.forecast_mb.map(|size_mb| PeakForecast {
                median_mb: size_mb,
                within_risk_mb: size_mb,
                rise: 1.0,
            }),
            limits: self.sizing.limits(&self.submission, 0),
            max_cut: self.sizing.max_cut.unwrap_or(Sizing::JVM_MAX_CUT),
            rerun,
        })
    }

    pub fn end(&mut self, status: Status, result: StageOutcome) {
        let outcome = Outcome { status, stages: vec![result], ..Outcome::default() };
        self.history.record(&self.submission, 0, StageReport::Finished(&outcome));
        self.submission.submit_time = Timestamp(self.submission.submit_time.0 + self.between_runs);
    }

    /// At its own request.
    pub fn run(&mut self, times: usize, result: &StageOutcome) {
        for _ in 0..times {
            self.end(Status::Succeeded, result.clone());
        }
    }

    pub fn die(&mut self, killed_for: Option<Shortage>, result: StageOutcome) {
        let killed_at_mb = self.request().containers.memory_mb;
        self.end(Status::OutOfMemory, StageOutcome { killed_at_mb, killed_for, ..result });
    }

    /// On its advice, as through `submit`. Returns the containers that it ran in.
    pub fn follow(
        &mut self,
        times: usize,
        mut behave: impl FnMut(JvmContainer) -> (Status, StageOutcome),
    ) -> Vec<JvmContainer> {
        let run = |_| {
            let container = self.plan().next;
            let (status, result) = behave(container);
            let (advised_mb, advised_heap_mb) = (Some(container.memory_mb), Some(container.heap_mb));
            self.end(status, StageOutcome { advised_mb, advised_heap_mb, ..result });
            container
        };
        (0..times).map(run).collect()
    }

    /// The same for a job that always succeeds. Returns the containers' sizes.
    pub fn follow_sizes(
        &mut self,
        times: usize,
        mut behave: impl FnMut(JvmContainer) -> StageOutcome,
    ) -> Vec<u32> {
        let containers = self.follow(times, |container| (Status::Succeeded, behave(container)));
        containers.iter().map(|container| container.memory_mb).collect()
    }
}
