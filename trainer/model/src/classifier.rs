//! Guesses the type of a job that has never run, by the votes of a random forest.

use yarnwise_features::NormalisedJob;

use crate::{Forest, Model, UNKNOWN_TYPE};

#[derive(Debug, Clone, PartialEq)]
pub struct Classifier {
    pub forest: Forest,
    /// The sorted `NormalisedJob::clues` of all the jobs that the forest was fitted on.
    pub clues: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TypeGuess {
    pub name: String,
    /// The confidence ranges from 0 to 1.
    pub confidence: f32,
    pub basis: TypeBasis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeBasis {
    EarlierRuns {
        runs: usize,
    },
    Classifier,
    /// The classifier's votes are little better than chance.
    Undecided,
    /// Nothing in the submission is like any job that the classifier has seen.
    Unfamiliar,
    NoClassifier,
}

impl Model {
    pub fn classify(&self, job: &NormalisedJob) -> TypeGuess {
        let unknown = |basis| TypeGuess { name: UNKNOWN_TYPE.to_owned(), confidence: 0.0, basis };
        let Some(Classifier { forest, clues }) = &self.classifier else {
            return unknown(TypeBasis::NoClassifier);
        };
        // A forest votes as firmly on a job far from all that it knows as on any other.
        if !clues.is_empty() && !job.clues().any(|clue| clues.binary_search(&clue).is_ok()) {
            return unknown(TypeBasis::Unfamiliar);
        }
        let types = &self.types.types;
        // The winner needs twice the votes that chance would give it, up to a cap.
        let cap = if types.len() == 2 { 0.6 } else { 0.5 };
        let least_votes = (2.0 / types.len() as f32).min(cap);
        match forest
            .predict(&job.job_vector(&self.own_columns), types.len())
            .filter(|&(_, votes)| votes >= least_votes)
        {
            Some((class, confidence)) => {
                TypeGuess { name: types[class].name.clone(), confidence, basis: TypeBasis::Classifier }
            }
            None => unknown(TypeBasis::Undecided),
        }
    }
}
