//! The simple sizing rules that yarnwise is measured against. For a fair comparison, they recognise the
//! same recurring jobs, see the same outcomes and round sizes in the same way.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use yarnwise_domain::{ContainerGroup, Outcome, Status, digest};
use yarnwise_features::NormalisedJob;
use yarnwise_sizing::{SiteLimits, Sizing};

use super::{attempts, need_mb};

const MARGIN: f64 = 1.15;
pub(crate) const VPA_PERCENTILE: f64 = 0.9;
const KEPT_PEAKS: usize = 1000;

/// A way of sizing containers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The job's own request, doubled after a kill.
    Requested,
    /// The rule of the Kubernetes Vertical Pod Autoscaler: the 90th percentile of past peaks plus 15%.
    /// After a kill it adds 20% or 100 MiB, whichever is more.
    Vpa,
    /// The highest past peak plus 15%, raised after a kill as under `Vpa`.
    MaximumPlus15,
    Yarnwise,
    /// The stage's true need, known in advance.
    Oracle,
}

impl Method {
    /// `method as usize` is an index into this list.
    pub const ALL: [Self; 5] =
        [Self::Requested, Self::Vpa, Self::MaximumPlus15, Self::Yarnwise, Self::Oracle];

    pub fn name(self) -> &'static str {
        ["requested", "vpa", "max+15%", "yarnwise", "oracle"][self as usize]
    }
}

pub(crate) struct Baselines {
    sizing: Sizing,
    peaks: FxHashMap<u64, PeakWindow>,
}

/// A sliding window of one recurring stage's latest memory peaks.
#[derive(Default)]
struct PeakWindow {
    by_age: VecDeque<f32>,
    sorted: Vec<f32>,
}

impl Baselines {
    pub fn new(sizing: Sizing) -> Self {
        Self { sizing, peaks: FxHashMap::default() }
    }

    pub fn record(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        if outcome.status != Status::Succeeded {
            return;
        }
        for (stage, result) in outcome.stages.iter().enumerate() {
            let Some(peak) = result.peak_memory_mb.filter(|&peak| peak > 0.0).map(|peak| peak as f32) else {
                continue;
            };
            let PeakWindow { by_age, sorted } = self.peaks.entry(stage_key(job, stage)).or_default();
            if by_age.len() == KEPT_PEAKS
                && let Some(oldest) = by_age.pop_front()
            {
                sorted.remove(sorted.partition_point(|&known| known < oldest));
            }
            by_age.push_back(peak);
            sorted.insert(sorted.partition_point(|&known| known < peak), peak);
        }
    }

    /// Returns `None` until the stage has shown a peak.
    pub fn percentile_with_margin(&self, job: &NormalisedJob, stage: usize, share: f64) -> Option<f64> {
        let peaks = &self.peaks.get(&stage_key(job, stage))?.sorted;
        Some(MARGIN * f64::from(peaks[((share * peaks.len() as f64) as usize).min(peaks.len() - 1)]))
    }

    /// Returns the sizes that the method would try in turn, or nothing if it has no size to offer.
    pub fn attempts(&self, method: Method, job: &NormalisedJob, stage: usize, outcome: &Outcome) -> Vec<u32> {
        let limits = self.sizing.limits(job.submission, stage);
        let need_mb = need_mb(&limits, job.submission, outcome, stage);
        // Only the user's maximum caps a size, as it does for yarnwise.
        let granted = |size: f64| SiteLimits { maximum_mb: self.sizing.maximum_mb, ..limits }.granted(size);
        let requested = job.submission.stages[stage].containers.memory_mb.filter(|&mb| mb > 0);
        let unlearned_mb = f64::from(requested.unwrap_or(ContainerGroup::DEFAULT_MEMORY_MB));
        let percentile_with_margin =
            |share| self.percentile_with_margin(job, stage, share).unwrap_or(unlearned_mb);
        let first = match method {
            Method::Requested => requested.map(f64::from),
            Method::Vpa => Some(percentile_with_margin(VPA_PERCENTILE)),
            Method::MaximumPlus15 => Some(percentile_with_margin(1.0)),
            Method::Oracle => need_mb,
            Method::Yarnwise => None,
        };
        let next = |killed_mb: u32| match method {
            Method::Requested => granted(2.0 * f64::from(killed_mb)),
            _ => granted(size_after_kill(killed_mb)),
        };
        first.map(|size| attempts(granted(size), need_mb, next)).unwrap_or_default()
    }
}

fn size_after_kill(killed_mb: u32) -> f64 {
    (1.2 * f64::from(killed_mb)).max(f64::from(killed_mb) + 100.0)
}

/// Jobs without a name are grouped by their user and their request.
fn stage_key(job: &NormalisedJob, stage: usize) -> u64 {
    let request = &job.submission.stages[stage];
    let unnamed_mb = if job.signature.is_some() { 0 } else { request.containers.memory_mb.unwrap_or(0) };
    digest([
        job.submission.user.as_bytes(),
        job.template.as_bytes(),
        request.name.as_bytes(),
        &unnamed_mb.to_le_bytes(),
    ])
}
