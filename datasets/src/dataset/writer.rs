//! Adds jobs to a dataset. A dataset has one record of each job, so a part is rewritten when more is
//! learned of its jobs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{Job, JobKey};
use yarnwise_logs::LocalFiles;
use yarnwise_storage::{WriteError, replace_file};

use super::{
    Dataset, DatasetError, EXECUTED_STAGES, MANIFEST, Manifest, Part, STAGES, TABLES, TASKS, VERSION,
    attempts, executed_stages, file_name, stages,
};
use crate::merge::{keys, merge, merge_records};

const LOCK: &str = "_lock";

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Ingested {
    pub added: usize,
    /// The number of stored jobs that a later record changed.
    pub updated: usize,
    pub already_there: usize,
    /// The number of added jobs that had not finished. They are replaced when their logs are whole.
    pub incomplete: usize,
}

pub struct Writer {
    dataset: Dataset,
    /// Each job's part, and its index within that part.
    positions: FxHashMap<JobKey, (u32, u32)>,
    last_number: u64,
    is_changed: bool,
    ingested: Ingested,
    _lock: File,
}

impl Writer {
    /// Waits for any other writer, and creates the dataset if need be.
    pub fn open(folder: &Path) -> Result<Self, DatasetError> {
        let lock = lock(folder)?;
        if !folder.join(MANIFEST).exists() {
            write_manifest(folder, &Manifest::default())?;
        }
        let dataset = Dataset::open(Arc::new(LocalFiles), folder)?;
        let last_number = dataset.manifest.parts.iter().map(|part| part.number).max().unwrap_or(0);
        let mut writer = Self {
            dataset,
            positions: FxHashMap::default(),
            last_number,
            is_changed: false,
            ingested: Ingested::default(),
            _lock: lock,
        };
        writer.tidy()?;
        for part in writer.dataset.parts() {
            if writer.dataset.manifest.parts[part].version < VERSION {
                writer.migrate(part)?;
            } else {
                writer.index(part, &writer.dataset.read_outlines(part)?);
            }
        }
        Ok(writer)
    }

    /// Writes the records, which become visible at the next commit.
    pub fn add(&mut self, records: Vec<Job>) -> Result<(), DatasetError> {
        let mut new = Vec::new();
        let mut known = BTreeMap::<u32, Vec<(u32, Job)>>::new();
        for job in merge_records(records) {
            match keys(&job).iter().find_map(|key| self.positions.get(key)) {
                Some(&(part, position)) => known.entry(part).or_default().push((position, job)),
                None => new.push(job),
            }
        }
        for (part, records) in known {
            self.update(part as usize, records)?;
        }
        self.ingested.added += new.len();
        self.ingested.incomplete += new.iter().filter(|job| !job.is_complete()).count();
        if !new.is_empty() {
            let part = self.store(self.dataset.parts().end, &new)?;
            self.dataset.manifest.parts.push(part);
        }
        Ok(())
    }

    /// Returns what it has done since it was opened.
    pub fn commit(&mut self) -> Result<Ingested, DatasetError> {
        if std::mem::take(&mut self.is_changed) {
            write_manifest(&self.dataset.folder, &self.dataset.manifest)?;
            self.tidy()?;
        }
        Ok(self.ingested)
    }

    /// Writes an older part anew, since pandas and Spark expect all parts to have the same columns.
    fn migrate(&mut self, part: usize) -> Result<(), DatasetError> {
        let jobs = self.dataset.read_part(part)?;
        self.dataset.manifest.parts[part] = self.store(part, &jobs)?;
        Ok(())
    }

    fn update(&mut self, part: usize, records: Vec<(u32, Job)>) -> Result<(), DatasetError> {
        let mut jobs = self.dataset.read_part(part)?;
        let before = self.ingested.updated;
        for (position, record) in records {
            let Some(job) = jobs.get_mut(position as usize) else { continue };
            let stored = job.clone();
            merge(job, record);
            if *job == stored {
                self.ingested.already_there += 1;
            } else {
                self.ingested.updated += 1;
            }
        }
        if self.ingested.updated > before {
            self.dataset.manifest.parts[part] = self.store(part, &jobs)?;
        }
        Ok(())
    }

    fn index(&mut self, part: usize, jobs: &[Job]) {
        self.positions.extend(
            jobs.iter()
                .zip(0..)
                .flat_map(|(job, position)| keys(job).map(|key| (key, (part as u32, position)))),
        );
    }

    fn store(&mut self, part: usize, jobs: &[Job]) -> Result<Part, WriteError> {
        self.index(part, jobs);
        self.last_number += 1;
        self.is_changed = true;
        let store = |table: &str, encoded: io::Result<Vec<u8>>| {
            let path = self.dataset.hidden(table, self.last_number);
            let prepared = fs::create_dir_all(self.dataset.folder.join(table)).and(encoded);
            let bytes = prepared.map_err(|cause| WriteError { path: path.clone(), cause })?;
            replace_file(&path, |out| out.write_all(&bytes)).map(|()| crc32fast::hash(&bytes))
        };
        Ok(Part {
            number: self.last_number,
            version: VERSION,
            tasks: store(TASKS, attempts::encode(jobs))?,
            executed_stages: Some(store(EXECUTED_STAGES, executed_stages::encode(jobs))?),
            stages: store(STAGES, stages::encode(jobs))?,
        })
    }

    /// Removes the parts that the manifest lacks, and then reveals those that it has.
    fn tidy(&self) -> Result<(), WriteError> {
        let listed: FxHashSet<String> =
            self.dataset.manifest.parts.iter().map(|part| file_name(part.number)).collect();
        let folders = TABLES.map(|table| self.dataset.folder.join(table));
        for folder in folders.iter().filter(|folder| folder.exists()) {
            let tidy = || -> io::Result<()> {
                let names =
                    fs::read_dir(folder)?.filter_map(|file| file.ok()?.file_name().into_string().ok());
                let (kept, stale): (Vec<_>, Vec<_>) = names
                    .filter(|name| is_part(name))
                    .partition(|name| listed.contains(name.trim_start_matches('.')));
                for name in &stale {
                    fs::remove_file(folder.join(name))?;
                }
                for name in &kept {
                    if let Some(visible) = name.strip_prefix('.') {
                        fs::rename(folder.join(name), folder.join(visible))?;
                    }
                }
                Ok(())
            };
            tidy().map_err(|cause| WriteError { path: folder.clone(), cause })?;
            yarnwise_storage::remove_drafts(folder);
        }
        Ok(())
    }
}

fn is_part(name: &str) -> bool {
    let number =
        name.trim_start_matches('.').strip_prefix("part-").and_then(|rest| rest.strip_suffix(".parquet"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn write_manifest(folder: &Path, manifest: &Manifest) -> Result<(), WriteError> {
    replace_file(&folder.join(MANIFEST), |out| manifest.write(out))
}

fn lock(folder: &Path) -> Result<File, DatasetError> {
    let failed = |cause: io::Error| WriteError { path: folder.to_owned(), cause };
    fs::create_dir_all(folder).map_err(failed)?;
    let is_ours = |name: &str| name == LOCK || name.starts_with('.');
    let mut entries = fs::read_dir(folder).map_err(failed)?.flatten();
    let has_other_files = entries.any(|entry| !is_ours(&entry.file_name().to_string_lossy()));
    if has_other_files && !folder.join(MANIFEST).is_file() {
        return Err(DatasetError::Occupied(folder.to_owned()));
    }
    let file = File::create(folder.join(LOCK)).map_err(failed)?;
    file.lock().map_err(failed)?;
    Ok(file)
}
