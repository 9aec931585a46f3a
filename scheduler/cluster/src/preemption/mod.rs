//! The preemption monitor, which serves every policy. At each round it chooses containers as the site's
//! scheduler would, and kills them once their grace has passed.

mod capacity;
mod fair;

use yarnwise_domain::{AppId, ContainerId, NodeId, SchedulerKind, Timestamp};

use crate::Ledger;

#[derive(Debug, Default)]
pub struct PreemptionMonitor {
    last_round: Timestamp,
    capacity: capacity::Monitor,
    fair: fair::Monitor,
}

/// What one round decided.
#[derive(Debug, Default)]
pub struct Preempted {
    pub killed: Vec<ContainerId>,
    /// Each of these applications must give up one reservation.
    pub unreserved: Vec<AppId>,
    /// Room for one container is being made on each of these nodes, for this application.
    pub promised: Vec<(NodeId, AppId)>,
}

impl PreemptionMonitor {
    /// Says whether Fair still keeps for an application the room that it made for it.
    pub fn is_starved(&self, app: AppId, ledger: &Ledger) -> bool {
        ledger.is_below_fair_share(app) || self.fair.below_minimum.contains(&app)
    }

    /// Returns `None` unless a round is due.
    #[inline]
    pub fn review(&mut self, now: Timestamp, ledger: &mut Ledger) -> Option<Preempted> {
        let rules = ledger.config().scheduler.as_ref()?;
        let (kind, preemption) = (rules.kind, rules.preemption?);
        if (0.0..preemption.interval_seconds).contains(&now.seconds_since(self.last_round)) {
            return None;
        }
        self.last_round = now;
        ledger.update_fair_shares(now);
        Some(match kind {
            SchedulerKind::Capacity => self.capacity.round(now, ledger, preemption),
            SchedulerKind::Fair => self.fair.round(now, ledger, preemption),
        })
    }
}
