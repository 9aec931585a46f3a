//! What yarnwise has learned, as plain arrays, and how it predicts from them.
//!
//! A [`Model`] is fitted once and never changes: job types, their classifier and the demand
//! regressors. [`Experience`] grows with every outcome. It combines the regressors with estimators
//! for each recurring job, and turns their past errors into a [`Forecast`]. A [`ModelFile`] holds both.

mod estimators;
mod experience;
mod file;
mod forecast;
mod job_types;
mod series;
mod summary;
mod trees;

use serde::{Deserialize, Serialize};

pub use estimators::Estimator;
pub use experience::{Experience, Kill, Recurring};
pub use file::{ModelError, ModelFile};
pub use forecast::{Forecast, Source};
pub use job_types::{Centre, JobType, JobTypes, TypeBasis, TypeGuess, UNKNOWN_TYPE};
pub use summary::{Accuracy, Summary, TargetAccuracy};
pub use trees::{Booster, Forest, Node, Tree};

/// Each part is absent where history could not teach it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub types: JobTypes,
    pub classifier: Option<Forest>,
    /// In the order of `Target::ALL`. Each predicts the median of the target's logarithm.
    pub regressors: [Option<Booster>; 3],
}
