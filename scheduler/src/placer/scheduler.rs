//! The learned policy's event loop. Each event goes to the ledger and the rules. A heartbeat then
//! starts a round, and once a second there is a review of whatever depends on time alone.

use yarnwise_cluster::{PendingAsk, PreemptionMonitor};
use yarnwise_domain::{
    AppId, Ask, BlockRequest, ContainerId, Decision, Event, Exit, Policy, PolicyError, Replicas, Role,
    Timestamp,
};

use super::explain::{self, Standing};
use super::planners::autoscaling::Autoscaler;
use super::planners::{gang_start, reserving, stage_scaling};
use super::round;
use super::rule::PlacementRule;
use super::sizer::{Sizer, shows_tasks_by_asking};
use super::state::PlacerState;
use super::systems::{System, Systems};
use super::tuning::REVIEW_MS;
use super::wait_list::MergeCursor;
use crate::Advisor;

pub struct Scheduler<A> {
    state: PlacerState,
    sizer: Sizer<A>,
    /// There is none while elasticity is switched off, and stages are then not scaled either.
    autoscaler: Option<Autoscaler>,
    preemption: PreemptionMonitor,
    /// The cursor is kept between rounds for its room.
    cursor: MergeCursor,
    /// Another policy places the containers.
    only_listens: bool,
    reviewed_at: Timestamp,
    /// This says whether the nodes were known when the asks were last screened. A change of the rules clears it.
    screened_knowing_nodes: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ClusterCounts {
    pub nodes: usize,
    /// This counts the nodes that take containers, and those that have been asked for.
    pub wanted_nodes: usize,
    pub applications: usize,
    pub waiting_applications: usize,
    pub containers: usize,
}

impl<A: Advisor> Policy for Scheduler<A> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let PlacerState { view, rules, .. } = &mut self.state;
        if now > view.now {
            rules.on_time_passed(view, now.seconds_since(view.now));
        }
        view.now = now;
        let mut numbered = events.iter().enumerate();
        let heard = numbered.try_for_each(|(index, event)| {
            self.hear(event, decisions).map_err(|fault| fault.in_event(index))
        });
        if heard.is_ok() {
            self.review_if_due(decisions);
            self.preempt_if_due(decisions);
        }
        self.state.requeue_changed();
        heard
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        request.validate()?;
        let fpga = self.state.rules.fpga.as_mut();
        Ok(fpga.map(|fpga| fpga.advise_replicas(&self.state.view, request)).unwrap_or_default())
    }
}

impl<A: Advisor> Scheduler<A> {
    pub fn new(advisor: A, systems: Systems) -> Self {
        Self {
            state: PlacerState::new(systems),
            sizer: Sizer::new(advisor, systems.has(System::Sizing)),
            autoscaler: systems.has(System::Elastic).then(Autoscaler::default),
            preemption: PreemptionMonitor::default(),
            cursor: MergeCursor::default(),
            only_listens: false,
            reviewed_at: Timestamp::default(),
            screened_knowing_nodes: None,
        }
    }

    /// This one follows a cluster that another policy schedules, and its decisions are to be dropped.
    pub fn listening(advisor: A, systems: Systems) -> Self {
        // Resizing and draining are booked as soon as they are decided, and here would never happen.
        Self { only_listens: true, ..Self::new(advisor, systems.and_without(System::Elastic)) }
    }

    /// On real YARN, every job shows its sizes and its tasks only by asking for them, and a gang starts only once.
    pub fn on_real_yarn(mut self, is: bool) -> Self {
        self.state.view.is_on_real_yarn = is;
        self
    }

