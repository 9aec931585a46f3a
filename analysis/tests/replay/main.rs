//! The stub and the policies together.

mod invariants;
mod jobs;
mod setup;
mod systems;
