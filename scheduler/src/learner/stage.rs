//! Builds the advice for one stage from its forecasts: first memory, then vcores, then the duration of
//! a task.

use yarnwise_domain::{Framework, StageRequest, Submission};
use yarnwise_features::{NormalisedJob, Target};
use yarnwise_model::{BasePrediction, Forecast, ForecastBasis};
use yarnwise_sizing::{ExecutorCount, History, Jvm, JvmSizes, Question, SiteLimits, Sizing, plan};

use super::Learner;
use super::dead_band::LastAdvice;
use super::memory::{MemorySizer, MemorySizes};
use super::question::AdviceContext;
use super::risk_control::RiskController;
use super::steps::StepRecorder;
use crate::{Range, Reason, StageAdvice};

/// The advised vcores may fall short in this share of runs, because that slows a task but does not kill
/// it.
const BUSIER_RUNS: f32 = 0.2;
const CORES_BAND: (f64, f64) = (0.85, 1.05);
const SECONDS_BAND: (f64, f64) = (0.95, 1.05);

impl Learner {
    /// Returns the advice, and the unrounded values that the stage's dead band should remember.
    pub(super) fn advise_stage(
        &self,
        job: &NormalisedJob,
        stage: usize,
        base_prediction: &BasePrediction,
        context: AdviceContext,
    ) -> (StageAdvice, LastAdvice) {
        let request = &job.submission.stages[stage];
        let online_stats = &self.learned.online_stats;
        let [memory, cores, seconds] =
            Target::ALL.map(|target| online_stats.forecast(job, base_prediction, target));
        let previous = self.learned.dead_bands.get(job, stage, base_prediction.load());
        let jvm = Jvm::of(job.submission, stage);
        let record = online_stats.stage(job, stage);
        // A JVM is sized without the risk controller or dead bands. A model file has neither, and must
        // give the same size as a server.
        let risk_controller =
            if jvm.is_some() { RiskController::default() } else { self.learned.risk_controller };
        let previous_sizes = if jvm.is_some() { None } else { previous };
        // Work outside a JVM keeps its finer rounding step, and the cluster rounds the result again.
        let site = if jvm.is_some() { self.sizing.site.or(context.cluster) } else { self.sizing.site };
        let limits = Sizing { site, ..self.sizing }.limits(job.submission, stage);
        let max_cut = context.max_cut.or(self.sizing.max_cut).or(jvm.map(|_| Sizing::JVM_MAX_CUT));
        let rerun = context.reruns.iter().find(|(name, _)| *name == request.name).map(|(_, rerun)| *rerun);
        let mut taken = Vec::with_capacity(12);

        let steps = &mut StepRecorder { quantity: "memory_mb", taken: &mut taken };
        let sizer = MemorySizer {
            risk: self.sizing.risk,
            limits,
            risk_controller,
            request,
            load: base_prediction.load(),
            forecast: memory.as_ref(),
            record,
        };
        let relative_cost =
            jvm.is_none().then(|| self.relative_cost(request, memory.as_ref(), seconds.as_ref()));
        let within_risk =
            sizer.within_risk(relative_cost, previous_sizes.and_then(|previous| previous.memory_mb), steps);
        let framework = job.submission.framework;
        // Only JVMs and executor counts are sized from the runs themselves.
        let (history, rise) = if jvm.is_some() || framework == Framework::Spark {
            online_stats.jvm_history(job, stage)
        } else {
            (Default::default(), 1.0)
        };
        let history = &history;
        let (memory_sizes, jvm_sizes) = match jvm {
            Some(jvm) => {
                let without_input = context.is_input_assumed.then(|| without_input(job.submission));
                let job = without_input.as_ref().unwrap_or(job.submission);
                let forecast = memory.as_ref().zip(within_risk).map(|(peak, within_risk_mb)| {
                    yarnwise_sizing::PeakForecast { median_mb: peak.median(), within_risk_mb, rise }
                });
                let max_cut = max_cut.unwrap_or(Sizing::JVM_MAX_CUT);
                size_jvm(&Question { job, stage, jvm, history, forecast, limits, max_cut, rerun }, steps)
            }
            None => (sizer.size_task(within_risk, max_cut, rerun, steps), JvmSizes::default()),
        };

        steps.quantity = "vcores";
        let (vcores, busy) = if framework == Framework::Spark || framework.is_tez() {
            let requested = request.containers.vcores.unwrap_or(1).max(1);
            steps.take(
                requested.into(),
                if framework.is_tez() { Reason::SharedContainer } else { Reason::ExecutorCores },
            );
            (requested, None)
        } else {
            // As with memory, other jobs' runs do not resize a JVM unless cuts of any depth are
            // allowed.
            let may_guess = jvm.is_none() || max_cut >= Some(1.0);
            let forecast =
                cores.as_ref().filter(|forecast| may_guess || forecast.source == ForecastBasis::Signature);
            vcores(request, forecast, previous_sizes.and_then(|previous| previous.cores), &limits, steps)
        };

        steps.quantity = "executors";
        let latest = online_stats.recurring(job).and_then(|known| known.latest.stages.first());
        let has_fixed_work = framework == Framework::Spark && !job.is_open_ended;
        let executors =
            has_fixed_work.then(|| ExecutorCount::advised(job.submission, stage, history, latest)).flatten();
        if let Some(count) = executors {
            steps.take(count.useful.into(), Reason::UsefulExecutors);
        }

        steps.quantity = "task_seconds";
        let task_seconds = match &seconds {
            Some(forecast) => {
                let median = steps.forecast(forecast);
                let previous_seconds = previous.and_then(|previous| previous.task_seconds);
                Some(steps.keep_within_band(previous_seconds, median, SECONDS_BAND))
            }
            None => {
                let limit = request.seconds.filter(|_| !job.is_open_ended);
                if let Some(limit) = limit {
                    steps.take(limit, Reason::RequestStands);
                }
                limit
            }
        };
        let last_advice = LastAdvice {
            load: base_prediction.load(),
            memory_mb: within_risk,
            cores: busy,
            task_seconds: seconds.as_ref().and(task_seconds),
        };
        let advice = StageAdvice {
            request: request.clone(),
            is_request_in_use: jvm.is_some_and(|jvm| history.shows_request(&jvm)),
            step_mb: limits.step_mb,
            step_reason: Reason::Step(limits.step_source),
            memory_mb: memory_sizes.memory_mb,
            target_mb: memory_sizes.target_mb,
            needed_mb: memory_sizes.needed_mb,
            jvm: jvm_sizes,
            vcores,
            executors,
            task_seconds,
            ranges: [memory, cores, seconds].map(|forecast| forecast.as_ref().map(Range::of)),
            steps: taken,
        };
        (advice, last_advice)
    }

