pub use yarnwise_analysis::{PolicyName, WhatIf};
pub use yarnwise_domain::*;
pub use yarnwise_simulator::*;

pub const OPTIONS: ReplayOptions =
    ReplayOptions { seed: 1, keeps_attempts: true, disclosure: Disclosure::AsDeployed };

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
    job.submission.stages = vec![StageRequest {
        containers: ContainerGroup { memory_mb: Some(requested_mb), ..ContainerGroup::default() },
        ..StageRequest::named("map", tasks)
    }];
    job.outcome.stages = vec![StageOutcome {
        task_seconds: Some(seconds),
        peak_memory_mb: Some(peak_mb),
        ..StageOutcome::default()
    }];
    job
}

pub fn run(jobs: &[Job], cluster: &Cluster, policy: PolicyName) -> Replay {
    WhatIf::new(&Workload::new(jobs, cluster, 1), cluster, OPTIONS).run(policy).unwrap()
}

pub fn assert_each_task_finished_once(workload: &Workload, replay: &Replay) {
    let finished = replay.attempts.iter().filter(|attempt| attempt.outcome == AttemptOutcome::Finished);
    let mut finished: Vec<_> = finished.map(|attempt| (attempt.job, attempt.stage, attempt.task)).collect();
    finished.sort_unstable();
    let mut expected = Vec::new();
    for (job, _) in (0..).zip(&replay.jobs).filter(|(_, job)| job.fate == Fate::Finished) {
        for (stage, request) in (0..).zip(&workload.submission(job).stages) {
            expected.extend((0..request.tasks).map(|task| (job, stage, task)));
        }
    }
    assert!(finished == expected);
}
