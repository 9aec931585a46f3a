use crate::sandbox::Sandbox;

#[test]
fn the_demo_compares_yarnwise_with_capacity_on_the_same_jobs() {
    let demo = Sandbox::new().json("demo");
    assert_eq!(demo["baseline"], "capacity");
    let policies = demo["policies"].as_array().unwrap();
    let names: Vec<_> = policies.iter().map(|row| row["policy"].as_str().unwrap()).collect();
    assert_eq!(names, ["capacity", "capacity-vpa", "fifo", "learned"]);
    assert!(
        policies
            .iter()
            .all(|row| row["unfinished_jobs"] == 0 && row["node_local"].is_f64() && row["fairness"].is_f64())
    );
}

#[test]
fn the_stub_gets_the_same_schedule_over_grpc_as_in_process() {
    let sandbox = Sandbox::with_history(60);
    sandbox.write("hungry.csv", "job_id,submit_time,task_seconds,requested_memory_mb,peak_memory_mb\na,2024-01-01T00:01:00Z,9,512,3000");
    sandbox.write(
        "cluster.toml",
        "minimum_allocation_mb = 128\n[[nodes]]\ncount = 5\nracks = 2\nvcores = 8\nmemory_mb = 16384",
    );
    sandbox.run("train history --out model");
    for (state, model) in [("cold", ""), ("trained", "--model model")] {
        let server = sandbox.serve(&format!("--state {state} --risk 0.2 {model}"));
        let replay = "history hungry.csv --cluster cluster.toml --seed 5";
        sandbox.run(&format!("rm {replay} --server {} --schedule remote.csv", server.url));
        sandbox.run(&format!("whatif {replay} --policy learned --risk 0.2 {model} --schedule local.csv"));
        assert!(sandbox.read("local.csv").contains("out_of_memory"), "the test should cover kills");
        assert!(sandbox.read("remote.csv") == sandbox.read("local.csv"));
    }
}

#[test]
fn a_sites_limits_and_preemption_reach_the_server_whole() {
    let sandbox = Sandbox::new();
    let configuration = |settings: &[(&str, &str)]| {
        let property = |(key, value): &(&str, &str)| {
            format!("<property><name>yarn.{key}</name><value>{value}</value></property>")
        };
        format!("<configuration>{}</configuration>", settings.iter().map(property).collect::<String>())
    };
    sandbox.write(
        "capacity.xml",
        configuration(&[
            ("resourcemanager.scheduler.monitor.enable", "true"),
            ("scheduler.capacity.root.queues", "a,b"),
            ("scheduler.capacity.root.a.capacity", "25"),
            ("scheduler.capacity.root.a.user-limit-factor", "3"),
            ("scheduler.capacity.root.b.capacity", "75"),
            ("scheduler.capacity.root.b.max-parallel-apps", "1"),
        ]),
    );
    sandbox.write(
        "fair.xml",
        "<allocations><queue name='a'><maxResources>75%</maxResources></queue>
         <queue name='b'><weight>3</weight><maxRunningApps>1</maxRunningApps></queue>
         <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout></allocations>",
    );
    sandbox.write("site.xml", configuration(&[("scheduler.fair.preemption", "true")]));
    sandbox.write("nodes.toml", "[[nodes]]\ncount = 2\nvcores = 8\nmemory_mb = 8192");
    sandbox.write(
        "jobs.csv",
        "job_id,user,queue,submit_time,tasks,task_seconds,requested_memory_mb
         1,ann,a,2024-01-01T00:00:00Z,16,900,1024
         2,bob,b,2024-01-01T00:01:00Z,12,300,1024
         3,bob,b,2024-01-01T00:02:00Z,2,10,1024",
    );
    for scheduler in ["capacity", "fair"] {
        let server = sandbox.serve(&format!("--state {scheduler}"));
        let replay = format!("jobs.csv --cluster nodes.toml --cluster site.xml --cluster {scheduler}.xml");
        sandbox.run(&format!("rm {replay} --server {} --schedule remote.csv", server.url));
        sandbox.run(&format!("whatif {replay} --policy learned --schedule local.csv"));
        assert!(
            sandbox.read("local.csv").contains("preempted"),
            "the test should cover {scheduler}'s preemption"
        );
        assert!(sandbox.read("remote.csv") == sandbox.read("local.csv"), "{scheduler}");
    }
}

#[test]
fn a_server_gives_the_same_advice_as_its_model_file() {
    let sandbox = Sandbox::with_history(19);
    sandbox.run("train history --out model");
    sandbox.write("server.toml", "live.queues = ['root']");
    let server = sandbox.serve("--config server.toml --state state --model model");
    for job in
        ["--name sort_0001 --user etl --input-bytes 9000000000", "--name new --requested-memory-mb 3000"]
    {
        assert_eq!(
            sandbox.json(&format!("advise {job} --server {}", server.url)),
            sandbox.json(&format!("advise {job} --model model"))
        );
    }
    let (_, stderr) =
        sandbox.exits(1, &format!("advise --name x --requested-seconds NaN --server {}", server.url));
    assert!(stderr.contains("requested_seconds is NaN") && stderr.contains("InvalidArgument"), "{stderr}");
}

#[test]
fn the_benchmark_keeps_a_cluster_busy_through_each_disturbance() {
    let sandbox = Sandbox::with_history(30);
    sandbox.run("train history --out model");
    for during in ["model", "saving", "outcomes", "questions"] {
        let run = sandbox
            .json(&format!("bench heartbeat --nodes 50 --seconds 0.2 --model model --during {during}"));
        let figure = |key: &str| run[key].as_f64().unwrap();
        assert!(figure("placements_per_s") > 0.5 * figure("heartbeats_per_s"), "{run}");
        assert!(["echo_per_s", "p99_us", "echo_p99_us", "disturbances"].map(figure).iter().all(|&x| x > 0.0));
    }
    let run = sandbox.json("bench heartbeat --plugin --nodes 200 --seconds 2 --model model");
    let figure = |key: &str| run[key].as_f64().unwrap();
    assert!(figure("heartbeats_per_s") <= 201.0 && figure("p999_us") >= figure("p99_us"), "{run}");
    assert!(figure("placements_per_s") > 0.5 * figure("heartbeats_per_s"), "{run}");
}
