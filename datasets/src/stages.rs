//! The job table as Parquet.

use std::io;

use yarnwise_domain::Job;
use yarnwise_logs::Reading;
use yarnwise_logs::table::{COLUMNS, Cell, Column, MASTER_COLUMN, TableBuilder};

use crate::parquet::{self, Table};

pub(crate) fn encode(jobs: &[&Job]) -> io::Result<Vec<u8>> {
    let rows =
        || jobs.iter().flat_map(|&job| (0..job.submission.stages.len()).map(move |stage| (job, stage)));
    let columns = COLUMNS.iter().chain([&MASTER_COLUMN]).map(|column| {
        parquet::column(column.name, column.kind(), rows().map(|(job, stage)| column.get(job, stage)))
    });
    parquet::encode(columns.collect())
}

/// A user's own table.
pub(crate) fn read_table(bytes: Vec<u8>) -> Result<Reading, String> {
    read(bytes, None)
}

/// A part of a dataset.
pub(crate) fn read_part(bytes: Vec<u8>) -> Result<Reading, String> {
    read(bytes, Some(&MASTER_COLUMN))
}

fn read(bytes: Vec<u8>, extra: Option<&'static Column>) -> Result<Reading, String> {
    let is_known = |header: &str| {
        COLUMNS.iter().chain([&MASTER_COLUMN]).any(|column| column.name.eq_ignore_ascii_case(header.trim()))
    };
    let table = Table::decode(bytes, is_known)?;
    let mut builder = TableBuilder::default();
    let headers: Vec<&str> =
        table.headers.iter().map(String::as_str).filter(|&header| header != MASTER_COLUMN.name).collect();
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
