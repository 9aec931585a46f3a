//! A dataset's table of traces: one row for each stage that a Spark application or a Tez DAG ran.

use std::io;

use rustc_hash::FxHashMap;
use yarnwise_domain::{ExecutedStage, Job};
use yarnwise_logs::table::{Cell, Kind};

use super::cells::{real, text, time, whole};
use crate::parquet::{self, Table};

/// A stage comes with its job, and with its number within that job.
type Row<'a> = (&'a Job, usize, &'a ExecutedStage);
type Getter = for<'a> fn(Row<'a>) -> Cell<'a>;

fn bytes(amount: Option<u64>) -> Cell<'static> {
    amount.map_or(Cell::Empty, |amount| Cell::Whole(amount as i64))
}

fn seconds(amount: Option<f64>) -> Cell<'static> {
    amount.map_or(Cell::Empty, Cell::Real)
}

const COLUMNS: [(&str, Kind, Getter); 25] = [
    ("job_id", Kind::Text, |(job, ..)| Cell::text(&job.submission.job_id)),
    ("submit_time", Kind::Time, |(job, ..)| Cell::Time(job.submission.submit_time)),
    ("number", Kind::Whole, |(_, number, _)| Cell::Whole(number as i64)),
    ("name", Kind::Text, |(.., stage)| Cell::text(&stage.name)),
    ("parents", Kind::Text, |(.., stage)| {
        Cell::Text(stage.parents.iter().map(u32::to_string).collect::<Vec<_>>().join("|").into())
    }),
    ("start_time", Kind::Time, |(.., stage)| Cell::Time(stage.start_time)),
    ("first_task_time", Kind::Time, |(.., stage)| Cell::Time(stage.first_task_time)),
    ("finish_time", Kind::Time, |(.., stage)| Cell::Time(stage.finish_time)),
    ("tasks", Kind::Whole, |(.., stage)| bytes(Some(stage.times.tasks()))),
    ("total_seconds", Kind::Real, |(.., stage)| Cell::Real(stage.times.total_seconds())),
    ("task_times", Kind::Text, |(.., stage)| Cell::Text(stage.times.to_string().into())),
    ("cpu_seconds", Kind::Real, |(.., stage)| seconds(stage.cpu_seconds)),
    ("gc_seconds", Kind::Real, |(.., stage)| seconds(stage.gc_seconds)),
    ("overhead_seconds", Kind::Real, |(.., stage)| seconds(stage.overhead_seconds)),
    ("input_bytes", Kind::Whole, |(.., stage)| bytes(stage.input_bytes)),
    ("shuffle_read_bytes", Kind::Whole, |(.., stage)| bytes(stage.shuffle_read_bytes)),
    ("shuffle_write_bytes", Kind::Whole, |(.., stage)| bytes(stage.shuffle_write_bytes)),
    ("spilled_bytes", Kind::Whole, |(.., stage)| bytes(stage.spilled_bytes)),
    ("working_bytes", Kind::Whole, |(.., stage)| bytes(stage.working_bytes)),
    ("longest_task_bytes", Kind::Whole, |(.., stage)| bytes(stage.longest_task_bytes)),
    ("median_task_bytes", Kind::Whole, |(.., stage)| bytes(stage.median_task_bytes)),
    ("failed_attempts", Kind::Whole, |(.., stage)| Cell::Whole(stage.failed_attempts.into())),
    ("failed_seconds", Kind::Real, |(.., stage)| Cell::Real(stage.failed_seconds)),
    ("lost_attempts", Kind::Whole, |(.., stage)| Cell::Whole(stage.lost_attempts.into())),
    ("lost_seconds", Kind::Real, |(.., stage)| Cell::Real(stage.lost_seconds)),
];

pub(super) fn encode(jobs: &[Job]) -> io::Result<Vec<u8>> {
    let rows = || {
        jobs.iter().flat_map(|job| {
            let stages = job.trace.iter().flat_map(|trace| &trace.stages);
            stages.enumerate().map(move |(number, stage)| (job, number, stage))
        })
    };
    parquet::encode(COLUMNS.map(|(name, kind, get)| parquet::column(name, kind, rows().map(get))).into())
}

/// Gives each of a part's jobs its executed stages.
pub(super) fn read_into(file: Vec<u8>, jobs: &mut [Job]) -> Result<(), String> {
    let table = Table::decode(file, &|_| true)?;
    let mut columns = COLUMNS.iter().map(|(name, ..)| table.cells(name)).collect::<Result<Vec<_>, _>>()?;
    let mut owners: FxHashMap<_, _> = jobs
        .iter_mut()
        .map(|job| ((job.submission.job_id.clone(), Some(job.submission.submit_time)), job))
        .collect();
    for row in 1..=table.rows() {
        let cells = std::array::from_fn(|column| columns[column].next().unwrap_or(Cell::Empty));
        let stray_row = || format!("row {row} is not a stage of a job in this part");
        let job = owners.get_mut(&(text(&cells[0]).to_owned(), time(&cells[1]))).ok_or_else(stray_row)?;
        job.trace.get_or_insert_default().stages.push(stage(&cells).ok_or_else(stray_row)?);
    }
    Ok(())
}

fn stage(cells: &[Cell; COLUMNS.len()]) -> Option<ExecutedStage> {
    let [_, _, _, name, parents, start, first_task, finish, _, _, times, cpu, gc, overhead, amounts @ ..] =
        cells;
    let [input, shuffle_read, shuffle_write, spilled, working, longest, median, failures @ ..] = amounts;
    let [failed_attempts, failed_seconds, lost_attempts, lost_seconds] = failures;
    Some(ExecutedStage {
        name: text(name).to_owned(),
        parents: text(parents).split_terminator('|').map(str::parse).collect::<Result<_, _>>().ok()?,
        start_time: time(start)?,
        first_task_time: time(first_task)?,
        finish_time: time(finish)?,
        times: text(times).parse().ok()?,
        cpu_seconds: real(cpu),
        gc_seconds: real(gc),
        overhead_seconds: real(overhead),
        input_bytes: whole(input),
        shuffle_read_bytes: whole(shuffle_read),
        shuffle_write_bytes: whole(shuffle_write),
        spilled_bytes: whole(spilled),
        working_bytes: whole(working),
        longest_task_bytes: whole(longest),
        median_task_bytes: whole(median),
        failed_attempts: whole(failed_attempts)?.try_into().ok()?,
        failed_seconds: real(failed_seconds)?,
        lost_attempts: whole(lost_attempts)?.try_into().ok()?,
        lost_seconds: real(lost_seconds)?,
    })
}
