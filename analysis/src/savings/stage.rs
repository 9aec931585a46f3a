//! The size that one stage of a recurring job should have, and what its runs would have saved at that size.

use yarnwise_domain::{Explanation, Job, StageOutcome, StageRequest, Timestamp};
use yarnwise_scheduler::StageAdvice;
use yarnwise_sizing::properties::Sizes;

/// The scheduler sizes a task outside a JVM anew for each run, at some risk. A size pasted into the job
/// never changes, so it must hold the highest peak of this many latest runs.
const RUNS_TO_COVER: usize = 50;
const MARGIN_OVER_PEAK: f64 = 1.05;
/// All of a Tez job's vertices go under this name.
const TEZ_CONTAINER: &str = "container";

#[derive(Debug, Clone, PartialEq)]
pub struct StageSaving {
    /// The request of the latest run.
    pub request: StageRequest,
    pub peak_mb: Option<f64>,
    /// The sizes for the next run, which may be only a step towards the target.
    pub next: Sizes,
    pub target_mb: u32,
    /// The size that the stage needs. It exceeds the allowed maximum if `is_capped` is set.
    pub needed_mb: u32,
    pub is_capped: bool,
    pub step_mb: u32,
    pub step_reason: Explanation,
    /// The reason for the target.
    pub why: Explanation,
    /// The runs, from the first to the last.
    pub runs: Vec<SizedRun>,
}

/// One run of a stage, as a chart shows it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SizedRun {
    pub time: Timestamp,
    /// The container that it ran in.
    pub size_mb: Option<u32>,
    pub peak_mb: Option<f64>,
    pub was_killed: bool,
}

/// Merges stages of the same name by taking the larger sizes, since a Hive query's settings apply to every
/// one of its jobs.
pub(super) fn merge_stage(stages: &mut Vec<StageSaving>, new: StageSaving) {
    let Some(known) = stages.iter_mut().find(|known| known.request.name == new.request.name) else {
        stages.push(new);
        return;
    };
    let (own, other) = (known.next, new.next);
    let peak_mb = known.peak_mb.into_iter().chain(new.peak_mb).reduce(f64::max);
    let needed_mb = known.needed_mb.max(new.needed_mb);
    let is_capped = known.is_capped || new.is_capped;
    let is_own_reason = |stage: &StageSaving| stage.why.code != "shared_container";
    if (new.target_mb, is_own_reason(&new)) > (known.target_mb, is_own_reason(known)) {
        *known = new;
    }
    known.peak_mb = peak_mb;
    known.needed_mb = needed_mb;
    known.is_capped = is_capped;
    known.next.memory_mb = own.memory_mb.max(other.memory_mb);
    known.next.vcores = own.vcores.max(other.vcores);
    known.next.jvm = if own.jvm.heap_mb >= other.jvm.heap_mb { own.jvm } else { other.jvm };
    if own.jvm.heap_mb.is_none() || other.jvm.heap_mb.is_none() {
        known.next.jvm.heap_mb = None;
    }
    known.next.jvm.direct_mb = own.jvm.direct_mb.max(other.jvm.direct_mb);
}

/// One run of a stage: its request, its outcome, and the time for which its containers were held in all.
struct StageRun<'a> {
    request: &'a StageRequest,
    result: &'a StageOutcome,
    container_seconds: f64,
}

fn stage_runs<'a>(runs: &'a [&Job], stage: &'a str) -> impl Iterator<Item = StageRun<'a>> {
    runs.iter().flat_map(move |job| {
        let rows = job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, result)| StageRun {
            request,
            result,
            container_seconds: f64::from(request.tasks) * result.task_seconds.unwrap_or(0.0),
        });
        let life = job
            .outcome
            .finish_time
            .zip(job.outcome.start_time)
            .map(|(finish, start)| finish.seconds_since(start));
        let driver = job.submission.driver.as_deref().zip(job.outcome.driver.as_deref());
        let driver = driver.map(|(request, result)| StageRun {
            request,
            result,
            container_seconds: life.unwrap_or(0.0).max(0.0),
        });
        rows.chain(driver).filter(move |run| run.request.name == stage || job.submission.framework.is_tez())
    })
}

