//! Polls sources for history that is new or has changed, by comparing each log's fingerprint with that
//! of the last look.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use yarnwise_domain::{Job, Timestamp, digest};
use yarnwise_live::{Server, Window};
use yarnwise_logs::is_delimited_table;

use crate::input::{Input, Origin};
use crate::merge::merge_records;
use crate::pipeline::{Piece, read_in_order};
use crate::sources::unreachable_root;
use crate::{FileReport, FileStatus, Sources, discovery};

/// A failure to read a log may be transient. The log is tried at this many looks in a row, and after
/// that with exponential backoff.
const QUICK_TRIES: u32 = 3;
/// A writer may pause in the middle of a number, so a table's last line must end, or stay unchanged for
/// this many looks.
const LOOKS_AT_AN_OPEN_LINE: u32 = 60;
/// A server may list a job well after others that finished later.
const OVERLAP_MS: i64 = 30 * 60_000;

pub struct Watcher<'a> {
    sources: &'a Sources,
    roots: Vec<WatchedRoot<'a>>,
    logs: BTreeMap<String, WatchedLog>,
    /// The names that could not be listed at the last look, each with the cause that has been reported.
    unlistable: BTreeMap<String, Option<FileStatus>>,
}

struct WatchedRoot<'a> {
    paths: &'a [PathBuf],
    server: Option<Server>,
    window: Window,
}

#[derive(Default)]
struct WatchedLog {
    stamp: u64,
    is_due: bool,
    failures: u32,
    unchanged_looks: u32,
    /// Digests of the jobs already returned, so that a growing file's earlier jobs are not returned
    /// again.
    passed_on: FxHashSet<u64>,
}

impl<'a> Watcher<'a> {
    /// Fails if a source is wrong in a way that waiting cannot mend.
    pub fn new(sources: &'a Sources) -> Result<Self, String> {
        for (path, name) in sources.paths.iter().zip(sources.names()) {
            match sources.connect(std::slice::from_ref(path)) {
                Ok(None) if !path.is_dir() && !path.is_file() => {
                    return Err(format!("{name}: it is no folder or file"));
                }
                Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
                    return Err(format!("{name}: {cause}"));
                }
                _ => {}
            }
        }
        let roots = sources
            .roots()
            .map(|paths| WatchedRoot { paths, server: None, window: sources.window })
            .collect();
        Ok(Self { sources, roots, logs: BTreeMap::new(), unlistable: BTreeMap::new() })
    }

    /// Returns the finished jobs that are new, with at most one attempt each. A file is read one look
    /// after it changed, which lets a copy finish and a `_conf.xml` arrive.
    pub fn look(&mut self, now: Timestamp, hear: &mut dyn FnMut(FileReport)) -> Vec<Job> {
        let mut before = std::mem::take(&mut self.logs);
        let mut ready = Vec::new();
        let mut unlistable = BTreeMap::new();
        for root in &mut self.roots {
            let mut latest = None;
            let mut oldest_due = now;
            for input in root.inputs(self.sources) {
                let Some(stamp) = input.stamp else {
                    let cause =
                        if let Origin::Settled(status) = &input.origin { Some(status.clone()) } else { None };
                    let is_new = cause.is_some() && self.unlistable.get(&input.name) != Some(&cause);
                    if unlistable.insert(input.name.clone(), cause).is_none() && is_new {
                        ready.push(input);
                    }
                    continue;
                };
                let log = self
                    .logs
                    .entry(input.name.clone())
                    .or_insert_with(|| before.remove(&input.name).unwrap_or_default());
                let is_ready = log.is_ready(stamp, &input, self.sources);
                let finish_time = input.finish_time();
                latest = latest.max(finish_time);
                if log.is_due
                    && let Some(time) = finish_time
                {
                    oldest_due = oldest_due.min(time);
                }
                if is_ready {
                    ready.push(input);
                }
            }
            let next_since = latest.map(|latest| latest.min(oldest_due) + -OVERLAP_MS);
            root.window.since = root.window.since.max(next_since);
        }
        // Logs in a folder that cannot be listed may still exist, so their state is kept.
        if !unlistable.is_empty() {
            self.logs.append(&mut before);
        }
        self.unlistable = unlistable;
        self.read(ready, hear)
    }

    fn read(&mut self, ready: Vec<Input>, hear: &mut dyn FnMut(FileReport)) -> Vec<Job> {
        let mut jobs = Vec::new();
        let mut log_jobs = Vec::new();
        let Ok(()) = read_in_order(ready.into_iter(), self.sources, |piece| {
            match piece {
                // One attempt is kept, since merging prefers a record that has any.
                Piece::Jobs(more) => log_jobs.extend(more.into_iter().filter(Job::is_complete).map(|job| {
                    Job { attempts: job.attempts.iter().take(1).cloned().collect(), trace: None, ..job }
                })),
                Piece::End(report) => {
                    let mut unlisted = WatchedLog { failures: QUICK_TRIES - 1, ..WatchedLog::default() };
                    let log = self.logs.get_mut(&report.name).unwrap_or(&mut unlisted);
                    for job in log_jobs.drain(..) {
                        if log.passed_on.insert(job_digest(&job)) {
                            jobs.push(job);
                        }
                    }
                    log.is_due = matches!(report.verdict, FileStatus::Failed(_)) || report.notes.may_improve;
                    log.failures += u32::from(log.is_due);
                    if !log.is_due || log.failures == QUICK_TRIES {
                        hear(report);
                    }
                }
            }
            Ok::<(), Infallible>(())
        });
        let mut jobs = merge_records(jobs);
        for job in &mut jobs {
            self.sources.table.select_features(job);
        }
        jobs
    }
}

