//! Servers that misbehave. Hadoop's own are tested in `yarn/`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::sandbox::{Sandbox, eventually};

const APPS: &str = r#"{"apps": {"app": [{"id": "application_17_1", "state": "FINISHED", "finalStatus": "SUCCEEDED",
    "startedTime": 1700000000000, "finishedTime": 1700003600000}]}}"#;

/// `answer` takes a request's path and how many came before it. Returns the address.
fn pretend(answer: impl Fn(&str, usize) -> String + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, answer) = (listener.local_addr().unwrap().to_string(), Arc::new(answer));
    std::thread::spawn(move || {
        for (count, mut peer) in listener.incoming().flatten().take(10_000).enumerate() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let head: Vec<String> = BufReader::new(&peer)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
                drop(peer.write_all(answer(path, count).as_bytes()));
            });
        }
    });
    address
}

fn reply(status: &str, body: impl std::fmt::Display) -> String {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}")
}

#[test]
fn a_dead_address_a_standby_and_a_passing_error_are_got_past() {
    let dead = pretend(|_, _| String::new());
    let standby = pretend(|_, _| reply("200 OK", "This is standby RM. Redirecting"));
    let active = pretend(|_, count| if count == 0 { reply("503 Busy", "") } else { reply("200 OK", APPS) });
    let jobs = Sandbox::new().json(&format!("jobs http://{dead},{standby},{active}/ws/v1/cluster/apps"));
    assert_eq!(jobs["jobs"][0]["task_seconds"], 3600.0);
}

