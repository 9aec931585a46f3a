//! Fair's preemption. An application is starved once it has been short of its fair share for too long, or its
//! queue of its minimum. Room is then made for it node by node, at the cost of applications that stay above
//! their own fair share. An application master is taken only where no node has enough other containers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::repeat_n;

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{AppId, ContainerId, Location, NodeId, Preemption, Resources, Role, Timestamp, digest};

use super::Preempted;
use crate::{App, Ledger, Node, PendingAsk, QueueId, QueueTree};

/// After its grace, an application is left to use what it got for four heartbeats and ten seconds more.
const SETTLING_SECONDS: f64 = 14.0;

#[derive(Debug, Default)]
pub(super) struct Monitor {
    /// Each was last seen to have its due at this time. Fair looks only while the cluster is busy, and only at those
    /// that want more, so a timeout has often passed already when a shortage begins.
    apps_satisfied: FxHashMap<AppId, Timestamp>,
    queues_satisfied: FxHashMap<QueueId, Timestamp>,
    /// These were starved for their queue's minimum when they were last looked at.
    pub below_minimum: FxHashSet<AppId>,
    /// Nothing more is preempted for these applications before these times.
    settling: FxHashMap<AppId, Timestamp>,
    /// The time at which each chosen container dies.
    doomed: BTreeMap<ContainerId, Timestamp>,
}

/// The containers whose end would make room on a node, and how many of them are masters.
struct Room {
    node: NodeId,
    victims: Vec<ContainerId>,
    masters: usize,
}

impl Monitor {
    pub fn round(&mut self, now: Timestamp, ledger: &Ledger, rules: Preemption) -> Preempted {
        let mut preempted = Preempted::default();
        self.settling.retain(|_, until| *until > now);
        self.doomed.retain(|&id, deadline| {
            // A round comes only while something waits, and a kill that is long overdue would serve nobody.
            let is_wanted = ledger.container(id).is_some() && now.seconds_since(*deadline) < SETTLING_SECONDS;
            if is_wanted && *deadline <= now {
                preempted.killed.push(id);
            }
            is_wanted && *deadline > now
        });
        if ledger.share(ledger.queue(QueueTree::ROOT).usage.used) <= rules.least_utilisation {
            return preempted;
        }
        self.apps_satisfied.retain(|&id, _| ledger.app(id).is_some());
        self.below_minimum.retain(|&id| ledger.app(id).is_some());
        let mut starved = Vec::new();
        for queue in ledger.queues().all() {
            self.find_starved(queue, now, ledger, &mut starved);
        }
        let mut taken = FxHashMap::default();
        for &id in self.doomed.keys() {
            let placement = ledger.container(id).expect("only running containers are kept").placement;
            *taken.entry(placement.app).or_default() += placement.size;
        }
        for (id, lack) in starved {
            self.settling.insert(id, now.plus_seconds(rules.grace_seconds + SETTLING_SECONDS));
            let app = ledger.app(id).expect("a starved application is known");
            for (size, place) in containers_within(lack, id, app, ledger) {
                let room = self.best_room(place, size, &taken, ledger);
                let Some(Room { node, victims, .. }) = room.filter(|room| !room.victims.is_empty()) else {
                    if place == Location::Anywhere { break } else { continue }
                };
                preempted.promised.push((node, id));
                for victim in victims {
                    let placement =
                        ledger.container(victim).expect("a node lists only running containers").placement;
                    *taken.entry(placement.app).or_default() += placement.size;
                    self.doomed.insert(victim, now.plus_seconds(rules.grace_seconds));
                }
            }
        }
        preempted
    }

    /// Appends each of the queue's starved applications, with the MiB that are to be freed for it.
    fn find_starved(
        &mut self,
        id: QueueId,
        now: Timestamp,
        ledger: &Ledger,
        starved: &mut Vec<(AppId, u64)>,
    ) {
        let queue = ledger.queue(id);
        let rule = queue.settings.starvation;
        let is_overdue = |since: Timestamp, seconds: Option<f64>| {
            seconds.is_some_and(|most| now.seconds_since(since) >= most)
        };
        let minimum = queue.settings.minimum.of(ledger.whole());
        let mut below_minimum = minimum.each_min(queue.usage.used + queue.usage.pending) - queue.usage.used;
        if below_minimum == Resources::NONE {
            self.queues_satisfied.insert(id, now);
        }
        if !is_overdue(
            self.queues_satisfied.get(&id).copied().unwrap_or_default(),
            rule.below_minimum_seconds,
        ) {
            below_minimum = Resources::NONE;
        }
        let has_nothing_to_note = below_minimum == Resources::NONE && self.below_minimum.is_empty();
        if queue.usage.pending == Resources::NONE
            || rule.below_fair_share_seconds.is_none() && has_nothing_to_note
        {
            return;
        }

        let apps = queue.own_apps.iter().filter(|app| !self.settling.contains_key(app));
        let apps = apps.filter_map(|&app| Some((app, ledger.app(app)?)));
        let mut apps: Vec<(AppId, &App)> = apps.filter(|(_, app)| app.pending != Resources::NONE).collect();
        apps.sort_by_key(|(_, app)| ledger.share_in(id, app.used).to_bits());
        let mut lacks = vec![Resources::NONE; apps.len()];
        for (&(app_id, app), lack) in apps.iter().zip(&mut lacks) {
            let due = ledger.fair_share_of(app_id, id).times(rule.threshold).of(ledger.whole());
            let due = due.each_min(app.used + app.pending);
            let satisfied = self.apps_satisfied.entry(app_id).or_insert(app.submission.submit_time);
            let is_short = ledger.share_in(id, app.used) < ledger.share_in(id, due);
            if !is_short {
                *satisfied = now;
            }
            if !is_short || !is_overdue(*satisfied, rule.below_fair_share_seconds) {
                break;
            }
            *lack = due - app.used;
            below_minimum -= *lack;
        }
        for ((app_id, app), mut lack) in apps.into_iter().zip(lacks) {
            let rest = app.pending - lack;
            self.below_minimum.remove(&app_id);
            if below_minimum != Resources::NONE {
                self.below_minimum.insert(app_id);
                // Hadoop gives an application that wants more than the queue lacks the difference, and not the lack.
                let wants_more = ledger.share_in(id, rest) > ledger.share_in(id, below_minimum);
                lack += if wants_more { rest - below_minimum } else { rest };
                below_minimum = if wants_more { Resources::NONE } else { below_minimum - rest };
            }
            if lack != Resources::NONE {
                starved.push((app_id, lack.memory_mb()));
            }
        }
    }

