//! One ResourceManager's `Schedule` stream, with one reply to each request. Each stream has a scheduler
//! of its own, whose view of the cluster is dropped when the stream ends.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio_stream::Stream;
use tonic::{Status, Streaming};
use yarnwise_domain::{Decision, Event, Policy, Timestamp};
use yarnwise_scheduler::{ClusterCounts, Reason, Scheduler};

use crate::clusters::{ConnectedCluster, ServedAdvisor};
use crate::config::{ServerConfig, ServerLimits};
use crate::hub::Hub;
use crate::net::Connection;
use crate::security::Principal;
use crate::state::ReportOrigin;
use crate::wire::{self, ScheduleRequest, pb};

/// Requests that have already arrived are read ahead, until they hold about so many events.
const EVENTS_READ_AHEAD: usize = 256;
/// tonic gathers replies until the stream first pauses, and hyper lets the connection send them at the second.
const PAUSES_TO_FLUSH: u8 = 2;

pub(crate) struct Session {
    hub: Arc<Hub>,
    caller: Principal,
    /// The configuration when the stream opened, to notice rights that are withdrawn before its hello.
    admitted_under: Arc<ServerConfig>,
    connection: Arc<Connection>,
    /// The incoming requests, or `None` once the stream has ended.
    requests: Option<Streaming<pb::ScheduleRequest>>,
    /// The stream's cluster, which is registered at the first valid request.
    joined: Option<Joined>,
    /// These have been read and not yet answered. `None` is the stream's end.
    unanswered: VecDeque<Option<Result<ScheduleRequest, Status>>>,
    /// More requests are waiting. Their sender can make use of these replies meanwhile, so the stream pauses so often first.
    pauses_due: u8,
    /// So many requests have been answered.
    sequence: u64,
    /// The buffer is reused, so that a request need not allocate one.
    decisions: Vec<Decision>,
}

struct Joined {
    cluster: Arc<ConnectedCluster>,
    /// Receives the status to end with, when the stream is fenced or the server stops or is reconfigured.
    dismissed: oneshot::Receiver<Status>,
    _protection: Arc<()>,
}

impl Session {
    pub fn new(
        hub: Arc<Hub>,
        caller: Principal,
        connection: Arc<Connection>,
        requests: Streaming<pb::ScheduleRequest>,
    ) -> Self {
        let admitted_under = hub.rules.current().config.clone();
        Self {
            hub,
            caller,
            admitted_under,
            connection,
            requests: Some(requests),
            joined: None,
            sequence: 0,
            unanswered: VecDeque::new(),
            pauses_due: 0,
            decisions: Vec::new(),
        }
    }

    fn answer(&mut self, mut request: ScheduleRequest) -> Result<pb::ScheduleReply, Status> {
        let started = Instant::now();
        let cluster = match (&self.joined, request.hello) {
            (Some(joined), None) => joined.cluster.clone(),
            (None, Some(hello)) => Arc::new(self.cluster_for(hello)?),
            _ => return Err(Status::invalid_argument("the first request has hello, and no other")),
        };
        cluster.with_scheduler(|scheduler| self.decide(&cluster, scheduler, request.now, &request.events))?;
        self.sequence += 1;
        request.host_changes.record_drains(&self.decisions);
        if !request.host_changes.is_empty() {
            cluster.hosts.lock().update(request.host_changes);
        }
        let heartbeats = request.events.iter().filter(|event| matches!(event, Event::Heartbeat(_))).count();
        self.hub.metrics.count_request(started.elapsed(), heartbeats, &self.decisions);
        let decisions = self.decisions.drain(..).map(Into::into).collect();
        Ok(pb::ScheduleReply { sequence: self.sequence, decisions, shadow: cluster.is_shadow })
    }

    fn cluster_for(&self, hello: pb::Hello) -> Result<ConnectedCluster, Status> {
        let cluster = wire::cluster_name(hello.cluster)?;
        let name = match hello.partition.as_str() {
            "" => cluster.clone(),
            partition => wire::cluster_name(format!("{cluster}/{partition}"))?,
        };
        let rules = self.hub.rules.current();
        if !rules.config.access.keeps_schedulers_of(&self.admitted_under.access) {
            return Err(Status::unavailable("the server's configuration has changed; connect again"));
        }
        // A ResourceManager with an old epoch is refused before any of its events is applied.
        self.hub.clusters.check(&name, hello.epoch)?;
        let is_shadow = hello.shadow || rules.config.is_shadow;
        let source = if hello.simulated { ReportOrigin::Simulation } else { ReportOrigin::ResourceManager };
        let veto =
            if is_shadow { Some(Reason::Shadow) } else { hello.sizes_fixed.then_some(Reason::SizesFixed) };
        let advisor =
            ServedAdvisor::new(self.hub.writer.clone(), self.hub.rules.clone(), cluster, source, veto);
        let start = if is_shadow { Scheduler::listening } else { Scheduler::new };
        let scheduler = start(advisor, rules.config.startup.systems).on_real_yarn(hello.sizes_fixed);
        Ok(ConnectedCluster::new(name, hello.epoch, is_shadow, scheduler))
    }

