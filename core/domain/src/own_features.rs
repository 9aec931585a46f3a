//! The features that a user adds to a job: numbers or categories that are known at submission.

use std::fmt;

use crate::Invalid;

pub const MAX_OWN_FEATURES: usize = 8;
const MAX_TEXT_BYTES: usize = 256;
/// Models compute in `f32`, and square what they are given.
const MAX_MAGNITUDE: f64 = 1e18;
const WORDS_FOR_UNKNOWN: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "none"];

#[derive(Debug, Clone, PartialEq)]
pub enum FeatureValue {
    Number(f64),
    Category(String),
}

/// They are sorted by name. A feature that is absent is unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OwnFeatures(Vec<(String, FeatureValue)>);

impl FeatureValue {
    /// Returns `None` for a word that means unknown.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if WORDS_FOR_UNKNOWN.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return None;
        }
        // pandas, Excel and JSON each spell a flag in their own way.
        let flag = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text));
        let number = text.parse().ok().filter(|number: &f64| number.abs() <= MAX_MAGNITUDE);
        Some(number.map_or_else(|| Self::Category(flag.unwrap_or(text).to_owned()), Self::Number))
    }
}

impl fmt::Display for FeatureValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Category(text) => text.fmt(f),
        }
    }
}

impl OwnFeatures {
    /// Reads names and values as a user wrote them, and leaves out each value that means unknown.
    pub fn parse<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        texts
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), FeatureValue::parse(value)?)))
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &FeatureValue)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn get(&self, name: &str) -> Option<&FeatureValue> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| is_kept(name));
    }

    /// Adds a feature, unless it is there already or there is no room for it.
    pub fn add(&mut self, name: &str, value: FeatureValue) {
        if let Err(place) = self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))
            && self.0.len() < MAX_OWN_FEATURES
        {
            self.0.insert(place, (name.to_owned(), value));
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let fault = |problem: String| Err(Invalid::new("own_features", problem));
        if self.0.len() > MAX_OWN_FEATURES {
            return fault(format!("has over {MAX_OWN_FEATURES} features"));
        }
        for (name, value) in self.iter() {
            match value {
                _ if !(1..=MAX_TEXT_BYTES).contains(&name.len()) => {
                    return fault(format!("has a name that is empty or over {MAX_TEXT_BYTES} bytes"));
                }
                FeatureValue::Number(number) if number.is_nan() || number.abs() > MAX_MAGNITUDE => {
                    return fault(format!("has {number} for {name:?}, which is beyond {MAX_MAGNITUDE:e}"));
                }
                FeatureValue::Category(text) if text.len() > MAX_TEXT_BYTES => {
                    return fault(format!("has a value for {name:?} that is over {MAX_TEXT_BYTES} bytes"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// It keeps them all, so that `validate` can refuse too many.
impl FromIterator<(String, FeatureValue)> for OwnFeatures {
    fn from_iter<I: IntoIterator<Item = (String, FeatureValue)>>(features: I) -> Self {
        let mut all: Vec<_> = features.into_iter().collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
        Self(all)
    }
}
