//! Adds steps to advice that trace each regressor's prediction to the features that moved it most.

use yarnwise_features::{NormalisedJob, Target};

use super::Learner;
use super::steps::StepRecorder;
use crate::{Reason, StageAdvice};

const NAMED_FEATURES: usize = 6;
/// These are in the order of `Target::ALL`.
const QUANTITIES: [&str; 3] = ["trees_peak_mb", "trees_cores", "trees_task_seconds"];

impl Learner {
    pub(super) fn explain_trees(&self, job: &NormalisedJob, stages: &mut [StageAdvice]) {
        for (stage, advice) in stages.iter_mut().enumerate() {
            for (target, quantity) in Target::ALL.into_iter().zip(QUANTITIES) {
                let attribution = self.learned.online_stats.attribution(self.model(), job, stage, target);
                let Some(attribution) = attribution else { continue };
                let mut steps = StepRecorder { quantity, taken: &mut advice.steps };
                let mut value = steps.take(attribution.average, Reason::TreesStart);
                let (named, others) =
                    attribution.factors.split_at(attribution.factors.len().min(NAMED_FEATURES));
                for &(name, times) in named {
                    value = steps.take(value * times, Reason::Feature { name, times: times as f32 });
                }
                if !others.is_empty() {
                    steps.take(
                        value * others.iter().map(|(_, times)| times).product::<f64>(),
                        Reason::OtherFeatures,
                    );
                }
            }
        }
    }
}
