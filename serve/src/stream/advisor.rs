//! The shared learner, as one cluster's scheduler sees it.

use std::sync::Arc;

use yarnwise_domain::{PolicyError, Submission};
use yarnwise_features::{Bounded, Kept};
use yarnwise_scheduler::{Advice, Advisor, Learner, Lesson, Reason};

use crate::hub::Hub;
use crate::state::Report;

const MAX_JOBS: usize = 100_000;

pub(crate) struct ServedAdvisor {
    hub: Arc<Hub>,
    cluster: String,
    is_simulated: bool,
    is_shadow: bool,
    /// For jobs that keep their own sizes, what we would have given them.
    withheld: Bounded<Withheld, MAX_JOBS>,
    /// Of the request in hand.
    lessons: Vec<Report>,
}

#[derive(Default)]
struct Withheld(Vec<u32>);

impl Kept for Withheld {}

impl ServedAdvisor {
    pub fn new(hub: Arc<Hub>, cluster: String, is_simulated: bool, is_shadow: bool) -> Self {
        Self { hub, cluster, is_simulated, is_shadow, withheld: Bounded::default(), lessons: Vec::new() }
    }

    pub fn hand_over_lessons(&mut self) {
        self.lessons.drain(..).for_each(|report| self.hub.keeper.learn_later(report));
    }
}

impl Advisor for ServedAdvisor {
    fn advise(&mut self, submission: &Submission) -> Advice {
        let mut advice = Learner::advise(&self.hub.keeper.glance().learner, submission);
        let rules = self.hub.rules();
        let controls = if self.is_simulated { &rules.simulated_controls } else { &rules.controls };
        controls.apply(submission, &mut advice);
        advice.withheld = self.is_shadow.then_some(Reason::Shadow).or(advice.withheld);
        if advice.withheld.is_some() {
            self.withheld.change(submission.key().0).0 =
                advice.stages.iter().map(|stage| stage.memory_mb).collect();
        }
        advice
    }

    fn size_after_kill(&self, submission: &Submission, stage: usize, killed_mb: u32) -> u32 {
        self.hub.keeper.glance().learner.size_after_kill(submission, stage, killed_mb)
    }

    fn shares(&self) -> Vec<(String, f64)> {
        self.hub.keeper.glance().learner.shares()
    }

    fn learn(&mut self, lesson: Lesson) -> Result<(), PolicyError> {
        let withheld = match &lesson {
            Lesson::Finished { submission, .. } => self.withheld.remove(submission.key().0),
            Lesson::Killed { .. } => None,
        };
        let report =
            Report { cluster: self.cluster.clone(), lesson, advised_mb: withheld.unwrap_or_default().0 };
        if !self.is_simulated {
            self.lessons.push(report);
            return Ok(());
        }
        let learned = self.hub.keeper.wait(|state| state.learn(vec![report]));
        learned.map(drop).map_err(|status| PolicyError::Unavailable(status.message().to_owned()))
    }
}
