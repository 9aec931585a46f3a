//! A job's run time and cost against its number of containers, from a replay of its logged tasks.

use yarnwise_domain::{Attempt, Job, MB_SECONDS_PER_GB_HOUR, Timestamp};
use yarnwise_scaling::{TaskGraph, trace_of};

/// The usual curve has a point at each of these multiples of the run's own number.
const MULTIPLES: [f64; 7] = [0.125, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScalingPoint {
    pub executors: u32,
    /// The time from the job's start to its end, without any wait in its queue.
    pub seconds: f64,
    pub vcore_hours: f64,
    pub gb_hours: f64,
}

pub(crate) struct Scaling<'a> {
    job: &'a Job,
    pub graph: TaskGraph,
    /// The most containers that the run had at once.
    pub held: u32,
    /// The replay's time with that many. Comparing replays with each other cancels most of their error.
    pub held_seconds: f64,
    /// Each entry is a number of containers, and a time for which the run had that many.
    levels: Vec<(u32, f64)>,
}

impl<'a> Scaling<'a> {
    pub fn of(job: &'a Job) -> Option<Self> {
        let graph = TaskGraph::of(job, &*trace_of(job)?).filter(|graph| graph.tasks() > 0)?;
        let held = job.most_containers().max(1);
        Some(Self { job, held, held_seconds: graph.seconds_on(held), graph, levels: levels(&job.attempts) })
    }

    pub fn point(&self, executors: u32) -> ScalingPoint {
        let seconds = self.graph.seconds_on(executors);
        let size = self.job.submission.stages[0].containers.size();
        let memory_mb = self.job.outcome.stages[0].advised_mb.map_or(size.memory_mb(), u64::from);
        let container_seconds = self.container_seconds(executors, seconds);
        ScalingPoint {
            executors,
            seconds: seconds + self.ramp_seconds(),
            vcore_hours: container_seconds * size.vcores() as f64 / 3600.0,
            gb_hours: container_seconds * memory_mb as f64 / MB_SECONDS_PER_GB_HOUR,
        }
    }

    /// Under dynamic allocation, tasks wait while executors start, and a replay has them all from the first.
    /// What the run took beyond its own replay is put down to that.
    fn ramp_seconds(&self) -> f64 {
        let outcome = &self.job.outcome;
        let is_dynamic = self.job.has_executors() && self.job.submission.stages[0].containers.is_dynamic;
        let Some((finish, start)) = outcome.finish_time.zip(outcome.start_time).filter(|_| is_dynamic) else {
            return 0.0;
        };
        (finish.seconds_since(start) - self.graph.queued_seconds - self.held_seconds).max(0.0)
    }

    /// Returns the numbers of executors that are worth a point on the curve.
    pub fn usual_counts(&self) -> Vec<u32> {
        let useful = self.job.outcome.stages[0].useful_executors;
        let multiples = MULTIPLES.map(|multiple| (multiple * f64::from(self.held)).ceil() as u32);
        let mut counts: Vec<u32> = multiples.into_iter().chain(useful).collect();
        // Where far more would help, the curve doubles its way there.
        let doublings = (2..32).map(|power| self.held.saturating_mul(1 << power));
        counts.extend(doublings.take_while(|&count| Some(count) < useful));
        counts.sort_unstable();
        counts.dedup();
        counts
    }

    pub fn logged_container_seconds(&self) -> f64 {
        self.capped_container_seconds(u32::MAX)
    }

    pub fn saved_container_seconds(&self, executors: u32) -> f64 {
        let seconds = self.graph.seconds_on(executors);
        (self.logged_container_seconds() - self.container_seconds(executors, seconds)).max(0.0)
    }

    fn capped_container_seconds(&self, most: u32) -> f64 {
        self.levels.iter().map(|&(count, seconds)| f64::from(count.min(most)) * seconds).sum()
    }

    /// Fixed executors are all held throughout. Others are held as in the log, up to the new number.
    fn container_seconds(&self, executors: u32, seconds: f64) -> f64 {
        let life = |seconds: f64| (seconds - self.graph.first_container_seconds).max(1e-3);
        let stretch = life(seconds) / life(self.held_seconds);
        if !self.job.has_executors() {
            self.logged_container_seconds()
        } else if !self.job.submission.stages[0].containers.is_dynamic {
            self.logged_container_seconds() * f64::from(executors) / f64::from(self.held) * stretch
        } else {
            self.capped_container_seconds(executors) * stretch.max(1.0)
        }
    }
}

fn levels(attempts: &[Attempt]) -> Vec<(u32, f64)> {
    let lives = attempts.iter().filter_map(|attempt| attempt.start_time.zip(attempt.finish_time));
    let mut changes: Vec<(Timestamp, i64)> =
        lives.flat_map(|(start, finish)| [(start, 1), (finish, -1)]).collect();
    changes.sort_unstable();
    let mut held = 0;
    let mut levels = Vec::new();
    for pair in changes.windows(2) {
        held += pair[0].1;
        levels.push((held.max(0) as u32, pair[1].0.seconds_since(pair[0].0)));
    }
    levels
}
