//! Reads and writes the job table, which has one row for each stage, as Parquet.

use std::io;
use std::path::Path;

use yarnwise_domain::Job;
use yarnwise_logs::Notes;
use yarnwise_logs::table::{Cell, Column, DATASET_COLUMNS, TableBuilder, TableOptions};

use super::schema::{is_required_of_stages, stage_columns};
use crate::FileStatus;
use crate::parquet::{self, Table};

pub(super) fn encode(jobs: &[Job]) -> io::Result<Vec<u8>> {
    let rows = || jobs.iter().flat_map(|job| (0..job.submission.stages.len()).map(move |stage| (job, stage)));
    let columns = stage_columns().map(|column| {
        parquet::column(column.name, column.kind(), rows().map(|(job, stage)| column.get(job, stage)))
    });
    parquet::encode(columns.collect())
}

/// Reads a user's own table.
pub(crate) fn read_table(
    bytes: Vec<u8>,
    path: &Path,
    options: &TableOptions,
    accept: &mut dyn FnMut(Job),
) -> Result<Notes, FileStatus> {
    let table = Table::decode_within_limits(bytes, &|header| options.column(header).is_some())
        .map_err(FileStatus::Failed)?;
    let is_for_users = |header: &&str| DATASET_COLUMNS.iter().all(|column| column.name != *header);
    let headers: Vec<&str> = table.headers.iter().map(String::as_str).filter(is_for_users).collect();
    if headers.contains(&"task") && headers.contains(&"block_hosts") || headers.contains(&"task_times") {
        return Err(FileStatus::Skipped("it is a dataset's table of tasks; give the dataset's folder"));
    }
    let mut builder = TableBuilder::new(options);
    let found = builder.columns(path, headers.iter().copied())?;
    let known = found.into_iter().zip(headers).filter_map(|(column, header)| Some((column?, header)));
    add_rows(&mut builder, &table, known).map_err(FileStatus::Failed)?;
    Ok(builder.finish(accept))
}

/// Reads the wanted columns of a dataset's part.
pub(super) fn read_part(bytes: Vec<u8>, is_wanted: fn(&str) -> bool) -> Result<Vec<Job>, String> {
    let table = Table::decode(bytes, &is_wanted)?;
    let options = TableOptions::default();
    let mut jobs = Vec::new();
    let mut builder = TableBuilder::new(&options);
    let columns = stage_columns().filter(|column| {
        is_wanted(column.name) && (table.has(column.name) || is_required_of_stages(column.name))
    });
    add_rows(&mut builder, &table, columns.map(|column| (column, column.name)))?;
    let notes = builder.finish_part(&mut |job| jobs.push(job));
    match notes.faults.into_iter().next() {
        Some(fault) => Err(fault),
        None => Ok(jobs),
    }
}

fn add_rows<'a>(
    builder: &mut TableBuilder,
    table: &Table,
    headers: impl Iterator<Item = (&'static Column, &'a str)>,
) -> Result<(), String> {
    let mut columns = headers
        .map(|(column, header)| Ok((column, table.cells(header)?)))
        .collect::<Result<Vec<_>, String>>()?;
    for row in 1..=table.rows() {
        let cells = columns.iter_mut().map(|(column, cells)| (*column, cells.next().unwrap_or(Cell::Empty)));
        builder.add_row(format_args!("row {row}"), cells, None);
    }
    Ok(())
}
