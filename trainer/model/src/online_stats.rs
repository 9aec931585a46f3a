//! Statistics that every outcome updates, for each recurring job, each job type and the cluster.
//!
//! A forecast uses a job's own runs if it has any, and otherwise backs off to those of its type or the
//! cluster.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use yarnwise_cache::{Bounded, CacheValue};
use yarnwise_domain::{Job, Outcome, Shortage, StageRequest, Status, Zone, digest};
use yarnwise_features::{Identities, NormalisedJob, Recent, Signature, Target};
use yarnwise_sizing::{History, StageReport};

use crate::effects::Circumstances;
use crate::estimators::{Covariates, Observation, TaskLoad};
use crate::forecast::bounded;
use crate::recurring::{Training, short_key};
use crate::series::Series;
use crate::speedup::{ExecutorUse, FactorErrors, SpeedupRecord};
use crate::type_jump::TypeJump;
use crate::{
    Caution, Forecast, ForecastBasis, Model, Recurring, Speedup, StageRecord, TypeGuess, UNKNOWN_TYPE,
};

pub(crate) const MAX_SIGNATURES: usize = 50_000;
/// A stage takes about 1 KB at its first run, and up to 25 KB after a year, or 45 KB in a JVM.
pub(crate) const MAX_SIGNATURE_BYTES: usize = 192 << 20;
pub(crate) const MAX_POOLS: usize = 2_000;
/// Other jobs' runs must be this many before they may overrule a new job's request.
const POOLED_RUNS_FOR_SIZING: usize = 20;
/// The logarithm of the ratio by which a run must be heavier for a JVM not to cover it.
const FAR_HEAVIER: f32 = 0.22;
const STAGES_IN_TYPICAL_COST: u32 = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OnlineStats {
    pub(crate) identities: Identities,
    pub(crate) recent: Recent,
    pub(crate) recurring: Bounded<Recurring, MAX_SIGNATURES, MAX_SIGNATURE_BYTES>,
    pub(crate) pools: Bounded<PooledStats, MAX_POOLS>,
    /// The running mean of the logarithm of a stage's MiB-seconds, and how many stages it is over.
    pub(crate) typical_cost: (f32, u32),
    pub(crate) has_own_cost: bool,
    /// This digest identifies the model that the statistics came with, or were last merged from.
    pub(crate) origin: u64,
}

/// The statistics of one stage name, pooled over a job type or over the whole cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct PooledStats {
    /// Only first runs go here, so that the errors are those of predicting an unseen job.
    pub(crate) series: [Series; 3],
    pub(crate) jump: TypeJump,
    pub(crate) speedups: FactorErrors,
}

impl CacheValue for PooledStats {}

/// A stage, and what the regressors say of it. Working that out is the costly part of both
/// forecasting and learning.
pub struct BasePrediction {
    stage: usize,
    situations: [Covariates; 3],
    pools: [(ForecastBasis, Option<u64>); 2],
}

/// The use that a base prediction is made for. Learning scores every estimator, while advice needs only
/// the best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PredictionUse {
    Advice,
    Learning,
}

fn cluster_key(request: &StageRequest) -> u64 {
    digest([&request.name])
}

impl BasePrediction {
    pub fn load(&self) -> TaskLoad {
        self.situations[0].load
    }

    /// Hides the input from the memory forecast, for a run whose input is only a guess.
    pub fn with_unknown_input(mut self, tasks: u32) -> Self {
        self.situations[Target::MemoryMb as usize].load = TaskLoad::new(None, tasks);
        self
    }
}

impl OnlineStats {
    pub fn recurring(&self, job: &NormalisedJob) -> Option<&Recurring> {
        self.recurring.get(job.signature?.0)
    }

    pub fn by_signature(&self, signature: Signature) -> Option<&Recurring> {
        self.recurring.get(signature.0)
    }

