//! Walks a job's graph. A phase starts when its parents have ended, and its framework's state machine
//! then hears all that happens to its containers.

use std::collections::BTreeSet;
use std::ops::Range;

use yarnwise_domain::{ContainerId, Exit, GroupKind, Locality, Placement, Role};

use super::asking;
use super::clock::Timer;
use super::job::RunningJob;
use super::masters::{self, ApplicationMaster, MasterEvent, MasterStatus};
use super::yarn::Yarn;
use crate::{AttemptOutcome, Fate};

const MASTER_LAUNCH_MS: i64 = 2000;
/// MapReduce and Tez retry a task at the same size, and then fail the job.
const MAPREDUCE_ATTEMPTS: u32 = 4;

pub(super) struct Application<'a> {
    pub job: RunningJob<'a>,
    /// It is set once the job has ended, and the caller then removes the application.
    pub fate: Option<Fate>,
    phases: Vec<PhaseRun<'a>>,
    running: BTreeSet<usize>,
}

struct PhaseRun<'a> {
    stages: Range<usize>,
    children: &'a [usize],
    parents_left: usize,
    /// The phase has one only while it runs.
    machine: Option<Box<dyn ApplicationMaster>>,
}

impl<'a> Application<'a> {
    pub fn new(job: RunningJob<'a>) -> Self {
        let phase =
            |stages, children, parents_left| PhaseRun { stages, children, parents_left, machine: None };
        let phases = if masters::runs_all_stages(job.plan) {
            vec![phase(0..job.stages.len(), &[][..], 0)]
        } else {
            let graph = job.plan.graph.phases().iter();
            graph.map(|node| phase(node.stages.clone(), &node.children[..], node.parents.len())).collect()
        };
        Self { job, fate: None, phases, running: BTreeSet::new() }
    }

    /// Starts the phases that have no parents.
    pub fn start(&mut self, yarn: &mut Yarn) {
        let roots: Vec<usize> =
            (0..self.phases.len()).filter(|&index| self.phases[index].parents_left == 0).collect();
        for index in roots {
            self.start_phase(yarn, index);
        }
    }

    fn start_phase(&mut self, yarn: &mut Yarn, index: usize) {
        let stages = self.phases[index].stages.clone();
        self.phases[index].machine = Some(masters::for_stages(self.job.plan, stages.clone(), yarn.clock.now));
        self.running.insert(index);
        self.notify(yarn, stages.start, MasterEvent::Started);
        self.job.ask_soon(yarn);
    }

    fn finish_phase(&mut self, yarn: &mut Yarn, index: usize) {
        self.phases[index].machine = None;
        self.running.remove(&index);
        for stage in self.phases[index].stages.clone() {
            asking::withdraw(&mut self.job, yarn, stage);
        }
        for &child in self.phases[index].children {
            self.phases[child].parents_left -= 1;
            if self.phases[child].parents_left == 0 {
                self.start_phase(yarn, child);
            }
        }
        if self.running.is_empty() {
            self.fate = Some(Fate::Finished);
        }
    }

    fn phase_of(&self, stage: usize) -> usize {
        self.phases.partition_point(|phase| phase.stages.end <= stage)
    }

    /// Tells the state machine that runs this stage. A phase that has ended has no use for late timers and decisions.
    pub fn notify(&mut self, yarn: &mut Yarn, stage: usize, event: MasterEvent) {
        let index = self.phase_of(stage);
        if let Some(machine) = &mut self.phases[index].machine
            && machine.handle(event, &mut self.job, yarn) == MasterStatus::Finished
        {
            self.finish_phase(yarn, index);
        }
    }

    pub fn notify_running(&mut self, yarn: &mut Yarn, event: MasterEvent) {
        let mut next = self.running.first().copied();
        while let Some(index) = next {
            self.notify(yarn, self.phases[index].stages.start, event);
            next = self.running.range(index + 1..).next().copied();
        }
    }

    pub fn has_pools(&self) -> bool {
        self.job.plan.submission.stages.iter().any(|stage| stage.containers.kind() == GroupKind::Pool)
    }

    /// Tells the ResourceManager whatever has changed in what the application wants.
    pub fn ask(&mut self, yarn: &mut Yarn) {
        let asked = match self.job.plan.master {
            Some(size) if self.job.master.container.is_none() => {
                asking::ask_for(&mut self.job, yarn, Role::Master, size, 1)
            }
            Some(_) if self.job.master.up_since.is_none() => Ok(()),
            _ => self.ask_for_stages(yarn),
        };
        if let Err(fate) = asked {
            self.fate = Some(fate);
        }
    }

    fn ask_for_stages(&mut self, yarn: &mut Yarn) -> Result<(), Fate> {
        for &index in &self.running {
            let phase = &self.phases[index];
            let machine = phase.machine.as_ref().expect("a running phase has a state machine");
            for stage in phase.stages.clone() {
                let size = asking::size_of_stage(&self.job, yarn, stage)?;
                if let Some(count) = machine.containers_wanted(stage, size, &self.job, yarn) {
                    asking::ask_for(&mut self.job, yarn, Role::Stage(stage as u32), size, count)?;
                }
            }
        }
        self.notify_running(yarn, MasterEvent::Asked);
        Ok(())
    }

