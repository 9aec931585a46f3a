use crate::Estimator;

/// How many of the largest errors set the length of the tail.
const TAIL_ERRORS: usize = 10;
/// Before a job has a record, its errors are taken to thin out by e for each 5%, with the weight
/// of two observations.
const PRIOR_TAIL_SCALE: f64 = 0.05;
const PRIOR_WEIGHT: f64 = 2.0;

/// Whose runs a forecast rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Signature,
    /// The first runs of other jobs of this type.
    JobType,
    /// The first runs of all other jobs.
    Cluster,
}

/// A distribution: one prediction, times the errors that its estimator has made before.
#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    pub source: Source,
    pub estimator: Estimator,
    pub runs: usize,
    predicted: f64,
    /// Logarithms of ratios, largest first. Never empty.
    errors: Vec<f32>,
}

impl Forecast {
    pub(crate) fn new(
        source: Source,
        estimator: Estimator,
        runs: usize,
        predicted: f32,
        mut errors: Vec<f32>,
    ) -> Self {
        if errors.is_empty() {
            errors.push(0.0);
        }
        errors.sort_unstable_by(|a, b| b.total_cmp(a));
        Self { source, estimator, runs, predicted: predicted.into(), errors }
    }

    pub fn median(&self) -> f64 {
        self.exceeded_with(0.5)
    }

    /// The value that the outcome exceeds with this probability.
    pub fn exceeded_with(&self, probability: f64) -> f64 {
        // A new error is as likely to fall into any one of the gaps that the old ones leave.
        let rank = probability * (self.errors.len() + 1) as f64;
        let error = |rank: usize| f64::from(self.errors[rank.min(self.errors.len()) - 1]);
        let logarithm = if rank >= 1.0 {
            error(rank as usize) + rank.fract() * (error(rank as usize + 1) - error(rank as usize))
        } else {
            error(1) - self.tail_scale() * rank.ln()
        };
        self.predicted * logarithm.min(30.0).exp()
    }

    /// Beyond the largest error, the tail is exponential, with the mean excess of the largest few.
    fn tail_scale(&self) -> f64 {
        let above = (self.errors.len() / 2).min(TAIL_ERRORS);
        let excess: f32 = self.errors[..above].iter().map(|error| error - self.errors[above]).sum();
        (f64::from(excess) + PRIOR_WEIGHT * PRIOR_TAIL_SCALE) / (above as f64 + PRIOR_WEIGHT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_risk_never_gives_a_smaller_value() {
        let errors = (0..40).map(|n| (n * 7 % 11) as f32 / 50.0).collect();
        let forecast = Forecast::new(Source::Signature, Estimator::Recent, 40, 100.0, errors);
        let values: Vec<f64> =
            (1..1000).rev().map(|n| forecast.exceeded_with(f64::from(n) / 1000.0)).collect();
        assert!(values.is_sorted());
        assert!(values[998] > 100.0 * 0.2_f64.exp(), "the tail reaches past the largest error");
    }
}
