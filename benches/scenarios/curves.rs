//! Gives each gain as a curve over load. A point is yarnwise's figure over a rival's on the same jobs, as a mean
//! over seeds with its 95% confidence interval.

use anyhow::{Context, Result};
use yarnwise_analysis::{Deployment, Estimate, Metrics, PolicyName, WhatIf};
use yarnwise_simulator::{BaselineKind, BaselineScheduler, ReplayOptions, Scenario, replay};

use super::dynamic_allocation::{DynamicAllocation, Rule};

const LOADS: [f64; 5] = [0.4, 0.6, 0.8, 1.0, 1.2];
const SEEDS: u64 = 10;

#[derive(Clone, Copy)]
enum Contender {
    Stock(PolicyName),
    Yarnwise(Deployment),
    Spark(Rule),
}

type Figure = fn(&Metrics) -> Option<f64>;

/// A row's label, its figure, our side, and the rivals, of which the best at each load counts.
type Curve<'a> = (&'a str, Figure, Deployment, &'a [Contender]);

pub fn print() -> Result<()> {
    use Contender::{Spark, Stock};
    use Deployment::{Full, Ideal, PlugIn, Sizing};
    let stock: Vec<Contender> = PolicyName::ALL[..5].iter().copied().map(Stock).collect();
    let capacity = [Stock(PolicyName::CAPACITY)];
    let delaying = [Stock(PolicyName::CAPACITY), Stock(PolicyName::FAIR)];
    let mean: Figure = |m| m.mean_completion_s;
    let held: Figure = |m| Some(m.held_gb_hours);
    let run_time: Figure = |m| m.elastic_completion_s;
    table(
        Scenario::SelfLearning,
        &[
            ("Mean completion, of the best stock policy's", mean, Full, &stock),
            ("The same, of `capacity-vpa`'s", mean, Full, &[Stock(PolicyName::CapacityVpa)]),
            ("With the plug-in alone, of the best stock policy's", mean, PlugIn, &stock),
            ("With sizing alone", mean, Sizing, &stock),
            ("With the ideal", mean, Ideal, &stock),
            ("Memory held, of Capacity's", held, Full, &capacity),
        ],
    )?;
    table(
        Scenario::Locality,
        &[
            ("Traffic, of the best delay scheduler's", |m| m.network_gb, Full, &delaying),
            ("Mean completion, of the best delay scheduler's", mean, Full, &delaying),
        ],
    )?;
    table(
        Scenario::Fpga,
        &[
            (
                "Accelerated jobs' completion, of the best stock policy's",
                |m| m.accelerated_completion_s,
                Full,
                &stock,
            ),
            (
                "Reprogrammings, of the best stock policy's",
                |m| Some(m.usage.reprogrammings as f64),
                Full,
                &stock,
            ),
        ],
    )?;
    table(
        Scenario::Elastic,
        &[
            ("Run time, of a fixed allocation's", run_time, Full, &capacity),
            ("Run time, of that under dynamic allocation", run_time, Full, &[Spark(Rule::Backlog)]),
            ("Memory held, of that under dynamic allocation", held, Full, &[Spark(Rule::Backlog)]),
            ("Run time, of that under Spark Streaming's rule", run_time, Full, &[Spark(Rule::BatchTime)]),
            ("Memory held, of that under Spark Streaming's rule", held, Full, &[Spark(Rule::BatchTime)]),
        ],
    )?;
    table(
        Scenario::Bsp,
        &[
            ("Gangs' wait, of Hama's", |m| m.gang_wait_s, Full, &[Stock(PolicyName::HAMA)]),
            ("Gangs' wait, of Capacity's", |m| m.gang_wait_s, Full, &capacity),
            ("Ordinary jobs' completion, of Capacity's", |m| m.ordinary_completion_s, Full, &capacity),
        ],
    )
}

fn table(scenario: Scenario, curves: &[Curve]) -> Result<()> {
    let headings: String = LOADS.iter().map(|load| format!(" {load:.1} |")).collect();
    println!("\n{} over load\n\n| Load |{headings}\n|---|{}", scenario.name(), "--:|".repeat(LOADS.len()));
    for &(label, figure, deployment, rivals) in curves {
        let mut cells = String::new();
        for load in LOADS {
            let figures = |contender| by_seed(scenario, load, contender, figure);
            let theirs = rivals.iter().copied().map(figures).collect::<Result<Vec<Vec<f64>>>>()?;
            let best = theirs.into_iter().min_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()));
            let pairs = figures(Contender::Yarnwise(deployment))?.into_iter().zip(best.unwrap_or_default());
            let ratio =
                Estimate::of(pairs.map(|(ours, theirs)| ours / theirs)).context("there is no rival")?;
            cells += &format!(" {:.2} ± {:.2} |", ratio.mean, ratio.margin.unwrap_or(f64::NAN));
        }
        println!("| {label} |{cells}");
    }
    Ok(())
}

fn by_seed(scenario: Scenario, load: f64, contender: Contender, figure: Figure) -> Result<Vec<f64>> {
    let cluster = scenario.cluster()?;
    let under_seed = |seed| {
        let mut workload = scenario.workload(&cluster, seed);
        workload.scale(load, seed);
        let options = ReplayOptions { seed, ..ReplayOptions::default() };
        let whatif = WhatIf::new(&workload, &cluster, options);
        let replayed = match contender {
            Contender::Stock(policy) => whatif.run(policy),
            Contender::Yarnwise(deployment) => WhatIf { deployment, ..whatif }.run(PolicyName::Learned),
            Contender::Spark(rule) => {
                let capacity = BaselineScheduler::on(&cluster, BaselineKind::Capacity);
                replay(&workload, &cluster, &mut DynamicAllocation::new(capacity, rule), options)
            }
        };
        figure(&Metrics::of(&replayed?, &workload)).context("a replay lacks the figure")
    };
    (1..=SEEDS).map(under_seed).collect()
}
