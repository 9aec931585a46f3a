//! Sizing a JVM: from a stage's earlier runs to a container that is safe to run in.
//!
//! A forecast of the logged peak is no safe size. A heap's peak counts garbage, Python and direct
//! buffers live in whatever room there is, a killed run shows only a lower bound, and YARN retries
//! at the same size. So every command that sizes a JVM keeps its runs in a [`History`], and puts a
//! [`Question`] to [`plan`], whose steps are listed in `pipeline.rs`.
//!
//! [`properties`] turns a container into the settings that ask for it. Nothing here does I/O.

mod container;
mod draft;
mod evidence;
mod executors;
mod growth;
mod history;
mod jvm;
mod need;
mod pipeline;
pub mod properties;
mod reason;
mod request;
mod run;
mod settings;
mod slowdown;
mod split;
mod steps;
mod stored;
mod strain;

pub use container::{JvmContainer, JvmSizes};
pub use executors::ExecutorCount;
pub use history::History;
pub use jvm::Jvm;
pub use pipeline::{PeakForecast, Question, Rerun, SizingPlan, plan};
pub use reason::{SizingReason, Unmeasured};
pub use run::StageReport;
pub use settings::{Risk, SiteLimits, Sizing, StepSource};
pub use strain::Strain;
