//! Fits the demand regressors, which are gradient-boosted trees. This is the only module that knows
//! hessboost.

use hessboost::config::LeafEstimation;
use hessboost::prelude::*;
use hessboost::tree::RegTree;
use yarnwise_features::{FIRST_GUESS, STAGE_FEATURES};
use yarnwise_model::{Booster, Node, Tree};

use crate::examples::StageRow;
use crate::importance::shares;
use crate::{MIN_EXAMPLES, TrainError};

const PART: &str = "demand regressors";
const ROUNDS: usize = 80;
const DEPTH: usize = 5;
const LEAST_IN_A_LEAF: f64 = 20.0;
const FEATURES_IN_A_TREE: f64 = 0.6;
/// Each tree draws about so many rows, and each feature is cut into so many bins. More cost time and add little.
const ROWS_IN_A_TREE: f64 = 30_000.0;
const BINS: usize = 64;
const LEARNING_RATE: f64 = 0.1;

pub(crate) fn fit(rows: &[StageRow], seed: u64) -> std::result::Result<Option<Booster>, TrainError> {
    if rows.len() < MIN_EXAMPLES {
        return Ok(None);
    }
    let columns = varying_columns(rows);
    let fitted = boost(rows, &columns, seed).map_err(TrainError::fit(PART))?;
    let trees =
        fitted.trees().iter().map(|tree| plain_tree(tree, &columns)).collect::<std::result::Result<_, _>>();
    let splits = fitted.trees().iter().flat_map(RegTree::nodes).filter(|node| !node.is_leaf());
    let gains = splits.map(|node| (columns[node.split_feature as usize], node.split_gain));
    Ok(Some(Booster {
        base: fitted.base_score(),
        is_relative: true,
        trees: trees.map_err(TrainError::fit(PART))?,
        importance: shares(STAGE_FEATURES.len(), gains),
    }))
}

/// Each tree draws some of the columns, and constant ones would waste its draws. There is always at least one.
fn varying_columns(rows: &[StageRow]) -> Vec<usize> {
    let varies = |&column: &usize| {
        rows.iter().any(|row| row.vector[column].to_bits() != rows[0].vector[column].to_bits())
    };
    let varying: Vec<usize> = (0..STAGE_FEATURES.len()).filter(varies).collect();
    if varying.is_empty() { vec![FIRST_GUESS] } else { varying }
}

fn boost(rows: &[StageRow], columns: &[usize], seed: u64) -> Result<BoostedModel> {
    let features: Vec<f32> =
        rows.iter().flat_map(|row| columns.iter().map(|&column| row.vector[column])).collect();
    let labels: Vec<f32> = rows.iter().map(|row| row.label - row.vector[FIRST_GUESS]).collect();
    let mean_weight = rows.iter().map(|row| row.weight).sum::<f32>() / rows.len() as f32;
    let weights: Vec<f32> = rows.iter().map(|row| row.weight / mean_weight).collect();
    let data = DMatrix::from_dense(&features, rows.len(), columns.len())?
        .with_labels(&labels)?
        .with_weights(&weights)?;
    // Absolute error fits the median. Run times have long tails, which would distort a mean.
    let parameters = TrainingParams::builder()
        .objective(Objective::AbsoluteError)
        .leaf_estimation(LeafEstimation::Exact)
        .tree_method(TreeMethod::Hist)
        .max_depth(DEPTH)
        .eta(LEARNING_RATE)
        .min_child_weight((rows.len() as f64 / 50.0).clamp(1.0, LEAST_IN_A_LEAF))
        .colsample_bytree(FEATURES_IN_A_TREE)
        .subsample((ROWS_IN_A_TREE / rows.len() as f64).min(1.0))
        .max_bin(BINS)
        .seed(seed)
        .build()?;
    train(&parameters, &data, ROUNDS)
}

fn plain_tree(tree: &RegTree, columns: &[usize]) -> std::result::Result<Tree, &'static str> {
    let nodes = tree.nodes().iter().map(|node| match node.is_leaf() {
        true => Node::leaf(node.leaf_value),
        false => Node {
            feature: columns[node.split_feature as usize] as u16,
            value: node.split_cond.clamp(f32::MIN, f32::MAX),
            left: node.left as u32,
            right: node.right as u32,
            missing_goes_left: node.default_left,
            share_left: (f32::from(u8::MAX) * tree.nodes()[node.left as usize].sum_hess / node.sum_hess)
                .round() as u8,
        },
    });
    nodes.collect::<Vec<_>>().try_into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_trees_predict_what_the_library_does() {
        let rows: Vec<StageRow> = (0..300)
            .map(|n| {
                let mut vector = [f32::NAN; _];
                vector[0] = n as f32;
                vector[FIRST_GUESS] = 0.5;
                vector[3] = if n % 3 == 0 { f32::NAN } else { (n % 7) as f32 };
                StageRow { vector, label: (n / 50) as f32 + if n % 3 == 0 { 4.0 } else { 0.0 }, weight: 1.0 }
            })
            .collect();
        let (library, plain) = (boost(&rows, &[0, 3], 1).unwrap(), fit(&rows, 1).unwrap().unwrap());
        for StageRow { vector, label, .. } in &rows {
            let expected = 0.5 + library.predict_row(&[vector[0], vector[3]], Iterations::Best).unwrap();
            assert!((plain.predict(vector) - expected).abs() < 1e-4);
            assert!((expected - label).abs() < 1.5);
        }
    }
}
