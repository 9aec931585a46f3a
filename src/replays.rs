//! The flags and steps that `whatif` and `rm` share to set up a replay.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use yarnwise_analysis::{Case, Dependencies, DependencySource, Results, WorkloadSource, infer_dependencies};
use yarnwise_domain::{Job, Zone};
use yarnwise_simulator::{Scenario, Workload};
use yarnwise_sizing::Sizing;

use crate::clusters::{AssembledCluster, assemble};
use crate::flags::{Output, Seed, one_of};
use crate::history::Logs;
use crate::progress;
use crate::reports::whatif::write_schedule;

#[derive(Args)]
#[command(mut_arg("logs", |logs| logs.required(false).required_unless_present("scenario")))]
pub struct ReplayFlags {
    /// A built-in, generated workload, on its own cluster unless --cluster is given
    #[arg(long, value_name = "NAME", conflicts_with = "logs", value_parser = one_of(&Scenario::ALL, Scenario::name))]
    scenario: Option<Scenario>,
    /// capacity-scheduler.xml, fair-scheduler.xml, yarn-site.xml, a reply of /ws/v1/cluster/nodes, an SLS
    /// or Rumen topology, or a TOML file. Repeat it for each. What they leave out is inferred, and described
    #[arg(long, value_name = "FILE")]
    cluster: Vec<PathBuf>,
    /// Write a CSV with a row for each task attempt
    #[arg(long, value_name = "FILE")]
    pub schedule: Option<PathBuf>,
    /// Which jobs wait for others: those with after_jobs, also those of one workflow's run, or also those that keep
    /// following one another
    #[arg(long, value_name = "WHICH", value_parser = one_of(&DependencySource::ALL, DependencySource::name), default_value = "all")]
    dependencies: DependencySource,
    #[command(flatten)]
    pub seed: Seed,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub logs: Logs,
}

impl ReplayFlags {
    /// Refuses an output that would replace any input.
    pub fn protect<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = &'a Path>,
        outputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let inputs = inputs.into_iter().chain(self.cluster.iter().map(PathBuf::as_path));
        self.logs.protect(inputs, self.schedule.iter().chain(outputs))
    }

    /// Returns no jobs for a scenario, which generates its own.
    pub fn read_jobs(&self) -> Result<(Vec<Job>, Dependencies)> {
        let mut jobs = if self.scenario.is_some() { Vec::new() } else { self.logs.read()? };
        let _bar = progress::spinner("finding dependencies");
        let dependencies = infer_dependencies(&mut jobs, self.dependencies);
        Ok((jobs, dependencies))
    }

    pub fn zone(&self) -> Zone {
        self.logs.time_zone.clone().unwrap_or_default()
    }

    pub fn demand<'a>(&self, jobs: &'a [Job]) -> WorkloadSource<'a> {
        self.scenario.map_or(WorkloadSource::History(jobs), WorkloadSource::Scenario)
    }

    pub fn prepare(
        &self,
        demand: WorkloadSource,
        sizing: Sizing,
    ) -> Result<(AssembledCluster, Case, Workload)> {
        let mut assembled = assemble(demand, &self.cluster)?;
        let case = Case::new(assembled.cluster.clone(), sizing);
        let workload = case.workload(demand, self.seed.seed);
        ensure!(
            !workload.is_empty(),
            "no job can be replayed: none is finished and has a task of known duration"
        );
        assembled.add_caveats_for_gaps(&workload, &case.cluster);
        Ok((assembled, case, workload))
    }

    pub fn save_schedule(&self, results: &Results) -> Result<()> {
        if let Some(path) = &self.schedule {
            write_schedule(path, results)?;
        }
        Ok(())
    }
}

pub fn ensure_any_finished(results: &Results) -> Result<()> {
    ensure!(
        results.runs.iter().any(|run| run.by_seed[0].finished_jobs > 0),
        "no job could finish on this cluster"
    );
    Ok(())
}
