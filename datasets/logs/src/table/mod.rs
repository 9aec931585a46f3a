//! The job table: one row for each stage of each job.
//!
//! [`COLUMNS`] is its one definition. Writers take a [`Cell`] from each column. Readers give cells
//! to a [`TableBuilder`], which checks them and joins rows into jobs.

mod builder;
mod cell;
mod columns;
mod delimited;
mod dialect;
mod json;
mod limits;
mod numbers;
mod options;
mod own_features;
mod quoting;
mod spreadsheet;
mod times;
mod workbook;

pub use builder::TableBuilder;
pub use cell::{Cell, Kind};
pub use columns::{COLUMNS, Column, DATASET_COLUMNS};
pub(crate) use delimited::{Layout, find_layout, read_delimited};
pub(crate) use json::read_json;
pub(crate) use limits::MAX_TABLE_BYTES;
pub use limits::{check_rows, check_text};
pub use numbers::DecimalMark;
pub use options::{Renaming, TableOptions};
pub use spreadsheet::guard_text;
pub use times::{DateOrder, written_time};
pub(crate) use workbook::read_workbook;
