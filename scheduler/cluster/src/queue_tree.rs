//! The tree of queues, with what each holds. Usage is booked on a queue and on every parent above
//! it, so a limit is checked by one walk to the root.
//!
//! The tree has only the queues that hold an application, and their parents.

use std::collections::BTreeSet;
use std::ops::Index;

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, QueueOrdering, QueueRule, QueueRules, QueueSettings, Resources, Share};

use crate::slab::Slab;
use crate::{Claim, UserId, water_level};

/// The id stays the same while the queue has applications, and is then reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(u32);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct QueueUsage {
    /// Containers that run, and those that are proposed.
    pub used: Resources,
    /// The part of `used` that application masters hold.
    pub masters: Resources,
    /// Room that YARN's own schedulers have reserved, which they count as held.
    pub reserved: Resources,
    /// What running applications still ask for. It is counted only under a scheduler's rules.
    pub pending: Resources,
    /// The masters that Capacity has let start, whether or not they have a container yet.
    pub admitted_masters: Resources,
    /// So many applications have been at a gate since a time when their user had another running. Capacity counts
    /// such a user as wanting more.
    pub held_back: u32,
}

impl QueueUsage {
    #[inline]
    pub(crate) fn wants_more(&self) -> bool {
        self.pending != Resources::NONE || self.held_back > 0
    }

    #[inline]
    pub fn held(self) -> Resources {
        self.used + self.reserved
    }
}

#[derive(Debug, Default)]
pub struct Queue {
    /// The last part of its path.
    pub name: String,
    pub parent: Option<QueueId>,
    /// The guarantee and the limit are shares of the cluster.
    pub guarantee: f64,
    pub limit: Share,
    /// The lowest limit of this queue and its parents.
    pub effective_limit: Share,
    pub settings: QueueSettings,
    /// Under Fair, this is its due among the queues that run an application.
    pub fair_share: Share,
    /// The usage and the applications include those of all queues under this one.
    pub usage: QueueUsage,
    pub apps: u32,
    pub running_apps: u32,
    /// These running applications are in this queue itself.
    pub(crate) own_apps: BTreeSet<AppId>,
    /// So many of this queue's own users want more, and they hold this much.
    pub(crate) active_users: u32,
    pub(crate) held_by_active_users: Resources,
    children: FxHashMap<String, QueueId>,
    memberships: FxHashMap<UserId, Membership>,
}

/// The id under which one user's usage of one queue is booked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Membership(u32);

#[derive(Debug)]
pub struct QueueTree {
    queues: Slab<Queue>,
    /// Each membership's usage, and the number of its applications.
    memberships: Slab<(QueueUsage, u32)>,
}

impl Default for QueueTree {
    fn default() -> Self {
        let mut queues = Slab::default();
        queues.insert(Queue {
            name: "root".into(),
            limit: Share::ALL,
            effective_limit: Share::ALL,
            ..Queue::default()
        });
        Self { queues, memberships: Slab::default() }
    }
}

impl Index<QueueId> for QueueTree {
    type Output = Queue;

    #[inline]
    fn index(&self, id: QueueId) -> &Queue {
        &self.queues[id.0]
    }
}

impl QueueTree {
    pub const ROOT: QueueId = QueueId(0);

