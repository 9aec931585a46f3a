//! Estimates quantiles from a sample: by interpolation within it, and by exponential tails beyond it.
//!
//! The tails let a sample of a few runs answer for a risk as small as one in a million.

use std::sync::LazyLock;

/// A distribution is held as the values that are exceeded with these probabilities.
pub const RISKS: [f32; 28] = [
    0.99, 0.95, 0.9, 0.75, 0.5, 0.4, 0.3, 0.25, 0.2, 0.16, 0.13, 0.1, 0.08, 0.064, 0.05, 0.04, 0.03, 0.02,
    0.015, 0.01, 0.007, 0.005, 0.003, 0.002, 0.001, 3e-4, 1e-4, 1e-6,
];
/// This many of the outermost values set the length of a tail.
const TAIL_VALUES: usize = 5;
/// A gap in a tail counts as at most this multiple of the typical gap.
const WIDEST_GAP: f32 = 4.0;
/// A tail reaches at most this logarithm, a factor of twenty, beyond the sample.
const LONGEST_TAIL: f32 = 3.0;

/// A distribution's quantiles, one for each of [`RISKS`].
pub(crate) type Quantiles = [f32; RISKS.len()];

/// Returns the quantiles of the distribution that a sample came from.
///
/// A new value is as likely to fall into any one of the gaps that the sample leaves. The gaps at
/// the two ends have exponential tails whose scale is uncertain: `prior_scale` counts as one
/// observation of it. That makes them heavy for a small sample, and lighter as it grows.
pub(crate) fn of_sample(sample: &mut [f32], prior_scale: f32) -> Quantiles {
    let sorted = SortedSample::new(sample, prior_scale);
    let size = sorted.values.len();
    let positions = POSITIONS.get(size - 1).copied().unwrap_or_else(|| positions(size));
    positions.map(|position| sorted.at(position))
}

/// Returns a single quantile, at less cost than [`of_sample`].
pub(crate) fn one_of_sample(sample: &mut [f32], prior_scale: f32, risk: f32) -> f32 {
    if risk * (sample.len() + 1) as f32 >= 1.0 {
        within_sample(sample, risk)
    } else {
        let position = Position::new(sample.len(), risk);
        SortedSample::new(sample, prior_scale).at(position)
    }
}

/// The position of a quantile in a sorted sample, which depends only on the sample's size.
#[derive(Clone, Copy)]
enum Position {
    /// The quantile lies above the largest value, by this multiple of the upper tail's summed scale.
    Above(f32),
    /// The quantile lies below the smallest value, by this multiple of the lower tail's summed scale.
    Below(f32),
    /// The quantile lies after this index, by this fraction of the way to the next.
    Between(u16, f32),
}

/// The positions are cached for each size that a series can have, since powers are slow to work out.
static POSITIONS: LazyLock<Vec<[Position; RISKS.len()]>> =
    LazyLock::new(|| (1..=200).map(positions).collect());

fn positions(size: usize) -> [Position; RISKS.len()] {
    RISKS.map(|risk| Position::new(size, risk))
}

fn tail_values(size: usize) -> usize {
    (size / 2).min(TAIL_VALUES)
}

impl Position {
    fn new(size: usize, risk: f32) -> Self {
        let gaps = (size + 1) as f32;
        let reach = |rank: f32| rank.powf(-1.0 / (tail_values(size) + 1) as f32) - 1.0;
        match risk * gaps {
            rank if rank < 1.0 => Self::Above(reach(rank)),
            rank if gaps - rank <= 1.0 => Self::Below(reach(gaps - rank)),
            rank => Self::Between(rank as u16 - 1, rank.fract()),
        }
    }
}

struct SortedSample<'a> {
    /// The largest value comes first.
    values: &'a [f32],
    /// Each tail's excess is the sum of the observations of its scale.
    upper_excess: f32,
    lower_excess: f32,
}

impl<'a> SortedSample<'a> {
    fn new(sample: &'a mut [f32], prior_scale: f32) -> Self {
        // Integers sort several times faster than floats do.
        let mut keys: Vec<i32> = sample.iter().map(|value| sort_key(*value)).collect();
        keys.sort_unstable();
        for (value, key) in sample.iter_mut().rev().zip(keys) {
            *value = f32::from_bits(flip_if_negative(key) as u32);
        }
        let last = sample.len() - 1;
        let outer = tail_values(sample.len());
        let excess = |gap: &dyn Fn(usize) -> f32| {
            // In an exponential tail, the k-th gap from the end times k has the tail's scale.
            let mut scales: [f32; TAIL_VALUES] =
                std::array::from_fn(|k| if k < outer { (k + 1) as f32 * gap(k) } else { 0.0 });
            let scales = &mut scales[..outer];
            scales.sort_unstable_by(f32::total_cmp);
            // A gap far wider than the others lies between two modes, and says nothing of the tail.
            let widest = scales
                .get(outer.saturating_sub(1) / 2)
                .map_or(0.0, |middle| WIDEST_GAP * (middle + prior_scale));
            scales.iter().map(|scale| scale.min(widest)).sum::<f32>() + prior_scale
        };
        let upper_excess = excess(&|k| sample[k] - sample[k + 1]);
        let lower_excess = excess(&|k| sample[last - k - 1] - sample[last - k]);
        Self { values: sample, upper_excess, lower_excess }
    }

    fn at(&self, position: Position) -> f32 {
        let values = self.values;
        match position {
            Position::Above(reach) => values[0] + (self.upper_excess * reach).min(LONGEST_TAIL),
            Position::Below(reach) => {
                values[values.len() - 1] - (self.lower_excess * reach).min(LONGEST_TAIL)
            }
            Position::Between(index, part) => {
                let (higher, lower) = (values[usize::from(index)], values[usize::from(index) + 1]);
                higher + part * (lower - higher)
            }
        }
    }
}

/// Returns the sample's value that is nearest in rank to a quantile, without a full sort.
pub(crate) fn within_sample(sample: &mut [f32], risk: f32) -> f32 {
    let rank = (risk * (sample.len() + 1) as f32).round() as usize;
    let index = rank.clamp(1, sample.len()) - 1;
    let (_, quantile, _) =
        sample.select_nth_unstable_by_key(index, |value| std::cmp::Reverse(sort_key(*value)));
    *quantile
}

/// Returns an integer that sorts as the float does.
fn sort_key(value: f32) -> i32 {
    flip_if_negative(value.to_bits() as i32)
}

fn flip_if_negative(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_risk_never_gives_a_smaller_value_and_tails_reach_past_the_sample() {
        for size in 1..60 {
            let quantiles =
                of_sample(&mut (0..size).map(|n| (n * 7 % 11) as f32 / 50.0 - 0.1).collect::<Vec<_>>(), 0.01);
            assert!(
                quantiles.is_sorted() && quantiles[0] < -0.1 && quantiles[RISKS.len() - 1] > 0.1,
                "{size}: {quantiles:?}"
            );
        }
    }

    #[test]
    fn ninety_nine_values_give_their_percentiles() {
        let mut sample: Vec<f32> = (1..=99).map(|n| n as f32).collect();
        assert_eq!(within_sample(&mut sample, 0.1), 90.0);
        let quantiles = of_sample(&mut sample, 0.01);
        assert!(
            RISKS
                .iter()
                .zip(quantiles)
                .take(20)
                .all(|(risk, value)| (100.0 * (1.0 - risk) - value).abs() < 1e-3)
        );
    }
}
