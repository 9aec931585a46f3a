//! Sorts runs into recurring jobs, by user, masked name and size of request. One set of settings governs
//! each recurring job.

use std::collections::BTreeMap;

use yarnwise_domain::Job;
use yarnwise_features::{KnownJobs, NormalisedJob};
use yarnwise_text::without_hive_stage;

/// Runs that alternate under one name belong to different jobs if their requests differ by this factor.
const DISTINCT_REQUEST_RATIO: u32 = 2;

/// A recurring job, or all the jobs of a Hive query.
pub(super) struct RecurringJob<'a> {
    pub user: &'a str,
    pub name: String,
    pub shares_its_name: bool,
    /// The runs of each job, in order of submission.
    pub members: Vec<Vec<&'a Job>>,
}

impl RecurringJob<'_> {
    pub fn latest(&self) -> Option<&Job> {
        self.members
            .iter()
            .filter_map(|runs| runs.last().copied())
            .max_by_key(|job| job.submission.submit_time)
    }
}

/// A run's masked name, and the run.
type NamedJob<'a> = (String, &'a Job);

pub(super) fn recurring_jobs(jobs: &[Job]) -> Vec<RecurringJob<'_>> {
    let known = KnownJobs::of(jobs);
    let mut by_name = BTreeMap::<(&str, String), Vec<NamedJob>>::new();
    let is_usable = |job: &&Job| (job.is_complete() || job.has_a_kill()) && request_mb(job).is_some();
    for job in jobs.iter().filter(is_usable) {
        if let NormalisedJob { template, signature: Some(_), .. } = known.identify(&job.submission) {
            let key = (job.submission.user.as_str(), without_hive_stage(&template).to_owned());
            by_name.entry(key).or_default().push((template, job));
        }
    }
    let mut recurring = Vec::new();
    for ((user, name), runs) in by_name {
        let classes = split_by_request(runs);
        let shares_its_name = classes.len() > 1;
        for runs in classes {
            let mut members = BTreeMap::<String, Vec<&Job>>::new();
            for (template, job) in runs {
                members.entry(template).or_default().push(job);
            }
            recurring.push(RecurringJob {
                user,
                name: name.clone(),
                shares_its_name,
                members: members.into_values().collect(),
            });
        }
    }
    recurring
}

fn request_mb(job: &Job) -> Option<u32> {
    job.submission.stages.iter().find_map(|stage| stage.containers.memory_mb.filter(|&mb| mb > 0))
}

/// Splits one name's runs into classes at each wide gap between their requests. A class that was last used
/// before the latest class began is an earlier size of the same job, so it joins the latest class.
fn split_by_request(runs: Vec<NamedJob>) -> Vec<Vec<NamedJob>> {
    let mut requests: Vec<u32> = runs.iter().filter_map(|(_, job)| request_mb(job)).collect();
    requests.sort_unstable();
    let gaps = requests.windows(2).filter(|pair| pair[1] >= pair[0].saturating_mul(DISTINCT_REQUEST_RATIO));
    let class_starts: Vec<u32> = gaps.map(|pair| pair[1]).collect();
    let classes: Vec<usize> = runs
        .iter()
        .map(|(_, job)| class_starts.partition_point(|&start| Some(start) <= request_mb(job)))
        .collect();
    let latest_class = classes.last().copied().unwrap_or(0);
    let latest_began = classes.iter().position(|&class| class == latest_class).unwrap_or(0);
    let mut is_in_use = vec![false; class_starts.len() + 1];
    for &class in &classes[latest_began..] {
        is_in_use[class] = true;
    }
    let mut split = BTreeMap::<usize, Vec<NamedJob>>::new();
    for (run, class) in runs.into_iter().zip(classes) {
        let class = if is_in_use[class] { class } else { latest_class };
        split.entry(class).or_default().push(run);
    }
    split.into_values().collect()
}
