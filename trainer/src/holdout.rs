//! Training with walk-forward validation: history is replayed in order, and trees are scored and
//! calibrated only on jobs later than those that they were fitted on.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use yarnwise_domain::{Job, Mean, Status, Zone};
use yarnwise_features::{Moment, Target, chronology};
use yarnwise_model::{Accuracy, Model, ModelFile, OnlineStats, Summary, TargetAccuracy};

use crate::{Examples, TrainError};

/// Trees are fitted after each of these shares of the history. The first trees build up a record of
/// errors, and the second are scored on the rest.
const FIT_AFTER_SHARES: [f64; 2] = [0.4, 0.8];

#[derive(Debug, Clone, Copy)]
pub struct TrainOptions<'a> {
    pub seed: u64,
    /// The model that this one will replace. Its names for job types are kept.
    pub earlier: Option<&'a Model>,
    /// The most rows that a regressor is fitted on.
    pub stage_rows: usize,
    /// The site's time zone, which the model remembers. The default is the earlier model's, or else UTC.
    pub zone: Option<&'a Zone>,
}

impl TrainOptions<'_> {
    pub fn with_seed(seed: u64) -> Self {
        Self { seed, earlier: None, stage_rows: Examples::STAGE_ROWS, zone: None }
    }
}

pub fn train(jobs: &[Job], options: TrainOptions) -> Result<ModelFile, TrainError> {
    let finished = || jobs.iter().filter(|job| job.is_complete());
    let times = || finished().map(|job| job.submission.submit_time);
    let (first_submission, last_submission) =
        times().min().zip(times().max()).ok_or(TrainError::NoHistory)?;
    let fits = FIT_AFTER_SHARES.map(|share| (share * jobs.len() as f64).ceil() as usize);
    let options = TrainOptions { zone: options.zone.or_else(|| options.earlier?.zone.as_ref()), ..options };
    let zone = &options.zone.cloned().unwrap_or_default();
    let (fitted, models) = mpsc::channel();
    let (fitting, (mut online_stats, accuracy)) = thread::scope(|scope| {
        let replay = scope.spawn(move || replay_and_score(jobs, zone, fits, models));
        let fitting = fit_in_turn(jobs, fits, options, fitted);
        (fitting, replay.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    let (model, measured_stages) = fitting?;
    online_stats.mark_training(finished(), options.seed);
    let summary = Summary {
        jobs: finished().count(),
        stages: finished().map(|job| job.submission.stages.len()).sum(),
        first_submission,
        last_submission,
        seed: options.seed,
        measured_stages,
        accuracy,
    };
    Ok(ModelFile { summary, model, online_stats })
}

/// Sends a model after each number of submissions in `fits`, and returns the one fitted on all.
fn fit_in_turn(
    jobs: &[Job],
    fits: [usize; 2],
    options: TrainOptions,
    fitted: Sender<Model>,
) -> Result<(Model, [usize; 3]), TrainError> {
    let earlier_types = options.earlier.map(|model| model.types.clone()).unwrap_or_default();
    let mut examples = Examples::new(options.seed, options.stage_rows, options.zone);
    let mut submitted = 0;
    for moment in chronology(jobs) {
        if let Moment::Submitted(_) = moment {
            if fits.contains(&submitted) {
                drop(fitted.send(examples.fit(&earlier_types)?));
            }
            submitted += 1;
        }
        examples.add(jobs, moment);
    }
    Ok((examples.fit(&earlier_types)?, examples.measured_stages()))
}

fn replay_and_score(
    jobs: &[Job],
    zone: &Zone,
    fits: [usize; 2],
    models: Receiver<Model>,
) -> (OnlineStats, Accuracy) {
    let mut online_stats = OnlineStats::default();
    let mut model = Model::default();
    let mut scores = Scores::default();
    let mut submitted = 0;
    for moment in chronology(jobs) {
        match moment {
            Moment::Submitted(index) => {
                if fits.contains(&submitted) {
                    // If fitting has failed, so has training.
                    let Ok(next) = models.recv() else { break };
                    model = next;
                }
                if submitted >= fits[1] {
                    scores.add(&model, &online_stats, zone, &jobs[index]);
                }
                submitted += 1;
            }
            Moment::Finished(index) => {
                let job = online_stats.identify(&jobs[index].submission, zone);
                let job_type = online_stats.job_type(&model, &job);
                let base_predictions = online_stats.base_predictions(&model, &job, &job_type.name);
                online_stats.record(&job, &base_predictions, &jobs[index].outcome);
            }
        }
    }
    (online_stats, scores.into_accuracy())
}

#[derive(Default)]
struct Scores {
    jobs: usize,
    job_type: Mean,
    classifier: Mean,
    commonest_type: Mean,
    errors: [Mean; 3],
    request_errors: [Mean; 3],
}

impl Scores {
    fn add(
        &mut self,
        model: &Model,
        online_stats: &OnlineStats,
        zone: &Zone,
        Job { submission, outcome, .. }: &Job,
    ) {
        if outcome.status != Status::Succeeded {
            return;
        }
        self.jobs += 1;
        let job = online_stats.identify(submission, zone);
        let guess = online_stats.job_type(model, &job);
        if let Some(actual) = model.types.of_finished(submission, outcome) {
            let hit = |name: &str| f64::from(name == actual);
            self.job_type.add(hit(&guess.name));
            self.classifier.add(model.classifier.as_ref().map(|_| hit(&model.classify(&job).name)));
            self.commonest_type.add(model.types.types.first().map(|commonest| hit(&commonest.name)));
        }
        for (stage, result) in outcome.stages.iter().enumerate() {
            let base_prediction = online_stats.base_prediction(model, &job, &guess.name, stage);
            for target in Target::ALL {
                let Some(actual) = job.observed(target, result) else { continue };
                let forecast = online_stats.forecast(&job, &base_prediction, target);
                let error = |predicted: f64| (predicted / f64::from(actual)).ln().abs();
                let requested = target.requested(&submission.stages[stage]).map(f64::from);
                let predicted = forecast.map(|forecast| forecast.median()).or(requested);
                self.errors[target as usize].add(predicted.map(error));
                self.request_errors[target as usize].add(requested.map(error));
            }
        }
    }

    fn into_accuracy(self) -> Accuracy {
        Accuracy {
            jobs: self.jobs,
            job_type: self.job_type.value(),
            classifier: self.classifier.value(),
            commonest_type: self.commonest_type.value(),
            targets: std::array::from_fn(|target| TargetAccuracy {
                stages: self.errors[target].count(),
                error: self.errors[target].value(),
                request_error: self.request_errors[target].value(),
            }),
        }
    }
}
