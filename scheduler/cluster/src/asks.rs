//! Tracks how many containers an ask still wants on each node, on each rack and in all, by the rules of
//! YARN's `ResourceRequest`.

use yarnwise_domain::{AppId, Ask, Locality, Location, NodeId, NodeInfo, RackId, Resources, Role};

/// The part of one ask that has yet to be granted.
#[derive(Debug, Clone, PartialEq)]
pub struct PendingAsk {
    pub priority: u32,
    pub role: Role,
    pub size: Resources,
    pub widest: Locality,
    /// The number of containers wanted, as the ResourceManager counts them.
    wanted: u32,
    /// The part of `wanted` that has been proposed, and not yet confirmed or rejected.
    proposed: u32,
    /// The number of grants since the application last updated the ask. Until it does so again, the
    /// counts for other nodes and racks are too high.
    unseen: u32,
    nodes: LocationCounts<NodeId>,
    racks: LocationCounts<RackId>,
}

impl PendingAsk {
    pub(crate) fn new(ask: &Ask) -> Self {
        let Ask { priority, role, size, widest, .. } = *ask;
        let nodes = LocationCounts::new();
        let racks = LocationCounts::new();
        Self { priority, role, size, widest, wanted: 0, proposed: 0, unseen: 0, nodes, racks }
    }

    pub fn pending(&self) -> u32 {
        self.wanted.saturating_sub(self.proposed)
    }

    pub(crate) fn is_met(&self) -> bool {
        self.wanted == 0 && self.proposed == 0
    }

    pub fn unseen(&self) -> u32 {
        self.unseen
    }

    pub fn has_preference(&self) -> bool {
        self.locations() > 0
    }

    pub fn named_nodes(&self) -> usize {
        self.nodes.named
    }

    /// Returns the number of nodes and racks that the ask last named.
    pub fn locations(&self) -> usize {
        self.nodes.named + self.racks.named
    }

    /// Returns the nodes on which the ask wants containers, starting at `first` and wrapping around.
    pub fn nodes_from(&self, first: NodeId) -> impl Iterator<Item = NodeId> {
        let (before, after) =
            self.nodes.entries.split_at(self.nodes.entries.partition_point(|entry| entry.0 < first));
        after.iter().chain(before).filter(|entry| entry.1 > 0).map(|entry| entry.0)
    }

    /// Returns the number of tasks whose data is on this node. The count for the node's rack caps it.
    #[inline]
    pub fn wanted_on(&self, node: &NodeInfo) -> u32 {
        match self.nodes.get(node.id) {
            None | Some(0) => 0,
            Some(count) => self.racks.get(node.rack).map_or(count, |of_rack| of_rack.min(count)),
        }
    }

    /// For an ask that may not relax its locality, returns the most containers that it would take on
    /// this node or on its rack.
    pub fn strict_limit(&self, node: &NodeInfo) -> Option<u32> {
        match self.widest {
            Locality::Node => Some(self.wanted_on(node)),
            Locality::Rack => Some(self.racks.get(node.rack).unwrap_or(self.wanted_on(node))),
            Locality::OffSwitch => None,
        }
    }

    #[inline]
    pub fn locality_on(&self, node: &NodeInfo) -> Locality {
        if self.wanted_on(node) > 0 { Locality::Node } else { self.remote_locality_on(node) }
    }

    /// Returns the locality of a node on which no task is wanted.
    #[inline]
    pub fn remote_locality_on(&self, node: &NodeInfo) -> Locality {
        if self.racks.get(node.rack) > Some(0) { Locality::Rack } else { Locality::OffSwitch }
    }

    pub(crate) fn to_ask(&self, app: AppId, counts: Vec<(Location, u32)>) -> Ask {
        let Self { priority, role, size, widest, .. } = *self;
        Ask { app, priority, role, size, widest, counts }
    }

    pub fn counts(&self) -> impl Iterator<Item = (Location, u32)> {
        let nodes = self.nodes.entries.iter().filter(|entry| entry.1 > 0);
        let nodes = nodes.map(|&(node, count)| (Location::Node(node), count));
        let racks = self.racks.entries.iter().map(|&(rack, count)| (Location::Rack(rack), count));
        nodes.chain(racks).chain([(Location::Anywhere, self.wanted)])
    }

