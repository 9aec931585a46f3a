//! Which runs count as the same job.

use yarnwise_domain::digest;
use yarnwise_features::NormalisedJob;
use yarnwise_scheduler::{Controls, Pin};

use crate::harness::{Harness, says, used};

fn next_run_under_a_random_name(harness: &mut Harness) {
    harness.job.submit_time = harness.job.submit_time.plus_seconds(86_400.0);
    let random = digest([harness.job.submit_time.0.to_le_bytes()]).to_le_bytes();
    let suffix: String =
        random[..5].iter().map(|&byte| char::from(b"bcdfghjklmnpqrstvwxz"[usize::from(byte) % 20])).collect();
    harness.job.name = format!("orders-{suffix}");
}

#[test]
fn runs_from_before_a_name_was_seen_to_vary_join_their_job_and_a_pin_still_finds_one() {
    let mut harness = Harness::new();
    for _ in 0..12 {
        next_run_under_a_random_name(&mut harness);
        harness.run(used(1000.0));
    }
    next_run_under_a_random_name(&mut harness);
    let mut advice = harness.learner.advise(&harness.job);
    assert_eq!((advice.runs, harness.learner.signature_count()), (12, 1));

    let pin = Pin { stage: None, memory_mb: 3000, vcores: None };
    let pins = [(NormalisedJob::new(&harness.job).signature.unwrap(), vec![pin])].into_iter().collect();
    Controls { pins, ..Controls::default() }.apply(&harness.job, &mut advice);
    assert_eq!(advice.stages[0].memory_mb, 3000);
}

#[test]
fn a_raised_request_is_believed_until_it_has_run() {
    let mut harness = Harness::new();
    harness.run_many(40, 3000.0, 0.01);
    harness.request().containers.memory_mb = Some(50_000);
    assert!(harness.advice().memory_mb == 50_000 && says(&harness.advice(), "request_raised"));
    harness.run_many(3, 3000.0, 0.01);
    assert!(harness.advice().memory_mb < 4000);
}

#[test]
fn jobs_under_one_name_are_told_apart_by_their_requests_or_their_tasks() {
    let by_request = |harness: &mut Harness, is_large| {
        harness.request().containers.memory_mb = Some(if is_large { 8192 } else { 2048 });
    };
    let by_task = |harness: &mut Harness, is_large| {
        harness.job.workflow_task = if is_large { "airflow:sales.join" } else { "airflow:sales.copy" }.into();
    };
    for switch_to in [by_request, by_task] {
        let mut harness = Harness::new();
        for round in 0..8 {
            switch_to(&mut harness, false);
            harness.run_many(10, 500.0, 0.0);
            assert!(harness.advice().memory_mb <= 640, "in round {round}");
            switch_to(&mut harness, true);
            assert_eq!(harness.run_many(1, 7000.0, 0.0), 0, "in round {round}");
        }
    }
}
