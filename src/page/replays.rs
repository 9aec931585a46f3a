//! The HTML page for `whatif` and `demo`: summary cards, charts of the replays, and tables.

use yarnwise_analysis::{Breakdown, JobEffect, Metrics, Point, PolicyName, PolicyRun, Setting};
use yarnwise_domain::Timestamp;

use super::chart::{Chart, Scale, Trace};
use super::timeline::Timeline;
use super::{AccuracyReport, Page, Section};
use crate::reports::whatif::{WhatifReport, are_comparable, describe_goal, display_name, mean, tables};
use crate::reports::words::{change, counted, durations, number};

const MOST_POINTS: usize = 200;
const MINUTE_MS: i64 = 60_000;
const LEAST_STEPS: i64 = 3;
const MOST_STEPS: i64 = 4000;

/// Returns the index of a policy's colour, which is the same in every chart. yarnwise has the first.
pub(super) fn colour(policy: PolicyName) -> usize {
    let order = [PolicyName::Learned, PolicyName::CAPACITY, PolicyName::FAIR, PolicyName::FIFO];
    let others = PolicyName::ALL.into_iter().filter(|policy| !order.contains(policy));
    order.into_iter().chain(others).position(|known| known == policy).unwrap_or(0)
}

fn line(policy: PolicyName, points: Vec<(f64, f64)>) -> Trace {
    Trace {
        name: display_name(policy).into(),
        colour: colour(policy),
        points,
        has_line: true,
        ..Trace::default()
    }
}

pub fn whatif(report: &WhatifReport, accuracy: Option<&AccuracyReport>) -> Page {
    let verdict = report.verdict();
    let mut page = Page {
        title: "What-if report",
        setting: period(report),
        is_yes: verdict.as_ref().filter(|_| report.smallest.is_none()).and_then(|verdict| verdict.is_yes),
        verdict: report.headline(verdict.as_ref()),
        warnings: report.warnings(),
        cards: cards(report),
        caveats: report.caveats.clone(),
        ..Page::default()
    };
    let when = if report.change.is_some() { ", after the change" } else { "" };
    page.add_chart(
        "When jobs get slower",
        "Jobs that lose over a tenth of their time, and over 5 seconds.",
        slower_jobs(report),
    );
    page.add_chart(
        &format!("Memory held over time{when}"),
        "What containers were granted, as a share of the cluster, whether or not they used it.",
        memory_held(report),
    );
    page.add_list("In more detail", report.findings());
    page.add_chart(
        "How long jobs take",
        "The share of jobs that finish within each time. Further left is better.",
        distributions(report),
    );
    let text = "Mean completion at each value. With several seeds, bars are 95% confidence intervals.";
    page.add_chart("The sweep", text, sweep_chart(&report.sweep));
    let runs: Vec<&PolicyRun> =
        report.stock_and_learned().map_or_else(|| report.results.runs.iter().take(2).collect(), Vec::from);
    if let Some(timeline) = Timeline::new(&report.results, &runs) {
        page.sections.push(Section {
            title: format!("The busiest stretch{when}"),
            text: "A bar for each job, in order of submission. It is pale until the job starts.".into(),
            timeline: Some(timeline),
            ..Section::default()
        });
    }
    page.add_table("Policies", "", &tables::policies(report, display_name));
    page.add_table("The smallest cluster", "", &tables::smallest(report, display_name));
    page.add_table("The sweep in figures", "", &tables::sweep(report, display_name));
    for (breakdown, title) in Breakdown::ALL.into_iter().zip(["By queue", "By user", "By job type"]) {
        let stock =
            report.stock_and_learned().map(|[today, _]| format!(" Stock is {}.", display_name(today.policy)));
        let text = format!("Mean completion in seconds{when}.{}", stock.unwrap_or_default());
        page.add_table(title, &text, &tables::groups_side_by_side(report, breakdown));
    }
    page.add_list("Method", vec![report.setting()]);
    page.add_chart(
        "The replay beside the logs",
        "Each dot is a job. On the dashed line, the replay took just what the job really did.",
        beside_logs(report),
    );
    if let Some(accuracy) = accuracy {
        accuracy.add_charts(&mut page);
    }
    page
}

fn period(report: &WhatifReport) -> String {
    let workload = &report.as_is().workload;
    let jobs = counted(workload.len(), "job");
    let [first, last] =
        [0, workload.len() as u32 - 1].map(|job| report.zone.date(workload.submission(job).submit_time));
    match report.is_of_history {
        true if first == last => format!("A simulation of {jobs}, from {first}."),
        true => format!("A simulation of {jobs}, from {first} to {last}."),
        false => format!("A simulation of {jobs}."),
    }
}

