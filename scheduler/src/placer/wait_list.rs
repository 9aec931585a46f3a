//! The asks that wait, as a k-way merge of sorted buckets. A bucket has the asks of one size, queue and
//! job type, so a heartbeat looks at one ask for each bucket, however many wait.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use yarnwise_cluster::{App, Ledger, Membership, PendingAsk, QueueId};
use yarnwise_domain::{Resources, Role};

use super::order::{JobTypeId, Rank, SortKey};
use super::rules::master_share::admits_master;

#[derive(Default)]
pub(super) struct WaitList {
    types: Vec<TypeShare>,
    /// The smallest size comes first. No bucket is empty.
    buckets: Vec<Bucket>,
}

/// A job type is a virtual queue, with a share that the quota table sets.
#[derive(Default)]
struct TypeShare {
    name: String,
    share: f64,
    used: Resources,
    apps: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BucketId {
    size: Resources,
    is_for_masters: bool,
    queue: QueueId,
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
            bucket: BucketId {
                size,
                is_for_masters: ask.role == Role::Master,
                queue: app.queue,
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
    /// These are the next ask of each bucket, and the index of the one that was last returned.
    heads: Vec<(Rank, BucketId)>,
    taken: Option<usize>,
}

impl WaitList {
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    pub fn join_type(&mut self, name: &str) -> JobTypeId {
        let own = self.types.iter().position(|known| known.name == name);
        let unused = || self.types.iter().position(|known| known.apps == 0);
        let index = own.or_else(unused).unwrap_or(self.types.len());
        if index == self.types.len() {
            self.types.push(TypeShare::default());
        }
        name.clone_into(&mut self.types[index].name);
        self.types[index].apps += 1;
        JobTypeId(index)
    }

    pub fn leave_type(&mut self, job_type: JobTypeId, used: Resources) {
        self.types[job_type.0].apps -= 1;
        self.types[job_type.0].used -= used;
    }

    /// One application of this type used to hold `before`, and now holds `after`.
    pub fn book(&mut self, job_type: JobTypeId, before: Resources, after: Resources) {
        let used = &mut self.types[job_type.0].used;
        *used = *used - before + after;
    }

    /// A type that the quota table has yet to meet gets an even share.
    pub fn set_shares(&mut self, shares: &[(String, f64)]) {
        for job_type in &mut self.types {
            let known = shares.iter().find(|(name, _)| *name == job_type.name);
            job_type.share = known.map_or(1.0 / (shares.len() + 1) as f64, |&(_, share)| share);
        }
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

    fn insert(&mut self, QueueEntry { bucket: id, key }: QueueEntry) {
        match self.find(id) {
            Ok(index) => {
                let bucket = &mut self.buckets[index];
                bucket.keys.insert(key);
                bucket.first = bucket.first.min(key);
            }
            Err(index) => self.buckets.insert(index, Bucket { id, first: key, keys: [key].into() }),
        }
    }

    fn remove(&mut self, QueueEntry { bucket: id, key }: QueueEntry) {
        let index = self.find(id).expect("a listed ask has a bucket");
        let bucket = &mut self.buckets[index];
        bucket.keys.remove(&key);
        if bucket.keys.is_empty() {
            self.buckets.remove(index);
        } else if bucket.first == key {
            bucket.first = *bucket.keys.first().expect("the bucket is not empty");
        }
    }

    fn find(&self, id: BucketId) -> Result<usize, usize> {
        self.buckets.binary_search_by(|bucket| bucket.id.cmp(&id))
    }

    /// Returns the buckets that fit in `room`, and that the administrator's limits allow.
    fn allowed(&self, ledger: &Ledger, room: Resources) -> impl Iterator<Item = &Bucket> {
        let small_enough =
            self.buckets.iter().take_while(move |bucket| bucket.id.size.memory_mb() <= room.memory_mb());
        small_enough.filter(move |Bucket { id, .. }| {
            id.size.fits_in(room)
                && ledger.is_within_limits(id.queue, id.size)
                && id.limited_user.is_none_or(|user| {
                    ledger.is_within_user_limit(id.queue, user, Resources::NONE, Resources::NONE)
                })
                && (!id.is_for_masters || admits_master(ledger, id.queue, id.size))
        })
    }

    /// Returns the first ask of each such bucket.
    pub fn heads(&self, ledger: &Ledger, room: Resources) -> impl Iterator<Item = Rank> {
        self.allowed(ledger, room).map(|bucket| self.head(bucket, ledger))
    }

    pub fn heads_over_limit(&self, ledger: &Ledger) -> impl Iterator<Item = Rank> {
        let stopped =
            self.buckets.iter().filter(|Bucket { id, .. }| !ledger.is_within_limits(id.queue, id.size));
        stopped.map(|bucket| self.head(bucket, ledger))
    }

    pub fn rewind(&self, cursor: &mut MergeCursor, ledger: &Ledger, room: Resources) {
        cursor.taken = None;
        cursor.heads.clear();
        cursor.heads.extend(self.allowed(ledger, room).map(|bucket| (self.head(bucket, ledger), bucket.id)));
    }

    pub fn next(&self, cursor: &mut MergeCursor) -> Option<Rank> {
        if let Some(taken) = cursor.taken {
            let (rank, bucket) = &mut cursor.heads[taken];
            // The bucket has gone if its last ask has been parked since.
            let bucket = self.find(*bucket).ok().map(|index| &self.buckets[index]);
            match bucket.and_then(|bucket| bucket.keys.range((Excluded(rank.key), Unbounded)).next()) {
                Some(&key) => *rank = Rank { precedence: key.precedence, key, ..*rank },
                None => {
                    cursor.heads.swap_remove(taken);
                }
            }
        }
        cursor.taken = (0..cursor.heads.len()).min_by_key(|&index| &cursor.heads[index].0);
        cursor.taken.map(|index| cursor.heads[index].0)
    }

    fn head(&self, bucket: &Bucket, ledger: &Ledger) -> Rank {
        self.rank(bucket.id.queue, bucket.id.job_type, bucket.first, ledger)
    }

    /// Brings a rank up to date with what its queue and its job type now hold.
    pub fn rerank(&self, rank: Rank, ledger: &Ledger) -> Rank {
        self.rank(rank.queue, rank.job_type, rank.key, ledger)
    }

    #[inline]
    pub fn rank(&self, queue: QueueId, job_type: JobTypeId, key: SortKey, ledger: &Ledger) -> Rank {
        let TypeShare { used, share, .. } = &self.types[job_type.0];
        Rank {
            guarantees_met: ledger.guarantees_met(queue),
            precedence: key.precedence,
            is_borrowing: used.dominant_share(ledger.capacity()) >= *share,
            key,
            queue,
            job_type,
        }
    }

    pub fn audit(&self, used_by_apps: Resources, listed_asks: usize) -> Result<(), String> {
        let used: Resources = self.types.iter().map(|job_type| job_type.used).sum();
        if used != used_by_apps {
            return Err(format!("the job types hold {used}, and their applications {used_by_apps}"));
        }
        let keys: usize = self.buckets.iter().map(|bucket| bucket.keys.len()).sum();
        if keys != listed_asks {
            return Err(format!(
                "the wait list has {keys} asks, and the applications have listed {listed_asks}"
            ));
        }
        Ok(())
    }
}
