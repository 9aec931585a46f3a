//! Infers a cluster from its job logs alone, by a sweep line that finds the most that was held at once.
//! Logs show what was in use, and nothing of what stood idle.

use std::collections::{BTreeMap, BTreeSet};

use yarnwise_domain::{Job, MAX_MEMORY_MB, Resources, Timestamp};

use super::{Cluster, DEFAULT_MINIMUM_MB, MAX_NODES, Machine};

/// A node has at least this size if the logs name no hosts.
const DEFAULT_NODE: Resources = Resources::new(32 << 10, 8);

/// The caps on application masters that may be inferred. A lower one starves a tuned scheduler, and yarnwise
/// never uses more than the highest.
const MASTER_SHARES: [f64; 4] = [0.15, 0.2, 0.25, 0.3];

/// The start and end of an allocation, and its MiB and vcores.
type HeldInterval = (Timestamp, Timestamp, [f64; 2]);

#[derive(Default)]
struct Host<'a> {
    rack: Option<&'a str>,
    held: Vec<HeldInterval>,
}

fn amounts(size: Resources) -> [f64; 2] {
    [size.memory_mb().next_multiple_of(DEFAULT_MINIMUM_MB) as f64, size.vcores() as f64]
}

impl Cluster {
    /// Returns the cluster, and a phrase that tells the user how its nodes were inferred.
    pub fn inferred_from(jobs: &[Job]) -> (Self, &'static str) {
        let hosts = hosts_in(jobs);
        let master = jobs
            .iter()
            .filter_map(|job| job.master_memory_mb)
            .max()
            .map_or(Resources::NONE, |mb| Resources::new(mb.into(), 1));
        let stages = jobs.iter().flat_map(|job| job.submission.stages.iter().zip(&job.outcome.stages));
        let needs = stages.map(|(request, result)| {
            let peak = result.peak_memory_mb.unwrap_or(0.0).ceil() as u64;
            let memory_mb =
                if request.containers.memory_mb.is_some() { peak } else { peak.next_power_of_two() };
            request.containers.size().each_max(Resources::new(memory_mb, 0))
        });
        let busiest = hosts.iter().map(|host| peak(host.held.iter().copied())).reduce(Resources::each_max);
        let tasks = needs.fold(busiest.unwrap_or(DEFAULT_NODE), Resources::each_max);
        let memory_mb = ((amounts(tasks)[0] + amounts(master)[0]) as u64).min(MAX_MEMORY_MB.into());
        let capacity = Resources::new(memory_mb, tasks.vcores() + master.vcores()).with_fpgas(tasks.fpgas());

        let at_once = peak(jobs.iter().filter_map(mean_allocation));
        let filled = nodes_for(at_once, capacity);
        let has_enough_hosts = hosts.len() >= filled.max(1);
        let basis = if has_enough_hosts {
            "a node for each host in the logs, with room for the most that one ran at once"
        } else {
            "enough nodes for the most that the logged jobs held at once"
        };
        let nodes = racks_of(&hosts, hosts.len().max(filled).clamp(1, MAX_NODES));
        let nodes = nodes.map(|rack| Machine::new(rack, capacity, true)).collect();
        (Self { held_at_once: Some(at_once).filter(|_| !has_enough_hosts), ..Self::new(nodes) }, basis)
    }

    /// Caps application masters at the lowest share that admits as many as ran at once in the logs. The tuned
    /// baselines and yarnwise all get this cap, so that neither gains by a looser one. Call it once the nodes
    /// are known.
    pub fn infer_master_share(&mut self, jobs: &[Job]) {
        let limits = self.config.limits;
        let masters = jobs.iter().filter_map(|job| {
            let memory_mb = u64::from(job.master_memory_mb?).max(limits.minimum.memory_mb());
            let granted_mb = memory_mb.next_multiple_of(limits.step_mb.max(1));
            let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
            Some((start, job.outcome.finish_time?, [granted_mb as f64, 1.0]))
        });
        let logged = peak(masters).dominant_share(self.nodes.iter().map(|node| node.info.capacity).sum());
        let enough = MASTER_SHARES.into_iter().find(|&share| share >= logged);
        self.inferred_master_share = enough.or(MASTER_SHARES.last().copied());
        self.recompute();
    }

