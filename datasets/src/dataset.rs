//! A folder of Parquet parts. The manifest lists the parts, and is replaced last, so an
//! interrupted run leaves the dataset as it was.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use yarnwise_domain::Job;
use yarnwise_storage::{Header, RecordError, WriteError, read_record, replace_file, write_record};

use crate::{attempts, stages};

const HEADER: Header = Header { format: "yarnwise-dataset", version: 1 };
/// Spark and pandas pass over names that start with an underscore.
pub(crate) const MANIFEST: &str = "_manifest";
const LOCK: &str = "_lock";
const STAGES: &str = "stages";
const TASKS: &str = "tasks";

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{} is not empty and is not a yarnwise dataset; choose another folder", .0.display())]
    Occupied(PathBuf),
    #[error(transparent)]
    Write(#[from] WriteError),
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Manifest {
    parts: Vec<Checksums>,
}

/// CRC-32s of a part's two files, since Parquet's pages have none.
#[derive(Debug, Serialize, Deserialize)]
struct Checksums {
    stages: u32,
    tasks: u32,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ingested {
    pub added: usize,
    pub already_there: usize,
    /// Left out, so that they count once, when their logs are whole.
    pub incomplete: usize,
}

#[derive(Debug)]
pub struct Dataset {
    folder: PathBuf,
    manifest: Manifest,
}

impl Dataset {
    pub(crate) fn is_at(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    pub(crate) fn open(folder: &Path) -> Result<Self, DatasetError> {
        let path = folder.join(MANIFEST);
        let bytes = fs::read(&path).map_err(|cause| unreadable(&path, cause))?;
        let manifest: Result<_, RecordError> = HEADER.strip(&bytes).and_then(read_record);
        Ok(Self { folder: folder.to_owned(), manifest: manifest.map_err(|cause| unreadable(&path, cause))? })
    }

    /// Adds the finished jobs that the dataset lacks, creating it if need be.
    pub fn ingest(folder: &Path, jobs: &[Job]) -> Result<Ingested, DatasetError> {
        let _lock = lock(folder)?;
        if !Self::is_at(folder) {
            Self { folder: folder.to_owned(), manifest: Manifest::default() }.commit()?;
        }
        let mut dataset = Self::open(folder)?;
        let mut known = FxHashSet::default();
        for part in dataset.parts() {
            known.extend(dataset.read_stages(part)?.iter().map(|job| job.submission.key()));
        }
        let complete: Vec<&Job> = jobs.iter().filter(|job| job.is_complete()).collect();
        let new: Vec<&Job> =
            complete.iter().copied().filter(|job| known.insert(job.submission.key())).collect();
        if !new.is_empty() {
            dataset.append(&new)?;
        }
        Ok(Ingested {
            added: new.len(),
            already_there: complete.len() - new.len(),
            incomplete: jobs.len() - complete.len(),
        })
    }

    pub(crate) fn parts(&self) -> Range<usize> {
        0..self.manifest.parts.len()
    }

    pub(crate) fn read_part(&self, part: usize) -> Result<Vec<Job>, DatasetError> {
        let (mut jobs, path) = (self.read_stages(part)?, self.path(TASKS, part));
        let bytes = read_checked(&path, self.manifest.parts[part].tasks)?;
        attempts::read_into(bytes, &mut jobs).map_err(|cause| unreadable(&path, cause))?;
        Ok(jobs)
    }

    fn read_stages(&self, part: usize) -> Result<Vec<Job>, DatasetError> {
        let path = self.path(STAGES, part);
        let bytes = read_checked(&path, self.manifest.parts[part].stages)?;
        let reading = stages::read_part(bytes).map_err(|cause| unreadable(&path, cause))?;
        reading.faults.first().map_or(Ok(()), |fault| Err(unreadable(&path, fault)))?;
        Ok(reading.jobs)
    }

    fn append(&mut self, jobs: &[&Job]) -> Result<(), WriteError> {
        let store = |table: &str, encoded: io::Result<Vec<u8>>| {
            let path = self.path(table, self.manifest.parts.len());
            let prepared = fs::create_dir_all(self.folder.join(table)).and(encoded);
            let bytes = prepared.map_err(|cause| WriteError { path: path.clone(), cause })?;
            replace_file(&path, |out| out.write_all(&bytes)).map(|()| crc32fast::hash(&bytes))
        };
        let checksums = Checksums {
            tasks: store(TASKS, attempts::encode(jobs))?,
            stages: store(STAGES, stages::encode(jobs))?,
        };
        self.manifest.parts.push(checksums);
        self.commit()
    }

    fn commit(&self) -> Result<(), WriteError> {
        replace_file(&self.folder.join(MANIFEST), |out| {
            HEADER.write(out)?;
            write_record(out, &self.manifest)
        })
    }

    fn path(&self, table: &str, part: usize) -> PathBuf {
        self.folder.join(table).join(format!("part-{:05}.parquet", part + 1))
    }
}

fn read_checked(path: &Path, checksum: u32) -> Result<Vec<u8>, DatasetError> {
    let bytes = fs::read(path).map_err(|cause| unreadable(path, cause))?;
    if crc32fast::hash(&bytes) == checksum { Ok(bytes) } else { Err(unreadable(path, RecordError::Checksum)) }
}

/// Waits for any other writer.
fn lock(folder: &Path) -> Result<File, DatasetError> {
    let failed = |cause: io::Error| WriteError { path: folder.to_owned(), cause };
    fs::create_dir_all(folder).map_err(failed)?;
    let is_ours = |name: &str| name == LOCK || name.starts_with('.');
    let mut entries = fs::read_dir(folder).map_err(failed)?.flatten();
    if entries.any(|entry| !is_ours(&entry.file_name().to_string_lossy())) && !Dataset::is_at(folder) {
        return Err(DatasetError::Occupied(folder.to_owned()));
    }
    let file = File::create(folder.join(LOCK)).map_err(failed)?;
    file.lock().map_err(failed)?;
    Ok(file)
}

fn unreadable(path: &Path, cause: impl ToString) -> DatasetError {
    DatasetError::Unreadable { path: path.to_owned(), cause: cause.to_string() }
}
