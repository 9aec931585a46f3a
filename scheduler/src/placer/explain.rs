//! Why a job is waiting. It puts the questions of a round to the job's first ask, and changes nothing.

use yarnwise_cluster::{Gate, Node};
use yarnwise_domain::{AppId, Explanation, Resources, Timestamp, job_serial};

use super::delay::Penalty;
use super::node_search;
use super::planners::gang_room;
use super::rule::{Fit, PlacementRule};
use super::rules::gangs::Gang;
use super::state::PlacerState;
use super::view::{AskContext, ClusterView};
use super::wait_reason::Wait;

#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub job_id: String,
    pub queue: String,
    pub running_containers: u32,
    pub wanted_containers: u32,
    /// This is the time since it began to wait, or last got a container.
    pub waited_seconds: f64,
    pub reason: Explanation,
}

pub(super) fn find_apps(view: &ClusterView, job_id: Option<&str>, most: usize) -> Vec<AppId> {
    let matching = view.apps.iter().filter(|&(&id, state)| match job_id.map(job_serial) {
        Some(wanted) => view.ledger.app(id).is_some_and(|app| job_serial(&app.submission.job_id) == wanted),
        None => state.unserved_since.is_some() || view.ledger.app(id).is_some_and(|app| app.gate.is_some()),
    });
    let mut found: Vec<(Option<Timestamp>, AppId)> =
        matching.map(|(&id, state)| (state.unserved_since, id)).collect();
    if found.len() > most {
        found.select_nth_unstable(most);
        found.truncate(most);
    }
    found.sort_unstable();
    found.into_iter().map(|(_, id)| id).collect()
}

pub(super) fn standing(state: &PlacerState, id: AppId, booting_nodes: u64) -> Option<Standing> {
    let view = &state.view;
    let (app, since) = (view.ledger.app(id)?, view.apps.get(&id)?.unserved_since);
    let tasks: u32 = (0..app.submission.stages.len()).map(|stage| app.placed(stage)).sum();
    let wait = match app.gate {
        Some(Gate::MasterShare) => Wait::MasterShare,
        Some(gate) => Wait::AppLimit { is_of_user: matches!(gate, Gate::UserApps(_)) },
        None => view.first_ask(id).map_or(Wait::None, |ask| why(state, &ask, booting_nodes)),
    };
    Some(Standing {
        job_id: app.submission.job_id.clone(),
        queue: view.ledger.queues().path(app.queue),
        running_containers: tasks + u32::from(app.master != Resources::NONE),
        wanted_containers: app.waiting().map(|ask| ask.pending()).fold(0, u32::saturating_add),
        waited_seconds: since.map_or(0.0, |since| view.now.seconds_since(since)),
        reason: app.refusal.map_or_else(|| wait.into(), Into::into),
    })
}

fn why(state: &PlacerState, ask: &AskContext, booting_nodes: u64) -> Wait {
    let view = &state.view;
    let gang = state.rules.gang_of(view, ask);
    let forbidden = match &gang {
        Gang::None => state.rules.forbids(view, ask),
        Gang::Whole(members) => gang_room::forbids(state, ask, members),
        &Gang::Incomplete { missing } => Some(Wait::GangIncomplete { missing }),
    };
    if let Some(wait) = forbidden {
        return wait;
    }
    if let Some(held) = state.rules.reservation_of(ask.id) {
        return Wait::Reserved {
            nodes: held.plan.claims.len(),
            seconds: held.plan.start.seconds_since(view.now).max(0.0),
        };
    }
    match gang {
        Gang::Whole(members) if gang_room::find(state, ask, &members).is_none() => {
            Wait::GangRoom { members: members.count() }
        }
        Gang::Whole(_) if gang_room::is_outranked(state, view.rank(ask)) => Wait::HeldForOthers,
        Gang::Whole(_) => Wait::Turn { ahead: jobs_ahead(view, ask) },
        _ => why_no_node(state, ask, booting_nodes),
    }
}

fn why_no_node(state: &PlacerState, ask: &AskContext, booting_nodes: u64) -> Wait {
    let (view, size) = (&state.view, ask.pending.size);
    let is_usable =
        |node: &&Node| size.fits_in(node.info.capacity) && ask.app.accepts(ask.pending, &node.info);
    let usable: Vec<&Node> = view.open_nodes().filter(is_usable).collect();
    let open = usable.iter().find(|node| state.rules.filter(view, ask, node) != Fit::Refused);
    let best = open.and_then(|node| node_search::best_node(state, ask, node.info.id));
    match best.map(|best| best.score.penalty) {
        Some(Some(Penalty::Mismatch | Penalty::Remote(_) | Penalty::Congested)) => Wait::Locality,
        Some(Some(Penalty::BusyCores)) => Wait::BusyCores,
        Some(Some(Penalty::Reprogram)) => Wait::Bitstream,
        Some(_) => Wait::Turn { ahead: jobs_ahead(view, ask) },
        None if usable.iter().any(|node| size.fits_in(node.free())) => Wait::HeldForOthers,
        None if !usable.is_empty() && usable.iter().all(|node| node.free().fpgas() < size.fpgas()) => {
            Wait::NoFreeFpga
        }
        None if booting_nodes > 0 => Wait::NodesBooting { nodes: booting_nodes },
        None if usable.is_empty() => Wait::NoUsableNode { size },
        None => Wait::ClusterFull { size, ahead: jobs_ahead(view, ask) },
    }
}

fn jobs_ahead(view: &ClusterView, ask: &AskContext) -> usize {
    let own = view.rank(ask);
    view.waiting_apps
        .iter()
        .filter_map(|app| view.first_ask(app))
        .filter(|other| view.rank(other) < own)
        .count()
}
