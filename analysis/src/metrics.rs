//! One replay in figures.

use std::collections::BTreeMap;

use yarnwise_domain::Mean;
use yarnwise_rm::{Cluster, Fate, Replay, Workload};

/// Below this, a job's slowdown would measure heartbeats and not scheduling.
const SHORTEST_SECONDS: f64 = 10.0;

/// Times are over the jobs that finished. `None` is a figure that the logs cannot give.
#[derive(Debug, Clone, PartialEq)]
pub struct Metrics {
    pub finished_jobs: usize,
    pub refused_jobs: usize,
    pub out_of_memory_jobs: usize,
    pub stalled_jobs: usize,
    pub mean_completion_s: Option<f64>,
    pub p95_completion_s: Option<f64>,
    pub makespan_s: f64,
    /// Shares of the whole cluster over the makespan.
    pub cpu_use: Option<f64>,
    pub memory_use: Option<f64>,
    pub memory_held: Option<f64>,
    /// Of the tasks that read a block.
    pub node_local: Option<f64>,
    /// Jain's index of the users' mean slowdowns: 1 when all are slowed alike. Needs two users.
    pub fairness: Option<f64>,
    pub memory_kills: u64,
}

impl Metrics {
    pub fn of(replay: &Replay, workload: &Workload, cluster: &Cluster) -> Self {
        let with_fate = |fate| (0..).zip(&replay.jobs).filter(move |(_, job)| job.fate == fate);
        let mut seconds: Vec<f64> = with_fate(Fate::Finished).map(|(_, job)| job.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let mut slowdowns = BTreeMap::<&str, Mean>::new();
        for (index, job) in with_fate(Fate::Finished) {
            let slowdown = (job.seconds / job.ideal_seconds.max(SHORTEST_SECONDS)).max(1.0);
            slowdowns.entry(&workload.submission(index).user).or_default().add(slowdown);
        }
        let (usage, capacity, makespan_s) =
            (replay.usage, cluster.capacity(), replay.end.seconds_since(replay.start));
        let share = |amount: f64, of: u64| (makespan_s > 0.0).then(|| amount / (of as f64 * makespan_s));
        Self {
            finished_jobs: seconds.len(),
            refused_jobs: with_fate(Fate::Refused).count(),
            out_of_memory_jobs: with_fate(Fate::OutOfMemory).count(),
            stalled_jobs: with_fate(Fate::Stalled).count(),
            mean_completion_s: seconds.iter().copied().collect::<Mean>().value(),
            p95_completion_s: seconds.get(seconds.len() * 95 / 100).copied(),
            makespan_s,
            cpu_use: usage.cpu_seconds.and_then(|used| share(used, capacity.vcores())),
            memory_use: usage.used_mb_seconds.and_then(|used| share(used, capacity.memory_mb())),
            memory_held: share(usage.held_mb_seconds, capacity.memory_mb()),
            node_local: (usage.tasks_with_blocks > 0)
                .then(|| usage.node_local_tasks as f64 / usage.tasks_with_blocks as f64),
            fairness: jain_index(&slowdowns.values().filter_map(Mean::value).collect::<Vec<_>>()),
            memory_kills: usage.memory_kills,
        }
    }
}

fn jain_index(values: &[f64]) -> Option<f64> {
    let (sum, squares) = (values.iter().sum::<f64>(), values.iter().map(|value| value * value).sum::<f64>());
    (values.len() > 1).then(|| sum * sum / (values.len() as f64 * squares))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fairness_is_one_for_equals_and_undefined_for_a_lone_user() {
        assert_eq!(jain_index(&[2.0, 2.0]), Some(1.0));
        assert_eq!(jain_index(&[1.0, 3.0]), Some(0.8));
        assert_eq!(jain_index(&[5.0]), None);
    }
}
