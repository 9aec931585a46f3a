//! The job table's columns, each mapped to the field of a `Job` that it reads and writes.

use yarnwise_domain::{Job, MAX_OWN_FEATURES};

use super::cell::{Cell, Kind, Value};

pub struct Column {
    pub name: &'static str,
    /// The value belongs to the job and not to a stage, so it is the same on each of the job's rows.
    pub(super) is_of_job: bool,
    /// The value is known only once the job has finished.
    pub(super) is_outcome: bool,
    kind: fn() -> Kind,
    get: for<'a> fn(&'a Job, usize) -> Cell<'a>,
    set: fn(&mut Job, usize, &Cell) -> Result<(), String>,
}

impl Column {
    pub fn kind(&self) -> Kind {
        (self.kind)()
    }

    pub fn get<'a>(&self, job: &'a Job, stage: usize) -> Cell<'a> {
        (self.get)(job, stage)
    }

    pub(super) fn set(&self, job: &mut Job, stage: usize, cell: &Cell) -> Result<(), String> {
        (self.set)(job, stage, cell).map_err(|why| format!("{} {why}", self.name))
    }
}

fn kind_of<T: Value>(_field: fn(&Job) -> &T) -> Kind {
    T::KIND
}

const fn is_in_outcome(path: &str) -> bool {
    matches!(path.as_bytes(), [b'o', b'u', b't', b'c', b'o', b'm', b'e', ..])
}

/// Makes the column of a field in a part that a job may lack. Setting a value adds the part.
macro_rules! optional_column {
    ($name:literal, $($part:ident).+ => $($field:ident).+) => {
        Column {
            name: $name,
            is_of_job: true,
            is_outcome: is_in_outcome(stringify!($($part).+)),
            kind: || kind_of(|job| &job.$($part).+.as_ref().expect("only its type is wanted").$($field).+),
            get: |job, _| job.$($part).+.as_ref().map_or(Cell::Empty, |part| part.$($field).+.to_cell()),
            set: |job, _, cell| {
                Value::from_cell(cell).map(|value| job.$($part).+.get_or_insert_default().$($field).+ = value)
            },
        }
    };
}

macro_rules! column {
    ($name:literal, $part:ident.stages.$($field:ident).+) => {
        Column {
            name: $name,
            is_of_job: false,
            is_outcome: is_in_outcome(stringify!($part)),
            kind: || kind_of(|job| &job.$part.stages[0].$($field).+),
            get: |job, stage| job.$part.stages[stage].$($field).+.to_cell(),
            set: |job, stage, cell| Value::from_cell(cell).map(|value| job.$part.stages[stage].$($field).+ = value),
        }
    };
    ($name:literal, $($field:ident).+) => {
        Column {
            name: $name,
            is_of_job: true,
            is_outcome: is_in_outcome(stringify!($($field).+)),
            kind: || kind_of(|job| &job.$($field).+),
            get: |job, _| job.$($field).+.to_cell(),
            set: |job, _, cell| Value::from_cell(cell).map(|value| job.$($field).+ = value),
        }
    };
}

