//! One cell of the job table, and its conversions to and from the types of a job's fields.

use std::borrow::Cow;

use yarnwise_domain::{Framework, Shortage, Status, Timestamp};

#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    /// The value is unknown, which is not the same as zero.
    Empty,
    Text(Cow<'a, str>),
    Whole(i64),
    Real(f64),
    Time(Timestamp),
    Flag(bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Whole,
    Real,
    Time,
    Flag,
}

impl<'a> Cell<'a> {
    pub fn text(text: &'a str) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text.into()) }
    }

    pub(super) fn is_blank(&self) -> bool {
        matches!(self, Self::Empty) || matches!(self, Self::Text(text) if text.trim().is_empty())
    }

    pub(super) fn shown(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text.to_string(),
            Self::Whole(number) => number.to_string(),
            Self::Real(number) => number.to_string(),
            Self::Time(time) => time.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }

    pub(super) fn refuse(&self, why: &str) -> String {
        format!("{:?} {why}", self.shown().chars().take(40).collect::<String>())
    }

    pub(super) fn word(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text.trim()) } else { None }
    }
}

/// A field that a column stores.
pub(super) trait Value: Sized {
    const KIND: Kind;
    fn to_cell(&self) -> Cell<'_>;
    /// Writes an optional value that is known, whose cell must therefore not be empty.
    fn to_known_cell(&self) -> Cell<'_> {
        self.to_cell()
    }
    /// Converts a cell that is not blank. The error is worded to follow the column's name.
    fn from_cell(cell: &Cell) -> Result<Self, String>;
}

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;

    fn to_cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Empty, T::to_known_cell)
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        T::from_cell(cell).map(Some)
    }
}

impl Value for String {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        Cell::text(self)
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        Ok(cell.shown())
    }
}

/// The word for a list of no names, since an empty cell means unknown.
const NO_NAMES: &str = "none";

impl Value for Vec<String> {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        if self.is_empty() { Cell::Empty } else { Cell::Text(self.join("|").into()) }
    }

    fn to_known_cell(&self) -> Cell<'_> {
        if self.is_empty() { Cell::text(NO_NAMES) } else { self.to_cell() }
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let text = cell.shown();
        if text.trim().eq_ignore_ascii_case(NO_NAMES) {
            return Ok(Vec::new());
        }
        Ok(text.split('|').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }
}

impl Value for Vec<f32> {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        let numbers: Vec<String> = self.iter().map(f32::to_string).collect();
        if numbers.is_empty() { Cell::Empty } else { Cell::Text(numbers.join(" ").into()) }
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let numbers = cell.shown().split_whitespace().map(str::parse).collect::<Result<_, _>>();
        numbers.map_err(|_| cell.refuse("is not a list of numbers"))
    }
}

impl Value for f64 {
    const KIND: Kind = Kind::Real;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Real(*self)
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let number = match cell {
            Cell::Real(number) => Some(*number),
            Cell::Whole(number) => Some(*number as f64),
            _ => None,
        };
        match number {
            Some(number) if number < 0.0 => Err(cell.refuse("is negative")),
            Some(number) if number.is_finite() => Ok(number),
            _ => Err(cell.refuse("is not a number")),
        }
    }
}

impl Value for u64 {
    const KIND: Kind = Kind::Whole;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Whole(i64::try_from(*self).unwrap_or(i64::MAX))
    }

    /// pandas writes whole numbers as `3.0` once a column has a gap.
    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let exact = match cell {
            Cell::Whole(number) => u64::try_from(*number).ok(),
            _ => None,
        };
        exact.map(Ok).unwrap_or_else(|| match f64::from_cell(cell)? {
            number if number.fract() == 0.0 => Ok(number as u64),
            _ => Err(cell.refuse("is not a whole number")),
        })
    }
}

impl Value for u32 {
    const KIND: Kind = Kind::Whole;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Whole((*self).into())
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        u64::from_cell(cell)?.try_into().map_err(|_| cell.refuse("is too large"))
    }
}

impl Value for Timestamp {
    const KIND: Kind = Kind::Time;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Time(*self)
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        match cell {
            Cell::Time(time) => Ok(*time),
            _ => Err(cell.refuse("is not a time")),
        }
    }
}

impl Value for bool {
    const KIND: Kind = Kind::Flag;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Flag(*self)
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        match cell.shown().trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(cell.refuse("is neither true nor false")),
        }
    }
}

/// These are the words of YARN, Spark, Slurm, Airflow and Kubernetes for each status.
const STATUS_WORDS: [(Status, &str); 5] = [
    (Status::Succeeded, "success successful finished completed complete done ok"),
    (Status::Failed, "failure fail error node_fail"),
    (Status::OutOfMemory, "oom oomkilled out_of_me+"),
    (Status::Killed, "cancelled canceled aborted terminated timeout preempted"),
    (Status::Incomplete, "running pending queued accepted submitted new"),
];

impl Value for Status {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        Cell::text(self.name())
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let text = cell.word().unwrap_or_default();
        // Slurm says who cancelled a job, as in `CANCELLED by 1000`.
        let word = text.split_once(" by ").map_or(text, |(word, _)| word);
        let is_among = |words: &str| words.split(' ').any(|known| known.eq_ignore_ascii_case(word));
        let known = STATUS_WORDS.iter().find(|(status, words)| is_among(status.name()) || is_among(words));
        known.map_or_else(|| one_of(cell, Self::ALL, Self::name), |(status, _)| Ok(*status))
    }
}

impl Value for Shortage {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        Cell::text(self.name())
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        one_of(cell, Self::ALL, Self::name)
    }
}

impl Value for Framework {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        if *self == Self::Other { Cell::Empty } else { Cell::text(self.name()) }
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        one_of(cell, Self::ALL, Self::name)
    }
}

fn one_of<T: Copy, const N: usize>(
    cell: &Cell,
    choices: [T; N],
    name: fn(T) -> &'static str,
) -> Result<T, String> {
    let word = cell.shown();
    let found = choices.into_iter().find(|&choice| name(choice).eq_ignore_ascii_case(word.trim()));
    found.ok_or_else(|| cell.refuse(&format!("is not one of {}", choices.map(name).join(", "))))
}
