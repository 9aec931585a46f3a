//! The asks that wait, as a k-way merge of sorted buckets. A bucket has the asks of one size, queue and
//! job type. So a heartbeat looks at one ask for each bucket, however many wait, and only in the queues that are owed most.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use yarnwise_cluster::{App, Ledger, Membership, PendingAsk, QueueId};
use yarnwise_domain::{Resources, Role};

use super::order::{JobTypeId, Rank, SortKey};
use super::rules::master_share::admits_master;
use super::type_shares::TypeShares;

#[derive(Default)]
pub(super) struct WaitList {
    pub types: TypeShares,
    /// These are in order of id, and none is empty.
    queues: Vec<QueueBuckets>,
}

struct QueueBuckets {
    id: QueueId,
    /// The smallest size comes first. No bucket is empty.
    buckets: Vec<Bucket>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BucketId {
    size: Resources,
    is_for_masters: bool,
    job_type: JobTypeId,
    /// A user who has met the queue's limit on users has buckets apart, so that one look passes them all over.
    limited_user: Option<Membership>,
}

struct Bucket {
    id: BucketId,
    /// The least of `keys` is kept at hand, for the many looks at every bucket.
    first: SortKey,
    keys: BTreeSet<SortKey>,
}

/// Where one ask is in the list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct QueueEntry {
    queue: QueueId,
    bucket: BucketId,
    key: SortKey,
}

impl QueueEntry {
    pub fn new(
        app: &App,
        job_type: JobTypeId,
        has_met_user_limit: bool,
        ask: &PendingAsk,
        key: SortKey,
    ) -> Self {
        // A gang may fit the cluster though not the node that reports.
        let size = if app.is_gang(ask.role) { Resources::NONE } else { ask.size };
        Self {
            queue: app.queue,
            bucket: BucketId {
                size,
                is_for_masters: ask.role == Role::Master,
                job_type,
                limited_user: has_met_user_limit.then_some(app.membership),
            },
            key,
        }
    }
}

/// Goes through the asks in order. It holds until any holdings change.
#[derive(Default)]
pub(super) struct MergeCursor {
    room: Resources,
    /// These queues have yet to be opened, each with its `guarantees_met`. The one that is owed most comes last.
    unopened: Vec<(u64, QueueId)>,
    guarantees_met: u64,
    /// These are the next ask of each open bucket, and the index of the one that was last returned.
    heads: Vec<Head>,
    taken: Option<usize>,
}

struct Head {
    abbreviated: u128,
    entry: QueueEntry,
}

impl MergeCursor {
    pub fn room(&self) -> Resources {
        self.room
    }
}

impl QueueBuckets {
    fn find(&self, id: BucketId) -> Result<usize, usize> {
        self.buckets.binary_search_by(|bucket| bucket.id.cmp(&id))
    }

    /// Returns the buckets that fit in `room`, and that the administrator's limits allow.
    #[inline]
    fn allowed(&self, ledger: &Ledger, room: Resources) -> impl Iterator<Item = &Bucket> {
        let queue = self.id;
        let has_limit = ledger.queues().limiting(queue).next().is_some();
        let small_enough =
            self.buckets.iter().take_while(move |bucket| bucket.id.size.memory_mb() <= room.memory_mb());
        small_enough.filter(move |Bucket { id, .. }| {
            id.size.fits_in(room)
                && (!has_limit || ledger.is_within_limits(queue, id.size))
                && id.limited_user.is_none_or(|user| {
                    ledger.is_within_user_limit(queue, user, Resources::NONE, Resources::NONE)
                })
                && (!id.is_for_masters || admits_master(ledger, queue, id.size))
        })
    }
}

impl WaitList {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Moves an ask from its `entry` to a new one, or into or out of the list.
    pub fn relist(&mut self, entry: &mut Option<QueueEntry>, new: Option<QueueEntry>) {
        if *entry == new {
            return;
        }
        // Adding first keeps a bucket of one ask from being dropped and made again.
        if let Some(new) = new {
            self.insert(new);
        }
        if let Some(old) = std::mem::replace(entry, new) {
            self.remove(old);
        }
    }

    fn insert(&mut self, QueueEntry { queue, bucket: id, key }: QueueEntry) {
        let at = self.find(queue).unwrap_or_else(|at| {
            self.queues.insert(at, QueueBuckets { id: queue, buckets: Vec::new() });
            at
        });
        let queue = &mut self.queues[at];
        match queue.find(id) {
            Ok(index) => {
                let bucket = &mut queue.buckets[index];
                bucket.keys.insert(key);
                bucket.first = bucket.first.min(key);
            }
            Err(index) => queue.buckets.insert(index, Bucket { id, first: key, keys: [key].into() }),
        }
    }

    fn remove(&mut self, QueueEntry { queue, bucket: id, key }: QueueEntry) {
        let at = self.find(queue).expect("a listed ask has a queue");
        let index = self.queues[at].find(id).expect("a listed ask has a bucket");
        let buckets = &mut self.queues[at].buckets;
        let bucket = &mut buckets[index];
        bucket.keys.remove(&key);
        match bucket.keys.first() {
            Some(&first) => bucket.first = first,
            None => drop(buckets.remove(index)),
        }
        if buckets.is_empty() {
            self.queues.remove(at);
        }
    }

