//! A time of day by which jobs must end. Each run is due at the first such time after its pipeline began,
//! unless it began late and so has missed the one before.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use yarnwise_domain::{TimeOfDay, Timestamp, Zone, job_serial};
use yarnwise_simulator::{Replay, Workload};
use yarnwise_text::template;

const DAY_SECONDS: f64 = 86_400.0;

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
        if jobs.as_ref().is_some_and(|jobs| jobs.trim().is_empty()) {
            return Err("give a job before the =, or only the time");
        }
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

    /// A run that failed in the logs stopped early, so its end shows nothing and it is left out.
    pub fn runs(&self, workload: &Workload, replay: &Replay) -> Vec<DueRun> {
        let mut by_name = BTreeMap::<String, Vec<DueRun>>::new();
        for (job, began) in self.jobs_in(workload).into_iter().filter(|&(job, _)| !workload.has_failed(job)) {
            let record = &replay.jobs[job as usize];
            let end = record.completion().map(|seconds| record.submitted.plus_seconds(seconds));
            let run = DueRun { job, began, due: self.zone.next(self.time, began), end };
            by_name.entry(template(&workload.submission(job).name)).or_default().push(run);
        }
        let mut runs: Vec<DueRun> =
            by_name.into_values().flat_map(|runs| self.with_late_starts(runs)).collect();
        runs.sort_by_key(|run| run.job);
        runs
    }

    /// Moves a run to the deadline before its start, if the job usually starts nearer to that one and had no other
    /// run for it.
    fn with_late_starts(&self, mut runs: Vec<DueRun>) -> Vec<DueRun> {
        let mut leads: Vec<i64> = runs.iter().map(|run| run.due - run.began).collect();
        leads.sort_unstable();
        let usual_lead = leads[(leads.len() - 1) / 2];
        let mut served: BTreeSet<Timestamp> = runs.iter().map(|run| run.due).collect();
        for run in &mut runs {
            // The half day allows for a change of the clocks.
            let earlier = self.zone.next(self.time, run.due.plus_seconds(-1.5 * DAY_SECONDS));
            let distance = |due: Timestamp| (due - run.began - usual_lead).abs();
            if distance(earlier) < distance(run.due) && served.insert(earlier) {
                run.due = earlier;
            }
        }
        runs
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
