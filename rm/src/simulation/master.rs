//! What an application master does: ask, match containers to tasks, and retry. A job from a table
//! has no master, and does the same with no delay.

use yarnwise_domain::{AppId, Ask, ContainerId, Event, Exit, Locality, Location, Placement, Resources, Role};

use super::backlog::Backlog;
use super::execution::{self, Run};
use super::nodes::HEARTBEAT_MS;
use super::{Granted, Simulation, Timer};
use crate::{AttemptOutcome, AttemptRecord, Fate};

const MASTER_LAUNCH_MS: i64 = 2000;
/// MapReduce retries a task at the same size, and then fails the job.
const MAPREDUCE_ATTEMPTS: u32 = 4;

pub(super) struct RunningTask {
    task: u32,
    run: Run,
    locality: Option<Locality>,
    /// Its row in the schedule, if that is kept.
    pub attempt: Option<usize>,
}

impl Simulation<'_> {
    pub(super) fn ask(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (plan, limits) = (&self.workload.jobs[app.job as usize], self.cluster.limits);
        let (wanted, counts) = match app.role {
            Role::Master => (plan.master.unwrap_or(Resources::NONE), vec![(Location::Anywhere, 1)]),
            Role::Stage(index) => {
                let stage = &app.stages[index as usize];
                let advice = if plan.master.is_some() { stage.first_advice } else { stage.advice };
                let first = advice.unwrap_or(plan.stages[index as usize].request);
                let least_mb =
                    if plan.master.is_some() { Some(stage.least_memory_mb) } else { stage.size_after_kill() };
                let Some(least_mb) = least_mb else { return self.end_job(id, Fate::OutOfMemory) };
                (first.each_max(Resources::new(least_mb, 0).each_min(limits.maximum)), app.backlog.counts())
            }
        };
        // Advice may be a whole node that is no multiple of the step.
        let size = Some(limits.round(wanted))
            .filter(|&size| self.cluster.can_grant(size))
            .unwrap_or(wanted.each_max(limits.minimum));
        if !wanted.fits_in(size) || !self.cluster.can_grant(size) {
            return self.end_job(id, Fate::Refused);
        }
        let total = counts.last().map_or(0, |&(_, total)| total);
        self.outbox.push(Event::Asked(Ask {
            app: id,
            priority: app.priority(),
            role: app.role,
            size,
            counts,
        }));
        self.set_asked(id, size, total);
    }

    pub(super) fn grant(&mut self, container: ContainerId, placement: Placement) {
        let id = placement.app;
        let Some(app) = self.apps.get_mut(&id) else { return };
        app.containers.insert(container);
        self.containers.insert(container, Granted { placement, since: self.now, task: None });
        if placement.role == Role::Master {
            self.set_timer(self.now + MASTER_LAUNCH_MS, Timer::MasterIsUp(id));
        } else if self.workload.jobs[app.job as usize].master.is_some() {
            app.uncollected.push(container);
            self.wake_master(id);
        } else {
            app.started.get_or_insert(self.now);
            self.launch(container);
        }
    }

    pub(super) fn start_master(&mut self, id: AppId) {
        if let Some(app) = self.apps.get_mut(&id) {
            app.started = Some(self.now);
            self.start_stage(id, 0);
        }
    }

    pub(super) fn start_stage(&mut self, id: AppId, index: u32) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(stage) = self.workload.jobs[app.job as usize].stages.get(index as usize) else {
            return self.end_job(id, Fate::Finished);
        };
        app.role = Role::Stage(index);
        app.backlog = Backlog::new(stage, self.cluster);
        app.unfinished_tasks = stage.tasks;
        app.kills_by_task.clear();
        self.wake_master(id);
    }

    /// A master speaks only at its own heartbeat, and those with nothing to say are skipped.
    fn wake_master(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        match app.started.filter(|_| self.workload.jobs[app.job as usize].master.is_some()) {
            None => self.asking.push(id),
            Some(_) if app.is_heartbeat_due => {}
            Some(started) => {
                app.is_heartbeat_due = true;
                let wait = (started - self.now).rem_euclid(HEARTBEAT_MS);
                self.set_timer(self.now + wait, Timer::MasterHeartbeat(id));
            }
        }
    }

    pub(super) fn master_heartbeat(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        app.is_heartbeat_due = false;
        std::mem::take(&mut app.uncollected).into_iter().for_each(|container| self.launch(container));
        let Some(app) = self.apps.get(&id) else { return };
        if app.backlog.has_news() || app.backlog.len() != app.asked.map_or(0, |(_, count)| count) {
            self.ask(id);
        }
    }

    fn launch(&mut self, container: ContainerId) {
        let Some(granted) = self.containers.get_mut(&container) else { return };
        let Placement { app: id, role, node, size, .. } = granted.placement;
        let (Some(app), Role::Stage(index)) = (self.apps.get_mut(&id), role) else { return };
        let stage = &self.workload.jobs[app.job as usize].stages[index as usize];
        let Some((task, locality)) = app.backlog.take(node, stage, self.cluster) else {
            self.release(container, Exit::Released);
            return;
        };
        let run = execution::run(stage.task(task), stage.request, size, self.cluster.machine(node), locality);
        let (start, end) = (self.now, self.now.plus_seconds(run.seconds));
        let attempt = self.options.keeps_attempts.then(|| {
            let outcome = if run.is_killed { AttemptOutcome::OutOfMemory } else { AttemptOutcome::Finished };
            let record =
                AttemptRecord { job: app.job, stage: index, task, node, start, end, size, locality, outcome };
            self.replay.attempts.push(record);
            self.replay.attempts.len() - 1
        });
        granted.task = Some(RunningTask { task, run, locality, attempt });
        self.running_tasks += 1;
        self.set_timer(end, Timer::TaskEnds(container));
    }

    pub(super) fn end_task(&mut self, container: ContainerId) {
        let running = self.containers.get(&container).and_then(|granted| granted.task.as_ref());
        let Some(is_killed) = running.map(|running| running.run.is_killed) else { return };
        let exit = if is_killed { Exit::OutOfMemory } else { Exit::Finished };
        let Some(Granted { placement, task: Some(running), .. }) = self.release(container, exit) else {
            return;
        };
        let Role::Stage(stage) = placement.role else { return };
        self.last_progress = self.now;
        if is_killed {
            self.task_killed(placement, stage, running.task);
        } else {
            self.task_finished(placement.app, stage, &running);
        }
    }

    fn task_finished(&mut self, id: AppId, stage: u32, running: &RunningTask) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let spec = self.workload.jobs[app.job as usize].stages[stage as usize].task(running.task);
        app.stages[stage as usize].record(spec, running.run.seconds);
        app.usage.add_task(spec, running.run.seconds, running.locality);
        app.finished_attempts.extend(running.attempt);
        app.unfinished_tasks -= 1;
        if app.unfinished_tasks == 0 {
            self.start_stage(id, stage + 1);
        }
    }

    fn task_killed(&mut self, placement: Placement, index: u32, task: u32) {
        let Some(app) = self.apps.get_mut(&placement.app) else { return };
        let plan = &self.workload.jobs[app.job as usize];
        self.replay.usage.memory_kills += 1;
        let stage = &mut app.stages[index as usize];
        stage.killed_at_mb = stage.killed_at_mb.max(Some(placement.size.memory_mb()));
        let is_hopeless = if plan.master.is_some() {
            let kills = app.kills_by_task.entry(task).or_default();
            *kills += 1;
            *kills >= MAPREDUCE_ATTEMPTS
        } else {
            placement.size.memory_mb() >= self.cluster.limits.maximum.memory_mb()
        };
        if is_hopeless {
            self.failing.push(placement.app);
        } else {
            app.backlog.add(task, &plan.stages[index as usize], self.cluster);
            self.wake_master(placement.app);
        }
    }
}
