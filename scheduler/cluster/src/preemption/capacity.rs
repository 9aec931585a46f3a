//! Capacity's proportional preemption. From the root down, each parent's due is shared among its children in
//! proportion to their guarantees, up to what they want. A leaf that holds more than its due loses its newest
//! containers, a part in each round. Application masters are never taken.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, ContainerId, Preemption, QueueOrdering, Resources, Role, Timestamp};

use super::Preempted;
use crate::{Claim, Ledger, QueueId, QueueTree, water_level};

const NEGLIGIBLE: f64 = 1e-9;

#[derive(Debug, Default)]
pub(super) struct Monitor {
    /// The time at which each container was first chosen.
    chosen: FxHashMap<ContainerId, Timestamp>,
}

/// One queue at the start of a round, in shares of the cluster.
struct Standing {
    id: QueueId,
    held: f64,
    /// What it asks for, as far as its users' limits would let it have that.
    wanted: f64,
    guarantee: f64,
    /// The part of its excess that lies in queues which may be preempted.
    preemptable: f64,
    children: Vec<Standing>,
}

impl Monitor {
    pub fn round(&mut self, now: Timestamp, ledger: &Ledger, rules: Preemption) -> Preempted {
        self.chosen.retain(|_, since| now.seconds_since(*since) <= 2.0 * rules.grace_seconds);
        let mut preempted = Preempted::default();
        if ledger.queue(QueueTree::ROOT).usage.pending == Resources::NONE {
            return preempted;
        }
        let mut excesses = Vec::new();
        Standing::of(QueueTree::ROOT, ledger).find_excesses(1.0, ledger, rules, &mut excesses);
        if excesses.is_empty() {
            return preempted;
        }
        let mut tasks = tasks_by_app(ledger, &excesses);
        let mut allowance = rules.most_per_round;
        for (queue, mut excess) in excesses {
            for id in in_order_of_loss(queue, ledger) {
                let app = ledger.app(id).expect("a queue lists only known applications");
                let reservations =
                    app.waiting().next().map(|ask| (ask.size, ask.size.count_in(app.reserved)));
                let reservations =
                    reservations.into_iter().flat_map(|(size, count)| (0..count).map(move |_| (None, size)));
                let running = tasks.remove(&id).into_iter().flatten().map(|(id, size)| (Some(id), size));
                for (container, size) in reservations.chain(running) {
                    let share = ledger.share(size);
                    if excess <= NEGLIGIBLE || share > allowance + NEGLIGIBLE {
                        continue;
                    }
                    excess -= share;
                    allowance -= share;
                    match container {
                        Some(container) => self.choose(container, now, rules, &mut preempted),
                        None => preempted.unreserved.push(id),
                    }
                }
            }
        }
        preempted
    }

    /// A container dies only if it is chosen again after its grace.
    fn choose(
        &mut self,
        container: ContainerId,
        now: Timestamp,
        rules: Preemption,
        preempted: &mut Preempted,
    ) {
        if now.seconds_since(*self.chosen.entry(container).or_insert(now)) >= rules.grace_seconds {
            self.chosen.remove(&container);
            preempted.killed.push(container);
        }
    }
}

impl Standing {
    fn of(id: QueueId, ledger: &Ledger) -> Self {
        let (tree, queue) = (ledger.queues(), ledger.queue(id));
        let mut children: Vec<Self> = tree.children(id).map(|child| Self::of(child, ledger)).collect();
        children.sort_by_key(|child| child.id);
        let user_limit = ledger.user_limit(id);
        let wants = tree.members(id).map(|user| {
            let usage = tree.usage_of(user);
            let pending = ledger.share(usage.pending - usage.reserved);
            user_limit.map_or(pending, |limit| {
                pending.min(ledger.share(limit) - ledger.share(usage.held())).max(0.0)
            })
        });
        let held = ledger.share(queue.usage.held());
        let excess = (held - queue.guarantee).max(0.0);
        let preemptable = match &children[..] {
            [] if queue.settings.is_preemptable => excess,
            _ => children.iter().map(|child| child.preemptable).sum::<f64>().min(excess),
        };
        let wanted = wants.chain(children.iter().map(|child| child.wanted)).sum();
        Self { id, held, wanted, guarantee: queue.guarantee, preemptable, children }
    }

