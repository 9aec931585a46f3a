//! Shows that yarnwise loses nowhere: its mean completion over the best stock policy's, in each scenario and at each load.
//!
//! FIFO and Capacity as it ships count only memory, and so can run more tasks than a node has cores. Against those,
//! yarnwise counts only memory too, as it would on their site.

use anyhow::{Context, Result};
use yarnwise_analysis::{Metrics, PolicyName, WhatIf};
use yarnwise_simulator::{Cluster, ReplayOptions, Scenario};

const LOADS: [f64; 4] = [0.3, 0.6, 0.9, 1.2];
const SEEDS: u64 = 10;
/// These nodes run out of vcores long before memory.
const LIKE_NODES: &str = "minimum_allocation_mb = 256\n[[nodes]]\ncount = 12\nvcores = 8\nmemory_mb = 32768";

pub fn print() -> Result<()> {
    let headings: String = LOADS.iter().map(|load| format!(" {load:.1} |")).collect();
    println!("\n| Load |{headings}\n|---|{}", "--:|".repeat(LOADS.len()));
    for scenario in Scenario::ALL {
        row(&format!("`{}`", scenario.name()), scenario, &scenario.cluster()?)?;
    }
    row("`self-learning` on 12 like nodes", Scenario::SelfLearning, &Cluster::parse(LIKE_NODES)?)
}

fn row(label: &str, scenario: Scenario, cluster: &Cluster) -> Result<()> {
    let mut cells = String::new();
    for load in LOADS {
        let total = |policy, baseline| total_seconds(scenario, cluster, load, policy, baseline);
        let ours = [
            total(PolicyName::Learned, None)?,
            total(PolicyName::Learned, Some(PolicyName::CAPACITY_DEFAULT))?,
        ];
        let mut worst = [0.0_f64; 2];
        for &rival in &PolicyName::ALL[..5] {
            let site = usize::from([PolicyName::FIFO, PolicyName::CAPACITY_DEFAULT].contains(&rival));
            worst[site] = worst[site].max(ours[site] / total(rival, None)?);
        }
        cells += &format!(" {:.2}, {:.2} |", worst[0], worst[1]);
    }
    println!("| {label} |{cells}");
    Ok(())
}

fn total_seconds(
    scenario: Scenario,
    cluster: &Cluster,
    load: f64,
    policy: PolicyName,
    baseline: Option<PolicyName>,
) -> Result<f64> {
    let under_seed = |seed| {
        let mut workload = scenario.workload(cluster, seed);
        workload.scale(load, seed);
        let whatif = WhatIf::new(&workload, cluster, ReplayOptions { seed, ..ReplayOptions::default() });
        let replay = WhatIf { baseline, ..whatif }.run(policy)?;
        Metrics::of(&replay, &workload).mean_completion_s.context("no job finished")
    };
    (1..=SEEDS).map(under_seed).sum()
}