    pub fn receive(&mut self, yarn: &mut Yarn, container: ContainerId) {
        let Placement { role, size, .. } = yarn.containers[container].placement;
        self.job.held_containers += 1;
        self.job.held_mb += size.memory_mb();
        if role == Role::Master {
            self.job.master.container = Some(container);
            yarn.clock.set(yarn.clock.now + MASTER_LAUNCH_MS, Timer::ContainerUp(container));
        } else if self.job.has_master() {
            self.job.master.uncollected.push(container);
            self.job.ask_soon(yarn);
        } else {
            self.job.started.get_or_insert(yarn.clock.now);
            self.assign(yarn, container, Locality::OffSwitch);
        }
    }

    /// Returns whether the container was dealt with, which at the widest level it always is.
    fn assign(&mut self, yarn: &mut Yarn, container: ContainerId, widest: Locality) -> bool {
        let index = self.phase_of(yarn.containers[container].stage());
        match &mut self.phases[index].machine {
            Some(machine) => machine.assign(container, widest, &mut self.job, yarn),
            None => {
                self.job.release(yarn, container, Exit::Released);
                true
            }
        }
    }

    pub fn container_up(&mut self, yarn: &mut Yarn, container: ContainerId) {
        if let Role::Stage(stage) = yarn.containers[container].placement.role {
            self.notify(yarn, stage as usize, MasterEvent::WorkerUp(container));
            return;
        }
        self.job.master.up_since = Some(yarn.clock.now);
        // A master that replaces a lost one recovers the tasks that had finished.
        if self.job.started.is_none() {
            self.job.started = Some(yarn.clock.now);
            self.start(yarn);
        }
        self.job.ask_soon(yarn);
    }

    /// As in MapReduce, every container gets a node-local task before any gets a more distant one.
    pub fn heartbeat(&mut self, yarn: &mut Yarn) {
        self.job.master.is_heartbeat_due = false;
        let mut containers = std::mem::take(&mut self.job.master.uncollected);
        for widest in [Locality::Node, Locality::Rack, Locality::OffSwitch] {
            containers.retain(|&container| !self.assign(yarn, container, widest));
        }
        self.ask(yarn);
    }

    /// The time is up for the task at this place in the container.
    pub fn end_task(&mut self, yarn: &mut Yarn, container: ContainerId, place: usize) {
        yarn.clock.note_progress();
        let stage = yarn.containers[container].stage();
        let running = &yarn.containers[container].tasks[place];
        if running.execution.is_killed {
            self.kill(yarn, container, running.task);
        } else {
            self.job.finish_task(yarn, container, place);
            self.notify(yarn, stage, MasterEvent::TaskFinished { stage, container });
        }
    }

    fn kill(&mut self, yarn: &mut Yarn, id: ContainerId, task: u32) {
        let container = &yarn.containers[id];
        let memory_mb = container.placement.size.memory_mb() / u64::from(container.slots);
        let has_master = self.job.has_master();
        let tasks = &mut self.job.stages[container.stage()];
        tasks.killed_at_mb = tasks.killed_at_mb.max(Some(memory_mb));
        let is_hopeless = if has_master {
            let kills = tasks.kills_by_task.entry(task).or_default();
            *kills += 1;
            *kills >= MAPREDUCE_ATTEMPTS
        } else {
            memory_mb >= yarn.cluster.config.limits.maximum.memory_mb()
        };
        yarn.replay.usage.memory_kills += 1;
        if is_hopeless {
            yarn.agenda.failing.push(self.job.id);
        }
        self.lose(yarn, id, AttemptOutcome::OutOfMemory);
    }

    /// Ends a container against the application's will.
    pub fn lose(&mut self, yarn: &mut Yarn, container: ContainerId, cause: AttemptOutcome) {
        let role = yarn.containers[container].placement.role;
        self.job.evict(yarn, container, cause);
        match role {
            Role::Master => self.lose_master(yarn),
            Role::Stage(stage) => {
                let stage = stage as usize;
                self.notify(yarn, stage, MasterEvent::ContainerLost { stage, container, cause });
            }
        }
        self.job.ask_soon(yarn);
    }

    fn lose_master(&mut self, yarn: &mut Yarn) {
        self.job.master.container = None;
        self.job.master.up_since = None;
        for stage in 0..self.job.stages.len() {
            asking::withdraw(&mut self.job, yarn, stage);
        }
        for container in yarn.containers.matching(|placement| placement.app == self.job.id) {
            // One member of a gang takes the others with it.
            if yarn.containers.get(container).is_some() {
                self.lose(yarn, container, AttemptOutcome::Lost);
            }
        }
    }
}
