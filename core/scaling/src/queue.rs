//! Hands out a graph's tasks first in, first out, as Spark's own scheduler does by default.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::TaskGraph;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub stage: usize,
    pub milliseconds: i64,
}

/// Times are in milliseconds, on the caller's clock.
pub struct TaskQueue {
    stages: Vec<StageProgress>,
    /// These stages wait only for their delay to pass.
    due: BinaryHeap<Reverse<(i64, usize)>>,
    /// These stages have tasks to hand out.
    ready: BTreeSet<usize>,
    /// These tasks were lost, and run again before any other.
    retries: Vec<Task>,
    waiting_tasks: u64,
    stages_left: usize,
}

struct StageProgress {
    awaited: usize,
    unfinished: u64,
    /// The next task is in this batch, of which so many have been handed out.
    batch: usize,
    taken: u32,
}

pub(crate) fn milliseconds(seconds: f64) -> i64 {
    (1000.0 * seconds).round() as i64
}

impl TaskQueue {
    pub fn new(graph: &TaskGraph, start: i64) -> Self {
        let mut due = BinaryHeap::new();
        let mut stages = Vec::with_capacity(graph.stages.len());
        for (index, stage) in graph.stages.iter().enumerate() {
            if stage.after.is_empty() {
                due.push(Reverse((start + milliseconds(stage.delay_seconds), index)));
            }
            stages.push(StageProgress {
                awaited: stage.after.len(),
                unfinished: stage.times.tasks(),
                batch: 0,
                taken: 0,
            });
        }
        Self {
            stages_left: stages.len(),
            stages,
            due,
            ready: BTreeSet::new(),
            retries: Vec::new(),
            waiting_tasks: 0,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.stages_left == 0
    }

    pub fn waiting_tasks(&self) -> u64 {
        self.waiting_tasks
    }

    /// Returns the time at which the driver next submits a stage.
    pub fn next_start(&self) -> Option<i64> {
        self.due.peek().map(|&Reverse((time, _))| time)
    }

    /// Submits the stages that are due.
    pub fn advance(&mut self, graph: &TaskGraph, now: i64) {
        while let Some(&Reverse((time, stage))) = self.due.peek().filter(|due| due.0.0 <= now) {
            self.due.pop();
            match self.stages[stage].unfinished {
                0 => self.end_stage(graph, stage, time),
                tasks => {
                    self.waiting_tasks += tasks;
                    self.ready.insert(stage);
                }
            }
        }
    }

    pub fn take(&mut self, graph: &TaskGraph) -> Option<Task> {
        let task = self.retries.pop().or_else(|| self.take_fresh(graph))?;
        self.waiting_tasks -= 1;
        Some(task)
    }

    fn take_fresh(&mut self, graph: &TaskGraph) -> Option<Task> {
        let stage = *self.ready.first()?;
        let progress = &mut self.stages[stage];
        let batches = graph.stages[stage].times.batches();
        let batch = batches[progress.batch];
        progress.taken += 1;
        if progress.taken == batch.tasks {
            progress.taken = 0;
            progress.batch += 1;
        }
        if progress.batch == batches.len() {
            self.ready.remove(&stage);
        }
        Some(Task { stage, milliseconds: milliseconds(batch.seconds.into()) })
    }

    pub fn give_back(&mut self, task: Task) {
        self.retries.push(task);
        self.waiting_tasks += 1;
    }

    pub fn finish(&mut self, graph: &TaskGraph, stage: usize, now: i64) {
        self.stages[stage].unfinished -= 1;
        if self.stages[stage].unfinished == 0 {
            self.end_stage(graph, stage, now);
        }
    }

    fn end_stage(&mut self, graph: &TaskGraph, stage: usize, now: i64) {
        self.stages_left -= 1;
        for &follower in &graph.stages[stage].followers {
            self.stages[follower].awaited -= 1;
            if self.stages[follower].awaited == 0 {
                self.due.push(Reverse((now + milliseconds(graph.stages[follower].delay_seconds), follower)));
            }
        }
    }
}
