//! On a busy cluster, a task that could only wait for its parents does not start.

use crate::placer::rule::PlacementRule;
use crate::placer::tuning::admission::FREE_FOR_EARLY_TASKS;
use crate::placer::view::{AskContext, ClusterView};
use crate::placer::wait_reason::Wait;

#[derive(Default)]
pub(in crate::placer) struct EarlyStart;

impl PlacementRule for EarlyStart {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        if !ask.is_early() || ask.app_state.is_starving() {
            return None;
        }
        (view.ledger.used_share() > 1.0 - FREE_FOR_EARLY_TASKS).then_some(Wait::EarlierStage)
    }
}
