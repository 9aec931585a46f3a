//! Models of YARN's FIFO, Capacity and Fair schedulers, which serve as baselines. On each heartbeat the
//! node is offered to applications in turn. They see only what the real ones do: asks, counts of resources,
//! queues and priorities.

mod delay;
mod futility;
mod kind;
mod offer;
mod offer_order;
mod offer_rules;
mod reservations;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use yarnwise_cluster::{Ledger, PreemptionMonitor};
use yarnwise_domain::{
    AppId, Ask, Config, Decision, Event, Locality, NodeId, Policy, PolicyError, Resources, SchedulerKind,
    Timestamp,
};

use delay::LocalityDelay;
use futility::Futility;
pub use kind::BaselineKind;
pub(crate) use kind::give_settings;
use offer::{Offer, Taking};
use offer_order::{OfferOrder, Reply};
use offer_rules::Granted;
pub(crate) use offer_rules::{DelayRule, OfferRules};
use reservations::{Reservation, Reservations};

pub struct BaselineScheduler {
    kind: BaselineKind,
    rules: OfferRules,
    tuned_master_share: Option<f64>,
    ledger: Ledger,
    order: OfferOrder,
    reservations: Reservations,
    preemption: PreemptionMonitor,
    /// Fair gives the room that it has made on a node to the applications that it made it for.
    promised: FxHashMap<NodeId, Vec<AppId>>,
    /// The delay of each ask, by application and priority.
    delays: FxHashMap<AppId, FxHashMap<u32, LocalityDelay>>,
    skipped_heartbeats: u64,
    futility: Futility,
    /// Under Hama, this lists the applications that have asked for a gang, in order of asking.
    gangs: Vec<AppId>,
}

impl Policy for BaselineScheduler {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            if !matches!(event, Event::Heartbeat(_)) {
                self.futility.note_change();
            }
            match event {
                Event::Configured(config) => {
                    self.configure(now, config)?;
                    continue;
                }
                Event::Asked(ask) => self.note_ask(ask),
                _ => {}
            }
            self.ledger.apply(now, event)?;
            match event {
                Event::Submitted { app, submission } => {
                    let sizes = submission
                        .stages
                        .iter()
                        .map(|stage| self.ledger.granted_for(stage.containers.size()));
                    decisions.extend(self.ledger.screen_job(now, *app, &sizes.collect::<Vec<_>>()));
                }
                Event::Asked(ask) => decisions.extend(self.ledger.screen_ask(now, ask.app, ask.priority)),
                Event::Heartbeat(node) => self.fill(now, *node, decisions),
                Event::NodeAdded(_) => self.order.update_all(&self.ledger),
                Event::NodeRemoved(node) | Event::NodeDraining(node) => {
                    self.unreserve(*node);
                    self.promised.remove(node);
                    self.order.update_all(&self.ledger);
                }
                Event::Finished { app, .. } => {
                    self.delays.remove(app);
                    self.gangs.retain(|other| other != app);
                    // Its queue's id may go to another queue with the next event.
                    self.refresh_changed();
                }
                _ => {}
            }
        }
        self.preempt_if_due(now, decisions);
        self.futility.note_time(now);
        Ok(())
    }

    fn skip_heartbeats(&mut self, count: u64) {
        self.skipped_heartbeats += count;
    }

    fn is_blocked(&self) -> bool {
        self.futility.is_blocked()
    }

    fn counts_vcores(&self, config: &Config) -> bool {
        self.kind.rules(config).counts_vcores()
    }
}

impl BaselineScheduler {
    pub fn new(kind: BaselineKind) -> Self {
        let mut baseline = Self {
            kind,
            rules: OfferRules::of(kind),
            tuned_master_share: None,
            ledger: Ledger::with_mapping(kind.queue_mapping()),
            order: OfferOrder::new(kind.family()),
            reservations: Reservations::default(),
            preemption: PreemptionMonitor::default(),
            promised: FxHashMap::default(),
            delays: FxHashMap::default(),
            skipped_heartbeats: 0,
            futility: Futility::default(),
            gangs: Vec::new(),
        };
        baseline
            .configure(Timestamp::default(), &Config::default())
            .expect("the default configuration is valid");
        baseline
    }

    /// Makes a scheduler that offers nodes as the cluster's files say, if they are for this one.
    pub fn on(cluster: &crate::Cluster, kind: BaselineKind) -> Self {
        let of_site = cluster.offer_rules().filter(|_| kind.is_of_site(cluster.config()));
        Self { rules: of_site.unwrap_or(OfferRules::of(kind)), ..Self::new(kind) }
    }

