//! Tells the user how reading goes: a progress bar, each fault, and a summary of the files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use indicatif::ProgressBar;
use yarnwise_datasets::{FileReport, FileStatus, Sources};

use crate::output::note;
use crate::progress;
use crate::reports::words::listed;

const FAULTS_SHOWN_FOR_A_FILE: usize = 10;
/// A note names this many of the files that it holds for, and counts the rest.
const FILES_NAMED: usize = 5;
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
    /// The files that each reason to skip, and each remark, holds for. They are gathered so that it is printed once.
    skips: BTreeMap<&'static str, FileList>,
    remarks: BTreeMap<Cow<'static, str>, FileList>,
}

#[derive(Default)]
struct FileList {
    first_names: Vec<String>,
    count: usize,
    is_printed: bool,
}

impl FileList {
    fn add(&mut self, name: &str) {
        self.count += 1;
        if self.first_names.len() < FILES_NAMED {
            self.first_names.push(name.to_owned());
        }
    }

    /// Returns the list in words, the first time that it is called.
    fn take_words(&mut self) -> Option<String> {
        if std::mem::replace(&mut self.is_printed, true) {
            return None;
        }
        let mut names = self.first_names.clone();
        names.extend((self.count > names.len()).then(|| format!("{} more", self.count - FILES_NAMED)));
        // A note speaks of one file, as "it".
        Some(if self.count > 1 { format!("each of {}", listed(&names)) } else { names.concat() })
    }
}

impl ReadSummary {
    pub fn quiet() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            files: FileCounts::default(),
            skips: BTreeMap::new(),
            remarks: BTreeMap::new(),
        }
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
                *self.files.skipped.entry(reason).or_default() += files;
                self.skips.entry(reason).or_default().add(&name);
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
            self.remarks.entry(remark).or_default().add(&name);
        }
        self.bar.inc(files as u64);
    }

    /// Prints each reason to skip, and each remark, that has not been printed yet.
    pub fn print_notes(&mut self) {
        for (reason, files) in &mut self.skips {
            if let Some(names) = files.take_words() {
                note(format_args!("warning: skipped {names}: {reason}"));
            }
        }
        for (remark, files) in &mut self.remarks {
            if let Some(names) = files.take_words() {
                note(format_args!("note: {names}: {remark}"));
            }
        }
    }

    /// Prints the summary if `is_wanted`. Otherwise it takes several files, and either one that needs
    /// attention or a terminal to print to.
    pub fn close(mut self, is_wanted: bool) -> FileCounts {
        self.bar.finish_and_clear();
        self.print_notes();
        let files = self.files;
        let needs_attention = files.read < files.seen() || files.with_faults > 0;
        let is_worth_showing = files.seen() > 1 && (needs_attention || io::stderr().is_terminal());
        if is_wanted || is_worth_showing {
            let seen = files.seen();
            let read = files.read;
            let skipped = files.all_skipped();
            let failed = files.failed;
            note(format_args!("Files: {seen} seen = {read} read + {skipped} skipped + {failed} failed."));
            if files.unchanged() > 0 {
                note(format_args!("{:>8} skipped: {UNCHANGED}", files.unchanged()));
            }
            if files.with_faults > 0 {
                note(format_args!("{:>8} with faults, which are named above", files.with_faults));
            }
        }
        files
    }
}
