//! The ledger: a policy's record of nodes, applications and containers. It is built by applying the
//! ResourceManager's events in order, and keeps running totals for each node, application, queue and
//! user.

mod admission;
mod audit;
mod entries;
mod holdings;
mod limits;
mod mirror;
mod screening;
mod shapes;
mod site_limits;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use yarnwise_domain::{
    AppId, Ask, Config, ContainerId, Event, Invalid, NodeId, NodeInfo, PolicyError, Resources, Role,
    Submission, Timestamp,
};

use crate::users::Users;
use crate::{Devices, PendingAsk, QueueId, QueueMapping, QueueTree, User, UserId};
pub use admission::Gate;
use admission::Gates;
pub use entries::{App, Container, Node};
use holdings::Hold;
use shapes::Shapes;

/// An application may have this many unmet asks, beyond one for each stage.
const MAX_SPARE_ASKS: usize = 256;
/// At most this many removed nodes are remembered. A late heartbeat from a forgotten one is an error.
const MAX_REMOVED_NODES: usize = 1_000_000;
/// Where only memory counts, every node is taken to have this many vcores.
const UNLIMITED_VCORES: u64 = 1 << 40;

#[derive(Debug, Default)]
pub struct Ledger {
    config: Config,
    configured_at: Option<Timestamp>,
    capacity: Resources,
    cores: u64,
    /// The capacities of the nodes that are not spare.
    shapes: Shapes,
    spare_nodes: u32,
    nodes: FxHashMap<NodeId, Node>,
    /// The nodes that may have room. A busy cluster has few, so this set saves most node lookups.
    not_full: FxHashSet<NodeId>,
    apps: FxHashMap<AppId, App>,
    /// These two fields tell a late event about a node or application that has gone from one about an
    /// unknown id.
    removed_nodes: FxHashSet<NodeId>,
    latest_app: Option<AppId>,
    queue_mapping: QueueMapping,
    queues: QueueTree,
    has_stale_fair_shares: bool,
    fair_shares_due_at: Timestamp,
    users: Users,
    gates: Gates,
    containers: FxHashMap<ContainerId, Container>,
    /// The hold of each proposal, from the oldest that is still unanswered. An answered one leaves
    /// `None`.
    held: VecDeque<Option<Hold>>,
    /// The id of the proposal at the front of `held`.
    first_held: u64,
    changed: Vec<AppId>,
}

