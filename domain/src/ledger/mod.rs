//! A policy's picture of the cluster, kept from the ResourceManager's events.

mod audit;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{
    AppId, Ask, ContainerId, Demand, Event, Group, GroupId, Invalid, Limits, NodeId, NodeInfo, Placement,
    PolicyError, Resources, Role, Submission, Timestamp,
};

use shapes::Shapes;

/// How long an unanswered group keeps its room. A ResourceManager answers in its next message.
const HOLD_MS: i64 = 30_000;
/// Application masters may hold this much of the cluster, so that their tasks always have room.
const MASTER_SHARE: f64 = 0.3;

#[derive(Debug)]
pub struct Node {
    pub info: NodeInfo,
    used: Resources,
}

impl Node {
    pub fn free(&self) -> Resources {
        self.info.capacity - self.used
    }
}

#[derive(Debug)]
pub struct App {
    pub submission: Arc<Submission>,
    /// Running and held.
    pub used: Resources,
    /// By rising priority number.
    demands: Vec<Demand>,
    containers: u32,
}

impl App {
    /// The asks that still want containers, most urgent first.
    pub fn waiting(&self) -> impl Iterator<Item = &Demand> {
        self.demands.iter().filter(|demand| demand.pending() > 0)
    }

    fn demand_mut(&mut self, priority: u32) -> Option<&mut Demand> {
        self.demands.iter_mut().find(|demand| demand.priority == priority)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Container {
    pub placement: Placement,
    pub since: Timestamp,
}

#[derive(Debug, Default)]
pub struct Ledger {
    limits: Limits,
    capacity: Resources,
    shapes: Shapes,
    used_by_masters: Resources,
    nodes: FxHashMap<NodeId, Node>,
    apps: FxHashMap<AppId, App>,
    containers: FxHashMap<ContainerId, Container>,
    held: BTreeMap<GroupId, (Timestamp, SmallVec<[Placement; 1]>)>,
    next_group: u64,
    changed: Vec<AppId>,
}

impl Ledger {
    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn capacity(&self) -> Resources {
        self.capacity
    }

    /// The nearest thing to `wanted` that the limits allow and some node can hold.
    pub fn grantable(&self, wanted: Resources) -> Resources {
        self.shapes.fit(self.limits.round(wanted), self.limits)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id)
    }

    pub fn app(&self, id: AppId) -> Option<&App> {
        self.apps.get(&id)
    }

    pub fn container(&self, id: ContainerId) -> Option<&Container> {
        self.containers.get(&id)
    }

    /// Whether one more application master stays within their share. The first always does.
    pub fn admits_master(&self, size: Resources) -> bool {
        self.used_by_masters == Resources::NONE
            || (self.used_by_masters + size).dominant_share(self.capacity) <= MASTER_SHARE
    }

    /// The next application whose asks or holdings have changed, or that has gone. A policy drains
    /// these to keep its own indexes true.
    pub fn next_changed(&mut self) -> Option<AppId> {
        self.changed.pop()
    }

    /// A refused event changes nothing. News of something that has already gone is no fault.
    pub fn apply(&mut self, now: Timestamp, event: &Event) -> Result<(), PolicyError> {
        match event {
            Event::Configured(limits) => self.configure(*limits)?,
            Event::NodeAdded(info) => self.add_node(*info),
            Event::NodeRemoved(node) => self.remove_node(*node),
            Event::Submitted { app, submission } => self.add_app(*app, submission)?,
            Event::Asked(ask) => self.ask(ask)?,
            Event::Heartbeat(node) => {
                self.node(*node).ok_or_else(|| unknown("node", node))?;
                self.expire_holds(now);
            }
            Event::Confirmed { group, containers } => self.confirm(*group, containers)?,
            Event::Rejected(group) => self.withdraw(*group),
            Event::Running { container, placement } => self.adopt(now, *container, *placement)?,
            Event::Ended { container, .. } => self.end(*container),
            Event::Finished { app, .. } => self.remove_app(*app),
        }
        Ok(())
    }

    /// Holds room for one container of a waiting ask, if it fits on the node.
    pub fn propose(&mut self, now: Timestamp, app: AppId, priority: u32, node: NodeId) -> Option<Group> {
        let host = self.nodes.get(&node)?;
        let demand = self.apps.get_mut(&app)?.demand_mut(priority)?;
        if demand.pending() == 0 || !demand.size.fits_in(host.free()) {
            return None;
        }
        let locality = demand.locality_on(&host.info);
        demand.take(&host.info, locality);
        let placement = Placement { app, priority, role: demand.role, node, size: demand.size, locality };
        self.account(&placement, |total, size| *total += size);
        let group = Group { id: GroupId(self.next_group), placements: smallvec![placement] };
        self.next_group += 1;
        self.held.insert(group.id, (now, group.placements.clone()));
        Some(group)
    }

    fn configure(&mut self, limits: Limits) -> Result<(), PolicyError> {
        if limits.minimum.memory_mb() == 0 || !limits.minimum.fits_in(limits.maximum) {
            return Err(Invalid::new("minimum", "must have some memory, and fit in the maximum").into());
        }
        self.limits = limits;
        Ok(())
    }

    fn add_node(&mut self, info: NodeInfo) {
        let node = self
            .nodes
            .entry(info.id)
            .or_insert(Node { info: NodeInfo { capacity: Resources::NONE, ..info }, used: Resources::NONE });
        self.capacity = self.capacity - node.info.capacity + info.capacity;
        self.shapes.replace(Some(node.info.capacity), Some(info.capacity));
        node.info = info;
    }

    fn remove_node(&mut self, id: NodeId) {
        self.clear(|placement| placement.node == id);
        if let Some(node) = self.nodes.remove(&id) {
            self.capacity -= node.info.capacity;
            self.shapes.replace(Some(node.info.capacity), None);
        }
    }

    fn add_app(&mut self, id: AppId, submission: &Arc<Submission>) -> Result<(), PolicyError> {
        if self.apps.contains_key(&id) {
            return Err(PolicyError::Contradiction(format!("application {id} was submitted twice")));
        }
        let app =
            App { submission: submission.clone(), used: Resources::NONE, demands: Vec::new(), containers: 0 };
        self.apps.insert(id, app);
        self.changed.push(id);
        Ok(())
    }

    fn remove_app(&mut self, id: AppId) {
        // The search is through every container, and most applications end holding none.
        if self.apps.get(&id).is_some_and(|app| app.containers > 0 || app.used != Resources::NONE) {
            self.clear(|placement| placement.app == id);
        }
        self.apps.remove(&id);
        self.changed.push(id);
    }

    fn check_role(&self, id: AppId, role: Role) -> Result<(), PolicyError> {
        let stages = self.app(id).ok_or_else(|| unknown("application", id))?.submission.stages.len();
        match role {
            Role::Stage(stage) if stage as usize >= stages => {
                Err(unknown("stage", format!("{stage} of application {id}")))
            }
            _ => Ok(()),
        }
    }

    fn ask(&mut self, ask: &Ask) -> Result<(), PolicyError> {
        self.check_role(ask.app, ask.role)?;
        let (size, Limits { minimum, maximum }) = (ask.size, self.limits);
        if !minimum.fits_in(size) || !size.fits_in(maximum) {
            return Err(Invalid::new("size", format!("is {size}, outside {minimum} to {maximum}")).into());
        }
        let Some(app) = self.apps.get_mut(&ask.app) else { return Ok(()) };
        let at =
            app.demands.binary_search_by_key(&ask.priority, |demand| demand.priority).unwrap_or_else(|at| {
                app.demands.insert(at, Demand::new(ask));
                at
            });
        app.demands[at].update(ask);
        self.changed.push(ask.app);
        Ok(())
    }

    fn confirm(&mut self, group: GroupId, ids: &[ContainerId]) -> Result<(), PolicyError> {
        let Some(&(since, ref placements)) = self.held.get(&group) else {
            // Its node or its application may have gone while the answer was on its way.
            return if group.0 < self.next_group { Ok(()) } else { Err(unknown("group", group)) };
        };
        let repeats = ids.len() > 1 && ids.iter().collect::<BTreeSet<_>>().len() < ids.len();
        if ids.len() != placements.len() || repeats || ids.iter().any(|id| self.containers.contains_key(id)) {
            return Err(PolicyError::Contradiction(format!(
                "group {group} needs one new container a placement"
            )));
        }
        let placements = self.held.remove(&group).into_iter().flat_map(|(_, placements)| placements);
        for (&id, placement) in ids.iter().zip(placements) {
            self.start(since, id, placement);
        }
        Ok(())
    }

    fn adopt(&mut self, now: Timestamp, id: ContainerId, placement: Placement) -> Result<(), PolicyError> {
        self.node(placement.node).ok_or_else(|| unknown("node", placement.node))?;
        self.check_role(placement.app, placement.role)?;
        if !self.containers.contains_key(&id) {
            self.account(&placement, |total, size| *total += size);
            self.start(now, id, placement);
        }
        Ok(())
    }

    fn start(&mut self, now: Timestamp, id: ContainerId, placement: Placement) {
        self.containers.insert(id, Container { placement, since: now });
        if let Some(app) = self.apps.get_mut(&placement.app) {
            app.containers += 1;
        }
    }

    fn end(&mut self, id: ContainerId) {
        let Some(Container { placement, .. }) = self.containers.remove(&id) else { return };
        self.account(&placement, |total, size| *total -= size);
        if let Some(app) = self.apps.get_mut(&placement.app) {
            app.containers -= 1;
        }
    }

    fn withdraw(&mut self, group: GroupId) {
        for placement in self.held.remove(&group).into_iter().flat_map(|(_, placements)| placements) {
            self.account(&placement, |total, size| *total -= size);
            let demand = self.apps.get_mut(&placement.app).and_then(|app| app.demand_mut(placement.priority));
            if let (Some(demand), Some(node)) = (demand, self.nodes.get(&placement.node)) {
                demand.give_back(&node.info, placement.locality);
            }
        }
    }

    fn expire_holds(&mut self, now: Timestamp) {
        while let Some((&group, &(since, _))) = self.held.first_key_value()
            && now - since > HOLD_MS
        {
            self.withdraw(group);
        }
    }

    fn clear(&mut self, doomed: impl Fn(&Placement) -> bool) {
        let groups = self.held.iter().filter(|(_, (_, placements))| placements.iter().any(&doomed));
        for group in groups.map(|(&group, _)| group).collect::<Vec<_>>() {
            self.withdraw(group);
        }
        let containers = self.containers.iter().filter(|(_, container)| doomed(&container.placement));
        for id in containers.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.end(id);
        }
    }

    fn account(&mut self, placement: &Placement, change: fn(&mut Resources, Resources)) {
        if let Some(node) = self.nodes.get_mut(&placement.node) {
            change(&mut node.used, placement.size);
        }
        if let Some(app) = self.apps.get_mut(&placement.app) {
            change(&mut app.used, placement.size);
        }
        if placement.role == Role::Master {
            change(&mut self.used_by_masters, placement.size);
        }
        self.changed.push(placement.app);
    }
}

fn unknown(kind: &str, id: impl std::fmt::Display) -> PolicyError {
    PolicyError::Contradiction(format!("unknown {kind} {id}"))
}
