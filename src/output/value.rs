//! The value of one cell, and how it is written in a table, in CSV and in JSON.

use yarnwise_logs::table::{Cell, guard_text};

/// The most characters of a name that a table shows. CSV and JSON have the whole name.
const NAME_WIDTH: usize = 48;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Unknown,
    Text(String),
    /// Text that may be long, and that a table shortens.
    Name(String),
    Whole(i64),
    Real(f64),
    /// A fraction from 0 to 1. A table shows it as a percentage.
    Share(f64),
    Flag(bool),
    /// A list in JSON. CSV separates its items with spaces, and a table with slashes.
    List(Vec<Value>),
    /// A number for programs, which a table shows as these words.
    Worded(f64, &'static str),
}

impl Value {
    pub fn share(share: impl Into<Option<f64>>) -> Self {
        share.into().map_or(Self::Unknown, Self::Share)
    }

    pub fn name(name: &str) -> Self {
        if name.is_empty() { Self::Unknown } else { Self::Name(name.to_owned()) }
    }

    /// A saving below zero means that the job needs more, and a table says so.
    pub fn saving(amount: f64) -> Self {
        if amount < 0.0 { Self::Worded(amount, "needs more") } else { Self::Real(amount) }
    }

    pub(super) fn is_number(&self) -> bool {
        match self {
            Self::Whole(_) | Self::Real(_) | Self::Share(_) | Self::Worded(..) => true,
            Self::List(items) => items.iter().any(Self::is_number),
            Self::Unknown | Self::Text(_) | Self::Name(_) | Self::Flag(_) => false,
        }
    }

    pub(super) fn into_json(self) -> serde_json::Value {
        match self {
            Self::Unknown => serde_json::Value::Null,
            Self::Text(text) | Self::Name(text) => text.into(),
            Self::Whole(number) => number.into(),
            Self::Real(number) | Self::Share(number) | Self::Worded(number, _) => number.into(),
            Self::List(items) => items.into_iter().map(Self::into_json).collect(),
            Self::Flag(flag) => flag.into(),
        }
    }

    pub(super) fn into_csv(self) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::Text(text) | Self::Name(text) => guard_text(&text).into_owned(),
            Self::Whole(number) => number.to_string(),
            Self::Real(number) | Self::Share(number) | Self::Worded(number, _) => number.to_string(),
            Self::List(items) => {
                let item = |item: Self| if item == Self::Unknown { "-".into() } else { item.into_csv() };
                guard_text(&items.into_iter().map(item).collect::<Vec<_>>().join(" ")).into_owned()
            }
            Self::Flag(flag) => flag.to_string(),
        }
    }

    pub(super) fn into_display(self) -> String {
        match self {
            Self::Unknown => "-".to_owned(),
            Self::Text(text) => printable(&text),
            Self::Name(name) => {
                let one_line = name.split_whitespace().collect::<Vec<_>>().join(" ");
                shortened(&printable(&one_line))
            }
            Self::Whole(number) => number.to_string(),
            Self::Real(0.0) => "0".to_owned(),
            Self::Real(number) if number.abs() < 1.0 => format!("{number:.3}"),
            Self::Real(number) if number.abs() < 10.0 => format!("{number:.2}"),
            Self::Real(number) => format!("{number:.1}"),
            Self::Share(share) => percent(share),
            Self::List(items) => items.into_iter().map(Self::into_display).collect::<Vec<_>>().join(" / "),
            Self::Worded(_, words) => words.to_owned(),
            Self::Flag(flag) => (if flag { "yes" } else { "no" }).to_owned(),
        }
    }
}

pub fn percent(share: f64) -> String {
    let decimals = if share > 0.0 && share < 0.02 { 2 } else { 1 };
    format!("{:.decimals$}%", share * 100.0)
}

/// Escapes control characters, which a terminal would obey, and direction marks, which would reorder a line.
pub fn printable(text: &str) -> String {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_command(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Cuts the middle out of a long name. The end is kept, since Hive puts the stage there.
pub fn shortened(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    if chars.len() <= NAME_WIDTH {
        return name.to_owned();
    }
    let head = &chars[..NAME_WIDTH - 15];
    let tail = &chars[chars.len() - 14..];
    head.iter().chain(&['…']).chain(tail).collect()
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::Unknown } else { Self::Text(text) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl From<f32> for Value {
    fn from(number: f32) -> Self {
        // A direct conversion would print 0.1 as 0.10000000149, so this goes through the shortest text.
        number.to_string().parse().map_or(Self::Unknown, Self::Real)
    }
}

macro_rules! whole {
    ($($number:ty),*) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::Whole(number as i64)
            }
        }
    )*};
}
whole!(u32, u64, usize);

impl From<Cell<'_>> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Empty => Self::Unknown,
            Cell::Text(text) => Self::name(&text),
            Cell::Whole(number) => Self::Whole(number),
            Cell::Real(number) => Self::Real(number),
            Cell::Time(time) => Self::Text(time.to_string()),
            Cell::Flag(flag) => Self::Flag(flag),
        }
    }
}
