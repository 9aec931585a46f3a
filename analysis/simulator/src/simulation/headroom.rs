//! The headroom that a ResourceManager reports to a master, by which MapReduce paces its reduces.
//!
//! It follows from the site's limits and from what is in use, whichever policy places containers. So the stub keeps
//! a ledger of its own for it.

use smallvec::SmallVec;
use yarnwise_cluster::Ledger;
use yarnwise_domain::{AppId, ContainerId, Event, Placement, Resources, Timestamp};

use super::nodes::Nodes;

/// Without a ledger, the headroom is the cluster's free memory.
pub(super) struct Headroom(Option<Ledger>);

impl Headroom {
    pub fn new(follows_site: bool) -> Self {
        Self(follows_site.then(Ledger::default))
    }

    pub fn hear(&mut self, now: Timestamp, events: &[Event]) {
        let Some(ledger) = &mut self.0 else { return };
        for event in
            events.iter().filter(|event| !matches!(event, Event::Confirmed { .. } | Event::Rejected(_)))
        {
            ledger.apply(now, event).expect("the stub's own events are valid");
        }
        while ledger.next_changed().is_some() {}
    }

    pub fn note_grant(&mut self, now: Timestamp, container: ContainerId, placement: Placement) {
        let Some(ledger) = &mut self.0 else { return };
        // A policy that is not the site's may start what the site's rules would hold back.
        let event = match ledger.propose(now, placement.app, &[(placement.priority, placement.node)]) {
            Some(proposal) => {
                Event::Confirmed { proposal: proposal.id, containers: SmallVec::from_elem(container, 1) }
            }
            None => Event::Running { container, placement, since: None },
        };
        ledger.apply(now, &event).expect("the stub has checked the placement");
    }

    pub fn of(&self, app: AppId, nodes: &Nodes) -> Resources {
        let of_site = self.0.as_ref().and_then(|ledger| ledger.headroom_of(app));
        of_site.unwrap_or(Resources::new(nodes.free_mb, u32::MAX.into()))
    }
}
