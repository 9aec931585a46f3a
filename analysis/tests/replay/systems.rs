use yarnwise_scheduler::{System, Systems};

use crate::setup::*;

fn changed(mut job: Job, change: impl Fn(&mut StageRequest)) -> Job {
    job.submission.stages.iter_mut().for_each(change);
    job
}

fn gang(submit_s: i64, tasks: u32) -> Job {
    changed(job(submit_s, tasks, 100.0, 2048, 100.0), |stage| stage.is_gang = true)
}

fn durations(replay: &Replay) -> Vec<i64> {
    replay.attempts.iter().map(|attempt| (attempt.end - attempt.start) / 1000).collect()
}

#[test]
fn a_change_of_bitstream_costs_a_reprogramming() {
    let jobs = [(0, "zip"), (100, "zip"), (200, "aes")].map(|(at, bitstream)| {
        changed(job(at, 1, 10.0, 1024, 100.0), |stage| stage.bitstream = bitstream.into())
    });
    let replay = run(&jobs, &cluster_with(1, "fpgas = 1\nreprogram_seconds = 5"), PolicyName::CAPACITY);
    assert_eq!((durations(&replay), replay.usage.reprogrammings), (vec![15, 10, 15], 2));
}

#[test]
fn with_no_fpga_present_the_fpga_system_changes_no_schedule() {
    let cluster = Scenario::SelfLearning.cluster().unwrap();
    let workload = Scenario::Fpga.workload(&cluster, 1);
    let [on, off] = [&[][..], &[System::Fpga]].map(|without| {
        let whatif =
            WhatIf { systems: Systems::without(without), ..WhatIf::new(&workload, &cluster, OPTIONS) };
        whatif.run_one(PolicyName::Learned).unwrap()
    });
    assert!(on == off && on.attempts.len() > 1000);
}

#[test]
fn gangs_granted_singly_can_deadlock_and_hama_runs_them_in_turn() {
    let outcome = |policy, tasks| {
        let replay = run(&[gang(0, tasks), gang(0, tasks)], &cluster(2), policy);
        (
            replay.jobs.iter().filter(|job| job.fate == Fate::Finished).count(),
            (replay.end - replay.start) / 100_000,
        )
    };
    assert_eq!([outcome(PolicyName::FAIR, 8).0, outcome(PolicyName::Learned, 8).0], [1, 2]);
    assert_eq!([outcome(PolicyName::HAMA, 4), outcome(PolicyName::Learned, 4)], [(2, 2), (2, 1)]);
}

#[test]
fn a_gang_moves_at_its_slowest_members_pace() {
    let cluster = cluster_with(1, "[[nodes]]\ncount = 1\nvcores = 4\nmemory_mb = 8192\nspeed = 0.5");
    assert_eq!(durations(&run(&[gang(0, 8)], &cluster, PolicyName::Learned)), [200; 8]);
}

#[test]
fn a_failed_node_breaks_a_gang_which_starts_again_whole() {
    let cluster = cluster_with(2, "[failures]\ncount = 1\nevery_seconds = 20\nrepair_seconds = 1000");
    let replay = run(&[gang(0, 8)], &cluster, PolicyName::Learned);
    let outcomes: Vec<_> = replay.attempts.iter().map(|attempt| attempt.outcome).collect();
    assert_eq!(outcomes, [[AttemptOutcome::Lost; 8], [AttemptOutcome::Finished; 8]].concat());
    assert!(replay.attempts[8].start - replay.attempts[0].end >= 1_000_000);
}

#[test]
fn spare_nodes_stop_when_idle_and_take_their_time_to_boot() {
    let jobs = [job(0, 1, 1.0, 1024, 100.0), job(1000, 8, 500.0, 2048, 2000.0)];
    let replay = run(&jobs, &cluster_with(1, "spare = 1"), PolicyName::Learned);
    let on_spare = replay.attempts.iter().filter(|attempt| attempt.job == 1 && attempt.node == NodeId(1));
    let start = on_spare.map(|attempt| attempt.start).min().unwrap();
    assert!((1_090_000..1_100_000).contains(&start.0), "{start}");
    assert!(replay.usage.node_seconds < 1600.0 + 130.0 + 600.0);
}

#[test]
fn a_tables_elastic_stage_keeps_within_its_containers() {
    let elastic = changed(job(0, 60, 10.0, 1024, 100.0), |stage| stage.max_containers = Some(6));
    for policy in [PolicyName::CAPACITY, PolicyName::Learned] {
        let replay = run(std::slice::from_ref(&elastic), &cluster(4), policy);
        assert_eq!((replay.end - replay.start) / 10_000, 10, "{policy:?}");
    }
}
