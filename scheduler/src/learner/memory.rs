//! From a forecast of a stage's peak to its container size, one recorded step at a time.

use yarnwise_domain::{MAX_MEMORY_MB, StageRequest};
use yarnwise_model::{Forecast, Kill};

use super::steering::Steering;
use super::{Risk, Sizing};
use crate::{Reason, Step};

const HADOOP_DEFAULT_MB: f64 = 1024.0;
const LEAST_GROWTH: f64 = 1.25;
const MOST_GROWTH: f64 = 2.0;
/// What is left of a kill's floor after each healthy run.
const FLOOR_RETAINED: f64 = 0.9;

pub(super) struct MemorySizer<'a> {
    pub sizing: &'a Sizing,
    pub steering: Steering,
    pub request: &'a StageRequest,
    pub forecast: Option<&'a Forecast>,
    pub kill: Option<Kill>,
}

impl MemorySizer<'_> {
    pub fn first_size(&self, steps: &mut Vec<Step>) -> u32 {
        let mut step = |value: f64, reason| {
            steps.push(Step { quantity: "memory_mb".into(), value, reason });
            value
        };
        let requested = self.request.memory_mb.filter(|&mb| mb > 0).map(f64::from);
        let mut size = match (self.forecast, requested) {
            (Some(forecast), _) => {
                let Forecast { source, estimator, runs, .. } = *forecast;
                let median = step(forecast.median(), Reason::Forecast { source, estimator, runs });
                let size = match self.sizing.risk {
                    Risk::Share(risk) => {
                        step(forecast.exceeded_with(self.steering.aim(risk)), Reason::Margin { risk })
                    }
                    Risk::Cheapest => step(cheapest(forecast), Reason::Cheapest),
                };
                match requested {
                    Some(request) if median * LEAST_GROWTH <= request && request < size => {
                        step(request, Reason::RequestSuffices)
                    }
                    _ => size,
                }
            }
            (None, Some(request)) => step(request, Reason::RequestStands),
            (None, None) => step(HADOOP_DEFAULT_MB, Reason::HadoopDefault),
        };
        if let Some(Kill { memory_mb, healthy_runs_since }) = self.kill {
            let floor = self.grown(memory_mb) * FLOOR_RETAINED.powf(healthy_runs_since.into());
            if floor > size {
                size = step(floor, Reason::Killed { memory_mb });
            }
        }
        let rounded = self.rounded(size);
        if f64::from(rounded) != size {
            step(rounded.into(), Reason::Rounded { step: self.sizing.memory_step_mb });
        }
        let capped = self.capped(rounded);
        if capped < rounded {
            step(capped.into(), Reason::Capped { wanted_mb: rounded });
        }
        capped
    }

    pub fn after_kill(&self, killed_mb: u32) -> u32 {
        self.capped(self.rounded(self.grown(killed_mb)))
    }

    /// The further a kill lies above what was expected, the less the forecast is worth, and the
    /// longer the stride.
    fn grown(&self, killed_mb: u32) -> f64 {
        let killed = f64::from(killed_mb.max(1));
        let median = self.forecast.map_or(0.0, Forecast::median);
        (killed * (killed / median).clamp(LEAST_GROWTH, MOST_GROWTH)).max(median)
    }

    fn rounded(&self, size: f64) -> u32 {
        let step = self.sizing.memory_step_mb.clamp(1, MAX_MEMORY_MB);
        (size.ceil() as u32).clamp(1, MAX_MEMORY_MB).next_multiple_of(step).min(MAX_MEMORY_MB)
    }

    fn capped(&self, size: u32) -> u32 {
        self.sizing.maximum_mb.map_or(size, |maximum| size.min(maximum))
    }
}

/// A killed attempt costs its whole size, and is followed by one that is nearly sure to hold.
fn cheapest(forecast: &Forecast) -> f64 {
    let retry = forecast.exceeded_with(0.01);
    let choices =
        (1..100).map(|percent| f64::from(percent) / 100.0).map(|risk| (forecast.exceeded_with(risk), risk));
    let cost = |&(size, risk): &(f64, f64)| size + risk * retry.max(size * LEAST_GROWTH);
    choices.min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(retry, |(size, _)| size)
}
