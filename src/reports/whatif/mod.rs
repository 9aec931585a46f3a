//! The report of `whatif`, `rm` and `demo`: what the replays found, in sentences and in tables.

mod comparison;
mod job_file;
mod money;
mod sentences;
pub mod tables;
mod verdict;
mod warnings;

use std::io;

use serde_json::{Value, json};
use yarnwise_analysis::{
    Breakdown, Deadline, Dependencies, Deployment, DueRun, Goal, Point, PolicyName, PolicyRun, Realism,
    Results, Smallest,
};
use yarnwise_domain::Zone;

use crate::flags::Format;
use crate::output::{note, print, print_json, printable};
use crate::reports::words::counted;
pub use comparison::{are_comparable, mean};
pub use job_file::write_jobs;
pub use money::{CostEstimate, Price};
pub use sentences::{describe_goal, display_name};
pub use tables::{waits, write_schedule};
use verdict::Harm;

pub struct WhatifReport {
    /// The replays of the cluster, with any changes applied.
    pub results: Results,
    pub change: Option<ReplayedChange>,
    pub baseline: Option<PolicyName>,
    pub sweep: Vec<Point>,
    pub smallest: Option<(Goal, Vec<Smallest>)>,
    pub money: Option<CostEstimate>,
    pub deployment: Deployment,
    /// The replays of the plug-in alone and of sizing alone, which show where yarnwise's gain comes from.
    pub parts: Option<[PolicyRun; 2]>,
    pub deadline: Option<Deadline>,
    pub dependencies: Dependencies,
    pub zone: Zone,
    /// The number of jobs that lie within the period that the model was trained on.
    pub trained_on: usize,
    /// Problems that are grave enough to come before the findings.
    pub setup_warnings: Vec<String>,
    pub are_nodes_guessed: bool,
    pub caveats: Vec<String>,
    /// The workload came from logs, so the replay can be checked against them.
    pub is_of_history: bool,
}

pub struct ReplayedChange {
    pub before: Results,
    /// The changes as a phrase, such as `2 racks lost and 10 nodes more`.
    pub description: String,
    /// The stock policy that takes the baseline's place.
    pub successor: Option<PolicyName>,
    /// It is false if the proposed files change nothing in the simulation, and nothing else changes.
    pub is_modelled: bool,
}

impl WhatifReport {
    pub fn new(results: Results, baseline: Option<PolicyName>) -> Self {
        Self {
            results,
            baseline,
            change: None,
            setup_warnings: Vec::new(),
            are_nodes_guessed: false,
            sweep: Vec::new(),
            smallest: None,
            money: None,
            deployment: Deployment::default(),
            parts: None,
            deadline: None,
            dependencies: Dependencies::default(),
            zone: Zone::default(),
            trained_on: 0,
            is_of_history: false,
            caveats: Vec::new(),
        }
    }

    /// Returns the baseline policy, or the one that the change puts in its place.
    fn stock(&self) -> Option<PolicyName> {
        self.change.as_ref().and_then(|change| change.successor).or(self.baseline)
    }

    /// Returns the stock policy and yarnwise, or the first policy if there is neither.
    fn main_policies(&self) -> Vec<PolicyName> {
        let stock = self.stock().filter(|&stock| stock != PolicyName::Learned);
        let main_policies: Vec<_> =
            stock.into_iter().chain(self.results.under(PolicyName::Learned).map(|run| run.policy)).collect();
        if main_policies.is_empty() {
            self.results.runs.iter().take(1).map(|run| run.policy).collect()
        } else {
            main_policies
        }
    }

    /// Returns each main policy's runs before and after the change. The list is empty if nothing changes.
    pub fn before_and_after(&self) -> Vec<[&PolicyRun; 2]> {
        let pair = |policy| {
            let earlier = self.baseline.filter(|_| Some(policy) == self.stock()).unwrap_or(policy);
            Some([self.change.as_ref()?.before.under(earlier)?, self.results.under(policy)?])
        };
        self.main_policies().into_iter().filter_map(pair).collect()
    }

    /// Returns the stock policy's run and then yarnwise's, if both were replayed.
    pub fn stock_and_learned(&self) -> Option<[&PolicyRun; 2]> {
        let baseline = self.stock().filter(|&baseline| baseline != PolicyName::Learned)?;
        Some([self.results.under(baseline)?, self.results.under(PolicyName::Learned)?])
    }

    pub fn as_is(&self) -> &Results {
        self.change.as_ref().map_or(&self.results, |change| &change.before)
    }

    pub fn realism(&self) -> Option<Realism> {
        self.as_is().realism(self.as_is().under(self.baseline?)?)
    }

    pub fn setting(&self) -> String {
        let seeds = self.results.runs.first().map(|run| run.by_seed.len()).filter(|&seeds| seeds > 1);
        let ours = self.results.under(PolicyName::Learned).map_or("", |_| match self.deployment {
            Deployment::Full => " yarnwise is as it can be deployed: the plug-in, and sizes cut in steps.",
            Deployment::PlugIn => " yarnwise is the plug-in alone, and changes no size.",
            Deployment::Sizing => " yarnwise only sizes jobs, and the site's scheduler places them.",
            Deployment::Ideal => {
                " yarnwise is the ideal, which knows more than it can when deployed, and cuts sizes at once."
            }
        });
        let change =
            self.change.as_ref().map(|change| format!(", with {}", change.description)).unwrap_or_default();
        let means = seeds.map(|seeds| {
            format!(" Figures are means over {seeds} seeds, and ± is the 95% confidence interval.")
        });
        format!(
            "Simulated{change}: {} on {}.{}{ours}",
            counted(self.results.workload.len(), "job"),
            self.results.cluster,
            means.unwrap_or_default()
        )
    }

