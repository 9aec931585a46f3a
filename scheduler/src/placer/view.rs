//! The cluster as every rule sees it. Rules only read this.

use rustc_hash::FxHashMap;
use yarnwise_cluster::{App, Ledger, Node, PendingAsk};
use yarnwise_domain::{AppId, NodeId, Role, Timestamp};

use super::apps::{AppState, AskState};
use super::node_index::NodeIndex;
use super::order::{AskId, Rank};
use super::progress::StageProgress;
use super::starvation::WaitingApps;
use super::wait_list::WaitList;

pub(super) struct ClusterView {
    pub now: Timestamp,
    pub ledger: Ledger,
    pub nodes: NodeIndex,
    pub apps: FxHashMap<AppId, AppState>,
    pub waiting_apps: WaitingApps,
    pub wait_list: WaitList,
    /// On real YARN, submissions give no sizes or task counts, and outcomes no times.
    pub is_on_real_yarn: bool,
}

/// One ready ask, with all that is known of it and of its application.
pub(super) struct AskContext<'a> {
    pub id: AskId,
    pub app: &'a App,
    pub app_state: &'a AppState,
    pub pending: &'a PendingAsk,
    pub state: &'a AskState,
    /// An application master has no stage.
    pub stage: Option<&'a StageProgress>,
}

impl AskContext<'_> {
    pub fn is_of_gang(&self) -> bool {
        self.app.is_gang(self.pending.role)
    }

    /// Whether its task could only wait for a parent that is still running, as an early reduce does.
    pub fn is_early(&self) -> bool {
        let Role::Stage(stage) = self.pending.role else { return false };
        self.app.stage_count() > 1
            && self.app.graph.parent_stages(stage as usize).any(|parent| self.app.placed(parent) > 0)
            && self.stage.is_some_and(|stage| !stage.is_lasting)
            && !self.is_of_gang()
            // A container that Tez got for a parent may long since have passed to another stage.
            && !self.app.submission.framework.is_tez()
    }
}

impl ClusterView {
    /// There is none for an ask that has been met, or is not ready.
    #[inline]
    pub fn ask(&self, id: AskId) -> Option<AskContext<'_>> {
        let (app, app_state) = (self.ledger.app(id.app)?, self.apps.get(&id.app)?);
        let pending = app.ask(id.priority).filter(|pending| pending.pending() > 0)?;
        let state = app_state.ask(id.priority)?;
        Some(AskContext { id, app, app_state, pending, state, stage: app_state.progress.stage(pending.role) })
    }

    /// Returns the ask of this application that goes first.
    pub fn first_ask(&self, app: AppId) -> Option<AskContext<'_>> {
        let key = self.apps.get(&app)?.asks.iter().map(|ask| ask.key).min()?;
        self.ask(AskId { app, priority: key.priority })
    }

    pub fn rank(&self, ask: &AskContext) -> Rank {
        self.wait_list.rank(ask.app.queue, ask.app_state.job_type, ask.state.key, &self.ledger)
    }

    /// Returns the nodes that take containers, in order of id.
    pub fn open_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.all_from(NodeId(0)).filter_map(|node| self.ledger.node(node))
    }
}
