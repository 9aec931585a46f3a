//! One ResourceManager's stream. Its picture of the cluster lives and dies with it.

use tonic::Status;
use yarnwise_domain::{Event, Policy, PolicyError, Submission, Timestamp};
use yarnwise_scheduler::{Advice, Advisor, Lesson, Scheduler};

use crate::service::invalid;
use crate::state::SharedState;
use crate::wire::pb;

pub(crate) struct Session {
    state: SharedState,
    /// From the first request on, which names the cluster.
    scheduler: Option<Scheduler<DurableAdvisor>>,
    sequence: u64,
}

impl Session {
    pub fn new(state: SharedState) -> Self {
        Self { state, scheduler: None, sequence: 0 }
    }

    /// An error ends the stream, and the ResourceManager starts a new one by replaying its state.
    pub fn answer(&mut self, request: pb::ScheduleRequest) -> Result<pb::ScheduleReply, Status> {
        let sequence = self.sequence + 1;
        if request.sequence != sequence {
            return Err(Status::failed_precondition(format!(
                "expected request {sequence}, and got {}",
                request.sequence
            )));
        }
        let now = Timestamp(request.time_ms);
        if !Timestamp::PLAUSIBLE.contains(&now) {
            return Err(Status::invalid_argument(format!(
                "time_ms is {now}, outside the years 1970 to 2999"
            )));
        }
        let events = request
            .events
            .into_iter()
            .map(Event::try_from)
            .collect::<Result<Vec<_>, _>>()
            .map_err(invalid)?;
        let scheduler = self.scheduler.get_or_insert_with(|| {
            Scheduler::new(DurableAdvisor { state: self.state.clone(), cluster: request.cluster })
        });
        let mut decisions = Vec::new();
        scheduler.decide(now, &events, &mut decisions).map_err(|error| match error {
            PolicyError::Invalid(fault) => invalid(fault),
            PolicyError::Contradiction(cause) => Status::failed_precondition(cause),
            PolicyError::Unavailable(cause) => Status::unavailable(cause),
        })?;
        self.sequence = sequence;
        Ok(pb::ScheduleReply { sequence, decisions: decisions.into_iter().map(Into::into).collect() })
    }
}

struct DurableAdvisor {
    state: SharedState,
    cluster: String,
}

impl Advisor for DurableAdvisor {
    fn advise(&self, submission: &Submission) -> Advice {
        self.state.consult(|learner| learner.advise(submission))
    }

    fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        self.state.consult(|learner| learner.size_after_kill(submission, stage, killed_mb))
    }

    fn shares(&self) -> Vec<(String, f64)> {
        self.state.consult(|learner| learner.shares())
    }

    fn learn(&mut self, lesson: Lesson) -> Result<(), PolicyError> {
        self.state
            .learn(&self.cluster, vec![lesson])
            .map(drop)
            .map_err(|cause| PolicyError::Unavailable(cause.to_string()))
    }
}
