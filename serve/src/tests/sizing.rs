//! Tests of sizing on a server: opting in, shadow mode, and merging a stream's reports with a job's history.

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
    let killed =
        Kind::Ended(pb::Ended { container: 7, exit: pb::Exit::OutOfMemory.into(), ..Default::default() });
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

#[test]
fn a_containers_exit_is_judged_by_its_status_and_its_diagnostics() {
    for (exit_status, diagnostics, is_a_kill) in [
        (137, "Container killed on request. Exit code is 137", true),
        (-104, "", true),
        (1, "java.lang.OutOfMemoryError: Java heap space", true),
        (-102, "Container preempted by scheduler. Exit code is 137", false),
        (1, "", false),
    ] {
        let harness = taught("live.queues = ['root']");
        let exit_status = Some(exit_status);
        let diagnostics = diagnostics.to_owned();
        let ended = Kind::Ended(pb::Ended { container: 7, exit_status, diagnostics, ..Default::default() });
        let mut rm = harness.stream("", 1);
        rm.tell(vec![node(0), submitted(1), running(7, 0)]).unwrap();
        assert_eq!(!sizes(&rm.tell(vec![ended]).unwrap()).is_empty(), is_a_kill, "{exit_status:?}");
    }
}

#[test]
fn a_connected_cluster_gives_the_path_of_a_queue_that_a_job_names_by_its_leaf() {
    let harness = taught("live.queues = ['root.prod']");
    let is_live = |queue: &str| {
        let submission =
            Some(pb::Submission { name: "nightly".into(), queue: queue.into(), ..Default::default() });
        let request = pb::AdviseRequest { submission, ..Default::default() };
        harness.wait(harness.grpc().advise(request)).unwrap().get_ref().live
    };
    assert!(!is_live("etl"));
    let queue = |name: &str| pb::Queue { name: name.into(), limit: Some(1.0), ..pb::Queue::default() };
    let queues = ["root.prod.etl", "root.prod.web", "root.test.web"].map(queue).into();
    let config = pb::Config { minimum: size(1024, 1), maximum: size(8192, 4), queues, ..Default::default() };
    let mut rm = harness.stream("", 1);
    rm.tell(vec![Kind::Configured(config.into())]).unwrap();
    assert_eq!(["etl", "web"].map(is_live), [true, false], "two queues are called web");
}

#[test]
fn similar_names_are_suggested_only_to_a_caller_that_may_see_names() {
    let suggestions = |harness: Harness| {
        harness.observe(vec![report(1, 500.0)]).unwrap();
        let submission = Some(pb::Submission { name: "nigthly".into(), ..Default::default() });
        let request = pb::AdviseRequest { submission, suggest_names: true, ..Default::default() };
        harness.wait(harness.grpc().advise(request)).unwrap().get_ref().similar_jobs.len()
    };
    let rights = ["['advise', 'observe']", "['advise', 'observe', 'admin']"];
    assert_eq!(rights.map(|rights| suggestions(Harness::with_token(rights))), [0, 1]);
}

#[test]
fn a_logged_kill_counts_against_a_request_that_the_cluster_rounded_up() {
    let harness = Harness::new("");
    let mut killed = report(1, 500.0);
    killed.submission.as_mut().unwrap().stages[0].memory_mb = Some(4000);
    killed.outcome.as_mut().unwrap().stages[0].killed_at_mb = Some(4000);
    harness.observe(vec![killed]).unwrap();
    assert_eq!(savings(&harness, false).kills_as_requested, 1);
}
