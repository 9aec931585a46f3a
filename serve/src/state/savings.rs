//! Accounts of the memory that advice saved and the kills that it cost, by cluster, queue and job. Each
//! outcome is compared with the size that was advised for it, whether live or in shadow.

use serde::Serialize;
use yarnwise_cache::{Bounded, CacheValue};
use yarnwise_domain::{MB_SECONDS_PER_GB_HOUR, Status, Timestamp, digest, job_serial, queue_name};
use yarnwise_features::Signature;
use yarnwise_model::v1;
use yarnwise_scheduler::Review;

use super::advice_cache::AdvisedSizes;
use super::timeline::{RunSummary, Timeline};

pub(super) const MAX_QUEUES: usize = 1000;
pub(super) const MAX_JOBS: usize = 10_000;
/// This leaves each job room for its name and its timeline.
pub(super) const MAX_ROW_BYTES: usize = 64 << 20;
/// The decay factor for each stage, so that recent figures cover about the last thousand stages.
const DECAY: f64 = 0.999;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Cluster,
    Queue,
    Job,
}

/// One row of the savings report. `Saving` in `yarnwise.proto` describes its fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Saving {
    pub is_live: bool,
    pub queue: String,
    pub signature: String,
    pub user: String,
    pub name: String,
    pub stages: u64,
    pub kills: u64,
    pub kills_as_requested: u64,
    pub requested_gb_hours: f64,
    pub advised_gb_hours: f64,
    pub slack: Option<f64>,
}

impl Saving {
    pub fn saved_gb_hours(&self) -> f64 {
        self.requested_gb_hours - self.advised_gb_hours
    }

