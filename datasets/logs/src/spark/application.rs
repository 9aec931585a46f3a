//! Accumulates the events of one attempt of a Spark application, and builds a `Job` from them. It keeps
//! totals, executors and stages.

use rustc_hash::FxHashMap;
use yarnwise_domain::{
    Attempt, AttemptEnd, Framework, Job, Outcome, Shortage, Site, StageOutcome, StageRequest, Status,
    Submission, Timestamp,
};
use yarnwise_hadoop::spark::{STAGE, SparkSettings};
use yarnwise_hadoop::{Death, Utilisation, site, tags, workflow};

use super::events::{self, EndReason, SparkEvent, StageEvent, TaskEnd};
use super::executor::{Executor, MemoryPeaks};
use super::stages::Stages;
use super::{driver, executor_count};
use crate::Notes;
use crate::hosts::Hosts;
use crate::json::parse_line;
use crate::notes::checked;

const NO_METRICS: &str = "no memory metrics, so executors cannot be sized; on Spark 3 or later, set \
    spark.eventLog.logStageExecutorMetrics=true and spark.executor.metrics.pollingInterval=1s";
const NO_RSS: &str = "the executors' resident memory was not logged, so their overhead is not lowered and PySpark jobs are not cut; \
    set spark.executor.processTreeMetrics.enabled=true";
const DRIVER_ID: &str = "driver";
const LOCAL: &str = "Spark ran in local mode, and had no executors to size";
const PROFILES: &str = "executors with a resource profile of their own are not sized";

#[derive(Default)]
pub(super) struct Application {
    pub has_gap: bool,
    start: Option<SparkEvent>,
    end: Option<SparkEvent>,
    settings: Option<SparkSettings>,
    site: Site,
    /// Its command names a Python or R program.
    is_scripted: bool,
    is_stream: bool,
    last_job: Status,
    /// Its last job failed with what may be a death for memory.
    has_fatal_death: bool,
    executors: FxHashMap<String, Executor>,
    stages: Stages,
    driver_heartbeats: u32,
    /// The major and minor version of Spark.
    version: Option<(u32, u32)>,
    /// Databricks numbers the parts of a log from 0, and this is the number of the next.
    next_rollover: u64,
    hosts: Hosts,
    last_time: Timestamp,
    gc_seconds: f64,
    busy_seconds: f64,
    shuffle_read_bytes: f64,
    shuffle_written_bytes: f64,
    spilled_bytes: f64,
}

impl Application {
    pub fn add(&mut self, line: &[u8]) -> Result<(), String> {
        let kind = events::kind(line)?;
        match kind.strip_prefix("SparkListener").unwrap_or(&kind) {
            "TaskEnd" => self.end_task(parse_line(line)?),
            "LogStart" | events::DATABRICKS_START => return self.start_part(&parse_line(line)?),
            "ApplicationStart" => {
                let start: SparkEvent = parse_line(line)?;
                if self.start.as_ref().is_some_and(|earlier| earlier.id != start.id) {
                    self.has_gap = true;
                    return Err(
                        ": another application starts here; keep each log in a file of its own".into()
                    );
                }
                self.start = Some(start);
            }
            "JobStart" => {
                for stage in &parse_line::<StageEvent>(line)?.stages {
                    self.stages.note_planned(stage);
                }
            }
            kind @ ("StageSubmitted" | "StageCompleted") => {
                self.stages.describe(parse_line::<StageEvent>(line)?.stage, kind == "StageCompleted")
            }
            "ApplicationEnd" => self.end = Some(parse_line(line)?),
            "EnvironmentUpdate" if self.settings.is_none() => self.take_environment(&parse_line(line)?),
            "JobEnd" => {
                let SparkEvent { result, .. } = parse_line(line)?;
                let message = result.exception.message.unwrap_or_default();
                self.has_fatal_death = Death::of(None, &message).is_some();
                self.last_job = match (result.result.as_str(), self.last_job) {
                    ("JobFailed", Status::Succeeded) if message.contains("SparkContext was shut down") => {
                        Status::Killed
                    }
                    // Adaptive execution cancels jobs that it no longer needs.
                    ("JobFailed", earlier) if message.contains("cancelled") => earlier,
                    ("JobFailed", _) => Status::Failed,
                    _ => Status::Succeeded,
                };
            }
            kind @ ("ExecutorAdded"
            | "ExecutorRemoved"
            | "StageExecutorMetrics"
            | "ExecutorMetricsUpdate") => self.follow_executor(kind, parse_line(line)?),
            _ if !line.trim_ascii_end().ends_with(b"}") => return Err(": the event is cut short".into()),
            other => self.is_stream |= other.contains("StreamingQueryListener"),
        }
        Ok(())
    }

