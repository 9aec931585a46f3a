//! The serde layout of a stage's history in model files and in the server's state, from version 2 on.

use serde::{Deserialize, Serialize};
use yarnwise_domain::{Shortage, Timestamp};
use yarnwise_storage::job::{TimestampRecord, is_default, optional_shortage};
use yarnwise_storage::stored_as;

use crate::request::RequestedSizes;
use crate::run::{Ending, InputSize, Kill, Peaks, Run};
use crate::strain::{Effort, Fallback};
use crate::{History, JvmContainer, Strain};

stored_as! {
    History => HistoryRecord,
    Run => RunRecord,
    RequestedSizes => RequestedSizesRecord,
    InputSize => InputSizeRecord,
    JvmContainer => ContainerRecord,
    Ending => EndingRecord,
    Peaks => PeaksRecord,
    Effort => EffortRecord,
    Kill => KillRecord,
    Fallback => FallbackRecord,
    Strain => StrainRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "History", transparent)]
struct HistoryRecord {
    runs: Vec<Run>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Run")]
struct RunRecord {
    job: u64,
    #[serde(with = "TimestampRecord")]
    finish: Timestamp,
    input: InputSize,
    request: RequestedSizes,
    container: JvmContainer,
    ending: Ending,
    peaks: Peaks,
    effort: Effort,
    #[serde(default, skip_serializing_if = "is_default")]
    kill: Option<Kill>,
    #[serde(default, skip_serializing_if = "is_default")]
    fallback: Option<Fallback>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RequestedSizes")]
struct RequestedSizesRecord {
    memory_mb: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    heap_mb: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    cores: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    runs_python: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    executors: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "InputSize")]
struct InputSizeRecord {
    #[serde(default, skip_serializing_if = "is_default")]
    bytes: Option<u64>,
    tasks: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JvmContainer")]
struct ContainerRecord {
    memory_mb: u32,
    heap_mb: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    python_mb: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    off_heap_mb: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    direct_mb: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending", rename_all = "snake_case")]
enum EndingRecord {
    Succeeded,
    Failed,
    Running,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Peaks")]
struct PeaksRecord {
    #[serde(default, skip_serializing_if = "is_default")]
    container: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    heap: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    outside: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    direct: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    mapped: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    spill_free_heap: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    executors: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    is_sample: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Effort")]
struct EffortRecord {
    #[serde(default, skip_serializing_if = "is_default")]
    seconds: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    gc_share: Option<f32>,
    #[serde(default, skip_serializing_if = "is_default")]
    spill: Option<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kill")]
struct KillRecord {
    container: JvmContainer,
    #[serde(with = "optional_shortage")]
    shortage: Option<Shortage>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fallback")]
struct FallbackRecord {
    container: JvmContainer,
    strain: Strain,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Strain", rename_all = "snake_case")]
enum StrainRecord {
    Spill,
    GarbageCollection,
    Slowdown,
    Failure,
}
