//! Reads one input into jobs. An archive is one input, whose report covers all the files in it.

use std::sync::Arc;

use yarnwise_domain::Job;
use yarnwise_logs::{Content, Notes};

use crate::dataset::{self, Dataset};
use crate::input::{Input, Origin};
use crate::{FileReport, FileStatus, Sources, discovery};

const DEEPEST_ARCHIVE: usize = 3;

impl Input {
    pub fn read(self, sources: &Sources, accept: &mut dyn FnMut(Job)) -> FileReport {
        self.read_at(0, sources, accept)
    }

    /// `depth` is the number of archives that it lies in.
    fn read_at(self, depth: usize, sources: &Sources, accept: &mut dyn FnMut(Job)) -> FileReport {
        let mut has_jobs = false;
        let content = self.origin.read(depth, sources, &mut |job| {
            has_jobs = true;
            if sources.window.holds(&job) {
                accept(job);
            }
        });
        let (mut verdict, mut notes) = match content {
            Ok(notes) => (FileStatus::Read, notes),
            Err(FileStatus::Failed(cause)) => {
                (FileStatus::Read, Notes { faults: vec![cause], may_improve: true, ..Notes::default() })
            }
            Err(verdict) => (verdict, Notes::default()),
        };
        if !has_jobs && !notes.faults.is_empty() {
            verdict = FileStatus::Failed(notes.faults.remove(0));
        }
        FileReport { name: self.name, files: self.files, verdict, notes, stamp: self.stamp }
    }
}

impl Origin {
    fn read(self, depth: usize, sources: &Sources, accept: &mut dyn FnMut(Job)) -> Result<Notes, FileStatus> {
        let mut notes = Notes::default();
        match self {
            Self::Log { files, parts, .. } => {
                match yarnwise_logs::read(&*files, &parts, &sources.table, accept) {
                    Ok(Content::Jobs(own)) => notes = own,
                    Ok(Content::Parquet(bytes)) => {
                        notes = dataset::read_table(bytes, &parts[0], &sources.table, accept)?
                    }
                    Ok(Content::Archive(..)) if depth == DEEPEST_ARCHIVE => {
                        return Err(FileStatus::Failed(format!(
                            "it is an archive within {DEEPEST_ARCHIVE} others, which is the limit"
                        )));
                    }
                    Ok(Content::Archive(archive, own)) => {
                        return read_all(
                            discovery::inputs_in(Arc::new(archive)),
                            own,
                            depth + 1,
                            sources,
                            accept,
                        );
                    }
                    Ok(Content::Separate) => {
                        let inputs = parts.into_iter().map(|path| Input {
                            name: path.file_name().unwrap_or_default().display().to_string(),
                            files: 1,
                            stamp: None,
                            origin: Origin::Log {
                                files: files.clone(),
                                parts: vec![path],
                                is_in_progress: false,
                            },
                        });
                        return read_all(inputs, notes, depth, sources, accept);
                    }
                    Err(cause) => return Err(cause.into()),
                }
            }
            Self::Dataset { files, folder } => {
                let dataset =
                    Dataset::open(files, &folder).map_err(|cause| FileStatus::Failed(cause.to_string()))?;
                for part in dataset.parts() {
                    match dataset.read_part(part) {
                        Ok(jobs) => {
                            for job in jobs {
                                accept(job);
                            }
                        }
                        Err(cause) => {
                            notes.faults.push(cause.to_string());
                            notes.may_improve = true;
                        }
                    }
                }
            }
            Self::HistoryServer { server, id, .. } => accept(server.job(&id)?),
            Self::Listed(job) => accept(*job),
            Self::Settled(verdict) => return Err(verdict),
        }
        Ok(notes)
    }
}

/// Reads the inputs in turn, and joins their notes. They count as skipped only if none is history.
fn read_all(
    inputs: impl Iterator<Item = Input>,
    mut notes: Notes,
    depth: usize,
    sources: &Sources,
    accept: &mut dyn FnMut(Job),
) -> Result<Notes, FileStatus> {
    let mut has_history = false;
    let mut skipped = Vec::new();
    for input in inputs {
        let FileReport { name, verdict, notes: own, .. } = input.read_at(depth, sources, accept);
        has_history |= verdict == FileStatus::Read;
        match verdict {
            FileStatus::Failed(cause) => notes.fault(format!("{name}: {cause}")),
            FileStatus::Skipped(reason) if skipped.iter().all(|&(_, known)| known != reason) => {
                skipped.push((name.clone(), reason))
            }
            _ => {}
        }
        for fault in own.faults {
            notes.fault(format!("{name}: {fault}"));
        }
        for remark in own.remarks {
            notes.remark(remark);
        }
        notes.unlisted_faults += own.unlisted_faults;
        notes.may_improve |= own.may_improve;
    }
    if !has_history && notes.faults.is_empty() {
        return Err(FileStatus::Skipped("none of the files in it is job history"));
    }
    for (name, reason) in skipped {
        notes.remark(format!("skipped {name} in it, and any like it: {reason}"));
    }
    Ok(notes)
}
