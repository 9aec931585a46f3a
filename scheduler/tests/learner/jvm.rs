//! How the learner puts a JVM to the sizing pipeline, which has tests of its own.

use yarnwise_domain::{Framework, Outcome, OwnFeatures, Site, StageOutcome, StageRequest, Submission};
use yarnwise_scheduler::{AdviceOptions, Controls, Reason};
use yarnwise_sizing::Sizing;

use crate::harness::{Harness, says, used};

fn mapreduce(memory_mb: u32, heap_mb: u32) -> Harness {
    let mut harness = Harness::with(Sizing { memory_step_mb: Some(128), ..Sizing::default() });
    harness.job.framework = Framework::MapReduce;
    (harness.request().containers.memory_mb, harness.request().containers.heap_mb) =
        (Some(memory_mb), Some(heap_mb));
    harness
}

#[test]
fn the_heap_moves_with_the_container_or_neither_does() {
    let mut harness = mapreduce(4096, 3072);
    let sizes = |harness: &Harness| (harness.advice().memory_mb, harness.advice().jvm.heap_mb.unwrap());
    assert_eq!(sizes(&harness), (4096, 3072));
    harness.run_many(30, 1000.0, 0.0);
    assert_eq!(sizes(&harness), (1152, 945));
    harness.kill(4096);
    assert_eq!(sizes(&harness), (6144, 4608));
}

#[test]
fn work_outside_a_jvm_gets_no_heap_and_falls_at_once() {
    let mut harness = Harness::new();
    harness.run_many(1, 1000.0, 0.0);
    assert!(harness.advice().jvm.heap_mb.is_none() && harness.advice().memory_mb < 2048);
}

#[test]
fn a_heap_with_little_to_spare_for_its_sort_buffer_comes_with_a_young_generation() {
    let mut harness = mapreduce(4800, 4600);
    harness.request().containers.sort_buffer_mb = Some(1200);
    harness.run_many(30, 600.0, 0.0);
    let advice = harness.advice();
    assert_eq!((advice.memory_mb, advice.jvm.heap_mb, advice.jvm.young_mb), (1664, Some(1420), Some(110)));
    assert!(says(&advice, "least_heap"));
}

#[test]
fn an_executor_keeps_its_cores_however_idle_they_are() {
    let mut harness = mapreduce(8192, 7000);
    (harness.job.framework, harness.request().containers.vcores) = (Framework::Spark, Some(8));
    for _ in 0..30 {
        harness.run(StageOutcome { cpu_seconds: Some(1.0), ..used(1000.0) });
    }
    assert_eq!(harness.advice().vcores, 8);
}

#[test]
fn a_threaded_task_gets_no_more_vcores_than_the_cluster_grants() {
    let mut harness = mapreduce(2048, 1600);
    harness.request().containers.vcores = Some(1);
    for _ in 0..10 {
        harness.run(StageOutcome { cpu_seconds: Some(400.0), ..used(1000.0) });
    }
    let vcores = |maximum_vcores| {
        harness.learner.advise_on(&harness.job, Site { maximum_vcores, ..Site::default() }).stages[0].vcores
    };
    assert_eq!([None, Some(2), Some(16)].map(vcores), [4, 2, 6]);
}

#[test]
fn no_jvm_bears_more_than_the_risk_however_large_it_is() {
    let chance = |framework| {
        let mut harness = Harness::at_risk(0.01);
        harness.run_many(100, 100.0, 0.1);
        (harness.job.name, harness.job.framework, harness.request().tasks) =
            ("huge".into(), framework, 100_000);
        harness.run_many(60, 4000.0, 0.2);
        let steps = harness.advice().steps.into_iter();
        steps
            .filter_map(|step| if let Reason::Margin { chance } = step.reason { Some(chance) } else { None })
            .sum::<f64>()
    };
    assert!(chance(Framework::Other) > 0.011 && chance(Framework::MapReduce) < 0.0101);
}

#[test]
fn a_question_without_an_input_is_not_taken_to_have_the_last_runs() {
    for framework in [Framework::MapReduce, Framework::Other] {
        let mut harness = mapreduce(16384, 13000);
        (harness.job.framework, harness.request().containers.heap_mb) = (framework, None);
        for day in 0..49 {
            let (input_bytes, peak_mb) = if day % 7 < 5 { (6 << 30, 9000.0) } else { (1 << 30, 2000.0) };
            harness.request().input_bytes = Some(input_bytes);
            harness.finish(Outcome { stages: vec![used(peak_mb)], ..Outcome::default() });
        }
        let target_mb = |input_bytes| {
            let stages = vec![StageRequest { input_bytes, ..StageRequest::default() }];
            let sketch = Submission { name: "nightly".into(), stages, ..Submission::default() };
            let advice =
                harness.learner.advise_sketch(sketch, &Controls::default(), &AdviceOptions::default());
            advice.unwrap().stages[0].target_mb
        };
        assert!(target_mb(None) >= 9000 && target_mb(Some(1 << 30)) < 3000, "{framework:?}");
    }
}

#[test]
fn runs_that_named_no_framework_still_size_the_job_once_it_names_one() {
    let mut harness = Harness::new();
    harness.run_many(1, 5000.0, 0.0);
    harness.run_many(20, 1000.0, 0.0);
    harness.job.framework = Framework::MapReduce;
    assert_eq!(harness.advice().target_mb, 6144);
    harness.run_many(1, 1000.0, 0.0);
    assert_eq!(harness.advice().target_mb, 6144);
}

#[test]
fn a_request_that_stands_is_not_rounded_outside_a_jvm_either() {
    let mut harness = Harness::new();
    harness.request().containers.memory_mb = Some(1000);
    assert_eq!(harness.advice().memory_mb, 1000);
}

#[test]
fn a_request_that_stands_for_an_unusual_run_says_what_is_unusual() {
    let mut harness = Harness::new();
    harness.job.framework = Framework::MapReduce;
    let describe = |harness: &mut Harness, input_gib: u64, days: &str| {
        harness.request().input_bytes = Some(input_gib << 30);
        harness.job.own_features = OwnFeatures::parse([("days", days)]);
    };
    describe(&mut harness, 1, "7");
    for _ in 0..10 {
        harness.finish(Outcome { stages: vec![used(4000.0)], ..Outcome::default() });
    }
    for (input_gib, days, words) in [(4, "7", "has more input"), (1, "60", "a value that no run has had")] {
        describe(&mut harness, input_gib, days);
        let stage = harness.learner.advise(&harness.job).explained().stages.remove(0);
        assert!(stage.target_mb == 8192 && stage.cause().text.contains(words), "{:?}", stage.steps);
    }
}
