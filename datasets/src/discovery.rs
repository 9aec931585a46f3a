//! Finds logs by a lazy, depth-first walk of folders. File names decide which files belong together,
//! and never their format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, iter};

use yarnwise_domain::{Timestamp, digest};
use yarnwise_live::{Server, Window};
use yarnwise_logs::{Entry, EntryKind, Files, LocalFiles, Part};

use crate::FileStatus;
use crate::dataset::MANIFEST;
use crate::input::{Input, Origin};

const DEEPEST_FOLDER: usize = 100;

pub(crate) type Inputs = Box<dyn Iterator<Item = Input> + Send>;

/// Lists the inputs at local paths, or on the server that one URL leads to.
pub(crate) fn inputs(paths: &[PathBuf], server: Option<&Server>, window: Window) -> Inputs {
    let failed = |name: String, cause: String| Input::settled(name, FileStatus::Failed(cause));
    match server {
        None => FolderWalk { files: Arc::new(LocalFiles), ancestors: Vec::new() }.named(paths),
        Some(Server::Files(files, path)) => {
            FolderWalk { files: files.clone(), ancestors: Vec::new() }.named(std::slice::from_ref(path))
        }
        Some(Server::History(server)) => match (server.clone(), server.finished(window)) {
            (server, Ok(jobs)) => Box::new(jobs.into_iter().map(move |(id, finish_time)| {
                listed(
                    server.show(&id),
                    finish_time,
                    Origin::HistoryServer { server: server.clone(), id, finish_time },
                )
            })),
            (server, Err(cause)) => Box::new(iter::once(failed(server.show(""), cause.to_string()))),
        },
        Some(Server::ResourceManager(server)) => {
            let (jobs, faults) = match server.finished(window) {
                Ok((jobs, notes)) => (jobs, notes.faults),
                Err(cause) => (Vec::new(), vec![cause.to_string()]),
            };
            let jobs = jobs.into_iter().map(|job| {
                listed(
                    server.show(&job.submission.job_id),
                    job.outcome.finish_time.unwrap_or_default(),
                    Origin::Listed(Box::new(job)),
                )
            });
            let failures = faults.into_iter().map(|fault| failed(server.show(""), fault));
            let inputs: Vec<Input> = jobs.chain(failures).collect();
            Box::new(inputs.into_iter())
        }
    }
}

/// Lists the inputs in an archive.
pub(crate) fn inputs_in(archive: Arc<dyn Files>) -> Inputs {
    FolderWalk { files: archive, ancestors: Vec::new() }.folder(PathBuf::new())
}

fn listed(name: String, finish_time: Timestamp, origin: Origin) -> Input {
    Input { stamp: Some(digest([name.as_bytes(), &finish_time.0.to_le_bytes()])), name, files: 1, origin }
}

#[derive(Clone)]
struct FolderWalk {
    files: Arc<dyn Files>,
    /// The resolved paths of the folders that led here, for detecting loops.
    ancestors: Vec<PathBuf>,
}

impl FolderWalk {
    fn named(self, paths: &[PathBuf]) -> Inputs {
        let mut runs = Vec::<(PathBuf, Vec<Entry>)>::new();
        let mut missing = Vec::new();
        for path in paths {
            let name =
                path.components().next_back().map(|last| last.as_os_str().to_owned()).unwrap_or_default();
            let folder = path.parent().unwrap_or(path);
            match (self.files.entry(path).map(|entry| Entry { name, ..entry }), runs.last_mut()) {
                (Ok(entry), Some((last, entries))) if last == folder => entries.push(entry),
                (Ok(entry), _) => runs.push((folder.to_owned(), vec![entry])),
                (Err(cause), _) => missing.push(self.failed(path, &cause)),
            }
        }
        let found = runs.into_iter().flat_map(move |(folder, entries)| self.clone().among(folder, entries));
        Box::new(missing.into_iter().chain(found))
    }

