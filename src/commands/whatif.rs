//! `yarnwise whatif` replays a workload in the simulator under several policies, before and after any
//! changes, and reports the differences.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::error::ErrorKind;
use clap::value_parser;
use indicatif::ProgressBar;
use yarnwise_analysis::{
    Axis, Breakdown, Case, Deadline, Deployment, EvaluateOptions, Goal, PolicyName, Setting, Study,
};
use yarnwise_domain::job_serial;
use yarnwise_model::ModelFile;
use yarnwise_simulator::ReplayOptions;

use crate::changes::ChangeFlags;
use crate::flags::{SizingFlags, SystemFlags, one_of, positive};
use crate::output::note;
use crate::page::{self, AccuracyReport};
use crate::progress;
use crate::replays::{ReplayFlags, ensure_any_finished};
use crate::reports::whatif::{
    CostEstimate, Price, ReplayedChange, WhatifReport, are_comparable, waits, write_jobs,
};

const SEEDS_IN_A_SWEEP: u64 = 5;

/// Replay history on a simulated cluster, to compare policies, try changes and find the smallest cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarnwise whatif history/ --cluster nodes.json --cluster capacity-scheduler.xml --price 0.50
  yarnwise whatif history/ --load 1.5 --add-nodes 10 --report whatif.html
  yarnwise whatif history/ --proposed new-capacity-scheduler.xml --by queue
  yarnwise whatif history/ --add-nodes -40 --deadline 'daily report=08:00' --jobs jobs.csv
  yarnwise whatif history/ --size-for p95=10m
  yarnwise whatif --scenario fpga --sweep load=0.5..2")]
pub struct Whatif {
    /// The policies to compare
    #[arg(long, value_delimiter = ',', value_parser = one_of(&PolicyName::ALL, PolicyName::name), default_value = "fifo,capacity,fair,capacity-vpa,learned")]
    policy: Vec<PolicyName>,
    /// The policy that the cluster runs today [default: as its files say, or capacity, or the first stock one]
    #[arg(long, value_name = "POLICY", value_parser = one_of(&PolicyName::ALL, PolicyName::name))]
    baseline: Option<PolicyName>,
    /// A model file for `learned`, which otherwise starts cold
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The parts of yarnwise that `learned` stands for: the plug-in and sizing as they can be deployed, either one
    /// alone, or an ideal that knows task counts and node speeds and cuts at once
    #[arg(long, value_name = "PARTS", value_parser = one_of(&Deployment::ALL, Deployment::name), default_value = "full")]
    deployment: Deployment,
    /// Ask whether jobs end by this time of day, in --time-zone. Before `=` comes a job's id, or a part of its name
    /// or of its workflow's. Without that, the last jobs of every pipeline count
    #[arg(long, value_name = "[JOB=]HH:MM")]
    deadline: Option<Deadline>,
    /// What a node costs for an hour, to put savings in money
    #[arg(long, value_name = "AMOUNT", value_parser = positive)]
    price: Option<f64>,
    /// The currency of --price
    #[arg(long, value_name = "NAME", default_value = "USD", requires = "price")]
    currency: String,
    /// Find each policy's fewest nodes for a goal: p95=10m, mean=90s, longest=2h or deadline
    #[arg(long, value_name = "GOAL")]
    size_for: Option<Goal>,
    /// Repeat over load=1,1.5,2 or nodes=8..32 or risk=0.001..0.1. Several make a grid
    #[arg(long, value_name = "SETTING=VALUES")]
    sweep: Vec<Axis>,
    /// Run with so many seeds, for confidence intervals [default: 5 with --sweep, and otherwise 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1000))]
    seeds: Option<u64>,
    /// Also give the times of each queue, user or job type
    #[arg(long, value_name = "GROUP", value_delimiter = ',', value_parser = one_of(&Breakdown::ALL, Breakdown::name))]
    by: Vec<Breakdown>,
    /// Write it all as one HTML page, with charts
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write a CSV with every job's time before and after the change, or else under the baseline and under `learned`
    #[arg(long, value_name = "FILE")]
    jobs: Option<PathBuf>,
    /// Instead of comparing policies, show why this job waited under `learned`, and for how long
    #[arg(long, value_name = "JOB_ID", conflicts_with_all = ["policy", "schedule", "price", "size_for", "sweep", "seeds", "by", "report", "jobs", "deadline"])]
    why: Option<String>,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    sizing: SizingFlags,
    #[command(flatten)]
    systems: SystemFlags,
    #[command(flatten)]
    changes: ChangeFlags,
}

