//! How long a job would take with more or fewer containers, by replaying its logged tasks.
//!
//! [`TaskGraph::of`] works out from a trace what each stage waited for. [`TaskGraph::seconds_on`] then runs
//! the tasks on a number of slots, and a [`TaskQueue`] hands them out to a simulator whose slots come and go.
//! Readers build a trace with [`summarise`] and [`BusySlots`].

mod busy;
mod graph;
mod queue;
mod replay;
mod tally;

pub use busy::BusySlots;
pub use graph::{GraphStage, TaskGraph};
pub use queue::{Task, TaskQueue};
pub use replay::NEGLIGIBLE_GAIN;
pub use tally::{LoggedTask, cover_failures, shrink_to_budget, summarise, trace_of};
