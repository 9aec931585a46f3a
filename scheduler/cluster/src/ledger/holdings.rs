//! Books resources in two phases. A proposal holds room until the ResourceManager confirms or rejects
//! it, or until it expires. A confirmed container keeps that room until it ends.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use yarnwise_domain::{
    AppId, ContainerId, NodeId, Placement, PolicyError, Proposal, ProposalId, Resources, Role, Timestamp,
};

use super::{Container, Ledger, unknown};

/// An unanswered proposal keeps its room for this long. A ResourceManager normally answers in its next
/// message.
pub(super) const HOLD_MS: i64 = 30_000;

#[derive(Debug)]
pub(super) struct Hold {
    since: Timestamp,
    pub placements: SmallVec<[Placement; 1]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Booking {
    Take,
    GiveBack,
}

impl Ledger {
    /// Holds room for one container for each pair of an ask's priority and a node. It holds all of
    /// them, or none.
    pub fn propose(&mut self, now: Timestamp, app: AppId, members: &[(u32, NodeId)]) -> Option<Proposal> {
        let mut placements: SmallVec<[Placement; 1]> = SmallVec::new();
        for &(priority, node) in members {
            match self.hold(app, priority, node) {
                Some(placement) => placements.push(placement),
                None => {
                    for placement in &placements {
                        self.unhold(placement);
                    }
                    return None;
                }
            }
        }
        let id = ProposalId(self.first_held + self.held.len() as u64);
        self.held.push_back(Some(Hold { since: now, placements: placements.clone() }));
        Some(Proposal { id, placements })
    }

    /// A policy that grows a container calls this too, so that the room is held until the
    /// ResourceManager answers.
    pub fn resize(&mut self, id: ContainerId, size: Resources) {
        let Some(container) = self.containers.get_mut(&id) else { return };
        let old = container.placement;
        container.placement.size = size.with_fpgas(old.size.fpgas());
        let new = container.placement;
        self.account(&old, Booking::GiveBack);
        self.account(&new, Booking::Take);
    }

    /// Books the room that a policy has reserved for an application, replacing any earlier reservation.
    pub fn set_reserved(&mut self, id: AppId, reserved: Resources) {
        if let Some(app) = self.apps.get_mut(&id).filter(|app| app.reserved != reserved) {
            let before = std::mem::replace(&mut app.reserved, reserved);
            self.queues
                .book(app.queue, app.membership, |usage| usage.reserved = usage.reserved - before + reserved);
        }
    }

    fn hold(&mut self, id: AppId, priority: u32, node: NodeId) -> Option<Placement> {
        let host = self.nodes.get(&node)?;
        let app = self.apps.get_mut(&id).filter(|app| app.gate.is_none() && !app.has_blacklisted(node))?;
        let ask = app.ask_mut(priority)?;
        if ask.pending() == 0 || !ask.size.fits_in(host.free()) {
            return None;
        }
        let locality = ask.locality_on(&host.info);
        ask.take(&host.info, locality);
        let placement = Placement { app: id, priority, role: ask.role, node, size: ask.size, locality };
        self.account(&placement, Booking::Take);
        self.recount_pending(id);
        Some(placement)
    }

    fn unhold(&mut self, placement: &Placement) {
        self.account(placement, Booking::GiveBack);
        let app = self.apps.get_mut(&placement.app);
        let ask = app.and_then(|app| app.ask_mut(placement.priority));
        if let (Some(ask), Some(node)) = (ask, self.nodes.get(&placement.node)) {
            ask.give_back(&node.info, placement.locality);
        }
        self.recount_pending(placement.app);
    }

    fn slot(&self, proposal: ProposalId) -> Option<usize> {
        usize::try_from(proposal.0.checked_sub(self.first_held)?).ok()
    }

    /// Removes a proposal's hold and returns it. The room stays booked.
    fn settle(&mut self, proposal: ProposalId) -> Option<Hold> {
        let slot = self.slot(proposal)?;
        let hold = self.held.get_mut(slot)?.take();
        while self.held.pop_front_if(|hold| hold.is_none()).is_some() {
            self.first_held += 1;
        }
        hold
    }

    pub(super) fn confirm(&mut self, proposal: ProposalId, ids: &[ContainerId]) -> Result<(), PolicyError> {
        let members = match self.slot(proposal).map(|slot| self.held.get(slot)) {
            Some(Some(Some(hold))) => hold.placements.len(),
            Some(None) => return Err(unknown("group", proposal)),
            // Its node or its application may have gone while the answer was on its way.
            None | Some(Some(None)) => return Ok(()),
        };
        let repeats = ids.len() > 1 && ids.iter().collect::<BTreeSet<_>>().len() < ids.len();
        if ids.len() != members || repeats || ids.iter().any(|id| self.containers.contains_key(id)) {
            return Err(PolicyError::Contradiction(format!(
                "group {proposal} needs one new container a placement"
            )));
        }
        if let Some(Hold { since, placements }) = self.settle(proposal) {
            for (&id, &placement) in ids.iter().zip(&placements) {
                if let Some(ask) =
                    self.apps.get_mut(&placement.app).and_then(|app| app.ask_mut(placement.priority))
                {
                    ask.confirm();
                }
                self.start(id, Container { placement, since, proposal: Some(proposal) });
            }
        }
        Ok(())
    }

