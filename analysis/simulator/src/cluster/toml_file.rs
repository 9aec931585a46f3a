//! Reads yarnwise's own cluster file, which is TOML. Each value keeps its position, so that an error can
//! name its line.

use std::fmt;
use std::ops::RangeInclusive;

use serde::Deserialize;
use toml::Spanned;
use yarnwise_domain::{
    MAX_FPGAS, MAX_MEMORY_MB, Network, NodeId, NodeInfo, QueueRule, QueueRules, RackId, Resources, Share,
};
use yarnwise_text::with_suggestion;

use super::{Cluster, ClusterError, Failures, FileSummary, MAX_NODES, Machine};

/// On a disk of this speed, a task takes its logged time.
const ORDINARY_DISK_MB_PER_S: f64 = 100.0;
const MAX_MB: u64 = MAX_MEMORY_MB as u64;
const RATES: RangeInclusive<f64> = 0.1..=1e6;
const DELAYS: RangeInclusive<f64> = 0.0..=1800.0;
const SPANS: RangeInclusive<f64> = 1.0..=1e8;

type OptionalValue<T> = Option<Spanned<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClusterFile {
    minimum_allocation_mb: OptionalValue<u64>,
    maximum_allocation_mb: OptionalValue<u64>,
    rack_uplink_mb_per_s: OptionalValue<f64>,
    boot_seconds: OptionalValue<f64>,
    gang_slots_per_user: OptionalValue<u32>,
    nodes: OptionalValue<Vec<NodeTable>>,
    queues: Option<Vec<QueueTable>>,
    failures: Option<FailuresTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NodeTable {
    count: Spanned<usize>,
    spare: OptionalValue<usize>,
    vcores: Spanned<u64>,
    memory_mb: Spanned<u64>,
    racks: OptionalValue<usize>,
    label: Option<String>,
    speed: OptionalValue<f64>,
    disk_mb_per_s: OptionalValue<f64>,
    network_mb_per_s: OptionalValue<f64>,
    fpgas: OptionalValue<u32>,
    reprogram_seconds: OptionalValue<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueueTable {
    name: Spanned<String>,
    guarantee: OptionalValue<f64>,
    limit: OptionalValue<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FailuresTable {
    count: Spanned<u32>,
    every_seconds: Spanned<f64>,
    repair_seconds: Spanned<f64>,
}

impl Cluster {
    pub(super) fn apply_toml(&mut self, toml: &str, summary: &mut FileSummary) -> Result<(), ClusterError> {
        let source = TomlSource(toml);
        let file: ClusterFile = toml::from_str(toml).map_err(|fault| {
            source.error(fault.span().map_or(0, |span| span.start), with_suggestion(fault.message()))
        })?;
        let minimum_mb = source.optional("minimum_allocation_mb", &file.minimum_allocation_mb, 1..=MAX_MB)?;
        self.minimum_mb = minimum_mb.unwrap_or(self.minimum_mb);
        let minimum_mb = self.minimum_mb.max(1);
        self.maximum_mb = source
            .optional("maximum_allocation_mb", &file.maximum_allocation_mb, minimum_mb..=MAX_MB)?
            .unwrap_or(self.maximum_mb);
        if let Some(tables) = &file.nodes {
            self.nodes = source.machines(tables, minimum_mb)?;
            summary.has_nodes = true;
        }
        let config = &mut self.config;
        config.gang_slots_per_user = source
            .optional("gang_slots_per_user", &file.gang_slots_per_user, 1..=u32::MAX)?
            .or(config.gang_slots_per_user);
        config.network.uplink_mb_per_s = source
            .optional("rack_uplink_mb_per_s", &file.rack_uplink_mb_per_s, RATES)?
            .unwrap_or(config.network.uplink_mb_per_s);
        self.boot_seconds =
            source.optional("boot_seconds", &file.boot_seconds, DELAYS)?.unwrap_or(self.boot_seconds);
        if let Some(table) = &file.failures {
            self.failures = Some(source.failures(table)?);
        }
        let Some(tables) = file.queues else { return Ok(()) };
        let mut queues = QueueRules::default();
        for table in tables {
            source.add_queue(&table, &mut queues)?;
        }
        self.listed_queues = queues;
        self.site.queues = None;
        self.site.placement = None;
        Ok(())
    }
}

/// The text of the file. Its methods check values, and use the text to find the line of a bad one.
struct TomlSource<'a>(&'a str);

impl TomlSource<'_> {
    fn machines(
        &self,
        tables: &Spanned<Vec<NodeTable>>,
        minimum_mb: u64,
    ) -> Result<Vec<Machine>, ClusterError> {
        let mut machines: Vec<Machine> = Vec::new();
        for table in tables.get_ref() {
            let room = MAX_NODES - machines.len();
            let count = self.within("count", &table.count, 1..=room)?;
            let spare = self.optional("spare", &table.spare, 0..=room - count)?.unwrap_or(0);
            if let Some(key) = &table.spare
                && machines.iter().any(|node| node.info.is_spare)
            {
                return Err(self.error(key.span().start, "only one [[nodes]] table may have spare nodes"));
            }
            let racks = self.optional("racks", &table.racks, 1..=count + spare)?.unwrap_or(1);
            let template = self.machine(table, minimum_mb)?;
            machines.extend((0..count + spare).map(|index| {
                let info = NodeInfo {
                    rack: RackId((index % racks) as u32),
                    is_spare: index >= count,
                    ..template.info
                };
                Machine { info, ..template.clone() }
            }));
        }
        if machines.is_empty() {
            return Err(self.error(tables.span().start, "a cluster needs at least one [[nodes]] table"));
        }

        Ok(machines)
    }

    fn machine(&self, table: &NodeTable, minimum_mb: u64) -> Result<Machine, ClusterError> {
        let memory_mb = self.within("memory_mb", &table.memory_mb, minimum_mb..=MAX_MB)?;
        let vcores = self.within("vcores", &table.vcores, 1..=1_000_000)?;
        let fpgas = self.optional("fpgas", &table.fpgas, 0..=MAX_FPGAS)?.unwrap_or(0);
        let capacity = Resources::new(memory_mb, vcores).with_fpgas(fpgas.into());
        let disk = self.optional("disk_mb_per_s", &table.disk_mb_per_s, 1.0..=1e5)?;
        let info = NodeInfo {
            speed: self.optional("speed", &table.speed, 0.01..=100.0)?.unwrap_or(1.0),
            disk_speed: disk.map_or(1.0, |rate| rate / ORDINARY_DISK_MB_PER_S),
            reprogram_seconds: self
                .optional("reprogram_seconds", &table.reprogram_seconds, DELAYS)?
                .unwrap_or(NodeInfo::DEFAULT_REPROGRAM_SECONDS),
            ..NodeInfo::ordinary(NodeId(0), RackId(0), capacity)
        };
        let network = self.optional("network_mb_per_s", &table.network_mb_per_s, RATES)?;
        Ok(Machine {
            info,
            network_mb_per_s: network.unwrap_or(Network::default().node_mb_per_s),
            label: table.label.as_deref().filter(|label| !label.is_empty()).map(Into::into),
            is_size_guessed: false,
        })
    }

    fn add_queue(&self, table: &QueueTable, queues: &mut QueueRules) -> Result<(), ClusterError> {
        let limit = self.optional("limit", &table.limit, 0.0..=1.0)?.unwrap_or(1.0);
        let guarantee = self.optional("guarantee", &table.guarantee, 0.0..=limit)?.unwrap_or(0.0);
        let added = queues
            .add(table.name.get_ref(), QueueRule::new(guarantee, Share::even(limit)))
            .and_then(|()| queues.validate());
        added.map_err(|fault| self.error(table.name.span().start, fault.to_string()))
    }

    fn failures(&self, table: &FailuresTable) -> Result<Failures, ClusterError> {
        Ok(Failures {
            count: self.within("count", &table.count, 0..=100_000)?,
            mean_gap_seconds: self.within("every_seconds", &table.every_seconds, SPANS)?,
            repair_seconds: self.within("repair_seconds", &table.repair_seconds, SPANS)?,
        })
    }

    fn error(&self, offset: usize, cause: impl Into<String>) -> ClusterError {
        ClusterError::at(self.0, offset, cause)
    }

    fn within<T>(&self, key: &str, value: &Spanned<T>, range: RangeInclusive<T>) -> Result<T, ClusterError>
    where
        T: Copy + PartialOrd + fmt::Display,
    {
        if range.contains(value.get_ref()) {
            return Ok(*value.get_ref());
        }
        Err(self
            .error(value.span().start, format!("{key} must be from {} to {}", range.start(), range.end())))
    }

    fn optional<T>(
        &self,
        key: &str,
        value: &OptionalValue<T>,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>, ClusterError>
    where
        T: Copy + PartialOrd + fmt::Display,
    {
        value.as_ref().map(|value| self.within(key, value, range)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODES: &str = "[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 16384\n";

    #[test]
    fn the_largest_node_caps_the_maximum_allocation() {
        let cluster = Cluster::parse(&format!("maximum_allocation_mb = 65536\n{NODES}racks = 2")).unwrap();
        assert_eq!(cluster.config.limits.maximum, Resources::new(16384, 8));
        assert_eq!(cluster.nodes.iter().map(|node| node.info.rack.0).collect::<Vec<_>>(), [0, 1, 0, 1]);
    }

    #[test]
    fn spare_nodes_come_last_and_hold_no_blocks() {
        let cluster = Cluster::parse(&format!("{NODES}spare = 3\n{NODES}")).unwrap();
        assert_eq!((cluster.data_nodes().len(), cluster.config.spare.unwrap().nodes), (8, 3));
    }

    #[test]
    fn a_fault_names_its_line_and_its_key() {
        let fault = |line: &str| Cluster::parse(&format!("{NODES}{line}")).unwrap_err().to_string();
        assert_eq!(fault("speed = nan"), "line 5: speed must be from 0.01 to 100");
        assert_eq!(fault("racks = 9"), "line 5: racks must be from 1 to 4");
        assert!(fault("sped = 2").starts_with("line 5: unknown field `sped`"));
        assert!(fault("sped = 2").ends_with("did you mean `speed`?"));
        let queue = |name: &str| format!("[[queues]]\nname = \"{name}\"\nguarantee = 0.6\n");
        assert_eq!(fault(&(queue("a") + "limit = 0.5")), "line 7: guarantee must be from 0 to 0.5");
        assert_eq!(fault(&(queue("a") + &queue("root.a"))), "line 9: queue \"a\" appears twice");
        assert!(
            fault(&(queue("a") + &queue("b"))).starts_with("line 9: the queues' guarantees add up to 1.2")
        );
    }
}
