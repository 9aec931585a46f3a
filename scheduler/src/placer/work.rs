//! What an application's tasks are like, and how much it has left to do.

use yarnwise_domain::{Mean, NodeInfo, Outcome, Resources, Role, Submission, Timestamp};

use crate::{Advice, Range};

/// For a task of which nothing is known.
const ASSUMED_SECONDS: f64 = 60.0;
const ASSUMED_COMPUTING: f64 = 0.5;
/// A session or a stream always has this long to go, however long it has run.
const OPEN_ENDED_SECONDS: f64 = 3600.0;
/// A stage's own finished tasks outweigh the forecast once they are more than this many.
const FORECAST_WEIGHT: f64 = 1.0;

pub(super) struct Work {
    pub submitted: Timestamp,
    stages: Vec<StageWork>,
}

pub(super) struct StageWork {
    pub tasks_left: u32,
    /// On an ordinary node.
    pub seconds: f64,
    /// What nine tasks in ten stay within, if that is known.
    pub longest_seconds: Option<f64>,
    /// The part of its time that a task computes.
    pub computing: f64,
    pub block_bytes: Option<f64>,
    /// Whether its containers last until someone stops them.
    pub is_lasting: bool,
    pub size: Resources,
    is_open_ended: bool,
    finished: f64,
    /// When the stage before it had finished.
    ready_at: Timestamp,
    killed_at_mb: u64,
    was_asked_for: bool,
    /// Of the containers that have finished, from their grant.
    held_seconds: Mean,
}

impl Work {
    pub fn new(now: Timestamp, submission: &Submission, advice: &Advice, sizes: &[Resources]) -> Self {
        let is_open_ended = advice.is_open_ended;
        let assumed = if is_open_ended { OPEN_ENDED_SECONDS } else { ASSUMED_SECONDS };
        let stages =
            submission.stages.iter().zip(&advice.stages).zip(sizes).map(|((request, advice), &size)| {
                let [_, cores, seconds] = advice.ranges;
                let is_lasting = is_open_ended || request.is_elastic();
                StageWork {
                    tasks_left: if is_open_ended && request.is_elastic() {
                        request.least_containers()
                    } else {
                        request.tasks
                    },
                    seconds: advice.task_seconds.unwrap_or(assumed),
                    longest_seconds: seconds
                        .map(Range::ninth_decile)
                        .or(request.seconds)
                        .filter(|_| !is_lasting),
                    computing: cores.map_or(ASSUMED_COMPUTING, |cores| cores.median().min(1.0)),
                    block_bytes: request
                        .input_bytes
                        .map(|bytes| bytes as f64 / f64::from(request.tasks.max(1))),
                    is_lasting,
                    size,
                    is_open_ended,
                    finished: 0.0,
                    ready_at: now,
                    killed_at_mb: 0,
                    was_asked_for: false,
                    held_seconds: Mean::default(),
                }
            });
        Self { submitted: now, stages: stages.collect() }
    }

    pub fn resume(&mut self, submitted: Timestamp, finished: &[u32]) {
        self.submitted = self.submitted.min(submitted);
        for (stage, &tasks) in self.stages.iter_mut().zip(finished).filter(|(stage, _)| !stage.is_lasting) {
            stage.tasks_left = stage.tasks_left.saturating_sub(tasks);
        }
    }

    /// An application master lasts if its job's first stage does.
    pub fn is_lasting(&self, role: Role) -> bool {
        self.stage(role).or(self.stages.first()).is_some_and(|stage| stage.is_lasting)
    }

    pub fn stage(&self, role: Role) -> Option<&StageWork> {
        let Role::Stage(stage) = role else { return None };
        self.stages.get(stage as usize)
    }

    pub fn sizes(&self) -> Vec<Resources> {
        self.stages.iter().map(|stage| stage.size).collect()
    }

    /// How long it would take with the cluster to itself.
    pub fn seconds_left(&self, cluster: Resources) -> f64 {
        let of_stage = |stage: &StageWork| {
            f64::from(stage.tasks_left) * stage.seconds * stage.size.dominant_share(cluster)
        };
        self.stages.iter().map(of_stage).sum()
    }

    /// `node` is `None` for a container whose start we did not see.
    pub fn task_finished(&mut self, index: u32, since: Timestamp, now: Timestamp, node: Option<&NodeInfo>) {
        let Some(stage) = self.stages.get_mut(index as usize).filter(|stage| !stage.is_open_ended) else {
            return;
        };
        stage.tasks_left = stage.tasks_left.saturating_sub(1);
        stage.held_seconds.add(now.seconds_since(since.max(stage.ready_at)).max(0.0));
        if let Some(node) = node.filter(|_| !stage.is_lasting) {
            // A reduce that started early was waiting, not working.
            let seconds =
                now.seconds_since(since.max(stage.ready_at)).max(0.0) / node.slowdown(stage.computing);
            let is_forecast = stage.finished == 0.0;
            stage.finished += 1.0;
            stage.seconds += (seconds - stage.seconds) / (stage.finished + FORECAST_WEIGHT);
            stage.longest_seconds =
                Some(stage.longest_seconds.filter(|_| !is_forecast).unwrap_or(0.0).max(seconds));
        }
        if let Some(next) = self.stages.get_mut(index as usize + 1) {
            next.ready_at = now;
        }
    }

    /// It has at least so many tasks left, in containers of this size.
    pub fn asked(&mut self, stage: u32, size: Resources, containers: u32) {
        if let Some(stage) = self.stages.get_mut(stage as usize) {
            (stage.size, stage.was_asked_for) = (size, true);
            stage.tasks_left = stage.tasks_left.max(containers);
        }
    }

    /// Fills in what its asks and containers have shown, and drops any later stage that never was.
    pub fn complete(&self, submission: &mut Submission, outcome: &mut Outcome) {
        for ((stage, request), result) in
            self.stages.iter().zip(&mut submission.stages).zip(&mut outcome.stages)
        {
            if stage.was_asked_for {
                request.memory_mb.get_or_insert(stage.size.memory_mb() as u32);
            }
            request.tasks = request.tasks.max(stage.held_seconds.count() as u32);
            result.task_seconds = result.task_seconds.or(stage.held_seconds.value());
        }
        let has_run = |stage: &StageWork| stage.was_asked_for || stage.held_seconds.count() > 0;
        let count = self.stages.iter().rposition(has_run).unwrap_or(0) + 1;
        submission.stages.truncate(count);
        outcome.stages.truncate(count);
    }

    /// An elastic stage's tasks end unseen, so its master counts them.
    pub fn set_tasks_left(&mut self, stage: u32, tasks: u32) {
        if let Some(stage) = self.stages.get_mut(stage as usize).filter(|stage| !stage.is_open_ended) {
            stage.tasks_left = tasks;
        }
    }

    /// Sibling tasks die together, and only the first at each size is news.
    pub fn is_new_kill(&mut self, stage: u32, size: Resources) -> bool {
        let Some(stage) = self.stages.get_mut(stage as usize) else { return false };
        let is_new = size.memory_mb() > stage.killed_at_mb;
        stage.killed_at_mb = stage.killed_at_mb.max(size.memory_mb());
        is_new
    }

    pub fn resize(&mut self, stage: u32, size: Resources) {
        if let Some(stage) = self.stages.get_mut(stage as usize) {
            stage.size = size;
        }
    }
}
