//! How much an application has left to do. Each stage's task time starts as the forecast, and is
//! then a running mean of its own finished tasks.

use yarnwise_domain::{
    ByPhase, Invalid, Mean, NodeInfo, Outcome, Resources, Role, StageGraph, StageRequest, Submission,
    Timestamp,
};

use super::executors::Executors;
use super::tuning::estimates::{COMPUTING, FORECAST_WEIGHT, OPEN_ENDED_SECONDS, TASK_SECONDS};
use super::tuning::order::EXPECTED_SHARE;
use crate::{Advice, Range, StageAdvice};

pub(super) struct JobProgress {
    pub submitted: Timestamp,
    pub has_ended_a_task: bool,
    /// A Spark job has these, and they are its only stage.
    pub executors: Option<Box<Executors>>,
    stages: Vec<StageProgress>,
}

pub(super) struct StageProgress {
    pub tasks_left: u32,
    /// A task takes this long on an ordinary node.
    pub seconds: f64,
    /// Nine tasks in ten stay within this, if that is known.
    pub longest_seconds: Option<f64>,
    /// A task computes for this part of its time.
    pub computing: f64,
    pub block_bytes: Option<f64>,
    /// Its containers last until someone stops them.
    pub is_lasting: bool,
    pub size: Resources,
    is_open_ended: bool,
    finished: f64,
    /// The last task of its parents finished at this time.
    ready_at: Timestamp,
    killed_at_mb: u64,
    was_asked_for: bool,
    /// Its finished containers were held for this long.
    held_seconds: Mean,
}

impl StageProgress {
    fn new(
        now: Timestamp,
        request: &StageRequest,
        advice: &StageAdvice,
        size: Resources,
        is_open_ended: bool,
    ) -> Self {
        let [_, cores, seconds] = advice.ranges;
        let is_elastic = request.containers.is_elastic();
        let is_lasting = is_open_ended || is_elastic;
        let assumed_seconds = if is_open_ended { OPEN_ENDED_SECONDS } else { TASK_SECONDS };
        Self {
            tasks_left: if is_open_ended && is_elastic { request.least_containers() } else { request.tasks },
            seconds: advice.task_seconds.unwrap_or(assumed_seconds),
            longest_seconds: seconds.map(Range::ninth_decile).or(request.seconds).filter(|_| !is_lasting),
            computing: cores.map_or(COMPUTING, |cores| cores.median().min(1.0)),
            block_bytes: request.input_bytes.map(|bytes| bytes as f64 / f64::from(request.tasks.max(1))),
            is_lasting,
            size,
            is_open_ended,
            finished: 0.0,
            ready_at: now,
            killed_at_mb: 0,
            was_asked_for: false,
            held_seconds: Mean::default(),
        }
    }

    /// A session's length is only assumed, so it adds nothing to a path.
    fn path_seconds(&self) -> f64 {
        if self.tasks_left == 0 || self.is_open_ended { 0.0 } else { self.seconds }
    }
}

impl JobProgress {
    pub fn new(now: Timestamp, submission: &Submission, advice: &Advice, sizes: &[Resources]) -> Self {
        let stages = submission.stages.iter().zip(&advice.stages).zip(sizes);
        let stages = stages
            .map(|((request, own), &size)| StageProgress::new(now, request, own, size, advice.is_open_ended));
        let mut stages: Vec<StageProgress> = stages.collect();
        if submission.framework.is_tez() {
            // A reused container outlasts its first task by any time.
            for stage in &mut stages {
                stage.longest_seconds = None;
            }
        }
        let executors = advice.speedup.zip(stages.first());
        let executors = executors
            .map(|(speedup, stage)| Box::new(Executors::new(speedup, stage.seconds, stage.tasks_left, now)));
        Self { submitted: now, has_ended_a_task: false, executors, stages }
    }

    pub fn resume(&mut self, submitted: Timestamp, finished: &[u32]) {
        self.submitted = self.submitted.min(submitted);
        if let Some(executors) = &mut self.executors {
            executors.is_resumed = true;
        }
        for (stage, &tasks) in self.stages.iter_mut().zip(finished).filter(|(stage, _)| !stage.is_lasting) {
            stage.tasks_left = stage.tasks_left.saturating_sub(tasks);
        }
    }

    /// Whether any of its containers last until someone stops them.
    pub fn has_lasting_stage(&self) -> bool {
        self.stages.iter().any(|stage| stage.is_lasting)
    }

    /// An application master lasts if its job's first stage does.
    pub fn is_lasting(&self, role: Role) -> bool {
        self.stage(role).or(self.stages.first()).is_some_and(|stage| stage.is_lasting)
    }

    pub fn stage(&self, role: Role) -> Option<&StageProgress> {
        let Role::Stage(stage) = role else { return None };
        self.stages.get(stage as usize)
    }