pub static COLUMNS: [Column; 82] = [
    column!("job_id", submission.job_id),
    column!("stage", submission.stages.name),
    column!("name", submission.name),
    column!("user", submission.user),
    column!("queue", submission.queue),
    column!("submit_time", submission.submit_time),
    column!("tasks", submission.stages.tasks),
    column!("input_bytes", submission.stages.input_bytes),
    column!("requested_memory_mb", submission.stages.containers.memory_mb),
    column!("requested_vcores", submission.stages.containers.vcores),
    column!("requested_seconds", submission.stages.seconds),
    column!("start_time", outcome.start_time),
    column!("finish_time", outcome.finish_time),
    column!("status", outcome.status),
    column!("task_seconds", outcome.stages.task_seconds),
    column!("cpu_seconds", outcome.stages.cpu_seconds),
    column!("peak_memory_mb", outcome.stages.peak_memory_mb),
    column!("job_type", outcome.label),
    column!("framework", submission.framework),
    column!("query", submission.query),
    column!("open_ended", submission.is_open_ended),
    column!("heap_mb", submission.stages.containers.heap_mb),
    column!("sort_buffer_mb", submission.stages.containers.sort_buffer_mb),
    column!("peak_is_sample", outcome.stages.peak_is_sample),
    column!("killed_at_mb", outcome.stages.killed_at_mb),
    column!("advised_mb", outcome.stages.advised_mb),
    column!("shuffle_bytes", outcome.stages.shuffle_bytes),
    column!("gc_seconds", outcome.stages.gc_seconds),
    column!("spill_ratio", outcome.stages.spill_ratio),
    column!("priority", submission.priority),
    column!("fpgas", submission.stages.containers.fpgas),
    column!("bitstream", submission.stages.containers.bitstream),
    column!("gang", submission.stages.containers.is_gang),
    column!("min_containers", submission.stages.containers.min_containers),
    column!("max_containers", submission.stages.containers.max_containers),
    column!("with_previous", submission.stages.is_with_previous),
    column!("overhead_mb", submission.stages.containers.overhead_mb),
    column!("peak_heap_mb", outcome.stages.peak_heap_mb),
    column!("peak_overhead_mb", outcome.stages.peak_overhead_mb),
    column!("allocated_mb_seconds", outcome.allocated_mb_seconds),
    column!("allocated_vcore_seconds", outcome.allocated_vcore_seconds),
    column!("runs_python", submission.stages.containers.runs_python),
    column!("python_mb", submission.stages.containers.python_mb),
    column!("off_heap_mb", submission.stages.containers.off_heap_mb),
    column!("java_options", submission.stages.containers.java_options),
    column!("resource_keys", submission.stages.containers.uses_resource_keys),
    column!("site_step_mb", submission.site.step_mb),
    column!("site_maximum_mb", submission.site.maximum_mb),
    column!("site_maximum_vcores", submission.site.maximum_vcores),
    column!("site_virtual_ratio", submission.site.virtual_ratio),
    column!("killed_for", outcome.stages.killed_for),
    column!("advised_heap_mb", outcome.stages.advised_heap_mb),
    column!("peak_direct_mb", outcome.stages.peak_direct_mb),
    column!("peak_virtual_mb", outcome.stages.peak_virtual_mb),
    column!("spill_free_heap_mb", outcome.stages.spill_free_heap_mb),
    column!("spilled_bytes", outcome.stages.spilled_bytes),
    column!("busy_seconds", outcome.stages.busy_seconds),
    column!("parents", submission.stages.parents),
    column!("after_jobs", submission.after_jobs),
    column!("dynamic_allocation", submission.stages.containers.is_dynamic),
    column!("min_executors", submission.stages.containers.min_executors),
    column!("max_executors", submission.stages.containers.max_executors),
    column!("useful_executors", outcome.stages.useful_executors),
    optional_column!("driver_memory_mb", submission.driver => containers.memory_mb),
    optional_column!("driver_vcores", submission.driver => containers.vcores),
    optional_column!("driver_heap_mb", submission.driver => containers.heap_mb),
    optional_column!("driver_overhead_mb", submission.driver => containers.overhead_mb),
    optional_column!("driver_runs_python", submission.driver => containers.runs_python),
    optional_column!("driver_java_options", submission.driver => containers.java_options),
    optional_column!("driver_peak_memory_mb", outcome.driver => peak_memory_mb),
    optional_column!("driver_peak_heap_mb", outcome.driver => peak_heap_mb),
    optional_column!("driver_peak_overhead_mb", outcome.driver => peak_overhead_mb),
    optional_column!("driver_peak_direct_mb", outcome.driver => peak_direct_mb),
    optional_column!("driver_peak_virtual_mb", outcome.driver => peak_virtual_mb),
    optional_column!("driver_spill_free_heap_mb", outcome.driver => spill_free_heap_mb),
    optional_column!("driver_killed_at_mb", outcome.driver => killed_at_mb),
    optional_column!("driver_killed_for", outcome.driver => killed_for),
    optional_column!("driver_advised_mb", outcome.driver => advised_mb),
    optional_column!("driver_advised_heap_mb", outcome.driver => advised_heap_mb),
    column!("workflow", workflow),
    column!("workflow_task", submission.workflow_task),
    column!("own_features", submission.own_features),
];

/// These stand for the columns that `--feature` names, in its order. The builder sets their values itself.
pub(super) static FEATURE_COLUMNS: [Column; MAX_OWN_FEATURES] = [const {
    Column {
        name: "a feature",
        is_of_job: true,
        is_outcome: false,
        kind: || Kind::Real,
        get: |_, _| Cell::Empty,
        set: |_, _, _| Ok(()),
    }
}; _];

/// Only a dataset has these columns: a job from a table has no application master, and no trace.
pub static DATASET_COLUMNS: [Column; 11] = [
    column!("master_memory_mb", master_memory_mb),
    optional_column!("trace_is_partial", trace => is_partial),
    optional_column!("container_slots", trace => slots),
    optional_column!("container_startup_seconds", trace => startup_seconds),
    optional_column!("container_idle_timeout_seconds", trace => idle_timeout_seconds),
    optional_column!("adaptive_execution", trace => is_adaptive),
    optional_column!("shuffle_partitions", trace => shuffle_partitions),
    optional_column!("partition_bytes", trace => partition_bytes),
    optional_column!("spark_major_version", trace => spark_major_version),
    optional_column!("has_cache", trace => has_cache),
    optional_column!("busy_slots", trace => busy_slots),
];
