//! Delay scheduling: an application turns down distant nodes until it has had enough offers.

use yarnwise_domain::{Demand, Locality};

use super::StockKind;

/// Capacity's `node-locality-delay`.
const NODE_LOCALITY_DELAY: usize = 40;
/// Fair's `locality.threshold.node` and `.rack`, as a share of the nodes.
const FAIR_THRESHOLD: f64 = 0.5;

pub(super) struct Delay {
    priority: u32,
    offers: usize,
    /// For Fair only.
    allowed: Locality,
}

impl Default for Delay {
    fn default() -> Self {
        Self { priority: 0, offers: 0, allowed: Locality::Node }
    }
}

impl Delay {
    pub fn accepts(&mut self, kind: StockKind, demand: &Demand, offered: Locality, nodes: usize) -> bool {
        if self.priority != demand.priority {
            *self = Self { priority: demand.priority, ..Self::default() };
        }
        self.offers += 1;
        match kind {
            _ if !demand.has_preference() => true,
            StockKind::Fifo => true,
            StockKind::Capacity => self.capacity_accepts(demand, offered, nodes),
            StockKind::Fair => self.fair_accepts(offered, nodes),
        }
    }

    fn capacity_accepts(&mut self, demand: &Demand, offered: Locality, nodes: usize) -> bool {
        let spread = (demand.locations() as f64 / nodes as f64).min(1.0);
        let needed = match offered {
            Locality::Node => 0.0,
            Locality::Rack => NODE_LOCALITY_DELAY as f64,
            Locality::OffSwitch => f64::from(demand.pending()) * spread,
        };
        let accepts = self.offers as f64 > needed.min(nodes as f64);
        if accepts && offered != Locality::OffSwitch {
            self.offers = 0;
        }
        accepts
    }

    fn fair_accepts(&mut self, offered: Locality, nodes: usize) -> bool {
        if self.offers as f64 > FAIR_THRESHOLD * nodes as f64 && self.allowed != Locality::OffSwitch {
            self.allowed = if self.allowed == Locality::Node { Locality::Rack } else { Locality::OffSwitch };
            self.offers = 0;
        }
        let accepts = offered <= self.allowed;
        if accepts {
            (self.allowed, self.offers) = (offered, 0);
        }
        accepts
    }
}
