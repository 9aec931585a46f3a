//! Turns each kind of result into sentences, tables, CSV and JSON.

pub mod advice;
pub mod diagnosis;
pub mod evaluation;
pub mod findings;
pub mod model;
pub mod next_steps;
pub mod predictions;
pub mod ranking;
pub mod server;
pub mod teams;
pub mod whatif;
pub mod words;
