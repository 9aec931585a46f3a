//! The stub and the policies together.

mod failover;
mod graphs;
mod invariants;
mod jobs;
mod pools;
mod setup;
mod site_rules;
mod systems;
