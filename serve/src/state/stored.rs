//! The serde layout of the state file's snapshot and entries. This is version 2. [`read_snapshot`]
//! migrates version 1, whose entries differ only by fields that have defaults.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yarnwise_cache::Bounded;
use yarnwise_domain::{Status, Timestamp};
use yarnwise_scheduler::{Feedback, Learned, LearnedV1};
use yarnwise_storage::job::{StatusRecord, TimestampRecord};
use yarnwise_storage::{RecordError, read_record, stored_as};

use super::advice_cache::AdvisedSizes;
use super::models::{ModelInfo, Models};
use super::report::{JournalEntry, Report, ReportOrigin};
use super::savings::{
    DecayedRatio, MAX_JOBS, MAX_QUEUES, MAX_ROW_BYTES, RecentRates, SavingsRow, SavingsStats, SavingsTotals,
};
use super::seen::DedupIndex;
use super::timeline::{DaySaving, RunSummary, Timeline};

/// The whole state. It is generic so that it can borrow its large parts for writing, and own them for
/// reading.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot<L = Learned, S = DedupIndex, T = SavingsStats> {
    pub learned: L,
    pub seen: S,
    #[serde(rename = "tally")]
    pub savings: T,
    pub models: Models,
    pub is_sizing_off: bool,
}

pub(super) fn read_snapshot(version: u32, record: &[u8]) -> Result<Snapshot, RecordError> {
    match version {
        1 => read_record(record).map(from_version_1),
        _ => read_record(record),
    }
}

fn from_version_1(snapshot: Snapshot<LearnedV1>) -> Snapshot {
    let Snapshot { learned, seen, mut savings, models, is_sizing_off } = snapshot;
    savings.mask_names();
    Snapshot { learned: learned.into(), seen, savings, models, is_sizing_off }
}

stored_as! {
    JournalEntry => JournalEntryRecord,
    Report => ReportRecord,
    ReportOrigin => ReportOriginRecord,
    AdvisedSizes => AdvisedSizesRecord,
    Models => ModelsRecord,
    ModelInfo => ModelInfoRecord,
    SavingsStats => SavingsStatsRecord,
    SavingsRow => SavingsRowRecord,
    SavingsTotals => SavingsTotalsRecord,
    Timeline => TimelineRecord,
    RunSummary => RunSummaryRecord,
    DaySaving => DaySavingRecord,
    RecentRates => RecentRatesRecord,
    DecayedRatio => DecayedRatioRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JournalEntry", rename_all = "snake_case")]
enum JournalEntryRecord {
    Report(Box<Report>),
    Models(Models),
    SizingOff(bool),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Report")]
struct ReportRecord {
    cluster: String,
    source: ReportOrigin,
    #[serde(rename = "lesson")]
    feedback: Feedback,
    #[serde(rename = "foresight")]
    advised: AdvisedSizes,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ReportOrigin", rename_all = "snake_case")]
enum ReportOriginRecord {
    History,
    ResourceManager,
    Simulation,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "AdvisedSizes")]
struct AdvisedSizesRecord {
    advised_mb: Vec<Option<u32>>,
    step_mb: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Models")]
struct ModelsRecord(Vec<Option<ModelInfo>>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ModelInfo")]
struct ModelInfoRecord {
    id: String,
    training_jobs: u64,
    #[serde(with = "TimestampRecord")]
    last_submission: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SavingsStats")]
struct SavingsStatsRecord {
    jobs: u64,
    cluster: SavingsRow,
    queues: Bounded<SavingsRow, MAX_QUEUES, MAX_ROW_BYTES>,
    signatures: Bounded<SavingsRow, MAX_JOBS, MAX_ROW_BYTES>,
    recent: [RecentRates; 2],
    drift: [DecayedRatio; 2],
    error: [DecayedRatio; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SavingsRow")]
struct SavingsRowRecord {
    queue: String,
    user: String,
    name: String,
    runs: u64,
    accounts: [SavingsTotals; 2],
    #[serde(default)]
    timeline: Timeline,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Timeline")]
struct TimelineRecord {
    runs: Vec<RunSummary>,
    days: Vec<DaySaving>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunSummary")]
struct RunSummaryRecord {
    job_id: String,
    #[serde(with = "TimestampRecord")]
    submit_time: Timestamp,
    #[serde(with = "StatusRecord")]
    status: Status,
    stage: String,
    requested_mb: Option<u32>,
    advised_mb: Option<u32>,
    is_live: bool,
    peak_mb: Option<u32>,
    killed_at_mb: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DaySaving")]
struct DaySavingRecord {
    day: i64,
    saved: [f64; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SavingsTotals")]
struct SavingsTotalsRecord {
    stages: u64,
    kills: u64,
    kills_as_requested: u64,
    requested: f64,
    advised: f64,
    measured: f64,
    unused: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RecentRates")]
struct RecentRatesRecord {
    kill_rate: DecayedRatio,
    slack: DecayedRatio,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DecayedRatio")]
struct DecayedRatioRecord(f64, f64);

/// Times are in milliseconds.
#[derive(Serialize, Deserialize)]
struct DedupIndexRecord {
    horizon: Option<i64>,
    by_time: Vec<(i64, u64)>,
}

impl Serialize for DedupIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_time = self.by_time.iter().map(|&(time, id)| (time.0, id)).collect();
        DedupIndexRecord { horizon: self.horizon.map(|time| time.0), by_time }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DedupIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let DedupIndexRecord { horizon, by_time } = DedupIndexRecord::deserialize(deserializer)?;
        let by_time: BTreeSet<_> = by_time.into_iter().map(|(time, id)| (Timestamp(time), id)).collect();
        Ok(Self::new(horizon.map(Timestamp), by_time))
    }
}