impl Ledger {
    pub fn with_mapping(queue_mapping: QueueMapping) -> Self {
        Self { queue_mapping, ..Self::default() }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn capacity(&self) -> Resources {
        self.capacity
    }

    #[inline]
    pub fn free(&self) -> Resources {
        self.capacity - self.queues[QueueTree::ROOT].usage.used
    }

    /// Returns the share of the cluster that is held, in the resource of which most is.
    pub fn used_share(&self) -> f64 {
        self.queues[QueueTree::ROOT].usage.used.dominant_share(self.capacity)
    }

    /// Returns the vcores held for each that the nodes have. It can exceed 1 only where they are not counted.
    pub fn load_on_cores(&self) -> f64 {
        self.queues[QueueTree::ROOT].usage.used.vcores() as f64 / self.cores.max(1) as f64
    }

    pub fn used_on_draining(&self) -> Resources {
        self.nodes.values().filter(|node| node.is_draining).map(|node| node.used).sum()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn app_count(&self) -> usize {
        self.apps.len()
    }

    pub fn container_count(&self) -> usize {
        self.containers.len()
    }

    /// Returns the number of spare nodes that are running or draining.
    pub fn spare_nodes(&self) -> u32 {
        self.spare_nodes
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id)
    }

    /// Returns the node, unless it is known to be full.
    #[inline]
    pub fn node_with_room(&self, id: NodeId) -> Option<&Node> {
        if self.not_full.contains(&id) { self.node(id) } else { None }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub(crate) fn containers(&self) -> impl Iterator<Item = (ContainerId, &Container)> {
        self.containers.iter().map(|(&id, container)| (id, container))
    }

    #[inline]
    pub fn app(&self, id: AppId) -> Option<&App> {
        self.apps.get(&id)
    }

    #[inline]
    pub fn container(&self, id: ContainerId) -> Option<&Container> {
        self.containers.get(&id)
    }

    #[inline]
    pub fn queues(&self) -> &QueueTree {
        &self.queues
    }

    #[inline]
    pub fn queue(&self, id: QueueId) -> &crate::Queue {
        &self.queues[id]
    }

    #[inline]
    pub fn user(&self, id: UserId) -> &User {
        &self.users.all[id.0]
    }

    /// Returns the number of users who have an application.
    pub fn user_count(&self) -> usize {
        self.users.all.len()
    }

    /// Returns the next application whose asks or holdings have changed, or that has gone. A policy
    /// drains these to keep its own indexes up to date.
    #[inline]
    pub fn next_changed(&mut self) -> Option<AppId> {
        self.changed.pop()
    }

    /// Draws what these events will need into the processor's cache. On a large cluster each would otherwise wait for
    /// memory in turn, and here those waits overlap.
    pub fn prefetch<'a>(&self, events: impl Iterator<Item = &'a Event>) {
        let mut sum = 0_u64;
        for event in events {
            let seen = match event {
                Event::Ended { container, .. } => {
                    self.container(*container).map(|it| it.placement.app.0 ^ it.since.0 as u64)
                }
                Event::Heartbeat(node) => {
                    self.node(*node).and_then(|node| Some(node.used.vcores() ^ node.containers.last()?.0))
                }
                Event::Confirmed { containers, .. } => {
                    containers.first().map(|id| self.containers.contains_key(id).into())
                }
                _ => None,
            };
            sum ^= seen.unwrap_or(0);
        }
        std::hint::black_box(sum);
    }

    /// Applies one event. A refused event changes nothing, and a late event about something that has
    /// gone is not an error.
    pub fn apply(&mut self, now: Timestamp, event: &Event) -> Result<(), PolicyError> {
        match event {
            Event::Asked(Ask { app, .. }) | Event::Blacklisted { app, .. } if self.has_gone(*app) => {}
            Event::Loaded(load) if self.has_gone(load.app) => {}
            Event::Heartbeat(node) if self.node(*node).is_none() && self.removed_nodes.contains(node) => {}
            Event::Configured(config) => self.configure(now, config)?,
            Event::NodeAdded(info) => self.add_node(*info)?,
            Event::NodeDraining(node) => self.drain(*node),
            Event::NodeRemoved(node) => self.remove_node(*node),
            Event::Submitted { app, submission } => self.add_app(*app, submission, false)?,
            Event::Resumed { app, submission, .. } => self.add_app(*app, submission, true)?,
            Event::Asked(ask) => self.ask(ask)?,
            Event::Blacklisted { app, nodes } => self.blacklist(*app, nodes)?,
            Event::Loaded(load) => {
                load.validate()?;
                self.check_role(load.app, Role::Stage(load.stage))?;
            }
            Event::Heartbeat(node) => {
                self.node(*node).ok_or_else(|| unknown("node", node))?;
                self.expire_holds(now);
                self.update_fair_shares(now);
            }
            Event::Confirmed { proposal, containers } => self.confirm(*proposal, containers)?,
            Event::Rejected(proposal) => self.reject(*proposal)?,
            Event::Running { container, placement, since } => {
                self.adopt(since.unwrap_or(now).min(now), *container, *placement)?
            }
            Event::Resized { container, size } => self.resize(*container, *size),
            Event::Ended { container, .. } => self.end(*container),
            Event::Finished { app, .. } => self.remove_app(*app),
        }
        Ok(())
    }

    /// A policy that drains a node calls this too, so that it places nothing there before the
    /// ResourceManager answers.
    pub fn drain(&mut self, id: NodeId) {
        if let Some(node) = self.nodes.get_mut(&id) {
            node.is_draining = true;
        }
    }

    fn has_gone(&self, id: AppId) -> bool {
        Some(id) <= self.latest_app && !self.apps.contains_key(&id)
    }

    fn configure(&mut self, now: Timestamp, config: &Config) -> Result<(), PolicyError> {
        config.validate()?;
        if config.counts_vcores() != self.config.counts_vcores() && !self.nodes.is_empty() {
            return Err(Invalid::new("counts_vcores", "cannot change once nodes have been added").into());
        }
        if self.config.limits != config.limits {
            self.not_full.extend(self.nodes.keys());
        }
        self.config = config.clone();
        self.configured_at.get_or_insert(now);
        self.queues.reconfigure(&config.queues);
        self.review_gates();
        for id in self.apps.keys().copied().filter(|_| config.scheduler.is_some()).collect::<Vec<AppId>>() {
            self.recount_pending(id);
            self.changed.push(id);
        }
        Ok(())
    }

    /// A node that registers again keeps its containers, and stops draining.
    fn add_node(&mut self, mut info: NodeInfo) -> Result<(), PolicyError> {
        info.validate()?;
        let cores = info.capacity.vcores();
        if !self.config.counts_vcores() {
            info.capacity = info.capacity.each_max(Resources::new(0, UNLIMITED_VCORES));
        }
        let devices = Devices::new(info.capacity.fpgas());
        let mut node =
            Node { info, cores, devices, is_draining: false, containers: Vec::new(), used: Resources::NONE };
        if let Some(old) = self.nodes.remove(&info.id) {
            self.capacity -= old.info.capacity;
            self.cores -= old.cores;
            if old.info.is_spare {
                self.spare_nodes -= 1;
            } else {
                self.shapes.forget(old.info.capacity);
            }
            node.containers = old.containers;
            node.used = old.used;
            if old.info.capacity.fpgas() == info.capacity.fpgas() {
                node.devices = old.devices;
            }
        }
        self.capacity += info.capacity;
        self.cores += cores;
        if info.is_spare {
            self.spare_nodes += 1;
        } else {
            self.shapes.add(info.capacity);
        }
        self.nodes.insert(info.id, node);
        self.not_full.insert(info.id);
        self.review_gates();
        Ok(())
    }

    fn remove_node(&mut self, id: NodeId) {
        self.withdraw_all(|placement| placement.node == id);
        for container in self.node(id).map(|node| node.containers.clone()).unwrap_or_default() {
            self.end(container);
        }
        let Some(Node { info, cores, .. }) = self.nodes.remove(&id) else { return };
        if self.removed_nodes.len() >= MAX_REMOVED_NODES {
            self.removed_nodes.clear();
        }
        self.removed_nodes.insert(id);
        self.not_full.remove(&id);
        self.capacity -= info.capacity;
        self.cores -= cores;
        if info.is_spare {
            self.spare_nodes -= 1;
        } else {
            self.shapes.remove(info.capacity);
        }
    }

    fn add_app(
        &mut self,
        id: AppId,
        submission: &Arc<Submission>,
        has_begun: bool,
    ) -> Result<(), PolicyError> {
        if self.apps.contains_key(&id) {
            return Err(PolicyError::Contradiction(format!("application {id} was submitted twice")));
        }
        let graph = submission.graph().map_err(Invalid::from)?;
        let mapping = if self.config.queues.is_empty() { self.queue_mapping } else { QueueMapping::AsNamed };
        let user = self.users.join(&submission.user);
        let (queue, membership) = self.queues.join(&mapping.queue_of(submission), user, &self.config.queues);
        let app = App {
            submission: submission.clone(),
            used: Resources::NONE,
            graph,
            queue,
            user,
            membership,
            reserved: Resources::NONE,
            master: Resources::NONE,
            has_gangs: submission.stages.iter().any(|stage| stage.containers.is_gang),
            placed: smallvec![0; submission.stages.len()],
            asks: Vec::new(),
            blacklist: Vec::new(),
            refusal: None,
            gate: None,
            pending: Resources::NONE,
            admitted_master: Resources::NONE,
            is_held_back: false,
        };
        self.apps.insert(id, app);
        self.latest_app = self.latest_app.max(Some(id));
        self.admit(id, has_begun);
        Ok(())
    }

    fn remove_app(&mut self, id: AppId) {
        // The search goes through every container, so it is skipped for the many applications that end
        // with none.
        let holds_any = |app: &App| app.used != Resources::NONE || app.placed.iter().any(|&count| count > 0);
        if self.apps.get(&id).is_some_and(holds_any) {
            self.withdraw_all(|placement| placement.app == id);
            let own = self.containers.iter().filter(|(_, container)| container.placement.app == id);
            for container in own.map(|(&container, _)| container).collect::<Vec<_>>() {
                self.end(container);
            }
        }
        self.set_reserved(id, Resources::NONE);
        if self.apps.contains_key(&id) {
            self.dismiss(id);
        }
        if let Some(app) = self.apps.remove(&id) {
            self.queues.leave(app.queue, app.user, app.membership);
            self.users.leave(app.user);
        }
        self.changed.push(id);
    }

    fn check_role(&self, id: AppId, role: Role) -> Result<(), PolicyError> {
        let stages = self.app(id).ok_or_else(|| unknown("application", id))?.stage_count();
        match role {
            Role::Stage(stage) if stage as usize >= stages => {
                Err(unknown("stage", format!("{stage} of application {id}")))
            }
            _ => Ok(()),
        }
    }

    fn ask(&mut self, ask: &Ask) -> Result<(), PolicyError> {
        self.check_role(ask.app, ask.role)?;
        let size = ask.size;
        let minimum = self.config.limits.minimum;
        if !minimum.fits_in(size) {
            return Err(Invalid::new("size", format!("is {size}, below the minimum of {minimum}")).into());
        }
        let Some(app) = self.apps.get_mut(&ask.app).filter(|app| app.refusal.is_none()) else {
            return Ok(());
        };
        if app.ask(ask.priority).is_none() && app.asks.len() >= app.placed.len() + MAX_SPARE_ASKS {
            app.asks.retain(|known| !known.is_met());
            if app.asks.len() >= app.placed.len() + MAX_SPARE_ASKS {
                return Err(
                    Invalid::new("asks", format!("are over {MAX_SPARE_ASKS} more than its stages")).into()
                );
            }
        }
        let at = match app.asks.binary_search_by_key(&ask.priority, |known| known.priority) {
            Ok(at) => at,
            Err(at) => {
                app.asks.insert(at, PendingAsk::new(ask));
                at
            }
        };
        app.asks[at].update(ask);
        if ask.role == Role::Master {
            self.queue_master(ask.app);
        }
        self.recount_pending(ask.app);
        self.changed.push(ask.app);
        Ok(())
    }

    fn blacklist(&mut self, id: AppId, nodes: &[NodeId]) -> Result<(), PolicyError> {
        let app = self.apps.get_mut(&id).ok_or_else(|| unknown("application", id))?;
        app.blacklist = nodes.to_vec();
        app.blacklist.sort_unstable();
        self.changed.push(id);
        Ok(())
    }
}

fn unknown(kind: &str, id: impl std::fmt::Display) -> PolicyError {
    PolicyError::Contradiction(format!("unknown {kind} {id}"))
}
