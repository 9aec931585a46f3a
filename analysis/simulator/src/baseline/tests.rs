//! Checks that each baseline follows the rules of the YARN scheduler that it models.

use std::sync::Arc;

use yarnwise_domain::{Location, NodeInfo, QueueRules, RackId, Role, StageRequest, Submission};

use super::*;

/// Returns a scheduler with four nodes of four slots each, on one rack.
fn cluster(kind: BaselineKind) -> BaselineScheduler {
    let mut baseline = BaselineScheduler::new(kind);
    for id in 0..4 {
        send(
            &mut baseline,
            Event::NodeAdded(NodeInfo::ordinary(NodeId(id), RackId(0), Resources::new(4096, 4))),
        );
    }
    baseline
}

/// Sends one event, and returns the application of each placement that results.
fn send(baseline: &mut BaselineScheduler, event: Event) -> Vec<u64> {
    let mut decisions = Vec::new();
    // Fair works out its shares twice a second, so heartbeats come a second after the submissions.
    let now = Timestamp(if matches!(event, Event::Heartbeat(_)) { 1000 } else { 0 });
    baseline.decide(now, &[event], &mut decisions).unwrap();
    let app = |decision| {
        if let Decision::Place(proposal) = decision { proposal.placements[0].app.0 } else { panic!() }
    };
    decisions.into_iter().map(app).collect()
}

fn submit(baseline: &mut BaselineScheduler, app: u64, queue: &str, role: Role, places: &[Location]) {
    submit_sized(baseline, app, queue, role, places, Resources::new(1024, 1));
}

fn submit_sized(
    baseline: &mut BaselineScheduler,
    app: u64,
    queue: &str,
    role: Role,
    places: &[Location],
    size: Resources,
) {
    let submission = Submission {
        queue: queue.into(),
        stages: vec![StageRequest::named("map", 9)],
        ..Submission::default()
    };
    let count = if role == Role::Master { 1 } else { 9 };
    let counts = places.iter().chain(&[Location::Anywhere]).map(|&place| (place, count)).collect();
    send(baseline, Event::Submitted { app: AppId(app), submission: Arc::new(submission) });
    send(
        baseline,
        Event::Asked(Ask { app: AppId(app), priority: 20, role, size, widest: Locality::OffSwitch, counts }),
    );
}

/// Returns the number of containers placed in `count` rounds of heartbeats.
fn rounds(baseline: &mut BaselineScheduler, count: u32) -> usize {
    (0..4 * count).map(|beat| send(baseline, Event::Heartbeat(NodeId(beat % 4))).len()).sum()
}

#[test]
fn fifo_goes_by_age_capacity_by_queue_and_fair_by_application() {
    for (kind, expected) in [
        (BaselineKind::Fifo, [1, 1, 1, 1]),
        (BaselineKind::Capacity, [1, 3, 1, 3]),
        (BaselineKind::Fair, [1, 3, 2, 3]),
    ] {
        let mut baseline = cluster(kind);
        for (app, queue) in [(1, "etl"), (2, "etl"), (3, "adhoc")] {
            submit(&mut baseline, app, queue, Role::Stage(0), &[]);
        }
        let mut placed = send(&mut baseline, Event::Heartbeat(NodeId(0)));
        let mut expected = expected.to_vec();
        placed.sort_unstable();
        expected.sort_unstable();
        assert_eq!(placed, expected, "{kind:?}");
    }
}

#[test]
fn a_rack_local_node_is_taken_only_after_enough_offers_of_which_skipped_heartbeats_are_some() {
    use BaselineKind::*;
    for (kind, skipped, expected) in [
        (Fifo, 0, 1),
        (FairDefault, 0, 1),
        (Capacity, 0, 5),
        (CapacityDefault, 0, 5),
        (Fair, 0, 5),
        (Capacity, 3, 2),
        (Fair, 3, 2),
    ] {
        let mut baseline = cluster(kind);
        baseline.skip_heartbeats(100);
        submit(&mut baseline, 1, "", Role::Stage(0), &[Location::Node(NodeId(3)), Location::Rack(RackId(0))]);
        baseline.skip_heartbeats(skipped);
        let offers = (1..10).find(|_| !send(&mut baseline, Event::Heartbeat(NodeId(0))).is_empty());
        assert_eq!(offers, Some(expected), "{kind:?}");
    }
}

#[test]
fn only_fifo_lets_application_masters_fill_the_cluster() {
    use BaselineKind::*;
    // Capacity rounds its tenth of 16 slots up to a whole container. Fair shares out no vcores by default, so its
    // masters may hold half of those that are free.
    for (kind, expected) in [(Fifo, 9), (Capacity, 2), (Fair, 1), (CapacityDefault, 2), (FairDefault, 6)] {
        let mut baseline = cluster(kind);
        for app in 1..=9 {
            submit(&mut baseline, app, "", Role::Master, &[]);
        }
        assert_eq!(rounds(&mut baseline, 9), expected, "{kind:?}");
    }
}

#[test]
fn as_they_ship_they_grant_one_container_a_heartbeat_and_capacity_counts_only_memory() {
    use BaselineKind::*;
    for (kind, expected) in
        [(Capacity, [4, 0]), (CapacityDefault, [4, 4]), (FairDefault, [4, 0]), (Fifo, [9, 0])]
    {
        let mut baseline = cluster(kind);
        submit_sized(&mut baseline, 1, "", Role::Stage(0), &[], Resources::new(1024, 4));
        assert_eq!([rounds(&mut baseline, 1), rounds(&mut baseline, 1)], expected, "{kind:?}");
    }
}

#[test]
fn a_lone_user_borrows_up_to_the_queues_limit_unless_capacity_is_as_it_ships() {
    use BaselineKind::*;
    for (kind, expected) in [(Capacity, 8), (Fair, 8), (FairDefault, 8), (CapacityDefault, 5), (Fifo, 9)] {
        let mut baseline = cluster(kind);
        let queues = QueueRules::of([("etl", 0.25, 0.5)]).unwrap();
        send(&mut baseline, Event::Configured(Box::new(Config { queues, ..Config::default() })));
        submit(&mut baseline, 1, "etl", Role::Stage(0), &[]);
        assert_eq!(rounds(&mut baseline, 9), expected, "{kind:?}");
    }
}

#[test]
fn an_ask_too_large_for_the_free_room_reserves_the_node_except_under_fifo() {
    for (kind, expected) in
        [(BaselineKind::Capacity, vec![]), (BaselineKind::Fair, vec![]), (BaselineKind::Fifo, vec![2])]
    {
        let mut baseline = cluster(kind);
        submit_sized(&mut baseline, 1, "", Role::Stage(0), &[], Resources::new(3072, 1));
        assert_eq!(send(&mut baseline, Event::Heartbeat(NodeId(0))), [1]);
        submit(&mut baseline, 2, "", Role::Stage(0), &[]);
        assert_eq!(send(&mut baseline, Event::Heartbeat(NodeId(0))), expected, "{kind:?}");
    }
}
