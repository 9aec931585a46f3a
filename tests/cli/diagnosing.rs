//! `diagnose`, and advice on executors and drivers, on Spark logs with one known fault each.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::spark_run::{SparkRun, Task, reducers, scans};

fn healthy() -> SparkRun {
    SparkRun::of([scans(80, 10), reducers(200, 4, 50)])
}

fn with_runs(runs: impl IntoIterator<Item = SparkRun>) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, run) in (1..).zip(runs) {
        let run = SparkRun { number, ..run };
        sandbox.write(&format!("logs/{}", run.id()), run.log());
    }
    sandbox
}

fn diagnosis(run: SparkRun) -> Value {
    with_runs([run]).json("diagnose logs")["jobs"][0].take()
}

#[track_caller]
fn only_finding(run: SparkRun, code: &str) -> Value {
    let mut findings = diagnosis(run)["findings"].take();
    let codes: Vec<&Value> = findings.as_array().unwrap().iter().map(|finding| &finding["code"]).collect();
    assert_eq!(codes, [code], "{findings}");
    findings[0].take()
}

fn with_each(tasks: Vec<Task>, change: impl Fn(Task) -> Task) -> Vec<Task> {
    tasks.into_iter().map(change).collect()
}

#[test]
fn a_healthy_job_has_no_finding_and_its_time_adds_up() {
    let job = diagnosis(healthy());
    assert_eq!(job["findings"], json!([]));
    let time = json!({"waiting_seconds": 3.0, "driver_seconds": 3.0, "task_seconds": 200.0, "critical_path_seconds": 14.0});
    assert_eq!((&job["time"], &job["seconds"]), (&time, &json!(206.0)));
}

#[test]
fn the_time_with_other_executors_is_what_such_a_run_takes() {
    let estimates = with_runs([healthy()]).json("diagnose logs --executors 1,3,16");
    for point in estimates["jobs"][0]["scaling"].as_array().unwrap() {
        let executors = point["executors"].as_u64().unwrap() as usize;
        assert_eq!(
            point["seconds"],
            diagnosis(SparkRun { executors, ..healthy() })["seconds"],
            "{executors}"
        );
    }
    assert_eq!(estimates["jobs"][0]["scaling"].as_array().unwrap().len(), 3);
}

#[test]
fn skew_costs_the_time_that_even_tasks_would_save() {
    let mut tasks = reducers(8, 10, 100);
    tasks[0] = reducers(1, 90, 900).remove(0);
    let run = SparkRun {
        settings: vec![("spark.sql.adaptive.enabled", "false")],
        ..SparkRun::of([scans(240, 10), tasks])
    };
    let finding = only_finding(run, "skew");
    assert_eq!(finding["cost_seconds"], 70.0);
    assert_eq!(finding["settings"]["spark.sql.adaptive.skewJoin.enabled"], "true");
    assert!(finding["evidence"].as_str().unwrap().contains("9 times as much data"), "{finding}");
}

#[test]
fn a_spill_gets_more_partitions_only_where_that_setting_made_the_stage() {
    let spilling = |count| with_each(reducers(count, 60, 1500), |task| Task { spilled_mb: 1000, ..task });
    let by_setting = only_finding(SparkRun::of([spilling(200)]), "spill");
    assert_eq!(by_setting["settings"], json!({"spark.sql.shuffle.partitions": "600"}));
    assert_eq!(only_finding(SparkRun::of([spilling(16)]), "spill")["settings"], json!({}));
    let of_rdds = SparkRun { rdd: json!({"Name": "ShuffledRDD"}), ..SparkRun::of([spilling(200)]) };
    assert_eq!(only_finding(of_rdds, "spill")["settings"], json!({}));
}

#[test]
fn garbage_collection_gets_a_larger_heap() {
    let tasks = with_each(scans(80, 10), |task| Task { gc_millis: 4000, ..task });
    let finding = only_finding(SparkRun::of([tasks]), "gc");
    let heap = finding["settings"]["spark.executor.memory"].as_str().unwrap();
    assert!(heap.trim_end_matches('m').parse::<u32>().unwrap() > 6000, "{finding}");
    assert_eq!(finding["cost_seconds"], 35.0);
}

#[test]
fn idle_executors_are_cut_unless_the_job_is_a_session() {
    let narrow = SparkRun { executors: 20, ..SparkRun::of([scans(6, 300)]) };
    let finding = only_finding(narrow.clone(), "idle_executors");
    assert_eq!(finding["settings"], json!({"spark.executor.instances": "3"}));
    let session = only_finding(SparkRun { name: "Spark shell", ..narrow }, "idle_executors");
    assert_eq!(session["settings"]["spark.dynamicAllocation.enabled"], "true");
}

