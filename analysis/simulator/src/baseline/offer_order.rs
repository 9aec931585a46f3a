//! The order in which YARN's own schedulers offer a node. From the root down, the child that is furthest below
//! its due goes first, and in a leaf the applications go by its ordering policy. Only queues with a waiting
//! application are kept, each in a sorted set of its parent's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use yarnwise_cluster::{App, GroupedSet, Ledger, Membership, QueueId, QueueTree, Visit};
use yarnwise_domain::{AppId, QueueOrdering, Resources, Role, SchedulerKind};

/// Once so many of a queue's applications have found no room, the rest are asked only if they could fit.
const LOOK_AHEAD: usize = 8;

pub(super) struct OfferOrder {
    family: Option<SchedulerKind>,
    branches: FxHashMap<QueueId, Branch>,
    apps: FxHashMap<AppId, Listed>,
}

#[derive(Default)]
struct Branch {
    /// Its place among its siblings.
    key: Option<QueueKey>,
    children: BTreeSet<QueueKey>,
    apps: GroupedSet<AppKey, Group>,
    /// So many of those applications wait for nothing smaller than each size.
    sizes: BTreeMap<Resources, u32>,
}

/// The bits of a float that is not negative sort as it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    tier: u8,
    priority: Reverse<u32>,
    fullness: u64,
    guarantee: Reverse<u64>,
    id: QueueId,
}

/// Applications go by priority or by what they hold, and then by age.
type AppKey = (Reverse<u32>, u64, AppId);

/// A limit that stops one of a group stops the rest of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Masters,
    /// The size is the smallest that they wait for.
    Tasks(Option<Membership>, Resources),
}

struct Listed {
    /// The lineage is kept, since a queue goes with its last application.
    queues: SmallVec<[QueueId; 4]>,
    place: Option<(AppKey, Group, Resources)>,
}

/// An application's reply to the offer of a node.
pub(super) enum Reply<T> {
    Takes(T),
    /// It waits for a node that is nearer to its data.
    Declines,
    FindsNoRoom,
    IsOverUserLimit,
    /// Capacity then serves no later application of the queue.
    IsOverQueueLimit,
}

impl OfferOrder {
    pub fn new(family: Option<SchedulerKind>) -> Self {
        Self { family, branches: FxHashMap::default(), apps: FxHashMap::default() }
    }

    /// Moves an application to its place, or takes it out if it has gone.
    pub fn update(&mut self, id: AppId, ledger: &Ledger) {
        let app = ledger.app(id);
        let place = app.and_then(|app| self.place_of(id, app, ledger));
        let known = self.apps.remove(&id);
        let new = || Some(Listed { queues: ledger.queues().lineage(app?.queue).collect(), place: None });
        let Some(mut listed) = known.or_else(new) else { return };
        if listed.place != place {
            let leaf = self.branches.entry(listed.queues[0]).or_default();
            if let Some((key, group, size)) = std::mem::replace(&mut listed.place, place) {
                leaf.apps.remove(key, group);
                let count = leaf.sizes.get_mut(&size).expect("a listed application's size is counted");
                *count -= 1;
                if *count == 0 {
                    leaf.sizes.remove(&size);
                }
            }
            if let Some((key, group, size)) = place {
                leaf.apps.insert(key, group);
                *leaf.sizes.entry(size).or_default() += 1;
            }
        }
        for pair in listed.queues.windows(2) {
            self.relink(pair[0], pair[1], ledger);
        }
        if app.is_some() {
            self.apps.insert(id, listed);
        }
    }

    /// Shares change with the size of the cluster.
    pub fn update_all(&mut self, ledger: &Ledger) {
        for id in self.apps.keys().copied().collect::<Vec<AppId>>() {
            self.update(id, ledger);
        }
    }

    fn place_of(&self, id: AppId, app: &App, ledger: &Ledger) -> Option<(AppKey, Group, Resources)> {
        let smallest = app.waiting().map(|ask| ask.size).reduce(Resources::each_min)?;
        let settings = &ledger.queue(app.queue).settings;
        let held_mb = app.used.memory_mb() as f64;
        let (priority, held) = match settings.ordering {
            _ if self.family.is_none() => (0, 0.0),
            QueueOrdering::Fifo => (app.submission.priority.unwrap_or(0), 0.0),
            QueueOrdering::Fair => (0, held_mb),
            QueueOrdering::SizeBasedFair => {
                (0, held_mb / (1.0 + held_mb + app.pending.memory_mb() as f64).log2())
            }
            QueueOrdering::Drf => (0, ledger.share(app.used)),
        };
        let group = match app.waiting().next()?.role {
            Role::Master => Group::Masters,
            Role::Stage(_) => Group::Tasks(settings.user_limit.map(|_| app.membership), smallest),
        };
        Some(((Reverse(priority), held.to_bits(), id), group, smallest))
    }

