//! Job history on disk. [`read_history`] takes any mix of log files, folders and datasets, and
//! [`Dataset`] keeps jobs as append-only Parquet parts. [`sample`] is the built-in history.
//!
//! This is the only crate that knows polars.

mod attempts;
mod dataset;
mod history;
mod merge;
mod parquet;
pub mod sample;
mod stages;

pub use dataset::{Dataset, DatasetError, Ingested};
pub use history::{History, Notice, Severity, read_history};
