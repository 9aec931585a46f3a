//! The offer of one node to one application: whether its limits let it have a container, whether it would rather
//! wait for its data, and whether it may reserve a node that has too little room.

use rustc_hash::FxHashMap;
use yarnwise_cluster::{App, Ledger, Node, PendingAsk, QueueTree};
use yarnwise_domain::{AppId, Locality, Resources, Role, SchedulerKind};

use super::delay::LocalityDelay;
use super::offer_order::Reply;
use super::reservations::Reservations;
use super::{BaselineKind, OfferRules};

pub(super) struct Offer<'a> {
    pub kind: BaselineKind,
    pub rules: &'a OfferRules,
    pub tuned_master_share: Option<f64>,
    pub ledger: &'a Ledger,
    pub reservations: &'a Reservations,
    pub first_gang: Option<AppId>,
    pub skipped_heartbeats: u64,
}

/// What an application takes. The priority names one of its asks.
pub(super) enum Taking {
    Container {
        priority: u32,
    },
    Reservation {
        priority: u32,
        size: Resources,
    },
    /// The node is kept for it, and has too little room yet.
    Nothing,
}

/// Says whether the application's queue and its parents have room for `more`, once it has given up `less`. Under
/// Capacity reservations count as held, and so they can fill the root too.
pub(super) fn is_within_queue_limits(app: &App, more: Resources, less: Resources, ledger: &Ledger) -> bool {
    let tree = ledger.queues();
    let mut queues = tree.limiting(app.queue).chain([QueueTree::ROOT]);
    queues.all(|id| (tree[id].usage.held() + more - less).is_within(tree[id].limit, ledger.capacity()))
}

impl Offer<'_> {
    pub fn make(
        &self,
        id: AppId,
        node: &Node,
        delays: &mut FxHashMap<u32, LocalityDelay>,
    ) -> Reply<(AppId, Taking)> {
        let ledger = self.ledger;
        let Some(app) = ledger.app(id) else { return Reply::FindsNoRoom };
        if !ledger.is_within_user_limit(app.queue, app.membership, Resources::NONE, app.reserved) {
            return Reply::IsOverUserLimit;
        }
        let mut reply = Reply::FindsNoRoom;
        for ask in app.waiting().filter(|ask| self.may_go(id, app, ask, node)) {
            if !is_within_queue_limits(app, ask.size, app.reserved, ledger) {
                if self.kind.family() == Some(SchedulerKind::Capacity) {
                    return Reply::IsOverQueueLimit;
                }
                continue;
            }
            let locality = ask.locality_on(&node.info);
            let nodes = ledger.node_count() as u64;
            let delay = delays.entry(ask.priority).or_insert(LocalityDelay::new(self.skipped_heartbeats));
            if !delay.accepts(self.rules.delay, ask, locality, nodes, self.skipped_heartbeats) {
                reply = Reply::Declines;
                if self.kind.family() == Some(SchedulerKind::Capacity) {
                    break;
                }
            } else if ask.size.fits_in(node.free()) {
                return Reply::Takes((id, Taking::Container { priority: ask.priority }));
            } else if self.may_reserve(id, app, ask, locality, node) {
                return Reply::Takes((id, Taking::Reservation { priority: ask.priority, size: ask.size }));
            } else if self.kind.family() == Some(SchedulerKind::Fair) {
                break;
            }
        }
        reply
    }

    /// Says whether the application would give the same reply to any node with no more room. Fair's cap on masters
    /// changes with time.
    pub fn goes_by_size_alone(&self, id: AppId) -> bool {
        let is_fair = self.kind.family() == Some(SchedulerKind::Fair);
        let is_plain = |ask: &PendingAsk| !(ask.has_preference() || is_fair && ask.role == Role::Master);
        self.ledger.app(id).is_some_and(|app| app.blacklist.is_empty() && app.waiting().all(is_plain))
    }

    fn may_go(&self, id: AppId, app: &App, ask: &PendingAsk, node: &Node) -> bool {
        let accepts_node = match self.kind {
            BaselineKind::Fifo => !app.has_blacklisted(node.info.id),
            _ => app.accepts(ask, &node.info),
        };
        let waits_for_turn =
            self.kind == BaselineKind::Hama && app.is_gang(ask.role) && self.first_gang != Some(id);
        accepts_node
            && !waits_for_turn
            && ask.size.fits_in(node.info.capacity)
            && self.admits(app, ask.role, ask.size)
    }

    /// Says whether the caps on application masters allow this container.
    pub fn admits(&self, app: &App, role: Role, size: Resources) -> bool {
        role != Role::Master
            || self.ledger.is_within_fair_master_share(app.queue, size)
                && self
                    .tuned_master_share
                    .is_none_or(|share| self.ledger.admits_master(app.queue, size, share))
    }

    fn may_reserve(&self, id: AppId, app: &App, ask: &PendingAsk, locality: Locality, node: &Node) -> bool {
        let ledger = self.ledger;
        let reserved = self.reservations.of(id).filter(|(_, held)| held.priority == ask.priority).count();
        let limits = ledger.config().limits;
        reserved < ask.pending() as usize
            && match self.kind.family() {
                None => false,
                Some(SchedulerKind::Capacity) => {
                    limits.minimum.fits_in(node.free())
                        && is_within_queue_limits(app, ask.size, Resources::NONE, ledger)
                        && ledger.is_within_user_limit(
                            app.queue,
                            app.membership,
                            Resources::NONE,
                            Resources::NONE,
                        )
                }
                Some(SchedulerKind::Fair) => {
                    let most = (self.rules.reservable_nodes * ledger.node_count() as f64).ceil() as usize;
                    let share = |amount| ledger.share_in(app.queue, amount);
                    share(ask.size) >= share(Resources::new(limits.step_mb, 1).times(2))
                        && (locality == Locality::Node || reserved < most)
                        && ledger.is_below_fair_share(id)
                }
            }
    }
}
