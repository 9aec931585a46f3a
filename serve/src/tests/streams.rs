//! Tests of the `Schedule` stream: validation, fencing, limits and back pressure.

use super::harness::*;

#[test]
fn a_bad_event_gets_its_status_teaches_nothing_and_harms_no_other_stream() {
    let node_of = |node: pb::Node| Kind::NodeAdded(pb::Node { id: 5, ..node });
    let ordinary = pb::Node { capacity: size(1024, 1), ..Default::default() };
    let malformed = [
        node_of(pb::Node { speed: Some(f64::NAN), ..ordinary.clone() }),
        node_of(pb::Node { speed: Some(-1.0), ..ordinary.clone() }),
        node_of(pb::Node { capacity: size(u64::MAX, 1), ..ordinary.clone() }),
        node_of(pb::Node::default()),
        Kind::Asked(ask(1, u32::MAX)),
        Kind::Asked(pb::Ask { size: size(0, 0), ..ask(1, 1) }),
        Kind::Asked(pb::Ask { widest: 9, ..ask(1, 1) }),
        Kind::Submitted(Box::default()),
        Kind::Loaded(pb::Load { app: 1, arrivals_per_s: Some(f64::INFINITY), ..Default::default() }),
        finished(1, f64::NAN),
        finished(1, -1.0),
        finished(1, 1e300),
    ];
    let contradictory = [
        Kind::Heartbeat(77),
        Kind::Asked(ask(77, 1)),
        Kind::Asked(pb::Ask { stage: Some(9), ..ask(1, 1) }),
        Kind::Confirmed(pb::Confirmed { group: 77, containers: vec![1] }),
        Kind::Rejected(77),
        running(1, 77),
        submitted(1),
    ];
    let harness = Harness::new("");
    let mut other = harness.stream("other", 1);
    other.tell(vec![node(0)]).unwrap();
    let malformed = malformed.into_iter().map(|event| (event, Code::InvalidArgument));
    for (event, code) in malformed.chain(contradictory.map(|event| (event, Code::FailedPrecondition))) {
        let mut rm = harness.stream("east", 1);
        rm.tell([opening(), vec![submitted(2)]].concat()).unwrap();
        let refusal = rm.tell(vec![finished(2, 500.0), event.clone()]).expect_err(&format!("{event:?}"));
        assert!(refusal.code() == code && refusal.message().contains("events[1]"), "{event:?}: {refusal}");
    }
    assert_eq!(harness.jobs_learned(), 0);
    assert_eq!(placements(&other.tell(opening()).unwrap()).len(), 2);
    other.tell(vec![finished(1, 500.0)]).unwrap();
    assert_eq!(harness.jobs_learned(), 1);
}

