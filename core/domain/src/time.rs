//! Timestamps in milliseconds, which are parsed and printed as RFC 3339.

use std::fmt;
use std::ops::{Add, RangeInclusive, Sub};
use std::str::FromStr;

/// Milliseconds since the Unix epoch, real or simulated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const DAY_MILLIS: i64 = 86_400_000;
    /// This range covers the years 1970 to 2999.
    pub const PLAUSIBLE: RangeInclusive<Self> = Self(0)..=Self(32_503_679_999_999);

    #[inline]
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self - earlier) as f64 / 1000.0
    }

    #[inline]
    pub fn plus_seconds(self, seconds: f64) -> Self {
        // This rounds without `round`, which is a library call on the baseline x86-64.
        self + (seconds * 1000.0 + 0.5_f64.copysign(seconds)) as i64
    }
}

impl Add<i64> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

impl Sub for Timestamp {
    type Output = i64;

    #[inline]
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{} ms", self.0),
        }
    }
}

impl FromStr for Timestamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<jiff::Timestamp>()
            .map(|time| Self(time.as_millisecond()))
            .map_err(|_| "is not an RFC 3339 time such as 2024-03-01T12:00:00Z")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_print_in_utc_with_milliseconds() {
        let time: Timestamp = "2024-03-01T13:00:00+01:00".parse().unwrap();
        assert_eq!(time.to_string(), "2024-03-01T12:00:00.000Z");
    }
}
