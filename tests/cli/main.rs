//! The binary, as its users run it.

mod durability;
mod failover;
mod formats;
mod history;
mod learning;
mod operating;
mod sandbox;
mod scheduling;
mod security;
mod serving;
mod submitting;
