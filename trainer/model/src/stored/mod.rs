//! The storage types of a model and its online statistics, in model files and in the server's state.
//!
//! This is the layout of version 2. [`v1`] reads version 1, and migrates it.

mod effects;
mod online_stats;
mod schema;
mod trained;
pub mod v1;
