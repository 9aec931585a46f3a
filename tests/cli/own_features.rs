//! The data scientist's own features, and the calendar's zone, from a table to advice.

use serde_json::Value;
use yarnwise_domain::Timestamp;

use crate::sandbox::Sandbox;

const FEATURES: &str = "--feature days --feature mode";

/// A backfill needs 400 MiB for each day that it covers, and twice that in full mode.
fn backfills() -> Sandbox {
    let row = |run: i64| {
        let (days, is_full) = ([1, 7, 1, 30, 1][run as usize % 5], run % 3 == 0);
        let peak_mb = 400 * days * if is_full { 2 } else { 1 };
        let (time, mode) =
            (Timestamp(1_704_067_200_000 + run * 86_000_000), if is_full { "full" } else { "delta" });
        format!("run-{run},backfill,etl,{time},32768,{peak_mb},60,{days},{mode},{}\n", peak_mb + run)
    };
    let header =
        "job_id,name,user,submit_time,requested_memory_mb,peak_memory_mb,task_seconds,days,mode,elapsed\n";
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", header.to_owned() + &(0..150).map(row).collect::<String>());
    sandbox
}

fn memory_mb(advice: &Value) -> u64 {
    advice["stages"][0]["memory_mb"].as_u64().unwrap()
}

#[test]
fn features_pass_through_a_dataset_to_a_model_and_to_a_server_that_restarts() {
    let sandbox = backfills();
    sandbox.run(&format!("ingest jobs.csv --out dataset {FEATURES}"));
    sandbox.run("train dataset --out model");
    let mut server = sandbox.serve("--state state");
    sandbox.run(&format!("observe dataset --server {}", server.url));
    server.signal("TERM");
    server.exits(0);
    let server = sandbox.serve("--state state");

    for source in ["--model model".to_owned(), format!("--server {}", server.url)] {
        let size =
            |features| memory_mb(&sandbox.json(&format!("advise {source} --name backfill {features}")));
        assert!((2800..3600).contains(&size("--feature days=7 --feature mode=delta")));
        assert!((5600..7200).contains(&size("--feature days=7 --feature mode=repair")));
        assert!(size("") >= 24_000);
    }
}

#[test]
fn a_feature_that_is_a_result_or_is_nowhere_is_refused() {
    let sandbox = backfills();
    for (line, cause) in [
        ("ingest jobs.csv --out dataset --feature peak_memory_mb", "known only after"),
        ("train jobs.csv --out model --feature elapsed", "known only after"),
        ("evaluate jobs.csv --feature dais", "no job has a value"),
    ] {
        assert!(sandbox.exits(1, line).1.contains(cause), "{line}");
    }
}

#[test]
fn a_prediction_is_traced_to_the_features_that_made_it() {
    let sandbox = backfills();
    sandbox.run(&format!("train jobs.csv --out model {FEATURES}"));
    let advice =
        sandbox.json("advise --model model --name backfill --feature days=30 --feature mode=full --explain");
    let steps = advice["steps"].as_array().unwrap();
    let reason = |code: &str| steps.iter().find(|step| step["code"] == code).unwrap()["reason"].to_string();
    assert!(reason("own_feature").contains("days") && reason("feature").contains("days"), "{advice}");
}

#[test]
fn evaluate_names_the_worst_job_and_writes_each_forecast_beside_what_happened() {
    let sandbox = backfills();
    let steady = |run: i64| {
        format!("s-{run},steady,ops,{},2048,500,60,,,\n", Timestamp(1_704_067_200_000 + run * 3_600_000))
    };
    sandbox.write("jobs.csv", sandbox.read("jobs.csv") + &(0..50).map(steady).collect::<String>());

    let breakdown = &sandbox.json("evaluate jobs.csv --predictions out.csv")["breakdown"];

    let worst = |by: &str| &breakdown.as_array().unwrap().iter().find(|row| row["by"] == by).unwrap()["name"];
    assert_eq!((worst("job"), worst("user")), (&"backfill".into(), &"etl".into()));
    let file = sandbox.read("out.csv");
    let last = file.lines().find(|line| line.starts_with("s-49,")).unwrap();
    let cell = |key: &str| file.split(',').zip(last.split(',')).find(|(known, _)| *known == key).unwrap().1;
    assert_eq!((cell("actual_peak_mb"), cell("peak_mb_basis")), ("500", "job"));
    assert_eq!(cell("peak_mb_p50").parse::<f64>().unwrap().round(), 500.0);
}

#[test]
fn a_model_keeps_the_calendar_of_the_zone_that_it_was_trained_in() {
    let sandbox = Sandbox::new();
    // It runs at 08:00 in Tokyo, which is the evening before in UTC, and is heavy on Mondays.
    let row = |day: i64| {
        let peak_mb = if day % 7 == 0 { 8000 } else { 2000 };
        format!("run-{day},ledger,{},16384,{peak_mb}\n", Timestamp(1_704_063_600_000 + day * 86_400_000))
    };
    let header = "job_id,name,submit_time,requested_memory_mb,peak_memory_mb\n";
    sandbox.write("jobs.csv", header.to_owned() + &(0..60).map(row).collect::<String>());
    sandbox.run("train jobs.csv --out model --time-zone +09:00");
    let size = |time| memory_mb(&sandbox.json(&format!("advise --model model --name ledger --at {time}")));
    assert!(size("2024-04-01T12:00:00+09:00") >= 8000 && size("2024-03-31T12:00:00+09:00") < 2500);
}

#[test]
fn a_jvm_is_cut_for_a_number_far_below_those_seen() {
    let sandbox = Sandbox::new();
    let row = |run: usize| {
        let days = [7, 14, 30][run % 3];
        format!(
            "{run},{},backfill,mapreduce,16384,{},{days}\n",
            1_709_251_200 + 21_600 * run,
            300 * days + run
        )
    };
    let header = "job_id,submit_time,name,framework,requested_memory_mb,peak_memory_mb,days\n";
    sandbox.write("runs.csv", header.to_owned() + &(0..60).map(row).collect::<String>());
    sandbox.run("train runs.csv --feature days --out model");
    let advice = sandbox.json("advise --model model --name backfill --feature days=3");
    assert_eq!(advice["stages"][0]["target_mb"], 3072);
}
