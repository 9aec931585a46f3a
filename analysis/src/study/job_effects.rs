//! Pairs each job's completion in one replay with its completion in another.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Submission, Timestamp};
use yarnwise_simulator::JobRecord;

use super::{PolicyRun, Results};

const WORSE_BY_SHARE: f64 = 0.1;
/// Heartbeats alone move a job by a few seconds.
const WORSE_BY_SECONDS: f64 = 5.0;
/// One wave of tasks that becomes two takes a hair under twice as long, since the job starts only once.
const DOUBLED: f64 = 1.98;

/// Says whether a job's time, or a group's mean, has grown enough to count as worse.
pub fn is_worse(before: f64, after: f64) -> bool {
    after - before > WORSE_BY_SECONDS.max(WORSE_BY_SHARE * before)
}

#[derive(Clone, Copy)]
pub struct JobEffect<'a> {
    pub job: &'a Submission,
    /// The queue in the logs, which a change may have replaced.
    pub queue: &'a str,
    pub queue_after: &'a str,
    /// A change of the load adds or removes jobs, and those have only one record.
    pub before: Option<&'a JobRecord>,
    pub after: Option<&'a JobRecord>,
}

impl<'a> JobEffect<'a> {
    /// Returns every job of either side, in order of logged submission.
    pub fn of_all([earlier, later]: [(&'a Results, &'a PolicyRun); 2]) -> Vec<Self> {
        let jobs = |(results, run): (&'a Results, &'a PolicyRun)| {
            let workload = &results.workload;
            (0..)
                .zip(&run.replay.jobs)
                .map(move |(job, record)| (workload.submission(job), workload.logged_queue(job), record))
        };
        let mut effects: Vec<Self> = jobs(earlier)
            .map(|(job, queue, record)| Self {
                job,
                queue,
                queue_after: queue,
                before: Some(record),
                after: None,
            })
            .collect();
        let key = |job: &'a Submission| (job.job_id.as_str(), job.submit_time);
        let places: FxHashMap<(&str, Timestamp), usize> =
            effects.iter().enumerate().map(|(place, effect)| (key(effect.job), place)).collect();
        for (job, queue, record) in jobs(later) {
            let queue_after = job.queue.as_str();
            match places.get(&key(job)) {
                Some(&place) => effects[place] = Self { queue_after, after: Some(record), ..effects[place] },
                None => effects.push(Self { job, queue, queue_after, before: None, after: Some(record) }),
            }
        }
        effects.sort_by_key(|effect| effect.job.submit_time);
        effects
    }

    /// Returns its completion before and after, if it finished both times.
    pub fn seconds(&self) -> Option<[f64; 2]> {
        Some([self.before?.completion()?, self.after?.completion()?])
    }

    /// Returns the seconds that it loses, if that is enough to count as slower.
    pub fn loss(&self) -> Option<f64> {
        let [before, after] = self.seconds()?;
        is_worse(before, after).then_some(after - before)
    }

    /// Returns the effect of undoing the change.
    pub fn reversed(&self) -> Self {
        Self { before: self.after, after: self.before, ..*self }
    }

    pub fn takes_twice_as_long(&self) -> bool {
        self.loss().zip(self.seconds()).is_some_and(|(_, [before, after])| after >= DOUBLED * before)
    }

    /// Says whether it ends noticeably later, as it may by waiting longer for other jobs.
    pub fn ends_later(&self) -> bool {
        let delay = self
            .before
            .zip(self.after)
            .map(|(before, after)| after.submitted.seconds_since(before.submitted));
        self.seconds().zip(delay).is_some_and(|([before, after], delay)| is_worse(before, after + delay))
    }

    pub fn no_longer_finishes(&self) -> bool {
        self.before
            .zip(self.after)
            .is_some_and(|(before, after)| before.completion().is_some() && after.completion().is_none())
    }
}
