//! How a stock scheduler offers a node: how many containers one heartbeat may grant, and how long an ask waits
//! for its data.

use yarnwise_domain::{Resources, SchedulerKind};

use super::BaselineKind;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct OfferRules {
    pub most_containers: Option<u64>,
    pub most_off_switch: Option<u64>,
    /// Fair's `dynamic.max.assign` ends a heartbeat once it has given out over half of the node's room.
    pub stops_at_half: bool,
    pub delay: DelayRule,
    /// Under Fair, one application may reserve this share of the nodes, beyond those that hold its data.
    pub reservable_nodes: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum DelayRule {
    None,
    /// An ask lets so many offers pass before it takes its data's rack, and so many more before it takes any
    /// node. Without the second, that follows from how widely its data is spread.
    Capacity {
        for_node: u64,
        for_rack: Option<u64>,
    },
    /// The same, as shares of the cluster's nodes.
    Fair {
        for_node: f64,
        for_rack: f64,
    },
}

impl OfferRules {
    pub fn shipped(kind: SchedulerKind) -> Self {
        match kind {
            SchedulerKind::Capacity => Self {
                most_containers: Some(100),
                most_off_switch: Some(1),
                delay: DelayRule::Capacity { for_node: 40, for_rack: None },
                ..Self::UNBOUNDED
            },
            SchedulerKind::Fair => Self { most_containers: Some(1), ..Self::UNBOUNDED },
        }
    }

    const UNBOUNDED: Self = Self {
        most_containers: None,
        most_off_switch: None,
        stops_at_half: false,
        delay: DelayRule::None,
        reservable_nodes: 0.05,
    };

    pub(super) fn of(kind: BaselineKind) -> Self {
        let delay = match kind.family() {
            Some(family) if kind.is_as_shipped() => return Self::shipped(family),
            Some(SchedulerKind::Capacity) => DelayRule::Capacity { for_node: u64::MAX, for_rack: Some(0) },
            Some(SchedulerKind::Fair) => DelayRule::Fair { for_node: 1.0, for_rack: 1.0 },
            None => DelayRule::None,
        };
        Self { delay, ..Self::UNBOUNDED }
    }
}

/// What one heartbeat has granted so far.
#[derive(Default)]
pub(super) struct Granted {
    pub containers: u64,
    pub off_switch: u64,
    pub total: Resources,
}

impl Granted {
    /// `room` is what the node had free when it reported.
    pub fn ends_heartbeat(&self, rules: &OfferRules, room: Resources) -> bool {
        rules.most_containers.is_some_and(|most| self.containers >= most)
            || rules.most_off_switch.is_some_and(|most| self.off_switch >= most)
            || rules.stops_at_half && !self.total.fits_in(room.split(2))
    }
}
