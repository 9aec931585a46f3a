//! Lets a ledger mirror another policy's grants, and replay its state as events so that a new policy
//! can take over.

use yarnwise_domain::{AppId, ContainerId, Event, Location, Placement, PolicyError, Timestamp};

use super::{App, Ledger};

impl Ledger {
    /// Books a container that was granted elsewhere. Returns the events that say so to a policy
    /// that did not propose it.
    pub fn record_grant(
        &mut self,
        now: Timestamp,
        container: ContainerId,
        placement: Placement,
    ) -> Result<Vec<Event>, PolicyError> {
        self.adopt(now, container, placement)?;
        let mut events = vec![Event::Running { container, placement, since: None }];
        let ask = self.apps.get_mut(&placement.app).and_then(|app| app.ask_mut(placement.priority));
        if let (Some(ask), Some(node)) = (ask, self.nodes.get(&placement.node)) {
            ask.take(&node.info, placement.locality);
            ask.confirm();
            events.push(Event::Asked(ask.to_ask(placement.app, vec![(Location::Anywhere, ask.pending())])));
        }
        Ok(events)
    }

    /// Returns the events that bring a new policy to this ledger's state. `finished` counts an
    /// application's finished tasks.
    pub fn replay(&self, finished: impl Fn(AppId) -> Vec<u32>) -> Vec<Event> {
        let mut events = Vec::new();
        if self.configured_at.is_some() {
            events.push(Event::Configured(Box::new(self.config.clone())));
        }
        for (&id, node) in by_id(&self.nodes) {
            events.push(Event::NodeAdded(node.info));
            if node.is_draining {
                events.push(Event::NodeDraining(id));
            }
        }
        for (&app, App { submission, blacklist, .. }) in by_id(&self.apps) {
            events.push(Event::Resumed { app, submission: submission.clone(), finished: finished(app) });
            if !blacklist.is_empty() {
                events.push(Event::Blacklisted { app, nodes: blacklist.clone() });
            }
        }
        events.extend(by_id(&self.containers).map(|(&container, running)| Event::Running {
            container,
            placement: running.placement,
            since: Some(running.since),
        }));
        for (&id, app) in by_id(&self.apps) {
            events.extend(app.asks.iter().map(|ask| Event::Asked(ask.to_ask(id, ask.counts().collect()))));
        }
        events
    }
}

fn by_id<'a, K: Ord + 'a, V: 'a>(
    map: impl IntoIterator<Item = (&'a K, &'a V)>,
) -> impl Iterator<Item = (&'a K, &'a V)> {
    let mut entries: Vec<_> = map.into_iter().collect();
    entries.sort_unstable_by_key(|entry| entry.0);
    entries.into_iter()
}