    /// Prints the report. CSV has room for one table: the sweep, the smallest cluster or the groups if one
    /// was asked for, and otherwise the policies.
    pub fn show(&self, format: Format, breakdowns: &[Breakdown]) -> io::Result<()> {
        let verdict = self.verdict();
        let first = self.headline(verdict.as_ref()).into_iter();
        let sentences: Vec<String> = first.chain(self.warnings()).chain(self.findings()).collect();
        let policies = tables::policies(self, PolicyName::name);
        let asked_for = [
            tables::sweep(self, PolicyName::name),
            tables::smallest(self, PolicyName::name),
            tables::groups(self, breakdowns),
        ]
        .into_iter()
        .filter(|table| !table.is_empty());
        match format {
            Format::Table => {
                let words: Vec<String> = sentences
                    .iter()
                    .chain([&self.setting()])
                    .map(|sentence| wrapped(&printable(sentence)))
                    .collect();
                let alias = self
                    .results
                    .under(PolicyName::Learned)
                    .map_or("", |_| "\nIn tables, yarnwise is \"learned\".");
                print(format_args!("{}{alias}\n\n{}", words.join("\n"), policies.text()))?;
                for table in asked_for {
                    print(format_args!("\n{}", table.text()))?;
                }
                Ok(())
            }
            Format::Csv => {
                for sentence in &sentences {
                    note(sentence);
                }
                note(self.setting());
                asked_for.into_iter().next().unwrap_or(policies).print_csv()
            }
            Format::Json => {
                for warning in self.warnings() {
                    note(warning);
                }
                note(self.setting());
                let mut rows = policies.json();
                let before: Vec<_> = rows.extract_if(.., |row| row["case"] == tables::BEFORE).collect();
                let mut all = json!({ "policies": rows, "summary": sentences, "caveats": self.caveats, "baseline": self.baseline.map(PolicyName::name) });
                all["before"] = before.into();
                all["realism"] = self
                    .realism()
                    .map(|Realism { logged, replayed }| {
                        json!({
                            "jobs": logged.jobs,
                            "logged_mean_s": logged.mean, "replayed_mean_s": replayed.mean,
                            "logged_p95_s": logged.p95, "replayed_p95_s": replayed.p95,
                        })
                    })
                    .into();
                all["money"] = self.money.as_ref().map(CostEstimate::json).into();
                all["verdict"] = verdict.map(|verdict| self.verdict_json(verdict.is_yes)).into();
                all["deployment"] = self.deployment.name().into();
                all["parts"] = self.parts.as_ref().map(parts_json).into();
                all["dependencies"] = self.dependencies_json();
                for table in asked_for {
                    all[table.name()] = table.json().into();
                }
                print_json(&all)
            }
        }
    }
}

impl WhatifReport {
    fn verdict_json(&self, is_yes: Option<bool>) -> Value {
        let Harm { jobs, slower, faster, twice_as_long, lost } = Harm::among(&self.job_effects());
        let today = self.main_policies().first().and_then(|&policy| self.results.under(policy));
        let runs = self
            .deadline
            .as_ref()
            .zip(today)
            .map(|(deadline, run)| deadline.runs(&self.results.workload, &run.replay));
        let describe = |run: &DueRun| {
            let job_id = &self.results.workload.submission(run.job).job_id;
            json!({ "job_id": job_id, "due": run.due.to_string(), "end": run.end.map(|end| end.to_string()), "late": run.seconds_late() > 0.0 })
        };
        json!({
            "yes": is_yes, "jobs": jobs, "slower_jobs": slower, "faster_jobs": faster,
            "twice_as_long_jobs": twice_as_long, "lost_jobs": lost,
            "deadline_runs": runs.map(|runs| runs.iter().map(describe).collect::<Vec<_>>()),
        })
    }

    fn dependencies_json(&self) -> Value {
        let Dependencies { declared, in_workflows, repeated } = &self.dependencies;
        let pairs = repeated.iter().map(
            |pair| json!({ "follower": pair.follower, "predecessor": pair.predecessor, "runs": pair.runs }),
        );
        json!({ "declared_jobs": declared, "workflow_jobs": in_workflows, "repeated": pairs.collect::<Vec<_>>() })
    }
}

fn parts_json([plug_in, sizing]: &[PolicyRun; 2]) -> Value {
    let figures = |run| json!({ "mean_completion_s": mean(run, |m| m.mean_completion_s), "held_gb_hours": mean(run, |m| Some(m.held_gb_hours)) });
    json!({ "plugin": figures(plug_in), "sizing": figures(sizing) })
}

/// Wraps a finding at word boundaries. Later lines are indented, so that each finding stands out.
fn wrapped(text: &str) -> String {
    const WIDTH: usize = 100;
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() => line.push_str(word),
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join("\n")
}
