//! The stub and the policies together.

mod failover;
mod invariants;
mod jobs;
mod setup;
mod systems;
