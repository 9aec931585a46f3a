//! Writes `--report` as one self-contained HTML page that runs no script. The template engine escapes
//! everything that it is given.

mod accuracy;
mod advice;
mod chart;
mod diagnosis;
mod replays;
mod timeline;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use yarnwise_storage::replace_file;

use crate::output::{Grid, note};
pub use accuracy::{AccuracyReport, evaluation};
use advice::JobCard;
pub use advice::advice;
use chart::Chart;
use diagnosis::{Remedy, StageBars};
pub use diagnosis::{add_job, diagnoses};
pub use replays::whatif;
use timeline::Timeline;

const ROWS_SHOWN: usize = 40;

#[derive(Default, Serialize)]
pub struct Page {
    title: &'static str,
    setting: String,
    /// The first sentence has the answer.
    verdict: Vec<String>,
    is_yes: Option<bool>,
    warnings: Vec<String>,
    /// Each card has a caption, a figure and what the figure compares with.
    cards: Vec<[String; 3]>,
    findings: Vec<String>,
    sections: Vec<Section>,
    caveats: Vec<String>,
}

#[derive(Default, Serialize)]
struct Section {
    title: String,
    text: String,
    list: Vec<String>,
    chart: Option<Chart>,
    timeline: Option<Timeline>,
    stages: Option<StageBars>,
    /// A section that opens one job's diagnosis has that job's findings, which may be none.
    remedies: Option<Vec<Remedy>>,
    job: Option<JobCard>,
    table: Vec<Vec<(String, bool)>>,
    /// Each row starts with the rank of a job that has a card on this page.
    links_to_jobs: bool,
    rows_left_out: usize,
}

impl Page {
    fn add_chart(&mut self, title: &str, text: &str, chart: Option<Chart>) {
        if chart.is_some() {
            self.sections.push(Section {
                title: title.into(),
                text: text.into(),
                chart,
                ..Section::default()
            });
        }
    }

    fn add_list(&mut self, title: &str, list: Vec<String>) {
        if !list.is_empty() {
            self.sections.push(Section { title: title.into(), list, ..Section::default() });
        }
    }

    fn add_table(&mut self, title: &str, text: &str, grid: &Grid) {
        if grid.is_empty() {
            return;
        }
        let mut table = grid.cells();
        // The first row holds the headings.
        let most_rows = 1 + ROWS_SHOWN;
        let rows_left_out = table.len().saturating_sub(most_rows);
        table.truncate(most_rows);
        self.sections.push(Section {
            title: title.into(),
            text: text.into(),
            table,
            rows_left_out,
            ..Section::default()
        });
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        // The template's `.html` extension switches escaping on.
        let html =
            minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), self)?;
        replace_file(path, |out| out.write_all(html.as_bytes()))?;
        note(format_args!("The report is in {}.", path.display()));
        Ok(())
    }
}
