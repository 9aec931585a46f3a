//! One submission of a job, and the moves that every framework makes: release tasks, start one in a
//! container, and give a container back. Each framework's state machine decides when.

use yarnwise_domain::{
    AppId, ContainerId, Exit, Locality, Outcome, Placement, Resources, Role, Status, Timestamp,
};

use super::clock::Timer;
use super::containers::{RunningContainer, RunningTask};
use super::execution::{self, Conditions, Execution};
use super::heartbeats::HEARTBEAT_MS;
use super::stage::{Asked, StageTasks};
use super::yarn::Yarn;
use crate::plan::JobPlan;
use crate::{AttemptOutcome, AttemptRecord, WorkDone};

pub(super) struct RunningJob<'a> {
    pub id: AppId,
    /// The job's index in the workload.
    pub index: u32,
    pub plan: &'a JobPlan,
    pub master: MasterProcess,
    pub stages: Vec<StageTasks>,
    pub held_containers: u32,
    pub held_mb: u64,
    pub started: Option<Timestamp>,
    /// Its finished tasks have this part of the totals and of the schedule, which is lost if it fails.
    pub work: WorkDone,
    pub finished_attempts: Vec<u32>,
}

/// The application master's own container. A job from a table has none, and acts with no delay.
#[derive(Default)]
pub(super) struct MasterProcess {
    pub asked: Asked,
    pub container: Option<ContainerId>,
    pub up_since: Option<Timestamp>,
    pub is_heartbeat_due: bool,
    /// These containers have been granted, and wait for its next heartbeat.
    pub uncollected: Vec<ContainerId>,
}

impl<'a> RunningJob<'a> {
    /// `least_memory_mb` has what kills in earlier submissions taught the job's owner, by stage.
    pub fn new(id: AppId, index: u32, plan: &'a JobPlan, least_memory_mb: &[u64]) -> Self {
        let stage = |stage| StageTasks::with_least_memory(least_memory_mb.get(stage).copied().unwrap_or(0));
        Self {
            id,
            index,
            plan,
            master: MasterProcess::default(),
            stages: (0..plan.stages.len()).map(stage).collect(),
            held_containers: 0,
            held_mb: 0,
            started: None,
            work: WorkDone::default(),
            finished_attempts: Vec::new(),
        }
    }

    pub fn has_master(&self) -> bool {
        self.plan.master.is_some()
    }

    /// MapReduce asks for reduces more urgently than for maps.
    pub fn priority(&self, role: Role) -> u32 {
        match role {
            Role::Master => 0,
            Role::Stage(stage) if self.has_master() => (self.stages.len() as u32).saturating_sub(stage),
            Role::Stage(stage) => stage.saturating_add(1),
        }
    }

    pub fn asked(&mut self, role: Role) -> &mut Asked {
        match role {
            Role::Master => &mut self.master.asked,
            Role::Stage(stage) => &mut self.stages[stage as usize].asked,
        }
    }

    pub fn set_asked(&mut self, yarn: &mut Yarn, role: Role, asked: Asked) {
        let before = std::mem::replace(self.asked(role), asked);
        let wanted = |asked: Asked| (asked.count > 0).then(|| yarn.nodes.counted(asked.size));
        yarn.heartbeats.update_wanted(wanted(before), wanted(asked));
    }

    /// Has the job bring its asks up to date. A master speaks only at its own heartbeat, and those
    /// with nothing to say are skipped.
    pub fn ask_soon(&mut self, yarn: &mut Yarn) {
        match self.master.up_since {
            None if yarn.agenda.asking.last() == Some(&self.id) => {}
            None => yarn.agenda.asking.push(self.id),
            Some(_) if self.master.is_heartbeat_due => {}
            Some(since) => {
                self.master.is_heartbeat_due = true;
                let wait = (since - yarn.clock.now).rem_euclid(HEARTBEAT_MS);
                yarn.clock.set(yarn.clock.now + wait, Timer::MasterHeartbeat(self.id));
            }
        }
    }

    /// Wakes the state machine that runs this stage at that time.
    pub fn set_timer(&self, yarn: &mut Yarn, stage: usize, time: Timestamp) {
        yarn.clock.set(time, Timer::Master(self.id, stage as u32));
    }

    /// Does what `set_timer` does. The master has work of its own until then, so the cluster has not stalled.
    pub fn work_until(&self, yarn: &mut Yarn, stage: usize, time: Timestamp) {
        yarn.clock.progress_until = yarn.clock.progress_until.max(time);
        self.set_timer(yarn, stage, time);
    }

    /// Returns the memory that a stage's JVM was told to fit in, which YARN may have rounded up.
    pub fn jvm_memory_mb(&self, stage: usize) -> u32 {
        let tasks = &self.stages[stage];
        let size = tasks.first_advice.unwrap_or(self.plan.submission.stages[stage].containers.size());
        size.memory_mb().max(tasks.least_memory_mb) as u32
    }

    /// Lets the stage's tasks into its backlog, until so many have been.
    pub fn release_tasks(&mut self, yarn: &Yarn, stage: usize, up_to: u32) {
        let tasks = &mut self.stages[stage];
        tasks.backlog.extend(tasks.released..up_to, &self.plan.stages[stage], yarn.cluster);
        tasks.released = up_to;
    }

    pub fn release_all_tasks(&mut self, yarn: &Yarn, stage: usize) {
        self.release_tasks(yarn, stage, self.plan.stages[stage].tasks);
    }

