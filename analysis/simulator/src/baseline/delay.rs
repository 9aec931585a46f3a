//! Delay scheduling: an application declines nodes that are far from its data until it has had enough
//! offers.

use yarnwise_cluster::PendingAsk;
use yarnwise_domain::Locality;

use super::offer_rules::DelayRule;

/// The delay-scheduling state of one ask.
pub(super) struct LocalityDelay {
    offers: u64,
    /// The cluster's count of skipped heartbeats when they were last added to `offers`.
    pub skipped: u64,
    /// The widest locality that the ask accepts so far. Only Fair uses it.
    allowed: Locality,
}

impl LocalityDelay {
    pub fn new(skipped: u64) -> Self {
        Self { offers: 0, skipped, allowed: Locality::Node }
    }

    /// Counts this offer, and returns whether the ask takes it. Each skipped heartbeat also counts as an
    /// offer.
    pub fn accepts(
        &mut self,
        rule: DelayRule,
        ask: &PendingAsk,
        offered: Locality,
        nodes: u64,
        skipped: u64,
    ) -> bool {
        self.offers += 1 + skipped - self.skipped;
        self.skipped = skipped;
        match (rule, offered) {
            _ if !ask.has_preference() => true,
            (DelayRule::None, _) | (DelayRule::Capacity { .. }, Locality::Node) => true,
            (DelayRule::Fair { for_node, for_rack }, _) => {
                self.relax([for_node, for_rack].map(|share| (share * nodes as f64) as u64));
                offered <= self.allowed
            }
            (DelayRule::Capacity { for_node, .. }, Locality::Rack) => self.offers > nodes.min(for_node),
            (DelayRule::Capacity { for_node, for_rack: Some(more) }, Locality::OffSwitch) => {
                self.offers > nodes.min(for_node.saturating_add(more))
            }
            (DelayRule::Capacity { for_rack: None, .. }, Locality::OffSwitch) => {
                let spread = (ask.locations() as f64 / nodes as f64).min(1.0);
                self.offers as f64 > (f64::from(ask.pending()) * spread).min(nodes as f64)
            }
        }
    }

    pub fn granted(&mut self, rule: DelayRule, locality: Locality) {
        if let DelayRule::Fair { .. } = rule {
            self.allowed = locality.min(self.allowed);
            self.offers = 0;
        } else if locality != Locality::OffSwitch {
            self.offers = 0;
        }
    }

    /// Fair accepts the next wider level once an ask has let more than so many offers pass at its present one.
    fn relax(&mut self, offers_by_level: [u64; 2]) {
        while let Some(&most) = offers_by_level.get(self.allowed as usize).filter(|&&most| self.offers > most)
        {
            self.allowed = if self.allowed == Locality::Node { Locality::Rack } else { Locality::OffSwitch };
            self.offers -= most + 1;
        }
    }
}
