//! A dataset is a folder of Parquet parts, with a manifest that lists them. A new part has a hidden
//! name until the manifest lists it, so Spark and pandas never read one that an interrupted run has
//! left.

mod attempts;
mod cells;
mod executed_stages;
mod manifest;
mod schema;
mod stages;
mod writer;

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use yarnwise_domain::Job;
use yarnwise_logs::Files;
use yarnwise_storage::{RecordError, WriteError};

pub(crate) use manifest::VERSION;
use manifest::{Manifest, Part};
pub(crate) use stages::read_table;
pub use writer::{Ingested, Writer};

/// Spark and pandas pass over names that start with an underscore or a dot.
pub(crate) const MANIFEST: &str = "_manifest";
const STAGES: &str = "stages";
const TASKS: &str = "tasks";
const EXECUTED_STAGES: &str = "executed_stages";
const TABLES: [&str; 3] = [STAGES, TASKS, EXECUTED_STAGES];

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    #[error("{name}: {cause}")]
    Unreadable { name: String, cause: String },
    #[error("{} is not empty and is not a yarnwise dataset; choose another folder", .0.display())]
    Occupied(PathBuf),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Returns whether a file at this path would be one of a dataset's own, or lie among them.
pub fn is_in_dataset(path: &Path) -> bool {
    let is_dataset = |folder: Option<&Path>| folder.is_some_and(|folder| folder.join(MANIFEST).is_file());
    let is_bookkeeping = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"));
    let table = path.parent().filter(|folder| TABLES.iter().any(|table| folder.ends_with(table)));
    is_bookkeeping && is_dataset(path.parent()) || is_dataset(table.and_then(Path::parent))
}

fn file_name(number: u64) -> String {
    format!("part-{number:05}.parquet")
}

pub(crate) struct Dataset {
    files: Arc<dyn Files>,
    folder: PathBuf,
    manifest: Manifest,
}

impl Dataset {
    pub fn open(files: Arc<dyn Files>, folder: &Path) -> Result<Self, DatasetError> {
        let mut dataset = Self { files, folder: folder.to_owned(), manifest: Manifest::default() };
        let path = folder.join(MANIFEST);
        let bytes = dataset.read(&path).map_err(|cause| dataset.unreadable(&path, cause))?;
        dataset.manifest = Manifest::from_bytes(&bytes).map_err(|cause| dataset.unreadable(&path, cause))?;
        Ok(dataset)
    }

    pub fn parts(&self) -> Range<usize> {
        0..self.manifest.parts.len()
    }

    pub fn read_part(&self, part: usize) -> Result<Vec<Job>, DatasetError> {
        let Part { number, stages, tasks, executed_stages, .. } = self.manifest.parts[part];
        let mut jobs = self.decode(STAGES, number, stages, |bytes| stages::read_part(bytes, |_| true))?;
        if let Some(checksum) = executed_stages {
            self.decode(EXECUTED_STAGES, number, checksum, |bytes| {
                executed_stages::read_into(bytes, &mut jobs)
            })?;
        }
        self.decode(TASKS, number, tasks, |bytes| attempts::read_into(bytes, &mut jobs))?;
        Ok(jobs)
    }

    /// Reads only the columns that identify a part's jobs.
    fn read_outlines(&self, part: usize) -> Result<Vec<Job>, DatasetError> {
        let Part { number, stages, .. } = self.manifest.parts[part];
        self.decode(STAGES, number, stages, |bytes| {
            stages::read_part(bytes, |name| matches!(name, "job_id" | "submit_time" | "framework"))
        })
    }

    fn decode<T>(
        &self,
        table: &str,
        number: u64,
        checksum: u32,
        decode: impl FnOnce(Vec<u8>) -> Result<T, String>,
    ) -> Result<T, DatasetError> {
        let path = self.folder.join(table).join(file_name(number));
        let bytes = self
            .read(&self.hidden(table, number))
            .or_else(|_| self.read(&path))
            .map_err(|cause| self.unreadable(&path, cause))?;
        if crc32fast::hash(&bytes) != checksum {
            return Err(self.unreadable(&path, RecordError::Checksum));
        }
        decode(bytes).map_err(|cause| self.unreadable(&path, cause))
    }

    fn hidden(&self, table: &str, number: u64) -> PathBuf {
        self.folder.join(table).join(format!(".{}", file_name(number)))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.files.open(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn unreadable(&self, path: &Path, cause: impl ToString) -> DatasetError {
        DatasetError::Unreadable { name: self.files.show(path), cause: cause.to_string() }
    }
}
