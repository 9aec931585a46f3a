//! Where a job's input lies, and which of it is still to be read, as its master knows.

use rand::Rng;
use yarnwise_domain::{Location, NodeId, RackId};

pub(super) const RACK_NODES: u32 = 40;

pub(super) struct Blocks {
    /// For each task that has no container yet.
    replicas: Vec<Option<[u32; 3]>>,
    /// A node and a task, sorted.
    by_node: Vec<(u32, u32)>,
    by_rack: Vec<u32>,
}

impl Blocks {
    /// As HDFS places them: one replica anywhere, and two on another rack.
    pub fn new(tasks: u32, nodes: u32, random: &mut impl Rng) -> Self {
        let mut place = || {
            let (first, second) = (random.gen_range(0..nodes), random.gen_range(0..nodes));
            Some([first, second, (second ^ 1).min(nodes - 1)])
        };
        let replicas: Vec<_> = (0..tasks).map(|_| place()).collect();
        let pairs =
            (0..).zip(replicas.iter().flatten()).flat_map(|(task, nodes)| nodes.map(|node| (node, task)));
        let (mut by_node, mut by_rack) =
            (pairs.collect::<Vec<_>>(), vec![0; nodes.div_ceil(RACK_NODES) as usize]);
        by_node.sort_unstable();
        replicas.iter().flatten().flat_map(racks).for_each(|rack| by_rack[rack as usize] += 1);
        Self { replicas, by_node, by_rack }
    }

    pub fn counts(&self) -> Vec<(Location, u32)> {
        let nodes = self.by_node.chunk_by(|a, b| a.0 == b.0);
        let racks = (0..).zip(&self.by_rack).filter(|&(_, &count)| count > 0);
        (nodes.map(|tasks| (Location::Node(NodeId(tasks[0].0)), tasks.len() as u32)))
            .chain(racks.map(|(rack, &count)| (Location::Rack(RackId(rack)), count)))
            .collect()
    }

    /// Gives a container on this node to a task, a local one if it can. Returns the counts that change.
    pub fn take(&mut self, node: u32) -> Vec<(Location, u32)> {
        while self.replicas.pop_if(|task| task.is_none()).is_some() {}
        let task = self.waiting_on(node).next().or(self.replicas.len().checked_sub(1));
        let Some(nodes) = task.and_then(|task| self.replicas[task].take()) else { return Vec::new() };
        racks(&nodes).for_each(|rack| self.by_rack[rack as usize] -= 1);
        let on_nodes = nodes.map(|node| (Location::Node(NodeId(node)), self.waiting_on(node).count() as u32));
        let on_racks = racks(&nodes).map(|rack| (Location::Rack(RackId(rack)), self.by_rack[rack as usize]));
        on_nodes.into_iter().chain(on_racks).collect()
    }

    fn waiting_on(&self, node: u32) -> impl Iterator<Item = usize> {
        let from = &self.by_node[self.by_node.partition_point(|pair| pair.0 < node)..];
        let tasks = from.iter().take_while(move |pair| pair.0 == node).map(|pair| pair.1 as usize);
        tasks.filter(|&task| self.replicas.get(task).is_some_and(Option::is_some))
    }
}

fn racks(nodes: &[u32; 3]) -> impl Iterator<Item = u32> + use<> {
    let (first, second) = (nodes[0] / RACK_NODES, nodes[1] / RACK_NODES);
    [first].into_iter().chain((second != first).then_some(second))
}
