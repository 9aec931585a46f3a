use yarnwise_model::Forecast;

use crate::{Reason, Step};

/// Records how one quantity was arrived at.
pub(super) struct Steps<'a> {
    pub quantity: &'static str,
    pub taken: &'a mut Vec<Step>,
}

impl Steps<'_> {
    pub fn take(&mut self, value: f64, reason: Reason) -> f64 {
        self.taken.push(Step { quantity: self.quantity.into(), value, reason });
        value
    }

    /// Returns the median.
    pub fn forecast(&mut self, forecast: &Forecast) -> f64 {
        let Forecast { source, estimator, runs, plain_median, .. } = *forecast;
        self.take(plain_median, Reason::Forecast { source, estimator, runs });
        for &(caution, median) in &forecast.cautions {
            self.take(median, Reason::Caution(caution));
        }
        forecast.median()
    }
}
