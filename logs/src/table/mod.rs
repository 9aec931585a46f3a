//! The job table: one row for each stage of each job.
//!
//! [`COLUMNS`] is its one definition. Writers take a [`Cell`] from each column. Readers give cells
//! to a [`TableBuilder`], which checks them and joins rows into jobs.

mod builder;
mod cell;
mod columns;
mod delimited;
mod json;
mod spreadsheet;

pub use builder::TableBuilder;
pub use cell::{Cell, Kind};
pub use columns::{COLUMNS, Column, MASTER_COLUMN};
pub(crate) use delimited::{find_delimiter, read_delimited};
pub(crate) use json::{is_json, read_json};
pub use spreadsheet::guard_text;