    fn start_part(&mut self, event: &SparkEvent) -> Result<(), String> {
        let mut numbers = event.version.split('.').map(|number| number.parse().ok());
        self.version = numbers.next().flatten().zip(numbers.next().flatten());
        let Some(number) = event.rollover else { return Ok(()) };
        let expected = std::mem::replace(&mut self.next_rollover, number.saturating_add(1));
        if number != expected {
            self.has_gap = true;
            return Err(format!(
                ": rollover {expected} is missing, so its peaks are unknown and its totals too low"
            ));
        }
        Ok(())
    }

    fn take_environment(&mut self, event: &SparkEvent) {
        // Before Spark 3, off-heap memory had to come out of the overhead.
        let is_before_spark_3 = self.version.is_some_and(|(major, _)| major < 3);
        let settings = SparkSettings::new(|key| {
            event.properties.get(key).filter(|_| !(is_before_spark_3 && key.contains("offHeap")))?.as_str()
        });
        if settings.is_on_yarn() {
            self.site = site::in_configuration(|key| event.hadoop_properties.get(key)?.as_str());
        }
        let command = event.system_properties["sun.java.command"].as_str().unwrap_or_default();
        let is_script =
            |word: &str| [".py", ".R", "pyspark-shell", "sparkr-shell"].iter().any(|end| word.ends_with(end));
        self.is_scripted = command.split_whitespace().any(is_script);
        self.settings = Some(settings);
    }

    fn follow_executor(&mut self, kind: &str, event: SparkEvent) {
        let time = event.time.map(Timestamp);
        self.last_time = self.last_time.max(time.unwrap_or_default());
        if kind == "ExecutorMetricsUpdate" && event.executor == DRIVER_ID {
            self.driver_heartbeats = self.driver_heartbeats.saturating_add(1);
        }
        let executor = self.executors.entry(event.executor).or_default();
        match kind {
            "ExecutorAdded" => {
                executor.added = time;
                executor.host = self.hosts.shared(&event.info.host);
                executor.cores = event.info.cores;
                executor.has_own_profile = event.info.profile > 0;
            }
            "ExecutorRemoved" => executor.remove(time, &event.removed_reason.unwrap_or_default()),
            _ => {
                for update in &event.updates {
                    executor.measure(&update.memory);
                }
                executor.measure(&event.memory);
            }
        }
    }

    fn end_task(&mut self, mut task: TaskEnd) {
        let metrics = task.metrics.take().unwrap_or_default();
        self.stages.end_task(&task, &metrics);
        let TaskEnd { reason, info, memory, .. } = task;
        self.last_time = self.last_time.max(Timestamp(info.finish_time));
        let executor = self.executors.entry(info.executor.into_owned()).or_default();
        // The oldest logs do not say when an executor came.
        if executor.added.is_none() && info.launch_time > 0 {
            executor.added = Some(Timestamp(info.launch_time));
            executor.host = self.hosts.shared(&info.host);
        }
        executor.measure(&memory);
        let has_off_heap = self.settings.as_ref().is_some_and(SparkSettings::has_off_heap);
        if let Some(death) = task_death(&reason, has_off_heap) {
            executor.lose_task(death);
        }
        let amount = |given: i64| given.max(0) as f64;
        executor.cpu_seconds += amount(metrics.cpu_nanos) / 1e9;
        executor.measure_task(metrics.execution_bytes);
        // Each of the tasks that share a JVM reports the same pauses.
        let cores = f64::from(executor.cores.unwrap_or(1).max(1));
        self.gc_seconds += amount(metrics.gc_millis) / 1e3 / cores;
        self.busy_seconds += amount(metrics.run_millis) / 1e3 / cores;
        self.shuffle_read_bytes +=
            amount(metrics.shuffle_read.remote_bytes) + amount(metrics.shuffle_read.local_bytes);
        self.shuffle_written_bytes += amount(metrics.shuffle_write.written_bytes);
        self.spilled_bytes += amount(metrics.spilled_bytes);
    }

