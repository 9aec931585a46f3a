//! Replays side by side, their schedules, and one job's waits.

use std::io;
use std::path::Path;

use anyhow::Result;
use yarnwise_analysis::{Metrics, Spell};
use yarnwise_domain::Locality;
use yarnwise_rm::{AttemptRecord, Cluster, Fate, Replay, Workload};
use yarnwise_storage::replace_file;

use crate::flags::Format;
use crate::output::{Sheet, Value, column, note};

const MAX_REFUSALS_SHOWN: usize = 3;

pub fn compare(
    format: Format,
    workload: &Workload,
    cluster: &Cluster,
    replays: &[(&str, Replay)],
) -> io::Result<()> {
    type Row<'a> = (&'a str, Metrics);
    let rows: Vec<Row> =
        replays.iter().map(|(name, replay)| (*name, Metrics::of(replay, workload))).collect();
    warn_of_unfinished_jobs(workload, replays);
    note(format_args!("Simulated: {} jobs on {cluster}.", workload.len()));
    // The table leaves out what this workload cannot show.
    let if_any = |figure: fn(&Metrics) -> Option<f64>, heading| {
        if rows.iter().any(|(_, metrics)| figure(metrics).is_some()) { heading } else { "" }
    };
    let real = |key, heading, figure| column(key, if_any(figure, heading), move |(_, m): &Row| figure(m));
    let share = |key, heading, figure| {
        column(key, if_any(figure, heading), move |(_, m): &Row| Value::share(figure(m)))
    };
    let columns = [
        column("policy", "Policy", |(name, _): &Row| name.to_string()),
        column("mean_completion_s", "Mean completion (s)", |(_, m): &Row| m.mean_completion_s),
        real("p95_completion_s", "p95 (s)", |m| m.p95_completion_s),
        real("longest_completion_s", "", |m| m.longest_completion_s),
        real("makespan_s", "", |m| Some(m.makespan_s)),
        share("cpu_use", "CPU use", |m| m.cpu_use),
        share("memory_use", "Memory use", |m| m.memory_use),
        share("memory_held", "Memory held", |m| m.memory_held),
        share("node_local", "Data-local", |m| m.node_local),
        share("rack_local", "", |m| m.rack_local),
        real("network_gb", "Network (GiB)", |m| m.network_gb),
        real("cross_rack_gb", "", |m| m.cross_rack_gb),
        column("mismatched_containers", if_any(|m| m.node_local, "Mismatched"), |(_, m): &Row| {
            m.usage.mismatched_containers
        }),
        real("fairness", "Fairness", |m| m.fairness),
        column("memory_kills", "Kills", |(_, m): &Row| m.usage.memory_kills),
        column("preemptions", "", |(_, m): &Row| m.usage.preemptions),
        real("ordinary_completion_s", "", |m| m.ordinary_completion_s),
        real("accelerated_completion_s", "", |m| m.accelerated_completion_s),
        share("accelerated_local", "FPGA local", |m| m.accelerated_local),
        column("reprogrammings", if_any(|m| m.accelerated_completion_s, "Reprogrammed"), |(_, m): &Row| {
            m.usage.reprogrammings
        }),
        real("gang_wait_s", "Gang wait (s)", |m| m.gang_wait_s),
        real("partial_gang_s", "", |m| Some(m.usage.partial_gang_seconds)),
        real("elastic_completion_s", "", |m| m.elastic_completion_s),
        real("node_hours", if cluster.config().spare.is_some() { "Node-hours" } else { "" }, |m| {
            Some(m.node_hours)
        }),
        column("finished_jobs", "", |(_, m): &Row| m.finished_jobs),
        column(
            "unfinished_jobs",
            if rows.iter().any(|(_, m)| m.finished_jobs < workload.len()) { "Unfinished" } else { "" },
            |(_, m): &Row| workload.len() - m.finished_jobs,
        ),
    ];
    Sheet::new("policies", columns).print(format, rows.iter().cloned())
}

fn warn_of_unfinished_jobs(workload: &Workload, replays: &[(&str, Replay)]) {
    let mut refusals = Vec::new();
    for (policy, replay) in replays {
        let mut counts = [0; 3];
        for (index, job) in (0..).zip(&replay.jobs) {
            match &job.fate {
                Fate::Finished => {}
                Fate::Refused(reason) => {
                    counts[0] += 1;
                    let is_news = refusals.len() < MAX_REFUSALS_SHOWN
                        && refusals.iter().all(|&(known, _)| known != index);
                    refusals.extend(is_news.then_some((index, reason)));
                }
                Fate::OutOfMemory => counts[1] += 1,
                Fate::Stalled => counts[2] += 1,
            }
        }
        let causes = [
            "were refused as impossible",
            "ran out of memory in the largest container that the cluster and --max-memory allow",
            "were stopped to end a deadlock",
        ];
        for (count, cause) in counts.into_iter().zip(causes).filter(|&(count, _)| count > 0) {
            note(format_args!("warning: under {policy}, the times leave out jobs that {cause}: {count}"));
        }
    }
    for (job, reason) in refusals {
        note(format_args!("warning: job {:?} was refused: {reason}", workload.submission(job).job_id));
    }
}

pub fn waits(format: Format, spells: Vec<Spell>) -> io::Result<()> {
    let columns = [
        column("seconds", "Seconds", |spell: &Spell| spell.seconds),
        column("code", "", |spell: &Spell| spell.reason.code.clone()),
        column("reason", "Reason, as it first stood", |spell: &Spell| spell.reason.text.clone()),
    ];
    Sheet::new("waits", columns).print(format, spells)
}

pub fn write_schedule(path: &Path, workload: &Workload, replays: &[(&str, Replay)]) -> Result<()> {
    type Row<'a> = (&'a str, &'a Replay, &'a AttemptRecord);
    let rows = replays
        .iter()
        .flat_map(|(name, replay)| replay.attempts.iter().map(move |attempt| (*name, replay, attempt)));
    let locality = |locality| match locality {
        Locality::Node => "node",
        Locality::Rack => "rack",
        Locality::OffSwitch => "off_switch",
    };
    let columns = [
        column("policy", "", |(name, ..): &Row| name.to_string()),
        column("job_id", "", |(.., a): &Row| workload.submission(a.job).job_id.clone()),
        column("stage", "", |(.., a): &Row| workload.submission(a.job).stages[a.stage as usize].name.clone()),
        column("task", "", |(.., a): &Row| a.task),
        column("node", "", |(.., a): &Row| a.node.0),
        column("start_s", "", |(_, replay, a): &Row| a.start.seconds_since(replay.start)),
        column("end_s", "", |(_, replay, a): &Row| a.end.seconds_since(replay.start)),
        column("memory_mb", "", |(.., a): &Row| a.size.memory_mb()),
        column("vcores", "", |(.., a): &Row| a.size.vcores()),
        column("locality", "", |(.., a): &Row| a.locality.map(locality)),
        column("outcome", "", |(.., a): &Row| a.outcome.name()),
    ];
    Ok(replace_file(path, |out| Sheet::new("attempts", columns).write_csv(out, rows))?)
}
