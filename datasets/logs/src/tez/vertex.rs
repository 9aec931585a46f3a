//! Gathers a vertex's attempts, and sums them up as a row of the job table and as a stage of the trace.

use std::collections::BTreeMap;
use std::sync::Arc;

use yarnwise_domain::{
    Attempt, AttemptEnd, ContainerGroup, ExecutedStage, Mean, Shortage, StageOutcome, Timestamp,
};
use yarnwise_hadoop::{Death, Utilisation};
use yarnwise_scaling::{LoggedTask, cover_failures, summarise};

use super::counters::{Counter, Counters};
use super::entity::{Entity, time};
use crate::hosts::Hosts;

/// These causes say that an attempt's container or its output was taken away.
const LOSSES: [&str; 4] = ["EXTERNAL_PREEMPTION", "NODE_FAILED", "NODE_DISK_ERROR", "OUTPUT_LOST"];
/// A task in a reused container takes about this long to set up, which its log does not show apart.
const TASK_SETUP_SECONDS: f64 = 0.1;

#[derive(Default)]
pub(super) struct VertexLog {
    pub name: String,
    /// Its tasks ran in Hive's LLAP daemons, and not in containers of their own.
    pub is_on_llap: bool,
    start: Option<Timestamp>,
    planned_tasks: Option<u32>,
    succeeded_tasks: Option<u32>,
    mean_seconds: Option<f64>,
    totals: Option<Counters>,
    /// The key is the numbers of the task and of its attempt.
    attempts: BTreeMap<(u32, u32), AttemptLog>,
}

#[derive(Default)]
pub(super) struct AttemptLog {
    pub start: Option<Timestamp>,
    pub allocated: Option<Timestamp>,
    pub container: Option<String>,
    finish: Option<Timestamp>,
    end: Option<AttemptEnd>,
    is_lost: bool,
    death: Option<Death>,
    shortage: Option<Shortage>,
    host: Option<Arc<str>>,
    counters: Counters,
}

impl AttemptLog {
    fn has_succeeded(&self) -> bool {
        self.end == Some(AttemptEnd::Succeeded)
    }

    fn seconds(&self) -> Option<f64> {
        Some(self.finish?.seconds_since(self.start?).max(0.0))
    }

    /// Where only the heap was measured, all that the container had outside it counts as needed.
    fn peak_mb(&self, containers: &ContainerGroup) -> Option<f64> {
        let with_outside = || {
            let heap_mb = self.counters.megabytes(Counter::CommittedHeapBytes)?;
            let peak_mb = heap_mb + f64::from(containers.outside_heap_mb().unwrap_or(0));
            Some(containers.memory_mb.map_or(peak_mb, |memory_mb| peak_mb.min(memory_mb.into())))
        };
        self.counters.resident_mb().or_else(with_outside)
    }
}

impl VertexLog {
    pub fn add(&mut self, entity: Entity) {
        let count = |given: Option<i64>| given.and_then(|count| u32::try_from(count).ok());
        self.start = self.start.or(entity.event_time("_STARTED")).or(time(entity.info.start_time));
        let info = entity.info;
        if let Some(name) = info.vertex_name {
            self.name = name;
        }
        self.is_on_llap |= info.service_plugin["taskSchedulerName"] == "LLAP";
        self.planned_tasks = count(info.num_tasks).or(self.planned_tasks);
        self.succeeded_tasks = count(info.num_succeeded_tasks).or(self.succeeded_tasks);
        let mean_seconds =
            info.stats.avg_task_duration.filter(|&millis| millis >= 0.0).map(|millis| millis / 1e3);
        self.mean_seconds = mean_seconds.or(self.mean_seconds);
        self.totals = info.counters.or(self.totals);
    }

