//! Reads the job table as CSV, or with tabs, semicolons or bars as separators.

use std::cell;
use std::io::{self, Read};
use std::path::Path;

use csv::ByteRecord;
use yarnwise_domain::Job;

use super::limits::check_rows;
use super::quoting::Quoting;
use super::spreadsheet::unguard_text;
use super::{Cell, Column, TableBuilder, TableOptions};
use crate::source::too_long;
use crate::{LogError, MAX_RECORD_BYTES, Notes};

/// The most lines of titles and comments that are expected above the header.
const MAX_LINES_BEFORE: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    delimiter: u8,
    /// The number of bytes before the header. `lines` is the same distance in lines.
    bytes: usize,
    lines: u64,
    quoting: Quoting,
}

/// Finds the header, which is the first line with both required columns. Failing that, one is enough,
/// so that the error can name the column that is missing.
pub(crate) fn find_layout(head: &[u8], options: &TableOptions) -> Option<Layout> {
    let mut bytes = 0;
    let mut lines = 0;
    let mut partial = None;
    for line in head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).take(2 * MAX_LINES_BEFORE) {
        for delimiter in *b",\t;|" {
            let text = String::from_utf8_lossy(line);
            let headers = text.split(char::from(delimiter));
            match headers.filter(|header| options.is_required(header.trim().trim_matches('"'))).count() {
                0 => {}
                1 => {
                    let is_plausible = line.contains(&delimiter) || bytes == 0;
                    if partial.is_none() && is_plausible {
                        partial = Some(Layout { delimiter, bytes, lines, quoting: Quoting::Doubled });
                    }
                }
                _ => return Some(Layout { delimiter, bytes, lines, quoting: Quoting::Doubled }),
            }
        }
        bytes += line.len();
        lines += u64::from(line.ends_with(b"\n"));
    }
    partial
}

pub(crate) fn read_delimited(
    bytes: &[u8],
    mut layout: Layout,
    path: &Path,
    options: &TableOptions,
    accept: &mut dyn FnMut(Job),
) -> Result<Notes, LogError> {
    let body = &bytes[layout.bytes..];
    let mut table = TableBuilder::new(options);
    let mut header = ByteRecord::new();
    reader(body, layout)
        .read_byte_record(&mut header)
        .map_err(|cause| LogError::Malformed(cause.to_string()))?;
    let names: Vec<_> = header.iter().map(String::from_utf8_lossy).collect();
    let columns = table.columns(path, names.iter().map(AsRef::as_ref))?;
    let is_padded = names.iter().any(|name| name.trim() != name);
    // Where the comma is the decimal mark, spreadsheets separate cells by semicolons.
    if layout.delimiter == b';' {
        table.dialect.usual_mark = None;
    }
    layout.quoting = find_quoting(body, layout, &columns)?;
    let mut rows = 0;
    each_row(body, layout, |_, _, row| {
        rows += 1;
        for (column, field) in used(&columns, row) {
            table.dialect.look_at(column, str::from_utf8(field).unwrap_or_default().trim());
        }
    })?;
    check_rows(rows)?;
    each_row(body, layout, |line, written, row| {
        let has_lines = written.contains(&b'\n');
        let damage = if has_lines && !layout.quoting.is_kept_by(written, layout.delimiter) {
            Some("a quote is never closed, and takes in the lines after it".to_owned())
        } else if has_lines && swallows_rows(written, layout, &columns) {
            Some("a quote takes in the rows after it, up to the next quote".to_owned())
        } else if row.len() == columns.len() {
            let garbled = used(&columns, row).find(|(_, field)| str::from_utf8(field).is_err());
            garbled.map(|(column, _)| format!("{} is not UTF-8 text; save the table as UTF-8", column.name))
        } else {
            Some(format!("it has {} cells, and the header {}", row.len(), columns.len()))
        };
        let cells = used(&columns, row).map(|(column, field)| {
            let text = str::from_utf8(field).unwrap_or_default();
            let is_prose = matches!(column.name, "name" | "query") && !is_padded;
            (column, Cell::text(unguard_text(if is_prose { text } else { text.trim() })))
        });
        table.add_row(format_args!("line {line}"), cells, damage);
    })?;
    Ok(table.finish(accept))
}

