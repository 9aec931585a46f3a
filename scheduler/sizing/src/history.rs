//! A sliding window of the runs that a size must cover: those of the last 45 days or the last 50 runs,
//! whichever reach further back. Runs before the last 50 are merged in pairs to bound the memory used.

use yarnwise_domain::{Outcome, Shortage, StageOutcome, Submission};

use crate::run::{Ending, InputSize, Kill, Run};
use crate::strain::{clear_blameless_cuts, fallback};
use crate::{Jvm, StageReport};

const COVERED_RUNS: usize = 50;
/// The window is longer than any month, so that a monthly peak is still covered when it next comes.
const COVERED_SECONDS: f64 = 45.0 * 86_400.0;
/// Runs before the last 50 are merged until there are fewer than this. A merged run is as demanding as
/// all the runs that it replaces.
const MOST_MERGED_RUNS: usize = 14;
const RUNS_THAT_SHOW_A_REQUEST: usize = 10;

/// A stage's runs, oldest first. The days count back from the latest run, so a job that pauses forgets
/// nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub(crate) runs: Vec<Run>,
}

impl History {
    /// Further reports of a run complete the first. Work outside a JVM leaves no record.
    pub fn record(&mut self, job: &Submission, stage: usize, report: StageReport) {
        let Some(jvm) = Jvm::of(job, stage) else { return };
        let mut run = Run::new(job, stage, &jvm, report);
        if let Some(at) = self.runs.iter().rposition(|old| old.job == run.job) {
            let earlier = self.runs.remove(at);
            run = if is_blank(report, stage) && earlier.ending != Ending::Running {
                earlier
            } else {
                joined(earlier, run)
            };
        }
        let at = self.runs.partition_point(|old| old.finish <= run.finish);
        run.fallback = run.fallback.or_else(|| fallback(&self.runs[..at], &run, &jvm));
        self.runs.insert(at, run);
        clear_blameless_cuts(&mut self.runs, at);
        self.forget_old_runs();
    }

    /// Adds the runs of the other history that this one lacks.
    pub fn adopt(&mut self, other: &Self) {
        let is_new = |run: &&Run| self.runs.iter().all(|own| own.job != run.job);
        let new: Vec<Run> = other.runs.iter().filter(is_new).copied().collect();
        self.runs.extend(new);
        self.runs.sort_by_key(|run| run.finish);
        self.forget_old_runs();
    }

    /// Returns the history without the successful runs that had these peaks. It stays whole if that would leave no
    /// success, since the job would then seem never to have run.
    pub fn without_peaks(&self, is_left_out: impl Fn(f32) -> bool) -> Self {
        let is_kept = |run: &&Run| !(run.has_succeeded() && run.peaks.container.is_some_and(&is_left_out));
        let runs: Vec<Run> = self.runs.iter().filter(is_kept).copied().collect();
        if runs.iter().any(Run::has_succeeded) { Self { runs } } else { self.clone() }
    }

    pub fn keep_latest(&mut self, count: usize) {
        self.runs.drain(..self.runs.len().saturating_sub(count));
    }

    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Says whether the stage's recent runs made about this request, always or by turns with another.
    /// If not, the request is new, or the program overrides it.
    pub fn shows_request(&self, jvm: &Jvm) -> bool {
        let latest = self
            .runs
            .iter()
            .rev()
            .filter(|run| run.request.memory_mb.is_some())
            .take(RUNS_THAT_SHOW_A_REQUEST);
        let is_like: Vec<bool> = latest.map(|run| run.request.is_like(&jvm.asked)).collect();
        let is_latest_like = is_like.first().is_none_or(|&is_like| is_like);
        let alternates = is_like.windows(2).any(|pair| pair[0] && !pair[1]);
        is_latest_like || alternates
    }

    /// Estimates the memory that this history uses. The estimate depends only on the number of runs, so
    /// it is the same after a reload.
    pub fn heap_bytes(&self) -> usize {
        if self.runs.is_empty() { 0 } else { self.runs.len().next_power_of_two().max(4) * size_of::<Run>() }
    }

    fn forget_old_runs(&mut self) {
        let Some(latest) = self.runs.last().map(|run| run.finish) else { return };
        let older = self.runs.len().saturating_sub(COVERED_RUNS);
        let expired =
            self.runs[..older].partition_point(|run| latest.seconds_since(run.finish) > COVERED_SECONDS);
        self.runs.drain(..expired);
        while self.runs.len() >= COVERED_RUNS + MOST_MERGED_RUNS {
            self.merge_closest(self.runs.len() - COVERED_RUNS);
        }
    }

