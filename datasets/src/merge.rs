//! Merges several records of one job: the best record is kept, and the others fill its gaps.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Framework, Job, JobKey, Status, application_of_dag, full_queue, job_serial};

/// Returns both keys of a job. A table that does not name the job's framework identifies it by the
/// timed key.
pub(crate) fn keys(job: &Job) -> [JobKey; 2] {
    [job.submission.key(), job.submission.timed_key()]
}

/// Returns one record for each job, in the order in which the jobs first appear.
pub(crate) fn merge_records(mut jobs: Vec<Job>) -> Vec<Job> {
    let mut positions = FxHashMap::default();
    let mut kept = 0;
    for index in 0..jobs.len() {
        let keys = keys(&jobs[index]);
        let position = keys.iter().find_map(|key| positions.get(key).copied()).unwrap_or(kept);
        positions.extend(keys.map(|key| (key, position)));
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

pub(crate) fn merge(job: &mut Job, mut other: Job) {
    let is_table = |job: &Job| {
        job.master_memory_mb.is_none() && job.attempts.is_empty() && !job.submission.is_whole_application()
    };
    let shares_a_stage = job
        .submission
        .stages
        .iter()
        .any(|own| other.submission.stages.iter().any(|stage| stage.name == own.name));
    if is_table(job) && is_table(&other) && !shares_a_stage {
        return join_stages(job, other);
    }
    let is_spark = [&*job, &other].iter().all(|job| job.submission.framework == Framework::Spark);
    let are_attempts = is_spark
        && !job.submission.is_whole_application()
        && !other.submission.is_whole_application()
        && job.outcome.start_time != other.outcome.start_time;
    take_manager_status(job, &other);
    take_manager_status(&mut other, job);
    // On a tie the later record wins, so that a corrected file takes effect.
    let is_better = if are_attempts {
        other.outcome.start_time > job.outcome.start_time
    } else {
        record_rank(&other) >= record_rank(job)
    };
    if is_better {
        std::mem::swap(job, &mut other);
    }
    let first_submission = job.submission.submit_time;
    if is_spark {
        job.submission.submit_time = job.submission.submit_time.min(other.submission.submit_time);
    }
    // Kills carry over only from an earlier attempt, so reading the same log again replaces them.
    let holds_earlier_attempt = are_attempts || is_spark && other.submission.submit_time < first_submission;
    if let ([last, ..], [earlier, ..]) = (&mut job.outcome.stages[..], &other.outcome.stages[..])
        && holds_earlier_attempt
        && earlier.killed_at_mb > last.killed_at_mb
    {
        last.killed_at_mb = earlier.killed_at_mb;
        last.killed_for = earlier.killed_for;
    }
    take_driver_kill(job, &other, holds_earlier_attempt);
    fill_gaps(job, other);
}

/// Takes a driver's kill from an earlier attempt, or from the ResourceManager, which does not know its size.
fn take_driver_kill(job: &mut Job, other: &Job, is_earlier_attempt: bool) {
    let (Some(request), Some(own), Some(theirs)) =
        (&job.submission.driver, &mut job.outcome.driver, &other.outcome.driver)
    else {
        return;
    };
    let is_from_manager = other.submission.is_whole_application();
    if is_from_manager
        || (is_earlier_attempt || other.outcome.allocated_mb_seconds.is_some())
            && theirs.killed_at_mb.is_some()
    {
        own.killed_at_mb = own.advised_mb.or(request.containers.memory_mb);
        own.killed_for = theirs.killed_for.or(own.killed_for);
    }
}

/// Drops the ResourceManager's record of each Tez session whose DAGs are known, since those hold its work.
/// The DAGs take its queue, if they lack one.
pub(crate) fn drop_tez_sessions(jobs: &mut Vec<Job>) {
    let session_of = |job: &Job| application_of_dag(&job.submission.job_id).map(str::to_owned);
    let dags = jobs.iter().filter(|job| job.submission.framework.is_tez());
    let mut queues: FxHashMap<String, String> =
        dags.filter_map(|dag| Some((session_of(dag)?, String::new()))).collect();
    jobs.retain(|job| {
        let session = queues.get_mut(job_serial(&job.submission.job_id));
        let Some(queue) = session.filter(|_| job.submission.is_whole_application()) else { return true };
        queue.clone_from(&job.submission.queue);
        false
    });
    for dag in jobs.iter_mut().filter(|job| job.submission.framework.is_tez()) {
        if let Some(queue) = session_of(dag).and_then(|session| queues.get(&session)) {
            let own = &dag.submission.queue;
            dag.submission.queue = if own.is_empty() { queue } else { full_queue(own, queue) }.to_owned();
        }
    }
}

/// Joins the stages of a job whose rows were split between tables.
fn join_stages(job: &mut Job, mut other: Job) {
    // Finish times that differ were each inferred from a part of the stages.
    if job.outcome.finish_time != other.outcome.finish_time {
        let seconds = other.outcome.stages.iter().filter_map(|stage| stage.task_seconds).sum();
        let later = job.outcome.finish_time.map(|finish| finish.plus_seconds(seconds));
        job.outcome.finish_time = later.max(other.outcome.finish_time);
    }
    job.submission.stages.append(&mut other.submission.stages);
    job.outcome.stages.append(&mut other.outcome.stages);
}

/// Takes the ResourceManager's status where it knows of a failure that a log does not show, such as a
/// driver's crash.
fn take_manager_status(job: &mut Job, summary: &Job) {
    let is_from_manager = summary.submission.is_whole_application()
        || summary.outcome.allocated_mb_seconds.is_some()
            && summary.outcome.finish_time >= job.outcome.start_time;
    let is_unaware = !job.is_complete()
        || job.submission.framework == Framework::Spark && job.outcome.status == Status::Succeeded;
    if is_from_manager
        && is_unaware
        && !matches!(summary.outcome.status, Status::Succeeded | Status::Incomplete)
    {
        job.outcome.status = summary.outcome.status;
        job.outcome.finish_time = job.outcome.finish_time.or(summary.outcome.finish_time);
    }
}

/// Ranks a record. A finished one is best, then one with tasks, then a later attempt's, then one with
/// more detail.
fn record_rank(job: &Job) -> impl Ord {
    let measures = job
        .outcome
        .stages
        .iter()
        .flat_map(|stage| [stage.task_seconds, stage.peak_memory_mb, stage.gc_seconds, stage.busy_seconds])
        .flatten()
        .count();
    let requests = job
        .submission
        .stages
        .iter()
        .flat_map(|stage| {
            [stage.containers.memory_mb, stage.containers.heap_mb, stage.containers.sort_buffer_mb]
        })
        .flatten()
        .count();
    let has_stages = !job.submission.is_whole_application() && measures > 0;
    let placed = job.attempts.iter().filter(|attempt| attempt.host.is_some()).count();
    (
        job.is_complete(),
        has_stages,
        !job.attempts.is_empty(),
        job.outcome.finish_time,
        measures,
        placed,
        requests,
        job.attempts.len(),
        job.trace.is_some(),
    )
}

fn fill_gaps(job: &mut Job, other: Job) {
    let Job { submission: ours, outcome, .. } = job;
    let theirs = other.submission;
    ours.queue = full_queue(&ours.queue, &theirs.queue).to_owned();
    ours.site = ours.site.or(theirs.site);
    for (name, value) in theirs.own_features.iter() {
        ours.own_features.add(name, value.clone());
    }
    for (own, given) in [
        (&mut ours.name, theirs.name),
        (&mut ours.user, theirs.user),
        (&mut ours.queue, theirs.queue),
        (&mut ours.query, theirs.query),
        (&mut ours.workflow_task, theirs.workflow_task),
        (&mut outcome.label, other.outcome.label),
        (&mut job.workflow, other.workflow),
    ] {
        if own.is_empty() {
            *own = given;
        }
    }
    if ours.framework == Framework::Other || theirs.framework == Framework::Hive {
        ours.framework = theirs.framework;
    }
    ours.priority = ours.priority.or(theirs.priority);
    outcome.allocated_mb_seconds = outcome.allocated_mb_seconds.max(other.outcome.allocated_mb_seconds);
    outcome.allocated_vcore_seconds =
        outcome.allocated_vcore_seconds.max(other.outcome.allocated_vcore_seconds);
}
