//! Ingests logs into a dataset, a batch at a time, and skips those that an earlier run has read.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rustc_hash::FxHashSet;
use yarnwise_domain::{Job, digest};
use yarnwise_logs::{Files, LocalFiles};
use yarnwise_storage::WriteError;

use crate::dataset::{MANIFEST, VERSION};
use crate::input::{Input, Origin};
use crate::pipeline::{Piece, read_in_order, rows};
use crate::{DatasetError, FileReport, FileStatus, Ingested, Sources, Writer};

/// This file holds an eight-byte digest of each log that has been read. If it is lost, the logs are
/// simply read again.
const MARKS: &str = "_read";
const ROWS_IN_A_PART: usize = 100_000;

struct Batch<'a> {
    folder: &'a Path,
    /// The writer is opened only when needed, so that a run without jobs creates no dataset.
    writer: Option<Writer>,
    jobs: Vec<Job>,
    rows: usize,
    marks: Vec<u64>,
}

impl Sources {
    /// An interrupted run keeps the batches that it finished. A strict one keeps all or nothing,
    /// and returns `None` if any log had a fault.
    pub fn ingest(
        &self,
        folder: &Path,
        is_strict: bool,
        hear: &mut dyn FnMut(FileReport),
    ) -> Result<Option<Ingested>, DatasetError> {
        // Another version, or other options, may find more in the same files.
        let reader =
            digest([env!("CARGO_PKG_VERSION"), &format!("{VERSION} {:?} {:?}", self.table, self.window)]);
        let mark =
            |stamp: u64, has_fault: bool| digest([reader, stamp, has_fault.into()].map(u64::to_le_bytes));
        let stored =
            fs::read(folder.join(MARKS)).ok().filter(|_| folder.join(MANIFEST).exists()).unwrap_or_default();
        let marks: FxHashSet<u64> = stored.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let was_read =
            |stamp| marks.contains(&mark(stamp, false)) || !is_strict && marks.contains(&mark(stamp, true));
        let inputs = self.inputs().map(|input| match &input.origin {
            Origin::Dataset { files, folder: found }
                if files.resolve(found) == LocalFiles.resolve(folder) =>
            {
                Input::settled(input.name, FileStatus::Skipped("it is the dataset that is being written"))
            }
            _ if input.stamp.is_some_and(was_read) => {
                Input { origin: Origin::Settled(FileStatus::Unchanged), ..input }
            }
            _ => input,
        });

        let mut batch = Batch { folder, writer: None, jobs: Vec::new(), rows: 0, marks: Vec::new() };
        let mut is_spoiled = false;
        read_in_order(inputs, self, |piece| {
            match piece {
                Piece::Jobs(_) if is_spoiled => {}
                Piece::Jobs(mut jobs) => {
                    for job in &mut jobs {
                        self.table.select_features(job);
                    }
                    batch.rows += jobs.iter().map(rows).sum::<usize>();
                    batch.jobs.append(&mut jobs);
                }
                Piece::End(report) => {
                    is_spoiled |= is_strict && report.has_fault();
                    let is_settled = report.verdict == FileStatus::Read && !report.notes.may_improve;
                    if is_settled && let Some(stamp) = report.stamp {
                        batch.marks.push(mark(stamp, report.has_fault()));
                    }
                    hear(report);
                }
            }
            match (batch.rows >= ROWS_IN_A_PART, is_strict) {
                (false, _) => Ok(()),
                (true, true) => batch.store(),
                (true, false) => batch.commit().map(drop),
            }
        })?;
        if is_spoiled { Ok(None) } else { batch.commit().map(Some) }
    }
}

impl Batch<'_> {
    fn store(&mut self) -> Result<(), DatasetError> {
        if self.writer.is_none() && (!self.jobs.is_empty() || self.folder.join(MANIFEST).exists()) {
            self.writer = Some(Writer::open(self.folder)?);
        }
        self.rows = 0;
        match &mut self.writer {
            Some(writer) => writer.add(std::mem::take(&mut self.jobs)),
            None => Ok(()),
        }
    }

    /// The marks go last, so a log is never marked before its jobs are safe.
    fn commit(&mut self) -> Result<Ingested, DatasetError> {
        self.store()?;
        let Some(writer) = &mut self.writer else { return Ok(Ingested::default()) };
        let ingested = writer.commit()?;
        let path = self.folder.join(MARKS);
        let bytes: Vec<u8> = self.marks.drain(..).flat_map(u64::to_le_bytes).collect();
        let append = |mut file: File| -> std::io::Result<()> {
            // An interrupted run may have left part of a mark at the end.
            let whole_length = file.metadata()?.len() / 8 * 8;
            file.set_len(whole_length)?;
            file.write_all(&bytes)
        };
        File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(append)
            .map_err(|cause| WriteError { path, cause })?;
        Ok(ingested)
    }
}
