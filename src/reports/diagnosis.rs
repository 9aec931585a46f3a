//! Shows diagnoses as text, as JSON, or as CSV with a row for each finding.

use std::io;

use serde_json::{Map, Value as Json, json};
use yarnwise_analysis::{Diagnosis, Finding, ScalingPoint};
use yarnwise_sizing::properties::Property;

use super::findings;
use super::teams::diagnosis_totals;
use super::words::{counted, duration, number};
use crate::flags::Format;
use crate::output::{Sheet, Value, column, print, print_json, printable, shortened};
use crate::teams::{Listed, Team, TeamFlags};

type FindingRow<'a> = (&'a Diagnosis<'a>, &'a Finding);

/// `top` is the most jobs to show for each team.
pub fn show_diagnoses(
    format: Format,
    diagnoses: &[Diagnosis],
    flags: &TeamFlags,
    top: usize,
) -> io::Result<()> {
    let teams = flags.teams(diagnoses);
    let groups = flags.by.map(|by| diagnosis_totals(by, flags, &teams));
    let shown = teams.iter().flat_map(|team| team.top(top)).map(|&(_, one)| one);
    match (format, groups) {
        (Format::Json, groups) => {
            let mut object = json!({ "jobs": shown.map(|one| to_json(one, flags)).collect::<Vec<_>>() });
            if let Some(groups) = groups {
                object["groups"] = groups.json().into();
            }
            print_json(&object)
        }
        (Format::Csv, Some(groups)) => groups.print_csv(),
        (Format::Csv, None) => {
            let rows = shown.flat_map(|one| one.findings.iter().map(move |finding| (one, finding)));
            finding_sheet().print(format, rows)
        }
        (Format::Table, groups) => {
            if let Some(groups) = groups {
                print(format_args!("{}\n", groups.text()))?;
            }
            for (index, team) in teams.iter().enumerate() {
                if index > 0 {
                    print("")?;
                }
                show_team(team, flags, top)?;
            }
            Ok(())
        }
    }
}

fn show_team(team: &Team<Diagnosis>, flags: &TeamFlags, top: usize) -> io::Result<()> {
    if let Some(by) = flags.by {
        print(format_args!("{}\n", printable(&by.title(team))))?;
    }
    if let Some(overview) = overview(team, top) {
        print(format_args!("{overview}\n"))?;
    }
    for (index, (_, diagnosis)) in team.top(top).iter().enumerate() {
        if index > 0 {
            print("")?;
        }
        show_one(diagnosis, flags)?;
    }
    Ok(())
}

/// Returns `None` for a single job, which needs no overview.
pub fn overview(team: &Team<Diagnosis>, top: usize) -> Option<String> {
    let jobs = team.jobs.len();
    let verdict = match team.jobs.iter().filter(|(_, one)| !one.findings.is_empty()).count() {
        0 => "none has a finding".to_owned(),
        1 => "1 has findings".to_owned(),
        count => format!("{count} have findings"),
    };
    let rest = if top < jobs {
        format!(" The list stops at {top}; --top or --job shows others.")
    } else {
        String::new()
    };
    (jobs > 1).then(|| format!("Of {}, {verdict}.{rest}", counted(jobs, "job")))
}

/// Prices the job's costliest finding, if prices were given.
pub fn worth(diagnosis: &Diagnosis, flags: &TeamFlags) -> Option<String> {
    let money = flags.money(diagnosis.gain()).filter(|&money| money > 0.0)?;
    Some(format!("Its costliest finding is worth about {} {}.", number(money), flags.currency))
}

fn show_one(diagnosis: &Diagnosis, flags: &TeamFlags) -> io::Result<()> {
    let job = diagnosis.job;
    let say = |indent: usize, text: &str| print(format_args!("{:indent$}{}", "", printable(text)));
    say(0, &shortened(&findings::job_name(job)))?;
    say(2, &findings::summary(job))?;
    let time = diagnosis.time.as_ref().map(|time| findings::time_spent(job, time));
    let limitation = findings::limitation(diagnosis).map(str::to_owned);
    for sentence in
        [time, findings::changes(diagnosis), limitation, worth(diagnosis, flags)].into_iter().flatten()
    {
        say(2, &sentence)?;
    }
    if diagnosis.findings.is_empty() {
        say(2, "There are no findings.")?;
    }
    for finding in &diagnosis.findings {
        print("")?;
        say(2, &format!("{}. {}", findings::title(finding), findings::cost(finding)))?;
        say(4, &findings::evidence(job, finding))?;
        say(4, findings::remedy(diagnosis, finding))?;
        if !finding.settings.is_empty() {
            say(4, &findings::settings(job, finding))?;
        }
    }
    if !diagnosis.scaling.is_empty() {
        print("")?;
        if let Some(sentence) = findings::scaling(diagnosis) {
            say(2, &sentence)?;
        }
        for line in scaling_sheet().table(&diagnosis.scaling).lines() {
            say(2, line)?;
        }
    }
    Ok(())
}

