//! The trained model and the online statistics, and how yarnwise predicts from them.
//!
//! A [`Model`] is fitted once and never changes: job types, their classifier and the demand
//! regressors. [`OnlineStats`] grows with every outcome. It combines the regressors with estimators
//! for each recurring job, and weighs them by their record into a [`Forecast`]. A [`ModelFile`] holds both.

mod attribution;
mod cautions;
mod classifier;
mod effects;
mod estimators;
mod file;
mod forecast;
mod identity;
mod inferred_history;
mod job_types;
mod online_stats;
mod quantiles;
mod recurring;
mod request_class;
mod series;
mod speedup;
mod stage_record;
mod stored;
mod streak;
mod summary;
mod trees;
mod type_jump;

use yarnwise_domain::Zone;
use yarnwise_features::{JOB_FEATURES, OwnColumns, STAGE_FEATURES, Target};

pub use attribution::{Attribution, FeatureName};
pub use classifier::{Classifier, TypeBasis, TypeGuess};
pub use estimators::{Estimator, TaskLoad};
pub use file::{ModelError, ModelFile};
pub use forecast::{Cause, Caution, Forecast, ForecastBasis};
pub use job_types::{Centre, JobType, JobTypes, UNKNOWN_TYPE};
pub use online_stats::{BasePrediction, OnlineStats};
pub use recurring::Recurring;
pub use speedup::Speedup;
pub use stage_record::{KillFloor, StageRecord, StrainFloor};
pub use stored::v1;
pub use summary::{Accuracy, Summary, TargetAccuracy};
pub use trees::{Booster, Forest, Node, Tree};

/// The fitted parts of a model. A part is absent if the history had too little data for it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Model {
    pub types: JobTypes,
    pub classifier: Option<Classifier>,
    /// These are in the order of `Target::ALL`. Each predicts the median of the target's logarithm.
    pub regressors: [Option<Booster>; 3],
    pub own_columns: OwnColumns,
    /// The site's time zone, if training was told it.
    pub zone: Option<Zone>,
}

impl Model {
    /// Returns the features of the classifier and of each regressor, with their shares of its gain,
    /// largest first.
    pub fn importance(&self) -> Vec<(&'static str, Vec<(&str, f32)>)> {
        let ranked = |names: &[&'static str], shares: &[f32]| {
            let names = names.iter().map(|name| self.own_name(name).unwrap_or(name));
            let mut ranked: Vec<_> =
                names.zip(shares.iter().copied()).filter(|&(_, share)| share > 0.0).collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked
        };
        let classifier =
            self.classifier.iter().map(|known| ("job type", ranked(&JOB_FEATURES, &known.forest.importance)));
        let regressors = Target::ALL.into_iter().zip(&self.regressors).filter_map(|(target, trees)| {
            Some((target.name(), ranked(&STAGE_FEATURES, &trees.as_ref()?.importance)))
        });
        classifier.chain(regressors).collect()
    }
}
