//! The protobuf files are a real session's, from `yarn/lab RecordTez`. The other logs are made here.

use std::path::Path;

use serde_json::{Value, json};
use yarnwise_domain::{Framework, Job, Shortage, Status, Timestamp};
use yarnwise_logs::table::TableOptions;
use yarnwise_logs::{Content, LocalFiles};

use crate::support::{gzipped, jobs, read_files, try_read};

const SESSION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/tez");
const HIVE_MAP: &str = "org.apache.hadoop.hive.ql.exec.tez.MapTezProcessor";
const MIB: u64 = 1 << 20;

fn entity(id: &str, kind: &str, event: &str, second: i64, info: Value) -> Value {
    let events = json!([{"ts": 1_700_000_000_000 + 1000 * second, "eventtype": event}]);
    json!({"entity": id, "entitytype": kind, "events": events, "otherinfo": info})
}

fn application() -> Value {
    let config = json!({
        "hive.tez.container.size": "4096", "tez.runtime.io.sort.mb": "800", "tez.queue.name": "bi",
        "javax.jdo.option.ConnectionPassword": "hunter2",
    });
    json!({"entity": "tez_application_17_0001", "entitytype": "TEZ_APPLICATION", "otherinfo": {"user": "etl", "config": config}})
}

/// Two maps take 10 s each, and then a reducer takes 5 s.
fn dag(number: i64, day: &str) -> Vec<Value> {
    let start = 100 * number;
    let query = json!({"description": format!("SELECT count(*) FROM sales WHERE day = '{day}'")});
    let plan = json!({
        "dagName": format!("etl_2024030112000{number}_0a1b2c3d-0000-1111-2222-33334444555{number}:{number}"),
        "dagInfo": query.to_string(),
        "vertices": [{"vertexName": "Reducer 2"}, {"vertexName": "Map 1", "processorClass": HIVE_MAP}],
        "edges": [{"inputVertexName": "Map 1", "outputVertexName": "Reducer 2"}],
    });
    let id = format!("dag_17_0001_{number}");
    let mut entities = vec![entity(&id, "TEZ_DAG_ID", "DAG_SUBMITTED", start, json!({"dagPlan": plan}))];
    for (vertex, name, tasks, from, to) in [(0, "Map 1", 2, 1, 11), (1, "Reducer 2", 1, 11, 16)] {
        let serial = format!("17_0001_{number}_0{vertex}");
        let info = json!({"vertexName": name, "numTasks": tasks});
        entities.push(entity(&format!("vertex_{serial}"), "TEZ_VERTEX_ID", "VERTEX_STARTED", start, info));
        for task in 0..tasks {
            let id = format!("attempt_{serial}_00000{task}_0");
            let peak =
                json!({"counterName": "PHYSICAL_MEMORY_BYTES", "counterValue": (700 + 100 * task) * MIB});
            let group =
                json!({"counterGroupName": "org.apache.tez.common.counters.TaskCounter", "counters": [peak]});
            let end = json!({"status": "SUCCEEDED", "counters": {"counterGroups": [group]}});
            entities.push(entity(
                &id,
                "TEZ_TASK_ATTEMPT_ID",
                "TASK_ATTEMPT_STARTED",
                start + from,
                json!({}),
            ));
            entities.push(entity(&id, "TEZ_TASK_ATTEMPT_ID", "TASK_ATTEMPT_FINISHED", start + to, end));
        }
    }
    entities.push(entity(&id, "TEZ_DAG_ID", "DAG_FINISHED", start + 17, json!({"status": "SUCCEEDED"})));
    entities
}

fn session() -> Vec<Value> {
    [vec![application()], dag(1, "2024-03-01"), dag(2, "2024-03-02")].concat()
}

fn history_text(entities: &[Value]) -> String {
    entities.iter().map(|entity| format!("{entity}\u{1}\n")).collect()
}

pub fn log() -> String {
    history_text(&session())
}

fn recorded(dag: u32) -> Job {
    let day = std::fs::read_dir(Path::new(SESSION).join("dag_data")).unwrap().next().unwrap().unwrap().path();
    let parts = ["", "_1"].map(|end| day.join(format!("dag_1798572944897_0001_{dag}_1{end}")));
    let mut jobs = Vec::new();
    let content =
        yarnwise_logs::read(&LocalFiles, &parts, &TableOptions::default(), &mut |job| jobs.push(job));
    assert!(matches!(&content, Ok(Content::Jobs(notes)) if notes.faults.is_empty()), "{content:?}");
    assert_eq!(jobs.len(), 1);
    jobs.remove(0)
}

#[test]
fn a_dag_is_a_job_whose_vertices_follow_their_parents() {
    let job = jobs(log()).remove(0);
    let stages = &job.submission.stages;
    let shape: Vec<_> =
        stages.iter().map(|stage| (stage.name.as_str(), stage.tasks, stage.parents.clone())).collect();
    assert_eq!(shape, [("Map 1", 2, Some(vec![])), ("Reducer 2", 1, Some(vec!["Map 1".to_owned()]))]);
    let containers = &stages[0].containers;
    assert_eq!(
        [containers.memory_mb, containers.heap_mb, containers.sort_buffer_mb],
        [4096, 3276, 800].map(Some)
    );
    let result = &job.outcome.stages[0];
    assert_eq!((result.task_seconds, result.peak_memory_mb), (Some(10.0), Some(800.0)));
    assert_eq!((job.submission.user.as_str(), job.submission.queue.as_str()), ("etl", "bi"));
    assert_eq!(job.outcome.finish_time, Some(Timestamp(1_700_000_117_000)));
    assert!(!format!("{job:?}").contains("hunter2"));
}