    pub fn all_recurring(&self) -> impl ExactSizeIterator<Item = (Signature, &Recurring)> {
        self.recurring.iter().map(|(key, recurring)| (Signature(key), recurring))
    }

    pub fn stage(&self, job: &NormalisedJob, stage: usize) -> Option<&StageRecord> {
        self.recurring(job)?.stage(&job.submission.stages[stage].name)
    }

    /// Returns the runs that size a JVM, and how many times the latest run's memory the calendar and the job's
    /// features call for. Runs from circumstances that are proven to be heavier are left out. Earlier runs that
    /// named no framework count too.
    pub fn jvm_history(&self, job: &NormalisedJob, stage: usize) -> (Cow<'_, History>, f64) {
        let Some((known, record)) = self.recurring(job).zip(self.stage(job, stage)) else {
            return (Cow::default(), 1.0);
        };
        if record.history.is_empty() {
            let history =
                record.inferred_history(job.submission, stage, (known.runs, known.last_finish), None);
            return (Cow::Owned(history), 1.0);
        }
        let effects = &record.series[Target::MemoryMb as usize].effects;
        let now = Circumstances::of(job);
        let (heavier, rise) = effects.heavier_runs(&effects.nearest_seen(&now), FAR_HEAVIER);
        let rise = rise.max(0.0) + effects.unseen_number(&now).map_or(0.0, |unseen| unseen.rise());
        let history = match heavier.is_empty() {
            true => Cow::Borrowed(&record.history),
            false => Cow::Owned(record.history.without_peaks(|peak_mb| heavier.contains(&peak_mb.ln()))),
        };
        (history, f64::from(rise).exp())
    }

    /// Returns the geometric mean over stages of peak memory times task time times tasks.
    pub fn typical_mb_seconds(&self) -> Option<f64> {
        (self.typical_cost.1 > 0).then(|| f64::from(self.typical_cost.0).exp())
    }

    /// Returns the type that a recurring job has lately had, or the classifier's guess for a new job.
    pub fn job_type(&self, model: &Model, job: &NormalisedJob) -> TypeGuess {
        self.recurring(job)
            .and_then(|known| known.job_type(&model.types))
            .unwrap_or_else(|| model.classify(job))
    }

    /// Returns a base prediction for each stage, to pass to [`Self::record`].
    pub fn base_predictions(
        &self,
        model: &Model,
        job: &NormalisedJob,
        job_type: &str,
    ) -> Vec<BasePrediction> {
        (0..job.submission.stages.len())
            .map(|stage| self.predict_stage(model, job, job_type, stage, PredictionUse::Learning))
            .collect()
    }

    /// Returns a base prediction that suits only forecasts, since it skips regressors that they will not use.
    pub fn base_prediction(
        &self,
        model: &Model,
        job: &NormalisedJob,
        job_type: &str,
        stage: usize,
    ) -> BasePrediction {
        self.predict_stage(model, job, job_type, stage, PredictionUse::Advice)
    }

    fn predict_stage(
        &self,
        model: &Model,
        job: &NormalisedJob,
        job_type: &str,
        stage: usize,
        used_for: PredictionUse,
    ) -> BasePrediction {
        let request = &job.submission.stages[stage];
        let load = TaskLoad::new(job.input_bytes(stage), request.tasks);
        let own = self.stage(job, stage);
        let features = LazyCell::new(|| job.stage_features(stage, &self.recent, &model.own_columns));
        let situations = Target::ALL.map(|target| {
            let is_wanted = own.is_none_or(|own| own.series[target as usize].wants_trees(target, used_for));
            let trees = model.regressors[target as usize].as_ref().filter(|_| is_wanted);
            Covariates {
                load,
                requested: target.requested(request).map(f32::ln),
                trees: trees.map(|trees| bounded(trees.predict(&features.vector(target)))),
            }
        });
        let pools = [
            (ForecastBasis::JobType, (job_type != UNKNOWN_TYPE).then(|| digest([&request.name, job_type]))),
            (ForecastBasis::Cluster, Some(cluster_key(request))),
        ];
        BasePrediction { stage, situations, pools }
    }

