use std::collections::BTreeMap;

use crate::{Limits, Resources};

/// How many nodes there are of each capacity.
#[derive(Debug, Default)]
pub(super) struct Shapes(BTreeMap<Resources, u32>);

impl Shapes {
    pub fn replace(&mut self, old: Option<Resources>, new: Option<Resources>) {
        old.and_then(|old| self.0.get_mut(&old)).into_iter().for_each(|count| *count -= 1);
        new.into_iter().for_each(|new| *self.0.entry(new).or_default() += 1);
        self.0.retain(|_, count| *count > 0);
    }

    /// Memory comes first, since too little of it kills a task, and too few vcores only slow it.
    pub fn fit(&self, size: Resources, limits: Limits) -> Resources {
        let cut = self.0.keys().map(|&shape| size.each_min(shape)).max();
        cut.unwrap_or(size).each_max(limits.minimum)
    }
}
