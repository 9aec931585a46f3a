use std::path::PathBuf;

use anyhow::{Context, Result};
use yarnwise_analysis::{PolicyName, WhatIf};
use yarnwise_datasets::sample;
use yarnwise_domain::Job;
use yarnwise_rm::{Cluster, ReplayOptions, Workload, replay};
use yarnwise_serve::{Client, Credentials, Hello, ModelImage, Server, Setup};
use yarnwise_trainer::{TrainOptions, train};

use crate::flags::{Output, Seed};
use crate::link::STUB_CLUSTER;
use crate::output::{note, percent};
use crate::reports;

const TRAINING_SHARE: f64 = 0.6;
const CLUSTER: &str =
    "minimum_allocation_mb = 128\n[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 8192\nracks = 2";
/// What the later jobs' requests come to hold, on average: nine tenths of that cluster.
const HELD_MB: f64 = 0.9 * 4.0 * 8192.0;
const STOCK: [PolicyName; 3] = [PolicyName::FIFO, PolicyName::CAPACITY, PolicyName::FAIR];

/// Train on built-in history, serve, drive the server from the RM stub, and compare with stock YARN
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise demo")]
pub struct Demo {
    /// Also write the built-in history files here, to try the other commands on
    #[arg(long, value_name = "DIR")]
    save_history: Option<PathBuf>,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let seed = self.seed.seed;
        if let Some(folder) = &self.save_history {
            sample::save(folder)
                .with_context(|| format!("cannot save the history in {}", folder.display()))?;
        }
        let mut jobs =
            sample::jobs().context("cannot unpack the built-in history into a temporary folder")?;
        let trained = (TRAINING_SHARE * jobs.len() as f64) as usize;
        let (history, later) = jobs.split_at_mut(trained);
        note(format_args!("1. History: {trained} real MapReduce jobs, recorded on Hadoop's mini cluster."));

        let file = train(history, TrainOptions::with_seed(seed))?;
        let types: Vec<&str> = file.model.types.types.iter().map(|kind| kind.name.as_str()).collect();
        let accuracy = percent(file.summary.accuracy.job_type.unwrap_or_default());
        note(format_args!("2. Trained. Job types: {}; {accuracy} right on unseen jobs.", types.join(", ")));

        let folder = tempfile::tempdir().context("cannot make a temporary folder for the server's state")?;
        let model = folder.path().join("model");
        file.save(&model)?;
        let server =
            Server::start(Setup::local(&folder.path().join("state")), Some(ModelImage::read(&model)?))?;
        note(format_args!("3. Serving on {}.", server.url()));

        note(format_args!(
            "4. The RM stub runs the next {} jobs, closer together: under stock YARN, then asking the server over gRPC.",
            later.len()
        ));
        crowd(later);
        let cluster = Cluster::parse(CLUSTER)?;
        let workload = Workload::new(later, &cluster, seed);
        let options = ReplayOptions { seed, keeps_attempts: false };
        let mut replays = WhatIf::new(&workload, &cluster, options).run(&STOCK)?;
        let hello = Hello { cluster: STUB_CLUSTER.into(), is_simulated: true, ..Hello::default() };
        let mut remote = Client::connect(server.url(), &Credentials::default())?.into_policy(&hello)?;
        replays.push(replay(&workload, &cluster, &mut remote, options)?);

        let named: Vec<_> = ["FIFO", "Capacity", "Fair", "yarnwise"].into_iter().zip(replays).collect();
        Ok(reports::replay::compare(self.output.format, &workload, &cluster, &named)?)
    }
}

/// They were recorded two at a time, which would leave a scheduler nothing to decide.
fn crowd(jobs: &mut [Job]) {
    let mb_seconds = |job: &Job| -> f64 {
        let stages = job.submission.stages.iter().zip(&job.outcome.stages).map(|(request, result)| {
            let tasks_mb = f64::from(request.tasks) * request.size().memory_mb() as f64;
            (tasks_mb + f64::from(job.master_memory_mb.unwrap_or(0))) * result.task_seconds.unwrap_or(0.0)
        });
        stages.sum()
    };
    let (Some(first), Some(last)) = (jobs.first(), jobs.last()) else { return };
    let (start, recorded) = (
        first.submission.submit_time,
        last.submission.submit_time.seconds_since(first.submission.submit_time),
    );
    let scale = jobs.iter().map(mb_seconds).sum::<f64>() / HELD_MB / recorded;
    for job in jobs {
        job.submission.submit_time =
            start.plus_seconds(scale * job.submission.submit_time.seconds_since(start));
    }
}
