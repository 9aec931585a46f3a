//! Reads `LOGS`, and tells the user what could not be read.

use std::path::Path;

use anyhow::{Result, ensure};
use yarnwise_datasets::{Notice, Severity, read_history};
use yarnwise_domain::Job;

use crate::flags::Logs;
use crate::output::note;

const FAULTS_SHOWN_FOR_A_FILE: usize = 10;

impl Logs {
    pub fn protect_from(&self, output: Option<&Path>) -> Result<()> {
        let Some(Ok(output)) = output.map(Path::canonicalize) else { return Ok(()) };
        let is_input = self.paths.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output));
        ensure!(!is_input, "{} is one of the inputs, and would be overwritten", output.display());
        Ok(())
    }

    pub fn read(&self) -> Result<Vec<Job>> {
        let history = read_history(&self.paths);
        warn_of(&history.notices);
        let named: Vec<String> = self.paths.iter().take(3).map(|path| path.display().to_string()).collect();
        let others = if self.paths.len() > named.len() { " and the rest" } else { "" };
        ensure!(!history.jobs.is_empty(), "no job could be read from {}{others}", named.join(", "));
        Ok(history.jobs)
    }
}

pub fn warn_of(notices: &[Notice]) {
    for notices in notices.chunk_by(|a, b| a.path == b.path) {
        let path = notices[0].path.display();
        for notice in notices.iter().take(FAULTS_SHOWN_FOR_A_FILE) {
            let verb = match notice.severity {
                Severity::Skipped => "skipped ",
                Severity::Flawed => "",
                Severity::Unreadable => "cannot read ",
            };
            note(format_args!("warning: {verb}{path}: {}", notice.cause));
        }
        if notices.len() > FAULTS_SHOWN_FOR_A_FILE {
            note(format_args!(
                "warning: {path}: and {} more faults",
                notices.len() - FAULTS_SHOWN_FOR_A_FILE
            ));
        }
    }
}
