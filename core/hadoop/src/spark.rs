//! Reads a Spark application's container requests from its properties.
//!
//! Properties may hold passwords, so only a fixed list of them is kept.

use std::collections::BTreeMap;

use yarnwise_domain::{ContainerGroup, MAX_MEMORY_MB, StageRequest};

use crate::java_options;

pub const STAGE: &str = "executor";
const USUAL_IDLE_TIMEOUT_SECONDS: f64 = 60.0;
/// A greater bound on the number of executors stands for none.
const MOST_EXECUTORS: u32 = 1_000_000;
const LEAST_OVERHEAD_MB: u32 = 384;
/// Execution and storage get `spark.memory.fraction` of the heap beyond this.
const RESERVED_HEAP_MB: f64 = 300.0;
const USUAL_MEMORY_FRACTION: f64 = 0.6;
const USUAL_SHUFFLE_PARTITIONS: u32 = 200;
const USUAL_PARTITION_BYTES: u64 = 128 << 20;
/// The properties that are kept, without their prefix `spark.`.
const KEPT: &str = "app.id app.name app.startTime \
    master submit.deployMode task.cpus yarn.queue yarn.tags yarn.isPython yarn.am.memory \
    yarn.am.memoryOverhead driver.memory driver.memoryOverhead yarn.driver.memoryOverhead executor.memory \
    executor.cores executor.instances executor.memoryOverhead yarn.executor.memoryOverhead \
    yarn.executor.memoryOverheadFactor kubernetes.memoryOverheadFactor \
    executor.memoryOverheadFactor executor.minMemoryOverhead executor.pyspark.memory memory.offHeap.enabled \
    memory.offHeap.size dynamicAllocation.enabled dynamicAllocation.initialExecutors dynamicAllocation.minExecutors \
    dynamicAllocation.maxExecutors dynamicAllocation.executorIdleTimeout sql.adaptive.enabled \
    airflow.ctx.dag_id airflow.ctx.dag_run_id oozie.job.id openlineage.rootParentRunId \
    airflow.ctx.task_id oozie.action.id openlineage.parentJobName yarn.appMasterEnv.AIRFLOW_CTX_TASK_ID \
    yarn.appMasterEnv.AIRFLOW_CTX_DAG_ID yarn.appMasterEnv.AIRFLOW_CTX_DAG_RUN_ID \
    sql.shuffle.partitions sql.files.maxPartitionBytes dynamicAllocation.cachedExecutorIdleTimeout \
    driver.cores driver.memoryOverheadFactor driver.minMemoryOverhead driver.defaultJavaOptions driver.extraJavaOptions \
    memory.fraction executor.defaultJavaOptions executor.extraJavaOptions kubernetes.resource.type serializer.objectStreamReset rdd.compress";

