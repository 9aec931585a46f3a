//! What to add for a feature's number that no run has had. The terms fit only the values seen, so a number beyond
//! them first counts as the nearest of those, and demand is then extrapolated from there.

use super::regression::FIRST_CATEGORY;
use super::{Circumstances, Effects, Source};
use crate::FeatureName;

const NEGLIGIBLE_GAP: f32 = 0.05;
const NEGLIGIBLE_RISE: f32 = 0.02;
/// Far from the values seen, even a trend that explains all of the growth may be off by this logarithm, or 28%.
const MARGIN_OVER_A_TREND: f32 = 0.25;
/// Demand is expected to grow at most as this power of a number. Otherwise a date, or any number whose values lie
/// close together, could call for any size.
const HIGHEST_POWER: f64 = 2.0;

/// Both amounts are logarithms, to add to what the terms give.
pub(crate) struct UnseenNumber {
    pub feature: FeatureName,
    /// The rise to expect.
    pub shift: f32,
    /// The further rise to allow for.
    pub margin: f32,
}

impl UnseenNumber {
    pub fn rise(&self) -> f32 {
        self.shift + self.margin
    }
}

impl Effects {
    /// Returns the circumstances with each number moved into the range that has been seen.
    pub fn nearest_seen<'a>(&self, now: &Circumstances<'a>) -> Circumstances<'a> {
        let mut nearest = now.clone();
        for (name, value) in &mut nearest.features {
            let index = self.features.iter().position(|(known, _)| known == name);
            if let Some([lowest, highest]) = index.and_then(|index| self.range(index, *value)) {
                *value = value.clamp(lowest, highest);
            }
        }
        nearest
    }

    /// Returns what all unseen numbers add, under the name of the one that adds most. Their expected rises
    /// multiply, and one margin serves for all.
    pub fn unseen_number(&self, now: &Circumstances) -> Option<UnseenNumber> {
        let each = self.features.iter().enumerate().filter_map(|(index, (name, _))| {
            let (shift, margin) = self.shift_and_margin(index, now.feature(name)?)?;
            Some(UnseenNumber { feature: FeatureName::own(name), shift, margin })
        });
        let all = each.reduce(|one, other| UnseenNumber {
            feature: if one.rise() >= other.rise() { one.feature } else { other.feature },
            shift: one.shift + other.shift,
            margin: one.margin.max(other.margin),
        });
        all.filter(|unseen| unseen.rise() > NEGLIGIBLE_RISE)
    }

    fn shift_and_margin(&self, feature: usize, value: f32) -> Option<(f32, f32)> {
        let [lowest, highest] = self.range(feature, value)?;
        if (lowest..=highest).contains(&value) {
            let below = self.numbers(feature).filter(|&seen| seen <= value).fold(lowest, f32::max);
            let above = self.numbers(feature).filter(|&seen| seen >= value).fold(highest, f32::min);
            let margin = self.margin_between(feature, [below, above], value);
            return (margin > NEGLIGIBLE_GAP).then_some((0.0, margin));
        }
        let [far, near] = if value > highest { [lowest, highest] } else { [highest, lowest] };
        if self.shift_at(feature, near) < self.shift_at(feature, far) {
            // Demand falls in this direction, so the nearest value's size is enough.
            return None;
        }
        let shift = self.extrapolated(feature, [far, near], value);
        // Demand may grow as fast as the number, which is likelier the narrower the range that has been seen.
        let gap = (value - near).abs();
        let doubt = if gap > NEGLIGIBLE_GAP { gap * gap / (gap + highest - lowest) } else { 0.0 };
        Some((shift, (doubt - shift).max(doubt.min(MARGIN_OVER_A_TREND))))
    }

    fn numbers(&self, feature: usize) -> impl Iterator<Item = f32> {
        self.features[feature].1.iter().flatten().copied().filter(|&seen| seen < FIRST_CATEGORY)
    }

    /// Returns the lowest and the highest number seen, if `value` is a number too.
    fn range(&self, feature: usize, value: f32) -> Option<[f32; 2]> {
        let range = [self.numbers(feature).reduce(f32::min)?, self.numbers(feature).reduce(f32::max)?];
        (value < FIRST_CATEGORY).then_some(range)
    }

    fn shift_at(&self, feature: usize, value: f32) -> f32 {
        let terms = self.terms.iter().filter(|(source, _)| *source == Source::Feature(feature));
        terms.filter_map(|(_, term)| Some(term.at(value)?.0)).sum()
    }

    /// Between two values seen, demand may lie on the line that joins them, or grow from the lighter one as fast as
    /// the number, up to the heavier one.
    fn margin_between(&self, feature: usize, neighbours: [f32; 2], value: f32) -> f32 {
        if neighbours.contains(&value) {
            return 0.0;
        }
        let shift = |value| self.shift_at(feature, value);
        let [below, above] = neighbours;
        let [lighter, heavier] = if shift(below) <= shift(above) { [below, above] } else { [above, below] };
        let rise = shift(heavier) - shift(lighter);
        let slope = (rise / (above - below)).max(1.0);
        shift(lighter) + rise.min(slope * (value - lighter).abs()) - shift(value)
    }

    /// Returns the logarithm of demand at `value`, over demand at the near end of the range. It follows the straight
    /// line through both ends, or the power law through them where that is steeper.
    fn extrapolated(&self, feature: usize, ends: [f32; 2], value: f32) -> f32 {
        let rise = f64::from(self.shift_at(feature, ends[1]) - self.shift_at(feature, ends[0]));
        if rise <= 0.0 {
            return 0.0;
        }
        let number = |signed_log: f32| f64::from(signed_log.abs()).exp_m1().copysign(signed_log.into());
        let [far, near, value] = [ends[0], ends[1], value].map(number);
        let by_line = ((1.0 - (-rise).exp()) * (value - near) / (near - far)).ln_1p();
        // A power law holds only on one side of zero.
        let log_ratio = |a: f64, b: f64| (a * b > 0.0).then(|| (a / b).ln().abs());
        let Some(distance) = log_ratio(value, near) else { return by_line as f32 };
        let by_power = log_ratio(near, far).map_or(0.0, |span| rise * distance / span);
        by_line.max(by_power).min(HIGHEST_POWER * distance) as f32
    }
}