    /// Forecasts from the most specific source that has enough runs.
    pub fn forecast(
        &self,
        job: &NormalisedJob,
        base_prediction: &BasePrediction,
        target: Target,
    ) -> Option<Forecast> {
        if target == Target::Seconds && job.is_open_ended {
            return None;
        }
        let slot = target as usize;
        let situation = base_prediction.situations[slot];
        let pools = base_prediction.pools.map(|(source, key)| Some((source, self.pools.get(key?)?)));
        let recurring = self.recurring(job);
        let now = &Circumstances::of(job);
        let own = recurring.and_then(|known| {
            let series = &known.stage(&job.submission.stages[base_prediction.stage].name)?.series[slot];
            let mut forecast = series.forecast(target, ForecastBasis::Signature, situation, now)?;
            let of_type = pools[0].filter(|_| target == Target::MemoryMb);
            if let Some(rise) = of_type.and_then(|(_, pool)| pool.jump.rise(known.last_finish)) {
                forecast.raise(Caution::TypeJumped(rise.exp()), |_| rise);
            }
            Some(forecast)
        });
        // A job that has run without a measurement may have failed for lack of resources, so other
        // jobs' runs must not size it.
        let has_run = recurring.is_some_and(|known| known.runs > 0);
        if own.is_none() && has_run && target != Target::Seconds {
            return None;
        }
        own.or_else(|| {
            pools.into_iter().flatten().find_map(|(source, pool)| {
                // Any idea of a job's length helps to order it, and harms nothing.
                let is_enough = pool.series[slot].len() >= POOLED_RUNS_FOR_SIZING
                    || (source, target) == (ForecastBasis::Cluster, Target::Seconds);
                is_enough.then(|| pool.series[slot].forecast(target, source, situation, now)).flatten()
            })
        })
    }

    /// Forecasts how a Spark job's time falls as it gets more executors.
    pub fn speedup(&self, job: &NormalisedJob, stage: usize) -> Speedup {
        let own = self.stage(job, stage).and_then(|record| record.speedup.as_deref());
        own.unwrap_or(&SpeedupRecord::default())
            .forecast(&self.pooled_speedups(&job.submission.stages[stage]))
    }

    fn pooled_speedups(&self, request: &StageRequest) -> FactorErrors {
        self.pools.get(cluster_key(request)).map(|pool| pool.speedups).unwrap_or_default()
    }

    fn record_executors(&mut self, job: &NormalisedJob, stage: usize, outcome: &Outcome) {
        let request = &job.submission.stages[stage];
        let Some(run) = ExecutorUse::of(job.submission, outcome, stage).filter(|_| !job.is_open_ended) else {
            return;
        };
        let pooled = self.pooled_speedups(request);
        let errors = match self.recurring_mut(job).and_then(|known| known.stage_mut(&request.name)) {
            Some(record) => record.speedup.get_or_insert_default().learn(&run, &pooled),
            None => SpeedupRecord::default().learn(&run, &pooled),
        };
        if let Some(errors) = errors {
            self.pools.change(cluster_key(request)).speedups.learn_from_job(&errors);
        }
    }

    /// Learns from a job's outcome. The base predictions must be from before that outcome was known.
    pub fn record(&mut self, job: &NormalisedJob, base_predictions: &[BasePrediction], outcome: &Outcome) {
        if outcome.status == Status::Incomplete {
            return self.record_kills(job, outcome);
        }
        for base_prediction in base_predictions {
            self.record_jvm(job, base_prediction.stage, StageReport::Finished(outcome));
            if let Some(memory_mb) = outcome.killed_at_mb(job.submission, base_prediction.stage) {
                self.record_kill_size(job, base_prediction.stage, memory_mb);
            }
            // A job that stopped early shows neither its peak nor its length.
            if outcome.status == Status::Succeeded {
                self.record_success(job, base_prediction, outcome);
                self.record_executors(job, base_prediction.stage, outcome);
            }
        }
        if let Some(driver) = job.submission.of_driver()
            && let Some(record) =
                self.recurring_mut(job).and_then(|known| known.stage_mut(StageRequest::DRIVER))
        {
            record.history.record(&driver, 0, StageReport::Finished(&outcome.of_driver()));
        }
        self.recent.record(job, outcome);
        if let Some(known) = self.recurring_mut(job) {
            known.record_run(job, outcome);
        }
        self.learn_identity(job, outcome);
    }

