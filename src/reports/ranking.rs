//! Lists recurring jobs by what resizing them would save, each with its evidence and its next settings.

use std::io;

use serde_json::json;
use yarnwise_analysis::{JobSaving, StageSaving};
use yarnwise_domain::queue_name;

use super::next_steps::{how_to_apply, last_run, next_steps, reason};
use super::teams::saving_totals;
use super::words::{counted, number};
use crate::flags::Format;
use crate::output::{Sheet, Value, column, print, print_json, printable, shortened};
use crate::teams::{GroupBy, Listed, RankBy, TeamFlags, total};

pub type RankedJob<'a> = (usize, &'a JobSaving);

/// `top` is the most jobs to show for each team.
pub fn show_savings(format: Format, savings: &[JobSaving], flags: &TeamFlags, top: usize) -> io::Result<()> {
    let teams = flags.teams(savings);
    let groups = flags.by.map(|by| saving_totals(by, flags, &teams));
    let sheet = sheet(savings, flags);
    let shown = || teams.iter().flat_map(|team| team.top(top).iter().copied());
    match (format, &groups) {
        (Format::Json | Format::Csv, None) => return sheet.print(format, shown()),
        (Format::Json, Some(groups)) => {
            return print_json(&json!({ "groups": groups.json(), "savings": sheet.json(shown()) }));
        }
        (Format::Csv, Some(groups)) => return groups.print_csv(),
        (Format::Table, None) => {}
        (Format::Table, Some(groups)) => print(format_args!("{}\n", groups.text()))?,
    }
    for team in &teams {
        if let Some(by) = flags.by {
            print(format_args!("{}\n", printable(&by.title(team))))?;
        }
        let rows = || team.top(top).iter().copied();
        print(format_args!("{}\n\n{}", sheet.table(rows()), printable(&totals(&team.jobs, flags))))?;
        if team.jobs.len() > top {
            print(format_args!("The list stops at {top}; --top shows more."))?;
        }
        for (rank, job) in rows() {
            print(format_args!(
                "\n{}",
                printable(&format!("{rank}. {}, {}", shortened(&job.name), last_run(job)))
            ))?;
            for step in next_steps(job) {
                print(printable(format!("   {} {}", step.text, step.settings).trim_end()))?;
            }
        }
        print("")?;
    }
    how_to_apply(&shown().map(|(_, job)| job).collect::<Vec<_>>()).into_iter().try_for_each(print)
}

