//! Compares a run with the median of the same job's earlier successful runs.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use yarnwise_domain::{ExecutedStage, Job, MB_SECONDS_PER_GB_HOUR, Status};
use yarnwise_features::KnownJobs;
use yarnwise_scaling::trace_of;

use super::partitions::reads_shuffle;
use super::{Evidence, Finding, TimeSpent};

const LEAST_USUAL_RUNS: usize = 3;
const MOST_USUAL_RUNS: usize = 20;
/// A measure has changed if it is this many times its median, and beyond all of the usual runs.
const CHANGED: f64 = 1.3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    RunSeconds,
    WaitingSeconds,
    DriverSeconds,
    /// The time of all its tasks together.
    WorkSeconds,
    GcSeconds,
    InputBytes,
    ShuffleBytes,
    SpilledBytes,
    /// The tasks of the stages that read a shuffle. The others follow the size of the input.
    ShuffleTasks,
    Executors,
    MemoryMb,
}

impl Measure {
    const ALL: [Self; 11] = [
        Self::RunSeconds,
        Self::WaitingSeconds,
        Self::DriverSeconds,
        Self::WorkSeconds,
        Self::GcSeconds,
        Self::InputBytes,
        Self::ShuffleBytes,
        Self::SpilledBytes,
        Self::ShuffleTasks,
        Self::Executors,
        Self::MemoryMb,
    ];

