//! An elastic stage gets the containers that its load needs: more at once, and fewer after a hold.
//! Amounts are in slots, each the size that the stage asks for. A container may hold several.

use std::cmp::Reverse;

use yarnwise_domain::{AppId, ContainerId, Decision, Load, NodeId, Resources, Role, Timestamp};

use super::Placer;
use super::choice::Seeker;
use super::fairness::Urgency;

/// Above what would just keep up with a stream.
const HEADROOM: f64 = 1.1;
/// A stream's backlog should be gone in this long.
const CATCH_UP_SECONDS: f64 = 240.0;
const HOLD_MS: i64 = 60_000;
/// For what it has released to come free, before it releases more.
const GIVE_WAY_MS: i64 = 30_000;
/// Larger containers would lose too much at once, and be slow to shed.
const MAX_SLOTS: u64 = 4;

#[derive(Default)]
pub(super) struct Pool {
    slots: u64,
    /// Since when it has needed less than that, and the most that it has needed since.
    calm: Option<(Timestamp, u64)>,
    containers: Option<u32>,
    /// What its containers have beyond a slot each, less those that wait for successors.
    extra_slots: i64,
    gave_way_at: Option<Timestamp>,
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

/// By vcores if it has any, since a memory kill changes the memory that is asked for.
pub(super) fn slots(size: Resources, asked: Resources) -> u64 {
    size.vcores()
        .checked_div(asked.vcores())
        .or(size.memory_mb().checked_div(asked.memory_mb()))
        .unwrap_or(1)
        .max(1)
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
        let least = u64::from(request.least_containers());
        let user_limit =
            self.ledger.config().gang_slots_per_user.filter(|_| request.is_gang).unwrap_or(u32::MAX);
        let most = u64::from(request.most_containers().min(user_limit)).max(least);
        let fewest_containers = if request.is_gang { least } else { 1 };
        let (asked, is_elastic) =
            (app.demand_for(load.stage).map(|demand| demand.size), request.is_elastic());
        let mut members = self.members(load, asked);
        // A gang's slots are counted in containers, and what is on its way cannot be called back.
        let may_grow = !request.is_gang && app.placed(load.stage as usize) as usize == members.len();
        let asked_for = app.demand_for(load.stage).map_or(0, |demand| demand.pending().into());
        let owed = asked.map_or(0, |slot| self.slots_owed(load.app, slot));
        let Some(tracked) = self.apps.get_mut(&load.app).filter(|_| is_elastic) else { return };
        tracked.work.set_tasks_left(load.stage, load.backlog.saturating_add(load.running));
        let held = members.iter().map(|member| member.slots).sum::<u64>().min(most);
        let pool = tracked.pools.entry(load.stage).or_insert_with(|| Pool { slots: held, ..Pool::default() });
        pool.stateful = members.iter().filter(|member| member.holds_state).map(|member| member.id).collect();
        let draining: Vec<Member> = members.extract_if(.., |member| member.is_draining).collect();
        let have: u64 = members.iter().map(|member| member.slots).sum();
        let mut wanted = pool.follow(slots_needed(load).clamp(least, most), have, load.backlog > 0, self.now);
        if owed > 0 && have > least && pool.gave_way_at.is_none_or(|at| self.now - at >= GIVE_WAY_MS) {
            wanted = have.saturating_sub(owed).clamp(least, wanted);
            (pool.slots, pool.gave_way_at) = (wanted, Some(self.now));
        }
        let mut changes = Vec::new();
        let missing = if have > wanted {
            shed(&mut members, have - wanted, fewest_containers, &mut changes);
            0
        } else {
            let in_place = if may_grow { (wanted - have).saturating_sub(asked_for) } else { 0 };
            wanted - have - self.grow(load.app, &mut members, in_place, &mut changes)
        };
        let missing = missing.max(fewest_containers.saturating_sub(members.len() as u64));
        // Those on draining nodes stay until their successors are there.
        let staying = members.len() + if missing > 0 { draining.len() } else { 0 };
        changes.extend(draining.iter().filter(|_| missing == 0).map(|member| Decision::Release(member.id)));

        let containers = (staying as u64 + missing) as u32;
        let pool = self.apps.get_mut(&load.app).and_then(|tracked| tracked.pools.get_mut(&load.stage));
        if let Some(pool) = pool {
            pool.extra_slots =
                members.iter().map(|member| member.slots as i64 - 1).sum::<i64>() - draining.len() as i64;
            if pool.containers.replace(containers) != Some(containers) {
                decisions.push(Decision::Scale { app: load.app, stage: load.stage, containers });
            }
        }
        decisions.append(&mut changes);
    }

    pub(super) fn is_at_maximum(&self, seeker: &Seeker, stage: u32) -> bool {
        seeker.app.submission.stages[stage as usize].max_containers.is_some_and(|most| {
            let extra = seeker.tracked.pools.get(&stage).map_or(0, |pool| pool.extra_slots);
            i64::from(seeker.app.placed(stage as usize)) + extra >= most.into()
        })
    }

    /// Its containers never end by themselves. So what it holds beyond its queue's guarantee goes to
    /// a queue that is below its own, or to a job that is starving, where they find no other room.
    fn slots_owed(&self, id: AppId, slot: Resources) -> u64 {
        let Some(queue) = self.ledger.app(id).map(|app| app.queue) else { return 0 };
        let (whole, own) = (self.ledger.whole(), self.ledger.queue(queue));
        let owed =
            self.queues.heads(&self.ledger, whole, &[]).filter(|rank| rank.app != id).filter_map(|rank| {
                let seeker = self.seeker(rank.app).filter(|seeker| self.forbids(seeker).is_none())?;
                let (size, other) = (seeker.demand.size.with_fpgas(0), self.ledger.queue(seeker.app.queue));
                let wanted =
                    (size.times(seeker.demand.pending().into()) - self.ledger.free()).dominant_share(whole);
                let is_starving = matches!(seeker.tracked.urgency, Urgency::StarvingSince(_));
                let due =
                    if is_starving { wanted } else { other.guarantee - other.used.dominant_share(whole) };
                let borrowed = if seeker.app.queue == queue {
                    if is_starving { 1.0 } else { 0.0 }
                } else {
                    own.used.dominant_share(whole) - own.guarantee
                };
                Some(wanted.min(due).min(borrowed).max(0.0))
            });
        (owed.fold(0.0, f64::max) / slot.dominant_share(whole) - 1e-9).ceil() as u64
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
    /// else waits. Returns the slots that it has gained.
    fn grow(&mut self, id: AppId, members: &mut [Member], wanted: u64, changes: &mut Vec<Decision>) -> u64 {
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
