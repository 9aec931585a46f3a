//! Assembles the cluster to simulate from the user's `--cluster` files. What they leave out is inferred from
//! the logs, or taken from the scenario.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use yarnwise_analysis::{PolicyName, WorkloadSource};
use yarnwise_domain::queue_name;
use yarnwise_simulator::{BaselineKind, Cluster, FileSummary, Workload};
use yarnwise_text::suggestion;

use crate::output::note;

const NAMES_SHOWN: usize = 10;

pub struct AssembledCluster {
    pub cluster: Cluster,
    /// The scheduler that the files configure.
    pub scheduler: Option<PolicyName>,
    /// Notes on what was assumed or left out. Each has already been printed.
    pub caveats: Vec<String>,
    /// Problems that undermine the results. The report puts them before its findings.
    pub setup_warnings: Vec<String>,
    pub are_nodes_guessed: bool,
}

pub fn assemble(demand: WorkloadSource, files: &[PathBuf]) -> Result<AssembledCluster> {
    let (cluster, basis) = match demand {
        WorkloadSource::History(jobs) => {
            let (cluster, basis) = Cluster::inferred_from(jobs);
            (cluster, Some(basis))
        }
        WorkloadSource::Scenario(scenario) if files.is_empty() => (scenario.cluster()?, None),
        WorkloadSource::Scenario(scenario) => (scenario.cluster()?.without_rules(), None),
    };
    let texts = files.iter().map(|path| read(path)).collect::<Result<Vec<String>>>()?;
    // A trial on a copy finds out which scheduler runs, so that the other one's files can be left out.
    let mut trial = cluster.clone();
    let described =
        files.iter().zip(&texts).map(|(path, text)| trial.apply(text).with_context(|| unreadable(path)));
    let described = described.collect::<Result<Vec<FileSummary>>>()?;
    let scheduler = scheduler_of(&described);
    let mut assembled = AssembledCluster {
        cluster,
        scheduler,
        caveats: Vec::new(),
        setup_warnings: Vec::new(),
        are_nodes_guessed: false,
    };
    for ((path, text), file) in files.iter().zip(&texts).zip(&described) {
        let is_for_other_scheduler = |own| {
            !file.is_scheduler_chosen
                && file.scheduler.is_some_and(|kind| PolicyName::BaselineScheduler(kind) != own)
        };
        if let Some(own) = scheduler
            && is_for_other_scheduler(own)
        {
            assembled.add_caveat(format!(
                "{} is left out, since the cluster runs {}. --proposed would try it.",
                path.file_name().unwrap_or_default().display(),
                own.name()
            ));
        } else {
            assembled.apply(path, text)?;
        }
    }
    let has_nodes = described.iter().any(|file| file.has_nodes);
    if !has_nodes {
        assembled.cluster.recount();
    }
    if let WorkloadSource::History(jobs) = demand {
        assembled.cluster.infer_master_share(jobs);
    }
    let cluster = assembled.cluster.clone();
    cluster.validate().map_err(|cause| anyhow!("the cluster is impossible: {cause}"))?;
    if let (WorkloadSource::History(jobs), Some(share)) = (demand, cluster.config().master_share)
        && jobs.iter().any(|job| job.master_memory_mb.is_some())
    {
        assembled.add_caveat(format!(
            "No --cluster file gives the scheduler, so this lets application masters hold {:.0}% of the cluster.",
            100.0 * share
        ));
    }
    if let Some(basis) = basis
        && !has_nodes
    {
        assembled.add_caveat(format!("No --cluster file gives nodes, so this assumes {cluster}: {basis}."));
        let guessed = if scheduler.is_some() { "nodes are" } else { "nodes and scheduler are" };
        let warning = format!(
            "The cluster's {guessed} a guess, and every figure depends on that. --cluster takes the real ones."
        );
        assembled.setup_warnings.push(warning);
        assembled.are_nodes_guessed = true;
    } else if cluster.has_guessed_sizes() {
        assembled.add_caveat(format!(
"The topology lacks some nodes' sizes, so this assumes {cluster}. --cluster yarn-site.xml would give them."
));
    }
    Ok(assembled)
}

