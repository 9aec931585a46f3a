//! Converts resources, nodes and the cluster's configuration to and from protobuf.

use yarnwise_domain::{
    Config, Invalid, Limits, MAX_MEMORY_MB, Network, NodeId, NodeInfo, QueueRules, RackId, Resources, Spare,
};

use super::queues::{add_queue, queue};
use super::{pb, required};

pub(super) fn amount(resources: Resources) -> Option<pb::Resources> {
    Some(pb::Resources {
        memory_mb: resources.memory_mb(),
        vcores: resources.vcores(),
        fpgas: resources.fpgas(),
    })
}

pub(super) fn resources(field: &'static str, amount: Option<pb::Resources>) -> Result<Resources, Invalid> {
    let pb::Resources { memory_mb, vcores, fpgas } = required(field, amount)?;
    if memory_mb.max(vcores).max(fpgas) > MAX_MEMORY_MB.into() {
        return Err(Invalid::new(field, format!("has an amount above {MAX_MEMORY_MB}")));
    }
    Ok(Resources::new(memory_mb, vcores).with_fpgas(fpgas))
}

impl From<&Config> for pb::Config {
    fn from(config: &Config) -> Self {
        let root = (config.queues != QueueRules::default()).then(|| queue("root", config.queues.root()));
        Self {
            minimum: amount(config.limits.minimum),
            maximum: amount(config.limits.maximum),
            step_mb: Some(config.limits.step_mb),
            queues: root.into_iter().collect(),
            scheduler: config.scheduler.as_ref().map(Into::into),
            gang_slots_per_user: config.gang_slots_per_user,
            master_share: config.master_share,
            expected_nodes: config.expected_nodes,
            node_mb_per_s: Some(config.network.node_mb_per_s),
            uplink_mb_per_s: Some(config.network.uplink_mb_per_s),
            spare_nodes: config.spare.map_or(0, |spare| spare.nodes),
            spare_capacity: config.spare.and_then(|spare| amount(spare.capacity)),
        }
    }
}

impl TryFrom<pb::Config> for Config {
    type Error = Invalid;

    fn try_from(config: pb::Config) -> Result<Self, Invalid> {
        let mut queues = QueueRules::default();
        for queue in &config.queues {
            add_queue(&queue.name, queue, &mut queues)?;
        }
        let usual = Network::default();
        let spare = match config.spare_nodes {
            0 => None,
            nodes => Some(Spare { nodes, capacity: resources("spare_capacity", config.spare_capacity)? }),
        };
        let limits =
            Limits::between(resources("minimum", config.minimum)?, resources("maximum", config.maximum)?);
        Ok(Self {
            limits: Limits { step_mb: config.step_mb.unwrap_or(limits.step_mb), ..limits },
            queues,
            scheduler: config.scheduler.map(Into::into),
            gang_slots_per_user: config.gang_slots_per_user,
            master_share: config.master_share,
            expected_nodes: config.expected_nodes,
            spare,
            network: Network {
                node_mb_per_s: config.node_mb_per_s.unwrap_or(usual.node_mb_per_s),
                uplink_mb_per_s: config.uplink_mb_per_s.unwrap_or(usual.uplink_mb_per_s),
            },
        })
    }
}

impl From<&NodeInfo> for pb::Node {
    fn from(node: &NodeInfo) -> Self {
        Self {
            id: node.id.0,
            rack: node.rack.0,
            capacity: amount(node.capacity),
            speed: Some(node.speed),
            disk_speed: Some(node.disk_speed),
            reprogram_seconds: Some(node.reprogram_seconds),
            spare: node.is_spare,
            host: String::new(),
        }
    }
}

impl TryFrom<pb::Node> for NodeInfo {
    type Error = Invalid;

    fn try_from(node: pb::Node) -> Result<Self, Invalid> {
        let ordinary =
            Self::ordinary(NodeId(node.id), RackId(node.rack), resources("capacity", node.capacity)?);
        Ok(Self {
            speed: node.speed.unwrap_or(ordinary.speed),
            disk_speed: node.disk_speed.unwrap_or(ordinary.disk_speed),
            reprogram_seconds: node.reprogram_seconds.unwrap_or(ordinary.reprogram_seconds),
            is_spare: node.spare,
            ..ordinary
        })
    }
}
