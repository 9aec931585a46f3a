//! Infers which jobs waited for which, where `after_jobs` does not say. Within one run of a workflow, a job follows
//! those that had ended when it was submitted. Otherwise a recurring job follows another if its submission tracks
//! that job's end, run after run, more closely than it tracks the clock.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Timestamp};
use yarnwise_features::KnownJobs;
use yarnwise_text::without_secrets;

/// A job is given no more predecessors than this, the latest to end.
const MOST_PREDECESSORS: usize = 16;
/// A workflow's scheduler submits the next job within this time.
const LONGEST_GAP_MS: i64 = 300_000;
const LEAST_RUNS: usize = 4;
/// So many of the follower's runs must come just after the other job, and so many of that one's must be followed.
const FOLLOWING_SHARE: f64 = 0.8;
const FOLLOWED_SHARE: f64 = 0.5;
/// Gaps that differ by no more than this are taken as the same.
const STEADY_SECONDS: f64 = 0.5;
/// Where the clock explains a user's runs just as well, only a gap as short as this shows that one waits for the other.
const PROMPT_SECONDS: f64 = 60.0;

/// Where dependencies may come from. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependencySource {
    Declared,
    Workflows,
    Repetition,
}

impl DependencySource {
    pub const ALL: [Self; 3] = [Self::Declared, Self::Workflows, Self::Repetition];

    pub fn name(self) -> &'static str {
        ["declared", "workflows", "all"][self as usize]
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Dependencies {
    /// The numbers of jobs that follow others by `after_jobs`, and by a workflow's id.
    pub declared: usize,
    pub in_workflows: usize,
    /// The pair with the most runs comes first.
    pub repeated: Vec<RepeatedPair>,
}

#[derive(Debug, PartialEq)]
pub struct RepeatedPair {
    pub follower: String,
    pub predecessor: String,
    pub runs: usize,
}

/// Fills in `after_jobs` wherever it is empty and something can be inferred. `jobs` must be in order of submission.
pub fn infer_dependencies(jobs: &mut [Job], source: DependencySource) -> Dependencies {
    let declared = jobs.iter().filter(|job| !job.submission.after_jobs.is_empty()).count();
    let mut found = Dependencies { declared, ..Dependencies::default() };
    if source >= DependencySource::Workflows {
        found.in_workflows = link(jobs, within_workflows(jobs));
    }
    if source >= DependencySource::Repetition {
        let pairs = by_repetition(jobs);
        let name = |job: usize| without_secrets(&jobs[job].submission.name).to_string();
        let describe = |runs: &Vec<Link>| RepeatedPair {
            follower: name(runs[0].0),
            predecessor: name(runs[0].1),
            runs: runs.len(),
        };
        found.repeated = pairs.iter().map(describe).collect();
        link(jobs, pairs.concat());
    }
    found
}

/// The indices of a follower and of its predecessor.
type Link = (usize, usize);

/// Returns the number of followers.
fn link(jobs: &mut [Job], links: Vec<Link>) -> usize {
    let mut followers = 0;
    for (follower, predecessor) in links {
        let id = jobs[predecessor].submission.job_id.clone();
        followers += usize::from(jobs[follower].submission.after_jobs.is_empty());
        jobs[follower].submission.after_jobs.push(id);
    }
    followers
}

/// Returns the jobs of each group that have ended, in order of ending.
fn by_end<'a>(
    jobs: &'a [Job],
    group: impl Fn(&'a Job) -> Option<&'a str>,
) -> FxHashMap<&'a str, Vec<(Timestamp, usize)>> {
    let mut groups = FxHashMap::<&str, Vec<_>>::default();
    for (index, job) in jobs.iter().enumerate() {
        let finish = job.outcome.finish_time.filter(|&finish| finish > job.submission.submit_time);
        if let Some((key, finish)) = group(job).zip(finish) {
            groups.entry(key).or_default().push((finish, index));
        }
    }
    for ends in groups.values_mut() {
        ends.sort_unstable();
    }
    groups
}

/// Returns those of `ends` that came before this time, the latest first.
fn ended_by(ends: &[(Timestamp, usize)], time: Timestamp) -> impl Iterator<Item = (Timestamp, usize)> {
    ends[..ends.partition_point(|&(finish, _)| finish <= time)].iter().rev().copied().take(MOST_PREDECESSORS)
}

