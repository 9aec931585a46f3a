//! MapReduce history: a `.jhist` file of Avro events, and the `_conf.xml` beside it.

mod avro;
mod configuration;
mod counters;
mod events;
mod job;
mod stage;
mod union;

use std::io::BufRead;
use std::path::Path;

pub(crate) use avro::{Header, find_header};
pub(crate) use configuration::is_configuration;

use crate::{LogError, Reading};
use configuration::Configuration;
use job::JobLog;

pub(crate) fn read(input: impl BufRead, header: Header, path: &Path) -> Result<Reading, LogError> {
    let mut log = JobLog::default();
    let mut faults = avro::read_events(input, header, |event| log.add(event))?;
    let configuration = Configuration::beside(path, log.job_id()).unwrap_or_else(|fault| {
        faults.push(fault);
        Configuration::default()
    });
    let job = log.into_job(&configuration).map_err(|cause| {
        LogError::Malformed(faults.first().map_or(cause.clone(), |fault| format!("{cause} ({fault})")))
    })?;
    Ok(Reading { jobs: vec![job], faults })
}
