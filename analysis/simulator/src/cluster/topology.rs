//! Reads nodes from JSON: a ResourceManager's reply to `/ws/v1/cluster/nodes`, or a topology file of the
//! Scheduler Load Simulator (SLS) or Rumen.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use yarnwise_domain::{MAX_FPGAS, MAX_MEMORY_MB, Resources};

use super::{Cluster, ClusterError, FileSummary, MAX_NODES, Machine};

/// SLS gives this size to a node that states none.
const SLS_NODE: Resources = Resources::new(10_240, 10);
const UNKNOWN_FORMAT: &str = "it is not a reply of /ws/v1/cluster/nodes, nor a topology of SLS or Rumen";

#[derive(Default)]
struct TopologyReader {
    machines: Vec<Machine>,
    racks: BTreeMap<String, usize>,
}

pub(super) fn apply(
    cluster: &mut Cluster,
    text: &str,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    let usual = cluster.nodes.first().map_or(SLS_NODE, |node| node.info.capacity);
    let mut reader = TopologyReader::default();
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    while let (start, Some(document)) = (documents.byte_offset(), documents.next()) {
        let document = document.map_err(|fault| {
            ClusterError::on_line(
                fault.line(),
                fault.to_string().split(" at line ").next().unwrap_or_default(),
            )
        })?;
        // A parsed node has no position, so an error is placed by searching the text for the node's name.
        let locate = |(node, cause): (&Value, &str)| {
            let name = ["id", "node"]
                .iter()
                .find_map(|key| text[start..].find(&format!("\"{}\"", node[key].as_str()?)));
            let document_start = text.len() - text[start..].trim_start().len();
            ClusterError::at(text, name.map_or(document_start, |at| start + at), cause)
        };
        reader.read(&document, usual, summary).map_err(locate)?;
    }
    if !(1..=MAX_NODES).contains(&reader.machines.len()) {
        return Err(ClusterError::on_line(1, format!("it must have from 1 to {MAX_NODES} working nodes")));
    }
    cluster.nodes = reader.machines;
    summary.has_nodes = true;
    Ok(())
}

/// Treats null as an empty list, and a lone value as a list of one.
fn members(list: &Value) -> &[Value] {
    match list {
        Value::Array(all) => all,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

impl TopologyReader {
    fn read<'a>(
        &mut self,
        document: &'a Value,
        usual: Resources,
        summary: &mut FileSummary,
    ) -> Result<(), (&'a Value, &'static str)> {
        match (&document["rack"], &document["children"], document.get("nodes")) {
            // SLS writes one document for each rack.
            (rack @ Value::String(_), _, Some(nodes)) => {
                for node in members(nodes) {
                    self.add_sls(rack, node, summary).map_err(|cause| (node, cause))?;
                }
            }
            // The ResourceManager lists all nodes together.
            (_, _, Some(nodes)) => {
                for node in members(&nodes["node"]) {
                    self.add_reported(node, summary).map_err(|cause| (node, cause))?;
                }
            }
            // Rumen writes a tree of racks and hosts, without sizes.
            (_, Value::Array(racks), _) => {
                for rack in racks {
                    for _ in members(&rack["children"]) {
                        self.add(&rack["name"], usual, true);
                    }
                }
            }
            _ => return Err((document, UNKNOWN_FORMAT)),
        }
        Ok(())
    }

    fn add_sls(&mut self, rack: &Value, node: &Value, summary: &mut FileSummary) -> Result<(), &'static str> {
        if node["node"].is_null() {
            summary.note_unmodelled("a node without a name");
            return Ok(());
        }
        let others = node
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !matches!(key.as_str(), "node" | "memory-mb" | "vcores"));
        for (key, _) in others {
            summary.note_unmodelled(key);
        }
        let given = |key, usual| node.get(key).map_or(Some(usual), Value::as_u64);
        let size = capacity(given("memory-mb", SLS_NODE.memory_mb()), given("vcores", SLS_NODE.vcores()))?;
        let is_size_guessed = node["memory-mb"].is_null();
        self.add(rack, size, is_size_guessed);
        Ok(())
    }

    fn add_reported(&mut self, node: &Value, summary: &mut FileSummary) -> Result<(), &'static str> {
        if let Some(state) = node["state"].as_str().filter(|state| !matches!(*state, "RUNNING" | "NEW")) {
            summary.note_unmodelled(format!("a node that is {state}"));
            return Ok(());
        }
        // The available amount is negative on a node that is overcommitted.
        let total = |key: &str, used: &str, available: &str| {
            node["totalResource"][key]
                .as_u64()
                .or_else(|| node[used].as_i64()?.checked_add(node[available].as_i64()?)?.try_into().ok())
        };
        let mut size = capacity(
            total("memory", "usedMemoryMB", "availMemoryMB"),
            total("vCores", "usedVirtualCores", "availableVirtualCores"),
        )?;
        for resource in members(&node["totalResource"]["resourceInformations"]["resourceInformation"]) {
            match (resource["name"].as_str().unwrap_or_default(), resource["value"].as_u64().unwrap_or(0)) {
                ("memory-mb" | "vcores", _) | (_, 0) => {}
                ("yarn.io/fpga", count) => size = size.with_fpgas(count.min(MAX_FPGAS.into())),
                (other, _) => summary.note_unmodelled(other),
            }
        }
        self.add(&node["rack"], size, false);
        let label =
            members(&node["nodeLabels"]).first().and_then(Value::as_str).filter(|label| !label.is_empty());
        self.machines.last_mut().expect("it has just been added").label = label.map(Arc::from);
        Ok(())
    }

    fn add(&mut self, rack: &Value, capacity: Resources, is_size_guessed: bool) {
        let next = self.racks.len();
        let rack_index = *self.racks.entry(rack.to_string()).or_insert(next);
        self.machines.push(Machine::new(rack_index, capacity, is_size_guessed));
    }
}

fn capacity(memory_mb: Option<u64>, vcores: Option<u64>) -> Result<Resources, &'static str> {
    let plausible =
        |amount: Option<u64>| amount.filter(|amount| (1..=u64::from(MAX_MEMORY_MB)).contains(amount));
    Ok(Resources::new(
        plausible(memory_mb).ok_or("a node's memory is missing or impossible")?,
        plausible(vcores).ok_or("a node's vcores are missing or impossible")?,
    ))
}