fn within_workflows(jobs: &[Job]) -> Vec<Link> {
    let workflows = by_end(jobs, |job| Some(job.workflow.as_str()).filter(|id| !id.is_empty()));
    let mut links = Vec::new();
    for (follower, job) in jobs.iter().enumerate().filter(|(_, job)| job.submission.after_jobs.is_empty()) {
        let Some(ends) = workflows.get(job.workflow.as_str()) else { continue };
        // A job that ended before another predecessor was submitted is waited for through that one.
        let mut latest_submit = Timestamp(i64::MIN);
        for (finish, predecessor) in ended_by(ends, job.submission.submit_time) {
            if finish <= latest_submit {
                break;
            }
            latest_submit = latest_submit.max(jobs[predecessor].submission.submit_time);
            links.push((follower, predecessor));
        }
    }
    links
}

/// Returns the links of each pair of recurring jobs in which one follows the other.
fn by_repetition(jobs: &[Job]) -> Vec<Vec<Link>> {
    let known = KnownJobs::of(jobs);
    let signatures: Vec<Option<u64>> =
        jobs.par_iter().map(|job| Some(known.identify(&job.submission).signature?.0)).collect();
    let by_user = by_end(jobs, |job| Some(&job.submission.user));
    let of_all = by_end(jobs, |_| Some("")).remove("").unwrap_or_default();
    let mut runs = FxHashMap::<u64, usize>::default();
    let mut pairs = BTreeMap::<(u64, u64), Vec<Link>>::new();
    for (follower, job) in jobs.iter().enumerate() {
        let Some(signature) = signatures[follower] else { continue };
        *runs.entry(signature).or_default() += 1;
        let submit_time = job.submission.submit_time;
        if !job.submission.after_jobs.is_empty() {
            continue;
        }
        // On a busy cluster other users' ends would crowd out the user's own, so those are looked at apart.
        let user = job.submission.user.as_str();
        let own = ended_by(by_user.get(user).map_or(&[], Vec::as_slice), submit_time);
        let others = ended_by(&of_all, submit_time).filter(|&(_, other)| jobs[other].submission.user != user);
        for (_, predecessor) in
            own.chain(others).filter(|&(finish, _)| submit_time - finish <= LONGEST_GAP_MS)
        {
            let Some(other) = signatures[predecessor].filter(|&other| other != signature) else { continue };
            let links = pairs.entry((signature, other)).or_default();
            if links.last().is_none_or(|last| last.0 != follower && last.1 != predecessor) {
                links.push((follower, predecessor));
            }
        }
    }
    let is_habit = |((follower, predecessor), links): &((u64, u64), Vec<Link>)| {
        links.len() >= LEAST_RUNS
            && links.len() as f64 >= FOLLOWING_SHARE * runs[follower] as f64
            && links.len() as f64 >= FOLLOWED_SHARE * runs[predecessor] as f64
            && tracks_the_end(jobs, links)
    };
    let mut habits: Vec<Vec<Link>> = pairs.into_iter().filter(is_habit).map(|(_, links)| links).collect();
    habits.sort_by_key(|links| std::cmp::Reverse(links.len()));
    habits
}

/// Two jobs that each start by the clock keep their distance, while the gap after the first one's end varies with
/// its length. For a follower it is the other way round.
fn tracks_the_end(jobs: &[Job], links: &[Link]) -> bool {
    let mean_and_spread = |from: fn(&Job) -> Timestamp| {
        let gaps = links.iter().map(|&(follower, predecessor)| {
            jobs[follower].submission.submit_time.seconds_since(from(&jobs[predecessor]))
        });
        let mean = gaps.clone().sum::<f64>() / links.len() as f64;
        (mean, gaps.map(|gap| (gap - mean).abs()).sum::<f64>() / links.len() as f64)
    };
    let (gap, after_end) = mean_and_spread(|job| job.outcome.finish_time.unwrap_or_default());
    let (_, after_submission) = mean_and_spread(|job| job.submission.submit_time);
    let is_one_users = jobs[links[0].0].submission.user == jobs[links[0].1].submission.user;
    after_end.max(STEADY_SECONDS) <= after_submission / 2.0
        || is_one_users && after_end <= STEADY_SECONDS && gap <= PROMPT_SECONDS
}
