//! An index from a node to the asks that wait for it.
//!
//! An ask that has passed up a distant node would pass up nearly every other. So it leaves the wait list, and comes
//! back when a node near its data reports, or after a moment. Other heartbeats then cost it nothing.

use smallvec::SmallVec;
use yarnwise_cluster::{PendingAsk, QueueId};
use yarnwise_domain::{Ask, Location, NodeInfo, Timestamp};

use super::order::{AskId, Rank, SortKey};
use super::tuning::REVIEW_MS;
use super::tuning::round::WATCH_MS;

/// A set of watchers has one bit for each slot.
type Slots = u64;
const SLOTS: usize = Slots::BITS as usize;
/// Places whose numbers differ by a multiple of this share an entry. At worst, an ask then comes back a moment late.
const MAX_PLACES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct WatchList {
    /// An ask keeps its slot when it goes back, since most watch again, and one may name thousands of places.
    slots: Vec<Option<(QueueId, SortKey)>>,
    /// These asks are out of the wait list now.
    watching: Slots,
    takes_rack: Slots,
    is_fallback: Slots,
    by_node: Places,
    by_rack: Places,
    all_woken_at: Timestamp,
}

/// What an ask would take, beside a node that has its data.
#[derive(Debug, Clone, Copy)]
pub(super) struct Awaited {
    /// It has waited long enough to want another node in its data's rack.
    pub takes_rack: bool,
    /// It takes any room that no other ask wants.
    pub is_fallback: bool,
}

/// The watchers of each node, or of each rack.
#[derive(Default)]
struct Places(Vec<Slots>);

impl Places {
    #[inline]
    fn get(&self, place: u32) -> Slots {
        self.0.get(place as usize % MAX_PLACES).copied().unwrap_or(0)
    }

    fn set(&mut self, place: u32, slot: usize, is_wanted: bool) {
        let at = place as usize % MAX_PLACES;
        if at >= self.0.len() {
            self.0.resize(at + 1, 0);
        }
        set_bit(&mut self.0[at], slot, is_wanted);
    }

    fn clear(&mut self, slot: usize) {
        for slots in &mut self.0 {
            set_bit(slots, slot, false);
        }
    }
}

fn set_bit(slots: &mut Slots, slot: usize, is_set: bool) {
    *slots = *slots & !(1 << slot) | Slots::from(is_set) << slot;
}

fn each(mut slots: Slots) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (slots != 0).then(|| slots.trailing_zeros() as usize)?;
        slots &= slots - 1;
        Some(slot)
    })
}

impl WatchList {
    pub fn is_full(&self) -> bool {
        self.watching == Slots::MAX
    }

    /// Counts the asks that are ahead of this one in its queue, and would have been looked at first.
    pub fn ahead_of(&self, rank: Rank) -> usize {
        let watchers = each(self.watching).filter_map(|slot| self.slots[slot].as_ref());
        watchers.filter(|(queue, key)| *queue == rank.queue && *key < rank.key).count()
    }

    fn slot_of(&self, id: AskId) -> Option<usize> {
        self.slots.iter().position(|slot| slot.as_ref().is_some_and(|(_, key)| key.ask() == id))
    }

    /// The list must not be full.
    pub fn add(&mut self, rank: Rank, ask: &PendingAsk, awaited: Awaited) {
        self.slots.resize(SLOTS, None);
        let slot = self.slot_of(rank.ask()).unwrap_or_else(|| {
            let vacant = self.slots.iter().position(Option::is_none);
            let slot = vacant.unwrap_or(self.watching.trailing_ones() as usize);
            self.by_node.clear(slot);
            self.by_rack.clear(slot);
            self.follow(slot, ask.counts());
            slot
        });
        self.slots[slot] = Some((rank.queue, rank.key));
        set_bit(&mut self.watching, slot, true);
        set_bit(&mut self.takes_rack, slot, awaited.takes_rack);
        set_bit(&mut self.is_fallback, slot, awaited.is_fallback);
    }

    fn follow(&mut self, slot: usize, counts: impl Iterator<Item = (Location, u32)>) {
        for (place, count) in counts {
            match place {
                Location::Node(node) => self.by_node.set(node.0, slot, count > 0),
                Location::Rack(rack) => self.by_rack.set(rack.0, slot, count > 0),
                Location::Anywhere => {}
            }
        }
    }

    /// Follows an ask's new counts. They also bring it back to the wait list.
    pub fn asked(&mut self, ask: &Ask) {
        if let Some(slot) = self.slot_of(AskId { app: ask.app, priority: ask.priority }) {
            set_bit(&mut self.watching, slot, false);
            self.follow(slot, ask.counts.iter().copied());
        }
    }

    pub fn forget(&mut self, id: AskId) {
        if let Some(slot) = self.slot_of(id) {
            set_bit(&mut self.watching, slot, false);
            self.slots[slot] = None;
        }
    }

    /// Returns the asks that should see this node's room.
    #[inline]
    pub fn wake(&mut self, node: &NodeInfo, now: Timestamp) -> SmallVec<[AskId; 4]> {
        if (0..WATCH_MS).contains(&(now - self.all_woken_at)) {
            return self.take(self.by_node.get(node.id.0) | self.by_rack.get(node.rack.0) & self.takes_rack);
        }
        self.all_woken_at = now;
        self.take(Slots::MAX)
    }

    /// Returns every watcher, if no node has reported room for as long as a review's interval.
    pub fn wake_forgotten(&mut self, now: Timestamp) -> SmallVec<[AskId; 4]> {
        let is_recent = (0..REVIEW_MS + WATCH_MS).contains(&(now - self.all_woken_at));
        if is_recent { SmallVec::new() } else { self.take(Slots::MAX) }
    }

    /// Returns the asks that take leftover room, of the queues that `is_owed` it.
    #[inline]
    pub fn wake_fallbacks(&mut self, mut is_owed: impl FnMut(QueueId) -> bool) -> SmallVec<[AskId; 4]> {
        let fallbacks = each(self.watching & self.is_fallback);
        let owed =
            fallbacks.filter(|&slot| self.slots[slot].as_ref().is_some_and(|&(queue, _)| is_owed(queue)));
        self.take(owed.fold(0, |slots, slot| slots | 1 << slot))
    }

    #[inline]
    fn take(&mut self, slots: Slots) -> SmallVec<[AskId; 4]> {
        let mut ids = SmallVec::new();
        for slot in each(slots & self.watching) {
            ids.extend(self.slots[slot].map(|(_, key)| key.ask()));
        }
        self.watching &= !slots;
        ids
    }
}

#[cfg(test)]
mod tests {
    use yarnwise_cluster::QueueTree;
    use yarnwise_domain::AppId;

    use super::*;
    use crate::placer::order::{Precedence, Urgency};

    #[test]
    fn a_review_wakes_the_watchers_only_once_no_node_has_for_an_interval() {
        let precedence = Precedence::new(Urgency::Ordinary, None);
        let key = SortKey { precedence, due: Timestamp(0), app: AppId(1), branch: 0, priority: 0 };
        let mut list =
            WatchList { slots: vec![Some((QueueTree::ROOT, key))], watching: 1, ..WatchList::default() };

        assert!(list.wake_forgotten(Timestamp(REVIEW_MS)).is_empty());
        assert_eq!(list.wake_forgotten(Timestamp(2 * REVIEW_MS))[..], [key.ask()]);
    }
}
