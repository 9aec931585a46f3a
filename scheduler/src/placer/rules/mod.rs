//! The systems that take part in a round. To add one, write its file and give it a line in the list below.

mod busy_cores;
mod diminishing_returns;
mod early_start;
pub mod fpga;
pub mod gangs;
pub mod limits;
mod locality;
pub mod master_share;
mod node_speed;
pub mod pools;
pub mod reservations;
mod spare_nodes;
mod traffic;

use std::ops::ControlFlow;

use yarnwise_cluster::Node;
use yarnwise_domain::{AppId, Event, NodeId, Resources};

use super::delay::{Delay, Penalty};
use super::order::AskId;
use super::rule::{Fit, Grant, PlacementRule, Score};
use super::systems::{System, Systems};
use super::view::{AskContext, ClusterView};
use super::wait_reason::Wait;

/// Makes the struct of all rules, which is itself a rule. A macro keeps every call static, since a
/// heartbeat makes hundreds.
macro_rules! rules {
    (always { $($always:ident: $always_type:ty,)* } switched { $($switched:ident: $switched_type:ty => $system:ident,)* }) => {
        pub(super) struct Rules {
            $(pub $always: $always_type,)*
            $(pub $switched: Option<$switched_type>,)*
        }

        impl Rules {
            pub fn new(systems: Systems) -> Self {
                Self {
                    $($always: Default::default(),)*
                    $($switched: systems.has(System::$system).then(Default::default),)*
                }
            }
        }

        /// Runs the body for each rule that is on, in the list's order.
        macro_rules! each_rule {
            ($rules:expr, |$rule:ident| $body:expr) => {
                let Rules { $($always,)* $($switched,)* } = $rules;
                $({ let $rule = $always; $body; })*
                $(if let Some($rule) = $switched { $body; })*
            };
        }
    };
}

rules! {
    always {
        master_share: master_share::MasterShare,
        pools: pools::Pools,
        limits: limits::QueueAndUserLimits,
        busy_cores: busy_cores::BusyCores,
    }
    switched {
        gangs: gangs::Gangs => Bsp,
        early_start: early_start::EarlyStart => Ordering,
        diminishing_returns: diminishing_returns::DiminishingReturns => Ordering,
        spare_nodes: spare_nodes::SpareNodes => Elastic,
        node_speed: node_speed::NodeSpeed => Types,
        locality: locality::DataLocality => Locality,
        fpga: fpga::Fpga => Fpga,
        reservations: reservations::Reservations => Reservations,
    }
}

impl PlacementRule for Rules {
    fn forbids(&self, view: &ClusterView, ask: &AskContext) -> Option<Wait> {
        let mut wait = None;
        each_rule!(self, |rule| wait = wait.or_else(|| rule.forbids(view, ask)));
        wait
    }

    #[inline]
    fn filter(&self, view: &ClusterView, ask: &AskContext, node: &Node) -> Fit {
        if !ask.pending.size.fits_in(node.free()) || !ask.app.accepts(ask.pending, &node.info) {
            return Fit::Refused;
        }
        let mut fit = Fit::Free;
        each_rule!(self, |rule| fit = fit.max(rule.filter(view, ask, node)));
        fit
    }

    fn open_room(&self, view: &ClusterView, ask: &AskContext, node: &Node, size: Resources) -> Resources {
        let mut room = node.free();
        each_rule!(self, |rule| room = room.each_min(rule.open_room(view, ask, node, size)));
        room
    }

    #[inline]
    fn score(&self, view: &ClusterView, ask: &AskContext, node: &Node, score: &mut Score) {
        each_rule!(self, |rule| rule.score(view, ask, node, score));
    }

    fn suggest_nodes(
        &self,
        view: &ClusterView,
        ask: &AskContext,
        reporting: NodeId,
        visit: &mut impl FnMut(NodeId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        each_rule!(self, |rule| rule.suggest_nodes(view, ask, reporting, visit)?);
        ControlFlow::Continue(())
    }

    fn delay(&self, view: &ClusterView, ask: &AskContext, penalty: Penalty) -> Option<Delay> {
        let mut delay = None;
        each_rule!(self, |rule| delay = delay.or_else(|| rule.delay(view, ask, penalty)));
        delay
    }

    fn on_grant(&mut self, view: &ClusterView, grant: &Grant) {
        each_rule!(self, |rule| rule.on_grant(view, grant));
    }

    fn on_event(&mut self, view: &ClusterView, event: &Event) {
        each_rule!(self, |rule| rule.on_event(view, event));
    }

    fn on_time_passed(&mut self, view: &ClusterView, seconds: f64) {
        each_rule!(self, |rule| rule.on_time_passed(view, seconds));
    }

    fn on_ask_gone(&mut self, ask: AskId) {
        each_rule!(self, |rule| rule.on_ask_gone(ask));
    }

    fn on_app_gone(&mut self, app: AppId) {
        each_rule!(self, |rule| rule.on_app_gone(app));
    }
}

/// These are what the planners ask of rules that may be switched off.
impl Rules {
    #[inline]
    pub fn gang_of<'a>(&self, view: &ClusterView, ask: &AskContext<'a>) -> gangs::Gang<'a> {
        if self.gangs.is_some() { gangs::gang_of(view, ask) } else { gangs::Gang::None }
    }

    pub fn kept_for_devices(&self, node: &Node, size: Resources, idle_devices: u64) -> Resources {
        self.fpga.as_ref().map_or(Resources::NONE, |fpga| fpga.kept(node, size, idle_devices))
    }

    pub fn reservation_of(&self, ask: AskId) -> Option<&reservations::Reservation> {
        self.reservations.as_ref()?.of(ask)
    }

    pub fn reserver_of(&self, node: NodeId) -> Option<AskId> {
        self.reservations.as_ref()?.holder(node)
    }

    pub fn has_reservations(&self) -> bool {
        self.reservations.as_ref().is_some_and(|book| !book.all().is_empty())
    }
}
