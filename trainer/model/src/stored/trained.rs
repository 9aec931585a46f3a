//! The storage types of what training fits: job types, trees and the summary.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yarnwise_domain::{Timestamp, Zone};
use yarnwise_features::{OwnColumns, Profile};
use yarnwise_storage::job::TimestampRecord;
use yarnwise_storage::stored_as;

use super::schema::FeatureSchema;
use crate::{
    Accuracy, Booster, Centre, Classifier, Forest, JobType, JobTypes, Model, ModelFile, Node, OnlineStats,
    Summary, TargetAccuracy, Tree,
};

stored_as! {
    ModelFile => ModelFileRecord,
    Summary => SummaryRecord,
    Accuracy => AccuracyRecord,
    TargetAccuracy => TargetAccuracyRecord,
    JobTypes => JobTypesRecord,
    JobType => JobTypeRecord,
    Centre => CentreRecord,
    Classifier => ClassifierRecord,
    Forest => ForestRecord,
    Booster => BoosterRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ModelFile")]
struct ModelFileRecord {
    summary: Summary,
    model: Model,
    #[serde(rename = "experience")]
    online_stats: OnlineStats,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
struct SummaryRecord {
    jobs: usize,
    stages: usize,
    #[serde(with = "TimestampRecord")]
    first_submission: Timestamp,
    #[serde(with = "TimestampRecord")]
    last_submission: Timestamp,
    seed: u64,
    measured_stages: [usize; 3],
    accuracy: Accuracy,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Accuracy")]
struct AccuracyRecord {
    jobs: usize,
    job_type: Option<f64>,
    classifier: Option<f64>,
    commonest_type: Option<f64>,
    targets: [TargetAccuracy; 3],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TargetAccuracy")]
struct TargetAccuracyRecord {
    stages: usize,
    error: Option<f64>,
    request_error: Option<f64>,
}

/// The record is generic so that it can borrow its parts for writing, and own them for reading.
#[derive(Serialize, Deserialize)]
struct ModelRecord<Types, Classifier, Regressors> {
    features: FeatureSchema,
    types: Types,
    classifier: Classifier,
    regressors: Regressors,
    #[serde(default)]
    own_columns: OwnColumns,
    time_zone: Option<String>,
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { types, classifier, regressors, own_columns, zone } = self;
        let (own_columns, time_zone) = (own_columns.clone(), zone.as_ref().map(Zone::name));
        ModelRecord {
            features: FeatureSchema::current(),
            types,
            classifier,
            regressors,
            own_columns,
            time_zone,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ModelRecord { features, types, classifier, regressors, own_columns, time_zone } =
            ModelRecord::deserialize(deserializer)?;
        let known = |name: String| {
            name.parse().map_err(|_| format!("this machine does not know its time zone, {name}"))
        };
        let zone = time_zone.map(known).transpose().map_err(serde::de::Error::custom)?;
        features
            .align(Self { types, classifier, regressors, own_columns, zone })
            .map_err(serde::de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JobTypes")]
struct JobTypesRecord {
    types: Vec<JobType>,
    centres: Vec<Centre>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JobType")]
struct JobTypeRecord {
    name: String,
    share_of_jobs: f32,
    profile: Profile,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Centre")]
struct CentreRecord {
    name: String,
    coordinates: [Option<f32>; 4],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Classifier")]
struct ClassifierRecord {
    forest: Forest,
    clues: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Forest")]
struct ForestRecord {
    trees: Vec<Tree>,
    importance: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Booster")]
struct BoosterRecord {
    base: f32,
    #[serde(default)]
    is_relative: bool,
    trees: Vec<Tree>,
    importance: Vec<f32>,
}

/// The feature, the value, the left and right children, 1 if a missing value goes left, and the share of rows that
/// went left, which version 1 did not have.
#[derive(Serialize, Deserialize)]
struct NodeRecord(u16, f32, u32, u32, u8, #[serde(default = "even_share")] u8);

fn even_share() -> u8 {
    Node::EVEN_SHARE
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = |node: &Node| {
            NodeRecord(
                node.feature,
                node.value,
                node.left,
                node.right,
                node.missing_goes_left.into(),
                node.share_left,
            )
        };
        serializer.collect_seq(self.0.iter().map(record))
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = |NodeRecord(feature, value, left, right, missing, share_left)| Node {
            share_left,
            feature,
            value,
            left,
            right,
            missing_goes_left: missing != 0,
        };
        let nodes: Vec<Node> = Vec::deserialize(deserializer)?.into_iter().map(node).collect();
        Self::try_from(nodes).map_err(serde::de::Error::custom)
    }
}
