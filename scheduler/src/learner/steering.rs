//! Keeps the realised kill rate at the risk, as adaptive conformal prediction does.

use serde::{Deserialize, Serialize};
use yarnwise_domain::{StageOutcome, Status};

use super::Risk;

/// A kill takes this much off the logarithm of the risk that is aimed at, and 1 / risk healthy
/// runs put it back.
const STEP: f64 = 0.25;
const MOST_CAUTIOUS: f64 = -8.0;
const BOLDEST: f64 = 1.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Steering {
    boldness: f64,
}

/// Whether the outcome shows that a size was enough, or that it was not.
pub(super) fn can_judge(status: Status, result: &StageOutcome) -> bool {
    result.killed_at_mb.is_some() || status == Status::Succeeded && result.peak_memory_mb.is_some()
}

impl Steering {
    pub fn aim(self, risk: f64) -> f64 {
        (risk * self.boldness.exp()).min(0.5)
    }

    pub fn observe(&mut self, risk: Risk, advised_mb: u32, result: &StageOutcome) {
        let Risk::Share(risk) = risk else { return };
        let too_small = result.killed_at_mb.is_some_and(|killed| killed >= advised_mb)
            || result.peak_memory_mb.is_some_and(|peak| peak > f64::from(advised_mb));
        self.boldness = (self.boldness + STEP * (risk - f64::from(too_small))).clamp(MOST_CAUTIOUS, BOLDEST);
    }
}
