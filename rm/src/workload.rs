//! History as work to do: the truth about each task, which no policy sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use yarnwise_domain::{
    Attempt, AttemptEnd, Job, NodeId, Resources, StageOutcome, StageRequest, Status, Submission, Timestamp,
    digest,
};

use crate::Cluster;

#[derive(Debug, Default)]
pub struct Workload {
    /// In order of submission.
    pub(crate) jobs: Vec<JobPlan>,
    pub gaps: Gaps,
}

/// Where the logs fell short.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    /// Unfinished, or with no task whose duration is known.
    pub jobs_left_out: usize,
    /// Of successful jobs, for want of a duration.
    pub stages_left_out: usize,
    pub requests_assumed: usize,
}

#[derive(Debug)]
pub(crate) struct JobPlan {
    pub submission: Arc<Submission>,
    pub label: String,
    pub master: Option<Resources>,
    pub stages: Vec<StagePlan>,
}

#[derive(Debug)]
pub(crate) struct StagePlan {
    pub request: Resources,
    pub shuffle_bytes: Option<u64>,
    pub tasks: u32,
    /// One for each task, or one for all.
    specs: Vec<TaskSpec>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TaskSpec {
    /// On a node of speed 1, with its data local.
    pub seconds: f64,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_mb: Option<f64>,
    pub input_bytes: u64,
    pub replicas: SmallVec<[NodeId; 3]>,
}

impl StagePlan {
    pub fn task(&self, task: u32) -> &TaskSpec {
        self.specs.get(task as usize).unwrap_or(&self.specs[0])
    }

    pub fn reads_blocks(&self) -> bool {
        self.specs.iter().any(|task| !task.replicas.is_empty())
    }
}

impl JobPlan {
    /// With every task running at once and no waiting.
    pub fn ideal_seconds(&self) -> f64 {
        self.stages.iter().map(|stage| stage.specs.iter().map(|task| task.seconds).fold(0.0, f64::max)).sum()
    }
}

impl Workload {
    pub fn new(jobs: &[Job], cluster: &Cluster, seed: u64) -> Self {
        let hosts = jobs.iter().flat_map(|job| &job.attempts).flat_map(|attempt| &attempt.block_hosts);
        let hosts: BTreeSet<&str> = hosts.map(|host| &**host).collect();
        let blocks =
            Blocks { hosts: hosts.into_iter().zip(0..).collect(), nodes: cluster.nodes.len() as u64, seed };
        let mut gaps = Gaps::default();
        let mut plans: Vec<JobPlan> = jobs.iter().filter_map(|job| plan(job, &blocks, &mut gaps)).collect();
        plans.sort_by_key(|plan| plan.submission.submit_time);
        Self { gaps: Gaps { jobs_left_out: jobs.len() - plans.len(), ..gaps }, jobs: plans }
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
}

/// Moves the logs' block replicas onto the simulated nodes.
struct Blocks<'a> {
    hosts: BTreeMap<&'a str, u64>,
    nodes: u64,
    seed: u64,
}

impl Blocks<'_> {
    /// In a larger cluster each host stands for several nodes, or its blocks would make hot spots.
    fn replicas(&self, job: &Job, attempt: &Attempt) -> SmallVec<[NodeId; 3]> {
        let hosts = self.hosts.len() as u64;
        let draw =
            digest([job.submission.job_id.as_bytes(), &attempt.task.to_le_bytes(), &self.seed.to_le_bytes()]);
        let node = |&host: &u64| match self.nodes.saturating_sub(host).div_ceil(hosts) {
            0 => host % self.nodes,
            stand_ins => host + hosts * (draw % stand_ins),
        };
        let known = attempt.block_hosts.iter().filter_map(|host| self.hosts.get(&**host));
        let mut replicas: SmallVec<_> = known.map(|host| NodeId(node(host) as u32)).collect();
        replicas.sort_unstable();
        replicas.dedup();
        replicas
    }
}

fn plan(job: &Job, blocks: &Blocks, gaps: &mut Gaps) -> Option<JobPlan> {
    if !job.is_complete() {
        return None;
    }
    let mut submission = Submission { stages: Vec::new(), ..job.submission.clone() };
    let (mut stages, mut earlier_end) = (Vec::new(), None);
    for (index, (request, outcome)) in job.submission.stages.iter().zip(&job.outcome.stages).enumerate() {
        let of_stage = job.attempts.iter().filter(|attempt| attempt.stage as usize == index);
        let successes: BTreeMap<u32, &Attempt> = of_stage
            .filter(|attempt| attempt.end == AttemptEnd::Succeeded && attempt.seconds().is_some())
            .map(|attempt| (attempt.task, attempt))
            .collect();
        let (tasks, specs) = if successes.is_empty() {
            (request.tasks, uniform_task(job, outcome).into_iter().collect())
        } else {
            let specs = successes
                .values()
                .map(|attempt| logged_task(attempt, earlier_end, blocks.replicas(job, attempt)));
            (successes.len() as u32, specs.collect::<Vec<_>>())
        };
        earlier_end = successes.values().filter_map(|attempt| attempt.finish_time).max();
        if tasks == 0 || specs.is_empty() {
            gaps.stages_left_out += usize::from(tasks > 0 && job.outcome.status == Status::Succeeded);
            continue;
        }
        // Every policy is told of the same request, which was evidently enough.
        let enough = (outcome.peak_memory_mb.unwrap_or(0.0).ceil() as u32).next_power_of_two();
        let memory_mb = request.memory_mb.unwrap_or(enough.max(StageRequest::DEFAULT_MEMORY_MB));
        gaps.requests_assumed += usize::from(request.memory_mb.is_none());
        let size = Resources::new(memory_mb.into(), request.vcores.unwrap_or(1).into());
        submission.stages.push(StageRequest { memory_mb: Some(memory_mb), ..request.clone() });
        stages.push(StagePlan { request: size, shuffle_bytes: outcome.shuffle_bytes, tasks, specs });
    }
    (!stages.is_empty()).then(|| JobPlan {
        submission: Arc::new(submission),
        label: job.outcome.label.clone(),
        master: job.master_memory_mb.map(|memory_mb| Resources::new(memory_mb.into(), 1)),
        stages,
    })
}

/// A reduce that started early spent that time waiting for maps, which is not work of its own.
fn logged_task(
    attempt: &Attempt,
    earlier_end: Option<Timestamp>,
    replicas: SmallVec<[NodeId; 3]>,
) -> TaskSpec {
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