    fn folder(mut self, folder: PathBuf) -> Inputs {
        let resolved = self.files.resolve(&folder);
        let is_endless = self.ancestors.contains(&resolved) || self.ancestors.len() > DEEPEST_FOLDER;
        let listing = if is_endless {
            Err(io::Error::other("its links form a loop"))
        } else {
            self.files.list(&folder)
        };
        let mut entries = match listing {
            Ok(entries) => entries,
            Err(cause) => return Box::new(iter::once(self.failed(&folder, &cause))),
        };
        if let Some(manifest) = entries.iter().find(|entry| entry.name == MANIFEST) {
            let name = self.files.show(&folder);
            let stamp = stamp(&resolved, [manifest]);
            return Box::new(iter::once(Input {
                name,
                files: 1,
                stamp,
                origin: Origin::Dataset { files: self.files, folder },
            }));
        }
        // Checksums, drafts and Hadoop's job markers hold no history.
        entries.retain(|entry| {
            !entry.name.as_encoded_bytes().starts_with(b".")
                && entry.name != "_SUCCESS"
                && entry.name != "_temporary"
        });
        // Tez keeps an index beside its DAGs, and configurations that are read through them.
        if entries.iter().any(|entry| entry.name == "dag_data") {
            entries.retain(|entry| entry.name != "dag_meta" && entry.name != "app_data");
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.ancestors.push(resolved);
        self.among(folder, entries)
    }

    fn among(self, folder: PathBuf, entries: Vec<Entry>) -> Inputs {
        let resolved =
            self.files.resolve(if folder.as_os_str().is_empty() { Path::new(".") } else { &folder });
        Box::new(group(entries).into_iter().flat_map(move |log| -> Inputs {
            let path = folder.join(&log[0].name);
            let input = match log[0].kind {
                EntryKind::Folder => return self.clone().folder(path),
                // A pipe is read only when it is named, since it may never end.
                EntryKind::Special if !self.ancestors.is_empty() => {
                    Input::settled(self.files.show(&path), FileStatus::Skipped("it is not a regular file"))
                }
                _ => self.log(&folder, &resolved, &log),
            };
            Box::new(iter::once(input))
        }))
    }

    fn log(&self, folder: &Path, resolved: &Path, log: &[Entry]) -> Input {
        let is_part = |entry: &&Entry| part(entry).is_some();
        let parts: Vec<PathBuf> = log[..1]
            .iter()
            .chain(log[1..].iter().filter(is_part))
            .map(|entry| folder.join(&entry.name))
            .collect();
        let name = self.files.show(&parts[0]);
        let is_in_progress = log.iter().any(|entry| entry.name.as_encoded_bytes().ends_with(b".inprogress"));
        Input {
            name,
            files: log.len(),
            stamp: stamp(resolved, log),
            origin: Origin::Log { files: self.files.clone(), parts, is_in_progress },
        }
    }

    fn failed(&self, path: &Path, cause: &io::Error) -> Input {
        Input::settled(self.files.show(path), FileStatus::Failed(cause.to_string()))
    }
}

/// Returns a fingerprint of the files' names, sizes and times, if all are regular files.
fn stamp<'a>(folder: &Path, files: impl IntoIterator<Item = &'a Entry>) -> Option<u64> {
    files.into_iter().try_fold(digest([folder.as_os_str().as_encoded_bytes()]), |so_far, file| {
        let numbers = [so_far, file.bytes, file.modified].map(u64::to_le_bytes);
        (file.kind == EntryKind::File).then(|| digest([numbers.as_flattened(), file.name.as_encoded_bytes()]))
    })
}

fn part(entry: &Entry) -> Option<Part> {
    Part::named(entry.name.to_str()?)
}

/// Groups files into logs. The file at which reading begins is first in each group.
fn group(entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    let mut logs = Vec::<Vec<Entry>>::new();
    let mut owners = BTreeMap::<String, usize>::new();
    let mut companions = Vec::new();
    for entry in entries {
        let name = if entry.kind == EntryKind::File {
            entry.name.to_string_lossy().into_owned()
        } else {
            String::new()
        };
        let marked = name.strip_prefix("appstatus_").and_then(|rest| rest.split('.').next());
        if let Some(owner) = marked.or(name.split_once("_conf.xml").map(|(job, _)| job)) {
            companions.push((owner.to_owned(), entry));
        } else if let Some(part) = Part::named(&name) {
            let at = *owners.entry(part.log).or_insert(logs.len());
            logs.resize_with(logs.len().max(at + 1), Vec::new);
            logs[at].push(entry);
        } else {
            if let Some((stem, _)) = name.split_once(".jhist") {
                owners.insert(stem.split('-').next().unwrap_or(stem).to_owned(), logs.len());
            }
            logs.push(vec![entry]);
        }
    }
    for log in logs.iter_mut().filter(|log| log.len() > 1) {
        log.sort_by_cached_key(part);
    }
    for (owner, entry) in companions {
        match owners.get(&owner) {
            Some(&at) => logs[at].push(entry),
            None => logs.push(vec![entry]),
        }
    }
    logs
}
