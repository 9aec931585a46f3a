//! One quantity's runs, and how wrong each estimator was about them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::estimators::{self, Estimator, Load, Runs};

/// Enough to see a one-in-a-hundred peak twice.
const KEPT_RUNS: usize = 200;
/// An estimator's record counts once it is this long.
const ERRORS_TO_COMPARE: usize = 4;

/// What the estimators go by, besides earlier runs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Situation {
    pub load: Load,
    pub requested: Option<f32>,
    pub trees: Option<f32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    runs: Runs,
    /// For each estimator, newest first: ln(actual / predicted), predicted before the run was added.
    errors: [VecDeque<f32>; Estimator::ALL.len()],
}

impl Series {
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn record(&mut self, situation: Situation, value: f32) {
        for estimator in Estimator::ALL {
            if let Some(predicted) = self.predict(estimator, situation) {
                let errors = &mut self.errors[estimator as usize];
                errors.truncate(KEPT_RUNS - 1);
                errors.push_front((value / predicted).ln());
            }
        }
        self.runs.truncate(KEPT_RUNS - 1);
        self.runs.push_front((situation.load, value));
    }

    /// The estimator that has been closest, with its prediction and its errors.
    pub fn best(&self, situation: Situation) -> Option<(Estimator, f32, &VecDeque<f32>)> {
        let mut ranked =
            Estimator::ALL.map(|estimator| (scatter(&self.errors[estimator as usize]), estimator));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().find_map(|(_, estimator)| {
            Some((estimator, self.predict(estimator, situation)?, &self.errors[estimator as usize]))
        })
    }

    fn predict(&self, estimator: Estimator, situation: Situation) -> Option<f32> {
        let predicted = match estimator {
            Estimator::Nearest => estimators::nearest(&self.runs, situation.load),
            Estimator::Recent => estimators::recent(&self.runs),
            Estimator::Line => estimators::line(&self.runs, situation.load),
            Estimator::Request => situation.requested,
            Estimator::Trees => situation.trees,
        };
        predicted.filter(|value| !value.is_nan()).map(|value| value.clamp(1e-3, 1e15))
    }
}

/// The mean distance from the mean error: a steady bias is harmless, since forecasts remove it.
fn scatter(errors: &VecDeque<f32>) -> f32 {
    if errors.len() < ERRORS_TO_COMPARE {
        return f32::INFINITY;
    }
    let count = errors.len() as f32;
    let mean = errors.iter().sum::<f32>() / count;
    errors.iter().map(|error| (error - mean).abs()).sum::<f32>() / (count - 1.0)
}
