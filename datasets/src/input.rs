//! One input (a log, a dataset or a job on a server), and the report on how reading it went.

use std::path::PathBuf;
use std::sync::Arc;

use yarnwise_domain::{Job, Timestamp};
use yarnwise_live::HistoryServer;
use yarnwise_logs::{Files, LogError, Notes};

#[derive(Debug)]
pub struct FileReport {
    pub name: String,
    /// The number of files that it covers, including a history file's configuration and a rolled log's
    /// parts. A dataset counts as one file, and so does a job that a server lists.
    pub files: usize,
    pub verdict: FileStatus,
    pub notes: Notes,
    pub(crate) stamp: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileStatus {
    /// It was read, though its notes may list faults.
    Read,
    /// An earlier `ingest` has read it.
    Unchanged,
    /// It is not job history.
    Skipped(&'static str),
    Failed(String),
}

impl From<LogError> for FileStatus {
    fn from(error: LogError) -> Self {
        if let LogError::Foreign(reason) = error {
            Self::Skipped(reason)
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl FileReport {
    pub fn has_fault(&self) -> bool {
        matches!(self.verdict, FileStatus::Failed(_)) || !self.notes.faults.is_empty()
    }
}

pub(crate) struct Input {
    pub name: String,
    pub files: usize,
    /// A fingerprint that changes when the log does. A pipe has none.
    pub stamp: Option<u64>,
    pub origin: Origin,
}

pub(crate) enum Origin {
    Log {
        files: Arc<dyn Files>,
        parts: Vec<PathBuf>,
        is_in_progress: bool,
    },
    Dataset {
        files: Arc<dyn Files>,
        folder: PathBuf,
    },
    HistoryServer {
        server: Arc<HistoryServer>,
        id: String,
        finish_time: Timestamp,
    },
    /// A job from the ResourceManager's list, which needs no further request.
    Listed(Box<Job>),
    /// There is nothing to read, because the status is already known.
    Settled(FileStatus),
}

impl Input {
    pub fn settled(name: String, verdict: FileStatus) -> Self {
        Self { name, files: 1, stamp: None, origin: Origin::Settled(verdict) }
    }
}
