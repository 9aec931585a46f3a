use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use yarnwise_analysis::{EvaluateOptions, Evaluation, Prediction, SizingScore, evaluate};
use yarnwise_domain::Job;
use yarnwise_model::ModelFile;
use yarnwise_storage::replace_file;

use crate::flags::{Format, Logs, Output, Seed, SizingFlags};
use crate::output::{Sheet, Value, column, note, percent, print, print_json};

/// Replay history through the models and the quota table, predicting each job from earlier ones
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise evaluate history/ --risk 0.01 --predictions predictions.csv")]
pub struct Evaluate {
    #[command(flatten)]
    logs: Logs,
    /// Start from this model and keep it, in place of refitting as history grows
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Write a CSV with the prediction for every stage
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        self.logs.protect_from(self.predictions.as_deref())?;
        let jobs = self.logs.read()?;
        if model.as_ref().is_some_and(|file| jobs[0].submission.submit_time <= file.summary.last_submission) {
            note("warning: the model was trained on jobs as late as these, so the figures may flatter it");
        }
        let untimed =
            jobs.iter().filter(|job| job.is_complete() && job.outcome.finish_time.is_none()).count();
        if untimed > 0 {
            note(format_args!(
                "warning: jobs with no finish time or duration are taken to end at once: {untimed}"
            ));
        }
        let options =
            EvaluateOptions { sizing: self.sizing.sizing(), seed: self.seed.seed, model: model.as_ref() };
        let evaluation = evaluate(&jobs, options)?;
        if let Some(path) = &self.predictions {
            write_predictions(path, &jobs, &evaluation.predictions)?;
        }
        report(self.output.format, &evaluation)
    }
}

fn report(format: Format, evaluation: &Evaluation) -> Result<()> {
    type Row<'a> = (&'static str, &'a SizingScore);
    let columns = [
        column("method", "Memory sized by", |(method, _): &Row| *method),
        column("stages", "Stages", |(_, score): &Row| score.stages()),
        column("waste_gb_hours", "Waste (GiB-hours)", |(_, score): &Row| score.waste_gb_hours()),
        column("slack", "Slack", |(_, score): &Row| Value::share(score.slack())),
        column("kill_rate", "First attempts killed", |(_, score): &Row| Value::share(score.kill_rate())),
        column("job_kill_rate", "Jobs with a kill", |(_, score): &Row| Value::share(score.job_kill_rate())),
    ];
    let (sheet, rows) = (
        Sheet::new("sizing", columns),
        [("requested", &evaluation.requested), ("yarnwise", &evaluation.yarnwise)],
    );
    let (time_error, type_accuracy) = (evaluation.time_error.value(), evaluation.type_accuracy.value());
    if format == Format::Json {
        return Ok(print_json(
            &json!({ "sizing": sheet.json(rows), "time_log_error": time_error, "type_accuracy": type_accuracy }),
        )?);
    }
    sheet.print(format, rows)?;
    if format == Format::Table {
        time_error.map(|error| print(format_args!("\nTask time: mean log error {error:.3}"))).transpose()?;
        type_accuracy.map(|share| print(format_args!("Job type: {} right", percent(share)))).transpose()?;
    }
    Ok(())
}

fn write_predictions(path: &Path, jobs: &[Job], predictions: &[Prediction]) -> Result<()> {
    let sizes = |row: &Prediction| row.attempts_mb.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    let columns = [
        column("job_id", "", |row: &&Prediction| jobs[row.job].submission.job_id.clone()),
        column("stage", "", |row: &&Prediction| jobs[row.job].submission.stages[row.stage].name.clone()),
        column("job_type", "", |row: &&Prediction| row.job_type.clone()),
        column("attempts_mb", "", |row: &&Prediction| sizes(row)),
        column("vcores", "", |row: &&Prediction| row.vcores),
        column("task_seconds", "", |row: &&Prediction| row.task_seconds),
    ];
    Ok(replace_file(path, |out| Sheet::new("predictions", columns).write_csv(out, predictions))?)
}
