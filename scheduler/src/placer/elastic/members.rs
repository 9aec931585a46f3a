//! A stage's containers, and which of them grow, shrink or go.

use std::cmp::Reverse;

use yarnwise_domain::{AppId, ContainerId, Decision, Load, NodeId, Resources, Role};

use super::slots;
use crate::placer::Placer;

/// Larger containers would lose too much at once, and be slow to shed.
const MAX_SLOTS: u64 = 4;

pub(super) struct Member {
    pub id: ContainerId,
    pub slots: u64,
    pub holds_state: bool,
    pub is_draining: bool,
    node: NodeId,
    size: Resources,
    is_on_spare: bool,
}

impl Placer {
    pub(super) fn members(&self, load: &Load, asked: Option<Resources>) -> Vec<Member> {
        let members = load.workers.iter().filter_map(|worker| {
            let placement = self.ledger.container(worker.container)?.placement;
            let node = self.ledger.node(placement.node)?;
            ((placement.app, placement.role) == (load.app, Role::Stage(load.stage))).then(|| Member {
                id: worker.container,
                node: placement.node,
                size: placement.size,
                slots: slots(placement.size, asked.unwrap_or(placement.size)),
                holds_state: worker.holds_state,
                is_on_spare: node.info.is_spare,
                is_draining: node.is_draining,
            })
        });
        let mut members: Vec<Member> = members.collect();
        members.sort_by_key(|member| member.id);
        members.dedup_by_key(|member| member.id);
        members
    }

    /// Growing in place needs no start-up, but would jump the queue, so it is done only where nobody
    /// else waits. Returns the slots that it has gained.
    pub(super) fn grow(
        &mut self,
        id: AppId,
        members: &mut [Member],
        wanted: u64,
        changes: &mut Vec<Decision>,
    ) -> u64 {
        if wanted == 0 || self.fairness.waiting().any(|waiting| waiting != id) {
            return 0;
        }
        let mut gained = 0;
        for member in members.iter_mut().filter(|member| member.size.fpgas() == 0) {
            let (Some(app), Some(node)) = (self.ledger.app(id), self.ledger.node(member.node)) else {
                continue;
            };
            let slot = member.size.split(member.slots);
            let room = node.free() - self.kept_for_devices(node, slot, node.free().fpgas());
            let most = MAX_SLOTS.min(slot.count_in(self.ledger.config().limits.maximum));
            let more = (wanted - gained).min(slot.count_in(room)).min(most.saturating_sub(member.slots));
            if more > 0
                && self.reservations.holder(member.node).is_none()
                && self.ledger.is_within_limit(app.queue, slot.times(more))
            {
                let size = slot.times(member.slots + more);
                self.ledger.resize(member.id, size);
                changes.push(Decision::Resize { container: member.id, size });
                member.slots += more;
                gained += more;
            }
        }
        gained
    }
}

/// Those that hold state go last, and those on spare nodes first, so that such nodes empty.
pub(super) fn shed(
    members: &mut Vec<Member>,
    mut excess: u64,
    fewest_containers: u64,
    changes: &mut Vec<Decision>,
) {
    members.sort_by_key(|member| (member.holds_state, !member.is_on_spare, Reverse(member.node), member.id));
    let mut left = members.len() as u64;
    members.retain(|member| {
        let is_released = member.slots <= excess && left > fewest_containers;
        let fewer = if is_released { member.slots } else { excess.min(member.slots - 1) };
        excess -= fewer;
        left -= u64::from(is_released);
        if is_released {
            changes.push(Decision::Release(member.id));
        } else if fewer > 0 {
            let size = member.size.split(member.slots).times(member.slots - fewer);
            changes.push(Decision::Resize { container: member.id, size });
        }
        !is_released
    });
}
