//! Finds executors that are held without work, and time in which no task could run.

use yarnwise_domain::MB_SECONDS_PER_GB_HOUR;
use yarnwise_sizing::properties::executor_count;

use super::finding::setting;
use super::subject::{Cost, Subject};
use super::{Evidence, Finding};

/// Fewer executors must save this share of what they all hold, and at least so many executor-seconds.
const LEAST_SAVING: f64 = 0.25;
const LEAST_IDLE_SECONDS: f64 = 60.0;
/// Below this use of their slots, fixed executors that are needed at times should come and go.
const LOW_USE: f64 = 0.4;
/// Dynamic allocation keeps an idle executor for this long by default.
const IDLE_TIMEOUT_SECONDS: f64 = 60.0;
/// A wait, or the driver's own time, is a finding above these shares of the job's time, and this long.
const LONG_WAIT: f64 = 0.3;
const LONG_DRIVER_TIME: f64 = 0.5;
const LEAST_LONG_SECONDS: f64 = 60.0;

pub(super) fn find_idle_executors(subject: &Subject) -> Vec<Finding> {
    let request = subject.request(0);
    let has_containers = subject.job.has_executors() && request.containers.memory_mb.is_some();
    let Some(scaling) = subject.scaling.as_ref().filter(|_| has_containers) else { return Vec::new() };
    let held_seconds = scaling.logged_container_seconds();
    let work_seconds: f64 = subject.trace.stages.iter().map(|stage| stage.times.total_seconds()).sum();
    let busy_share = (work_seconds / f64::from(scaling.graph.slots) / held_seconds.max(1e-3)).min(1.0);
    let is_worth_it =
        |saved_seconds: f64| saved_seconds >= LEAST_IDLE_SECONDS.max(LEAST_SAVING * held_seconds);

    let least = if request.containers.is_dynamic { request.tasks } else { 1 };
    let useful = subject.job.outcome.stages[0].useful_executors.map(|useful| useful.max(least));
    let fewer = useful
        .filter(|&useful| useful < scaling.held && !subject.is_session)
        .map(|useful| (useful, scaling.saved_container_seconds(useful)));
    let (useful, saved_seconds, settings) = match fewer
        .filter(|&(_, saved_seconds)| is_worth_it(saved_seconds))
    {
        Some((useful, saved_seconds)) => (Some(useful), saved_seconds, vec![executor_count(request, useful)]),
        None if busy_share < LOW_USE
            && !request.containers.is_dynamic
            && subject.trace.has_cache != Some(true) =>
        {
            let settings = vec![
                setting("spark.dynamicAllocation.enabled", true),
                setting("spark.dynamicAllocation.shuffleTracking.enabled", true),
                setting("spark.dynamicAllocation.maxExecutors", request.tasks.max(scaling.held)),
            ];
            // Spark 2 would refuse to start with them, unless the cluster has a shuffle service.
            let settings = if subject.is_before_spark_3() { Vec::new() } else { settings };
            (None, seconds_past_timeout(subject, scaling.held), settings)
        }
        None => return Vec::new(),
    };
    if !is_worth_it(saved_seconds) {
        return Vec::new();
    }
    let gb_hours =
        saved_seconds * f64::from(request.containers.memory_mb.unwrap_or(0)) / MB_SECONDS_PER_GB_HOUR;
    let evidence = Evidence::IdleExecutors { held: scaling.held, busy_share, useful };
    vec![Finding { evidence, stage: None, seconds: 0.0, gb_hours, settings }]
}

/// Returns the executor-seconds that dynamic allocation would have given back: at each time, those beyond the
/// most that were busy within the last time-out.
fn seconds_past_timeout(subject: &Subject, held: u32) -> f64 {
    let (outcome, busy) = (&subject.job.outcome, &subject.trace.busy_slots);
    let Some((finish, start)) = outcome.finish_time.zip(outcome.start_time) else { return 0.0 };
    let part_seconds = finish.seconds_since(start) / busy.len().max(1) as f64;
    let window = (IDLE_TIMEOUT_SECONDS / part_seconds.max(1e-3)).ceil() as usize;
    // Spark spreads tasks out, so each running task may keep an executor to itself.
    let spare = |end: usize| {
        f64::from(held) - f64::from(busy[end - window..=end].iter().copied().fold(0.0, f32::max).ceil())
    };
    (window..busy.len()).map(|end| spare(end).max(0.0) * part_seconds).sum()
}

pub(super) fn find_waits(subject: &Subject) -> Vec<Finding> {
    let Some(time) = subject.time else { return Vec::new() };
    let share = |seconds: f64| seconds / time.total_seconds().max(1e-3);
    let mut findings = Vec::new();
    if time.waiting_seconds >= LEAST_LONG_SECONDS && share(time.waiting_seconds) >= LONG_WAIT {
        let evidence = Evidence::QueueWait { share: share(time.waiting_seconds) };
        findings.push(Finding {
            evidence,
            stage: None,
            seconds: time.waiting_seconds,
            gb_hours: 0.0,
            settings: Vec::new(),
        });
    }
    // A session's driver is waiting for a person.
    if time.driver_seconds >= LEAST_LONG_SECONDS
        && share(time.driver_seconds) >= LONG_DRIVER_TIME
        && !subject.is_session
    {
        let cost = Cost { seconds: time.driver_seconds, task_seconds: 0.0 };
        findings.extend(subject.finding(
            Evidence::DriverTime { share: share(time.driver_seconds) },
            None,
            cost,
            Vec::new(),
        ));
    }
    findings
}
