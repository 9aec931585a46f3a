use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use yarnwise_analysis::{Metrics, PolicyName, WhatIf};
use yarnwise_datasets::sample;
use yarnwise_domain::{
    Decision, Event, Job, Policy, PolicyError, Resources, StageOutcome, StageRequest, Timestamp,
};
use yarnwise_rm::{AttemptOutcome, Cluster, Fate, Replay, ReplayOptions, Workload, replay};
use yarnwise_scheduler::{Learner, Scheduler, Sizing};

const OPTIONS: ReplayOptions = ReplayOptions { seed: 1, keeps_attempts: true };
const NODE: Resources = Resources::new(8192, 4);

fn cluster(nodes: u32) -> Cluster {
    Cluster::parse(&format!(
        "minimum_allocation_mb = 256\n[[nodes]]\ncount = {nodes}\nvcores = 4\nmemory_mb = 8192"
    ))
    .unwrap()
}

fn job(submit_s: i64, tasks: u32, seconds: f64, requested_mb: u32, peak_mb: f64) -> Job {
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

fn run(jobs: &[Job], cluster: &Cluster, policy: PolicyName) -> Replay {
    let workload = Workload::new(jobs, cluster, 1);
    WhatIf { workload: &workload, cluster, model: None, sizing: Default::default(), options: OPTIONS }
        .run(&[policy])
        .unwrap()
        .remove(0)
}

fn sizes_and_outcomes(replay: &Replay) -> Vec<(u64, AttemptOutcome)> {
    replay.attempts.iter().map(|attempt| (attempt.size.memory_mb(), attempt.outcome)).collect()
}

#[test]
fn a_tables_task_starts_at_a_heartbeat_in_a_rounded_container_and_takes_its_time() {
    let attempt = run(&[job(0, 1, 12.345, 1000, 900.0)], &cluster(1), PolicyName::Fair).attempts[0];
    assert!(attempt.start < Timestamp(1000));
    assert_eq!((attempt.end - attempt.start, attempt.size), (12_345, Resources::new(1024, 1)));
}

#[test]
fn a_killed_table_task_is_retried_larger() {
    use AttemptOutcome::*;
    for policy in PolicyName::ALL {
        let replay = run(&[job(0, 1, 60.0, 1024, 3000.0)], &cluster(1), policy);
        assert_eq!(
            sizes_and_outcomes(&replay),
            [(1024, OutOfMemory), (2048, OutOfMemory), (4096, Finished)],
            "{policy:?}"
        );
    }
}

#[test]
fn a_mapreduce_job_fails_after_four_attempts_and_loses_its_finished_work() {
    use AttemptOutcome::*;
    let mut job = Job { master_memory_mb: Some(1536), ..job(0, 1, 10.0, 512, 500.0) };
    job.submission.stages.push(StageRequest { memory_mb: Some(1024), ..StageRequest::named("reduce", 1) });
    job.outcome.stages.push(StageOutcome { peak_memory_mb: Some(1500.0), ..job.outcome.stages[0].clone() });
    let replay = run(&[job], &cluster(1), PolicyName::Capacity);
    let expected =
        [&[(512, Lost)][..], &[(1024, OutOfMemory); 4], &[(512, Finished), (2048, Finished)]].concat();
    assert_eq!(sizes_and_outcomes(&replay), expected);
    assert_eq!((replay.jobs[0].fate, replay.usage.tasks), (Fate::Finished, 2));
}

#[test]
fn impossible_jobs_end_with_their_reason_and_hold_nobody_up() {
    let jobs = [job(0, 1, 5.0, 9000, 100.0), job(1, 1, 5.0, 1024, 9000.0), job(2, 1, 5.0, 1024, 100.0)];
    let fates: Vec<Fate> =
        run(&jobs, &cluster(1), PolicyName::Fifo).jobs.iter().map(|job| job.fate).collect();
    assert_eq!(fates, [Fate::Refused, Fate::OutOfMemory, Fate::Finished]);
}

#[test]
fn masters_deadlock_fifo_but_not_the_policies_that_limit_them() {
    let jobs = vec![Job { master_memory_mb: Some(2048), ..job(0, 1, 5.0, 1024, 100.0) }; 4];
    let stalled =
        |policy| run(&jobs, &cluster(1), policy).jobs.iter().filter(|job| job.fate == Fate::Stalled).count();
    assert_eq!(PolicyName::ALL.map(stalled), [1, 0, 0, 0]);
}

#[test]
fn the_sample_loads_its_cluster_as_stated() {
    let (jobs, cluster) = (sample::jobs(1, 1500), Cluster::parse(sample::CLUSTER).unwrap());
    let metrics =
        Metrics::of(&run(&jobs, &cluster, PolicyName::Fair), &Workload::new(&jobs, &cluster, 1), &cluster);
    assert!((0.83..0.95).contains(&metrics.memory_held.unwrap()), "{metrics:?}");
}

struct Audited(Scheduler<Learner>);

impl Policy for Audited {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            assert!(!matches!(event, Event::Rejected(_)), "the stub and the scheduler disagree");
            self.0.decide(now, std::slice::from_ref(event), decisions)?;
            self.0.audit().unwrap();
        }
        Ok(())
    }
}

