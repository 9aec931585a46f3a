//! Options for what a table does not show by itself: renamed headers, decimal mark, date order and time
//! zone.

use std::str::FromStr;

use yarnwise_text::suggestion;

use super::columns::FEATURE_COLUMNS;
use super::{COLUMNS, Column, DateOrder, DecimalMark};
use yarnwise_domain::Zone;

const REQUIRED: [&str; 2] = ["job_id", "submit_time"];

#[derive(Debug, Clone, Default)]
pub struct TableOptions {
    pub columns: Vec<Renaming>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    /// The zone of times that name none.
    pub zone: Option<Zone>,
    /// The columns that are the user's own features.
    pub features: Vec<String>,
}

/// Maps one of our columns to a table's own header. It is written `ours=theirs`.
#[derive(Debug, Clone)]
pub struct Renaming {
    ours: &'static str,
    theirs: String,
}

impl FromStr for Renaming {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (ours, theirs) = text
            .split_once('=')
            .filter(|(_, theirs)| !theirs.trim().is_empty())
            .ok_or("give ours=theirs, such as job_id=JobID")?;
        let unknown = || {
            format!(
                "{ours:?} is no column of the job table{}",
                suggestion(ours, COLUMNS.iter().map(|column| column.name))
            )
        };
        Ok(Self { ours: by_name(ours).ok_or_else(unknown)?.name, theirs: theirs.to_owned() })
    }
}

/// `Job ID`, `jobId` and `job_id` are one header.
pub(super) fn is_same(a: &str, b: &str) -> bool {
    fn letters(header: &str) -> impl Iterator<Item = char> {
        header
            .chars()
            .filter(|c| !c.is_whitespace() && !"_-\u{feff}".contains(*c))
            .flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

fn by_name(header: &str) -> Option<&'static Column> {
    let exact = COLUMNS.iter().find(|column| column.name == header);
    exact.or_else(|| COLUMNS.iter().find(|column| is_same(column.name, header)))
}

impl TableOptions {
    pub fn column(&self, header: &str) -> Option<&'static Column> {
        let feature = || self.features.iter().position(|name| is_same(name, header));
        self.job_column(header).or_else(|| FEATURE_COLUMNS.get(feature()?))
    }

    pub(super) fn job_column(&self, header: &str) -> Option<&'static Column> {
        let renaming = self.columns.iter().find(|renaming| is_same(&renaming.theirs, header));
        by_name(renaming.map_or(header, |renaming| renaming.ours))
    }

    pub(super) fn is_renamed(&self, header: &str) -> bool {
        self.columns.iter().any(|renaming| is_same(&renaming.theirs, header))
    }

    /// Returns each of our columns that was given another header, with that header.
    pub(super) fn renamings(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.columns.iter().map(|renaming| (renaming.ours, renaming.theirs.as_str()))
    }

    pub(crate) fn is_required(&self, header: &str) -> bool {
        self.column(header).is_some_and(|column| REQUIRED.contains(&column.name))
    }
}
