use crate::harness::*;

fn on(node: u32, count: u32) -> [(Location, u32); 2] {
    [(Location::Node(NodeId(node)), count), (Location::Anywhere, count)]
}

#[test]
fn a_thousand_tasks_for_one_node_spread_after_a_bounded_wait_and_locality_then_returns() {
    let mut cluster = Cluster::new(&[slots(4); 20]);
    cluster.enter(1, timed(1000, slots(1), 1.0));
    cluster.ask(1, 0, slots(1), &on(7, 1000));
    cluster.seconds.insert(1, 1);
    assert!(cluster.pass(2).iter().all(|&(_, node)| node == 7));
    assert_eq!(cluster.why(1), "locality");
    cluster.pass(9);
    assert_eq!(cluster.containers.len(), 80);

    cluster.pass(15);
    assert_eq!(cluster.containers.len(), 0);
    cluster.ask(1, 0, slots(1), &on(7, 8));
    assert_eq!(cluster.pass(3), [(1, 7); 8]);
}

#[test]
fn room_goes_to_a_later_job_whose_data_is_there() {
    let mut cluster = Cluster::new(&[slots(1), slots(1)]);
    for (app, tasks, node) in [(1, 2, 1), (2, 50, 0)] {
        cluster.enter(app, job(tasks, slots(1)));
        cluster.ask(app, 0, slots(1), &on(node, tasks));
    }
    assert_eq!(cluster.beat(0), [(1, 1), (2, 0)]);
}

#[test]
fn replicas_of_one_block_are_not_each_granted_a_container() {
    let mut cluster = Cluster::new(&[slots(8); 6]);
    cluster.enter(1, job(2, slots(1)));
    let mut counts: Vec<_> = (0..6).map(|node| (Location::Node(NodeId(node)), 1)).collect();
    counts.push((Location::Anywhere, 2));
    cluster.ask(1, 0, slots(1), &counts);
    assert_eq!([cluster.beat(0), cluster.beat(1)].concat(), [(1, 0)]);

    // The master has given that container the block on nodes 0, 1 and 2.
    cluster.ask(1, 0, slots(1), &[(Location::Node(NodeId(1)), 0), (Location::Node(NodeId(2)), 0)]);
    assert_eq!(cluster.beat(1), [(1, 3)]);
}

#[test]
fn a_job_that_has_had_less_than_its_share_of_local_containers_waits_longer_for_the_next() {
    let wait_after = |remote_tasks| {
        let mut cluster = Cluster::new(&[slots(60), slots(60)]);
        for (app, tasks, node) in [(1, 60, 0), (2, remote_tasks, 0)] {
            cluster.enter(app, job(99, slots(1)));
            cluster.ask(app, 0, slots(1), &on(node, tasks));
            cluster.pass(20);
        }
        cluster.ask(2, 0, slots(1), &on(0, 1));
        cluster.wait_for(2, 20).unwrap()
    };
    assert!(wait_after(10) > wait_after(0));
}

#[test]
fn remote_reads_are_granted_no_faster_than_the_links_carry_them() {
    let mut cluster = Cluster::new(&[slots(1), slots(60)]);
    let request =
        StageRequest { input_bytes: Some(50 * (480 << 20)), seconds: Some(10.0), ..stage(50, slots(1)) };
    cluster.enter(1, Submission { stages: vec![request], ..Submission::default() });
    cluster.ask(1, 0, slots(1), &on(0, 50));
    cluster.pass(15);
    assert_eq!(cluster.pass(10).len(), 10);
}

#[test]
fn an_ask_that_may_not_relax_and_a_blacklist_are_obeyed() {
    let mut cluster = Cluster::new(&[slots(1); 3]);
    cluster.enter(1, job(2, slots(1)));
    let (role, widest, counts) = (Role::Stage(0), Locality::Node, on(2, 2).to_vec());
    cluster.send(Event::Asked(Ask { app: AppId(1), priority: 0, role, size: slots(1), widest, counts }));
    cluster.submit(2, job(2, slots(1)));
    cluster.send(Event::Blacklisted { app: AppId(2), nodes: vec![NodeId(2), NodeId(0)] });
    assert_eq!(cluster.pass(60), [(1, 2), (2, 1)]);
}

#[test]
fn any_number_of_asks_for_a_full_node_keep_nobody_from_the_others() {
    let mut cluster = Cluster::new(&[slots(1), slots(1)]);
    for app in 1..=50 {
        cluster.enter(app, job(1, slots(1)));
        cluster.ask_strictly(app, 0, &[0]);
    }
    cluster.submit(99, job(9, slots(1)));
    assert_eq!(cluster.pass(1), [(1, 0), (99, 1)]);
}

#[test]
fn an_ask_that_has_declined_a_distant_node_still_gets_its_own_in_the_same_instant() {
    let mut cluster = Cluster::new(&[slots(1); 3]);
    cluster.enter(1, job(1, slots(1)));
    cluster.ask_strictly(1, 0, &[2]);
    assert_eq!(cluster.beat(2), [(1, 2)]);
    cluster.enter(2, job(1, slots(1)));
    cluster.ask(2, 0, slots(1), &on(2, 1));
    assert_eq!([cluster.beat(0), cluster.beat(1)].concat(), []);
    assert_eq!(cluster.end(cluster.held_by(1)[0], Exit::Finished), [(2, 2)]);
}

#[test]
fn where_only_memory_counts_tasks_go_to_idle_cores_first() {
    let scheduler = Some(SchedulerRules::shipped(SchedulerKind::Capacity));
    let node = Resources::new(16 * 1024, 4);
    let mut cluster = Cluster::with(Default::default(), Config { scheduler, ..config() }, &[node; 3]);
    let on_each =
        |placed: Vec<(u64, u32)>| [0, 1, 2].map(|node| placed.iter().filter(|one| one.1 == node).count());
    cluster.submit(1, timed(12, slots(1), 600.0));
    assert_eq!(on_each(cluster.pass(1)), [4, 4, 4]);
    cluster.submit(2, timed(36, slots(1), 600.0));
    assert_eq!(on_each(cluster.pass(4)), [12, 12, 12]);
}
