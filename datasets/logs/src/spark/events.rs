//! The fields that we take from Spark's JSON listener events.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::json::parse_line;

/// Databricks opens each part of a log with this event.
pub(super) const DATABRICKS_START: &str = "DBCEventLoggingListenerMetadata";

pub(crate) fn is_event(line: &[u8]) -> bool {
    line.starts_with(b"{")
        && kind(line).is_ok_and(|kind| {
            ["SparkListener", "org.apache.spark.", DATABRICKS_START]
                .iter()
                .any(|start| kind.starts_with(start))
        })
}

/// Returns an event's type. Spark writes it first, so the many events that we do not need are never
/// parsed.
pub(super) fn kind(line: &[u8]) -> Result<Cow<'_, str>, String> {
    #[derive(Deserialize)]
    struct Named {
        #[serde(rename = "Event")]
        kind: String,
    }

    let first =
        line.strip_prefix(b"{\"Event\":\"").and_then(|rest| Some(&rest[..memchr::memchr(b'"', rest)?]));
    first.map_or_else(
        || parse_line(line).map(|Named { kind }| kind.into()),
        |kind| Ok(String::from_utf8_lossy(kind)),
    )
}

/// The fields of application, executor and job events. A name means the same in each, so one record
/// serves them all.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SparkEvent {
    #[serde(rename = "Timestamp")]
    pub time: Option<i64>,
    #[serde(rename = "Spark Version")]
    pub version: String,
    #[serde(rename = "App ID")]
    pub id: Option<String>,
    #[serde(rename = "App Attempt ID")]
    pub attempt: Option<String>,
    #[serde(rename = "Rollover Number")]
    pub rollover: Option<u64>,
    #[serde(rename = "App Name")]
    pub name: Option<String>,
    #[serde(rename = "User")]
    pub user: Option<String>,
    #[serde(rename = "ExitCode")]
    pub exit_code: Option<i64>,
    #[serde(rename = "Spark Properties")]
    pub properties: BTreeMap<String, Value>,
    #[serde(rename = "Hadoop Properties")]
    pub hadoop_properties: Value,
    #[serde(rename = "System Properties")]
    pub system_properties: Value,
    #[serde(rename = "Executor ID")]
    pub executor: String,
    #[serde(rename = "Executor Info")]
    pub info: ExecutorInfo,
    #[serde(rename = "Removed Reason")]
    pub removed_reason: Option<String>,
    #[serde(rename = "Executor Metrics")]
    pub memory: ExecutorMetrics,
    #[serde(rename = "Executor Metrics Updated")]
    pub updates: Vec<SparkEvent>,
    #[serde(rename = "Job Result")]
    pub result: JobResult,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ExecutorInfo {
    #[serde(rename = "Host")]
    pub host: String,
    #[serde(rename = "Total Cores")]
    pub cores: Option<u32>,
    #[serde(rename = "Resource Profile Id")]
    pub profile: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct JobResult {
    #[serde(rename = "Result")]
    pub result: String,
    #[serde(rename = "Exception")]
    pub exception: Exception,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Exception {
    #[serde(rename = "Message")]
    pub message: Option<String>,
}

/// An executor's memory metrics, in bytes. Zero means that one was not measured.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ExecutorMetrics {
    #[serde(rename = "JVMHeapMemory")]
    pub heap: i64,
    #[serde(rename = "JVMOffHeapMemory")]
    pub non_heap: i64,
    #[serde(rename = "DirectPoolMemory")]
    pub direct: i64,
    #[serde(rename = "OffHeapUnifiedMemory")]
    pub off_heap: i64,
    #[serde(rename = "ProcessTreeJVMRSSMemory")]
    pub jvm_rss: i64,
    #[serde(rename = "ProcessTreePythonRSSMemory")]
    pub python_rss: i64,
    #[serde(rename = "ProcessTreeOtherRSSMemory")]
    pub other_rss: i64,
    #[serde(rename = "ProcessTreeJVMVMemory")]
    pub jvm_virtual: i64,
    #[serde(rename = "ProcessTreePythonVMemory")]
    pub python_virtual: i64,
    #[serde(rename = "ProcessTreeOtherVMemory")]
    pub other_virtual: i64,
    /// Execution and storage memory together.
    #[serde(rename = "OnHeapUnifiedMemory")]
    pub unified: i64,
    #[serde(rename = "OnHeapStorageMemory")]
    pub heap_storage: i64,
    #[serde(rename = "OffHeapStorageMemory")]
    pub off_heap_storage: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TaskEnd<'a> {
    #[serde(rename = "Stage ID")]
    pub stage: i64,
    #[serde(rename = "Stage Attempt ID")]
    pub stage_attempt: i64,
    #[serde(rename = "Task End Reason")]
    pub reason: EndReason,
    #[serde(rename = "Task Info", borrow)]
    pub info: TaskInfo<'a>,
    #[serde(rename = "Task Executor Metrics")]
    pub memory: ExecutorMetrics,
    #[serde(rename = "Task Metrics")]
    pub metrics: Option<TaskMetrics>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EndReason {
    #[serde(rename = "Reason")]
    pub kind: EndKind,
    #[serde(rename = "Class Name")]
    pub class: Option<String>,
    #[serde(rename = "Description")]
    pub description: Option<String>,
    #[serde(rename = "Loss Reason")]
    pub loss: Option<String>,
    /// The message of a failed shuffle fetch.
    #[serde(rename = "Message")]
    pub message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TaskInfo<'a> {
    #[serde(rename = "Executor ID", borrow)]
    pub executor: Cow<'a, str>,
    #[serde(rename = "Host", borrow)]
    pub host: Cow<'a, str>,
    #[serde(rename = "Launch Time")]
    pub launch_time: i64,
    #[serde(rename = "Finish Time")]
    pub finish_time: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TaskMetrics {
    #[serde(rename = "Executor CPU Time")]
    pub cpu_nanos: i64,
    #[serde(rename = "Executor Run Time")]
    pub run_millis: i64,
    #[serde(rename = "Peak Execution Memory")]
    pub execution_bytes: i64,
    #[serde(rename = "Result Size")]
    pub result_bytes: i64,
    /// The size that the spilled data had in memory.
    #[serde(rename = "Memory Bytes Spilled")]
    pub spilled_memory_bytes: i64,
    #[serde(rename = "Input Metrics")]
    pub input: InputMetrics,
    #[serde(rename = "JVM GC Time")]
    pub gc_millis: i64,
    #[serde(rename = "Disk Bytes Spilled")]
    pub spilled_bytes: i64,
    #[serde(rename = "Shuffle Read Metrics")]
    pub shuffle_read: ShuffleMetrics,
    #[serde(rename = "Shuffle Write Metrics")]
    pub shuffle_write: ShuffleMetrics,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ShuffleMetrics {
    #[serde(rename = "Remote Bytes Read")]
    pub remote_bytes: i64,
    #[serde(rename = "Local Bytes Read")]
    pub local_bytes: i64,
    #[serde(rename = "Shuffle Bytes Written")]
    pub written_bytes: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct InputMetrics {
    #[serde(rename = "Bytes Read")]
    pub bytes: i64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(field_identifier)]
pub(super) enum EndKind {
    #[default]
    Success,
    /// Spark stopped it, because another attempt was first or the stage was cancelled.
    #[serde(alias = "TaskCommitDenied")]
    TaskKilled,
    /// It was lost with an executor, or could not fetch what one had written.
    #[serde(alias = "FetchFailed", alias = "Resubmitted")]
    ExecutorLostFailure,
    #[serde(other)]
    Failure,
}

/// The fields of the events that describe stages.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StageEvent {
    #[serde(rename = "Stage Info")]
    pub stage: StageInfo,
    /// A job's start lists its stages, with those that it will skip.
    #[serde(rename = "Stage Infos")]
    pub stages: Vec<StageInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StageInfo {
    #[serde(rename = "Stage ID")]
    pub id: i64,
    #[serde(rename = "Stage Attempt ID")]
    pub attempt: i64,
    #[serde(rename = "Stage Name")]
    pub name: String,
    #[serde(rename = "Parent IDs")]
    pub parents: Vec<i64>,
    #[serde(rename = "Submission Time")]
    pub submit_time: Option<i64>,
    #[serde(rename = "Completion Time")]
    pub finish_time: Option<i64>,
    /// The first is the one that the stage computes.
    #[serde(rename = "RDD Info")]
    pub rdds: Vec<RddInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RddInfo {
    #[serde(rename = "RDD ID")]
    pub id: i64,
    #[serde(rename = "Name")]
    pub name: String,
    #[serde(rename = "Barrier")]
    pub is_barrier: bool,
    #[serde(rename = "Storage Level")]
    pub storage: StorageLevel,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StorageLevel {
    #[serde(rename = "Use Memory")]
    pub uses_memory: bool,
}
