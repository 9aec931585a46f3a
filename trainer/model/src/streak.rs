//! Change-point detection: a streak of unusual runs moves a recurring job to a new level.
//!
//! All values here are logarithms.

use crate::estimators::{Estimator, Neighbours, Observation};
use crate::quantiles::within_sample;

/// This share of runs lies beyond each edge of the usual range.
const UNUSUAL: f32 = 0.1;
/// Above this multiple of the edge, a run is a jump and not noise.
const JUMP: f32 = 1.25;
/// So many runs in a row beyond one edge are a change of level. The level rises quickly, and falls slowly.
const JUMPS_TO_RISE: usize = 3;
const RUNS_TO_RISE: usize = 5;
const RUNS_TO_FALL: usize = 8;
/// A run must lie more than this beyond an edge to be unusual.
const SLIGHT: f32 = 0.02;
/// Runs whose loads differ by less than this are alike.
const LIKE_LOAD: f32 = 0.25;

/// The latest runs, if all lay beyond the same edge.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Streak(pub(crate) Vec<Residual>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Residual {
    pub over_median: f32,
    pub(crate) over_edge: f32,
}

impl Residual {
    fn is_jump(&self) -> bool {
        self.over_edge > JUMP.ln()
    }
}

impl Streak {
    /// Returns the jump that the latest run made, and the length of its streak.
    pub fn jump(&self) -> Option<(Residual, usize)> {
        Some((*self.0.last().filter(|latest| latest.is_jump())?, self.0.len()))
    }

    /// Measures a new run against those from before the streak. `all` must be built from all of `runs`.
    pub fn observe(
        &mut self,
        runs: &[Observation],
        all: &Neighbours,
        mut leaders: impl Iterator<Item = Estimator>,
        run: Observation,
    ) {
        let settled = &runs[..runs.len().saturating_sub(self.0.len())];
        let own = (!self.0.is_empty()).then(|| Neighbours::new(settled, run.situation));
        let mut expected = Vec::with_capacity(runs.len());
        let has_sample = leaders.any(|estimator| {
            own.as_ref().unwrap_or(all).sample(estimator, &mut expected);
            expected.len() >= 3
        });
        let residual = if has_sample { unusual_residual(&mut expected, settled, run) } else { None };
        let ends_streak =
            residual.zip(self.0.last()).is_none_or(|(new, old)| new.over_edge * old.over_edge < 0.0);
        if ends_streak {
            self.0.clear();
        }
        if let Some(residual) = residual {
            self.0.push(residual);
        }
    }

    /// Moves the older runs that are the same job's to the new level, which keeps what they show of spread and of
    /// input size.
    pub fn follow_level(&mut self, runs: &mut [Observation], is_same_job: impl Fn(&Observation) -> bool) {
        let Some(latest) = self.0.last() else { return };
        let needed = match latest.over_edge > 0.0 {
            true if self.0.iter().all(Residual::is_jump) => JUMPS_TO_RISE,
            true => RUNS_TO_RISE,
            false => RUNS_TO_FALL,
        };
        if self.0.len() < needed {
            return;
        }
        let mut residuals: Vec<f32> = self.0.drain(..).map(|run| run.over_median).collect();
        let step = within_sample(&mut residuals, 0.5);
        for run in runs.iter_mut().rev().filter(|run| is_same_job(run)).skip(residuals.len()) {
            run.shift(step);
        }
    }
}

/// Returns the run's residual if it is unusual beside both the estimator's sample and earlier runs of
/// like input. Without the second test, an estimator's own error would count as a change.
fn unusual_residual(expected: &mut [f32], settled: &[Observation], run: Observation) -> Option<Residual> {
    let over_median = run.value - within_sample(expected, 0.5);
    let side = over_median.signum();
    let beyond =
        |sample: &mut [f32]| (run.value - within_sample(sample, 0.5 - (0.5 - UNUSUAL) * side)) * side;
    let of_expected = Some(beyond(expected)).filter(|&margin| margin > SLIGHT)?;
    let is_alike = |other: &&Observation| {
        other.situation.load.over(run.situation.load).is_some_and(|gap| gap.abs() < LIKE_LOAD)
    };
    let mut alike: Vec<f32> = settled.iter().filter(is_alike).map(|other| other.value).collect();
    let of_alike = (!alike.is_empty()).then(|| beyond(&mut alike)).filter(|&margin| margin > SLIGHT)?;
    Some(Residual { over_median, over_edge: of_expected.min(of_alike) * side })
}