    /// Returns a stable name that programs may rely on. It ends in the measure's unit.
    pub fn code(self) -> &'static str {
        match self {
            Self::RunSeconds => "run_seconds",
            Self::WaitingSeconds => "waiting_seconds",
            Self::DriverSeconds => "driver_seconds",
            Self::WorkSeconds => "work_seconds",
            Self::GcSeconds => "gc_seconds",
            Self::InputBytes => "input_bytes",
            Self::ShuffleBytes => "shuffle_bytes",
            Self::SpilledBytes => "spilled_bytes",
            Self::ShuffleTasks => "shuffle_tasks",
            Self::Executors => "executors",
            Self::MemoryMb => "memory_mb",
        }
    }

    /// A smaller difference than this is no change, whatever its ratio.
    fn least_difference(self) -> f64 {
        match self {
            Self::InputBytes | Self::ShuffleBytes | Self::SpilledBytes => f64::from(16 << 20),
            Self::ShuffleTasks | Self::Executors | Self::MemoryMb => 1.0,
            _ => 10.0,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    pub measure: Measure,
    pub value: f64,
    pub usual: f64,
}

pub(super) struct UsualRuns {
    /// Each job's values, in the order of `Measure::ALL`.
    values: Vec<[Option<f64>; 11]>,
    signatures: Vec<Option<u64>>,
    /// The indices of each signature's successful runs, in order.
    successes: FxHashMap<u64, Vec<usize>>,
}

impl UsualRuns {
    pub fn among(jobs: &[Job]) -> Self {
        let known = KnownJobs::of(jobs);
        let signature = |job: &Job| {
            let normalised = known.identify(&job.submission);
            normalised.signature.filter(|_| !normalised.is_open_ended).map(|signature| signature.0)
        };
        let (signatures, values): (Vec<_>, Vec<_>) =
            jobs.par_iter().map(|job| (signature(job), measures(job))).unzip();
        let mut successes = FxHashMap::<u64, Vec<usize>>::default();
        for (index, (job, signature)) in jobs.iter().zip(&signatures).enumerate() {
            if let Some(signature) = signature.filter(|_| job.outcome.status == Status::Succeeded) {
                successes.entry(signature).or_default().push(index);
            }
        }
        Self { values, signatures, successes }
    }

    pub fn signature(&self, job: usize) -> Option<u64> {
        self.signatures[job]
    }

    /// Returns the indices of the same job's latest successful runs before this one.
    pub fn before(&self, job: usize) -> &[usize] {
        let all = self.signatures[job]
            .and_then(|signature| self.successes.get(&signature))
            .map_or(&[][..], Vec::as_slice);
        let earlier = &all[..all.partition_point(|&other| other < job)];
        &earlier[earlier.len().saturating_sub(MOST_USUAL_RUNS)..]
    }

    /// Returns the number of usual runs before this one, and what changed against them.
    pub fn compare(&self, job: usize) -> (usize, Vec<Change>) {
        let usual = self.before(job);
        if usual.len() < LEAST_USUAL_RUNS {
            return (0, Vec::new());
        }
        let change = |measure: Measure| {
            let value = self.values[job][measure as usize]?;
            let mut values: Vec<f64> =
                usual.iter().filter_map(|&run| self.values[run][measure as usize]).collect();
            values.sort_by(f64::total_cmp);
            let usual = *values.get(values.len() / 2).filter(|_| values.len() >= LEAST_USUAL_RUNS)?;
            let has_risen = value > CHANGED * usual && value > *values.last()?;
            let has_fallen = CHANGED * value < usual && value < values[0];
            let is_large = (value - usual).abs() >= measure.least_difference();
            (is_large && (has_risen || has_fallen)).then_some(Change { measure, value, usual })
        };
        (usual.len(), Measure::ALL.into_iter().filter_map(change).collect())
    }
}

fn measures(job: &Job) -> [Option<f64>; 11] {
    // What a run had done by the time that it stopped cannot be compared.
    if job.outcome.status != Status::Succeeded {
        return [None; 11];
    }
    let trace = trace_of(job).filter(|trace| trace.is_whole());
    let time = trace.as_ref().and_then(|trace| TimeSpent::of(job, trace));
    let traced = |of: fn(&ExecutedStage) -> Option<f64>| {
        trace.as_ref()?.stages.iter().filter_map(of).reduce(|a, b| a + b)
    };
    let rows = || job.submission.stages.iter().zip(&job.outcome.stages);
    let total = |bytes: &mut dyn Iterator<Item = u64>| bytes.map(|bytes| bytes as f64).reduce(|a, b| a + b);
    Measure::ALL.map(|measure| match measure {
        Measure::RunSeconds => Some(job.outcome.finish_time?.seconds_since(job.submission.submit_time)),
        Measure::WaitingSeconds => time.map(|time| time.waiting_seconds),
        Measure::DriverSeconds => time.map(|time| time.driver_seconds),
        Measure::WorkSeconds => traced(|stage| Some(stage.times.total_seconds())),
        Measure::GcSeconds => traced(|stage| stage.gc_seconds),
        Measure::InputBytes => total(&mut rows().filter_map(|(request, _)| request.input_bytes)),
        Measure::ShuffleBytes => total(&mut rows().filter_map(|(_, result)| result.shuffle_bytes)),
        Measure::SpilledBytes => traced(|stage| stage.spilled_bytes.map(|bytes| bytes as f64)),
        Measure::ShuffleTasks => traced(|stage| reads_shuffle(stage).then(|| stage.times.tasks() as f64)),
        Measure::Executors => job.has_executors().then(|| job.most_containers().into()),
        Measure::MemoryMb => rows()
            .filter_map(|(request, result)| result.advised_mb.or(request.containers.memory_mb))
            .max()
            .map(f64::from),
    })
}

pub(super) fn held_gb_hours(job: &Job) -> f64 {
    let stages = job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, result)| {
        let memory_mb = result.advised_mb.or(request.containers.memory_mb).unwrap_or(0);
        f64::from(memory_mb) * f64::from(request.tasks) * result.task_seconds.unwrap_or(0.0)
    });
    stages.sum::<f64>() / MB_SECONDS_PER_GB_HOUR
}

pub(super) fn find_slowdown(job: &Job, changes: &[Change]) -> Option<Finding> {
    let slower =
        changes.iter().find(|change| change.measure == Measure::RunSeconds && change.value > change.usual)?;
    let seconds = slower.value - slower.usual;
    let waiting = changes.iter().find(|change| change.measure == Measure::WaitingSeconds);
    // A job holds nothing while it waits.
    let held_seconds =
        (seconds - waiting.map_or(0.0, |change| change.value - change.usual)).clamp(0.0, seconds);
    Some(Finding {
        evidence: Evidence::Slower { seconds: slower.value, usual_seconds: slower.usual },
        stage: None,
        seconds,
        gb_hours: held_gb_hours(job) * held_seconds / slower.value,
        settings: Vec::new(),
    })
}
