//! The tables of a what-if report: policies, sweeps, smallest clusters and groups. It also writes the
//! schedule as CSV, and shows one job's waits.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::Result;
use yarnwise_analysis::{
    Breakdown, GroupEffect, Metrics, Point, PolicyName, PolicyRun, Results, Setting, Smallest, Times,
    WaitTotal,
};
use yarnwise_domain::Locality;
use yarnwise_simulator::{AttemptRecord, Replay};
use yarnwise_storage::replace_file;

use super::{WhatifReport, display_name, mean};
use crate::flags::Format;
use crate::output::{Column, Grid, Sheet, Value, column};
use crate::reports::words::change;

pub(super) const BEFORE: &str = "before";

/// Programs get a policy's name as `--policy` takes it, and a page has it in words.
pub type Naming = fn(PolicyName) -> &'static str;
type Figure = fn(&Metrics) -> Option<f64>;

/// Returns a column for every figure of a run. Unless `is_full`, only the main ones appear in a table.
fn figures<'a, T: 'a>(
    run: fn(&T) -> &PolicyRun,
    name: Naming,
    is_full: bool,
    rows: &[T],
) -> Vec<Column<'a, T>> {
    let full = |heading| if is_full { heading } else { "" };
    let if_any = |figure: Figure, heading| {
        if rows.iter().any(|row| mean(run(row), figure) > Some(0.0)) { heading } else { "" }
    };
    let real = |key, heading, figure: Figure| column(key, heading, move |row| mean(run(row), figure));
    let share =
        |key, heading, figure: Figure| column(key, heading, move |row| Value::share(mean(run(row), figure)));
    let margin = |key, figure: Figure| {
        column(key, "±", move |row| run(row).estimate(figure).and_then(|estimate| estimate.margin))
    };
    let count = |key, heading, count: fn(&Metrics) -> u64| {
        column(key, heading, move |row| {
            mean(run(row), |m| Some(count(m) as f64)).map(|mean| mean.round() as u64)
        })
    };
    vec![
        column("policy", "Policy", move |row| name(run(row).policy)),
        real("mean_completion_s", "Mean completion (s)", |m| m.mean_completion_s),
        margin("mean_completion_margin_s", |m| m.mean_completion_s),
        real("p95_completion_s", "p95 (s)", |m| m.p95_completion_s),
        margin("p95_completion_margin_s", |m| m.p95_completion_s),
        real("longest_completion_s", "", |m| m.longest_completion_s),
        real("makespan_s", "", |m| Some(m.makespan_s)),
        real("waiting_hours", "", |m| Some(m.waiting_hours)),
        share("cpu_use", full("CPU use"), |m| m.cpu_use),
        share("memory_use", full("Memory use"), |m| m.memory_use),
        share("memory_held", "Memory held", |m| m.memory_held),
        real("held_gb_hours", "", |m| Some(m.held_gb_hours)),
        share("node_local", full("Data-local"), |m| m.node_local),
        share("rack_local", "", |m| m.rack_local),
        real("network_gb", full("Network (GiB)"), |m| m.network_gb),
        real("cross_rack_gb", "", |m| m.cross_rack_gb),
        count(
            "mismatched_containers",
            full(if_any(|m| Some(m.usage.mismatched_containers as f64), "Mismatched")),
            |m| m.usage.mismatched_containers,
        ),
        real("fairness", full("Fairness"), |m| m.fairness),
        count("memory_kills", "Kills", |m| m.usage.memory_kills),
        count("preemptions", "", |m| m.usage.preemptions),
        real("ordinary_completion_s", "", |m| m.ordinary_completion_s),
        real("accelerated_completion_s", "", |m| m.accelerated_completion_s),
        share("accelerated_local", full("FPGA local"), |m| m.accelerated_local),
        count("reprogrammings", full(if_any(|m| m.accelerated_completion_s, "Reprogrammed")), |m| {
            m.usage.reprogrammings
        }),
        real("gang_wait_s", full("Gang wait (s)"), |m| m.gang_wait_s),
        real("partial_gang_s", "", |m| Some(m.usage.partial_gang_seconds)),
        real("elastic_completion_s", "", |m| m.elastic_completion_s),
        real("node_hours", full(if_any(|m| m.elastic_completion_s, "Node-hours")), |m| Some(m.node_hours)),
        count("finished_jobs", "", |m| m.finished_jobs as u64),
        count("unfinished_jobs", if_any(|m| Some(m.unfinished_jobs as f64), "Unfinished"), |m| {
            m.unfinished_jobs as u64
        }),
    ]
}