    /// Books a running container that this policy did not propose.
    pub(super) fn adopt(
        &mut self,
        since: Timestamp,
        id: ContainerId,
        placement: Placement,
    ) -> Result<(), PolicyError> {
        self.node(placement.node).ok_or_else(|| unknown("node", placement.node))?;
        self.check_role(placement.app, placement.role)?;
        if !self.containers.contains_key(&id) {
            self.account(&placement, Booking::Take);
            self.start(id, Container { placement, since, proposal: None });
        }
        Ok(())
    }

    fn start(&mut self, id: ContainerId, container: Container) {
        if let Some(node) = self.nodes.get_mut(&container.placement.node) {
            node.containers.push(id);
        }
        self.containers.insert(id, container);
    }

    pub(super) fn end(&mut self, id: ContainerId) {
        let Some(Container { placement, .. }) = self.containers.remove(&id) else { return };
        self.account(&placement, Booking::GiveBack);
        if let Some(node) = self.nodes.get_mut(&placement.node)
            && let Some(at) = node.containers.iter().position(|&other| other == id)
        {
            node.containers.swap_remove(at);
        }
    }

    pub(super) fn reject(&mut self, proposal: ProposalId) -> Result<(), PolicyError> {
        if self.slot(proposal).is_some_and(|slot| slot >= self.held.len()) {
            return Err(unknown("group", proposal));
        }
        self.withdraw(proposal);
        Ok(())
    }

    fn withdraw(&mut self, proposal: ProposalId) {
        for placement in self.settle(proposal).iter().flat_map(|hold| &hold.placements) {
            self.unhold(placement);
        }
    }

    pub(super) fn withdraw_all(&mut self, is_affected: impl Fn(&Placement) -> bool) {
        let must_go = |hold: &Option<Hold>| hold.iter().flat_map(|hold| &hold.placements).any(&is_affected);
        let holds = (self.first_held..).zip(&self.held).filter(|(_, hold)| must_go(hold));
        let proposals: Vec<ProposalId> = holds.map(|(number, _)| ProposalId(number)).collect();
        for proposal in proposals {
            self.withdraw(proposal);
        }
    }

    pub(super) fn expire_holds(&mut self, now: Timestamp) {
        while self.held.front().and_then(Option::as_ref).is_some_and(|hold| now - hold.since > HOLD_MS) {
            self.withdraw(ProposalId(self.first_held));
        }
    }

    /// Adds a placement to every running total, or subtracts it.
    fn account(&mut self, placement: &Placement, booking: Booking) {
        let Some(node) = self.nodes.get_mut(&placement.node) else { return };
        let Some(app) = self.apps.get_mut(&placement.app) else { return };
        let Placement { size, role, .. } = *placement;
        let book = |total: &mut Resources| match booking {
            Booking::Take => *total += size,
            Booking::GiveBack => *total -= size,
        };
        let was_full = node.is_full(self.config.limits.minimum);
        let step = if booking == Booking::Take { 1 } else { -1 };
        let user = &mut self.users.all[app.user.0];
        book(&mut node.used);
        book(&mut app.used);
        book(&mut user.used);
        self.queues.book(app.queue, app.membership, |usage| {
            book(&mut usage.used);
            if role == Role::Master {
                book(&mut usage.masters);
            }
        });
        let is_full = node.is_full(self.config.limits.minimum);
        if was_full && !is_full {
            self.not_full.insert(placement.node);
        } else if is_full && !was_full {
            self.not_full.remove(&placement.node);
        }
        match role {
            Role::Master => book(&mut app.master),
            Role::Stage(stage) => {
                let placed = &mut app.placed[stage as usize];
                *placed = placed.saturating_add_signed(step);
            }
        }
        if app.is_gang(role) {
            user.gang_slots = user.gang_slots.saturating_add_signed(step.into());
        }
        if size.fpgas() > 0 {
            let bitstream = app.submission.bitstream(role);
            match booking {
                Booking::Take => {
                    node.devices.take(bitstream, size.fpgas());
                }
                Booking::GiveBack => node.devices.give_back(bitstream, size.fpgas()),
            }
        }
        if self.changed.last() != Some(&placement.app) {
            self.changed.push(placement.app);
        }
    }
}