    fn configure(&mut self, now: Timestamp, config: &Config) -> Result<(), PolicyError> {
        self.tuned_master_share = self.kind.tuned_master_share(config);
        self.ledger.apply(now, &Event::Configured(Box::new(self.kind.rules(config))))
    }

    /// Heartbeats that were skipped while an ask wanted nothing do not count as offers to it.
    fn note_ask(&mut self, ask: &Ask) {
        let Some(app) = self.ledger.app(ask.app) else { return };
        let delay = self
            .delays
            .entry(ask.app)
            .or_default()
            .entry(ask.priority)
            .or_insert(LocalityDelay::new(self.skipped_heartbeats));
        if !app.waiting().any(|pending| pending.priority == ask.priority) {
            delay.skipped = self.skipped_heartbeats;
        }
        if self.kind == BaselineKind::Hama
            && app.submission.is_gang(ask.role)
            && !self.gangs.contains(&ask.app)
        {
            self.gangs.push(ask.app);
        }
    }

    fn fill(&mut self, now: Timestamp, node: NodeId, decisions: &mut Vec<Decision>) {
        let Some(room) = self.ledger.node(node).map(|node| node.free()) else { return };
        // An application that declines the node is not offered it again in this heartbeat.
        let mut declined = Vec::new();
        let mut granted = Granted::default();
        while !granted.ends_heartbeat(&self.rules, room) {
            self.refresh_changed();
            let promised = self.offer_to_promised(node);
            let is_counted = promised.is_none();
            let kept = promised.or_else(|| self.offer_to_reserver(node));
            let Some((app, taking)) = kept.or_else(|| self.offer_in_order(node, &mut declined)) else {
                return;
            };
            let priority = match taking {
                Taking::Container { priority } => priority,
                Taking::Reservation { priority, size } => {
                    self.reservations.add(node, Reservation { app, priority, size });
                    return self.refresh(app);
                }
                Taking::Nothing => return,
            };
            self.unreserve(node);
            let Some(proposal) = self.ledger.propose(now, app, &[(priority, node)]) else { return };
            let placement = proposal.placements[0];
            decisions.push(Decision::Place(proposal));
            if let Some(delay) = self.delays.get_mut(&app).and_then(|delays| delays.get_mut(&priority)) {
                delay.granted(self.rules.delay, placement.locality);
            }
            self.unreserve_if_over_limit(app);
            granted.containers += u64::from(is_counted);
            granted.off_switch += u64::from(placement.locality == Locality::OffSwitch);
            granted.total += placement.size;
        }
    }

    fn preempt_if_due(&mut self, now: Timestamp, decisions: &mut Vec<Decision>) {
        let Some(preempted) = self.preemption.review(now, &mut self.ledger) else { return };
        decisions.extend(preempted.killed.into_iter().map(Decision::Preempt));
        for app in preempted.unreserved {
            self.unreserve_one(app);
        }
        for (node, app) in preempted.promised {
            self.futility.note_change();
            self.promised.entry(node).or_default().push(app);
        }
    }

    fn refresh_changed(&mut self) {
        while let Some(app) = self.ledger.next_changed() {
            self.refresh(app);
        }
    }

    /// Updates an application's place in its queue, and drops the reservations that it no longer needs.
    fn refresh(&mut self, id: AppId) {
        self.futility.note_change();
        let mut kept: Vec<Reservation> = Vec::new();
        for (node, reservation) in self.reservations.of(id).collect::<Vec<_>>() {
            let app = self.ledger.app(id).filter(|app| !app.has_blacklisted(node));
            let pending =
                app.and_then(|app| app.waiting().find(|pending| pending.priority == reservation.priority));
            let earlier = kept.iter().filter(|other| other.priority == reservation.priority).count();
            let is_needed = pending.is_some_and(|pending| {
                pending.size == reservation.size && pending.pending() as usize > earlier
            });
            if is_needed {
                kept.push(reservation);
            } else {
                self.reservations.remove(node);
            }
        }
        // Only Capacity counts reserved room against a queue and a user.
        if self.kind.family() == Some(SchedulerKind::Capacity) {
            self.ledger.set_reserved(id, kept.iter().map(|reservation| reservation.size).sum());
        }
        self.order.update(id, &self.ledger);
    }

