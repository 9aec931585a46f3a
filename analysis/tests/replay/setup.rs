pub use yarnwise_analysis::{Metrics, PolicyName, WhatIf};
pub use yarnwise_domain::*;
pub use yarnwise_rm::*;

pub const OPTIONS: ReplayOptions = ReplayOptions { seed: 1, keeps_attempts: true };

pub fn cluster(nodes: u32) -> Cluster {
    cluster_with(nodes, "")
}

/// `more` follows on from the table of nodes.
pub fn cluster_with(nodes: u32, more: &str) -> Cluster {
    Cluster::parse(&format!(
        "minimum_allocation_mb = 256\n[[nodes]]\ncount = {nodes}\nvcores = 4\nmemory_mb = 8192\n{more}"
    ))
    .unwrap()
}

pub fn job(submit_s: i64, tasks: u32, seconds: f64, requested_mb: u32, peak_mb: f64) -> Job {
    let mut job = Job::default();
    job.submission.job_id = format!("at-{submit_s}");
    job.submission.submit_time = Timestamp(submit_s * 1000);
    job.submission.stages =
        vec![StageRequest { memory_mb: Some(requested_mb), ..StageRequest::named("map", tasks) }];
    job.outcome.stages = vec![StageOutcome {
        task_seconds: Some(seconds),
        peak_memory_mb: Some(peak_mb),
        ..StageOutcome::default()
    }];
    job
}

pub fn run(jobs: &[Job], cluster: &Cluster, policy: PolicyName) -> Replay {
    WhatIf::new(&Workload::new(jobs, cluster, 1), cluster, OPTIONS).run_one(policy).unwrap()
}
