//! Ranks recurring jobs by the memory and the vcores that resizing them would save, and gives the size for each.

mod executors;
mod recurring;
mod stage;

use yarnwise_domain::{
    Explanation, Framework, Job, MB_SECONDS_PER_GB_HOUR, OwnFeatures, Submission, Timestamp,
};
use yarnwise_scheduler::Advice;
use yarnwise_settings::{PasteSettings, paste_settings};

pub use executors::ExecutorSaving;
use recurring::{RecurringJob, recurring_jobs};
use stage::merge_stage;
pub use stage::{SizedRun, StageSaving};

/// The saving for all that one set of settings governs: a recurring job, or all the jobs of a Hive query.
#[derive(Debug, Clone, PartialEq)]
pub struct JobSaving {
    pub user: String,
    /// The queue of the latest run.
    pub queue: String,
    pub name: String,
    /// Another job has the same user and name, and a very different request.
    pub shares_its_name: bool,
    pub framework: Framework,
    pub runs: usize,
    /// The number of runs in which a task was killed for memory.
    pub kills: usize,
    pub failures: usize,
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

impl JobSaving {
    pub fn settings(&self) -> PasteSettings {
        let stages =
            self.stages.iter().chain(self.driver.iter().filter(|driver| driver.next.jvm.heap_mb.is_some()));
        paste_settings(self.framework, stages.map(|stage| (&stage.request, stage.next)))
    }

    /// Returns the settings for fewer executors, where they must be tried apart from a cut in memory.
    pub fn executor_settings(&self) -> PasteSettings {
        let alone = self.stages.first().zip(self.executors.as_ref().and_then(|executors| executors.alone));
        paste_settings(self.framework, alone.map(|(stage, sizes)| (&stage.request, sizes)))
    }
}

/// Returns the jobs whose latest run is wanted, with the largest saving first. `jobs` must be in order of submission. `advise` is asked about each
/// job's next run without an input size, a time or features, since pasted settings must suit every run.
pub fn savings<E>(
    jobs: &[Job],
    is_wanted: impl Fn(&Submission) -> bool,
    mut advise: impl FnMut(&Submission) -> Result<Advice<Explanation>, E>,
) -> Result<Vec<JobSaving>, E> {
    let mut savings = Vec::new();
    for recurring in &recurring_jobs(jobs) {
        let has_recurred = recurring.members.iter().any(|runs| runs.len() > 1);
        if !has_recurred || !recurring.latest().is_some_and(|job| is_wanted(&job.submission)) {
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

impl JobSaving {
    /// Returns `None` if no request is known, since there is then nothing to save from.
    fn new(
        recurring: &RecurringJob,
        mut stages: Vec<StageSaving>,
        mut driver: Option<StageSaving>,
        executors: Option<ExecutorSaving>,
    ) -> Option<Self> {
        if stages.is_empty() {
            return None;
        }
        let runs: Vec<&Job> = recurring.members.concat();
        let latest = recurring.latest()?;
        let mut held = 0.0;
        let mut saved = executors.as_ref().map_or(0.0, |executors| executors.saved_mb_seconds);
        let mut held_vcore_seconds = 0.0;
        let mut saved_vcore_seconds =
            executors.as_ref().map_or(0.0, |executors| executors.saved_vcore_seconds);
        for stage in stages.iter_mut().chain(&mut driver) {
            stage.record_runs(&runs);
            let (vcores_held, vcores_saved) = stage.vcores_held_and_saved(&runs);
            held_vcore_seconds += vcores_held;
            saved_vcore_seconds += vcores_saved;
            let (stage_held, stage_saved) = stage.held_and_saved(&runs);
            held += stage_held;
            saved += stage_saved;
        }
        Some(Self {
            user: recurring.user.to_owned(),
            queue: latest.submission.queue.clone(),
            name: recurring.name.clone(),
            shares_its_name: recurring.shares_its_name,
            framework: latest.submission.framework,
            runs: recurring.members.iter().map(Vec::len).max()?,
            kills: runs.iter().filter(|job| job.has_a_kill()).count(),
            failures: runs.iter().filter(|job| job.outcome.status.is_failure()).count(),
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