    fn hear(&mut self, event: &Event, decisions: &mut Vec<Decision>) -> Result<(), PolicyError> {
        // These two need what the ledger is about to forget.
        match event {
            Event::Ended { container, exit } => self.container_ended(*container, *exit, decisions)?,
            Event::Finished { app, outcome: Some(outcome) } => {
                self.sizer.learn_outcome(&mut self.state.view, *app, outcome)?
            }
            _ => {}
        }
        let state = &mut self.state;
        state.view.ledger.apply(state.view.now, event)?;
        match event {
            Event::Heartbeat(node) if !self.only_listens => {
                self.review_if_due(decisions);
                round::run(&mut self.state, &mut self.cursor, *node, decisions);
            }
            Event::Submitted { app, submission } => {
                self.sizer.admit(state, *app, submission, None, decisions)
            }
            Event::Resumed { app, submission, finished } => {
                self.sizer.admit(state, *app, submission, Some(finished), decisions)
            }
            Event::Asked(ask) => self.asked(ask, decisions),
            Event::Loaded(load) if self.autoscaler.is_some() => stage_scaling::scale(state, load, decisions),
            Event::NodeAdded(node) => {
                state.view.nodes.add(node);
                if let Some(autoscaler) = &mut self.autoscaler {
                    autoscaler.node_added(node);
                }
            }
            Event::NodeDraining(node) | Event::NodeRemoved(node) => state.view.nodes.remove(*node),
            Event::Configured(_) => self.screened_knowing_nodes = None,
            Event::Finished { app, .. } => {
                self.sizer.forget(*app);
                state.requeue_changed();
            }
            _ => {}
        }
        self.state.rules.on_event(&self.state.view, event);
        Ok(())
    }

    fn asked(&mut self, ask: &Ask, decisions: &mut Vec<Decision>) {
        let view = &mut self.state.view;
        decisions.extend(view.ledger.screen_ask(view.now, ask.app, ask.priority));
        // An ask may cross its application's end.
        let (Some(app), Some(state)) = (view.ledger.app(ask.app), view.apps.get_mut(&ask.app)) else {
            return;
        };
        if let Some(known) = state.ask_mut(ask.priority) {
            known.delay.search_again();
        }
        if let (true, Role::Stage(stage)) = (app.submission.framework.is_tez(), ask.role) {
            // Tez runs task after task in one container, so only its asks show how many are left.
            let pending = app.waiting().filter(|other| other.role == ask.role).map(PendingAsk::pending);
            state.progress.set_tasks_left(stage as usize, pending.fold(0, u32::saturating_add));
        } else if let (true, Role::Stage(stage)) =
            (shows_tasks_by_asking(&app.submission, view.is_on_real_yarn), ask.role)
        {
            let pending = app.waiting().filter(|other| other.role == ask.role).map(PendingAsk::pending);
            let containers = pending.fold(app.placed(stage as usize), u32::saturating_add);
            state.progress.asked(stage as usize, ask.size, containers);
        }
        self.state.watch_list.asked(ask);
        self.state.unpark(ask.app);
    }

    fn container_ended(
        &mut self,
        id: ContainerId,
        exit: Exit,
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let view = &mut self.state.view;
        // The container may have gone with its node or its application.
        let Some(&container) = view.ledger.container(id) else { return Ok(()) };
        let placement = container.placement;
        let Role::Stage(stage) = placement.role else { return Ok(()) };
        let app = view.ledger.app(placement.app).expect("a container's application is in the ledger");
        let state = view.apps.get_mut(&placement.app).expect("an application in the ledger has a state");
        state.progress.has_ended_a_task = true;
        // Its children may have been waiting for the stage's last container. The ledger has them requeued.
        if app.placed(stage as usize) == 1 {
            for ask in &mut state.asks {
                ask.is_parked = false;
            }
        }
        match exit {
            Exit::Finished => {
                let node = view
                    .ledger
                    .node(placement.node)
                    .filter(|_| container.proposal.is_some())
                    .map(|node| &node.info);
                state.progress.task_finished(stage as usize, &app.graph, container.since, view.now, node);
                Ok(())
            }
            Exit::OutOfMemory(shortage) => self.sizer.task_killed(view, placement, shortage, decisions),
            Exit::Released => Ok(()),
        }
    }

