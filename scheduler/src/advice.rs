//! The learner's answer for one job: its type, the sizes of each stage, and the steps that explain
//! them.

use std::borrow::Cow;

use yarnwise_domain::{Explanation, Framework, StageRequest};
use yarnwise_features::Signature;
use yarnwise_model::{Forecast, Speedup};
use yarnwise_sizing::properties::Sizes;
use yarnwise_sizing::{ExecutorCount, Jvm, JvmSizes};

use crate::{Reason, SimilarJob};

/// `R` is the form of a reason: a [`Reason`] here, and an [`Explanation`] once it is put into words.
#[derive(Debug, Clone, PartialEq)]
pub struct Advice<R = Reason> {
    /// Each type has a share of the cluster in the quota table.
    pub job_type: String,
    pub confidence: f64,
    pub type_reason: R,
    /// The heap sizes follow this framework's rules.
    pub framework: Framework,
    /// The job is a session or a stream, so its duration is unknown and must not be guessed.
    pub is_open_ended: bool,
    pub signature: Option<Signature>,
    /// The number of this job's finished runs that have been learned from.
    pub runs: u64,
    /// Known jobs with a similar name, listed if this job is unknown and the caller asked for them.
    pub similar_jobs: Vec<SimilarJob>,
    /// If this is set, the job runs at its own request for this reason, whatever is advised here.
    pub withheld: Option<R>,
    pub stages: Vec<StageAdvice<R>>,
    /// The sizes for a Spark driver in cluster mode.
    pub driver: Option<StageAdvice<R>>,
    /// How the time of a Spark job that ends falls as it gets more executors. Only the placer uses it.
    pub speedup: Option<Speedup>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StageAdvice<R = Reason> {
    /// The request that this is advice on.
    pub request: StageRequest,
    /// The stage runs in a JVM, and its latest runs, if it has any, made this request.
    pub is_request_in_use: bool,
    /// Memory sizes are rounded up to a multiple of this, and `step_reason` says where it comes from.
    pub step_mb: u32,
    pub step_reason: R,
    /// The container size for the next run.
    pub memory_mb: u32,
    /// The size that gradual cuts will reach over several runs.
    pub target_mb: u32,
    /// The size before any cap. It exceeds `memory_mb` when the maximum is too low.
    pub needed_mb: u32,
    pub jvm: JvmSizes,
    pub vcores: u32,
    /// The advice on the number of Spark executors, once earlier runs show how many it can use.
    pub executors: Option<ExecutorCount>,
    /// The median of the predicted duration of one task.
    pub task_seconds: Option<f64>,
    /// The predicted distributions of a task's peak memory in MiB, its busy cores and its seconds.
    pub ranges: [Option<Range>; 3],
    pub steps: Vec<Step<R>>,
}

/// A distribution, given as its quantiles at [`Range::LEVELS`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Range(pub [f64; 4]);

impl Range {
    pub const LEVELS: [f64; 4] = [0.1, 0.5, 0.9, 0.99];

    pub fn median(self) -> f64 {
        self.0[1]
    }

    pub(crate) fn ninth_decile(self) -> f64 {
        self.0[2]
    }

    pub(crate) fn of(forecast: &Forecast) -> Self {
        Self(Self::LEVELS.map(|level| forecast.exceeded_with((1.0 - level) as f32)))
    }
}

/// One step on the way to a number, with the value after it.
#[derive(Debug, Clone, PartialEq)]
pub struct Step<R = Reason> {
    /// The name of a field of [`StageAdvice`].
    pub quantity: Cow<'static, str>,
    pub value: f64,
    pub reason: R,
}

impl<R> StageAdvice<R> {
    /// Returns the sizes for as many executors as the job asks for.
    pub fn sizes(&self) -> Sizes {
        Sizes { memory_mb: self.memory_mb, jvm: self.jvm, vcores: self.vcores, executors: None }
    }

    /// Returns the sizes with the advised number of executors. Fewer executors each run more tasks at once, so
    /// the first run with them takes no cut in memory.
    pub fn sizes_with_executors(&self) -> Sizes {
        let Some(count) = self.executors.filter(|count| count.next.is_some()) else { return self.sizes() };
        let sizes = Sizes { executors: count.next, ..self.sizes() };
        let jvm = Jvm::new(Framework::Spark, &self.request);
        if count.is_tried || self.memory_mb >= jvm.request.memory_mb {
            return sizes;
        }
        Sizes { memory_mb: jvm.request.memory_mb, jvm: jvm.sizes(jvm.request), ..sizes }
    }

    /// Returns the sizes to paste. They have the advised number of executors, unless that would hold back a
    /// cut in memory.
    pub fn pasted_sizes(&self) -> Sizes {
        let both = self.sizes_with_executors();
        if both.memory_mb == self.memory_mb { both } else { self.sizes() }
    }
}

/// Says whether a stage needs more memory than it asks for. A cut that is only being taken back shows no such need.
pub fn is_short_of_memory(request: &StageRequest, needed_mb: u32, cause: &Explanation) -> bool {
    request.containers.memory_mb.is_some_and(|asked_mb| needed_mb > asked_mb) && cause.code != "strained"
}

impl StageAdvice<Explanation> {
    /// Returns the reason of the step that decides the target, or the reason why the request stands.
    pub fn cause(&self) -> Explanation {
        const ADJUSTMENTS: [&str; 7] = [
            "rounded",
            "gradual",
            "steady",
            "worked",
            "nothing_to_save",
            "least_heap",
            "overhead_unmeasured",
        ];
        const FROM_PEAKS: [&str; 3] = ["covered", "margin", "cheapest"];
        let mut reasons =
            self.steps.iter().filter(|step| step.quantity == "memory_mb").map(|step| &step.reason);
        let cause = reasons.rfind(|reason| !ADJUSTMENTS.contains(&reason.code.as_str()));
        let request_stands = Some(self.target_mb) == self.request.containers.memory_mb;
        match cause {
            Some(cause) if !(request_stands && FROM_PEAKS.contains(&cause.code.as_str())) => cause.clone(),
            _ => {
                let is_from_forecast = cause.is_some_and(|cause| cause.code != "covered");
                let text = self
                    .novelty()
                    .filter(|_| is_from_forecast)
                    .map_or_else(|| self.lack_of_room(), str::to_owned);
                Explanation { code: "nothing_to_save".into(), text }
            }
        }
    }

