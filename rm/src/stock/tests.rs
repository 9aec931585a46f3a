use std::sync::Arc;

use yarnwise_domain::{Ask, Location, NodeInfo, RackId, Resources, StageRequest, Submission};

use super::*;

/// Four nodes of four slots each, on one rack.
fn cluster(kind: StockKind) -> Stock {
    let mut stock = Stock::new(kind);
    for id in 0..4 {
        send(
            &mut stock,
            Event::NodeAdded(NodeInfo { id: NodeId(id), rack: RackId(0), capacity: Resources::new(4096, 4) }),
        );
    }
    stock
}

/// The application of each placement.
fn send(stock: &mut Stock, event: Event) -> Vec<u64> {
    let mut decisions = Vec::new();
    stock.decide(Timestamp(0), &[event], &mut decisions).unwrap();
    let app =
        |decision| if let Decision::Place(group) = decision { group.placements[0].app.0 } else { panic!() };
    decisions.into_iter().map(app).collect()
}

fn submit(stock: &mut Stock, app: u64, queue: &str, role: Role, places: &[Location]) {
    let submission = Submission {
        queue: queue.into(),
        stages: vec![StageRequest::named("map", 9)],
        ..Submission::default()
    };
    let counts = places.iter().chain(&[Location::Anywhere]).map(|&place| (place, 9)).collect();
    send(stock, Event::Submitted { app: AppId(app), submission: Arc::new(submission) });
    send(
        stock,
        Event::Asked(Ask { app: AppId(app), priority: 20, role, size: Resources::new(1024, 1), counts }),
    );
}

#[test]
fn fifo_goes_by_age_capacity_by_queue_and_fair_by_application() {
    for (kind, expected) in [
        (StockKind::Fifo, [1, 1, 1, 1]),
        (StockKind::Capacity, [1, 3, 1, 3]),
        (StockKind::Fair, [1, 3, 2, 3]),
    ] {
        let mut stock = cluster(kind);
        for (app, queue) in [(1, "etl"), (2, "etl"), (3, "adhoc")] {
            submit(&mut stock, app, queue, Role::Stage(0), &[]);
        }
        let mut placed = send(&mut stock, Event::Heartbeat(NodeId(0)));
        let mut expected = expected.to_vec();
        placed.sort_unstable();
        expected.sort_unstable();
        assert_eq!(placed, expected, "{kind:?}");
    }
}

#[test]
fn a_rack_local_node_is_taken_only_after_enough_offers() {
    for (kind, expected) in [(StockKind::Fifo, 1), (StockKind::Capacity, 5), (StockKind::Fair, 3)] {
        let mut stock = cluster(kind);
        submit(&mut stock, 1, "", Role::Stage(0), &[Location::Node(NodeId(3)), Location::Rack(RackId(0))]);
        let offers = (1..10).find(|_| !send(&mut stock, Event::Heartbeat(NodeId(0))).is_empty());
        assert_eq!(offers, Some(expected), "{kind:?}");
    }
}

#[test]
fn only_fifo_lets_application_masters_fill_the_cluster() {
    for (kind, expected) in [(StockKind::Fifo, 9), (StockKind::Capacity, 4), (StockKind::Fair, 4)] {
        let mut stock = cluster(kind);
        submit(&mut stock, 1, "", Role::Master, &[]);
        let placed: usize = (0..4).map(|node| send(&mut stock, Event::Heartbeat(NodeId(node))).len()).sum();
        assert_eq!(placed, expected, "{kind:?}");
    }
}
