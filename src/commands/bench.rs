//! `yarnwise bench` measures placement in this process, or load-tests a server's heartbeat stream.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use yarnwise_analysis::placements_per_second;
use yarnwise_serve::bench::{self, BenchLoad, Disturbance};
use yarnwise_simulator::generated_history;
use yarnwise_trainer::{TrainOptions, train};

use crate::flags::{Format, Output, one_of, seconds};
use crate::output::{Sheet, Value, column, note, print};

const TRAINING_JOBS: usize = 600;
const FEWEST_APPS: u32 = 1000;

/// Measure yarnwise on this machine
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise bench heartbeat --nodes 10000 --seconds 5")]
pub struct Bench {
    #[command(subcommand)]
    subject: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    Heartbeat(HeartbeatBench),
    Placement(PlacementBench),
}

/// Time the scheduler alone, in this process, on a generated cluster that is always full
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise bench placement --nodes 1000 --apps 1000")]
struct PlacementBench {
    /// Each runs 8 containers, and one ends at each heartbeat
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=50_000))]
    nodes: u32,
    /// Each wants 100 containers
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=50_000))]
    apps: u32,
    /// How long to run
    #[arg(long, value_name = "S", default_value = "3", value_parser = seconds)]
    seconds: Duration,
    #[command(flatten)]
    output: Output,
}

/// Load-test a server of its own on loopback with a generated, busy cluster, beside a bare gRPC echo
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise bench heartbeat --nodes 10000 --seconds 5")]
struct HeartbeatBench {
    /// Each runs up to 16 containers, and one ends at each heartbeat
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=50_000))]
    nodes: u32,
    /// Applications that wait at every moment [default: as many as nodes, and at least 1,000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(i64::from(FEWEST_APPS)..=50_000))]
    apps: Option<u32>,
    /// For all the measurements together
    #[arg(long, value_name = "S", default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// The share of jobs that name the nodes and racks of their input
    #[arg(long, value_name = "PERCENT", default_value_t = 33, value_parser = value_parser!(u8).range(0..=100))]
    local: u8,
    /// First report so many finished jobs, each with a signature of its own
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u64).range(0..=100_000_000))]
    signatures: u64,
    /// Meanwhile, over and over: swap the model, save the state, report outcomes, or ask why jobs
    /// wait and list the quotas
    #[arg(long, value_name = "WHAT", value_parser = one_of(&Disturbance::ALL, Disturbance::name))]
    during: Option<Disturbance>,
    /// Load the server as the plug-in does: jobs with masters, a tree of queues with user limits, and one batch in
    /// flight. Each node reports once a second, and a heartbeat's time counts from then
    #[arg(long)]
    plugin: bool,
    /// A model file from `train` [default: one trained on generated history]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        if cfg!(debug_assertions) {
            note("warning: this is a debug build, so these figures say little");
        }
        match self.subject {
            Benchmark::Heartbeat(heartbeat) => heartbeat.run(),
            Benchmark::Placement(PlacementBench { nodes, apps, seconds, output }) => {
                let rate = column("placements_per_s", "Placements/s", |rate: &f64| *rate);
                let measured = placements_per_second(nodes, apps, seconds)?;
                Ok(Sheet::new("bench", [rate]).print_one(output.format, measured)?)
            }
        }
    }
}

impl HeartbeatBench {
    fn run(self) -> Result<()> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder for the server's state")?;
        let model = self.model.clone().unwrap_or(folder.path().join("model"));
        if self.model.is_none() {
            train(&generated_history(1, TRAINING_JOBS), TrainOptions::with_seed(1))?.save(&model)?;
        }
        let load = BenchLoad {
            nodes: self.nodes,
            apps: self.apps.unwrap_or(self.nodes.max(FEWEST_APPS)),
            local_share: f64::from(self.local) / 100.0,
            signatures: self.signatures,
            time: self.seconds,
            during: self.during,
            is_like_plug_in: self.plugin,
        };
        let figures = bench::heartbeat(load, &folder.path().join("state"), &model)?;
        let ours = figures.heartbeats;
        let echo = figures.echo;
        let fields: [(_, _, Value); 19] = [
            ("nodes", "Nodes", load.nodes.into()),
            ("apps", "Waiting", load.apps.into()),
            ("heartbeats_per_s", "Heartbeats/s", ours.per_s.into()),
            ("placements_per_s", "Placements/s", figures.placements_per_s.into()),
            ("p50_us", "", ours.p50_us.into()),
            ("p99_us", "p99 (µs)", ours.p99_us.into()),
            ("p999_us", "p99.9 (µs)", ours.p999_us.into()),
            ("max_us", "Longest (µs)", ours.max_us.into()),
            ("echo_per_s", "Echoes/s", echo.per_s.into()),
            ("echo_p50_us", "", echo.p50_us.into()),
            ("echo_p99_us", "Echo p99 (µs)", echo.p99_us.into()),
            ("echo_p999_us", "Echo p99.9 (µs)", echo.p999_us.into()),
            ("echo_max_us", "", echo.max_us.into()),
            ("message_bytes", "", figures.message_bytes.into()),
            ("heartbeats_in_a_request", "", figures.heartbeats_in_a_request.into()),
            ("disturbances", "", figures.disturbances.into()),
            ("signatures_kept", "", figures.signatures_kept.into()),
            ("outcomes_lost", "", figures.outcomes_lost.into()),
            ("peak_memory_mb", "Memory (MiB)", peak_memory_mb().into()),
        ];
        let columns = fields.map(|(key, heading, value)| column(key, heading, move |_: &()| value.clone()));
        Sheet::new("bench", columns).print_one(self.output.format, ())?;
        if self.output.format == Format::Table {
            let p99 = ours.p99_us / echo.p99_us;
            print(format_args!("\nThe p99 is {p99:.1} times the echo's."))?;
        }
        Ok(())
    }
}

/// Returns the peak resident memory of the server and its load generator together, if `/proc` gives it.
fn peak_memory_mb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Some(kilobytes?.parse::<u64>().ok()? >> 10)
}
