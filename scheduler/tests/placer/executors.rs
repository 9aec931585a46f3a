//! Spark's executors, each of which adds less than the one before.

use yarnwise_scheduler::Learner;

use crate::harness::*;

fn spark(name: &str, executors: u32) -> Submission {
    let stage = StageRequest { name: "executor".into(), ..stage(executors, slots(1)) };
    Submission {
        name: name.into(),
        framework: Framework::Spark,
        stages: vec![stage],
        ..Submission::default()
    }
}

/// Both jobs have run for 100 s on 20 executors. Those of `wide` were always busy, and those of `narrow` for a fifth.
fn taught() -> Learner {
    let mut learner = Learner::default();
    for (run, (name, busy_seconds)) in [("wide", 100.0), ("narrow", 20.0)].repeat(4).into_iter().enumerate() {
        let result = StageOutcome {
            task_seconds: Some(100.0),
            busy_seconds: Some(busy_seconds),
            ..StageOutcome::default()
        };
        let outcome =
            Outcome { finish_time: Some(Timestamp(100_000)), stages: vec![result], ..Outcome::default() };
        learner.learn_outcome(&Submission { job_id: format!("run-{run}"), ..spark(name, 20) }, &outcome);
    }
    learner
}

/// For the last hour, two jobs have waited on it. It is empty now.
fn lately_crowded() -> Cluster {
    let mut cluster = Cluster::with(taught(), config(), &[slots(40)]);
    for app in [1, 2] {
        cluster.submit(app, job(100, slots(1)));
    }
    cluster.pass(1);
    cluster.now = cluster.now + 3_600_000;
    for app in [1, 2] {
        cluster.finish(app);
    }
    cluster
}

fn executors_given(mut cluster: Cluster, job: Submission) -> (usize, String) {
    cluster.submit(3, job);
    cluster.pass(1);
    (cluster.held_by(3).len(), cluster.why(3))
}

#[test]
fn where_room_has_been_scarce_a_job_that_scales_badly_is_kept_narrow() {
    let (narrow, why) = executors_given(lately_crowded(), spark("narrow", 30));
    // At about 20 executors one more saves 400 / 20² = 1 s, and 80 wasted seconds cost about as much.
    assert!((17..24).contains(&narrow), "{narrow}");
    assert_eq!(why, "diminishing_returns");
    assert_eq!(executors_given(lately_crowded(), spark("wide", 30)).0, 30);
}

#[test]
fn no_job_is_kept_narrow_on_a_roomy_cluster_or_against_its_priority() {
    let roomy = Cluster::with(taught(), config(), &[slots(40)]);
    assert_eq!(executors_given(roomy, spark("narrow", 30)).0, 30);
    let urgent = Submission { priority: Some(1), ..spark("narrow", 30) };
    assert_eq!(executors_given(lately_crowded(), urgent).0, 30);
}

#[test]
fn jobs_of_unknown_length_share_the_executors() {
    let mut cluster = Cluster::new(&[slots(20)]);
    cluster.submit(1, spark("first", 20));
    cluster.submit(2, spark("second", 20));
    cluster.pass(1);
    assert_eq!([1, 2].map(|app| cluster.held_by(app).len()), [10, 10]);
}

#[test]
fn a_known_job_goes_ahead_only_while_an_executor_does_more_for_it() {
    let mut cluster = Cluster::with(taught(), config(), &[slots(20)]);
    cluster.submit(1, spark("wide", 20));
    cluster.submit(2, spark("narrow", 20));
    let placed = cluster.pass(1);
    assert_eq!(placed[0].0, 2);
    assert!((1..10).contains(&cluster.held_by(2).len()), "{placed:?}");
}
