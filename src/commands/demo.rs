//! `yarnwise demo` shows the whole system on built-in history: it trains a model, starts a server, drives it
//! from the ResourceManager stub, and compares the result with stock YARN.

use std::path::PathBuf;

use anyhow::{Context, Result};
use yarnwise_analysis::{
    Axis, Case, Deployment, EvaluateOptions, PolicyName, PolicyRun, Setting, Study, WorkloadSource, diagnose,
};
use yarnwise_datasets::sample;
use yarnwise_domain::{Framework, Job};
use yarnwise_scheduler::Systems;
use yarnwise_serve::{Client, Credentials, Hello, ModelImage, Server, Setup};
use yarnwise_simulator::{Cluster, ReplayOptions, replay};
use yarnwise_sizing::Sizing;
use yarnwise_trainer::{TrainOptions, train};

use crate::flags::{Output, Seed};
use crate::link::STUB_CLUSTER;
use crate::output::{note, percent};
use crate::overwriting;
use crate::page::{self, AccuracyReport};
use crate::reports::whatif::{WhatifReport, mean};

const REPORT: &str = "yarnwise-demo.html";
const TRAINING_SHARE: f64 = 0.6;
const CLUSTER: &str =
    "minimum_allocation_mb = 128\n[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 8192\nracks = 2";
/// The replayed jobs are crowded until their requests hold this much on average: nine tenths of the cluster.
const HELD_MB: f64 = 0.9 * 4.0 * 8192.0;
const RIVALS: [PolicyName; 3] = [PolicyName::CAPACITY, PolicyName::CapacityVpa, PolicyName::FIFO];
/// Capacity gets whichever of these settings suit the replayed jobs best.
const MASTER_SHARES: [&str; 5] = ["0.1", "0.2", "0.3", "0.5", "0.7"];
const ORDERING_POLICIES: [&str; 2] = ["fifo", "fair"];

/// Train on built-in history, serve, drive the server from the RM stub, and compare with stock YARN
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise demo")]
pub struct Demo {
    /// Also write the built-in history files here, to try the other commands on
    #[arg(long, value_name = "DIR")]
    save_history: Option<PathBuf>,
    /// Where to write the page of charts [default: yarnwise-demo.html]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let seed = self.seed.seed;
        overwriting::check(&[], &self.report, &Default::default())?;
        if let Some(folder) = &self.save_history {
            sample::save(folder)
                .with_context(|| format!("cannot save the history in {}", folder.display()))?;
            note(format_args!("The built-in logs are now in {}.", folder.display()));
        }
        let recorded =
            sample::jobs().context("cannot unpack the built-in history into a temporary folder")?;
        let (history, later) = split(&recorded);
        note(format_args!(
            "1. History: {} real MapReduce, Spark and Tez jobs, recorded on Hadoop's mini cluster. It learns from {} early ones.",
            recorded.len(),
            history.len()
        ));

        let file = train(&history, TrainOptions::with_seed(seed))?;
        let types: Vec<&str> = file.model.types.types.iter().map(|kind| kind.name.as_str()).collect();
        let accuracy = percent(file.summary.accuracy.job_type.unwrap_or_default());
        note(format_args!("2. Trained. Job types: {}; {accuracy} right on unseen jobs.", types.join(", ")));

        let folder = tempfile::tempdir().context("cannot make a temporary folder for the server's state")?;
        let model = folder.path().join("model");
        file.save(&model)?;
        let server =
            Server::start(Setup::local(&folder.path().join("state")), Some(ModelImage::read(&model)?))?;
        note(format_args!("3. Serving on {}.", server.url()));

        note(
            "4. The RM stub runs the later jobs, closer together: under a tuned Capacity, then asking the server over gRPC.",
        );
        let accuracy =
            AccuracyReport::of_latest(&recorded, EvaluateOptions { seed, ..EvaluateOptions::default() })?;
        let later = crowded(&later);
        let study = Study {
            baseline: None,
            demand: WorkloadSource::History(&later),
            model: Some(&file),
            zone: None,
            systems: Systems::default(),
            deployment: Deployment::Full,
            deadline: None,
            first_seed: seed,
            seeds: 1,
            progress: &|_, _| {},
        };
        let case = with_tuned_capacity(&study)?;
        let mut results = study.run(&case, &RIVALS, false)?;
        let hello = Hello { cluster: STUB_CLUSTER.into(), is_simulated: true, ..Hello::default() };
        let mut remote = Client::connect(server.url(), &Credentials::default())?.into_policy(&hello)?;
        let ours = replay(
            &results.workload,
            &case.cluster,
            &mut remote,
            ReplayOptions { seed, ..ReplayOptions::default() },
        )?;
        results.runs.push(PolicyRun::single(PolicyName::Learned, ours, &results.workload));

