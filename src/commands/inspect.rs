//! `yarnwise inspect` shows a model file's training period, accuracy, job types and feature importance.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use yarnwise_model::ModelFile;

use crate::flags::{Format, Output};
use crate::output::{print, print_json};
use crate::reports::model;
use crate::reports::words::counted;

/// Show what a model was trained on, how accurate it was, and its job types
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise inspect cluster.model")]
pub struct Inspect {
    /// A model file from `train`
    model: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let file = ModelFile::load(&self.model)?;
        let format = self.output.format;
        let summary = &file.summary;
        let types = &file.model.types.types;
        let recurring = file.online_stats.all_recurring().count();
        let (accuracy, scores) = model::accuracy(&summary.accuracy);
        let (importance, features) = model::importance(&file.model, format == Format::Table);
        match format {
            Format::Csv => model::types().print(format, types)?,
            Format::Json => print_json(&json!({
                "jobs": summary.jobs,
                "stages": summary.stages,
                "recurring_jobs": recurring,
                "first_submission": summary.first_submission.to_string(),
                "last_submission": summary.last_submission.to_string(),
                "seed": summary.seed,
                "tested_jobs": summary.accuracy.jobs,
                "accuracy": accuracy.json(scores),
                "types": model::types().json(types),
                "importance": importance.json(features),
                "not_learned": model::gaps(&file),
            }))?,
            Format::Table => {
                print(format_args!(
                    "Trained on {} jobs with {} stages, with seed {}.",
                    summary.jobs, summary.stages, summary.seed
                ))?;
                print(format_args!(
                    "They were submitted from {} to {}.",
                    summary.first_submission, summary.last_submission
                ))?;
                print(format_args!("It knows {} by name.", counted(recurring, "job")))?;
                for gap in model::gaps(&file) {
                    print(format_args!("It could not learn {gap}."))?;
                }
                let tested = summary.accuracy.jobs;
                print(format_args!(
                    "\nOn the latest {tested} jobs, each predicted from earlier ones only\n{}",
                    accuracy.table(scores)
                ))?;
                if !types.is_empty() {
                    print(format_args!("\n{}", model::types().table(types)))?;
                }
                if !features.is_empty() {
                    print(format_args!("\n{}", importance.table(features)))?;
                }
            }
        }
        Ok(())
    }
}
