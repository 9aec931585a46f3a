//! Infers a table's decimal mark and date order. An ambiguous cell follows the unambiguous ones, and is
//! refused if nothing settles it.

use yarnwise_domain::FeatureValue;

use super::numbers::{amount, shown_mark};
use super::own_features::feature_value;
use super::times::{self, shown_order};
use super::{Cell, Column, DateOrder, DecimalMark, Kind, TableOptions};

const UNKNOWN: [&str; 9] = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-"];

pub(super) struct Dialect<'a> {
    options: &'a TableOptions,
    /// The decimal mark to assume if no cell shows one.
    pub usual_mark: Option<DecimalMark>,
    shown_marks: [bool; 2],
    shown_orders: [bool; 3],
    pub has_assumed_utc: bool,
}

/// Returns the choice that was shown, if exactly one was.
fn only<T, const N: usize>(all: [T; N], shown: [bool; N]) -> Option<T> {
    let mut found = all.into_iter().zip(shown).filter_map(|(one, is_shown)| is_shown.then_some(one));
    found.next().filter(|_| found.next().is_none())
}

fn has_dotted_date(text: &str) -> bool {
    text.bytes().take(6).filter(|&byte| byte == b'.').count() == 2
}

impl<'a> Dialect<'a> {
    pub fn new(options: &'a TableOptions) -> Self {
        let usual_mark = Some(DecimalMark::Point);
        Self {
            options,
            usual_mark,
            shown_marks: [false; 2],
            shown_orders: [false; 3],
            has_assumed_utc: false,
        }
    }

    pub fn look_at(&mut self, column: &Column, text: &str) {
        match column.kind() {
            // This is the usual case, which must be quick.
            Kind::Whole | Kind::Real
                if self.shown_marks[DecimalMark::Point as usize] && !text.contains(',') => {}
            Kind::Whole | Kind::Real => {
                if let Some(mark) = shown_mark(text) {
                    self.shown_marks[mark as usize] = true;
                }
            }
            Kind::Time => {
                if let Some(order) = shown_order(text) {
                    self.shown_orders[order as usize] = true;
                }
                // Locales that write dates with points also group thousands with them.
                if self.usual_mark.is_some() && has_dotted_date(text) {
                    self.usual_mark = None;
                }
            }
            Kind::Text | Kind::Flag => {}
        }
    }

    fn mark(&self, text: &str, kind: Kind) -> Option<DecimalMark> {
        let is_usual = self.shown_marks == [false; 2] && !text.contains(',') && kind == Kind::Real;
        self.options
            .decimal
            .or(only(DecimalMark::ALL, self.shown_marks))
            .or(self.usual_mark.filter(|_| is_usual))
    }

    /// Converts a cell to its column's kind. The error is worded to follow the column's name.
    pub fn interpret<'c>(&mut self, column: &Column, cell: Cell<'c>) -> Result<Cell<'c>, String> {
        let kind = column.kind();
        let value = match (kind, &cell, cell.word()) {
            (Kind::Text, ..) => return Ok(cell),
            (.., Some(text)) if UNKNOWN.iter().any(|word| word.eq_ignore_ascii_case(text)) => Ok(Cell::Empty),
            (Kind::Time, Cell::Whole(count), _) => times::epoch(*count as f64).map(Cell::Time),
            (Kind::Time, Cell::Real(count), _) => times::epoch(*count).map(Cell::Time),
            (Kind::Time, _, Some(text)) => {
                let order = self.options.dates.or(only(DateOrder::ALL, self.shown_orders));
                let written =
                    times::parse(text, order, self.options.zone.as_ref()).map_err(|why| cell.refuse(why))?;
                self.has_assumed_utc |= !written.has_zone && self.options.zone.is_none();
                Ok(Cell::Time(written.time))
            }
            (Kind::Whole | Kind::Real, _, Some(text)) => self.number(text, column),
            _ => return Ok(cell),
        };
        value.map_err(|why| cell.refuse(why))
    }

    /// A feature's cell is a number if it is written like one, and otherwise a category.
    pub fn feature(&mut self, column: &Column, cell: Cell) -> Result<Option<FeatureValue>, String> {
        let digits = cell.word().unwrap_or_default().trim_start_matches('-');
        let is_decimal = digits.split_once(['.', ',']).is_some_and(|(whole, fraction)| {
            [whole, fraction]
                .iter()
                .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
        });
        Ok(feature_value(&if is_decimal { self.interpret(column, cell)? } else { cell }))
    }

    fn number<'c>(&self, text: &str, column: &Column) -> Result<Cell<'c>, &'static str> {
        if let Ok(whole) = text.parse() {
            return Ok(Cell::Whole(whole));
        }
        let mark = self.mark(text, column.kind());
        let plain = text.parse().ok().filter(|_| mark == Some(DecimalMark::Point));
        let number = plain.map_or_else(|| amount(text, column.name, mark), Ok)?;
        let has_unit = text.ends_with(char::is_alphabetic);
        Ok(Cell::Real(if has_unit && column.kind() == Kind::Whole { number.ceil() } else { number }))
    }
}
