use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{Job, JobKey, StageOutcome, StageRequest, Status, Timestamp};

use super::{COLUMNS, Cell, Column};
use crate::{LogError, Reading};

const REQUIRED: [&str; 2] = ["job_id", "submit_time"];
const UNSET: Timestamp = Timestamp(i64::MIN);

/// Joins rows into jobs. A job with a bad row is left out whole, since its other stages alone
/// would be a different job.
#[derive(Default)]
pub struct TableBuilder {
    jobs: Vec<Job>,
    positions: FxHashMap<JobKey, usize>,
    spoiled: FxHashSet<JobKey>,
    /// Of bad rows whose time is unknown, and so their key.
    spoiled_ids: FxHashSet<String>,
    ignored_headers: Vec<String>,
    faults: Vec<String>,
}

impl TableBuilder {
    /// The column that a header names. Others are listed in one fault, in case they are misspelt.
    pub fn column(&mut self, header: &str) -> Option<&'static Column> {
        let header = header.trim();
        let found = COLUMNS.iter().find(|column| column.name.eq_ignore_ascii_case(header));
        let is_news = !header.is_empty() && !self.ignored_headers.iter().any(|known| known == header);
        if found.is_none() && is_news && self.ignored_headers.len() < COLUMNS.len() {
            self.ignored_headers.push(header.to_owned());
        }
        found
    }

    pub fn columns<'a>(
        &mut self,
        headers: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<Option<&'static Column>>, LogError> {
        let columns: Vec<_> = headers.map(|header| self.column(header)).collect();
        for Column { name, .. } in &COLUMNS {
            match columns.iter().flatten().filter(|column| column.name == *name).count() {
                0 if REQUIRED.contains(name) => {
                    return Err(LogError::Malformed(format!("it has no {name} column")));
                }
                0 | 1 => {}
                _ => return Err(LogError::Malformed(format!("it has more than one {name} column"))),
            }
        }
        Ok(columns)
    }

    pub fn add_fault(&mut self, fault: String) {
        self.faults.push(fault);
    }

    /// `damage` is a fault that the reader has already found in this row.
    pub fn add_row<'a>(
        &mut self,
        place: impl Display,
        cells: impl Iterator<Item = (&'static Column, Cell<'a>)>,
        damage: Option<String>,
    ) {
        let mut row = Job::default();
        row.submission.submit_time = UNSET;
        row.submission.stages = vec![StageRequest::named(StageRequest::DEFAULT_NAME, 1)];
        row.outcome.stages = vec![StageOutcome::default()];
        let mut fault = damage;
        for (column, cell) in cells.filter(|(_, cell)| !cell.is_blank()) {
            fault = fault.or(column.set(&mut row, 0, &cell).err());
        }
        let (key, has_time) = (row.submission.key(), row.submission.submit_time != UNSET);
        let id = row.submission.job_id.clone();
        let Some(fault) = fault.or_else(|| check(&row).and_then(|()| self.join(key, row)).err()) else {
            return;
        };
        if id.is_empty() {
            return self.faults.push(format!("{place}: {fault}; the row is left out"));
        }
        self.faults.push(format!("{place}: {fault}; job {id:?} is left out"));
        if has_time {
            self.spoiled.insert(key);
        } else {
            self.spoiled_ids.insert(id);
        }
    }

    fn join(&mut self, key: JobKey, mut row: Job) -> Result<(), String> {
        let position = *self.positions.entry(key).or_insert(self.jobs.len());
        let Some(job) = self.jobs.get_mut(position) else {
            self.jobs.push(row);
            return Ok(());
        };
        for column in COLUMNS.iter().filter(|column| column.is_of_job) {
            match (column.get(job, 0), column.get(&row, 0)) {
                (_, Cell::Empty) => {}
                (Cell::Empty, cell) => column.set(job, 0, &cell)?,
                (earlier, cell) if earlier == cell => {}
                _ => return Err(format!("{} differs from the job's earlier row", column.name)),
            }
        }
        let (request, outcome) = (&row.submission.stages[0], &row.outcome.stages[0]);
        match job.submission.stages.iter().position(|stage| stage.name == request.name) {
            Some(at) if (&job.submission.stages[at], &job.outcome.stages[at]) == (request, outcome) => {}
            Some(_) => return Err(format!("stage {:?} appears twice, with different values", request.name)),
            None => {
                job.submission.stages.append(&mut row.submission.stages);
                job.outcome.stages.append(&mut row.outcome.stages);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Reading {
        if !self.ignored_headers.is_empty() {
            let names = self.ignored_headers.join(", ");
            self.faults
                .insert(0, format!("these are not columns of the job table, and are ignored: {names}"));
        }
        self.jobs.retain_mut(|job| {
            if self.spoiled.contains(&job.submission.key())
                || self.spoiled_ids.contains(&job.submission.job_id)
            {
                return false;
            }
            infer_finish_time(job);
            let id = &job.submission.job_id;
            job.validate()
                .map_err(|fault| self.faults.push(format!("{fault}; job {id:?} is left out")))
                .is_ok()
        });
        Reading { jobs: self.jobs, faults: self.faults }
    }
}

fn check(row: &Job) -> Result<(), String> {
    if row.submission.job_id.is_empty() {
        return Err("job_id is empty".to_owned());
    }
    if row.submission.submit_time == UNSET {
        return Err("submit_time is empty".to_owned());
    }
    row.validate().map_err(|invalid| invalid.to_string())
}

fn infer_finish_time(job: &mut Job) {
    let outcome = &mut job.outcome;
    if outcome.finish_time.is_none() && outcome.status != Status::Incomplete {
        let seconds = outcome.stages.iter().filter_map(|stage| stage.task_seconds).reduce(|a, b| a + b);
        let start = outcome.start_time.unwrap_or(job.submission.submit_time);
        outcome.finish_time = seconds.map(|seconds| start.plus_seconds(seconds));
    }
}
