//! A trial replays one scenario under one policy with five seeds, and averages the metrics.

use anyhow::Result;
use yarnwise_analysis::{Metrics, PolicyName, WhatIf};
use yarnwise_domain::Mean;
use yarnwise_scheduler::{System, Systems};
use yarnwise_simulator::{Cluster, Replay, ReplayOptions, Scenario, Workload};

pub struct TrialRun {
    pub workload: Workload,
    pub replay: Replay,
    pub metrics: Metrics,
}

pub struct Trial(pub Vec<TrialRun>);

impl Trial {
    pub fn new(scenario: Scenario, policy: PolicyName, without: &[System]) -> Result<Self> {
        Self::on(&scenario.cluster()?, scenario, policy, without)
    }

    pub fn on(cluster: &Cluster, scenario: Scenario, policy: PolicyName, without: &[System]) -> Result<Self> {
        let runs = (1..=5).map(|seed| {
            let workload = scenario.workload(cluster, seed);
            let whatif = WhatIf::new(&workload, cluster, ReplayOptions { seed, ..ReplayOptions::default() });
            let replay = WhatIf { systems: Systems::without(without), ..whatif }.run(policy)?;
            Ok(TrialRun { metrics: Metrics::of(&replay, &workload), workload, replay })
        });
        runs.collect::<Result<_>>().map(Self)
    }

    /// Returns the figure's mean over seeds. If no run has the figure it returns NaN, which meets no
    /// target.
    pub fn mean<T: Into<Option<f64>>>(&self, figure: impl Fn(&Metrics) -> T) -> f64 {
        self.0
            .iter()
            .filter_map(|run| figure(&run.metrics).into())
            .collect::<Mean>()
            .value()
            .unwrap_or(f64::NAN)
    }

    pub fn unfinished_jobs(&self) -> usize {
        self.0.iter().map(|run| run.workload.len() - run.metrics.finished_jobs).sum()
    }
}
