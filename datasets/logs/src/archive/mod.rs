//! Shows a zip or tar file as a folder, so that its logs are found and read as if it were unpacked. Nothing
//! is written under a member's name.

mod index;
mod member;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::source::{Budget, LogStream, too_long};
use crate::{Entry, EntryKind, Files, Notes};
use member::Member;

const DEEPEST_MEMBER: usize = 100;
const MAX_FOLDERS: usize = 100_000;
const LONGEST_PATH_BYTES: usize = 1024;
/// macOS puts a copy of each file's attributes in this folder.
const MACOS_ATTRIBUTES: &str = "__MACOSX";

#[derive(Clone, Copy)]
pub(crate) enum ArchiveKind {
    Zip,
    Tar,
}

#[derive(Debug)]
pub struct Archive {
    file: Arc<Mutex<File>>,
    /// Each folder has its entries by name. The top folder's path is empty.
    folders: HashMap<PathBuf, BTreeMap<PathBuf, Option<Member>>>,
    budget: Budget,
}

impl Archive {
    /// An archive that is compressed, or is no local file, is first copied to a temporary file without a name.
    pub(crate) fn open(
        kind: ArchiveKind,
        source: LogStream,
        files: &dyn Files,
        path: &Path,
        notes: &mut Notes,
    ) -> io::Result<Self> {
        let budget = source.budget();
        let file = match files.seekable(path).filter(|_| source.is_as_stored()) {
            Some(file) => {
                budget.earn(file.metadata()?.len());
                file
            }
            None => spool(source, notes)?,
        };
        let mut members = Vec::new();
        let listing = match kind {
            ArchiveKind::Zip => index::of_zip(&file, &mut members),
            ArchiveKind::Tar => index::of_tar(&file, &mut members),
        };
        match listing {
            Err(cause) if members.is_empty() => return Err(cause),
            Err(cause) => notes.fault(format!("after {} of its files: {cause}", members.len())),
            Ok(()) => {}
        }
        let mut archive = Self { file: Arc::new(Mutex::new(file)), folders: HashMap::new(), budget };
        archive.folders.entry(PathBuf::new()).or_default();
        for (path, member) in members {
            archive.insert(&path, member, notes);
            if archive.folders.len() > MAX_FOLDERS {
                return Err(io::Error::other(format!("it has more than the limit of {MAX_FOLDERS} folders")));
            }
        }
        Ok(archive)
    }

    fn insert(&mut self, path: &Path, member: Member, notes: &mut Notes) {
        let names: Vec<_> = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        if names.iter().any(|name| name.as_os_str() == MACOS_ATTRIBUTES) {
            return;
        }
        if names.len() > DEEPEST_MEMBER || path.as_os_str().len() > LONGEST_PATH_BYTES {
            let limits = format!("{DEEPEST_MEMBER} folders or {LONGEST_PATH_BYTES} bytes");
            return notes.fault(format!("a file's path is beyond the limit of {limits}"));
        }
        let mut folder = PathBuf::new();
        for (depth, name) in names.iter().enumerate() {
            let entries = self.folders.entry(folder.clone()).or_default();
            entries.insert(name.as_os_str().into(), (depth + 1 == names.len()).then_some(member));
            folder.push(name);
        }
    }

    fn find(&self, path: &Path) -> io::Result<Option<Member>> {
        let found = || self.folders.get(path.parent()?)?.get(Path::new(path.file_name()?)).copied();
        found().ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub(crate) fn is_workbook(&self) -> bool {
        self.find(Path::new("xl/workbook.xml")).is_ok()
    }

    /// Returns the archive's own file, once all its members are known to unpack within a limit. `limit` gives that
    /// for the archive's size.
    pub(crate) fn into_checked_file(self, limit: impl Fn(usize) -> usize) -> io::Result<File> {
        let file = self.file.lock().map_err(|_| ErrorKind::Other)?.try_clone()?;
        let most_bytes = limit(file.metadata()?.len() as usize);
        let members = || self.folders.values().flat_map(BTreeMap::values).flatten();
        if members().map(|member| member.bytes).fold(0, u64::saturating_add) > most_bytes as u64 {
            return Err(too_long("unpacked, it", most_bytes));
        }
        for member in members() {
            io::copy(&mut member.open(self.file.clone())?, &mut io::sink())?;
        }
        Ok(file)
    }
}

fn spool(source: LogStream, notes: &mut Notes) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    match io::copy(&mut source.skip(0), &mut file) {
        // The files before the cut are still worth reading.
        Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
            notes.fault("the archive is cut short".into())
        }
        Err(cause) if cause.kind() == ErrorKind::StorageFull => {
            return Err(io::Error::other("there is no room to unpack it; set TMPDIR to a larger folder"));
        }
        Err(cause) => return Err(cause),
        Ok(_) => {}
    }
    io::Seek::rewind(&mut file)?;
    Ok(file)
}

fn describe(name: &Path, member: Option<Member>) -> Entry {
    let kind = if member.is_some() { EntryKind::File } else { EntryKind::Folder };
    Entry { name: name.into(), kind, bytes: member.map_or(0, |member| member.bytes), modified: 0 }
}

impl Files for Archive {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let member = self.find(path)?.ok_or(ErrorKind::IsADirectory)?;
        Ok(self.budget.spending(member.open(self.file.clone())?))
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        Ok(describe(path.file_name().unwrap_or_default().as_ref(), self.find(path)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let entries = self.folders.get(folder).ok_or(ErrorKind::NotFound)?;
        Ok(entries.iter().map(|(name, &member)| describe(name, member)).collect())
    }

    fn show(&self, path: &Path) -> String {
        path.display().to_string()
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn budget(&self) -> Option<Budget> {
        Some(self.budget.clone())
    }
}
