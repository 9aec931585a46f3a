//! `yarnwise rm` is the ResourceManager stub. It replays a workload in the simulator, and asks a server for
//! each scheduling decision over gRPC.

use std::time::{Duration, Instant};

use anyhow::Result;
use yarnwise_analysis::{Case, PolicyName, PolicyRun, Results};
use yarnwise_domain::{BlockRequest, Decision, Event, Policy, PolicyError, Replicas, Timestamp};
use yarnwise_simulator::{ReplayOptions, replay};
use yarnwise_sizing::Sizing;

use crate::flags::{CredentialFlags, positive, seconds};
use crate::link::{STUB_CLUSTER, ServerLink};
use crate::output::note;
use crate::replays::{ReplayFlags, ensure_any_finished};
use crate::reports::whatif::WhatifReport;

/// Run the ResourceManager stub against a server, which learns from the simulated jobs. While the
/// server is away, the stub schedules as `capacity` does
#[derive(clap::Args)]
#[command(after_help = "Example: yarnwise rm history/ --server http://127.0.0.1:9470 --cluster cluster.toml")]
pub struct Rm {
    /// A running `yarnwise serve`, and after commas any standbys
    #[arg(long, value_name = "URL", env = "YARNWISE_SERVER", required = true, value_delimiter = ',')]
    server: Vec<String>,
    /// A later stub of the same name takes over from this one
    #[arg(long, value_name = "NAME", default_value = STUB_CLUSTER)]
    cluster_name: String,
    /// Simulate at most so many seconds in each real one [default: as fast as it can]
    #[arg(long, value_name = "TIMES", value_parser = positive)]
    speed: Option<f64>,
    /// Give a server up after this long without an answer
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl Rm {
    pub fn run(self) -> Result<()> {
        self.replay.protect([], None)?;
        let (jobs, dependencies) = self.replay.read_jobs()?;
        let (assembled, Case { cluster, .. }, workload) =
            self.replay.prepare(self.replay.demand(&jobs), Sizing::default())?;
        let options = ReplayOptions {
            seed: self.replay.seed.seed,
            keeps_attempts: self.replay.schedule.is_some(),
            ..ReplayOptions::default()
        };
        let servers = ServerLink::new(self.server, self.credentials.into(), &self.cluster_name, self.timeout);
        let mut paced = PacedPolicy { policy: servers.into_policy()?, speed: self.speed, start: None };
        let result = replay(&workload, &cluster, &mut paced, options)?;
        let all = paced.policy.granted;
        let by_stock = paced.policy.granted_by_stock;
        if by_stock > 0 {
            note(format_args!(
                "warning: `capacity` placed {by_stock} of {all} containers, while the server was away or in shadow mode"
            ));
        }
        let missed = paced.policy.missed_outcomes();
        if missed > 0 {
            note(format_args!("warning: the last {missed} outcomes reached no server"));
        }
        let name = if by_stock == all && all > 0 { PolicyName::CAPACITY } else { PolicyName::Learned };
        let results = Results { runs: vec![PolicyRun::single(name, result, &workload)], workload, cluster };
        self.replay.save_schedule(&results)?;
        let report = WhatifReport {
            dependencies,
            caveats: assembled.caveats,
            setup_warnings: assembled.setup_warnings,
            ..WhatifReport::new(results, None)
        };
        report.show(self.replay.output.format, &[])?;
        ensure_any_finished(&report.results)
    }
}

/// Holds simulated time back to a multiple of real time.
struct PacedPolicy<P> {
    policy: P,
    speed: Option<f64>,
    start: Option<(Instant, Timestamp)>,
}

impl<P: Policy> Policy for PacedPolicy<P> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        if let Some(speed) = self.speed {
            let (real, simulated) = *self.start.get_or_insert((Instant::now(), now));
            let due = Duration::try_from_secs_f64(now.seconds_since(simulated) / speed).unwrap_or_default();
            std::thread::sleep(due.saturating_sub(real.elapsed()));
        }
        self.policy.decide(now, events, decisions)
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        self.policy.place_blocks(request)
    }

    fn skip_heartbeats(&mut self, count: u64) {
        self.policy.skip_heartbeats(count);
    }
}
