use anyhow::{Context, Result};
use yarnwise_analysis::{PolicyName, WhatIf};
use yarnwise_datasets::sample;
use yarnwise_rm::{Cluster, ReplayOptions, Workload, replay};
use yarnwise_serve::{Client, Credentials, Hello, ModelImage, Server, Setup};
use yarnwise_trainer::{TrainOptions, train};

use crate::flags::{Output, Seed};
use crate::link::STUB_CLUSTER;
use crate::output::{note, percent};
use crate::reports;

const TRAINING_JOBS: usize = 600;
const REPLAYED_JOBS: usize = 300;
const STOCK: [PolicyName; 3] = [PolicyName::FIFO, PolicyName::CAPACITY, PolicyName::FAIR];

/// Train on built-in history, serve, drive the server from the RM stub, and compare with stock YARN
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise demo")]
pub struct Demo {
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let seed = self.seed.seed;
        let jobs = sample::jobs(seed, TRAINING_JOBS + REPLAYED_JOBS);
        let (history, later) = jobs.split_at(TRAINING_JOBS);
        note(format_args!(
            "1. History: {TRAINING_JOBS} word count, sort and matrix multiplication jobs, generated, not recorded."
        ));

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
            "4. The RM stub runs the next {REPLAYED_JOBS} jobs: under stock YARN, then asking the server over gRPC."
        ));
        let cluster = Cluster::parse(sample::CLUSTER)?;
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