    pub fn add_attempt(&mut self, numbers: (u32, u32), entity: Entity, hosts: &mut Hosts) {
        let attempt = self.attempts.entry(numbers).or_default();
        attempt.start = attempt.start.or(time(entity.info.start_time)).or(entity.event_time("_STARTED"));
        attempt.allocated = attempt.allocated.or(time(entity.info.allocation_time));
        if attempt.container.is_none() {
            attempt.container = entity.info.container_id.clone().or(entity.attribute("containerId"));
        }
        if let Some(node) = entity.info.node_id.clone().or(entity.attribute("nodeId")) {
            attempt.host = hosts.shared(node.rsplit_once(':').map_or(&node, |(host, _)| host));
        }
        let end = match entity.info.status.as_deref() {
            Some("SUCCEEDED") => AttemptEnd::Succeeded,
            Some("FAILED") => AttemptEnd::Failed,
            Some("KILLED") => AttemptEnd::Killed,
            _ => return,
        };
        // An attempt ends a second time if its output is lost. Its work was then done for nothing.
        attempt.finish = attempt.finish.or(time(entity.info.end_time)).or(entity.event_time("_FINISHED"));
        attempt.end = Some(end);
        attempt.is_lost =
            entity.info.task_attempt_error_enum.is_some_and(|cause| LOSSES.contains(&cause.as_str()));
        if end == AttemptEnd::Failed && !attempt.is_lost {
            attempt.death = Death::of(None, &entity.info.diagnostics.unwrap_or_default());
        }
        attempt.counters = entity.info.counters.unwrap_or(attempt.counters);
    }

    pub fn attempt_logs(&self) -> impl Iterator<Item = &AttemptLog> {
        self.attempts.values()
    }

    fn successes(&self) -> impl Iterator<Item = &AttemptLog> {
        self.attempt_logs().filter(|attempt| attempt.has_succeeded())
    }

    pub fn highest_mb(&self, counter: Counter) -> Option<f64> {
        self.attempt_logs().filter_map(|one| one.counters.megabytes(counter)).reduce(f64::max)
    }

    /// Returns its successful tasks. A vertex that did not finish has those that it planned.
    pub fn tasks(&self, has_dag_succeeded: bool) -> u32 {
        let logged = Some(self.successes().count() as u32).filter(|&count| count > 0);
        let succeeded = self.succeeded_tasks.or(logged);
        let count = if has_dag_succeeded {
            succeeded.or(self.planned_tasks)
        } else {
            self.planned_tasks.or(succeeded)
        };
        count.unwrap_or(1)
    }

    /// A log may leave out attempts, to save room.
    pub fn has_all_attempts(&self) -> bool {
        let logged = self.successes().count() as u32;
        self.succeeded_tasks.or(self.planned_tasks).is_some_and(|count| logged >= count)
    }

    pub fn has_only_some_successes(&self) -> bool {
        (1..self.succeeded_tasks.unwrap_or(0) as usize).contains(&self.successes().count())
    }

    /// A part of its attempts would give a wrong mean and too low a peak, so its own totals must do.
    pub fn forget_successes(&mut self) {
        self.attempts.retain(|_, attempt| !attempt.has_succeeded());
    }

    pub fn totals(&self) -> Counters {
        self.totals.unwrap_or_else(|| {
            let mut totals = Counters::default();
            for attempt in self.successes() {
                totals.add(&attempt.counters);
            }
            totals
        })
    }

    fn spilled_bytes(&self) -> u64 {
        self.successes()
            .map(|attempt| attempt.counters.spilled_bytes())
            .fold(0, u64::saturating_add)
            .min(1 << 60)
    }

    /// Decides which failures were for memory, and returns whether a task never got past them.
    pub fn judge_deaths(&mut self, containers: &ContainerGroup, has_dag_failed: bool) -> bool {
        let resident_mb =
            self.attempt_logs().filter_map(|attempt| attempt.peak_mb(containers)).reduce(f64::max);
        let container_share =
            resident_mb.zip(containers.memory_mb).map(|(peak, size)| peak / f64::from(size.max(1)));
        let done: Vec<u32> =
            self.attempts.iter().filter(|(_, one)| one.has_succeeded()).map(|(key, _)| key.0).collect();
        let mut was_fatal = false;
        for (&(task, _), attempt) in &mut self.attempts {
            let has_job_failed = has_dag_failed && done.binary_search(&task).is_err();
            let usage = Utilisation { container_share, has_job_failed, ..Utilisation::default() };
            attempt.shortage = attempt.death.and_then(|death| death.shortage(usage));
            if attempt.shortage.is_some() {
                attempt.end = Some(AttemptEnd::OutOfMemory);
                was_fatal |= has_job_failed;
            }
        }
        was_fatal
    }

