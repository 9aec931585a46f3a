//! Turns advice into a job's settings.
//!
//! [`paste_settings`] gives settings that an owner keeps in the job. For one run, as `submit` and the HTTP
//! API size it, [`StageSizing::of_job`] says which stages take their advice, [`spark`] gives Spark's
//! properties for them, and [`run_tags`] records in the job's history what was done.

mod paste;
mod run;
pub mod spark;

pub use paste::{PasteSettings, advice_settings, format_property, is_part_of_a_query, paste_settings};
pub use run::{StageSizing, run_tags};
