//! The page of `diagnose`: for each job its findings, a Gantt chart of its stages, its slots in use, and its
//! time and cost against the number of executors.

use serde::Serialize;
use yarnwise_analysis::{Diagnosis, ScalingPoint};
use yarnwise_domain::{ExecutedStage, Job, Timestamp};

use super::chart::{Chart, ChartAxis, Scale, Trace};
use super::{Page, Section};
use crate::output::shortened;
use crate::reports::diagnosis::overview;
use crate::reports::findings;
use crate::reports::teams::diagnosis_totals;
use crate::reports::words::{counted, duration};
use crate::teams::TeamFlags;

const STAGES_SHOWN: usize = 30;
const USUAL_COLOUR: usize = 0;
const FAULTY_COLOUR: usize = 1;
const HELD_COLOUR: usize = 3;

#[derive(Serialize)]
pub(super) struct Remedy {
    title: &'static str,
    cost: String,
    evidence: String,
    action: &'static str,
    settings: String,
}

#[derive(Serialize)]
pub(super) struct StageBars {
    axis: ChartAxis,
    bars: Vec<StageBar>,
}

#[derive(Serialize)]
struct StageBar {
    name: String,
    colour: usize,
    /// The stage's start, its first task and its end, in percent of the axis.
    moments: [f64; 3],
    tooltip: String,
}

/// `top` is the most jobs to show for each team.
pub fn diagnoses(all: &[Diagnosis], flags: &TeamFlags, top: usize) -> Page {
    let mut page = Page { title: "diagnosis", ..Page::default() };
    let teams = flags.teams(all);
    if let Some(by) = flags.by {
        page.add_table("Totals", "", &diagnosis_totals(by, flags, &teams));
    }
    for team in &teams {
        let overview = overview(team, top).unwrap_or_default();
        match flags.by {
            Some(by) => {
                page.sections.push(Section { title: by.title(team), text: overview, ..Section::default() })
            }
            None => page.setting = overview,
        }
        for (_, diagnosis) in team.top(top) {
            add_job(&mut page, diagnosis);
        }
    }
    page.caveats.push(
        "Costs, and times with other numbers of executors, are simulated: the logged tasks are replayed, each as \
        long as it was. Findings overlap, so their costs do not add up."
            .into(),
    );
    page
}

pub fn add_job(page: &mut Page, diagnosis: &Diagnosis) {
    let job = diagnosis.job;
    let time = diagnosis.time.as_ref().map(|time| findings::time_spent(job, time));
    let limitation = findings::limitation(diagnosis).map(str::to_owned);
    let sentences = [Some(findings::summary(job)), time, findings::changes(diagnosis), limitation];
    page.sections.push(Section {
        title: shortened(&findings::job_name(job)),
        text: sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
        remedies: Some(remedies(diagnosis)),
        ..Section::default()
    });
    let Some(trace) = &diagnosis.trace else { return };
    add_stages(page, diagnosis, &trace.stages);
    add_use(page, job, trace);
    add_scaling(page, diagnosis);
}

pub(super) fn remedies(diagnosis: &Diagnosis) -> Vec<Remedy> {
    let job = diagnosis.job;
    let remedies = diagnosis.findings.iter().map(|finding| Remedy {
        title: findings::title(finding),
        cost: findings::cost(finding),
        evidence: findings::evidence(job, finding),
        action: findings::remedy(diagnosis, finding),
        settings: findings::settings(job, finding),
    });
    remedies.collect()
}