/// Charts lines whose points are times. History is shown on the calendar, from its first midnight or hour.
fn over_time(
    report: &WhatifReport,
    up: (&str, Scale),
    lines: Vec<(Trace, Vec<(Timestamp, f64)>)>,
) -> Option<Chart> {
    let times = || lines.iter().flat_map(|(_, points)| points).map(|point| point.0);
    let (first, last) = (times().min()?, times().max()?);
    let midnight = report.zone.start_of_day(first);
    let is_long = last - first > Timestamp::DAY_MILLIS;
    let origin = match report.is_of_history {
        true if is_long => midnight,
        true => midnight + (first - midnight) / MINUTE_MS * MINUTE_MS,
        false => first,
    };
    let traces = lines.into_iter().map(|(trace, points)| Trace {
        points: points.into_iter().map(|(time, value)| (time.seconds_since(origin), value)).collect(),
        ..trace
    });
    if !report.is_of_history {
        return Chart::new(("Time from the first submission", Scale::Seconds), up, traces.collect());
    }
    let title = report.zone.show(first, if is_long { "From %B %Y, %Z" } else { "%-d %B %Y, %Z" });
    let pattern = match last - first {
        span if span > 7 * Timestamp::DAY_MILLIS => "%-d %b",
        _ if is_long => "%-d %b %H:%M",
        span if span > 7 * MINUTE_MS => "%H:%M",
        _ => "%H:%M:%S",
    };
    let chart = Chart::new((&title, Scale::Seconds), up, traces.collect())?;
    Some(chart.with_x_labels(|seconds| report.zone.show(origin.plus_seconds(seconds), pattern)))
}

/// Counts the slower jobs of each day, or of each hour in a short history.
fn slower_jobs(report: &WhatifReport) -> Option<Chart> {
    let effects = report.job_effects();
    let (first, last) = (effects.first()?.job.submit_time, effects.last()?.job.submit_time);
    let (step_ms, unit) = if last - first > 3 * Timestamp::DAY_MILLIS {
        (Timestamp::DAY_MILLIS, "Jobs a day")
    } else {
        (60 * MINUTE_MS, "Jobs an hour")
    };
    let midnight = report.zone.start_of_day(first);
    let start = midnight + (first - midnight) / step_ms * step_ms;
    let steps =
        Some((last - start) / step_ms + 1).filter(|steps| (LEAST_STEPS..=MOST_STEPS).contains(steps))?;
    let counts = |name: &str, colour: usize, is: fn(&JobEffect) -> bool| {
        let mut counts = vec![0.0; steps as usize];
        for effect in effects.iter().filter(|effect| is(effect)) {
            counts[((effect.job.submit_time - start) / step_ms) as usize] += 1.0;
        }
        let corners = (0..)
            .zip(counts)
            .flat_map(|(step, count)| [step, step + 1].map(|edge| (start + edge * step_ms, count)));
        (Trace { name: name.into(), colour, has_line: true, ..Trace::default() }, corners.collect())
    };
    let lines = vec![
        counts("Slower", 5, |effect| effect.loss().is_some()),
        counts("Twice as long", 1, |effect| effect.takes_twice_as_long()),
    ];
    effects
        .iter()
        .any(|effect| effect.loss().is_some())
        .then(|| over_time(report, (unit, Scale::Number), lines))?
}

fn cards(report: &WhatifReport) -> Vec<[String; 3]> {
    type FormatPair = fn([f64; 2]) -> [String; 2];
    let card = |caption: &str,
                runs: [&PolicyRun; 2],
                [first_is, second_is]: &[String; 2],
                figure: fn(&Metrics) -> Option<f64>,
                show: FormatPair| {
        let before = mean(runs[0], figure)?;
        let after = mean(runs[1], figure)?;
        let [first, second] = show([before, after]);
        are_comparable(runs).then(|| {
            [caption.to_owned(), change(before, after), format!("{second} {second_is}, {first} {first_is}")]
        })
    };
    let mut cards = vec![smallest_card(report)];
    for runs in report.before_and_after() {
        let policy = display_name(runs[1].policy);
        let when = ["before", "after the change"].map(String::from);
        cards.extend([
            card(&format!("Mean completion under {policy}"), runs, &when, |m| m.mean_completion_s, durations),
            card(&format!("Slowest 5% under {policy}"), runs, &when, |m| m.p95_completion_s, durations),
        ]);
    }
    if let Some(runs) = report.stock_and_learned().filter(|_| report.change.is_none()) {
        let whose = runs.map(|run| format!("under {}", display_name(run.policy)));
        cards.extend([
            card("Mean completion", runs, &whose, |m| m.mean_completion_s, durations),
            card("The slowest 5% of jobs", runs, &whose, |m| m.p95_completion_s, durations),
            card("Waiting", runs, &whose, |m| Some(3600.0 * m.waiting_hours), durations),
            card(
                "Memory held, in GiB-hours",
                runs,
                &whose,
                |m| Some(m.held_gb_hours),
                |hours| hours.map(number),
            ),
        ]);
    }
    cards.into_iter().flatten().chain(report.money.as_ref().and_then(|money| money.card())).collect()
}

