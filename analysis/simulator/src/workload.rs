//! Turns logged jobs into a workload to replay. Each task's duration and needs come from its logged attempt
//! if there is one, else from its stage's figures or the ResourceManager's totals.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use yarnwise_domain::{
    Attempt, AttemptEnd, ContainerGroup, Job, MAX_MEMORY_MB, Mean, NodeId, Replicas, Resources, StageOutcome,
    StageRequest, Status, Submission, Timestamp, digest,
};

use crate::plan::{JobPlan, StagePlan, TaskSpec, Timing};
use crate::pool_plan::PoolPlan;
use crate::{Cluster, Pipelines};

const MAX_ALLOCATED_CONTAINERS: f64 = 100_000.0;

#[derive(Debug, Default)]
pub struct Workload {
    /// The jobs, in order of submission.
    pub(crate) jobs: Vec<JobPlan>,
    pub gaps: Gaps,
    /// The original queue of each job that has been assigned to another, by the job's index.
    pub(crate) logged_queues: BTreeMap<u32, String>,
}

/// Counts of what the logs did not give.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    /// Jobs that had not finished, or that had no task of known duration.
    pub jobs_left_out: usize,
    /// Stages of successful jobs that had no known duration.
    pub stages_left_out: usize,
    /// Stages whose memory request was not logged.
    pub requests_assumed: usize,
    /// Jobs that are known only from the ResourceManager's totals.
    pub allocations_only: usize,
    /// Ids in `after_jobs` that name no earlier job.
    pub predecessors_unknown: usize,
    /// Jobs that wait for each other.
    pub jobs_in_cycles: usize,
    /// The queues whose jobs the site's scheduler would not run, each with the cause.
    pub closed_queues: BTreeMap<String, String>,
}

impl Workload {
    pub fn new(jobs: &[Job], cluster: &Cluster, seed: u64) -> Self {
        let hosts = jobs.iter().flat_map(|job| &job.attempts).flat_map(|attempt| &attempt.block_hosts);
        let hosts: BTreeSet<&str> = hosts.map(|host| &**host).collect();
        let mapper = ReplicaMapper {
            hosts: hosts.into_iter().zip(0..).collect(),
            nodes: cluster.data_nodes().len() as u64,
            seed,
        };
        let mut gaps = Gaps::default();
        let mut plans: Vec<JobPlan> = jobs.iter().filter_map(|job| plan(job, &mapper, &mut gaps)).collect();
        plans.sort_by_key(|plan| plan.submission.submit_time);
        let graph = crate::followers::job_graph(&plans);
        gaps.jobs_left_out = jobs.len() - plans.len();
        gaps.predecessors_unknown = graph.unknown_ids;
        gaps.jobs_in_cycles = graph.cycles.iter().map(Vec::len).sum();
        Self { gaps, jobs: plans, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn submission(&self, job: u32) -> &Submission {
        &self.jobs[job as usize].submission
    }

    pub fn logged_queue(&self, job: u32) -> &str {
        self.logged_queues.get(&job).unwrap_or(&self.submission(job).queue)
    }

    pub fn label(&self, job: u32) -> &str {
        &self.jobs[job as usize].label
    }

    pub fn workflow(&self, job: u32) -> &str {
        &self.jobs[job as usize].workflow
    }

    /// Says whether the job was added to raise the load.
    pub fn is_copy(&self, job: u32) -> bool {
        self.jobs[job as usize].is_copy
    }

    /// Says whether the logs show that the job did not succeed.
    pub fn has_failed(&self, job: u32) -> bool {
        self.jobs[job as usize].has_failed
    }

    pub fn pipelines(&self) -> Pipelines {
        Pipelines::of(&self.jobs)
    }

    pub fn logged_seconds(&self, job: u32) -> Option<f64> {
        self.jobs[job as usize].logged_seconds
    }

    /// Returns the most containers that all streams together need at once, to finish each batch within its
    /// period.
    pub fn peak_stream_load(&self) -> f64 {
        let mut loads = Vec::new();
        for job in &self.jobs {
            for stage in &job.stages {
                loads.resize(loads.len().max(stage.batches.len()), 0.0);
                for (load, &tasks) in loads.iter_mut().zip(&stage.batches) {
                    *load += f64::from(tasks) * stage.task(0).seconds / job.timing.period_seconds;
                }
            }
        }
        loads.into_iter().fold(0.0, f64::max)
    }

    /// Returns each stage's true outcome on an ordinary node. No policy but the oracle may use it.
    pub fn truth(&self, job: u32) -> Vec<StageOutcome> {
        self.jobs[job as usize].stages.iter().map(StagePlan::truth).collect()
    }
}

/// Maps the hosts of logged block replicas onto the simulated nodes.
struct ReplicaMapper<'a> {
    hosts: BTreeMap<&'a str, u64>,
    nodes: u64,
    seed: u64,
}

impl ReplicaMapper<'_> {
    /// In a larger cluster each host stands for several nodes, or its blocks would make hot spots.
    fn replicas(&self, job: &Job, attempt: &Attempt) -> Replicas {
        let hosts = self.hosts.len() as u64;
        let draw =
            digest([job.submission.job_id.as_bytes(), &attempt.task.to_le_bytes(), &self.seed.to_le_bytes()]);
        let node = |&host: &u64| match self.nodes.saturating_sub(host).div_ceil(hosts) {
            0 => host % self.nodes,
            stand_ins => host + hosts * (draw % stand_ins),
        };
        let known = attempt.block_hosts.iter().filter_map(|host| self.hosts.get(&**host));
        let mut replicas: Replicas = known.map(|host| NodeId(node(host) as u32)).collect();
        replicas.sort_unstable();
        replicas.dedup();
        replicas
    }
}