        let mut report = WhatifReport::new(results, Some(PolicyName::CAPACITY));
        let shown = report.show(self.output.format, &[]);
        let loads = Axis { setting: Setting::Load, values: vec![0.5, 1.0, 1.5, 2.0] };
        report.sweep = Study { seeds: 5, ..study }.sweep(
            &case,
            &[loads],
            &[PolicyName::CAPACITY, PolicyName::Learned],
        )?;
        let mut page = page::whatif(&report, accuracy.as_ref());
        let diagnoses = diagnose(
            &recorded,
            |job| job.submission.framework == Framework::Spark,
            &[],
            |one| one.worst_gb_hours(),
        );
        if let Some(worst) = diagnoses.first() {
            page::add_job(&mut page, worst);
            note("5. The report ends with the diagnosis of one Spark job.");
        }
        match &self.report {
            Some(path) => page.save(path),
            None => page.save(REPORT.as_ref()).or_else(|_| page.save(&std::env::temp_dir().join(REPORT))),
        }?;
        Ok(shown?)
    }
}

/// Returns the cluster with the settings under which Capacity is quickest. yarnwise is bound by them too.
fn with_tuned_capacity(study: &Study) -> Result<Case> {
    let mut trials = Vec::new();
    for master_share in MASTER_SHARES {
        for ordering_policy in ORDERING_POLICIES {
            let settings = [
                ("root.queues", "default"),
                ("root.default.capacity", "100"),
                ("root.default.ordering-policy", ordering_policy),
                ("maximum-am-resource-percent", master_share),
                ("per-node-heartbeat.maximum-offswitch-assignments", "100"),
            ];
            let properties = settings.map(|(key, value)| {
                format!(
                    "<property><name>yarn.scheduler.capacity.{key}</name><value>{value}</value></property>"
                )
            });
            let mut cluster = Cluster::parse(CLUSTER)?;
            cluster.apply(&format!("<configuration>{}</configuration>", properties.concat()))?;
            let case = Case::new(cluster, Sizing::default());
            let results = study.run(&case, &[PolicyName::CAPACITY], false)?;
            trials.extend(mean(&results.runs[0], |m| m.mean_completion_s).map(|seconds| (seconds, case)));
        }
    }
    let (_, best) =
        trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).context("no job of the demo finished")?;
    Ok(best)
}

/// Returns the earlier jobs of each framework, and the later ones. The frameworks were recorded one after
/// another, so the later jobs are spread over one hour after all of them, to run side by side.
fn split(recorded: &[Job]) -> (Vec<Job>, Vec<Job>) {
    let end = recorded.iter().filter_map(|job| job.outcome.finish_time).max().unwrap_or_default();
    let mut history = Vec::new();
    let mut later = Vec::new();
    for framework in Framework::ALL {
        let own: Vec<&Job> = recorded.iter().filter(|job| job.submission.framework == framework).collect();
        let (earlier, rest) = own.split_at((TRAINING_SHARE * own.len() as f64) as usize);
        history.extend(earlier.iter().copied().cloned());
        for (index, &job) in rest.iter().enumerate() {
            let mut job = job.clone();
            job.submission.submit_time = end.plus_seconds(3600.0 * (index as f64 + 0.5) / rest.len() as f64);
            later.push(job);
        }
    }
    for jobs in [&mut history, &mut later] {
        jobs.sort_by_key(|job| job.submission.submit_time);
    }
    (history, later)
}

/// Moves the submissions closer together. The jobs were recorded two at a time, which would leave a scheduler
/// nothing to decide.
fn crowded(jobs: &[Job]) -> Vec<Job> {
    let mb_seconds = |job: &Job| -> f64 {
        let stages = job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, result)| {
            let tasks_mb = f64::from(request.tasks) * request.containers.size().memory_mb() as f64;
            (tasks_mb + f64::from(job.master_memory_mb.unwrap_or(0))) * result.task_seconds.unwrap_or(0.0)
        });
        stages.sum()
    };
    let (Some(first), Some(last)) = (jobs.first(), jobs.last()) else { return Vec::new() };
    let start = first.submission.submit_time;
    let recorded = last.submission.submit_time.seconds_since(first.submission.submit_time);
    let scale = jobs.iter().map(mb_seconds).sum::<f64>() / HELD_MB / recorded;
    let moved = |job: &Job| {
        let mut job = job.clone();
        job.submission.submit_time =
            start.plus_seconds(scale * job.submission.submit_time.seconds_since(start));
        // The job never ran like this, so there is no real finish time to compare a replay with.
        job.outcome.finish_time = None;
        job
    };
    jobs.iter().map(moved).collect()
}
