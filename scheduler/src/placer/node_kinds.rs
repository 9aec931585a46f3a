//! The nodes that take containers, indexed by what they are good for.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use yarnwise_domain::{NodeId, NodeInfo};

use super::{System, Systems};

/// Any further nodes count as of the last kind.
const MAX_KINDS: usize = 8;
/// Speeds within this factor of each other are alike.
const ALIKE: f64 = 1.05;

#[derive(Default)]
pub(super) struct NodeKinds {
    /// Each with one of its nodes.
    kinds: Vec<(NodeInfo, BTreeSet<NodeId>)>,
    all: BTreeSet<NodeId>,
    accelerated: BTreeSet<NodeId>,
}

/// From `first` on, and round again.
fn ring(nodes: &BTreeSet<NodeId>, first: NodeId) -> impl Iterator<Item = NodeId> {
    [(Included(first), Unbounded), (Unbounded, Excluded(first))]
        .into_iter()
        .flat_map(|part| nodes.range(part))
        .copied()
}

impl NodeKinds {
    pub fn add(&mut self, node: &NodeInfo, systems: Systems) {
        self.remove(node.id);
        let is_near = |a: f64, b: f64| a.max(b) <= ALIKE * a.min(b);
        let is_alike = |other: &NodeInfo| {
            (!systems.has(System::Types)
                || is_near(node.speed, other.speed) && is_near(node.disk_speed, other.disk_speed))
                && (!systems.has(System::Elastic) || node.is_spare == other.is_spare)
        };
        let kind = self.kinds.iter().position(|(other, _)| is_alike(other)).unwrap_or_else(|| {
            if self.kinds.len() < MAX_KINDS {
                self.kinds.push((*node, BTreeSet::new()));
            }
            self.kinds.len() - 1
        });
        self.kinds[kind].1.insert(node.id);
        self.all.insert(node.id);
        if node.capacity.fpgas() > 0 {
            self.accelerated.insert(node.id);
        }
    }

    pub fn remove(&mut self, node: NodeId) {
        self.all.remove(&node);
        self.accelerated.remove(&node);
        self.kinds.retain_mut(|(_, nodes)| !(nodes.remove(&node) && nodes.is_empty()));
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn differ(&self) -> bool {
        self.kinds.len() > 1
    }

    pub fn least_slowdown(&self, computing: f64) -> f64 {
        self.kinds.iter().map(|(node, _)| node.slowdown(computing)).fold(f64::INFINITY, f64::min)
    }

    pub fn all_from(&self, first: NodeId) -> impl Iterator<Item = NodeId> {
        ring(&self.all, first)
    }

    pub fn accelerated_from(&self, first: NodeId) -> impl Iterator<Item = NodeId> {
        ring(&self.accelerated, first)
    }

    /// Up to `count` of each kind.
    pub fn samples(&self, first: NodeId, count: usize) -> impl Iterator<Item = NodeId> {
        self.kinds.iter().flat_map(move |(_, nodes)| ring(nodes, first).take(count))
    }
}
