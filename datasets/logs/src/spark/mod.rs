//! Reads Spark's event logs, which have one JSON event a line. An executor is a YARN container, so an
//! application is one row of the job table, whose tasks are its executors. Spark's own stages go into its trace.

mod application;
mod driver;
mod events;
mod executor;
mod executor_count;
mod stages;

use std::path::PathBuf;

use yarnwise_domain::Job;

use crate::parts::rolled_part;
use crate::source::{LogStream, each_line};
use crate::{Files, LogError, Notes};
use application::Application;
pub(crate) use events::is_event;

pub(crate) fn read(
    first: LogStream,
    files: &dyn Files,
    parts: &[PathBuf],
    notes: &mut Notes,
) -> Result<Job, LogError> {
    let mut application = Application::default();
    let mut first = Some(first);
    let mut expected = 1;
    let mut previous_name = None;
    for path in parts {
        // Databricks names a part by its time, and a copy that was unpacked differs only in its ending.
        let name = path.file_prefix();
        if rolled_part(path).is_none() && std::mem::replace(&mut previous_name, name) == name {
            notes.fault(format!("{} is there twice, and is read once", name.unwrap_or_default().display()));
            continue;
        }
        let number = rolled_part(path).map_or(expected, |(_, number)| number);
        if number < expected && first.is_none() {
            notes.fault(format!("part {number} is there twice, and is read once"));
            continue;
        }
        let gap = match number.saturating_sub(expected) {
            _ if path.extension().is_some_and(|last| last == "compact") => {
                Some(format!("the parts up to {number} were compacted"))
            }
            0 => None,
            1 => Some(format!("part {expected} is missing")),
            _ => Some(format!("parts {expected} to {} are missing", number - 1)),
        };
        if let Some(gap) = gap {
            application.has_gap = true;
            notes.fault(format!("{gap}, so its peaks are unknown and its totals too low"));
        }
        expected = number.saturating_add(1);

        let earlier_faults = notes.faults.len();
        match first.take().map_or_else(|| LogStream::open(files, path), Ok) {
            Ok(source) => each_line(source.skip(0), 0, notes, |line, _, _| application.add(line)),
            Err(cause) => {
                let cause = notes.note_if_transient(cause);
                notes.fault(cause.to_string())
            }
        }
        if parts.len() > 1 {
            application.has_gap |= notes.faults.len() > earlier_faults;
            for fault in &mut notes.faults[earlier_faults..] {
                *fault = format!("part {number}, {fault}");
            }
        }
    }
    application.into_job(notes).map_err(|cause| notes.explain(cause))
}