    pub(crate) fn update(&mut self, ask: &Ask) {
        self.role = ask.role;
        self.size = ask.size;
        self.widest = ask.widest;
        self.unseen = 0;
        let counts = || ask.counts.iter().copied();
        self.nodes.replace(counts().filter_map(|(at, count)| match at {
            Location::Node(node) => Some((node, count)),
            _ => None,
        }));
        self.racks.replace(counts().filter_map(|(at, count)| match at {
            Location::Rack(rack) => Some((rack, count)),
            _ => None,
        }));
        // A rack's zero would cap its nodes. A node's zero only takes room, so those go in batches.
        self.racks.drop_zeros_beyond(0);
        self.nodes.drop_zeros_beyond(self.nodes.named / 2);
        if let Some((_, total)) = counts().rfind(|&(at, _)| at == Location::Anywhere) {
            self.wanted = total;
        }
    }

    /// As in YARN, a grant counts against its own locality level and every wider one.
    pub(crate) fn take(&mut self, node: &NodeInfo, locality: Locality) {
        self.proposed += 1;
        self.unseen = self.unseen.saturating_add(1);
        self.adjust(node, locality, |count| count.saturating_sub(1));
    }

    pub(crate) fn give_back(&mut self, node: &NodeInfo, locality: Locality) {
        self.proposed -= 1;
        self.unseen = self.unseen.saturating_sub(1);
        self.adjust(node, locality, |count| count.saturating_add(1));
    }

    pub(crate) fn confirm(&mut self) {
        self.wanted = self.wanted.saturating_sub(1);
        self.proposed -= 1;
    }

    pub(crate) fn cancel(&mut self) {
        self.wanted = 0;
    }

    fn adjust(&mut self, node: &NodeInfo, locality: Locality, step: impl Fn(u32) -> u32) {
        if locality == Locality::Node {
            self.nodes.change(node.id, &step);
        }
        if locality <= Locality::Rack {
            self.racks.change(node.rack, &step);
        }
    }
}

/// Container counts, sorted by node or rack. A count that grants have brought to zero stays at least until the
/// application next updates the ask.
#[derive(Debug, Clone, PartialEq)]
struct LocationCounts<K> {
    entries: Vec<(K, u32)>,
    zeros: usize,
    /// So many counts were above zero after the last update.
    named: usize,
}

impl<K: Copy + Ord> LocationCounts<K> {
    fn new() -> Self {
        Self { entries: Vec::new(), zeros: 0, named: 0 }
    }

    fn find(&self, key: K) -> Option<usize> {
        self.entries.binary_search_by_key(&key, |entry| entry.0).ok()
    }

    fn get(&self, key: K) -> Option<u32> {
        self.find(key).map(|at| self.entries[at].1)
    }

    fn change(&mut self, key: K, step: impl Fn(u32) -> u32) {
        if let Some(at) = self.find(key) {
            self.set(at, step(self.entries[at].1));
        }
    }

    fn set(&mut self, at: usize, count: u32) {
        let before = std::mem::replace(&mut self.entries[at].1, count);
        self.zeros = self.zeros + usize::from(count == 0) - usize::from(before == 0);
    }

    fn replace(&mut self, counts: impl Iterator<Item = (K, u32)>) {
        let mut new = Vec::new();
        for (key, count) in counts {
            match self.find(key) {
                Some(at) => self.set(at, count),
                None if count == 0 && new.is_empty() => {}
                None => new.push((key, count)),
            }
        }
        if !new.is_empty() {
            // If a location is listed twice, the later count wins.
            self.entries.extend(new.into_iter().rev());
            self.entries.sort_by_key(|entry| entry.0);
            self.entries.dedup_by_key(|entry| entry.0);
            self.zeros = self.entries.iter().filter(|entry| entry.1 == 0).count();
        }
        self.named = self.entries.len() - self.zeros;
    }

    fn drop_zeros_beyond(&mut self, most: usize) {
        if self.zeros > most {
            self.entries.retain(|entry| entry.1 > 0);
            self.zeros = 0;
        }
    }
}
