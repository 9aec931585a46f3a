//! What-if changes to a cluster: resizing it, losing racks, adding FPGAs and setting the minimum
//! allocation.

use yarnwise_domain::{MAX_FPGAS, RackId};

use super::{Cluster, MAX_NODES, Machine};

impl Cluster {
    /// Sets the number of ordinary nodes. The mix of sizes and racks is kept, and so are the spare nodes.
    pub fn resize(&mut self, count: usize) -> Result<(), String> {
        if !(1..=MAX_NODES).contains(&count) {
            return Err(format!("a cluster has from 1 to {MAX_NODES} nodes"));
        }
        let before = self.node_count();
        let spare = self.nodes.split_off(before);
        let mut sorted = self.nodes.clone();
        sorted
            .sort_by_key(|node| (node.label.clone(), std::cmp::Reverse(node.info.capacity), node.info.rack));
        if count < before {
            self.nodes.clear();
        }
        let wanted = count - self.nodes.len();
        // Evenly spaced picks from the sorted nodes keep the mix.
        let picks = (0..wanted).map(|index| sorted[(2 * index + 1) * before / (2 * wanted)].clone());
        self.nodes.extend(picks);
        self.keep_each_label(&sorted);
        self.nodes.extend(spare);
        self.recompute();
        Ok(())
    }

    /// A label that has lost all its nodes gets one back, in place of a node whose label has others.
    fn keep_each_label(&mut self, sorted: &[Machine]) {
        for of_label in sorted.chunk_by(|a, b| a.label == b.label) {
            if self.nodes.iter().all(|node| node.label != of_label[0].label)
                && let Some(place) = self.nodes.windows(2).position(|pair| pair[0].label == pair[1].label)
            {
                self.nodes[place] = of_label[0].clone();
            }
        }
    }

    /// Removes the `count` racks that have the most nodes.
    pub fn lose_racks(&mut self, count: usize) -> Result<(), String> {
        let mut sizes = vec![0; self.racks()];
        for node in self.data_nodes() {
            sizes[node.info.rack.0 as usize] += 1;
        }
        let mut racks: Vec<usize> = (0..sizes.len()).filter(|&rack| sizes[rack] > 0).collect();
        if count >= racks.len() {
            return Err(format!(
                "that would leave no rack of the {} that it has; --cluster takes a file that gives racks",
                racks.len()
            ));
        }
        racks.sort_by_key(|&rack| std::cmp::Reverse(sizes[rack]));
        let lost: Vec<RackId> = racks[..count].iter().map(|&rack| RackId(rack as u32)).collect();
        self.nodes.retain(|node| !lost.contains(&node.info.rack));
        self.recompute();
        Ok(())
    }

    /// Adds FPGAs one at a time, each to a node that has the fewest.
    pub fn add_fpgas(&mut self, count: usize) -> Result<(), String> {
        let nodes = self.node_count();
        for _ in 0..count {
            let capacity = self.nodes[..nodes]
                .iter_mut()
                .map(|node| &mut node.info.capacity)
                .min_by_key(|capacity| capacity.fpgas());
            let capacity = capacity
                .filter(|capacity| capacity.fpgas() < MAX_FPGAS.into())
                .ok_or(format!("a node holds at most {MAX_FPGAS} FPGAs"))?;
            *capacity = capacity.with_fpgas(capacity.fpgas() + 1);
        }
        self.recompute();
        Ok(())
    }

    pub fn set_minimum_mb(&mut self, memory_mb: u32) {
        self.minimum_mb = memory_mb.into();
        self.site.set_step_mb(self.minimum_mb);
        self.recompute();
    }
}
