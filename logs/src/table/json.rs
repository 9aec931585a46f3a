//! The job table as JSON Lines, or as the `{"jobs": [...]}` that `yarnwise jobs` prints.

use std::fmt::Display;
use std::io::BufRead;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Cell, TableBuilder};
use crate::source::{json_fault, next_line};
use crate::{LogError, Reading};

type Row = Map<String, Value>;

pub(crate) fn is_json(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    text.starts_with('{') && (text.contains("\"job_id\"") || text.contains("\"submit_time\""))
}

pub(crate) fn read_json(mut input: impl BufRead) -> Result<Reading, LogError> {
    let mut table = TableBuilder::default();
    let after_brace = input.fill_buf()?.trim_ascii_start().get(1..).unwrap_or_default();
    if after_brace.trim_ascii_start().starts_with(b"\"jobs\"") {
        read_document(input, &mut table)?;
    } else {
        read_lines(input, &mut table);
    }
    Ok(table.finish())
}

fn read_document(input: impl BufRead, table: &mut TableBuilder) -> Result<(), LogError> {
    #[derive(Deserialize)]
    struct Document {
        jobs: Vec<Row>,
    }

    let document: Document = serde_json::from_reader(input)
        .map_err(|cause| LogError::Malformed(json_fault(cause.line(), &cause)))?;
    for (index, row) in document.jobs.iter().enumerate() {
        add_row(table, format_args!("row {}", index + 1), row);
    }
    Ok(())
}

fn read_lines(mut input: impl BufRead, table: &mut TableBuilder) {
    let mut line = Vec::new();
    for number in 1.. {
        match next_line(&mut input, &mut line) {
            Ok(true) if line.trim_ascii().is_empty() => {}
            Ok(true) => match serde_json::from_slice(line.trim_ascii_end()) {
                Ok(row) => add_row(table, format_args!("line {number}"), &row),
                Err(cause) => table.add_fault(json_fault(number, &cause)),
            },
            Ok(false) => break,
            Err(cause) => return table.add_fault(format!("line {number}: {cause}")),
        }
    }
}

fn add_row(table: &mut TableBuilder, place: impl Display, row: &Row) {
    let mut damage = None;
    let mut cells = Vec::with_capacity(row.len());
    for (column, value) in row.iter().filter_map(|(key, value)| Some((table.column(key)?, value))) {
        let cell = match value {
            Value::Null => Cell::Empty,
            Value::Bool(flag) => Cell::Flag(*flag),
            Value::String(text) => Cell::text(text),
            Value::Number(number) => {
                number.as_i64().map(Cell::Whole).or(number.as_f64().map(Cell::Real)).unwrap_or(Cell::Empty)
            }
            Value::Array(_) | Value::Object(_) => {
                damage = Some(format!("{} is not a single value", column.name));
                continue;
            }
        };
        cells.push((column, cell));
    }
    table.add_row(place, cells.into_iter(), damage);
}
