//! The files, folders, datasets and server URLs that a user gives as `LOGS`.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};

use yarnwise_domain::Job;
use yarnwise_live::{ConnectOptions, Server, Window, connect, is_url, shown};
use yarnwise_logs::table::TableOptions;

use crate::discovery::{self, Inputs};
use crate::input::Input;
use crate::merge::{drop_tez_sessions, merge_records};
use crate::pipeline::{Piece, read_in_order};
use crate::{FileReport, FileStatus};

#[derive(Debug, Clone, Default)]
pub struct Sources {
    /// Local paths or URLs.
    pub paths: Vec<PathBuf>,
    pub table: TableOptions,
    pub connection: ConnectOptions,
    pub window: Window,
}

pub(crate) fn url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text))
}

impl Sources {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { paths: vec![path.into()], ..Self::default() }
    }

    /// Returns each job once, in order of submission. It never fails as a whole: `hear` is told how
    /// each log went.
    pub fn read(&self, hear: &mut dyn FnMut(FileReport)) -> Vec<Job> {
        let mut jobs = Vec::new();
        let Ok(()) = read_in_order(self.inputs(), self, |piece| {
            match piece {
                Piece::Jobs(mut more) => jobs.append(&mut more),
                Piece::End(report) => hear(report),
            }
            Ok::<(), Infallible>(())
        });
        let mut jobs = merge_records(jobs);
        drop_tez_sessions(&mut jobs);
        for job in &mut jobs {
            self.table.select_features(job);
        }
        jobs.sort_by_cached_key(|job| job.submission.submit_time);
        jobs
    }

    /// Counts the files without reading them, for a progress bar.
    pub fn count_files(&self) -> usize {
        self.inputs().map(|input| input.files).sum()
    }

    /// Returns the sources' names, without any password or token.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| url(path).map_or_else(|| path.display().to_string(), shown))
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = Input> + Send {
        self.roots().flat_map(|paths| match self.connect(paths) {
            Ok(server) => discovery::inputs(paths, server.as_ref(), self.window),
            Err(cause) => unreachable_root(paths, &cause),
        })
    }

    /// Groups the paths. Each URL stands alone, but adjacent local paths stay together, since a shell
    /// may have listed one log's files.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &[PathBuf]> + Send {
        self.paths.chunk_by(|a, b| url(a).or(url(b)).is_none())
    }

    pub(crate) fn connect(&self, root: &[PathBuf]) -> io::Result<Option<Server>> {
        url(&root[0]).map(|url| connect(url, &self.connection)).transpose()
    }
}

pub(crate) fn unreachable_root(root: &[PathBuf], cause: &io::Error) -> Inputs {
    let name = shown(&root[0].to_string_lossy());
    Box::new(std::iter::once(Input::settled(name, FileStatus::Failed(cause.to_string()))))
}
