//! The job table as Parquet.

use std::path::Path;

use yarnwise_domain::Job;
use yarnwise_logs::Reading;
use yarnwise_logs::table::{COLUMNS, Cell, Column, MASTER_COLUMN, TableBuilder};
use yarnwise_storage::WriteError;

use crate::parquet::{self, Table};

pub(crate) fn write(path: &Path, jobs: &[&Job]) -> Result<(), WriteError> {
    let rows =
        || jobs.iter().flat_map(|&job| (0..job.submission.stages.len()).map(move |stage| (job, stage)));
    let columns = COLUMNS.iter().chain([&MASTER_COLUMN]).map(|column| {
        parquet::column(column.name, column.kind(), rows().map(|(job, stage)| column.get(job, stage)))
    });
    parquet::write(path, columns.collect())
}

/// A user's own table.
pub(crate) fn read_table(path: &Path) -> Result<Reading, String> {
    read(path, None)
}

/// A part of a dataset.
pub(crate) fn read_part(path: &Path) -> Result<Reading, String> {
    read(path, Some(&MASTER_COLUMN))
}

fn read(path: &Path, extra: Option<&'static Column>) -> Result<Reading, String> {
    let table = Table::read(path)?;
    let mut builder = TableBuilder::default();
    let headers: Vec<&str> = table.headers().filter(|&header| header != MASTER_COLUMN.name).collect();
    let found = builder.columns(headers.iter().copied()).map_err(|cause| cause.to_string())?;
    let known = found.into_iter().zip(headers).filter_map(|(column, header)| Some((column?, header)));
    let mut columns = Vec::new();
    for (column, header) in known.chain(extra.map(|column| (column, column.name))) {
        columns.push((column, table.cells(header)?));
    }
    for row in 1..=table.rows() {
        let cells = columns.iter_mut().map(|(column, cells)| (*column, cells.next().unwrap_or(Cell::Empty)));
        builder.add_row(format_args!("row {row}"), cells, None);
    }
    Ok(builder.finish())
}
