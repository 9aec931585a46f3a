//! The running containers, in a slab. An id is a serial number above the index of a slot, so a lookup
//! needs no hashing, and a new container takes the slot that is still in the cache from the last to end.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;
use yarnwise_domain::{Bitstream, ContainerId, Locality, Placement, Role, Timestamp};

use super::execution::Execution;

const SLOT_BITS: u32 = 28;

pub(super) struct RunningContainer {
    pub placement: Placement,
    pub since: Timestamp,
    pub bitstream: Option<Bitstream>,
    /// Its first task waits so long for its FPGAs to be programmed.
    pub setup_seconds: f64,
    /// It can run so many tasks at once. Only a pool's worker has more than one slot.
    pub slots: u32,
    /// A gang's members end together, so they keep their pace when their node gets crowded.
    pub keeps_pace: bool,
    /// Tez may pass a container on to another stage than the one that it was granted for.
    pub reused_for: Option<u32>,
    pub tasks: SmallVec<[RunningTask; 1]>,
}

#[derive(Clone, Copy)]
pub(super) struct RunningTask {
    pub task: u32,
    pub execution: Execution,
    pub since: Timestamp,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_mb: Option<f64>,
    /// A reduce that waits for the maps has no end yet.
    pub ends_at: Option<Timestamp>,
    /// The crowding that `ends_at` allows for.
    pub stretch: f64,
    pub locality: Option<Locality>,
    /// Its row in the schedule, if that is kept.
    pub attempt: Option<u32>,
}

impl RunningContainer {
    /// Only an application master's container has no stage, and it runs no tasks.
    pub fn stage(&self) -> usize {
        match self.placement.role {
            Role::Stage(stage) => self.reused_for.unwrap_or(stage) as usize,
            Role::Master => unreachable!("an application master's container was given a task"),
        }
    }
}

/// Indexing is for containers that must be running. `get` is for ids from timers and policies.
#[derive(Default)]
pub(super) struct Containers {
    slots: Vec<(ContainerId, Option<RunningContainer>)>,
    vacant: Vec<usize>,
    serial: u64,
}

fn slot(id: ContainerId) -> usize {
    (id.0 & ((1 << SLOT_BITS) - 1)) as usize
}

impl Containers {
    /// Each id is higher than all before it.
    pub fn add(&mut self, container: RunningContainer) -> ContainerId {
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        self.serial += 1;
        let id = ContainerId(self.serial << SLOT_BITS | slot as u64);
        match self.slots.get_mut(slot) {
            Some(vacant) => *vacant = (id, Some(container)),
            None => self.slots.push((id, Some(container))),
        }
        id
    }

    pub fn get(&self, id: ContainerId) -> Option<&RunningContainer> {
        self.slots.get(slot(id)).filter(|entry| entry.0 == id)?.1.as_ref()
    }

    pub fn remove(&mut self, id: ContainerId) -> RunningContainer {
        self.vacant.push(slot(id));
        let (own_id, container) = &mut self.slots[slot(id)];
        container.take_if(|_| *own_id == id).expect("a container ends once")
    }

    /// This searches every container, so it is for rare events. The oldest comes first.
    pub fn matching(&self, is_wanted: impl Fn(&Placement) -> bool) -> Vec<ContainerId> {
        let is_match = |container: &Option<RunningContainer>| {
            container.as_ref().is_some_and(|own| is_wanted(&own.placement))
        };
        let mut found: Vec<ContainerId> =
            self.slots.iter().filter(|entry| is_match(&entry.1)).map(|entry| entry.0).collect();
        found.sort_unstable();
        found
    }
}

impl Index<ContainerId> for Containers {
    type Output = RunningContainer;

    fn index(&self, id: ContainerId) -> &RunningContainer {
        self.get(id).expect("the container is running")
    }
}

impl IndexMut<ContainerId> for Containers {
    fn index_mut(&mut self, id: ContainerId) -> &mut RunningContainer {
        let (own_id, container) = &mut self.slots[slot(id)];
        container.as_mut().filter(|_| *own_id == id).expect("the container is running")
    }
}