    /// Records only the memory kills. An incomplete log shows nothing else, and its driver may have
    /// died of them.
    pub fn record_kills(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        for (stage, memory_mb, shortage) in outcome.kills(job.submission) {
            self.record_kill(job, stage, memory_mb, shortage);
        }
        if let Some((driver, memory_mb, shortage)) = outcome.driver_kill(job.submission)
            && let Some(record) =
                self.recurring_mut(job).and_then(|known| known.stage_mut(StageRequest::DRIVER))
        {
            record.history.record(&driver, 0, StageReport::Killed { memory_mb, shortage });
        }
    }

    /// Records a memory kill in a job that is still running.
    pub fn record_kill(
        &mut self,
        job: &NormalisedJob,
        stage: usize,
        memory_mb: u32,
        shortage: Option<Shortage>,
    ) {
        self.record_jvm(job, stage, StageReport::Killed { memory_mb, shortage });
        self.record_kill_size(job, stage, memory_mb);
    }

    fn record_jvm(&mut self, job: &NormalisedJob, stage: usize, report: StageReport) {
        let name = &job.submission.stages[stage].name;
        if job.submission.runs_in_jvm(stage)
            && let Some(known) = self.recurring_mut(job)
        {
            // A ResourceManager's report of a kill does not say what the job asked for.
            let is_request_unknown = job.submission.stages[stage].containers.memory_mb.is_none();
            let usual = known.latest.stages.iter().find(|usual| usual.name == *name && is_request_unknown);
            let completed = usual.filter(|_| matches!(report, StageReport::Killed { .. })).map(|usual| {
                let mut submission = job.submission.clone();
                submission.stages[stage] = StageRequest { input_bytes: None, ..usual.clone() };
                submission
            });
            let past = (known.runs, known.last_finish);
            if let Some(record) = known.stage_mut(name) {
                if record.history.is_empty() {
                    record.history = record.inferred_history(job.submission, stage, past, None);
                }
                record.history.record(completed.as_ref().unwrap_or(job.submission), stage, report);
            }
        }
    }

    fn record_kill_size(&mut self, job: &NormalisedJob, stage: usize, memory_mb: u32) {
        let load = TaskLoad::new(job.input_bytes(stage), job.submission.stages[stage].tasks);
        if let Some(record) =
            self.recurring_mut(job).and_then(|known| known.stage_mut(&job.submission.stages[stage].name))
        {
            record.record_kill(job.submission.key().0, memory_mb, load);
        }
    }

