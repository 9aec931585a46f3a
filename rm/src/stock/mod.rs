//! YARN's own schedulers. Capacity and Fair are tuned as a good administrator would: several
//! containers a heartbeat, borrowing between queues, every resource counted, and delay scheduling.

mod delay;
mod order;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, Decision, Event, Ledger, NodeId, Policy, PolicyError, Role, Timestamp};

use delay::Delay;
use order::Order;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StockKind {
    Fifo,
    Capacity,
    Fair,
}

pub struct Stock {
    kind: StockKind,
    ledger: Ledger,
    order: Order,
    delays: FxHashMap<AppId, Delay>,
}

impl Policy for Stock {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            self.ledger.apply(now, event)?;
            match event {
                Event::Heartbeat(node) => self.fill(now, *node, decisions),
                Event::Finished { app, .. } => drop(self.delays.remove(app)),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Stock {
    pub fn new(kind: StockKind) -> Self {
        Self { kind, ledger: Ledger::default(), order: Order::new(kind), delays: FxHashMap::default() }
    }

    fn fill(&mut self, now: Timestamp, node: NodeId, decisions: &mut Vec<Decision>) {
        // An application that declines a node is offered it once a heartbeat.
        let mut declined = Vec::new();
        loop {
            while let Some(app) = self.ledger.next_changed() {
                self.order.update(app, &self.ledger);
            }
            let Some((app, priority)) = self.first_taker(node, &mut declined) else { break };
            let Some(group) = self.ledger.propose(now, app, priority, node) else { break };
            decisions.push(Decision::Place(group));
        }
    }

    fn first_taker(&mut self, node: NodeId, declined: &mut Vec<AppId>) -> Option<(AppId, u32)> {
        let node = self.ledger.node(node).filter(|node| self.ledger.limits().minimum.fits_in(node.free()))?;
        self.order.waiting(self.ledger.capacity()).find_map(|id| {
            let demand =
                self.ledger.app(id)?.waiting().next().filter(|demand| demand.size.fits_in(node.free()))?;
            let is_limited = self.kind != StockKind::Fifo && demand.role == Role::Master;
            if is_limited && !self.ledger.admits_master(demand.size) || declined.contains(&id) {
                return None;
            }
            let delay = self.delays.entry(id).or_default();
            if !delay.accepts(self.kind, demand, demand.locality_on(&node.info), self.ledger.node_count()) {
                declined.push(id);
                return None;
            }
            Some((id, demand.priority))
        })
    }
}
