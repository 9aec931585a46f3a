//! The quota table, told of one run after another.

mod calendar;
mod controls;
mod drift;
mod harness;
mod identity;
mod jvm;
mod kills;
mod steady;
