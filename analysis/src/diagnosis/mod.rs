//! Says why a job took as long as it did. Each check looks for one fault, and prices it by replaying the
//! job's tasks without that fault. Only a fault that costs something is a finding.

mod changes;
mod failures;
mod finding;
mod idleness;
mod kills;
mod memory;
mod partitions;
mod skew;
mod subject;
mod time_spent;

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use yarnwise_domain::{Job, Status, Trace};
use yarnwise_scaling::trace_of;
use yarnwise_sizing::properties::Property;

use crate::ScalingPoint;
use changes::UsualRuns;
pub use changes::{Change, Measure};
pub use finding::{Evidence, Finding};
use subject::Subject;
pub use time_spent::TimeSpent;

const CHECKS: [fn(&Subject) -> Vec<Finding>; 9] = [
    skew::find,
    memory::find_spill,
    memory::find_garbage_collection,
    idleness::find_idle_executors,
    idleness::find_waits,
    partitions::find_too_few,
    partitions::find_too_many,
    failures::find_retries,
    failures::find_lost_containers,
];

pub struct Diagnosis<'a> {
    pub job: &'a Job,
    /// A job from a table or from a ResourceManager has no trace, so little can be found in it.
    pub trace: Option<Cow<'a, Trace>>,
    pub time: Option<TimeSpent>,
    /// The costliest comes first.
    pub findings: Vec<Finding>,
    /// The number of earlier runs that `changes` compares with.
    pub usual_runs: usize,
    pub changes: Vec<Change>,
    pub scaling: Vec<ScalingPoint>,
}

/// Diagnoses the jobs that are wanted, and takes all `jobs` as their history. They must be in order of
/// submission. Without `executors`, a Spark job's curve gets points around its own number. The jobs with the
/// greatest `weight` come first.
pub fn diagnose<'a>(
    jobs: &'a [Job],
    is_wanted: impl Fn(&Job) -> bool + Sync,
    executors: &[u32],
    weight: impl Fn(&Diagnosis) -> f64,
) -> Vec<Diagnosis<'a>> {
    let usual = UsualRuns::among(jobs);
    let wanted = jobs.par_iter().enumerate().filter(|(_, job)| is_wanted(job));
    let diagnoses = wanted.map(|(index, _)| (index, Diagnosis::of(jobs, index, &usual, executors)));
    in_order_of_interest(diagnoses.collect(), &usual, weight)
}

/// Healthy jobs come last, and the latest of equals leads. A recurring job's other runs wait
/// until every job has had a turn, so that it cannot fill the top of the list.
fn in_order_of_interest<'a>(
    mut diagnoses: Vec<(usize, Diagnosis<'a>)>,
    usual: &UsualRuns,
    weight: impl Fn(&Diagnosis) -> f64,
) -> Vec<Diagnosis<'a>> {
    let is_healthy = |one: &Diagnosis| one.findings.is_empty() && weight(one) == 0.0;
    diagnoses.sort_by(|(a_index, a), (b_index, b)| {
        let by_weight = weight(b).total_cmp(&weight(a));
        by_weight.then(is_healthy(a).cmp(&is_healthy(b))).then(b_index.cmp(a_index))
    });
    let mut seen = FxHashSet::default();
    let mut is_repeat = |index| usual.signature(index).is_some_and(|signature| !seen.insert(signature));
    let mut ranked: Vec<_> = diagnoses.into_iter().map(|(index, one)| (is_repeat(index), one)).collect();
    ranked.sort_by_key(|(is_repeat, one)| (is_healthy(one), *is_repeat));
    ranked.into_iter().map(|(_, one)| one).collect()
}

impl<'a> Diagnosis<'a> {
    fn of(jobs: &'a [Job], index: usize, usual: &UsualRuns, executors: &[u32]) -> Self {
        let job = &jobs[index];
        let (usual_runs, changes) = usual.compare(index);
        let trace = trace_of(job);
        let mut findings = kills::find(job, usual.before(index).iter().map(|&run| &jobs[run]));
        findings.extend(changes::find_slowdown(job, &changes));
        let mut time = None;
        let mut scaling = Vec::new();
        if let Some(trace) = &trace {
            let subject = Subject::new(job, trace);
            findings.extend(CHECKS.iter().flat_map(|check| check(&subject)));
            time = subject.time;
            if let Some(own) = &subject.scaling {
                // Local mode has no executors, and a run that failed did not do all of its work.
                let has_curve = job.has_executors()
                    && subject.containers(0).memory_mb.is_some()
                    && job.outcome.status == Status::Succeeded;
                let is_usual = executors.is_empty() && has_curve;
                let counts = if is_usual { own.usual_counts() } else { executors.to_vec() };
                scaling = counts.into_iter().map(|count| own.point(count)).collect();
            }
        }
        findings.sort_by(|a, b| b.gb_hours.total_cmp(&a.gb_hours).then(b.seconds.total_cmp(&a.seconds)));
        Self { job, trace, time, findings, usual_runs, changes, scaling }
    }

    /// Returns the settings of all findings. Where two set one key, or would undo each other, the costlier
    /// finding's stand.
    pub fn settings(&self) -> Vec<&Property> {
        let mut settings: Vec<&Property> = Vec::new();
        let is_outranked = |index: usize| {
            let mut costlier = self.findings[..index].iter().filter(|other| !other.settings.is_empty());
            costlier.any(|other| other.evidence.rivals(&self.findings[index].evidence))
        };
        let standing = self.findings.iter().enumerate().filter(|&(index, _)| !is_outranked(index));
        for property in standing.flat_map(|(_, finding)| &finding.settings) {
            if settings.iter().all(|known| known.0 != property.0) {
                settings.push(property);
            }
        }
        settings
    }

    /// Returns the cost of its costliest finding. Findings overlap, so their costs do not add up.
    pub fn worst_gb_hours(&self) -> f64 {
        self.findings.first().map_or(0.0, |finding| finding.gb_hours)
    }

    /// Returns the same cost in vcores, by the shape of the job's first container.
    pub fn worst_vcore_hours(&self) -> f64 {
        let containers = &self.job.submission.stages[0].containers;
        let memory_gb = f64::from(containers.size().memory_mb().max(1) as u32) / 1024.0;
        self.worst_gb_hours() * f64::from(containers.vcores.unwrap_or(1).max(1)) / memory_gb
    }
}
