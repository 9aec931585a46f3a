//! The running applications: how each is submitted, is submitted again after a failure, and ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use yarnwise_domain::{AppId, ContainerId, Event, Role, Status, Submission};

use super::application::Application;
use super::arrivals::Arrivals;
use super::job::RunningJob;
use super::masters::MasterEvent;
use super::stage::{Asked, StageTasks};
use super::yarn::Yarn;
use crate::plan::JobPlan;
use crate::{AttemptOutcome, Fate};

const AGAIN: &str = "-again-";

/// Whether this is the job itself, or the job submitted again after a failure.
pub fn is_run_of(submission: &Submission, job: &Submission) -> bool {
    // A job that follows others is not submitted at its logged time.
    let is_on_time = submission.submit_time == job.submit_time || !job.after_jobs.is_empty();
    match submission.job_id.strip_prefix(&job.job_id) {
        Some("") => is_on_time,
        Some(rest) => rest.starts_with(AGAIN),
        None => false,
    }
}

pub(super) struct Applications<'a> {
    arrivals: Arrivals<'a>,
    running: FxHashMap<AppId, Application<'a>>,
    /// These have elastic stages, which report their load at every tick.
    with_pools: BTreeSet<AppId>,
    next_id: u64,
}

impl<'a> Applications<'a> {
    pub fn new(arrivals: Arrivals<'a>) -> Self {
        Self { arrivals, running: FxHashMap::default(), with_pools: BTreeSet::new(), next_id: 1 }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn are_all_done(&self) -> bool {
        self.is_empty() && self.arrivals.are_over()
    }

    pub fn has_pools(&self) -> bool {
        !self.with_pools.is_empty()
    }

    /// A timer, the agenda or a policy may name an application that has ended since.
    pub fn job_if_running(&mut self, id: AppId) -> Option<&mut RunningJob<'a>> {
        self.running.get_mut(&id).map(|app| &mut app.job)
    }

