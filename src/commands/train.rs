//! `yarnwise train` fits a model to history and writes its file. With `--against`, it first compares the new
//! model with an old one on jobs that neither has seen.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use yarnwise_analysis::{CompareError, Comparison, compare};
use yarnwise_model::ModelFile;
use yarnwise_trainer::{TrainOptions, train};

use crate::flags::{Format, Output, Seed, SizingFlags};
use crate::history::Logs;
use crate::output::{note, print, print_json};
use crate::reports::model;

/// Learn job types and demand from history, and write a model file
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise train history/ --out cluster.model --against cluster.model")]
pub struct Train {
    #[command(flatten)]
    logs: Logs,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Compare with this model on jobs that neither has seen, and write nothing if the new one is
    /// worse (exit status 1) or cannot be judged (3). Job types keep its names. On a first run, neither this
    /// file nor --out exists
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// Write the model even if it is worse, or cannot be compared
    #[arg(long, requires = "against")]
    force: bool,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
    #[command(flatten, next_help_heading = "Sizes in the comparison")]
    sizing: SizingFlags,
}

/// The new model could not be compared with the old. It has an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("the new model cannot be judged: {0}; nothing was written, and --force overrides this")]
pub struct Unjudged(CompareError);

impl Unjudged {
    pub const EXIT_STATUS: u8 = 3;
}

#[derive(Clone, Copy)]
enum Verdict {
    First,
    Passed,
    Worse,
    Unjudged,
}

impl Verdict {
    fn name(self) -> &'static str {
        ["first", "passed", "worse", "unjudged"][self as usize]
    }
}

impl Train {
    pub fn run(self) -> Result<()> {
        self.logs.protect([], [&self.out])?;
        // A mistyped name must not let a model replace another unjudged.
        let is_first_run = !self.out.try_exists()? && self.against.as_ref().is_some_and(|old| !old.exists());
        let old = self.against.as_deref().filter(|_| !is_first_run).map(ModelFile::load).transpose()?;
        let jobs = self.logs.read_for_learning()?;
        let options = TrainOptions {
            earlier: old.as_ref().map(|old| &old.model),
            zone: self.logs.time_zone.as_ref(),
            ..TrainOptions::with_seed(self.seed.seed)
        };
        if is_first_run {
            note("There is no old model yet, so nothing is compared.");
        }
        let mut verdict = is_first_run.then_some(Verdict::First);
        let comparison =
            match old.as_ref().map(|old| compare(&jobs, old, options, self.sizing.sizing())).transpose() {
                Err(cause @ CompareError::TooFewUnseen(_)) if self.force => {
                    note(format_args!("warning: {cause}"));
                    verdict = Some(Verdict::Unjudged);
                    None
                }
                Err(cause @ CompareError::TooFewUnseen(_)) => {
                    if self.output.format == Format::Json {
                        self.report(None, None, Some(Verdict::Unjudged))?;
                    }
                    bail!(Unjudged(cause))
                }
                other => other?,
            };
        let worse: Vec<_> =
            comparison.iter().flat_map(|found| &found.measures).filter(|measure| measure.is_worse).collect();
        if comparison.is_some() {
            verdict = Some(if worse.is_empty() { Verdict::Passed } else { Verdict::Worse });
        }
        if !self.force
            && let Some(first) = worse.first()
        {
            self.report(None, comparison.as_ref(), verdict)?;
            bail!(
                "the new model is worse ({}: {:.3}, from {:.3}); nothing was written, and --force overrides this",
                first.name,
                first.new,
                first.old
            );
        }
        let file = train(&jobs, options)?;
        file.save(&self.out)?;
        let path = self.out.display();
        let summary = &file.summary;
        note(format_args!(
            "Wrote {path}, trained on {} jobs from {} to {}.",
            summary.jobs, summary.first_submission, summary.last_submission
        ));
        if !worse.is_empty() {
            note("warning: it is worse than the old model");
        }
        for gap in model::gaps(&file) {
            note(format_args!("warning: it could not learn {gap}"));
        }
        self.report(Some(&file), comparison.as_ref(), verdict)
    }

    fn report(
        &self,
        file: Option<&ModelFile>,
        comparison: Option<&Comparison>,
        verdict: Option<Verdict>,
    ) -> Result<()> {
        let accuracy = file.map(|file| (file, model::accuracy(&file.summary.accuracy)));
        match (self.output.format, accuracy, comparison) {
            (Format::Json, accuracy, _) => print_json(&json!({
                "written": file.is_some(),
                "verdict": verdict.map(Verdict::name),
                "accuracy": accuracy.map(|(_, (sheet, rows))| sheet.json(rows)),
                "not_learned": file.map(model::gaps),
                "comparison": comparison.map(|found| model::comparison().json(&found.measures)),
            }))?,
            (Format::Csv, _, Some(found)) => model::comparison().print(Format::Csv, &found.measures)?,
            (Format::Csv, Some((_, (sheet, rows))), None) => sheet.print(Format::Csv, rows)?,
            (_, accuracy, _) => {
                let own = accuracy.map(|(file, (sheet, rows))| {
                    let jobs = file.summary.accuracy.jobs;
                    format!(
                        "On the latest {jobs} jobs, each predicted from earlier ones only\n{}",
                        sheet.table(rows)
                    )
                });
                let against = comparison.map(|found| {
                    format!(
                        "On {} jobs that neither model had seen, without feedback\n{}",
                        found.jobs,
                        model::comparison().table(&found.measures)
                    )
                });
                print(own.into_iter().chain(against).collect::<Vec<_>>().join("\n\n"))?;
            }
        }
        Ok(())
    }
}
