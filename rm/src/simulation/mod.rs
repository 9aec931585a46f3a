//! The event loop, and the ResourceManager's side of the conversation with a policy.

mod application;
mod backlog;
mod execution;
mod lifecycle;
mod master;
mod nodes;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use yarnwise_domain::{
    AppId, ContainerId, Decision, Event, Group, Placement, Policy, PolicyError, Resources, Timestamp,
};

use crate::workload::Workload;
use crate::{Cluster, Fate, JobRecord, Replay};
use application::Application;
use master::RunningTask;
use nodes::Nodes;

#[derive(Debug, Clone, Copy, Default)]
pub struct ReplayOptions {
    /// Sets when in each second each node reports.
    pub seed: u64,
    pub keeps_attempts: bool,
}

pub fn replay(
    workload: &Workload,
    cluster: &Cluster,
    policy: &mut dyn Policy,
    options: ReplayOptions,
) -> Result<Replay, PolicyError> {
    let start = workload.jobs.first().map(|job| job.submission.submit_time).unwrap_or_default();
    let unfinished = |ideal_seconds| JobRecord { fate: Fate::Stalled, seconds: 0.0, ideal_seconds };
    let jobs = workload.jobs.iter().map(|job| unfinished(job.ideal_seconds())).collect();
    let machines = cluster.nodes.iter().map(|node| Event::NodeAdded(node.info));
    let mut simulation = Simulation {
        workload,
        cluster,
        options,
        now: start,
        last_progress: start,
        timers: BinaryHeap::new(),
        outbox: [Event::Configured(cluster.limits)].into_iter().chain(machines).collect(),
        nodes: Nodes::new(cluster, options.seed),
        apps: FxHashMap::default(),
        containers: FxHashMap::default(),
        asking: Vec::new(),
        failing: Vec::new(),
        next_app: 1,
        next_container: 1,
        running_tasks: 0,
        is_watched: false,
        replay: Replay { start, end: start, jobs, ..Replay::default() },
    };
    simulation.run(policy)?;
    Ok(simulation.replay)
}

/// At one instant, timers fire in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    TaskEnds(ContainerId),
    MasterIsUp(AppId),
    MasterHeartbeat(AppId),
    Arrival(u32),
    StallCheck,
}

struct Granted {
    placement: Placement,
    since: Timestamp,
    task: Option<RunningTask>,
}

struct Simulation<'a> {
    workload: &'a Workload,
    cluster: &'a Cluster,
    options: ReplayOptions,
    now: Timestamp,
    last_progress: Timestamp,
    timers: BinaryHeap<Reverse<(Timestamp, Timer)>>,
    /// Events that the policy has yet to hear.
    outbox: Vec<Event>,
    nodes: Nodes,
    apps: FxHashMap<AppId, Application>,
    containers: FxHashMap<ContainerId, Granted>,
    /// These act once the policy has answered this instant's submissions and kills.
    asking: Vec<AppId>,
    failing: Vec<AppId>,
    next_app: u64,
    next_container: u64,
    running_tasks: u64,
    is_watched: bool,
    replay: Replay,
}

impl Simulation<'_> {
    fn run(&mut self, policy: &mut dyn Policy) -> Result<(), PolicyError> {
        if !self.workload.is_empty() {
            self.set_timer(self.now, Timer::Arrival(0));
        }
        while let Some(&Reverse((next_timer, _))) = self.timers.peek() {
            self.now = self.nodes.next_heartbeat(self.now).map_or(next_timer, |beat| beat.min(next_timer));
            self.fire_timers();
            while !self.asking.is_empty() || !self.failing.is_empty() {
                self.exchange(policy)?;
                let asking = std::mem::take(&mut self.asking);
                std::mem::take(&mut self.failing).into_iter().for_each(|app| self.fail_for_memory(app));
                asking.into_iter().for_each(|app| self.ask(app));
            }
            self.outbox.extend(self.nodes.heartbeats(self.now).into_iter().map(Event::Heartbeat));
            self.exchange(policy)?;
        }
        Ok(())
    }

    fn set_timer(&mut self, time: Timestamp, timer: Timer) {
        self.timers.push(Reverse((time, timer)));
    }

    fn fire_timers(&mut self) {
        while let Some(&Reverse((time, timer))) = self.timers.peek()
            && time <= self.now
        {
            self.timers.pop();
            match timer {
                Timer::TaskEnds(container) => self.end_task(container),
                Timer::MasterIsUp(app) => self.start_master(app),
                Timer::MasterHeartbeat(app) => self.master_heartbeat(app),
                Timer::Arrival(job) => self.arrive(job),
                Timer::StallCheck => self.check_for_stall(),
            }
        }
    }

    /// Confirmations need no answer, and wait for the next message.
    fn exchange(&mut self, policy: &mut dyn Policy) -> Result<(), PolicyError> {
        if self.outbox.iter().all(|event| matches!(event, Event::Confirmed { .. })) {
            return Ok(());
        }
        let mut decisions = Vec::new();
        policy.decide(self.now, &self.outbox, &mut decisions)?;
        self.outbox.clear();
        for decision in decisions {
            match decision {
                Decision::Size { app, stage, size } => {
                    if let Some(stage) =
                        self.apps.get_mut(&app).and_then(|app| app.stages.get_mut(stage as usize))
                    {
                        stage.first_advice.get_or_insert(size);
                        stage.advice = Some(size);
                    }
                }
                Decision::Place(group) => self.commit(group),
            }
        }
        Ok(())
    }

    /// A placement is only a proposal: the stub keeps its own accounts, and checks against them.
    fn commit(&mut self, group: Group) {
        let taken = group.placements.iter().take_while(|placement| self.reserve(placement)).count();
        if taken < group.placements.len() {
            group.placements[..taken].iter().for_each(|placement| self.unreserve(placement));
            return self.outbox.push(Event::Rejected(group.id));
        }
        let first = self.next_container;
        self.next_container += taken as u64;
        let ids = (first..self.next_container).map(ContainerId);
        self.outbox.push(Event::Confirmed { group: group.id, containers: ids.clone().collect() });
        ids.zip(group.placements).for_each(|(id, placement)| self.grant(id, placement));
        self.last_progress = self.now;
    }

    fn reserve(&mut self, placement: &Placement) -> bool {
        let Some(app) = self.apps.get(&placement.app) else { return false };
        let is_current = (app.priority(), app.role) == (placement.priority, placement.role);
        match app.asked {
            Some((size, count))
                if is_current && size == placement.size && self.nodes.has_room(placement.node, size) =>
            {
                self.nodes.take(placement.node, size);
                self.set_asked(placement.app, size, count - 1);
                true
            }
            _ => false,
        }
    }

    fn unreserve(&mut self, placement: &Placement) {
        self.nodes.give_back(placement.node, placement.size);
        let count = self.apps.get(&placement.app).and_then(|app| app.asked).map_or(0, |(_, count)| count);
        self.set_asked(placement.app, placement.size, count + 1);
    }

    fn set_asked(&mut self, id: AppId, size: Resources, count: u32) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let asked = (count > 0).then_some((size, count));
        let [old, new] =
            [std::mem::replace(&mut app.asked, asked), asked].map(|asked| asked.map(|(size, _)| size));
        if old != new {
            self.nodes.rewant(old, new);
        }
    }
}