    /// Sizes the one stage of a job that stands for its driver. Only the driver's own runs count, since no
    /// model is fitted to drivers.
    pub(super) fn advise_driver(
        &self,
        application: &NormalisedJob,
        job: &Submission,
        context: AdviceContext,
    ) -> StageAdvice {
        let request = &job.stages[0];
        let jvm = Jvm::new(Framework::Spark, request);
        let record =
            self.learned.online_stats.recurring(application).and_then(|known| known.stage(&request.name));
        let no_runs = History::default();
        let history = record.map_or(&no_runs, |record| &record.history);
        let limits = Sizing { site: self.sizing.site.or(context.cluster), ..self.sizing }.limits(job, 0);
        let without_input = context.is_input_assumed.then(|| without_input(job));
        let question = Question {
            job: without_input.as_ref().unwrap_or(job),
            stage: 0,
            jvm,
            history,
            forecast: None,
            limits,
            max_cut: context.max_cut.or(self.sizing.max_cut).unwrap_or(Sizing::JVM_MAX_CUT),
            rerun: context.reruns.iter().find(|(name, _)| *name == request.name).map(|(_, rerun)| *rerun),
        };
        let mut taken = Vec::new();
        let (sizes, jvm_sizes) =
            size_jvm(&question, &mut StepRecorder { quantity: "memory_mb", taken: &mut taken });
        StageAdvice {
            request: request.clone(),
            is_request_in_use: history.shows_request(&jvm),
            step_mb: limits.step_mb,
            step_reason: Reason::Step(limits.step_source),
            memory_mb: sizes.memory_mb,
            target_mb: sizes.target_mb,
            needed_mb: sizes.needed_mb,
            jvm: jvm_sizes,
            vcores: request.containers.vcores.unwrap_or(1).max(1),
            executors: None,
            task_seconds: None,
            ranges: [None; 3],
            steps: taken,
        }
    }

