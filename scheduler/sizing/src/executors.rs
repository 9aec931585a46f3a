//! Advises on the number of Spark executors: the most that any run in the window could put to use.

use yarnwise_domain::{StageRequest, Submission};

use crate::History;
use crate::request::most_executors;
use crate::run::{Ending, InputSize};

/// One run may be unusual, so a count rests on at least so many.
const LEAST_RUNS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExecutorCount {
    /// More executors than this would shorten none of the job's recent runs by 5%.
    pub useful: u32,
    /// The number to ask for, or under dynamic allocation the maximum. It is set only if that is a cut.
    pub next: Option<u32>,
    /// The job's latest run had no more executors than that, so its peaks are those of executors as busy.
    pub is_tried: bool,
}

impl ExecutorCount {
    /// `latest` is the stage's request in the job's latest successful run.
    pub fn advised(
        job: &Submission,
        stage: usize,
        history: &History,
        latest: Option<&StageRequest>,
    ) -> Option<Self> {
        let last_run = history.runs.iter().rfind(|run| run.ending != Ending::Running)?;
        // A run that failed has no count, and may have failed for having too few executors.
        last_run.peaks.executors?;
        let counts: Vec<u32> = history.runs.iter().filter_map(|run| run.peaks.executors).collect();
        let most = counts.iter().copied().max().filter(|_| counts.len() >= LEAST_RUNS)?;
        let input = InputSize::of(job, stage);
        let growth = history.runs.iter().filter_map(|run| input.total_over(run.input)).reduce(f64::min);
        let useful = ((f64::from(most) * growth.unwrap_or(1.0).max(1.0)).round() as u32).max(1);

        let request = &job.stages[stage];
        // Spark refuses a maximum below the number that it starts with.
        let count = if request.containers.is_dynamic { useful.max(request.tasks) } else { useful };
        let is_tried = latest.is_some_and(|latest| most_executors(latest) <= count);
        // An owner who asks for more executors, or for other cores, may have other work, so that runs once.
        // While a cut is in use, only the runs before it show what the owner used to ask for.
        let allowed = most_executors(request);
        let is_highest_yet = history.runs.iter().all(|run| Some(allowed) > run.request.executors);
        let has_changed = latest.is_some_and(|latest| {
            let cores = |stage: &StageRequest| stage.containers.vcores.unwrap_or(1);
            allowed > most_executors(latest) && (!is_tried || is_highest_yet)
                || cores(request) != cores(latest)
        });
        Some(Self { useful, next: Some(count).filter(|&count| count < allowed && !has_changed), is_tried })
    }
}