    pub fn into_job(mut self, notes: &mut Notes) -> Result<Job, String> {
        let has_settings = self.settings.is_some();
        let settings = self.settings.take().unwrap_or_default();
        let start = self.start.take().unwrap_or_else(|| start_in(&settings));
        let submit_time = start.time.map(Timestamp).ok_or("it has no SparkListenerApplicationStart event")?;
        let driver_request = settings.driver_request().ok().flatten().filter(|_| settings.is_on_yarn());
        let driver_outcome = driver_request.as_ref().map(|request| {
            let process = self.executors.get(DRIVER_ID).filter(|_| !self.has_gap);
            driver::outcome(request, process, self.driver_heartbeats, self.stages.largest_result_bytes())
        });
        let is_driver = |id: &str| matches!(id, DRIVER_ID | "<driver>" | "localhost");
        let mut executors: Vec<(String, Executor)> =
            std::mem::take(&mut self.executors).into_iter().collect();
        executors.retain(|(id, executor)| {
            executor.added.is_some() && (settings.is_local() || !is_driver(id) || executor.cpu_seconds > 0.0)
        });
        executors.sort_by(|a, b| (a.1.added, &a.0).cmp(&(b.1.added, &b.0)));
        let executors: Vec<Executor> = executors.into_iter().map(|(_, executor)| executor).collect();

        let has_containers = has_settings && !settings.is_local();
        let sizes = has_containers.then(|| Ok((settings.request()?, settings.master_memory_mb()?)));
        let (request, master_memory_mb) = match sizes {
            Some(Ok((request, master_memory_mb))) => (Some(request), Some(master_memory_mb)),
            Some(Err(cause)) => {
                notes.fault(cause);
                (None, None)
            }
            None => (None, None),
        };
        let mut request = request.unwrap_or_else(|| StageRequest::named(STAGE, 1));
        request.containers.vcores = request
            .containers
            .vcores
            .or(executors.iter().filter(|one| !one.has_own_profile).find_map(|one| one.cores));
        let has_workers = self.is_scripted || executors.iter().any(Executor::has_run_workers);
        request.containers.runs_python =
            request.containers.runs_python.map(|runs_python| runs_python || has_workers);

        let finish_time = self.end.as_ref().map(|end| end.time.map_or(self.last_time, Timestamp));
        let peaks: Vec<MemoryPeaks> = executors
            .iter()
            .map(|one| if self.has_gap { MemoryPeaks::default() } else { one.peaks(&request) })
            .collect();
        let usage = self.usage(&request, &executors, &peaks);
        let has_cpu_times = executors.iter().any(|executor| executor.cpu_seconds > 0.0);
        let attempts = (0..).zip(&executors).zip(&peaks).map(|((task, executor), peaks)| Attempt {
            task,
            end: if executor.removed.or(finish_time).is_some() {
                executor.end(usage)
            } else {
                AttemptEnd::Killed
            },
            start_time: executor.added,
            finish_time: executor.removed.or(finish_time).or(Some(self.last_time)).max(executor.added),
            cpu_seconds: has_cpu_times.then_some(executor.cpu_seconds),
            peak_memory_mb: peaks.container,
            host: executor.host.clone(),
            ..Attempt::default()
        });
        let attempts: Vec<Attempt> = attempts.collect();
        let ordinary = executors.iter().filter(|executor| !executor.has_own_profile);
        let shortages: Vec<Shortage> = ordinary.flat_map(|executor| executor.shortages(usage)).collect();
        let was_killed = !shortages.is_empty();
        let result = StageOutcome {
            killed_at_mb: request.containers.memory_mb.filter(|_| was_killed),
            killed_for: Death::common_shortage(shortages),
            ..self.totals(&settings, &request, &attempts, &peaks)
        };
        let remarks = [
            (settings.is_local(), LOCAL),
            (has_containers && !self.has_gap && result.peak_heap_mb.is_none(), NO_METRICS),
            (has_containers && !self.has_gap && result.peak_overhead_mb.is_none(), NO_RSS),
            (executors.iter().any(|executor| executor.has_own_profile), PROFILES),
        ];
        for (applies, remark) in remarks {
            if applies {
                notes.remark(remark);
            }
        }

        let mut job = Job {
            submission: Submission {
                job_id: start.id.unwrap_or_else(|| format!("spark-{}", submit_time.0)),
                name: start.name.unwrap_or_default(),
                user: start.user.unwrap_or_default(),
                queue: settings.text("yarn.queue").to_owned(),
                framework: Framework::Spark,
                is_open_ended: self.is_stream,
                submit_time,
                stages: vec![request],
                site: self.site,
                driver: driver_request.map(Box::new),
                ..Submission::default()
            },
            outcome: Outcome {
                status: self.status(was_killed),
                start_time: Some(submit_time),
                finish_time,
                stages: vec![result],
                driver: driver_outcome.map(Box::new),
                ..Outcome::default()
            },
            master_memory_mb,
            attempts,
            ..Job::default()
        };
        if job.submission.workflow_task.is_empty() {
            job.submission.workflow_task = workflow::task_of(|key| Some(settings.text(key)));
        }
        job.workflow = workflow::run_of(&job.submission.name, |key| Some(settings.text(key)));
        tags::restore(&mut job, settings.text("yarn.tags"));
        let is_restarted =
            start.attempt.is_some_and(|attempt| attempt.parse::<u32>().is_ok_and(|number| number > 1));
        if let (true, Some(request), Some(result)) =
            (is_restarted, &job.submission.driver, &mut job.outcome.driver)
        {
            driver::judge_restart(request, result);
        }
        self.add_stages(&mut job, &settings, &executors);
        checked(job)
    }