fn add_stages(page: &mut Page, diagnosis: &Diagnosis, all: &[ExecutedStage]) {
    let job = diagnosis.job;
    let is_faulty = |stage: &ExecutedStage| {
        diagnosis.findings.iter().any(|finding| finding.stage.as_ref() == Some(&stage.name))
    };
    let mut stages: Vec<&ExecutedStage> = all.iter().collect();
    stages.sort_by_key(|stage| std::cmp::Reverse((is_faulty(stage), stage.finish_time - stage.start_time)));
    stages.truncate(STAGES_SHOWN);
    stages.sort_by_key(|stage| (stage.start_time, stage.finish_time));
    let elapsed = |time: Timestamp| time.seconds_since(job.submission.submit_time);
    let ends = stages.iter().map(|stage| stage.finish_time).chain(job.outcome.finish_time);
    let axis = ChartAxis::new("Time since submission", Scale::Seconds, ends.map(elapsed));
    let bars = stages.iter().map(|stage| StageBar {
        name: shortened(&stage.name),
        colour: if is_faulty(stage) { FAULTY_COLOUR } else { USUAL_COLOUR },
        moments: [stage.start_time, stage.first_task_time, stage.finish_time]
            .map(|time| axis.percent(elapsed(time))),
        tooltip: format!(
            "{} in {}; the median took {}, and the longest {}",
            counted(stage.times.tasks() as usize, "task"),
            duration(stage.finish_time.seconds_since(stage.start_time)),
            duration(stage.times.median_seconds()),
            duration(stage.times.longest_seconds())
        ),
    });
    let which = if all.len() > stages.len() {
        format!("The {STAGES_SHOWN} longest of {} stages. ", all.len())
    } else {
        String::new()
    };
    page.sections.push(Section {
        title: "Stages".into(),
        text: format!("{which}A pale bar is a wait for the first task, and an orange stage has a finding."),
        stages: Some(StageBars { bars: bars.collect(), axis }),
        ..Section::default()
    });
}

fn add_use(page: &mut Page, job: &Job, trace: &yarnwise_domain::Trace) {
    let Some((start, finish)) = job.outcome.start_time.zip(job.outcome.finish_time) else { return };
    let part_seconds = finish.seconds_since(start) / trace.busy_slots.len().max(1) as f64;
    let middle = |part: usize| start.plus_seconds((part as f64 + 0.5) * part_seconds);
    let line = |name: &str, colour: usize, slots: &dyn Fn(usize) -> f64| Trace {
        name: name.into(),
        colour,
        points: (0..trace.busy_slots.len())
            .map(|part| (middle(part).seconds_since(job.submission.submit_time), slots(part)))
            .collect(),
        has_line: true,
        ..Trace::default()
    };
    let mut lines = Vec::new();
    if job.has_executors() {
        let held = |part: usize| {
            let time = Some(middle(part));
            let alive = job
                .attempts
                .iter()
                .filter(|executor| executor.start_time <= time && time < executor.finish_time);
            alive.count() as f64 * f64::from(trace.slots.unwrap_or(1))
        };
        lines.push(line("Slots in its executors", HELD_COLOUR, &held));
    }
    lines.push(line("Running tasks", USUAL_COLOUR, &|part| trace.busy_slots[part].into()));
    let (title, text) = if job.has_executors() {
        ("Executors' use", "The gap between the lines is room that was held and not used.")
    } else {
        ("Containers' use", "Each running task has a container.")
    };
    page.add_chart(
        title,
        text,
        Chart::new(("Time since submission", Scale::Seconds), ("Tasks", Scale::Number), lines),
    );
}

fn add_scaling(page: &mut Page, diagnosis: &Diagnosis) {
    let mut points = diagnosis.scaling.clone();
    points.sort_by_key(|point| point.executors);
    let held = diagnosis.job.most_containers();
    let curves = |value: fn(&ScalingPoint) -> f64| {
        let plotted = |point: &ScalingPoint| (f64::from(point.executors), value(point));
        let all = points.iter().map(plotted).collect();
        let own = points.iter().filter(|point| point.executors == held).map(plotted).collect();
        vec![
            Trace {
                name: "Simulated".into(),
                points: all,
                has_line: true,
                has_dots: true,
                ..Trace::default()
            },
            Trace {
                name: "This run's number".into(),
                colour: FAULTY_COLOUR,
                points: own,
                has_dots: true,
                ..Trace::default()
            },
        ]
    };
    let across = ("Executors", Scale::Number);
    let time = Chart::new(across, ("Run time", Scale::Seconds), curves(|point| point.seconds));
    page.add_chart("Time against executors", &findings::scaling(diagnosis).unwrap_or_default(), time);
    let cost = Chart::new(across, ("Vcore-hours", Scale::Number), curves(|point| point.vcore_hours));
    page.add_chart("Cost against executors", "What its executors would hold in all.", cost);
}
