//! Turns a forecast of a stage's peak memory into a size that keeps kills within the risk.
//!
//! For a JVM, that size is only the start of the sizing pipeline. Any other task can be retried alone
//! in a larger container, so its size only needs floors, rounding and a cap.

use yarnwise_domain::{ContainerGroup, StageRequest};
use yarnwise_model::{Caution, Forecast, ForecastBasis, StageRecord, TaskLoad};
use yarnwise_sizing::{Rerun, Risk, SiteLimits, SizingReason};

use super::risk_control::{LEAST_GROWTH, RiskController};
use super::steps::StepRecorder;
use crate::Reason;

/// A retry is at most this many times the killed size, unless the median forecast is larger still.
const MOST_GROWTH: f64 = 2.0;
/// A kill sets a floor under the size, and each healthy run multiplies that floor by this.
const FLOOR_RETAINED: f64 = 0.9;
/// A request this far above every peak so far needs no further margin.
const AMPLE: f64 = 1.25;
const DEAD_BAND: (f64, f64) = (0.95, 1.005);
/// The cheapest sizes have margins of a few percent, so a wider band would cause most of their waste.
const CHEAPEST_DEAD_BAND: (f64, f64) = (0.995, 1.0);

pub(super) struct MemorySizer<'a> {
    pub risk: Risk,
    pub limits: SiteLimits,
    pub risk_controller: RiskController,
    pub request: &'a StageRequest,
    pub load: TaskLoad,
    pub forecast: Option<&'a Forecast>,
    pub record: Option<&'a StageRecord>,
}

/// The fields mean the same as in a `StageAdvice`.
pub(super) struct MemorySizes {
    pub memory_mb: u32,
    pub target_mb: u32,
    pub needed_mb: u32,
}