    pub fn saved_share(&self) -> Option<f64> {
        (self.requested_gb_hours > 0.0).then(|| self.saved_gb_hours() / self.requested_gb_hours)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SavingsStats {
    pub jobs: u64,
    pub(super) cluster: SavingsRow,
    pub(super) queues: Bounded<SavingsRow, MAX_QUEUES, MAX_ROW_BYTES>,
    pub(super) signatures: Bounded<SavingsRow, MAX_JOBS, MAX_ROW_BYTES>,
    /// The recent rates in shadow mode (index 0) and live (index 1).
    pub recent: [RecentRates; 2],
    /// The recent mean of ln(actual / median forecast), for peak memory (index 0) and task time (index 1).
    pub drift: [DecayedRatio; 2],
    /// The recent mean of the absolute value of the same logarithm.
    pub error: [DecayedRatio; 2],
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct RecentRates {
    pub kill_rate: DecayedRatio,
    pub slack: DecayedRatio,
}

/// A ratio of two exponentially decayed sums: the numerator, and then the denominator.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct DecayedRatio(pub(super) f64, pub(super) f64);

impl DecayedRatio {
    fn add(&mut self, part: f64, whole: f64) {
        self.0 = self.0 * DECAY + part;
        self.1 = self.1 * DECAY + whole;
    }

    pub fn value(self) -> Option<f64> {
        (self.1 > 0.0).then(|| self.0 / self.1)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct SavingsRow {
    pub(super) queue: String,
    pub(super) user: String,
    pub(super) name: String,
    pub(super) runs: u64,
    /// The totals in shadow mode (index 0) and live (index 1).
    pub(super) accounts: [SavingsTotals; 2],
    pub(super) timeline: Timeline,
}

impl CacheValue for SavingsRow {
    fn heap_bytes(&self) -> usize {
        self.queue.len() + self.user.len() + self.name.len() + self.timeline.heap_bytes()
    }

    fn is_proven(&self) -> bool {
        self.runs > 1 || self.timeline.runs.len() > 1
    }
}

/// Sums over stages. Memory is in MiB-seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct SavingsTotals {
    pub(super) stages: u64,
    pub(super) kills: u64,
    pub(super) kills_as_requested: u64,
    pub(super) requested: f64,
    pub(super) advised: f64,
    /// The advised memory of the stages whose peak is known and fitted in it.
    pub(super) measured: f64,
    /// The part of `measured` that lay above the peak.
    pub(super) unused: f64,
}

impl SavingsTotals {
    /// Returns one stage's totals, or `None` if its outcome does not show whether the advised size was
    /// enough.
    fn of(review: &Review, stage: usize, advised_mb: u32, step_mb: u32) -> Option<Self> {
        let granted = |size: u32| size.next_multiple_of(step_mb.max(1));
        let advised_mb = granted(advised_mb);
        let (request, result) = (&review.job.submission.stages[stage], &review.outcome.stages[stage]);
        let has_succeeded = review.outcome.status == Status::Succeeded;
        let peak = result.peak_memory_mb.filter(|_| has_succeeded);
        let killed_at = review.outcome.killed_at_mb(review.job.submission, stage);
        let is_too_small = |size: u32| killed_at.map(granted) >= Some(size) || peak > Some(size.into());
        let has_held = has_succeeded && result.advised_mb.is_some();
        if !(is_too_small(advised_mb) || peak.is_some() || has_held) {
            return None;
        }
        let advised = f64::from(advised_mb);
        let seconds = f64::from(request.tasks) * result.task_seconds.unwrap_or(0.0);
        let mut account = Self { stages: 1, kills: is_too_small(advised_mb).into(), ..Self::default() };
        if let Some(requested_mb) = request.containers.memory_mb.map(granted) {
            // A kill is charged at its worst: every task dies at its very end, and runs again.
            let cost = |size: u32| {
                let retry = f64::from(requested_mb.max(size)).max(peak.unwrap_or(0.0));
                seconds * (f64::from(size) + if is_too_small(size) { retry } else { 0.0 })
            };
            account.requested = cost(requested_mb);
            account.advised = cost(advised_mb);
            account.kills_as_requested = is_too_small(requested_mb).into();
        }
        if let Some(peak) = peak.filter(|&peak| peak <= advised) {
            // A stage of unknown length still has slack.
            let weight = seconds.max(1.0);
            account.measured = advised * weight;
            account.unused = (advised - peak) * weight;
        }
        Some(account)
    }

    fn add(&mut self, other: &Self) {
        self.stages += other.stages;
        self.kills += other.kills;
        self.kills_as_requested += other.kills_as_requested;
        self.requested += other.requested;
        self.advised += other.advised;
        self.measured += other.measured;
        self.unused += other.unused;
    }
}

/// Returns the size that a stage ran in, or else the one that was advised at its submission, or else today's.
fn advised_mb(review: &Review, advised_sizes: &AdvisedSizes, stage: usize) -> Option<u32> {
    let at_submission = advised_sizes.advised_mb.get(stage).copied().flatten();
    let now = review.advice(stage).map(|advice| advice.memory_mb);
    review.outcome.stages[stage].advised_mb.or(at_submission).or(now)
}

impl SavingsStats {
    pub(super) fn add_finished_run(&mut self, review: &Review, advised_sizes: &AdvisedSizes) {
        let run = RunSummary::finished(review.job.submission, review.outcome, |stage| {
            advised_mb(review, advised_sizes, stage)
        });
        self.add_run(review.job.signature, run);
    }

    pub(super) fn add_run(&mut self, job: Option<Signature>, run: RunSummary) {
        if let Some(signature) = job {
            self.signatures.change(signature.0).timeline.add_run(run);
        }
    }

    /// Returns the timeline of one queue, or else of the whole cluster.
    pub fn timeline(&self, queue: Option<&str>) -> Option<&Timeline> {
        let row = queue.map_or(Some(&self.cluster), |queue| self.queues.get(digest([queue_name(queue)])));
        row.map(|row| &row.timeline)
    }

    pub fn has_run(&self, job: Signature, job_id: &str) -> bool {
        let runs = self.signatures.get(job.0).map_or(&[][..], |row| &row.timeline.runs);
        !job_id.is_empty() && runs.iter().any(|run| job_serial(&run.job_id) == job_serial(job_id))
    }

    /// Returns one job's savings in each mode, and its timeline.
    pub fn of_job(&self, job: Signature) -> Option<(Vec<Saving>, Timeline)> {
        self.signatures.get(job.0).map(|row| (row.savings(Some(job.0)).collect(), row.timeline.clone()))
    }

    pub(super) fn add(&mut self, review: &Review, advised_sizes: &AdvisedSizes) {
        let mut accounts = [SavingsTotals::default(); 2];
        for (stage, result) in review.outcome.stages.iter().enumerate() {
            let advised_mb = advised_mb(review, advised_sizes, stage);
            if let Some(account) =
                advised_mb.and_then(|size| SavingsTotals::of(review, stage, size, advised_sizes.step_mb))
            {
                let mode = usize::from(result.advised_mb.is_some());
                accounts[mode].add(&account);
                self.recent[mode].kill_rate.add(account.kills as f64, 1.0);
                self.recent[mode].slack.add(account.unused, account.measured);
            }
            self.add_errors(review, stage);
        }
        if accounts.iter().all(|account| account.stages == 0) {
            return;
        }
        let job = &review.job;
        let queue = queue_name(&job.submission.queue);
        let time = job.submission.submit_time;
        self.cluster.add(&accounts, time, ["", "", ""]);
        self.queues.change(digest([queue])).add(&accounts, time, [queue, "", ""]);
        if let Some(signature) = job.signature {
            self.signatures.change(signature.0).add(
                &accounts,
                time,
                [queue, &job.submission.user, &job.template],
            );
        }
    }

    fn add_errors(&mut self, review: &Review, stage: usize) {
        let advice = review.advice(stage).filter(|_| review.outcome.status == Status::Succeeded);
        let Some([memory, _, seconds]) = advice.map(|advice| advice.ranges) else { return };
        let result = &review.outcome.stages[stage];
        let pairs = [memory.zip(result.peak_memory_mb), seconds.zip(result.task_seconds)];
        for (at, pair) in pairs.iter().enumerate() {
            let error = pair.map(|(forecast, actual)| (actual / forecast.median()).ln());
            if let Some(error) = error.filter(|error| error.is_finite()) {
                self.drift[at].add(error, 1.0);
                self.error[at].add(error.abs(), 1.0);
            }
        }
    }

    /// Masks the job names again, because version 1 masked them less thoroughly.
    pub(super) fn mask_names(&mut self) {
        self.signatures.amend_all(|_, row| row.name = v1::masked_anew(&row.name));
    }

    /// Returns the savings of each group, largest first.
    pub fn grouped(&self, grouping: Grouping) -> Vec<Saving> {
        let mut savings: Vec<Saving> = match grouping {
            Grouping::Cluster => self.cluster.savings(None).collect(),
            Grouping::Queue => self.queues.iter().flat_map(|(_, row)| row.savings(None)).collect(),
            Grouping::Job => self.signatures.iter().flat_map(|(key, row)| row.savings(Some(key))).collect(),
        };
        savings.sort_by(|a, b| b.saved_gb_hours().total_cmp(&a.saved_gb_hours()));
        savings
    }
}

impl SavingsRow {
    fn add(&mut self, accounts: &[SavingsTotals; 2], time: Timestamp, names: [&str; 3]) {
        self.timeline.add_saving(time, accounts.map(|account| account.requested - account.advised));
        [self.queue, self.user, self.name] = names.map(str::to_owned);
        self.runs += 1;
        for (own, more) in self.accounts.iter_mut().zip(accounts) {
            own.add(more);
        }
    }

    fn savings(&self, signature: Option<u64>) -> impl Iterator<Item = Saving> {
        let used = [false, true].into_iter().zip(&self.accounts).filter(|(_, account)| account.stages > 0);
        used.map(move |(is_live, account)| Saving {
            is_live,
            queue: self.queue.clone(),
            signature: signature.map(|key| Signature(key).to_string()).unwrap_or_default(),
            user: self.user.clone(),
            name: self.name.clone(),
            stages: account.stages,
            kills: account.kills,
            kills_as_requested: account.kills_as_requested,
            requested_gb_hours: account.requested / MB_SECONDS_PER_GB_HOUR,
            advised_gb_hours: account.advised / MB_SECONDS_PER_GB_HOUR,
            slack: DecayedRatio(account.unused, account.measured).value(),
        })
    }
}