fn plan(job: &Job, mapper: &ReplicaMapper, gaps: &mut Gaps) -> Option<JobPlan> {
    if !job.is_complete() {
        return None;
    }
    if let Some(plan) = plan_from_allocation(job) {
        gaps.allocations_only += 1;
        return Some(plan);
    }
    let mut submission = job.submission.clone();
    let mut stages = Vec::new();
    let mut is_kept = vec![false; submission.stages.len()];
    let graph = submission.graph().ok()?;
    let pool = PoolPlan::of(job);
    let mut attempts_by_stage = vec![Vec::new(); submission.stages.len()];
    for attempt in &job.attempts {
        attempts_by_stage[attempt.stage as usize].push(attempt);
    }
    let end_of = |attempts: &Vec<&Attempt>| {
        attempts.iter().filter(|one| did_work(job, one)).filter_map(|one| one.finish_time).max()
    };
    let ends: Vec<Option<Timestamp>> = attempts_by_stage.iter().map(end_of).collect();
    for (index, (request, outcome)) in job.submission.stages.iter().zip(&job.outcome.stages).enumerate() {
        let of_stage = attempts_by_stage[index].iter().copied();
        let parents_end = graph.parent_stages(index).filter_map(|parent| ends[parent]).max();
        let successes: BTreeMap<u32, &Attempt> = of_stage
            .filter(|attempt| did_work(job, attempt) && attempt.seconds().is_some())
            .map(|attempt| (attempt.task, attempt))
            .collect();
        let (tasks, mut specs) = if successes.is_empty() {
            (request.tasks, uniform_task(job, outcome).into_iter().collect())
        } else {
            let specs = successes
                .values()
                .map(|attempt| logged_task(attempt, parents_end, mapper.replicas(job, attempt)));
            (successes.len() as u32, specs.collect::<Vec<_>>())
        };
        let start = job.outcome.start_time.unwrap_or(job.submission.submit_time);
        let starts =
            successes.values().filter(|_| job.has_executors()).filter_map(|executor| executor.start_time);
        let arrivals: Vec<f64> = starts.map(|time| time.seconds_since(start).max(0.0)).collect();
        if pool.is_some() && job.has_executors() {
            specs = any_executor(&specs, outcome).into_iter().collect();
        }
        if tasks == 0 || specs.is_empty() {
            gaps.stages_left_out += usize::from(tasks > 0 && job.outcome.status == Status::Succeeded);
            continue;
        }
        // If no request was logged, every policy is told of the same one, which holds the logged peak.
        let enough = (outcome.peak_memory_mb.unwrap_or(0.0).ceil() as u32).next_power_of_two();
        let memory_mb = request.containers.memory_mb.unwrap_or(enough.max(ContainerGroup::DEFAULT_MEMORY_MB));
        gaps.requests_assumed += usize::from(request.containers.memory_mb.is_none());
        is_kept[index] = true;
        submission.stages[index].containers.memory_mb = Some(memory_mb);
        // The number of executors that Spark will go on to ask for is not known at submission.
        submission.stages[index].tasks = if arrivals.is_empty() { tasks } else { request.tasks.max(1) };
        let fixed_containers =
            request.containers.max_containers.unwrap_or(0).min(tasks).max(request.least_containers());
        let shuffle_bytes = outcome.shuffle_bytes;
        stages.push(StagePlan {
            shuffle_bytes,
            tasks,
            specs,
            has_executors: !arrivals.is_empty(),
            traced: index,
            arrivals,
            fixed_containers,
            logged: job.submission.runs_in_jvm(index).then(|| Box::new(memory_evidence(job, index))),
            ..StagePlan::default()
        });
    }
    let closing = job.outcome.finish_time.zip(ends[0]).filter(|_| job.has_executors());
    if stages.is_empty() {
        return None;
    }
    submission.retain_stages(|stage| is_kept[stage]).ok()?;
    Some(JobPlan {
        graph: submission.graph().ok()?,
        submission: Arc::new(submission),
        logged_start: job.outcome.start_time,
        logged_finish: job.outcome.finish_time,
        label: job.outcome.label.clone(),
        workflow: job.workflow.clone(),
        is_copy: false,
        has_failed: job.outcome.status != Status::Succeeded,
        logged_seconds: logged_seconds(job),
        master: job.master_memory_mb.map(|memory_mb| Resources::new(memory_mb.into(), 1)),
        pool: pool.filter(|_| job.submission.framework.is_tez() || stages[0].has_executors).map(Arc::new),
        stages,
        timing: Timing {
            closing_seconds: closing.map_or(0.0, |(end, last)| end.seconds_since(last).max(0.0)),
            ..Timing::default()
        },
    })
}

