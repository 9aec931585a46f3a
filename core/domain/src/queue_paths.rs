//! Matches queues that are spelt in different ways. Spark logs a queue by its leaf, and the ResourceManager by its path.

use std::collections::BTreeMap;

use crate::{full_queue, is_under_queue, queue_name};

/// The path for each leaf, or `None` where several paths end in it.
#[derive(Debug, Clone, Default)]
pub struct QueuePaths(BTreeMap<String, Option<String>>);

impl QueuePaths {
    pub fn among<'a>(queues: impl Iterator<Item = &'a str>) -> Self {
        let mut paths = BTreeMap::new();
        for queue in queues {
            if let Some((_, leaf)) = queue.rsplit_once('.') {
                let path = queue_name(queue);
                let known = paths.entry(leaf).or_insert(Some(path));
                *known = known.filter(|&known| known == path);
            }
        }
        Self(paths.into_iter().map(|(leaf, path)| (leaf.to_owned(), path.map(str::to_owned))).collect())
    }

    /// Returns the queue's path as far as it is known, without `root.`.
    pub fn of<'q>(&'q self, queue: &'q str) -> &'q str {
        self.0.get(queue).and_then(Option::as_deref).unwrap_or(queue_name(queue))
    }

    /// Returns whether someone who asks for `wanted` means this queue too. Either may be given by its leaf
    /// alone, and a parent stands for the queues under it.
    pub fn matches(&self, queue: &str, wanted: &str) -> bool {
        let path = self.of(queue);
        let is_leaf_of = |leaf, path| full_queue(leaf, path) == path;
        is_under_queue(path, wanted)
            || is_leaf_of(wanted, path)
            || !self.0.contains_key(queue) && is_leaf_of(queue, wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_belongs_to_a_path_only_where_no_other_path_ends_in_it() {
        let queues = ["root.a.etl", "root.etl", "etl", "root.a.ml", "ml", "bi", "root.ab"];
        let paths = QueuePaths::among(queues.into_iter());
        let chosen =
            |wanted| queues.into_iter().filter(|queue| paths.matches(queue, wanted)).collect::<Vec<_>>();
        assert_eq!(chosen("root.a.etl"), ["root.a.etl"]);
        assert_eq!(chosen("a"), ["root.a.etl", "root.a.ml", "ml"]);
        assert_eq!(chosen("ml"), ["root.a.ml", "ml"]);
        assert_eq!(chosen("root.b.bi"), ["bi"]);
        assert_eq!(chosen("root"), queues);
    }
}
