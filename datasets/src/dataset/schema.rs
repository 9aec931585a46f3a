//! The columns that a dataset's part must have. Any other column is optional: a part that was
//! written before it existed lacks it, and its values are then unknown.

use yarnwise_logs::table::{COLUMNS, Column, DATASET_COLUMNS};

const REQUIRED_STAGE_COLUMNS: [&str; 3] = ["job_id", "submit_time", "stage"];
const REQUIRED_TASK_COLUMNS: [&str; 5] = ["job_id", "submit_time", "stage", "task", "status"];

pub(super) fn stage_columns() -> impl Iterator<Item = &'static Column> {
    COLUMNS.iter().chain(&DATASET_COLUMNS)
}

pub(super) fn is_required_of_stages(column: &str) -> bool {
    REQUIRED_STAGE_COLUMNS.contains(&column)
}

pub(super) fn is_required_of_tasks(column: &str) -> bool {
    REQUIRED_TASK_COLUMNS.contains(&column)
}
