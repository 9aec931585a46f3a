use serde::{Deserialize, Serialize};
use yarnwise_domain::{Outcome, Status, Submission};
use yarnwise_features::{Described, Profile};

use crate::Model;

pub const UNKNOWN_TYPE: &str = "unknown";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobTypes {
    /// The classifier's classes: the names of clusters, and users' own labels.
    pub types: Vec<JobType>,
    pub centres: Vec<Centre>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobType {
    pub name: String,
    /// Of the jobs that the model was fitted on.
    pub share_of_jobs: f32,
    /// The median of each part.
    pub profile: Profile,
}

/// A cluster of profiles. Several may have one name, and so be one type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Centre {
    pub name: String,
    pub coordinates: [Option<f32>; 4],
}

/// What a finished job shows of its type, in a form that outlasts any one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Evidence {
    Label(String),
    Profile(Profile),
}

impl Evidence {
    pub(crate) fn of(submission: &Submission, outcome: &Outcome) -> Option<Self> {
        if !outcome.label.is_empty() {
            return Some(Self::Label(outcome.label.clone()));
        }
        (outcome.status == Status::Succeeded).then(|| Self::Profile(Profile::of(submission, outcome)))
    }
}

impl JobTypes {
    /// The type of a finished job: its label, or else the cluster nearest to its profile.
    pub fn of_finished(&self, submission: &Submission, outcome: &Outcome) -> Option<String> {
        self.of_evidence(&Evidence::of(submission, outcome)?)
    }

    pub(crate) fn of_evidence(&self, evidence: &Evidence) -> Option<String> {
        match evidence {
            Evidence::Label(label) => Some(label.clone()),
            Evidence::Profile(profile) => self.of_profile(profile),
        }
    }

    /// With no clusters to go by, the profile names itself.
    pub fn of_profile(&self, profile: &Profile) -> Option<String> {
        let point = profile.coordinates();
        let distances = self.centres.iter().filter_map(|centre| {
            let gaps =
                point.iter().zip(centre.coordinates).filter_map(|(own, centre)| Some((*own)? - centre?));
            Some((gaps.map(|gap| gap * gap).reduce(|a, b| a + b)?, centre))
        });
        let nearest = distances.min_by(|a, b| a.0.total_cmp(&b.0));
        nearest.map(|(_, centre)| centre.name.clone()).or_else(|| profile.name())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TypeGuess {
    pub name: String,
    /// The share of votes, from 0 to 1.
    pub confidence: f32,
    pub basis: TypeBasis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeBasis {
    EarlierRuns { runs: usize },
    Classifier,
    Nothing,
}

impl TypeGuess {
    pub(crate) fn unknown() -> Self {
        Self { name: UNKNOWN_TYPE.to_owned(), confidence: 0.0, basis: TypeBasis::Nothing }
    }
}

impl Model {
    pub fn classify(&self, job: &Described) -> Option<TypeGuess> {
        let (class, confidence) =
            self.classifier.as_ref()?.predict(&job.job_vector(), self.types.types.len())?;
        Some(TypeGuess {
            name: self.types.types[class].name.clone(),
            confidence,
            basis: TypeBasis::Classifier,
        })
    }
}