    pub fn outcome(&self, containers: &ContainerGroup) -> StageOutcome {
        let totals = self.totals();
        let finished = self.succeeded_tasks.unwrap_or(self.successes().count() as u32);
        let mean =
            |seconds: Option<f64>| seconds.filter(|_| finished > 0).map(|all| all / f64::from(finished));
        let highest =
            |of: &dyn Fn(&AttemptLog) -> Option<f64>| self.successes().filter_map(of).reduce(f64::max);
        let peak_memory_mb = highest(&|attempt| attempt.peak_mb(containers));
        let is_resident_measured = highest(&|attempt| attempt.counters.resident_mb()).is_some();
        let shortages: Vec<Shortage> = self.attempt_logs().filter_map(|attempt| attempt.shortage).collect();
        let moved_bytes = totals.get(Counter::OutputBytesPhysical) + totals.get(Counter::ShuffleBytes);
        let has_attempts = self.successes().next().is_some();
        StageOutcome {
            task_seconds: self
                .successes()
                .filter_map(AttemptLog::seconds)
                .collect::<Mean>()
                .value()
                .or(self.mean_seconds),
            cpu_seconds: mean(totals.seconds(Counter::CpuMilliseconds)),
            gc_seconds: mean(totals.seconds(Counter::GcTimeMillis)),
            peak_memory_mb,
            peak_heap_mb: highest(&|attempt| attempt.counters.megabytes(Counter::CommittedHeapBytes))
                .filter(|_| !is_resident_measured),
            peak_virtual_mb: highest(&|attempt| attempt.counters.megabytes(Counter::VirtualMemoryBytes)),
            peak_is_sample: peak_memory_mb.is_some(),
            killed_at_mb: containers.memory_mb.filter(|_| !shortages.is_empty()),
            killed_for: Death::common_shortage(shortages),
            shuffle_bytes: totals.measured(Counter::ShuffleBytes),
            spilled_bytes: has_attempts.then(|| self.spilled_bytes()),
            spill_ratio: (has_attempts && moved_bytes > 0)
                .then(|| 1.0 + self.spilled_bytes() as f64 / moved_bytes as f64),
            ..StageOutcome::default()
        }
    }

    pub fn attempts(&self, stage: u32, containers: &ContainerGroup) -> Vec<Attempt> {
        let ended =
            self.attempts.iter().filter_map(|(&(task, _), attempt)| Some((task, attempt, attempt.end?)));
        let attempts = ended.map(|(task, attempt, end)| {
            let read_bytes =
                attempt.counters.input_bytes().unwrap_or(0) + attempt.counters.get(Counter::ShuffleBytes);
            Attempt {
                stage,
                task,
                end,
                start_time: attempt.start,
                finish_time: attempt.finish,
                cpu_seconds: attempt.counters.seconds(Counter::CpuMilliseconds),
                peak_memory_mb: attempt.peak_mb(containers),
                input_bytes: Some(read_bytes).filter(|&bytes| bytes > 0),
                host: attempt.host.clone(),
                ..Attempt::default()
            }
        });
        attempts.collect()
    }

    /// `attempts` are those that `attempts()` gave. The vertex could not work before `earliest`.
    pub fn executed(
        &self,
        attempts: &[Attempt],
        earliest: Timestamp,
        parents_end: Option<Timestamp>,
    ) -> ExecutedStage {
        let totals = self.totals();
        let tasks: Vec<LoggedTask> =
            attempts.iter().filter_map(|one| LoggedTask::of(one, parents_end)).collect();
        let lost = || self.attempt_logs().filter(|attempt| attempt.is_lost);
        let has_failed =
            |one: &&AttemptLog| matches!(one.end, Some(AttemptEnd::Failed | AttemptEnd::OutOfMemory));
        let failed = || self.attempt_logs().filter(has_failed).filter(|attempt| !attempt.is_lost);
        let mut stage = ExecutedStage {
            start_time: self.start.max(parents_end).unwrap_or(earliest).max(earliest),
            cpu_seconds: totals.seconds(Counter::CpuMilliseconds),
            gc_seconds: totals.seconds(Counter::GcTimeMillis),
            overhead_seconds: Some(TASK_SETUP_SECONDS * tasks.len() as f64),
            input_bytes: totals.input_bytes(),
            shuffle_read_bytes: totals.measured(Counter::ShuffleBytes),
            shuffle_write_bytes: totals.measured(Counter::OutputBytesPhysical),
            spilled_bytes: Some(self.spilled_bytes()),
            working_bytes: totals.get(Counter::OutputBytes).checked_div(tasks.len() as u64),
            failed_attempts: failed().count() as u32,
            failed_seconds: failed().filter_map(AttemptLog::seconds).sum(),
            lost_attempts: lost().count() as u32,
            lost_seconds: lost().filter_map(AttemptLog::seconds).sum(),
            ..ExecutedStage::default()
        };
        summarise(tasks, &mut stage);
        cover_failures(attempts, &mut stage);
        stage
    }
}
