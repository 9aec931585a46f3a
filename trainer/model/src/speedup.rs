//! How much more executors speed a Spark job up, by Amdahl's law: on `k` of them it takes `work / k + serial` seconds.
//!
//! The serial time stands for all that width does not shorten: start-up, narrow stages, and tasks that slow each other.
//! So a run holds `work + k * serial` executor-seconds. A log says directly how many of those were busy. A
//! ResourceManager sees only the total, and there the serial time comes from how that total grows with width.

use yarnwise_domain::{Framework, Outcome, PoolUse, Submission};

/// Larger jobs have more serial time, though less for their size. It is a factor times this power of the work.
const SERIAL_POWER: f64 = 0.4;
/// The factor is one of these, found by least squares. A job of 1,000 executor-seconds has 16 s for each unit.
const FACTORS: [f32; 12] = [0.0, 0.15, 0.24, 0.38, 0.61, 1.0, 1.6, 2.5, 4.0, 6.4, 10.0, 16.0];
/// Without evidence, such a job is taken to have 10 s, which is about what an executor takes to start.
const USUAL_CHOICE: usize = 4;
/// Each squared step from the usual factor, or from the cluster's, counts as this much squared error.
const PULL_TO_USUAL: f32 = 0.005;
const PULL_TO_CLUSTER: f32 = 0.03;
/// A log's direct measure counts as so many comparisons of two runs.
const WEIGHT_OF_A_LOG: f32 = 5.0;
/// Each run multiplies the earlier errors by these.
const JOB_RETAINS: f32 = 0.9;
const CLUSTER_RETAINS: f32 = 0.998;
/// Means are over about so many runs.
const RUNS_IN_A_MEAN: f32 = 4.0;
/// On YARN, Spark waits up to 30 s for this share of a fixed number of executors before it runs a task.
const REGISTERED_SHARE: f64 = 0.8;

/// The forecast for one run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speedup {
    /// The executor-seconds that its tasks need, if it has run before.
    pub work_seconds: Option<f64>,
    /// It does not start on fewer executors than this.
    pub least_containers: u32,
    factor: f64,
}

impl Speedup {
    pub fn serial_seconds(&self, work_seconds: f64) -> f64 {
        self.factor * work_seconds.powf(SERIAL_POWER)
    }

    /// Returns the work that a run did in so many executor-seconds at this width.
    fn work_in(&self, container_seconds: f64, width: f64) -> f64 {
        let shrink = |work: f64, _| container_seconds / (1.0 + width * self.serial_seconds(work) / work);
        (0..8).fold(container_seconds, shrink)
    }
}

/// The decayed squared error that each of the factors has made.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct FactorErrors(pub [f32; FACTORS.len()]);

impl FactorErrors {
    fn best(&self, prior: usize, pull: f32) -> usize {
        let cost = |choice: usize| self.0[choice] + pull * (choice.abs_diff(prior) as f32).powi(2);
        (0..FACTORS.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(prior)
    }

    fn add(&mut self, run: &Self, retained: f32) {
        for (total, error) in self.0.iter_mut().zip(run.0) {
            *total = retained * *total + error;
        }
    }

    /// `error` is given the serial time over the work that each factor implies.
    fn of(work_seconds: f32, error: impl Fn(f32) -> f32) -> Self {
        Self(FACTORS.map(|factor| error(factor * work_seconds.powf(SERIAL_POWER as f32 - 1.0))))
    }

    pub fn learn_from_job(&mut self, run: &Self) {
        self.add(run, CLUSTER_RETAINS);
    }
}

/// A running mean that forgets.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct RecentMean {
    pub runs: f32,
    pub value: f32,
}

impl RecentMean {
    fn add(&mut self, value: f32) {
        self.runs = RUNS_IN_A_MEAN.min(self.runs + 1.0);
        self.value += (value - self.value) / self.runs;
    }

    fn get(self) -> Option<f32> {
        (self.runs > 0.0).then_some(self.value)
    }
}

/// What one recurring job's runs have shown.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SpeedupRecord {
    pub log_work: RecentMean,
    /// These two are over the runs that were held back. In other runs more input brings both more executors and
    /// more work, which would look like waste.
    pub log_held: RecentMean,
    pub width: RecentMean,
    pub errors: FactorErrors,
    pub least_containers: u32,
}

/// One successful run's executors.
pub(crate) struct ExecutorUse {
    held: PoolUse,
    busy_seconds: Option<f32>,
    /// Only the job's own settings say this, and a ResourceManager does not know them.
    least_containers: Option<u32>,
}

