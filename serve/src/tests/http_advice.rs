//! Tests of advice as JSON over HTTP.

use serde_json::{Value, json};

use super::harness::*;
use crate::MAX_REQUEST_BYTES;

fn spark_report(serial: u64) -> pb::Report {
    let mut report = report(serial, 3400.0);
    let job = report.submission.as_mut().unwrap();
    job.framework = pb::Framework::Spark.into();
    job.stages[0] = pb::StageRequest {
        name: "executor".into(),
        memory_mb: Some(18022),
        heap_mb: Some(16384),
        vcores: Some(1),
        runs_python: Some(false),
        ..job.stages[0].clone()
    };
    report.outcome.as_mut().unwrap().stages[0].peak_heap_mb = Some(2000.0);
    report
}

/// The server knows ten runs of a Spark job with executors of 16 GiB, which need far less.
fn with_history(config: &str) -> Harness {
    let harness = Harness::new(config);
    harness.observe((0..10).map(spark_report).collect()).unwrap();
    harness
}

fn advice(harness: &Harness, request: Value) -> Value {
    let (status, body) = harness.post(&request.to_string(), true);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

fn run(memory: &str) -> Value {
    json!({ "name": "nightly", "user": "etl", "spark_conf": { "spark.executor.memory": memory, "spark.yarn.tags": "mine" } })
}

#[test]
fn it_gives_the_sizes_that_grpc_does_with_the_settings_as_a_map() {
    let harness = with_history("[live]\nqueues = ['root']");
    let submission = Some(pb::Submission { name: "nightly".into(), ..Default::default() });
    let request = pb::AdviseRequest { submission, ..Default::default() };
    let expected = harness.wait(harness.grpc().advise(request)).unwrap().into_inner().stages.remove(0);
    let heap = format!("{}m", expected.heap_mb.unwrap());

    let by_name = advice(&harness, json!({ "name": "nightly" }));
    let for_a_run = advice(&harness, run("16g"));

    assert_eq!((expected.memory_mb, &by_name["stages"][0]["memory_mb"]), (14336, &json!(14336)));
    assert!(
        by_name["settings"]["spark.executor.memory"] == heap && by_name["withheld"].is_null(),
        "{by_name}"
    );
    assert_eq!(for_a_run["settings"]["spark.executor.memory"], heap);
    assert_eq!(
        for_a_run["settings"]["spark.yarn.tags"],
        "mine,yarnwise.name=nightly,yarnwise.sized.executor=14336:18022:16384:1"
    );
}

#[test]
fn the_settings_hold_no_size_that_should_not_be_applied() {
    let harness = with_history("[live]\nqueues = ['root']");
    let withheld = |request| {
        let reply = advice(&harness, request);
        assert!(reply["settings"].as_object().unwrap().keys().all(|key| key == "spark.yarn.tags"), "{reply}");
        reply["withheld"]["code"].clone()
    };
    let mut retry = run("16g");
    retry["retry"] = true.into();
    assert_eq!([withheld(retry), withheld(run("24g"))], ["retry", "other_request"]);
    harness.reconfigure("shadow = true");
    assert_eq!([withheld(run("16g")), withheld(json!({ "name": "nightly" }))], ["shadow", "shadow"]);
}

#[test]
fn a_size_after_a_kill_keeps_within_the_callers_maximum() {
    let harness = with_history("[live]\nqueues = ['root']");
    let mut killed = spark_report(10);
    killed.outcome.as_mut().unwrap().stages[0].killed_at_mb = Some(18022);
    harness.observe(vec![killed]).unwrap();
    let size = |maximum: Value| {
        let mut request = run("16g");
        request["max_memory_mb"] = maximum;
        advice(&harness, request)["stages"][0]["memory_mb"].as_u64().unwrap()
    };
    assert!(size(Value::Null) > 20480 && size(20480.into()) == 20480);
}

#[test]
fn it_needs_the_advise_right_and_keeps_the_limit_on_a_request() {
    let harness = Harness::with_token("['advise']");
    let job = r#"{"name": "x"}"#;
    let padded = |length: usize| job.to_owned() + &" ".repeat(length - job.len());
    assert_eq!(
        [harness.post(job, false).0, Harness::with_token("['monitor']").post(job, true).0],
        [401, 403]
    );
    assert_eq!(
        [MAX_REQUEST_BYTES, MAX_REQUEST_BYTES + 1].map(|length| harness.post(&padded(length), true).0),
        [200, 413]
    );
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let harness = Harness::new("");
    for (body, cause) in [
        ("", "line 1"),
        ("{}", "name is missing"),
        (r#"["x"]"#, "object"),
        (r#"{"name": "x", "usr": "etl"}"#, "unknown field `usr`"),
        (r#"{"name": "x", "at": "noon"}"#, "RFC 3339"),
        (r#"{"name": "x", "max_cut": 101}"#, "max_cut"),
        (r#"{"name": "x", "framework": "flink"}"#, "framework"),
        (r#"{"name": "x", "features": {"days": [7]}}"#, "days"),
        (r#"{"name": "x", "spark_conf": {"spark.executor.memory": "lots"}}"#, "spark.executor.memory"),
        (r#"{"name": "x", "input_bytes": 18446744073709551615}"#, "input_bytes"),
    ] {
        let (status, text) = harness.post(body, false);
        assert!(status == 400 && text.contains(cause), "{body}: {text}");
    }
    assert!(harness.get("/metrics").contains(r#"method="advise",code="InvalidArgument"} 10"#));
}