    fn find(&self, queue: QueueId) -> Result<usize, usize> {
        self.queues.binary_search_by_key(&queue, |listed| listed.id)
    }

    /// Returns the first ask of each bucket that fits in `room`, and that the administrator's limits allow.
    pub fn heads(&self, ledger: &Ledger, room: Resources) -> impl Iterator<Item = Rank> {
        self.queues.iter().flat_map(move |queue| {
            queue.allowed(ledger, room).map(move |bucket| self.head(queue.id, bucket, ledger))
        })
    }

    pub fn heads_over_limit(&self, ledger: &Ledger) -> impl Iterator<Item = Rank> {
        self.queues.iter().flat_map(move |queue| {
            let stopped =
                queue.buckets.iter().filter(|bucket| !ledger.is_within_limits(queue.id, bucket.id.size));
            stopped.map(move |bucket| self.head(queue.id, bucket, ledger))
        })
    }

    pub fn rewind(&mut self, cursor: &mut MergeCursor, ledger: &Ledger, room: Resources) {
        self.types.follow_capacity(ledger.capacity());
        cursor.room = room;
        cursor.taken = None;
        cursor.heads.clear();
        cursor.unopened.clear();
        cursor.unopened.extend(self.queues.iter().map(|queue| (ledger.guarantees_met(queue.id), queue.id)));
        cursor.unopened.sort_unstable_by_key(|&(guarantees_met, _)| Reverse(guarantees_met));
    }

    pub fn next(&self, cursor: &mut MergeCursor, ledger: &Ledger) -> Option<Rank> {
        if let Some(taken) = cursor.taken.take() {
            let entry = cursor.heads[taken].entry;
            match self.after(entry) {
                Some(key) => cursor.heads[taken] = self.head_at(QueueEntry { key, ..entry }),
                None => drop(cursor.heads.swap_remove(taken)),
            }
        }
        while cursor.heads.is_empty() {
            self.open_most_owed(cursor, ledger)?;
        }
        let (taken, head) = cursor.heads.iter().enumerate().reduce(|least, other| {
            let is_less = other.1.abbreviated < least.1.abbreviated
                || other.1.abbreviated == least.1.abbreviated && other.1.entry.key < least.1.entry.key;
            if is_less { other } else { least }
        })?;
        cursor.taken = Some(taken);
        let QueueEntry { queue, bucket: BucketId { job_type, .. }, key } = head.entry;
        let (guarantees_met, is_borrowing) = (cursor.guarantees_met, self.types.is_borrowing(job_type));
        Some(Rank { guarantees_met, precedence: key.precedence, is_borrowing, key, queue, job_type })
    }

    /// Adds the heads of the queues that are owed most, of those that are left.
    fn open_most_owed(&self, cursor: &mut MergeCursor, ledger: &Ledger) -> Option<()> {
        cursor.guarantees_met = cursor.unopened.last()?.0;
        while let Some((_, queue)) = cursor.unopened.pop_if(|next| next.0 == cursor.guarantees_met) {
            let Ok(at) = self.find(queue) else { continue };
            let heads = &mut cursor.heads;
            self.queues[at].allowed(ledger, cursor.room).for_each(|bucket| {
                heads.push(self.head_at(QueueEntry { queue, bucket: bucket.id, key: bucket.first }));
            });
        }
        Some(())
    }

    /// Returns the next key in the entry's bucket. That has gone if its last ask has been parked since.
    fn after(&self, entry: QueueEntry) -> Option<SortKey> {
        let queue = &self.queues[self.find(entry.queue).ok()?];
        let bucket = &queue.buckets[queue.find(entry.bucket).ok()?];
        if bucket.first > entry.key {
            return Some(bucket.first);
        }
        bucket.keys.range((Excluded(entry.key), Unbounded)).next().copied()
    }

    #[inline]
    fn head_at(&self, entry: QueueEntry) -> Head {
        Head { abbreviated: entry.key.abbreviated(self.types.is_borrowing(entry.bucket.job_type)), entry }
    }

    fn head(&self, queue: QueueId, bucket: &Bucket, ledger: &Ledger) -> Rank {
        self.rank(queue, bucket.id.job_type, bucket.first, ledger)
    }

    /// Brings a rank up to date with what its queue and its job type now hold.
    pub fn rerank(&self, rank: Rank, ledger: &Ledger) -> Rank {
        self.rank(rank.queue, rank.job_type, rank.key, ledger)
    }

    #[inline]
    pub fn rank(&self, queue: QueueId, job_type: JobTypeId, key: SortKey, ledger: &Ledger) -> Rank {
        Rank {
            guarantees_met: ledger.guarantees_met(queue),
            precedence: key.precedence,
            is_borrowing: self.types.is_borrowing(job_type),
            key,
            queue,
            job_type,
        }
    }

    pub fn audit(&self, used_by_apps: Resources, listed_asks: usize) -> Result<(), String> {
        let used = self.types.used();
        if used != used_by_apps {
            return Err(format!("the job types hold {used}, and their applications {used_by_apps}"));
        }
        let keys: usize =
            self.queues.iter().flat_map(|queue| &queue.buckets).map(|bucket| bucket.keys.len()).sum();
        if keys != listed_asks {
            return Err(format!(
                "the wait list has {keys} asks, and the applications have listed {listed_asks}"
            ));
        }
        Ok(())
    }
}
