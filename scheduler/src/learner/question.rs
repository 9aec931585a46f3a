//! The options that a caller may add when asking for advice, and the context in which a stage is sized.

use yarnwise_domain::{Invalid, MAX_MEMORY_MB, Site};
use yarnwise_sizing::Rerun;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AdviceOptions {
    /// This overrides the learner's own `max_cut`.
    pub max_cut: Option<f64>,
    /// The memory kills, by stage name, after which the job is to run again.
    pub reruns: Vec<(String, Rerun)>,
    /// If the job is unknown, look for known ones with a similar name.
    pub suggests_names: bool,
    /// Add steps that trace each regressor's prediction to its features.
    pub explains_trees: bool,
}

impl AdviceOptions {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        if self.max_cut.is_some_and(|cut| !(0.0..=1.0).contains(&cut)) {
            return Err(Invalid::new("max_cut", "is outside 0 to 1"));
        }
        if self.reruns.iter().any(|(_, rerun)| !(1..=MAX_MEMORY_MB).contains(&rerun.killed_at_mb)) {
            return Err(Invalid::new("killed_at_mb", format!("is outside 1 to {MAX_MEMORY_MB}")));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SimilarJob {
    pub user: String,
    pub name: String,
}

/// Everything that affects a size, apart from the submission and what has been learned.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct AdviceContext<'a> {
    pub cluster: Site,
    pub max_cut: Option<f64>,
    pub reruns: &'a [(String, Rerun)],
    /// The real input size is unknown and the submission has the last run's, so the memory must suit
    /// any input.
    pub is_input_assumed: bool,
}