fn cases(report: &WhatifReport) -> Vec<(Option<&'static str>, &Results)> {
    report.change.as_ref().map_or(vec![(None, &report.results)], |change| {
        vec![(Some(BEFORE), &change.before), (Some("after"), &report.results)]
    })
}

pub fn policies(report: &WhatifReport, name: Naming) -> Grid {
    type PolicyRow<'a> = (Option<&'static str>, &'a PolicyRun);
    let cases = cases(report);
    let rows: Vec<PolicyRow> = (0..report.results.runs.len())
        .flat_map(|at| cases.iter().map(move |(case, results)| (*case, &results.runs[at])))
        .collect();
    let mut columns = figures(|row: &PolicyRow| row.1, name, true, &rows);
    columns.insert(1, column("case", "Case", |row: &PolicyRow| row.0));
    Sheet::new("policies", columns).fill(rows)
}

pub fn sweep(report: &WhatifReport, name: Naming) -> Grid {
    let rows: Vec<&Point> = report.sweep.iter().collect();
    let settings =
        rows.first().into_iter().flat_map(|point| &point.values).enumerate().map(|(at, &(setting, _))| {
            column(setting.name(), ["Load", "Nodes", "Risk"][setting as usize], move |point: &&Point| {
                match point.values[at].1 {
                    nodes if setting == Setting::Nodes => Value::from(nodes as u64),
                    risk if setting == Setting::Risk => Value::share(risk),
                    load => load.into(),
                }
            })
        });
    let columns = settings.chain(figures(|point: &&Point| &point.run, name, false, &rows));
    Sheet::new("sweep", columns).fill(rows.iter().copied())
}

pub fn smallest(report: &WhatifReport, name: Naming) -> Grid {
    let rows: Vec<&Smallest> = report.smallest.iter().flat_map(|(_, found)| found).collect();
    let mut columns = figures(|found: &&Smallest| &found.run, name, false, &rows);
    columns
        .insert(1, column("nodes", "Fewest nodes", |found: &&Smallest| found.is_met.then_some(found.nodes)));
    columns.insert(
        2,
        column("too_slow_on_nodes", "Too few nodes", |found: &&Smallest| {
            (!found.is_met).then_some(found.nodes)
        }),
    );
    Sheet::new("smallest", columns).fill(rows)
}

pub fn groups(report: &WhatifReport, breakdowns: &[Breakdown]) -> Grid {
    struct GroupRow {
        breakdown: &'static str,
        policy: &'static str,
        case: Option<&'static str>,
        name: String,
        jobs: usize,
        times: Option<Times>,
    }

    let mut rows = Vec::new();
    for (&breakdown, (case, results)) in
        breakdowns.iter().flat_map(|breakdown| cases(report).into_iter().map(move |case| (breakdown, case)))
    {
        for GroupEffect { name, jobs, times } in results.groups(breakdown) {
            let row = |(run, times): (&PolicyRun, _)| GroupRow {
                breakdown: breakdown.name(),
                policy: run.policy.name(),
                case,
                name: name.clone(),
                jobs,
                times,
            };
            rows.extend(results.runs.iter().zip(times).map(row));
        }
    }
    rows.sort_by_cached_key(|row| {
        let policy_order = report.results.runs.iter().position(|run| run.policy.name() == row.policy);
        (row.breakdown, row.name.clone(), policy_order)
    });
    let columns = [
        column("by", "By", |row: &GroupRow| row.breakdown),
        column("name", "Name", |row: &GroupRow| Value::name(&row.name)),
        column("policy", "Policy", |row: &GroupRow| row.policy),
        column("case", "Case", |row: &GroupRow| row.case),
        column("jobs", "Jobs", |row: &GroupRow| row.jobs),
        column("mean_completion_s", "Mean completion (s)", |row: &GroupRow| {
            row.times.map(|times| times.mean)
        }),
        column("p95_completion_s", "p95 (s)", |row: &GroupRow| row.times.map(|times| times.p95)),
        column("finished_jobs", "", |row: &GroupRow| row.times.map_or(0, |times| times.jobs)),
    ];
    Sheet::new("groups", columns).fill(rows)
}

