//! The flags that make a what-if differ from the cluster as it is.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, value_parser};
use yarnwise_analysis::{Case, PolicyName, Setting};
use yarnwise_domain::queue_name;
use yarnwise_simulator::{Move, Workload};
use yarnwise_text::{is_slip, suggestion};

use crate::clusters::{self, AssembledCluster};
use crate::flags::memory_mb;
use crate::reports::words::{counted, listed};

#[derive(Args)]
#[command(next_help_heading = "Changes, shown beside the cluster as it is")]
pub struct ChangeFlags {
    /// So many times the jobs, such as 1.5
    #[arg(long, value_name = "TIMES", value_parser = |text: &str| Setting::Load.parse(text))]
    load: Option<f64>,
    /// More nodes like the others, or fewer if negative: a number, such as -40, or a share, such as -20%
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    add_nodes: Option<NodeChange>,
    /// Without the largest racks
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    lose_racks: Option<u16>,
    /// Spread over the nodes
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    add_fpgas: Option<u16>,
    /// Another minimum allocation, which is also the rounding step
    #[arg(long, value_name = "MB", value_parser = memory_mb())]
    min_allocation: Option<u32>,
    /// A file as for --cluster, which replaces what it describes, such as the queues
    #[arg(long, value_name = "FILE")]
    pub proposed: Vec<PathBuf>,
    /// Send jobs to another queue: user:NAME=QUEUE or queue:NAME=QUEUE
    #[arg(long = "move", value_name = "WHO=QUEUE")]
    moves: Vec<Move>,
}

pub struct ProposedCase {
    pub case: Case,
    /// The changes as a phrase, such as `2 racks lost and 10 nodes more`.
    pub description: String,
    /// The scheduler that the proposed files configure.
    pub scheduler: Option<PolicyName>,
    pub is_modelled: bool,
}

#[derive(Clone, Copy)]
enum NodeChange {
    Count(i32),
    Percent(i32),
}

impl NodeChange {
    /// Returns the number of nodes to add, to the nearest whole one.
    fn among(self, nodes: usize) -> i32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (nodes as f64 * f64::from(percent) / 100.0).round() as i32,
        }
    }
}

impl std::str::FromStr for NodeChange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let change = text
            .strip_suffix('%')
            .map_or_else(|| text.parse().map(Self::Count), |percent| percent.parse().map(Self::Percent));
        change.or(Err("give a whole number of nodes, such as -40, or of percent, such as -20%"))
    }
}

impl ChangeFlags {
    pub fn sets(&self, setting: Setting) -> bool {
        match setting {
            Setting::Load => self.load.is_some(),
            Setting::Nodes => self.add_nodes.is_some(),
            Setting::Risk => false,
        }
    }

    pub fn has_any(&self) -> bool {
        let Self { load, add_nodes, lose_racks, add_fpgas, min_allocation, proposed, moves } = self;
        let is_set = [
            load.is_some(),
            add_nodes.is_some(),
            lose_racks.is_some(),
            add_fpgas.is_some(),
            min_allocation.is_some(),
        ];
        is_set.contains(&true) || !proposed.is_empty() || !moves.is_empty()
    }

    /// Returns the case with every change applied, or `None` if the flags change nothing.
    pub fn apply(
        &self,
        before: &Case,
        workload: &Workload,
        assembled: &mut AssembledCluster,
    ) -> Result<Option<ProposedCase>> {
        let mut phrases = Vec::new();
        let mut scheduler = None;
        let mut unmodelled_files = Vec::new();
        for path in &self.proposed {
            let earlier = assembled.cluster.clone();
            let name = path.file_name().unwrap_or_default().display();
            let described = assembled.apply(path, &clusters::read(path)?)?;
            scheduler = described.scheduler.map(PolicyName::BaselineScheduler).or(scheduler);
            let switches_scheduler =
                scheduler.is_some_and(|own| own != assembled.scheduler.unwrap_or(PolicyName::CAPACITY));
            if !switches_scheduler && assembled.cluster.is_simulated_like(&earlier) {
                unmodelled_files.push(name.to_string());
            }
            if described.has_nodes && assembled.cluster.has_guessed_sizes() {
                assembled.add_caveat(format!(
                    "The proposed topology lacks some nodes' sizes, so this assumes {}.",
                    assembled.cluster
                ));
            }
            phrases.push(format!("the settings in {name}"));
        }
        let mut case =
            Case { cluster: assembled.cluster.clone(), moves: self.moves.clone(), ..before.clone() };
        if let Some(load) = self.load {
            case.load = load;
            phrases.push(format!("{load} times the load"));
        }
        if let Some(racks) = self.lose_racks.map(usize::from) {
            case.cluster.lose_racks(racks).map_err(|cause| anyhow!("--lose-racks: {cause}"))?;
            phrases.push(format!("{} lost", counted(racks, "rack")));
        }
        if let Some(change) = self.add_nodes {
            let before = case.cluster.node_count();
            let more = change.among(before);
            let nodes = before.saturating_add_signed(more as isize);
            if nodes == 0 {
                return Err(anyhow!(
                    "--add-nodes: the cluster has {}, so none would be left",
                    counted(before, "node")
                ));
            }
            case.cluster.resize(nodes).map_err(|cause| anyhow!("--add-nodes: {cause}"))?;
            phrases.push(format!(
                "{} {}",
                counted(more.unsigned_abs() as usize, "node"),
                if more < 0 { "fewer" } else { "more" }
            ));
        }
        if let Some(fpgas) = self.add_fpgas.map(usize::from) {
            case.cluster.add_fpgas(fpgas).map_err(|cause| anyhow!("--add-fpgas: {cause}"))?;
            phrases.push(format!("{} more", counted(fpgas, "FPGA")));
        }
        if let Some(memory_mb) = self.min_allocation {
            case.cluster.set_minimum_mb(memory_mb);
            phrases.push(format!("a minimum allocation of {memory_mb} MiB"));
        }
        for queue_move in &self.moves {
            let whose =
                format!("{} {:?}", if queue_move.is_of_user { "user" } else { "queue" }, queue_move.from);
            ensure!(
                (0..workload.len() as u32).any(|job| queue_move.takes(workload.submission(job))),
                "--move: no job is of {whose}"
            );
            let leaves = case.cluster.config().queues.leaves();
            let queues = || {
                leaves
                    .iter()
                    .flat_map(|(path, _)| [queue_name(path), path.rsplit('.').next().unwrap_or_default()])
            };
            // A scheduler that makes queues on demand would make one for a slip of the pen too.
            let is_new = case.cluster.config().queues.allows(&queue_move.to)
                && !queues().any(|name| is_slip(queue_name(&queue_move.to), name));
            ensure!(
                queues().next().is_none()
                    || is_new
                    || queues().any(|name| name == queue_name(&queue_move.to)),
                "--move: the cluster has no queue {:?}{}",
                queue_move.to,
                suggestion(&queue_move.to, queues())
            );
            phrases.push(format!("{whose} moved to {:?}", queue_move.to));
        }
        case.cluster.validate().map_err(|cause| anyhow!("the changed cluster is impossible: {cause}"))?;
        let is_modelled = unmodelled_files.len() < phrases.len();
        let so = if is_modelled { "" } else { ", so this cannot judge it" };
        let warnings =
            unmodelled_files.iter().map(|name| format!("{name} changes nothing that is modelled{so}."));
        assembled.setup_warnings.extend(warnings);
        Ok((!phrases.is_empty()).then(|| ProposedCase {
            case,
            description: listed(&phrases),
            scheduler,
            is_modelled,
        }))
    }
}
