use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A map from digests that forgets its longest-unchanged entries. Age is counted in changes, not
/// in hours, so a quiet month forgets nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bounded<V, const CAPACITY: usize> {
    clock: u64,
    entries: BTreeMap<u64, (u64, V)>,
}

impl<V, const CAPACITY: usize> Default for Bounded<V, CAPACITY> {
    fn default() -> Self {
        Self { clock: 0, entries: BTreeMap::new() }
    }
}

impl<V, const CAPACITY: usize> Bounded<V, CAPACITY> {
    pub fn get(&self, key: u64) -> Option<&V> {
        self.entries.get(&key).map(|(_, value)| value)
    }

    /// From the longest unchanged to the latest.
    pub fn by_age(&self) -> impl Iterator<Item = (u64, &V)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(_, (changed, _))| *changed);
        entries.into_iter().map(|(&key, (_, value))| (key, value))
    }

    pub fn change(&mut self, key: u64) -> &mut V
    where
        V: Default,
    {
        if self.entries.len() >= CAPACITY && !self.entries.contains_key(&key) {
            self.forget_oldest();
        }
        self.clock = self.clock.saturating_add(1);
        let (changed, value) = self.entries.entry(key).or_default();
        *changed = self.clock;
        value
    }

    /// Takes over the other's entries where they are later.
    pub fn absorb<T: Ord>(&mut self, other: &Self, time: impl Fn(&V) -> T)
    where
        V: Default + Clone,
    {
        for (key, value) in other.by_age() {
            if self.get(key).is_none_or(|own| time(own) < time(value)) {
                self.change(key).clone_from(value);
            }
        }
    }

    /// An eighth at a time, which spreads the cost of the search.
    fn forget_oldest(&mut self) {
        let mut ages: Vec<u64> = self.entries.values().map(|&(changed, _)| changed).collect();
        let (_, &mut newest_forgotten, _) = ages.select_nth_unstable(CAPACITY / 8);
        self.entries.retain(|_, (changed, _)| *changed > newest_forgotten);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_off_keys_spares_a_key_in_use() {
        let mut map = Bounded::<u32, 16>::default();
        for key in 1..1000 {
            *map.change(0) += 1;
            map.change(key);
            assert!(map.by_age().count() <= 16);
        }
        assert_eq!(map.get(0), Some(&999));
    }
}
