//! Explains a regressor's prediction by Saabas's method: each split on a row's path through a tree is credited with
//! the change that it makes to the tree's expected value.

use std::fmt;

use arrayvec::ArrayString;
use yarnwise_features::{NormalisedJob, OWN_FEATURES, STAGE_FEATURES, Target};

use crate::{Booster, Model, OnlineStats, Tree};

const SHOWN_NAME_BYTES: usize = 27;

/// The name of a feature, which is cheap to copy. A long name of the user's is cut short.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FeatureName {
    BuiltIn(&'static str),
    Own(ArrayString<SHOWN_NAME_BYTES>),
}

/// A prediction is `average` times all the factors.
#[derive(Debug, Clone, PartialEq)]
pub struct Attribution {
    pub average: f64,
    /// The factor furthest from 1 comes first.
    pub factors: Vec<(FeatureName, f64)>,
}

impl FeatureName {
    pub(crate) fn own(name: &str) -> Self {
        Self::Own(ArrayString::from(&name[..name.floor_char_boundary(SHOWN_NAME_BYTES)]).unwrap_or_default())
    }
}

impl fmt::Display for FeatureName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(name) => name.fmt(f),
            Self::Own(name) => name.fmt(f),
        }
    }
}

impl Model {
    /// Returns the user's name for a column of the vectors, if it stands for one of their features.
    pub(crate) fn own_name(&self, column: &str) -> Option<&str> {
        self.own_columns.names().nth(OWN_FEATURES.iter().position(|own| *own == column)?)
    }
}

impl OnlineStats {
    /// Returns `None` if the model has no regressor for the target.
    pub fn attribution(
        &self,
        model: &Model,
        job: &NormalisedJob,
        stage: usize,
        target: Target,
    ) -> Option<Attribution> {
        let row = job.stage_features(stage, &self.recent, &model.own_columns).vector(target);
        let (average, credits) = model.regressors[target as usize].as_ref()?.credits(&row);
        let mut credits: Vec<_> =
            STAGE_FEATURES.into_iter().zip(credits).filter(|&(_, credit)| credit != 0.0).collect();
        credits.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let name = |column| model.own_name(column).map_or(FeatureName::BuiltIn(column), FeatureName::own);
        let factors = credits.into_iter().map(|(column, credit)| (name(column), f64::from(credit).exp()));
        Some(Attribution { average: f64::from(average).exp(), factors: factors.collect() })
    }
}

impl Booster {
    /// Returns where the prediction starts, and what each feature adds to that.
    fn credits(&self, row: &[f32]) -> (f32, Vec<f32>) {
        let mut start = self.start(row);
        let mut credits = vec![0.0; row.len()];
        for tree in &self.trees {
            let expected = tree.expected_values();
            start += expected[0];
            let mut position = 0;
            while tree.0[position].left != 0 {
                let next = tree.0[position].child(row) as usize;
                credits[usize::from(tree.0[position].feature)] += expected[next] - expected[position];
                position = next;
            }
        }
        (start, credits)
    }
}

impl Tree {
    /// Returns each node's mean prediction over the rows that reached it in training.
    fn expected_values(&self) -> Vec<f32> {
        let mut expected: Vec<f32> = self.0.iter().map(|node| node.value).collect();
        for (index, node) in self.0.iter().enumerate().rev().filter(|(_, node)| node.left != 0) {
            let left = f32::from(node.share_left) / f32::from(u8::MAX);
            expected[index] =
                left * expected[node.left as usize] + (1.0 - left) * expected[node.right as usize];
        }
        expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Node;

    #[test]
    fn each_split_is_credited_with_its_change_to_the_expected_value() {
        let split = |feature, left, share_left| Node {
            feature,
            left,
            right: left + 1,
            share_left,
            ..Node::leaf(0.5)
        };
        let nodes =
            vec![split(0, 1, 51), Node::leaf(1.0), split(1, 3, 102), Node::leaf(2.0), Node::leaf(7.0)];
        let trees = vec![nodes.try_into().unwrap()];
        let booster = Booster { base: 10.0, trees, importance: Vec::new(), is_relative: false };

        let (start, credits) = booster.credits(&[1.0, 1.0]);

        for (found, expected) in [start, credits[0], credits[1]].into_iter().zip([14.2, 0.8, 2.0]) {
            assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
        }
        assert_eq!(booster.predict(&[1.0, 1.0]), 17.0);
    }
}
