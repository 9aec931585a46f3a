use yarnwise_analysis::Deployment;
use yarnwise_scheduler::{System, Systems};

use crate::setup::*;

fn changed(mut job: Job, change: impl Fn(&mut StageRequest)) -> Job {
    job.submission.stages.iter_mut().for_each(change);
    job
}

fn gang(submit_s: i64, tasks: u32) -> Job {
    changed(job(submit_s, tasks, 100.0, 2048, 100.0), |stage| stage.containers.is_gang = true)
}

fn durations(replay: &Replay) -> Vec<i64> {
    replay.attempts.iter().map(|attempt| (attempt.end - attempt.start) / 1000).collect()
}

#[test]
fn a_change_of_bitstream_costs_a_reprogramming() {
    let jobs = [(0, "zip"), (100, "zip"), (200, "aes")].map(|(at, bitstream)| {
        changed(job(at, 1, 10.0, 1024, 100.0), |stage| stage.containers.bitstream = bitstream.into())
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
        whatif.run(PolicyName::Learned).unwrap()
    });
    assert!(on == off && on.attempts.len() > 1000);
}

#[test]
fn gangs_granted_singly_block_each_other_until_one_gives_up_and_hama_runs_them_in_turn() {
    let hundreds_of_seconds = |policy, tasks| {
        let replay = run(&[gang(0, tasks), gang(0, tasks)], &cluster(2), policy);
        assert!(replay.jobs.iter().all(|job| job.fate == Fate::Finished));
        (replay.end - replay.start) / 100_000
    };
    assert!(hundreds_of_seconds(PolicyName::FAIR, 8) >= 5);
    assert_eq!(
        [(PolicyName::Learned, 8), (PolicyName::HAMA, 4), (PolicyName::Learned, 4)]
            .map(|(policy, tasks)| hundreds_of_seconds(policy, tasks)),
        [2, 2, 1]
    );
}

#[test]
fn rows_run_in_order_unless_one_is_to_run_with_the_previous() {
    for (is_gang, is_with_previous, expected) in
        [(true, false, 200), (true, true, 100), (false, false, 200), (false, true, 100)]
    {
        let mut job = changed(job(0, 2, 100.0, 1024, 100.0), |stage| {
            (stage.containers.is_gang, stage.containers.max_containers) = (is_gang, (!is_gang).then_some(2))
        });
        job.submission.stages.push(StageRequest {
            name: "next".into(),
            is_with_previous,
            ..job.submission.stages[0].clone()
        });
        job.outcome.stages.push(job.outcome.stages[0].clone());
        let replay = run(&[job], &cluster(1), PolicyName::Learned);
        assert_eq!((replay.end - replay.start) / 10_000 * 10, expected);
    }
}

#[test]
fn a_sub_task_that_has_finished_leaves_its_room_to_the_next() {
    let mut job = changed(job(0, 8, 10.0, 1024, 100.0), |stage| stage.containers.max_containers = Some(4));
    job.submission.stages.push(StageRequest {
        name: "next".into(),
        is_with_previous: true,
        ..job.submission.stages[0].clone()
    });
    job.outcome.stages.push(job.outcome.stages[0].clone());
    for policy in [PolicyName::CAPACITY, PolicyName::Learned] {
        assert_eq!(
            run(std::slice::from_ref(&job), &cluster(1), policy).jobs[0].seconds as u32 / 10,
            4,
            "{policy:?}"
        );
    }
}

#[test]
fn tasks_share_the_cores_of_a_node_that_only_memory_fills() {
    assert_eq!(
        durations(&run(&[job(0, 8, 100.5, 1024, 100.0)], &cluster(1), PolicyName::FIFO))
            .iter()
            .map(|seconds| seconds / 10)
            .collect::<Vec<_>>(),
        [20; 8]
    );
}

#[test]
fn on_a_site_that_counts_only_memory_so_does_yarnwise() {
    let mut waits_for_disk = job(0, 8, 100.0, 1024, 100.0);
    waits_for_disk.outcome.stages[0].cpu_seconds = Some(10.0);
    let cluster = cluster(1);
    let workload = Workload::new(&[waits_for_disk], &cluster, 1);
    let waves = |baseline| {
        let whatif = WhatIf { baseline: Some(baseline), ..WhatIf::new(&workload, &cluster, OPTIONS) };
        (whatif.run(PolicyName::Learned).unwrap().jobs[0].seconds / 100.0).round()
    };
    assert_eq!([PolicyName::CAPACITY, PolicyName::CAPACITY_DEFAULT].map(waves), [2.0, 1.0]);
}

