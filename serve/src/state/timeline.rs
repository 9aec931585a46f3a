//! A job's latest runs, and savings day by day, which the status page shows.

use yarnwise_cache::vector_bytes;
use yarnwise_domain::{Outcome, Status, Submission, Timestamp, job_serial};

const RUNS_KEPT: usize = 20;
/// Only days on which something ran count towards this.
const DAYS_KEPT: usize = 60;
/// Ids and stage names are cut to this length, so that a few long ones cannot crowd other jobs out.
const TEXT_BYTES: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Timeline {
    /// Both lists go from the earliest to the latest.
    pub runs: Vec<RunSummary>,
    pub days: Vec<DaySaving>,
}

/// One run, with the figures of its main stage: one that was killed for memory, or else the one that held the most.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RunSummary {
    pub job_id: String,
    pub submit_time: Timestamp,
    pub status: Status,
    pub stage: String,
    pub requested_mb: Option<u32>,
    pub advised_mb: Option<u32>,
    /// It ran in the advised size, and not in its request.
    pub is_live: bool,
    pub peak_mb: Option<u32>,
    pub killed_at_mb: Option<u32>,
}

/// One day in UTC. Memory is in MiB-seconds, in shadow mode (index 0) and live (index 1).
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct DaySaving {
    /// The number of days since 1970.
    pub day: i64,
    pub saved: [f64; 2],
}

impl RunSummary {
    /// `advised_mb` gives the size that was advised for a stage.
    pub(super) fn finished(
        job: &Submission,
        outcome: &Outcome,
        advised_mb: impl Fn(usize) -> Option<u32>,
    ) -> Self {
        let importance = |&stage: &usize| {
            let request = &job.stages[stage];
            let seconds = f64::from(request.tasks) * outcome.stages[stage].task_seconds.unwrap_or(0.0);
            let held = seconds * f64::from(request.containers.memory_mb.unwrap_or(0));
            (
                outcome.killed_at_mb(job, stage).is_some(),
                held as u64,
                outcome.stages[stage].peak_memory_mb.is_some(),
            )
        };
        let stage = (0..job.stages.len()).rev().max_by_key(importance).unwrap_or(0);
        if outcome.killed_at_mb(job, stage).is_none()
            && let Some((driver, memory_mb, _)) = outcome.driver_kill(job)
        {
            return Self { status: outcome.status, ..Self::unfinished(&driver, 0, Some(memory_mb)) };
        }
        let result = &outcome.stages[stage];
        Self {
            status: outcome.status,
            advised_mb: advised_mb(stage),
            is_live: result.advised_mb.is_some(),
            peak_mb: result.peak_memory_mb.map(|peak| peak.round() as u32),
            ..Self::unfinished(job, stage, outcome.killed_at_mb(job, stage))
        }
    }

    pub(super) fn unfinished(job: &Submission, stage: usize, killed_at_mb: Option<u32>) -> Self {
        let short = |text: &str| text[..text.floor_char_boundary(TEXT_BYTES)].to_owned();
        let request = job.stages.get(stage);
        Self {
            job_id: short(&job.job_id),
            submit_time: job.submit_time,
            status: Status::Incomplete,
            stage: short(request.map_or("", |request| &request.name)),
            requested_mb: request.and_then(|request| request.containers.memory_mb),
            advised_mb: None,
            is_live: false,
            peak_mb: None,
            killed_at_mb,
        }
    }

    /// The ResourceManager and the job's own log spell its id differently, and differ a little on its time.
    fn is_same_run(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|run| job_serial(&run.job_id));
        let is_yarn_id = own != self.job_id;
        own == theirs && (is_yarn_id || self.submit_time == other.submit_time)
    }
}

impl Timeline {
    /// A further report of a known run replaces the first, unless it tells less.
    pub(super) fn add_run(&mut self, mut run: RunSummary) {
        if let Some(at) = self.runs.iter().position(|known| known.is_same_run(&run)) {
            let detail = |run: &RunSummary| (run.status != Status::Incomplete, run.peak_mb.is_some());
            let known = self.runs.remove(at);
            let killed_at_mb = run.killed_at_mb.or(known.killed_at_mb);
            run = RunSummary { killed_at_mb, ..if detail(&run) >= detail(&known) { run } else { known } };
        }
        let at = self.runs.partition_point(|known| known.submit_time <= run.submit_time);
        self.runs.insert(at, run);
        if self.runs.len() > RUNS_KEPT {
            self.runs.remove(0);
        }
    }

    pub(super) fn add_saving(&mut self, time: Timestamp, saved: [f64; 2]) {
        let day = time.0.div_euclid(Timestamp::DAY_MILLIS);
        let at = self.days.partition_point(|known| known.day < day);
        if self.days.get(at).is_none_or(|known| known.day != day) {
            self.days.insert(at, DaySaving { day, saved: [0.0; 2] });
        }
        for (total, more) in self.days[at].saved.iter_mut().zip(saved) {
            *total += more;
        }
        if self.days.len() > DAYS_KEPT {
            self.days.remove(0);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let text: usize = self.runs.iter().map(|run| run.job_id.len() + run.stage.len()).sum();
        text + vector_bytes(&self.runs) + vector_bytes(&self.days)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(job_id: &str, millis: i64) -> RunSummary {
        let job =
            Submission { job_id: job_id.into(), submit_time: Timestamp(millis), ..Submission::default() };
        RunSummary::unfinished(&job, 0, None)
    }

    #[test]
    fn two_reports_of_a_run_make_one_row_that_keeps_its_peak_and_its_kill() {
        let mut timeline = Timeline::default();
        timeline.add_run(RunSummary { killed_at_mb: Some(2048), ..run("application_17_0001", 5) });
        timeline.add_run(RunSummary {
            status: Status::Succeeded,
            peak_mb: Some(900),
            ..run("job_17_0001", 7)
        });
        timeline.add_run(RunSummary { status: Status::Succeeded, ..run("application_17_0001", 5) });
        let rows: Vec<_> = timeline.runs.iter().map(|run| (run.peak_mb, run.killed_at_mb)).collect();
        assert_eq!(rows, [(Some(900), Some(2048))]);
    }

    #[test]
    fn the_latest_runs_and_days_stay_in_whatever_order_they_are_reported() {
        let mut timeline = Timeline::default();
        for day in (0..100).rev().chain(0..100) {
            timeline.add_run(run("nightly", day * Timestamp::DAY_MILLIS));
            timeline.add_saving(Timestamp(day * Timestamp::DAY_MILLIS), [1.0, 0.0]);
        }
        assert!(timeline.runs.iter().map(|run| run.submit_time.0 / Timestamp::DAY_MILLIS).eq(80..100));
        assert!(timeline.days.iter().copied().eq((40..100).map(|day| DaySaving { day, saved: [2.0, 0.0] })));
    }
}
