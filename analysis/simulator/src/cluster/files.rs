//! Applies a file that describes part of a cluster. Its first character tells whether it is Hadoop's XML, a
//! JSON topology or our own TOML.

use std::collections::BTreeMap;

use roxmltree::Node;
use yarnwise_hadoop::parse_xml;

use super::properties::{Properties, values_in};
use super::{Cluster, capacity_xml, fair_xml, site, topology, unmodelled};
use crate::BaselineKind;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ClusterError {
    line: usize,
    cause: String,
}

/// A summary of what one file described.
#[derive(Debug, Default)]
pub struct FileSummary {
    pub has_nodes: bool,
    /// The scheduler that the file is for.
    pub scheduler: Option<BaselineKind>,
    /// The file selects that scheduler, and does not merely configure it.
    pub is_scheduler_chosen: bool,
    /// Each setting that the simulation does not follow, and how often it occurs.
    pub unmodelled: BTreeMap<String, usize>,
}

impl FileSummary {
    pub(super) fn note_unmodelled(&mut self, setting: impl Into<String>) {
        *self.unmodelled.entry(setting.into()).or_default() += 1;
    }

    /// Notes a name that looks like a misspelling of one in `modelled`.
    pub(super) fn note_if_misspelt(&mut self, name: &str, modelled: &[&str]) {
        let intended = modelled.iter().find(|known| yarnwise_text::is_slip(name, known));
        if let Some(known) = intended.filter(|_| !modelled.contains(&name)) {
            self.note_unmodelled(format!("{name} (did you mean {known}?)"));
        }
    }
}

impl ClusterError {
    pub(super) fn at(text: &str, offset: usize, cause: impl Into<String>) -> Self {
        Self {
            line: text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1,
            cause: cause.into(),
        }
    }

    pub(super) fn on_line(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    pub(super) fn of(element: Node, cause: impl Into<String>) -> Self {
        Self::at(element.document().input_text(), element.range().start, cause)
    }
}

impl Cluster {
    /// Builds a cluster from a TOML file, which must list nodes.
    pub fn parse(toml: &str) -> Result<Self, ClusterError> {
        let mut cluster = Self::new(Vec::new());
        if !cluster.apply(toml)?.has_nodes {
            return Err(ClusterError::on_line(1, "a cluster needs at least one [[nodes]] table"));
        }
        Ok(cluster)
    }

    /// Replaces whatever the file describes, and keeps the rest.
    pub fn apply(&mut self, text: &str) -> Result<FileSummary, ClusterError> {
        let mut summary = FileSummary::default();
        match text.trim_start().as_bytes() {
            [] => return Err(ClusterError::on_line(1, "it is empty")),
            [b'<', ..] => self.apply_xml(text, &mut summary)?,
            [b'{', ..] => topology::apply(self, text, &mut summary)?,
            _ => self.apply_toml(text, &mut summary)?,
        }
        self.recompute();
        Ok(summary)
    }

    fn apply_xml(&mut self, text: &str, summary: &mut FileSummary) -> Result<(), ClusterError> {
        let document = parse_xml(text).map_err(|fault| ClusterError::on_line(fault.line, fault.cause))?;
        let root = document.root_element();
        match root.tag_name().name() {
            "configuration" => {
                let values = values_in(root);
                let mut properties = Properties::of(&values);
                capacity_xml::apply(&mut self.site, &mut properties, summary)?;
                let lists_queues = summary.scheduler.is_some();
                site::apply(self, &mut properties, summary)?;
                unmodelled::list(&properties, lists_queues, summary);
                Ok(())
            }
            "allocations" => fair_xml::apply(&mut self.site, root, summary),
            other => Err(ClusterError::of(
                root,
                format!(
                    "<{other}> is not capacity-scheduler.xml, fair-scheduler.xml or yarn-site.xml; ask for REST replies as JSON"
                ),
            )),
        }
    }
}