    /// Recounts the nodes of an inferred cluster, once a file has given their size.
    pub fn recount(&mut self) {
        if let Some(at_once) = self.held_at_once {
            let count = nodes_for(at_once, self.nodes[0].info.capacity).clamp(1, MAX_NODES);
            self.nodes = self.nodes.iter().cloned().cycle().take(count).collect();
            self.recompute();
        }
    }
}

/// Returns the hosts in order of name, which is also how a workload numbers the hosts of its blocks.
fn hosts_in(jobs: &[Job]) -> Vec<Host<'_>> {
    let mut hosts = BTreeMap::<&str, Host>::new();
    for (job, attempt) in jobs.iter().flat_map(|job| job.attempts.iter().map(move |attempt| (job, attempt))) {
        if let (Some(name), Some(start), Some(finish)) =
            (&attempt.host, attempt.start_time, attempt.finish_time)
        {
            let host = hosts.entry(name).or_default();
            host.rack = attempt.rack.as_deref().or(host.rack);
            host.held.push((
                start,
                finish,
                amounts(job.submission.stages[attempt.stage as usize].containers.size()),
            ));
        }
    }
    hosts.into_values().collect()
}

/// Returns each node's rack. Nodes with no logged rack are spread over the logged racks in turn.
fn racks_of(hosts: &[Host], nodes: usize) -> impl Iterator<Item = usize> {
    let named: BTreeSet<&str> = hosts.iter().filter_map(|host| host.rack).collect();
    let numbers: BTreeMap<&str, usize> = named.into_iter().zip(0..).collect();
    (0..nodes).map(move |node| {
        let own = hosts.get(node).and_then(|host| host.rack);
        own.map_or(node % numbers.len().max(1), |rack| numbers[rack])
    })
}

fn nodes_for(held: Resources, node: Resources) -> usize {
    held.memory_mb().div_ceil(node.memory_mb()).max(held.vcores().div_ceil(node.vcores())) as usize
}

/// Returns what a job held, spread evenly over its run.
fn mean_allocation(job: &Job) -> Option<HeldInterval> {
    let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
    let finish = job.outcome.finish_time?;
    let seconds = Some(finish.seconds_since(start)).filter(|&seconds| seconds > 0.0)?;
    let counted = [job.outcome.allocated_mb_seconds, job.outcome.allocated_vcore_seconds];
    let mean = |resource: usize| {
        let stages = job.submission.stages.iter().zip(&job.outcome.stages);
        let asked = stages.map(|(request, result)| {
            amounts(request.containers.size())[resource]
                * f64::from(request.tasks)
                * result.task_seconds.unwrap_or(0.0)
        });
        counted[resource].map_or_else(|| asked.sum(), |total| total as f64) / seconds
    };
    Some((start, finish, [0, 1].map(mean)))
}

/// Returns the most of each resource that was held at once.
fn peak(intervals: impl Iterator<Item = HeldInterval>) -> Resources {
    let mut changes: Vec<_> =
        intervals.flat_map(|(start, end, amounts)| [(start, 1, amounts), (end, -1, amounts)]).collect();
    changes.sort_by_key(|&(time, sign, _)| (time, sign));
    let (mut held, mut most) = ([0.0; 2], [0.0_f64; 2]);
    for (_, sign, amounts) in changes {
        held = [0, 1].map(|resource| held[resource] + f64::from(sign) * amounts[resource]);
        most = [0, 1].map(|resource| most[resource].max(held[resource]));
    }
    let [memory_mb, vcores] = most.map(|amount| amount.min(1e12).round() as u64);
    Resources::new(memory_mb, vcores)
}
