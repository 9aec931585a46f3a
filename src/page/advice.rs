//! The page of `advise`: for each recurring job its peaks and sizes over time, beside its settings and findings.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use yarnwise_analysis::{Diagnosis, JobSaving, SizedRun, StageSaving, diagnose};
use yarnwise_domain::{Job, Timestamp, queue_name};

use super::chart::{Chart, Scale, Trace};
use super::diagnosis::{Remedy, remedies};
use super::{Page, ROWS_SHOWN, Section};
use crate::output::shortened;
use crate::reports::next_steps::{NextStep, container, how_to_apply, last_run, next_steps};
use crate::reports::ranking::{sheet, totals};
use crate::reports::teams::saving_totals;
use crate::reports::words::{counted, minute, number};
use crate::teams::{TeamFlags, total};

const RUNS_DRAWN: usize = 200;
const MINUTE_MILLIS: i64 = 60_000;
const PEAK_COLOUR: usize = 0;
const KILL_COLOUR: usize = 1;
const TARGET_COLOUR: usize = 2;
const SIZE_COLOUR: usize = 3;

#[derive(Serialize)]
pub(super) struct JobCard {
    rank: usize,
    charts: Vec<Chart>,
    steps: Vec<NextStep>,
    /// These are the findings in the job's last run.
    remedies: Vec<Remedy>,
}

/// `jobs` are all the runs that `savings` were found in. `top` is the most jobs to show for each team.
pub fn advice(jobs: &[Job], savings: &[JobSaving], flags: &TeamFlags, top: Option<usize>) -> Page {
    let top = top.unwrap_or(ROWS_SHOWN);
    let teams = flags.teams(savings);
    let shown: Vec<&JobSaving> = teams.iter().flat_map(|team| team.top(top)).map(|&(_, job)| job).collect();
    let diagnoses = last_runs(jobs, &shown);
    let mut page = Page {
        title: "advice",
        setting: scope(jobs, flags),
        cards: cards(savings, flags),
        findings: vec![
            "Paste a job's settings, let it run, and ask again. Large cuts come in steps, so it may take a few runs to reach its target."
                .into(),
        ],
        caveats: vec![
            "Savings are what the logged runs would have saved at their targets. A job that ran only once is left out.".into(),
            "A finding's cost is simulated, by replaying the run's tasks without that fault.".into(),
        ],
        ..Page::default()
    };
    page.findings.extend(how_to_apply(&shown));
    if let Some(by) = flags.by {
        page.add_table("Totals", "", &saving_totals(by, flags, &teams));
    }
    let sheet = sheet(savings, flags);
    for team in &teams {
        let listed = team.top(top);
        page.sections.push(Section {
            title: flags.by.map_or("Jobs".into(), |by| by.title(team)),
            text: totals(&team.jobs, flags),
            table: sheet.fill(listed.iter().copied()).cells(),
            rows_left_out: team.jobs.len() - listed.len(),
            links_to_jobs: true,
            ..Section::default()
        });
        for &(rank, job) in listed {
            page.sections.push(section(rank, job, diagnoses.get(&(job.last_run, job.last_job_id.as_str()))));
        }
    }
    page
}