    fn review_if_due(&mut self, decisions: &mut Vec<Decision>) {
        // A clock that has been set back makes it due as well.
        if (0..REVIEW_MS).contains(&(self.state.view.now - self.reviewed_at)) {
            return;
        }
        self.reviewed_at = self.state.view.now;
        self.state.requeue_changed();
        self.state.unpark_oldest();
        self.state.wake_forgotten_watchers();
        self.screen_again_if_due(decisions);
        let state = &mut self.state;
        state.promote_starving();
        if let Some(gangs) = &mut state.rules.gangs {
            gangs.next_in_line = None;
        }
        if state.rules.reservations.is_some() {
            state.rules.limits.renew_claims(&state.view);
            reserving::review(state, decisions);
            gang_start::help_overtaken(state, decisions);
        }
        if let Some(autoscaler) = &mut self.autoscaler {
            autoscaler.review(state, decisions);
        }
    }

    fn preempt_if_due(&mut self, decisions: &mut Vec<Decision>) {
        let view = &mut self.state.view;
        let Some(preempted) = self.preemption.review(view.now, &mut view.ledger) else { return };
        decisions.extend(preempted.killed.into_iter().map(Decision::Preempt));
        for (_, app) in preempted.promised {
            self.state.promise(app);
        }
    }

    /// Asks that were let in while the nodes were unknown, or under other rules, may be impossible now.
    fn screen_again_if_due(&mut self, decisions: &mut Vec<Decision>) {
        let view = &mut self.state.view;
        let knows_nodes = Some(view.ledger.knows_its_nodes(view.now));
        if self.screened_knowing_nodes == knows_nodes {
            return;
        }
        self.screened_knowing_nodes = knows_nodes;
        for id in view.waiting_apps.iter() {
            let priorities: Vec<u32> = view
                .ledger
                .app(id)
                .into_iter()
                .flat_map(|app| app.waiting())
                .map(|ask| ask.priority)
                .collect();
            for priority in priorities {
                decisions.extend(view.ledger.screen_ask(view.now, id, priority));
            }
        }
        self.state.requeue_changed();
    }
}

impl<A> Scheduler<A> {
    pub fn advisor_mut(&mut self) -> &mut A {
        &mut self.sizer.advisor
    }

    /// Prepares for events that are about to be heard. It changes nothing but their speed.
    pub fn prefetch<'a>(&self, events: impl Iterator<Item = &'a Event>) {
        self.state.view.ledger.prefetch(events);
    }

    fn booting_nodes(&self) -> u64 {
        self.autoscaler.as_ref().map_or(0, Autoscaler::booting)
    }

    pub fn counts(&self) -> ClusterCounts {
        let view = &self.state.view;
        ClusterCounts {
            nodes: view.ledger.node_count(),
            wanted_nodes: view.nodes.count() + self.booting_nodes() as usize,
            applications: view.ledger.app_count(),
            waiting_applications: view.waiting_apps.count(),
            containers: view.ledger.container_count(),
        }
    }

    /// This costs a look at every node and every waiting job.
    pub fn explain_app(&self, id: AppId) -> Option<Standing> {
        explain::standing(&self.state, id, self.booting_nodes())
    }

    /// Returns a job's applications, or without an id the `most` that have waited longest.
    pub fn find_apps(&self, job_id: Option<&str>, most: usize) -> Vec<AppId> {
        explain::find_apps(&self.state.view, job_id, most)
    }

    /// Checks that the accounts add up, and that nothing outlives its application.
    pub fn audit(&self) -> Result<(), String> {
        self.state.audit()
    }

    /// Whether it holds and reserves nothing for anyone.
    pub fn is_idle(&self) -> bool {
        let PlacerState { view, rules, .. } = &self.state;
        view.ledger.is_idle() && view.wait_list.is_empty() && !rules.has_reservations()
    }
}
