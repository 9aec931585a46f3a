use crate::harness::*;

const WHOLE_NODE: u64 = 99;

/// Two nodes of four slots. Application 1 has endless small tasks, which never end together.
fn flooded(said_seconds: f64, true_seconds: i64) -> Cluster {
    let mut cluster = Cluster::new(&[slots(4); 2]);
    cluster.enter(1, timed(1_000_000, slots(1), said_seconds));
    cluster.seconds.insert(1, true_seconds);
    for _ in 0..8 {
        cluster.ask(1, 0, slots(1), &[(Location::Anywhere, 1)]);
        cluster.pass(2);
    }
    cluster.ask(1, 0, slots(1), &[(Location::Anywhere, 1_000_000)]);
    cluster
}

fn with_reservation() -> (Cluster, u32) {
    let mut cluster = flooded(60.0, 60);
    cluster.submit(WHOLE_NODE, job(1, slots(4)));
    cluster.pass(55);
    assert_eq!(cluster.why(WHOLE_NODE), "reserved");
    let on_first = cluster.containers.values().filter(|(placement, _)| placement.node.0 == 0).count();
    (cluster, u32::from(on_first == 4))
}

#[test]
fn a_whole_node_request_among_endless_small_ones_starts_within_three_of_their_times() {
    for said_seconds in [1.0, 20.0, 5000.0] {
        let mut cluster = flooded(said_seconds, 20);
        cluster.submit(WHOLE_NODE, job(1, slots(4)));
        assert!(cluster.wait_for(WHOLE_NODE, 60).is_some(), "{said_seconds}");
    }
}

#[test]
fn backfill_uses_reserved_room_and_is_preempted_if_it_overruns() {
    let start = |backfill_seconds: Option<i64>| {
        let mut cluster = Cluster::new(&[slots(4)]);
        cluster.submit(1, timed(1, slots(1), 100.0));
        cluster.seconds.insert(1, 100);
        cluster.pass(1);
        cluster.submit(2, Submission { priority: Some(1), ..gang(4, slots(1)) });
        cluster.pass(1);
        cluster.submit(3, timed(9, slots(1), 500.0));
        if let Some(seconds) = backfill_seconds {
            cluster.submit(4, timed(3, slots(1), 10.0));
            cluster.seconds.insert(4, seconds);
            assert_eq!(cluster.beat(0), [(4, 0); 3]);
        }
        (cluster.wait_for(2, 200), cluster.told.len(), cluster.why(3))
    };
    let undisturbed = |preemptions| (Some(99), preemptions, "cluster_full".to_owned());
    assert_eq!([None, Some(10), Some(9999)].map(start), [0, 0, 3].map(undisturbed));
}

#[test]
fn a_reservation_moves_when_its_node_is_blacklisted_or_lost() {
    for is_lost in [false, true] {
        let (mut cluster, reserved) = with_reservation();
        if is_lost {
            cluster.remove(reserved);
        } else {
            cluster.send(Event::Blacklisted { app: AppId(WHOLE_NODE), nodes: vec![NodeId(reserved)] });
            assert!(cluster.beat(reserved).contains(&(1, reserved)));
        }
        assert!(cluster.pass(200).contains(&(WHOLE_NODE, 1 - reserved)));
    }
}

#[test]
fn cancelling_a_gang_frees_its_reservation_or_its_unconfirmed_room() {
    let (mut cluster, reserved) = with_reservation();
    cluster.finish(WHOLE_NODE);
    assert!(cluster.beat(reserved).contains(&(1, reserved)));
    cluster.finish(1);
    cluster.submit(2, gang(8, slots(1)));
    assert_eq!(cluster.decide(Event::Heartbeat(NodeId(0))).len(), 1);
    cluster.finish(2);
    assert!(cluster.scheduler.is_idle());
}

#[test]
fn a_job_whose_master_is_in_the_way_may_still_run_its_tasks() {
    let mut cluster = Cluster::new(&[slots(4)]);
    cluster.enter(1, job(1, slots(1)));
    cluster.ask_for_master(1);
    cluster.pass(1);
    cluster.submit(2, Submission { priority: Some(1), ..gang(4, slots(1)) });
    cluster.pass(2);
    assert_eq!(cluster.why(2), "reserved");
    cluster.ask(1, 0, slots(1), &[(Location::Anywhere, 1)]);
    assert_eq!(cluster.beat(0), [(1, 0)]);
}
