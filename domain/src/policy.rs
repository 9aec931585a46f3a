//! The conversation between a ResourceManager and a scheduling policy.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{
    AppId, Config, ContainerId, Explanation, GroupId, Invalid, NodeId, Outcome, RackId, Resources,
    Submission, Timestamp, bounds,
};

pub trait Policy {
    /// Takes events in order, and appends what it decides.
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError>;

    /// Where to store each block of an accelerated job's input. Empty leaves that to HDFS.
    fn place_blocks(&mut self, _: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        Ok(Vec::new())
    }

    /// So many heartbeats could place nothing and were not sent. Delay scheduling still counts them.
    fn skip_heartbeats(&mut self, _count: u64) {}

    /// Under YARN's default calculator, only memory fills a node.
    fn counts_vcores(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockRequest {
    pub bitstream: String,
    pub blocks: u32,
    pub replicas: u32,
}

impl BlockRequest {
    pub const MAX_BLOCKS: u32 = 100_000;

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::number("blocks", Some(self.blocks), Self::MAX_BLOCKS.into())?;
        bounds::number("replicas", Some(self.replicas), 16.0)
    }
}

pub type Replicas = SmallVec<[NodeId; 3]>;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The event contradicts earlier ones.
    #[error("{0}")]
    Contradiction(String),
    /// The policy could not answer: a lost connection, or a full disk.
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Configured(Box<Config>),
    NodeAdded(NodeInfo),
    /// It takes no more containers.
    NodeDraining(NodeId),
    /// Its containers end with it.
    NodeRemoved(NodeId),
    Submitted {
        app: AppId,
        submission: Arc<Submission>,
    },
    Asked(Ask),
    /// The nodes that an application will not use, in place of any named before.
    Blacklisted {
        app: AppId,
        nodes: Vec<NodeId>,
    },
    Loaded(Box<Load>),
    Heartbeat(NodeId),
    /// The group's placements became these containers, in order.
    Confirmed {
        group: GroupId,
        containers: SmallVec<[ContainerId; 1]>,
    },
    Rejected(GroupId),
    /// A container that this policy did not place, such as one from before a reconnection.
    Running {
        container: ContainerId,
        placement: Placement,
    },
    /// The size that a container now has. It answers every [`Decision::Resize`], done or not.
    Resized {
        container: ContainerId,
        size: Resources,
    },
    Ended {
        container: ContainerId,
        exit: Exit,
    },
    /// Frees all that the application holds.
    Finished {
        app: AppId,
        outcome: Option<Box<Outcome>>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// The container size for a stage: at submission, and again after a memory kill.
    Size {
        app: AppId,
        stage: u32,
        size: Resources,
    },
    Place(Group),
    /// The application can never run, and will get nothing more.
    Refuse {
        app: AppId,
        reason: Box<Explanation>,
    },
    /// End it now. It had borrowed room that was reserved for another.
    Preempt(ContainerId),
    /// How many containers an elastic stage should have, less any that are being released.
    Scale {
        app: AppId,
        stage: u32,
        containers: u32,
    },
    Resize {
        container: ContainerId,
        size: Resources,
    },
    /// End an elastic stage's container once it has finished what it is doing.
    Release(ContainerId),
    /// Start so many spare nodes.
    AddNodes(u32),
    /// Stop a spare node once it is empty.
    Drain(NodeId),
}

/// Placements that the ResourceManager confirms or rejects as one. Until then their room is held.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub id: GroupId,
    pub placements: SmallVec<[Placement; 1]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    pub app: AppId,
    pub priority: u32,
    pub role: Role,
    pub node: NodeId,
    pub size: Resources,
    /// The level of the ask that this serves.
    pub locality: Locality,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NodeInfo {
    pub id: NodeId,
    pub rack: RackId,
    pub capacity: Resources,
    /// Of its cores and of its disks, where an ordinary node's is 1.
    pub speed: f64,
    pub disk_speed: f64,
    /// To load a bitstream into one of its FPGAs.
    pub reprogram_seconds: f64,
    pub is_spare: bool,
}

impl NodeInfo {
    pub const DEFAULT_REPROGRAM_SECONDS: f64 = 8.0;

    pub fn ordinary(id: NodeId, rack: RackId, capacity: Resources) -> Self {
        let reprogram_seconds = Self::DEFAULT_REPROGRAM_SECONDS;
        Self { id, rack, capacity, speed: 1.0, disk_speed: 1.0, reprogram_seconds, is_spare: false }
    }

    /// How many times as long a task takes here, if it computes for this part of its time.
    pub fn slowdown(&self, computing: f64) -> f64 {
        computing / self.speed + (1.0 - computing) / self.disk_speed
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        bounds::number("fpgas", Some(self.capacity.fpgas() as f64), bounds::MAX_FPGAS.into())?;
        bounds::number("reprogram_seconds", Some(self.reprogram_seconds), bounds::MAX_SECONDS)?;
        let speeds = [("speed", self.speed), ("disk_speed", self.disk_speed)];
        match speeds.into_iter().find(|(_, speed)| !(0.001..=1000.0).contains(speed)) {
            Some((field, speed)) => Err(Invalid::new(field, format!("is {speed}, outside 0.001 to 1000"))),
            None => Ok(()),
        }
    }
}

/// What an elastic stage's master sees of its work.
#[derive(Debug, Clone, PartialEq)]
pub struct Load {
    pub app: AppId,
    pub stage: u32,
    /// Tasks that should have started, and have not.
    pub backlog: u32,
    pub running: u32,
    /// For a stream.
    pub arrivals_per_s: Option<f64>,
    pub task_seconds: Option<f64>,
    pub workers: Vec<Worker>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Worker {
    pub container: ContainerId,
    pub holds_state: bool,
}

impl Load {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        bounds::number("arrivals_per_s", self.arrivals_per_s, bounds::MAX_TASKS)?;
        bounds::number("task_seconds", self.task_seconds, bounds::MAX_SECONDS)
    }
}

/// As in YARN, an application asks for counts of containers, never for tasks.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub app: AppId,
    /// Names the ask within its application. YARN serves the lower number first.
    pub priority: u32,
    pub role: Role,
    pub size: Resources,
    /// The widest level that may serve it, which YARN's `relaxLocality` sets.
    pub widest: Locality,
    /// Each count replaces the earlier one for that location. `Anywhere` is the total.
    pub counts: Vec<(Location, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Master,
    /// An index into the submission's stages.
    Stage(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Node(NodeId),
    Rack(RackId),
    Anywhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locality {
    Node,
    Rack,
    OffSwitch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Finished,
    OutOfMemory,
    /// Given back, preempted or lost, which says nothing about the task's needs.
    Released,
}
