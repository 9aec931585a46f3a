//! The file system interface through which logs are read, and its implementation for local files.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::Budget;

pub trait Files: Send + Sync {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;

    fn entry(&self, path: &Path) -> io::Result<Entry>;

    /// Lists a folder's entries, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;

    /// Returns the path as messages should show it.
    fn show(&self, path: &Path) -> String;

    /// Returns a canonical path, which is the same for every route to one file.
    fn resolve(&self, path: &Path) -> PathBuf;

    /// Returns the file itself, if it is one that can be read at any place.
    fn seekable(&self, _path: &Path) -> Option<File> {
        None
    }

    /// Returns the limit on decompression that all of these files share, if they are an archive's.
    fn budget(&self) -> Option<Budget> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: OsString,
    pub kind: EntryKind,
    pub bytes: u64,
    /// The time of the last change, in any unit, since it serves only to detect changes.
    pub modified: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    /// A pipe, a device or a socket.
    Special,
}

pub struct LocalFiles;

impl Files for LocalFiles {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(path)?))
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        Ok(describe(path.file_name().unwrap_or_default().into(), &fs::metadata(path)?))
    }

    /// A broken link counts as a file, so that opening it gives the cause.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let entry = |found: fs::DirEntry| {
            let broken = |_| Entry { name: found.file_name(), kind: EntryKind::File, bytes: 0, modified: 0 };
            self.entry(&found.path()).unwrap_or_else(broken)
        };
        fs::read_dir(folder)?.map(|found| found.map(entry)).collect()
    }

    fn show(&self, path: &Path) -> String {
        path.display().to_string()
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }

    fn seekable(&self, path: &Path) -> Option<File> {
        path.is_file().then(|| File::open(path).ok())?
    }
}

fn describe(name: OsString, file: &Metadata) -> Entry {
    let kind = match (file.is_dir(), file.is_file()) {
        (true, _) => EntryKind::Folder,
        (_, true) => EntryKind::File,
        _ => EntryKind::Special,
    };
    let age = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Entry { name, kind, bytes: file.len(), modified: age.unwrap_or_default().as_nanos() as u64 }
}