#[test]
fn requests_must_come_in_order_after_one_hello_at_a_plausible_time() {
    let harness = Harness::new("");
    let second = |change: fn(&mut pb::ScheduleRequest)| {
        let mut rm = harness.stream("", 1);
        rm.tell(opening()).unwrap();
        let mut request = rm.request(vec![]);
        change(&mut request);
        rm.send(request).unwrap_err().code()
    };
    assert_eq!(second(|request| request.sequence = 1), Code::FailedPrecondition);
    assert_eq!(second(|request| request.sequence = 3), Code::FailedPrecondition);
    assert_eq!(second(|request| request.time_ms = Some(i64::MIN)), Code::InvalidArgument);
    assert_eq!(second(|request| request.time_ms = None), Code::InvalidArgument);
    assert_eq!(second(|request| request.hello = Some(pb::Hello::default())), Code::InvalidArgument);
    assert_eq!(second(|request| request.events.push(pb::Event::default())), Code::InvalidArgument);
    let mut rude = harness.stream("", 1);
    rude.hello = None;
    assert_eq!(rude.tell(opening()).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn a_new_resource_manager_fences_the_old_and_its_containers_carry_over() {
    let harness = Harness::new("");
    let mut old = harness.stream("east", 1);
    assert_eq!(placements(&old.tell(opening()).unwrap()).len(), 2);

    let mut new = harness.stream("east", 2);
    let replay = vec![node(0), submitted(1), running(10, 0), running(11, 0), Kind::Asked(ask(1, 1))];
    assert_eq!(placements(&new.tell([replay, vec![Kind::Heartbeat(0)]].concat()).unwrap()), []);

    assert_eq!(old.hear().unwrap_err().code(), Code::Aborted);
    let ended =
        Kind::Ended(pb::Ended { container: 10, exit: pb::Exit::Finished.into(), ..Default::default() });
    assert_eq!(placements(&new.tell(vec![ended, Kind::Heartbeat(0)]).unwrap()).len(), 1);
    drop(new);
    assert_eq!(harness.stream("east", 1).tell(opening()).unwrap_err().code(), Code::Aborted);
}

#[test]
fn a_stream_that_opens_badly_fences_nobody() {
    let harness = Harness::new("");
    let mut active = harness.stream("east", 1);
    active.tell(vec![node(0)]).unwrap();
    harness.stream("east", 9).tell(vec![Kind::Heartbeat(77)]).unwrap_err();
    assert_eq!(placements(&active.tell(opening()).unwrap()).len(), 2);
}

#[test]
fn each_limit_refuses_by_name_only_what_is_beyond_it() {
    let harness = Harness::new("[limits]\nstreams = 1\nnodes = 2\napplications = 2\ncontainers = 2");
    let full = vec![node(0), node(1), submitted(1), submitted(2), running(1, 0), running(2, 0)];
    let assert_refused = |status: Status, key: &str| {
        assert!(status.code() == Code::ResourceExhausted && status.message().contains(key), "{status}");
    };
    for (key, event) in [("nodes", node(2)), ("applications", submitted(3)), ("containers", running(3, 1))] {
        let mut rm = harness.stream("east", 1);
        rm.tell(full.clone()).unwrap();
        assert_refused(harness.stream("west", 1).tell(vec![]).unwrap_err(), "streams");
        assert_refused(rm.tell(vec![event]).unwrap_err(), key);
    }
    let oversized = Kind::Blacklisted(pb::Blacklist { app: 1, nodes: vec![u32::MAX; 1 << 20] });
    assert_eq!(harness.stream("west", 1).tell(vec![oversized]).unwrap_err().code(), Code::OutOfRange);
}

#[test]
fn a_stream_that_never_reads_is_held_back_and_harms_no_other() {
    let harness = Harness::new("live.queues = ['root']");
    let mut deaf = harness.stream("deaf", 1);
    let stage = |index| pb::StageRequest { name: format!("stage {index}"), ..Default::default() };
    let mut is_held_back = |app| {
        let submission = Some(pb::Submission { stages: (0..500).map(stage).collect(), ..submission(app) });
        let submitted = Kind::Submitted(Box::new(pb::Submitted { app, submission, resumed: None }));
        let request = deaf.request(vec![submitted, Kind::Finished(pb::Finished { app, outcome: None })]);
        let patience = std::time::Duration::from_secs(1);
        harness.wait(deaf.requests.send_timeout(request, patience)).is_err()
    };
    assert!((1..10_000).any(&mut is_held_back), "the server took every request, and so piles up replies");

    assert_eq!(placements(&harness.stream("east", 1).tell(opening()).unwrap()).len(), 2);
    assert_eq!(harness.observe(vec![report(1, 500.0)]).unwrap().learned, 1);
}

#[test]
fn heartbeats_are_answered_while_the_disk_is_stuck() {
    let harness = Harness::new("limits.waiting_outcomes = 1");
    let (release, stuck) = std::sync::mpsc::sync_channel(0);
    drop(harness.server.hub.writer.run(move |_| Ok(stuck.iter().count())));
    release.send(()).unwrap();
    let mut rm = harness.stream("east", 1);
    rm.tell(vec![submitted(7), submitted(8), finished(7, 500.0), finished(8, 500.0)]).unwrap();
    let mut grpc = harness.grpc();
    let reports = vec![report(9, 500.0)];
    let waiting = harness
        .runtime
        .spawn(async move { grpc.observe(pb::ObserveRequest { reports, ..Default::default() }).await });
    eventually(|| harness.server.hub.writer.waiting() == 2);

    assert_eq!(placements(&rm.tell(opening()).unwrap()).len(), 2);
    assert_eq!(harness.observe(vec![report(10, 500.0)]).unwrap_err().code(), Code::ResourceExhausted);

    drop(release);
    assert_eq!(harness.wait(waiting).unwrap().unwrap().into_inner().learned, 1);
    assert_eq!(harness.jobs_learned(), 2);
    assert!(harness.get("/metrics").contains("yarnwise_outcomes_lost_total 1\n"));
}

#[test]
fn idle_connections_cannot_lock_a_resource_manager_out() {
    let harness = Harness::new("limits.connections = 3");
    let mut early = harness.stream("east", 1);
    early.tell(vec![]).unwrap();
    let _idlers: Vec<_> = (0..10).map(|_| harness.socket()).collect();
    assert_eq!(placements(&harness.stream("west", 1).tell(opening()).unwrap()).len(), 2);
    assert_eq!(placements(&early.tell(opening()).unwrap()).len(), 2);
}

#[test]
fn a_stream_that_says_hello_after_its_right_was_withdrawn_is_refused() {
    let harness = Harness::with_token("['schedule', 'admin']");
    let mut late = harness.stream("east", 1);
    harness.reconfigure(&token_client("['admin']"));
    assert_eq!(late.tell(opening()).unwrap_err().code(), Code::Unavailable);
}

#[test]
fn an_autoscaler_and_a_writer_are_told_host_names() {
    let harness = Harness::new("");
    let host = |id: u32, spare| {
        let capacity = Some(pb::Resources { memory_mb: 8192, vcores: 2, fpgas: (id == 0).into() });
        Kind::NodeAdded(pb::Node { id, capacity, spare, host: format!("worker{id}"), ..Default::default() })
    };
    let (minimum, maximum) = (size(1024, 1), size(8192, 2));
    let config =
        pb::Config { minimum, maximum, spare_nodes: 1, spare_capacity: maximum, ..Default::default() };
    let mut rm = harness.stream("", 1);
    rm.tell(vec![Kind::Configured(Box::new(config)), host(0, false), host(1, true)]).unwrap();
    let scaling = || {
        let cluster = harness.client().status().unwrap().clusters.remove(0);
        (cluster.wanted_nodes, cluster.drain_candidates)
    };
    assert_eq!(scaling(), (2, vec![]));

    let idle_for_long = pb::ScheduleRequest { time_ms: Some(NOW + 600_000), ..rm.request(vec![]) };
    rm.send(idle_for_long).unwrap();

    assert_eq!(scaling(), (1, vec!["worker1".to_owned()]));
    rm.tell(vec![Kind::NodeRemoved(1)]).unwrap();
    assert_eq!(scaling(), (1, vec![]));
    let request = pb::PlaceBlocksRequest { bitstream: "zip".into(), blocks: 1, ..Default::default() };
    assert_eq!(
        harness.wait(harness.grpc().place_blocks(request)).unwrap().get_ref().blocks[0].hosts,
        ["worker0"]
    );
}

#[test]
fn partitions_are_scheduled_apart_and_a_job_in_two_counts_once() {
    let harness = Harness::new("");
    let mut streams = ["", "gpu"].map(|partition| {
        let mut rm = harness.stream("east", 1);
        rm.hello.as_mut().unwrap().partition = partition.into();
        assert_eq!(placements(&rm.tell(opening()).unwrap()).len(), 2);
        rm
    });
    for rm in &mut streams {
        rm.tell(vec![finished(1, 500.0)]).unwrap();
    }
    assert_eq!(harness.jobs_learned(), 1);
    let clusters = harness.client().status().unwrap().clusters;
    assert_eq!(
        clusters.iter().map(|cluster| cluster.name.as_str()).collect::<Vec<_>>(),
        ["east", "east/gpu"]
    );
}

#[test]
fn requests_ahead_of_a_bad_one_are_answered_though_they_arrive_together() {
    let harness = Harness::new("");
    let mut rm = harness.stream("", 1);
    for events in [opening(), vec![], vec![Kind::Submitted(Box::default())], vec![]] {
        let request = rm.request(events);
        rm.requests.try_send(request).unwrap();
    }
    assert_eq!([rm.hear().unwrap().sequence, rm.hear().unwrap().sequence], [1, 2]);
    assert_eq!(rm.hear().unwrap_err().code(), Code::InvalidArgument);
}
