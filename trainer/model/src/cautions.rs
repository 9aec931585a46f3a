//! Widens a forecast for a run that is unlike any before it, in its request or its input.

use crate::estimators::{Covariates, Neighbours, Observation};
use crate::{Caution, Forecast};

/// Raises the tail if the owner asks for much more than ever before, since the job may have changed.
pub(crate) fn raise_for_larger_request(forecast: &mut Forecast, runs: &[Observation], now: Covariates) {
    const SIGNIFICANT_RATIO: f32 = 1.25;
    let most = runs.iter().filter_map(|run| run.situation.requested).reduce(f32::max);
    let Some(gap) =
        now.requested.zip(most).map(|(now, most)| now - most).filter(|gap| gap.exp() > SIGNIFICANT_RATIO)
    else {
        return;
    };
    let explained = forecast
        .cautions
        .iter()
        .map(|(caution, _)| if let Caution::LargerInput(times) = caution { times.ln() } else { 0.0 });
    let unexplained = gap - explained.sum::<f32>();
    forecast.is_request_raised = unexplained.exp() > SIGNIFICANT_RATIO;
    if unexplained > 0.0 {
        forecast.raise(Caution::LargerRequest(gap.exp()), |risk| unexplained * tail_weight(risk));
    }
}

/// Returns a weight that rises from 0 at the median to 1 at a risk of zero.
pub(crate) fn tail_weight(risk: f32) -> f32 {
    (1.0 - 2.0 * risk).max(0.0).powi(4)
}

/// Raises a forecast for a load beyond those seen. The median follows a straight line. The tail allows
/// for demand that grows as fast as the input, and more so when the earlier loads span a narrow range.
pub(crate) fn extrapolate(forecast: &mut Forecast, neighbours: &Neighbours) {
    const NEGLIGIBLE: f32 = 0.05;
    let Some((gap, span)) = neighbours.beyond().filter(|&(gap, _)| gap > NEGLIGIBLE) else { return };
    let shift = neighbours.line().map_or(0.0, |line| (line - forecast.median().ln() as f32).clamp(0.0, gap));
    let unexplained = (gap - shift) * gap / (gap + span);
    forecast.raise(Caution::LargerInput(gap.exp()), |risk| shift + unexplained * tail_weight(risk));
}
