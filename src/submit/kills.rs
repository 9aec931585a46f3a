//! Scans a Hadoop or Spark client's log, line by line, for containers that ran out of memory.

use std::collections::BTreeMap;

use yarnwise_domain::{Shortage, StageRequest};
use yarnwise_hadoop::{Death, Utilisation, spark};

/// The phrases with which Spark reports a lost executor or task.
const EXECUTOR_SIGNS: [&str; 3] = ["Lost executor", "Lost task", "ExecutorLostFailure"];
/// Only the start of a failure's explanation is kept, since the cause and the exit status are there.
const LONGEST_EXPLANATION_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct MemoryKills {
    /// The distinct kinds of memory that each stage's tasks ran out of.
    shortages: BTreeMap<&'static str, Vec<Shortage>>,
    /// The stage of the failure that the log is now explaining, and its lines so far.
    failure: Option<(&'static str, String)>,
}

impl MemoryKills {
    /// Reads one line of the log. The client's own failures do not count. An application master's counts
    /// as a driver's, which has a size of ours only in Spark's cluster mode.
    pub fn scan_line(&mut self, line: &str) {
        let task =
            ["Task Id : attempt_", "Task failed task_"].iter().find_map(|start| line.split_once(start));
        let task_stage = task.map(|(_, id)| if id.contains("_r_") { "reduce" } else { "map" });
        let is_of_executor = EXECUTOR_SIGNS.iter().any(|sign| line.contains(sign));
        let driver = line.contains("due to AM Container for").then_some(StageRequest::DRIVER);
        let stage = task_stage.or(is_of_executor.then_some(spark::STAGE)).or(driver);
        if stage.is_some() || line.contains(" INFO ") {
            self.end_failure();
            self.failure = stage.map(|stage| (stage, String::new()));
        }
        if stage.is_none() && line.contains("completed successfully") {
            *self = Self::default();
        }
        if let Some((_, text)) = &mut self.failure
            && text.len() < LONGEST_EXPLANATION_BYTES
        {
            text.push_str(line);
        }
    }

    /// Returns each stage that had a kill, with the kind of memory that it lacked if its kills agree on that.
    pub fn into_stages(mut self) -> BTreeMap<&'static str, Option<Shortage>> {
        self.end_failure();
        self.shortages
            .into_iter()
            .map(|(stage, shortages)| (stage, Death::common_shortage(shortages)))
            .collect()
    }

    /// Records the current failure if it was for lack of memory. Its lines count together, since one may give
    /// the signal and another say who sent it.
    fn end_failure(&mut self) {
        let Some((stage, text)) = self.failure.take() else { return };
        let usage = Utilisation { is_executor: stage == spark::STAGE, ..Utilisation::default() };
        if let Some(shortage) = Death::of(None, &text).and_then(|death| death.shortage(usage)) {
            let known = self.shortages.entry(stage).or_default();
            if !known.contains(&shortage) {
                known.push(shortage);
            }
        }
    }
}
