//! What the cluster's size and the administrator's rules allow, now and ever.

use super::{Ledger, shapes};
use crate::{App, AppId, Decision, Refusal, Resources, Role, Spare, pack};

/// So that a limit of a third admits one container of three.
const ROUNDING: f64 = 1e-9;

impl Ledger {
    /// What queues' shares are of: the cluster with all of its spare nodes running.
    pub fn whole(&self) -> Resources {
        let stopped = |spare: Spare| spare.nodes.saturating_sub(self.spare_nodes).into();
        self.config.spare.map_or(self.capacity, |spare| self.capacity + spare.capacity.times(stopped(spare)))
    }

    /// The nearest thing to `wanted` that the limits allow and some node can hold.
    pub fn grantable(&self, wanted: Resources) -> Resources {
        let limits = self.config.limits;
        shapes::fit(limits.round(wanted), self.possible_nodes().map(|(shape, _)| shape), limits)
    }

    /// What a request becomes: rounded up where that can be granted, and never cut.
    pub fn granted_for(&self, request: Resources) -> Resources {
        self.grantable(request).each_max(request)
    }

    #[inline]
    pub fn is_within_limit(&self, queue: usize, more: Resources) -> bool {
        let queue = self.queue(queue);
        queue.limit >= 1.0 || (queue.used + more).dominant_share(self.whole()) <= queue.limit + ROUNDING
    }

    #[inline]
    pub fn is_below_guarantee(&self, queue: usize) -> bool {
        let queue = self.queue(queue);
        queue.guarantee > 0.0 && queue.used.dominant_share(self.whole()) < queue.guarantee - ROUNDING
    }

    /// Whether one more application master stays within this share, both of the queue's limit and
    /// of either the cluster or the queue's guarantee. The first always does.
    pub fn admits_master(&self, queue: usize, size: Resources, share: f64) -> bool {
        let is_within = |held: Resources, part: f64| {
            held == Resources::NONE || (held + size).dominant_share(self.whole()) <= share * part
        };
        let queue = self.queue(queue);
        is_within(queue.masters, queue.limit)
            && (is_within(self.used_by_masters, 1.0)
                || queue.guarantee > 0.0 && is_within(queue.masters, queue.guarantee))
    }

    pub fn has_gang_slots(&self, user: usize, more: u64) -> bool {
        self.config.gang_slots_per_user.is_none_or(|most| self.user(user).gang_slots + more <= most.into())
    }

    /// Refuses a job that could not run at these sizes, one for each stage, with the cluster to itself.
    pub fn screen_job(&mut self, id: AppId, sizes: &[Resources]) -> Option<Decision> {
        let app = self.app(id)?;
        let refusal = app.submission.phases().find_map(|phase| {
            let stages = &app.submission.stages[phase.clone()];
            let members = phase.zip(stages).filter(|(_, stage)| stage.tasks > 0);
            let members: Vec<_> = members.map(|(at, stage)| (sizes[at], stage.least_containers())).collect();
            self.check(app, &members, stages[0].is_gang).err()
        })?;
        Some(self.refuse(id, refusal))
    }

    /// The same for what it now asks, which may be larger than what it said that it would.
    pub fn screen_asks(&mut self, id: AppId) -> Option<Decision> {
        let app = self.app(id)?;
        let mut gang = Vec::new();
        let refusal = app.waiting().find_map(|demand| {
            if let (Role::Stage(stage), true) = (demand.role, app.submission.is_gang(demand.role)) {
                let members = app.submission.stages[stage as usize].least_containers();
                gang.push((demand.size, members.min(demand.pending())));
            }
            self.check(app, &[(demand.size, 1)], false).err()
        });
        let refusal = refusal.or_else(|| self.check(app, &gang, true).err())?;
        Some(self.refuse(id, refusal))
    }

    fn refuse(&mut self, id: AppId, refusal: Refusal) -> Decision {
        if let Some(app) = self.apps.get_mut(&id) {
            app.refusal = Some(refusal);
            app.demands.iter_mut().for_each(|demand| demand.cancel());
        }
        self.changed.push(id);
        Decision::Refuse { app: id, reason: Box::new(refusal.into()) }
    }

    fn check(&self, app: &App, members: &[(Resources, u32)], is_gang: bool) -> Result<(), Refusal> {
        // Nodes may yet register, and until one has, nothing is known of them.
        if members.is_empty() || self.possible_nodes().next().is_none() {
            return Ok(());
        }
        members.iter().try_for_each(|&(size, _)| self.check_size(size))?;
        let containers: u64 = members.iter().map(|member| u64::from(member.1)).sum();
        let total: Resources = members.iter().map(|&(size, count)| size.times(count.into())).sum();
        if containers > 1 {
            let each =
                |(shape, nodes): (_, u32)| std::iter::repeat_n(shape, containers.min(nodes.into()) as usize);
            let rooms: Vec<Resources> = self.possible_nodes().flat_map(each).collect();
            pack(members, &rooms).ok_or(Refusal::TooManyAtOnce { containers, total })?;
        }
        if let Some(limit) =
            self.config.gang_slots_per_user.filter(|&most| is_gang && containers > most.into())
        {
            return Err(Refusal::OverUserSlots { members: containers, limit });
        }
        let (total, limit) = (total + app.master, self.queue(app.queue).limit);
        let whole = || self.possible_nodes().map(|(shape, nodes)| shape.times(nodes.into())).sum();
        if limit < 1.0 && total.dominant_share(whole()) > limit + ROUNDING {
            return Err(Refusal::OverQueueLimit { total, limit });
        }
        Ok(())
    }

    fn check_size(&self, size: Resources) -> Result<(), Refusal> {
        let mut shapes = self.possible_nodes().map(|(shape, _)| shape);
        let (most, limits) = (shapes.clone().map(Resources::fpgas).max().unwrap_or(0), self.config.limits);
        if size.fpgas() > most {
            Err(Refusal::TooFewFpgas { wanted: size.fpgas(), most })
        } else if !limits.allows(size) {
            Err(Refusal::OverMaximum { size, maximum: limits.maximum })
        } else if !shapes.any(|shape| size.fits_in(shape)) {
            Err(Refusal::FitsNoNode { size })
        } else {
            Ok(())
        }
    }

    fn possible_nodes(&self) -> impl Iterator<Item = (Resources, u32)> + Clone {
        let spare = self.config.spare.filter(|spare| spare.nodes > 0);
        self.shapes.at_most().chain(spare.map(|spare| (spare.capacity, spare.nodes)))
    }
}
