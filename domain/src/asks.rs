use std::collections::BTreeMap;

use crate::{Ask, Locality, Location, NodeId, NodeInfo, RackId, Resources, Role};

/// What is still wanted of one ask.
#[derive(Debug, Clone, PartialEq)]
pub struct Demand {
    pub priority: u32,
    pub role: Role,
    pub size: Resources,
    pending: u32,
    nodes: BTreeMap<NodeId, u32>,
    racks: BTreeMap<RackId, u32>,
}

impl Demand {
    pub(crate) fn new(ask: &Ask) -> Self {
        let (nodes, racks) = Default::default();
        Self { priority: ask.priority, role: ask.role, size: ask.size, pending: 0, nodes, racks }
    }

    pub fn pending(&self) -> u32 {
        self.pending
    }

    pub fn has_preference(&self) -> bool {
        self.locations() > 0
    }

    /// The number of nodes and racks that it names.
    pub fn locations(&self) -> usize {
        self.nodes.len() + self.racks.len()
    }

    /// The nodes that it names, from `first` on and round again.
    pub fn nodes_from(&self, first: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes.range(first..).chain(self.nodes.range(..first)).map(|(&node, _)| node)
    }

    pub fn locality_on(&self, node: &NodeInfo) -> Locality {
        if self.nodes.contains_key(&node.id) {
            Locality::Node
        } else if self.racks.contains_key(&node.rack) {
            Locality::Rack
        } else {
            Locality::OffSwitch
        }
    }

    pub(crate) fn update(&mut self, ask: &Ask) {
        (self.role, self.size) = (ask.role, ask.size);
        for &(location, count) in &ask.counts {
            match location {
                Location::Node(node) => change(&mut self.nodes, node, |_| count),
                Location::Rack(rack) => change(&mut self.racks, rack, |_| count),
                Location::Anywhere => self.pending = count,
            }
        }
    }

    /// YARN's rule: a grant counts against its own level and every wider one.
    pub(crate) fn take(&mut self, node: &NodeInfo, locality: Locality) {
        self.adjust(node, locality, |count| count.saturating_sub(1));
    }

    pub(crate) fn give_back(&mut self, node: &NodeInfo, locality: Locality) {
        self.adjust(node, locality, |count| count.saturating_add(1));
    }

    fn adjust(&mut self, node: &NodeInfo, locality: Locality, step: fn(u32) -> u32) {
        if locality == Locality::Node {
            change(&mut self.nodes, node.id, step);
        }
        if locality <= Locality::Rack {
            change(&mut self.racks, node.rack, step);
        }
        self.pending = step(self.pending);
    }
}

fn change<K: Ord>(counts: &mut BTreeMap<K, u32>, key: K, step: impl Fn(u32) -> u32) {
    match step(counts.get(&key).copied().unwrap_or(0)) {
        0 => counts.remove(&key),
        count => counts.insert(key, count),
    };
}
