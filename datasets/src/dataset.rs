//! A folder of Parquet parts. The manifest counts the parts, and is replaced last, so an
//! interrupted run leaves the dataset as it was.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use yarnwise_domain::Job;
use yarnwise_storage::{Header, RecordError, WriteError, read_record, replace_file, write_record};

use crate::{attempts, stages};

const HEADER: Header = Header { format: "yarnwise-dataset", version: 1 };
/// Spark and pandas pass over names that start with an underscore.
const MANIFEST: &str = "_manifest";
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
    parts: u32,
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

    pub(crate) fn parts(&self) -> impl Iterator<Item = u32> + use<> {
        1..=self.manifest.parts
    }

    pub(crate) fn read_part(&self, part: u32) -> Result<Vec<Job>, DatasetError> {
        let mut jobs = self.read_stages(part)?;
        let path = self.path(TASKS, part);
        attempts::read_into(&path, &mut jobs).map_err(|cause| unreadable(&path, cause))?;
        Ok(jobs)
    }

    fn read_stages(&self, part: u32) -> Result<Vec<Job>, DatasetError> {
        let path = self.path(STAGES, part);
        let reading = stages::read_part(&path).map_err(|cause| unreadable(&path, cause))?;
        reading.faults.first().map_or(Ok(()), |fault| Err(unreadable(&path, fault)))?;
        Ok(reading.jobs)
    }

    fn append(&mut self, jobs: &[&Job]) -> Result<(), WriteError> {
        self.manifest.parts += 1;
        for table in [STAGES, TASKS] {
            let path = self.folder.join(table);
            fs::create_dir_all(&path).map_err(|cause| WriteError { path, cause })?;
        }
        attempts::write(&self.path(TASKS, self.manifest.parts), jobs)?;
        stages::write(&self.path(STAGES, self.manifest.parts), jobs)?;
        self.commit()
    }

    fn commit(&self) -> Result<(), WriteError> {
        replace_file(&self.folder.join(MANIFEST), |out| {
            HEADER.write(out)?;
            write_record(out, &self.manifest)
        })
    }

    fn path(&self, table: &str, part: u32) -> PathBuf {
        self.folder.join(table).join(format!("part-{part:05}.parquet"))
    }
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
