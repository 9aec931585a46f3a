//! Several records of one job become one.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Timestamp};

pub(crate) fn merge_records(mut jobs: Vec<Job>) -> Vec<Job> {
    let (mut positions, mut kept) = (FxHashMap::default(), 0);
    for index in 0..jobs.len() {
        let position = *positions.entry(jobs[index].submission.key()).or_insert(kept);
        if position == kept {
            jobs.swap(kept, index);
            kept += 1;
        } else {
            let other = std::mem::take(&mut jobs[index]);
            merge(&mut jobs[position], other);
        }
    }
    jobs.truncate(kept);
    jobs
}

fn merge(job: &mut Job, mut other: Job) {
    let is_table = |job: &Job| job.master_memory_mb.is_none() && job.attempts.is_empty();
    let shares_a_stage = job
        .submission
        .stages
        .iter()
        .any(|own| other.submission.stages.iter().any(|stage| stage.name == own.name));
    if is_table(job) && is_table(&other) && !shares_a_stage {
        // A table was split between one job's rows. Finish times that differ were each inferred
        // from a part of the stages.
        if job.outcome.finish_time != other.outcome.finish_time {
            let seconds = other.outcome.stages.iter().filter_map(|stage| stage.task_seconds).sum();
            let later = job.outcome.finish_time.map(|finish| finish.plus_seconds(seconds));
            job.outcome.finish_time = later.max(other.outcome.finish_time);
        }
        job.submission.stages.append(&mut other.submission.stages);
        job.outcome.stages.append(&mut other.outcome.stages);
    } else if merit(&other) > merit(job) {
        *job = other;
    }
}

/// A finished record beats an unfinished one, then a later application attempt, then more detail.
fn merit(job: &Job) -> (bool, Option<Timestamp>, usize, usize) {
    let requests = job.submission.stages.iter().flat_map(|stage| [stage.memory_mb, stage.heap_mb]).flatten();
    (job.is_complete(), job.outcome.finish_time, job.attempts.len(), requests.count())
}
