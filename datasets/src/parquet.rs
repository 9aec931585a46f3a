//! Between Parquet files and columns of cells.

use std::fs::File;
use std::path::Path;

use polars::prelude::*;
use yarnwise_domain::Timestamp;
use yarnwise_logs::table::{Cell, Kind};
use yarnwise_storage::{WriteError, replace_file};

pub(crate) fn column<'a>(name: &str, kind: Kind, cells: impl Iterator<Item = Cell<'a>>) -> Column {
    let name = PlSmallStr::from(name);
    let whole = |cell| match cell {
        Cell::Whole(number) | Cell::Time(Timestamp(number)) => Some(number),
        _ => None,
    };
    match kind {
        Kind::Text => {
            let texts = cells.map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None });
            StringChunked::from_iter_options(name, texts).into_column()
        }
        Kind::Real => {
            let numbers = cells.map(|cell| if let Cell::Real(number) = cell { Some(number) } else { None });
            Float64Chunked::from_iter_options(name, numbers).into_column()
        }
        Kind::Flag => {
            BooleanChunked::from_iter_values(name, cells.map(|cell| cell == Cell::Flag(true))).into_column()
        }
        Kind::Whole => Int64Chunked::from_iter_options(name, cells.map(whole)).into_column(),
        Kind::Time => Int64Chunked::from_iter_options(name, cells.map(whole))
            .into_datetime(TimeUnit::Milliseconds, Some(TimeZone::UTC))
            .into_column(),
    }
}

pub(crate) fn write(path: &Path, columns: Vec<Column>) -> Result<(), WriteError> {
    replace_file(path, |out| {
        let mut frame = DataFrame::new_infer_height(columns).map_err(std::io::Error::other)?;
        ParquetWriter::new(out).finish(&mut frame).map(drop).map_err(std::io::Error::other)
    })
}

pub(crate) struct Table(DataFrame);

pub(crate) type Cells<'a> = Box<dyn Iterator<Item = Cell<'a>> + 'a>;

impl Table {
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|cause| cause.to_string())?;
        // polars panics on some damaged pages, and on column types that this build leaves out.
        match std::panic::catch_unwind(|| ParquetReader::new(file).finish()) {
            Ok(Ok(frame)) => Ok(Self(frame)),
            Ok(Err(cause)) => Err(format!("it is not valid Parquet: {cause}")),
            Err(_) => Err("it is damaged, or has a Parquet column type that yarnwise cannot read".to_owned()),
        }
    }

    pub fn rows(&self) -> usize {
        self.0.height()
    }

    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.0.columns().iter().map(|column| column.name().as_str())
    }

    pub fn cells(&self, name: &str) -> Result<Cells<'_>, String> {
        let column = self.0.column(name).map_err(|_| format!("it has no {name} column"))?;
        cells(column.as_materialized_series()).map_err(|cause| format!("column {name}: {cause}"))
    }
}

fn cells(series: &Series) -> PolarsResult<Cells<'_>> {
    fn boxed<'a, T>(
        values: impl Iterator<Item = Option<T>> + 'a,
        cell: impl Fn(T) -> Cell<'a> + 'a,
    ) -> Cells<'a> {
        Box::new(values.map(move |value| value.map_or(Cell::Empty, &cell)))
    }
    // pandas writes NaN for a missing number.
    let real = |number: f64| if number.is_nan() { Cell::Empty } else { Cell::Real(number) };
    Ok(match series.dtype() {
        DataType::Null => Box::new(std::iter::repeat(Cell::Empty)),
        DataType::String => boxed(series.str()?.iter(), Cell::text),
        DataType::Boolean => boxed(series.bool()?.iter(), Cell::Flag),
        DataType::Int64 => boxed(series.i64()?.iter(), Cell::Whole),
        DataType::Float64 => boxed(series.f64()?.iter(), real),
        DataType::Datetime(unit, _) => {
            let per_milli = match unit {
                TimeUnit::Milliseconds => 1,
                TimeUnit::Microseconds => 1_000,
                TimeUnit::Nanoseconds => 1_000_000,
            };
            boxed(series.datetime()?.physical().iter(), move |time| Cell::Time(Timestamp(time / per_milli)))
        }
        other if other.is_primitive_numeric() => {
            let numbers: Vec<_> = series.cast(&DataType::Float64)?.f64()?.iter().collect();
            boxed(numbers.into_iter(), real)
        }
        other => polars_bail!(ComputeError: "values of type {other} do not belong in a job table"),
    })
}
