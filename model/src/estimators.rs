//! Simple predictions from a stage's earlier runs.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const RECENT_RUNS: usize = 5;
const NEIGHBOURS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Estimator {
    /// The median of the runs whose tasks had the most similar input.
    Nearest,
    /// The median of the latest runs.
    Recent,
    /// A line in the input of a task, which can reach beyond the inputs seen.
    Line,
    /// The user's request, which its past errors then scale.
    Request,
    Trees,
}

impl Estimator {
    /// In the order of `as usize`, which is also the order of preference before any has a record.
    pub const ALL: [Self; 5] = [Self::Nearest, Self::Recent, Self::Line, Self::Request, Self::Trees];
}

/// How much each task has to do.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "f32", into = "f32")]
pub(crate) enum Load {
    Bytes(f32),
    /// Where the input is unknown, a task's share of the whole.
    Fraction(f32),
}

impl From<f32> for Load {
    fn from(stored: f32) -> Self {
        if stored < 0.0 { Self::Fraction(-stored) } else { Self::Bytes(stored) }
    }
}

impl From<Load> for f32 {
    fn from(load: Load) -> Self {
        match load {
            Load::Bytes(bytes) => bytes,
            Load::Fraction(share) => -share,
        }
    }
}

impl Load {
    pub fn new(input_bytes: Option<u64>, tasks: u32) -> Self {
        let tasks = tasks.max(1) as f32;
        input_bytes.map_or(Self::Fraction(1.0 / tasks), |bytes| Self::Bytes(1.0 + bytes as f32 / tasks))
    }

    /// This load as a multiple of the other, if they are in the same unit.
    fn over(self, other: Self) -> Option<f32> {
        match (self, other) {
            (Self::Bytes(a), Self::Bytes(b)) | (Self::Fraction(a), Self::Fraction(b)) => Some(a / b),
            _ => None,
        }
    }
}

/// Loads and the values that came of them, newest first.
pub(crate) type Runs = VecDeque<(Load, f32)>;

pub(crate) fn recent(runs: &Runs) -> Option<f32> {
    median(&mut runs.iter().take(RECENT_RUNS).map(|&(_, value)| value).collect::<Vec<_>>())
}

pub(crate) fn nearest(runs: &Runs, load: Load) -> Option<f32> {
    let mut best = [(f32::INFINITY, 0.0); NEIGHBOURS];
    for (ratio, value) in relative_to(runs, load) {
        let distance = ratio.max(1.0 / ratio);
        if distance < best[NEIGHBOURS - 1].0 {
            let at = best.partition_point(|&(known, _)| known <= distance);
            best[at..].rotate_right(1);
            best[at] = (distance, value);
        }
    }
    let found = best.iter().take_while(|(distance, _)| distance.is_finite()).count();
    median(&mut best.map(|(_, value)| value)[..found])
}

/// Least squares on relative errors. More input never means less demand, so the line cannot fall.
pub(crate) fn line(runs: &Runs, load: Load) -> Option<f32> {
    let (mut count, mut least, [mut w, mut wx, mut wy, mut wxx, mut wxy]) = (0, f64::INFINITY, [0.0; 5]);
    for (x, y) in relative_to(runs, load).map(|(x, y)| (f64::from(x), f64::from(y))) {
        let weight = 1.0 / (y * y);
        (count, least) = (count + 1, least.min(y));
        (w, wx, wy) = (w + weight, wx + weight * x, wy + weight * y);
        (wxx, wxy) = (wxx + weight * x * x, wxy + weight * x * y);
    }
    if count < 3 {
        return None;
    }
    let (mean_x, mean_y) = (wx / w, wy / w);
    let variance = wxx / w - mean_x * mean_x;
    let inputs_differ = variance > (0.02 * mean_x).powi(2);
    let slope = if inputs_differ { ((wxy / w - mean_x * mean_y) / variance).max(0.0) } else { 0.0 };
    Some((mean_y + slope * (1.0 - mean_x)).max(least / 2.0) as f32)
}

fn relative_to(runs: &Runs, load: Load) -> impl Iterator<Item = (f32, f32)> {
    runs.iter().filter_map(move |&(past, value)| Some((past.over(load)?, value)))
}

/// The upper one of two middle values, since too little costs more than too much.
fn median(values: &mut [f32]) -> Option<f32> {
    values.sort_unstable_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs() -> Runs {
        (1..=10).map(|size| (Load::Bytes(size as f32 * 1e6), 200.0 + 50.0 * size as f32)).collect()
    }

    #[test]
    fn a_line_reaches_beyond_the_inputs_seen_and_neighbours_do_not() {
        assert!((line(&runs(), Load::Bytes(100e6)).unwrap() - 5200.0).abs() < 1.0);
        assert_eq!(nearest(&runs(), Load::Bytes(100e6)), Some(650.0));
    }

    #[test]
    fn an_unknown_input_is_not_taken_for_a_small_one() {
        assert_eq!(nearest(&runs(), Load::new(None, 1)), None);
        assert_eq!(line(&runs(), Load::new(None, 1)), None);
    }
}
