//! Fits the job-type classifier, which is a random forest. This is the only module that knows smartcore.

use rayon::prelude::*;
use serde::Deserialize;
use smartcore::ensemble::random_forest_classifier::{
    RandomForestClassifier, RandomForestClassifierParameters,
};
use smartcore::linalg::basic::matrix::DenseMatrix;
use yarnwise_features::JOB_FEATURES;
use yarnwise_model::{Forest, Node, Tree};

use crate::examples::JobRow;
use crate::importance::shares;
use crate::{MIN_EXAMPLES, TrainError};

const PART: &str = "job-type classifier";
/// smartcore grows a forest on one thread, so ours is made of several small ones, called groves.
const GROVES: u64 = 4;
/// Fitting time grows with the square of the rows, so each grove sees only some of them.
const ROWS_IN_A_GROVE: usize = 2500;
const TREES_IN_A_GROVE: u16 = 12;
const MAX_DEPTH: u16 = 20;
const LEAST_IN_A_LEAF: usize = 6;
/// smartcore makes a leaf where none of the features that it drew can split, so it must draw many.
const MOST_FEATURES_DRAWN: usize = 12;
/// smartcore cannot take NaN. Every known feature is above this, so missing values go left.
const MISSING: f32 = -1.0;

/// Fits the forest to the rows that have a type in `classes`.
pub(crate) fn fit(rows: &[JobRow], classes: &[Option<u32>], seed: u64) -> Result<Option<Forest>, TrainError> {
    let (vectors, classes): (Vec<_>, Vec<u32>) = rows
        .iter()
        .zip(classes)
        .filter_map(|(row, class)| {
            Some((row.vector.map(|value| if value.is_nan() { MISSING } else { value }), (*class)?))
        })
        .unzip();
    if vectors.len() < MIN_EXAMPLES {
        return Ok(None);
    }
    // A split draws a few features at random, and constant ones would waste its draws.
    let varying: Vec<usize> = (0..vectors[0].len())
        .filter(|&feature| vectors.iter().any(|row| row[feature] != vectors[0][feature]))
        .collect();
    if varying.is_empty() {
        return by_frequency(classes).map(Some);
    }
    let groves = (0..GROVES).into_par_iter().map(|grove| {
        let first = grove as usize * vectors.len() / GROVES as usize;
        let rows = || (first..first + vectors.len().min(ROWS_IN_A_GROVE)).map(|row| row % vectors.len());
        let vectors = &vectors;
        let classes: Vec<u32> = rows().map(|row| classes[row]).collect();
        if classes.iter().all(|&class| class == classes[0]) {
            return Ok(ForestShape { trees: Vec::new() });
        }
        let values =
            varying.iter().flat_map(|&feature| rows().map(move |row| vectors[row][feature])).collect();
        let matrix =
            DenseMatrix::new(classes.len(), varying.len(), values, true).map_err(TrainError::fit(PART))?;
        let parameters = RandomForestClassifierParameters::default()
            .with_n_trees(TREES_IN_A_GROVE)
            .with_min_samples_leaf((classes.len() / 100).clamp(1, LEAST_IN_A_LEAF))
            .with_max_depth(MAX_DEPTH)
            .with_m(varying.len().div_ceil(2).min(MOST_FEATURES_DRAWN))
            .with_seed(seed.wrapping_mul(GROVES).wrapping_add(grove));
        let fitted =
            RandomForestClassifier::fit(&matrix, &classes, parameters).map_err(TrainError::fit(PART))?;
        // smartcore exposes its trees only through serde.
        serde_json::to_value(&fitted).and_then(serde_json::from_value).map_err(TrainError::fit(PART))
    });
    let groves = groves.collect::<Result<Vec<ForestShape>, _>>()?;
    if groves.iter().all(|grove| grove.trees.is_empty()) {
        return by_frequency(classes).map(Some);
    }
    let shapes = || groves.iter().flat_map(|grove| &grove.trees);
    let trees =
        shapes().map(|tree| tree.plain(&varying)).collect::<Result<_, _>>().map_err(TrainError::fit(PART))?;
    let gains = shapes().flat_map(|tree| &tree.nodes).filter(|node| node.true_child.is_some()).map(|node| {
        (varying[node.split_feature], node.split_score.unwrap_or(0.0) as f32 * node.n_node_samples as f32)
    });
    Ok(Some(Forest { trees, importance: shares(JOB_FEATURES.len(), gains) }))
}

/// Where submissions all look alike, each type gets votes in proportion to its jobs.
fn by_frequency(mut classes: Vec<u32>) -> Result<Forest, TrainError> {
    classes.sort_unstable();
    let voters = classes.iter().step_by(classes.len().div_ceil(100));
    let trees = voters.map(|&class| vec![Node::leaf(class as f32)].try_into()).collect::<Result<_, _>>();
    Ok(Forest { trees: trees.map_err(TrainError::fit(PART))?, importance: Vec::new() })
}

#[derive(Deserialize)]
struct ForestShape {
    trees: Vec<TreeShape>,
}

#[derive(Deserialize)]
struct TreeShape {
    nodes: Vec<NodeShape>,
    classes: Vec<u32>,
}

#[derive(Deserialize)]
struct NodeShape {
    output: usize,
    n_node_samples: usize,
    split_feature: usize,
    split_score: Option<f64>,
    split_value: Option<f64>,
    true_child: Option<u32>,
    false_child: Option<u32>,
}

impl TreeShape {
    fn plain(&self, features: &[usize]) -> Result<Tree, &'static str> {
        let nodes =
            self.nodes.iter().map(|node| match (node.true_child, node.false_child, node.split_value) {
                (Some(left), Some(right), Some(at_most)) => Node {
                    feature: features[node.split_feature] as u16,
                    value: least_above(at_most),
                    left,
                    right,
                    missing_goes_left: f64::from(MISSING) <= at_most,
                    share_left: Node::EVEN_SHARE,
                },
                _ => Node::leaf(self.classes[node.output] as f32),
            });
        nodes.collect::<Vec<_>>().try_into()
    }
}

/// Converts a threshold, since smartcore tests `x <= t` and our trees test `x < t`.
fn least_above(threshold: f64) -> f32 {
    let nearest = threshold as f32;
    if f64::from(nearest) > threshold { nearest } else { nearest.next_up() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forest_learns_from_values_and_from_their_absence() {
        let class = |n: u32| [2, 5, 7][n as usize % 3];
        let row = |n: u32| {
            let mut vector = [0.0; _];
            vector[4] = [n as f32, 1000.0 + n as f32, f32::NAN][n as usize % 3];
            JobRow { vector, clues: Vec::new(), label: String::new(), profile: Default::default() }
        };
        let (rows, classes): (Vec<_>, Vec<_>) = (0..90).map(|n| (row(n), Some(class(n)))).unzip();

        let forest = fit(&rows, &classes, 1).unwrap().unwrap();

        for n in 90..99 {
            assert_eq!(forest.predict(&row(n).vector, 8), Some((class(n) as usize, 1.0)));
        }
    }
}
