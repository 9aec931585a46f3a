//! An application master's waiting tasks: what to ask for, and which task gets a container.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use smallvec::SmallVec;
use yarnwise_domain::{Locality, Location, NodeId};

use crate::Cluster;
use crate::workload::StagePlan;

#[derive(Default)]
pub(super) struct Backlog {
    /// Tasks that read no block are only counted, since a table's stage can have millions.
    fresh: Range<u32>,
    retries: VecDeque<u32>,
    /// Tasks that read a block, under each location that would serve them, `Anywhere` included.
    located: BTreeMap<Location, BTreeSet<u32>>,
    /// The locations whose counts the ResourceManager no longer has right.
    stale: BTreeSet<Location>,
}

impl Backlog {
    pub fn new(stage: &StagePlan, cluster: &Cluster) -> Self {
        let mut backlog = Self::default();
        if stage.reads_blocks() {
            (0..stage.tasks).for_each(|task| backlog.add(task, stage, cluster));
        } else {
            backlog.fresh = 0..stage.tasks;
        }
        backlog
    }

    pub fn len(&self) -> u32 {
        (self.fresh.len() + self.retries.len()) as u32 + self.count(Location::Anywhere)
    }

    pub fn add(&mut self, task: u32, stage: &StagePlan, cluster: &Cluster) {
        if stage.task(task).replicas.is_empty() {
            return self.retries.push_back(task);
        }
        for location in locations(task, stage, cluster) {
            self.located.entry(location).or_default().insert(task);
            self.stale.insert(location);
        }
    }

    /// The best task for a container on this node: node-local, else rack-local, else any.
    pub fn take(
        &mut self,
        node: NodeId,
        stage: &StagePlan,
        cluster: &Cluster,
    ) -> Option<(u32, Option<Locality>)> {
        let (here, rack) = (Location::Node(node), Location::Rack(cluster.machine(node).info.rack));
        let first = |location, locality| Some((*self.located.get(&location)?.first()?, Some(locality)));
        let near = first(here, Locality::Node).or_else(|| first(rack, Locality::Rack));
        let far = first(Location::Anywhere, Locality::OffSwitch);
        let unlocated = || Some((self.retries.pop_front().or_else(|| self.fresh.next())?, None));
        let (task, locality) = near.or_else(unlocated).or(far)?;
        if locality.is_some() {
            for location in locations(task, stage, cluster) {
                self.located.get_mut(&location).map(|tasks| tasks.remove(&task));
                self.stale.insert(location);
            }
        }
        if !self.located.is_empty() {
            // The ResourceManager counted the grant against these, whichever task took it.
            self.stale.extend([here, rack]);
        }
        Some((task, locality))
    }

    pub fn has_news(&self) -> bool {
        !self.stale.is_empty()
    }

    /// The total, and every other count that has changed.
    pub fn counts(&mut self) -> Vec<(Location, u32)> {
        let stale =
            std::mem::take(&mut self.stale).into_iter().filter(|&location| location != Location::Anywhere);
        stale
            .map(|location| (location, self.count(location)))
            .chain([(Location::Anywhere, self.len())])
            .collect()
    }

    fn count(&self, location: Location) -> u32 {
        self.located.get(&location).map_or(0, |tasks| tasks.len() as u32)
    }
}

fn locations(task: u32, stage: &StagePlan, cluster: &Cluster) -> SmallVec<[Location; 8]> {
    let replicas = stage.task(task).replicas.iter();
    let near =
        replicas.flat_map(|&node| [Location::Node(node), Location::Rack(cluster.machine(node).info.rack)]);
    near.chain([Location::Anywhere]).collect()
}
