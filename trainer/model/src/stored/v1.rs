//! Version 1 of the stored model, and its migration. Only the records that have since changed are here.
//!
//! It had no feature schema and no history of a JVM's runs, and its masking let some secrets through.

use std::collections::BTreeMap;

use serde::Deserialize;
use yarnwise_cache::Bounded;
use yarnwise_domain::{Submission, Timestamp};
use yarnwise_features::{Identities, NormalisedJob, Recent};
use yarnwise_sizing::History;
use yarnwise_storage::job::{SubmissionRecord, TimestampRecord};
use yarnwise_text::template;

use super::schema::FeatureSchema;
use crate::inferred_history::Overhead;
use crate::job_types::TypeEvidence;
use crate::online_stats::{MAX_POOLS, PooledStats};
use crate::recurring::Training;
use crate::series::Series;
use crate::stage_record::HealthyRun;
use crate::{Booster, Classifier, JobTypes, KillFloor, StrainFloor, Summary};

const WORD_BUCKETS: usize = 32;
const JOB_FEATURES: [&str; 13] = [
    "input size",
    "input per task",
    "first stage's tasks",
    "last stage's share of tasks",
    "stages",
    "requested memory",
    "last stage's requested memory",
    "requested vcores",
    "requested time",
    "user",
    "queue",
    "name",
    "name's first word",
];
const STAGE_FEATURES: [&str; 34] = [
    "input size",
    "input per task",
    "tasks",
    "first stage's tasks",
    "stage's position",
    "stages",
    "requested memory",
    "requested vcores",
    "requested time",
    "user",
    "queue",
    "name",
    "name's first word",
    "job's last run",
    "job's last run but one",
    "job's recent median",
    "job's recent maximum",
    "job's recent minimum",
    "job's recent use of its request",
    "time since job's last run",
    "like request's last run",
    "like request's last run but one",
    "like request's recent median",
    "like request's recent maximum",
    "like request's recent minimum",
    "like request's recent use of its request",
    "time since like request's last run",
    "user's last run",
    "user's last run but one",
    "user's recent median",
    "user's recent maximum",
    "user's recent minimum",
    "user's recent use of requests",
    "time since user's last run",
];

/// Masks again a name that version 1 masked. A quote that is left after a mask shows that the quotes
/// were paired wrongly and literals were kept, so all that follows the first mask is dropped.
pub fn masked_anew(name: &str) -> String {
    match name.split_once('#') {
        Some((start, rest)) if has_closing_quote(rest) => template(&format!("{start}#")),
        _ => template(name),
    }
}

fn has_closing_quote(text: &str) -> bool {
    text.match_indices(['\'', '"']).any(|(at, _)| text[..at].ends_with(char::is_alphanumeric))
}

#[derive(Deserialize)]
pub(crate) struct ModelFile {
    summary: Summary,
    model: Model,
    #[serde(rename = "experience")]
    online_stats: OnlineStats,
}

impl From<ModelFile> for crate::ModelFile {
    fn from(ModelFile { summary, model, online_stats }: ModelFile) -> Self {
        Self { summary, model: model.into(), online_stats: online_stats.into() }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "ModelRecord")]
pub struct Model(crate::Model);

#[derive(Deserialize)]
struct ModelRecord {
    types: JobTypes,
    classifier: Option<Classifier>,
    regressors: [Option<Booster>; 3],
}

impl TryFrom<ModelRecord> for Model {
    type Error = String;

    fn try_from(ModelRecord { types, classifier, regressors }: ModelRecord) -> Result<Self, String> {
        let buckets = (0..WORD_BUCKETS).map(|bucket| format!("words of the name {bucket}/{WORD_BUCKETS}"));
        let schema = FeatureSchema {
            job: JOB_FEATURES.map(str::to_owned).into_iter().chain(buckets).collect(),
            stage: STAGE_FEATURES.map(str::to_owned).into(),
        };
        schema.align(crate::Model { types, classifier, regressors, ..crate::Model::default() }).map(Self)
    }
}

impl From<Model> for crate::Model {
    fn from(Model(model): Model) -> Self {
        model
    }
}

#[derive(Deserialize)]
pub struct OnlineStats {
    recent: Recent,
    recurring: Vec<(u64, bool, Recurring)>,
    pools: Bounded<PooledStats, MAX_POOLS>,
    typical_cost: (f32, u32),
    has_own_cost: bool,
    origin: u64,
}

impl From<OnlineStats> for crate::OnlineStats {
    fn from(
        OnlineStats { recent, recurring, pools, typical_cost, has_own_cost, origin }: OnlineStats,
    ) -> Self {
        let migrated = |(key, is_inherited, job): (u64, bool, Recurring)| {
            (key, is_inherited, crate::Recurring::from(job))
        };
        let mut rows: Vec<_> = recurring.into_iter().map(migrated).collect();
        // A name that is masked further has a new signature, under which its next run will look for it.
        // Records that would share one signature keep their old keys, so that job starts anew.
        let signature =
            |job: &crate::Recurring| NormalisedJob::new(&job.latest).signature.map(|signature| signature.0);
        let new_keys: Vec<u64> = rows.iter().map(|(key, _, job)| signature(job).unwrap_or(*key)).collect();
        let mut claims = BTreeMap::<u64, usize>::new();
        for &key in &new_keys {
            *claims.entry(key).or_default() += 1;
        }
        for (row, new_key) in rows.iter_mut().zip(new_keys).filter(|(_, new_key)| claims[new_key] == 1) {
            row.0 = new_key;
        }
        Self {
            identities: Identities::default(),
            recent,
            recurring: rows.into_iter().collect(),
            pools,
            typical_cost,
            has_own_cost,
            origin,
        }
    }
}

#[derive(Deserialize)]
struct Recurring {
    #[serde(with = "SubmissionRecord")]
    latest: Submission,
    runs: u64,
    last_job: u64,
    #[serde(with = "TimestampRecord")]
    last_finish: Timestamp,
    evidence: Vec<TypeEvidence>,
    stages: Vec<StageRecord>,
    training: Training,
}

impl From<Recurring> for crate::Recurring {
    fn from(job: Recurring) -> Self {
        let Recurring { mut latest, runs, last_job, last_finish, evidence, stages, training } = job;
        latest.name = masked_anew(&latest.name);
        let stages = stages.into_iter().map(|stage| {
            let StageRecord { name, series, kill, strain, comfort, overhead } = stage;
            let mut record = crate::StageRecord {
                name,
                series,
                kill,
                strain,
                comfort,
                history: History::default(),
                speedup: None,
            };
            if let Some(stage) = latest.stages.iter().position(|request| request.name == record.name) {
                let overhead = overhead.map(|StoredOverhead(overhead)| overhead);
                record.history = record.inferred_history(&latest, stage, (runs, last_finish), overhead);
            }
            record
        });
        Self { stages: stages.collect(), latest, runs, last_job, last_finish, evidence, training }
    }
}

#[derive(Deserialize)]
struct StageRecord {
    name: String,
    series: [Series; 3],
    kill: Option<KillFloor>,
    strain: Option<StrainFloor>,
    comfort: Option<HealthyRun>,
    overhead: Option<StoredOverhead>,
}

#[derive(Deserialize)]
#[serde(remote = "Overhead")]
struct OverheadRecord {
    mb: f64,
    measured_runs: u32,
}

#[derive(Deserialize)]
struct StoredOverhead(#[serde(with = "OverheadRecord")] Overhead);