impl ExecutorUse {
    pub fn of(job: &Submission, outcome: &Outcome, stage: usize) -> Option<Self> {
        let (request, result) = (&job.stages[stage], &outcome.stages[stage]);
        let executors = f64::from(request.tasks);
        let logged = || {
            let total = executors * result.task_seconds?;
            let seconds = outcome.finish_time?.seconds_since(outcome.start_time.unwrap_or(job.submit_time));
            let width = (total / seconds.max(1.0)).max(1.0);
            Some(PoolUse { container_seconds: total as f32, width: width as f32, was_held_back: false })
        };
        let held = result.pool.or_else(logged).filter(|held| held.container_seconds >= 1.0)?;
        let busy_seconds = result.busy_seconds.map(|each| (executors * each) as f32);
        let fixed = if request.containers.is_dynamic { 0.0 } else { REGISTERED_SHARE * executors };
        (job.framework == Framework::Spark && !job.is_whole_application()).then_some(Self {
            held,
            busy_seconds: busy_seconds.map(|busy| busy.clamp(1.0, held.container_seconds)),
            least_containers: request.containers.heap_mb.map(|_| fixed.ceil() as u32),
        })
    }
}

impl SpeedupRecord {
    pub fn forecast(&self, cluster: &FactorErrors) -> Speedup {
        let choice = self.errors.best(cluster.best(USUAL_CHOICE, PULL_TO_USUAL), PULL_TO_CLUSTER);
        Speedup {
            work_seconds: self.log_work.get().map(|log| f64::from(log).exp()),
            least_containers: self.least_containers,
            factor: FACTORS[choice].into(),
        }
    }

    /// Returns the errors that the run has shown, if it is evidence of the serial time.
    pub fn learn(&mut self, run: &ExecutorUse, cluster: &FactorErrors) -> Option<FactorErrors> {
        let PoolUse { container_seconds, width, was_held_back } = run.held;
        let inferred = || self.forecast(cluster).work_in(container_seconds.into(), width.into()) as f32;
        self.log_work.add(run.busy_seconds.unwrap_or_else(inferred).max(1.0).ln());
        self.least_containers = run.least_containers.unwrap_or(self.least_containers);
        let errors = match run.busy_seconds {
            Some(busy) => Some(FactorErrors::of(busy, |serial_share| {
                WEIGHT_OF_A_LOG * ((container_seconds / busy).ln() - (width * serial_share).ln_1p()).powi(2)
            })),
            None if was_held_back => self.compare(container_seconds.ln(), width),
            None => None,
        }?;
        self.errors.add(&errors, JOB_RETAINS);
        Some(errors)
    }

    /// Scores each factor by how well it carries the earlier runs' executor-seconds over to this width.
    fn compare(&mut self, log_held: f32, width: f32) -> Option<FactorErrors> {
        let errors = self.log_held.get().map(|earlier| {
            FactorErrors::of(self.log_work.value.exp(), |serial_share| {
                let growth = (width * serial_share).ln_1p() - (self.width.value * serial_share).ln_1p();
                (log_held - earlier - growth).powi(2)
            })
        });
        self.log_held.add(log_held);
        self.width.add(width);
        errors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the work and the serial time that are learned from runs of these widths and executor-seconds.
    fn learned(
        runs: impl Iterator<Item = (f32, f32)>,
        was_held_back: bool,
        busy_seconds: Option<f32>,
    ) -> (f64, f64) {
        let (mut record, mut cluster) = (SpeedupRecord::default(), FactorErrors::default());
        for (width, container_seconds) in runs {
            let held = PoolUse { container_seconds, width, was_held_back };
            if let Some(errors) =
                record.learn(&ExecutorUse { held, busy_seconds, least_containers: None }, &cluster)
            {
                cluster.learn_from_job(&errors);
            }
        }
        let speedup = record.forecast(&cluster);
        let work = speedup.work_seconds.unwrap();
        (work, speedup.serial_seconds(work))
    }

    fn widths() -> impl Iterator<Item = f32> {
        [4.0, 40.0, 10.0, 25.0].into_iter().cycle().take(24)
    }

    #[test]
    fn runs_at_several_widths_show_the_work_and_the_serial_time() {
        for serial in [0.0, 15.0, 60.0] {
            let (work, found) = learned(widths().map(|width| (width, 1000.0 + width * serial)), true, None);
            assert!((work / 1000.0 - 1.0).abs() < 0.15, "{work} at {serial}");
            assert!(
                (found - f64::from(serial)).abs() <= 3.0 + 0.3 * f64::from(serial),
                "{found} for {serial}"
            );
        }
    }

    #[test]
    fn one_log_shows_them() {
        let (work, serial) = learned([(20.0, 1000.0 + 20.0 * 60.0)].into_iter(), false, Some(1000.0));
        assert!((work - 1000.0).abs() < 1.0 && (45.0..80.0).contains(&serial), "{work}, {serial}");
    }

    #[test]
    fn a_job_that_widens_with_its_input_is_not_taken_to_scale_badly() {
        let (work, serial) = learned(widths().map(|width| (width, 100.0 * width)), false, None);
        assert!(serial < 0.02 * work, "{serial} of {work}");
    }
}