fn any_job() -> impl Strategy<Value = Job> {
    (0..120_i64, 1..12_u32, 0.0..40.0, 200..5000_u32, 100.0..5000.0, any::<bool>()).prop_map(
        |(at, tasks, seconds, asked, peak, has_master)| Job {
            master_memory_mb: has_master.then_some(512),
            ..job(at, tasks, seconds, asked, peak)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_task_finishes_once_and_no_node_is_overfull(mut jobs in prop::collection::vec(any_job(), 1..10), seed in 0..100_u64) {
        jobs.extend(sample::jobs(seed, 3));
        let cluster = cluster(6);
        let workload = Workload::new(&jobs, &cluster, 1);
        let audited = replay(&workload, &cluster, &mut Audited(Scheduler::new(Learner::default())), OPTIONS).unwrap();
        let tasks: u32 = jobs.iter().flat_map(|job| &job.submission.stages).map(|stage| stage.tasks).sum();
        for replay in PolicyName::ALL.map(|policy| run(&jobs, &cluster, policy)).iter().chain([&audited]) {
            let mut finishes = BTreeMap::new();
            for attempt in replay.attempts.iter().filter(|attempt| attempt.outcome == AttemptOutcome::Finished) {
                *finishes.entry((attempt.job, attempt.stage, attempt.task)).or_insert(0) += 1;
            }
            prop_assert!(finishes.len() == tasks as usize && finishes.values().all(|&count| count == 1));
            for attempt in &replay.attempts {
                let alongside = replay.attempts.iter().filter(|other| other.node == attempt.node && (other.start..other.end).contains(&attempt.start));
                prop_assert!(alongside.map(|other| other.size).sum::<Resources>().fits_in(NODE));
            }
        }
    }
}

#[test]
fn the_learned_policy_never_goes_above_the_users_cap() {
    let (cluster, sizing) = (cluster(1), Sizing { maximum_mb: Some(2048), ..Sizing::default() });
    let workload = Workload::new(&[job(0, 1, 60.0, 1024, 3000.0)], &cluster, 1);
    let whatif = WhatIf { workload: &workload, cluster: &cluster, model: None, sizing, options: OPTIONS };
    let replay = whatif.run(&[PolicyName::Learned]).unwrap().remove(0);
    assert_eq!((replay.attempts.len(), replay.jobs[0].fate), (2, Fate::OutOfMemory));
}

#[test]
fn every_policy_gets_the_same_request_where_the_logs_have_none() {
    let mut job = job(0, 1, 1e9, 0, 3000.0);
    job.submission.stages[0].memory_mb = None;
    for policy in PolicyName::ALL {
        assert_eq!(
            sizes_and_outcomes(&run(std::slice::from_ref(&job), &cluster(1), policy)),
            [(4096, AttemptOutcome::Finished)]
        );
    }
}
