use crate::sandbox::Sandbox;

#[test]
fn the_demo_compares_four_policies_on_the_same_jobs() {
    let policies = Sandbox::new().json("demo")["policies"].as_array().unwrap().clone();
    let names: Vec<_> = policies.iter().map(|row| row["policy"].as_str().unwrap()).collect();
    assert_eq!(names, ["FIFO", "Capacity", "Fair", "yarnwise"]);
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
fn outcomes_change_the_quotas_survive_a_crash_and_count_once() {
    let sandbox = Sandbox::with_history(40);
    let ask = |url: &str, command: &str| sandbox.json(&format!("{command} --server {url}"));
    let server = sandbox.serve("--state state");
    assert_eq!(ask(&server.url, "quotas")["quotas"], serde_json::json!([]));
    assert_eq!(ask(&server.url, "observe history")["learned"], 40);
    let quotas = ask(&server.url, "quotas");
    assert!(quotas["quotas"].as_array().unwrap().len() > 10);
    drop(server);

    let server = sandbox.serve("--state state");

    assert_eq!(ask(&server.url, "observe history")["repeated"], 40);
    assert_eq!(ask(&server.url, "quotas"), quotas);
}

#[test]
fn a_server_gives_the_same_advice_as_its_model_file() {
    let sandbox = Sandbox::with_history(19);
    sandbox.run("train history --out model");
    let server = sandbox.serve("--state state --model model");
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