    fn unreserve(&mut self, node: NodeId) {
        if let Some(reservation) = self.reservations.remove(node) {
            self.refresh(reservation.app);
        }
    }

    fn unreserve_one(&mut self, id: AppId) {
        if let Some((node, _)) = self.reservations.of(id).last() {
            self.unreserve(node);
        }
    }

    /// Capacity lets an application exchange a reservation for a container elsewhere.
    fn unreserve_if_over_limit(&mut self, id: AppId) {
        let is_over = self.ledger.app(id).filter(|app| app.reserved != Resources::NONE).is_some_and(|app| {
            !offer::is_within_queue_limits(app, Resources::NONE, Resources::NONE, &self.ledger)
        });
        if is_over {
            self.unreserve_one(id);
        }
    }

    /// An application keeps its claim only for as long as it is starved.
    fn offer_to_promised(&mut self, node: NodeId) -> Option<(AppId, Taking)> {
        let mut apps = self.promised.remove(&node)?;
        let (ledger, room) = (&self.ledger, self.ledger.node(node)?.free());
        let next_ask = |&id: &AppId| {
            let app = ledger.app(id).filter(|_| self.preemption.is_starved(id, ledger))?;
            let ask = app.waiting().next()?;
            (ledger.is_within_limits(app.queue, ask.size) && self.terms().admits(app, ask.role, ask.size))
                .then_some(ask)
        };
        apps.retain(|id| next_ask(id).is_some());
        let mut asks = apps.iter().filter_map(next_ask).enumerate();
        let taker = asks.find(|(_, ask)| ask.size.fits_in(room)).map(|(index, ask)| (index, ask.priority));
        let taken = taker.map(|(index, priority)| (apps.remove(index), Taking::Container { priority }));
        if !apps.is_empty() {
            self.promised.insert(node, apps);
        }
        taken
    }

    /// Offers a reserved node to the application that reserved it, since no other may have it.
    fn offer_to_reserver(&mut self, node: NodeId) -> Option<(AppId, Taking)> {
        let Reservation { app: id, priority, size } = self.reservations.on(node)?;
        let app = self.ledger.app(id)?;
        let role = app.waiting().find(|pending| pending.priority == priority)?.role;
        if !self.ledger.is_within_limits(app.queue, size) || !self.terms().admits(app, role, size) {
            self.unreserve(node);
            return None;
        }
        let fits = size.fits_in(self.ledger.node(node)?.free());
        Some((id, if fits { Taking::Container { priority } } else { Taking::Nothing }))
    }

    /// Returns the first application that places a container on the node or reserves it.
    fn offer_in_order(&mut self, node: NodeId, declined: &mut Vec<AppId>) -> Option<(AppId, Taking)> {
        let minimum_mb = self.ledger.config().limits.minimum.memory_mb();
        let node = self.ledger.node(node).filter(|node| node.free().memory_mb() >= minimum_mb)?;
        if self.futility.would_be_refused(node) {
            return None;
        }
        // The delays are taken out so that they can change while the rest of `self` is borrowed.
        let mut delays = std::mem::take(&mut self.delays);
        let terms = self.terms();
        let mut is_any_node_alike = true;
        let mut offer = |id: AppId| {
            let Some(delays) = delays.get_mut(&id).filter(|_| !declined.contains(&id)) else {
                return Reply::Declines;
            };
            let reply = terms.make(id, node, delays);
            match reply {
                Reply::Declines => declined.push(id),
                Reply::FindsNoRoom | Reply::IsOverQueueLimit => {
                    is_any_node_alike &= terms.goes_by_size_alone(id)
                }
                _ => {}
            }
            reply
        };
        let taker = match self.gangs.first().map(|&id| offer(id)) {
            Some(Reply::Takes(taken)) => Some(taken),
            _ => self.order.offer(node.free(), &self.ledger, &mut offer),
        };
        self.delays = delays;
        // Each offer that is declined brings the end of a delay nearer.
        if taker.is_some() || !declined.is_empty() {
            self.futility.note_change();
        } else if is_any_node_alike {
            self.futility.note_refusal(node);
        }
        taker
    }

    fn terms(&self) -> Offer<'_> {
        Offer {
            kind: self.kind,
            rules: &self.rules,
            tuned_master_share: self.tuned_master_share,
            ledger: &self.ledger,
            reservations: &self.reservations,
            first_gang: self.gangs.first().copied(),
            skipped_heartbeats: self.skipped_heartbeats,
        }
    }
}
