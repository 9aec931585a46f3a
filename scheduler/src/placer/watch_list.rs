//! An index from a node to the asks that wait for it.
//!
//! An ask that has passed up a distant node would pass up nearly every other. So it leaves the wait list, and comes
//! back when a node near its data reports, or after a moment. Other heartbeats then cost it one test of a bit.

use smallvec::SmallVec;
use yarnwise_cluster::{PendingAsk, QueueId};
use yarnwise_domain::{Ask, Location, NodeInfo, Timestamp};

use super::order::{AskId, Rank, SortKey};
use super::tuning::round::{MAX_WATCHERS, WATCH_MS};

/// Places whose numbers differ by a multiple of this share a bit. At worst, an ask then comes back a moment late.
const PLACES: usize = 1 << 15;

#[derive(Default)]
pub(super) struct WatchList {
    /// These asks are out of the wait list.
    watching: Vec<Watcher>,
    /// These have gone back, and most will watch again. Their places are kept, since an ask may name thousands.
    woken: Vec<Watcher>,
    all_woken_at: Timestamp,
}

struct Watcher {
    id: AskId,
    queue: QueueId,
    key: SortKey,
    awaited: Awaited,
    places: Box<Places>,
}

/// What an ask would take, beside a node that has its data.
#[derive(Debug, Clone, Copy)]
pub(super) struct Awaited {
    /// It has waited long enough to want another node in its data's rack.
    pub takes_rack: bool,
    /// It takes any room that no other ask wants.
    pub is_fallback: bool,
}

struct Places([u64; PLACES / 64]);

impl Places {
    fn of(ask: &PendingAsk) -> Box<Self> {
        let mut places = Box::new(Self([0; PLACES / 64]));
        places.update(ask.counts());
        places
    }

    fn bit(place: Location) -> Option<(usize, u64)> {
        let number = match place {
            Location::Node(node) => node.0 as usize,
            Location::Rack(rack) => !(rack.0 as usize),
            Location::Anywhere => return None,
        } % PLACES;
        Some((number / 64, 1 << (number % 64)))
    }

    fn update(&mut self, counts: impl Iterator<Item = (Location, u32)>) {
        for (place, count) in counts {
            if let Some((word, bit)) = Self::bit(place) {
                self.0[word] = if count > 0 { self.0[word] | bit } else { self.0[word] & !bit };
            }
        }
    }

    #[inline]
    fn has(&self, place: Location) -> bool {
        Self::bit(place).is_some_and(|(word, bit)| self.0[word] & bit != 0)
    }
}

impl WatchList {
    pub fn is_full(&self) -> bool {
        self.watching.len() >= MAX_WATCHERS
    }

    /// Counts the asks that are ahead of this one in its queue, and would have been looked at first.
    pub fn ahead_of(&self, rank: Rank) -> usize {
        self.watching.iter().filter(|watcher| watcher.queue == rank.queue && watcher.key < rank.key).count()
    }

    pub fn add(&mut self, rank: Rank, ask: &PendingAsk, awaited: Awaited) {
        let id = rank.ask();
        let places = take(&mut self.woken, id).or_else(|| take(&mut self.watching, id));
        let places = places.map_or_else(|| Places::of(ask), |known| known.places);
        self.watching.push(Watcher { id, queue: rank.queue, key: rank.key, awaited, places });
    }

    /// Follows an ask's new counts. They also bring it back to the wait list.
    pub fn asked(&mut self, ask: &Ask) {
        let id = AskId { app: ask.app, priority: ask.priority };
        self.woken.extend(take(&mut self.watching, id));
        if let Some(watcher) = self.woken.iter_mut().rfind(|watcher| watcher.id == id) {
            watcher.places.update(ask.counts.iter().copied());
        }
    }

    pub fn forget(&mut self, id: AskId) {
        take(&mut self.woken, id).or_else(|| take(&mut self.watching, id));
    }

    /// Returns the asks that should see this node's room.
    #[inline]
    pub fn wake(&mut self, node: &NodeInfo, now: Timestamp) -> SmallVec<[AskId; 4]> {
        let is_due = !(0..WATCH_MS).contains(&(now - self.all_woken_at));
        if is_due {
            self.all_woken_at = now;
            self.woken.drain(..self.woken.len().saturating_sub(MAX_WATCHERS));
        }
        self.wake_if(|watcher| {
            is_due
                || watcher.places.has(Location::Node(node.id))
                || watcher.awaited.takes_rack && watcher.places.has(Location::Rack(node.rack))
        })
    }

    /// Returns the asks that take leftover room, of the queues that `is_owed` it.
    pub fn wake_fallbacks(&mut self, is_owed: impl Fn(QueueId) -> bool) -> SmallVec<[AskId; 4]> {
        self.wake_if(|watcher| watcher.awaited.is_fallback && is_owed(watcher.queue))
    }

    #[inline]
    fn wake_if(&mut self, is_woken: impl Fn(&Watcher) -> bool) -> SmallVec<[AskId; 4]> {
        let mut ids = SmallVec::new();
        for watcher in self.watching.extract_if(.., |watcher| is_woken(watcher)) {
            ids.push(watcher.id);
            self.woken.push(watcher);
        }
        ids
    }
}

fn take(watchers: &mut Vec<Watcher>, id: AskId) -> Option<Watcher> {
    Some(watchers.remove(watchers.iter().rposition(|watcher| watcher.id == id)?))
}
