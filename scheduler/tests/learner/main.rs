//! The quota table, told of one run after another.

mod controls;
mod drift;
mod harness;
mod jvm;
mod kills;
mod steady;