    /// Shares `due` among the children, and lists how much each leaf must give up in this round.
    fn find_excesses(
        &self,
        due: f64,
        ledger: &Ledger,
        rules: Preemption,
        excesses: &mut Vec<(QueueId, f64)>,
    ) {
        // Queues that are made on demand may together be guaranteed more than their parent.
        let promised: f64 = self.children.iter().map(|child| child.guarantee).sum();
        let scale = (if self.id == QueueTree::ROOT { 1.0 } else { self.guarantee } / promised).min(1.0);
        let claims: Vec<Claim> = self.children.iter().map(|child| child.claim(scale, ledger)).collect();
        let level = water_level(due, &claims);
        let mut dues: Vec<f64> = claims.iter().map(|claim| claim.at(level)).collect();
        // Those without a guarantee share evenly what the others leave.
        let even = |(claim, &due): (&Claim, &f64)| Claim {
            weight: f64::from(claim.weight == 0.0),
            least: due,
            ..*claim
        };
        let leftovers: Vec<Claim> = claims.iter().zip(&dues).map(even).collect();
        let level = water_level(due, &leftovers);
        for (due, claim) in dues.iter_mut().zip(&leftovers) {
            *due = claim.at(level);
        }

        let total: f64 =
            self.children.iter().zip(&dues).map(|(child, due)| (child.held - due).max(0.0)).sum();
        let pace = rules.pace * (rules.most_per_round / total).min(1.0);
        for (child, due) in self.children.iter().zip(dues) {
            let guarantee = scale * child.guarantee;
            let excess = child.held - due.max(guarantee);
            if !child.children.is_empty() {
                child.find_excesses(due, ledger, rules, excesses);
            } else if excess > NEGLIGIBLE
                && child.held > guarantee * (1.0 + rules.ignored_excess)
                && ledger.queue(child.id).settings.is_preemptable
            {
                excesses.push((child.id, pace * excess));
            }
        }
    }

    /// Nothing is preempted to take a leaf above its guarantee.
    fn claim(&self, scale: f64, ledger: &Ledger) -> Claim {
        let guarantee = scale * self.guarantee;
        let untouchable = (self.held - self.guarantee - self.preemptable).max(0.0);
        let most = if self.children.is_empty() { self.held.max(guarantee) } else { 1.0 };
        Claim {
            weight: guarantee,
            least: self.held.min(guarantee) + untouchable,
            most: most.min(self.held + self.wanted).min(ledger.queue(self.id).limit.memory),
        }
    }
}

/// This is the reverse of the order in which the queue serves its applications.
fn in_order_of_loss(queue: QueueId, ledger: &Ledger) -> Vec<AppId> {
    let queue = ledger.queue(queue);
    let mut apps: Vec<AppId> = queue.own_apps.iter().rev().copied().collect();
    apps.sort_by_key(|&id| {
        let app = ledger.app(id).expect("a queue lists only known applications");
        match queue.settings.ordering {
            QueueOrdering::Fifo => (app.submission.priority.unwrap_or(0), Reverse(0)),
            _ => (0, Reverse(app.used.memory_mb())),
        }
    });
    apps
}

/// Returns the task containers in these queues, the least urgent and newest first.
fn tasks_by_app(
    ledger: &Ledger,
    queues: &[(QueueId, f64)],
) -> FxHashMap<AppId, Vec<(ContainerId, Resources)>> {
    let is_in_queues =
        |app| ledger.app(app).is_some_and(|app| queues.iter().any(|(queue, _)| *queue == app.queue));
    let tasks = ledger
        .containers()
        .filter(|(_, one)| one.placement.role != Role::Master && is_in_queues(one.placement.app));
    let mut tasks: Vec<_> = tasks.collect();
    tasks.sort_unstable_by_key(|&(id, one)| Reverse((one.placement.priority, id)));
    let mut by_app = FxHashMap::<AppId, Vec<_>>::default();
    for (id, container) in tasks {
        by_app.entry(container.placement.app).or_default().push((id, container.placement.size));
    }
    by_app
}
