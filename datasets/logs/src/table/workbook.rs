//! Reads the job table from an Excel workbook. Every sheet that has the required headers counts. Cells are
//! streamed, since a sheet's range may be vast and nearly empty.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, Xlsx, XlsxError};
use yarnwise_domain::Job;

use super::limits::{check_rows, check_text};
use super::{Cell, Column, Kind, TableBuilder, TableOptions};
use crate::{Archive, LogError, Notes};

const MAX_UNPACKED_BYTES: usize = 512 << 20;
/// All shared strings are loaded before any row is seen, so a small file may not stand for much.
const ALLOWANCE_BYTES: usize = 16 << 20;
const MAX_RATIO: usize = 50;
const MAX_COLUMNS: usize = 16_384;
const NO_TABLE: &str =
    "it is a workbook, and no sheet has job_id and submit_time columns; --column maps other headers";

type Workbook = Xlsx<BufReader<File>>;
/// Each cell comes with the number of its column. The only empty ones are formulas that were never worked out.
type Row<'a> = [(u32, DataRef<'a>)];

pub(crate) fn read_workbook(
    archive: Archive,
    path: &Path,
    options: &TableOptions,
    accept: &mut dyn FnMut(Job),
) -> Result<Notes, LogError> {
    let file = archive.into_checked_file(|bytes| {
        bytes.saturating_mul(MAX_RATIO).clamp(ALLOWANCE_BYTES, MAX_UNPACKED_BYTES)
    })?;
    let file_bytes = file.metadata()?.len() as usize;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(malformed)?;
    let sheets = workbook.sheet_names();
    let mut rows = 0;
    let mut text_bytes = 0;
    for sheet in &sheets {
        each_row(&mut workbook, sheet, |_, row| {
            rows += 1;
            text_bytes += row.iter().map(|(_, value)| text(value).len()).sum::<usize>();
            check_rows(rows).and(check_text(text_bytes, file_bytes))
        })?;
    }
    let mut table = TableBuilder::new(options);
    let mut others = Vec::new();
    for sheet in &sheets {
        if !read_sheet(&mut workbook, sheet, path, &mut table)? {
            others.push(sheet);
        }
    }
    if others.len() == sheets.len() {
        return Err(LogError::Foreign(NO_TABLE));
    }
    let mut notes = table.finish(accept);
    if !others.is_empty() {
        notes.remark(format!("these sheets lack job_id or submit_time, and are not read: {others:?}"));
    }
    Ok(notes)
}

/// Returns whether the sheet has a job table.
fn read_sheet(
    workbook: &mut Workbook,
    sheet: &str,
    path: &Path,
    table: &mut TableBuilder,
) -> Result<bool, LogError> {
    let mut columns: Option<Vec<(u32, &'static Column)>> = None;
    each_row(workbook, sheet, |number, row| {
        let is_header = row.iter().filter(|(_, value)| table.options.is_required(text(value))).count() > 1;
        if is_header {
            let found = table.columns(path, row.iter().map(|(_, value)| text(value)))?;
            columns =
                Some(row.iter().zip(found).filter_map(|(cell, column)| Some((cell.0, column?))).collect());
        } else if let Some(columns) = &columns {
            let find = |place: u32| columns.iter().find(|(at, _)| *at == place).map(|(_, column)| *column);
            let used = || row.iter().filter_map(|(place, value)| Some((find(*place)?, value)));
            if used().next().is_some() {
                let cells = used().map(|(column, value)| (column, cell(value, column)));
                let damage = used().find(|(_, value)| **value == DataRef::Empty).map(|(column, _)| {
                    format!(
                        "{} is a formula without a saved value; open and save it in a spreadsheet",
                        column.name
                    )
                });
                table.add_row(format_args!("sheet {sheet:?}, row {number}"), cells, damage);
            }
        }
        Ok(())
    })?;
    Ok(columns.is_some())
}

/// Calls `read` with each row that is not empty, and its number as Excel shows it.
fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut read: impl FnMut(u64, &Row) -> Result<(), LogError>,
) -> Result<(), LogError> {
    let mut cells = match workbook.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(()),
        opened => opened.map_err(malformed)?,
    };
    let mut row = Vec::new();
    let mut number = 0;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(malformed)? {
        let (index, column) = cell.pos;
        let own_number = u64::from(index) + 1;
        if own_number != number && !row.is_empty() {
            read(number, &std::mem::take(&mut row))?;
        }
        number = own_number;
        if row.len() == MAX_COLUMNS {
            return Err(LogError::Malformed(format!(
                "row {number} has more than the limit of {MAX_COLUMNS} cells"
            )));
        }
        if cell.value != DataRef::Empty || cell.formula.is_some() {
            row.push((column, cell.value));
        }
    }
    if row.is_empty() { Ok(()) } else { read(number, &row) }
}

fn malformed(cause: XlsxError) -> LogError {
    LogError::Malformed(format!("its workbook cannot be read: {cause}"))
}

fn text<'a>(value: &'a DataRef) -> &'a str {
    match value {
        DataRef::SharedString(text) => text,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        _ => "",
    }
}

fn cell<'a>(value: &'a DataRef, column: &Column) -> Cell<'a> {
    match value {
        DataRef::Int(number) => Cell::Whole(*number),
        DataRef::Float(number) => Cell::Real(*number),
        DataRef::Bool(flag) => Cell::Flag(*flag),
        DataRef::Error(error) => Cell::Text(error.to_string().into()),
        // Excel counts both times and durations in days.
        DataRef::DateTime(days) if column.kind() == Kind::Real && column.name.ends_with("seconds") => {
            Cell::Real((days.as_f64() * 86_400_000.0).round() / 1000.0)
        }
        // A workbook's times have no zone, so they go the way of written ones.
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            Cell::Text(
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}").into(),
            )
        }
        _ if matches!(column.name, "name" | "query") => Cell::text(text(value)),
        _ => Cell::text(text(value).trim()),
    }
}