#[test]
fn a_silent_server_is_given_up_and_its_token_is_never_shown() {
    let silent = pretend(|_, _| {
        std::thread::sleep(std::time::Duration::from_secs(30));
        String::new()
    });
    let said = Sandbox::new()
        .exits(1, &format!("jobs webhdfs://{silent}/logs?delegation=hunter2 --logs-timeout 0.05"))
        .1;
    assert!(said.contains("3 tries failed: timeout") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_token_that_a_server_quotes_is_not_shown() {
    let quoting = pretend(|path, _| {
        reply("403 No", json!({"RemoteException": {"message": format!("cannot serve {path}")}}))
    });
    let said = Sandbox::new().exits(1, &format!("jobs webhdfs://{quoting}/logs?delegation=hunter2")).1;
    assert!(said.contains("cannot serve") && !said.contains("hunter2"), "{said}");
}

#[test]
fn an_address_that_kerberos_has_no_ticket_for_is_got_past() {
    let guarded = pretend(|_, _| reply("401 Who\r\nWWW-Authenticate: Negotiate", ""));
    // Tickets are for a host's name, so the second address needs another.
    let open = pretend(|_, _| reply("200 OK", APPS)).replace("127.0.0.1", "localhost");
    let jobs = Sandbox::new().json(&format!("jobs http://{guarded},{open}/ws/v1/cluster/apps"));
    assert_eq!(jobs["jobs"][0]["task_seconds"], 3600.0);
}

#[test]
fn a_mistyped_configuration_folder_is_named_and_no_other_is_tried() {
    let sandbox = Sandbox::new();
    sandbox.write("other/core-site.xml", "<configuration/>");
    let mut command = sandbox.command("jobs hdfs:///logs");
    let output = command.env("HADOOP_CONF_DIR", "mistyped").env("YARN_CONF_DIR", "other").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("HADOOP_CONF_DIR is mistyped, which is no folder"), "{said}");
}

#[test]
fn a_lack_of_credentials_is_named_and_other_file_systems_lead_to_spark() {
    let (sandbox, guarded) =
        (Sandbox::new(), pretend(|_, _| reply("401 Who\r\nWWW-Authenticate: Negotiate", "")));
    let said = sandbox.exits(1, &format!("jobs http://{guarded}")).1;
    assert!(said.contains("demands Kerberos"), "{said}");
    let follow = format!("observe http://{guarded} --follow --server http://{guarded}");
    let said = sandbox.exits(1, &format!("{follow} --keytab lost.keytab --principal etl")).1;
    assert!(said.contains("cannot read the keytab lost.keytab"), "{said}");
    assert!(sandbox.exits(1, "jobs s3a://bucket/logs").1.contains("spark/ingest.py"));
}

#[test]
fn a_download_goes_on_from_where_it_broke() {
    let table = "job_id,submit_time,peak_memory_mb\na,2024-03-01T00:00:00Z,1234\n";
    let standby =
        pretend(|_, _| reply("403 No", json!({"RemoteException": {"exception": "StandbyException"}})));
    let active = pretend(move |path, _| {
        assert!(path.starts_with("/webhdfs/v1/a%20b%2520.csv?"), "{path}");
        let offset = path
            .split(['=', '&'])
            .skip_while(|word| *word != "offset")
            .nth(1)
            .map_or(0, |offset| offset.parse().unwrap());
        let status = json!({"FileStatus": {"pathSuffix": "", "type": "FILE", "length": table.len(), "modificationTime": 1}});
        if path.contains("OPEN") {
            reply("200 OK", &table[offset..table.len().min(offset + 20)])
        } else {
            reply("200 OK", status)
        }
    });
    assert_eq!(
        Sandbox::new().json(&format!("jobs webhdfs://{standby},{active}/a%20b%2520.csv"))["jobs"][0]["peak_memory_mb"],
        1234.0
    );
}

#[test]
fn following_asks_for_overlapping_windows_and_reports_each_job_once() {
    let (sandbox, last, looks) =
        (Sandbox::new(), Arc::new(Mutex::new(String::new())), Arc::new(AtomicUsize::new(0)));
    let (asked, counted) = (last.clone(), looks.clone());
    let manager = pretend(move |path, count| {
        path.clone_into(&mut asked.lock().unwrap());
        counted.store(count, Ordering::Relaxed);
        reply("200 OK", APPS)
    });
    let server = sandbox.serve("--state state");
    let follower =
        sandbox.start(&format!("observe http://{manager} --follow --interval 0.02 --server {}", server.url));
    eventually(|| looks.load(Ordering::Relaxed) > 8);
    assert_eq!(follower.stderr(), "Jobs learned from: 1; already known: 0.\n");
    assert!(last.lock().unwrap().contains("finishedTimeBegin=1700001800000"));
}

#[test]
fn an_old_history_server_gives_peaks_and_kills_task_by_task() {
    let counters = |key: &str, mb: u64| json!([{"counterGroupName": "org.apache.hadoop.mapreduce.TaskCounter", "counter": [{"name": "PHYSICAL_MEMORY_BYTES", key: mb << 20}]}]);
    let attempt = |number, state, why| json!({"id": format!("attempt_1_{number}"), "state": state, "diagnostics": why, "startTime": 5000, "finishTime": 7000});
    let history = pretend(move |path, _| {
        let job = json!({"id": "job_17_1", "state": "SUCCEEDED", "submitTime": 1000, "finishTime": 9000, "mapsTotal": 1, "failedMapAttempts": 1});
        reply(
            "200 OK",
            match path
                .split('?')
                .next()
                .unwrap()
                .trim_start_matches("/ws/v1/history")
                .trim_start_matches("/mapreduce/jobs")
            {
                "" => json!({"jobs": {"job": [job]}}),
                "/job_17_1" => json!({"job": job}),
                "/job_17_1/conf" => {
                    json!({"conf": {"property": [{"name": "mapreduce.map.memory.mb", "value": "2048"}]}})
                }
                "/job_17_1/counters" => {
                    json!({"jobCounters": {"counterGroup": counters("mapCounterValue", 9999)}})
                }
                "/job_17_1/tasks" => {
                    json!({"tasks": {"task": [{"id": "task_1", "successfulAttempt": "attempt_1_1", "startTime": 2000}]}})
                }
                "/job_17_1/tasks/task_1/attempts" => {
                    json!({"taskAttempts": {"taskAttempt": [attempt(0, "FAILED", "Java heap space"), attempt(1, "SUCCEEDED", "")]}})
                }
                "/job_17_1/tasks/task_1/counters" => {
                    json!({"jobTaskCounters": {"taskCounterGroup": counters("value", 700)}})
                }
                _ => json!({}),
            },
        )
    });
    let row = &Sandbox::new().json(&format!("jobs http://{history}/ws/v1/history"))["jobs"][0];
    assert_eq!(
        json!(["peak_memory_mb", "peak_is_sample", "killed_at_mb", "task_seconds"].map(|key| &row[key])),
        json!([700.0, true, 2048, 2.0])
    );
}