fn job_digest(job: &Job) -> u64 {
    let finish = job.outcome.known_at(&job.submission).0 as u64;
    digest([job.submission.key().0, finish, job.submission.stages.len() as u64].map(u64::to_le_bytes))
}

impl WatchedRoot<'_> {
    fn inputs(&mut self, sources: &Sources) -> discovery::Inputs {
        if self.server.is_none() {
            match sources.connect(self.paths) {
                Ok(server) => self.server = server,
                Err(cause) => return unreachable_root(self.paths, &cause),
            }
        }
        discovery::inputs(self.paths, self.server.as_ref(), self.window)
    }
}

impl Input {
    fn finish_time(&self) -> Option<Timestamp> {
        match &self.origin {
            Origin::HistoryServer { finish_time, .. } => Some(*finish_time),
            Origin::Listed(job) => job.outcome.finish_time,
            _ => None,
        }
    }
}

impl WatchedLog {
    fn is_ready(&mut self, stamp: u64, input: &Input, sources: &Sources) -> bool {
        let was_due = self.is_due;
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            self.unchanged_looks = self.unchanged_looks.saturating_add(1);
        } else {
            self.is_due = true;
            self.failures = 0;
            self.unchanged_looks = 0;
        }
        if !self.is_due || self.failures >= QUICK_TRIES && !self.unchanged_looks.is_power_of_two() {
            return false;
        }
        let Origin::Log { files, parts, is_in_progress } = &input.origin else { return true };
        let is_open_table =
            || is_delimited_table(&**files, &parts[0], &sources.table) && !input.name.contains("://");
        let has_settled =
            || self.unchanged_looks >= LOOKS_AT_AN_OPEN_LINE || self.unchanged_looks > 0 && !is_open_table();
        // A file that is still growing is read only between lines.
        was_due && !is_in_progress && (ends_a_line(Path::new(&input.name)) || has_settled())
    }
}

fn ends_a_line(path: &Path) -> bool {
    let mut last = [0];
    let read =
        File::open(path).and_then(|mut file| file.seek(SeekFrom::End(-1)).and(file.read_exact(&mut last)));
    read.is_ok() && last == *b"\n"
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const HEADER: &str = "job_id,submit_time,peak_memory_mb\n";

    fn peaks(watcher: &mut Watcher) -> Vec<f64> {
        watcher
            .look(Timestamp(0), &mut drop)
            .iter()
            .filter_map(|job| job.outcome.stages[0].peak_memory_mb)
            .collect()
    }

    #[test]
    fn a_file_is_read_once_it_has_settled_and_only_its_new_jobs_are_passed_on() {
        let folder = tempfile::tempdir().unwrap();
        let sources = Sources::at(folder.path());
        let mut watcher = Watcher::new(&sources).unwrap();
        let write =
            |rows: &str| fs::write(folder.path().join("jobs.csv"), format!("{HEADER}{rows}")).unwrap();
        write("a,2024-03-01T00:00:00Z,1");
        assert!(peaks(&mut watcher).is_empty());
        write("a,2024-03-01T00:00:00Z,12");
        assert!((0..5).all(|_| peaks(&mut watcher).is_empty()), "half a number must not be learned");
        write("a,2024-03-01T00:00:00Z,1234\n");
        assert_eq!(peaks(&mut watcher), [1234.0]);
        assert!(peaks(&mut watcher).is_empty());
        write("a,2024-03-01T00:00:00Z,1234\nb,2024-03-01T00:00:00Z,7");
        assert_eq!((0..100).flat_map(|_| peaks(&mut watcher)).collect::<Vec<_>>(), [7.0]);
    }

    #[test]
    fn a_followed_job_has_the_features_that_were_named() {
        let folder = tempfile::tempdir().unwrap();
        let table = "job_id,submit_time,peak_memory_mb,queue\na,2024-03-01T00:00:00Z,1234,etl\n";
        fs::write(folder.path().join("jobs.csv"), table).unwrap();
        let mut sources = Sources::at(folder.path());
        sources.table.features = vec!["queue".to_owned()];
        let mut watcher = Watcher::new(&sources).unwrap();
        let followed: Vec<Job> = (0..3).flat_map(|_| watcher.look(Timestamp(0), &mut drop)).collect();
        let features = &followed[0].submission.own_features;
        assert!(features.get("queue").is_some());
        assert_eq!(features, &sources.read(&mut drop)[0].submission.own_features);
    }

    #[test]
    fn a_folder_that_has_gone_is_reported_once() {
        let sources = Sources::at(tempfile::tempdir().unwrap().keep());
        let mut watcher = Watcher::new(&sources).unwrap();
        let mut reports = 0;
        fs::remove_dir(&sources.paths[0]).unwrap();
        for _ in 0..5 {
            watcher.look(Timestamp(0), &mut |_| reports += 1);
        }
        assert_eq!(reports, 1);
    }
}
