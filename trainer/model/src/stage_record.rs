//! The record of one stage of a recurring job: its runs, and the floors that kills and strain put on
//! its memory.

use yarnwise_domain::{JobKey, StageOutcome};
use yarnwise_features::Target;
use yarnwise_sizing::History;

use crate::TaskLoad;
use crate::series::Series;
use crate::speedup::SpeedupRecord;

/// After this many runs, a smaller container may be tried again.
const STRAIN_REMEMBERED_RUNS: u32 = 50;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StageRecord {
    pub(crate) name: String,
    pub(crate) series: [Series; 3],
    pub kill: Option<KillFloor>,
    pub strain: Option<StrainFloor>,
    pub(crate) comfort: Option<HealthyRun>,
    /// The history sizes a JVM. Other work has none, and is sized by the kill and the strain above.
    pub history: History,
    /// Only Spark's executors have this.
    pub(crate) speedup: Option<Box<SpeedupRecord>>,
}

/// The largest size at which the stage has lately been killed for memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KillFloor {
    pub memory_mb: u32,
    pub load: TaskLoad,
    /// A run has since succeeded with a peak of at least this size, so the need has been measured.
    pub is_measured: bool,
    pub healthy_runs_since: u32,
    pub(crate) job: u64,
}

/// A cut in memory made the stage collect garbage or spill more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StrainFloor {
    /// The size before that cut.
    pub comfortable_mb: u32,
    pub(crate) runs_left: u32,
}

/// The latest run that showed no strain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct HealthyRun {
    pub(crate) memory_mb: u32,
    pub(crate) gc_share: Option<f32>,
    pub(crate) spill_ratio: Option<f32>,
}

impl KillFloor {
    /// Returns whether another job has just been killed at this size or more, so that a new kill adds
    /// nothing.
    pub fn is_echoed_by(&self, job: JobKey, memory_mb: u32) -> bool {
        self.job != job.0 && self.healthy_runs_since == 0 && self.memory_mb >= memory_mb
    }
}

impl StageRecord {
    pub(crate) fn bytes(&self) -> usize {
        let series_bytes: usize = self.series.iter().map(Series::heap_bytes).sum();
        let speedup_bytes = self.speedup.as_deref().map_or(0, size_of_val);
        size_of::<Self>() + self.name.len() + series_bytes + speedup_bytes + self.history.heap_bytes()
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        for (target, series) in Target::ALL.into_iter().zip(&mut self.series) {
            series.absorb(target, &other.series[target as usize]);
        }
        self.history.adopt(&other.history);
        self.kill = self.kill.into_iter().chain(other.kill).max_by_key(|kill| kill.memory_mb);
        self.strain = self.strain.or(other.strain);
        self.comfort = other.comfort.or(self.comfort);
        self.speedup = other.speedup.clone().or(self.speedup.take());
    }

    /// Returns the container size of the latest run that succeeded without strain.
    pub fn last_granted_mb(&self) -> Option<u32> {
        self.comfort.map(|comfort| comfort.memory_mb)
    }

    /// Records a kill. Repeated reports of one job's kills at one size count once.
    pub(crate) fn record_kill(&mut self, job: u64, memory_mb: u32, load: TaskLoad) {
        let is_covered =
            |kill: KillFloor| kill.memory_mb >= memory_mb && (kill.job == job || !kill.is_measured);
        if !self.kill.is_some_and(is_covered) {
            self.kill = Some(KillFloor { memory_mb, load, is_measured: false, healthy_runs_since: 0, job });
        }
    }

    pub(crate) fn record_success(&mut self, granted_mb: Option<u32>, result: &StageOutcome) {
        if let Some(kill) = &mut self.kill {
            kill.is_measured |= result.peak_memory_mb.is_some_and(|peak| peak >= f64::from(kill.memory_mb));
            kill.healthy_runs_since =
                kill.healthy_runs_since.saturating_add(result.killed_at_mb.is_none().into());
        }
        self.strain = self
            .strain
            .and_then(|strain| Some(StrainFloor { runs_left: strain.runs_left.checked_sub(1)?, ..strain }));
        let Some(memory_mb) = granted_mb else { return };
        let gc_share = result.gc_seconds.zip(result.task_seconds).map(|(gc, all)| (gc / all.max(1.0)) as f32);
        let now =
            HealthyRun { memory_mb, gc_share, spill_ratio: result.spill_ratio.map(|ratio| ratio as f32) };
        match self.comfort.filter(|before| now.is_strained_beside(before)) {
            Some(before) => {
                self.strain =
                    Some(StrainFloor { comfortable_mb: before.memory_mb, runs_left: STRAIN_REMEMBERED_RUNS })
            }
            None => self.comfort = Some(now),
        }
    }
}

impl HealthyRun {
    fn is_strained_beside(&self, before: &Self) -> bool {
        let collects_more =
            self.gc_share.zip(before.gc_share).is_some_and(|(now, then)| now > (2.0 * then).max(then + 0.05));
        let spills_more =
            self.spill_ratio.zip(before.spill_ratio).is_some_and(|(now, then)| now > 1.25 * then.max(1.0));
        self.memory_mb < before.memory_mb && (collects_more || spills_more)
    }
}