    fn add_stages(&mut self, job: &mut Job, settings: &SparkSettings, executors: &[Executor]) {
        let finish_time = job.outcome.finish_time.unwrap_or(self.last_time);
        let mut trace = self.stages.take_trace(job.submission.submit_time, finish_time);
        if trace.stages.is_empty() {
            return;
        }
        trace.is_partial |= self.has_gap;
        trace.is_adaptive = settings.is_adaptive().or(self.version.map(|version| version >= (3, 2)));
        trace.shuffle_partitions = self.stages.has_sql_shuffle.then(|| settings.shuffle_partitions());
        trace.partition_bytes = settings.partition_bytes();
        trace.spark_major_version = self.version.map(|(major, _)| major);
        trace.has_cache = Some(self.stages.caches);
        executor_count::describe_pool(&mut trace, job, settings);
        job.trace = Some(Box::new(trace));
        job.outcome.stages[0].useful_executors = executor_count::useful(job, &self.stages, executors);
        // What a run read before it stopped is not the size of its input, and a stream's input has no size.
        let has_read_all = job.outcome.status == Status::Succeeded && !self.has_gap && !self.is_stream;
        let input_bytes = &mut job.submission.stages[0].input_bytes;
        *input_bytes =
            input_bytes.or(Some(self.stages.input_bytes).filter(|&bytes| bytes > 0 && has_read_all));
    }

