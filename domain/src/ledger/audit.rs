use rustc_hash::FxHashMap;

use super::Ledger;
use crate::{Resources, Role};

impl Ledger {
    /// Recounts every running total from the containers and holds themselves.
    pub fn audit(&self) -> Result<(), String> {
        let running = self.containers.values().map(|container| &container.placement);
        let held = self.held.values().flat_map(|(_, placements)| placements);
        let (mut by_node, mut by_app) = (FxHashMap::default(), FxHashMap::default());
        let mut by_masters = Resources::NONE;
        for placement in running.chain(held) {
            if !self.nodes.contains_key(&placement.node) || !self.apps.contains_key(&placement.app) {
                return Err(format!("{placement:?} outlived its node or application"));
            }
            *by_node.entry(placement.node).or_default() += placement.size;
            *by_app.entry(placement.app).or_default() += placement.size;
            if placement.role == Role::Master {
                by_masters += placement.size;
            }
        }
        for (id, node) in &self.nodes {
            agree(format_args!("node {id}"), node.used, by_node.get(id))?;
        }
        for (id, app) in &self.apps {
            agree(format_args!("application {id}"), app.used, by_app.get(id))?;
        }
        let capacity = self.nodes.values().map(|node| node.info.capacity).sum();
        agree(format_args!("the cluster"), self.capacity, Some(&capacity))?;
        agree(format_args!("the masters' total"), self.used_by_masters, Some(&by_masters))
    }
}

fn agree(what: std::fmt::Arguments, booked: Resources, counted: Option<&Resources>) -> Result<(), String> {
    let counted = counted.copied().unwrap_or_default();
    if booked == counted { Ok(()) } else { Err(format!("{what} is booked at {booked}, but holds {counted}")) }
}
