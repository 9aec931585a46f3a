//! The job table as CSV or TSV.

use std::io::BufRead;

use super::spreadsheet::unguard_text;
use super::{Cell, TableBuilder};
use crate::{LogError, Reading};

/// The separator of the first line, if that is a job table's header. One required column is
/// enough, so that a table which lacks the other is told so.
pub(crate) fn find_delimiter(head: &[u8]) -> Option<u8> {
    let line = head.split(|&byte| matches!(byte, b'\n' | b'\r')).next()?;
    [b',', b'\t'].into_iter().find(|&delimiter| {
        String::from_utf8_lossy(line).split(char::from(delimiter)).any(|header| {
            let header = header.trim().trim_matches('"');
            header.eq_ignore_ascii_case("job_id") || header.eq_ignore_ascii_case("submit_time")
        })
    })
}

pub(crate) fn read_delimited(input: impl BufRead, delimiter: u8) -> Result<Reading, LogError> {
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(input);
    let mut table = TableBuilder::default();
    let headers = reader.headers().map_err(|cause| LogError::Malformed(format!("line 1: {cause}")))?;
    let columns = table.columns(headers.iter())?;
    let mut record = csv::ByteRecord::new();
    loop {
        match reader.read_byte_record(&mut record) {
            Ok(true) if record.iter().all(|field| field.trim_ascii().is_empty()) => continue,
            Ok(true) => {}
            Ok(false) => break,
            Err(cause) => {
                table.add_fault(format!("line {}: {cause}", reader.position().line()));
                break;
            }
        }
        let used = || columns.iter().zip(&record).filter_map(|(column, field)| Some(((*column)?, field)));
        let damage = if record.len() == columns.len() {
            let garbled = used().find(|(_, field)| str::from_utf8(field).is_err());
            garbled.map(|(column, _)| format!("{} is not UTF-8 text", column.name))
        } else {
            Some(format!("it has {} cells, and the header {}", record.len(), columns.len()))
        };
        let cells = used().map(|(column, field)| {
            (column, Cell::text(unguard_text(str::from_utf8(field).unwrap_or_default())))
        });
        let line = record.position().map_or(0, csv::Position::line);
        table.add_row(format_args!("line {line}"), cells, damage);
    }
    Ok(table.finish())
}
