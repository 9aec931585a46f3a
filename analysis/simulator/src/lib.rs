//! The ResourceManager stub: a discrete-event simulation of a YARN cluster that drives any `Policy`.
//!
//! Build a [`Workload`] for a [`Cluster`], and [`replay`] it. Only the simulator knows how long tasks take
//! and what they need; the policy hears what a real ResourceManager could tell it. [`BaselineScheduler`]
//! models YARN's own schedulers, and [`Scenario`] has the built-in workloads. [`Failover`] is a policy that
//! uses a server while it can be reached, and a baseline otherwise.

mod baseline;
mod cluster;
mod failover;
mod followers;
mod partitions;
mod plan;
mod pool_plan;
mod replay;
mod scenarios;
mod series;
mod simulation;
mod variation;
mod workload;

pub use baseline::{BaselineKind, BaselineScheduler};
pub use cluster::{Cluster, ClusterError, FileSummary, MAX_NODES};
pub use failover::{Failover, Link, Opened};
pub use followers::Pipelines;
pub use replay::{AttemptOutcome, AttemptRecord, Fate, JobRecord, Replay, Usage, WorkDone};
pub use scenarios::{Detail, Scenario, generated_history, steady_load};
pub use series::TimeSeries;
pub use simulation::{Disclosure, ReplayOptions, is_run_of, replay};
pub use variation::Move;
pub use workload::{Gaps, Workload};