impl Whatif {
    pub fn run(self) -> Result<()> {
        self.check_flags()
            .map_err(|conflict| clap::Error::raw(ErrorKind::ArgumentConflict, conflict + "\n"))?;
        let inputs = self.model.iter().chain(&self.changes.proposed).map(PathBuf::as_path);
        self.replay.protect(inputs, self.report.iter().chain(&self.jobs))?;
        let model = self.model.as_deref().map(ModelFile::load).transpose()?;
        let (jobs, dependencies) = self.replay.read_jobs()?;
        let demand = self.replay.demand(&jobs);
        let seed = self.replay.seed.seed;
        let (mut assembled, as_is, workload) = self.replay.prepare(demand, self.sizing.sizing())?;
        let change = self.changes.apply(&as_is, &workload, &mut assembled)?;
        let deadline =
            self.deadline.clone().map(|deadline| Deadline { zone: self.replay.zone(), ..deadline });
        if let Some(deadline) = deadline.as_ref().filter(|deadline| deadline.jobs_in(&workload).is_empty()) {
            match &deadline.jobs {
                Some(jobs) => {
                    bail!("--deadline: no job has the id {jobs:?}, or has that in its name or its workflow's")
                }
                None => {
                    bail!("--deadline: no job follows another; name the job, as in --deadline 'report=08:00'")
                }
            }
        }
        let closed_queues = { workload }.gaps.closed_queues;
        let case = change.as_ref().map_or(&as_is, |change| &change.case);
        if change.is_some() {
            let workload = case.workload(demand, seed);
            ensure!(!workload.is_empty(), "--load leaves no job");
            let mut newly_closed =
                workload.gaps.closed_queues.iter().filter(|(queue, _)| !closed_queues.contains_key(*queue));
            if let Some((queue, cause)) = newly_closed.next() {
                bail!(
                    "after the change, Hadoop would not run the jobs of the queue {queue:?}: {cause}. --move sends them to another queue"
                );
            }
            assembled.add_caveats_for_gaps(&workload, &case.cluster);
        }

        let bar = progress::bar(0, "replays");
        let (mut policies, baseline) = self.policies(assembled.scheduler);
        let study = Study {
            baseline,
            demand,
            model: model.as_ref(),
            zone: self.replay.logs.time_zone.as_ref(),
            systems: self.systems.systems(),
            deployment: self.deployment,
            deadline: deadline.as_ref(),
            first_seed: seed,
            seeds: self.seeds.unwrap_or(if self.sweep.is_empty() { 1 } else { SEEDS_IN_A_SWEEP }),
            progress: &|planned, ended| {
                bar.inc_length(planned);
                bar.inc(ended);
            },
        };
        if let Some(job_id) = &self.why {
            bar.finish_and_clear();
            return self.explain(&study, case, job_id);
        }
        let today = assembled.scheduler.unwrap_or(PolicyName::CAPACITY);
        let successor = change
            .as_ref()
            .and_then(|change| change.scheduler)
            .filter(|&next| next != today && baseline.is_some());
        if let Some(next) = successor
            && !policies.contains(&next)
        {
            policies.push(next);
        }
        if let Some(own) = assembled.scheduler
            && self.baseline.is_none()
            && baseline != Some(own)
        {
            bar.suspend(|| {
                assembled.add_caveat(format!(
                    "The cluster's files are for {}, which --policy leaves out.",
                    own.name()
                ))
            });
        }
        let (results, before) = study.run_both(
            case,
            change.as_ref().map(|_| &as_is),
            &policies,
            self.replay.schedule.is_some(),
        )?;
        let mut report = WhatifReport::new(results, baseline);
        report.change = before.zip(change.as_ref()).map(|(before, change)| ReplayedChange {
            before,
            description: change.description.clone(),
            successor,
            is_modelled: change.is_modelled,
        });
        self.answer_further(&mut report, &study, case, &policies, &bar)?;
        if self.price.is_some() && report.money.is_none() {
            let cause = if report.stock_and_learned().is_some() {
                "the two policies do not finish the same jobs"
            } else {
                "the number of nodes stays the same"
            };
            assembled.setup_warnings.push(format!("No money is counted, since {cause}."));
        }
        bar.finish_and_clear();
        report.deployment = self.deployment;
        report.deadline = deadline.clone();
        report.dependencies = dependencies;
        report.zone = self.replay.zone();
        report.trained_on = model.as_ref().map_or(0, |file| file.summary.overlap(&jobs));
        report.caveats = assembled.caveats;
        report.are_nodes_guessed = assembled.are_nodes_guessed;
        report.setup_warnings = assembled.setup_warnings;
        report.is_of_history = !jobs.is_empty();

        self.replay.save_schedule(&report.results)?;
        if let Some(path) = &self.jobs {
            write_jobs(path, &report)?;
        }
        if let Some(path) = &self.report {
            let options = EvaluateOptions {
                sizing: case.sizing,
                seed,
                model: model.as_ref(),
                is_feedback_off: false,
                zone: self.replay.logs.time_zone.as_ref(),
            };
            let spinner = progress::spinner("checking predictions for the report");
            let accuracy = AccuracyReport::of_latest(&jobs, options)?;
            drop(spinner);
            page::whatif(&report, accuracy.as_ref()).save(path)?;
        }
        report.show(self.replay.output.format, &self.by)?;
        ensure_any_finished(&report.results)
    }

