//! The host names of a cluster's nodes. The scheduler knows nodes only by number, but autoscalers and
//! HDFS writers need names.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use yarnwise_domain::{Decision, Invalid, NodeId};

use crate::wire::pb::{self, event::Kind};

const MAX_HOST_BYTES: usize = 255;

#[derive(Default)]
pub(crate) struct HostNames {
    names: FxHashMap<NodeId, String>,
    draining: BTreeSet<NodeId>,
}

/// What one request and its reply have changed.
#[derive(Default)]
pub(crate) struct HostChanges {
    /// Each node's host name, or `None` if it was removed, in the order of the events.
    names: Vec<(NodeId, Option<String>)>,
    drained: Vec<NodeId>,
}

impl HostChanges {
    /// Notes an added or removed node, and moves the host name out of the event.
    pub fn record(&mut self, event: &mut pb::Event) -> Result<(), Invalid> {
        match &mut event.kind {
            Some(Kind::NodeAdded(node)) if node.host.len() > MAX_HOST_BYTES => {
                return Err(Invalid::new("host", format!("is longer than {MAX_HOST_BYTES} bytes")));
            }
            Some(Kind::NodeAdded(node)) => {
                self.names.push((NodeId(node.id), Some(std::mem::take(&mut node.host))));
            }
            Some(Kind::NodeRemoved(node)) => {
                self.names.push((NodeId(*node), None));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn record_drains(&mut self, decisions: &[Decision]) {
        for decision in decisions {
            if let Decision::Drain(node) = decision {
                self.drained.push(*node);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.drained.is_empty()
    }
}

impl HostNames {
    pub fn update(&mut self, changes: HostChanges) {
        for (node, name) in changes.names {
            self.draining.remove(&node);
            match name.filter(|name| !name.is_empty()) {
                Some(name) => self.names.insert(node, name),
                None => self.names.remove(&node),
            };
        }
        self.draining.extend(changes.drained);
    }

    pub fn names(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<String> {
        nodes.filter_map(|node| self.names.get(&node).cloned()).collect()
    }

    pub fn drain_candidates(&self) -> Vec<String> {
        self.names(self.draining.iter().copied())
    }
}
