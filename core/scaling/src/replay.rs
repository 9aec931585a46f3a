//! List scheduling: each task takes the first slot that comes free, and lasts as long as it did in the log.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::queue::milliseconds;
use crate::{TaskGraph, TaskQueue};

/// Containers are not worth having if all further ones together would save less than this share of the time.
pub const NEGLIGIBLE_GAIN: f64 = 0.05;

impl TaskGraph {
    /// Returns the time from the job's start to its end, with so many containers throughout.
    pub fn seconds_on(&self, containers: u32) -> f64 {
        let slots = (containers.max(1) as usize).saturating_mul(self.slots as usize);
        let mut queue = TaskQueue::new(self, 0);
        let mut running = BinaryHeap::new();
        let mut now = milliseconds(self.first_container_seconds);
        loop {
            queue.advance(self, now);
            while running.len() < slots
                && let Some(task) = queue.take(self)
            {
                running.push(Reverse((now + task.milliseconds, task.stage)));
            }
            let next_end = running.peek().map(|&Reverse((time, _))| time);
            let Some(next) = next_end.into_iter().chain(queue.next_start()).min() else { break };
            now = next;
            if next_end == Some(now)
                && let Some(Reverse((_, stage))) = running.pop()
            {
                queue.finish(self, stage, now);
            }
        }
        now as f64 / 1000.0 + self.closing_seconds
    }

    /// Returns the time with a slot for every task, which is the critical path with the driver's own time.
    pub fn shortest_seconds(&self) -> f64 {
        let mut ends: Vec<f64> = Vec::with_capacity(self.stages.len());
        for stage in &self.stages {
            let released = stage.after.iter().map(|&other| ends[other]).fold(0.0, f64::max);
            let start = (released + stage.delay_seconds).max(self.first_container_seconds);
            ends.push(start + stage.times.longest_seconds());
        }
        ends.into_iter().fold(0.0, f64::max) + self.closing_seconds
    }

    /// Returns the time of the longest task of each stage, along the graph's longest path.
    pub fn critical_path_seconds(&self) -> f64 {
        let mut ends: Vec<f64> = Vec::with_capacity(self.stages.len());
        for stage in &self.stages {
            let start = stage.after.iter().map(|&other| ends[other]).fold(0.0, f64::max);
            ends.push(start + stage.times.longest_seconds());
        }
        ends.into_iter().fold(0.0, f64::max)
    }

    /// Returns the fewest containers beyond which more would gain little, by doubling and then bisection.
    pub fn useful_containers(&self) -> u32 {
        let enough_seconds = self.shortest_seconds() / (1.0 - NEGLIGIBLE_GAIN);
        let most = u32::try_from(self.tasks().div_ceil(self.slots.into())).unwrap_or(u32::MAX).max(1);
        let is_enough = |containers: u32| containers >= most || self.seconds_on(containers) <= enough_seconds;
        // Fewer containers than this could not do the work in that time, however it were packed.
        let work_seconds: f64 = self.stages.iter().map(|stage| stage.times.total_seconds()).sum();
        let least = (work_seconds / enough_seconds / f64::from(self.slots)) as u32;
        let mut too_few = least.clamp(1, most) - 1;
        let mut enough = too_few + 1;
        while !is_enough(enough) {
            too_few = enough;
            enough = enough.saturating_mul(2).min(most);
        }
        while enough - too_few > 1 {
            let middle = too_few + (enough - too_few) / 2;
            if is_enough(middle) {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        enough
    }
}

#[cfg(test)]
mod tests {
    use yarnwise_domain::{ExecutedStage, Framework, Job, StageRequest, Timestamp, Trace};

    use super::*;

    fn graph(framework: Framework, stages: &[(&[u32], [i64; 2], &str)]) -> TaskGraph {
        let stages = stages.iter().map(|&(parents, [start, finish], times)| ExecutedStage {
            parents: parents.to_vec(),
            start_time: Timestamp(1000 * start),
            first_task_time: Timestamp(1000 * start),
            finish_time: Timestamp(1000 * finish),
            times: times.parse().unwrap(),
            ..ExecutedStage::default()
        });
        let trace = Trace { stages: stages.collect(), slots: Some(2), ..Trace::default() };
        let mut job = Job::default();
        job.submission.framework = framework;
        job.submission.stages = vec![StageRequest::named("executor", 1)];
        job.outcome.finish_time = trace.stages.iter().map(|stage| stage.finish_time + 1000).max();
        TaskGraph::of(&job, &trace).unwrap()
    }

    #[test]
    fn tasks_run_in_waves_between_the_drivers_own_times() {
        let graph = graph(Framework::Spark, &[(&[], [5, 45], "10x8"), (&[0], [47, 50], "3")]);
        assert_eq!(
            [1, 2, 3, 4, 99].map(|executors| graph.seconds_on(executors)),
            [51.0, 31.0, 31.0, 21.0, 21.0]
        );
        assert_eq!((graph.shortest_seconds(), graph.useful_containers()), (21.0, 4));
    }

    #[test]
    fn a_driver_runs_its_jobs_in_turn_unless_the_log_shows_them_side_by_side() {
        let in_turn = [(&[][..], [0, 10], "10"), (&[], [10, 20], "10")];
        assert_eq!(graph(Framework::Spark, &in_turn).stages[1].after, [0]);
        let together =
            [(&[][..], [0, 10], "10"), (&[], [0, 12], "12"), (&[], [13, 14], "1"), (&[2], [14, 15], "1")];
        let after: Vec<_> =
            graph(Framework::Spark, &together).stages.into_iter().map(|stage| stage.after).collect();
        assert_eq!(after, [vec![], vec![], vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_long_wait_for_the_first_executor_is_not_replayed() {
        let graph = graph(Framework::Spark, &[(&[], [630, 640], "10")]);
        assert_eq!((graph.queued_seconds, graph.seconds_on(1)), (600.0, 41.0));
    }
}
