//! The built-in history: real MapReduce, Spark and Tez jobs, which ran on Hadoop's mini cluster. `yarn/lab`
//! records them, with `RecordSample`, `RecordSpark` and `RecordTez`.

use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, include_dir};
use yarnwise_domain::Job;

use crate::Sources;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sample");

/// Writes the sample's files as a history server keeps them. It overwrites nothing.
pub fn save(folder: &Path) -> io::Result<()> {
    save_files(&FILES, folder)
}

fn save_files(files: &Dir, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join(files.path()))?;
    for file in files.files().filter(|file| !folder.join(file.path()).exists()) {
        fs::write(folder.join(file.path()), file.contents())?;
    }
    files.dirs().try_for_each(|inner| save_files(inner, folder))
}

/// Returns the sample's jobs in order of submission.
pub fn jobs() -> io::Result<Vec<Job>> {
    let folder = tempfile::tempdir()?;
    save(folder.path())?;
    Ok(Sources::at(folder.path()).read(&mut drop))
}
