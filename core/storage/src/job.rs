//! The storage types of a job's submission and outcome, in model files and in the server's state.
//!
//! A field that a later version added has a default, and is left out while it holds that.

use serde::{Deserialize, Serialize};
use yarnwise_domain::{
    ContainerGroup, Framework, Outcome, OwnFeatures, PoolUse, Shortage, Site, StageOutcome, StageRequest,
    Status, Submission, Timestamp, Unfinished,
};

/// Lets `skip_serializing_if` leave out a field that holds its default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Makes a module for `#[serde(with)]` on a `Vec` or an `Option` of a type that has a storage type.
macro_rules! each {
    ($visibility:vis $module:ident: $container:ident<$working:ty> as $record:literal) => {
        $visibility mod $module {
            use serde::{Deserializer, Serializer};

            use super::*;

            #[derive(Serialize)]
            struct Borrowed<'a>(#[serde(with = $record)] &'a $working);

            #[derive(Deserialize)]
            struct Owned(#[serde(with = $record)] $working);

            pub fn serialize<'a, S: Serializer>(
                items: impl IntoIterator<Item = &'a $working>,
                serializer: S,
            ) -> Result<S::Ok, S::Error> {
                each!(@wrap $container, items.into_iter().map(Borrowed)).serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(
                deserializer: D,
            ) -> Result<$container<$working>, D::Error> {
                let items = $container::<Owned>::deserialize(deserializer)?;
                Ok(each!(@wrap $container, items.into_iter().map(|Owned(item)| item)))
            }
        }
    };
    (@wrap Vec, $items:expr) => { $items.collect::<Vec<_>>() };
    (@wrap Option, $items:expr) => { $items.next() };
}

each!(results: Vec<StageOutcome> as "StageOutcomeRecord");
each!(pub optional_time: Option<Timestamp> as "TimestampRecord");
each!(pub optional_shortage: Option<Shortage> as "ShortageRecord");

#[derive(Serialize, Deserialize)]
#[serde(remote = "Timestamp")]
pub struct TimestampRecord(pub i64);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Submission")]
pub struct SubmissionRecord {
    job_id: String,
    name: String,
    user: String,
    queue: String,
    query: String,
    #[serde(with = "FrameworkRecord")]
    framework: Framework,
    is_open_ended: bool,
    priority: Option<u32>,
    #[serde(with = "TimestampRecord")]
    submit_time: Timestamp,
    #[serde(with = "requests")]
    stages: Vec<StageRequest>,
    // Version 2 added the fields below.
    #[serde(with = "SiteRecord", default, skip_serializing_if = "is_default")]
    site: Site,
    #[serde(default, skip_serializing_if = "is_default")]
    after_jobs: Vec<String>,
    #[serde(with = "driver_request", default, skip_serializing_if = "is_default")]
    driver: Option<Box<StageRequest>>,
    #[serde(default, skip_serializing_if = "is_default")]
    workflow_task: String,
    #[serde(with = "own_features", default, skip_serializing_if = "is_default")]
    own_features: OwnFeatures,
    #[serde(skip)]
    unfinished: Option<[Unfinished; 2]>,
}

/// Own features are a JSON object of numbers and texts.
mod own_features {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use yarnwise_domain::{FeatureValue, OwnFeatures};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Record {
        Number(f64),
        Category(String),
    }

