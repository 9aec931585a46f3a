//! Finds, reads and stores job history. [`Sources`] are any mix of log files, folders, datasets and
//! servers. They can be read into memory, ingested into a Parquet dataset, or followed by a
//! [`Watcher`]. [`sample`] is the built-in history.
//!
//! This is the only crate that knows polars.

mod dataset;
mod discovery;
mod ingest;
mod input;
mod merge;
mod parquet;
mod pipeline;
mod reading;
pub mod sample;
mod sources;
mod watch;

pub use dataset::{DatasetError, Ingested, Writer, is_in_dataset};
pub use input::{FileReport, FileStatus};
pub use sources::Sources;
pub use watch::Watcher;