    /// Returns the stage's memory-time divided by a typical stage's.
    fn relative_cost(
        &self,
        request: &StageRequest,
        memory: Option<&Forecast>,
        seconds: Option<&Forecast>,
    ) -> f64 {
        let mb_seconds = memory.zip(seconds).map(|(memory, seconds)| memory.median() * seconds.median());
        let typical = self.learned.online_stats.typical_mb_seconds();
        mb_seconds.zip(typical).map_or(1.0, |(own, typical)| own * f64::from(request.tasks) / typical)
    }
}

fn without_input(job: &Submission) -> Submission {
    let mut job = job.clone();
    for stage in &mut job.stages {
        stage.input_bytes = None;
    }
    job
}

fn size_jvm(question: &Question, steps: &mut StepRecorder) -> (MemorySizes, JvmSizes) {
    let plan = plan(question);
    for (size_mb, reason) in plan.steps {
        steps.take(size_mb.into(), Reason::Sizing(reason));
    }
    let sizes = question.jvm.sizes(plan.next);
    let stands = plan.next == question.jvm.request;
    for (quantity, size_mb, reason) in
        [("heap_mb", sizes.heap_mb, Reason::Heap), ("overhead_mb", sizes.overhead_mb, Reason::Overhead)]
    {
        steps.quantity = quantity;
        if let Some(size_mb) = size_mb {
            steps.take(size_mb.into(), if stands { Reason::AsRequested } else { reason });
        }
    }
    let memory_sizes = MemorySizes {
        memory_mb: plan.next.memory_mb,
        target_mb: plan.target.memory_mb,
        needed_mb: plan.needed_mb,
    };
    (memory_sizes, sizes)
}

/// Returns the advised vcores, and the unrounded number of cores that a task is expected to keep busy.
fn vcores(
    request: &StageRequest,
    forecast: Option<&Forecast>,
    previous: Option<f64>,
    limits: &SiteLimits,
    steps: &mut StepRecorder,
) -> (u32, Option<f64>) {
    let requested = request.containers.vcores.unwrap_or(1).max(1);
    let Some(forecast) = forecast else {
        let reason =
            if request.containers.vcores.is_some() { Reason::RequestStands } else { Reason::HadoopDefault };
        steps.take(requested.into(), reason);
        return (requested, None);
    };
    steps.forecast(forecast);
    let wanted = steps.take(forecast.exceeded_with(BUSIER_RUNS), Reason::BusyRuns);
    let busy = steps.keep_within_band(previous, wanted, CORES_BAND);
    let vcores = (busy.ceil() as u32).clamp(1, requested.max(busy.min(1e6) as u32));
    steps.take(vcores.into(), Reason::WholeCores);
    match limits.maximum_vcores.filter(|&maximum| vcores > maximum) {
        Some(maximum) => (steps.take(maximum.into(), Reason::MaximumVcores) as u32, Some(busy)),
        None => (vcores, Some(busy)),
    }
}