#[derive(Default)]
pub struct SparkSettings(BTreeMap<&'static str, String>);

impl SparkSettings {
    pub fn new<'a>(property: impl Fn(&str) -> Option<&'a str>) -> Self {
        let kept = KEPT
            .split_whitespace()
            .filter_map(|key| Some((key, property(&format!("spark.{key}"))?.trim().to_owned())));
        Self(kept.collect())
    }

    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    fn is_on(&self, key: &str) -> bool {
        self.text(key).eq_ignore_ascii_case("true")
    }

    fn count(&self, key: &str) -> Option<u32> {
        self.text(key).parse().ok()
    }

    /// Returns whether the tasks run in the driver, so that there are no executors to size.
    pub fn is_local(&self) -> bool {
        self.text("master").split('[').next() == Some("local")
    }

    pub fn has_off_heap(&self) -> bool {
        self.is_on("memory.offHeap.enabled")
    }

    pub fn is_on_yarn(&self) -> bool {
        self.text("master").starts_with("yarn")
    }

    /// Spark names the language only on YARN and Kubernetes. Elsewhere, two defaults that PySpark sets
    /// give it away.
    fn runs_python(&self) -> bool {
        self.is_on("yarn.isPython")
            || matches!(self.text("kubernetes.resource.type"), "python" | "r")
            || self.text("rdd.compress") == "True" && self.text("serializer.objectStreamReset") == "100"
    }

    /// Returns the heap that has so much execution and storage memory.
    pub fn heap_for_unified_mb(&self, unified_mb: f64) -> f64 {
        let fraction = self.text("memory.fraction").parse().ok().filter(|share| (0.01..=1.0).contains(share));
        let heap_mb = RESERVED_HEAP_MB + unified_mb / fraction.unwrap_or(USUAL_MEMORY_FRACTION);
        heap_mb.min(MAX_MEMORY_MB.into())
    }

    /// Returns the executor's masked options. Those for Java's modules are left out, since Spark adds
    /// them itself. Of the site's options only an initial heap matters, since a smaller heap would have
    /// to outrank it.
    fn java_options(&self, process: &str) -> String {
        let initial = self
            .text(&format!("{process}.defaultJavaOptions"))
            .split_whitespace()
            .filter(|option| option.starts_with("-Xms"));
        let options = initial.chain(self.text(&format!("{process}.extraJavaOptions")).split_whitespace());
        let kept: Vec<&str> = options.filter(|option| !option.starts_with("--")).collect();
        java_options::masked(&kept.join(" "))
    }

    /// Reads a size. A bare number is in MiB, except for off-heap memory, where it is in bytes.
    fn megabytes(&self, key: &str) -> Result<Option<u32>, String> {
        let Some(text) = self.0.get(key) else { return Ok(None) };
        let is_bare = text.ends_with(|c: char| c.is_ascii_digit()) && key != "memory.offHeap.size";
        let size = text.to_lowercase() + if is_bare { "m" } else { "" };
        let is_zero = size.trim_end_matches(char::is_alphabetic) == "0";
        let megabytes = java_options::megabytes(size.trim_end_matches('b')).or(is_zero.then_some(0));
        megabytes.map(Some).ok_or_else(|| format!("spark.{key} is no size"))
    }

    fn overhead_mb(&self, process: &str) -> Result<Option<u32>, String> {
        let own = self.megabytes(&format!("{process}.memoryOverhead"))?;
        Ok(own.or(self.megabytes(&format!("yarn.{process}.memoryOverhead"))?))
    }

    /// Returns the executors' stage, whose tasks are the executors that the application asks for at first.
    pub fn request(&self) -> Result<StageRequest, String> {
        let heap_mb = self.megabytes("executor.memory")?.unwrap_or(1024);
        // The key under `yarn.executor` is Amazon EMR's.
        let by_manager = if self.text("master").starts_with("k8s") { "kubernetes" } else { "yarn.executor" };
        let factor = ["executor", by_manager]
            .iter()
            .find_map(|of| self.text(&format!("{of}.memoryOverheadFactor")).parse().ok())
            .unwrap_or(0.1);
        let least_overhead = self.megabytes("executor.minMemoryOverhead")?.unwrap_or(LEAST_OVERHEAD_MB);
        let overhead_mb =
            self.overhead_mb("executor")?.unwrap_or(least_overhead.max((f64::from(heap_mb) * factor) as u32));
        let off_heap = self.megabytes("memory.offHeap.size")?.filter(|_| self.has_off_heap());
        let python = self.megabytes("executor.pyspark.memory")?.filter(|_| self.is_on("yarn.isPython"));
        let is_dynamic = self.is_on("dynamicAllocation.enabled");
        let bound = |key| self.count(key).filter(|&count| is_dynamic && count <= MOST_EXECUTORS);
        let executors = if is_dynamic {
            let keys = [
                "executor.instances",
                "dynamicAllocation.initialExecutors",
                "dynamicAllocation.minExecutors",
            ];
            keys.iter().filter_map(|key| self.count(key)).max().unwrap_or(0)
        } else {
            self.count("executor.instances").unwrap_or(2)
        };
        Ok(StageRequest {
            containers: ContainerGroup {
                memory_mb: [Some(heap_mb), Some(overhead_mb), off_heap, python]
                    .into_iter()
                    .flatten()
                    .reduce(u32::saturating_add),
                heap_mb: Some(heap_mb),
                overhead_mb: Some(overhead_mb),
                python_mb: python.filter(|&mb| mb > 0),
                off_heap_mb: off_heap.filter(|&mb| mb > 0),
                runs_python: Some(self.runs_python()),
                java_options: self.java_options("executor"),
                vcores: self.count("executor.cores"),
                is_dynamic,
                min_executors: bound("dynamicAllocation.minExecutors"),
                max_executors: bound("dynamicAllocation.maxExecutors"),
                ..ContainerGroup::default()
            },
            ..StageRequest::named(STAGE, executors.max(1))
        })
    }

    /// Returns the driver's container. It has one only in cluster mode, where it is the application master.
    pub fn driver_request(&self) -> Result<Option<StageRequest>, String> {
        let is_in_cluster =
            self.text("submit.deployMode") == "cluster" || self.text("master") == "yarn-cluster";
        if !is_in_cluster {
            return Ok(None);
        }
        let heap_mb = self.megabytes("driver.memory")?.unwrap_or(1024);
        let factor = self.text("driver.memoryOverheadFactor").parse().unwrap_or(0.1);
        let least_overhead = self.megabytes("driver.minMemoryOverhead")?.unwrap_or(LEAST_OVERHEAD_MB);
        let overhead_mb =
            self.overhead_mb("driver")?.unwrap_or(least_overhead.max((f64::from(heap_mb) * factor) as u32));
        let containers = ContainerGroup {
            memory_mb: Some(heap_mb.saturating_add(overhead_mb)),
            heap_mb: Some(heap_mb),
            overhead_mb: Some(overhead_mb),
            runs_python: Some(self.runs_python()),
            java_options: self.java_options("driver"),
            vcores: Some(self.count("driver.cores").unwrap_or(1)),
            ..ContainerGroup::default()
        };
        Ok(Some(StageRequest { containers, ..StageRequest::named(StageRequest::DRIVER, 1) }))
    }

    pub fn master_memory_mb(&self) -> Result<u32, String> {
        if let Some(memory_mb) = self.driver_request()?.and_then(|driver| driver.containers.memory_mb) {
            return Ok(memory_mb);
        }
        let heap_mb = self.megabytes("yarn.am.memory")?.unwrap_or(512);
        Ok(heap_mb
            .saturating_add(self.overhead_mb("yarn.am")?.unwrap_or(LEAST_OVERHEAD_MB.max(heap_mb / 10))))
    }

    /// Returns the number of tasks that an executor with so many cores runs at once.
    pub fn slots(&self, cores: u32) -> u32 {
        (cores / self.count("task.cpus").unwrap_or(1).max(1)).max(1)
    }

    /// Returns `None` where the version decides: adaptive execution is on by default since Spark 3.2.
    pub fn is_adaptive(&self) -> Option<bool> {
        self.0.contains_key("sql.adaptive.enabled").then(|| self.is_on("sql.adaptive.enabled"))
    }

    pub fn shuffle_partitions(&self) -> u32 {
        self.count("sql.shuffle.partitions").unwrap_or(USUAL_SHUFFLE_PARTITIONS)
    }

    /// Returns the most that Spark SQL reads of a file in one task. Without a unit, the setting is in bytes.
    pub fn partition_bytes(&self) -> Option<u64> {
        let key = "sql.files.maxPartitionBytes";
        let with_unit =
            || Some(self.megabytes(key).ok()?.map_or(USUAL_PARTITION_BYTES, |mb| u64::from(mb) << 20));
        self.text(key).parse().ok().or_else(with_unit).filter(|&bytes| bytes < 1 << 50)
    }

    /// Returns how long dynamic allocation keeps an idle executor. By default it keeps one with cached data for good.
    pub fn idle_timeout_seconds(&self, has_cache: bool) -> Option<f64> {
        if has_cache {
            return self.seconds("dynamicAllocation.cachedExecutorIdleTimeout");
        }
        self.seconds("dynamicAllocation.executorIdleTimeout").or(Some(USUAL_IDLE_TIMEOUT_SECONDS))
    }

    fn seconds(&self, key: &str) -> Option<f64> {
        let text = self.text(key).to_lowercase();
        let digits = text.trim_end_matches(char::is_alphabetic);
        let units =
            [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];
        let unit = units.into_iter().find(|(unit, _)| *unit == &text[digits.len()..]);
        let given =
            digits.parse::<u32>().ok().zip(unit).map(|(count, (_, seconds))| f64::from(count) * seconds);
        given.map(|seconds| seconds.min(1e9))
    }
}

/// Returns the execution memory that each of an executor's tasks can count on, with Spark's default fraction.
pub fn task_memory_mb(heap_mb: u32, slots: u32) -> f64 {
    (f64::from(heap_mb) - RESERVED_HEAP_MB).max(0.0) * USUAL_MEMORY_FRACTION / f64::from(slots.max(1))
}
