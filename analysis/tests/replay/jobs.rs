use yarnwise_domain::ContainerGroup;
use yarnwise_sizing::Sizing;

use crate::setup::*;

fn sizes_and_outcomes(replay: &Replay) -> Vec<(u64, AttemptOutcome)> {
    replay.attempts.iter().map(|attempt| (attempt.size.memory_mb(), attempt.outcome)).collect()
}

#[test]
fn a_tables_task_starts_at_a_heartbeat_in_a_rounded_container_and_takes_its_time() {
    let attempt = run(&[job(0, 1, 12.345, 1000, 900.0)], &cluster(1), PolicyName::FAIR).attempts[0];
    assert!(attempt.start < Timestamp(1000));
    assert_eq!((attempt.end - attempt.start, attempt.size), (12_345, Resources::new(1024, 1)));
}

#[test]
fn a_killed_table_task_is_retried_larger() {
    use AttemptOutcome::*;
    for policy in PolicyName::ALL.into_iter().filter(|&policy| policy != PolicyName::Oracle) {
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
    job.submission.stages.push(StageRequest {
        containers: ContainerGroup { memory_mb: Some(1024), ..ContainerGroup::default() },
        ..StageRequest::named("reduce", 1)
    });
    job.outcome.stages.push(StageOutcome { peak_memory_mb: Some(1500.0), ..job.outcome.stages[0].clone() });
    let replay = run(&[job], &cluster(1), PolicyName::CAPACITY);
    let expected =
        [&[(512, Lost)][..], &[(1024, OutOfMemory); 4], &[(512, Finished), (2048, Finished)]].concat();
    assert_eq!(sizes_and_outcomes(&replay), expected);
    assert_eq!((&replay.jobs[0].fate, replay.jobs[0].work.tasks), (&Fate::Finished, 2));
}

#[test]
fn impossible_jobs_end_with_their_reason_and_hold_nobody_up() {
    let jobs = [job(0, 1, 5.0, 9000, 100.0), job(1, 1, 5.0, 1024, 9000.0), job(2, 1, 5.0, 1024, 100.0)];
    let fates: Vec<Fate> =
        run(&jobs, &cluster(1), PolicyName::FIFO).jobs.iter().map(|job| job.fate.clone()).collect();
    assert!(
        matches!(&fates[..], [Fate::Refused(reason), Fate::OutOfMemory, Fate::Finished] if reason.code == "over_maximum"),
        "{fates:?}"
    );
}

#[test]
fn masters_deadlock_fifo_but_not_the_policies_that_limit_them() {
    let jobs = vec![Job { master_memory_mb: Some(2048), ..job(0, 1, 5.0, 1024, 100.0) }; 4];
    let stalled =
        |policy| run(&jobs, &cluster(1), policy).jobs.iter().filter(|job| job.fate == Fate::Stalled).count();
    assert_eq!(PolicyName::ALL.map(stalled), [1, 0, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn the_learned_policy_never_goes_above_the_users_cap() {
    let (cluster, sizing) = (cluster(1), Sizing { maximum_mb: Some(2048), ..Sizing::default() });
    let workload = Workload::new(&[job(0, 1, 60.0, 1024, 3000.0)], &cluster, 1);
    let whatif = WhatIf { sizing, ..WhatIf::new(&workload, &cluster, OPTIONS) };
    let replay = whatif.run(PolicyName::Learned).unwrap();
    assert_eq!((replay.attempts.len(), &replay.jobs[0].fate), (2, &Fate::OutOfMemory));
}

#[test]
fn every_policy_gets_the_same_request_where_the_logs_have_none() {
    let mut job = job(0, 1, 1e9, 0, 3000.0);
    job.submission.stages[0].containers.memory_mb = None;
    for policy in PolicyName::ALL.into_iter().filter(|&policy| policy != PolicyName::Oracle) {
        assert_eq!(
            sizes_and_outcomes(&run(std::slice::from_ref(&job), &cluster(1), policy)),
            [(4096, AttemptOutcome::Finished)]
        );
    }
}

#[test]
fn the_oracle_sizes_a_job_right_the_first_time() {
    let replay = run(&[job(0, 1, 60.0, 1024, 3000.0)], &cluster(1), PolicyName::Oracle);
    assert_eq!(sizes_and_outcomes(&replay), [(3072, AttemptOutcome::Finished)]);
}

#[test]
fn reduces_start_while_maps_run_and_finish_only_after_them() {
    let mut job = Job { master_memory_mb: Some(512), ..job(0, 30, 10.0, 512, 100.0) };
    job.submission.stages.push(StageRequest::named("reduce", 2));
    job.outcome.stages.push(job.outcome.stages[0].clone());
    let replay = run(&[job], &cluster(2), PolicyName::CAPACITY);
    let of_stage = |stage| replay.attempts.iter().filter(move |attempt| attempt.stage == stage);
    let (first_map_end, last_map_end) =
        (of_stage(0).map(|map| map.end).min().unwrap(), of_stage(0).map(|map| map.end).max().unwrap());
    for reduce in of_stage(1) {
        assert!(
            (first_map_end..last_map_end).contains(&reduce.start) && reduce.end == last_map_end + 10_000,
            "{reduce:?}"
        );
    }
}