impl StageSaving {
    pub(super) fn new(mut advice: StageAdvice<Explanation>, runs: &[&Job]) -> Self {
        if runs.last().is_some_and(|job| job.submission.framework.is_tez()) {
            TEZ_CONTAINER.clone_into(&mut advice.request.name);
        }
        let highest = |runs| {
            stage_runs(runs, &advice.request.name)
                .filter_map(|run| run.result.peak_memory_mb)
                .reduce(f64::max)
        };
        let peak_mb = highest(runs);
        let latest_peak_mb = highest(&runs[runs.len().saturating_sub(RUNS_TO_COVER)..]);
        let mut saving = Self {
            is_capped: advice.needed_mb > advice.memory_mb,
            peak_mb,
            next: advice.pasted_sizes(),
            target_mb: advice.target_mb,
            needed_mb: advice.needed_mb,
            step_mb: advice.step_mb.max(1),
            why: advice.cause(),
            step_reason: advice.step_reason,
            request: advice.request,
            runs: Vec::new(),
        };
        let is_in_jvm = runs.last().is_some_and(|job| job.submission.runs_in_jvm(0));
        if saving.is_capped && saving.next.jvm.heap_mb.is_none() {
            // No size within the cap would do, so the cap saves nothing.
            let size_mb =
                saving.request.containers.memory_mb.filter(|_| is_in_jvm).unwrap_or(saving.needed_mb);
            saving.next.memory_mb = size_mb;
            saving.target_mb = size_mb;
        }
        if !is_in_jvm && let Some(peak_mb) = latest_peak_mb {
            saving.hold_peak(peak_mb);
        }
        saving
    }

    /// Where several jobs or vertices share this stage's size, a run has the largest of their figures.
    pub(super) fn record_runs(&mut self, jobs: &[&Job]) {
        let sized = |job: &&Job| {
            let mut sized = SizedRun {
                time: job.submission.submit_time,
                size_mb: None,
                peak_mb: None,
                was_killed: false,
            };
            let mut has_run = false;
            for run in stage_runs(std::slice::from_ref(job), &self.request.name) {
                has_run = true;
                sized.size_mb = sized.size_mb.max(run.result.advised_mb.or(run.request.containers.memory_mb));
                sized.peak_mb = sized.peak_mb.into_iter().chain(run.result.peak_memory_mb).reduce(f64::max);
                sized.was_killed |= run.result.killed_at_mb.is_some();
            }
            has_run.then_some(sized)
        };
        self.runs = jobs.iter().filter_map(sized).collect();
        self.runs.sort_by_key(|run| run.time);
    }

    pub fn is_unchanged(&self) -> bool {
        Some(self.target_mb) == self.request.containers.memory_mb
    }

    fn hold_peak(&mut self, peak_mb: f64) {
        let floor_mb = self.granted((peak_mb * MARGIN_OVER_PEAK).ceil() as u32);
        if floor_mb > self.target_mb {
            self.target_mb = floor_mb;
            self.needed_mb = self.needed_mb.max(floor_mb);
            self.next.memory_mb = self.next.memory_mb.max(floor_mb);
            let text = format!("enough for its highest recent peak, {peak_mb:.0} MiB, with a margin");
            self.why = Explanation { code: "covered".into(), text };
        }
    }

    fn granted(&self, size_mb: u32) -> u32 {
        size_mb.checked_next_multiple_of(self.step_mb).unwrap_or(size_mb)
    }

    /// Returns the MiB-seconds that these runs held, and those that the target would have saved. What an
    /// owner has already saved by lowering a request is not counted again.
    pub(super) fn held_and_saved(&self, runs: &[&Job]) -> (f64, f64) {
        let granted = |size_mb: u32| f64::from(self.granted(size_mb));
        let requested = granted(self.request.containers.memory_mb.unwrap_or(0));
        let target = granted(self.target_mb);
        let (mut held, mut saved) = (0.0, 0.0);
        for StageRun { request, result, container_seconds: seconds } in stage_runs(runs, &self.request.name) {
            let own = result.advised_mb.or(request.containers.memory_mb).map_or(requested, granted);
            held += own * seconds;
            let saved_mb =
                if target > requested { requested - target } else { (own.min(requested) - target).max(0.0) };
            saved += seconds * saved_mb;
        }
        (held, saved)
    }

    /// Returns the vcore-seconds that these runs held, and those that the advised vcores would have saved.
    pub(super) fn vcores_held_and_saved(&self, runs: &[&Job]) -> (f64, f64) {
        let requested = self.request.containers.vcores.unwrap_or(1).max(1);
        let (mut held, mut saved) = (0.0, 0.0);
        for run in stage_runs(runs, &self.request.name) {
            let own = run.request.containers.vcores.unwrap_or(1).max(1);
            held += f64::from(own) * run.container_seconds;
            saved += f64::from(own.min(requested).saturating_sub(self.next.vcores)) * run.container_seconds;
        }
        (held, saved)
    }
}
