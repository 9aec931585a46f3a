//! Lag features: statistics over a sliding window of the latest outcomes of similar jobs.

use yarnwise_cache::{Bounded, CacheValue};
use yarnwise_domain::{Outcome, Status, Timestamp, digest};

use crate::{NormalisedJob, Target};

const KEPT_RUNS: usize = 8;
pub(crate) const MAX_LAG_WINDOWS: usize = 200_000;
pub(crate) const LAG_FEATURES: usize = 9;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recent {
    pub(crate) lags: Bounded<LagWindow, MAX_LAG_WINDOWS>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct LagWindow {
    pub(crate) last_finish: Timestamp,
    /// Each target's runs, newest first, as the logarithms of the value and of its ratio to the request.
    pub(crate) runs: [Vec<(f32, f32)>; 3],
    /// The latest submission among the finished runs, which need not have been the last to finish, and the logarithm
    /// of each target's ratio to its request in that run.
    pub(crate) last_submit: Timestamp,
    pub(crate) last_submitted: [Option<f32>; 3],
}

impl CacheValue for LagWindow {
    fn is_proven(&self) -> bool {
        self.runs.iter().any(|runs| runs.len() > 1)
    }
}

impl Recent {
    pub fn record(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        if outcome.status != Status::Succeeded {
            return;
        }
        for (stage, (request, result)) in job.submission.stages.iter().zip(&outcome.stages).enumerate() {
            for key in window_keys(job, stage).into_iter().flatten() {
                let window = self.lags.change(key);
                window.last_finish = outcome.known_at(job.submission).max(window.last_finish);
                let is_latest = job.submission.submit_time >= window.last_submit;
                window.last_submit = window.last_submit.max(job.submission.submit_time);
                for (target, runs) in Target::ALL.into_iter().zip(&mut window.runs) {
                    let Some(value) = job.observed(target, result) else { continue };
                    runs.truncate(KEPT_RUNS - 1);
                    let share_of_request = value / target.requested(request).unwrap_or(value);
                    runs.insert(0, (value.ln(), share_of_request.ln()));
                    if is_latest {
                        window.last_submitted[target as usize] = Some(share_of_request.ln());
                    }
                }
            }
        }
    }

    /// Merges in the other's windows, as [`Bounded::stepwise_merge`] does.
    pub fn stepwise_merge(&self, other: Self) -> impl FnMut(&mut Self) -> bool + use<> {
        let mut step = self.lags.stepwise_merge(other.lags);
        move |recent| step(&mut recent.lags)
    }

    pub(crate) fn lags(&self, job: &NormalisedJob, stage: usize) -> LagFeatures<'_> {
        LagFeatures {
            windows: window_keys(job, stage).map(|key| self.lags.get(key?)),
            now: job.submission.submit_time,
        }
    }
}

pub(crate) struct LagFeatures<'a> {
    windows: [Option<&'a LagWindow>; 3],
    now: Timestamp,
}

impl LagFeatures<'_> {
    pub fn features(&self, target: Target) -> [[f32; LAG_FEATURES]; 3] {
        let of = |window: Option<&LagWindow>| window?.features(target, self.now);
        self.windows.map(|window| of(window).unwrap_or([f32::NAN; LAG_FEATURES]))
    }
}

impl LagWindow {
    fn features(&self, target: Target, now: Timestamp) -> Option<[f32; LAG_FEATURES]> {
        let runs = &self.runs[target as usize];
        let runs = &runs[..runs.len().min(KEPT_RUNS)];
        let &(last, _) = runs.first()?;
        let sorted = |part: fn(&(f32, f32)) -> f32| {
            let mut values = [f32::INFINITY; KEPT_RUNS];
            for (slot, run) in values.iter_mut().zip(runs) {
                *slot = part(run);
            }
            values.sort_unstable_by(f32::total_cmp);
            values
        };
        let median = |sorted: &[f32]| (sorted[(runs.len() - 1) / 2] + sorted[runs.len() / 2]) / 2.0;
        let values = sorted(|run| run.0);
        let last_submitted = self.last_submitted[target as usize];
        Some([
            last,
            runs.get(1).map_or(f32::NAN, |run| run.0),
            median(&values),
            values[runs.len() - 1],
            values[0],
            median(&sorted(|run| run.1)),
            (now.seconds_since(self.last_finish).max(0.0) as f32).ln_1p(),
            last_submitted
                .map_or(f32::NAN, |_| (now.seconds_since(self.last_submit).max(0.0) as f32).ln_1p()),
            last_submitted.unwrap_or(f32::NAN),
        ])
    }
}

/// Returns the keys of three ever wider sets of earlier stages: the same recurring job, the same
/// request from the same user, and any request from that user.
fn window_keys(job: &NormalisedJob, stage: usize) -> [Option<u64>; 3] {
    let request = &job.submission.stages[stage];
    let (user, name) = (job.submission.user.as_bytes(), request.name.as_bytes());
    let [memory, cores, seconds] =
        Target::ALL.map(|target| target.requested(request).unwrap_or(0.0).to_le_bytes());
    [
        job.signature.map(|signature| digest([b"job", &signature.0.to_le_bytes()[..], name])),
        Some(digest([b"request", user, name, &memory, &cores, &seconds])),
        Some(digest([b"user", user, name])),
    ]
}
