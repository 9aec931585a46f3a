//! Tracks one Spark executor: when it ran, how it ended, and its peak memory.

use std::sync::Arc;

use yarnwise_domain::{AttemptEnd, Shortage, StageRequest, Timestamp};
use yarnwise_hadoop::{Death, Utilisation};

use super::events::ExecutorMetrics;

#[derive(Default)]
pub(super) struct Executor {
    pub added: Option<Timestamp>,
    pub removed: Option<Timestamp>,
    pub host: Option<Arc<str>>,
    pub cores: Option<u32>,
    /// A resource profile gave it another size than the application's.
    pub has_own_profile: bool,
    pub cpu_seconds: f64,
    /// How it ended, judged by the reason for its removal alone, without the memory measurements.
    end: AttemptEnd,
    death: Option<Death>,
    /// Each kind of death that its tasks met. An executor may live on after a task runs out of memory.
    task_deaths: Vec<Death>,
    /// This field and those below are peaks in MiB. Zero means that one was not measured.
    heap: f64,
    direct: f64,
    jvm_outside: f64,
    jvm_rss: f64,
    workers_rss: f64,
    rss: f64,
    virtual_memory: f64,
    unified: f64,
    storage: f64,
    task_execution: f64,
}

/// An executor's peak memory of each kind, in MiB.
#[derive(Default)]
pub(super) struct MemoryPeaks {
    pub container: Option<f64>,
    pub heap: Option<f64>,
    pub overhead: Option<f64>,
    pub direct: Option<f64>,
    pub virtual_memory: Option<f64>,
    /// The execution and storage memory with which no task would have had to spill.
    pub unified: Option<f64>,
    /// The process tree's resident memory alone.
    pub resident: Option<f64>,
}

fn megabytes(parts: &[i64]) -> f64 {
    parts.iter().map(|&bytes| bytes.max(0) as f64).sum::<f64>() / f64::from(1 << 20)
}

impl Executor {
    pub fn measure(&mut self, memory: &ExecutorMetrics) {
        let raise = |peak: &mut f64, parts: &[i64]| *peak = peak.max(megabytes(parts));
        raise(&mut self.heap, &[memory.heap]);
        raise(&mut self.direct, &[memory.direct]);
        raise(&mut self.jvm_outside, &[memory.non_heap, memory.direct, memory.off_heap]);
        raise(&mut self.jvm_rss, &[memory.jvm_rss]);
        raise(&mut self.workers_rss, &[memory.python_rss, memory.other_rss]);
        raise(&mut self.rss, &[memory.jvm_rss, memory.python_rss, memory.other_rss]);
        raise(&mut self.virtual_memory, &[memory.jvm_virtual, memory.python_virtual, memory.other_virtual]);
        raise(&mut self.unified, &[memory.unified]);
        raise(&mut self.storage, &[memory.heap_storage, memory.off_heap_storage]);
    }

    /// Returns the most that it held of cached and broadcast data.
    pub fn storage_mb(&self) -> f64 {
        self.storage
    }

    pub fn measure_task(&mut self, execution_bytes: i64) {
        self.task_execution = self.task_execution.max(megabytes(&[execution_bytes]));
    }

    pub fn has_run_workers(&self) -> bool {
        self.workers_rss > 0.0
    }

    pub fn lose_task(&mut self, death: Death) {
        if !self.task_deaths.contains(&death) {
            self.task_deaths.push(death);
        }
    }

    pub fn remove(&mut self, time: Option<Timestamp>, reason: &str) {
        self.removed = self.removed.or(time);
        self.death = self.death.or(Death::of(None, reason));
        let reason_is = |signs: &[&str]| signs.iter().any(|sign| reason.to_lowercase().contains(sign));
        self.end = if reason_is(&["preempted", "decommission", "lost"]) {
            AttemptEnd::Killed
        } else if self.death.is_some() || reason_is(&["failed", "bad node", "timed out"]) {
            AttemptEnd::Failed
        } else {
            AttemptEnd::Succeeded
        };
    }

    pub fn has_died(&self) -> bool {
        self.death.is_some()
    }

    pub fn end(&self, usage: Utilisation) -> AttemptEnd {
        if self.death.and_then(|death| death.shortage(usage)).is_some() {
            AttemptEnd::OutOfMemory
        } else {
            self.end
        }
    }

    pub fn shortages(&self, usage: Utilisation) -> impl Iterator<Item = Shortage> {
        self.death.iter().chain(&self.task_deaths).filter_map(move |death| death.shortage(usage))
    }

    /// Estimates the executor's peaks. Without the process tree's RSS, all that it was given outside
    /// the heap counts as needed. With RSS, the JVM's RSS beyond its heap's peak may be either overhead
    /// or idle heap, and counts as overhead as far as there was room for that.
    pub fn peaks(&self, request: &StageRequest) -> MemoryPeaks {
        let measured = |mb: f64| Some(mb).filter(|&mb| mb > 0.0 && !self.has_own_profile);
        let heap = measured(self.heap);
        let resident = measured(self.rss);
        let given = request.containers.outside_heap_mb().map(f64::from);
        let overhead = resident
            .and(heap)
            .zip(given)
            .map(|(heap, given)| (self.jvm_rss - heap).min(given).max(self.jvm_outside) + self.workers_rss);
        let outside = overhead.or(given.map(|given| given.max(self.jvm_outside)));
        // Spark lets none of an executor's tasks have more than an even share of its execution memory.
        let for_all_tasks =
            self.task_execution * f64::from(self.cores.or(request.containers.vcores).unwrap_or(1));
        MemoryPeaks {
            container: heap.zip(outside).map(|(heap, outside)| (heap + outside).max(self.rss)),
            heap,
            overhead,
            direct: measured(self.direct),
            virtual_memory: measured(self.virtual_memory),
            unified: measured(self.unified.max(for_all_tasks)),
            resident,
        }
    }
}
