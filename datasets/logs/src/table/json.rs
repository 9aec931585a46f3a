//! Reads the job table as JSON Lines, as a list of rows, or as the `{"jobs": [...]}` that `yarnwise
//! jobs` prints.

use std::io::BufRead;
use std::path::Path;

use serde_json::Value;
use yarnwise_domain::Job;

use super::{Cell, TableBuilder, TableOptions};
use crate::json::{Object, Walker, parse_line};
use crate::source::each_line;
use crate::{LogError, Notes};

pub(crate) fn read_json(
    mut input: impl BufRead,
    path: &Path,
    options: &TableOptions,
    accept: &mut dyn FnMut(Job),
) -> Result<Notes, LogError> {
    let mut table = TableBuilder::new(options);
    let mut notes = Notes::default();
    table.take_partition(path);
    let head = input.fill_buf()?.trim_ascii_start();
    let is_printed = head.get(1..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"jobs\""));
    let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    if is_printed || head.starts_with(b"[") || first_line == b"{" {
        let mut row = |walker: &mut Walker<_>| -> Result<(), String> {
            let line = walker.line();
            let row: Object = walker.value()?;
            add_row(&mut table, line, &row);
            Ok(())
        };
        Walker::new(input).records(&mut notes, |walker, _| match is_printed {
            true => walker
                .fields(|walker, key| if key == "jobs" { walker.items(&mut row) } else { walker.skip() }),
            false => row(walker),
        })?;
    } else {
        each_line(input, 0, &mut notes, |line, number, _| {
            let row: Object = parse_line(line)?;
            add_row(&mut table, number, &row);
            Ok(())
        });
    }
    table.notes.may_improve = notes.may_improve;
    table.notes.unlisted_faults += notes.unlisted_faults;
    table.notes.remarks.extend(notes.remarks);
    for fault in notes.faults {
        table.notes.fault(fault);
    }
    Ok(table.finish(accept))
}

fn add_row(table: &mut TableBuilder, line: usize, row: &Object) {
    let mut damage = None;
    let mut cells = Vec::with_capacity(row.len());
    let options = table.options;
    let mut found: Vec<_> =
        row.iter().filter_map(|(key, value)| Some((table.column(key)?, key, value))).collect();
    // If two keys lead to one column, the renamed one is sorted last, and so wins.
    found.sort_by_key(|(_, key, _)| options.is_renamed(key));
    for (column, _, value) in found {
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
    table.add_row(format_args!("line {line}"), cells.into_iter(), damage);
}
