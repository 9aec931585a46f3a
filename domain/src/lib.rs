//! The vocabulary that every other crate shares.
//!
//! A job is a [`Submission`], which is all that a prediction may see, and later an [`Outcome`].
//! A ResourceManager tells a [`Policy`] about [`Event`]s and carries out its [`Decision`]s; a
//! policy keeps its picture of the cluster in a [`Ledger`].

mod asks;
mod bounds;
mod digest;
mod history;
mod ids;
mod ledger;
mod mean;
mod naming;
mod outcome;
mod policy;
mod resources;
mod submission;
mod time;

pub use asks::Demand;
pub use bounds::{Invalid, MAX_MEMORY_MB};
pub use digest::digest;
pub use history::{Attempt, AttemptEnd, Job, Moment, chronology};
pub use ids::{AppId, ContainerId, GroupId, NodeId, RackId};
pub use ledger::{App, Container, Ledger, Node};
pub use mean::Mean;
pub use naming::{is_generic_name, is_session_name, template, without_hive_stage};
pub use outcome::{Outcome, StageOutcome, Status};
pub use policy::{
    Ask, Decision, Event, Exit, Group, Locality, Location, NodeInfo, Placement, Policy, PolicyError, Role,
};
pub use resources::{Limits, Resources};
pub use submission::{Framework, JobKey, StageRequest, Submission};
pub use time::Timestamp;
