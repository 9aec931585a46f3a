//! The vocabulary that every other crate shares.
//!
//! A job is a [`Submission`], which is all that a prediction may see, and later an [`Outcome`].
//! Its stages form a [`StageGraph`], and each runs in a [`ContainerGroup`].
//! A ResourceManager tells a [`Policy`] about [`Event`]s and carries out its [`Decision`]s.

mod bitstream;
mod blocks;
mod bounds;
mod config;
mod container_group;
mod digest;
mod graph;
mod history;
mod ids;
mod job_graph;
mod load;
mod mean;
mod node;
mod outcome;
mod own_features;
mod policy;
mod queue_paths;
mod queues;
mod refusal;
mod resources;
mod scheduler_rules;
mod share;
mod site;
mod stage;
mod submission;
mod task_times;
mod time;
mod topological;
mod trace;
mod zone;

pub use bitstream::Bitstream;
pub use blocks::{BlockRequest, Replicas};
pub use bounds::{Invalid, MAX_FPGAS, MAX_MEMORY_MB};
pub use config::{Config, Network, Spare};
pub use container_group::{ContainerGroup, GroupKind};
pub use digest::digest;
pub use graph::{ByPhase, GraphError, Phase, StageGraph};
pub use history::{Attempt, AttemptEnd, Job};
pub use ids::{AppId, ContainerId, NodeId, ProposalId, RackId};
pub use job_graph::JobGraph;
pub use load::{Load, Worker};
pub use mean::Mean;
pub use node::NodeInfo;
pub use outcome::{Outcome, PoolUse, Shortage, StageOutcome, Status};
pub use own_features::{FeatureValue, MAX_OWN_FEATURES, OwnFeatures};
pub use policy::{
    Ask, Decision, Event, Exit, Locality, Location, Placement, Policy, PolicyError, Proposal, Role,
};
pub use queue_paths::QueuePaths;
pub use queues::{QueueRule, QueueRules, full_queue, is_under_queue, queue_name, queue_steps};
pub use refusal::{Explanation, Refusal};
pub use resources::{Limits, MB_SECONDS_PER_GB_HOUR, Resources};
pub use scheduler_rules::{
    Preemption, QueueOrdering, QueueSettings, SchedulerKind, SchedulerRules, Starvation, UserLimit,
};
pub use share::Share;
pub use site::Site;
pub use stage::StageRequest;
pub use submission::{Framework, JobKey, Submission, Unfinished, application_of_dag, job_serial};
pub use task_times::{TaskBatch, TaskTimes};
pub use time::Timestamp;
pub use trace::{ExecutedStage, Trace};
pub use zone::{TimeOfDay, Zone};
