//! A part of a cluster, as a fraction of its memory and one of its vcores.

use crate::Resources;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Share {
    pub memory: f64,
    pub vcores: f64,
}

impl Share {
    pub const ALL: Self = Self::even(1.0);

    pub const fn even(fraction: f64) -> Self {
        Self { memory: fraction, vcores: fraction }
    }

    pub fn least(self) -> f64 {
        self.memory.min(self.vcores)
    }

    pub fn times(self, factor: f64) -> Self {
        Self { memory: self.memory * factor, vcores: self.vcores * factor }
    }

    pub fn each_min(self, other: Self) -> Self {
        Self { memory: self.memory.min(other.memory), vcores: self.vcores.min(other.vcores) }
    }

    /// Returns this part of `whole`, rounded down. The margin keeps a third of three from being nothing.
    pub fn of(self, whole: Resources) -> Resources {
        let part = |fraction: f64, amount: u64| (fraction * amount as f64 + 1e-6) as u64;
        Resources::new(part(self.memory, whole.memory_mb()), part(self.vcores, whole.vcores()))
    }
}