    pub fn serialize<S: Serializer>(features: &OwnFeatures, serializer: S) -> Result<S::Ok, S::Error> {
        let record = |value: &FeatureValue| match value {
            FeatureValue::Number(number) => Record::Number(*number),
            FeatureValue::Category(text) => Record::Category(text.clone()),
        };
        serializer.collect_map(features.iter().map(|(name, value)| (name, record(value))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<OwnFeatures, D::Error> {
        let value = |record| match record {
            Record::Number(number) => FeatureValue::Number(number),
            Record::Category(text) => FeatureValue::Category(text),
        };
        let records = BTreeMap::<String, Record>::deserialize(deserializer)?;
        Ok(records.into_iter().map(|(name, record)| (name, value(record))).collect())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Framework", rename_all = "lowercase")]
enum FrameworkRecord {
    Other,
    MapReduce,
    Hive,
    Spark,
    Tez,
    HiveOnTez,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Site")]
struct SiteRecord {
    step_mb: Option<u32>,
    maximum_mb: Option<u32>,
    maximum_vcores: Option<u32>,
    virtual_ratio: Option<f64>,
}

/// A stage and its container group share one flat record.
#[derive(Serialize, Deserialize)]
struct StageRequestRecord {
    name: String,
    tasks: u32,
    input_bytes: Option<u64>,
    memory_mb: Option<u32>,
    vcores: Option<u32>,
    seconds: Option<f64>,
    heap_mb: Option<u32>,
    overhead_mb: Option<u32>,
    sort_buffer_mb: Option<u32>,
    fpgas: Option<u32>,
    bitstream: String,
    is_gang: bool,
    min_containers: Option<u32>,
    max_containers: Option<u32>,
    is_with_previous: bool,
    // Version 2 added the fields below.
    #[serde(default, skip_serializing_if = "is_default")]
    runs_python: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    python_mb: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    off_heap_mb: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    java_options: String,
    #[serde(default, skip_serializing_if = "is_default")]
    uses_resource_keys: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    parents: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    is_dynamic: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    min_executors: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    max_executors: Option<u32>,
}

impl From<StageRequest> for StageRequestRecord {
    fn from(stage: StageRequest) -> Self {
        let StageRequest { name, tasks, input_bytes, seconds, parents, is_with_previous, containers } = stage;
        Self {
            name,
            tasks,
            input_bytes,
            seconds,
            parents,
            is_with_previous,
            memory_mb: containers.memory_mb,
            vcores: containers.vcores,
            heap_mb: containers.heap_mb,
            overhead_mb: containers.overhead_mb,
            runs_python: containers.runs_python,
            python_mb: containers.python_mb,
            off_heap_mb: containers.off_heap_mb,
            java_options: containers.java_options,
            uses_resource_keys: containers.uses_resource_keys,
            sort_buffer_mb: containers.sort_buffer_mb,
            fpgas: containers.fpgas,
            bitstream: containers.bitstream,
            is_gang: containers.is_gang,
            min_containers: containers.min_containers,
            max_containers: containers.max_containers,
            is_dynamic: containers.is_dynamic,
            min_executors: containers.min_executors,
            max_executors: containers.max_executors,
        }
    }
}

impl From<StageRequestRecord> for StageRequest {
    fn from(record: StageRequestRecord) -> Self {
        Self {
            name: record.name,
            tasks: record.tasks,
            input_bytes: record.input_bytes,
            seconds: record.seconds,
            parents: record.parents,
            is_with_previous: record.is_with_previous,
            containers: ContainerGroup {
                memory_mb: record.memory_mb,
                vcores: record.vcores,
                heap_mb: record.heap_mb,
                overhead_mb: record.overhead_mb,
                runs_python: record.runs_python,
                python_mb: record.python_mb,
                off_heap_mb: record.off_heap_mb,
                java_options: record.java_options,
                uses_resource_keys: record.uses_resource_keys,
                sort_buffer_mb: record.sort_buffer_mb,
                fpgas: record.fpgas,
                bitstream: record.bitstream,
                is_gang: record.is_gang,
                min_containers: record.min_containers,
                max_containers: record.max_containers,
                is_dynamic: record.is_dynamic,
                min_executors: record.min_executors,
                max_executors: record.max_executors,
            },
        }
    }
}

/// Makes a module for `#[serde(with)]` that stores an optional stage as a list of at most one.
macro_rules! optional_stage {
    ($module:ident: $working:ty as in $list:ident) => {
        mod $module {
            use serde::{Deserializer, Serializer};

            use super::*;

            pub fn serialize<S: Serializer>(
                stage: &Option<Box<$working>>,
                serializer: S,
            ) -> Result<S::Ok, S::Error> {
                $list::serialize(stage.as_deref().map_or(&[][..], std::slice::from_ref), serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(
                deserializer: D,
            ) -> Result<Option<Box<$working>>, D::Error> {
                Ok($list::deserialize(deserializer)?.pop().map(Box::new))
            }
        }
    };
}

optional_stage!(driver_request: StageRequest as in requests);
optional_stage!(driver_result: StageOutcome as in results);

mod requests {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{StageRequest, StageRequestRecord};

    pub fn serialize<S: Serializer>(stages: &[StageRequest], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(stages.iter().cloned().map(StageRequestRecord::from))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<StageRequest>, D::Error> {
        let records = Vec::<StageRequestRecord>::deserialize(deserializer)?;
        Ok(records.into_iter().map(StageRequest::from).collect())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome")]
pub struct OutcomeRecord {
    #[serde(with = "StatusRecord")]
    status: Status,
    #[serde(with = "optional_time")]
    start_time: Option<Timestamp>,
    #[serde(with = "optional_time")]
    finish_time: Option<Timestamp>,
    label: String,
    allocated_mb_seconds: Option<u64>,
    allocated_vcore_seconds: Option<u64>,
    #[serde(with = "results")]
    stages: Vec<StageOutcome>,
    #[serde(with = "driver_result", default, skip_serializing_if = "is_default")]
    driver: Option<Box<StageOutcome>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status", rename_all = "snake_case")]
pub enum StatusRecord {
    Succeeded,
    Failed,
    OutOfMemory,
    Killed,
    Incomplete,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StageOutcome")]
struct StageOutcomeRecord {
    task_seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    gc_seconds: Option<f64>,
    peak_memory_mb: Option<f64>,
    peak_heap_mb: Option<f64>,
    peak_overhead_mb: Option<f64>,
    peak_is_sample: bool,
    killed_at_mb: Option<u32>,
    advised_mb: Option<u32>,
    shuffle_bytes: Option<u64>,
    spill_ratio: Option<f64>,
    // Version 2 added the fields below.
    #[serde(with = "optional_shortage", default, skip_serializing_if = "is_default")]
    killed_for: Option<Shortage>,
    #[serde(default, skip_serializing_if = "is_default")]
    advised_heap_mb: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    peak_direct_mb: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    peak_virtual_mb: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    spill_free_heap_mb: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    spilled_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    busy_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    useful_executors: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default", with = "pool_use")]
    pool: Option<PoolUse>,
}

each!(pool_use: Option<PoolUse> as "PoolUseRecord");

#[derive(Serialize, Deserialize)]
#[serde(remote = "PoolUse")]
struct PoolUseRecord {
    container_seconds: f32,
    width: f32,
    was_held_back: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shortage", rename_all = "snake_case")]
enum ShortageRecord {
    Heap,
    Container,
    Signal,
    Terminated,
    Virtual,
    Direct,
    Python,
    OffHeap,
}
