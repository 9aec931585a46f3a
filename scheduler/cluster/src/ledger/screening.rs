//! Admission control: refuses a job or an ask that could not run even on an empty cluster.

use smallvec::SmallVec;
use yarnwise_domain::{AppId, Decision, Refusal, Resources, Role, Share, Timestamp};

use super::Ledger;
use crate::{App, pack, total_size};

/// The nodes that the ResourceManager expects have this long to register. After that, the rest count as
/// gone.
const REGISTRATION_MS: i64 = 600_000;

impl Ledger {
    /// Says whether the nodes have registered, so that a size that fits none of them will never fit.
    pub fn knows_its_nodes(&self, now: Timestamp) -> bool {
        let known: u64 = self.possible_nodes().map(|(_, nodes)| u64::from(nodes)).sum();
        let has_waited = self.configured_at.is_some_and(|since| now - since >= REGISTRATION_MS);
        known > 0 && (known >= self.config.expected_nodes.into() || has_waited)
    }

    /// Refuses a job that could not run at these sizes, one for each stage, with the cluster to itself.
    pub fn screen_job(&mut self, now: Timestamp, id: AppId, sizes: &[Resources]) -> Option<Decision> {
        let refusal = self.objection(now, id, sizes)?;
        Some(self.refuse(id, refusal))
    }

    /// Returns the reason for which [`Self::screen_job`] would refuse the job, and changes nothing.
    pub fn objection(&self, now: Timestamp, id: AppId, sizes: &[Resources]) -> Option<Refusal> {
        let app = self.app(id)?;
        app.graph.phases().iter().map(|phase| phase.stages.clone()).find_map(|phase| {
            let stages = &app.submission.stages[phase.clone()];
            let members = phase.zip(stages).filter(|(_, stage)| stage.tasks > 0);
            let members: Vec<_> = members.map(|(at, stage)| (sizes[at], stage.least_containers())).collect();
            self.check(now, app, &members, stages[0].containers.is_gang).err()
        })
    }

    /// Refuses a job if this ask could never be met. An ask may be larger than the submission said, and
    /// must fit beside the application master.
    pub fn screen_ask(&mut self, now: Timestamp, id: AppId, priority: u32) -> Option<Decision> {
        let app = self.app(id)?;
        let ask = app.ask(priority).filter(|ask| ask.pending() > 0)?;
        let verdict = match ask.role {
            Role::Stage(stage) if app.is_gang(ask.role) => {
                let members = app.graph.stages_beside(stage as usize).filter_map(|stage| {
                    let ask = app.ask_for_stage(stage as u32).filter(|ask| ask.pending() > 0)?;
                    Some((ask.size, app.submission.stages[stage].least_containers().min(ask.pending())))
                });
                self.check(now, app, &members.collect::<Vec<_>>(), true)
            }
            _ => self.check(now, app, &[(ask.size, 1)], false),
        };
        Some(self.refuse(id, verdict.err()?))
    }

    /// Says whether these containers would all fit the cluster if it were empty.
    pub fn could_hold(&self, members: &[(Resources, u32)]) -> bool {
        let containers: u64 = members.iter().map(|member| u64::from(member.1)).sum();
        let holds_any = |shape| members.iter().all(|&(size, _)| size.fits_in(shape));
        let ample = self.possible_nodes().filter(|&(shape, _)| holds_any(shape));
        if ample.map(|(_, nodes)| u64::from(nodes)).sum::<u64>() >= containers {
            return true;
        }
        let each =
            |(shape, nodes): (_, u32)| std::iter::repeat_n(shape, containers.min(nodes.into()) as usize);
        let empty_nodes: Vec<Resources> = self.possible_nodes().flat_map(each).collect();
        pack(members, &empty_nodes, |_, _, _| true).is_some()
    }

    fn refuse(&mut self, id: AppId, refusal: Refusal) -> Decision {
        if let Some(app) = self.apps.get_mut(&id) {
            app.refusal = Some(refusal);
            for ask in &mut app.asks {
                ask.cancel();
            }
        }
        self.recount_pending(id);
        self.changed.push(id);
        Decision::Refuse { app: id, reason: Box::new(refusal.into()) }
    }

    fn check(
        &self,
        now: Timestamp,
        app: &App,
        members: &[(Resources, u32)],
        is_gang: bool,
    ) -> Result<(), Refusal> {
        let limits = self.config.limits;
        if let Some(&(size, _)) = members.iter().find(|&&(size, _)| !limits.allows(size)) {
            return Err(Refusal::OverMaximum { size, maximum: limits.maximum });
        }
        let count: u64 = members.iter().map(|member| u64::from(member.1)).sum();
        if let Some(limit) = self.config.gang_slots_per_user.filter(|&most| is_gang && count > most.into()) {
            return Err(Refusal::OverUserSlots { members: count, limit });
        }
        if members.is_empty() || !self.knows_its_nodes(now) {
            return Ok(());
        }
        for &(size, _) in members {
            self.check_size(size)?;
        }
        let mut members = SmallVec::<[_; 2]>::from_slice(members);
        if app.master != Resources::NONE {
            members.push((app.master, 1));
        }
        let total = total_size(&members);
        if !self.could_hold(&members) {
            let containers = members.iter().map(|member| u64::from(member.1)).sum();
            return Err(Refusal::TooManyAtOnce { containers, total });
        }
        let limit = self.queue(app.queue).effective_limit;
        let whole = || self.possible_nodes().map(|(shape, nodes)| shape.times(nodes.into())).sum();
        if limit != Share::ALL && !total.is_within(limit, whole()) {
            return Err(Refusal::OverQueueLimit { total, limit: limit.least() });
        }
        Ok(())
    }

    fn check_size(&self, size: Resources) -> Result<(), Refusal> {
        let mut shapes = self.possible_nodes().map(|(shape, _)| shape);
        let most = shapes.clone().map(Resources::fpgas).max().unwrap_or(0);
        if size.fpgas() > most {
            Err(Refusal::TooFewFpgas { wanted: size.fpgas(), most })
        } else if !shapes.any(|shape| size.fits_in(shape)) {
            Err(Refusal::FitsNoNode { size })
        } else {
            Ok(())
        }
    }
}
