//! The ResourceManager's side of the conversation with a policy. A decision is only a proposal: the
//! stub checks it against its own accounts, and ignores or rejects one that names what is not there.

use smallvec::SmallVec;
use yarnwise_domain::{
    AppId, BlockRequest, ContainerId, Decision, Event, Placement, Policy, PolicyError, Proposal, Role,
};

use super::fleet;
use super::lifecycle::Applications;
use super::masters::MasterEvent;
use super::stage::Asked;
use super::yarn::Yarn;
use crate::{AttemptOutcome, Fate};

pub(super) struct Exchange<'p> {
    pub policy: &'p mut dyn Policy,
    /// The buffer is kept for its room.
    pub decisions: Vec<Decision>,
}

impl Exchange<'_> {
    /// Goes on until neither side has more to say at this instant. A tick is sent even if it is empty.
    pub fn converse(
        &mut self,
        yarn: &mut Yarn,
        apps: &mut Applications,
        mut is_tick: bool,
    ) -> Result<(), PolicyError> {
        loop {
            // Confirmations need no answer, and wait for the next message.
            if is_tick || yarn.agenda.events.iter().any(|event| !matches!(event, Event::Confirmed { .. })) {
                self.policy.decide(yarn.clock.now, &yarn.agenda.events, &mut self.decisions)?;
                yarn.headroom.hear(yarn.clock.now, &yarn.agenda.events);
                yarn.agenda.events.clear();
                for decision in self.decisions.drain(..) {
                    carry_out(decision, yarn, apps);
                }
            } else if !yarn.agenda.has_applications() {
                return Ok(());
            }
            is_tick = false;
            while let Some(id) = yarn.agenda.storing_blocks.pop() {
                self.store_blocks(yarn, apps, id)?;
            }
            if yarn.agenda.has_applications() {
                // A job that is submitted again must hear its sizes before it asks.
                let asking = std::mem::take(&mut yarn.agenda.asking);
                for id in std::mem::take(&mut yarn.agenda.failing) {
                    apps.fail_for_memory(yarn, id);
                }
                for id in asking {
                    apps.act_if_running(yarn, id, |app, yarn| app.ask(yarn));
                }
            }
        }
    }

    /// An accelerated job's input is written where the policy advises, just before it is submitted.
    fn store_blocks(&mut self, yarn: &Yarn, apps: &mut Applications, id: AppId) -> Result<(), PolicyError> {
        // The policy may just have refused the job.
        let Some(job) = apps.job_if_running(id) else { return Ok(()) };
        for ((tasks, plan), request) in
            job.stages.iter_mut().zip(&job.plan.stages).zip(&job.plan.submission.stages)
        {
            let replicas = plan.task(0).replicas.len() as u32;
            if request.containers.size().fpgas() == 0 || replicas == 0 {
                continue;
            }
            let advised = self.policy.place_blocks(&BlockRequest {
                bitstream: request.containers.bitstream.clone(),
                blocks: plan.tasks.min(BlockRequest::MAX_BLOCKS),
                replicas,
            })?;
            if advised.iter().flatten().all(|node| (node.0 as usize) < yarn.cluster.nodes.len()) {
                tasks.backlog.moved = advised;
            }
        }
        Ok(())
    }
}

fn carry_out(decision: Decision, yarn: &mut Yarn, apps: &mut Applications) {
    match decision {
        Decision::Size { app, stage, size } => {
            if let Some(tasks) = apps.job_if_running(app).and_then(|job| job.stages.get_mut(stage as usize)) {
                tasks.first_advice.get_or_insert(size);
                tasks.advice = Some(size);
            }
        }
        Decision::Place(proposal) => commit(&proposal, yarn, apps),
        Decision::Refuse { app, reason } => {
            apps.act_if_running(yarn, app, |app, _| app.fate = Some(Fate::Refused(*reason)))
        }
        Decision::Preempt(container) => apps.take_away(yarn, container, AttemptOutcome::Preempted),
        Decision::Scale { app, stage, containers } => {
            let stage = stage as usize;
            if apps.job_if_running(app).is_some_and(|job| stage < job.stages.len()) {
                apps.act(yarn, app, |app, yarn| {
                    app.notify(yarn, stage, MasterEvent::Scale { stage, containers })
                });
            }
        }
        Decision::Resize { container, size } => {
            tell_owner(container, MasterEvent::Resize { container, size }, yarn, apps);
            if let Some(running) = yarn.containers.get(container) {
                yarn.agenda.events.push(Event::Resized { container, size: running.placement.size });
            }
        }
        Decision::Release(container) => tell_owner(container, MasterEvent::Retire(container), yarn, apps),
        Decision::AddNodes(count) => fleet::boot_nodes(yarn, count),
        Decision::Drain(node) => fleet::drain(yarn, node),
    }
}

fn tell_owner(container: ContainerId, event: MasterEvent, yarn: &mut Yarn, apps: &mut Applications) {
    if let Some(Placement { app, role: Role::Stage(stage), .. }) =
        yarn.containers.get(container).map(|running| running.placement)
    {
        apps.act(yarn, app, |app, yarn| app.notify(yarn, stage as usize, event));
    }
}

/// Starts all of the proposal's containers, or none.
fn commit(proposal: &Proposal, yarn: &mut Yarn, apps: &mut Applications) {
    let taken = proposal.placements.iter().take_while(|placement| take_room(placement, yarn, apps)).count();
    if taken < proposal.placements.len() {
        for placement in &proposal.placements[..taken] {
            give_room_back(placement, yarn, apps);
        }
        yarn.agenda.events.push(Event::Rejected(proposal.id));
        return;
    }
    let mut containers = SmallVec::new();
    for &placement in &proposal.placements {
        let mut bitstream = None;
        if placement.size.fpgas() > 0 {
            let job = apps.job_if_running(placement.app).expect("its room has just been taken");
            bitstream = job.plan.submission.bitstream(placement.role);
        }
        containers.push(yarn.start_container(placement, bitstream));
    }
    yarn.agenda.events.push(Event::Confirmed { proposal: proposal.id, containers: containers.clone() });
    for (container, placement) in containers.into_iter().zip(&proposal.placements) {
        apps.act(yarn, placement.app, |app, yarn| app.receive(yarn, container));
    }
    yarn.clock.note_progress();
}

/// Returns false, and takes nothing, unless the placement answers an ask and fits its node.
fn take_room(placement: &Placement, yarn: &mut Yarn, apps: &mut Applications) -> bool {
    let Placement { app, priority, role, node, size, .. } = *placement;
    let Some(job) = apps.job_if_running(app) else { return false };
    if job.priority(role) != priority
        || matches!(role, Role::Stage(stage) if stage as usize >= job.stages.len())
    {
        return false;
    }
    let asked = job.asked(role);
    if asked.count == 0 || asked.size != size || !yarn.nodes.has_room(node, size) {
        return false;
    }
    yarn.nodes.take(node, size);
    asked.count -= 1;
    if asked.count == 0 {
        yarn.heartbeats.update_wanted(Some(yarn.nodes.counted(size)), None);
    }
    true
}

fn give_room_back(placement: &Placement, yarn: &mut Yarn, apps: &mut Applications) {
    yarn.nodes.give_back(placement.node, placement.size);
    let job = apps.job_if_running(placement.app).expect("its room has just been taken");
    let count = job.asked(placement.role).count + 1;
    job.set_asked(yarn, placement.role, Asked { size: placement.size, count });
}