fn smallest_card(report: &WhatifReport) -> Option<[String; 3]> {
    let (goal, found) = report.smallest.as_ref()?;
    let nodes = |policy| found.iter().find(|one| one.run.policy == policy && one.is_met).map(|one| one.nodes);
    let [today, ours] = report.stock_and_learned()?.map(|run| run.policy);
    let theirs = nodes(today).map_or("no number".into(), |nodes| nodes.to_string());
    Some([
        format!("For {}", describe_goal(goal)),
        counted(nodes(ours)?, "node"),
        format!("under yarnwise, {theirs} under {}", display_name(today)),
    ])
}

fn distribution(run: &PolicyRun) -> Trace {
    let mut seconds: Vec<f64> = run.replay.jobs.iter().filter_map(|job| job.completion()).collect();
    seconds.sort_by(f64::total_cmp);
    let ranks = (1..=seconds.len()).rev().step_by(seconds.len() / MOST_POINTS + 1);
    let jobs = run.replay.jobs.len() as f64;
    let points = ranks.map(|rank| (seconds[rank - 1].max(1.0), rank as f64 / jobs));
    line(run.policy, points.collect())
}

fn distributions(report: &WhatifReport) -> Option<Chart> {
    let before = report.before_and_after().into_iter().map(|[old, _]| Trace {
        name: format!("{}, before", display_name(old.policy)),
        is_faint: true,
        ..distribution(old)
    });
    let traces = before.chain(report.results.runs.iter().map(distribution));
    Chart::new(
        ("Time from submission to the end", Scale::LogSeconds),
        ("Jobs finished", Scale::Share),
        traces.collect(),
    )
}

fn memory_held(report: &WhatifReport) -> Option<Chart> {
    let results = &report.results;
    let runs = report.stock_and_learned().map_or_else(|| report.results.runs.iter().collect(), Vec::from);
    let held = |run: &PolicyRun| {
        let share = |(seconds, mb): (f64, f64)| {
            (run.replay.start.plus_seconds(seconds), mb / results.cluster.memory_mb() as f64)
        };
        (line(run.policy, Vec::new()), run.replay.memory_held.points().map(share).collect())
    };
    over_time(report, ("Memory held", Scale::Share), runs.into_iter().map(held).collect())
}

/// Charts mean completion along the sweep's first axis, with any other axes at their first values.
fn sweep_chart(sweep: &[Point]) -> Option<Chart> {
    let first = sweep.first()?;
    let traces = sweep.iter().filter(|point| point.values == first.values).map(|lead| {
        let own = sweep
            .iter()
            .filter(|point| point.run.policy == lead.run.policy && point.values[1..] == first.values[1..]);
        let estimates =
            own.filter_map(|point| Some((point.values[0].1, point.run.estimate(|m| m.mean_completion_s)?)));
        let (points, margins) =
            estimates.map(|(value, seconds)| ((value, seconds.mean), seconds.margin.unwrap_or(0.0))).unzip();
        Trace { margins, has_dots: true, ..line(lead.run.policy, points) }
    });
    let across = match first.values[0].0 {
        Setting::Load => ("Load, as a multiple of the jobs given", Scale::Number),
        Setting::Nodes => ("Nodes", Scale::Number),
        Setting::Risk => ("Risk of a memory kill", Scale::LogShare),
    };
    Chart::new(across, ("Mean completion", Scale::Seconds), traces.collect())
}

fn beside_logs(report: &WhatifReport) -> Option<Chart> {
    let run = report.as_is().under(report.baseline?)?;
    let pairs = report.as_is().beside_logs(run);
    let points: Vec<_> =
        pairs.iter().map(|&(logged, replayed)| (logged.max(1.0), replayed.max(1.0))).collect();
    Chart::agreement(["Completion in the logs", "In the replay"], line(run.policy, points))
}
