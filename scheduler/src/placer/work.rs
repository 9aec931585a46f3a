//! How much an application has left to do, which sets its turn.

use yarnwise_domain::{Resources, Submission, Timestamp};

use crate::Advice;

/// A job yields to smaller ones that arrive up to this many times its remaining work later. So
/// the order is least work first, and yet every job reaches the head of its queue.
const PATIENCE: f64 = 50.0;
/// For a task of which nothing is known.
const ASSUMED_SECONDS: f64 = 60.0;
/// A session or a stream always has this long to go, however long it has run.
const OPEN_ENDED_SECONDS: f64 = 3600.0;

pub(super) struct Work {
    submitted: Timestamp,
    is_open_ended: bool,
    stages: Vec<StageWork>,
}

struct StageWork {
    tasks_left: u32,
    seconds: f64,
    size: Resources,
    killed_at_mb: u64,
}

impl Work {
    pub fn new(now: Timestamp, submission: &Submission, advice: &Advice, sizes: &[Resources]) -> Self {
        let assumed = if advice.is_open_ended { OPEN_ENDED_SECONDS } else { ASSUMED_SECONDS };
        let stages =
            submission.stages.iter().zip(&advice.stages).zip(sizes).map(|((request, advice), &size)| {
                StageWork {
                    tasks_left: request.tasks,
                    seconds: advice.task_seconds.unwrap_or(assumed),
                    size,
                    killed_at_mb: 0,
                }
            });
        Self { submitted: now, is_open_ended: advice.is_open_ended, stages: stages.collect() }
    }

    /// Earlier is sooner.
    pub fn turn(&self, cluster: Resources) -> Timestamp {
        let left = self
            .stages
            .iter()
            .map(|stage| f64::from(stage.tasks_left) * stage.seconds * stage.size.dominant_share(cluster));
        self.submitted.plus_seconds(PATIENCE * left.sum::<f64>())
    }

    pub fn task_finished(&mut self, stage: u32) {
        if let Some(stage) = self.stages.get_mut(stage as usize).filter(|_| !self.is_open_ended) {
            stage.tasks_left = stage.tasks_left.saturating_sub(1);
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
