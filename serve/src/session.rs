//! One ResourceManager's stream. Its picture of the cluster lives and dies with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tonic::Status;
use yarnwise_domain::{Event, Policy, PolicyError, Submission, Timestamp};
use yarnwise_scheduler::{Advice, Advisor, Lesson, Scheduler, Systems};

use crate::DEFAULT_CLUSTER;
use crate::service::{invalid, status};
use crate::state::SharedState;
use crate::wire::pb;

type Shared = Mutex<Scheduler<DurableAdvisor>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each cluster's open streams. A call that asks about a cluster gets the latest.
#[derive(Clone, Default)]
pub(crate) struct Sessions(Arc<Mutex<BTreeMap<String, Vec<Weak<Shared>>>>>);

impl Sessions {
    pub fn ask<T>(
        &self,
        cluster: &str,
        question: impl FnOnce(&mut Scheduler<DurableAdvisor>) -> T,
    ) -> Result<T, Status> {
        let scheduler = self.find(cluster)?;
        Ok(tokio::task::block_in_place(|| question(&mut lock(&scheduler))))
    }

    fn find(&self, cluster: &str) -> Result<Arc<Shared>, Status> {
        let open = self.open();
        let only = open.keys().next().filter(|_| open.len() == 1).map_or(DEFAULT_CLUSTER, String::as_str);
        open.get(if cluster.is_empty() { only } else { cluster })
            .and_then(|streams| streams.last()?.upgrade())
            .ok_or_else(|| {
                let names: Vec<_> = open.keys().take(20).collect();
                Status::not_found(match names.len() {
                    0 => "no ResourceManager is connected".to_owned(),
                    _ => format!("name one of the clusters that are connected: {names:?}"),
                })
            })
    }

    fn open(&self) -> MutexGuard<'_, BTreeMap<String, Vec<Weak<Shared>>>> {
        let mut all = lock(&self.0);
        all.retain(|_, streams| {
            streams.retain(|stream| stream.strong_count() > 0);
            !streams.is_empty()
        });
        all
    }
}

pub(crate) struct Session {
    state: SharedState,
    sessions: Sessions,
    systems: Systems,
    /// From the first request on, which names the cluster.
    scheduler: Option<Arc<Shared>>,
    sequence: u64,
}

impl Session {
    pub fn new(state: SharedState, sessions: Sessions, systems: Systems) -> Self {
        Self { state, sessions, systems, scheduler: None, sequence: 0 }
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
            let cluster =
                if request.cluster.is_empty() { DEFAULT_CLUSTER.to_owned() } else { request.cluster };
            let advisor = DurableAdvisor { state: self.state.clone(), cluster: cluster.clone() };
            let scheduler = Arc::new(Mutex::new(Scheduler::new(advisor, self.systems)));
            self.sessions.open().entry(cluster).or_default().push(Arc::downgrade(&scheduler));
            scheduler
        });
        let mut decisions = Vec::new();
        lock(scheduler).decide(now, &events, &mut decisions).map_err(status)?;
        self.sequence = sequence;
        Ok(pb::ScheduleReply { sequence, decisions: decisions.into_iter().map(Into::into).collect() })
    }
}

pub(crate) struct DurableAdvisor {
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