/// Returns mean completion with a row for each group and a column for each policy.
pub fn groups_side_by_side(report: &WhatifReport, breakdown: Breakdown) -> Grid {
    let runs = &report.results.runs;
    let seconds = |group: &GroupEffect, of: &PolicyRun| {
        group.times[runs.iter().position(|run| run.policy == of.policy)?].map(|times| times.mean)
    };
    let earlier = report.change.iter().flat_map(|change| change.before.groups(breakdown));
    let earlier: &BTreeMap<_, _> = &earlier.map(|group| (group.name.clone(), group)).collect();
    let lead = [
        column("", "Name", |group: &GroupEffect| Value::name(&group.name)),
        column("", "Jobs", |group: &GroupEffect| group.jobs),
    ];
    let means = runs
        .iter()
        .map(|run| column("", display_name(run.policy), move |group: &GroupEffect| seconds(group, run)));
    let gain = column("", "yarnwise beside stock", |group: &GroupEffect| {
        report
            .stock_and_learned()
            .and_then(|[today, ours]| Some(change(seconds(group, today)?, seconds(group, ours)?)))
    });
    let effects = report.before_and_after().into_iter().map(|[old, new]| {
        let heading = if new.policy == PolicyName::Learned {
            "The change, under yarnwise"
        } else {
            "The change, under stock"
        };
        column("", heading, move |group: &GroupEffect| {
            Some(change(seconds(earlier.get(&group.name)?, old)?, seconds(group, new)?))
        })
    });
    Sheet::new("", lead.into_iter().chain(means).chain([gain]).chain(effects))
        .fill(report.results.groups(breakdown))
}

pub fn waits(format: Format, totals: Vec<WaitTotal>) -> io::Result<()> {
    let columns = [
        column("seconds", "Seconds", |wait: &WaitTotal| wait.seconds),
        column("code", "", |wait: &WaitTotal| wait.reason.code.clone()),
        column("reason", "Reason", |wait: &WaitTotal| wait.reason.text.clone()),
    ];
    Sheet::new("waits", columns).print(format, totals)
}

pub fn write_schedule(path: &Path, Results { workload, runs, .. }: &Results) -> Result<()> {
    type AttemptRow<'a> = (&'a str, &'a Replay, &'a AttemptRecord);
    let rows = runs.iter().flat_map(|run| {
        run.replay.attempts.iter().map(move |attempt| (run.policy.name(), &run.replay, attempt))
    });
    let locality = |locality| match locality {
        Locality::Node => "node",
        Locality::Rack => "rack",
        Locality::OffSwitch => "off_switch",
    };
    let columns = [
        column("policy", "", |(name, ..): &AttemptRow| name.to_string()),
        column("job_id", "", |(.., attempt): &AttemptRow| workload.submission(attempt.job).job_id.clone()),
        column("stage", "", |(.., attempt): &AttemptRow| {
            workload.submission(attempt.job).stages[attempt.stage as usize].name.clone()
        }),
        column("task", "", |(.., attempt): &AttemptRow| attempt.task),
        column("node", "", |(.., attempt): &AttemptRow| attempt.node.0),
        column("start_s", "", |(_, replay, attempt): &AttemptRow| attempt.start.seconds_since(replay.start)),
        column("end_s", "", |(_, replay, attempt): &AttemptRow| attempt.end.seconds_since(replay.start)),
        column("memory_mb", "", |(.., attempt): &AttemptRow| attempt.size.memory_mb()),
        column("vcores", "", |(.., attempt): &AttemptRow| attempt.size.vcores()),
        column("locality", "", |(.., attempt): &AttemptRow| attempt.locality.map(locality)),
        column("outcome", "", |(.., attempt): &AttemptRow| attempt.outcome.name()),
    ];
    Ok(replace_file(path, |out| Sheet::new("attempts", columns).write_csv(out, rows))?)
}
