//! The interface between a ResourceManager and a scheduling policy: events go in, and decisions come out.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{
    AppId, BlockRequest, Config, ContainerId, Explanation, Invalid, Load, NodeId, NodeInfo, Outcome,
    ProposalId, RackId, Replicas, Resources, Shortage, Submission, Timestamp, bounds,
};

pub trait Policy {
    /// Takes events in order, and appends what it decides.
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError>;

    /// Returns where to store each block of an accelerated job's input. An empty list leaves that to HDFS.
    fn place_blocks(&mut self, _: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        Ok(Vec::new())
    }

    /// So many heartbeats could place nothing and were not sent. Delay scheduling still counts them.
    fn skip_heartbeats(&mut self, _count: u64) {}

    /// Says whether every node has been refused, so that no heartbeat can matter before the next other event.
    fn is_blocked(&self) -> bool {
        false
    }

    /// Under YARN's default calculator, only memory fills a node.
    fn counts_vcores(&self, config: &Config) -> bool {
        config.counts_vcores()
    }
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

impl PolicyError {
    #[cold]
    pub fn in_event(self, index: usize) -> Self {
        match self {
            Self::Invalid(Invalid { field, problem }) => {
                Invalid::new(field, format!("{problem} (events[{index}])")).into()
            }
            Self::Contradiction(cause) => Self::Contradiction(format!("{cause} (events[{index}])")),
            Self::Unavailable(_) => self,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Configured(Box<Config>),
    NodeAdded(NodeInfo),
    /// The node takes no more containers.
    NodeDraining(NodeId),
    /// The node's containers end with it.
    NodeRemoved(NodeId),
    Submitted {
        app: AppId,
        submission: Arc<Submission>,
    },
    /// This replaces `Submitted` for an application that began under another policy.
    Resumed {
        app: AppId,
        submission: Arc<Submission>,
        /// The number of finished tasks in each stage.
        finished: Vec<u32>,
    },
    Asked(Ask),
    /// The nodes that an application will not use, in place of any named before.
    Blacklisted {
        app: AppId,
        nodes: Vec<NodeId>,
    },
    Loaded(Box<Load>),
    Heartbeat(NodeId),
    /// The proposal's placements became these containers, in order.
    Confirmed {
        proposal: ProposalId,
        containers: SmallVec<[ContainerId; 1]>,
    },
    Rejected(ProposalId),
    /// A container is running that this policy did not place, such as one from before a reconnection.
    Running {
        container: ContainerId,
        placement: Placement,
        /// The start time is absent if the container has just started.
        since: Option<Timestamp>,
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
    /// The application has ended, which frees all that it holds.
    Finished {
        app: AppId,
        outcome: Option<Box<Outcome>>,
    },
}

impl Event {
    /// Checks the values that need no knowledge of the cluster. A submission is checked as it is made.
    pub fn validate(&self) -> Result<(), Invalid> {
        match self {
            Self::Configured(config) => config.validate(),
            Self::NodeAdded(node) => node.validate(),
            Self::Asked(ask) => ask
                .counts
                .iter()
                .try_for_each(|count| bounds::number("containers", Some(count.1), bounds::MAX_TASKS)),
            Self::Loaded(load) => load.validate(),
            Self::Running { since, .. } => bounds::time("start_time", *since),
            Self::Resumed { submission, finished, .. } if finished.len() > submission.stages.len() => {
                Err(Invalid::new("finished_tasks", "has more counts than the job has stages"))
            }
            Self::Finished { outcome: Some(outcome), .. } => outcome.validate_values(),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// The container size for a stage: at submission, and again after a memory kill.
    Size {
        app: AppId,
        stage: u32,
        size: Resources,
    },
    Place(Proposal),
    /// The application can never run, and will get nothing more.
    Refuse {
        app: AppId,
        reason: Box<Explanation>,
    },
    /// End this container now, because it borrowed room that was reserved for another.
    Preempt(ContainerId),
    /// The number of containers that an elastic stage should have, less any that are being released.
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
pub struct Proposal {
    pub id: ProposalId,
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

/// As in YARN, an application asks for counts of containers, never for tasks.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub app: AppId,
    /// The priority names the ask within its application. YARN serves the lower number first.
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
    /// The container ran out of memory. The shortage is given if its exit shows it.
    OutOfMemory(Option<Shortage>),
    /// The container was given back, preempted or lost, which says nothing about the task's needs.
    Released,
}