/// A table leaves out the columns that would tell nothing about these jobs.
pub fn sheet<'a>(savings: &[JobSaving], flags: &'a TeamFlags) -> Sheet<'a, RankedJob<'a>> {
    let heading = |text, is_shown: bool| if is_shown { text } else { "" };
    let any = |holds: &dyn Fn(&JobSaving) -> bool| savings.iter().any(holds);
    let has_queues = flags.by != Some(GroupBy::Queue)
        && any(&|job| queue_name(&job.queue) != queue_name(&savings[0].queue));
    let has_failures = flags.rank_by == RankBy::Failures || any(&|job| job.failures > 0);
    let columns = [
        column("rank", "#", |&(rank, _): &RankedJob| rank),
        column("user", heading("User", flags.by != Some(GroupBy::User)), |(_, job): &RankedJob| {
            Value::name(&job.user)
        }),
        column("name", "Job", |(_, job): &RankedJob| Value::name(&job.name)),
        column("runs", "Runs", |(_, job): &RankedJob| job.runs),
        column("kills", "Kills", |(_, job): &RankedJob| job.kills),
        column("last_run", "", |(_, job): &RankedJob| job.last_run.to_string()),
        column("last_job_id", "", |(_, job): &RankedJob| job.last_job_id.clone()),
        column("stages", heading("Stages", any(&|job| job.stages.len() > 1)), |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.request.name.clone())
        }),
        column("peak_mb", "Peak (MiB)", |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.peak_mb.map(|peak| peak.round() as u64))
        }),
        column("requested_mb", "Asks (MiB)", |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.request.containers.memory_mb.unwrap_or(0))
        }),
        column("advised_mb", "Next (MiB)", |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.next.memory_mb)
        }),
        column("target_mb", "Target (MiB)", |(_, job): &RankedJob| by_stage(job, |stage| stage.target_mb)),
        column("needed_mb", "", |(_, job): &RankedJob| by_stage(job, |stage| stage.needed_mb)),
        column("step_mb", "", |(_, job): &RankedJob| job.stages.first().map(|stage| stage.step_mb)),
        column("held_gb_hours", "Held (GiB-h)", |(_, job): &RankedJob| job.held_gb_hours),
        column("saved_gb_hours", "Could save (GiB-h)", |(_, job): &RankedJob| {
            Value::saving(job.saved_gb_hours)
        }),
        column("held_vcore_hours", "", |(_, job): &RankedJob| job.held_vcore_hours),
        column(
            "saved_vcore_hours",
            heading("Could save (vcore-h)", any(&|job| job.saved_vcore_hours > 0.0)),
            |(_, job): &RankedJob| job.saved_vcore_hours,
        ),
        column("executors", "", |(_, job): &RankedJob| job.executors.as_ref().map(|own| own.held)),
        column("useful_executors", "", |(_, job): &RankedJob| {
            job.executors.as_ref().map(|own| own.count.useful)
        }),
        column("advised_executors", "", |(_, job): &RankedJob| {
            job.executors.as_ref().and_then(|own| own.count.next)
        }),
        column("executor_settings", "", |(_, job): &RankedJob| job.executor_settings().text),
        column("driver_requested_mb", "", |(_, job): &RankedJob| {
            job.driver.as_ref().and_then(|own| own.request.containers.memory_mb)
        }),
        column("driver_advised_mb", "", |(_, job): &RankedJob| {
            job.driver.as_ref().map(|own| own.next.memory_mb)
        }),
        column("driver_target_mb", "", |(_, job): &RankedJob| job.driver.as_ref().map(|own| own.target_mb)),
        column("reason_codes", "", |(_, job): &RankedJob| by_stage(job, |stage| stage.why.code.clone())),
        column("reason", "", |(_, job): &RankedJob| reason(job)),
        column("settings", "", |(_, job): &RankedJob| job.settings().text),
        column("drops_java_options", "", |(_, job): &RankedJob| Value::Flag(job.settings().drops_options)),
        column("saved_money", heading("Could save (money)", flags.has_prices()), |(_, job): &RankedJob| {
            flags.money(job.gain()).map(Value::saving)
        }),
        column("failures", heading("Failed", has_failures), |(_, job): &RankedJob| job.failures),
        column("queue", heading("Queue", has_queues), |(_, job): &RankedJob| {
            Value::name(queue_name(&job.queue))
        }),
    ];
    Sheet::new("savings", columns)
}

fn by_stage<V: Into<Value>>(job: &JobSaving, part: impl Fn(&StageSaving) -> V) -> Value {
    Value::List(job.stages.iter().map(|stage| part(stage).into()).collect())
}

/// Sums up these jobs. Those that need more memory are counted apart, so that they do not cancel the savings.
pub fn totals(jobs: &[RankedJob], flags: &TeamFlags) -> String {
    let jobs = || jobs.iter().map(|&(_, job)| job);
    let held = number(jobs().map(|job| job.held_gb_hours).sum());
    let gain = total(jobs());
    let saved = if gain.gb_hours > 0.0 {
        format!(", of which {} could be saved", number(gain.gb_hours))
    } else {
        String::new()
    };
    let mut text = format!("{} held {held} GiB-hours{saved}.", counted(jobs().count(), "recurring job"));
    if let Some(money) = flags.money(gain).filter(|&money| money > 0.0) {
        text += &format!(" The savings are worth {} {}.", number(money), flags.currency);
    }
    match jobs().filter(|job| job.saved_gb_hours < 0.0).count() {
        0 => text,
        1 => text + " 1 needs more memory than it asks for.",
        short => format!("{text} {short} need more memory than they ask for."),
    }
}
