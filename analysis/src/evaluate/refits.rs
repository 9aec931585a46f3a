//! Refits the model as history grows. No fit depends on the advice given, so the fits run ahead on a thread of
//! their own, and evaluations at several risks share them.

use std::sync::mpsc::Sender;

use yarnwise_domain::Job;
use yarnwise_features::{Moment, chronology};
use yarnwise_model::{JobTypes, Model};
use yarnwise_trainer::{Examples, MIN_EXAMPLES, TrainError};

use super::EvaluateOptions;

/// The model is refitted whenever history has grown by a fifth, by half once it has this many jobs, and when it has
/// doubled once it has ten times as many.
const LONG_HISTORY: usize = 10_000;

/// Says at which submissions a new model takes over.
pub(super) struct RefitSchedule {
    finished: usize,
    next: usize,
}

impl Default for RefitSchedule {
    fn default() -> Self {
        Self { finished: 0, next: MIN_EXAMPLES }
    }
}

impl RefitSchedule {
    /// It must be given every moment, in order.
    pub fn is_due_before(&mut self, moment: Moment) -> bool {
        let is_due = matches!(moment, Moment::Submitted(_)) && self.finished >= self.next;
        if is_due {
            let parts = match self.finished / LONG_HISTORY {
                0 => 5,
                1..10 => 2,
                _ => 1,
            };
            self.next = self.finished + self.finished / parts;
        }
        self.finished += usize::from(matches!(moment, Moment::Finished(_)));
        is_due
    }
}

pub(super) fn fit_in_turn(
    jobs: &[Job],
    options: EvaluateOptions,
    listeners: Vec<Sender<Model>>,
) -> Result<(), TrainError> {
    let mut examples = Examples::new(options.seed, Examples::STAGE_ROWS, options.zone);
    let mut schedule = RefitSchedule::default();
    let mut types = JobTypes::default();
    for moment in chronology(jobs) {
        if schedule.is_due_before(moment) {
            let model = examples.fit(&types)?;
            for listener in &listeners {
                drop(listener.send(model.clone()));
            }
            types = model.types;
        }
        examples.add(jobs, moment);
    }
    Ok(())
}
