//! A scheduler's picture of a cluster: its nodes, queues, applications, asks and containers.
//!
//! Every policy keeps a [`Ledger`]. It gives each of the ResourceManager's events to
//! [`Ledger::apply`], and holds room for what it decides with [`Ledger::propose`].

mod asks;
mod devices;
mod grouped_set;
mod ledger;
mod packing;
mod preemption;
mod queue_mapping;
mod queue_tree;
mod slab;
mod users;
mod water_filling;

pub use asks::PendingAsk;
pub use devices::Devices;
pub use grouped_set::{GroupedSet, Visit};
pub use ledger::{App, Container, Gate, Ledger, Node};
pub use packing::{pack, total_size};
pub use preemption::{Preempted, PreemptionMonitor};
pub use queue_mapping::QueueMapping;
pub use queue_tree::{Membership, Queue, QueueId, QueueTree, QueueUsage};
pub use users::{User, UserId};
pub use water_filling::{Claim, water_level};
