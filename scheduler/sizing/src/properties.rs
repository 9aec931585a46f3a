//! The Hadoop and Spark properties that ask for a container. `submit` sets them, and `advise` prints them.

use yarnwise_domain::{Framework, StageRequest};
use yarnwise_hadoop::{java_options, tez};

use crate::{Jvm, JvmSizes};

pub const EXECUTOR_HEAP: &str = "spark.executor.memory";
pub const DRIVER_HEAP: &str = "spark.driver.memory";
pub const EXECUTOR_COUNT: &str = "spark.executor.instances";
pub const MAX_EXECUTORS: &str = "spark.dynamicAllocation.maxExecutors";

pub type Property = (String, String);

/// The sizes that one stage is advised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    pub memory_mb: u32,
    pub jvm: JvmSizes,
    pub vcores: u32,
    /// A lower number of Spark executors, or under dynamic allocation a lower maximum.
    pub executors: Option<u32>,
}

/// Returns the properties that give one stage these sizes, or none if its request stands. `options` are the
/// stage's own JVM options.
pub fn of_stage(framework: Framework, request: &StageRequest, sizes: &Sizes, options: &str) -> Vec<Property> {
    match framework {
        Framework::Spark => of_spark(request, sizes, options),
        Framework::Tez | Framework::HiveOnTez => of_tez(framework, request, sizes, options),
        Framework::MapReduce | Framework::Hive if ["map", "reduce"].contains(&request.name.as_str()) => {
            of_task(request, sizes, options)
        }
        Framework::MapReduce | Framework::Hive | Framework::Other => Vec::new(),
    }
}

/// Returns the flag of `spark-submit` that stands for a property, and that outranks `--conf`.
pub fn spark_flag(key: &str) -> Option<&'static str> {
    match key {
        EXECUTOR_HEAP => Some("--executor-memory"),
        DRIVER_HEAP => Some("--driver-memory"),
        EXECUTOR_COUNT => Some("--num-executors"),
        _ => None,
    }
}

pub fn sets_java_options((key, _): &Property) -> bool {
    ["java.opts", "JavaOptions", "cmd-opts"].iter().any(|end| key.ends_with(end))
}

/// Returns `driver` or `executor`, as Spark's properties name the process.
pub fn spark_process(request: &StageRequest) -> &'static str {
    if request.name == StageRequest::DRIVER { "driver" } else { "executor" }
}

pub fn executor_count(request: &StageRequest, executors: u32) -> Property {
    let key = if request.containers.is_dynamic { MAX_EXECUTORS } else { EXECUTOR_COUNT };
    (key.to_owned(), executors.to_string())
}

/// The sort buffer is set too, so that no larger default can come to meet the smaller heap.
fn of_tez(framework: Framework, request: &StageRequest, sizes: &Sizes, options: &str) -> Vec<Property> {
    let jvm = Jvm::new(framework, request);
    let is_resized = sizes.memory_mb != jvm.request.memory_mb || sizes.jvm != jvm.sizes(jvm.request);
    let Some(heap_mb) = sizes.jvm.heap_mb.filter(|_| is_resized) else { return Vec::new() };
    let [size_key, options_key] = match framework {
        Framework::HiveOnTez => [tez::HIVE_CONTAINER, tez::HIVE_OPTIONS],
        _ => [tez::TASK_CONTAINER, tez::TASK_OPTIONS],
    };
    let kept = java_options::within(options, heap_mb, sizes.jvm.direct_mb);
    let mut properties = vec![
        (size_key.to_owned(), sizes.memory_mb.to_string()),
        (options_key.to_owned(), format!("{kept} -Xmx{heap_mb}m").trim_start().to_owned()),
    ];
    properties
        .extend(request.containers.sort_buffer_mb.map(|mb| (tez::SORT_BUFFER.to_owned(), mb.to_string())));
    properties
}

/// Returns the properties for the stage `map` or `reduce`, or none if its request stands. `options` are
/// the task's own JVM options.
pub fn of_task(request: &StageRequest, sizes: &Sizes, options: &str) -> Vec<Property> {
    let Some(heap_mb) = sizes.jvm.heap_mb else { return Vec::new() };
    let asked = Jvm::new(Framework::MapReduce, request).request;
    let key = |name: &str| format!("mapreduce.{}.{name}", request.name);
    let mut properties = Vec::new();
    let mut set_amount = |usual_key: &str, resource_key: &str, amount: u32| {
        properties.push((key(usual_key), amount.to_string()));
        if request.containers.uses_resource_keys {
            properties.push((key(resource_key), amount.to_string()));
        }
    };
    // Hadoop derives a missing container size from the heap, and the reverse, so the two are set
    // together.
    let is_resized =
        (sizes.memory_mb, heap_mb, sizes.jvm.direct_mb) != (asked.memory_mb, asked.heap_mb, asked.direct_mb);
    if is_resized {
        set_amount("memory.mb", "resource.memory-mb", sizes.memory_mb);
    }
    if sizes.vcores != request.containers.vcores.unwrap_or(1).max(1) {
        set_amount("cpu.vcores", "resource.vcores", sizes.vcores);
    }
    if is_resized {
        let kept = java_options::within(options, heap_mb, sizes.jvm.direct_mb);
        let young = sizes.jvm.young_mb.map(|young_mb| format!(" -Xmn{young_mb}m")).unwrap_or_default();
        properties.push((key("java.opts"), format!("{kept} -Xmx{heap_mb}m{young}").trim_start().to_owned()));
    }
    properties
}

/// An executor's cores stay, because they set how many tasks share the heap.
fn of_spark(request: &StageRequest, sizes: &Sizes, options: &str) -> Vec<Property> {
    let jvm = Jvm::new(Framework::Spark, request);
    let process = spark_process(request);
    let mut properties = Vec::new();
    if let Some(heap_mb) = sizes.jvm.heap_mb.filter(|_| sizes.jvm != jvm.sizes(jvm.request)) {
        let amounts = [
            (format!("spark.{process}.memory"), Some(heap_mb)),
            (format!("spark.{process}.memoryOverhead"), sizes.jvm.overhead_mb),
            ("spark.executor.pyspark.memory".to_owned(), sizes.jvm.python_mb),
            ("spark.memory.offHeap.size".to_owned(), sizes.jvm.off_heap_mb),
        ];
        properties.extend(amounts.into_iter().filter_map(|(key, mb)| Some((key, format!("{}m", mb?)))));
        if let Some(options) = executor_options(options, sizes) {
            properties.push((format!("spark.{process}.extraJavaOptions"), options));
        }
    }
    properties.extend(sizes.executors.map(|executors| executor_count(request, executors)));
    properties
}

/// Returns an executor's new JVM options, if they must change to suit these sizes.
pub fn executor_options(options: &str, sizes: &Sizes) -> Option<String> {
    let fitting = java_options::within(options, sizes.jvm.heap_mb?, sizes.jvm.direct_mb);
    (fitting != options.trim()).then_some(fitting)
}
