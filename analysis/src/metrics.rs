//! Summary metrics of one replay: completion times, utilisation, locality and Jain's fairness index.

use std::collections::BTreeMap;

use yarnwise_domain::{MB_SECONDS_PER_GB_HOUR, Mean, StageRequest};
use yarnwise_simulator::{Fate, JobRecord, Replay, Usage, WorkDone, Workload};

use crate::Times;

/// Slowdown treats a shorter job as this long, or it would measure heartbeats and not scheduling.
const SHORTEST_SECONDS: f64 = 10.0;
const GIB: f64 = (1 << 30) as f64;

/// Times cover only the jobs that finished. A metric is `None` if the workload cannot give it.
#[derive(Debug, Clone, PartialEq)]
pub struct Metrics {
    pub finished_jobs: usize,
    pub unfinished_jobs: usize,
    /// The total time that jobs took beyond what they would take with room for everything.
    pub waiting_hours: f64,
    pub held_gb_hours: f64,
    pub mean_completion_s: Option<f64>,
    pub p95_completion_s: Option<f64>,
    pub longest_completion_s: Option<f64>,
    pub makespan_s: f64,
    /// This and the next two are shares of the nodes' capacity while the nodes ran.
    pub cpu_use: Option<f64>,
    pub memory_use: Option<f64>,
    pub memory_held: Option<f64>,
    /// This and the next are shares of the tasks that read a block.
    pub node_local: Option<f64>,
    pub rack_local: Option<f64>,
    pub network_gb: Option<f64>,
    pub cross_rack_gb: Option<f64>,
    /// Jain's index of the users' mean slowdowns, which is 1 when all are slowed alike. It needs two users.
    pub fairness: Option<f64>,
    /// The mean completion time of jobs with no FPGA, gang or elastic stage.
    pub ordinary_completion_s: Option<f64>,
    pub accelerated_completion_s: Option<f64>,
    pub accelerated_local: Option<f64>,
    pub elastic_completion_s: Option<f64>,
    pub gang_wait_s: Option<f64>,
    pub node_hours: f64,
    /// The largest share that any job took of the time until its deadline.
    pub deadline_used: Option<f64>,
    pub usage: Usage,
}

impl Metrics {
    pub fn of(replay: &Replay, workload: &Workload) -> Self {
        let finished = || (0..).zip(&replay.jobs).filter(|(_, job)| job.fate == Fate::Finished);
        let having = |has: fn(&[StageRequest]) -> bool| {
            finished().filter(move |&(index, _)| has(&workload.submission(index).stages)).map(|(_, job)| job)
        };
        let accelerated = || having(|stages| stages.iter().any(is_accelerated));
        let times = Times::of(finished().map(|(_, job)| job.seconds));
        let mut slowdowns = BTreeMap::<&str, Mean>::new();
        for (index, job) in finished() {
            let slowdown = (job.seconds / job.ideal_seconds.max(SHORTEST_SECONDS)).max(1.0);
            slowdowns.entry(&workload.submission(index).user).or_default().add(slowdown);
        }
        let usage = replay.usage;
        let work = total_work(having(|_| true));
        let waiting_seconds: f64 =
            finished().map(|(_, job)| (job.seconds - job.ideal_seconds).max(0.0)).sum();
        let share = |amount: f64, of: f64| (of > 0.0).then(|| amount / of);
        // Traffic is unknown, and not zero, if no task read a block.
        let traffic = |bytes: f64| locality_share(&work, 0).map(|_| bytes / GIB);
        Self {
            finished_jobs: finished().count(),
            unfinished_jobs: workload.len() - finished().count(),
            waiting_hours: waiting_seconds / 3600.0,
            held_gb_hours: usage.held_mb_seconds / MB_SECONDS_PER_GB_HOUR,
            mean_completion_s: times.map(|times| times.mean),
            p95_completion_s: times.map(|times| times.p95),
            longest_completion_s: times.map(|times| times.longest),
            makespan_s: replay.end.seconds_since(replay.start),
            cpu_use: work.cpu_seconds.and_then(|used| share(used, usage.node_vcore_seconds)),
            memory_use: work.used_mb_seconds.and_then(|used| share(used, usage.node_mb_seconds)),
            memory_held: share(usage.held_mb_seconds, usage.node_mb_seconds),
            node_local: locality_share(&work, 0),
            rack_local: locality_share(&work, 1),
            network_gb: traffic(usage.remote_bytes),
            cross_rack_gb: traffic(usage.cross_rack_bytes),
            fairness: jain_index(&slowdowns.values().filter_map(Mean::value).collect::<Vec<_>>()),
            ordinary_completion_s: mean_seconds(having(|stages| stages.iter().all(is_ordinary))),
            accelerated_completion_s: mean_seconds(accelerated()),
            accelerated_local: locality_share(&total_work(accelerated()), 0),
            elastic_completion_s: mean_seconds(having(|stages| {
                stages.iter().any(|stage| stage.containers.is_elastic())
            })),
            gang_wait_s: finished().filter_map(|(_, job)| job.gang_wait_seconds).collect::<Mean>().value(),
            node_hours: usage.node_seconds / 3600.0,
            deadline_used: None,
            usage,
        }
    }
}

fn is_accelerated(stage: &StageRequest) -> bool {
    stage.containers.size().fpgas() > 0
}

fn is_ordinary(stage: &StageRequest) -> bool {
    !is_accelerated(stage) && !stage.containers.is_gang && !stage.containers.is_elastic()
}

fn mean_seconds<'a>(jobs: impl Iterator<Item = &'a JobRecord>) -> Option<f64> {
    jobs.map(|job| job.seconds).collect::<Mean>().value()
}

fn total_work<'a>(jobs: impl Iterator<Item = &'a JobRecord>) -> WorkDone {
    let mut total = WorkDone::default();
    for job in jobs {
        total.add(job.work);
    }
    total
}

/// Returns the share of block-reading tasks at a level of locality: 0 is node-local and 1 is rack-local.
fn locality_share(work: &WorkDone, level: usize) -> Option<f64> {
    let with_blocks: u64 = work.by_locality.iter().sum();
    (with_blocks > 0).then(|| work.by_locality[level] as f64 / with_blocks as f64)
}

fn jain_index(values: &[f64]) -> Option<f64> {
    let sum: f64 = values.iter().sum();
    let squares: f64 = values.iter().map(|value| value * value).sum();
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
