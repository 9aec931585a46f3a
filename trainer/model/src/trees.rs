//! Decision trees as flat arrays, and prediction with boosted trees and random forests.

use std::hint::select_unpredictable;

use yarnwise_features::FIRST_GUESS;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Node {
    pub feature: u16,
    /// A row goes left if its feature is below this. In a leaf, it is the prediction.
    pub value: f32,
    /// 0 marks a leaf, since the root is no node's child.
    pub left: u32,
    pub right: u32,
    pub missing_goes_left: bool,
    /// So many in 255 of the training rows that came here went left.
    pub share_left: u8,
}

impl Node {
    pub const EVEN_SHARE: u8 = 128;

    pub fn leaf(value: f32) -> Self {
        Self { feature: 0, value, left: 0, right: 0, missing_goes_left: false, share_left: Self::EVEN_SHARE }
    }

    #[inline]
    pub(crate) fn child(&self, row: &[f32]) -> u32 {
        let value = row[usize::from(self.feature)];
        let goes_left = (value < self.value) | (value.is_nan() & self.missing_goes_left);
        select_unpredictable(goes_left, self.left, self.right)
    }
}

/// Every walk through a `Tree` ends at a leaf: it cannot be built or loaded otherwise.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree(pub(crate) Vec<Node>);

impl TryFrom<Vec<Node>> for Tree {
    type Error = &'static str;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Self::Error> {
        let is_sound = |(index, node): (usize, &Node)| {
            let is_later = |child: u32| (index + 1..nodes.len()).contains(&(child as usize));
            node.value.is_finite() && (node.left == 0 || is_later(node.left) && is_later(node.right))
        };
        if nodes.is_empty() || !nodes.iter().enumerate().all(is_sound) {
            return Err("a tree has a branch that leads nowhere");
        }
        Ok(Self(nodes))
    }
}

/// Walks several trees in step and without branches, so that their memory reads overlap. Loading a
/// model checks that the row has every feature that they split on.
fn for_each_leaf(trees: &[Tree], row: &[f32], mut visit: impl FnMut(f32)) {
    const LANES: usize = 8;
    for trees in trees.chunks(LANES) {
        let mut positions = [0; LANES];
        let mut is_moving = true;
        while is_moving {
            is_moving = false;
            for (tree, position) in trees.iter().zip(&mut positions) {
                let node = &tree.0[*position as usize];
                *position = select_unpredictable(node.left == 0, *position, node.child(row));
                is_moving |= node.left != 0;
            }
        }
        for (tree, leaf) in trees.iter().zip(positions) {
            visit(tree.0[leaf as usize].value);
        }
    }
}

/// Boosted trees, whose leaves add up.
#[derive(Debug, Clone, PartialEq)]
pub struct Booster {
    pub base: f32,
    /// The trees predict the difference from a row's first guess.
    pub is_relative: bool,
    pub trees: Vec<Tree>,
    /// Each feature's share of the gain from all splits.
    pub importance: Vec<f32>,
}

impl Booster {
    /// The prediction before any tree has added to it.
    pub(crate) fn start(&self, row: &[f32]) -> f32 {
        self.base + if self.is_relative { row[FIRST_GUESS] } else { 0.0 }
    }

    pub fn predict(&self, row: &[f32]) -> f32 {
        let mut sum = self.start(row);
        for_each_leaf(&self.trees, row, |leaf| sum += leaf);
        sum
    }
}

/// A random forest, whose leaves are class indexes.
#[derive(Debug, Clone, PartialEq)]
pub struct Forest {
    pub trees: Vec<Tree>,
    /// Each feature's share of the gain from all splits.
    pub importance: Vec<f32>,
}

impl Forest {
    /// Returns the class with most votes, the lowest on a tie, and its share of the votes.
    pub fn predict(&self, row: &[f32], classes: usize) -> Option<(usize, f32)> {
        let mut votes = vec![0_u32; classes];
        for_each_leaf(&self.trees, row, |class| {
            if let Some(count) = votes.get_mut(class as usize) {
                *count += 1;
            }
        });
        let (class, &most) = votes.iter().enumerate().rev().max_by_key(|&(_, count)| count)?;
        (most > 0).then(|| (class, most as f32 / self.trees.len() as f32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_with_a_loop_or_a_missing_child_is_refused() {
        let split = |left, right| Node { left, right, ..Node::leaf(1.0) };
        assert!(Tree::try_from(vec![split(1, 2), Node::leaf(0.0), Node::leaf(0.0)]).is_ok());
        assert!(Tree::try_from(vec![split(1, 2), split(1, 2), Node::leaf(0.0)]).is_err());
        assert!(Tree::try_from(vec![split(1, 2), Node::leaf(0.0)]).is_err());
        assert!(Tree::try_from(vec![]).is_err());
    }
}
