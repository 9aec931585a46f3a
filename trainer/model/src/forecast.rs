//! A forecast: the predicted distribution of one target, held as quantiles of its logarithm.

use yarnwise_features::CalendarField;

use crate::quantiles::{Quantiles, RISKS};
use crate::{Estimator, FeatureName};

/// The runs that a forecast is based on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForecastBasis {
    Signature,
    /// The forecast uses the first runs of other jobs of this type.
    JobType,
    /// The forecast uses the first runs of all other jobs.
    Cluster,
}

/// A reason why a forecast differs from what its estimators say.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caution {
    /// A task's input is this many times the largest seen.
    LargerInput(f32),
    /// The request is this many times the largest seen.
    LargerRequest(f32),
    /// The latest run used this many times what was expected.
    LatestRunJumped(f32),
    /// Other jobs of its type have used this many times what was expected, since its last run.
    TypeJumped(f32),
    /// In these circumstances the job uses this many times what it does on average.
    Effect(Cause, f32),
    /// This feature's value lies outside all that the job has had.
    UnseenNumber(FeatureName),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    Calendar(CalendarField),
    Feature(FeatureName),
}

impl ForecastBasis {
    pub fn name(self) -> &'static str {
        ["job", "job_type", "cluster"][self as usize]
    }
}

/// The distribution of one target for one stage.
#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    pub source: ForecastBasis,
    /// The estimator that had the most weight.
    pub estimator: Estimator,
    pub runs: usize,
    /// The most that any of those runs would have used, in the circumstances of this one.
    pub highest: f64,
    /// The owner asks for much more than ever before, and a larger input does not explain it.
    pub is_request_raised: bool,
    /// The median before any caution.
    pub plain_median: f64,
    /// Each caution comes with the median after it was applied.
    pub cautions: Vec<(Caution, f64)>,
    logarithms: Quantiles,
}

impl Forecast {
    pub(crate) fn new(
        source: ForecastBasis,
        estimator: Estimator,
        runs: usize,
        highest: f32,
        logarithms: Quantiles,
    ) -> Self {
        let mut forecast = Self {
            source,
            estimator,
            runs,
            highest: value(highest),
            is_request_raised: false,
            plain_median: 0.0,
            cautions: Vec::new(),
            logarithms,
        };
        forecast.plain_median = forecast.median();
        forecast
    }

    pub fn median(&self) -> f64 {
        self.exceeded_with(0.5)
    }

    /// Returns the value that the outcome exceeds with this probability.
    pub fn exceeded_with(&self, risk: f32) -> f64 {
        let after = RISKS.partition_point(|&known| known > risk).clamp(1, RISKS.len() - 1);
        let part = ((RISKS[after - 1] - risk) / (RISKS[after - 1] - RISKS[after])).clamp(0.0, 1.0);
        value(self.logarithms[after - 1] * (1.0 - part) + self.logarithms[after] * part)
    }

    /// Returns values from the median up, each with the probability that it is exceeded.
    pub fn upper_half(&self) -> impl Iterator<Item = (f64, f64)> {
        let points = self.logarithms.iter().zip(RISKS).filter(|&(_, risk)| risk <= 0.5);
        points.map(|(&logarithm, risk)| (value(logarithm), f64::from(risk)))
    }

    /// `rise` gives the logarithm to add at each risk, and must not shrink as the risk does.
    pub(crate) fn raise(&mut self, caution: Caution, rise: impl Fn(f32) -> f32) {
        for (logarithm, risk) in self.logarithms.iter_mut().zip(RISKS) {
            *logarithm += rise(risk);
        }
        self.cautions.push((caution, self.median()));
    }
}

/// Clamps a logarithm so that its value is finite and above zero, and so can be stored.
pub(crate) fn bounded(logarithm: f32) -> f32 {
    logarithm.clamp(-20.0, 35.0)
}

fn value(logarithm: f32) -> f64 {
    bounded(logarithm).exp().into()
}
