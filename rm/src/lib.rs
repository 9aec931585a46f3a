//! The ResourceManager stub: a discrete-event YARN cluster that drives any `Policy`.
//!
//! Build a [`Workload`] for a [`Cluster`], and [`replay`] it. Only the stub knows how long tasks
//! take and what they need; the policy hears what a real ResourceManager could tell it. [`Stock`]
//! has YARN's own schedulers.

mod cluster;
mod replay;
mod simulation;
mod stock;
mod workload;

pub use cluster::{Cluster, ClusterError};
pub use replay::{AttemptOutcome, AttemptRecord, Fate, JobRecord, Replay, Usage};
pub use simulation::{ReplayOptions, replay};
pub use stock::{Stock, StockKind};
pub use workload::{Gaps, Workload};
