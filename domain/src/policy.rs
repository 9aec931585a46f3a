//! The conversation between a ResourceManager and a scheduling policy.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{
    AppId, ContainerId, GroupId, Invalid, Limits, NodeId, Outcome, RackId, Resources, Submission, Timestamp,
};

pub trait Policy {
    /// Takes events in order, and appends what it decides.
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError>;
}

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
    Configured(Limits),
    NodeAdded(NodeInfo),
    /// Its containers end with it.
    NodeRemoved(NodeId),
    Submitted {
        app: AppId,
        submission: Arc<Submission>,
    },
    Asked(Ask),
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
}

/// As in YARN, an application asks for counts of containers, never for tasks.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub app: AppId,
    /// Names the ask within its application. The lower number is served first.
    pub priority: u32,
    pub role: Role,
    pub size: Resources,
    /// Each count replaces the earlier one for that location. `Anywhere` is the total.
    pub counts: Vec<(Location, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
