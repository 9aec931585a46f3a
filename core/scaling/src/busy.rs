//! Counts running tasks over time, in constant room and in constant time for each task. It is a difference
//! array, whose buckets double in width whenever a task ends beyond the last.

use yarnwise_domain::Timestamp;

const BUCKETS: usize = 1024;
const PARTS_KEPT: usize = 100;

pub struct BusySlots {
    origin: Timestamp,
    width_ms: f64,
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    /// The tasks that started in it, less those that ended.
    net_starts: f64,
    /// The task-milliseconds that those starts and ends add to this bucket.
    own_ms: f64,
}

impl BusySlots {
    /// Whatever happens before `origin` counts as happening then.
    pub fn from(origin: Timestamp) -> Self {
        Self { origin, width_ms: 1.0, buckets: vec![Bucket::default(); BUCKETS] }
    }

    pub fn add(&mut self, start: Timestamp, finish: Timestamp) {
        let finish_ms = self.offset_ms(finish.max(start));
        while finish_ms >= self.width_ms * BUCKETS as f64 {
            self.double();
        }
        for (at_ms, sign) in [(self.offset_ms(start), 1.0), (finish_ms, -1.0)] {
            let index = (at_ms / self.width_ms) as usize;
            self.buckets[index].net_starts += sign;
            self.buckets[index].own_ms += sign * ((index + 1) as f64 * self.width_ms - at_ms);
        }
    }

    fn offset_ms(&self, time: Timestamp) -> f64 {
        (time.0 as f64 - self.origin.0 as f64).max(0.0)
    }

    fn double(&mut self) {
        let pairs = self.buckets.chunks(2).map(|pair| Bucket {
            net_starts: pair[0].net_starts + pair[1].net_starts,
            own_ms: pair[0].own_ms + pair[0].net_starts * self.width_ms + pair[1].own_ms,
        });
        self.buckets = pairs.collect();
        self.buckets.resize(BUCKETS, Bucket::default());
        self.width_ms *= 2.0;
    }

    /// Returns the mean number of running tasks in each of some equal parts of this span.
    pub fn means(&self, start: Timestamp, finish: Timestamp) -> Vec<f32> {
        let mut running = 0.0;
        let mut totals_ms = vec![0.0];
        for (index, bucket) in self.buckets.iter().enumerate() {
            totals_ms.push(totals_ms[index] + running * self.width_ms + bucket.own_ms);
            running += bucket.net_starts;
        }
        let total_at = |at_ms: f64| {
            let place = (at_ms / self.width_ms).clamp(0.0, BUCKETS as f64);
            let index = (place as usize).min(BUCKETS - 1);
            totals_ms[index] + (place - index as f64) * (totals_ms[index + 1] - totals_ms[index])
        };
        let start_ms = start.0 as f64 - self.origin.0 as f64;
        let part_ms = (finish.0 as f64 - start.0 as f64).max(1.0) / PARTS_KEPT as f64;
        let mean = |part: usize| {
            let from_ms = start_ms + part as f64 * part_ms;
            let slots = (total_at(from_ms + part_ms) - total_at(from_ms)) / part_ms;
            ((10.0 * slots).round().max(0.0) / 10.0) as f32
        };
        (0..PARTS_KEPT).map(mean).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_the_tasks_that_ran_in_it() {
        let mut busy = BusySlots::from(Timestamp(0));
        for [start, finish] in [[0, 500], [0, 500], [250, 1000], [900, 1000]] {
            busy.add(Timestamp(1000 * start), Timestamp(1000 * finish));
        }
        let means = busy.means(Timestamp(0), Timestamp(1_000_000));
        assert_eq!([10, 30, 60, 95].map(|part| means[part]), [2.0, 3.0, 1.0, 2.0]);
    }
}