    /// Returns the queue itself, and then its parents up to the root.
    #[inline]
    pub fn lineage(&self, id: QueueId) -> impl Iterator<Item = QueueId> + Clone {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// Returns the queues of the lineage that have a limit.
    #[inline]
    pub fn limiting(&self, id: QueueId) -> impl Iterator<Item = QueueId> + Clone {
        self.lineage(id)
            .take_while(|&id| self[id].effective_limit != Share::ALL)
            .filter(|&id| self[id].limit != Share::ALL)
    }

    /// Says whether the queue is this ancestor, or lies under it.
    pub fn is_under(&self, id: QueueId, ancestor: QueueId) -> bool {
        self.lineage(id).any(|id| id == ancestor)
    }

    /// Returns the queue's path, without `root.`.
    pub fn path(&self, id: QueueId) -> String {
        let below_root = self.lineage(id).filter(|&step| step != Self::ROOT || id == Self::ROOT);
        let mut names: Vec<&str> = below_root.map(|step| self[step].name.as_str()).collect();
        names.reverse();
        names.join(".")
    }

    pub fn usage_of(&self, membership: Membership) -> QueueUsage {
        self.memberships[membership.0].0
    }

    pub(crate) fn children(&self, id: QueueId) -> impl Iterator<Item = QueueId> + Clone {
        self[id].children.values().copied()
    }

    pub(crate) fn members(&self, id: QueueId) -> impl Iterator<Item = Membership> {
        self[id].memberships.values().copied()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = QueueId> {
        self.queues.iter().map(|(number, _)| QueueId(number))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queues.len() == 1 && self.memberships.len() == 0
    }

    /// Puts one application of this user in the queue, and adds the queue if need be.
    pub(crate) fn join(&mut self, path: &str, user: UserId, rules: &QueueRules) -> (QueueId, Membership) {
        let mut id = Self::ROOT;
        self.queues[id.0].apps += 1;
        for (name, rule) in rules.along(path) {
            id = match self[id].children.get(name) {
                Some(&child) => child,
                None => self.add_child(id, name, rule),
            };
            self.queues[id.0].apps += 1;
        }
        let memberships = &mut self.queues[id.0].memberships;
        let membership = *memberships
            .entry(user)
            .or_insert_with(|| Membership(self.memberships.insert(Default::default())));
        self.memberships[membership.0].1 += 1;
        (id, membership)
    }

    fn add_child(&mut self, parent: QueueId, name: &str, rule: Option<&QueueRule>) -> QueueId {
        let queue = Queue { name: name.to_owned(), parent: Some(parent), ..Queue::default() };
        let id = QueueId(self.queues.insert(queue));
        self.queues[parent.0].children.insert(name.to_owned(), id);
        self.apply_rule(id, rule);
        id
    }

    pub(crate) fn leave(&mut self, queue: QueueId, user: UserId, membership: Membership) {
        self.memberships[membership.0].1 -= 1;
        if self.memberships[membership.0].1 == 0 {
            self.memberships.remove(membership.0);
            self.queues[queue.0].memberships.remove(&user);
        }
        let mut next = Some(queue);
        while let Some(id) = next {
            next = self[id].parent;
            self.queues[id.0].apps -= 1;
            if let Some(parent) = next
                && self[id].apps == 0
            {
                let empty = self.queues.remove(id.0);
                self.queues[parent.0].children.remove(&empty.name);
            }
        }
    }

    pub(crate) fn reconfigure(&mut self, rules: &QueueRules) {
        self.apply_rule(Self::ROOT, Some(rules.root()));
        let mut unvisited: Vec<QueueId> = self.children(Self::ROOT).collect();
        while let Some(id) = unvisited.pop() {
            let path = format!("root.{}", self.path(id));
            self.apply_rule(id, rules.along(&path).last().and_then(|(_, rule)| rule));
            unvisited.extend(self.children(id));
        }
    }

    /// The queue's parent must have its own rule already.
    fn apply_rule(&mut self, id: QueueId, rule: Option<&QueueRule>) {
        let inherited_limit = self[id].parent.map_or(Share::ALL, |parent| self[parent].effective_limit);
        let queue = &mut self.queues[id.0];
        queue.guarantee = rule.map_or(0.0, QueueRule::total_guarantee);
        queue.limit = rule.map_or(Share::ALL, |rule| rule.limit);
        queue.effective_limit = queue.limit.each_min(inherited_limit);
        queue.settings = rule.map(|rule| rule.settings).unwrap_or_default();
    }

    pub(crate) fn set_running(&mut self, queue: QueueId, app: AppId, is_running: bool) {
        let own_apps = &mut self.queues[queue.0].own_apps;
        if is_running {
            own_apps.insert(app);
        } else {
            own_apps.remove(&app);
        }
        let mut next = Some(queue);
        while let Some(id) = next {
            let queue = &mut self.queues[id.0];
            queue.running_apps = if is_running { queue.running_apps + 1 } else { queue.running_apps - 1 };
            next = queue.parent;
        }
    }

    /// Gives a queue its fair share, and shares that out among the children that run an application. As in
    /// Hadoop, only a queue that orders by dominant share has vcores to share out.
    pub(crate) fn share_out(&mut self, id: QueueId, share: Share) {
        self.queues[id.0].fair_share = share;
        let children: Vec<QueueId> = self.children(id).collect();
        let divide = |total: f64, of: fn(Share) -> f64| {
            let claim = |&child: &QueueId| {
                let Queue { settings, limit, running_apps, .. } = self[child];
                let most = if running_apps > 0 { of(limit) } else { 0.0 };
                Claim {
                    weight: if most > 0.0 { settings.weight } else { 0.0 },
                    least: of(settings.minimum).min(most),
                    most,
                }
            };
            let claims: Vec<Claim> = children.iter().map(claim).collect();
            let level = water_level(total, &claims);
            claims.into_iter().map(|claim| claim.at(level)).collect::<Vec<f64>>()
        };
        let memory = divide(share.memory, |share| share.memory);
        let vcores = match self[id].settings.ordering {
            QueueOrdering::Drf => divide(share.vcores, |share| share.vcores),
            _ => vec![0.0; children.len()],
        };
        for ((child, memory), vcores) in children.into_iter().zip(memory).zip(vcores) {
            self.share_out(child, Share { memory, vcores });
        }
    }

    #[inline]
    pub(crate) fn book(&mut self, queue: QueueId, membership: Membership, change: impl Fn(&mut QueueUsage)) {
        let usage = &mut self.memberships[membership.0].0;
        let leaf = &mut self.queues[queue.0];
        if usage.wants_more() {
            leaf.active_users -= 1;
            leaf.held_by_active_users -= usage.held();
        }
        change(usage);
        if usage.wants_more() {
            leaf.active_users += 1;
            leaf.held_by_active_users += usage.held();
        }
        let mut next = Some(queue);
        while let Some(id) = next {
            let queue = &mut self.queues[id.0];
            change(&mut queue.usage);
            next = queue.parent;
        }
    }
}
