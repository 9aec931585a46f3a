//! The ResourceManager and its NodeManagers: containers' room, and the clock of each task. They
//! know nothing of what an application is doing.

use smallvec::SmallVec;
use yarnwise_domain::{AppId, Bitstream, ContainerId, Event, Exit, NodeId, Placement, Resources, Timestamp};

use super::clock::{Clock, Timer};
use super::containers::{Containers, RunningContainer, RunningTask};
use super::disclosure::Disclosure;
use super::headroom::Headroom;
use super::heartbeats::Heartbeats;
use super::network::Network;
use super::nodes::{NodeState, Nodes};
use crate::{AttemptOutcome, Cluster, Replay};

pub(super) struct Yarn<'a> {
    pub cluster: &'a Cluster,
    pub clock: Clock,
    pub nodes: Nodes,
    pub heartbeats: Heartbeats,
    pub headroom: Headroom,
    pub network: Network,
    pub containers: Containers,
    /// This counts the tasks whose end is set.
    pub running_tasks: u64,
    pub agenda: Agenda,
    pub replay: Replay,
    pub keeps_attempts: bool,
    pub disclosure: Disclosure,
}

/// What is still to be done at this instant.
#[derive(Default)]
pub(super) struct Agenda {
    /// The policy has yet to hear these.
    pub events: Vec<Event>,
    /// These applications act once the policy has answered this instant's submissions and kills.
    pub asking: Vec<AppId>,
    pub failing: Vec<AppId>,
    pub storing_blocks: Vec<AppId>,
}

impl Agenda {
    pub fn has_applications(&self) -> bool {
        !self.asking.is_empty() || !self.failing.is_empty()
    }
}

impl Yarn<'_> {
    /// The caller has already taken the container's room.
    pub fn start_container(&mut self, placement: Placement, bitstream: Option<Bitstream>) -> ContainerId {
        let Placement { node, size, .. } = placement;
        let programmed = self.nodes[node].devices.take(bitstream, size.fpgas());
        self.replay.usage.reprogrammings += programmed;
        let id = self.containers.add(RunningContainer {
            placement,
            since: self.clock.now,
            bitstream,
            setup_seconds: programmed as f64 * self.cluster.machine(node).info.reprogram_seconds,
            slots: 1,
            keeps_pace: false,
            reused_for: None,
            tasks: SmallVec::new(),
        });
        self.headroom.note_grant(self.clock.now, id, placement);
        if !self.nodes.counts_vcores {
            self.nodes[node].containers.push(id);
        }
        id
    }

    /// Gives a container's room back. Any tasks that it still has are the caller's to close.
    pub fn end_container(&mut self, id: ContainerId, exit: Exit) -> RunningContainer {
        let container = self.containers.remove(id);
        let Placement { node, size, .. } = container.placement;
        self.replay.usage.held_mb_seconds +=
            size.memory_mb() as f64 * self.clock.now.seconds_since(container.since);
        self.nodes.give_back(node, size);
        self.nodes[node].devices.give_back(container.bitstream, size.fpgas());
        self.nodes[node].containers.retain(|&other| other != id);
        self.agenda.events.push(Event::Ended { container: id, exit });
        self.heartbeats.prompt(node);
        self.stop_if_drained(node);
        container
    }

    pub fn resize_container(&mut self, id: ContainerId, size: Resources, slots: u32) {
        let container = &mut self.containers[id];
        let Placement { node, size: old, .. } = container.placement;
        self.replay.usage.held_mb_seconds +=
            old.memory_mb() as f64 * self.clock.now.seconds_since(container.since);
        self.replay.usage.resizes += 1;
        container.placement.size = size;
        container.slots = slots;
        container.since = self.clock.now;
        self.nodes.give_back(node, old);
        self.nodes.take(node, size);
        self.heartbeats.prompt(node);
    }

    /// Sets the end of the task that the container began last.
    pub fn end_task_at(&mut self, id: ContainerId, end: Timestamp) {
        let container = &mut self.containers[id];
        let node = container.placement.node;
        let running = container.tasks.last_mut().expect("the container has begun a task");
        running.ends_at = Some(end);
        self.running_tasks += 1;
        self.clock.set(end, Timer::TaskEnds(id, running.task));
        self.retime(node);
    }

    pub fn close_task(&mut self, node: NodeId, running: &RunningTask, outcome: AttemptOutcome) {
        self.running_tasks -= u64::from(running.ends_at.is_some());
        self.nodes[node].busy_cores -= running.execution.cores;
        if let Some(row) = running.attempt {
            let attempt = &mut self.replay.attempts[row as usize];
            attempt.end = self.clock.now;
            attempt.outcome = outcome;
        }
        self.retime(node);
    }

    /// A policy that counts only memory can give a node more busy tasks than it has cores. They then
    /// share the cores, and each is timed anew whenever that share changes.
    fn retime(&mut self, node: NodeId) {
        if self.nodes.counts_vcores {
            return;
        }
        let is_crowded = self.nodes[node].stretch(1.0) > 1.0;
        let was_crowded = std::mem::replace(&mut self.nodes[node].is_crowded, is_crowded);
        if !was_crowded && !is_crowded {
            return;
        }
        let (host, now) = (&self.nodes[node], self.clock.now);
        for &id in &host.containers {
            if self.containers[id].keeps_pace {
                continue;
            }
            for running in &mut self.containers[id].tasks {
                let stretch = host.stretch(running.execution.cores);
                let Some(end) = running.ends_at.filter(|&end| end > now && stretch != running.stretch) else {
                    continue;
                };
                let new_end = now.plus_seconds(end.seconds_since(now) * stretch / running.stretch);
                running.execution.seconds = (running.execution.seconds + new_end.seconds_since(end)).max(0.0);
                running.ends_at = Some(new_end);
                running.stretch = stretch;
                self.clock.set(new_end, Timer::TaskEnds(id, running.task));
            }
        }
    }

    pub fn stop_if_drained(&mut self, node: NodeId) {
        if self.nodes.is_drained(node) {
            self.remove_node(node, NodeState::Stopped);
        }
    }

    pub fn remove_node(&mut self, node: NodeId, state: NodeState) {
        self.set_node_state(node, state);
        self.heartbeats.leave(node);
        self.agenda.events.push(Event::NodeRemoved(node));
    }

    pub fn set_node_state(&mut self, node: NodeId, state: NodeState) {
        self.nodes.set_state(node, state, self.clock.now, &mut self.replay.usage);
    }
}
