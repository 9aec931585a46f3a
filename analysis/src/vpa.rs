//! An advisor that sizes memory by the rule of the Kubernetes Vertical Pod Autoscaler, as a careful site could
//! without yarnwise. It leaves vcores alone.

use yarnwise_domain::{Limits, PolicyError, Submission, Zone};
use yarnwise_features::Identities;
use yarnwise_scheduler::{Advice, Advisor, Feedback, Learner, Range};
use yarnwise_sizing::Sizing;

use crate::evaluate::baselines::{Baselines, VPA_PERCENTILE};

pub(crate) struct Vpa {
    identities: Identities,
    peaks: Baselines,
    /// It never learns, so its advice is each job's own request.
    requests: Learner,
    maximum_mb: u32,
}

impl Vpa {
    pub fn new(sizing: Sizing) -> Self {
        Self {
            identities: Identities::default(),
            peaks: Baselines::new(sizing),
            requests: Learner::new(sizing),
            maximum_mb: sizing.maximum_mb.unwrap_or(u32::MAX),
        }
    }
}

impl Advisor for Vpa {
    fn advise(&mut self, submission: &Submission, limits: Limits) -> Advice {
        let mut advice = self.requests.advise_on(submission, limits.into());
        let job = self.identities.identify(submission, &Zone::default());
        for (index, stage) in advice.stages.iter_mut().enumerate() {
            if let Some(memory_mb) = self.peaks.percentile_with_margin(&job, index, VPA_PERCENTILE) {
                stage.memory_mb = (memory_mb.ceil() as u32).min(self.maximum_mb);
                stage.ranges[0] = Some(Range([memory_mb; 4]));
            }
        }
        // All of a Tez job's vertices have one size.
        let largest_mb = advice.stages.iter().map(|stage| stage.memory_mb).max().unwrap_or(0);
        for stage in advice.stages.iter_mut().filter(|_| submission.framework.is_tez()) {
            stage.memory_mb = largest_mb;
        }
        advice
    }

    /// A killed job's owner doubles it, as under the other stock policies.
    fn size_after_kill(&self, _: &Submission, _: usize, killed_mb: u32) -> u32 {
        killed_mb.saturating_mul(2).min(self.maximum_mb)
    }

    fn shares(&self) -> Vec<(String, f64)> {
        Vec::new()
    }

    fn learn(&mut self, feedback: Feedback) -> Result<(), PolicyError> {
        if let Feedback::Finished { submission, outcome } = feedback {
            let job = self.identities.identify(&submission, &Zone::default());
            self.peaks.record(&job, &outcome);
            self.identities.learn(&job, &outcome);
        }
        Ok(())
    }
}
