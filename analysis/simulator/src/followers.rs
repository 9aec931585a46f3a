//! Dependencies between jobs. In a replay, a follower is submitted when the last of its predecessors ends,
//! plus the gap that the logs show.

use std::collections::BTreeMap;

use yarnwise_domain::{JobGraph, Timestamp};
use yarnwise_text::template;

use crate::plan::JobPlan;

/// A job that is submitted so long after another's end needs its output, but starts a run of its own.
const LONGEST_GAP_IN_A_RUN_MS: i64 = 12 * 3_600_000;

/// Jobs are given by their index in the workload.
#[derive(Debug, Default)]
pub(crate) struct Followers {
    pub waits: BTreeMap<u32, FollowerWait>,
    /// For each job that has followers, this lists them.
    pub of_job: BTreeMap<u32, Vec<u32>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct FollowerWait {
    pub predecessors: usize,
    pub gap_ms: i64,
}

pub(crate) fn job_graph(jobs: &[JobPlan]) -> JobGraph {
    JobGraph::of(&jobs.iter().map(|job| (&*job.submission, job.logged_start)).collect::<Vec<_>>())
}

impl Followers {
    pub fn among(jobs: &[JobPlan]) -> Self {
        let mut followers = Self::default();
        for (follower, predecessors) in job_graph(jobs).predecessors {
            let last_finish = predecessors.iter().filter_map(|&job| jobs[job].logged_finish).max();
            let gap_ms =
                last_finish.map_or(0, |finish| (jobs[follower].submission.submit_time - finish).max(0));
            followers
                .waits
                .insert(follower as u32, FollowerWait { predecessors: predecessors.len(), gap_ms });
            for job in predecessors {
                followers.of_job.entry(job as u32).or_default().push(follower as u32);
            }
        }
        followers
    }
}

/// Where each job lies in its pipeline.
pub struct Pipelines {
    began: Vec<Timestamp>,
    followers: Followers,
}

impl Pipelines {
    pub(crate) fn of(jobs: &[JobPlan]) -> Self {
        let followers = Followers::among(jobs);
        let submitted = |job: u32| jobs[job as usize].submission.submit_time;
        let name = |job: u32| template(&jobs[job as usize].submission.name);
        let mut firsts: Vec<u32> = (0..jobs.len() as u32).collect();
        let mut waits = followers.waits.clone();
        let mut ready: Vec<u32> =
            followers.of_job.keys().copied().filter(|job| !waits.contains_key(job)).collect();
        while let Some(job) = ready.pop() {
            for &follower in followers.of_job.get(&job).into_iter().flatten() {
                let first = firsts[job as usize];
                let is_soon = jobs[job as usize]
                    .logged_finish
                    .is_none_or(|end| submitted(follower) - end <= LONGEST_GAP_IN_A_RUN_MS);
                // A job that comes round again has begun the next run.
                let is_repeat =
                    || Some(name(first)).is_some_and(|own| !own.is_empty() && own == name(follower));
                if is_soon && submitted(first) < submitted(firsts[follower as usize]) && !is_repeat() {
                    firsts[follower as usize] = first;
                }
                let wait = waits.get_mut(&follower).expect("every follower has a wait");
                wait.predecessors -= 1;
                ready.extend((wait.predecessors == 0).then_some(follower));
            }
        }
        Self { began: firsts.into_iter().map(submitted).collect(), followers }
    }

    /// Returns the logged submission of the first job in this one's run of its pipeline.
    pub fn began(&self, job: u32) -> Timestamp {
        self.began[job as usize]
    }

    /// Says whether the job follows others, and no job of the same run follows it.
    pub fn is_last(&self, job: u32) -> bool {
        let mut followers = self.followers.of_job.get(&job).into_iter().flatten();
        self.followers.waits.contains_key(&job)
            && !followers.any(|&follower| self.began(follower) <= self.began(job))
    }
}
