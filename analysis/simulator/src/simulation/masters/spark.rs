//! Spark's driver. It runs the logged tasks on whatever executors it gets, first in, first out. YARN sees
//! only the executors, so the tasks have a clock of their own here, which is caught up at every event.
//!
//! Running -> Closing (the last stage has ended) -> finished.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use yarnwise_domain::{ContainerId, Exit, Locality, Resources, Timestamp};
use yarnwise_scaling::{Task, TaskQueue};

use super::dynamic_allocation::Allocation;
use super::machine::{ApplicationMaster, MasterEvent, MasterStatus};
use crate::plan::JobPlan;
use crate::pool_plan::{PoolPlan, spilled_bytes, with_spill};
use crate::simulation::clock::Timer;
use crate::simulation::heartbeats::HEARTBEAT_MS;
use crate::simulation::job::RunningJob;
use crate::simulation::yarn::Yarn;

const EXECUTORS: usize = 0;

pub(super) struct Spark {
    state: DriverState,
    pool: Arc<PoolPlan>,
    began: Timestamp,
    queue: TaskQueue,
    allocation: Allocation,
    executors: FxHashMap<ContainerId, Executor>,
    /// There is an entry for each free slot. That of an executor which has gone is skipped.
    free_slots: VecDeque<ContainerId>,
    running_tasks: u64,
    due: BinaryHeap<Reverse<(i64, Due)>>,
    /// The simulation wakes the driver at this time.
    alarm: Option<i64>,
}

#[derive(Clone, Copy)]
enum DriverState {
    Running,
    Closing { until: Timestamp },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    TaskEnds(ContainerId, Task),
    IdleTimeout(ContainerId),
}

#[derive(Default)]
struct Executor {
    tasks: SmallVec<[Task; 4]>,
    idle_since: i64,
    cpu_seconds: f64,
}

impl ApplicationMaster for Spark {
    fn handle(&mut self, event: MasterEvent, job: &mut RunningJob, yarn: &mut Yarn) -> MasterStatus {
        let now = yarn.clock.now;
        let wanted_before = self.wanted();
        // A lost executor has already left the cluster, so it must go before any of its tasks can end.
        if let MasterEvent::ContainerLost { container, .. } = event {
            self.lose(container);
        }
        if let DriverState::Running = self.state {
            self.catch_up(now.0, job, yarn);
        }
        match (self.state, event) {
            (DriverState::Closing { until }, _) if until <= now => {
                let mut executors: Vec<ContainerId> = self.executors.keys().copied().collect();
                executors.sort_unstable();
                for executor in executors {
                    self.release(executor, job, yarn);
                }
                return MasterStatus::Finished;
            }
            (DriverState::Closing { until }, _) => self.wake_at(until.0, job, yarn),
            (DriverState::Running, event) => {
                if let MasterEvent::WorkerUp(executor) = event {
                    self.free_slots.extend((0..self.pool.graph.slots).map(|_| executor));
                    self.note_idle(executor, now.0);
                }
                self.dispatch(now.0, job, yarn);
                self.set_alarm(job, yarn);
            }
        }
        if self.wanted() != wanted_before {
            job.ask_soon(yarn);
        }
        MasterStatus::Running
    }

    fn containers_wanted(&self, _: usize, _: Resources, _: &RunningJob, _: &Yarn) -> Option<u32> {
        Some(self.wanted())
    }

    fn assign(&mut self, container: ContainerId, _: Locality, job: &mut RunningJob, yarn: &mut Yarn) -> bool {
        if self.wanted() == 0 {
            job.release(yarn, container, Exit::Released);
            return true;
        }
        if job.stages[EXECUTORS].backlog.len() == 0 {
            job.release_tasks(yarn, EXECUTORS, job.stages[EXECUTORS].released + 1);
        }
        let life =
            job.begin_task(yarn, container, Locality::OffSwitch).expect("an executor was just released");
        let now = yarn.clock.now;
        if life.is_killed {
            yarn.end_task_at(container, now.plus_seconds(life.seconds));
        }
        self.executors.insert(container, Executor::default());
        let earliest = self.began.plus_seconds(self.pool.graph.first_container_seconds);
        let up = now.plus_seconds(self.pool.startup_seconds).max(earliest);
        yarn.clock.progress_until = yarn.clock.progress_until.max(up);
        yarn.clock.set(up, Timer::ContainerUp(container));
        true
    }
}

impl Spark {
    pub fn new(plan: &JobPlan, pool: Arc<PoolPlan>, now: Timestamp) -> Self {
        Self {
            state: DriverState::Running,
            began: now,
            queue: TaskQueue::new(&pool.graph, now.0),
            pool,
            allocation: Allocation::new(&plan.submission.stages[EXECUTORS]),
            executors: FxHashMap::default(),
            free_slots: VecDeque::new(),
            running_tasks: 0,
            due: BinaryHeap::new(),
            alarm: None,
        }
    }

    fn wanted(&self) -> u32 {
        match self.state {
            DriverState::Running => self.allocation.target.saturating_sub(self.executors.len() as u32),
            DriverState::Closing { .. } => 0,
        }
    }

    fn next_event(&self) -> Option<i64> {
        let due = self.due.peek().map(|&Reverse((time, _))| time);
        [due, self.queue.next_start(), self.allocation.grows_at].into_iter().flatten().min()
    }

