//! What `whatif`, `rm` and `demo` share: setting up a replay, and showing it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use yarnwise_analysis::Metrics;
use yarnwise_domain::Locality;
use yarnwise_rm::{AttemptRecord, Cluster, Fate, Replay, ReplayOptions, Workload};
use yarnwise_storage::replace_file;

use crate::flags::{Format, Logs, Output, Seed};
use crate::output::{Sheet, Value, column, note};

#[derive(Args)]
pub struct ReplayFlags {
    #[command(flatten)]
    logs: Logs,
    /// A TOML file of nodes and allocation limits. Without one, a cluster is assumed, and described
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// Write a CSV with a row for each task attempt
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    output: Output,
}

pub struct Setting {
    pub workload: Workload,
    pub cluster: Cluster,
    pub options: ReplayOptions,
}

impl ReplayFlags {
    pub fn prepare(&self) -> Result<Setting> {
        let given = self.cluster.as_deref().map(read_cluster).transpose()?;
        self.logs.protect_from(self.schedule.as_deref())?;
        let jobs = self.logs.read()?;
        let cluster = given.unwrap_or_else(|| {
            let assumed = Cluster::assumed_for(&jobs);
            note(format_args!("No --cluster was given, so this assumes {assumed}."));
            assumed
        });
        let workload = Workload::new(&jobs, &cluster, self.seed.seed);
        ensure!(
            !workload.is_empty(),
            "no job can be replayed: none is finished and has a task of known duration"
        );
        let gaps = [
            (workload.gaps.jobs_left_out, "jobs left out as unfinished or of unknown duration"),
            (workload.gaps.stages_left_out, "stages left out as of unknown duration"),
            (
                workload.gaps.requests_assumed,
                "stages with no request, which get the power of two above their peak",
            ),
        ];
        for (count, gap) in gaps.into_iter().filter(|&(count, _)| count > 0) {
            note(format_args!("warning: {gap}: {count}"));
        }
        Ok(Setting {
            workload,
            cluster,
            options: ReplayOptions { seed: self.seed.seed, keeps_attempts: self.schedule.is_some() },
        })
    }

    pub fn report(&self, setting: &Setting, replays: &[(&str, Replay)]) -> Result<()> {
        if let Some(path) = &self.schedule {
            write_schedule(path, &setting.workload, replays)?;
        }
        setting.compare(self.output.format, replays)?;
        let finished_any =
            |(_, replay): &(&str, Replay)| replay.jobs.iter().any(|job| job.fate == Fate::Finished);
        ensure!(replays.iter().any(finished_any), "no job could finish on this cluster");
        Ok(())
    }
}

fn read_cluster(path: &Path) -> Result<Cluster> {
    let context = || format!("cannot read the cluster file {}", path.display());
    Cluster::parse(&fs::read_to_string(path).with_context(context)?).with_context(context)
}

impl Setting {
    pub fn compare(&self, format: Format, replays: &[(&str, Replay)]) -> io::Result<()> {
        type Row<'a> = (&'a str, Metrics);
        let rows: Vec<Row> = replays
            .iter()
            .map(|(name, replay)| (*name, Metrics::of(replay, &self.workload, &self.cluster)))
            .collect();
        rows.iter().for_each(|(name, metrics)| warn_of_unfinished_jobs(name, metrics));
        note(format_args!("Simulated: {} jobs on {}.", self.workload.len(), self.cluster));
        let columns = [
            column("policy", "Policy", |(name, _): &Row| name.to_string()),
            column("mean_completion_s", "Mean completion (s)", |(_, m): &Row| m.mean_completion_s),
            column("p95_completion_s", "p95 (s)", |(_, m): &Row| m.p95_completion_s),
            column("makespan_s", "", |(_, m): &Row| m.makespan_s),
            column("cpu_use", "CPU use", |(_, m): &Row| Value::share(m.cpu_use)),
            column("memory_use", "Memory use", |(_, m): &Row| Value::share(m.memory_use)),
            column("memory_held", "Memory held", |(_, m): &Row| Value::share(m.memory_held)),
            column("node_local", "Data-local", |(_, m): &Row| Value::share(m.node_local)),
            column("fairness", "Fairness", |(_, m): &Row| m.fairness),
            column("memory_kills", "Kills", |(_, m): &Row| m.memory_kills),
            column("finished_jobs", "", |(_, m): &Row| m.finished_jobs),
            column("unfinished_jobs", "", |(_, m): &Row| self.workload.len() - m.finished_jobs),
        ];
        Sheet::new("policies", columns).print(format, rows)
    }
}

fn warn_of_unfinished_jobs(policy: &str, metrics: &Metrics) {
    let causes = [
        (metrics.refused_jobs, "asked for a container that no node can grant"),
        (metrics.out_of_memory_jobs, "ran out of memory in the largest container"),
        (metrics.stalled_jobs, "were stopped because application masters left no room for their tasks"),
    ];
    for (count, cause) in causes.into_iter().filter(|&(count, _)| count > 0) {
        note(format_args!("warning: under {policy}, the times leave out jobs that {cause}: {count}"));
    }
}

fn write_schedule(path: &Path, workload: &Workload, replays: &[(&str, Replay)]) -> Result<()> {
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
