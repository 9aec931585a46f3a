//! Tells the user how reading goes: a progress bar, each fault, and a summary of the files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use indicatif::ProgressBar;
use yarnwise_datasets::{FileReport, FileStatus, Sources};

use crate::output::note;
use crate::progress;

const FAULTS_SHOWN_FOR_A_FILE: usize = 10;
/// After this many files are skipped for one reason, the rest are counted but not named.
const NAMED_FOR_A_REASON: usize = 50;
const UNCHANGED: &str = "it has not changed since it was ingested";

#[derive(Default)]
pub struct FileCounts {
    pub read: usize,
    pub skipped: BTreeMap<&'static str, usize>,
    pub failed: usize,
    /// The number of logs with a fault, whether or not they could be read.
    pub with_faults: usize,
}

impl FileCounts {
    pub fn all_skipped(&self) -> usize {
        self.skipped.values().sum()
    }

    pub fn unchanged(&self) -> usize {
        self.skipped.get(UNCHANGED).copied().unwrap_or(0)
    }

    pub fn seen(&self) -> usize {
        self.read + self.all_skipped() + self.failed
    }
}

pub struct ReadSummary {
    bar: ProgressBar,
    files: FileCounts,
    /// The number of logs that each remark applies to. A remark is printed only for the first of them.
    remarks: BTreeMap<Cow<'static, str>, usize>,
}

impl ReadSummary {
    pub fn quiet() -> Self {
        Self { bar: ProgressBar::hidden(), files: FileCounts::default(), remarks: BTreeMap::new() }
    }

    pub fn with_progress(sources: &Sources) -> Self {
        let files = if io::stderr().is_terminal() { sources.count_files() } else { 0 };
        Self { bar: progress::bar(files, "files"), ..Self::quiet() }
    }

    pub fn record(&mut self, report: FileReport) {
        let say = |message: String| self.bar.suspend(|| note(message));
        self.files.with_faults += usize::from(report.has_fault());
        let FileReport { name, files, verdict, notes, .. } = report;
        let has_failed = matches!(verdict, FileStatus::Failed(_));
        match verdict {
            FileStatus::Read => self.files.read += files,
            FileStatus::Unchanged => *self.files.skipped.entry(UNCHANGED).or_default() += files,
            FileStatus::Skipped(reason) => {
                let count = self.files.skipped.entry(reason).or_default();
                let skipped_before = *count;
                *count += files;
                if skipped_before < NAMED_FOR_A_REASON {
                    say(format!("warning: skipped {name}: {reason}"));
                }
            }
            FileStatus::Failed(cause) => {
                self.files.failed += files;
                say(format!("warning: cannot read {name}: {cause}"));
            }
        }
        for fault in notes.faults.iter().take(FAULTS_SHOWN_FOR_A_FILE) {
            say(format!("warning: {name}: {fault}"));
        }
        let listed = notes.faults.len() + notes.unlisted_faults;
        if listed > FAULTS_SHOWN_FOR_A_FILE {
            let more = listed - FAULTS_SHOWN_FOR_A_FILE;
            let all = listed + usize::from(has_failed);
            say(format!("warning: {name}: and {more} more faults, which makes {all} in all"));
        }
        for remark in notes.remarks {
            if !self.remarks.contains_key(&remark) {
                say(format!("note: {name}: {remark}"));
            }
            *self.remarks.entry(remark).or_default() += 1;
        }
        self.bar.inc(files as u64);
    }

    /// Prints the summary if `is_wanted`. Otherwise it takes several files, and either one that needs
    /// attention or a terminal to print to.
    pub fn close(self, is_wanted: bool) -> FileCounts {
        self.bar.finish_and_clear();
        let files = self.files;
        for (remark, logs) in self.remarks.iter().filter(|(_, logs)| **logs > 1) {
            note(format_args!("note: in all, {logs} logs: {}", remark.split(';').next().unwrap_or_default()));
        }
        let needs_attention = files.read < files.seen() || files.with_faults > 0;
        let is_worth_showing = files.seen() > 1 && (needs_attention || io::stderr().is_terminal());
        if is_wanted || is_worth_showing {
            let seen = files.seen();
            let read = files.read;
            let skipped = files.all_skipped();
            let failed = files.failed;
            note(format_args!("Files: {seen} seen = {read} read + {skipped} skipped + {failed} failed."));
            for (reason, count) in &files.skipped {
                note(format_args!("{count:>8} skipped: {reason}"));
            }
            if files.with_faults > 0 {
                note(format_args!("{:>8} with faults, which are named above", files.with_faults));
            }
        }
        files
    }
}
