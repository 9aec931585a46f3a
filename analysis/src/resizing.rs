//! A stock scheduler whose jobs are sized by an advisor, as when `submit` is used without the plug-in.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use yarnwise_domain::{
    Config, ContainerId, Decision, Event, Exit, Placement, Policy, PolicyError, ProposalId, Timestamp,
};
use yarnwise_scheduler::{Advisor, Scheduler, Systems};
use yarnwise_simulator::BaselineScheduler;

pub(crate) struct Resizing<A> {
    stock: BaselineScheduler,
    /// It hears of jobs and of memory kills, and of nothing else that runs.
    sizer: Scheduler<A>,
    proposed: FxHashMap<ProposalId, SmallVec<[Placement; 1]>>,
    running: FxHashMap<ContainerId, Placement>,
}

impl<A: Advisor> Resizing<A> {
    pub fn new(stock: BaselineScheduler, advisor: A, systems: Systems) -> Self {
        Self {
            stock,
            sizer: Scheduler::listening(advisor, systems),
            proposed: FxHashMap::default(),
            running: FxHashMap::default(),
        }
    }

    fn for_sizer(&mut self, events: &[Event]) -> Vec<Event> {
        let mut heard = Vec::new();
        for event in events {
            match event {
                Event::Confirmed { proposal, containers } => {
                    let placements = self.proposed.remove(proposal).unwrap_or_default();
                    self.running.extend(containers.iter().copied().zip(placements));
                }
                Event::Rejected(proposal) => drop(self.proposed.remove(proposal)),
                &Event::Ended { container, exit } => {
                    let placement = self.running.remove(&container);
                    if let (Some(placement), Exit::OutOfMemory(_)) = (placement, exit) {
                        heard.extend([Event::Running { container, placement, since: None }, event.clone()]);
                    }
                }
                Event::Configured(_)
                | Event::NodeAdded(_)
                | Event::Submitted { .. }
                | Event::Finished { .. } => heard.push(event.clone()),
                _ => {}
            }
        }
        heard
    }
}

impl<A: Advisor> Policy for Resizing<A> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let heard = self.for_sizer(events);
        if !heard.is_empty() {
            let mut own = Vec::new();
            self.sizer.decide(now, &heard, &mut own)?;
            decisions.extend(own.into_iter().filter(|decision| matches!(decision, Decision::Size { .. })));
        }
        let first = decisions.len();
        self.stock.decide(now, events, decisions)?;
        for decision in &decisions[first..] {
            if let Decision::Place(proposal) = decision {
                self.proposed.insert(proposal.id, proposal.placements.clone());
            }
        }
        Ok(())
    }

    fn skip_heartbeats(&mut self, count: u64) {
        self.stock.skip_heartbeats(count);
    }

    fn is_blocked(&self) -> bool {
        self.stock.is_blocked()
    }

    fn counts_vcores(&self, config: &Config) -> bool {
        self.stock.counts_vcores(config)
    }
}
