use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

const KINDS: usize = 2;

/// An amount of each resource that YARN counts. Arithmetic treats all kinds alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources([u64; KINDS]);

impl Resources {
    pub const NONE: Self = Self([0; KINDS]);

    pub const fn new(memory_mb: u64, vcores: u64) -> Self {
        Self([memory_mb, vcores])
    }

    pub const fn memory_mb(self) -> u64 {
        self.0[0]
    }

    pub const fn vcores(self) -> u64 {
        self.0[1]
    }

    pub fn fits_in(self, room: Self) -> bool {
        self.0.iter().zip(room.0).all(|(&need, room)| need <= room)
    }

    /// The largest fraction of `whole` that this takes of any resource.
    pub fn dominant_share(self, whole: Self) -> f64 {
        let shares = self.0.iter().zip(whole.0).filter(|(_, whole)| *whole > 0);
        shares.map(|(&part, whole)| part as f64 / whole as f64).fold(0.0, f64::max)
    }

    pub fn each_min(self, other: Self) -> Self {
        self.zip(other, u64::min)
    }

    pub fn each_max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Resources {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Resources {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::NONE, Add::add)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MiB and {} vcores", self.memory_mb(), self.vcores())
    }
}

/// The smallest and largest container that a cluster grants. The smallest is also the rounding step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub minimum: Resources,
    pub maximum: Resources,
}

impl Limits {
    /// YARN's rule: min(maximum, roundUp(max(ask, minimum), minimum)).
    pub fn round(&self, ask: Resources) -> Resources {
        let rounded = ask
            .each_max(self.minimum)
            .zip(self.minimum, |amount, step| amount.checked_next_multiple_of(step).unwrap_or(amount));
        rounded.each_min(self.maximum)
    }
}

impl Default for Limits {
    /// As Hadoop ships.
    fn default() -> Self {
        Self { minimum: Resources::new(1024, 1), maximum: Resources::new(8192, 4) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn asks_round_up_to_the_step_and_stop_at_the_maximum() {
        let limits = Limits::default();
        assert_eq!(limits.round(Resources::new(1536, 0)), Resources::new(2048, 1));
        assert_eq!(limits.round(Resources::new(1024, 2)), Resources::new(1024, 2));
        assert_eq!(limits.round(Resources::new(9000, 9)), limits.maximum);
    }
}
