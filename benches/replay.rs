//! Measures how fast the simulator replays work, under `learned` and under `capacity`. `cargo bench --bench
//! replay -- day` runs only the cases whose names contain that word.

use std::time::Instant;

use anyhow::{Result, ensure};
use yarnwise_analysis::{Metrics, PolicyName, WhatIf};
use yarnwise_domain::{
    Attempt, ContainerGroup, ExecutedStage, Framework, Job, StageOutcome, StageRequest, TaskBatch, Timestamp,
    Trace,
};
use yarnwise_simulator::{Cluster, Detail, ReplayOptions, Workload, steady_load};

/// The share of the cluster's vcores that the jobs ask for.
const LOAD: f64 = 0.8;
/// Each size has a name and its numbers of nodes, tasks and hours.
const SIZES: [(&str, u32, u64, f64); 2] = [("small", 100, 2_000_000, 12.0), ("day", 5000, 10_000_000, 24.0)];
/// One Spark application is replayed with each of these numbers of executors, and as many tasks for each.
const EXECUTORS: [u32; 3] = [2000, 8000, 32_000];
const TASKS_PER_EXECUTOR: u32 = 100;

fn main() -> Result<()> {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!(
        "| Case | Nodes | Containers | Seconds | Containers a second | Peak so far (MiB) |\n|---|--:|--:|--:|--:|--:|"
    );
    for (size, nodes, tasks, hours) in SIZES {
        let cluster = cluster(nodes)?;
        for (kind, detail) in
            [("table", Detail::Stages), ("tasks", Detail::Tasks), ("mapreduce", Detail::MapReduce)]
        {
            let name = |policy: PolicyName| format!("{size} {kind} {}", policy.name());
            let policies = [PolicyName::Learned, PolicyName::CAPACITY].map(|policy| (policy, name(policy)));
            let mut workload = None;
            for (policy, name) in policies.into_iter().filter(|(_, name)| name.contains(&word)) {
                let workload = workload
                    .get_or_insert_with(|| steady_load(&cluster, tasks, 3600.0 * hours, LOAD, detail));
                measure(&name, workload, &cluster, policy)?;
            }
        }
    }
    for executors in EXECUTORS {
        for policy in [PolicyName::Learned, PolicyName::CAPACITY] {
            let name = format!("spark {executors} {}", policy.name());
            if name.contains(&word) {
                let cluster = cluster(executors / 8)?;
                measure(
                    &name,
                    &Workload::new(&[spark_application(executors)], &cluster, 1),
                    &cluster,
                    policy,
                )?;
            }
        }
    }
    Ok(())
}

fn cluster(nodes: u32) -> Result<Cluster> {
    let racks = nodes.div_ceil(40);
    Ok(Cluster::parse(&format!(
        "minimum_allocation_mb = 256\n[[nodes]]\ncount = {nodes}\nvcores = 16\nmemory_mb = 32768\nracks = {racks}"
    ))?)
}

fn measure(name: &str, workload: &Workload, cluster: &Cluster, policy: PolicyName) -> Result<()> {
    let start = Instant::now();
    let replay = WhatIf::new(workload, cluster, ReplayOptions::default()).run(policy)?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(Metrics::of(&replay, workload).finished_jobs == workload.len(), "a job did not finish");
    let containers: u64 = replay.jobs.iter().map(|job| job.work.tasks).sum();
    let rate = containers as f64 / seconds;
    let nodes = cluster.node_count();
    println!(
        "| {name} | {nodes} | {containers} | {seconds:.2} | {rate:.0} | {} |",
        peak_mb().unwrap_or_default()
    );
    Ok(())
}

fn spark_application(executors: u32) -> Job {
    let batches =
        (1..=TASKS_PER_EXECUTOR).map(|step| TaskBatch { seconds: 0.2 * step as f32, tasks: executors });
    let mut stage = ExecutedStage { times: batches.collect(), ..ExecutedStage::default() };
    let seconds = stage.times.total_seconds() / f64::from(executors);
    stage.finish_time = Timestamp(0).plus_seconds(seconds);
    let mut job = Job::default();
    job.submission.framework = Framework::Spark;
    let containers = ContainerGroup { memory_mb: Some(2048), vcores: Some(1), ..ContainerGroup::default() };
    job.submission.stages = vec![StageRequest { containers, ..StageRequest::named("executor", executors) }];
    job.outcome.stages = vec![StageOutcome { task_seconds: Some(seconds), ..StageOutcome::default() }];
    job.outcome.finish_time = Some(stage.finish_time);
    let life = Attempt {
        start_time: Some(Timestamp(0)),
        finish_time: job.outcome.finish_time,
        ..Attempt::default()
    };
    job.attempts = (0..executors).map(|task| Attempt { task, ..life.clone() }).collect();
    job.trace = Some(Box::new(Trace { stages: vec![stage], slots: Some(1), ..Trace::default() }));
    job
}

/// Returns this process's peak memory, which includes the workload itself. It works only on Linux.
fn peak_mb() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kb: u64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())?;
    Some((kb / 1024).to_string())
}
