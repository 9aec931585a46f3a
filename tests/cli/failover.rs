//! The RM stub, while servers and other ResourceManagers come and go.

use yarnwise_domain::Timestamp;

use crate::sandbox::{Running, Sandbox, eventually};

const JOBS: usize = 200;
const TASKS: usize = 6;
const REPLAY: &str = "rm jobs.csv --cluster cluster.toml --schedule schedule.csv --speed 200";

fn with_jobs() -> Sandbox {
    let sandbox = Sandbox::new();
    let row =
        |job: usize| format!("run-{job},nightly,{},{TASKS},25,2048,700\n", Timestamp(10_000 * job as i64));
    let header = "job_id,name,submit_time,tasks,task_seconds,requested_memory_mb,peak_memory_mb\n";
    sandbox.write("jobs.csv", header.to_owned() + &(0..JOBS).map(row).collect::<String>());
    sandbox.write("cluster.toml", "[[nodes]]\ncount = 5\nvcores = 4\nmemory_mb = 8192");
    sandbox
}

fn jobs_learned(sandbox: &Sandbox, server: &Running) -> u64 {
    sandbox.json(&format!("status --server {}", server.url))["jobs_learned"].as_u64().unwrap()
}

fn assert_each_task_ran_once(sandbox: &Sandbox) {
    let schedule = sandbox.read("schedule.csv");
    let finished = schedule.lines().filter(|row| row.ends_with(",finished"));
    let mut tasks: Vec<Vec<&str>> = finished.map(|row| row.split(',').skip(1).take(3).collect()).collect();
    assert_eq!(tasks.len(), JOBS * TASKS);
    tasks.sort();
    tasks.dedup();
    assert_eq!(tasks.len(), JOBS * TASKS);
}

#[test]
fn the_stub_falls_back_while_its_server_is_dead_and_returns_by_itself() {
    let sandbox = with_jobs();
    let server = sandbox.serve("--state state");
    let url = server.url.clone();
    let mut rm = sandbox.start(&format!("{REPLAY} --server {url}"));
    eventually(|| jobs_learned(&sandbox, &server) > 0);

    drop(server);
    rm.wait_to_say("scheduling as `capacity`");
    let server = sandbox.serve_at(&url, "--state state");

    rm.exits(0);
    assert!(rm.stderr().contains("replaying the cluster's state"), "{}", rm.stderr());
    assert_each_task_ran_once(&sandbox);
    assert_eq!(jobs_learned(&sandbox, &server), JOBS as u64, "those that ended meanwhile count too, once");
}

#[test]
fn the_stub_leaves_a_server_that_hangs_for_its_standby() {
    let sandbox = with_jobs();
    let [first, standby] = ["--state first", "--state standby"].map(|flags| sandbox.serve(flags));
    let mut rm = sandbox.start(&format!("{REPLAY} --timeout 1 --server {},{}", first.url, standby.url));
    eventually(|| jobs_learned(&sandbox, &first) > 0);

    first.signal("STOP");

    rm.exits(0);
    assert!(rm.stderr().contains(&format!("Connected to {}", standby.url)), "{}", rm.stderr());
    assert_each_task_ran_once(&sandbox);
    first.signal("CONT");
    assert!(jobs_learned(&sandbox, &first) + jobs_learned(&sandbox, &standby) >= JOBS as u64);
}

#[test]
fn the_stub_leaves_a_server_whose_disk_is_full_for_its_standby() {
    let sandbox = with_jobs();
    let (full, standby) =
        (sandbox.serve_with_file_limit(16, "--state full"), sandbox.serve("--state standby"));
    sandbox.run(&format!("rm jobs.csv --cluster cluster.toml --server {},{}", full.url, standby.url));
    assert_eq!(jobs_learned(&sandbox, &full) + jobs_learned(&sandbox, &standby), JOBS as u64);
}

#[test]
fn a_later_stub_of_the_same_cluster_fences_the_earlier() {
    let sandbox = with_jobs();
    let server = sandbox.serve("--state state");
    let mut earlier = sandbox.start(&format!("rm jobs.csv --speed 1 --server {}", server.url));
    server.wait_to_say("a ResourceManager has connected");

    sandbox.run(&format!("rm jobs.csv --server {}", server.url));

    earlier.exits(1);
    assert!(earlier.stderr().contains("another stream has taken over"), "{}", earlier.stderr());
}

#[test]
fn a_shadow_server_changes_nothing_and_reports_what_it_would_have_saved() {
    let sandbox = with_jobs();
    let server = sandbox.serve("--state state --shadow");

    sandbox.run(&format!("rm jobs.csv --cluster cluster.toml --schedule shadow.csv --server {}", server.url));

    sandbox.run("whatif jobs.csv --cluster cluster.toml --policy capacity --schedule stock.csv");
    assert!(sandbox.read("shadow.csv") == sandbox.read("stock.csv"));
    let savings = sandbox.json(&format!("savings --server {}", server.url));
    let [total] = &savings["savings"].as_array().unwrap()[..] else { panic!("{savings}") };
    let requested_gb_hours = (JOBS * TASKS) as f64 * 2.0 * 25.0 / 3600.0;
    assert!((total["requested_gb_hours"].as_f64().unwrap() - requested_gb_hours).abs() < 1e-3, "{total}");
    assert!(total["mode"] == "shadow" && total["stages"] == JOBS && total["kills"] == 0, "{total}");
    // The cluster grants no less than 1,024 MiB, and the first jobs keep their requests.
    assert!((0.45..0.5).contains(&total["saved"].as_f64().unwrap()), "{total}");
}