impl MemorySizer<'_> {
    /// Returns the size that keeps kills within the risk, or `None` without a forecast. A stage with a
    /// `relative_cost` may bear more or less risk than others. A JVM has none.
    pub fn within_risk(
        &self,
        relative_cost: Option<f64>,
        previous: Option<f64>,
        steps: &mut StepRecorder,
    ) -> Option<f64> {
        let forecast = self.forecast?;
        steps.forecast(forecast);
        let (size, chance) = self.risk_controller.choose(self.risk, forecast, relative_cost);
        let reason = match self.risk {
            Risk::Share(_) => Reason::Margin { chance },
            Risk::Cheapest => Reason::Cheapest { chance },
        };
        steps.take(size, reason);
        // Widening never takes a size above the owner's request.
        let requested_mb = self.request.containers.memory_mb.map_or(f64::INFINITY, f64::from);
        let widened = (size * self.risk_controller.widening()).min(requested_mb);
        let size = if widened > size && self.risk != Risk::Cheapest {
            steps.take(widened, Reason::Missed)
        } else {
            size
        };
        let band = if self.risk == Risk::Cheapest { CHEAPEST_DEAD_BAND } else { DEAD_BAND };
        Some(steps.keep_within_band(previous, size, band))
    }

    /// Sizes a task that does not run in a JVM.
    pub fn size_task(
        &self,
        within_risk: Option<f64>,
        max_cut: Option<f64>,
        rerun: Option<Rerun>,
        steps: &mut StepRecorder,
    ) -> MemorySizes {
        let requested = self.request.containers.memory_mb.filter(|&mb| mb > 0).map(f64::from);
        let mut size = match (within_risk.zip(self.forecast), requested) {
            (Some((size, forecast)), Some(request)) if size > request && suffices(request, forecast) => {
                let is_untried =
                    forecast.cautions.iter().any(|(caution, _)| matches!(caution, Caution::LargerInput(_)));
                let reason = if is_untried { Reason::RequestUnassured } else { Reason::RequestSuffices };
                steps.take(request, reason)
            }
            (Some((size, forecast)), Some(request)) if size < request && forecast.is_request_raised => {
                steps.take(request, Reason::RequestRaised)
            }
            (Some((size, _)), _) => size,
            (None, Some(request)) => steps.take(request, Reason::RequestStands),
            (None, None) => steps.take(ContainerGroup::DEFAULT_MEMORY_MB.into(), Reason::HadoopDefault),
        };
        for (floor, reason) in self.floors(rerun).into_iter().flatten() {
            if floor > size {
                size = steps.take(floor, reason);
            }
        }
        let SiteLimits { step_mb, step_source: source, .. } = self.limits;
        let needed_mb = if Some(size) == requested { size as u32 } else { self.limits.rounded(size) };
        if f64::from(needed_mb) != size {
            steps.take(needed_mb.into(), Reason::Sizing(SizingReason::Rounded { step_mb, source }));
        }
        let target_mb = self.limits.capped(needed_mb);
        if target_mb < needed_mb {
            steps.take(target_mb.into(), Reason::Sizing(SizingReason::Capped { wanted_mb: needed_mb }));
        }
        let memory_mb = match max_cut {
            Some(max_cut) => self.step_towards(target_mb, max_cut, steps),
            None => target_mb,
        };
        MemorySizes { memory_mb, target_mb, needed_mb: needed_mb.max(memory_mb) }
    }

    /// Limits how far the size falls in one run. The result is not rounded, because coarse rounding
    /// would undo the cut every time.
    fn step_towards(&self, target_mb: u32, max_cut: f64, steps: &mut StepRecorder) -> u32 {
        let last_mb = self.record.and_then(StageRecord::last_granted_mb);
        let requested_mb =
            self.request.containers.memory_mb.or(last_mb).unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB);
        let floor_mb = self.limits.capped(match last_mb {
            _ if max_cut >= 1.0 => 0,
            Some(last_mb) => ((f64::from(last_mb) * (1.0 - max_cut)).ceil() as u32).min(requested_mb),
            None => requested_mb,
        });
        if floor_mb > target_mb {
            steps.take(floor_mb.into(), Reason::Sizing(SizingReason::Gradual { last_mb }));
        }
        floor_mb.max(target_mb)
    }

    fn floors(&self, rerun: Option<Rerun>) -> [Option<(f64, Reason)>; 3] {
        let killed = |memory_mb| Reason::Sizing(SizingReason::Killed { memory_mb, shortage: None });
        let after_kill = self.record.and_then(|record| record.kill).map(|kill| {
            // Once a run has shown the true peak, the forecast includes it. The floor then lies just
            // above the killed size, and shrinks for a smaller input.
            let input_share = self.load.over(kill.load).map_or(1.0, |gap| f64::from(gap.min(0.0)).exp());
            let floor = if kill.is_measured {
                // A peak from other circumstances, or from a far larger request, counts as the forecast has it.
                let highest = self.forecast.map_or(f64::INFINITY, |forecast| forecast.highest + 1.0);
                (f64::from(kill.memory_mb + 1) * input_share).min(highest)
            } else {
                retry_size(kill.memory_mb, self.forecast)
            };
            (floor * FLOOR_RETAINED.powf(kill.healthy_runs_since.into()), killed(kill.memory_mb))
        });
        let strain = self.record.and_then(|record| record.strain);
        let after_strain = strain.map(|strain| (f64::from(strain.comfortable_mb), Reason::Strained));
        let for_rerun = rerun.map(|Rerun { killed_at_mb, .. }| {
            (retry_size(killed_at_mb, self.forecast), killed(killed_at_mb))
        });
        [after_kill, after_strain, for_rerun]
    }
}

/// Returns the size for a retry. The further the killed size lies above the median forecast, the less
/// that forecast can be trusted, and so the more the size grows.
pub(super) fn retry_size(killed_mb: u32, forecast: Option<&Forecast>) -> f64 {
    let killed = f64::from(killed_mb.max(1));
    let median = forecast.map_or(0.0, |forecast| forecast.plain_median);
    (killed * (killed / median).clamp(LEAST_GROWTH, MOST_GROWTH)).max(median)
}

/// Says whether the request is ample. Only the job's own highest peak counts, because other jobs' peaks
/// do not show that this owner asked for too little.
fn suffices(request: f64, forecast: &Forecast) -> bool {
    let is_own = forecast.source == ForecastBasis::Signature;
    let own_highest = if is_own { forecast.highest } else { 0.0 };
    forecast.median().max(own_highest) * AMPLE <= request
}
