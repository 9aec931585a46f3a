//! Tez's master. A vertex starts when its parents have ended. A container that has finished a task takes the
//! next of any vertex, and is given back once it has been idle for a while.
//!
//! Running -> Closing (the last vertex has ended) -> finished.

use std::collections::BTreeSet;
use std::sync::Arc;

use yarnwise_domain::{ContainerId, Exit, Locality, Timestamp};

use super::machine::{ApplicationMaster, MasterEvent, MasterStatus};
use crate::plan::JobPlan;
use crate::pool_plan::{PoolPlan, spilled_bytes, with_spill};
use crate::simulation::job::RunningJob;
use crate::simulation::yarn::Yarn;

pub(super) struct Tez {
    state: DagState,
    pool: Arc<PoolPlan>,
    parents_left: Vec<usize>,
    /// These vertices start at these times, once the master has worked out their splits.
    starting: BTreeSet<(Timestamp, usize)>,
    running: BTreeSet<usize>,
    /// These containers are given back at these times, unless a task comes first.
    idle: BTreeSet<(Timestamp, ContainerId)>,
}

#[derive(Clone, Copy)]
enum DagState {
    Running,
    Closing { until: Timestamp },
}

impl ApplicationMaster for Tez {
    fn handle(&mut self, event: MasterEvent, job: &mut RunningJob, yarn: &mut Yarn) -> MasterStatus {
        match (self.state, event) {
            (DagState::Running, MasterEvent::Started) => {
                for stage in 0..job.stages.len() {
                    self.schedule_if_ready(stage, job, yarn);
                }
            }
            (DagState::Running, MasterEvent::Timer) => {
                self.start_vertices(job, yarn);
                self.release_idle(yarn.clock.now, job, yarn);
            }
            (DagState::Running, MasterEvent::TaskFinished { stage, container }) => {
                if job.stages[stage].has_caught_up() {
                    self.end_vertex(stage, job, yarn);
                }
                self.reuse(container, job, yarn);
            }
            (_, MasterEvent::ContainerLost { container, .. }) => {
                self.idle.retain(|&(_, other)| other != container);
                // The lost task waits for no new container while another stands idle.
                job.set_timer(yarn, 0, yarn.clock.now);
            }
            (DagState::Closing { until }, MasterEvent::Timer) if until <= yarn.clock.now => {
                self.release_idle(Timestamp(i64::MAX), job, yarn);
                return MasterStatus::Finished;
            }
            _ => {}
        }
        MasterStatus::Running
    }

    fn assign(&mut self, container: ContainerId, _: Locality, job: &mut RunningJob, yarn: &mut Yarn) -> bool {
        yarn.containers[container].setup_seconds += self.pool.startup_seconds;
        if !self.launch(container, job, yarn) {
            job.release(yarn, container, Exit::Released);
        }
        true
    }
}

impl Tez {
    pub fn new(plan: &JobPlan, pool: Arc<PoolPlan>) -> Self {
        Self {
            state: DagState::Running,
            pool,
            parents_left: (0..plan.stages.len())
                .map(|stage| plan.graph.parent_stages(stage).count())
                .collect(),
            starting: BTreeSet::new(),
            running: BTreeSet::new(),
            idle: BTreeSet::new(),
        }
    }

    fn schedule_if_ready(&mut self, stage: usize, job: &RunningJob, yarn: &mut Yarn) {
        if self.parents_left[stage] == 0 {
            let delay_seconds = self.pool.graph.stages[job.plan.stages[stage].traced].delay_seconds;
            let start = yarn.clock.now.plus_seconds(delay_seconds);
            self.starting.insert((start, stage));
            job.work_until(yarn, 0, start);
        }
    }

    fn start_vertices(&mut self, job: &mut RunningJob, yarn: &mut Yarn) {
        while let Some(&(_, stage)) = self.starting.first().filter(|(start, _)| *start <= yarn.clock.now) {
            self.starting.pop_first();
            self.running.insert(stage);
            job.release_all_tasks(yarn, stage);
            job.ask_soon(yarn);
        }
        while let Some(&(_, container)) = self.idle.last()
            && self.launch(container, job, yarn)
        {
            self.idle.pop_last();
        }
    }

    fn end_vertex(&mut self, stage: usize, job: &RunningJob, yarn: &mut Yarn) {
        self.running.remove(&stage);
        for child in job.plan.graph.child_stages(stage) {
            self.parents_left[child] -= 1;
            self.schedule_if_ready(child, job, yarn);
        }
        if self.running.is_empty() && self.starting.is_empty() {
            let until = yarn.clock.now.plus_seconds(self.pool.graph.closing_seconds);
            self.state = DagState::Closing { until };
            job.work_until(yarn, 0, until);
        }
    }

    fn reuse(&mut self, container: ContainerId, job: &mut RunningJob, yarn: &mut Yarn) {
        match self.pool.idle_timeout_seconds {
            Some(_) if self.launch(container, job, yarn) => {}
            Some(seconds) => {
                let deadline = yarn.clock.now.plus_seconds(seconds);
                self.idle.insert((deadline, container));
                job.set_timer(yarn, 0, deadline);
            }
            None => drop(job.release(yarn, container, Exit::Released)),
        }
    }

    /// Starts a task of the first vertex that has one waiting, and that the container is large enough for.
    fn launch(&self, id: ContainerId, job: &mut RunningJob, yarn: &mut Yarn) -> bool {
        let container = &mut yarn.containers[id];
        let may_take = |&&stage: &&usize| {
            let fits = u64::from(job.jvm_memory_mb(stage)) <= container.placement.size.memory_mb();
            job.stages[stage].backlog.len() > 0 && (fits || stage == container.stage())
        };
        let Some(&stage) = self.running.iter().find(may_take) else { return false };
        container.reused_for = Some(stage as u32);
        let execution = job.begin_task(yarn, id, Locality::OffSwitch).expect("the vertex has a task waiting");
        let spill_mb = self.pool.further_spill_mb(job.plan.stages[stage].traced, job.jvm_memory_mb(stage));
        let seconds = with_spill(execution.seconds, spill_mb);
        let spilled = &mut job.stages[stage].further_spilled_bytes;
        *spilled = spilled.saturating_add(spilled_bytes(spill_mb));
        yarn.containers[id].tasks[0].execution.seconds = seconds;
        yarn.end_task_at(id, yarn.clock.now.plus_seconds(seconds));
        job.ask_soon(yarn);
        true
    }

    fn release_idle(&mut self, until: Timestamp, job: &mut RunningJob, yarn: &mut Yarn) {
        while let Some(&(_, container)) = self.idle.first().filter(|(deadline, _)| *deadline <= until) {
            self.idle.pop_first();
            job.release(yarn, container, Exit::Released);
        }
    }
}