    /// Lets a running application act, and removes it if that ends its job.
    pub fn act(&mut self, yarn: &mut Yarn, id: AppId, action: impl FnOnce(&mut Application<'a>, &mut Yarn)) {
        let app = self.running.get_mut(&id).expect("the application is running");
        action(app, yarn);
        if let Some(fate) = app.fate.take() {
            self.end(yarn, id, fate);
        }
    }

    /// As `act`, for an id that may have outlived its application.
    pub fn act_if_running(
        &mut self,
        yarn: &mut Yarn,
        id: AppId,
        action: impl FnOnce(&mut Application<'a>, &mut Yarn),
    ) {
        if self.running.contains_key(&id) {
            self.act(yarn, id, action);
        }
    }

    /// Ends a container against its application's will, unless it has already gone with its gang or its master.
    pub fn take_away(&mut self, yarn: &mut Yarn, container: ContainerId, cause: AttemptOutcome) {
        if let Some(id) = yarn.containers.get(container).map(|running| running.placement.app) {
            self.act(yarn, id, |app, yarn| app.lose(yarn, container, cause));
        }
    }

    pub fn report_loads(&mut self, yarn: &mut Yarn) {
        for id in self.with_pools.clone() {
            self.act(yarn, id, |app, yarn| app.notify_running(yarn, MasterEvent::LoadReportDue));
        }
    }

    pub fn arrive(&mut self, yarn: &mut Yarn, index: u32) {
        let plan = self.arrivals.arrive(index, &mut yarn.clock);
        let mut submission = plan.submission.clone();
        if submission.submit_time != yarn.clock.now {
            Arc::make_mut(&mut submission).submit_time = yarn.clock.now;
        }
        yarn.replay.jobs[index as usize].submitted = yarn.clock.now;
        self.submit(yarn, index, plan, submission, &[]);
    }

    fn submit(
        &mut self,
        yarn: &mut Yarn,
        index: u32,
        plan: &'a JobPlan,
        submission: Arc<Submission>,
        least_memory_mb: &[u64],
    ) {
        let id = AppId(self.next_id);
        self.next_id += 1;
        if self.is_empty() {
            yarn.clock.note_progress();
        }
        let app = Application::new(RunningJob::new(id, index, plan, least_memory_mb));
        if app.has_pools() {
            self.with_pools.insert(id);
        }
        self.running.insert(id, app);
        let submission = yarn.disclosure.submission(submission, plan.master.is_some());
        yarn.agenda.events.push(Event::Submitted { app: id, submission });
        if plan.master.is_some() {
            yarn.agenda.storing_blocks.push(id);
            yarn.agenda.asking.push(id);
        } else {
            self.act(yarn, id, |app, yarn| app.start(yarn));
        }
    }

    /// The job's owner submits it again, larger, unless it already had the largest container.
    pub fn fail_for_memory(&mut self, yarn: &mut Yarn, id: AppId) {
        // Several of its tasks may have failed it at one instant.
        let Some(job) = self.job_if_running(id) else { return };
        let maximum_mb = yarn.cluster.config.limits.maximum.memory_mb();
        let larger =
            |stage: &StageTasks| stage.size_after_kill().filter(|_| stage.killed_at_mb < Some(maximum_mb));
        let Some(least_memory_mb) = job.stages.iter().map(larger).collect::<Option<Vec<u64>>>() else {
            self.end(yarn, id, Fate::OutOfMemory);
            return;
        };
        let (index, plan) = (job.index, job.plan);
        let job_id = format!("{}{AGAIN}{}", plan.submission.job_id, self.next_id);
        let submission = Submission { job_id, submit_time: yarn.clock.now, ..(*plan.submission).clone() };
        self.remove(yarn, id, Fate::OutOfMemory);
        self.submit(yarn, index, plan, Arc::new(submission), &least_memory_mb);
    }

    /// An administrator ends a deadlock by stopping the application that holds most.
    pub fn stop_largest(&mut self, yarn: &mut Yarn) {
        if let Some((_, id)) = self.running.iter().map(|(&id, app)| (app.job.held_mb, id)).max() {
            self.end(yarn, id, Fate::Stalled);
        }
    }

    fn end(&mut self, yarn: &mut Yarn, id: AppId, fate: Fate) {
        let index = self.running[&id].job.index;
        self.remove(yarn, id, fate);
        self.arrivals.job_ended(index, &mut yarn.clock);
    }

    fn remove(&mut self, yarn: &mut Yarn, id: AppId, fate: Fate) {
        let mut job = self.running.remove(&id).expect("an application ends once").job;
        self.with_pools.remove(&id);
        give_everything_back(&mut job, yarn);
        let now = yarn.clock.now;
        let status = match fate {
            Fate::Finished => Status::Succeeded,
            Fate::OutOfMemory => Status::OutOfMemory,
            Fate::Refused(_) => Status::Failed,
            Fate::Stalled => Status::Killed,
        };
        let record = &mut yarn.replay.jobs[job.index as usize];
        if fate == Fate::Finished {
            record.work = job.work;
        } else {
            for &row in &job.finished_attempts {
                yarn.replay.attempts[row as usize].outcome = AttemptOutcome::Lost;
            }
        }
        record.started = record.started.or(job.started);
        record.seconds = now.seconds_since(record.submitted);
        record.fate = fate;
        yarn.replay.end = now;
        // A job that never ran teaches nothing.
        let outcome = job.started.map(|_| Box::new(job.outcome(status, now)));
        yarn.agenda.events.push(Event::Finished { app: id, outcome });
    }
}

fn give_everything_back(job: &mut RunningJob, yarn: &mut Yarn) {
    for role in (0..job.stages.len() as u32).map(Role::Stage).chain([Role::Master]) {
        job.set_asked(yarn, role, Asked::default());
    }
    // Most jobs end holding only their master, and are spared a search of every container.
    let mut containers: Vec<ContainerId> = job.master.container.into_iter().collect();
    if containers.len() != job.held_containers as usize {
        containers = yarn.containers.matching(|placement| placement.app == job.id);
    }
    for container in containers {
        job.evict(yarn, container, AttemptOutcome::Lost);
    }
}
