//! The limits that a cluster puts on a container, each of which may be unknown.

use crate::bounds::{self, Invalid};
use crate::{Limits, MAX_MEMORY_MB};

const MAX_VIRTUAL_RATIO: f64 = 1e6;

/// A cluster's limits, as far as a job's logs, its client's files or a ResourceManager tell them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Site {
    /// The cluster rounds every container up to a multiple of this.
    pub step_mb: Option<u32>,
    pub maximum_mb: Option<u32>,
    pub maximum_vcores: Option<u32>,
    /// The virtual memory that a container may map for each MiB, where NodeManagers kill for more.
    pub virtual_ratio: Option<f64>,
}

impl Site {
    /// Fills this site's gaps from the other.
    pub fn or(self, other: Self) -> Self {
        Self {
            step_mb: self.step_mb.or(other.step_mb),
            maximum_mb: self.maximum_mb.or(other.maximum_mb),
            maximum_vcores: self.maximum_vcores.or(other.maximum_vcores),
            virtual_ratio: self.virtual_ratio.or(other.virtual_ratio),
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::memory("site_step_mb", self.step_mb)?;
        bounds::memory("site_maximum_mb", self.maximum_mb)?;
        bounds::number("site_maximum_vcores", self.maximum_vcores, bounds::MAX_VCORES)?;
        bounds::number("site_virtual_ratio", self.virtual_ratio, MAX_VIRTUAL_RATIO)?;
        let has_zero = [self.step_mb, self.maximum_mb, self.maximum_vcores].contains(&Some(0));
        if has_zero || self.virtual_ratio.is_some_and(|ratio| ratio < 1.0) {
            return Err(Invalid::new("a limit of the site", "is below 1; leave it out if it is unknown"));
        }
        Ok(())
    }
}

impl From<Limits> for Site {
    fn from(Limits { step_mb, maximum, .. }: Limits) -> Self {
        let bounded = |amount: u64, most: u32| Some(amount.clamp(1, most.into()) as u32);
        Self {
            step_mb: bounded(step_mb, MAX_MEMORY_MB),
            maximum_mb: bounded(maximum.memory_mb(), MAX_MEMORY_MB),
            maximum_vcores: bounded(maximum.vcores(), bounds::MAX_VCORES as u32),
            virtual_ratio: None,
        }
    }
}