fn finding_sheet<'a>() -> Sheet<'a, FindingRow<'a>> {
    let columns = [
        column("job_id", "", |(one, _): &FindingRow| one.job.submission.job_id.clone()),
        column("user", "", |(one, _): &FindingRow| one.job.submission.user.clone()),
        column("queue", "", |(one, _): &FindingRow| one.job.submission.queue.clone()),
        column("name", "", |(one, _): &FindingRow| findings::job_name(one.job)),
        column("code", "", |(_, finding): &FindingRow| finding.evidence.code()),
        column("stage", "", |(_, finding): &FindingRow| finding.stage.clone()),
        column("cost_seconds", "", |(_, finding): &FindingRow| finding.seconds),
        column("cost_gb_hours", "", |(_, finding): &FindingRow| finding.gb_hours),
        column("evidence", "", |(one, finding): &FindingRow| findings::evidence(one.job, finding)),
        column("remedy", "", |(one, finding): &FindingRow| findings::remedy(one, finding)),
        column("settings", "", |(one, finding): &FindingRow| findings::settings(one.job, finding)),
    ];
    Sheet::new("findings", columns)
}

fn scaling_sheet<'a>() -> Sheet<'a, &'a ScalingPoint> {
    let columns = [
        column("executors", "Executors", |point: &&ScalingPoint| point.executors),
        column("time", "Time (simulated)", |point: &&ScalingPoint| Value::Text(duration(point.seconds))),
        column("vcore_hours", "Vcore-hours", |point: &&ScalingPoint| point.vcore_hours),
        column("gb_hours", "GiB-hours", |point: &&ScalingPoint| point.gb_hours),
    ];
    Sheet::new("scaling", columns)
}

fn settings_json<'a>(properties: impl IntoIterator<Item = &'a Property>) -> Map<String, Json> {
    properties.into_iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect()
}

fn to_json(diagnosis: &Diagnosis, flags: &TeamFlags) -> Json {
    let job = diagnosis.job;
    let findings = diagnosis.findings.iter().map(|finding| {
        json!({
            "code": finding.evidence.code(),
            "stage": finding.stage,
            "cost_seconds": finding.seconds,
            "cost_gb_hours": finding.gb_hours,
            "evidence": findings::evidence(job, finding),
            "remedy": findings::remedy(diagnosis, finding),
            "settings": settings_json(&finding.settings),
        })
    });
    let time = diagnosis.time.map(|time| {
        json!({
            "waiting_seconds": time.waiting_seconds,
            "driver_seconds": time.driver_seconds,
            "task_seconds": time.task_seconds,
            "critical_path_seconds": time.critical_path_seconds,
        })
    });
    let changes = diagnosis.changes.iter().map(
        |change| json!({ "measure": change.measure.code(), "value": change.value, "usual": change.usual }),
    );
    let scaling = diagnosis.scaling.iter().map(|point| {
        json!({ "executors": point.executors, "seconds": point.seconds, "vcore_hours": point.vcore_hours, "gb_hours": point.gb_hours })
    });
    json!({
        "job_id": job.submission.job_id,
        "name": findings::job_name(job),
        "user": job.submission.user,
        "queue": job.submission.queue,
        "framework": job.submission.framework.name(),
        "status": job.outcome.status.name(),
        "seconds": job.outcome.finish_time.map(|finish| finish.seconds_since(job.submission.submit_time)),
        "time": time,
        "cost_gb_hours": diagnosis.worst_gb_hours(),
        "cost_vcore_hours": diagnosis.worst_vcore_hours(),
        "cost_money": flags.money(diagnosis.gain()),
        "findings": findings.collect::<Vec<_>>(),
        "settings": settings_json(diagnosis.settings()),
        "usual_runs": diagnosis.usual_runs,
        "changes": changes.collect::<Vec<_>>(),
        "executors": job.has_executors().then(|| job.most_containers()),
        "useful_executors": job.outcome.stages[0].useful_executors,
        "scaling": scaling.collect::<Vec<_>>(),
    })
}
