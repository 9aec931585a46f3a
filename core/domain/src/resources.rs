//! Integer vectors of memory, vcores and FPGAs, with saturating arithmetic and YARN's rounding rule.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use crate::Share;

pub const MB_SECONDS_PER_GB_HOUR: f64 = 1024.0 * 3600.0;

const KINDS: usize = 3;

/// An amount of each resource that YARN counts. Arithmetic treats all kinds alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources([u64; KINDS]);

impl Resources {
    pub const NONE: Self = Self([0; KINDS]);

    pub const fn new(memory_mb: u64, vcores: u64) -> Self {
        Self([memory_mb, vcores, 0])
    }

    pub const fn with_fpgas(self, fpgas: u64) -> Self {
        Self([self.0[0], self.0[1], fpgas])
    }

    pub const fn memory_mb(self) -> u64 {
        self.0[0]
    }

    pub const fn vcores(self) -> u64 {
        self.0[1]
    }

    pub const fn fpgas(self) -> u64 {
        self.0[2]
    }

    #[inline]
    pub fn fits_in(self, room: Self) -> bool {
        self.0.iter().zip(room.0).all(|(&need, room)| need <= room)
    }

    /// Returns the larger fraction of `whole` that this takes, of memory or of vcores. FPGAs are left
    /// out, or holding one of a cluster's two would count as holding half of the cluster.
    #[inline]
    pub fn dominant_share(self, whole: Self) -> f64 {
        let share = |part: u64, whole: u64| if whole == 0 { 0.0 } else { part as f64 / whole as f64 };
        share(self.memory_mb(), whole.memory_mb()).max(share(self.vcores(), whole.vcores()))
    }

    /// Returns whether this is within a limit that is a share of `whole`. FPGAs round up, so that a
    /// limit never shuts a queue out from them.
    #[inline]
    pub fn is_within(self, limit: Share, whole: Self) -> bool {
        // The margin lets a limit of a third admit one container of three.
        let fits =
            |part: u64, share: f64, whole: u64| whole == 0 || part as f64 <= (share + 1e-9) * whole as f64;
        fits(self.memory_mb(), limit.memory, whole.memory_mb())
            && fits(self.vcores(), limit.vcores, whole.vcores())
            && (self.fpgas() == 0 || self.fpgas() as f64 <= (limit.memory * whole.fpgas() as f64).ceil())
    }

    /// Rounds each amount up to a multiple of the step's. A step of zero leaves its amount alone.
    pub fn rounded_up(self, step: Self) -> Self {
        self.zip(step, |amount, step| amount.checked_next_multiple_of(step).unwrap_or(amount))
    }

    /// Returns how many of these fit in `room`.
    #[inline]
    pub fn count_in(self, room: Self) -> u64 {
        room.0.iter().zip(self.0).filter_map(|(room, need)| room.checked_div(need)).min().unwrap_or(0)
    }

    pub fn times(self, count: u64) -> Self {
        Self(self.0.map(|amount| amount.saturating_mul(count)))
    }

    pub fn split(self, parts: u64) -> Self {
        Self(self.0.map(|amount| amount / parts.max(1)))
    }

    #[inline]
    pub fn each_min(self, other: Self) -> Self {
        self.zip(other, u64::min)
    }

    #[inline]
    pub fn each_max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }
}

impl Add for Resources {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Resources {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl AddAssign for Resources {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Resources {
    #[inline]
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
        let [memory_mb, vcores, fpgas] = self.0;
        let plural = |count: u64| if count == 1 { "" } else { "s" };
        match fpgas {
            0 => write!(f, "{memory_mb} MiB and {vcores} vcore{}", plural(vcores)),
            _ => write!(
                f,
                "{memory_mb} MiB, {vcores} vcore{} and {fpgas} FPGA{}",
                plural(vcores),
                plural(fpgas)
            ),
        }
    }
}

/// The smallest and largest container that a cluster grants. Only the nodes limit FPGAs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub minimum: Resources,
    pub maximum: Resources,
    /// Memory is rounded up to a multiple of this. Only Fair has another step than its minimum.
    pub step_mb: u64,
}

impl Limits {
    pub fn between(minimum: Resources, maximum: Resources) -> Self {
        Self { minimum, maximum, step_mb: minimum.memory_mb() }
    }

    /// Applies YARN's rule: min(maximum, roundUp(max(ask, minimum), step)).
    pub fn round(&self, ask: Resources) -> Resources {
        let rounded =
            ask.each_max(self.minimum).rounded_up(Resources::new(self.step_mb, self.minimum.vcores()));
        rounded.each_min(self.maximum).with_fpgas(ask.fpgas())
    }

    pub fn allows(&self, size: Resources) -> bool {
        size.with_fpgas(0).fits_in(self.maximum)
    }
}

impl Default for Limits {
    /// Returns Hadoop's default limits.
    fn default() -> Self {
        Self::between(Resources::new(1024, 1), Resources::new(8192, 4))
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
