//! `yarnwise advise` sizes one job, or ranks the recurring jobs in the logs by what they could
//! save. The advice comes from a server, or from a learner in this process.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use yarnwise_analysis::savings;
use yarnwise_domain::{ContainerGroup, Framework, Job, StageRequest, Submission, Timestamp};
use yarnwise_features::{Moment, chronology};
use yarnwise_logs::table::written_time;
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{AdviceOptions, Controls, Learner};
use yarnwise_serve::Client;

use crate::flags::{
    CredentialFlags, Format, Output, SiteFlags, SizingFlags, memory_mb, one_of, own_features,
};
use crate::history::Logs;
use crate::output::note;
use crate::page;
use crate::reports::advice::show_one;
use crate::reports::ranking::show_savings;
use crate::teams::{Listed, TeamFlags};

const SHOWN_IN_A_TABLE: usize = 10;
const USER_HELP: &str =
    "Only this user's jobs; repeat it for each. With --name, who submits the job, where several do";
const QUEUE_HELP: &str =
    "Only the jobs in this queue and under it; repeat it for each. With --name, the job's queue";
const FEATURE_HELP: &str = "With LOGS, a column to learn from too. With --name, this run's value, such as days=7. \
    Without a value, the memory suits any that the job has lately had";

/// List the recurring jobs in LOGS by what they could save, with settings to paste. Or, with --name, give one
/// job's type and sizes, with the reasons
#[derive(clap::Args)]
#[command(mut_arg("logs", |logs| logs.required(false)))]
#[command(mut_arg("features", |flag| flag.value_name("COLUMN|NAME=VALUE").help(FEATURE_HELP)))]
#[command(mut_arg("name", |name| name.conflicts_with_all(["by", "rank_by", "prices"])))]
#[command(mut_arg("user", |flag| flag.help(USER_HELP)), mut_arg("queue", |flag| flag.help(QUEUE_HELP)))]
#[command(group = ArgGroup::new("source").args(["model", "server"]))]
#[command(group = ArgGroup::new("subject").required(true).multiple(true).args(["logs", "name"]))]
#[command(after_help = "Examples:
  yarnwise advise history/
  yarnwise advise history/ --queue etl --report etl.html
  yarnwise advise history/ --by user --rank-by money --memory-price 0.005 --vcore-price 0.04
  yarnwise advise --model cluster.model --user etl --name 'daily report 2024-03-01'")]
pub struct Advise {
    #[command(flatten)]
    logs: Logs,
    /// A model file from `train`. With LOGS, neither this nor a server is needed
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// A running `yarnwise serve`, which uses its own risk and limits [default for --name: YARNWISE_SERVER]
    #[arg(long, value_name = "URL", conflicts_with_all = ["risk", "memory_step", "max_memory", "cluster"])]
    server: Option<String>,
    /// Whose settings and heap rules to use, where history does not say
    #[arg(long, value_parser = one_of(&Framework::ALL, Framework::name))]
    framework: Option<Framework>,
    /// List only this many jobs, for each team [default: 10 in a table, 40 in a report, and otherwise all]
    #[arg(long, value_name = "N", conflicts_with = "name")]
    top: Option<usize>,
    /// Write a page for the jobs' owners: each job's peaks and sizes over time, its findings and its settings
    #[arg(long, value_name = "FILE", conflicts_with = "name")]
    report: Option<PathBuf>,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    site: SiteFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    team: TeamFlags,
    #[command(flatten, next_help_heading = "One job; what you leave out is as in its last run")]
    sketch: Sketch,
    #[command(flatten)]
    credentials: CredentialFlags,
}

#[derive(clap::Args)]
#[group(requires = "name")]
struct Sketch {
    /// The job's name. Dates and ids in it do not matter
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// The query, for a job whose name is generic
    #[arg(long, allow_hyphen_values = true)]
    query: Option<String>,
    /// The workflow's task that launches it, such as airflow:sales.load, where several share its name
    #[arg(long)]
    task: Option<String>,
    /// Also trace each trained regressor's prediction to its features
    #[arg(long)]
    explain: bool,
    /// It is a session or a stream
    #[arg(long)]
    open_ended: bool,
    /// When it will run, such as 2024-03-01T02:00:00Z. Without it, the memory suits any day and hour
    #[arg(long, value_name = "TIME", value_parser = written_time)]
    at: Option<Timestamp>,
    /// Advise on this stage only, such as `map`. Otherwise the flags below describe the first
    #[arg(long)]
    stage: Option<String>,
    /// The number of tasks
    #[arg(long)]
    tasks: Option<u32>,
    /// The input of the whole stage. Without it, the memory suits any input that the job has lately had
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
    /// The job's own -Xmx
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    heap_mb: Option<u32>,
    /// The job's io.sort.mb
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    sort_buffer_mb: Option<u32>,
}

