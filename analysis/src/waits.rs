//! Explains where one job's time went in a replay under `learned`. After each message the scheduler is
//! asked for the job's state, and the time until the next message is added to that reason.

use yarnwise_domain::{
    AppId, BlockRequest, Decision, Event, Explanation, Policy, PolicyError, Replicas, Submission, Timestamp,
};
use yarnwise_scheduler::{Learner, Scheduler};
use yarnwise_simulator::is_run_of;

use crate::WhatIf;

/// All the time that a job spent for one reason.
#[derive(Debug, Clone, PartialEq)]
pub struct WaitTotal {
    /// The reason, worded as it was when it first applied.
    pub reason: Explanation,
    pub seconds: f64,
}

impl WhatIf<'_> {
    /// Returns the totals for the job at this index of the workload, in the order in which their reasons
    /// first applied.
    pub fn waits(&self, job: u32) -> Result<Vec<WaitTotal>, PolicyError> {
        let scheduler = self.scheduler();
        let mut recorder = WaitRecorder {
            scheduler,
            job: self.workload.submission(job),
            app: None,
            current: None,
            totals: Vec::new(),
        };
        self.replay_plug_in(&mut recorder)?;
        Ok(recorder.totals)
    }
}

struct WaitRecorder<'a> {
    scheduler: Scheduler<Learner>,
    job: &'a Submission,
    app: Option<AppId>,
    /// The index in `totals` of the reason that now applies, and when it was last checked.
    current: Option<(usize, Timestamp)>,
    totals: Vec<WaitTotal>,
}

impl Policy for WaitRecorder<'_> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        if let Some((index, since)) = self.current.take() {
            self.totals[index].seconds += now.seconds_since(since);
        }
        for event in events {
            match event {
                Event::Submitted { app, submission } if is_run_of(submission, self.job) => {
                    self.app = Some(*app);
                }
                Event::Finished { app, .. } if self.app == Some(*app) => self.app = None,
                _ => {}
            }
        }
        self.scheduler.decide(now, events, decisions)?;
        if let Some(reason) = self.app.and_then(|app| self.scheduler.explain_app(app)).map(|job| job.reason) {
            let known = self.totals.iter().position(|total| total.reason.code == reason.code);
            let index = known.unwrap_or(self.totals.len());
            if known.is_none() {
                self.totals.push(WaitTotal { reason, seconds: 0.0 });
            }
            self.current = Some((index, now));
        }
        Ok(())
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        self.scheduler.place_blocks(request)
    }
}
