//! The times of a stage's tasks, in order of launch and in bounded room. Neighbours are averaged into
//! batches, while the longest tasks, which decide when a stage ends, keep their own times.

use std::fmt;
use std::str::FromStr;

/// This share of the batches is kept for the longest tasks.
const LONGEST_ONE_IN: usize = 8;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskTimes(Vec<TaskBatch>);

/// Tasks that were launched one after another, and their mean time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TaskBatch {
    pub seconds: f32,
    pub tasks: u32,
}

impl FromIterator<TaskBatch> for TaskTimes {
    fn from_iter<I: IntoIterator<Item = TaskBatch>>(batches: I) -> Self {
        Self(batches.into_iter().filter(|batch| batch.tasks > 0).collect())
    }
}

impl TaskTimes {
    pub fn batches(&self) -> &[TaskBatch] {
        &self.0
    }

    pub fn tasks(&self) -> u64 {
        self.0.iter().map(|batch| u64::from(batch.tasks)).sum()
    }

    pub fn total_seconds(&self) -> f64 {
        self.0.iter().map(|batch| f64::from(batch.seconds) * f64::from(batch.tasks)).sum()
    }

    pub fn longest_seconds(&self) -> f64 {
        self.0.iter().map(|batch| f64::from(batch.seconds)).fold(0.0, f64::max)
    }

    /// Of two middle tasks, this gives the shorter.
    pub fn median_seconds(&self) -> f64 {
        let mut batches = self.0.clone();
        batches.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let half = self.tasks().div_ceil(2);
        let mut passed = 0;
        for batch in batches {
            passed += u64::from(batch.tasks);
            if passed >= half {
                return batch.seconds.into();
            }
        }
        0.0
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let changed =
            |batch: &TaskBatch| TaskBatch { seconds: change(batch.seconds.into()) as f32, ..*batch };
        self.0.iter().map(changed).collect()
    }

    /// Merges batches until there are at most so many, or 4. The number of tasks, their total time and the
    /// longest times stay.
    pub fn shrink_to(&mut self, most_batches: usize) {
        let most_batches = most_batches.max(4);
        if self.0.len() <= most_batches {
            return;
        }
        let longest = (most_batches / LONGEST_ONE_IN).max(1);
        let mut by_time: Vec<usize> = (0..self.0.len()).collect();
        by_time.select_nth_unstable_by(longest, |&a, &b| self.0[b].seconds.total_cmp(&self.0[a].seconds));
        let mut is_longest = vec![false; self.0.len()];
        for &index in &by_time[..longest] {
            is_longest[index] = true;
        }
        // Each of the longest takes a batch, and may split another in two.
        let width = self.0.len().div_ceil(most_batches - 2 * longest);
        let mut merged = Vec::new();
        for (chunk, flags) in self.0.chunks(width).zip(is_longest.chunks(width)) {
            let mut from = 0;
            for at in (0..chunk.len()).filter(|&at| flags[at]) {
                merged.extend([mean(&chunk[from..at]), chunk[at]]);
                from = at + 1;
            }
            merged.push(mean(&chunk[from..]));
        }
        *self = merged.into_iter().collect();
    }
}

fn mean(batches: &[TaskBatch]) -> TaskBatch {
    let tasks = batches.iter().map(|batch| batch.tasks).fold(0, u32::saturating_add);
    let total: f64 = batches.iter().map(|batch| f64::from(batch.seconds) * f64::from(batch.tasks)).sum();
    let milliseconds = (1000.0 * total / f64::from(tasks.max(1))).round();
    TaskBatch { seconds: (milliseconds / 1000.0) as f32, tasks }
}

/// Writes such as `2.5 1.25x40`: one task of 2.5 s, and then forty of 1.25 s.
impl fmt::Display for TaskTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, batch) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { " " }, batch.seconds)?;
            if batch.tasks > 1 {
                write!(f, "x{}", batch.tasks)?;
            }
        }
        Ok(())
    }
}

impl FromStr for TaskTimes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let batch = |word: &str| {
            let (seconds, tasks) = word.split_once('x').unwrap_or((word, "1"));
            Some(TaskBatch { seconds: seconds.parse().ok()?, tasks: tasks.parse().ok()? })
        };
        text.split_whitespace().map(batch).collect::<Option<_>>().ok_or("is not a list of task times")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_keeps_the_count_the_total_and_the_place_of_the_longest_task() {
        for (count, most) in [(1000, 256), (100_000, 64), (9, 4), (5, 0)] {
            let seconds = |task| if task == count - 2 { 900.0 } else { (task % 7) as f32 };
            let whole: TaskTimes =
                (0..count).map(|task| TaskBatch { seconds: seconds(task), tasks: 1 }).collect();
            let mut times = whole.clone();
            times.shrink_to(most);
            assert!(times.batches().len() <= most.max(4));
            assert_eq!((times.tasks(), times.longest_seconds()), (count, 900.0));
            assert!((times.total_seconds() / whole.total_seconds() - 1.0).abs() < 1e-3);
            assert_eq!(times.batches()[times.batches().len() - 2].seconds, 900.0);
            assert_eq!(times.to_string().parse(), Ok(times));
        }
    }
}