impl Advise {
    pub fn run(self) -> Result<()> {
        if !self.logs.paths.is_empty() && self.sketch.name.is_some() {
            let cause = "--name asks a model, not LOGS: run `yarnwise train LOGS --out FILE`, and give --model FILE\n";
            return Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, cause).into());
        }
        self.logs.protect(self.model.as_deref(), &self.report)?;
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        // The environment's server is used only for one job, since LOGS are enough by themselves.
        let from_environment =
            std::env::var("YARNWISE_SERVER").ok().filter(|_| self.logs.paths.is_empty() && model.is_none());
        let server = self.server.or(from_environment);
        if self.logs.paths.is_empty() && model.is_none() && server.is_none() {
            let cause = "--name needs --model, --server or YARNWISE_SERVER\n";
            clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, cause).exit();
        }
        let client = server.map(|url| Client::connect(&url, &self.credentials.into())).transpose()?;
        let mut learner =
            Learner::new(self.sizing.sizing_on(&self.site)?).in_zone(self.logs.time_zone.as_ref());
        let format = self.output.format;
        if let Some(file) = &model {
            learner.adopt(file);
        }
        let framework = self.framework.unwrap_or_default();
        let is_for_one_job = self.logs.paths.is_empty();
        let options = AdviceOptions {
            max_cut: self.sizing.max_cut,
            reruns: Vec::new(),
            suggests_names: is_for_one_job,
            explains_trees: self.sketch.explain,
        };
        let mut jobs = if is_for_one_job { Vec::new() } else { self.logs.read()? };
        for job in jobs.iter_mut().filter(|job| job.submission.framework == Framework::Other) {
            job.submission.framework = framework;
        }
        if let Some(file) = model.as_ref().filter(|_| is_for_one_job) {
            let given = own_features(&self.logs.features)?;
            for (name, _) in
                given.iter().filter(|(name, _)| file.model.own_columns.names().all(|known| known != *name))
            {
                note(format_args!("warning: the model was not trained with a feature called {name:?}"));
            }
        }
        if client.is_none() {
            learn_since(&mut learner, &jobs, model.map(|file| file.summary.last_submission));
        }
        let advise = |sketch: &Submission| match &client {
            Some(client) => anyhow::Ok(client.advise(sketch, &options)?),
            None => Ok(learner.advise_sketch(sketch.clone(), &Controls::default(), &options)?.explained()),
        };
        if is_for_one_job {
            if self.team.user.len().max(self.team.queue.len()) > 1 {
                let cause = "with --name, give --user and --queue at most once\n";
                return Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, cause).into());
            }
            let sketch = Submission {
                user: self.team.user.concat(),
                queue: self.team.queue.concat(),
                own_features: own_features(&self.logs.features)?,
                ..self.sketch.into_submission(framework)
            };
            return Ok(show_one(format, &sketch, &advise(&sketch)?)?);
        }
        let team = &self.team;
        let mut savings = savings(&jobs, team.chooser(&jobs)?, advise)?;
        savings.sort_by(|a, b| team.weight(b.gain()).total_cmp(&team.weight(a.gain())));
        ensure!(
            !savings.is_empty(),
            "no job {} has a name, a memory request and at least two runs. `yarnwise diagnose` needs only one",
            if team.chooses_all() { "in the logs" } else { "of that user or queue" }
        );
        let top = self.top.unwrap_or(if format == Format::Table { SHOWN_IN_A_TABLE } else { usize::MAX });
        let shown = show_savings(format, &savings, team, top);
        if let Some(path) = &self.report {
            page::advice(&jobs, &savings, team, self.top).save(path)?;
        }
        Ok(shown?)
    }
}

fn learn_since(learner: &mut Learner, jobs: &[Job], known_until: Option<Timestamp>) {
    for moment in chronology(jobs) {
        if let Moment::Finished(index) = moment
            && Some(jobs[index].submission.submit_time) > known_until
        {
            learner.learn_outcome(&jobs[index].submission, &jobs[index].outcome);
        }
    }
}

impl Sketch {
    fn into_submission(self, framework: Framework) -> Submission {
        let stage = StageRequest {
            name: self.stage.unwrap_or_default(),
            tasks: self.tasks.unwrap_or(0),
            input_bytes: self.input_bytes,
            seconds: self.requested_seconds,
            containers: ContainerGroup {
                memory_mb: self.requested_memory_mb,
                vcores: self.requested_vcores,
                heap_mb: self.heap_mb,
                sort_buffer_mb: self.sort_buffer_mb,
                ..ContainerGroup::default()
            },
            ..StageRequest::default()
        };
        Submission {
            name: self.name.unwrap_or_default(),
            query: self.query.unwrap_or_default(),
            framework,
            is_open_ended: self.open_ended,
            submit_time: self.at.unwrap_or_default(),
            workflow_task: self.task.unwrap_or_default(),
            stages: vec![stage],
            ..Submission::default()
        }
    }
}
