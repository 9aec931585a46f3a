//! Gang scheduling: which containers must start together, and which application masters would keep a
//! gang from ever fitting.

use std::collections::BTreeSet;

use yarnwise_cluster::{App, Ledger, Node, PendingAsk, QueueId, pack, total_size};
use yarnwise_domain::{AppId, Event, Locality, NodeId, Resources, Role};

use super::limits::Footprint;
use crate::placer::apps::AppState;
use crate::placer::order::Rank;
use crate::placer::rule::PlacementRule;
use crate::placer::view::{AskContext, ClusterView};
use crate::placer::wait_reason::Wait;

#[derive(Default)]
pub(in crate::placer) struct Gangs {
    apps_with_gangs: BTreeSet<AppId>,
    /// This is the first gang since the last review that has found neither room nor a reservation.
    pub next_in_line: Option<Rank>,
}

pub(in crate::placer) enum Gang<'a> {
    /// The ask may be served a container at a time.
    None,
    /// The application has yet to ask for some of its members.
    Incomplete {
        missing: u32,
    },
    Whole(Members<'a>),
}

/// Asks, each with how many of its containers must start together.
pub(in crate::placer) struct Members<'a>(pub Vec<(&'a PendingAsk, u32)>);

impl Members<'_> {
    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(_, count)| u64::from(count)).sum()
    }

    pub fn total(&self) -> Resources {
        self.0.iter().map(|&(ask, count)| ask.size.times(count.into())).sum()
    }

    pub fn footprint(&self) -> Footprint {
        Footprint { total: self.total(), gang_slots: self.count() }
    }

    pub fn largest(&self) -> Resources {
        self.0.iter().map(|(ask, _)| ask.size).fold(Resources::NONE, Resources::each_max)
    }

    pub fn could_use(&self, app: &App, node: &Node) -> bool {
        self.0.iter().any(|(ask, _)| ask.size.fits_in(node.info.capacity) && app.accepts(ask, &node.info))
    }

    /// Returns the ask and the node of each container. `rooms` are those of `nodes`.
    pub fn pack(&self, nodes: &[&Node], rooms: &[Resources]) -> Option<Vec<(&PendingAsk, NodeId)>> {
        let sizes: Vec<_> = self.0.iter().map(|&(ask, count)| (ask.size, count)).collect();
        let chosen = pack(&sizes, rooms, |member, node, chosen| {
            let (ask, node) = (self.0[member].0, &nodes[node].info);
            let Some(most) = ask.strict_limit(node) else { return true };
            let is_there = |other: &Node| match ask.widest {
                Locality::Node => other.info.id == node.id,
                _ => other.info.rack == node.rack,
            };
            let already_there = chosen.iter().filter(|&&(other, at)| other == member && is_there(nodes[at]));
            most > 0 && already_there.count() < most as usize
        })?;
        Some(chosen.into_iter().map(|(member, node)| (self.0[member].0, nodes[node].info.id)).collect())
    }
}

#[inline]
pub(in crate::placer) fn gang_of<'a>(view: &ClusterView, ask: &AskContext<'a>) -> Gang<'a> {
    match ask.pending.role {
        Role::Stage(stage) if ask.is_of_gang() => {
            // A tag speaks only of the start. What a real master asks for later need not make a gang.
            let has_started = ask.app.placed(stage as usize) > 0 || ask.app_state.progress.has_ended_a_task;
            if view.is_on_real_yarn && has_started { Gang::None } else { gang_of_stage(ask, stage as usize) }
        }
        _ => Gang::None,
    }
}

