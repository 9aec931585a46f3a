//! Schedules the nodes' heartbeats on a timing wheel, with a slot (a phase) for each millisecond of a
//! second. A node that has room for no waiting ask cannot be given to anyone, so it sleeps: its regular
//! heartbeats are counted but not sent.

use std::collections::BTreeMap;

use rand::Rng;
use yarnwise_domain::{Event, NodeId, Resources, Timestamp};

use super::nodes::Nodes;
use crate::Cluster;

pub(super) const HEARTBEAT_MS: i64 = 1000;
const PHASES: usize = HEARTBEAT_MS as usize;

pub(super) struct Heartbeats {
    /// Each node's phase: the millisecond of each second at which it reports.
    phases: Vec<usize>,
    /// The nodes that are awake, by phase. The others sleep until a container ends on them or a smaller ask
    /// comes.
    awake: Vec<Vec<NodeId>>,
    is_awake: Vec<bool>,
    awake_count: u64,
    /// A bit for each phase in which any node is awake.
    busy_phases: [u64; PHASES.div_ceil(64)],
    minimum_size: Resources,
    /// The sleeping nodes that have some room, which a smaller ask wakes. The list may also hold nodes that
    /// have woken since.
    parked: Vec<NodeId>,
    is_parked: Vec<bool>,
    /// These nodes report at once, because a container on them has just ended or been resized.
    prompted: Vec<NodeId>,
    /// The number of asks that wait for each size.
    wanted: BTreeMap<Resources, u32>,
    /// The number of live nodes that report before each phase. The last entry counts a whole second.
    due_before: Vec<i64>,
    counted_until: Timestamp,
    /// The number of regular heartbeats that were sent but are not yet deducted by `skipped_before`.
    sent: i64,
    last_sent: Option<Timestamp>,
}

fn phase(time: Timestamp) -> usize {
    time.0.rem_euclid(HEARTBEAT_MS) as usize
}

impl Heartbeats {
    pub fn new(cluster: &Cluster, random: &mut impl Rng, start: Timestamp) -> Self {
        let nodes = cluster.nodes.len();
        let mut heartbeats = Self {
            phases: (0..nodes).map(|_| random.gen_range(0..HEARTBEAT_MS) as usize).collect(),
            awake: vec![Vec::new(); PHASES],
            is_awake: vec![false; nodes],
            awake_count: 0,
            busy_phases: Default::default(),
            minimum_size: cluster.config.limits.minimum,
            parked: Vec::new(),
            is_parked: vec![false; nodes],
            prompted: Vec::new(),
            wanted: BTreeMap::new(),
            due_before: vec![0; PHASES + 1],
            counted_until: start,
            sent: 0,
            last_sent: None,
        };
        for node in 0..nodes as u32 {
            heartbeats.join(NodeId(node));
        }
        heartbeats
    }

    pub fn join(&mut self, node: NodeId) {
        let phase = self.phases[node.0 as usize];
        for due in &mut self.due_before[phase + 1..] {
            *due += 1;
        }
        self.wake(node);
    }

    pub fn leave(&mut self, node: NodeId) {
        let phase = self.phases[node.0 as usize];
        for due in &mut self.due_before[phase + 1..] {
            *due -= 1;
        }
    }

    pub fn prompt(&mut self, node: NodeId) {
        self.prompted.push(node);
        self.wake(node);
    }

    fn wake(&mut self, node: NodeId) {
        if !self.is_awake[node.0 as usize] {
            self.is_awake[node.0 as usize] = true;
            self.awake_count += 1;
            let phase = self.phases[node.0 as usize];
            self.awake[phase].push(node);
            self.busy_phases[phase / 64] |= 1 << (phase % 64);
        }
    }

    /// Records that a waiting ask has changed size. `None` stands for an ask that wants nothing.
    pub fn update_wanted(&mut self, old: Option<Resources>, new: Option<Resources>) {
        if let Some(size) = new {
            if !self.wanted.keys().any(|known| known.fits_in(size)) {
                while let Some(node) = self.parked.pop() {
                    self.is_parked[node.0 as usize] = false;
                    self.wake(node);
                }
            }
            *self.wanted.entry(size).or_default() += 1;
        }
        if let Some(size) = old
            && let Some(count) = self.wanted.get_mut(&size)
        {
            *count -= 1;
            if *count == 0 {
                self.wanted.remove(&size);
            }
        }
    }

    pub fn has_asks(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// Returns when a heartbeat is next worth sending, or `None` if no ask waits.
    pub fn next(&self, now: Timestamp) -> Option<Timestamp> {
        if self.wanted.is_empty() {
            return None;
        }
        if !self.prompted.is_empty() {
            return Some(now);
        }
        let next =
            self.busy_phase_from(phase(now) + 1).or_else(|| Some(self.busy_phase_from(0)? + PHASES))?;
        Some(now + (next - phase(now)) as i64)
    }

    /// Returns the first phase, from `first` on, in which any node is awake.
    fn busy_phase_from(&self, first: usize) -> Option<usize> {
        (first / 64..self.busy_phases.len()).find_map(|word| {
            let bits = self.busy_phases[word] & (u64::MAX << first.saturating_sub(64 * word));
            (bits != 0).then(|| 64 * word + bits.trailing_zeros() as usize)
        })
    }

    /// Returns the number of regular heartbeats that were skipped since the last call. A blocked policy has
    /// refused the nodes that are awake, so only the others' count.
    pub fn skipped_before(&mut self, now: Timestamp, is_blocked: bool) -> u64 {
        let due = |time: Timestamp| {
            time.0.div_euclid(HEARTBEAT_MS).saturating_mul(self.due_before[PHASES])
                + self.due_before[phase(time)]
        };
        let skipped = due(now) - due(self.counted_until) - self.sent;
        self.counted_until = now;
        self.sent = (-skipped).max(0);
        let nodes = self.is_awake.len() as u64;
        let counted = if is_blocked { nodes - self.awake_count } else { nodes };
        if counted == nodes {
            skipped.max(0) as u64
        } else {
            (skipped.max(0) as u64).saturating_mul(counted) / nodes
        }
    }

    pub fn send(&mut self, now: Timestamp, nodes: &Nodes, outbox: &mut Vec<Event>) {
        if self.wanted.is_empty() {
            self.prompted.clear();
            return;
        }
        if self.last_sent != Some(now) {
            self.last_sent = Some(now);
            self.awake[phase(now)].retain(|&node| {
                let room = nodes.room(node).filter(|&room| nodes.counted(self.minimum_size).fits_in(room));
                let is_useful = room.is_some_and(|room| self.wanted.keys().any(|size| size.fits_in(room)));
                if is_useful {
                    self.prompted.push(node);
                    self.sent += 1;
                } else {
                    self.is_awake[node.0 as usize] = false;
                    self.awake_count -= 1;
                    if room.is_some() && !self.is_parked[node.0 as usize] {
                        self.is_parked[node.0 as usize] = true;
                        self.parked.push(node);
                    }
                }
                is_useful
            });
            if self.awake[phase(now)].is_empty() {
                self.busy_phases[phase(now) / 64] &= !(1 << (phase(now) % 64));
            }
        }
        self.prompted.sort_unstable();
        self.prompted.dedup();
        // A prompted node reports even if it has too little room, since a policy may want to reserve it.
        let running = self.prompted.drain(..).filter(|&node| nodes.room(node).is_some());
        outbox.extend(running.map(Event::Heartbeat));
    }
}