#[test]
fn dynamic_allocation_is_advised_only_where_it_would_start_and_let_executors_go() {
    let session = SparkRun { name: "Spark shell", executors: 20, ..SparkRun::of([scans(6, 300)]) };
    let old = SparkRun { version: "2.4.8", ..session.clone() };
    assert_eq!(only_finding(old, "idle_executors")["settings"], json!({}));
    let caching = SparkRun { rdd: json!({"Storage Level": {"Use Memory": true}}), ..session };
    assert_eq!(diagnosis(caching)["findings"], json!([]));
}

#[test]
fn a_cut_leaves_tasks_their_memory_and_never_comes_together_with_a_wider_stage() {
    let hungry = with_each(scans(6, 300), |task| Task { working_mb: 2000, ..task });
    let finding = only_finding(SparkRun { executors: 20, ..SparkRun::of([hungry]) }, "idle_executors");
    assert_eq!(finding["settings"], json!({"spark.executor.instances": "6"}));

    let four = ("spark.sql.shuffle.partitions", "4");
    let narrow = SparkRun { executors: 50, settings: vec![four], ..SparkRun::of([reducers(4, 900, 4096)]) };
    assert_eq!(diagnosis(narrow.clone())["settings"], json!({"spark.executor.instances": "2"}));
    let dynamic = SparkRun {
        executors: 2,
        settings: vec![four, ("spark.dynamicAllocation.enabled", "true")],
        ..narrow
    };
    assert_eq!(
        only_finding(dynamic, "too_few_partitions")["settings"],
        json!({"spark.sql.shuffle.partitions": "40"})
    );
}

#[test]
fn too_few_and_too_many_partitions_are_found() {
    let large = with_each(scans(2, 200), |task| Task { input_mb: 1024, ..task });
    let run = SparkRun::of([large, reducers(200, 40, 100)]);
    assert_eq!(only_finding(run.clone(), "too_few_partitions")["settings"], json!({}));
    let by_setting = SparkRun { settings: vec![("spark.sql.files.maxPartitionBytes", "1g")], ..run };
    let smaller = json!({"spark.sql.files.maxPartitionBytes": (256 << 20).to_string()});
    assert_eq!(only_finding(by_setting, "too_few_partitions")["settings"], smaller);
    let tiny = vec![Task { millis: 100, launch_millis: 60, input_mb: 1, ..Task::default() }; 4000];
    only_finding(SparkRun::of([tiny]), "too_many_partitions");
}

#[test]
fn failed_and_lost_attempts_are_told_apart() {
    let with_failures = |failure: Value| {
        let failed = with_each(scans(16, 10), |task| Task { failure: Some(failure.clone()), ..task });
        SparkRun::of([[failed, scans(80, 10)].concat()])
    };
    let thrown = json!({"Reason": "ExceptionFailure", "Class Name": "java.io.IOException"});
    assert_eq!(only_finding(with_failures(thrown), "retries")["cost_seconds"], 20.0);
    let preempted =
        json!({"Reason": "ExecutorLostFailure", "Loss Reason": "Container on host: worker was preempted."});
    only_finding(with_failures(preempted), "lost_executors");
}

#[test]
fn a_death_for_memory_gets_a_larger_heap_from_that_one_log() {
    let mut run = healthy();
    let death = json!({"Reason": "ExceptionFailure", "Class Name": "java.lang.OutOfMemoryError", "Description": "Java heap space"});
    run.stages[0][0].failure = Some(death);
    let job = diagnosis(run);
    let finding =
        job["findings"].as_array().unwrap().iter().find(|one| one["code"] == "out_of_memory").unwrap();
    let heap = finding["settings"]["spark.executor.memory"].as_str().unwrap();
    assert!(heap.trim_end_matches('m').parse::<u32>().unwrap() > 5000, "{finding}");
}

#[test]
fn a_driver_that_works_alone_is_found() {
    let job = diagnosis(SparkRun { driver_seconds: 200, ..healthy() });
    assert!(
        job["findings"].as_array().unwrap().iter().any(|finding| finding["code"] == "driver_time"),
        "{job}"
    );
}

