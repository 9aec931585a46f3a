//! What a Tez session's configuration asks of YARN. It may hold passwords, so only the keys named here are kept.

use std::collections::BTreeMap;

use yarnwise_domain::{ContainerGroup, Framework, Site};

use crate::{MapReduceSettings, java_options, site, workflow};

pub const HIVE_CONTAINER: &str = "hive.tez.container.size";
pub const HIVE_OPTIONS: &str = "hive.tez.java.opts";
pub const HIVE_REDUCER_BYTES: &str = "hive.exec.reducers.bytes.per.reducer";
pub const HIVE_VCORES: &str = "hive.tez.cpu.vcores";
pub const TASK_CONTAINER: &str = "tez.task.resource.memory.mb";
pub const TASK_OPTIONS: &str = "tez.task.launch.cmd-opts";
pub const TASK_VCORES: &str = "tez.task.resource.cpu.vcores";
pub const SORT_BUFFER: &str = "tez.runtime.io.sort.mb";
/// Tez shrinks a task's buffers until they fit in this share of the heap.
pub const BUFFER_SHARE: f64 = 0.7;

const USUAL_HEAP_FRACTION: f64 = 0.8;
const USUAL_SORT_BUFFER_MB: u32 = 100;
const USUAL_REDUCER_BYTES: u64 = 256_000_000;
const USUAL_IDLE_TIMEOUT_MS: u32 = 5000;
const KEPT: [&str; 34] = [
    workflow::AIRFLOW_DAG,
    workflow::AIRFLOW_RUN,
    workflow::AIRFLOW_TASK,
    HIVE_REDUCER_BYTES,
    HIVE_CONTAINER,
    HIVE_VCORES,
    HIVE_OPTIONS,
    "mapred.child.java.opts",
    "mapreduce.map.cpu.vcores",
    "mapreduce.map.java.opts",
    "mapreduce.map.memory.mb",
    "mapreduce.task.io.sort.mb",
    workflow::OOZIE_ACTION,
    workflow::OOZIE_JOB,
    "tez.am.container.idle.release-timeout-min.millis",
    "tez.am.container.reuse.enabled",
    "tez.am.resource.memory.mb",
    "tez.application.tags",
    "tez.container.max.java.heap.fraction",
    "tez.queue.name",
    SORT_BUFFER,
    TASK_OPTIONS,
    TASK_VCORES,
    TASK_CONTAINER,
    "yarn.nodemanager.elastic-memory-control.enabled",
    "yarn.nodemanager.resource.memory.enforced",
    "yarn.nodemanager.vmem-check-enabled",
    "yarn.nodemanager.vmem-pmem-ratio",
    "yarn.resource-types.memory-mb.increment-allocation",
    "yarn.resourcemanager.scheduler.class",
    "yarn.scheduler.increment-allocation-mb",
    "yarn.scheduler.maximum-allocation-mb",
    "yarn.scheduler.maximum-allocation-vcores",
    "yarn.scheduler.minimum-allocation-mb",
];

#[derive(Debug, Clone, Default)]
pub struct TezSettings(BTreeMap<&'static str, String>);

impl MapReduceSettings for TezSettings {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }
}

