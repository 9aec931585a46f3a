//! Follows a Spark application's stages. Only a running stage keeps its tasks, so memory is bounded
//! however long the log.

use rustc_hash::FxHashMap;
use yarnwise_domain::{ExecutedStage, Timestamp, Trace};
use yarnwise_scaling::{BusySlots, LoggedTask, shrink_to_budget, summarise};
use yarnwise_text::without_secrets;

use super::events::{EndKind, StageInfo, TaskEnd, TaskMetrics};

const LONGEST_NAME_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Stages {
    /// Some stage kept data in memory, so fewer executors would have less room for it.
    pub caches: bool,
    /// Some stage needed a slot for all of its tasks at once.
    pub has_barrier: bool,
    /// Some stage read a shuffle of Spark SQL's, and not one between RDDs.
    pub has_sql_shuffle: bool,
    /// The bytes that successful tasks read from storage, where the log counts them.
    pub input_bytes: u64,
    runs: Vec<StageRun>,
    /// Each run's index, by its stage's id and its attempt.
    indices: FxHashMap<(i64, i64), usize>,
    /// The RDD that each stage computes. A later job skips a stage that has run, and gives it a new id.
    rdds: FxHashMap<i64, i64>,
    busy: Option<BusySlots>,
    has_overflowed: bool,
}

#[derive(Default)]
struct StageRun {
    id: i64,
    parent_ids: Vec<i64>,
    stage: ExecutedStage,
    tasks: Vec<LoggedTask>,
    is_submitted: bool,
    is_closed: bool,
    result_bytes: u64,
    working_bytes: u64,
}

fn amount(given: i64) -> u64 {
    given.max(0) as u64
}

/// Returns the time unless it is missing or absurd.
fn time(given: Option<i64>) -> Option<Timestamp> {
    given.filter(|&millis| millis > 0).map(Timestamp).filter(|time| time.check("time").is_ok())
}

fn add(total: &mut Option<u64>, bytes: u64) {
    *total = Some(total.unwrap_or(0).saturating_add(bytes).min(1 << 60));
}

impl Stages {
    /// Returns `None` once there are more stages than a trace may have.
    fn run(&mut self, id: i64, attempt: i64) -> Option<&mut StageRun> {
        if let Some(&index) = self.indices.get(&(id, attempt)) {
            return self.runs.get_mut(index);
        }
        if self.runs.len() == Trace::MAX_STAGES {
            self.has_overflowed = true;
            return None;
        }
        self.indices.insert((id, attempt), self.runs.len());
        let name = if attempt == 0 { id.to_string() } else { format!("{id}.{attempt}") };
        let stage = ExecutedStage { name, ..ExecutedStage::default() };
        self.runs.push(StageRun { id, stage, ..StageRun::default() });
        self.runs.last_mut()
    }

    pub fn note_planned(&mut self, info: &StageInfo) {
        if let Some(rdd) = info.rdds.first().filter(|_| !self.has_overflowed) {
            self.rdds.insert(info.id, rdd.id);
        }
    }

    /// Takes a stage's submission or its completion. Either may be missing, and each has the other's fields.
    pub fn describe(&mut self, info: StageInfo, is_completed: bool) {
        self.note_planned(&info);
        self.caches |= info.rdds.iter().any(|rdd| rdd.storage.uses_memory);
        self.has_sql_shuffle |= info.rdds.iter().any(|rdd| rdd.name == "ShuffledRowRDD");
        self.has_barrier |= info.rdds.iter().any(|rdd| rdd.is_barrier);
        let Some(run) = self.run(info.id, info.attempt).filter(|run| !run.is_closed) else { return };
        if !run.is_submitted {
            run.is_submitted = true;
            let call_site = without_secrets(info.name.lines().next().unwrap_or_default());
            let call_site = &call_site[..call_site.floor_char_boundary(LONGEST_NAME_BYTES)];
            // Spark SQL submits stages from a thread of its own, whose call site says nothing of the job.
            if !call_site.trim().is_empty() && !call_site.starts_with("$anonfun$") {
                run.stage.name = format!("{} ({})", run.stage.name, call_site.trim());
            }
            run.parent_ids = info.parents;
        }
        run.stage.start_time = time(info.submit_time).unwrap_or(run.stage.start_time);
        if is_completed {
            run.stage.finish_time = time(info.finish_time).unwrap_or(run.stage.finish_time);
            run.close();
        }
    }