    fn relink(&mut self, id: QueueId, parent: QueueId, ledger: &Ledger) {
        let Some(branch) = self.branches.get(&id) else { return };
        let is_waiting = !branch.apps.is_empty() || !branch.children.is_empty();
        let (old, new) = (branch.key, is_waiting.then(|| self.key_of(id, parent, ledger)));
        match new {
            Some(_) => self.branches.entry(id).or_default().key = new,
            None => drop(self.branches.remove(&id)),
        }
        if old != new {
            let siblings = &mut self.branches.entry(parent).or_default().children;
            if let Some(old) = old {
                siblings.remove(&old);
            }
            siblings.extend(new);
        }
    }

    fn key_of(&self, id: QueueId, parent: QueueId, ledger: &Ledger) -> QueueKey {
        let queue = ledger.queue(id);
        let (tier, fullness) = if self.family == Some(SchedulerKind::Fair) {
            let memory = |amount: Resources| ledger.share(Resources::new(amount.memory_mb(), 0));
            let (used, minimum) = match ledger.queue(parent).settings.ordering {
                QueueOrdering::Drf if ledger.share(queue.usage.used) > memory(queue.usage.used) => {
                    (ledger.share(queue.usage.used), queue.settings.minimum.vcores)
                }
                QueueOrdering::Drf => (memory(queue.usage.used), queue.settings.minimum.memory),
                _ => {
                    let demand = memory(queue.usage.used + queue.usage.pending);
                    (memory(queue.usage.used), queue.settings.minimum.memory.min(demand))
                }
            };
            match queue.settings.weight {
                _ if used < minimum => (0, used / minimum),
                0.0 => (2, used),
                weight => (1, used / weight),
            }
        } else {
            let held = ledger.share(queue.usage.held());
            match queue.guarantee {
                0.0 => (2, held),
                guarantee => (u8::from(held >= guarantee), held / guarantee),
            }
        };
        let guarantee = Reverse(queue.guarantee.to_bits());
        QueueKey {
            tier,
            priority: Reverse(queue.settings.priority),
            fullness: fullness.to_bits(),
            guarantee,
            id,
        }
    }

    /// Offers this room to each waiting application in turn, until one takes it.
    pub fn offer<T>(
        &self,
        room: Resources,
        ledger: &Ledger,
        offer: &mut impl FnMut(AppId) -> Reply<T>,
    ) -> Option<T> {
        self.offer_under(QueueTree::ROOT, room, ledger, offer)
    }

    fn offer_under<T>(
        &self,
        id: QueueId,
        room: Resources,
        ledger: &Ledger,
        offer: &mut impl FnMut(AppId) -> Reply<T>,
    ) -> Option<T> {
        let branch = self.branches.get(&id)?;
        let queue = ledger.queue(id);
        let below_limit = queue.limit.of(ledger.whole()) - queue.usage.used;
        if below_limit.memory_mb() < ledger.config().limits.minimum.memory_mb() {
            return None;
        }
        let room = room.each_min(below_limit.with_fpgas(room.fpgas()));
        let [mut masters, mut tasks] = [0, 0];
        let taken = branch.apps.walk(|(_, _, app), group| match (offer(app), group) {
            (Reply::Takes(taken), _) => Visit::Stop(Some(taken)),
            (Reply::IsOverQueueLimit, _) if self.family == Some(SchedulerKind::Capacity) => Visit::Stop(None),
            (Reply::IsOverUserLimit, Group::Tasks(..)) => Visit::SkipGroup,
            (Reply::Declines, _) => Visit::Next,
            // Applications start in order, so of those that wait for a master only the first few are asked.
            (_, Group::Masters) => {
                masters += 1;
                if masters < LOOK_AHEAD { Visit::Next } else { Visit::SkipGroup }
            }
            (_, Group::Tasks(_, size)) => {
                tasks += 1;
                let is_hopeless = tasks == LOOK_AHEAD && !branch.sizes.keys().any(|size| size.fits_in(room));
                if is_hopeless {
                    Visit::Stop(None)
                } else if tasks >= LOOK_AHEAD && !size.fits_in(room) {
                    Visit::SkipGroup
                } else {
                    Visit::Next
                }
            }
        });
        taken.flatten().or_else(|| {
            branch.children.iter().find_map(|child| self.offer_under(child.id, room, ledger, offer))
        })
    }
}