/// Returns the logged signs of memory pressure. The learner must see them in a replay too, or it would make
/// cuts that it never would on the real cluster.
fn memory_evidence(job: &Job, stage: usize) -> StageOutcome {
    let logged = &job.outcome.stages[stage];
    StageOutcome {
        killed_at_mb: job.outcome.killed_at_mb(&job.submission, stage),
        advised_heap_mb: None,
        busy_seconds: logged.busy_seconds.or(logged.task_seconds),
        ..logged.clone()
    }
}

/// Returns a successful job's time from submission to completion. A finish time that was only inferred from
/// a table's stages does not count.
fn logged_seconds(job: &Job) -> Option<f64> {
    let finish = job.outcome.finish_time.filter(|_| job.outcome.status == Status::Succeeded)?;
    let stages = job.critical_path_seconds().unwrap_or(0.0);
    let is_inferred = job.outcome.start_time.is_none()
        && finish == job.submission.submit_time.plus_seconds(stages)
        && !job.submission.is_whole_application();
    Some(finish.seconds_since(job.submission.submit_time)).filter(|&seconds| seconds > 0.0 && !is_inferred)
}

/// An executor that was lost had been working until then, and its successor only carried on.
fn did_work(job: &Job, attempt: &Attempt) -> bool {
    attempt.end == AttemptEnd::Succeeded || job.has_executors() && attempt.end != AttemptEnd::OutOfMemory
}

