//! `yarnwise diagnose` says why each job took as long as it did, and what to change.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use yarnwise_analysis::diagnose;
use yarnwise_domain::{Job, application_of_dag, job_serial};

use crate::flags::{Format, Output};
use crate::history::Logs;
use crate::page;
use crate::reports::diagnosis::show_diagnoses;
use crate::teams::{Listed, TeamFlags};

const SHOWN_IN_A_TABLE: usize = 5;

/// Say where a Spark, Tez or MapReduce job's time went, what is wrong with it, and how to mend that. One log
/// is enough. With more, it also says what changed against the job's usual runs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarnwise diagnose spark-logs/application_1700000000000_0042
  yarnwise diagnose spark-logs/ --job application_1700000000000_0042 --executors 10,20,40 --report job.html
  yarnwise diagnose spark-logs/ --by queue --rank-by failures")]
pub struct Diagnose {
    #[command(flatten)]
    logs: Logs,
    /// Diagnose only the job with this id, a Tez session's DAGs, or the runs with this name, and take the other logs as history
    #[arg(long, value_name = "ID|NAME")]
    job: Vec<String>,
    /// Estimate the time and the cost with these numbers of executors [default: some around the run's own]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    executors: Vec<u32>,
    /// Show only this many jobs for each team, the costliest first [default: 5 in a table or a report, and otherwise all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Write a page with the stages' timeline, the executors' use and the scaling curve
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    team: TeamFlags,
}

impl Diagnose {
    pub fn run(self) -> Result<()> {
        self.logs.protect([], &self.report)?;
        let jobs = self.logs.read()?;
        for id in &self.job {
            ensure!(
                jobs.iter().any(|job| is_called(job, id)),
                "the logs have no job {id:?}; `yarnwise jobs` lists them"
            );
        }
        let team = &self.team;
        let is_named = |job: &Job| self.job.is_empty() || self.job.iter().any(|id| is_called(job, id));
        let is_chosen = team.chooser(&jobs)?;
        let is_wanted = |job: &Job| is_named(job) && is_chosen(&job.submission);
        let diagnoses = diagnose(&jobs, is_wanted, &self.executors, |one| team.weight(one.gain()));
        ensure!(!diagnoses.is_empty(), "that job does not match --user and --queue");
        let format = self.output.format;
        let top = self.top.unwrap_or(if format == Format::Table { SHOWN_IN_A_TABLE } else { usize::MAX });
        let shown = show_diagnoses(format, &diagnoses, team, top);
        if let Some(path) = &self.report {
            page::diagnoses(&diagnoses, team, self.top.unwrap_or(SHOWN_IN_A_TABLE)).save(path)?;
        }
        Ok(shown?)
    }
}

fn is_called(job: &Job, id: &str) -> bool {
    let own = &job.submission.job_id;
    job_serial(own) == job_serial(id)
        || application_of_dag(own) == Some(job_serial(id))
        || job.submission.name == id
}
