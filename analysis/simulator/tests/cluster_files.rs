use yarnwise_simulator::{Cluster, FileSummary};

/// 100 GiB in all.
fn cluster() -> Cluster {
    Cluster::parse("[[nodes]]\ncount = 10\nvcores = 8\nmemory_mb = 10240\nracks = 3").unwrap()
}

fn site(prefix: &str, settings: &str) -> String {
    let property =
        |(key, value)| format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n");
    format!(
        "<configuration>\n{}</configuration>",
        settings.split(' ').filter_map(|pair| pair.split_once('=')).map(property).collect::<String>()
    )
}

fn capacity(settings: &str) -> String {
    site("yarn.scheduler.capacity.root.", settings)
}

/// Each leaf with its guarantee and limit, in percent.
fn queues(cluster: &Cluster) -> String {
    let rules = cluster.config().queues.leaves().into_iter().map(|(path, rule)| {
        format!("{} {:.0}/{:.0}", &path[5..], 100.0 * rule.guarantee, 100.0 * rule.limit.memory)
    });
    rules.collect::<Vec<_>>().join(", ")
}

fn applied(text: &str) -> (Cluster, FileSummary) {
    let mut cluster = cluster();
    let summary = cluster.apply(text).unwrap();
    (cluster, summary)
}

fn unmodelled(summary: &FileSummary) -> String {
    summary.unmodelled.iter().map(|(name, count)| format!("{name} {count}; ")).collect()
}

#[test]
fn percentages_weights_and_absolute_amounts_give_the_same_shares() {
    for (a, b, most) in [
        ("25", "75", "80"),
        ("1w", "3w", "80"),
        ("[memory=25Gi]", "[memory=76800]", "[memory=81920]"),
        ("[memory=25600]", "2w", "80"),
    ] {
        let settings = format!(
            "queues=a,b a.capacity={a} b.capacity={b} b.maximum-capacity={most} b.queues=c,d b.c.capacity=20 b.d.capacity=80 b.d.maximum-capacity=90"
        );
        assert_eq!(queues(&applied(&capacity(&settings)).0), "a 25/100, b.c 15/80, b.d 60/72", "{a}");
    }
}

#[test]
fn an_absolute_amount_stays_as_the_cluster_changes_and_shrinks_only_if_it_must() {
    let mut cluster = applied(&capacity("queues=a,b a.capacity=[memory=20Gi] b.capacity=[memory=60Gi]")).0;
    for (nodes, expected) in [(20, "a 10/100, b 30/100"), (4, "a 25/100, b 75/100")] {
        cluster.resize(nodes).unwrap();
        assert_eq!(queues(&cluster), expected);
    }
}

#[test]
fn fair_shares_follow_weights_within_minimums_and_maximums() {
    let (cluster, summary) = applied(
        "<allocations><queue name='root'>
          <queue name='a'><weight>5</weight><maxResources>20%</maxResources></queue>
          <pool name='b'><minResources>51200 mb, 40 vcores</minResources><wieght>2</wieght><maxRunningApps>3</maxRunningApps></pool>
        </queue></allocations>",
    );
    assert_eq!(queues(&cluster), "a 20/20, b 50/100, default 30/100");
    assert_eq!(unmodelled(&summary), "wieght (did you mean weight?) 1; ");
}

#[test]
fn only_what_would_change_a_schedule_is_listed_and_never_by_value() {
    let harmless =
        "a.user-limit-factor=2 a.state=RUNNING a.acl_submit_applications=ann a.maximum-applications=10000";
    let settings =
        format!("queues=a,b a.capacity=50 b.capacity=50 {harmless} b.state=STOPPED c.capacity=hunter2");
    assert_eq!(
        unmodelled(&applied(&capacity(&settings)).1),
        "root.c.capacity, whose queue is not listed 1; state 1; "
    );
}

#[test]
fn fairs_amounts_are_read_in_every_spelling() {
    for amount in [
        "25600 mb, 20 vcores",
        "25600mb,20vcores",
        "20 vcores 25600 MB",
        "vcores=20, memory-mb=25600",
        "memory-mb=25%, vcores=25%",
        "25% cpu, 25.0% memory",
        "25%",
    ] {
        let file = format!(
            "<allocations><queue name='a'><maxResources>{amount}</maxResources></queue></allocations>"
        );
        let limit = applied(&file).0.config().queues.find("a").unwrap().limit;
        assert_eq!([limit.memory, limit.vcores], [0.25; 2], "{amount}");
    }
}

#[test]
fn nodes_come_from_a_reply_or_a_topology_and_their_sizes_from_yarn_site() {
    let node = |rack, state| {
        format!(
            r#"{{"rack": "{rack}", "state": "{state}", "usedMemoryMB": 9216, "availMemoryMB": -1024, "usedVirtualCores": 1, "availableVirtualCores": 3}}"#
        )
    };
    let reply = format!(
        r#"{{"nodes": {{"node": [{}, {}, {}]}}}}"#,
        node("/a", "RUNNING"),
        node("/b", "RUNNING"),
        node("/b", "LOST")
    );
    let sls = r#"{"rack": "a", "nodes": [{"node": "h1", "memory-mb": 8192, "vcores": 4}]} {"rack": "b", "nodes": [{"node": "h2"}]}"#;
    let rumen = r#"{"name": "<root>", "children": [{"name": "a", "children": [{"name": "h1"}]}, {"name": "b", "children": [{"name": "h2"}]}]}"#;
    for text in [&reply, sls, rumen] {
        let mut cluster = applied(text).0;
        cluster.apply(&site("yarn.", "nodemanager.resource.memory-mb=8192 nodemanager.resource.cpu-vcores=4 scheduler.minimum-allocation-mb=512")).unwrap();
        assert_eq!(
            cluster.to_string(),
            "2 nodes of 8192 MiB and 4 vcores, in 2 racks, with containers in steps of 512 MiB"
        );
    }
}

#[test]
fn a_bad_file_gets_its_line() {
    for (text, expected) in [
        (capacity("queues=a,b a.capacity=50 b.capacity=half"), "line 4: root.b.capacity is \"half\""),
        (
            capacity("a.capacity=50 queues=a,b b.capacty=50"),
            "line 3: the capacities below root add up to 50.0, and must to 100; did you mean",
        ),
        (
            "<allocations>\n<queue name='a'>\n<weight>-1</weight></queue></allocations>".into(),
            "line 3: weight is",
        ),
        ("<allocations>\n<queue name='a'>\n</allocations>".into(), "line 3: "),
        ("<a>".repeat(100_000), "line 1: it is nested beyond"),
        (
            "{\"rack\": \"a\", \"nodes\": [\n{\"node\": \"h1\"},\n{\"node\": \"h2\", \"vcores\": 0}]}".into(),
            "line 3: a node's vcores",
        ),
        ("{\"nodes\":\n[,]}".into(), "line 2: expected value"),
    ] {
        let fault = cluster().apply(&text).unwrap_err().to_string();
        assert!(fault.starts_with(expected), "{fault}");
    }
}

#[test]
fn the_largest_rack_is_lost_and_fpgas_are_spread() {
    let mut cluster = cluster();
    cluster.lose_racks(1).unwrap();
    cluster.add_fpgas(4).unwrap();
    assert!(cluster.to_string().starts_with("2 nodes of 10240 MiB and 8 vcores, 4 nodes of "), "{cluster}");
    assert!(cluster.lose_racks(2).is_err() && cluster.resize(0).is_err());
}