    /// Returns the first room that costs fewest masters. It looks beyond the place only to spare a master.
    fn best_room(
        &self,
        place: Location,
        size: Resources,
        taken: &FxHashMap<AppId, Resources>,
        ledger: &Ledger,
    ) -> Option<Room> {
        let search = |mut best: Option<Room>, nodes: &mut dyn Iterator<Item = &Node>| {
            for node in nodes {
                let most_masters = best.as_ref().map_or(usize::MAX, |room| room.masters);
                if most_masters == 0 {
                    break;
                }
                best = self
                    .room_on(node, size, taken, ledger)
                    .filter(|room| room.masters < most_masters)
                    .or(best);
            }
            best
        };
        let nearby = match place {
            Location::Node(node) => self.room_on(ledger.node(node)?, size, taken, ledger),
            Location::Rack(rack) => search(None, &mut ledger.nodes().filter(|node| node.info.rack == rack)),
            Location::Anywhere => return search(None, &mut ledger.nodes()),
        };
        search(Some(nearby?), &mut ledger.nodes())
    }

    /// Returns the newest containers whose end would make room for this size, with masters last. As in Hadoop, the first
    /// is chosen before the free room is looked at. On a node where some are doomed already, that room is promised to another.
    fn room_on(
        &self,
        node: &Node,
        size: Resources,
        taken: &FxHashMap<AppId, Resources>,
        ledger: &Ledger,
    ) -> Option<Room> {
        let mut candidates: Vec<ContainerId> =
            node.containers.iter().copied().filter(|id| !self.doomed.contains_key(id)).collect();
        let mut room = if candidates.len() < node.containers.len() { Resources::NONE } else { node.free() };
        let is_master = |id| ledger.container(id).is_some_and(|one| one.placement.role == Role::Master);
        candidates.sort_by_cached_key(|&id| (is_master(id), Reverse(id)));
        let mut victims: Vec<(ContainerId, AppId, Resources)> = Vec::new();
        for id in candidates {
            let placement = ledger.container(id)?.placement;
            let app = ledger.app(placement.app)?;
            let here: Resources =
                victims.iter().filter(|victim| victim.1 == placement.app).map(|victim| victim.2).sum();
            let left =
                app.used - taken.get(&placement.app).copied().unwrap_or_default() - here - placement.size;
            let is_preemptable = ledger.queue(app.queue).settings.is_preemptable;
            let due = ledger.fair_share_of(placement.app, app.queue).of(ledger.whole());
            if is_preemptable && ledger.share_in(app.queue, left) >= ledger.share_in(app.queue, due) {
                victims.push((id, placement.app, placement.size));
                room += placement.size;
            }
            if size.fits_in(room) {
                let victims: Vec<ContainerId> = victims.into_iter().map(|victim| victim.0).collect();
                let masters = victims.iter().filter(|&&id| is_master(id)).count();
                return Some(Room { node: node.info.id, victims, masters });
            }
        }
        None
    }
}

/// Returns as many of the application's waiting containers as fit in what it lacks, each with where room is sought for it.
fn containers_within(mut lack_mb: u64, id: AppId, app: &App, ledger: &Ledger) -> Vec<(Resources, Location)> {
    let mut containers = Vec::new();
    for ask in app.waiting() {
        let places =
            places_of(id, ask, ledger).into_iter().flat_map(|(place, count)| repeat_n(place, count as usize));
        for place in places.take((lack_mb / ask.size.memory_mb().max(1)) as usize) {
            lack_mb -= ask.size.memory_mb();
            containers.push((ask.size, place));
        }
    }
    containers
}

/// An ask counts each task on its nodes, on their racks and anywhere. Hadoop meets those counts in the order of a hash
/// table, and for each rack keeps to the level that it meets first. The hash here stands in for that of the hosts' names.
fn places_of(app: AppId, ask: &PendingAsk, ledger: &Ledger) -> Vec<(Location, u32)> {
    let mut places = ask.counts().collect::<Vec<_>>();
    places.sort_by_cached_key(|&(place, _)| {
        let [level, id] = match place {
            Location::Node(node) => [0, node.0.into()],
            Location::Rack(rack) => [1, rack.0.into()],
            Location::Anywhere => [2, 0],
        };
        digest([app.0, level, id].map(u64::to_le_bytes))
    });
    if places[0].0 == Location::Anywhere {
        return vec![places[0]];
    }
    let mut is_by_node = FxHashMap::default();
    places.retain(|&(place, _)| match place {
        Location::Node(node) => {
            ledger.node(node).is_some_and(|node| *is_by_node.entry(node.info.rack).or_insert(true))
        }
        Location::Rack(rack) => !*is_by_node.entry(rack).or_insert(false),
        Location::Anywhere => false,
    });
    places
}
