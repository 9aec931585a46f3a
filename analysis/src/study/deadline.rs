//! A time of day by which jobs must end. Each run is due at the first such time after its pipeline began.

use std::str::FromStr;

use yarnwise_domain::{TimeOfDay, Timestamp, Zone, job_serial};
use yarnwise_simulator::{Replay, Workload};

#[derive(Debug, Clone)]
pub struct Deadline {
    /// A job's id, or a part of its name or of its workflow's id. Without it, every pipeline's last jobs count.
    pub jobs: Option<String>,
    pub time: TimeOfDay,
    pub zone: Zone,
}

/// One run that has a deadline, and how a replay ended it.
#[derive(Debug, Clone, Copy)]
pub struct DueRun {
    pub job: u32,
    pub began: Timestamp,
    pub due: Timestamp,
    /// A job that did not finish has no end.
    pub end: Option<Timestamp>,
}

impl FromStr for Deadline {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (jobs, time) =
            text.rsplit_once('=').map_or((None, text), |(jobs, time)| (Some(jobs.to_owned()), time));
        Ok(Self { jobs, time: time.parse()?, zone: Zone::default() })
    }
}

impl Deadline {
    /// Returns each job that it applies to, with the time at which its pipeline began.
    pub fn jobs_in(&self, workload: &Workload) -> Vec<(u32, Timestamp)> {
        let pipelines = workload.pipelines();
        let part = self.jobs.as_ref().map(|jobs| jobs.to_lowercase());
        let applies = |&job: &u32| match self.jobs.as_ref().zip(part.as_ref()) {
            Some((id, part)) => {
                let submission = workload.submission(job);
                job_serial(&submission.job_id) == job_serial(id)
                    || [&submission.name, workload.workflow(job)]
                        .iter()
                        .any(|text| text.to_lowercase().contains(part))
            }
            None => pipelines.is_last(job),
        };
        let own = (0..workload.len() as u32).filter(|&job| !workload.is_copy(job)).filter(applies);
        own.map(|job| (job, pipelines.began(job))).collect()
    }

    pub fn runs(&self, workload: &Workload, replay: &Replay) -> Vec<DueRun> {
        let run = |(job, began): (u32, Timestamp)| {
            let record = &replay.jobs[job as usize];
            let end = record.completion().map(|seconds| record.submitted.plus_seconds(seconds));
            DueRun { job, began, due: self.zone.next(self.time, began), end }
        };
        self.jobs_in(workload).into_iter().map(run).collect()
    }
}

impl DueRun {
    /// Returns the share that it took of the time that it had. It is late if that is over 1.
    pub fn time_used(&self) -> f64 {
        self.end.map_or(f64::INFINITY, |end| {
            end.seconds_since(self.began) / self.due.seconds_since(self.began).max(1e-3)
        })
    }

    /// Returns how long after its deadline it ended, which is negative if it was in time.
    pub fn seconds_late(&self) -> f64 {
        self.end.map_or(f64::INFINITY, |end| end.seconds_since(self.due))
    }
}
