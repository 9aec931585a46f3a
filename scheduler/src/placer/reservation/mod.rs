//! An ask that smaller ones keep overtaking claims the room where it will fit soonest. Meanwhile
//! short tasks backfill that room, and are preempted if they are still there when it is needed.

mod book;
mod plan;

use yarnwise_domain::{AppId, Decision, NodeId, Resources};

use super::choice::Seeker;
use super::gang::{Gang, Members};
use super::queues::Rank;
use super::{Placer, System};
use book::Reservation;
pub(super) use book::Reservations;

/// For single containers. One gang may have a reservation besides.
const MAX_RESERVATIONS: usize = 4;
/// How long an ask is overtaken before it reserves.
const OVERTAKEN_MS: i64 = 2000;

impl Placer {
    pub(super) fn review_reservations(&mut self, decisions: &mut Vec<Decision>) {
        for id in self.reservations.all().iter().map(|reservation| reservation.rank.app).collect::<Vec<_>>() {
            self.replan_if_due(id);
            self.start_reserved(id, decisions);
        }
        let Some(last_served) = self.last_served.take().filter(|_| self.systems.has(System::Reservations))
        else {
            return;
        };
        let last_served = self.queues.rerank(last_served, &self.ledger);
        let heads = self.queues.heads(&self.ledger, self.ledger.whole());
        let mut overtaken: Vec<Rank> = heads.filter(|&rank| rank < last_served).collect();
        overtaken.sort_unstable();
        for rank in overtaken.into_iter().take(2 * MAX_RESERVATIONS) {
            let Some(seeker) = self.seeker(rank.app).filter(|_| self.reservations.of(rank.app).is_none())
            else {
                continue;
            };
            let singles =
                self.reservations.all().iter().filter(|reservation| !reservation.is_for_gang).count();
            if !matches!(self.gang(&seeker), Gang::None) {
                self.offer_to_gang(rank, decisions);
            } else if singles < MAX_RESERVATIONS
                && !self.lacks_only_a_device(&seeker)
                && !seeker.tracked.has_just_declined(self.now)
                && seeker.tracked.unserved_since.is_some_and(|since| self.now - since >= OVERTAKEN_MS)
            {
                self.reserve(rank, false);
            }
        }
    }

    /// A gang takes the reservation over from one of lower priority.
    pub(super) fn reserve_for_gang(&mut self, rank: Rank, decisions: &mut Vec<Decision>) {
        let held =
            self.reservations.all().iter().find(|reservation| reservation.is_for_gang).map(|held| held.rank);
        match held {
            _ if !self.systems.has(System::Reservations) => return,
            Some(held) if held.app == rank.app => {
                self.reservations.of_mut(rank.app).into_iter().for_each(|own| own.rank = rank);
                return;
            }
            Some(held) if held.standing() <= rank.standing() => {
                self.next_gang = Some(self.next_gang.map_or(rank, |next| next.min(rank)));
                return;
            }
            _ => {}
        }
        let ousted = held.and_then(|held| self.reservations.take(held.app));
        self.reservations.cancel(rank.app);
        self.reserve(rank, true);
        match ousted {
            Some(ousted) if self.reservations.of(rank.app).is_none() => self.reservations.add(ousted),
            _ => self.start_reserved(rank.app, decisions),
        }
    }

    /// The next device to come free will do, wherever that is.
    fn lacks_only_a_device(&self, seeker: &Seeker) -> bool {
        seeker.demand.size.fpgas() == 1 && self.ledger.free().fpgas() == 0
    }

    fn reserve(&mut self, rank: Rank, is_for_gang: bool) {
        let plan = self
            .seeker(rank.app)
            .and_then(|seeker| self.plan(&seeker, &self.allowed_members(&seeker)?, None));
        // A single container that fits somewhere already is waiting by its own choice.
        if let Some(plan) = plan.filter(|plan| is_for_gang || plan.start > self.now) {
            let (since, planned_at, lent, recalled) =
                (self.now, self.now, Default::default(), Default::default());
            self.reservations.add(Reservation { rank, is_for_gang, since, planned_at, plan, lent, recalled });
        }
    }

    fn allowed_members<'a>(&self, seeker: &Seeker<'a>) -> Option<Members<'a>> {
        match self.gang(seeker) {
            Gang::None => self.forbids(seeker).is_none().then(|| Members(vec![(seeker.demand, 1)])),
            Gang::Whole(members) => self.forbids_gang(seeker, &members).is_none().then_some(members),
            Gang::Incomplete { .. } => None,
        }
    }

    /// Each plan stands as long as all before it together. So forecasts that keep being wrong cannot
    /// move it for ever: it starts within three times the longest task in its way.
    fn replan_if_due(&mut self, id: AppId) {
        let is_due = |held: &Reservation| self.now - held.planned_at >= held.planned_at - held.since;
        let Some(held) =
            self.reservations.of(id).is_some_and(is_due).then(|| self.reservations.take(id)).flatten()
        else {
            return;
        };
        let plan = self
            .seeker(id)
            .and_then(|seeker| self.plan(&seeker, &self.allowed_members(&seeker)?, Some(&held)));
        if let Some(plan) = plan {
            self.reservations.add(Reservation { plan, planned_at: self.now, ..held });
        }
    }

    pub(super) fn start_reserved_on(&mut self, node: NodeId, decisions: &mut Vec<Decision>) {
        if let Some(id) = self.reservations.holder(node) {
            self.start_reserved(id, decisions);
        }
    }

    /// Starts it if its room is free, or recalls the backfill if nothing else is in its way.
    fn start_reserved(&mut self, id: AppId, decisions: &mut Vec<Decision>) {
        let Some(held) = self.reservations.of(id) else { return };
        let claims =
            || held.plan.claims.iter().filter_map(|(&node, &claim)| Some((self.ledger.node(node)?, claim)));
        if !claims().all(|(node, claim)| claim.fits_in(held.reclaimable(node, &self.ledger))) {
            return;
        }
        let members = self.seeker(id).and_then(|seeker| self.allowed_members(&seeker));
        let claimed: Resources = held.plan.claims.values().copied().sum();
        let is_as_planned = |members: Members| {
            members.total() == claimed
                && members
                    .0
                    .iter()
                    .all(|(ask, _)| held.plan.members.iter().any(|member| member.0 == ask.priority))
        };
        if !members.is_some_and(is_as_planned) {
            return self.reservations.cancel(id);
        }
        let mut in_the_way = Vec::new();
        for (node, claim) in claims() {
            let (mut room, mut backfill) =
                (node.free(), held.backfill(node, &self.ledger).collect::<Vec<_>>());
            // Those that were told already, and then the youngest, which lose least.
            backfill.sort_by_key(|(id, container)| (held.recalled.contains(id), container.since, *id));
            while let Some((id, container)) = backfill.pop().filter(|_| !claim.fits_in(room)) {
                room += container.placement.size;
                in_the_way.push(id);
            }
        }
        if in_the_way.is_empty() {
            match self.ledger.propose(self.now, id, &held.plan.members) {
                Some(group) => self.served(id, group, decisions),
                None => self.reservations.cancel(id),
            }
        } else if let Some(held) = self.reservations.of_mut(id) {
            held.plan.start = self.now;
            decisions
                .extend(in_the_way.into_iter().filter(|&id| held.recalled.insert(id)).map(Decision::Preempt));
        }
    }
}
