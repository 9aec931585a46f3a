//! Spark applications and Tez DAGs, whose containers each run many tasks.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::invariants::audited;
use crate::setup::*;

const STARTUP_SECONDS: f64 = 2.0;

/// Each stage is a number of tasks and the seconds of each, and follows the stage before it.
fn traced(framework: Framework, stages: &[(u32, f64)]) -> Job {
    let mut job = job(0, 1, 0.0, 2048, 1900.0);
    job.submission.framework = framework;
    job.submission.stages[0].containers.heap_mb = Some(1664);
    job.submission.stages[0].containers.vcores = Some(1);
    let mut trace = Trace { slots: Some(1), startup_seconds: Some(STARTUP_SECONDS), ..Trace::default() };
    let mut now = Timestamp(0);
    for (index, &(tasks, seconds)) in (0_u32..).zip(stages) {
        trace.stages.push(ExecutedStage {
            name: format!("stage {index}"),
            parents: index.checked_sub(1).into_iter().collect(),
            start_time: now,
            first_task_time: now,
            finish_time: now.plus_seconds(seconds),
            times: [TaskBatch { seconds: seconds as f32, tasks }].into_iter().collect(),
            cpu_seconds: Some(0.0),
            ..ExecutedStage::default()
        });
        now = now.plus_seconds(seconds);
    }
    job.outcome.stages[0].task_seconds = Some(now.seconds_since(Timestamp(0)));
    job.outcome.start_time = Some(Timestamp(0));
    job.outcome.finish_time = Some(now);
    job.trace = Some(Box::new(trace));
    job
}

fn spark(executors: u32, stages: &[(u32, f64)]) -> Job {
    let mut job = traced(Framework::Spark, stages);
    job.submission.stages[0].name = "executor".into();
    job.submission.stages[0].tasks = executors;
    let life = Attempt {
        start_time: job.outcome.start_time,
        finish_time: job.outcome.finish_time,
        ..Attempt::default()
    };
    job.attempts = (0..executors).map(|task| Attempt { task, ..life.clone() }).collect();
    job
}

fn dynamic(idle_seconds: f64, stages: &[(u32, f64)]) -> Job {
    let mut job = spark(1, stages);
    job.submission.stages[0].containers.is_dynamic = true;
    job.trace.as_mut().unwrap().idle_timeout_seconds = Some(idle_seconds);
    job
}

fn tez(idle_seconds: Option<f64>, stages: &[(u32, f64)]) -> Job {
    let mut job = traced(Framework::Tez, stages);
    let (request, result) = (job.submission.stages.remove(0), job.outcome.stages.remove(0));
    for (index, &(tasks, seconds)) in stages.iter().enumerate() {
        let parents =
            Some(index.checked_sub(1).map(|parent| format!("stage {parent}")).into_iter().collect());
        job.submission.stages.push(StageRequest {
            name: format!("stage {index}"),
            tasks,
            parents,
            ..request.clone()
        });
        job.outcome.stages.push(StageOutcome { task_seconds: Some(seconds), ..result.clone() });
    }
    job.trace.as_mut().unwrap().idle_timeout_seconds = idle_seconds;
    job
}

/// A node has room for four containers.
fn seconds_on(nodes: u32, job: Job) -> f64 {
    let replay = run(&[job], &cluster(nodes), PolicyName::FIFO);
    assert_eq!(replay.jobs[0].fate, Fate::Finished);
    replay.jobs[0].seconds
}

#[track_caller]
fn assert_about(seconds: f64, ideal: f64) {
    assert!((ideal..ideal + 10.0).contains(&seconds), "{seconds} against {ideal}");
}

#[test]
fn spark_shares_its_tasks_among_whatever_executors_fit() {
    for (nodes, ideal) in [(3, 200.0), (2, 300.0), (1, 600.0)] {
        assert_about(seconds_on(nodes, spark(12, &[(240, 10.0)])), ideal + STARTUP_SECONDS);
    }
}

#[test]
fn dynamic_allocation_grows_for_a_backlog_and_lets_idle_executors_go() {
    let lives = |idle_seconds| -> Vec<f64> {
        let replay = run(&[dynamic(idle_seconds, &[(8, 100.0), (1, 1000.0)])], &cluster(4), PolicyName::FIFO);
        replay.attempts.iter().map(|executor| executor.end.seconds_since(executor.start)).collect()
    };
    let [brief, kept] = [lives(60.0), lives(5000.0)];
    assert_eq!([brief.len(), kept.len()], [8, 8]);
    assert_eq!(brief.iter().filter(|&&seconds| (160.0..175.0).contains(&seconds)).count(), 7, "{brief:?}");
    assert!(kept.iter().all(|&seconds| seconds > 1090.0), "{kept:?}");
}

#[test]
fn a_tez_container_that_is_reused_starts_only_once() {
    let stages = [(40, 10.0), (4, 10.0)];
    assert_about(seconds_on(1, tez(Some(5.0), &stages)), 110.0 + STARTUP_SECONDS);
    assert!(seconds_on(1, tez(None, &stages)) >= 11.0 * (10.0 + STARTUP_SECONDS));
}

#[test]
fn on_a_crowded_cluster_every_pool_finishes_and_gives_all_its_containers_back() {
    for seed in 0..20 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut any_job = |number: i64| {
            let stages: Vec<(u32, f64)> = (0..random.gen_range(1..4))
                .map(|_| (random.gen_range(1..30), random.gen_range(0.0..30.0)))
                .collect();
            let mut job = match random.gen_range(0..4) {
                0 => spark(random.gen_range(1..20), &stages),
                1 => dynamic(random.gen_range(1.0..60.0), &stages),
                2 => tez(Some(5.0), &stages),
                _ => tez(None, &stages),
            };
            job.submission.job_id = format!("job-{number}");
            job
        };
        let jobs: Vec<Job> = (0..8).map(&mut any_job).collect();
        let replay = audited(&Workload::new(&jobs, &cluster(2), seed), &cluster(2), seed);
        assert!(replay.jobs.iter().all(|job| job.fate == Fate::Finished), "seed {seed}");
    }
}
