//! The estimators: nearest neighbours, power-law regression and empirical errors.
//!
//! Each turns a stage's earlier runs into a sample of what the next run may use, so it gives a whole
//! distribution. All values here are logarithms.

use crate::forecast::bounded;

const RECENT_RUNS: usize = 20;
const FEWEST_NEIGHBOURS: usize = 5;
const NEIGHBOURS_IN_100: usize = 15;
const FEWEST_FOR_A_CURVE: usize = 4;
const FEWEST_ERRORS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Estimator {
    /// Takes the runs whose tasks had the most similar input.
    Nearest,
    /// Takes twice as many neighbours, and moves them along a power law through them.
    LocalCurve,
    /// Moves all runs along a power law in the input of a task.
    Curve,
    /// Takes the latest runs as they were.
    Recent,
    /// Takes every run as it was, which keeps rare peaks in view.
    All,
    /// Multiplies the request by the shares of their requests that earlier runs used.
    Request,
    /// Multiplies the regressor's prediction by its earlier errors.
    Trees,
}

impl Estimator {
    /// This is the order of `as usize`, and also the order of preference among equals.
    pub const ALL: [Self; 7] =
        [Self::Nearest, Self::LocalCurve, Self::Curve, Self::Recent, Self::All, Self::Request, Self::Trees];

    pub fn name(self) -> &'static str {
        ["nearest", "local_curve", "curve", "recent", "all", "request", "trees"][self as usize]
    }
}

/// The amount of work that each task of a stage has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TaskLoad(
    /// A value above zero is the logarithm of a task's input bytes. Otherwise the input is unknown, and
    /// the value is the logarithm of the task's fraction of the stage.
    pub(crate) f32,
);

impl TaskLoad {
    pub fn new(input_bytes: Option<u64>, tasks: u32) -> Self {
        let tasks = tasks.max(1) as f32;
        Self(input_bytes.map_or(1.0 / tasks, |bytes| 2.0 + bytes as f32 / tasks).ln())
    }

    pub(crate) fn has_input(self) -> bool {
        self.0 > 0.0
    }

    /// Returns the input of the whole stage, to within rounding.
    pub(crate) fn input_bytes(self, tasks: u32) -> Option<u64> {
        self.has_input().then(|| ((self.0.exp() - 2.0) * tasks.max(1) as f32) as u64)
    }

    /// Returns the logarithm of this load's ratio to the other, if they are in the same unit.
    pub fn over(self, other: Self) -> Option<f32> {
        (self.has_input() == other.has_input()).then_some(self.0 - other.0)
    }
}

/// The facts about a run that are known before it starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Covariates {
    pub load: TaskLoad,
    pub requested: Option<f32>,
    pub trees: Option<f32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Observation {
    pub situation: Covariates,
    pub value: f32,
}

impl Observation {
    /// The regressors see what moves a run, so their guess moves with it.
    pub fn shift(&mut self, step: f32) {
        self.value = bounded(self.value + step);
        self.situation.trees = self.situation.trees.map(|trees| trees + step);
    }
}

/// A stage's earlier runs, oldest first, with their distances in load from a new run.
pub(crate) struct Neighbours<'a> {
    runs: &'a [Observation],
    now: Covariates,
    /// Each comparable run gives a point: the ratio of its load to the new run's, and its value.
    points: Vec<(f32, f32)>,
    /// The nearest neighbours lie within this distance in load.
    narrow_radius: f32,
    /// Twice as many neighbours lie within this distance.
    wide_radius: f32,
}

impl<'a> Neighbours<'a> {
    pub fn new(runs: &'a [Observation], now: Covariates) -> Self {
        let mut points = Vec::with_capacity(runs.len());
        points.extend(runs.iter().filter_map(|run| Some((run.situation.load.over(now.load)?, run.value))));
        // The bits of a positive float sort as it does.
        let mut distances: Vec<u32> = points.iter().map(|(offset, _)| offset.abs().to_bits()).collect();
        let neighbours = (points.len() * NEIGHBOURS_IN_100 / 100).max(FEWEST_NEIGHBOURS);
        let mut radius = |count: usize| {
            if count >= distances.len() {
                return f32::INFINITY;
            }
            let radius = f32::from_bits(*distances.select_nth_unstable(count - 1).1);
            distances.truncate(count);
            radius
        };
        // The wide radius must come first, since each call discards the distances beyond its result.
        let wide_radius = radius(2 * neighbours);
        let narrow_radius = radius(neighbours);
        Self { runs, now, points, narrow_radius, wide_radius }
    }

    /// Fills `sample` with the estimator's values, or leaves it empty if there is too little data.
    pub fn sample(&self, estimator: Estimator, sample: &mut Vec<f32>) {
        sample.clear();
        let within =
            |radius: f32| self.points.iter().copied().filter(move |(offset, _)| offset.abs() <= radius);
        match estimator {
            Estimator::Nearest => sample.extend(within(self.narrow_radius).map(|(_, value)| value)),
            Estimator::LocalCurve => along_curve(&within(self.wide_radius).collect::<Vec<_>>(), sample),
            Estimator::Curve => along_curve(&self.points, sample),
            Estimator::Recent => sample.extend(self.runs.iter().rev().take(RECENT_RUNS).map(|run| run.value)),
            // With so few runs, `All` would only give `Recent` a second vote.
            Estimator::All if self.runs.len() <= RECENT_RUNS => {}
            Estimator::All => sample.extend(self.runs.iter().map(|run| run.value)),
            Estimator::Request => self.by_errors_of(|situation| situation.requested, sample),
            Estimator::Trees => self.by_errors_of(|situation| situation.trees, sample),
        }
    }

