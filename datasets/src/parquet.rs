//! Converts between Parquet files and columns of cells, using polars.

use std::collections::BTreeSet;
use std::io::{self, Cursor};
use std::panic;
use std::sync::Once;

use polars::prelude::*;
use yarnwise_domain::Timestamp;
use yarnwise_logs::table::{Cell, Kind, check_rows, check_text};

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
            let flags = cells.map(|cell| if let Cell::Flag(flag) = cell { Some(flag) } else { None });
            BooleanChunked::from_iter_options(name, flags).into_column()
        }
        Kind::Whole => Int64Chunked::from_iter_options(name, cells.map(whole)).into_column(),
        Kind::Time => Int64Chunked::from_iter_options(name, cells.map(whole))
            .into_datetime(TimeUnit::Milliseconds, Some(TimeZone::UTC))
            .into_column(),
    }
}

pub(crate) fn encode(columns: Vec<Column>) -> io::Result<Vec<u8>> {
    let mut frame = DataFrame::new_infer_height(columns).map_err(io::Error::other)?;
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut frame).map_err(io::Error::other)?;
    Ok(bytes)
}

pub(crate) struct Table {
    /// The names of all the file's columns, including those that were not read.
    pub headers: Vec<String>,
    frame: DataFrame,
    /// The times in these columns are a wall clock's, unless their type names a zone.
    local_times: BTreeSet<String>,
}

pub(crate) type Cells<'a> = Box<dyn Iterator<Item = Cell<'a>> + 'a>;

impl Table {
    /// Reads only the wanted columns, so that the others may be of any type.
    pub fn decode(bytes: Vec<u8>, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        guarded(|| {
            let mut reader = ParquetReader::new(Cursor::new(bytes));
            let headers: Vec<String> = reader.schema()?.iter_names().map(ToString::to_string).collect();
            let wanted = headers.iter().filter(|header| is_wanted(header)).cloned().collect();
            Ok(Self {
                frame: reader.with_columns(Some(wanted)).finish()?,
                headers,
                local_times: BTreeSet::new(),
            })
        })
    }

    /// Does what `decode` does for a user's file, which must keep to the limits on a job table.
    pub fn decode_within_limits(bytes: Vec<u8>, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let file_bytes = bytes.len();
        let (rows, page_bytes, local_times) = guarded(|| {
            let mut reader = ParquetReader::new(Cursor::new(&bytes[..]));
            let groups = &reader.get_metadata()?.row_groups;
            let chunks = groups.iter().flat_map(|group| group.parquet_columns());
            let wanted = chunks.filter(|chunk| {
                chunk.descriptor().path_in_schema.first().is_some_and(|name| is_wanted(name))
            });
            // Spark and Hive write instants as INT96, which has no logical type and also names no zone.
            let typed = wanted.clone().map(|chunk| &chunk.descriptor().descriptor.primitive_type);
            let typed = typed.filter(|kind| kind.logical_type.is_some());
            let local_times: BTreeSet<String> = typed.map(|kind| kind.field_info.name.to_string()).collect();
            let page_bytes =
                wanted.map(|chunk| chunk.uncompressed_size() as usize).fold(0, usize::saturating_add);
            Ok((
                groups.iter().map(|group| group.num_rows()).fold(0, usize::saturating_add),
                page_bytes,
                local_times,
            ))
        })?;
        check_rows(rows).and(check_text(page_bytes, file_bytes)).map_err(|cause| cause.to_string())?;
        let table = Self { local_times, ..Self::decode(bytes, is_wanted)? };
        let mut text_bytes = 0;
        for column in table.frame.columns() {
            let length = |cell: Cell| if let Cell::Text(text) = cell { text.len() } else { 0 };
            text_bytes += table.cells(column.name())?.take(table.rows()).map(length).sum::<usize>();
        }
        check_text(text_bytes, file_bytes).map_err(|cause| cause.to_string())?;
        Ok(table)
    }

    pub fn rows(&self) -> usize {
        self.frame.height()
    }

    pub fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|header| header == name)
    }

    pub fn cells(&self, name: &str) -> Result<Cells<'_>, String> {
        let column = self.frame.column(name).map_err(|_| format!("it has no {name} column"))?;
        let cells =
            cells(column.as_materialized_series()).map_err(|cause| format!("column {name}: {cause}"))?;
        if !self.local_times.contains(name) || !matches!(column.dtype(), DataType::Datetime(_, None)) {
            return Ok(cells);
        }
        // As text without a zone, a time takes the table's.
        Ok(Box::new(cells.map(|cell| match cell {
            Cell::Time(time) => Cell::Text(time.to_string().trim_end_matches('Z').to_owned().into()),
            other => other,
        })))
    }
}

fn guarded<T>(read: impl FnOnce() -> PolarsResult<T>) -> Result<T, String> {
    hush_polars_panics();
    match panic::catch_unwind(panic::AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(|cause| format!("its Parquet cannot be decoded: {cause}")),
        Err(_) => Err("it is damaged, or a column has a Parquet type that yarnwise cannot read".to_owned()),
    }
}

/// Stops polars' panics from being printed. It panics on some damaged pages, which `guarded`
/// catches and reports as errors.
fn hush_polars_panics() {
    static HUSHED: Once = Once::new();
    HUSHED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let is_in_polars = info.location().is_some_and(|place| place.file().contains("polars"));
            let is_polars_thread =
                std::thread::current().name().is_some_and(|name| name.starts_with("polars"));
            if !is_in_polars && !is_polars_thread {
                report(info);
            }
        }));
    });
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
            let per_milli = per_millisecond(*unit);
            boxed(series.datetime()?.physical().iter(), move |time| Cell::Time(Timestamp(time / per_milli)))
        }
        DataType::Duration(unit) => {
            let per_second = 1e3 * per_millisecond(*unit) as f64;
            boxed(series.duration()?.physical().iter(), move |count| Cell::Real(count as f64 / per_second))
        }
        // A dictionary's texts are borrowed, since one may stand in a great many rows.
        other if other.is_categorical() || other.is_enum() => match other.cat_physical()? {
            CategoricalPhysical::U8 => boxed(series.cat8()?.iter_str(), Cell::text),
            CategoricalPhysical::U16 => boxed(series.cat16()?.iter_str(), Cell::text),
            CategoricalPhysical::U32 => boxed(series.cat32()?.iter_str(), Cell::text),
        },
        other if other.is_integer() || matches!(other, DataType::Date | DataType::Decimal(_, 0)) => {
            // Text keeps ids of any size exact, and a date takes the table's time zone.
            let texts = series.cast(&DataType::String)?;
            let texts: Vec<_> = texts.str()?.iter().map(|text| text.map(str::to_owned)).collect();
            boxed(texts.into_iter(), |text| Cell::Text(text.into()))
        }
        other if other.is_float() || other.is_decimal() => {
            let numbers: Vec<_> = series.cast(&DataType::Float64)?.f64()?.iter().collect();
            boxed(numbers.into_iter(), real)
        }
        other => polars_bail!(ComputeError: "values of type {other} do not belong in a job table"),
    })
}

fn per_millisecond(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Milliseconds => 1,
        TimeUnit::Microseconds => 1_000,
        TimeUnit::Nanoseconds => 1_000_000,
    }
}
