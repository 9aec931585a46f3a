//! The storage types of the online statistics, as serde remote definitions.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yarnwise_cache::Bounded;
use yarnwise_domain::{Submission, Timestamp};
use yarnwise_features::{Identities, Profile, Recent};
use yarnwise_sizing::History;
use yarnwise_storage::job::{SubmissionRecord, TimestampRecord, is_default};
use yarnwise_storage::stored_as;

use crate::effects::Effects;
use crate::estimators::{Covariates, Observation};
use crate::job_types::TypeEvidence;
use crate::online_stats::{MAX_POOLS, MAX_SIGNATURE_BYTES, MAX_SIGNATURES, PooledStats};
use crate::recurring::Training;
use crate::series::Series;
use crate::speedup::{FactorErrors, RecentMean, SpeedupRecord};
use crate::stage_record::HealthyRun;
use crate::streak::{Residual, Streak};
use crate::type_jump::TypeJump;
use crate::{KillFloor, OnlineStats, Recurring, StageRecord, StrainFloor, TaskLoad};

stored_as! {
    OnlineStats => OnlineStatsRecord,
    PooledStats => PooledStatsRecord,
    TypeJump => TypeJumpRecord,
    Recurring => RecurringRecord,
    Training => TrainingRecord,
    TypeEvidence => TypeEvidenceRecord,
    StageRecord => StoredStage,
    KillFloor => KillFloorRecord,
    StrainFloor => StrainFloorRecord,
    HealthyRun => HealthyRunRecord,
    Series => SeriesRecord,
    SpeedupRecord => StoredSpeedup,
    RecentMean => RecentMeanRecord,
    FactorErrors => FactorErrorsRecord,
    Streak => StreakRecord,
    Residual => ResidualRecord,
    TaskLoad => TaskLoadRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OnlineStats")]
struct OnlineStatsRecord {
    #[serde(default)]
    identities: Identities,
    recent: Recent,
    recurring: Bounded<Recurring, MAX_SIGNATURES, MAX_SIGNATURE_BYTES>,
    pools: Bounded<PooledStats, MAX_POOLS>,
    typical_cost: (f32, u32),
    has_own_cost: bool,
    origin: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PooledStats")]
struct PooledStatsRecord {
    series: [Series; 3],
    jump: TypeJump,
    #[serde(default, skip_serializing_if = "is_default")]
    speedups: FactorErrors,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TypeJump")]
struct TypeJumpRecord {
    #[serde(with = "TimestampRecord")]
    since: Timestamp,
    witnesses: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Recurring")]
struct RecurringRecord {
    #[serde(with = "SubmissionRecord")]
    latest: Submission,
    runs: u64,
    last_job: u64,
    #[serde(with = "TimestampRecord")]
    last_finish: Timestamp,
    evidence: Vec<TypeEvidence>,
    stages: Box<[StageRecord]>,
    training: Training,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Training")]
struct TrainingRecord {
    origin: u64,
    jobs: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TypeEvidence", rename_all = "snake_case")]
enum TypeEvidenceRecord {
    Label(String),
    Profile(Profile),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StageRecord")]
struct StoredStage {
    name: String,
    series: [Series; 3],
    kill: Option<KillFloor>,
    strain: Option<StrainFloor>,
    comfort: Option<HealthyRun>,
    #[serde(default, skip_serializing_if = "History::is_empty")]
    history: History,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    speedup: Option<Box<SpeedupRecord>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SpeedupRecord")]
struct StoredSpeedup {
    log_work: RecentMean,
    log_held: RecentMean,
    width: RecentMean,
    errors: FactorErrors,
    least_containers: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RecentMean")]
struct RecentMeanRecord {
    runs: f32,
    value: f32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FactorErrors")]
struct FactorErrorsRecord([f32; 12]);

#[derive(Serialize, Deserialize)]
#[serde(remote = "KillFloor")]
struct KillFloorRecord {
    memory_mb: u32,
    load: TaskLoad,
    is_measured: bool,
    healthy_runs_since: u32,
    job: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StrainFloor")]
struct StrainFloorRecord {
    comfortable_mb: u32,
    runs_left: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HealthyRun")]
struct HealthyRunRecord {
    memory_mb: u32,
    gc_share: Option<f32>,
    spill_ratio: Option<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Series")]
struct SeriesRecord {
    runs: Vec<Observation>,
    /// The losses are those of the estimators nearest, local curve, curve, recent, all, request and trees.
    losses: [f32; 7],
    streak: Streak,
    #[serde(default, skip_serializing_if = "Effects::is_empty")]
    effects: Effects,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Streak")]
struct StreakRecord(Vec<Residual>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Residual")]
struct ResidualRecord {
    over_median: f32,
    over_edge: f32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TaskLoad")]
struct TaskLoadRecord(f32);

/// The logarithms of the value, the load, the request and the regressor's guess.
type ObservationRecord = (f32, TaskLoad, Option<f32>, Option<f32>);

impl Serialize for Observation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { value, situation: Covariates { load, requested, trees } } = *self;
        ObservationRecord::serialize(&(value, load, requested, trees), serializer)
    }
}

impl<'de> Deserialize<'de> for Observation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (value, load, requested, trees) = ObservationRecord::deserialize(deserializer)?;
        Ok(Self { value, situation: Covariates { load, requested, trees } })
    }
}
