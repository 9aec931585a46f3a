use serde_json::{Value, json};
use yarnwise_domain::{AttemptEnd, Job, Shortage, Status, Timestamp};

use crate::support::{compressed, jobs, read_files, try_read};

const MIB: u64 = 1 << 20;

fn event(kind: &str, fields: Value) -> Value {
    let mut event = json!({"Event": format!("SparkListener{kind}")});
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

fn task(executor: &str, heap_mb: u64) -> Value {
    event(
        "TaskEnd",
        json!({
            "Task Info": {"Executor ID": executor, "Host": "worker", "Launch Time": 12_000, "Finish Time": 20_000},
            "Task Executor Metrics": {"JVMHeapMemory": heap_mb * MIB},
            "Task Metrics": {"Executor CPU Time": 3_000_000_000_u64, "Shuffle Read Metrics": {"Remote Bytes Read": 5}},
        }),
    )
}

/// It asks for one executor, and later gets a second.
fn events() -> Vec<Value> {
    let added = |id, time| {
        event(
            "ExecutorAdded",
            json!({"Timestamp": time, "Executor ID": id, "Executor Info": {"Host": "worker", "Total Cores": 4}}),
        )
    };
    vec![
        event("LogStart", json!({"Spark Version": "3.5.1"})),
        event(
            "EnvironmentUpdate",
            json!({"Spark Properties": {
                "spark.master": "yarn", "spark.executor.memory": "8g", "spark.yarn.queue": "nightly",
                "spark.dynamicAllocation.enabled": "true", "spark.jdbc.password": "hunter2",
            }}),
        ),
        event(
            "ApplicationStart",
            json!({"App Name": "report", "App ID": "application_17_0001", "Timestamp": 1000, "User": "etl"}),
        ),
        added("1", 10_000),
        task("1", 2000),
        added("2", 30_000),
        task("2", 3000),
        event(
            "StageExecutorMetrics",
            json!({"Executor ID": "driver", "Executor Metrics": {"JVMHeapMemory": 7000 * MIB}}),
        ),
        event(
            "ExecutorRemoved",
            json!({"Timestamp": 50_000, "Executor ID": "2", "Removed Reason": "Executor killed by driver."}),
        ),
        event("JobEnd", json!({"Job Result": {"Result": "JobSucceeded"}})),
        event("ApplicationEnd", json!({"Timestamp": 70_000})),
    ]
}

fn text(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

pub fn log() -> String {
    text(&events())
}

fn changed(change: impl FnOnce(&mut Vec<Value>)) -> Job {
    let mut events = events();
    change(&mut events);
    jobs(text(&events)).remove(0)
}

#[test]
fn an_application_is_one_stage_of_executors_and_keeps_no_secret() {
    let job = jobs(log()).remove(0);
    let (request, result) = (&job.submission.stages[0], &job.outcome.stages[0]);
    assert_eq!(
        (
            request.containers.memory_mb,
            request.containers.heap_mb,
            request.containers.overhead_mb,
            request.containers.vcores
        ),
        (Some(9011), Some(8192), Some(819), Some(4))
    );
    assert_eq!((request.tasks, result.task_seconds, result.cpu_seconds), (1, Some(80.0), Some(6.0)));
    assert_eq!(
        job.attempts.iter().map(|executor| executor.seconds().unwrap()).collect::<Vec<_>>(),
        [60.0, 20.0]
    );
    assert_eq!(
        (job.outcome.finish_time, job.master_memory_mb, job.submission.queue.as_str()),
        (Some(Timestamp(70_000)), Some(896), "nightly")
    );
    assert!(!format!("{job:?}").contains("hunter2"));
}

#[test]
fn the_whole_overhead_counts_as_needed_unless_the_process_tree_was_measured() {
    let peaks = |metrics: Value| {
        let result = changed(|events| events[6]["Task Executor Metrics"] = metrics).outcome.stages.remove(0);
        [result.peak_memory_mb, result.peak_heap_mb, result.peak_overhead_mb].map(|peak| peak.unwrap_or(-1.0))
    };
    let measured = |jvm_mb, python_mb| json!({"JVMHeapMemory": 3000 * MIB, "ProcessTreeJVMRSSMemory": jvm_mb * MIB, "ProcessTreePythonRSSMemory": python_mb * MIB});
    assert_eq!(peaks(measured(0, 0)), [3819.0, 3000.0, -1.0]);
    assert_eq!(peaks(measured(3200, 100)), [3300.0, 3000.0, 300.0]);
    assert_eq!(peaks(measured(7000, 0)), [7000.0, 3000.0, 819.0], "the rest is idle heap");
    assert_eq!(peaks(measured(3200, 2000)), [5200.0, 3000.0, 2200.0]);
    let direct = json!({"JVMHeapMemory": 3000 * MIB, "DirectPoolMemory": 5000 * MIB});
    assert_eq!(peaks(direct), [8000.0, 3000.0, -1.0], "direct buffers may live in idle heap");
}

#[test]
fn a_log_without_memory_metrics_names_the_setting() {
    let reading = try_read(log().replace("JVMHeapMemory", "Other")).unwrap();
    assert_eq!(reading.jobs[0].outcome.stages[0].peak_memory_mb, None);
    assert!(reading.remarks.contains("spark.eventLog.logStageExecutorMetrics=true"));
}

#[test]
fn a_lost_executor_is_a_kill_only_for_memory() {
    for (reason, end, status) in [
        (
            "Container killed by YARN for exceeding physical memory limits",
            AttemptEnd::OutOfMemory,
            Status::OutOfMemory,
        ),
        (
            "Container from a bad node: c on host: h. Exit status: 52. Diagnostics",
            AttemptEnd::OutOfMemory,
            Status::OutOfMemory,
        ),
        (
            "Container marked as failed: c. Exit status: 143. Killed by external signal",
            AttemptEnd::OutOfMemory,
            Status::OutOfMemory,
        ),
        ("Container c on host: h was preempted.", AttemptEnd::Killed, Status::Failed),
    ] {
        let job = changed(|events| {
            events[8]["Removed Reason"] = reason.into();
            events[9]["Job Result"] = json!({"Result": "JobFailed", "Exception": {"Message": reason}});
        });
        let killed_at_mb = Some(9011).filter(|_| end == AttemptEnd::OutOfMemory);
        assert_eq!(
            (job.attempts[1].end, job.outcome.status, job.outcome.stages[0].killed_at_mb),
            (end, status, killed_at_mb)
        );
    }
}

#[test]
fn a_signal_is_no_kill_where_the_executors_had_room_to_spare() {
    for (heap_mb, killed_for) in [(3000, None), (7900, Some(Shortage::Terminated))] {
        let job = changed(|events| {
            events[4] = task("1", heap_mb);
            events[8]["Removed Reason"] = "Container from a bad node: c. Exit status: 143.".into();
        });
        let result = &job.outcome.stages[0];
        assert_eq!((result.killed_at_mb.is_some(), result.killed_for), (killed_for.is_some(), killed_for));
    }
}

#[test]
fn a_tasks_error_says_which_memory_it_lacked() {
    for (class, text, shortage) in [
        ("java.lang.OutOfMemoryError", "Direct buffer memory", Some(Shortage::Direct)),
        ("org.apache.spark.api.python.PythonException", "Traceback:\nMemoryError\n", Some(Shortage::Python)),
        ("org.apache.spark.memory.SparkOutOfMemoryError", "Unable to acquire 9 bytes", Some(Shortage::Heap)),
        ("java.io.IOException", "curl exited with code 52", None),
        ("java.lang.IllegalStateException", "no such table", None),
    ] {
        let job = changed(|events| {
            events[4]["Task End Reason"] = json!({"Class Name": class, "Description": text})
        });
        assert_eq!(job.outcome.stages[0].killed_for, shortage, "{class}");
    }
}

#[test]
fn spill_collection_and_execution_memory_are_read_without_any_shuffle() {
    let metrics = json!({
        "Executor Run Time": 8000, "JVM GC Time": 2000, "Disk Bytes Spilled": 77, "Peak Execution Memory": 450 * MIB,
    });
    let result = changed(|events| events[4]["Task Metrics"] = metrics).outcome.stages.remove(0);
    assert_eq!(
        (result.spilled_bytes, result.gc_seconds, result.busy_seconds),
        (Some(77), Some(0.5), Some(2.0))
    );
    assert_eq!(result.spill_free_heap_mb, Some(300.0 + 4.0 * 450.0 / 0.6));
}

#[test]
fn the_environment_tells_of_python_and_of_the_sites_limits_and_keeps_no_option_that_may_be_secret() {
    assert_eq!(jobs(log())[0].submission.stages[0].containers.runs_python, Some(false));
    let job = changed(|events| {
        events[1]["System Properties"] = json!({"sun.java.command": "SparkSubmit --master yarn model.R"});
        events[1]["Hadoop Properties"] =
            json!({"yarn.scheduler.minimum-allocation-mb": "512", "key": "hunter2"});
        events[1]["Spark Properties"]["spark.executor.extraJavaOptions"] = "-Xss4m -Dpassword=hunter2".into();
    });
    let request = &job.submission.stages[0];
    assert_eq!(
        (request.containers.runs_python, request.containers.java_options.as_str()),
        (Some(true), "-Xss4m #")
    );
    assert!(job.submission.site.step_mb == Some(512) && !format!("{job:?}").contains("hunter2"));
}

#[test]
fn a_sized_run_gets_its_owners_request_back() {
    let job = changed(|events| {
        events[1]["Spark Properties"]["spark.yarn.tags"] = "yarnwise.sized.executor=9011:12000:10000:4".into()
    });
    assert_eq!(
        (
            job.outcome.stages[0].advised_mb,
            job.outcome.stages[0].advised_heap_mb,
            job.submission.stages[0].containers.overhead_mb
        ),
        (Some(9011), Some(8192), Some(2000))
    );
}

#[test]
fn a_stream_is_open_ended() {
    let started = json!({"Event": "org.apache.spark.sql.streaming.StreamingQueryListener$QueryStartedEvent"});
    assert!(changed(|events| events.insert(4, started)).submission.is_open_ended);
}

#[test]
fn every_codec_and_any_unknown_event_give_the_same_job() {
    let newer = changed(|events| {
        events[4]["Task Info"]["Mood"] = json!([{"level": 3}]);
        events.insert(4, event("MoodChanged", json!({"Timestamp": "noon"})));
    });
    let spaced = format!("# exported\n\n{}", log().replace("\":", "\": ").replace('\n', "\r\n"));
    for file in compressed(log().as_bytes()).into_iter().chain([spaced.into()]) {
        assert_eq!(jobs(file), std::slice::from_ref(&newer));
    }
}

#[test]
fn a_log_that_ends_inside_a_frame_is_incomplete() {
    for file in compressed(log().as_bytes()) {
        let reading = try_read(&file[..file.len() - 60]).unwrap();
        assert_eq!(reading.jobs[0].outcome.status, Status::Incomplete);
        assert!(reading.faults[0].contains("ends in the middle"), "{:?}", reading.faults);
    }
}

#[test]
fn a_missing_part_is_reported_and_leaves_the_peak_unknown() {
    let parts: Vec<_> = (1..)
        .zip(events())
        .map(|(number, event)| (format!("events_{number}_application_17_0001"), text(&[event])))
        .collect();
    let mut files: Vec<_> = parts.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
    assert_eq!(read_files(&files, files.len(), &Default::default()).unwrap().jobs, jobs(log()));
    files.remove(4);
    let reading = read_files(&files, files.len(), &Default::default()).unwrap();
    assert!(reading.faults[0].starts_with("part 5 is missing"));
    assert_eq!(reading.jobs[0].outcome.stages[0].peak_memory_mb, None);
}

#[test]
fn only_a_shutdown_makes_a_cancelled_job_the_applications_end() {
    for (why, status) in
        [("because SparkContext was shut down", Status::Killed), ("as it is not needed", Status::Succeeded)]
    {
        let result =
            json!({"Result": "JobFailed", "Exception": {"Message": format!("Job 1 cancelled {why}")}});
        assert_eq!(changed(|events| events[9]["Job Result"] = result).outcome.status, status);
    }
}

#[test]
fn the_container_follows_emrs_factor_and_holds_off_heap_memory_from_spark_3() {
    for (version, memory_mb) in [("2.4.8", 8192 + 1536), ("3.5.1", 8192 + 1536 + 2048)] {
        let job = changed(|events| {
            events[0]["Spark Version"] = version.into();
            for (key, value) in [
                ("yarn.executor.memoryOverheadFactor", "0.1875"),
                ("memory.offHeap.enabled", "true"),
                ("memory.offHeap.size", "2g"),
            ] {
                events[1]["Spark Properties"][format!("spark.{key}")] = value.into();
            }
        });
        assert_eq!(job.submission.stages[0].containers.memory_mb, Some(memory_mb));
    }
}

fn stage(id: i64, rdd: i64, parents: &[i64], start: i64) -> Value {
    json!({
        "Stage ID": id, "Stage Name": "count at Job.scala:3", "Parent IDs": parents, "RDD Info": [{"RDD ID": rdd}],
        "Submission Time": start, "Completion Time": start + 5000,
    })
}

fn stage_events(info: Value, tasks: i64) -> Vec<Value> {
    let start = info["Submission Time"].as_i64().unwrap();
    let end = |task: i64| {
        let fields = json!({
            "Stage ID": info["Stage ID"], "Task End Reason": {"Reason": "Success"},
            "Task Info": {"Executor ID": "1", "Launch Time": start, "Finish Time": start + 1000 + task % 4000},
            "Task Metrics": {"JVM GC Time": 100, "Disk Bytes Spilled": 7, "Input Metrics": {"Bytes Read": MIB}},
        });
        event("TaskEnd", fields)
    };
    (0..tasks).map(end).chain([event("StageCompleted", json!({"Stage Info": info}))]).collect()
}

fn with_stages(stages: Vec<Value>) -> Job {
    changed(|events| drop(events.splice(4..7, stages)))
}

#[test]
fn a_stage_that_a_later_job_skips_is_still_its_childs_parent() {
    let second_job = event("JobStart", json!({"Stage Infos": [stage(1, 70, &[], 0), stage(2, 71, &[1], 0)]}));
    let events = [
        stage_events(stage(0, 70, &[], 11_000), 3),
        vec![second_job],
        stage_events(stage(2, 71, &[1], 20_000), 2),
    ];
    let job = with_stages(events.concat());
    let stages = &job.trace.as_ref().unwrap().stages;
    assert_eq!(
        (stages.len(), &stages[1].parents, stages[1].name.as_str()),
        (2, &vec![0], "2 (count at Job.scala:3)")
    );
    assert_eq!((stages[0].times.tasks(), stages[0].spilled_bytes), (3, Some(21)));
    assert_eq!(job.submission.stages[0].input_bytes, Some(5 * MIB));
}

#[test]
fn a_trace_is_bounded_and_keeps_a_stages_work_and_its_longest_task() {
    let wide = with_stages(stage_events(stage(0, 0, &[], 11_000), 20_000)).trace.unwrap();
    let times = &wide.stages[0].times;
    assert!(times.batches().len() < 1000 && (times.total_seconds() / 59_990.0 - 1.0).abs() < 0.001);
    assert_eq!((times.tasks(), times.longest_seconds() as f32), (20_000, 4.999));

    let many = (0..10_001).flat_map(|id| stage_events(stage(id, id, &[], 11_000 + id), 1));
    let long = with_stages(many.collect()).trace.unwrap();
    assert_eq!((long.stages.len(), long.is_partial), (10_000, true));
}

#[test]
fn a_databricks_part_that_is_there_twice_is_read_once() {
    let (early, late) = (text(&events()[..5]), text(&events()[5..]));
    let packed = crate::support::gzipped(early.as_bytes());
    let files = [
        ("eventlog-2024-03-01--23-00", early.as_bytes()),
        ("eventlog-2024-03-01--23-00.gz", &packed),
        ("eventlog", late.as_bytes()),
    ];
    assert_eq!(read_files(&files, 3, &Default::default()).unwrap().jobs, jobs(log()));
}
