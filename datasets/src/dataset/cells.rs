//! Takes the values out of the cells of a dataset's own tables, whose types are known.

use yarnwise_domain::Timestamp;
use yarnwise_logs::table::Cell;

pub(super) fn text<'a>(cell: &'a Cell) -> &'a str {
    if let Cell::Text(text) = cell { text } else { "" }
}

pub(super) fn time(cell: &Cell) -> Option<Timestamp> {
    if let Cell::Time(time) = cell { Some(*time) } else { None }
}

pub(super) fn real(cell: &Cell) -> Option<f64> {
    if let Cell::Real(number) = cell { Some(*number) } else { None }
}

pub(super) fn whole(cell: &Cell) -> Option<u64> {
    if let Cell::Whole(number) = cell { u64::try_from(*number).ok() } else { None }
}
