//! Streaming readers for job history, one module a format.
//!
//! [`read`] recognises the format and the compression from a log's content. It passes on each job
//! that it can read, and names what it cannot in [`Notes::faults`]. The bytes come from any
//! [`Files`]. The [`table`] module defines the job table, for whoever writes one or reads it from
//! another container.

mod archive;
mod files;
mod hosts;
mod json;
mod mapreduce;
mod notes;
mod parts;
mod recognition;
pub mod resource_manager;
mod sls;
mod source;
mod spark;
pub mod table;
mod tez;

use std::io;
use std::path::PathBuf;

use yarnwise_domain::Job;

pub use archive::Archive;
pub use files::{Entry, EntryKind, Files, LocalFiles};
pub use mapreduce::history_server;
pub use notes::Notes;
pub use parts::Part;
use recognition::Format;
pub use recognition::is_delimited_table;
pub use source::Budget;
use source::LogStream;
use table::TableOptions;

/// The longest line, JSON value, string or configuration file that a reader accepts.
const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub enum Content {
    Jobs(Notes),
    /// The file's bytes, for a reader that knows Parquet.
    Parquet(Vec<u8>),
    /// The archive's files are to be found and read in turn.
    Archive(Archive, Notes),
    /// The files were named like parts of one log, but each is to be read by itself.
    Separate,
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Malformed(String),
    /// It is not job history, for this reason.
    #[error("{0}")]
    Foreign(&'static str),
}

/// Reads one log, which is one file or the numbered parts of a rolled Spark log.
pub fn read(
    files: &dyn Files,
    parts: &[PathBuf],
    options: &TableOptions,
    accept: &mut dyn FnMut(Job),
) -> Result<Content, LogError> {
    let Some(path) = parts.first() else { return Err(LogError::Foreign(recognition::EMPTY)) };
    let source = LogStream::open(files, path)?;
    let mut notes = Notes::default();
    match recognition::recognise(source.head(), options) {
        Format::Spark => accept(spark::read(source, files, parts, &mut notes)?),
        Format::Tez => tez::read(source, files, parts, &mut notes, accept)?,
        _ if parts.len() > 1 => return Ok(Content::Separate),
        Format::MapReduce(header) => {
            accept(mapreduce::read(source.skip(header.length), header, files, path, &mut notes)?)
        }
        Format::Rumen => mapreduce::rumen::read(source.skip(0), &mut notes, accept)?,
        Format::Sls => sls::read(source.skip(0), &mut notes, accept)?,
        Format::Applications => resource_manager::read_reply(source.skip(0), &mut notes, accept)?,
        Format::HistoryReply => history_server::read_reply(source.skip(0), &mut notes, accept)?,
        Format::DaemonLog => {
            if resource_manager::read_summaries(source.skip(0), &mut notes, accept) == 0
                && notes.faults.is_empty()
            {
                return Err(LogError::Foreign("it is a log without application summaries"));
            }
        }
        Format::JsonTable => notes = table::read_json(source.skip(0), path, options, accept)?,
        Format::Delimited(layout) => {
            notes = table::read_delimited(
                &source.whole_lines(table::MAX_TABLE_BYTES)?,
                layout,
                path,
                options,
                accept,
            )?
        }
        Format::Parquet => return Ok(Content::Parquet(source.whole(table::MAX_TABLE_BYTES)?)),
        Format::Archive(kind) => {
            let archive = Archive::open(kind, source, files, path, &mut notes)?;
            if !archive.is_workbook() {
                return Ok(Content::Archive(archive, notes));
            }
            notes = table::read_workbook(archive, path, options, accept)?;
        }
        Format::Packed(cause) => return Err(LogError::Malformed(cause.into())),
        Format::Other(reason) => return Err(LogError::Foreign(reason)),
    }
    Ok(Content::Jobs(notes))
}

/// Returns a small file's text, whatever its compression or byte-order mark.
pub fn read_text(path: &std::path::Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&LogStream::open(&LocalFiles, path)?.whole(MAX_RECORD_BYTES)?).into_owned())
}
