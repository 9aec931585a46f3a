//! The NodeManagers: their free room, and when each next has a heartbeat worth sending.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{NodeId, Resources, Timestamp};

use crate::Cluster;

pub(super) const HEARTBEAT_MS: i64 = 1000;

/// A node that has room for no waiting ask would be offered to nobody, so its heartbeats are skipped.
pub(super) struct Nodes {
    free: Vec<Resources>,
    phases: Vec<i64>,
    /// By phase. All others are `parked`, until a container ends there or a smaller ask comes.
    awake: BTreeSet<(i64, NodeId)>,
    parked: BTreeSet<NodeId>,
    /// A container has just ended on these, which makes them report at once.
    prompted: Vec<NodeId>,
    /// How many applications wait for each size.
    wanted: BTreeMap<Resources, u32>,
}

impl Nodes {
    pub fn new(cluster: &Cluster, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let phases: Vec<i64> = cluster.nodes.iter().map(|_| random.gen_range(0..HEARTBEAT_MS)).collect();
        Self {
            free: cluster.nodes.iter().map(|node| node.info.capacity).collect(),
            awake: phases.iter().zip(&cluster.nodes).map(|(&phase, node)| (phase, node.info.id)).collect(),
            phases,
            parked: BTreeSet::new(),
            prompted: Vec::new(),
            wanted: BTreeMap::new(),
        }
    }

    pub fn has_room(&self, node: NodeId, size: Resources) -> bool {
        self.free.get(node.0 as usize).is_some_and(|&free| size.fits_in(free))
    }

    pub fn take(&mut self, node: NodeId, size: Resources) {
        self.free[node.0 as usize] -= size;
    }

    pub fn give_back(&mut self, node: NodeId, size: Resources) {
        self.free[node.0 as usize] += size;
        self.prompted.push(node);
        if self.parked.remove(&node) {
            self.awake.insert((self.phases[node.0 as usize], node));
        }
    }

    /// An application's waiting ask has changed from one size to another, or to or from none.
    pub fn rewant(&mut self, old: Option<Resources>, new: Option<Resources>) {
        if let Some(size) = new {
            if !self.wanted.keys().any(|known| known.fits_in(size)) {
                let woken = std::mem::take(&mut self.parked).into_iter();
                self.awake.extend(woken.map(|node| (self.phases[node.0 as usize], node)));
            }
            *self.wanted.entry(size).or_default() += 1;
        }
        if let Some((size, count)) = old.and_then(|size| Some((size, self.wanted.get_mut(&size)?))) {
            *count -= 1;
            if *count == 0 {
                self.wanted.remove(&size);
            }
        }
    }

    pub fn next_heartbeat(&self, now: Timestamp) -> Option<Timestamp> {
        if self.wanted.is_empty() {
            return None;
        }
        if !self.prompted.is_empty() {
            return Some(now);
        }
        let phase = now.0.rem_euclid(HEARTBEAT_MS);
        let later = self.awake.range((phase + 1, NodeId(0))..).next().map(|&(next, _)| next);
        let next = later.or_else(|| self.awake.first().map(|&(next, _)| next + HEARTBEAT_MS))?;
        Some(now + (next - phase))
    }

    pub fn heartbeats(&mut self, now: Timestamp) -> Vec<NodeId> {
        let mut due = std::mem::take(&mut self.prompted);
        if self.wanted.is_empty() {
            return Vec::new();
        }
        let phase = now.0.rem_euclid(HEARTBEAT_MS);
        due.extend(self.awake.range((phase, NodeId(0))..(phase + 1, NodeId(0))).map(|&(_, node)| node));
        due.sort_unstable();
        due.dedup();
        due.retain(|&node| {
            let is_useful = self.wanted.keys().any(|size| size.fits_in(self.free[node.0 as usize]));
            if !is_useful && self.awake.remove(&(self.phases[node.0 as usize], node)) {
                self.parked.insert(node);
            }
            is_useful
        });
        due
    }
}