impl TezSettings {
    /// Returns the key if it is one that is kept.
    pub fn kept(key: &str) -> Option<&'static str> {
        KEPT.binary_search(&key).ok().map(|at| KEPT[at])
    }

    pub fn set(&mut self, key: &'static str, value: &str) {
        if !value.trim().is_empty() {
            self.0.insert(key, value.trim().to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the other's values in place of its own.
    pub fn overlay(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn site(&self) -> Site {
        site::in_configuration(|key| self.get(key))
    }

    pub fn master_memory_mb(&self) -> u32 {
        self.positive("tez.am.resource.memory.mb").unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB)
    }

    pub fn reducer_bytes(&self) -> u64 {
        self.text(HIVE_REDUCER_BYTES)
            .parse()
            .ok()
            .filter(|&bytes| bytes < 1 << 50)
            .unwrap_or(USUAL_REDUCER_BYTES)
    }

    /// Returns how long an idle container waits for another task. Without reuse, it does not wait.
    pub fn idle_timeout_seconds(&self) -> Option<f64> {
        let is_reused = !self.text("tez.am.container.reuse.enabled").eq_ignore_ascii_case("false");
        let given = self.text("tez.am.container.idle.release-timeout-min.millis").parse().ok();
        is_reused.then(|| f64::from(given.unwrap_or(USUAL_IDLE_TIMEOUT_MS)) / 1000.0)
    }

    /// Returns the container that all of a DAG's vertices ask for. Hive falls back on a MapReduce map's sizes,
    /// and then ignores its own JVM options.
    pub fn containers(&self, framework: Framework) -> ContainerGroup {
        let is_hive = framework == Framework::HiveOnTez;
        let (size_key, options) = match self.positive(HIVE_CONTAINER) {
            _ if !is_hive => (TASK_CONTAINER, self.text(TASK_OPTIONS)),
            Some(_) => (HIVE_CONTAINER, self.text(HIVE_OPTIONS)),
            None => ("mapreduce.map.memory.mb", self.java_options("map")),
        };
        let is_unclear = |key| self.get(key).is_some_and(|size| size.parse::<i32>().is_err());
        if self.is_empty() || is_unclear(size_key) || is_hive && is_unclear(HIVE_CONTAINER) {
            return ContainerGroup::default();
        }
        let memory_mb = self.positive(size_key).unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB);
        let fraction = self.text("tez.container.max.java.heap.fraction").parse().ok();
        let fraction = fraction.filter(|share| (0.01..1.0).contains(share)).unwrap_or(USUAL_HEAP_FRACTION);
        let own_heap_mb =
            java_options::maximum_heap_mb(options).or(java_options::maximum_heap_mb(self.text(TASK_OPTIONS)));
        let vcores = if is_hive {
            self.positive(HIVE_VCORES).or(self.positive("mapreduce.map.cpu.vcores"))
        } else {
            self.positive(TASK_VCORES)
        };
        let inherited_buffer_mb = self.positive("mapreduce.task.io.sort.mb").filter(|_| is_hive);
        ContainerGroup {
            memory_mb: Some(memory_mb),
            vcores: Some(vcores.unwrap_or(1)),
            heap_mb: Some(own_heap_mb.unwrap_or((f64::from(memory_mb) * fraction) as u32)),
            java_options: java_options::masked(options),
            sort_buffer_mb: Some(
                self.positive(SORT_BUFFER).or(inherited_buffer_mb).unwrap_or(USUAL_SORT_BUFFER_MB),
            ),
            ..ContainerGroup::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(framework: Framework, properties: &[(&'static str, &str)]) -> [Option<u32>; 2] {
        let mut settings = TezSettings::default();
        for (key, value) in properties {
            settings.set(key, value);
        }
        let containers = settings.containers(framework);
        [containers.memory_mb, containers.heap_mb]
    }

    #[test]
    fn hive_without_a_size_of_its_own_takes_a_maps_size_and_options() {
        assert!(KEPT.is_sorted());
        let mut properties = vec![
            ("mapreduce.map.memory.mb", "3072"),
            ("mapreduce.map.java.opts", "-Xmx2g"),
            (HIVE_OPTIONS, "-server"),
            (TASK_CONTAINER, "500"),
            (HIVE_CONTAINER, "-1"),
        ];
        assert_eq!(sizes(Framework::HiveOnTez, &properties), [Some(3072), Some(2048)]);
        assert_eq!(sizes(Framework::Tez, &properties), [Some(500), Some(400)]);
        properties.push((HIVE_CONTAINER, "5000"));
        assert_eq!(sizes(Framework::HiveOnTez, &properties), [Some(5000), Some(4000)]);
        properties.push((HIVE_CONTAINER, "${size}"));
        assert_eq!(sizes(Framework::HiveOnTez, &properties), [None, None]);
    }
}
