//! Turns a submission, and what was known by then, into a signature and feature vectors.
//!
//! Training and serving both build a [`NormalisedJob`] and take its vectors, so they cannot
//! drift apart. A missing value is NaN. Outcomes enter only through [`Recent`] and [`Identities`], once they are known.

mod calendar;
mod chronology;
mod graph_place;
mod identity;
mod normalised;
mod own_columns;
mod profile;
mod recent;
mod stored;
mod target;
mod unfinished;
mod vector;

pub use calendar::{Calendar, CalendarField, LocalHour};
pub use chronology::{Moment, chronology};
pub use identity::{Identities, KnownJobs, RUNS_THAT_ESTABLISH};
pub use normalised::{NormalisedJob, Signature};
pub use own_columns::{OwnColumns, category_code, signed_log};
pub use profile::Profile;
pub use recent::Recent;
pub use target::Target;
pub use unfinished::{UnfinishedJobs, note_unfinished};
pub use vector::{
    FIRST_GUESS, JOB_FEATURES, JobVector, OWN_FEATURES, STAGE_FEATURES, StageFeatures, StageVector,
    job_columns,
};
