//! Finds deaths for memory. The sizes that mend one come from the learner, as those of `advise` do.

use yarnwise_domain::{AttemptEnd, Job, MB_SECONDS_PER_GB_HOUR, StageRequest, Status};
use yarnwise_scheduler::{Advice, Learner, StageAdvice};
use yarnwise_sizing::Sizing;
use yarnwise_sizing::properties::Property;

use super::changes::held_gb_hours;
use super::finding::settings_for_sizes;
use super::{Evidence, Finding};

/// A death for memory is always a finding. If the job failed by it, the whole run was in vain.
pub(super) fn find<'a>(job: &'a Job, usual_runs: impl Iterator<Item = &'a Job>) -> Vec<Finding> {
    let stage_kills: Vec<_> = job.outcome.kills(&job.submission).collect();
    let driver_kill = job.outcome.driver_kill(&job.submission);
    if stage_kills.is_empty() && driver_kill.is_none() {
        return Vec::new();
    }
    let advice = advice_after(usual_runs.chain([job]), job);
    let (seconds, gb_hours) = match (job.outcome.status, job.outcome.finish_time) {
        (Status::OutOfMemory, Some(finish)) => {
            (finish.seconds_since(job.submission.submit_time).max(0.0), held_gb_hours(job))
        }
        _ => (0.0, 0.0),
    };
    let of_stages = stage_kills.into_iter().map(|(stage, memory_mb, shortage)| Finding {
        evidence: Evidence::OutOfMemory { memory_mb, shortage },
        stage: Some(job.submission.stages[stage].name.clone()),
        seconds,
        gb_hours: gb_hours.max(lost_seconds(job, stage) * f64::from(memory_mb) / MB_SECONDS_PER_GB_HOUR),
        settings: settings(job, advice.stages.get(stage), memory_mb),
    });
    let of_driver = driver_kill.map(|(_, memory_mb, shortage)| Finding {
        evidence: Evidence::OutOfMemory { memory_mb, shortage },
        stage: Some(StageRequest::DRIVER.to_owned()),
        seconds,
        gb_hours,
        settings: settings(job, advice.driver.as_ref(), memory_mb),
    });
    of_stages.chain(of_driver).collect()
}

fn advice_after<'a>(runs: impl Iterator<Item = &'a Job>, job: &Job) -> Advice {
    let mut learner = Learner::new(Sizing::default());
    for run in runs {
        learner.learn_outcome(&run.submission, &run.outcome);
    }
    learner.advise(&job.submission)
}

fn lost_seconds(job: &Job, stage: usize) -> f64 {
    let killed =
        job.attempts.iter().filter(|one| one.stage as usize == stage && one.end == AttemptEnd::OutOfMemory);
    killed.filter_map(|attempt| attempt.seconds()).sum()
}

/// Returns no settings where the cluster allows nothing larger than the container that died.
fn settings(job: &Job, advice: Option<&StageAdvice>, killed_mb: u32) -> Vec<Property> {
    match advice.filter(|advice| advice.memory_mb > killed_mb) {
        Some(advice) => settings_for_sizes(job.submission.framework, &advice.request, &advice.sizes()),
        None => Vec::new(),
    }
}
