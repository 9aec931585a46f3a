//! What to add for a feature's number that no run has had, since the terms fit only the values seen.

use super::regression::FIRST_CATEGORY;
use super::{Circumstances, Effects, Source};
use crate::FeatureName;

const NEGLIGIBLE_GAP: f32 = 0.05;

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
    /// Returns the feature whose number is least like those seen. Demand may grow as fast as the number. Outside
    /// the range that has been seen, that is likelier the narrower the range.
    pub fn unseen_number(&self, now: &Circumstances) -> Option<UnseenNumber> {
        let unseen = self.features.iter().enumerate().filter_map(|(index, (name, seen))| {
            let value = now.feature(name)?;
            let numbers = || seen.iter().flatten().copied().filter(|&seen| seen.max(value) < FIRST_CATEGORY);
            let below = numbers().filter(|&seen| seen <= value).reduce(f32::max);
            let above = numbers().filter(|&seen| seen >= value).reduce(f32::min);
            let feature = FeatureName::own(name);
            if let (Some(below), Some(above)) = (below, above) {
                let margin = self.margin_between(index, [below, above], value);
                return (margin > NEGLIGIBLE_GAP).then_some(UnseenNumber { feature, shift: 0.0, margin });
            }
            let (lowest, highest) = numbers().reduce(f32::min).zip(numbers().reduce(f32::max))?;
            let gap = Some((value - highest).max(lowest - value)).filter(|&gap| gap > NEGLIGIBLE_GAP)?;
            let shift = self.shortfall_from_a_line(index, [lowest, highest], value);
            let margin = (gap * gap / (gap + highest - lowest) - shift).max(0.0);
            Some(UnseenNumber { feature, shift, margin })
        });
        unseen.max_by(|a, b| a.rise().total_cmp(&b.rise()))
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

    /// Demand is often a fixed part plus so much for each unit. The terms are steps and powers, and fall short of
    /// that beyond the range seen. So this extends the straight line through both ends of the range.
    fn shortfall_from_a_line(&self, feature: usize, range: [f32; 2], value: f32) -> f32 {
        let number = |signed_log: f32| f64::from(signed_log.abs()).exp_m1().copysign(signed_log.into());
        let demand = |value| f64::from(self.shift_at(feature, value)).exp();
        let [lowest, highest] = range;
        let slope = (demand(highest) - demand(lowest)) / (number(highest) - number(lowest));
        let on_line = demand(highest) + slope * (number(value) - number(highest));
        let shortfall = (on_line / demand(value)).ln();
        // A range of one value has no line, and a falling line may pass below zero.
        if shortfall.is_finite() { shortfall.max(0.0) as f32 } else { 0.0 }
    }
}