    /// A dying executor seldom reports its own peak, so the highest peak of any executor stands in.
    fn usage(&self, request: &StageRequest, executors: &[Executor], peaks: &[MemoryPeaks]) -> Utilisation {
        let share = |of: fn(&MemoryPeaks) -> Option<f64>, limit_mb: Option<u32>| {
            Some(peaks.iter().filter_map(of).reduce(f64::max)? / f64::from(limit_mb?.max(1)))
        };
        let has_failed = matches!(self.status(false), Status::Failed);
        let has_lost_several = executors.iter().filter(|executor| executor.has_died()).count() > 1;
        Utilisation {
            is_executor: true,
            container_share: share(|peaks| peaks.resident, request.containers.memory_mb),
            heap_share: share(|peaks| peaks.heap, request.containers.heap_mb),
            has_job_failed: has_failed && (self.has_fatal_death || has_lost_several),
        }
    }

    /// Before Spark 4 a log does not say how the application ended, so its last job stands in.
    fn status(&self, was_killed: bool) -> Status {
        let Some(end) = &self.end else { return Status::Incomplete };
        match (self.last_job, end.exit_code.unwrap_or(0)) {
            (status @ Status::Succeeded, 0) | (status @ Status::Killed, _) => status,
            _ if was_killed => Status::OutOfMemory,
            _ => Status::Failed,
        }
    }

    /// The final number of executors is not known at submission, so the totals are divided among those
    /// that the application asked for.
    fn totals(
        &self,
        settings: &SparkSettings,
        request: &StageRequest,
        attempts: &[Attempt],
        peaks: &[MemoryPeaks],
    ) -> StageOutcome {
        let share = |total: f64| total / f64::from(request.tasks);
        let shared =
            |of: fn(&Attempt) -> Option<f64>| attempts.iter().filter_map(of).reduce(|a, b| a + b).map(share);
        let highest = |of: fn(&MemoryPeaks) -> Option<f64>| peaks.iter().filter_map(of).reduce(f64::max);
        let has_run = !attempts.is_empty();
        StageOutcome {
            task_seconds: shared(Attempt::seconds),
            cpu_seconds: shared(|attempt| attempt.cpu_seconds),
            gc_seconds: has_run.then(|| share(self.gc_seconds)),
            peak_memory_mb: highest(|peaks| peaks.container),
            peak_heap_mb: highest(|peaks| peaks.heap),
            peak_overhead_mb: highest(|peaks| peaks.overhead),
            peak_direct_mb: highest(|peaks| peaks.direct),
            peak_virtual_mb: highest(|peaks| peaks.virtual_memory),
            spill_free_heap_mb: highest(|peaks| peaks.unified).map(|mb| settings.heap_for_unified_mb(mb)),
            busy_seconds: (self.busy_seconds > 0.0).then(|| share(self.busy_seconds)),
            spilled_bytes: has_run.then_some(self.spilled_bytes as u64),
            shuffle_bytes: has_run.then_some(self.shuffle_read_bytes as u64),
            spill_ratio: (self.shuffle_written_bytes > 0.0)
                .then(|| 1.0 + self.spilled_bytes / self.shuffle_written_bytes),
            ..StageOutcome::default()
        }
    }
}

fn task_death(reason: &EndReason, has_off_heap: bool) -> Option<Death> {
    if let Some(loss) = &reason.loss {
        return Death::of(None, loss);
    }
    if let Some(message) = &reason.message {
        // Only a shortage of direct memory is the fetching executor's. Any other is that of the
        // executor it fetched from.
        return Death::of_exception(message).filter(|&death| death == Death::Certain(Shortage::Direct));
    }
    let class = reason.class.as_deref().or(reason.description.as_ref().map(|_| ""))?;
    if has_off_heap && class.ends_with(".SparkOutOfMemoryError") {
        // Execution memory then lies off the heap.
        return Some(Death::Certain(Shortage::OffHeap));
    }
    Death::of_exception(&format!("{class}: {}", reason.description.as_deref().unwrap_or_default()))
}

/// Rebuilds the start event from Spark's properties, since Spark drops events when it is busy.
fn start_in(settings: &SparkSettings) -> SparkEvent {
    let text = |key| Some(settings.text(key).to_owned()).filter(|text| !text.is_empty());
    SparkEvent {
        time: settings.text("app.startTime").parse().ok(),
        id: text("app.id"),
        name: text("app.name"),
        ..SparkEvent::default()
    }
}