    /// Applies the request's events. It fences an earlier stream and passes on feedback only once they
    /// prove valid.
    fn decide(
        &mut self,
        cluster: &Arc<ConnectedCluster>,
        scheduler: &mut Scheduler<ServedAdvisor>,
        now: Timestamp,
        events: &[Event],
    ) -> Result<(), Status> {
        for event in events {
            if let Event::Configured(config) = event {
                *cluster.queues.lock() = config.queues.leaves().into_iter().map(|(path, _)| path).collect();
            }
        }
        // A hello without events must not advance the clock, or connecting would shift the scheduler's
        // reviews.
        if self.joined.is_some() || !events.is_empty() {
            scheduler.decide(now, events, &mut self.decisions).map_err(wire::status)?;
        }
        check_limits(scheduler.counts(), &self.hub.limits)?;
        if cluster.is_shadow {
            self.decisions.clear();
        }
        if self.joined.is_none() {
            let dismissed = self.hub.clusters.join(cluster)?;
            let peer = self.connection.peer;
            let client = self.caller.name.as_str();
            let name = cluster.name.as_str();
            let epoch = cluster.epoch;
            let shadow = cluster.is_shadow;
            tracing::info!(cluster = name, epoch, shadow, client, %peer, "a ResourceManager has connected");
            self.joined =
                Some(Joined { cluster: cluster.clone(), dismissed, _protection: self.connection.protect() });
        }
        scheduler.advisor_mut().flush_feedback();
        Ok(())
    }

    fn poll_reply(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<pb::ScheduleReply, Status>>> {
        if let Some(joined) = &mut self.joined
            && let Poll::Ready(dismissal) = Pin::new(&mut joined.dismissed).poll(context)
        {
            return Poll::Ready(dismissal.ok().map(Err));
        }
        if self.unanswered.is_empty() {
            if self.pauses_due > 0 {
                self.pauses_due -= 1;
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            self.read_ahead(context);
        }
        match self.unanswered.pop_front() {
            Some(request) => Poll::Ready(request.map(|request| self.answer(request?))),
            None => Poll::Pending,
        }
    }

    /// Reads the requests that have arrived, so that the scheduler can fetch what they all need at once.
    fn read_ahead(&mut self, context: &mut Context<'_>) {
        let Some(requests) = &mut self.requests else { return self.unanswered.push_back(None) };
        let mut events = 0;
        while events < EVENTS_READ_AHEAD
            && let Poll::Ready(request) = Pin::new(&mut *requests).poll_next(context)
        {
            let sequence = self.sequence + 1 + self.unanswered.len() as u64;
            let request = request.map(|request| ScheduleRequest::checked(request?, sequence));
            // Nothing is read past a fault or the end.
            events += if let Some(Ok(valid)) = &request { valid.events.len() + 1 } else { EVENTS_READ_AHEAD };
            self.unanswered.push_back(request);
        }
        self.pauses_due = if events >= EVENTS_READ_AHEAD { PAUSES_TO_FLUSH } else { 0 };
        if let Some(joined) = self.joined.as_ref().filter(|_| events > 0) {
            let events = self.unanswered.iter().flatten().flatten().flat_map(|request| &request.events);
            joined.cluster.with_scheduler(|scheduler| scheduler.prefetch(events));
        }
    }

    fn end(&mut self, status: Option<&Status>) {
        let cluster = self.joined.take().map(|joined| joined.cluster);
        self.unanswered.clear();
        if self.requests.take().is_some() {
            let status = status.cloned().unwrap_or_else(|| Status::ok("it was closed"));
            let name = cluster.as_ref().map(|cluster| cluster.name.as_str());
            let code = status.code();
            tracing::info!(cluster = name, ?code, cause = status.message(), "a stream has ended");
            self.hub.metrics.count_stream_end(code);
        }
    }
}

impl Stream for Session {
    type Item = Result<pb::ScheduleReply, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let reply = ready!(self.poll_reply(context));
        match &reply {
            Some(Ok(_)) => {}
            Some(Err(status)) => self.end(Some(status)),
            None => self.end(None),
        }
        Poll::Ready(reply)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end(None);
    }
}

fn check_limits(counts: ClusterCounts, limits: &ServerLimits) -> Result<(), Status> {
    let counts = [
        ("nodes", counts.nodes, limits.nodes),
        ("applications", counts.applications, limits.applications),
        ("containers", counts.containers, limits.containers),
    ];
    match counts.into_iter().find(|&(_, count, most)| count > most.get()) {
        Some((key, _, most)) => Err(Status::resource_exhausted(format!("limits.{key} allows {most}"))),
        None => Ok(()),
    }
}