/// Picks the scheduler that the cluster runs. A configuration folder often has both schedulers' files, and
/// Hadoop runs Capacity unless a file chooses another.
fn scheduler_of(files: &[FileSummary]) -> Option<PolicyName> {
    let rank =
        |file: &&FileSummary| (file.is_scheduler_chosen, file.scheduler == Some(BaselineKind::Capacity));
    let deciding_file = files.iter().filter(|file| file.scheduler.is_some()).max_by_key(rank)?;
    deciding_file.scheduler.map(PolicyName::BaselineScheduler)
}

fn unreadable(path: &Path) -> String {
    format!("cannot read the cluster file {}", path.display())
}

pub fn read(path: &Path) -> Result<String> {
    yarnwise_logs::read_text(path).with_context(|| unreadable(path))
}

impl AssembledCluster {
    pub fn apply(&mut self, path: &Path, text: &str) -> Result<FileSummary> {
        let described = self.cluster.apply(text).with_context(|| unreadable(path))?;
        if !described.unmodelled.is_empty() {
            let settings = described
                .unmodelled
                .iter()
                .map(|(name, &count)| if count > 1 { format!("{name} (×{count})") } else { name.clone() });
            let name = path.file_name().unwrap_or_default().display();
            self.add_caveat(format!(
                "In {name}, these are not modelled: {}.",
                settings.collect::<Vec<_>>().join("; ")
            ));
        }
        Ok(described)
    }

    pub fn add_caveat(&mut self, caveat: String) {
        if !self.caveats.contains(&caveat) {
            note(&caveat);
            self.caveats.push(caveat);
        }
    }

    pub fn add_caveats_for_gaps(&mut self, workload: &Workload, cluster: &Cluster) {
        let gaps = [
            (workload.gaps.jobs_left_out, "Jobs left out as unfinished or of unknown duration"),
            (workload.gaps.allocations_only, "Jobs known only by their allocation, which they hold evenly"),
            (workload.gaps.stages_left_out, "Stages left out as of unknown duration"),
            (
                workload.gaps.predecessors_unknown,
                "Ids in after_jobs that name no earlier job of the replay, and are not waited for",
            ),
            (
                workload.gaps.jobs_in_cycles,
                "Jobs whose after_jobs form a cycle, and that keep their logged times",
            ),
            (
                workload.gaps.requests_assumed,
                "Stages with no request, which get the power of two above their peak",
            ),
        ];
        for (count, gap) in gaps {
            if count > 0 {
                self.add_caveat(format!("{gap}: {count}."));
            }
        }
        let is_listed = |queue: &&String| cluster.config().queues.allows(queue);
        for (queue, cause) in
            workload.gaps.closed_queues.iter().filter(|(queue, _)| is_listed(queue)).take(NAMES_SHOWN)
        {
            self.add_caveat(format!(
                "The jobs of the queue {queue:?} are replayed, although Hadoop would not run them: {cause}."
            ));
        }
        let named: BTreeSet<&str> =
            (0..workload.len() as u32).map(|job| queue_name(&workload.submission(job).queue)).collect();
        let unlisted: Vec<&str> = named
            .into_iter()
            .filter(|queue| !cluster.config().queues.allows(queue))
            .take(NAMES_SHOWN)
            .collect();
        let leaves = cluster.config().queues.leaves();
        let listed = || leaves.iter().map(|(path, _)| queue_name(path));
        let hint = unlisted.first().map(|queue| suggestion(queue, listed())).unwrap_or_default();
        let hint = hint.trim_end_matches('?');
        if !unlisted.is_empty() && !cluster.config().queues.is_empty() {
            self.add_caveat(format!("The cluster lacks these queues, which get no guarantee and no limit of their own: {unlisted:?}{hint}. --move sends their jobs to others."));
        }
    }
}
