use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use clap::ArgGroup;
use serde_json::json;
use yarnwise_domain::{StageRequest, Submission, Timestamp};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Advice, Explanation, Learner, StageAdvice, Step};
use yarnwise_serve::Client;

use crate::flags::{Format, Output, SizingFlags, memory_mb};
use crate::output::{Sheet, column, percent, print, print_json, printable};

/// Give the type, queue and container sizes for one job, with the reasons
#[derive(clap::Args)]
#[command(group = ArgGroup::new("source").required(true).args(["model", "server"]))]
#[command(
    after_help = "Example: yarnwise advise --model cluster.model --user etl --name 'daily report 2024-03-01'"
)]
pub struct Advise {
    /// A model file from `train`
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// A running `yarnwise serve`, which uses its own risk and step
    #[arg(long, value_name = "URL", conflicts_with = "SizingFlags")]
    server: Option<String>,
    /// The job's name. Dates and ids in it do not matter
    #[arg(long, allow_hyphen_values = true)]
    name: String,
    /// Who submits it. Needed only where several users run a job of this name
    #[arg(long)]
    user: Option<String>,
    /// The queue that it is submitted to
    #[arg(long)]
    queue: Option<String>,
    /// The query, for a job whose name is generic
    #[arg(long, allow_hyphen_values = true)]
    query: Option<String>,
    /// Advise on this stage only, such as `map`. Otherwise the job has the stages of its last run,
    /// and the flags below describe the first
    #[arg(long)]
    stage: Option<String>,
    /// The number of tasks
    #[arg(long)]
    tasks: Option<u32>,
    /// The input of the whole stage
    #[arg(long, value_name = "BYTES")]
    input_bytes: Option<u64>,
    /// The memory that the job would ask for
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    requested_memory_mb: Option<u32>,
    /// The vcores that the job would ask for
    #[arg(long, value_name = "VCORES")]
    requested_vcores: Option<u32>,
    /// The time limit that the job would ask for
    #[arg(long, value_name = "SECONDS")]
    requested_seconds: Option<f64>,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    output: Output,
}

impl Advise {
    pub fn run(self) -> Result<()> {
        let advice = match &self.model {
            Some(path) => {
                let mut learner = Learner::new(self.sizing.sizing());
                learner.adopt(&ModelFile::load(path)?);
                learner.advise_sketch(self.sketch())?.explained()
            }
            None => Client::connect(self.server.as_deref().unwrap_or_default())?.advise(&self.sketch())?,
        };
        show(self.output.format, &advice)
    }

    fn sketch(&self) -> Submission {
        let stage = StageRequest {
            input_bytes: self.input_bytes,
            memory_mb: self.requested_memory_mb,
            vcores: self.requested_vcores,
            seconds: self.requested_seconds,
            ..StageRequest::named(self.stage.as_deref().unwrap_or_default(), self.tasks.unwrap_or(0))
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Submission {
            name: self.name.clone(),
            user: self.user.clone().unwrap_or_default(),
            queue: self.queue.clone().unwrap_or_default(),
            query: self.query.clone().unwrap_or_default(),
            submit_time: Timestamp(now.as_millis() as i64),
            stages: vec![stage],
            ..Submission::default()
        }
    }
}

fn show(format: Format, advice: &Advice<Explanation>) -> Result<()> {
    type Stage<'a> = &'a StageAdvice<Explanation>;
    type Why<'a> = (Stage<'a>, &'a Step<Explanation>);
    let sizes = [
        column("job_type", "", |_: &Stage| advice.job_type.clone()),
        column("stage", "Stage", |stage: &Stage| stage.stage.clone()),
        column("memory_mb", "Memory (MiB)", |stage: &Stage| stage.memory_mb),
        column("vcores", "Vcores", |stage: &Stage| stage.vcores),
        column("task_seconds", "Task time (s)", |stage: &Stage| stage.task_seconds),
    ];
    let steps = [
        column("stage", "Stage", |(stage, _): &Why| stage.stage.clone()),
        column("quantity", "Quantity", |(_, step): &Why| step.quantity.to_string()),
        column("value", "Value", |(_, step): &Why| step.value),
        column("code", "", |(_, step): &Why| step.reason.code.clone()),
        column("reason", "Why", |(_, step): &Why| step.reason.text.clone()),
    ];
    let (sizes, steps) = (Sheet::new("stages", sizes), Sheet::new("steps", steps));
    let whys = advice.stages.iter().flat_map(|stage| stage.steps.iter().map(move |step| (stage, step)));
    match format {
        Format::Csv => sizes.print(format, &advice.stages)?,
        Format::Json => print_json(&json!({
            "job_type": advice.job_type,
            "queue": advice.job_type,
            "confidence": advice.confidence,
            "type_reason": advice.type_reason.text,
            "stages": sizes.json(&advice.stages),
            "steps": steps.json(whys),
        }))?,
        Format::Table => {
            let (job_type, confidence) = (&advice.job_type, percent(advice.confidence));
            print(printable(&format!(
                "Type and queue: {job_type} (confidence {confidence}: {})",
                advice.type_reason.text
            )))?;
            print(format_args!("\n{}\n\n{}", sizes.table(&advice.stages), steps.table(whys)))?;
        }
    }
    Ok(())
}
