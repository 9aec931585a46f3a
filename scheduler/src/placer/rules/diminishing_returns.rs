//! Keeps a Spark job from an executor that would cost other jobs more time than it saves.
//!
//! By Amdahl's law, one executor more than `k` saves `work / k²` seconds, and adds `serial` executor-seconds in which
//! nothing is done. Those have a price: the delay to jobs that find the cluster full. It is zero where none has lately.

use yarnwise_cluster::Ledger;
use yarnwise_domain::Role;

use crate::placer::rule::PlacementRule;
use crate::placer::tuning::speedup::{CROWDING_SECONDS, FULL, LEAST_EXECUTORS, PRICE};
use crate::placer::view::{AskContext, ClusterView};
use crate::placer::wait_reason::Wait;

#[derive(Default)]
pub(in crate::placer) struct DiminishingReturns {
    /// The recent mean, over time, of the number of jobs that wait on a full cluster.
    crowding: f64,
}

impl PlacementRule for DiminishingReturns {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        let executors =
            ask.app_state.progress.executors.as_ref().filter(|_| ask.pending.role != Role::Master)?;
        let (ledger, held) = (&view.ledger, ask.app.placed(0));
        if held < LEAST_EXECUTORS.max(executors.least_containers()) || has_a_right(ask, ledger) {
            return None;
        }
        let slots = |room| ask.pending.size.count_in(room).max(1) as f64;
        let jobs = self.crowding * ledger.app_count() as f64;
        let price = PRICE * (jobs / slots(ledger.capacity()) / slots(ledger.free())).sqrt();
        let left = executors.left(view.now);
        let saved_seconds = left.work_seconds / f64::from(held).powi(2);
        (saved_seconds < price * left.serial_seconds)
            .then_some(Wait::DiminishingReturns { executors: held, saved_seconds })
    }

    fn on_time_passed(&mut self, view: &ClusterView, seconds: f64) {
        let ledger = &view.ledger;
        // A job that fills the cluster alone keeps nobody else waiting.
        let is_crowded = ledger.app_count() > 1 && ledger.used_share() >= FULL;
        let waiting = if is_crowded { view.waiting_apps.count() as f64 } else { 0.0 };
        self.crowding = waiting + (self.crowding - waiting) * (-seconds / CROWDING_SECONDS).exp();
    }
}

/// Efficiency yields to priority and starvation, and to a queue that others keep from its guarantee. A preemption
/// monitor would otherwise kill their containers for room that is then refused.
fn has_a_right(ask: &AskContext, ledger: &Ledger) -> bool {
    let queue = ledger.queue(ask.app.queue);
    let held_by_others = ledger.capacity() - ledger.free() - queue.usage.used;
    let is_owed = ledger.is_below_guarantee(ask.app.queue)
        && held_by_others.dominant_share(ledger.whole()) > 1.0 - queue.guarantee;
    is_owed || ask.app_state.is_starving() || ask.app.submission.priority > Some(0)
}