/// Returns the quoting under which the fewest rows are at fault. Doubled quotes win a tie.
fn find_quoting(body: &[u8], layout: Layout, columns: &[Option<&Column>]) -> Result<Quoting, LogError> {
    if !body.contains(&b'"') {
        return Ok(Quoting::Doubled);
    }
    let faults = |quoting: Quoting| -> Result<usize, LogError> {
        let mut lines = 0;
        each_row(body, Layout { quoting, ..layout }, |_, written, row| {
            let is_sound = row.len() == columns.len()
                && quoting.is_kept_by(written, layout.delimiter)
                && !swallows_rows(written, layout, columns)
                && (quoting != Quoting::Never || !has_quoted_cell(row));
            if !is_sound {
                lines += written.split(|&byte| byte == b'\n').count();
            }
        })?;
        Ok(lines)
    };
    // A stray quote may make a row too long under one quoting, and not under another.
    let mut best = (faults(Quoting::Doubled).unwrap_or(usize::MAX), Quoting::Doubled);
    // Whoever separates cells with commas must quote some, so there a quote that is never closed is damage.
    let needs_quotes = matches!(layout.delimiter, b',' | b';');
    for quoting in [Quoting::Backslash, Quoting::Never] {
        if best.0 > 0 && !(needs_quotes && quoting == Quoting::Never) {
            let count = faults(quoting).unwrap_or(usize::MAX);
            best = if count < best.0 { (count, quoting) } else { best };
        }
    }
    Ok(best.1)
}

/// A cell with a quote at each end was most likely quoted by its writer.
fn has_quoted_cell(row: &ByteRecord) -> bool {
    row.iter().any(|cell| matches!(cell, [b'"', .., b'"']))
}

/// Returns whether a row has several lines, each of which would be a row with a time of submission by itself.
fn swallows_rows(written: &[u8], layout: Layout, columns: &[Option<&Column>]) -> bool {
    let time = columns.iter().position(|column| column.is_some_and(|column| column.name == "submit_time"));
    let is_row = |line: &[u8]| {
        let cells: Vec<&[u8]> = line.split(|&byte| byte == layout.delimiter).collect();
        cells.len() == columns.len()
            && time.is_none_or(|at| cells[at].iter().filter(|byte| byte.is_ascii_digit()).count() >= 4)
    };
    written.contains(&b'\n') && written.split(|&byte| byte == b'\n').all(is_row)
}

fn used<'a>(
    columns: &'a [Option<&'static Column>],
    row: &'a ByteRecord,
) -> impl Iterator<Item = (&'static Column, &'a [u8])> {
    columns.iter().zip(row).filter_map(|(column, field)| Some(((*column)?, field)))
}

fn reader<R: Read>(input: R, layout: Layout) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    layout.quoting.configure(builder.delimiter(layout.delimiter).flexible(true).has_headers(false));
    builder.from_reader(input)
}

/// Gives the `csv` crate no more than one row may have, since it would hold a row of any length.
struct RowLimit<'a> {
    rest: &'a [u8],
    bytes_in_row: &'a cell::Cell<usize>,
}

impl Read for RowLimit<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_in_row.get() > MAX_RECORD_BYTES {
            return Err(too_long("the row", MAX_RECORD_BYTES));
        }
        let length = self.rest.read(buffer)?;
        self.bytes_in_row.set(self.bytes_in_row.get() + length);
        Ok(length)
    }
}

/// Calls `read` with each row's line, its text as written, and its cells. It skips empty rows, and the
/// header wherever joined files repeat it.
fn each_row(
    body: &[u8],
    layout: Layout,
    mut read: impl FnMut(u64, &[u8], &ByteRecord),
) -> Result<(), LogError> {
    let bytes_in_row = cell::Cell::new(0);
    let mut reader = reader(RowLimit { rest: body, bytes_in_row: &bytes_in_row }, layout);
    let mut row = ByteRecord::new();
    let mut header = None;
    loop {
        let start = reader.position().byte() as usize;
        // The reader's position is that of the line breaks before the row.
        let breaks = body[start..].iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
        let blank_lines = memchr::memchr_iter(b'\n', &body[start..start + breaks]).count();
        let line = layout.lines + reader.position().line() + blank_lines as u64;
        bytes_in_row.set(0);
        if !reader
            .read_byte_record(&mut row)
            .map_err(|cause| LogError::Malformed(format!("line {line}: {cause}")))?
        {
            return Ok(());
        }
        let is_header = *header.get_or_insert_with(|| row.clone()) == row;
        if !is_header && !row.as_slice().trim_ascii().is_empty() {
            let written = &body[start + breaks..reader.position().byte() as usize];
            let end =
                written.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r')).map_or(0, |last| last + 1);
            read(line, &written[..end], &row);
        }
    }
}
