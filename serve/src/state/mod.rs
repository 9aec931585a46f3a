//! The server's durable state: the learner, its models and the savings. [`State`] logs and applies
//! changes, and [`StateWriter`] runs the one thread that owns it.

mod advice_cache;
mod durable;
mod journal;
mod models;
mod report;
mod savings;
mod seen;
mod stored;
#[cfg(test)]
mod tests;
mod timeline;
mod writer;

pub(crate) use advice_cache::{CachedAdvice, job_key};
pub(crate) use durable::State;
pub use models::{ModelImage, ModelInfo};
pub(crate) use report::{LearnResult, Report, ReportOrigin};
pub(crate) use savings::{DecayedRatio, SavingsStats};
pub use savings::{Grouping, Saving};
pub(crate) use timeline::{DaySaving, RunSummary};
pub(crate) use writer::StateWriter;