#[test]
fn sizing_alone_keeps_the_baselines_scheduler() {
    let mut waits_for_disk = job(0, 8, 100.0, 1024, 100.0);
    waits_for_disk.outcome.stages[0].cpu_seconds = Some(10.0);
    let cluster = cluster(1);
    let workload = Workload::new(&[waits_for_disk], &cluster, 1);
    let plain = WhatIf { deployment: Deployment::Sizing, ..WhatIf::new(&workload, &cluster, OPTIONS) };
    for baseline in [PolicyName::CAPACITY, PolicyName::CAPACITY_DEFAULT, PolicyName::FIFO] {
        let whatif = WhatIf { baseline: Some(baseline), ..plain };
        let seconds = |policy| whatif.run(policy).unwrap().jobs[0].seconds;
        assert_eq!(seconds(PolicyName::Learned), seconds(baseline), "{baseline:?}");
    }
}

#[test]
fn yarnwise_and_the_tuned_baselines_admit_as_many_masters_as_the_logs_show() {
    let masters_at_once = |logged_at_once: usize, policy| {
        let with_master = |number: usize| {
            let mut job = job(0, 1, 100.0, 1024, 100.0);
            job.submission.job_id = format!("job_{number}");
            job.master_memory_mb = Some(1024);
            let start = job.submission.submit_time.plus_seconds(110.0 * (number / logged_at_once) as f64);
            job.outcome.start_time = Some(start);
            job.outcome.finish_time = Some(start.plus_seconds(105.0));
            job
        };
        let jobs: Vec<_> = (0..12).map(with_master).collect();
        let mut cluster = cluster(5);
        cluster.infer_master_share(&jobs);
        run(&jobs, &cluster, policy).jobs.iter().filter(|job| job.seconds < 150.0).count()
    };
    for policy in [PolicyName::CAPACITY, PolicyName::FAIR, PolicyName::Learned] {
        assert_eq!([1, 5, 12].map(|logged| masters_at_once(logged, policy)), [3, 5, 6], "{policy:?}");
    }
}

#[test]
fn advice_that_would_make_a_gang_impossible_yields_to_the_request() {
    let mut jobs = [job(0, 1, 10.0, 8192, 7000.0), gang(3600, 4)];
    jobs.iter_mut().for_each(|job| job.submission.name = "nightly ranks".into());
    assert_eq!(run(&jobs, &cluster(1), PolicyName::Learned).jobs[1].fate, Fate::Finished);
}

#[test]
fn a_queues_limit_covers_fpgas_and_leaves_it_at_least_one() {
    let jobs = [changed(job(0, 2, 10.0, 256, 100.0), |stage| stage.containers.fpgas = Some(1))];
    let cluster = cluster_with(2, "fpgas = 1\n[[queues]]\nname = \"default\"\nlimit = 0.3");
    for policy in [PolicyName::CAPACITY, PolicyName::Learned] {
        assert_eq!(run(&jobs, &cluster, policy).jobs[0].seconds as u32 / 10, 2, "{policy:?}");
    }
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
    let elastic = changed(job(0, 60, 10.0, 1024, 100.0), |stage| stage.containers.max_containers = Some(6));
    for policy in [PolicyName::CAPACITY, PolicyName::Learned] {
        let replay = run(std::slice::from_ref(&elastic), &cluster(4), policy);
        assert_eq!((replay.end - replay.start) / 10_000, 10, "{policy:?}");
    }
}

#[test]
fn after_a_kill_a_gang_grows_only_as_far_as_it_still_fits() {
    let hungry = changed(job(0, 3, 10.0, 2048, 2400.0), |stage| stage.containers.is_gang = true);
    let replay = run(&[hungry], &cluster(1), PolicyName::Learned);
    assert_eq!((&replay.jobs[0].fate, replay.attempts[3].size.memory_mb()), (&Fate::Finished, 2560));
}