    pub fn sizes(&self) -> Vec<Resources> {
        self.stages.iter().map(|stage| stage.size).collect()
    }

    /// Returns how long the job would take on a busy cluster: the larger of its remaining work,
    /// spread over the share that it can expect, and its critical path.
    pub fn seconds_left(&self, now: Timestamp, cluster: Resources, graph: &StageGraph) -> f64 {
        if let Some(executors) = &self.executors {
            return executors
                .marginal_seconds(now, EXPECTED_SHARE / self.stages[0].size.dominant_share(cluster));
        }
        let work = |stage: &StageProgress| {
            f64::from(stage.tasks_left) * stage.seconds * stage.size.dominant_share(cluster)
        };
        let critical_path = match &self.stages[..] {
            [only] => only.path_seconds(),
            all => graph.critical_path(|stage| all[stage].path_seconds()),
        };
        let work_seconds = self.stages.iter().map(work).sum::<f64>() / EXPECTED_SHARE;
        work_seconds.max(critical_path)
    }

    /// Returns the time from each phase's start to the job's end.
    pub fn paths_left(&self, graph: &StageGraph) -> ByPhase<f64> {
        graph.paths_from(|stage| self.stages[stage].path_seconds())
    }

    /// There is no `node` for a container whose start we did not see.
    pub fn task_finished(
        &mut self,
        index: usize,
        graph: &StageGraph,
        since: Timestamp,
        now: Timestamp,
        node: Option<&NodeInfo>,
    ) {
        let stage = &mut self.stages[index];
        if stage.is_open_ended {
            return;
        }
        // A reduce that started early was waiting, not working.
        let held_seconds = now.seconds_since(since.max(stage.ready_at)).max(0.0);
        stage.tasks_left = stage.tasks_left.saturating_sub(1);
        stage.held_seconds.add(held_seconds);
        if let Some(node) = node.filter(|_| !stage.is_lasting) {
            let seconds = held_seconds / node.slowdown(stage.computing);
            let longest_so_far = if stage.finished == 0.0 { None } else { stage.longest_seconds };
            stage.finished += 1.0;
            stage.seconds += (seconds - stage.seconds) / (stage.finished + FORECAST_WEIGHT);
            stage.longest_seconds = Some(longest_so_far.unwrap_or(0.0).max(seconds));
        }
        if self.stages.len() > 1 {
            for child in graph.child_stages(index) {
                self.stages[child].ready_at = now;
            }
        }
    }

    /// The stage has at least so many tasks left, in containers of this size.
    pub fn asked(&mut self, stage: usize, size: Resources, containers: u32) {
        let stage = &mut self.stages[stage];
        stage.size = size;
        stage.was_asked_for = true;
        stage.tasks_left = stage.tasks_left.max(containers);
    }

    /// Fills in what its asks and containers have shown, and drops any later stage that never was.
    pub fn complete(&self, submission: &mut Submission, outcome: &mut Outcome) -> Result<(), Invalid> {
        for ((stage, request), result) in
            self.stages.iter().zip(&mut submission.stages).zip(&mut outcome.stages)
        {
            if stage.was_asked_for {
                request.containers.memory_mb.get_or_insert(stage.size.memory_mb() as u32);
            }
            // As in a Spark log, the total is shared among the executors.
            if let Some(pool) = result.pool {
                request.tasks = request.tasks.max(pool.width.round() as u32);
                result
                    .task_seconds
                    .get_or_insert(f64::from(pool.container_seconds) / f64::from(request.tasks.max(1)));
            } else {
                request.tasks = request.tasks.max(stage.held_seconds.count() as u32);
                result.task_seconds = result.task_seconds.or(stage.held_seconds.value());
            }
        }
        let has_run = |stage: &StageProgress| stage.was_asked_for || stage.held_seconds.count() > 0;
        let count = self.stages.iter().rposition(has_run).unwrap_or(0) + 1;
        outcome.stages.truncate(count);
        Ok(submission.retain_stages(|stage| stage < count)?)
    }

    /// An elastic stage's tasks end unseen, so its master counts them.
    pub fn set_tasks_left(&mut self, stage: usize, tasks: u32) {
        if !self.stages[stage].is_open_ended {
            self.stages[stage].tasks_left = tasks;
        }
    }

    /// Sibling tasks die together, and only the first at each size is news.
    pub fn note_kill(&mut self, stage: usize, size: Resources) -> bool {
        let stage = &mut self.stages[stage];
        let is_new = size.memory_mb() > stage.killed_at_mb;
        stage.killed_at_mb = stage.killed_at_mb.max(size.memory_mb());
        is_new
    }

    pub fn resize(&mut self, stage: usize, size: Resources) {
        self.stages[stage].size = size;
    }
}
