//! Finds work that had to be done again: failed attempts and lost containers.

use yarnwise_domain::{AttemptEnd, ExecutedStage, Status};

use super::subject::{Cost, Subject};
use super::{Evidence, Finding};

/// Repeated work is worth reporting from this share of the tasks' time on, even if it delayed nothing.
const MUCH_REPEATED_WORK: f64 = 0.05;
const LEAST_REPEATED_SECONDS: f64 = 5.0;

/// A retry runs after the attempt that failed, so each stage is delayed by at least its mean failed attempt.
fn cost(subject: &Subject, repeated: impl Fn(&ExecutedStage) -> (u32, f64)) -> (u64, Cost) {
    let mut attempts = 0;
    let mut cost = Cost { seconds: 0.0, task_seconds: 0.0 };
    for (count, seconds) in subject.trace.stages.iter().map(repeated).filter(|&(count, _)| count > 0) {
        attempts += u64::from(count);
        cost.task_seconds += seconds;
        cost.seconds += seconds / u64::from(count).min(subject.slots) as f64;
    }
    (attempts, cost)
}

fn is_worth_reporting(subject: &Subject, cost: Cost) -> bool {
    let work_seconds: f64 = subject.trace.stages.iter().map(|stage| stage.times.total_seconds()).sum();
    let has_failed = matches!(subject.job.outcome.status, Status::Failed | Status::OutOfMemory);
    has_failed
        || subject.is_costly(cost.seconds)
        || cost.task_seconds >= LEAST_REPEATED_SECONDS.max(MUCH_REPEATED_WORK * work_seconds)
}

fn finding(subject: &Subject, evidence: Evidence, stage: Option<usize>, cost: Cost) -> Vec<Finding> {
    let name = stage.map(|stage| subject.trace.stages[stage].name.clone());
    let gb_hours = subject.gb_hours(stage, cost);
    vec![Finding { evidence, stage: name, seconds: cost.seconds, gb_hours, settings: Vec::new() }]
}

pub(super) fn find_retries(subject: &Subject) -> Vec<Finding> {
    let (attempts, cost) = cost(subject, |stage| (stage.failed_attempts, stage.failed_seconds));
    if attempts == 0 || !is_worth_reporting(subject, cost) {
        return Vec::new();
    }
    let worst = subject.worst_stage(|stage| stage.failed_seconds + f64::from(stage.failed_attempts));
    finding(subject, Evidence::Retries { attempts, task_seconds: cost.task_seconds }, worst, cost)
}

pub(super) fn find_lost_containers(subject: &Subject) -> Vec<Finding> {
    let job = subject.job;
    let (attempts, cost) = cost(subject, |stage| (stage.lost_attempts, stage.lost_seconds));
    let last_task = subject.trace.stages.iter().map(|stage| stage.finish_time).max();
    let lost = job
        .attempts
        .iter()
        .filter(|executor| executor.end != AttemptEnd::Succeeded && executor.finish_time < last_task);
    let containers = if job.has_executors() { lost.count() } else { 0 };
    if containers == 0 && (attempts == 0 || !is_worth_reporting(subject, cost)) {
        return Vec::new();
    }
    let worst = subject.worst_stage(|stage| stage.lost_seconds + f64::from(stage.lost_attempts));
    finding(subject, Evidence::LostContainers { containers, attempts }, worst, cost)
}