    /// Starts a task in the container and sets its end. Returns false if none has its data within `widest`.
    pub fn launch_task(&mut self, yarn: &mut Yarn, id: ContainerId, widest: Locality) -> bool {
        let Some(execution) = self.begin_task(yarn, id, widest) else { return false };
        yarn.end_task_at(id, yarn.clock.now.plus_seconds(execution.seconds));
        true
    }

    /// Puts the best waiting task in the container, and says how it would go from now.
    pub fn begin_task(&mut self, yarn: &mut Yarn, id: ContainerId, widest: Locality) -> Option<Execution> {
        let container = &mut yarn.containers[id];
        let stage = container.stage();
        let Placement { node, size, locality: granted_for, .. } = container.placement;
        let (tasks, plan) = (&mut self.stages[stage], &self.plan.stages[stage]);
        let (task, locality) = tasks.backlog.take(node, widest, plan, yarn.cluster)?;
        let (spec, now) = (plan.task(task), yarn.clock.now);

        let mut delay_seconds = std::mem::take(&mut container.setup_seconds);
        if let Some(locality) = locality.filter(|&locality| locality > Locality::Node) {
            let sources = tasks.backlog.replicas(task, plan);
            let elapsed = now.seconds_since(yarn.replay.start);
            delay_seconds += yarn.network.read(yarn.cluster, elapsed, spec.input_bytes, sources, node);
            let usage = &mut yarn.replay.usage;
            usage.remote_bytes += spec.input_bytes as f64;
            if locality == Locality::OffSwitch {
                usage.cross_rack_bytes += spec.input_bytes as f64;
            }
            usage.mismatched_containers += u64::from(locality > granted_for);
        }

        let size = if container.slots > 1 { size.split(container.slots.into()) } else { size };
        let request = self.plan.submission.stages[stage].containers.size();
        let info = &yarn.cluster.machine(node).info;
        let execution = execution::run(spec, &Conditions { request, size, node: info, delay_seconds });
        yarn.nodes[node].busy_cores += execution.cores;
        tasks.running += 1;

        let mut attempt = None;
        if yarn.keeps_attempts {
            attempt = Some(yarn.replay.attempts.len() as u32);
            yarn.replay.attempts.push(AttemptRecord {
                job: self.index,
                stage: stage as u32,
                task,
                node,
                start: now,
                end: now,
                // Where only memory is counted, YARN shows every grant with one vcore.
                size: yarn.nodes.counted(size).each_max(Resources::new(0, 1)),
                locality,
                outcome: AttemptOutcome::Lost,
            });
        }
        container.tasks.push(RunningTask {
            task,
            execution,
            since: now,
            cpu_seconds: spec.cpu_seconds.map(|cpu| cpu / info.speed),
            peak_memory_mb: spec.peak_memory_mb,
            ends_at: None,
            stretch: 1.0,
            locality,
            attempt,
        });
        Some(execution)
    }

    /// Counts the task at this place in the container as finished.
    pub fn finish_task(&mut self, yarn: &mut Yarn, id: ContainerId, place: usize) {
        let container = &mut yarn.containers[id];
        let running = container.tasks.swap_remove(place);
        let (stage, node) = (container.stage(), container.placement.node);
        yarn.close_task(node, &running, AttemptOutcome::Finished);
        self.stages[stage].running -= 1;
        self.stages[stage].record(&running);
        let mut by_locality = [0; 3];
        if let Some(locality) = running.locality {
            by_locality[locality as usize] = 1;
        }
        let used_mb_seconds = running.peak_memory_mb.map(|peak| peak * running.execution.seconds);
        self.work.add(WorkDone { cpu_seconds: running.cpu_seconds, used_mb_seconds, tasks: 1, by_locality });
        self.finished_attempts.extend(running.attempt);
    }

    /// Gives a container back. Any tasks that it still has are the caller's to close.
    pub fn release(&mut self, yarn: &mut Yarn, id: ContainerId, exit: Exit) -> RunningContainer {
        let container = yarn.end_container(id, exit);
        self.held_containers -= 1;
        self.held_mb -= container.placement.size.memory_mb();
        container
    }

    /// Ends a container whatever it is doing. Its tasks go back to the backlog.
    pub fn evict(&mut self, yarn: &mut Yarn, id: ContainerId, outcome: AttemptOutcome) {
        let exit =
            if outcome == AttemptOutcome::OutOfMemory { Exit::OutOfMemory(None) } else { Exit::Released };
        let container = self.release(yarn, id, exit);
        self.master.uncollected.retain(|&other| other != id);
        yarn.replay.usage.preemptions += u64::from(outcome == AttemptOutcome::Preempted);
        for running in &container.tasks {
            let stage = container.stage();
            yarn.close_task(container.placement.node, running, outcome);
            self.stages[stage].running -= 1;
            self.stages[stage].backlog.add(running.task, &self.plan.stages[stage], yarn.cluster);
        }
    }

    pub fn outcome(&self, status: Status, now: Timestamp) -> Outcome {
        let stages = self.stages.iter().zip(&self.plan.stages).zip(&self.plan.submission.stages);
        Outcome {
            status,
            start_time: self.started,
            finish_time: Some(now),
            label: self.plan.label.clone(),
            stages: stages.map(|((tasks, plan), request)| tasks.outcome(plan, request)).collect(),
            ..Outcome::default()
        }
    }
}