    /// Returns what sets this run apart from the earlier ones, if that has widened its forecast of memory.
    fn novelty(&self) -> Option<&'static str> {
        let mut steps = self.steps.iter().filter(|step| step.quantity == "memory_mb");
        steps.find_map(|step| match step.reason.code.as_str() {
            "larger_input" => Some("no cut, since each container has more input than in any earlier run"),
            "unseen_number" => Some("no cut, since one of its features has a value that no run has had"),
            _ => None,
        })
    }

    fn lack_of_room(&self) -> String {
        let containers = &self.request.containers;
        let has_extras = containers.python_mb.or(containers.off_heap_mb).is_some();
        let extras = if has_extras { ", and the Python and off-heap memory that it sets aside," } else { "" };
        format!("its peaks{extras} leave no room for a cut, in steps of {} MiB", self.step_mb)
    }
}

impl StageAdvice {
    /// Overrules the advice. A JVM gets the heap that its request would have at this size.
    pub(crate) fn set_memory(&mut self, jvm: Option<Jvm>, memory_mb: u32, reason: Reason) {
        self.memory_mb = memory_mb;
        self.target_mb = memory_mb;
        self.needed_mb = memory_mb;
        self.jvm = jvm.map(|jvm| jvm.sizes(jvm.resized(memory_mb))).unwrap_or_default();
        self.record("memory_mb", memory_mb, reason);
        for (quantity, size_mb) in [("heap_mb", self.jvm.heap_mb), ("overhead_mb", self.jvm.overhead_mb)] {
            if let Some(size_mb) = size_mb {
                self.record(quantity, size_mb, reason);
            }
        }
    }

    pub(crate) fn set_vcores(&mut self, vcores: u32, reason: Reason) {
        self.vcores = vcores;
        self.record("vcores", vcores, reason);
    }

    /// Inserts a step after the other steps of the same quantity.
    fn record(&mut self, quantity: &'static str, value: u32, reason: Reason) {
        let last = self.steps.iter().rposition(|step| step.quantity == quantity);
        let step = Step { quantity: quantity.into(), value: value.into(), reason };
        self.steps.insert(last.map_or(self.steps.len(), |at| at + 1), step);
    }
}

/// Gives each of a Tez job's stages the largest container that any needs, since they all share one size.
pub(crate) fn share_one_size<'a>(stages: impl Iterator<Item = &'a mut StageAdvice>) {
    let stages: Vec<&mut StageAdvice> = stages.collect();
    let highest = |size: fn(&StageAdvice) -> u32| stages.iter().map(|stage| size(stage)).max().unwrap_or(0);
    let memory_mb = highest(|stage| stage.memory_mb);
    let target_mb = highest(|stage| stage.target_mb);
    let needed_mb = highest(|stage| stage.needed_mb);
    let heaps: Option<Vec<u32>> = stages.iter().map(|stage| stage.jvm.heap_mb).collect();
    let heap_mb = heaps.and_then(|heaps| heaps.into_iter().max());
    let direct_mb = stages.iter().filter_map(|stage| stage.jvm.direct_mb).max();
    for stage in stages {
        if (stage.memory_mb, stage.target_mb) != (memory_mb, target_mb) {
            stage.record("memory_mb", memory_mb, Reason::SharedContainer);
        }
        if let Some(heap_mb) = heap_mb.filter(|_| stage.jvm.heap_mb != heap_mb) {
            stage.record("heap_mb", heap_mb, Reason::SharedContainer);
        }
        stage.memory_mb = memory_mb;
        stage.target_mb = target_mb;
        stage.needed_mb = needed_mb;
        stage.jvm = JvmSizes { heap_mb, direct_mb, ..JvmSizes::default() };
    }
}

impl Advice {
    /// Puts every reason into words.
    pub fn explained(self) -> Advice<Explanation> {
        let step =
            |step: Step| Step { quantity: step.quantity, value: step.value, reason: step.reason.into() };
        let explained = |stage: StageAdvice| StageAdvice {
            request: stage.request,
            is_request_in_use: stage.is_request_in_use,
            step_mb: stage.step_mb,
            step_reason: stage.step_reason.into(),
            memory_mb: stage.memory_mb,
            target_mb: stage.target_mb,
            needed_mb: stage.needed_mb,
            jvm: stage.jvm,
            vcores: stage.vcores,
            executors: stage.executors,
            ranges: stage.ranges,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        };
        Advice {
            job_type: self.job_type,
            confidence: self.confidence,
            framework: self.framework,
            is_open_ended: self.is_open_ended,
            type_reason: self.type_reason.into(),
            signature: self.signature,
            runs: self.runs,
            similar_jobs: self.similar_jobs,
            withheld: self.withheld.map(Into::into),
            stages: self.stages.into_iter().map(explained).collect(),
            driver: self.driver.map(explained),
            speedup: self.speedup,
        }
    }
}