    /// Lets all that was due by now happen, each at its own time.
    fn catch_up(&mut self, now: i64, job: &mut RunningJob, yarn: &mut Yarn) {
        while let Some(time) = self.next_event().filter(|&time| time <= now) {
            if let Some(&Reverse((_, due))) = self.due.peek().filter(|due| due.0.0 == time) {
                self.due.pop();
                match due {
                    Due::TaskEnds(executor, task) => self.end_task(executor, task, time),
                    Due::IdleTimeout(executor) => self.time_out(executor, time, job, yarn),
                }
            }
            self.dispatch(time, job, yarn);
            if self.queue.is_finished() {
                let until = Timestamp(time).plus_seconds(self.pool.graph.closing_seconds);
                self.state = DriverState::Closing { until };
                return;
            }
        }
    }

    /// Submits the stages that are due, fills the free slots, and reviews the number of executors.
    fn dispatch(&mut self, time: i64, job: &mut RunningJob, yarn: &Yarn) {
        let pool = &self.pool;
        self.queue.advance(&pool.graph, time);
        while self.queue.waiting_tasks() > 0
            && let Some(id) = self.free_slots.pop_front()
        {
            let Some(executor) = self.executors.get_mut(&id) else { continue };
            let task = self.queue.take(&pool.graph).expect("a task is waiting");
            let node = yarn.containers[id].placement.node;
            let computing = pool.computing[task.stage];
            let spill_mb = pool.further_spill_mb(task.stage, job.jvm_memory_mb(EXECUTORS));
            let logged_seconds = task.milliseconds as f64 / 1e3;
            let slowdown =
                yarn.cluster.machine(node).info.slowdown(computing) * yarn.nodes[node].stretch(computing);
            let end = Timestamp(time).plus_seconds(with_spill(logged_seconds, spill_mb) * slowdown);
            let spilled = &mut job.stages[EXECUTORS].further_spilled_bytes;
            *spilled = spilled.saturating_add(spilled_bytes(spill_mb));
            executor.cpu_seconds += logged_seconds * computing;
            executor.tasks.push(task);
            self.running_tasks += 1;
            self.due.push(Reverse((end.0, Due::TaskEnds(id, task))));
        }
        let needed = (self.queue.waiting_tasks() + self.running_tasks).div_ceil(pool.graph.slots.into());
        let needed = u32::try_from(needed).unwrap_or(u32::MAX);
        self.allocation.review(time, needed, self.queue.waiting_tasks() > 0, self.executors.len() as u32);
    }

    fn end_task(&mut self, id: ContainerId, task: Task, time: i64) {
        // The task has gone back to the queue if its executor was lost.
        let Some(executor) = self.executors.get_mut(&id) else { return };
        let place = executor.tasks.iter().position(|&own| own == task).expect("the executor runs the task");
        executor.tasks.swap_remove(place);
        self.running_tasks -= 1;
        self.queue.finish(&self.pool.graph, task.stage, time);
        self.free_slots.push_back(id);
        // While tasks wait, the slot is filled at once.
        if self.queue.waiting_tasks() == 0 {
            self.note_idle(id, time);
        }
    }

    fn idle_timeout_ms(&self) -> Option<i64> {
        let seconds = self.pool.idle_timeout_seconds.filter(|_| self.allocation.is_dynamic)?;
        Some(((1e3 * seconds) as i64).max(1))
    }

    fn note_idle(&mut self, id: ContainerId, time: i64) {
        if let Some(timeout_ms) = self.idle_timeout_ms()
            && let Some(executor) = self.executors.get_mut(&id).filter(|executor| executor.tasks.is_empty())
        {
            executor.idle_since = time;
            self.due.push(Reverse((time + timeout_ms, Due::IdleTimeout(id))));
        }
    }

    fn time_out(&mut self, id: ContainerId, time: i64, job: &mut RunningJob, yarn: &mut Yarn) {
        let is_still_idle = |executor: &Executor| {
            executor.tasks.is_empty() && Some(time - executor.idle_since) == self.idle_timeout_ms()
        };
        if self.executors.get(&id).is_some_and(is_still_idle)
            && self.allocation.lets_go(self.executors.len() as u32)
        {
            self.release(id, job, yarn);
        }
    }

    fn lose(&mut self, id: ContainerId) {
        for task in self.executors.remove(&id).into_iter().flat_map(|executor| executor.tasks) {
            self.running_tasks -= 1;
            self.queue.give_back(task);
        }
    }

    /// To the ResourceManager and the learner, an executor's life is one task.
    fn release(&mut self, id: ContainerId, job: &mut RunningJob, yarn: &mut Yarn) {
        let executor = self.executors.remove(&id).expect("an executor is released once");
        let life = &mut yarn.containers[id].tasks[0];
        life.execution.seconds = yarn.clock.now.seconds_since(life.since);
        life.cpu_seconds = life.cpu_seconds.map(|_| executor.cpu_seconds);
        job.finish_task(yarn, id, 0);
        job.release(yarn, id, Exit::Finished);
    }

    /// While tasks wait, nothing that YARN could see happens between two of the master's heartbeats.
    fn set_alarm(&mut self, job: &RunningJob, yarn: &mut Yarn) {
        if let Some(time) = self.next_event() {
            let has_backlog = self.queue.waiting_tasks() > 0;
            self.wake_at(
                if has_backlog { time.max(yarn.clock.now.0 + HEARTBEAT_MS) } else { time },
                job,
                yarn,
            );
        }
    }

    fn wake_at(&mut self, time: i64, job: &RunningJob, yarn: &mut Yarn) {
        if self.alarm.is_none_or(|alarm| alarm <= yarn.clock.now.0 || time < alarm) {
            self.alarm = Some(time);
            job.work_until(yarn, EXECUTORS, Timestamp(time));
        }
    }
}
