//! Checks the rows of a job table, in any file format, and joins them into jobs.

use std::fmt::Display;
use std::path::Path;

use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{Job, JobGraph, JobKey, StageOutcome, StageRequest, Status, Submission, Timestamp};
use yarnwise_hadoop::java_options;
use yarnwise_text::template;

use super::columns::FEATURE_COLUMNS;
use super::dialect::Dialect;
use super::{COLUMNS, Cell, Column, TableOptions};
use crate::{LogError, Notes};

/// Hive's and Spark's name for the folder of rows whose key is empty.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
const UNSET: Timestamp = Timestamp(i64::MIN);

/// Joins rows into jobs. A job with a bad row is left out whole, since its other stages alone
/// would be a different job.
pub struct TableBuilder<'o> {
    pub(super) options: &'o TableOptions,
    pub(super) dialect: Dialect<'o>,
    pub(super) notes: Notes,
    /// Values from partition folders such as `queue=etl`, which apply to every row.
    partition: Vec<(&'static Column, String)>,
    jobs: Vec<Job>,
    positions: FxHashMap<JobKey, usize>,
    spoiled: FxHashSet<JobKey>,
    /// The job ids of bad rows that have no submit time, and so no key.
    spoiled_ids: FxHashSet<String>,
    ignored_headers: Vec<String>,
    /// The places of the rows that name parents or other jobs, by job and stage, for faults that only
    /// later rows can show.
    linking_rows: FxHashMap<(JobKey, String), String>,
}

impl<'o> TableBuilder<'o> {
    pub fn new(options: &'o TableOptions) -> Self {
        Self {
            options,
            dialect: Dialect::new(options),
            notes: Notes::default(),
            partition: Vec::new(),
            jobs: Vec::new(),
            positions: FxHashMap::default(),
            spoiled: FxHashSet::default(),
            spoiled_ids: FxHashSet::default(),
            ignored_headers: Vec::new(),
            linking_rows: FxHashMap::default(),
        }
    }

    pub(super) fn take_partition(&mut self, path: &Path) {
        let folders =
            path.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
        let known = folders
            .filter_map(|(key, value)| Some((self.options.column(key)?, value)))
            .filter(|(_, value)| *value != NO_PARTITION);
        self.partition = known
            .map(|(column, value)| (column, percent_decode_str(value).decode_utf8_lossy().into_owned()))
            .collect();
    }

