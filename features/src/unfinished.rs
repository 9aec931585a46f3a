//! Counts each user's unfinished jobs. In a burst the short jobs end first, so finished jobs alone make the next
//! one look short. How many are still going, and for how long, shows what those hide.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Submission, Timestamp, Unfinished, digest};

use crate::{Moment, Target, chronology};

/// The caller gives each job an id of its own choice.
#[derive(Debug, Default)]
pub struct UnfinishedJobs {
    groups: FxHashMap<u64, BTreeSet<(Timestamp, u64)>>,
    jobs: FxHashMap<u64, (Timestamp, [u64; 2])>,
}

impl UnfinishedJobs {
    /// Adds a job, and returns the others of its groups.
    pub fn add(&mut self, id: u64, job: &Submission) -> [Unfinished; 2] {
        self.remove(id);
        let requests = Target::ALL.map(|target| job.stages.first().and_then(|first| target.requested(first)));
        let [memory, cores, seconds] = requests.map(|request| request.unwrap_or(0.0).to_le_bytes());
        let keys = [digest([job.user.as_bytes(), &memory, &cores, &seconds]), digest([&job.user])];
        self.jobs.insert(id, (job.submit_time, keys));
        keys.map(|key| {
            let group = self.groups.entry(key).or_default();
            let age = |other: Option<&(Timestamp, u64)>| {
                other.map_or(0.0, |other| job.submit_time.seconds_since(other.0).max(0.0) as f32)
            };
            let others = Unfinished {
                jobs: group.len() as u32,
                oldest_seconds: age(group.first()),
                newest_seconds: age(group.last()),
            };
            group.insert((job.submit_time, id));
            others
        })
    }

    pub fn remove(&mut self, id: u64) {
        let Some((time, keys)) = self.jobs.remove(&id) else { return };
        for key in keys {
            if self.groups.get_mut(&key).is_some_and(|group| group.remove(&(time, id)) && group.is_empty()) {
                self.groups.remove(&key);
            }
        }
    }
}

/// Gives each job of a history what a scheduler would have known of the others.
pub fn note_unfinished(jobs: &mut [Job]) {
    let mut unfinished = UnfinishedJobs::default();
    for moment in chronology(jobs).collect::<Vec<Moment>>() {
        match moment {
            Moment::Submitted(index) => {
                jobs[index].submission.unfinished =
                    Some(unfinished.add(index as u64, &jobs[index].submission));
                // A log that was cut off would otherwise count for ever.
                if !jobs[index].is_complete() {
                    unfinished.remove(index as u64);
                }
            }
            Moment::Finished(index) => unfinished.remove(index as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_sees_only_its_users_jobs_that_have_not_ended() {
        let job = |(user, submit_s, finish_s): (&str, i64, i64)| {
            let mut job = Job::default();
            job.submission.user = user.into();
            job.submission.submit_time = Timestamp(1000 * submit_s);
            job.outcome.finish_time = Some(Timestamp(1000 * finish_s));
            job
        };
        let mut jobs =
            [("ann", 0, 500), ("ann", 10, 20), ("bob", 20, 500), ("ann", 30, 500), ("ann", 100, 101)]
                .map(job);
        note_unfinished(&mut jobs);
        assert_eq!(
            jobs[4].submission.unfinished.unwrap()[1],
            Unfinished { jobs: 2, oldest_seconds: 100.0, newest_seconds: 70.0 }
        );
    }
}
