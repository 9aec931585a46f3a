//! A sorted set whose keys belong to groups. It is walked in order, as a lazy k-way merge, so that a whole
//! group can be skipped in one step.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Unbounded};

#[derive(Debug)]
pub struct GroupedSet<K, G> {
    by_group: BTreeSet<(G, Option<K>)>,
    /// The least key of each group.
    heads: BTreeSet<(K, G)>,
}

/// What a walk does after one key.
pub enum Visit<T> {
    Next,
    SkipGroup,
    Stop(T),
}

impl<K, G> Default for GroupedSet<K, G> {
    fn default() -> Self {
        Self { by_group: BTreeSet::new(), heads: BTreeSet::new() }
    }
}

impl<K: Ord + Copy, G: Ord + Copy> GroupedSet<K, G> {
    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn has_group(&self, group: G) -> bool {
        self.after(None, group).is_some()
    }

    pub fn insert(&mut self, key: K, group: G) {
        let head = self.after(None, group);
        self.by_group.insert((group, Some(key)));
        if head.is_none_or(|head| key < head) {
            if let Some(head) = head {
                self.heads.remove(&(head, group));
            }
            self.heads.insert((key, group));
        }
    }

    pub fn remove(&mut self, key: K, group: G) {
        self.by_group.remove(&(group, Some(key)));
        if self.heads.remove(&(key, group)) {
            self.heads.extend(self.after(None, group).map(|head| (head, group)));
        }
    }

    /// Returns the group's next key. `None` sorts before them all.
    fn after(&self, key: Option<K>, group: G) -> Option<K> {
        self.by_group.range((Excluded((group, key)), Unbounded)).next().filter(|entry| entry.0 == group)?.1
    }

    pub fn walk<T>(&self, mut visit: impl FnMut(K, G) -> Visit<T>) -> Option<T> {
        let mut heads = self.heads.iter().copied().peekable();
        let mut later = BinaryHeap::new();
        loop {
            let head = heads.next_if(|head| later.peek().is_none_or(|Reverse(next)| head < next));
            let (key, group) = head.or_else(|| later.pop().map(|Reverse(next)| next))?;
            match visit(key, group) {
                Visit::Next => later.extend(self.after(Some(key), group).map(|next| Reverse((next, group)))),
                Visit::SkipGroup => {}
                Visit::Stop(result) => return Some(result),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_is_in_order_and_leaves_out_the_rest_of_a_skipped_group() {
        let mut set = GroupedSet::default();
        for key in [7, 3, 8, 1, 2, 9, 4, 6, 5] {
            set.insert(key, key % 3);
        }
        set.remove(1, 1);
        let mut seen = Vec::new();
        let last = set.walk(|key, _| {
            seen.push(key);
            match key {
                2 => Visit::SkipGroup,
                9 => Visit::Stop("last"),
                _ => Visit::Next,
            }
        });
        assert_eq!((seen, last), (vec![2, 3, 4, 6, 7, 9], Some("last")));
    }
}
