//! Generates history of any length, for tests and benchmarks. It holds the `self-learning` scenario's
//! programs, as a cluster with room for everything would have logged them.

use std::sync::Arc;

use rand::Rng;
use yarnwise_domain::{Attempt, Job, Outcome};

use super::generator::{Generator, USERS};
use super::programs::THREE_PROGRAMS;
use crate::Cluster;
use crate::plan::{JobPlan, StagePlan};

const CLUSTER: &str = "[[nodes]]\ncount = 12\nvcores = 8\nmemory_mb = 16384";
/// At the sizes that their owners ask for, jobs at this rate hold about 170 GiB.
const MEAN_GAP_SECONDS: f64 = 8.7;

/// Returns the first `count` jobs of the seed's history, in order of submission.
pub fn generated_history(seed: u64, count: usize) -> Vec<Job> {
    let cluster = Cluster::parse(CLUSTER).expect("the cluster is fixed");
    let mut generator = Generator::new(&cluster, seed);
    let mut at = 0.0;
    for _ in 0..count {
        at += generator.arrivals(1, MEAN_GAP_SECONDS)[0];
        let program = THREE_PROGRAMS[generator.random.gen_range(0..THREE_PROGRAMS.len())];
        let user = generator.random.gen_range(0..USERS.len());
        let input = generator.new_input(program);
        generator.add_mapreduce(at, user, program, &input, "");
    }
    let hosts: Vec<Arc<str>> =
        (1..=cluster.node_count()).map(|host| format!("worker{host:02}").into()).collect();
    generator.finish().jobs.iter().map(|plan| logged(plan, &hosts)).collect()
}

fn logged(plan: &JobPlan, hosts: &[Arc<str>]) -> Job {
    let mut attempts = Vec::new();
    let mut end = plan.submission.submit_time;
    for (stage, tasks) in (0..).zip(&plan.stages) {
        let start = end;
        for (task, spec) in (0..).zip(&tasks.specs) {
            let finish = start.plus_seconds(spec.seconds);
            end = end.max(finish);
            attempts.push(Attempt {
                stage,
                task,
                start_time: Some(start),
                finish_time: Some(finish),
                cpu_seconds: spec.cpu_seconds,
                peak_memory_mb: spec.peak_memory_mb,
                input_bytes: Some(spec.input_bytes),
                block_hosts: spec.replicas.iter().map(|node| hosts[node.0 as usize].clone()).collect(),
                ..Attempt::default()
            });
        }
    }
    let outcome = Outcome {
        start_time: Some(plan.submission.submit_time),
        finish_time: Some(end),
        stages: plan.stages.iter().map(StagePlan::truth).collect(),
        ..Outcome::default()
    };
    let master_memory_mb = plan.master.map(|size| size.memory_mb() as u32);
    Job {
        submission: (*plan.submission).clone(),
        outcome,
        master_memory_mb,
        attempts,
        trace: None,
        workflow: String::new(),
    }
}
