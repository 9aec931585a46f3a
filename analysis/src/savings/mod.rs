//! Ranks recurring jobs by the memory and the vcores that resizing them would save, and gives the size for each.

mod executors;
mod recurring;

use yarnwise_domain::{
    Explanation, Framework, Job, MB_SECONDS_PER_GB_HOUR, OwnFeatures, StageOutcome, StageRequest, Submission,
    Timestamp,
};
use yarnwise_scheduler::{Advice, StageAdvice};
use yarnwise_sizing::properties::Sizes;

use crate::{PasteSettings, settings};
pub use executors::ExecutorSaving;
use recurring::{RecurringJob, recurring_jobs};

/// The scheduler sizes a task outside a JVM anew for each run, at some risk. A size pasted into the job
/// never changes, so it must hold the highest peak of this many latest runs.
const RUNS_TO_COVER: usize = 50;
const MARGIN_OVER_PEAK: f64 = 1.05;
/// All of a Tez job's vertices go under this name.
const TEZ_CONTAINER: &str = "container";

/// The saving for all that one set of settings governs: a recurring job, or all the jobs of a Hive query.
#[derive(Debug, Clone, PartialEq)]
pub struct JobSaving {
    pub user: String,
    pub name: String,
    pub framework: Framework,
    pub runs: usize,
    /// The number of runs in which a task was killed for memory.
    pub kills: usize,
    pub last_run: Timestamp,
    pub last_job_id: String,
    /// The memory that the logged runs held, each at the size that it ran with.
    pub held_gb_hours: f64,
    /// The memory that the target sizes would have saved. It is negative if the job needs more than it asks
    /// for.
    pub saved_gb_hours: f64,
    /// The same two figures for vcores. For Spark, fewer executors are what saves them.
    pub held_vcore_hours: f64,
    pub saved_vcore_hours: f64,
    /// A Tez job has one entry, for the container that its vertices share.
    pub stages: Vec<StageSaving>,
    pub driver: Option<StageSaving>,
    pub executors: Option<ExecutorSaving>,
}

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
}

impl JobSaving {
    pub fn settings(&self) -> PasteSettings {
        let stages =
            self.stages.iter().chain(self.driver.iter().filter(|driver| driver.next.jvm.heap_mb.is_some()));
        settings(self.framework, stages.map(|stage| (&stage.request, stage.next)))
    }

    /// Returns the settings for fewer executors, where they must be tried apart from a cut in memory.
    pub fn executor_settings(&self) -> PasteSettings {
        let alone = self.stages.first().zip(self.executors.as_ref().and_then(|executors| executors.alone));
        settings(self.framework, alone.map(|(stage, sizes)| (&stage.request, sizes)))
    }
}

/// Returns the largest saving first. `jobs` must be in order of submission. `advise` is asked about each
/// job's next run without an input size, a time or features, since pasted settings must suit every run.
pub fn savings<E>(
    jobs: &[Job],
    mut advise: impl FnMut(&Submission) -> Result<Advice<Explanation>, E>,
) -> Result<Vec<JobSaving>, E> {
    let mut savings = Vec::new();
    for recurring in &recurring_jobs(jobs) {
        let has_recurred = recurring.members.iter().any(|runs| runs.len() > 1);
        if !has_recurred {
            continue;
        }
        let mut stages = Vec::new();
        let mut driver = None;
        let mut executors = None;
        for runs in &recurring.members {
            let Some(latest) = runs.last() else { continue };
            let mut next_run = Submission {
                submit_time: Timestamp::default(),
                own_features: OwnFeatures::default(),
                ..latest.submission.clone()
            };
            for stage in &mut next_run.stages {
                stage.input_bytes = None;
            }
            let advice = advise(&next_run)?;
            driver = advice.driver.map(|advice| StageSaving::new(advice, runs));
            for advice in
                advice.stages.into_iter().filter(|stage| stage.request.containers.memory_mb > Some(0))
            {
                executors = executors.or_else(|| ExecutorSaving::new(&advice, runs));
                merge_stage(&mut stages, StageSaving::new(advice, runs));
            }
        }
        savings.extend(JobSaving::new(recurring, stages, driver, executors));
    }
    savings.sort_by(|a, b| b.saved_gb_hours.total_cmp(&a.saved_gb_hours));
    Ok(savings)
}

/// Merges stages of the same name by taking the larger sizes, since a Hive query's settings apply to every
/// one of its jobs.
fn merge_stage(stages: &mut Vec<StageSaving>, new: StageSaving) {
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
    fn new(mut advice: StageAdvice<Explanation>, runs: &[&Job]) -> Self {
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

    fn hold_peak(&mut self, peak_mb: f64) {
        let floor_mb = self.granted((peak_mb * MARGIN_OVER_PEAK).ceil() as u32);
        if floor_mb > self.target_mb {
            self.target_mb = floor_mb;
            self.needed_mb = self.needed_mb.max(floor_mb);
            self.next.memory_mb = self.next.memory_mb.max(floor_mb);
            let text = format!("holds the highest peak of its recent runs, {peak_mb:.0} MiB, with a margin");
            self.why = Explanation { code: "covered".into(), text };
        }
    }

    fn granted(&self, size_mb: u32) -> u32 {
        size_mb.checked_next_multiple_of(self.step_mb).unwrap_or(size_mb)
    }

    /// Returns the MiB-seconds that these runs held, and those that the target would have saved. What an
    /// owner has already saved by lowering a request is not counted again.
    fn held_and_saved(&self, runs: &[&Job]) -> (f64, f64) {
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
    fn vcores_held_and_saved(&self, runs: &[&Job]) -> (f64, f64) {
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

impl JobSaving {
    /// Returns `None` if no request is known, since there is then nothing to save from.
    fn new(
        recurring: &RecurringJob,
        stages: Vec<StageSaving>,
        driver: Option<StageSaving>,
        executors: Option<ExecutorSaving>,
    ) -> Option<Self> {
        if stages.is_empty() {
            return None;
        }
        let runs: Vec<&Job> = recurring.members.concat();
        let latest = runs.iter().max_by_key(|job| job.submission.submit_time)?;
        let mut held = 0.0;
        let mut saved = executors.as_ref().map_or(0.0, |executors| executors.saved_mb_seconds);
        let mut held_vcore_seconds = 0.0;
        let mut saved_vcore_seconds =
            executors.as_ref().map_or(0.0, |executors| executors.saved_vcore_seconds);
        for stage in stages.iter().chain(&driver) {
            let (vcores_held, vcores_saved) = stage.vcores_held_and_saved(&runs);
            held_vcore_seconds += vcores_held;
            saved_vcore_seconds += vcores_saved;
            let (stage_held, stage_saved) = stage.held_and_saved(&runs);
            held += stage_held;
            saved += stage_saved;
        }
        Some(Self {
            user: recurring.user.to_owned(),
            name: recurring.name.clone(),
            framework: latest.submission.framework,
            runs: recurring.members.iter().map(Vec::len).max()?,
            kills: runs.iter().filter(|job| job.has_a_kill()).count(),
            last_run: latest.submission.submit_time,
            last_job_id: latest.submission.job_id.clone(),
            held_gb_hours: held / MB_SECONDS_PER_GB_HOUR,
            saved_gb_hours: saved / MB_SECONDS_PER_GB_HOUR,
            held_vcore_hours: held_vcore_seconds / 3600.0,
            saved_vcore_hours: saved_vcore_seconds / 3600.0,
            stages,
            driver,
            executors,
        })
    }
}