#[test]
fn a_slow_run_is_compared_with_its_own_earlier_runs() {
    let grown = SparkRun::of([scans(240, 10), reducers(200, 4, 50)]);
    let sandbox =
        with_runs([healthy(), healthy(), healthy(), SparkRun { name: "other", ..grown.clone() }, grown]);
    let job = &sandbox.json("diagnose logs")["jobs"][0];
    assert_eq!((&job["job_id"], &job["usual_runs"]), (&json!("application_1700000000000_0005"), &json!(3)));
    assert_eq!(
        (&job["findings"][0]["code"], &job["findings"][0]["cost_seconds"]),
        (&json!("slower_than_usual"), &json!(200.0))
    );
    let input =
        json!({"measure": "input_bytes", "value": (240_u64 << 27) as f64, "usual": (80_u64 << 27) as f64});
    assert!(job["changes"].as_array().unwrap().contains(&input), "{job}");
    assert_eq!(
        sandbox.json("diagnose logs --job application_1700000000000_0004")["jobs"][0]["usual_runs"],
        0
    );
    assert!(sandbox.exits(1, "diagnose logs --job application_1_1").1.contains("no job"));
}

#[test]
fn one_recurring_job_does_not_fill_the_list() {
    let idle = |name, executors| SparkRun { name, executors, ..SparkRun::of([scans(6, 300)]) };
    let sandbox = with_runs([idle("large", 40), idle("small", 10), idle("large", 40), healthy()]);
    let jobs = sandbox.json("diagnose logs")["jobs"].take();
    let names: Vec<&Value> = jobs.as_array().unwrap().iter().map(|job| &job["name"]).collect();
    assert_eq!(names, ["large", "small", "large", "nightly"]);
}

#[test]
fn the_report_has_its_three_charts_and_keeps_names_as_text() {
    let sandbox = with_runs([SparkRun { name: "<script>nightly", ..healthy() }]);
    sandbox.run("diagnose logs --report job.html");
    let page = sandbox.read("job.html");
    assert!(page.matches("<svg").count() >= 3);
    assert!(
        page.contains("&lt;script&gt;nightly")
            && !page.contains("<script>nightly")
            && !page.contains("<b>Job")
    );
}

#[test]
fn a_dataset_is_diagnosed_as_its_logs_are() {
    let sandbox = Sandbox::new();
    yarnwise_datasets::sample::save(&sandbox.path("logs")).unwrap();
    assert!(!sandbox.exits(0, "ingest logs --strict --out history").1.contains("warning"));
    let from_logs = sandbox.json("diagnose logs");
    assert_eq!(sandbox.json("diagnose history"), from_logs);
    let codes_of = |name: &str| -> Vec<String> {
        let runs = from_logs["jobs"].as_array().unwrap().iter().filter(|job| job["name"] == name);
        runs.map(|job| job["findings"][0]["code"].as_str().unwrap_or("healthy").to_owned()).collect()
    };
    for (name, code) in [("sessionize", "skew"), ("ledger-audit", "idle_executors"), ("top-words", "healthy")]
    {
        assert!(codes_of(name).len() >= 3 && codes_of(name).iter().all(|own| own == code), "{name}");
    }
}

#[test]
fn advice_has_the_count_that_the_widest_run_could_use() {
    let run = |tasks, settings| SparkRun { executors: 20, settings, ..SparkRun::of([scans(tasks, 300)]) };
    let fixed = with_runs([6, 10, 6].map(|tasks| run(tasks, Vec::new())));
    assert!(fixed.run("advise logs --rank-by vcores").contains("--num-executors 5"));
    let saving = &fixed.json("advise logs")["savings"][0];
    let share = saving["saved_gb_hours"].as_f64().unwrap() / saving["held_gb_hours"].as_f64().unwrap();
    assert!((0.65..0.76).contains(&share), "{saving}");
    let dynamic = vec![
        ("spark.dynamicAllocation.enabled", "true"),
        ("spark.executor.instances", "1"),
        ("spark.dynamicAllocation.maxExecutors", "100"),
    ];
    let dynamic = with_runs([6, 10, 6].map(|tasks| run(tasks, dynamic.clone())));
    assert!(dynamic.run("advise logs").contains("spark.dynamicAllocation.maxExecutors=5"));
    assert!(!with_runs(vec![healthy(); 3]).run("advise logs").contains("--num-executors"));
}

#[test]
fn a_driver_is_sized_only_in_cluster_mode() {
    let advice = |mode| {
        let settings = vec![("spark.submit.deployMode", mode), ("spark.driver.memory", "16g")];
        with_runs(vec![SparkRun { settings, ..healthy() }; 6]).run("advise logs")
    };
    // A quarter off 18,022 MiB rounds up to 14,336, of which the unmeasured overhead keeps its share.
    let step = "--driver-memory 12698m --conf spark.driver.memoryOverhead=1638m";
    assert!(advice("cluster").contains(step), "{}", advice("cluster"));
    assert!(!advice("client").contains("--driver-memory"));
}
