//! Gives each of the user's own features a column of the vectors, and encodes its values for the trees.

use std::collections::BTreeSet;

use yarnwise_domain::{FeatureValue, MAX_OWN_FEATURES, OwnFeatures, digest};

/// Further categories stay unknown.
const MAX_CATEGORIES: usize = 10_000;
/// The logarithm of any number that is allowed lies within this of 0.
const ZERO: f32 = 50.0;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OwnColumns(
    /// Each feature's name, and the codes of the categories that it has had.
    pub(crate) Vec<(String, BTreeSet<u32>)>,
);

/// Returns a digest that an `f32` holds exactly.
pub fn category_code(text: &str) -> u32 {
    (digest([text]) >> 41) as u32 + 2 * ZERO as u32
}

/// Returns a logarithm that keeps the sign, and is close to linear near 0.
pub fn signed_log(number: f32) -> f32 {
    number.abs().ln_1p().copysign(number)
}

impl OwnColumns {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn learn(&mut self, features: &OwnFeatures) {
        for (name, value) in features.iter() {
            if self.names().all(|known| known != name) && self.0.len() < MAX_OWN_FEATURES {
                self.0.push((name.to_owned(), BTreeSet::new()));
            }
            if let Some((_, categories)) = self.0.iter_mut().find(|(known, _)| known == name)
                && let FeatureValue::Category(text) = value
                && categories.len() < MAX_CATEGORIES
            {
                categories.insert(category_code(text));
            }
        }
    }

    /// Every value is positive, as the classifier needs. A missing or unseen one is NaN.
    pub(crate) fn encode(&self, features: &OwnFeatures) -> [f32; MAX_OWN_FEATURES] {
        let mut values = [f32::NAN; _];
        for (slot, (name, categories)) in values.iter_mut().zip(&self.0) {
            *slot = match features.get(name) {
                Some(&FeatureValue::Number(number)) => ZERO + signed_log(number as f32),
                Some(FeatureValue::Category(text)) => {
                    categories.get(&category_code(text)).map_or(f32::NAN, |&code| code as f32)
                }
                None => f32::NAN,
            };
        }
        values
    }
}