/// Plans a job that is known only from the ResourceManager's totals. It holds its mean allocation
/// throughout, in containers of one vcore each, and its real use stays unknown.
fn plan_from_allocation(job: &Job) -> Option<JobPlan> {
    if !job.submission.is_whole_application() {
        return None;
    }
    let outcome = &job.outcome;
    let seconds = outcome.stages[0].task_seconds.filter(|&seconds| seconds > 0.0)?;
    let mean = |total: u64| total as f64 / seconds;
    let memory_mb = mean(outcome.allocated_mb_seconds.filter(|&total| total > 0)?);
    let tasks =
        mean(outcome.allocated_vcore_seconds.unwrap_or(0)).round().clamp(1.0, MAX_ALLOCATED_CONTAINERS);
    let request = StageRequest {
        containers: ContainerGroup {
            memory_mb: Some(((memory_mb / tasks).ceil() as u32).min(MAX_MEMORY_MB)),
            ..ContainerGroup::default()
        },
        ..StageRequest::named(StageRequest::WHOLE_APPLICATION, tasks as u32)
    };
    let specs = vec![TaskSpec { seconds, ..TaskSpec::default() }];
    let stages = vec![StagePlan { tasks: request.tasks, specs, ..StagePlan::default() }];
    let submission = Submission { stages: vec![request], ..job.submission.clone() };
    Some(JobPlan {
        label: outcome.label.clone(),
        workflow: job.workflow.clone(),
        logged_start: outcome.start_time,
        logged_finish: outcome.finish_time,
        logged_seconds: logged_seconds(job),
        has_failed: outcome.status != Status::Succeeded,
        ..JobPlan::generated(submission, None, stages, Timing::default())
    })
}

/// A reduce that started early spent that time waiting for maps, which is not work of its own.
fn logged_task(attempt: &Attempt, earlier_end: Option<Timestamp>, replicas: Replicas) -> TaskSpec {
    let logged = attempt.seconds().unwrap_or(0.0);
    let after_earlier =
        attempt.finish_time.zip(earlier_end).map(|(finish, earlier)| finish.seconds_since(earlier));
    TaskSpec {
        seconds: after_earlier.filter(|&seconds| seconds > 0.0).map_or(logged, |seconds| seconds.min(logged)),
        cpu_seconds: attempt.cpu_seconds,
        peak_memory_mb: attempt.peak_memory_mb,
        input_bytes: attempt.input_bytes.unwrap_or(0),
        replicas,
    }
}

/// Returns one spec for all of an application's executors. Any of them may get the tasks that made the peak.
fn any_executor(logged: &[TaskSpec], outcome: &StageOutcome) -> Option<TaskSpec> {
    Some(TaskSpec {
        seconds: logged.iter().map(|spec| spec.seconds).collect::<Mean>().value()?,
        cpu_seconds: logged.iter().filter_map(|spec| spec.cpu_seconds).collect::<Mean>().value(),
        peak_memory_mb: outcome.peak_memory_mb,
        ..TaskSpec::default()
    })
}

/// Returns one spec for all of a stage's tasks, for a stage with no usable attempts.
fn uniform_task(job: &Job, outcome: &StageOutcome) -> Option<TaskSpec> {
    let whole_job = || {
        let is_one_task = matches!(job.submission.stages.as_slice(), [only] if only.tasks == 1);
        let seconds = job.outcome.finish_time?.seconds_since(job.outcome.start_time?);
        (is_one_task && job.master_memory_mb.is_none() && seconds >= 0.0).then_some(seconds)
    };
    Some(TaskSpec {
        seconds: outcome.task_seconds.or_else(whole_job)?,
        cpu_seconds: outcome.cpu_seconds,
        peak_memory_mb: outcome.peak_memory_mb,
        ..TaskSpec::default()
    })
}
