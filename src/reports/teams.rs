//! The table of totals that `advise` and `diagnose` give for each user or queue.

use yarnwise_analysis::{Diagnosis, JobSaving};

use crate::output::{Column, Grid, Sheet, Value, column};
use crate::teams::{GroupBy, Team, TeamFlags};

pub fn saving_totals(by: GroupBy, flags: &TeamFlags, teams: &[Team<JobSaving>]) -> Grid {
    type Row<'a> = &'a Team<'a, JobSaving>;
    let sum =
        |team: &Row, part: fn(&JobSaving) -> f64| team.jobs.iter().map(|(_, job)| part(job)).sum::<f64>();
    let own = [
        column("runs", "Runs", |team: &Row| team.jobs.iter().map(|(_, job)| job.runs).sum::<usize>()),
        column("held_gb_hours", "Held (GiB-h)", |team: &Row| sum(team, |job| job.held_gb_hours)),
        column("saved_gb_hours", "Could save (GiB-h)", |team: &Row| team.gain.gb_hours),
        column("held_vcore_hours", "", |team: &Row| sum(team, |job| job.held_vcore_hours)),
        column("saved_vcore_hours", "Could save (vcore-h)", |team: &Row| team.gain.vcore_hours),
        column("saved_money", "Could save (money)", |team: &Row| flags.money(team.gain)),
    ];
    Sheet::new("groups", common(by).into_iter().chain(own)).fill(teams)
}

pub fn diagnosis_totals(by: GroupBy, flags: &TeamFlags, teams: &[Team<Diagnosis>]) -> Grid {
    type Row<'a> = &'a Team<'a, Diagnosis<'a>>;
    let own = [
        column("jobs_with_findings", "With findings", |team: &Row| {
            team.jobs.iter().filter(|(_, one)| !one.findings.is_empty()).count()
        }),
        column("cost_gb_hours", "Cost (GiB-h)", |team: &Row| team.gain.gb_hours),
        column("cost_vcore_hours", "Cost (vcore-h)", |team: &Row| team.gain.vcore_hours),
        column("cost_money", "Cost (money)", |team: &Row| flags.money(team.gain)),
    ];
    Sheet::new("groups", common(by).into_iter().chain(own)).fill(teams)
}

fn common<'a, 't: 'a, T>(by: GroupBy) -> [Column<'a, &'t Team<'t, T>>; 4] {
    let (key, heading) = by.column();
    [
        column(key, heading, |team: &&Team<T>| Value::name(&team.name)),
        column("jobs", "Jobs", |team: &&Team<T>| team.jobs.len()),
        column("failures", "Failed", |team: &&Team<T>| team.gain.failures),
        column("kills", "Kills", |team: &&Team<T>| team.gain.kills),
    ]
}
