//! Reads the files of Tez's `ProtoHistoryLoggingService`. A DAG's events lie under `dag_data/date=DAY`, and
//! its application's configuration under `app_data/date=DAY`, for the day on which the session began.

use std::io::{BufRead, ErrorKind};
use std::path::{Path, PathBuf};

use prost::Message;
use serde::de::DeserializeOwned;

use super::entity::{Entity, EntityEvent, Info};
use super::sequence_file::SequenceFile;
use super::session::Sessions;
use crate::source::LogStream;
use crate::{Files, LogError, Notes};

const NOT_EVENTS: &str = "it is an index or a query log of Tez or Hive, and holds no DAG's events";
/// A session's configuration is looked for so many days' folders back.
const MOST_DAYS: usize = 60;

#[derive(Message)]
struct HistoryEvent {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(int64, tag = "2")]
    time: i64,
    #[prost(string, optional, tag = "3")]
    user: Option<String>,
    #[prost(string, tag = "4")]
    application: String,
    #[prost(string, tag = "6")]
    dag: String,
    #[prost(string, tag = "7")]
    vertex: String,
    #[prost(string, tag = "9")]
    attempt: String,
    #[prost(message, repeated, tag = "10")]
    data: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

pub(super) fn read(input: impl BufRead, sessions: &mut Sessions, notes: &mut Notes) -> Result<(), LogError> {
    let mut file = SequenceFile::open(input)?;
    for number in 1.. {
        let value = match file.next_value() {
            Ok(Some(value)) if !notes.is_hopeless() => value,
            Ok(_) => break,
            Err(cause) => {
                let cause = notes.note_if_transient(cause);
                notes.fault(format!("record {number}: {cause}"));
                break;
            }
        };
        match HistoryEvent::decode_length_delimited(&value[..]) {
            Ok(event) => match entity(event) {
                Ok(entity) => sessions.add(entity),
                Err(cause) => notes.fault(format!("record {number}: {cause}")),
            },
            Err(_) if number == 1 => return Err(LogError::Foreign(NOT_EVENTS)),
            Err(_) => notes.fault(format!("record {number} is damaged")),
        }
    }
    Ok(())
}

/// Errors quote nothing, since any value may be a password.
fn json<T: DeserializeOwned>(key: &str, value: &str) -> Result<T, String> {
    serde_json::from_str(value).map_err(|_| format!("its {key} is not the JSON that Tez writes"))
}

fn entity(event: HistoryEvent) -> Result<Entity, String> {
    let mut info = Info { user: event.user, ..Info::default() };
    // Tasks repeat their attempts, and nothing needs their counters.
    let is_of_task = matches!(event.kind.as_str(), "TASK_STARTED" | "TASK_FINISHED");
    for Pair { key, value } in event.data.into_iter().filter(|_| !is_of_task) {
        match key.as_str() {
            "config" => info.config = json(&key, &value)?,
            "dagPlan" => info.dag_plan = json(&key, &value)?,
            "counters" => info.counters = json(&key, &value)?,
            "stats" => info.stats = json(&key, &value)?,
            "servicePlugin" => info.service_plugin = json(&key, &value)?,
            "vertexNameIdMapping" => info.vertex_name_id_mapping = json(&key, &value)?,
            "numTasks" => info.num_tasks = value.parse().ok(),
            "numSucceededTasks" => info.num_succeeded_tasks = value.parse().ok(),
            "startTime" => info.start_time = value.parse().ok(),
            "allocationTime" => info.allocation_time = value.parse().ok(),
            "queueName" => info.queue_name = Some(value),
            "callerId" => info.caller_id = Some(value),
            "vertexName" => info.vertex_name = Some(value),
            "status" => info.status = Some(value),
            "diagnostics" => info.diagnostics = Some(value),
            "taskAttemptErrorEnum" => info.task_attempt_error_enum = Some(value),
            "containerId" => info.container_id = Some(value),
            "nodeId" => info.node_id = Some(value),
            _ => {}
        }
    }
    let id = match event.kind.split('_').next().unwrap_or_default() {
        "APP" => format!("tez_{}", event.application),
        "CONTAINER" => format!("tez_{}", info.container_id.as_deref().unwrap_or_default()),
        "DAG" => event.dag,
        "VERTEX" => event.vertex,
        _ => event.attempt,
    };
    Ok(Entity {
        id,
        events: vec![EntityEvent { time: event.time, kind: event.kind }],
        info,
        ..Entity::default()
    })
}

/// Adds the configuration of each application that lacks one, from `app_data` or from beside the DAG's file.
pub(super) fn find_configurations(
    files: &dyn Files,
    dag_file: &Path,
    sessions: &mut Sessions,
    notes: &mut Notes,
) {
    let Some(day) = dag_file.parent() else { return };
    for serial in sessions.unconfigured() {
        let Some((cluster, number)) = serial.split_once('_') else { continue };
        if !cluster.bytes().chain(number.bytes()).all(|byte| byte.is_ascii_digit()) {
            continue;
        }
        let names = ["", ".gz"].map(|codec| format!("appattempt_{serial}_000001{codec}"));
        let folders = application_folders(files, day);
        for path in folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))) {
            let read_one = |notes: &mut Notes, sessions: &mut Sessions| {
                read(LogStream::open(files, &path)?.skip(0), sessions, notes)
            };
            match read_one(notes, sessions) {
                Err(LogError::Io(cause)) if cause.kind() == ErrorKind::NotFound => continue,
                Err(cause) => {
                    notes.may_improve = true;
                    notes.fault(format!("its configuration, {}: {cause}", files.show(&path)));
                }
                Ok(()) => {}
            }
            break;
        }
    }
    // The configuration may yet be copied in, and the DAG's own files will not change then.
    notes.may_improve |= !sessions.unconfigured().is_empty();
}

/// Returns the folders that may have the application's file, the likeliest first.
fn application_folders(files: &dyn Files, day: &Path) -> Vec<PathBuf> {
    let mut folders = vec![day.to_owned()];
    let resolved = if day.ancestors().nth(2).is_some() {
        day.to_owned()
    } else {
        files.resolve(&Path::new(".").join(day))
    };
    let (Some(own_day), Some(base)) = (resolved.file_name(), resolved.ancestors().nth(2)) else {
        return folders;
    };
    let app_data = base.join("app_data");
    let mut days: Vec<_> =
        files.list(&app_data).unwrap_or_default().into_iter().map(|entry| entry.name).collect();
    days.retain(|name| name.as_os_str() <= own_day);
    days.sort_unstable();
    folders.splice(0..0, days.into_iter().rev().take(MOST_DAYS).map(|name| app_data.join(name)));
    folders
}
