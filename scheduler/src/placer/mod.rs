//! Placement: at a heartbeat, choose the next ask, choose its node, and hold the room.

mod locality;
mod queues;
#[cfg(test)]
mod tests;
mod work;

use rustc_hash::FxHashMap;
use yarnwise_domain::{
    AppId, ContainerId, Decision, Event, Exit, Ledger, NodeId, Outcome, Policy, PolicyError, Resources, Role,
    Submission, Timestamp,
};

use crate::{Advice, Learner, Lesson};
use queues::{Queues, Ticket};
use work::Work;

/// How many asks that are waiting for a local node a heartbeat looks past.
const LOOK_AHEAD: usize = 8;
/// For one heartbeat, which bounds its cost and its reply.
const MAX_PLACEMENTS: usize = 1000;

/// The learning half, as the placing half sees it.
pub trait Advisor {
    fn advise(&self, submission: &Submission) -> Advice;
    fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32;
    fn shares(&self) -> Vec<(String, f64)>;
    fn learn(&mut self, lesson: Lesson) -> Result<(), PolicyError>;
}

impl Advisor for Learner {
    fn advise(&self, submission: &Submission) -> Advice {
        Learner::advise(self, submission)
    }

    fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        Learner::size_after_kill(self, submission, stage, killed_mb)
    }

    fn shares(&self) -> Vec<(String, f64)> {
        Learner::shares(self)
    }

    fn learn(&mut self, lesson: Lesson) -> Result<(), PolicyError> {
        Learner::learn(self, &lesson);
        Ok(())
    }
}

pub struct Scheduler<A> {
    advisor: A,
    ledger: Ledger,
    queues: Queues,
    apps: FxHashMap<AppId, Tracked>,
}

struct Tracked {
    work: Work,
    ticket: Ticket,
    /// Since when its ask has been passed over for want of a local node.
    passed_over: Option<Timestamp>,
}

impl<A: Advisor> Policy for Scheduler<A> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            // These two need what the ledger is about to forget.
            match event {
                Event::Ended { container, exit } => self.container_ended(*container, *exit, decisions)?,
                Event::Finished { app, outcome: Some(outcome) } => self.app_finished(*app, outcome)?,
                _ => {}
            }
            self.ledger.apply(now, event)?;
            match event {
                Event::Submitted { app, submission } => self.admit(now, *app, submission, decisions),
                Event::Heartbeat(node) => self.fill(now, *node, decisions),
                _ => {}
            }
        }
        self.requeue_changed();
        Ok(())
    }
}

impl<A: Advisor> Scheduler<A> {
    pub fn new(advisor: A) -> Self {
        Self { advisor, ledger: Ledger::default(), queues: Queues::default(), apps: FxHashMap::default() }
    }

    /// Checks that the accounts add up.
    pub fn audit(&self) -> Result<(), String> {
        self.ledger.audit()?;
        let used = self.apps.keys().filter_map(|&id| self.ledger.app(id)).map(|app| app.used).sum();
        self.queues.audit(used)
    }

    fn admit(&mut self, now: Timestamp, app: AppId, submission: &Submission, decisions: &mut Vec<Decision>) {
        let advice = self.advisor.advise(submission);
        let sizes = advice
            .stages
            .iter()
            .map(|stage| self.ledger.grantable(Resources::new(stage.memory_mb.into(), stage.vcores.into())));
        let sizes: Vec<Resources> = sizes.collect();
        decisions.extend((0..).zip(&sizes).map(|(stage, &size)| Decision::Size { app, stage, size }));
        let ticket = self.queues.join(&advice.job_type);
        self.queues.set_shares(&self.advisor.shares());
        let work = Work::new(now, submission, &advice, &sizes);
        if let Some(predecessor) = self.apps.insert(app, Tracked { work, ticket, passed_over: None }) {
            self.queues.leave(predecessor.ticket);
        }
    }

    fn container_ended(
        &mut self,
        id: ContainerId,
        exit: Exit,
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let Some(placement) = self.ledger.container(id).map(|container| container.placement) else {
            return Ok(());
        };
        let (Role::Stage(stage), Some(tracked), Some(app)) =
            (placement.role, self.apps.get_mut(&placement.app), self.ledger.app(placement.app))
        else {
            return Ok(());
        };
        match exit {
            Exit::Finished => tracked.work.task_finished(stage),
            Exit::OutOfMemory if tracked.work.is_new_kill(stage, placement.size) => {
                let memory_mb = u32::try_from(placement.size.memory_mb()).unwrap_or(u32::MAX);
                let larger = self.advisor.size_after_kill(&app.submission, stage as usize, memory_mb);
                self.advisor.learn(Lesson::Killed {
                    submission: (*app.submission).clone(),
                    stage,
                    memory_mb,
                })?;
                let size = self.ledger.grantable(Resources::new(larger.into(), placement.size.vcores()));
                tracked.work.resize(stage, size);
                decisions.push(Decision::Size { app: placement.app, stage, size });
            }
            Exit::OutOfMemory | Exit::Released => {}
        }
        Ok(())
    }

    fn app_finished(&mut self, id: AppId, outcome: &Outcome) -> Result<(), PolicyError> {
        let Some(app) = self.ledger.app(id) else { return Ok(()) };
        outcome.validate(&app.submission)?;
        self.advisor
            .learn(Lesson::Finished { submission: (*app.submission).clone(), outcome: outcome.clone() })?;
        self.queues.set_shares(&self.advisor.shares());
        Ok(())
    }

    fn fill(&mut self, now: Timestamp, beating: NodeId, decisions: &mut Vec<Decision>) {
        let (mut passed, most_decisions) = (Vec::new(), decisions.len() + MAX_PLACEMENTS);
        while passed.len() < LOOK_AHEAD && decisions.len() < most_decisions {
            self.requeue_changed();
            let Some(id) = self.next_in_line(beating, &passed) else { break };
            let Some((tracked, app)) = self.apps.get_mut(&id).zip(self.ledger.app(id)) else { break };
            let Some(demand) = app.waiting().next() else { break };
            let (priority, node) = (
                demand.priority,
                locality::choose(&self.ledger, demand, beating, now, &mut tracked.passed_over),
            );
            match node.and_then(|node| self.ledger.propose(now, id, priority, node)) {
                Some(group) => decisions.push(Decision::Place(group)),
                None => passed.push(id),
            }
        }
    }

    fn next_in_line(&self, node: NodeId, passed: &[AppId]) -> Option<AppId> {
        let room = self.ledger.node(node)?.free();
        self.queues.first(self.ledger.capacity(), passed, |size, is_master| {
            size.fits_in(room) && (!is_master || self.ledger.admits_master(size))
        })
    }

    fn requeue_changed(&mut self) {
        while let Some(id) = self.ledger.next_changed() {
            match (self.ledger.app(id), self.apps.get_mut(&id)) {
                (Some(app), Some(tracked)) => {
                    let turn = tracked.work.turn(self.ledger.capacity());
                    self.queues.update(&mut tracked.ticket, id, app, turn);
                }
                (None, Some(_)) => {
                    self.apps.remove(&id).into_iter().for_each(|gone| self.queues.leave(gone.ticket))
                }
                _ => {}
            }
        }
    }
}