fn gang_of_stage<'a>(ask: &AskContext<'a>, stage: usize) -> Gang<'a> {
    let mut members = Vec::new();
    let mut missing = 0;
    for stage in ask.app.graph.stages_beside(stage) {
        let (request, role) = (&ask.app.submission.stages[stage], Role::Stage(stage as u32));
        let progress = ask.app_state.progress.stage(role).filter(|_| !request.containers.is_elastic());
        let tasks_left = progress.map_or(u32::MAX, |progress| progress.tasks_left);
        let mut needed = request.least_containers().min(tasks_left).saturating_sub(ask.app.placed(stage));
        for pending in ask.app.waiting().filter(|pending| pending.role == role) {
            let count = needed.min(pending.pending());
            if count > 0 {
                members.push((pending, count));
                needed -= count;
            }
        }
        missing += needed;
    }
    match missing {
        0 if members.is_empty() => Gang::None,
        0 => Gang::Whole(Members(members)),
        _ => Gang::Incomplete { missing },
    }
}

impl PlacementRule for Gangs {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        let is_master_of_gang =
            ask.pending.role == Role::Master && self.apps_with_gangs.contains(&ask.id.app);
        (is_master_of_gang && self.would_block_a_gang(view, ask)).then_some(Wait::MasterBlocksGang)
    }

    fn on_event(&mut self, _: &ClusterView, event: &Event) {
        if let Event::Submitted { app, submission } | Event::Resumed { app, submission, .. } = event
            && submission.stages.iter().any(|stage| stage.containers.is_gang)
        {
            self.apps_with_gangs.insert(*app);
        }
    }

    fn on_app_gone(&mut self, app: AppId) {
        self.apps_with_gangs.remove(&app);
    }
}

impl Gangs {
    /// Other masters leave once their tasks have run, so only those of jobs with gangs count. Every
    /// such job's gangs must fit, wherever those masters are.
    fn would_block_a_gang(&self, view: &ClusterView, master: &AskContext) -> bool {
        let others =
            self.apps_with_gangs.iter().filter_map(|id| Some((view.ledger.app(*id)?, view.apps.get(id)?)));
        let mut jobs: Vec<_> = others.filter(|(app, _)| app.master != Resources::NONE).collect();
        if jobs.is_empty() {
            return false;
        }
        let mut masters: Vec<_> = jobs.iter().map(|(app, _)| (app.queue, app.master)).collect();
        jobs.push((master.app, master.app_state));
        masters.push((master.app.queue, master.pending.size));
        jobs.into_iter().any(|(app, state)| {
            gangs_to_come(app, state).any(|members| !fits_beside(&view.ledger, members, app.queue, &masters))
        })
    }
}

/// Returns the sizes and counts of each gang that the job has yet to finish.
fn gangs_to_come(app: &App, state: &AppState) -> impl Iterator<Item = Vec<(Resources, u32)>> {
    let stages = &app.submission.stages;
    let member = |stage: usize| {
        let progress =
            state.progress.stage(Role::Stage(stage as u32)).filter(|progress| progress.tasks_left > 0)?;
        Some((progress.size, stages[stage].least_containers()))
    };
    let gangs = app.graph.phases().iter().filter(|phase| stages[phase.stages.start].containers.is_gang);
    gangs.map(move |phase| phase.stages.clone().filter_map(member).collect())
}

fn fits_beside(
    ledger: &Ledger,
    mut members: Vec<(Resources, u32)>,
    queue: QueueId,
    masters: &[(QueueId, Resources)],
) -> bool {
    let tree = ledger.queues();
    let is_within_limit = |limiting: QueueId| {
        let under = masters.iter().filter(|&&(own, _)| tree.is_under(own, limiting)).map(|&(_, size)| size);
        (total_size(&members) + under.sum()).is_within(tree[limiting].limit, ledger.whole())
    };
    if !tree.lineage(queue).all(is_within_limit) {
        return false;
    }
    for (size, count) in &mut members {
        // Each master could displace at most so many members.
        let displaced = masters.iter().map(|(_, master)| master.dominant_share(*size).ceil() as u32);
        *count += displaced.fold(0, u32::saturating_add).min(1 << 20);
    }
    ledger.could_hold(&members)
}
