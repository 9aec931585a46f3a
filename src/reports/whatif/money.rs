//! Puts savings in money. A cluster costs the same however it is scheduled, so money is saved only by needing
//! fewer nodes.

use anyhow::Result;
use serde_json::{Value, json};
use yarnwise_analysis::{Case, Goal, PolicyName, PolicyRun, Results, Study};
use yarnwise_simulator::Cluster;

use super::{display_name, mean};
use crate::reports::words::{counted, duration, number};

/// Jobs may be slower than today by this share and still count as getting the same service.
const LEEWAY: f64 = 0.05;

/// What a node costs for an hour.
#[derive(Clone)]
pub struct Price {
    pub amount: f64,
    pub currency: String,
}

pub struct CostEstimate {
    price: Price,
    hours: f64,
    basis: Basis,
}

enum Basis {
    /// A change has so many nodes, and node-hours, before and after.
    Change {
        nodes: [usize; 2],
        node_hours: [f64; 2],
    },
    Policy(PolicySaving),
}

/// The nodes that yarnwise would make needless.
struct PolicySaving {
    baseline: PolicyName,
    /// The fewest nodes that keep today's times, if any number does: first for the baseline, then for
    /// yarnwise.
    nodes: [Option<usize>; 2],
    /// The node-hours of those nodes, plus those of any spare nodes while they ran.
    node_hours: [f64; 2],
    has_spares: bool,
    /// The memory-time that yarnwise frees, in hours of an average node.
    freed_node_hours: f64,
}

impl Price {
    fn of(&self, node_hours: f64) -> String {
        format!("{} {}", number((node_hours * self.amount).abs()), self.currency)
    }
}

/// Returns the node-hours of so many nodes throughout, and of any spare ones while they ran.
fn node_hours(nodes: usize, hours: f64, run: &PolicyRun, cluster: &Cluster) -> f64 {
    let spares = mean(run, |m| Some(m.node_hours - nodes as f64 * m.makespan_s / 3600.0));
    nodes as f64 * hours
        + spares.filter(|_| cluster.config().spare.is_some()).map_or(0.0, |hours| hours.max(0.0))
}

fn hours_of(run: &PolicyRun) -> f64 {
    mean(run, |m| Some(m.makespan_s)).unwrap_or(0.0) / 3600.0
}

impl CostEstimate {
    /// Prices a change by its nodes. Returns `None` if it keeps their number.
    pub fn of_change(price: &Price, sides: [(&Results, &PolicyRun); 2]) -> Option<Self> {
        let hours = hours_of(sides[0].1);
        let nodes = sides.map(|(results, _)| results.cluster.node_count());
        let node_hours = sides
            .map(|(results, run)| node_hours(results.cluster.node_count(), hours, run, &results.cluster));
        (nodes[0] != nodes[1]).then(|| Self {
            price: price.clone(),
            hours,
            basis: Basis::Change { nodes, node_hours },
        })
    }

    pub fn of_yarnwise(
        price: &Price,
        study: &Study,
        case: &Case,
        [today, ours]: [&PolicyRun; 2],
    ) -> Result<Self> {
        let times = [mean(today, |m| m.mean_completion_s), mean(today, |m| m.p95_completion_s), None];
        let seconds = times.map(|seconds| seconds.map(|seconds| (1.0 + LEEWAY) * seconds));
        let found =
            study.smallest(case, Goal { seconds, keeps_deadline: false }, &[today.policy, ours.policy])?;
        let [held, held_by_us] = [today, ours].map(|run| mean(run, |m| Some(m.held_gb_hours)).unwrap_or(0.0));
        let hours = hours_of(today);
        let saving = PolicySaving {
            baseline: today.policy,
            nodes: [0, 1].map(|policy| found[policy].is_met.then_some(found[policy].nodes)),
            node_hours: [0, 1]
                .map(|policy| node_hours(found[policy].nodes, hours, &found[policy].run, &case.cluster)),
            has_spares: case.cluster.config().spare.is_some(),
            freed_node_hours: (held - held_by_us) * 1024.0 / case.cluster.mean_node_mb(),
        };
        Ok(Self { price: price.clone(), hours, basis: Basis::Policy(saving) })
    }

    pub fn is_of_change(&self) -> bool {
        matches!(self.basis, Basis::Change { .. })
    }

    fn saved_node_hours(&self) -> Option<f64> {
        match self.basis {
            Basis::Change { node_hours: [before, after], .. }
            | Basis::Policy(PolicySaving {
                nodes: [Some(_), Some(_)], node_hours: [before, after], ..
            }) => Some(before - after),
            Basis::Policy(_) => None,
        }
    }

    fn period(&self) -> String {
        duration(3600.0 * self.hours)
    }

    pub fn sentence(&self) -> String {
        let rate = format!("At {} a node-hour", self.price.of(1.0));
        let worth = self.saved_node_hours().map(|saved| match saved {
            0.0 => "saves no money".to_owned(),
            _ => format!(
                "{} {} over these {}",
                if saved > 0.0 { "saves" } else { "costs" },
                self.price.of(saved),
                self.period()
            ),
        });
        let Basis::Policy(saving) = &self.basis else {
            return format!("{rate}, the change {}.", worth.unwrap_or_default());
        };
        let baseline = display_name(saving.baseline);
        let freed = saving.freed_node_hours;
        let memory = format!(
            "the memory {} is worth {}",
            if freed < 0.0 { "added" } else { "freed" },
            self.price.of(freed)
        );
        let ([Some(theirs), Some(ours)], Some(worth)) = (saving.nodes, worth) else {
            return format!(
                "{rate}, {memory}, but no number of nodes gives yarnwise {baseline}'s times, so no money is saved."
            );
        };
        let [their_hours, our_hours] = saving.node_hours.map(number);
        let spares = saving
            .has_spares
            .then(|| format!(" With spare ones, they run for {their_hours} and {our_hours} node-hours."));
        format!(
            "{rate}, yarnwise {worth}: to stay within {}% of {baseline}'s times, {baseline} needs {} and yarnwise {ours}.{} As a guide, {memory}.",
            100.0 * LEEWAY,
            counted(theirs, "node"),
            spares.unwrap_or_default()
        )
    }

    pub fn card(&self) -> Option<[String; 3]> {
        let saved = self.saved_node_hours()?;
        let caption =
            format!("{} in {}", if saved < 0.0 { "Added cost" } else { "Money saved" }, self.period());
        let detail = match &self.basis {
            Basis::Change { nodes: [before, after], .. } => {
                format!("{} in place of {before}", counted(*after, "node"))
            }
            Basis::Policy(PolicySaving { baseline, node_hours, .. }) => {
                let [theirs, ours] = node_hours.map(number);
                format!(
                    "{ours} node-hours under yarnwise, {theirs} under {}, for the same times",
                    display_name(*baseline)
                )
            }
        };
        Some([caption, self.price.of(saved), detail])
    }

    pub fn json(&self) -> Value {
        let saved = self.saved_node_hours().map(|hours| hours * self.price.amount);
        let mut money = json!({ "hours": self.hours, "currency": self.price.currency, "saved": saved });
        match &self.basis {
            Basis::Change { nodes, .. } => {
                [money["nodes_before"], money["nodes_after"]] = nodes.map(Value::from)
            }
            Basis::Policy(saving) => {
                [money["baseline_nodes"], money["learned_nodes"]] = saving.nodes.map(Value::from);
                money["freed_memory_worth"] = (saving.freed_node_hours * self.price.amount).into();
            }
        }
        money
    }
}
