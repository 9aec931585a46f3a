//! Breaks the errors of an evaluation down by user, queue, job type and job, and ranks the worst.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Mean, Outcome, digest};
use yarnwise_features::{NormalisedJob, Target};

use super::{Prediction, seconds_error};

/// A group is ranked as if it had so many more stages with no error, so that one bad run does not lead.
const PRIOR_STAGES: f64 = 5.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    User,
    Queue,
    JobType,
    Job,
}

#[derive(Debug, Default)]
pub struct ErrorBreakdown([FxHashMap<u64, GroupErrors>; Grouping::ALL.len()]);

/// The errors are means of |ln(predicted / actual)| over the stages of successful jobs.
#[derive(Debug, Default)]
pub struct GroupErrors {
    pub name: String,
    /// Only a job has a user beside its name.
    pub user: String,
    pub stages: usize,
    pub memory_error: Mean,
    pub time_error: Mean,
    pub kill_rate: Mean,
}

impl Grouping {
    /// This is the order of `as usize`.
    pub const ALL: [Self; 4] = [Self::User, Self::Queue, Self::JobType, Self::Job];

    pub fn name(self) -> &'static str {
        ["user", "queue", "type", "job"][self as usize]
    }
}

impl GroupErrors {
    fn badness(&self) -> f64 {
        let shrunk = |error: Mean| {
            let stages = error.count() as f64;
            error.value().unwrap_or(0.0) * stages / (stages + PRIOR_STAGES)
        };
        shrunk(self.memory_error) + shrunk(self.time_error)
    }
}

impl ErrorBreakdown {
    /// Returns every group, the worst first.
    pub fn ranked(&self, grouping: Grouping) -> Vec<&GroupErrors> {
        let mut groups: Vec<&GroupErrors> = self.0[grouping as usize].values().collect();
        groups.sort_by(|a, b| {
            b.badness().total_cmp(&a.badness()).then_with(|| (&a.name, &a.user).cmp(&(&b.name, &b.user)))
        });
        groups
    }

    pub(super) fn add(&mut self, job: &NormalisedJob, outcome: &Outcome, predictions: &[Prediction]) {
        let Some(first) = predictions.first() else { return };
        let user = job.submission.user.as_str();
        let keys = [(user, ""), (&job.submission.queue, ""), (&first.job_type, ""), (&job.template, user)];
        for (groups, (name, user)) in self.0.iter_mut().zip(keys).filter(|(_, (name, _))| !name.is_empty()) {
            let group = groups.entry(digest([name, user])).or_insert_with(|| GroupErrors {
                name: name.to_owned(),
                user: user.to_owned(),
                ..GroupErrors::default()
            });
            for (prediction, result) in predictions.iter().zip(&outcome.stages) {
                let [peak_mb, _, seconds] =
                    Target::ALL.map(|target| job.observed(target, result).map(f64::from));
                let memory = prediction.median(Target::MemoryMb).zip(peak_mb);
                let first_attempt = prediction.attempts_mb.first().zip(result.peak_memory_mb);
                group.stages += 1;
                group.memory_error.add(memory.map(|(predicted, actual)| (predicted / actual).ln().abs()));
                let time = prediction.task_seconds.zip(seconds);
                group.time_error.add(time.map(|(predicted, actual)| seconds_error(predicted, actual)));
                group.kill_rate.add(first_attempt.map(|(&size, peak)| f64::from(f64::from(size) < peak)));
            }
        }
    }
}