    /// Runs the replays that the flags ask for beyond the plain comparison.
    fn answer_further(
        &self,
        report: &mut WhatifReport,
        study: &Study,
        case: &Case,
        policies: &[PolicyName],
        bar: &ProgressBar,
    ) -> Result<()> {
        if !self.sweep.is_empty() {
            bar.set_message("replays, now for the sweep");
            report.sweep = study.sweep(case, &self.sweep, policies)?;
        }
        if let Some(goal) = self.size_for {
            bar.set_message("replays, now for the smallest cluster");
            report.smallest = Some((goal, study.smallest(case, goal, policies)?));
        }
        let is_about_yarnwise = report.change.is_none() && report.stock_and_learned().is_some();
        if is_about_yarnwise && self.deployment == Deployment::Full {
            bar.set_message("replays, now for each part of yarnwise");
            report.parts = Some(study.parts(case)?);
        }
        let Some(price) = self.price.map(|amount| Price { amount, currency: self.currency.clone() }) else {
            return Ok(());
        };
        report.money = report.sides().and_then(|sides| CostEstimate::of_change(&price, sides));
        if let Some(rivals) =
            report.stock_and_learned().filter(|&rivals| report.money.is_none() && are_comparable(rivals))
        {
            bar.set_message("replays, now for the money saved");
            report.money = Some(CostEstimate::of_yarnwise(&price, study, case, rivals)?);
        }
        Ok(())
    }

    fn check_flags(&self) -> Result<(), String> {
        let (policies, baseline) = self.policies(None);
        let has_rivals =
            baseline.is_some_and(|own| own != PolicyName::Learned) && policies.contains(&PolicyName::Learned);
        if self.price.is_some() && !has_rivals && !self.changes.has_any() {
            return Err("--price compares `learned` with a stock policy, so --policy needs both".into());
        }
        if self.jobs.is_some() && !has_rivals && !self.changes.has_any() {
            return Err("--jobs needs a change, or else `learned` and a stock policy to compare".into());
        }
        if self.size_for.is_some_and(|goal| goal.keeps_deadline) && self.deadline.is_none() {
            return Err("--size-for deadline needs --deadline".into());
        }
        if self.why.is_some() && self.deployment == Deployment::Sizing {
            return Err("--why explains the plug-in's decisions, and --deployment sizing has none".into());
        }
        let outputs = [&self.report, &self.replay.schedule, &self.jobs];
        let outputs: Vec<PathBuf> =
            outputs.into_iter().flatten().filter_map(|path| std::path::absolute(path).ok()).collect();
        if outputs.iter().collect::<BTreeSet<_>>().len() < outputs.len() {
            return Err("two of --report, --schedule and --jobs name the same file".into());
        }
        for setting in Setting::ALL {
            let sweeps = self.sweep.iter().filter(|axis| axis.setting == setting).count();
            if sweeps + usize::from(self.changes.sets(setting)) > 1 {
                return Err(format!("--sweep sets {}, and so does another flag", setting.name()));
            }
        }
        Ok(())
    }

    /// Returns the policies to replay, each once, and the baseline among them.
    fn policies(&self, configured: Option<PolicyName>) -> (Vec<PolicyName>, Option<PolicyName>) {
        let mut policies = Vec::from_iter(self.baseline.filter(|baseline| !self.policy.contains(baseline)));
        for &policy in &self.policy {
            if !policies.contains(&policy) {
                policies.push(policy);
            }
        }
        let usual = configured.into_iter().chain([PolicyName::CAPACITY]).chain(policies.clone());
        let usual = usual
            .filter(|policy| matches!(policy, PolicyName::BaselineScheduler(_)))
            .find(|policy| policies.contains(policy));
        (policies, self.baseline.or(usual))
    }

    fn explain(&self, study: &Study, case: &Case, job_id: &str) -> Result<()> {
        let workload = case.workload(study.demand, study.first_seed);
        let mut named = (0..workload.len() as u32)
            .filter(|&job| job_serial(&workload.submission(job).job_id) == job_serial(job_id));
        let job = named.next().with_context(|| format!("no job that is replayed has the id {job_id:?}"))?;
        if named.next().is_some() {
            note("warning: several jobs have this id, and this is the first of them");
        }
        let options = ReplayOptions { seed: study.first_seed, ..ReplayOptions::default() };
        let totals = study.whatif(case, &workload, options).waits(job)?;
        Ok(waits(self.replay.output.format, totals)?)
    }
}
