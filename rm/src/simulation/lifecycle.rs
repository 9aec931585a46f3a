//! How jobs arrive and end.

use std::sync::Arc;

use yarnwise_domain::{AppId, ContainerId, Event, Exit, Resources, Status, Submission};

use super::application::{Application, Stage};
use super::{Granted, Simulation, Timer};
use crate::{AttemptOutcome, Fate};

/// With no task running and nothing placed for this long, an administrator steps in.
const STALL_MS: i64 = 600_000;

impl Simulation<'_> {
    pub(super) fn arrive(&mut self, job: u32) {
        if let Some(next) = self.workload.jobs.get(job as usize + 1) {
            self.set_timer(next.submission.submit_time, Timer::Arrival(job + 1));
        }
        let plan = &self.workload.jobs[job as usize];
        self.submit(Application::new(job, plan.stages.iter().map(|_| 0)), plan.submission.clone());
    }

    fn submit(&mut self, app: Application, submission: Arc<Submission>) {
        let id = AppId(self.next_app);
        self.next_app += 1;
        let has_master = self.workload.jobs[app.job as usize].master.is_some();
        if self.apps.is_empty() {
            self.last_progress = self.now;
        }
        self.apps.insert(id, app);
        self.outbox.push(Event::Submitted { app: id, submission });
        if has_master {
            self.asking.push(id);
        } else {
            self.start_stage(id, 0);
        }
        self.watch_for_stall();
    }

    /// The owner submits it again, larger, unless it already had the largest container.
    pub(super) fn fail_for_memory(&mut self, id: AppId) {
        let Some(app) = self.apps.get(&id) else { return };
        let maximum_mb = self.cluster.limits.maximum.memory_mb();
        if app
            .stages
            .iter()
            .any(|stage| stage.killed_at_mb >= Some(maximum_mb) || stage.size_after_kill().is_none())
        {
            return self.end_job(id, Fate::OutOfMemory);
        }
        let again = Application::new(app.job, app.stages.iter().filter_map(Stage::size_after_kill));
        let first = &self.workload.jobs[app.job as usize].submission;
        let job_id = format!("{}-again-{}", first.job_id, self.next_app);
        let submission = Submission { job_id, submit_time: self.now, ..(**first).clone() };
        self.end_job(id, Fate::OutOfMemory);
        self.submit(again, Arc::new(submission));
    }

    pub(super) fn end_job(&mut self, id: AppId, fate: Fate) {
        self.set_asked(id, Resources::NONE, 0);
        let Some(app) = self.apps.remove(&id) else { return };
        let mut lost = if fate == Fate::Finished { Vec::new() } else { app.finished_attempts.clone() };
        for &container in &app.containers {
            let running = self.release(container, Exit::Released).and_then(|granted| granted.task?.attempt);
            running.inspect(|&attempt| self.replay.attempts[attempt].end = self.now);
            lost.extend(running);
        }
        lost.into_iter().for_each(|attempt| self.replay.attempts[attempt].outcome = AttemptOutcome::Lost);
        let status = match fate {
            Fate::Finished => Status::Succeeded,
            Fate::OutOfMemory => Status::OutOfMemory,
            Fate::Refused => Status::Failed,
            Fate::Stalled => Status::Killed,
        };
        if fate == Fate::Finished {
            self.replay.usage.add(app.usage);
        }
        let plan = &self.workload.jobs[app.job as usize];
        let record = &mut self.replay.jobs[app.job as usize];
        (record.fate, record.seconds) = (fate, self.now.seconds_since(plan.submission.submit_time));
        self.replay.end = self.now;
        self.outbox
            .push(Event::Finished { app: id, outcome: Some(Box::new(app.outcome(plan, status, self.now))) });
    }

    pub(super) fn release(&mut self, container: ContainerId, exit: Exit) -> Option<Granted> {
        let granted = self.containers.remove(&container)?;
        let placement = granted.placement;
        if let Some(app) = self.apps.get_mut(&placement.app) {
            app.containers.remove(&container);
        }
        self.running_tasks -= u64::from(granted.task.is_some());
        self.nodes.give_back(placement.node, placement.size);
        self.replay.usage.held_mb_seconds +=
            placement.size.memory_mb() as f64 * self.now.seconds_since(granted.since);
        self.outbox.push(Event::Ended { container, exit });
        self.watch_for_stall();
        Some(granted)
    }

    fn watch_for_stall(&mut self) {
        if !self.is_watched && !self.apps.is_empty() && self.running_tasks == 0 {
            self.is_watched = true;
            self.set_timer(self.now + STALL_MS, Timer::StallCheck);
        }
    }

    /// FIFO has no limit on application masters, so they can fill a cluster and wait for ever.
    pub(super) fn check_for_stall(&mut self) {
        self.is_watched = false;
        let is_stalled = self.running_tasks == 0 && self.now - self.last_progress >= STALL_MS;
        let newest_holder = || self.apps.iter().map(|(&id, app)| (!app.containers.is_empty(), id)).max();
        if let Some((_, id)) = is_stalled.then(newest_holder).flatten() {
            self.end_job(id, Fate::Stalled);
        }
        self.watch_for_stall();
    }
}
