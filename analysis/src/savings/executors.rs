//! What a recurring Spark job would save with fewer executors, by replaying each of its runs.

use yarnwise_domain::{Explanation, Job};
use yarnwise_scheduler::StageAdvice;
use yarnwise_sizing::ExecutorCount;
use yarnwise_sizing::properties::Sizes;

use crate::scaling::Scaling;

#[derive(Debug, Clone, PartialEq)]
pub struct ExecutorSaving {
    pub count: ExecutorCount,
    /// The most executors that the latest run had at once.
    pub held: u32,
    pub saved_vcore_seconds: f64,
    /// Each executor counts at its target size, since the cut in its size is counted apart.
    pub saved_mb_seconds: f64,
    /// The sizes with which to try the count, if the job's other settings leave it out.
    pub alone: Option<Sizes>,
}

impl ExecutorSaving {
    pub(super) fn new(advice: &StageAdvice<Explanation>, runs: &[&Job]) -> Option<Self> {
        let count = advice.executors?;
        let saved_seconds = |job: &&Job| {
            let executors = count.next?;
            // A run from a table has no tasks to replay, but it has its own count.
            let Some(scaling) = Scaling::of(job) else {
                let spare = job.submission.stages[0].tasks.saturating_sub(executors);
                return Some(f64::from(spare) * job.outcome.stages[0].task_seconds?);
            };
            (executors < scaling.held).then(|| scaling.saved_container_seconds(executors))
        };
        let latest = runs.last()?;
        let vcores = advice.request.containers.vcores.unwrap_or(1).max(1);
        let executor_seconds: f64 = runs.iter().filter_map(saved_seconds).sum();
        let with_executors = advice.sizes_with_executors();
        Some(Self {
            count,
            held: if latest.has_executors() { latest.most_containers() } else { advice.request.tasks },
            saved_vcore_seconds: f64::from(vcores) * executor_seconds,
            saved_mb_seconds: f64::from(advice.target_mb) * executor_seconds,
            alone: (with_executors != advice.pasted_sizes()).then_some(with_executors),
        })
    }
}