#[test]
fn the_runs_of_a_hive_query_have_one_name_without_its_literals() {
    let [first, second] = <[Job; 2]>::try_from(jobs(log())).unwrap().map(|job| job.submission);
    assert_eq!((first.framework, &first.name), (Framework::HiveOnTez, &second.name));
    assert!(
        first.name.to_lowercase().contains("from sales") && !first.name.contains("2024"),
        "{}",
        first.name
    );
}

#[test]
fn a_dag_without_its_final_event_is_incomplete() {
    let mut entities = session();
    entities.pop();
    let statuses: Vec<Status> = jobs(history_text(&entities)).iter().map(|job| job.outcome.status).collect();
    assert_eq!(statuses, [Status::Succeeded, Status::Incomplete]);
}

#[test]
fn a_timeline_reply_in_any_order_and_a_compressed_log_give_the_same_jobs() {
    let mut entities = session();
    entities.reverse();
    assert_eq!(jobs(json!({"entities": entities}).to_string()), jobs(log()));
    assert_eq!(jobs(gzipped(log().as_bytes())), jobs(log()));
}

#[test]
fn the_files_of_a_download_are_one_log() {
    let of_kind = |kind: &str| -> Vec<Value> {
        session().into_iter().filter(|entity| entity["entitytype"] == kind).collect()
    };
    let files = [
        ("application.json", json!({"application": application()})),
        ("dag.json", json!({"dag": of_kind("TEZ_DAG_ID")})),
        ("task_attempts_part_0.json", json!({"task_attempts": of_kind("TEZ_TASK_ATTEMPT_ID")})),
        ("vertices_part_0.json", json!({"vertices": of_kind("TEZ_VERTEX_ID")})),
    ];
    let texts = files.map(|(name, content)| (name, content.to_string()));
    let files = texts.each_ref().map(|(name, text)| (*name, text.as_bytes()));
    assert_eq!(read_files(&files, 4, &TableOptions::default()).unwrap().jobs, jobs(log()));
}

#[test]
fn without_its_configuration_a_dags_sizes_are_unknown_and_not_guessed() {
    let reading = try_read(history_text(&session()[1..])).unwrap();
    assert_eq!(reading.jobs[0].submission.stages[0].containers.memory_mb, None);
    assert!(reading.remarks.contains("without its application's configuration"));
}

#[test]
fn a_query_whose_tasks_cannot_have_had_the_sessions_heap_has_unknown_sizes() {
    let size_with = |counter: &str| {
        let log = log().replace("PHYSICAL_MEMORY_BYTES", counter);
        let size = |log: String| jobs(log)[0].submission.stages[0].containers.memory_mb;
        [size(log.clone()), size(log.replace("\"4096\"", "\"512\""))]
    };
    assert_eq!(size_with("COMMITTED_HEAP_BYTES"), [Some(4096), None]);
    assert_eq!(size_with("VIRTUAL_MEMORY_BYTES"), [None, Some(512)]);
}

#[test]
fn a_vertex_with_attempts_missing_has_its_own_mean_and_no_peak() {
    let mut entities = session();
    entities[2]["otherinfo"] =
        json!({"vertexName": "Map 1", "numSucceededTasks": 9, "stats": {"avgTaskDuration": 30_000}});
    let reading = try_read(history_text(&entities)).unwrap();
    let result = &reading.jobs[0].outcome.stages[0];
    assert_eq!((result.task_seconds, result.peak_memory_mb), (Some(30.0), None));
    assert!(reading.remarks.contains("attempts are missing"));
}

#[test]
fn an_empty_reply_among_others_changes_nothing() {
    let whole = json!({"entities": session()}).to_string();
    let files = [("TEZ_APPLICATION", &b"{ \"entities\": [] }\n"[..]), ("TEZ_DAG_ID", whole.as_bytes())];
    assert_eq!(read_files(&files, 2, &TableOptions::default()).unwrap().jobs, jobs(log()));
}

#[test]
fn a_plan_with_a_cycle_loses_only_its_own_dag() {
    let mut entities = session();
    let back = json!({"inputVertexName": "Reducer 2", "outputVertexName": "Map 1"});
    entities[1]["otherinfo"]["dagPlan"]["edges"].as_array_mut().unwrap().push(back);
    let reading = try_read(history_text(&entities)).unwrap();
    assert_eq!(reading.jobs.len(), 1);
    assert!(reading.faults[0].starts_with("dag_17_0001_1: "), "{:?}", reading.faults);
}

#[test]
fn protobuf_files_give_a_dag_with_its_sessions_sizes() {
    let job = recorded(1);
    assert_eq!((job.submission.framework, job.outcome.status), (Framework::Tez, Status::Succeeded));
    assert!(job.submission.stages.iter().all(|stage| stage.containers.memory_mb.is_some()));
    assert!(job.trace.unwrap().is_whole());
}

#[test]
fn a_real_heap_that_ran_out_is_a_death_for_memory() {
    let job = recorded(2);
    assert_eq!(job.outcome.status, Status::OutOfMemory);
    assert!(job.outcome.stages.iter().any(|stage| stage.killed_for == Some(Shortage::Heap)));
}

#[test]
fn a_protobuf_file_that_is_cut_or_garbled_anywhere_causes_no_panic() {
    let day = std::fs::read_dir(Path::new(SESSION).join("dag_data")).unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(day.join("dag_1798572944897_0001_1_1_1")).unwrap();
    for at in (0..whole.len()).step_by(97) {
        let mut garbled = whole.clone();
        garbled[at] ^= 0xff;
        let _ = try_read(garbled);
        let finished = try_read(&whole[..at]).is_ok_and(|reading| reading.jobs.iter().any(Job::is_complete));
        assert!(!finished, "cut at {at}");
    }
}