    /// Among the first `older` runs, merges the pair with the lowest merging cost.
    fn merge_closest(&mut self, older: usize) {
        let pairs = (1..older).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let costs = pairs
            .map(|(earlier, later)| (merging_cost(&self.runs[earlier], &self.runs[later]), earlier, later));
        let (_, earlier, later) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, 0, 1));
        self.runs[later] = merged(self.runs[earlier], self.runs[later]);
        self.runs.remove(earlier);
    }
}

/// The server blanks the outcome of a stage that has been reported before.
fn is_blank(report: StageReport, stage: usize) -> bool {
    matches!(report, StageReport::Finished(Outcome { stages, .. }) if stages[stage] == StageOutcome::default())
}

/// Combines two reports of one run. The finished report wins, and keeps the larger kill and peaks.
fn joined(earlier: Run, later: Run) -> Run {
    let (mut run, other) = if later.ending == Ending::Running && earlier.ending != Ending::Running {
        (earlier, later)
    } else {
        (later, earlier)
    };
    // A kill that the ResourceManager inferred from a signal alone is dropped if the job's log has
    // measurements.
    let is_overruled = |shortage| {
        shortage == Some(Shortage::Signal) && other.peaks.container.is_none() && run.peaks.container.is_some()
    };
    let other_kill = other.kill.filter(|kill| !is_overruled(kill.shortage));
    run.kill = other_kill.into_iter().chain(run.kill).max_by_key(|kill| kill.container.memory_mb);
    run.peaks = run.peaks.each_max(other.peaks);
    run
}

/// Estimates how much a merge would overstate the need. A merge keeps the earlier run covered for as
/// long as the later one, and attributes both to the smaller input.
fn merging_cost(earlier: &Run, later: &Run) -> f64 {
    let demand = |run: &Run| {
        let is_at_its_limit = run.kill.is_some() || run.fallback.is_some();
        let peak = run.peaks.container.filter(|_| !is_at_its_limit);
        peak.map_or(2.0 * f64::from(run.container.memory_mb), f64::from).max(1.0)
    };
    let is_like_request = earlier.request.is_like(&later.request);
    let input_gap = earlier.input.total_over(later.input).map_or(0.0, |ratio| ratio.ln().abs());
    // Without this, ever newer runs would be merged into an old peak, which would then never expire.
    let time_gap = later.finish.seconds_since(earlier.finish) / COVERED_SECONDS;
    // A run holds only one kill, so kills for different shortages cannot merge. There are fewer
    // shortages than merged runs, so another pair always exists.
    if earlier.kill.zip(later.kill).is_some_and(|(one, other)| one.shortage != other.shortage) {
        return f64::INFINITY;
    }
    let demand_gap = (demand(earlier) / demand(later)).ln().abs();
    demand_gap + input_gap + time_gap + f64::from(!is_like_request)
}

fn merged(earlier: Run, later: Run) -> Run {
    let both = [earlier, later];
    let higher = |one: Option<f32>, other: Option<f32>| one.into_iter().chain(other).reduce(f32::max);
    let mut run = Run {
        input: InputSize {
            bytes: earlier.input.bytes.min(later.input.bytes),
            tasks: earlier.input.tasks.max(later.input.tasks),
        },
        request: if earlier.request.memory_mb < later.request.memory_mb {
            earlier.request
        } else {
            later.request
        },
        container: earlier.container.each_max(later.container),
        ending: if earlier.has_succeeded() { earlier.ending } else { later.ending },
        peaks: earlier.peaks.each_max(later.peaks),
        kill: both
            .iter()
            .filter_map(|run| run.kill)
            .reduce(|one, other| Kill { container: one.container.each_max(other.container), ..one }),
        fallback: both.iter().filter_map(|run| run.fallback).max_by_key(|back| back.container.memory_mb),
        ..later
    };
    run.request.executors = earlier.request.executors.max(later.request.executors);
    run.effort.gc_share = higher(earlier.effort.gc_share, later.effort.gc_share);
    run.effort.spill = higher(earlier.effort.spill, later.effort.spill);
    // The merged run has no duration, because neither run's duration matches the merged input.
    run.effort.seconds = None;
    run
}