    pub fn end_task(&mut self, task: &TaskEnd, metrics: &TaskMetrics) {
        if task.reason.kind == EndKind::Success {
            self.input_bytes = self.input_bytes.saturating_add(amount(metrics.input.bytes)).min(1 << 60);
        }
        let Some(start) = time(Some(task.info.launch_time)) else { return };
        let finish = time(Some(task.info.finish_time)).unwrap_or(start).max(start);
        // Tasks are logged as they end, so an earlier one may follow the first.
        let origin = self.runs.first().map(|run| run.stage.start_time).filter(|&time| time > Timestamp(0));
        self.busy.get_or_insert_with(|| BusySlots::from(origin.unwrap_or(start))).add(start, finish);
        let Some(run) = self.run(task.stage, task.stage_attempt) else { return };
        let stage = &mut run.stage;
        let seconds = finish.seconds_since(start);
        stage.finish_time = if run.is_closed { stage.finish_time } else { stage.finish_time.max(finish) };
        match task.reason.kind {
            EndKind::Success if !run.is_closed => run.add_success(start, finish, metrics),
            EndKind::Success | EndKind::TaskKilled => {}
            EndKind::ExecutorLostFailure => {
                stage.lost_attempts = stage.lost_attempts.saturating_add(1);
                stage.lost_seconds += seconds;
            }
            EndKind::Failure => {
                stage.failed_attempts = stage.failed_attempts.saturating_add(1);
                stage.failed_seconds += seconds;
            }
        }
    }

    /// Returns the most that one stage's tasks sent to the driver.
    pub fn largest_result_bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.result_bytes).max().unwrap_or(0)
    }

    pub fn take_trace(&mut self, start: Timestamp, finish: Timestamp) -> Trace {
        let mut runs = std::mem::take(&mut self.runs);
        for run in &mut runs {
            run.close();
        }
        runs.retain(|run| run.stage.start_time > Timestamp(0));
        runs.sort_by_key(|run| (run.stage.start_time, run.id));
        let mut by_id = FxHashMap::default();
        let mut by_rdd = FxHashMap::default();
        let mut stages = Vec::with_capacity(runs.len());
        for (index, mut run) in (0_u32..).zip(runs) {
            let find = |id: &i64| by_id.get(id).or_else(|| by_rdd.get(self.rdds.get(id)?)).copied();
            run.stage.parents = run.parent_ids.iter().filter_map(find).collect();
            run.stage.parents.sort_unstable();
            run.stage.parents.dedup();
            by_id.insert(run.id, index);
            if let Some(&rdd) = self.rdds.get(&run.id) {
                by_rdd.insert(rdd, index);
            }
            stages.push(run.stage);
        }
        shrink_to_budget(&mut stages);
        let busy_slots = self.busy.as_ref().map(|busy| busy.means(start, finish)).unwrap_or_default();
        Trace { stages, is_partial: self.has_overflowed, busy_slots, ..Trace::default() }
    }
}

impl StageRun {
    fn add_success(&mut self, start: Timestamp, finish: Timestamp, metrics: &TaskMetrics) {
        let stage = &mut self.stage;
        let fetched = amount(metrics.shuffle_read.remote_bytes)
            .saturating_add(amount(metrics.shuffle_read.local_bytes));
        let read_bytes = fetched.saturating_add(amount(metrics.input.bytes)).min(1 << 60);
        self.tasks.push(LoggedTask { start, finish, read_bytes: Some(read_bytes) });
        add(&mut stage.input_bytes, amount(metrics.input.bytes));
        add(&mut stage.shuffle_read_bytes, fetched);
        add(&mut stage.shuffle_write_bytes, amount(metrics.shuffle_write.written_bytes));
        add(&mut stage.spilled_bytes, amount(metrics.spilled_bytes));
        *stage.gc_seconds.get_or_insert(0.0) += amount(metrics.gc_millis) as f64 / 1e3;
        if metrics.cpu_nanos > 0 {
            *stage.cpu_seconds.get_or_insert(0.0) += metrics.cpu_nanos as f64 / 1e9;
        }
        if metrics.run_millis > 0 {
            let overhead = finish.seconds_since(start) - metrics.run_millis as f64 / 1e3;
            *stage.overhead_seconds.get_or_insert(0.0) += overhead.max(0.0);
        }
        self.result_bytes = self.result_bytes.saturating_add(amount(metrics.result_bytes));
        let needed = amount(metrics.execution_bytes).saturating_add(amount(metrics.spilled_memory_bytes));
        self.working_bytes = self.working_bytes.saturating_add(needed).min(1 << 60);
    }

    fn close(&mut self) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        if self.stage.start_time == Timestamp(0) {
            self.stage.start_time =
                self.tasks.iter().map(|task| task.start).min().unwrap_or(self.stage.finish_time);
        }
        self.stage.working_bytes = self.working_bytes.checked_div(self.tasks.len() as u64);
        summarise(std::mem::take(&mut self.tasks), &mut self.stage);
    }
}
