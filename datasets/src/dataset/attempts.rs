//! A dataset's task table: one row for each attempt of each task.

use std::io;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{Attempt, AttemptEnd, Job};
use yarnwise_logs::table::{Cell, Kind};

use super::cells::{real, text, time, whole};
use super::schema::is_required_of_tasks;
use crate::parquet::{self, Cells, Table};

type Getter = for<'a> fn(&'a Job, &'a Attempt) -> Cell<'a>;

const COLUMNS: [(&str, Kind, Getter); 13] = [
    ("job_id", Kind::Text, |job, _| Cell::text(&job.submission.job_id)),
    ("submit_time", Kind::Time, |job, _| Cell::Time(job.submission.submit_time)),
    ("stage", Kind::Text, |job, attempt| Cell::text(&job.submission.stages[attempt.stage as usize].name)),
    ("task", Kind::Whole, |_, attempt| Cell::Whole(attempt.task.into())),
    ("status", Kind::Text, |_, attempt| Cell::text(attempt.end.name())),
    ("start_time", Kind::Time, |_, attempt| attempt.start_time.map_or(Cell::Empty, Cell::Time)),
    ("finish_time", Kind::Time, |_, attempt| attempt.finish_time.map_or(Cell::Empty, Cell::Time)),
    ("cpu_seconds", Kind::Real, |_, attempt| attempt.cpu_seconds.map_or(Cell::Empty, Cell::Real)),
    ("peak_memory_mb", Kind::Real, |_, attempt| attempt.peak_memory_mb.map_or(Cell::Empty, Cell::Real)),
    ("input_bytes", Kind::Whole, |_, attempt| {
        attempt.input_bytes.map_or(Cell::Empty, |n| Cell::Whole(n as i64))
    }),
    ("host", Kind::Text, |_, attempt| Cell::text(attempt.host.as_deref().unwrap_or_default())),
    ("rack", Kind::Text, |_, attempt| Cell::text(attempt.rack.as_deref().unwrap_or_default())),
    ("block_hosts", Kind::Text, |_, attempt| match attempt.block_hosts.as_slice() {
        [] => Cell::Empty,
        hosts => Cell::Text(hosts.join(",").into()),
    }),
];

pub(super) fn encode(jobs: &[Job]) -> io::Result<Vec<u8>> {
    let rows = || jobs.iter().flat_map(|job| job.attempts.iter().map(move |attempt| (job, attempt)));
    let columns = COLUMNS
        .map(|(name, kind, get)| parquet::column(name, kind, rows().map(|(job, attempt)| get(job, attempt))));
    parquet::encode(columns.into())
}

/// Gives each of a part's jobs its attempts.
pub(super) fn read_into(bytes: Vec<u8>, jobs: &mut [Job]) -> Result<(), String> {
    let table = Table::decode(bytes, &|_| true)?;
    let cells = |name: &str| match table.has(name) || is_required_of_tasks(name) {
        true => table.cells(name),
        false => Ok(Box::new(std::iter::empty()) as Cells),
    };
    let mut columns = COLUMNS.iter().map(|(name, ..)| cells(name)).collect::<Result<Vec<_>, _>>()?;
    let mut owners: FxHashMap<_, _> = jobs
        .iter_mut()
        .map(|job| ((job.submission.job_id.clone(), Some(job.submission.submit_time)), job))
        .collect();
    let mut hosts = FxHashSet::default();
    for row in 1..=table.rows() {
        let cells = std::array::from_fn(|column| columns[column].next().unwrap_or(Cell::Empty));
        let stray_row = || format!("row {row} is not an attempt of a job in this part");
        let key = (text(&cells[0]).to_owned(), time(&cells[1]));
        let job = owners.get_mut(&key).ok_or_else(stray_row)?;
        let parsed = attempt(&cells, job, &mut hosts).ok_or_else(stray_row)?;
        job.attempts.push(parsed);
    }
    jobs.iter().try_for_each(|job| {
        job.validate().map_err(|fault| format!("job {:?}: {fault}", job.submission.job_id))
    })
}

fn attempt(cells: &[Cell; COLUMNS.len()], job: &Job, hosts: &mut FxHashSet<Arc<str>>) -> Option<Attempt> {
    let [_, _, stage, task, status, start, finish, cpu, peak, input, host, rack, block_hosts] = cells;
    let mut intern = |name: &str| -> Option<Arc<str>> {
        if name.is_empty() {
            return None;
        }
        if let Some(known) = hosts.get(name) {
            return Some(known.clone());
        }
        let name = Arc::<str>::from(name);
        hosts.insert(name.clone());
        Some(name)
    };
    Some(Attempt {
        stage: job.submission.stages.iter().position(|known| known.name == text(stage))? as u32,
        task: whole(task)?.try_into().ok()?,
        end: AttemptEnd::ALL.into_iter().find(|end| end.name() == text(status))?,
        start_time: time(start),
        finish_time: time(finish),
        cpu_seconds: real(cpu),
        peak_memory_mb: real(peak),
        input_bytes: whole(input),
        host: intern(text(host)),
        rack: intern(text(rack)),
        block_hosts: text(block_hosts).split(',').filter_map(intern).collect(),
    })
}
