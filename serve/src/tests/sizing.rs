//! What a stream and a job's history each know of it.

use super::harness::*;

fn taught(config: &str) -> Harness {
    let harness = Harness::new(config);
    harness.observe((100..130).map(|serial| report(serial, 500.0)).collect()).unwrap();
    harness
}

fn savings(harness: &Harness, is_live: bool) -> crate::Saving {
    harness.jobs_learned();
    let all = harness.client().savings(crate::Grouping::Cluster).unwrap();
    all.into_iter().find(|saving| saving.is_live == is_live).unwrap()
}

#[test]
fn a_real_clusters_jobs_are_sized_only_once_they_opt_in_and_until_the_switch_is_off() {
    let harness = taught("");
    let mut rm = harness.stream("east", 1);
    rm.tell(vec![node(0)]).unwrap();
    let mut is_cut = |app| sizes(&rm.tell(vec![submitted(app)]).unwrap()).iter().any(|&size| size < 4096);
    assert!(!is_cut(1));
    harness.reconfigure("live.queues = ['default']");
    assert!(is_cut(2));
    harness.client().set_sizing(false).unwrap();
    assert!(!is_cut(3));
    harness.client().set_sizing(true).unwrap();
    assert!(is_cut(4));
}

#[test]
fn in_shadow_it_decides_nothing_and_books_what_it_would_have_advised() {
    let harness = taught("shadow = true\nlive.queues = ['root']");
    let total = || savings(&harness, false);
    let before = total();
    let mut rm = harness.stream("", 1);

    let reply = rm.tell(opening()).unwrap();
    // By the time that this job ends, the advice would have held it.
    harness.observe((200..210).map(|serial| report(serial, 3000.0)).collect()).unwrap();
    let between = total();
    harness.observe(vec![report(1, 3000.0)]).unwrap();

    assert!(reply.shadow && reply.decisions.is_empty());
    assert_eq!(harness.jobs_learned(), 41);
    assert!(!before.is_live && before.saved_share() > Some(0.5), "{before:?}");
    assert_eq!((total().stages, total().kills), (between.stages + 1, between.kills + 1));
    harness.reconfigure("");
    assert_eq!(rm.hear().unwrap_err().code(), Code::Unavailable, "so that it connects again, and is served");
}

#[test]
fn history_that_shows_our_size_as_the_request_is_booked_as_live_at_what_the_cluster_granted() {
    let harness = taught("live.queues = ['root']");
    assert_eq!(sizes(&harness.stream("", 1).tell(opening()).unwrap()), [1024]);
    let mut history = report(1, 500.0);
    history.submission.as_mut().unwrap().stages[0].memory_mb = Some(1024);

    harness.observe(vec![history]).unwrap();

    assert!((savings(&harness, true).saved_share().unwrap() - 0.75).abs() < 1e-9);
}

#[test]
fn an_outcome_without_peaks_teaches_time_and_keeps_no_history_out() {
    let harness = Harness::new("");
    let mut rm = harness.stream("", 1);
    let mut finish = |app| {
        let mut outcome = outcome(0.0);
        outcome.stages[0].peak_memory_mb = None;
        rm.tell(vec![submitted(app), Kind::Finished(pb::Finished { app, outcome: Some(outcome) })]).unwrap();
        harness.jobs_learned()
    };
    let quota = || harness.client().quotas().unwrap().pop().unwrap();
    assert_eq!(finish(1), 1);
    assert_eq!((quota().memory_mb, quota().work_seconds.map(f64::round)), (Some(4096), Some(180.0)));
    for app in 1..20 {
        finish(app);
        assert_eq!(harness.observe(vec![report(app, 500.0)]).unwrap().learned, 1);
    }
    assert!(quota().memory_mb < Some(1024));
    assert_eq!((harness.jobs_learned(), quota().runs, savings(&harness, false).stages), (19, 19, 19));
}

#[test]
fn a_job_that_was_cut_still_grows_after_the_off_switch_and_a_replay() {
    let harness = taught("live.queues = ['root']");
    harness.client().set_sizing(false).unwrap();
    let (Kind::Submitted(mut resumed), Kind::Running(mut cut)) = (submitted(1), running(7, 0)) else {
        panic!()
    };
    resumed.resumed = Some(pb::Progress::default());
    cut.placement.as_mut().unwrap().size = size(1024, 1);
    let killed = Kind::Ended(pb::Ended { container: 7, exit: pb::Exit::OutOfMemory.into() });
    let replay = vec![node(0), Kind::Submitted(resumed), Kind::Running(cut), killed];
    assert_eq!(sizes(&harness.stream("", 1).tell(replay).unwrap()), [2048]);
}

#[test]
fn advice_is_live_by_the_queue_of_the_last_run_and_never_without_the_sizing_system() {
    let is_live = |config: &str| {
        let harness = Harness::new(config);
        let mut run = report(1, 500.0);
        run.submission.as_mut().unwrap().queue = "etl".into();
        harness.observe(vec![run]).unwrap();
        let submission = Some(pb::Submission { name: "nightly".into(), ..Default::default() });
        harness
            .wait(harness.grpc().advise(pb::AdviseRequest { submission, ..Default::default() }))
            .unwrap()
            .get_ref()
            .live
    };
    let configs =
        ["live.queues = ['etl']", "live.queues = ['default']", "without = ['sizing']\nlive.queues = ['etl']"];
    assert_eq!(configs.map(is_live), [true, false, false]);
}
