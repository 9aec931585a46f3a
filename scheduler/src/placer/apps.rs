//! What the placer keeps for each application and ask, and which asks are ready to be served.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};
use yarnwise_cluster::{App, PendingAsk, UserId};
use yarnwise_domain::{ByPhase, Resources, Role, Timestamp};

use super::delay::DelayScheduling;
use super::order::{JobTypeId, SortKey, Urgency};
use super::progress::JobProgress;
use super::wait_list::QueueEntry;

pub(super) struct AppState {
    pub progress: JobProgress,
    pub job_type: JobTypeId,
    pub user: UserId,
    /// Its job type has been charged this much for it.
    pub booked: Resources,
    pub urgency: Urgency,
    /// It began to wait, or last got a container, at this time. There is none while it wants nothing.
    pub unserved_since: Option<Timestamp>,
    pub has_met_user_limit: bool,
    /// Containers have been preempted to make room for so many of its own, so it goes first.
    pub promised_containers: u32,
    /// It is in line to have its parked asks brought back.
    pub awaits_unparking: bool,
    /// These are its ready asks, by rising priority number.
    pub asks: SmallVec<[AskState; 1]>,
}

pub(super) struct AskState {
    pub key: SortKey,
    /// It is not in the wait list while it is parked, or while too many like it are.
    pub entry: Option<QueueEntry>,
    pub unserved_since: Timestamp,
    /// No heartbeat before the next review can help it.
    pub is_parked: bool,
    pub delay: DelayScheduling,
}

impl AppState {
    pub fn find_ask(&self, priority: u32) -> Result<usize, usize> {
        self.asks.binary_search_by_key(&priority, |ask| ask.key.priority)
    }

    pub fn ask(&self, priority: u32) -> Option<&AskState> {
        Some(&self.asks[self.find_ask(priority).ok()?])
    }

    pub fn ask_mut(&mut self, priority: u32) -> Option<&mut AskState> {
        let index = self.find_ask(priority).ok()?;
        Some(&mut self.asks[index])
    }

    pub fn is_starving(&self) -> bool {
        matches!(self.urgency, Urgency::StarvingSince(_))
    }
}

/// Says of each phase whether one before it still wants containers.
pub(super) fn blocked_phases(app: &App) -> ByPhase<bool> {
    let mut is_waiting: ByPhase<bool> = smallvec![false; app.submission.stages.len()];
    for ask in app.waiting() {
        match ask.role {
            Role::Master => return smallvec![true; app.graph.phases().len()],
            Role::Stage(stage) => is_waiting[stage as usize] = true,
        }
    }
    app.graph.behind(|stage| is_waiting[stage])
}

/// Returns the asks that may be served, with the longest remaining path first.
///
/// An ask is not ready while its master, or a stage that it depends on, still wants containers. It
/// could not finish without them, and might take their room. A gang's asks wait as one.
pub(super) fn ready_asks<'a>(app: &'a App, progress: &JobProgress) -> SmallVec<[&'a PendingAsk; 2]> {
    let mut asks: SmallVec<[&PendingAsk; 2]> = app.waiting().collect();
    if asks.len() <= 1 {
        return asks;
    }
    let phase = |ask: &PendingAsk| match ask.role {
        Role::Master => None,
        Role::Stage(stage) => Some(app.graph.phase_of(stage as usize)),
    };
    let is_blocked = blocked_phases(app);
    asks.retain(|ask| phase(ask).is_none_or(|phase| !is_blocked[phase]));
    if asks.len() > 1 {
        let paths = progress.paths_left(&app.graph);
        // The bits of a positive float sort as it does.
        asks.sort_by_key(|ask| (Reverse(phase(ask).map(|phase| paths[phase].to_bits())), ask.role));
        asks.dedup_by(|later, earlier| app.is_gang(later.role) && phase(later) == phase(earlier));
    }
    asks
}