    /// Marks every record as coming from training on these jobs.
    pub fn mark_training<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>, seed: u64) {
        let mut keys = BTreeMap::<u64, Vec<u32>>::new();
        self.origin = seed;
        for Job { submission, outcome, .. } in jobs {
            let peaks: f64 = outcome.stages.iter().filter_map(|stage| stage.peak_memory_mb).sum();
            self.origin =
                digest([self.origin, submission.timed_key().0, peaks.to_bits()].map(u64::to_le_bytes));
            if let Some(signature) = self.identify(submission, &Zone::default()).signature {
                keys.entry(signature.0).or_default().push(short_key(submission));
            }
        }
        self.recurring.amend_all(|signature, known| {
            let mut jobs = keys.remove(&signature).unwrap_or_default();
            jobs.sort_unstable();
            known.training = Training { origin: self.origin, jobs };
        });
    }

    /// Removes the present model's training runs from the records that outlive it. After the next
    /// merge, call the result until it returns false.
    pub fn stepwise_rollback(&self) -> impl FnMut(&mut Self) -> bool + use<> {
        let origin = self.origin;
        let is_from_it = move |known: &Recurring| known.training.origin == origin && origin != 0;
        let records = self.recurring.iter().filter(|(_, known)| is_from_it(known));
        let mut keys: Vec<u64> = records.map(|(key, _)| key).collect();
        move |stats| {
            let Some(key) = keys.pop() else { return false };
            if stats.recurring.get(key).is_some_and(is_from_it) {
                stats.recurring.change(key).forget_training();
            }
            true
        }
    }

    /// Takes the other's records wherever this has none from its own outcomes, in place of any that
    /// were taken before. Call the result on `self` until it returns false.
    pub fn stepwise_merge(&self, other: Self) -> impl FnMut(&mut Self) -> bool + use<> {
        let mut identities = self.identities.stepwise_merge(other.identities);
        let mut recent = self.recent.stepwise_merge(other.recent);
        let mut recurring = self.recurring.stepwise_merge(other.recurring);
        let mut pools = self.pools.stepwise_merge(other.pools);
        move |stats| {
            stats.origin = other.origin;
            if !stats.has_own_cost {
                stats.typical_cost = other.typical_cost;
            }
            identities(&mut stats.identities)
                || recent(&mut stats.recent)
                || recurring(&mut stats.recurring)
                || pools(&mut stats.pools)
        }
    }

    fn record_success(&mut self, job: &NormalisedJob, base_prediction: &BasePrediction, outcome: &Outcome) {
        let request = &job.submission.stages[base_prediction.stage];
        let result = &outcome.stages[base_prediction.stage];
        let runs = Target::ALL.map(|target| {
            Some(Observation {
                situation: base_prediction.situations[target as usize],
                value: job.observed(target, result)?.ln(),
            })
        });
        let mut first_runs = runs;
        let now = Circumstances::of(job);
        let mut jump_report = None;
        let known = self.recurring_mut(job);
        if let Some((previous, record)) =
            known.and_then(|known| Some((known.last_finish, known.stage_mut(&request.name)?)))
        {
            record.record_success(result.advised_mb.or(request.containers.memory_mb), result);
            for (target, series) in Target::ALL.into_iter().zip(&mut record.series) {
                if series.len() > 0 {
                    first_runs[target as usize] = None;
                }
                if let Some(run) = runs[target as usize] {
                    series.record_own(target, run, &now);
                }
            }
            let memory = &record.series[Target::MemoryMb as usize];
            if runs[Target::MemoryMb as usize].is_some() && memory.len() > 3 {
                jump_report = Some((previous, memory.jump()));
            }
        }
        let finish = outcome.known_at(job.submission);
        for (source, key) in base_prediction.pools {
            let Some(key) = key else { continue };
            let pool = self.pools.change(key);
            for (target, series) in Target::ALL.into_iter().zip(&mut pool.series) {
                if let Some(run) = first_runs[target as usize] {
                    series.record_pooled(target, source, run);
                }
            }
            if let (ForecastBasis::JobType, Some((previous, jump))) = (source, jump_report) {
                pool.jump.observe(previous, finish, jump);
            }
        }
        if let [Some(memory), _, Some(seconds)] = runs {
            self.has_own_cost = true;
            let (mean, count) = &mut self.typical_cost;
            *count = (*count + 1).min(STAGES_IN_TYPICAL_COST);
            let cost = memory.value + seconds.value + (request.tasks.max(1) as f32).ln();
            *mean += (cost - *mean) / *count as f32;
        }
    }

    fn recurring_mut(&mut self, job: &NormalisedJob) -> Option<&mut Recurring> {
        let known = self.recurring.change(job.signature?.0);
        if known.latest.stages.is_empty() {
            known.latest = job.masked();
        }
        Some(known)
    }
}
