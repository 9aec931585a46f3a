//! `yarnwise evaluate` backtests the advice: it walks through history in order, and predicts each job from
//! earlier ones.

use std::path::PathBuf;

use anyhow::Result;
use yarnwise_analysis::{EvaluateOptions, Method, evaluate, evaluate_with_risk_curve};
use yarnwise_model::ModelFile;
use yarnwise_sizing::Risk;

use crate::flags::{Output, Seed, SiteFlags, SizingFlags};
use crate::history::Logs;
use crate::output::{note, percent};
use crate::page::{self, AccuracyReport};
use crate::progress;
use crate::reports::{evaluation, predictions};

/// Replay history through the models and the quota table, predicting each job from earlier ones
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise evaluate history/ --risk 0.01 --predictions predictions.csv")]
pub struct Evaluate {
    #[command(flatten)]
    logs: Logs,
    /// Start from this model and keep it, in place of refitting as history grows
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Learn nothing from outcomes, to see what feedback is worth
    #[arg(long, requires = "model")]
    no_feedback: bool,
    /// Write a CSV with every stage's sizes, percentiles and estimators, beside what it really used
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// Write the results as one HTML page, with charts. It evaluates four other risks too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    site: SiteFlags,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        let inputs = self.model.iter().chain(&self.site.cluster).map(PathBuf::as_path);
        self.logs.protect(inputs, [&self.predictions, &self.report].into_iter().flatten())?;
        let jobs = self.logs.read_for_learning()?;
        let mut warnings = Vec::new();
        if model.as_ref().is_some_and(|file| jobs[0].submission.submit_time <= file.summary.last_submission) {
            warnings.push(
                "The model was trained on jobs as late as these, so the figures may flatter it.".to_owned(),
            );
        }
        let untimed =
            jobs.iter().filter(|job| job.is_complete() && job.outcome.finish_time.is_none()).count();
        if untimed > 0 {
            warnings
                .push(format!("Jobs with no finish time or duration are taken to end at once: {untimed}."));
        }
        let options = EvaluateOptions {
            sizing: self.sizing.sizing_on(&self.site)?,
            seed: self.seed.seed,
            model: model.as_ref(),
            is_feedback_off: self.no_feedback,
            zone: self.logs.time_zone.as_ref(),
        };
        let spinner = progress::spinner("replaying history");
        let evaluation = if self.report.is_some() {
            evaluate_with_risk_curve(&jobs, options)
        } else {
            evaluate(&jobs, options)
        }?;
        drop(spinner);
        if let Some(path) = &self.predictions {
            predictions::write(path, &jobs, &evaluation.predictions)?;
        }
        let score = &evaluation.sizing[Method::Yarnwise as usize];
        // The kill rate may exceed the risk by two standard errors before that is worth a warning.
        if let (Risk::Share(risk), Some(rate)) = (options.sizing.risk, score.kill_rate())
            && rate > risk + 2.0 * (risk / score.stages() as f64).sqrt()
        {
            warnings
                .push(format!("{} of first attempts were killed, which is above the risk.", percent(rate)));
        }
        for warning in &warnings {
            note(format_args!("warning: {warning}"));
        }
        // The report is written even if nobody reads the table to its end.
        let shown = evaluation::show(self.output.format, &evaluation);
        if let Some(path) = &self.report {
            let accuracy = AccuracyReport::new(evaluation, &jobs);
            page::evaluation(&accuracy, &jobs, warnings).save(path)?;
        }
        Ok(shown?)
    }
}
