//! The three moments at which the placer consults the learner: a submission, a kill and an outcome.

use rustc_hash::FxHashMap;
use yarnwise_cluster::Ledger;
use yarnwise_domain::{
    AppId, Decision, Framework, Outcome, Placement, PolicyError, Resources, Role, Shortage, StageRequest,
    Submission,
};
use yarnwise_features::UnfinishedJobs;

use super::progress::JobProgress;
use super::rules::pools::slots_in;
use super::state::PlacerState;
use super::view::ClusterView;
use crate::{Advisor, Feedback, StageAdvice};

pub(super) struct Sizer<A> {
    pub advisor: A,
    /// Otherwise every job keeps its own request.
    is_on: bool,
    jobs: FxHashMap<AppId, SizedJob>,
    unfinished: UnfinishedJobs,
}

struct SizedJob {
    /// The job runs on our sizes, and not on its own.
    is_live: bool,
    /// Each stage was advised this, before the cluster rounded it.
    advised_mb: Vec<u32>,
}

impl<A: Advisor> Sizer<A> {
    pub fn new(advisor: A, is_on: bool) -> Self {
        Self { advisor, is_on, jobs: FxHashMap::default(), unfinished: UnfinishedJobs::default() }
    }

    /// With `finished`, the job is running already, at sizes that are no longer ours to choose.
    pub fn admit(
        &mut self,
        state: &mut PlacerState,
        id: AppId,
        submission: &Submission,
        finished: Option<&[u32]>,
        decisions: &mut Vec<Decision>,
    ) {
        let (ledger, now) = (&mut state.view.ledger, state.view.now);
        let unfinished = Some(self.unfinished.add(id.0, submission));
        let advice =
            self.advisor.advise(&Submission { unfinished, ..submission.clone() }, ledger.config().limits);
        let is_live = self.is_on && advice.withheld.is_none();
        let stages = submission.stages.iter().zip(&advice.stages);
        let mut sizes: Vec<Resources> =
            stages.map(|(request, advice)| advised_size(ledger, request, advice)).collect();
        // Advice is only a forecast, and must not be what makes a job impossible.
        if !is_live || ledger.objection(now, id, &sizes).is_some() {
            sizes = submission
                .stages
                .iter()
                .map(|request| ledger.granted_for(request.containers.size()))
                .collect();
        }
        let mut progress = JobProgress::new(now, submission, &advice, &sizes);
        if let Some(finished) = finished {
            progress.resume(submission.submit_time, finished);
        } else if let Some(refusal) = ledger.screen_job(now, id, &sizes) {
            decisions.push(refusal);
        } else if is_live {
            decisions.extend((0..).zip(&sizes).map(|(stage, &size)| Decision::Size { app: id, stage, size }));
        }
        let advised_mb = advice.stages.iter().map(|stage| stage.memory_mb).collect();
        self.jobs.insert(id, SizedJob { is_live, advised_mb });
        state.add_app(id, &advice.job_type, progress);
        state.view.wait_list.types.set_shares(&self.advisor.shares());
    }

    /// Tells the learner of a task that was killed for memory, and gives its stage a larger size.
    pub fn task_killed(
        &mut self,
        view: &mut ClusterView,
        placement: Placement,
        shortage: Option<Shortage>,
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let (id, ledger) = (placement.app, &view.ledger);
        let (Role::Stage(stage), Some(app), Some(state)) =
            (placement.role, ledger.app(id), view.apps.get_mut(&id))
        else {
            return Ok(());
        };
        // An elastic stage's container may have grown to hold several tasks.
        let slots = app.ask_for_stage(stage).map_or(1, |ask| slots_in(placement.size, ask.size));
        let killed = placement.size.split(slots);
        if !state.progress.note_kill(stage as usize, killed) {
            return Ok(());
        }
        let memory_mb = u32::try_from(killed.memory_mb()).unwrap_or(u32::MAX);
        let larger_mb = self.advisor.size_after_kill(&app.submission, stage as usize, memory_mb);
        self.advisor.learn(Feedback::Killed {
            submission: (*app.submission).clone(),
            stage,
            memory_mb,
            shortage,
        })?;
        // The job may have been cut before a replay, by rules that have changed since.
        let was_cut = app.submission.stages[stage as usize].containers.memory_mb > Some(memory_mb);
        if !self.jobs[&id].is_live && !was_cut {
            return Ok(());
        }
        // Less than the advice is worth a try where the advice would make the job impossible.
        let mut rise_mb = u64::from(larger_mb.saturating_sub(memory_mb));
        loop {
            let size = ledger.grantable(killed + Resources::new(rise_mb, 0));
            state.progress.resize(stage as usize, size);
            rise_mb /= 2;
            if rise_mb == 0 || ledger.objection(view.now, id, &state.progress.sizes()).is_none() {
                decisions.push(Decision::Size { app: id, stage, size });
                return Ok(());
            }
        }
    }

    /// Tells the learner how a job went. An application that has already gone is no fault.
    pub fn learn_outcome(
        &mut self,
        view: &mut ClusterView,
        id: AppId,
        outcome: &Outcome,
    ) -> Result<(), PolicyError> {
        let Some(app) = view.ledger.app(id) else { return Ok(()) };
        outcome.validate(&app.submission)?;
        let mut submission = (*app.submission).clone();
        let mut outcome = outcome.clone();
        if let Some(executors) = &view.apps[&id].progress.executors {
            outcome.stages[0].pool =
                executors.usage(outcome.finish_time.map_or(view.now, |end| end.min(view.now)));
        }
        if shows_tasks_by_asking(&submission, view.is_on_real_yarn) {
            view.apps[&id].progress.complete(&mut submission, &mut outcome)?;
        }
        // The next step starts from the size that was advised, even where the cluster rounded it up.
        for (stage, (result, &advised_mb)) in
            outcome.stages.iter_mut().zip(&self.jobs[&id].advised_mb).enumerate()
        {
            let granted_mb = view.ledger.grantable(Resources::new(advised_mb.into(), 1)).memory_mb();
            if submission.runs_in_jvm(stage) && result.advised_mb.map(u64::from) == Some(granted_mb) {
                result.advised_mb = result.advised_mb.min(Some(advised_mb));
            }
        }
        self.advisor.learn(Feedback::Finished { submission, outcome })?;
        view.wait_list.types.set_shares(&self.advisor.shares());
        Ok(())
    }

    pub fn forget(&mut self, id: AppId) {
        self.jobs.remove(&id);
        self.unfinished.remove(id.0);
    }
}

/// A MapReduce job counts its splits after it is submitted, so its number of tasks may be missing anywhere.
pub(super) fn shows_tasks_by_asking(job: &Submission, is_on_real_yarn: bool) -> bool {
    is_on_real_yarn || matches!(job.framework, Framework::MapReduce | Framework::Hive)
}

/// A learned size is cut to what the cluster can grant. A request that nothing has been learned
/// about is not, so that an impossible one is refused and not left to fail.
fn advised_size(ledger: &Ledger, request: &StageRequest, advice: &StageAdvice) -> Resources {
    let requested = request.containers.size();
    let advised = Resources::new(advice.memory_mb.into(), advice.vcores.into()).with_fpgas(requested.fpgas());
    let [memory, cores, _] = advice.ranges;
    let unlearned_mb = if memory.is_none() { advised.memory_mb() } else { 0 };
    let unlearned_vcores = if cores.is_none() { advised.vcores() } else { 0 };
    let floor =
        requested.each_min(Resources::new(unlearned_mb, unlearned_vcores)).with_fpgas(requested.fpgas());
    ledger.grantable(advised).each_max(floor)
}