/// Diagnoses each job's last run. The result is keyed by the run's time and id.
fn last_runs<'a>(jobs: &'a [Job], shown: &[&JobSaving]) -> HashMap<(Timestamp, &'a str), Diagnosis<'a>> {
    let wanted: HashSet<Timestamp> = shown.iter().map(|job| job.last_run).collect();
    let diagnoses = diagnose(jobs, |job| wanted.contains(&job.submission.submit_time), &[], |_| 0.0);
    diagnoses
        .into_iter()
        .map(|one| ((one.job.submission.submit_time, one.job.submission.job_id.as_str()), one))
        .collect()
}

fn scope(jobs: &[Job], flags: &TeamFlags) -> String {
    let times = || jobs.iter().map(|job| job.submission.submit_time);
    let [first, last] = [times().min(), times().max()].map(|time| minute(time.unwrap_or_default()));
    let chosen = |what: &str, names: &[String]| match names {
        [] => String::new(),
        names => format!(" {what} {}", names.join(" or ")),
    };
    format!(
        "The recurring jobs{}{}, from {first} to {last}.",
        chosen("of", &flags.user),
        chosen("in the queue", &flags.queue)
    )
}

fn cards(savings: &[JobSaving], flags: &TeamFlags) -> Vec<[String; 3]> {
    let gain = total(savings);
    let held = |part: fn(&JobSaving) -> f64| number(savings.iter().map(part).sum());
    let runs: usize = savings.iter().map(|job| job.runs).sum();
    let mut cards = vec![
        [
            "Memory to save".into(),
            number(gain.gb_hours),
            format!("of {} GiB-hours held", held(|job| job.held_gb_hours)),
        ],
        [
            "Vcores to save".into(),
            number(gain.vcore_hours),
            format!("of {} vcore-hours held", held(|job| job.held_vcore_hours)),
        ],
        ["Failed runs".into(), number(gain.failures as f64), format!("of {}", counted(runs, "run"))],
        ["Runs with a memory kill".into(), number(gain.kills as f64), format!("of {}", counted(runs, "run"))],
    ];
    cards.extend(
        flags.money(gain).map(|money| ["Money to save".into(), number(money), flags.currency.clone()]),
    );
    cards
}

fn section(rank: usize, job: &JobSaving, diagnosis: Option<&Diagnosis>) -> Section {
    let whose = if job.user.is_empty() { String::new() } else { format!(" by {}", shortened(&job.user)) };
    let queue = shortened(queue_name(&job.queue));
    Section {
        title: format!("{rank}. {}", shortened(&job.name)),
        text: format!("{}{whose} in the queue {queue}, {}.", counted(job.runs, "run"), last_run(job)),
        job: Some(JobCard {
            rank,
            charts: job.stages.iter().chain(&job.driver).filter_map(chart).collect(),
            steps: next_steps(job),
            remedies: diagnosis.map(remedies).unwrap_or_default(),
        }),
        ..Section::default()
    }
}

fn chart(stage: &StageSaving) -> Option<Chart> {
    let runs = &stage.runs[stage.runs.len().saturating_sub(RUNS_DRAWN)..];
    let (first, last) = (runs.first()?.time, runs.last()?.time);
    // The axis starts on a round time, so that its ticks fall on round times too.
    let spans_days = last - first > 3 * Timestamp::DAY_MILLIS;
    let unit = if spans_days { Timestamp::DAY_MILLIS } else { MINUTE_MILLIS };
    let origin = Timestamp(first.0 - first.0.rem_euclid(unit));
    let trace = |name: &str, colour: usize, value: &dyn Fn(&SizedRun) -> Option<f64>| Trace {
        name: name.into(),
        colour,
        points: runs.iter().filter_map(|run| Some((run.time.seconds_since(origin), value(run)?))).collect(),
        ..Trace::default()
    };
    let size = |run: &SizedRun| run.size_mb.map(f64::from);
    let traces = vec![
        Trace { has_line: true, ..trace("Its container", SIZE_COLOUR, &size) },
        Trace { has_line: true, ..trace("Target", TARGET_COLOUR, &|_| Some(stage.target_mb.into())) },
        Trace { has_line: true, has_dots: true, ..trace("Peak", PEAK_COLOUR, &|run| run.peak_mb) },
        Trace {
            has_dots: true,
            ..trace("Killed for memory", KILL_COLOUR, &|run| size(run).filter(|_| run.was_killed))
        },
    ];
    let up = format!("MiB for each {}", container(stage));
    let chart = Chart::new(("Submitted (UTC)", Scale::Seconds), (&up, Scale::Number), traces)?;
    // These are the parts of `2024-03-01T02:00:00` that tell the ticks apart.
    let part = match last - first {
        _ if spans_days => 5..10,
        span if span > 5 * MINUTE_MILLIS => 11..16,
        _ => 11..19,
    };
    Some(chart.with_x_labels(|seconds| {
        origin.plus_seconds(seconds).to_string().get(part.clone()).unwrap_or_default().into()
    }))
}
