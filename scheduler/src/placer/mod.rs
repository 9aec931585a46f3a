//! Placement. Each file uses only those listed before it.
//!
//! - `tuning` has every constant, and `systems` the switches.
//! - `executors`, `progress`, `node_index`, `order`, `type_shares`, `wait_list`, `watch_list` and `apps`
//!   hold what is known, and `view` joins them.
//! - `rule` is what a system implements, and `rules` has the systems and the one list of them.
//! - `state` keeps the wait list true, and commits placements.
//! - `planners` start gangs, reserve room, and scale stages and the cluster.
//! - `round` answers a heartbeat, with `node_search`. `sizer` consults the learner.
//! - `scheduler` takes the events, and `explain` says why a job waits.

mod apps;
mod delay;
mod executors;
mod explain;
mod node_index;
mod node_search;
mod order;
mod planners;
mod progress;
mod round;
mod rule;
mod rules;
mod scheduler;
mod sizer;
mod starvation;
mod state;
mod systems;
mod tuning;
mod type_shares;
mod view;
mod wait_list;
mod wait_reason;
mod watch_list;

pub use explain::Standing;
pub use scheduler::{ClusterCounts, Scheduler};
pub use systems::{System, Systems};
