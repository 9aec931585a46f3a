//! Nodes that boot, drain and fail. Failures come as a Poisson process.

use rand::Rng;
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{Event, NodeId};

use super::clock::Timer;
use super::lifecycle::Applications;
use super::nodes::NodeState;
use super::yarn::Yarn;
use crate::AttemptOutcome;

pub(super) fn boot_nodes(yarn: &mut Yarn, count: u32) {
    let stopped = (0..).zip(&yarn.nodes.all).filter(|(_, node)| node.state == NodeState::Stopped);
    let chosen: Vec<NodeId> = stopped.map(|(id, _)| NodeId(id)).take(count as usize).collect();
    for node in chosen {
        yarn.set_node_state(node, NodeState::Booting);
        yarn.clock.set(yarn.clock.now.plus_seconds(yarn.cluster.boot_seconds), Timer::NodeUp(node));
    }
}

pub(super) fn bring_up(yarn: &mut Yarn, node: NodeId) {
    yarn.set_node_state(node, NodeState::Running);
    yarn.heartbeats.join(node);
    yarn.clock.note_progress();
    yarn.agenda.events.push(Event::NodeAdded(yarn.disclosure.node(yarn.cluster.machine(node).info)));
}

pub(super) fn drain(yarn: &mut Yarn, node: NodeId) {
    if yarn.nodes.room(node).is_some() && yarn.cluster.machine(node).info.is_spare {
        yarn.set_node_state(node, NodeState::Draining);
        yarn.agenda.events.push(Event::NodeDraining(node));
        yarn.stop_if_drained(node);
    }
}

pub(super) struct NodeFailures {
    pub random: Xoshiro256PlusPlus,
}

impl NodeFailures {
    pub fn plan_next(&mut self, yarn: &mut Yarn, left: u32) {
        if let Some(failures) = yarn.cluster.failures.filter(|_| left > 0) {
            let gap = failures.mean_gap_seconds * self.random.sample::<f64, _>(Exp1);
            yarn.clock.set(yarn.clock.now.plus_seconds(gap), Timer::NodeFails(left - 1));
        }
    }

    /// The same nodes fail under every policy, so spare ones, which may be stopped, never do.
    pub fn fail_one(&mut self, yarn: &mut Yarn, apps: &mut Applications, left: u32) {
        let failures = yarn.cluster.failures.expect("only a cluster with failures plans one");
        let node = NodeId(self.random.gen_range(0..yarn.cluster.data_nodes().len() as u32));
        self.plan_next(yarn, left);
        if yarn.nodes.room(node).is_none() {
            return;
        }
        for container in yarn.containers.matching(|placement| placement.node == node) {
            apps.take_away(yarn, container, AttemptOutcome::Lost);
        }
        yarn.replay.usage.node_failures += 1;
        yarn.remove_node(node, NodeState::Failed);
        yarn.clock.set(yarn.clock.now.plus_seconds(failures.repair_seconds), Timer::NodeUp(node));
    }
}
