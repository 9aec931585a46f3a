//! Files that users have stored must go on opening. The examples were made from `jobs.csv`, `spark.csv`
//! and `job.jhist.gz` by `ingest`, `train`, and `serve` with `observe` and `admin`. From version 3, a dataset
//! also has `spark.log.gz` and `tez.txt.gz`, and from version 4 the feature `queue`. A state's last two records are as
//! a crash before a snapshot would leave them. No example is ever made again.

use serde_json::Value;

use crate::sandbox::{SPACE, Sandbox};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
const DATASET_FILES: [&str; 3] = ["_manifest", "stages/part-00001.parquet", "tasks/part-00001.parquet"];

fn with_examples(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names.iter().chain(&["jobs.csv", "spark.csv", "job.jhist.gz", "spark.log.gz", "tez.txt.gz"]) {
        sandbox.write(name, std::fs::read(format!("{EXAMPLES}/{name}")).unwrap());
    }
    sandbox
}

fn with_dataset(folder: &str) -> Sandbox {
    with_examples(&DATASET_FILES.map(|file| format!("{folder}/{file}")).each_ref().map(String::as_str))
}

fn assert_knows_the_nightly_job(advice: &Value) {
    assert_eq!(advice["job_type"], "short-cpu-bound");
    assert!((600..1024).contains(&advice["stages"][0]["memory_mb"].as_u64().unwrap()), "{advice}");
}

/// One run of `ledger` peaked at 6500 MiB, one of `scores` was killed at 9011, and `export` has a password.
fn assert_knows_the_spark_jobs(sandbox: &Sandbox, source: &str) {
    let stage = |name: &str| sandbox.json(&format!("advise {source} --name {name}"))["stages"][0].clone();
    let ledger = stage("ledger");
    assert!(ledger["memory_mb"] == 14336 && ledger["target_mb"] == 8192, "{ledger}");
    assert!(stage("scores")["memory_mb"].as_u64() > Some(9011 * 5 / 4));
    assert_eq!(stage(&format!("export{SPACE}--password{SPACE}other"))["target_mb"], 4096);
}

/// A replay is what shows each task's own time and blocks.
fn assert_holds(sandbox: &Sandbox, dataset: &str, logs: &str, columns: usize) {
    let rows = |source: &str| -> Vec<Vec<Value>> {
        let listing = sandbox.json(&format!("jobs {source}"));
        let rows = listing["jobs"].as_array().unwrap().iter();
        rows.map(|row| row.as_object().unwrap().values().take(columns).cloned().collect()).collect()
    };
    assert_eq!(rows(dataset), rows(logs));
    let schedule = |source| {
        sandbox.run(&format!("whatif {source} --policy fifo --schedule schedule.csv"));
        sandbox.read("schedule.csv")
    };
    assert_eq!(schedule(dataset), schedule(logs));
}

#[test]
fn a_version_1_dataset_opens_and_is_migrated_whole_by_the_next_ingest() {
    let sandbox = with_dataset("dataset-v1");
    assert_holds(&sandbox, "dataset-v1", "jobs.csv job.jhist.gz", 41);
    assert!(sandbox.read("dataset-v1/_manifest").contains(r#""version":1"#));

    sandbox.run("ingest spark.csv --out dataset-v1");
    assert!(sandbox.read("dataset-v1/_manifest").contains(r#""version":4"#));
    assert_holds(&sandbox, "dataset-v1", "jobs.csv spark.csv job.jhist.gz", 41);
    // pandas and Spark take a folder's columns from any one part.
    for part in std::fs::read_dir(sandbox.path("dataset-v1/stages")).unwrap() {
        let bytes = std::fs::read(part.unwrap().path()).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains("killed_for"));
    }
}

#[test]
fn a_version_2_dataset_opens() {
    assert_holds(&with_dataset("dataset-v2"), "dataset-v2", "jobs.csv spark.csv job.jhist.gz", 57);
}

#[test]
fn datasets_of_versions_3_and_4_open_with_their_traces_and_features() {
    for (dataset, flags, columns) in [("dataset-v3", "", 79), ("dataset-v4", "--feature queue", 81)] {
        let sandbox = with_dataset(dataset);
        let traces = format!("{dataset}/executed_stages/part-00001.parquet");
        sandbox.write(&traces, std::fs::read(format!("{EXAMPLES}/{traces}")).unwrap());
        let logs = format!("jobs.csv spark.csv job.jhist.gz spark.log.gz tez.txt.gz {flags}");
        assert_holds(&sandbox, dataset, &logs, columns);
        assert_eq!(sandbox.json(&format!("diagnose {dataset}")), sandbox.json(&format!("diagnose {logs}")));
    }
}

#[test]
fn a_version_1_model_opens() {
    let sandbox = with_examples(&["model-v1", "model-v1-spark"]);
    assert_knows_the_nightly_job(&sandbox.json("advise --model model-v1 --name nightly"));
    assert_knows_the_spark_jobs(&sandbox, "--model model-v1-spark");
}

#[test]
fn a_password_that_a_version_1_model_kept_is_not_shown() {
    let sandbox = with_examples(&["model-v1-spark"]);
    assert!(sandbox.read("model-v1-spark").contains("hunter2"));
    let (_, said) = sandbox.exits(0, "advise --model model-v1-spark --name export");
    assert!(said.contains("export --password") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_version_2_model_opens() {
    let sandbox = with_examples(&["model-v2"]);
    assert_knows_the_nightly_job(&sandbox.json("advise --model model-v2 --name nightly"));
    assert_knows_the_spark_jobs(&sandbox, "--model model-v2");
}

#[test]
fn a_version_1_state_opens() {
    let sandbox = with_examples(&["state-v1/state", "state-v1/models/5268abdcf7ccec8c"]);
    let server = sandbox.serve("--state state-v1");
    assert_knows_the_nightly_job(&sandbox.json(&format!("advise --server {} --name nightly", server.url)));
    assert_eq!(sandbox.json(&format!("observe jobs.csv --server {}", server.url))["repeated"], 12);
    let status = sandbox.json(&format!("admin roll-back --server {}", server.url));
    assert!(status["jobs_learned"] == 36 && status["sizing_on"] == false, "{status}");
}

#[test]
fn a_version_2_state_opens() {
    let sandbox = with_examples(&["state-v2/state", "state-v2/models/46a974a02f68f816"]);
    let running = sandbox.serve("--state state-v2");
    let server = format!("--server {}", running.url);
    assert_knows_the_nightly_job(&sandbox.json(&format!("advise {server} --name nightly")));
    assert_knows_the_spark_jobs(&sandbox, &server);
    assert_eq!(sandbox.json(&format!("observe spark.csv job.jhist.gz {server}"))["repeated"], 25);
    let status = sandbox.json(&format!("admin roll-back {server}"));
    assert!(status["jobs_learned"] == 25 && status["sizing_on"] == false, "{status}");
}
