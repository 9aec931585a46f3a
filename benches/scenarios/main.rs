//! Runs the built-in scenarios and prints Markdown tables: each scenario's targets, each gain over load, and
//! an ablation that shows what each system contributes.

mod curves;
mod dynamic_allocation;
mod no_loss;
mod targets;
mod trial;

use anyhow::Result;
use yarnwise_analysis::{Metrics, PolicyName};
use yarnwise_scheduler::System;
use yarnwise_simulator::{Cluster, Scenario};

use trial::Trial;

/// A column's heading, its number of decimals, and the function that gives its figure.
type Column = (&'static str, usize, fn(&Metrics) -> Option<f64>);

const MEAN: Column = ("Mean (s)", 1, |m| m.mean_completion_s);
const P95: Column = ("p95 (s)", 0, |m| m.p95_completion_s);
const MAKESPAN: Column = ("Makespan (s)", 0, |m| Some(m.makespan_s));
const CPU: Column = ("CPU use (%)", 1, |m| Some(100.0 * m.cpu_use?));
const MEMORY: Column = ("Memory use (%)", 1, |m| Some(100.0 * m.memory_use?));
const FAIRNESS: Column = ("Fairness", 3, |m| m.fairness);
const LOCAL: Column = ("Data-local (%)", 1, |m| Some(100.0 * m.node_local?));
const TRAFFIC: Column = ("Traffic (GiB)", 0, |m| m.network_gb);
const MISMATCHED: Column = ("Mismatched", 0, |m| Some(m.usage.mismatched_containers as f64));
const ORDINARY: Column = ("Ordinary jobs (s)", 1, |m| m.ordinary_completion_s);
const ACCELERATED: Column = ("Accelerated jobs (s)", 1, |m| m.accelerated_completion_s);
const FPGA_LOCAL: Column = ("Data-local on FPGAs (%)", 1, |m| Some(100.0 * m.accelerated_local?));
const REPROGRAMMED: Column = ("Reprogrammings", 0, |m| Some(m.usage.reprogrammings as f64));
const STREAMS: Column = ("Streams (s)", 0, |m| m.elastic_completion_s);
const NODE_HOURS: Column = ("Node-hours", 1, |m| Some(m.node_hours));
const RESIZES: Column = ("Resizes", 0, |m| Some(m.usage.resizes as f64));
const GANG_WAIT: Column = ("Gangs' wait (s)", 0, |m| m.gang_wait_s);
const PARTIAL: Column = ("Partial gangs (slot-s)", 0, |m| Some(m.usage.partial_gang_seconds));
const PREEMPTED: Column = ("Preempted", 0, |m| Some(m.usage.preemptions as f64));

/// The locality scenario's cluster, with too few nodes to keep up.
const SHORT_OF_NODES: &str = "minimum_allocation_mb = 256\nrack_uplink_mb_per_s = 250
[[nodes]]\ncount = 28\nvcores = 8\nmemory_mb = 16384\nracks = 4";
/// A cluster with twice as many nodes as the self-learning scenario needs, all alike.
const ROOMY: &str =
    "minimum_allocation_mb = 256\n[[nodes]]\ncount = 32\nvcores = 8\nmemory_mb = 16384\nracks = 2";

fn main() -> Result<()> {
    println!("| Scenario | Figure | Result | Target |\n|---|---|--:|---|");
    for scenario in Scenario::ALL {
        for target in targets::targets(scenario)? {
            let side = if target.is_ceiling { "at most" } else { "at least" };
            let verdict = if target.holds() { "" } else { ", **missed**" };
            println!(
                "| `{}` | {} | {:.3} | {side} {}{verdict} |",
                scenario.name(),
                target.figure,
                target.value,
                target.bound
            );
        }
    }
    no_loss::print()?;
    curves::print()?;
    let rivals = [&PolicyName::ALL[..5], &[PolicyName::CapacityVpa]].concat();
    let tuned = &PolicyName::ALL[..3];
    let self_learning = [System::SelfLearning, System::Sizing, System::Ordering, System::Types];
    table(Scenario::SelfLearning, None, &rivals, &self_learning, &[MEAN, P95, CPU, MEMORY, LOCAL, FAIRNESS])?;
    table(Scenario::SelfLearning, Some(ROOMY), tuned, &[], &[MEAN, P95, LOCAL])?;
    table(
        Scenario::Locality,
        None,
        tuned,
        &[System::Locality],
        &[MEAN, P95, MAKESPAN, LOCAL, TRAFFIC, MISMATCHED],
    )?;
    table(Scenario::Locality, Some(SHORT_OF_NODES), tuned, &[], &[MEAN, P95, MAKESPAN, LOCAL, TRAFFIC])?;
    table(Scenario::Fpga, None, tuned, &[System::Fpga], &[ORDINARY, ACCELERATED, FPGA_LOCAL, REPROGRAMMED])?;
    table(
        Scenario::Elastic,
        None,
        &[PolicyName::CAPACITY],
        &[System::Elastic],
        &[STREAMS, NODE_HOURS, RESIZES],
    )?;
    let for_gangs = [System::Bsp, System::Reservations];
    table(
        Scenario::Bsp,
        None,
        &[PolicyName::CAPACITY, PolicyName::HAMA],
        &for_gangs,
        &[GANG_WAIT, ORDINARY, PARTIAL, PREEMPTED],
    )?;
    table(
        Scenario::Mixed,
        None,
        tuned,
        &[System::Elastic],
        &[ORDINARY, ACCELERATED, STREAMS, GANG_WAIT, LOCAL, NODE_HOURS],
    )
}

fn table(
    scenario: Scenario,
    cluster: Option<&str>,
    baselines: &[PolicyName],
    switches: &[System],
    columns: &[Column],
) -> Result<()> {
    let cluster = cluster.map_or_else(|| scenario.cluster(), Cluster::parse)?;
    let headings: String = columns.iter().map(|column| format!(" {} |", column.0)).collect();
    println!(
        "\n{} on {cluster}\n\n| Policy |{headings}\n|---|{}",
        scenario.name(),
        "--:|".repeat(columns.len())
    );
    let off = switches.iter().map(|&system| (PolicyName::Learned, Some(system)));
    let on = [(PolicyName::Learned, None), (PolicyName::Oracle, None)];
    for (policy, without) in baselines.iter().map(|&policy| (policy, None)).chain(off).chain(on) {
        let trial = Trial::on(&cluster, scenario, policy, without.as_slice())?;
        let name =
            without.map_or(policy.name().to_owned(), |system| format!("learned --without {}", system.name()));
        let lost = match trial.unfinished_jobs() {
            0 => String::new(),
            jobs => format!(" ({jobs} unfinished)"),
        };
        let cells: String = columns
            .iter()
            .map(|&(_, decimals, figure)| format!(" {:.decimals$} |", trial.mean(figure)))
            .collect();
        println!("| `{name}`{lost} |{cells}");
    }
    Ok(())
}
