//! Who is offered a node first. Queues have equal guarantees, so the one that holds least leads.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, Ledger, Resources, Submission};

use super::StockKind;

pub(super) struct Order {
    kind: StockKind,
    names: BTreeMap<String, usize>,
    queues: Vec<Queue>,
    members: FxHashMap<AppId, Member>,
}

#[derive(Default)]
struct Queue {
    used: Resources,
    waiting: BTreeSet<(u64, AppId)>,
}

struct Member {
    queue: usize,
    used: Resources,
    rank: u64,
}

impl Order {
    pub fn new(kind: StockKind) -> Self {
        Self { kind, names: BTreeMap::new(), queues: Vec::new(), members: FxHashMap::default() }
    }

    pub fn update(&mut self, id: AppId, ledger: &Ledger) {
        let known = self.members.remove(&id).map(|member| {
            let queue = &mut self.queues[member.queue];
            queue.used -= member.used;
            queue.waiting.remove(&(member.rank, id));
            member.queue
        });
        let Some(app) = ledger.app(id) else { return };
        let queue = known.unwrap_or_else(|| self.queue_of(&app.submission));
        // The bits of a positive float sort as it does. Equal ranks go by age.
        let rank = if self.kind == StockKind::Fair {
            app.used.dominant_share(ledger.capacity()).to_bits()
        } else {
            0
        };
        self.queues[queue].used += app.used;
        if app.waiting().next().is_some() {
            self.queues[queue].waiting.insert((rank, id));
        }
        self.members.insert(id, Member { queue, used: app.used, rank });
    }

    pub fn waiting(&self, cluster: Resources) -> impl Iterator<Item = AppId> {
        let mut queues: Vec<&Queue> = self.queues.iter().filter(|queue| !queue.waiting.is_empty()).collect();
        queues.sort_by_key(|queue| queue.used.dominant_share(cluster).to_bits());
        queues.into_iter().flat_map(|queue| queue.waiting.iter().map(|&(_, app)| app))
    }

    fn queue_of(&mut self, submission: &Submission) -> usize {
        let named = submission.queue.strip_prefix("root.").unwrap_or(&submission.queue);
        let name = match (self.kind, named) {
            (StockKind::Fifo, _) | (StockKind::Capacity, "") => "default",
            // Fair gives each user a queue, unless the job names one.
            (StockKind::Fair, "" | "default") => &submission.user,
            _ => named,
        };
        *self.names.entry(name.to_owned()).or_insert_with(|| {
            self.queues.push(Queue::default());
            self.queues.len() - 1
        })
    }
}
