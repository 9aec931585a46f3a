//! The ledger's invariant checker, which compares its running totals with a full recount.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Resources, Role};

use super::Ledger;
use crate::{Gate, QueueTree};

impl Ledger {
    /// Recounts every running total from the containers and holds themselves.
    pub fn audit(&self) -> Result<(), String> {
        let running = self.containers.values().map(|container| &container.placement);
        let held = self.held.iter().flatten().flat_map(|hold| &hold.placements);
        let mut by_node = FxHashMap::default();
        let mut by_app = FxHashMap::default();
        let mut by_queue = FxHashMap::default();
        let mut by_user = FxHashMap::default();
        let mut by_masters = Resources::NONE;
        let mut gang_slots = 0;
        for placement in running.chain(held) {
            let Some(app) = self.app(placement.app).filter(|_| self.nodes.contains_key(&placement.node))
            else {
                return Err(format!("{placement:?} outlived its node or application"));
            };
            *by_node.entry(placement.node).or_default() += placement.size;
            *by_app.entry(placement.app).or_default() += placement.size;
            for queue in self.queues.lineage(app.queue) {
                *by_queue.entry(queue).or_default() += placement.size;
            }
            *by_user.entry(app.user.0).or_default() += placement.size;
            if placement.role == Role::Master {
                by_masters += placement.size;
            }
            gang_slots += u64::from(app.is_gang(placement.role));
        }
        for (id, node) in &self.nodes {
            agree(format_args!("node {id}"), node.used, by_node.get(id))?;
        }
        let running = self.apps.values().filter(|app| matches!(app.gate, None | Some(Gate::MasterShare)));
        if running.count() != self.queues[QueueTree::ROOT].running_apps as usize {
            return Err("the queues miscount the running applications".to_owned());
        }
        let pending = self.apps.values().map(|app| app.pending).sum();
        agree(format_args!("the total of asks"), self.queues[QueueTree::ROOT].usage.pending, Some(&pending))?;
        for (id, app) in &self.apps {
            agree(format_args!("application {id}"), app.used, by_app.get(id))?;
        }
        for id in self.queues.all() {
            agree(
                format_args!("queue {:?}", self.queues[id].name),
                self.queues[id].usage.used,
                by_queue.get(&id),
            )?;
        }
        for (number, user) in self.users.all.iter() {
            agree(format_args!("user {:?}", user.name), user.used, by_user.get(&number))?;
        }
        if self.users.all.iter().map(|(_, user)| user.gang_slots).sum::<u64>() != gang_slots {
            return Err(format!("the users' gang slots do not add up to {gang_slots}"));
        }
        if self.nodes.values().map(|node| node.containers.len()).sum::<usize>() != self.containers.len() {
            return Err("the nodes do not list every container once".to_owned());
        }
        let capacity = self.nodes.values().map(|node| node.info.capacity).sum();
        agree(format_args!("the cluster"), self.capacity, Some(&capacity))?;
        agree(
            format_args!("the masters' total"),
            self.queues[QueueTree::ROOT].usage.masters,
            Some(&by_masters),
        )
    }

    /// Says whether the ledger holds nothing for any application, queue or user.
    pub fn is_idle(&self) -> bool {
        self.apps.is_empty()
            && self.free() == self.capacity
            && self.queues.is_empty()
            && self.user_count() == 0
    }
}

fn agree(what: std::fmt::Arguments, booked: Resources, counted: Option<&Resources>) -> Result<(), String> {
    let counted = counted.copied().unwrap_or_default();
    if booked == counted { Ok(()) } else { Err(format!("{what} is booked at {booked}, but holds {counted}")) }
}