    /// Returns the column that a header names. Unknown headers are listed in one remark, in case they
    /// are misspelt.
    pub(super) fn column(&mut self, header: &str) -> Option<&'static Column> {
        let header = header.trim();
        if header.is_empty() || self.ignored_headers.iter().any(|known| known == header) {
            return None;
        }
        let found = self.options.column(header);
        if found.is_none() && self.ignored_headers.len() < COLUMNS.len() {
            self.ignored_headers.push(header.chars().take(60).collect());
        }
        found
    }

    /// Maps a file's headers to columns. It fails if a required column is missing, or if any appears
    /// twice.
    pub fn columns<'a>(
        &mut self,
        path: &Path,
        headers: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<Option<&'static Column>>, LogError> {
        let headers: Vec<&str> = headers.collect();
        let mut columns: Vec<_> = headers.iter().map(|header| self.column(header)).collect();
        for (ours, theirs) in self.options.renamings() {
            let is_ours = |column: &Option<&Column>| column.is_some_and(|column| column.name == ours);
            let mut rivals: Vec<_> =
                columns.iter_mut().zip(&headers).filter(|(column, _)| is_ours(column)).collect();
            if rivals.iter().any(|(_, header)| self.options.is_renamed(header)) {
                for (column, header) in &mut rivals {
                    if !self.options.is_renamed(header) {
                        **column = None;
                    }
                }
            } else {
                self.notes.remark(format!("it has no column {theirs:?} to read as {ours}"));
            }
        }
        self.take_partition(path);
        self.partition.retain(|(key, _)| columns.iter().flatten().all(|column| !std::ptr::eq(*column, *key)));
        for name in &self.options.features {
            let wanted = self.options.column(name);
            let mut all = columns.iter().flatten().chain(self.partition.iter().map(|(column, _)| column));
            if !all.any(|column| {
                column.name == "own_features" || wanted.is_some_and(|own| std::ptr::eq(own, *column))
            }) {
                self.notes.remark(format!("it has no column {name:?} to take as a feature"));
            }
        }
        for Column { name, .. } in &COLUMNS {
            let all = columns.iter().flatten().chain(self.partition.iter().map(|(column, _)| column));
            match all.filter(|column| column.name == *name).count() {
                0 if *name == "job_id" => {
                    return Err(LogError::Foreign(
                        "it has no job_id column; --column job_id=HEADER names one",
                    ));
                }
                0 if *name == "submit_time" => {
                    return Err(LogError::Foreign(
                        "it has no submit_time column; --column submit_time=HEADER names one",
                    ));
                }
                0 | 1 => {}
                _ => return Err(LogError::Malformed(format!("it has more than one {name} column"))),
            }
        }
        Ok(columns)
    }

    /// Adds a row to its job. `damage` is a fault that the reader has already found in the row.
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
        let mut features = Vec::new();
        let mut fill = |column: &Column, cell: Cell| {
            let names = self.options.features.iter().zip(&FEATURE_COLUMNS);
            if let Some((name, _)) = { names }.find(|(_, own)| std::ptr::eq(*own, column)) {
                match self.dialect.feature(column, cell) {
                    Ok(value) => features.extend(value.map(|value| (name, value))),
                    Err(why) => _ = fault.get_or_insert(format!("{name} {why}")),
                }
                return;
            }
            let value = self.dialect.interpret(column, cell).map_err(|why| format!("{} {why}", column.name));
            let set = value
                .and_then(|value| if value.is_blank() { Ok(()) } else { column.set(&mut row, 0, &value) });
            if fault.is_none() {
                fault = set.err();
            }
        };
        for (column, text) in &self.partition {
            fill(column, Cell::text(text));
        }
        for (column, cell) in cells {
            if !cell.is_blank() {
                fill(column, cell);
            }
        }
        for (name, value) in features {
            row.submission.own_features.add(name, value);
        }
        let key = row.submission.key();
        let has_time = row.submission.submit_time != UNSET;
        let id = row.submission.job_id.clone();
        let stage = &row.submission.stages[0];
        if stage.parents.is_some() || !row.submission.after_jobs.is_empty() {
            self.linking_rows.insert((key, stage.name.clone()), place.to_string());
        }
        if fault.is_none() {
            fault = check(&row).and_then(|()| self.join(key, row)).err();
        }
        let Some(fault) = fault else { return };
        if id.is_empty() {
            return self.notes.fault(format!("{place}: {fault}; the row is left out"));
        }
        self.notes.fault(format!("{place}: {fault}; job {id:?} is left out"));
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
        let request = &row.submission.stages[0];
        let outcome = &row.outcome.stages[0];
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

    /// Ends a user's table.
    pub fn finish(mut self, accept: &mut dyn FnMut(Job)) -> Notes {
        self.refuse_job_cycles();
        self.finish_part(accept)
    }

    fn refuse_job_cycles(&mut self) {
        let jobs: Vec<_> = self.jobs.iter().map(|job| (&job.submission, job.outcome.start_time)).collect();
        for index in JobGraph::of(&jobs).cycles.into_iter().flatten() {
            let job = jobs[index].0;
            let place = (0..job.stages.len()).find_map(|stage| self.place_of(job, stage)).unwrap_or_default();
            self.notes.fault(format!("{place}after_jobs form a cycle; job {:?} is left out", job.job_id));
            self.spoiled.insert(job.key());
        }
    }

    /// Returns the start of a message, such as `line 3: `.
    fn place_of(&self, job: &Submission, stage: usize) -> Option<String> {
        let place = self.linking_rows.get(&(job.key(), job.stages[stage].name.clone()))?;
        Some(format!("{place}: "))
    }

    /// Ends a dataset's part, whose jobs may have come from different tables.
    pub fn finish_part(mut self, accept: &mut dyn FnMut(Job)) -> Notes {
        if !self.ignored_headers.is_empty() {
            let names = self.ignored_headers.join(", ");
            self.notes.remark(format!("these are not columns of the job table, and are ignored: {names}; to learn from one, give --feature"));
        }
        if self.dialect.has_assumed_utc {
            self.notes.remark("times without a zone are taken as UTC; --time-zone changes that");
        }
        for mut job in std::mem::take(&mut self.jobs) {
            if self.spoiled.contains(&job.submission.key())
                || self.spoiled_ids.contains(&job.submission.job_id)
            {
                continue;
            }
            infer_finish_time(&mut job);
            mask_secrets(&mut job);
            complete_driver(&mut job);
            match self.check_whole(&job) {
                Ok(()) => accept(job),
                Err(fault) => {
                    self.notes.fault(format!("{fault}; job {:?} is left out", job.submission.job_id))
                }
            }
        }
        self.notes
    }

    fn check_whole(&self, job: &Job) -> Result<(), String> {
        job.validate_fields().map_err(|fault| fault.to_string())?;
        job.submission.validate_graph().map_err(|fault| {
            let place = self.place_of(&job.submission, fault.stage).unwrap_or_default();
            format!("{place}{fault}")
        })
    }
}

fn check(row: &Job) -> Result<(), String> {
    if row.submission.job_id.is_empty() {
        return Err("job_id is empty".to_owned());
    }
    if row.submission.submit_time == UNSET {
        return Err("submit_time is empty".to_owned());
    }
    row.validate_fields().map_err(|invalid| invalid.to_string())
}

/// Masks a table's query and Java options as a log's would be, since they may hold secrets.
fn mask_secrets(job: &mut Job) {
    if !job.submission.query.is_empty() {
        job.submission.query = template(&job.submission.query);
    }
    let stages = job.submission.stages.iter_mut().chain(job.submission.driver.as_deref_mut());
    for stage in stages.filter(|stage| !stage.containers.java_options.is_empty()) {
        stage.containers.java_options = java_options::masked(&stage.containers.java_options);
    }
}

/// A driver's columns give neither its name nor, where nothing was measured, its outcome.
fn complete_driver(job: &mut Job) {
    if let Some(driver) = &mut job.submission.driver {
        StageRequest::DRIVER.clone_into(&mut driver.name);
        driver.tasks = 1;
        job.outcome.driver.get_or_insert_default();
    }
}

fn infer_finish_time(job: &mut Job) {
    if job.outcome.finish_time.is_none() && job.outcome.status != Status::Incomplete {
        let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
        job.outcome.finish_time = job.critical_path_seconds().map(|seconds| start.plus_seconds(seconds));
    }
}
