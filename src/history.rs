//! The `LOGS` argument, which names job history, and the flags that say how to read it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use clap::Args;
use yarnwise_datasets::Sources;
use yarnwise_domain::{Job, Timestamp, Zone};
use yarnwise_features::note_unfinished;
use yarnwise_live::{ConnectOptions, Keytab, Window};
use yarnwise_logs::table::{DateOrder, DecimalMark, Renaming, TableOptions, written_time};

use crate::flags::{one_of, seconds};
use crate::overwriting;
use crate::read_summary::ReadSummary;

#[derive(Args)]
pub struct Logs {
    /// History files, folders of them, ingested datasets, a path in HDFS (hdfs:///PATH), or the URL of a
    /// JobHistory Server, a ResourceManager or WebHDFS
    #[arg(id = "logs", value_name = "LOGS", required = true)]
    pub paths: Vec<PathBuf>,
    /// Fail if any log has a fault
    #[arg(long, help_heading = HEADING)]
    pub strict: bool,
    /// Only jobs that finished at this time or later, such as 2024-03-01
    #[arg(long, value_name = "TIME", value_parser = written_time, help_heading = HEADING)]
    since: Option<Timestamp>,
    /// Only jobs that finished before this time
    #[arg(long, value_name = "TIME", value_parser = written_time, help_heading = HEADING)]
    until: Option<Timestamp>,
    /// Read a table's column as one of ours, such as job_id=JobNumber. Repeat it for each
    #[arg(long, value_name = "OURS=THEIRS", help_heading = HEADING)]
    column: Vec<Renaming>,
    /// Learn from this column too: a number or a category that is known at submission. Repeat it for each
    #[arg(long = "feature", value_name = "COLUMN", help_heading = HEADING)]
    pub features: Vec<String>,
    /// A table's decimal mark, where its numbers do not show it
    #[arg(long, value_name = "MARK", value_parser = one_of(&DecimalMark::ALL, DecimalMark::name), help_heading = HEADING)]
    decimal: Option<DecimalMark>,
    /// The order in a table's dates, where they do not show it
    #[arg(long, value_name = "ORDER", value_parser = one_of(&DateOrder::ALL, DateOrder::name), help_heading = HEADING)]
    dates: Option<DateOrder>,
    /// The site's time zone, such as Europe/Berlin, for the calendar and for a table's times that name none
    /// [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = HEADING)]
    pub time_zone: Option<Zone>,
    /// The authority that signed a Hadoop server's certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "YARNWISE_LOGS_CA", help_heading = HEADING)]
    logs_ca: Option<PathBuf>,
    /// How long to wait for a Hadoop server, at each of three tries [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = HEADING)]
    logs_timeout: Option<Duration>,
    /// Log in to Kerberos with this keytab, and not with the ticket from kinit
    #[arg(long, value_name = "FILE", env = "YARNWISE_KEYTAB", requires = "principal", help_heading = HEADING)]
    keytab: Option<PathBuf>,
    /// Whom the keytab logs in, such as yarnwise@EXAMPLE.COM
    #[arg(long, value_name = "NAME", env = "YARNWISE_PRINCIPAL", requires = "keytab", help_heading = HEADING)]
    principal: Option<String>,
}

const HEADING: &str = "Reading logs";

impl Logs {
    /// Refuses outputs that would replace these logs, the other inputs, or each other.
    pub fn protect<'a>(
        &'a self,
        other_inputs: impl IntoIterator<Item = &'a Path>,
        outputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let inputs: Vec<&Path> = self.paths.iter().map(PathBuf::as_path).chain(other_inputs).collect();
        overwriting::check(&inputs, outputs, &self.sources().table)
    }

    pub fn sources(&self) -> Sources {
        let keytab = self.keytab.clone().zip(self.principal.clone());
        Sources {
            paths: self.paths.clone(),
            table: TableOptions {
                columns: self.column.clone(),
                decimal: self.decimal,
                dates: self.dates,
                zone: self.time_zone.clone(),
                features: self.features.clone(),
            },
            connection: ConnectOptions {
                ca: self.logs_ca.clone(),
                timeout: self.logs_timeout.unwrap_or(ConnectOptions::default().timeout),
                keytab: keytab.map(|(file, principal)| Keytab { file, principal }),
            },
            window: Window { since: self.since, until: self.until },
        }
    }

    /// Returns the sources, unless a feature's name shows that it cannot be one.
    pub fn checked_sources(&self) -> Result<Sources> {
        let sources = self.sources();
        sources.table.check_features().map_err(Error::msg)?;
        Ok(sources)
    }

    /// Reads the jobs, each with what a scheduler would have known of the others.
    pub fn read_for_learning(&self) -> Result<Vec<Job>> {
        let mut jobs = self.read()?;
        note_unfinished(&mut jobs);
        Ok(jobs)
    }

    pub fn read(&self) -> Result<Vec<Job>> {
        let sources = self.checked_sources()?;
        let mut summary = ReadSummary::with_progress(&sources);
        let jobs = sources.read(&mut |report| summary.record(report));
        let files = summary.close(false);
        ensure!(!self.strict || files.with_faults == 0, "--strict was given, and not every log is sound");
        ensure!(!jobs.is_empty(), self.nothing_read());
        sources.table.check_feature_values(&jobs).map_err(Error::msg)?;
        Ok(jobs)
    }

    pub fn nothing_read(&self) -> String {
        let named: Vec<String> = self.sources().names().take(3).collect();
        let others = if self.paths.len() > named.len() { " and the rest" } else { "" };
        let when = if self.since.or(self.until).is_some() { " in that time" } else { "" };
        format!("no job could be read from {}{others}{when}", named.join(", "))
    }
}
