//! Streaming readers for job history, one module a format.
//!
//! [`read_file`] recognises the format and the compression from a file's content. It keeps what
//! it can read, and names what it cannot in [`Reading::faults`]. The [`table`] module defines the
//! job table, for whoever writes one or reads it from another container.

mod jvm;
mod mapreduce;
mod source;
pub mod table;
pub mod tags;

use std::io::{self, Read};
use std::path::Path;

use yarnwise_domain::Job;

pub use jvm::{jvm_megabytes, maximum_heap_mb, tells_of_memory_kill};
use source::Source;

/// The longest line or binary string that a reader accepts.
const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub enum Content {
    Jobs(Reading),
    /// A MapReduce `_conf.xml`, which is read together with its history file.
    JobConfiguration,
    /// The file's bytes, for a reader that knows Parquet.
    Parquet(Vec<u8>),
    /// Not job history, for this reason.
    Other(&'static str),
}

#[derive(Debug, Default)]
pub struct Reading {
    pub jobs: Vec<Job>,
    /// Each names a place in the file, and what was wrong there.
    pub faults: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Malformed(String),
}

pub fn read_file(path: &Path) -> Result<Content, LogError> {
    let source = Source::open(path)?;
    let head = source.head();
    let text = head.trim_ascii_start();
    Ok(if let Some(header) = mapreduce::find_header(head) {
        Content::Jobs(mapreduce::read(source.skip(header.length), header, path)?)
    } else if head.starts_with(b"PAR1") {
        let mut bytes = Vec::new();
        source.skip(0).read_to_end(&mut bytes)?;
        Content::Parquet(bytes)
    } else if text.is_empty() {
        Content::Other("it is empty")
    } else if text.starts_with(b"<") {
        if mapreduce::is_configuration(text) { Content::JobConfiguration } else { Content::Other(UNKNOWN) }
    } else if table::is_json(text) {
        Content::Jobs(table::read_json(source.skip(0))?)
    } else if let Some(delimiter) = table::find_delimiter(text) {
        Content::Jobs(table::read_delimited(source.skip(0), delimiter)?)
    } else {
        Content::Other(UNKNOWN)
    })
}

/// Such a file shows no sign of being cut short.
pub fn is_delimited_table(path: &Path) -> bool {
    Source::open(path).is_ok_and(|source| table::find_delimiter(source.head().trim_ascii_start()).is_some())
}

const UNKNOWN: &str = "it is neither a MapReduce .jhist nor a job table with job_id and submit_time columns";
