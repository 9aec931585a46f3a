use std::sync::Arc;

use yarnwise_domain::{
    AppId, Ask, ContainerId, Decision, Event, Exit, Group, GroupId, Invalid, Limits, Locality, Location,
    MAX_MEMORY_MB, NodeId, NodeInfo, Placement, RackId, Resources, Role,
};

use super::pb::count::Location as Place;
use super::pb::{self, decision, event};
use super::required;

fn amount(resources: Resources) -> Option<pb::Resources> {
    Some(pb::Resources { memory_mb: resources.memory_mb(), vcores: resources.vcores() })
}

fn resources(field: &'static str, amount: Option<pb::Resources>) -> Result<Resources, Invalid> {
    let pb::Resources { memory_mb, vcores } = required(field, amount)?;
    if memory_mb.max(vcores) > MAX_MEMORY_MB.into() {
        return Err(Invalid::new(field, format!("has an amount above {MAX_MEMORY_MB}")));
    }
    Ok(Resources::new(memory_mb, vcores))
}

fn stage(role: Role) -> Option<u32> {
    if let Role::Stage(stage) = role { Some(stage) } else { None }
}

impl From<&Event> for pb::Event {
    fn from(event: &Event) -> Self {
        use event::Kind;
        let kind = match event {
            Event::Configured(limits) => Kind::Configured(pb::Limits {
                minimum: amount(limits.minimum),
                maximum: amount(limits.maximum),
            }),
            Event::NodeAdded(node) => Kind::NodeAdded(pb::Node {
                id: node.id.0,
                rack: node.rack.0,
                capacity: amount(node.capacity),
            }),
            Event::NodeRemoved(node) => Kind::NodeRemoved(node.0),
            Event::Submitted { app, submission } => Kind::Submitted(Box::new(pb::Submitted {
                app: app.0,
                submission: Some((&**submission).into()),
            })),
            Event::Asked(ask) => Kind::Asked(ask.into()),
            Event::Heartbeat(node) => Kind::Heartbeat(node.0),
            Event::Confirmed { group, containers } => Kind::Confirmed(pb::Confirmed {
                group: group.0,
                containers: containers.iter().map(|id| id.0).collect(),
            }),
            Event::Rejected(group) => Kind::Rejected(group.0),
            Event::Running { container, placement } => {
                Kind::Running(pb::Running { container: container.0, placement: Some(placement.into()) })
            }
            Event::Ended { container, exit } => {
                let exit = match exit {
                    Exit::Finished => pb::Exit::Finished,
                    Exit::OutOfMemory => pb::Exit::OutOfMemory,
                    Exit::Released => pb::Exit::Unspecified,
                };
                Kind::Ended(pb::Ended { container: container.0, exit: exit.into() })
            }
            Event::Finished { app, outcome } => {
                Kind::Finished(pb::Finished { app: app.0, outcome: outcome.as_deref().map(Into::into) })
            }
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<pb::Event> for Event {
    type Error = Invalid;

    fn try_from(event: pb::Event) -> Result<Self, Invalid> {
        use event::Kind;
        Ok(match required("an event's kind", event.kind)? {
            Kind::Configured(limits) => Self::Configured(Limits {
                minimum: resources("minimum", limits.minimum)?,
                maximum: resources("maximum", limits.maximum)?,
            }),
            Kind::NodeAdded(node) => Self::NodeAdded(NodeInfo {
                id: NodeId(node.id),
                rack: RackId(node.rack),
                capacity: resources("capacity", node.capacity)?,
            }),
            Kind::NodeRemoved(node) => Self::NodeRemoved(NodeId(node)),
            Kind::Submitted(submitted) => Self::Submitted {
                app: AppId(submitted.app),
                submission: Arc::new(required("submission", submitted.submission)?.try_into()?),
            },
            Kind::Asked(ask) => Self::Asked(ask.try_into()?),
            Kind::Heartbeat(node) => Self::Heartbeat(NodeId(node)),
            Kind::Confirmed(confirmed) => Self::Confirmed {
                group: GroupId(confirmed.group),
                containers: confirmed.containers.into_iter().map(ContainerId).collect(),
            },
            Kind::Rejected(group) => Self::Rejected(GroupId(group)),
            Kind::Running(running) => Self::Running {
                container: ContainerId(running.container),
                placement: required("placement", running.placement)?.try_into()?,
            },
            Kind::Ended(ended) => Self::Ended {
                container: ContainerId(ended.container),
                exit: match ended.exit() {
                    pb::Exit::Finished => Exit::Finished,
                    pb::Exit::OutOfMemory => Exit::OutOfMemory,
                    pb::Exit::Unspecified => Exit::Released,
                },
            },
            Kind::Finished(finished) => Self::Finished {
                app: AppId(finished.app),
                outcome: finished.outcome.map(TryInto::try_into).transpose()?.map(Box::new),
            },
        })
    }
}

impl From<&Ask> for pb::Ask {
    fn from(ask: &Ask) -> Self {
        let counts = ask.counts.iter().map(|&(location, containers)| {
            let location = match location {
                Location::Node(node) => Some(Place::Node(node.0)),
                Location::Rack(rack) => Some(Place::Rack(rack.0)),
                Location::Anywhere => None,
            };
            pb::Count { location, containers }
        });
        Self {
            app: ask.app.0,
            priority: ask.priority,
            stage: stage(ask.role),
            size: amount(ask.size),
            counts: counts.collect(),
        }
    }
}

impl TryFrom<pb::Ask> for Ask {
    type Error = Invalid;

    fn try_from(ask: pb::Ask) -> Result<Self, Invalid> {
        let counts = ask.counts.into_iter().map(|count| match count.location {
            Some(Place::Node(node)) => (Location::Node(NodeId(node)), count.containers),
            Some(Place::Rack(rack)) => (Location::Rack(RackId(rack)), count.containers),
            None => (Location::Anywhere, count.containers),
        });
        Ok(Self {
            app: AppId(ask.app),
            priority: ask.priority,
            role: ask.stage.map_or(Role::Master, Role::Stage),
            size: resources("size", ask.size)?,
            counts: counts.collect(),
        })
    }
}

impl From<&Placement> for pb::Placement {
    fn from(placement: &Placement) -> Self {
        let locality = match placement.locality {
            Locality::Node => pb::Locality::Node,
            Locality::Rack => pb::Locality::Rack,
            Locality::OffSwitch => pb::Locality::OffSwitch,
        };
        Self {
            app: placement.app.0,
            priority: placement.priority,
            stage: stage(placement.role),
            node: placement.node.0,
            size: amount(placement.size),
            locality: locality.into(),
        }
    }
}

impl TryFrom<pb::Placement> for Placement {
    type Error = Invalid;

    fn try_from(placement: pb::Placement) -> Result<Self, Invalid> {
        Ok(Self {
            app: AppId(placement.app),
            priority: placement.priority,
            role: placement.stage.map_or(Role::Master, Role::Stage),
            node: NodeId(placement.node),
            size: resources("size", placement.size)?,
            locality: match placement.locality() {
                pb::Locality::Node => Locality::Node,
                pb::Locality::Rack => Locality::Rack,
                pb::Locality::OffSwitch | pb::Locality::Unspecified => Locality::OffSwitch,
            },
        })
    }
}

impl From<Decision> for pb::Decision {
    fn from(decision: Decision) -> Self {
        let kind = match decision {
            Decision::Size { app, stage, size } => {
                decision::Kind::Size(pb::Size { app: app.0, stage, size: amount(size) })
            }
            Decision::Place(group) => decision::Kind::Place(pb::Group {
                id: group.id.0,
                placements: group.placements.iter().map(Into::into).collect(),
            }),
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<decision::Kind> for Decision {
    type Error = Invalid;

    fn try_from(kind: decision::Kind) -> Result<Self, Invalid> {
        Ok(match kind {
            decision::Kind::Size(size) => {
                Self::Size { app: AppId(size.app), stage: size.stage, size: resources("size", size.size)? }
            }
            decision::Kind::Place(group) => Self::Place(Group {
                id: GroupId(group.id),
                placements: group.placements.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            }),
        })
    }
}
