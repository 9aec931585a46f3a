//! Reads whatever a user gives as `LOGS`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use yarnwise_domain::Job;
use yarnwise_logs::table::COLUMNS;
use yarnwise_logs::{Content, Reading, read_file};

use crate::merge::merge_records;
use crate::{Dataset, DatasetError, stages};

#[derive(Debug, Default)]
pub struct History {
    /// Each job once, in order of submission.
    pub jobs: Vec<Job>,
    pub notices: Vec<Notice>,
}

#[derive(Debug)]
pub struct Notice {
    pub severity: Severity,
    pub path: PathBuf,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// The file is not job history.
    Skipped,
    /// Something in the file was passed over, and the rest was read.
    Flawed,
    Unreadable,
}

pub(crate) enum Input {
    File(PathBuf),
    Dataset(PathBuf),
}

impl Input {
    pub fn path(&self) -> &Path {
        let (Self::File(path) | Self::Dataset(path)) = self;
        path
    }
}

/// Never fails as a whole: what cannot be read becomes a [`Notice`].
pub fn read_history(paths: &[PathBuf]) -> History {
    let mut found = History::default();
    let inputs: Vec<Input> = paths.iter().flat_map(|path| find_inputs(path, &mut found)).collect();
    let mut history = read_inputs(&inputs);
    history.notices.splice(..0, found.notices);
    history
}

pub(crate) fn read_inputs(inputs: &[Input]) -> History {
    let mut history = History::default();
    let parts: Vec<History> = inputs.par_iter().map(read_input).collect();
    for mut part in parts {
        if history.jobs.is_empty() {
            // Spares a copy of one large table.
            std::mem::swap(&mut history.jobs, &mut part.jobs);
        }
        history.jobs.append(&mut part.jobs);
        history.notices.append(&mut part.notices);
    }
    history.jobs = merge_records(std::mem::take(&mut history.jobs));
    history.jobs.sort_by_cached_key(|job| job.submission.submit_time);
    history
}

pub(crate) fn find_inputs(root: &Path, history: &mut History) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut entries =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
            // Checksums, drafts and job markers.
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "_SUCCESS")
        });
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                if Dataset::is_at(entry.path()) {
                    inputs.push(Input::Dataset(entry.into_path()));
                    entries.skip_current_dir();
                }
            }
            // A pipe is read only when it is named, since it may never end.
            Ok(entry) if entry.file_type().is_file() || entry.depth() == 0 => {
                inputs.push(Input::File(entry.into_path()))
            }
            Ok(entry) => history.note(Severity::Skipped, entry.path(), "it is not a regular file"),
            Err(error) => {
                let cause = error.io_error().map_or("its links form a loop".to_owned(), ToString::to_string);
                history.note(Severity::Unreadable, error.path().unwrap_or(root), cause);
            }
        }
    }
    inputs
}

fn read_input(input: &Input) -> History {
    let mut history = History::default();
    match input {
        Input::File(path) => match read_file(path) {
            Ok(Content::Jobs(reading)) => history.take(path, reading),
            Ok(Content::Parquet(bytes)) => match stages::read_table(bytes) {
                Ok(reading) => history.take(path, reading),
                Err(cause) => history.note(Severity::Unreadable, path, cause),
            },
            Ok(Content::JobConfiguration) => {}
            Ok(Content::Other(reason)) => history.note(Severity::Skipped, path, reason),
            Err(cause) => history.note(Severity::Unreadable, path, cause),
        },
        Input::Dataset(folder) => {
            let parts = Dataset::open(folder).map_or_else(
                |fault| vec![Err(fault)],
                |dataset| dataset.parts().map(|part| dataset.read_part(part)).collect(),
            );
            for part in parts {
                match part {
                    Ok(mut jobs) => history.jobs.append(&mut jobs),
                    Err(DatasetError::Unreadable { path, cause }) => {
                        history.note(Severity::Unreadable, &path, cause)
                    }
                    Err(other) => history.note(Severity::Unreadable, folder, other),
                }
            }
        }
    }
    history
}

impl History {
    fn take(&mut self, path: &Path, reading: Reading) {
        self.jobs = reading.jobs;
        let partition_keys = path.iter().filter_map(|folder| Some(folder.to_str()?.split_once('=')?.0));
        for key in partition_keys.filter(|key| COLUMNS.iter().any(|column| column.name == *key)) {
            self.note(
                Severity::Flawed,
                path,
                format!("the {key} in a folder's name is not read; make it a column"),
            );
        }
        for fault in reading.faults {
            self.note(Severity::Flawed, path, fault);
        }
    }

    fn note(&mut self, severity: Severity, path: &Path, cause: impl ToString) {
        self.notices.push(Notice { severity, path: path.to_owned(), cause: cause.to_string() });
    }
}
