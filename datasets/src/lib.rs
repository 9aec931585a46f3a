//! Job history on disk. [`read_history`] takes any mix of log files, folders and datasets, and
//! [`Dataset`] keeps jobs as append-only Parquet parts. [`sample`] is the built-in history,
//! and [`generated`] makes up more for tests and benchmarks. A [`Watcher`] reads what is new in a folder.
//!
//! This is the only crate that knows polars.

mod attempts;
mod dataset;
pub mod generated;
mod history;
mod merge;
mod parquet;
pub mod sample;
mod stages;
mod watch;

pub use dataset::{Dataset, DatasetError, Ingested};
pub use history::{History, Notice, Severity, read_history};
pub use watch::Watcher;