    fn by_errors_of(&self, guess: impl Fn(&Covariates) -> Option<f32>, sample: &mut Vec<f32>) {
        let Some(now) = guess(&self.now) else { return };
        sample.extend(self.runs.iter().filter_map(|run| Some(now + run.value - guess(&run.situation)?)));
        if sample.len() < FEWEST_ERRORS {
            sample.clear();
        }
    }

    /// Returns how far the new load lies above every earlier one, and the range that those cover.
    pub fn beyond(&self) -> Option<(f32, f32)> {
        let offsets = || self.points.iter().map(|&(offset, _)| offset);
        let highest = offsets().reduce(f32::max).filter(|&highest| highest < 0.0)?;
        Some((-highest, highest - offsets().fold(highest, f32::min)))
    }

    /// Predicts from a straight line through the nearer runs, fitted by least squares on relative
    /// errors. Memory grows as a fixed base plus an amount for each byte, which a power law
    /// underestimates far out.
    pub fn line(&self) -> Option<f32> {
        let [mut w, mut wx, mut wy, mut wxx, mut wxy] = [0.0; 5];
        let near = self.points.iter().filter(|(offset, _)| offset.abs() <= self.wide_radius);
        for (x, y) in near.map(|&(offset, value)| (f64::from(offset).exp(), f64::from(value).exp())) {
            let weight = 1.0 / (y * y);
            w += weight;
            wx += weight * x;
            wy += weight * y;
            wxx += weight * x * x;
            wxy += weight * x * y;
        }
        let (mean_x, mean_y) = (wx / w, wy / w);
        let variance = wxx / w - mean_x * mean_x;
        let slope = (wxy / w - mean_x * mean_y) / variance;
        let is_reliable = self.points.len() >= 3 && variance > (0.05 * mean_x).powi(2) && slope > 0.0;
        is_reliable.then(|| (mean_y + slope * (1.0 - mean_x)).ln() as f32).filter(|value| value.is_finite())
    }
}

/// Fits a power law to the points, and moves each along it to the new load. More input never means less
/// demand, so the curve cannot fall.
fn along_curve(points: &[(f32, f32)], sample: &mut Vec<f32>) {
    if points.len() < FEWEST_FOR_A_CURVE {
        sample.extend(points.iter().map(|&(_, value)| value));
        return;
    }
    let count = points.len() as f32;
    let (sum_x, sum_y) = points.iter().fold((0.0, 0.0), |sum, &(x, y)| (sum.0 + x, sum.1 + y));
    let (mean_x, mean_y) = (sum_x / count, sum_y / count);
    let (xx, xy) = points
        .iter()
        .fold((0.0, 0.0), |sum, &(x, y)| (sum.0 + (x - mean_x).powi(2), sum.1 + (x - mean_x) * (y - mean_y)));
    // A slope from loads that hardly differ must not be carried far beyond them.
    let leverage = mean_x * mean_x / xx;
    let slope = if xx > 1e-10 && leverage < 25.0 { (xy / xx).max(0.0) } else { 0.0 };
    // As in a regression's prediction interval, the spread grows with the distance from the data.
    let slope_variance = if slope > 0.0 { leverage.min(4.0) } else { 0.0 };
    let widening = (1.0 + 1.0 / count + slope_variance).sqrt();
    let intercept = mean_y - slope * mean_x;
    sample.extend(points.iter().map(|&(x, y)| intercept + (y - intercept - slope * x) * widening));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn situation(input_bytes: Option<u64>) -> Covariates {
        Covariates { load: TaskLoad::new(input_bytes, 1), requested: None, trees: None }
    }

    fn runs(demand: fn(f32) -> f32) -> Vec<Observation> {
        (1..=30)
            .map(|size| Observation {
                situation: situation(Some(size * 1_000_000)),
                value: demand(size as f32).ln(),
            })
            .collect()
    }

    fn sample(runs: &[Observation], estimator: Estimator, input_bytes: Option<u64>) -> Vec<f32> {
        let mut sample = Vec::new();
        Neighbours::new(runs, situation(input_bytes)).sample(estimator, &mut sample);
        sample.into_iter().map(|value| value.exp().round()).collect()
    }

    #[test]
    fn neighbours_are_the_runs_of_like_input_and_a_curve_moves_all_runs_there() {
        assert_eq!(
            sample(&runs(|size| 10.0 * size), Estimator::Nearest, Some(20_000_000)),
            [180.0, 190.0, 200.0, 210.0, 220.0]
        );
        assert_eq!(
            sample(&runs(|size| 100.0 * size.sqrt()), Estimator::Curve, Some(49_000_000)),
            [700.0; 30]
        );
    }

    #[test]
    fn a_line_reaches_far_beyond_the_inputs_seen() {
        let runs = runs(|size| 200.0 + 50.0 * size);
        let far = Neighbours::new(&runs, situation(Some(300_000_000)));
        assert!((far.line().unwrap().exp() - 15_200.0).abs() < 5.0);
        assert!((far.beyond().unwrap().0.exp() - 10.0).abs() < 0.01);
    }

    #[test]
    fn an_unknown_input_is_not_taken_for_a_small_one() {
        assert!(sample(&runs(|size| size), Estimator::Nearest, None).is_empty());
    }
}
