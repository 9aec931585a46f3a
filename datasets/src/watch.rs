//! Notices history that is new or has changed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use yarnwise_logs::is_delimited_table;

use crate::dataset::MANIFEST;
use crate::history::{Input, find_inputs, read_inputs};
use crate::{History, Notice, Severity};

/// A file that cannot be read may only have met a passing fault.
const ATTEMPTS: u32 = 3;
/// A writer may pause in the middle of a number, so a table's last line must end, or stay as it is for so many looks.
const LOOKS_AT_AN_OPEN_LINE: u32 = 60;

pub struct Watcher {
    roots: Vec<PathBuf>,
    files: BTreeMap<PathBuf, Watched>,
    /// Folders that could not be listed at the last look, which have been reported.
    troubled: Vec<PathBuf>,
}

struct Watched {
    stamp: Stamp,
    attempts_left: u32,
    unchanged_looks: u32,
}

#[derive(PartialEq)]
struct Stamp(u64, Option<SystemTime>, fs::Permissions);

fn stamp(input: &Input) -> Option<Stamp> {
    let file = match input {
        Input::File(path) => fs::metadata(path),
        Input::Dataset(folder) => fs::metadata(folder.join(MANIFEST)),
    };
    file.ok()
        .filter(fs::Metadata::is_file)
        .map(|file| Stamp(file.len(), file.modified().ok(), file.permissions()))
}

fn ends_a_line(path: &Path) -> bool {
    let mut last = [0];
    let read =
        File::open(path).and_then(|mut file| file.seek(SeekFrom::End(-1)).and(file.read_exact(&mut last)));
    read.is_ok() && last == *b"\n"
}

impl Watcher {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, files: BTreeMap::new(), troubled: Vec::new() }
    }

    /// The jobs in each file that had changed by the look before. Waiting one look lets a copy
    /// finish and a `_conf.xml` arrive. A file that is still growing is read only between lines.
    pub fn look(&mut self) -> History {
        let mut found = History::default();
        let inputs: Vec<Input> = self.roots.iter().flat_map(|root| find_inputs(root, &mut found)).collect();
        let (mut before, mut ready) = (std::mem::take(&mut self.files), Vec::new());
        for (stamp, input) in inputs.into_iter().filter_map(|input| Some((stamp(&input)?, input))) {
            let (path, earlier) = (input.path().to_owned(), before.remove(input.path()));
            let unchanged = earlier.as_ref().filter(|earlier| earlier.stamp == stamp);
            let attempts_left = unchanged.map_or(ATTEMPTS, |earlier| earlier.attempts_left);
            let was_due = earlier.as_ref().is_some_and(|earlier| earlier.attempts_left > 0);
            let unchanged_looks = unchanged.map_or(0, |earlier| earlier.unchanged_looks.saturating_add(1));
            let settling_looks = || if is_delimited_table(&path) { LOOKS_AT_AN_OPEN_LINE } else { 1 };
            if was_due && (ends_a_line(&path) || unchanged_looks >= settling_looks()) {
                ready.push(input);
            }
            self.files.entry(path).or_insert(Watched { stamp, attempts_left, unchanged_looks });
        }
        let mut history = read_inputs(&ready);
        self.book(&ready, &mut history);
        let troubled = found.notices.iter().map(|notice| notice.path.clone()).collect();
        let reported = std::mem::replace(&mut self.troubled, troubled);
        history.notices.extend(found.notices.into_iter().filter(|notice| !reported.contains(&notice.path)));
        history
    }

    /// Only a file's last failure is reported.
    fn book(&mut self, read: &[Input], history: &mut History) {
        for input in read {
            let Some(file) = self.files.get_mut(input.path()) else { continue };
            let is_failure = |notice: &Notice| {
                notice.severity == Severity::Unreadable && notice.path.starts_with(input.path())
            };
            file.attempts_left =
                if history.notices.iter().any(is_failure) { file.attempts_left - 1 } else { 0 };
            if file.attempts_left > 0 {
                history.notices.retain(|notice| !is_failure(notice));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "job_id,submit_time,peak_memory_mb\n";

    fn peaks(watcher: &mut Watcher) -> Vec<f64> {
        watcher.look().jobs.iter().filter_map(|job| job.outcome.stages[0].peak_memory_mb).collect()
    }

    #[test]
    fn a_file_is_read_once_it_has_settled_and_again_only_when_it_changes() {
        let folder = tempfile::tempdir().unwrap();
        let mut watcher = Watcher::new(vec![folder.path().into()]);
        let write =
            |rows: &str| fs::write(folder.path().join("jobs.csv"), format!("{HEADER}{rows}")).unwrap();
        write("a,2024-03-01T00:00:00Z,1");
        assert!(peaks(&mut watcher).is_empty());
        write("a,2024-03-01T00:00:00Z,12");
        assert!((0..5).all(|_| peaks(&mut watcher).is_empty()), "half a number must not be learned");
        write("a,2024-03-01T00:00:00Z,1234\n");
        assert_eq!(peaks(&mut watcher), [1234.0]);
        assert!(peaks(&mut watcher).is_empty());
        write("b,2024-03-01T00:00:00Z,7");
        assert_eq!((0..100).flat_map(|_| peaks(&mut watcher)).collect::<Vec<_>>(), [7.0]);
    }

    #[test]
    fn a_missing_folder_is_reported_once() {
        let folder = tempfile::tempdir().unwrap();
        let mut watcher = Watcher::new(vec![folder.path().join("done")]);
        assert_eq!([watcher.look().notices.len(), watcher.look().notices.len()], [1, 0]);
    }
}
