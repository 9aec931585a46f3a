use std::path::PathBuf;

use anyhow::Result;
use yarnwise_model::Accuracy;

use crate::flags::{Logs, Output, Seed};
use crate::output::{Sheet, column, note};

/// Learn job types and demand from history, and write a model file
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise train history/ --out cluster.model")]
pub struct Train {
    #[command(flatten)]
    logs: Logs,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Train {
    pub fn run(self) -> Result<()> {
        self.logs.protect_from(Some(&self.out))?;
        let file = yarnwise_trainer::train(&self.logs.read()?, self.seed.seed)?;
        file.save(&self.out)?;
        let summary = &file.summary;
        note(format_args!(
            "Wrote {}, trained on {} jobs from {} to {}.",
            self.out.display(),
            summary.jobs,
            summary.first_submission,
            summary.last_submission
        ));
        let types: Vec<&str> = file.model.types.types.iter().map(|kind| kind.name.as_str()).collect();
        note(format_args!(
            "Job types: {}.",
            if types.is_empty() { "none".to_owned() } else { types.join(", ") }
        ));
        note(format_args!(
            "On the latest {} jobs, each predicted from earlier ones only:",
            summary.accuracy.jobs
        ));
        let columns = [
            column("prediction", "Prediction", |row: &Score| row.prediction),
            column("measure", "Measure", |row: &Score| row.measure),
            column("yarnwise", "yarnwise", |row: &Score| row.yarnwise),
            column("baseline", "Baseline", |row: &Score| row.baseline.0),
            column("baseline_method", "Baseline is", |row: &Score| row.baseline.1),
        ];
        Ok(Sheet::new("accuracy", columns).print(self.output.format, scores(&summary.accuracy))?)
    }
}

struct Score {
    prediction: &'static str,
    measure: &'static str,
    yarnwise: Option<f64>,
    baseline: (Option<f64>, &'static str),
}

fn scores(accuracy: &Accuracy) -> impl Iterator<Item = Score> {
    let baseline = (accuracy.commonest_type, "the commonest type");
    let types = [("job type", accuracy.job_type), ("job type, classifier alone", accuracy.classifier)]
        .map(|(prediction, yarnwise)| Score { prediction, measure: "share right", yarnwise, baseline });
    let demand =
        ["memory", "vcores", "task time"].into_iter().zip(&accuracy.targets).map(|(prediction, target)| {
            Score {
                prediction,
                measure: "mean log error",
                yarnwise: target.error,
                baseline: (target.request_error, "the request"),
            }
        });
    types.into_iter().chain(demand)
}
