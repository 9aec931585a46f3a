//! An elastic stage gets the containers that its load needs: more at once, and fewer after a hold.
//! Amounts are in slots, each the size that the stage asks for. A container may hold several.

use std::cmp::Reverse;

use yarnwise_domain::{ContainerId, Decision, Load, NodeId, Resources, Role, Timestamp};

use super::Placer;

/// Above what would just keep up with a stream.
const HEADROOM: f64 = 1.15;
/// A stream's backlog should be gone in this long.
const CATCH_UP_SECONDS: f64 = 120.0;
const HOLD_MS: i64 = 60_000;
/// Larger containers would lose too much at once, and be slow to shed.
const MAX_SLOTS: u64 = 4;

#[derive(Default)]
pub(super) struct Pool {
    slots: u64,
    /// Since when it has needed less than that, and the most that it has needed since.
    calm: Option<(Timestamp, u64)>,
    containers: Option<u32>,
    pub stateful: Vec<ContainerId>,
}

struct Member {
    id: ContainerId,
    node: NodeId,
    size: Resources,
    slots: u64,
    holds_state: bool,
    is_on_spare: bool,
    is_draining: bool,
}

/// By vcores, since a memory kill changes the memory that is asked for.
pub(super) fn slots(size: Resources, asked: Resources) -> u64 {
    (size.vcores() / asked.vcores().max(1)).max(1)
}

fn slots_needed(load: &Load) -> u64 {
    match load.arrivals_per_s.zip(load.task_seconds) {
        Some((rate, seconds)) => {
            (seconds * (HEADROOM * rate + f64::from(load.backlog) / CATCH_UP_SECONDS)).ceil() as u64
        }
        None => u64::from(load.backlog) + u64::from(load.running),
    }
}

impl Pool {
    fn follow(&mut self, needed: u64, have: u64, has_backlog: bool, now: Timestamp) -> u64 {
        if needed >= self.slots || has_backlog {
            (self.slots, self.calm) = (needed.max(self.slots.min(have)), None);
            return self.slots;
        }
        let (since, peak) = self.calm.get_or_insert((now, 0));
        *peak = needed.max(*peak);
        if now - *since >= HOLD_MS {
            (self.slots, self.calm) = (*peak, None);
        }
        self.slots
    }
}

impl Placer {
    pub(super) fn scale(&mut self, load: &Load, decisions: &mut Vec<Decision>) {
        let Some(app) = self.ledger.app(load.app) else { return };
        let request = &app.submission.stages[load.stage as usize];
        let (least, most) = (u64::from(request.least_containers()), u64::from(request.most_containers()));
        let fewest_containers = if request.is_gang { least } else { 1 };
        let (asked, is_elastic) =
            (app.demand_for(load.stage).map(|demand| demand.size), request.is_elastic());
        let mut members = self.members(load, asked);
        let Some(tracked) = self.apps.get_mut(&load.app).filter(|_| is_elastic) else { return };
        tracked.work.set_tasks_left(load.stage, load.backlog.saturating_add(load.running));
        let pool = tracked.pools.entry(load.stage).or_default();
        pool.stateful = members.iter().filter(|member| member.holds_state).map(|member| member.id).collect();
        let draining: Vec<Member> = members.extract_if(.., |member| member.is_draining).collect();
        let have: u64 = members.iter().map(|member| member.slots).sum();
        let wanted = pool.follow(slots_needed(load).clamp(least, most), have, load.backlog > 0, self.now);
        let mut changes = Vec::new();
        let missing = if have > wanted {
            shed(&mut members, have - wanted, fewest_containers, &mut changes);
            0
        } else {
            self.grow(&members, wanted - have, &mut changes)
        };
        let missing = missing.max(fewest_containers.saturating_sub(members.len() as u64));
        // Those on draining nodes stay until their successors are there.
        let staying = members.len() + if missing > 0 { draining.len() } else { 0 };
        changes.extend(draining.iter().filter(|_| missing == 0).map(|member| Decision::Release(member.id)));

        let containers = (staying as u64 + missing) as u32;
        let pool = self.apps.get_mut(&load.app).and_then(|tracked| tracked.pools.get_mut(&load.stage));
        if pool.is_some_and(|pool| pool.containers.replace(containers) != Some(containers)) {
            decisions.push(Decision::Scale { app: load.app, stage: load.stage, containers });
        }
        decisions.append(&mut changes);
    }

    fn members(&self, load: &Load, asked: Option<Resources>) -> Vec<Member> {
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
    /// else waits. Returns the slots that are still missing.
    fn grow(&mut self, members: &[Member], mut missing: u64, changes: &mut Vec<Decision>) -> u64 {
        let Some(id) =
            members.first().and_then(|member| self.ledger.container(member.id)).map(|own| own.placement.app)
        else {
            return missing;
        };
        if self.fairness.waiting().any(|waiting| waiting != id) {
            return missing;
        }
        for member in members.iter().filter(|member| member.size.fpgas() == 0) {
            let (Some(app), Some(node)) = (self.ledger.app(id), self.ledger.node(member.node)) else {
                continue;
            };
            let slot = member.size.split(member.slots);
            let room = node.free() - self.kept_for_devices(node, slot, node.free().fpgas());
            let most = MAX_SLOTS.min(slot.count_in(self.ledger.config().limits.maximum));
            let more = missing.min(slot.count_in(room)).min(most.saturating_sub(member.slots));
            if more > 0
                && self.reservations.holder(member.node).is_none()
                && self.ledger.is_within_limit(app.queue, slot.times(more))
            {
                let size = slot.times(member.slots + more);
                self.ledger.resize(member.id, size);
                changes.push(Decision::Resize { container: member.id, size });
                missing -= more;
            }
        }
        missing
    }
}

/// Those that hold state go last, and those on spare nodes first, so that such nodes empty.
fn shed(members: &mut Vec<Member>, mut excess: u64, fewest_containers: u64, changes: &mut Vec<Decision>) {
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
