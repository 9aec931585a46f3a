//! A discrete-event simulation. Time jumps to the next timer or useful heartbeat, the timers fire,
//! and the policy then hears what happened and answers.
//!
//! Each file uses only those before it: `clock`, `nodes`, `containers` and `headroom`; `yarn`, which holds them;
//! `job`; the state machines in `masters`; `application`; `lifecycle`; `exchange`; and this loop.

mod application;
mod arrivals;
mod asking;
mod backlog;
mod clock;
mod containers;
mod disclosure;
mod exchange;
mod execution;
mod fleet;
mod headroom;
mod heartbeats;
mod job;
mod lifecycle;
mod masters;
mod network;
mod nodes;
mod stage;
mod timers;
mod yarn;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{ContainerId, Event, Policy, PolicyError};

use crate::partitions::Partitions;
use crate::plan::JobPlan;
use crate::workload::Workload;
use crate::{Cluster, Fate, JobRecord, Replay, WorkDone};
use arrivals::Arrivals;
use clock::{Clock, Timer};
use containers::Containers;
pub use disclosure::Disclosure;
use exchange::Exchange;
use fleet::NodeFailures;
use headroom::Headroom;
use heartbeats::Heartbeats;
use lifecycle::Applications;
pub use lifecycle::is_run_of;
use masters::MasterEvent;
use network::Network;
use nodes::{NodeState, Nodes};
use yarn::{Agenda, Yarn};

/// Elastic stages report their load this often, and the policy may then scale the cluster.
const TICK_MS: i64 = 5000;
/// While asks wait, the preemption monitor gets its turn even if nothing else happens, but no more often than this.
const LEAST_MONITOR_SECONDS: f64 = 1.0;
/// With no task running and nothing placed for this long, an administrator steps in.
const STALL_MS: i64 = 600_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct ReplayOptions {
    /// The seed sets when in each second each node reports, and which nodes fail.
    pub seed: u64,
    pub keeps_attempts: bool,
    pub disclosure: Disclosure,
}

pub fn replay(
    workload: &Workload,
    cluster: &Cluster,
    policy: &mut dyn Policy,
    options: ReplayOptions,
) -> Result<Replay, PolicyError> {
    if cluster.labels().is_empty() {
        simulate(workload, cluster, policy, options)
    } else {
        simulate(workload, cluster, &mut Partitions::around(policy, cluster), options)
    }
}

fn simulate(
    workload: &Workload,
    cluster: &Cluster,
    policy: &mut dyn Policy,
    options: ReplayOptions,
) -> Result<Replay, PolicyError> {
    let start = workload.jobs.first().map(|job| job.submission.submit_time).unwrap_or_default();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(options.seed);
    let mut events = vec![Event::Configured(Box::new(options.disclosure.config(&cluster.config)))];
    events.extend(cluster.nodes.iter().map(|node| Event::NodeAdded(options.disclosure.node(node.info))));
    let has_one_scheduler = cluster.config.scheduler.is_some() && cluster.labels().is_empty();
    let mut yarn = Yarn {
        headroom: Headroom::new(has_one_scheduler && workload.jobs.iter().any(masters::is_mapreduce)),
        cluster,
        clock: Clock::new(start),
        nodes: Nodes::new(cluster, policy.counts_vcores(&cluster.config), start),
        heartbeats: Heartbeats::new(cluster, &mut random, start),
        network: Network::new(cluster),
        containers: Containers::default(),
        running_tasks: 0,
        agenda: Agenda { events, ..Agenda::default() },
        replay: Replay {
            start,
            end: start,
            jobs: workload.jobs.iter().map(unfinished).collect(),
            ..Replay::default()
        },
        keeps_attempts: options.keeps_attempts,
        disclosure: options.disclosure,
    };
    let mut simulation = Simulation {
        apps: Applications::new(Arrivals::new(&workload.jobs, &mut yarn.clock)),
        yarn,
        exchange: Exchange { policy, decisions: Vec::new() },
        failures: NodeFailures { random },
        has_tick_timer: false,
        has_monitor_timer: false,
        has_stall_timer: false,
    };
    simulation.run()?;
    Ok(simulation.yarn.replay)
}

fn unfinished(job: &JobPlan) -> JobRecord {
    JobRecord {
        fate: Fate::Stalled,
        submitted: job.submission.submit_time,
        seconds: 0.0,
        started: None,
        ideal_seconds: job.ideal_seconds(),
        gang_wait_seconds: None,
        work: WorkDone::default(),
    }
}

struct Simulation<'a, 'p> {
    yarn: Yarn<'a>,
    apps: Applications<'a>,
    exchange: Exchange<'p>,
    failures: NodeFailures,
    has_tick_timer: bool,
    has_monitor_timer: bool,
    has_stall_timer: bool,
}

impl Simulation<'_, '_> {
    fn run(&mut self) -> Result<(), PolicyError> {
        let failure_count = self.yarn.cluster.failures.map_or(0, |failures| failures.count);
        self.failures.plan_next(&mut self.yarn, failure_count);
        while !self.apps.are_all_done() && self.advance_clock() {
            let mut is_tick = false;
            while let Some(timer) = self.yarn.clock.pop_due() {
                is_tick |= matches!(timer, Timer::Tick | Timer::Monitor);
                self.fire(timer);
            }
            let yarn = &mut self.yarn;
            // Unless someone has yet to ask, endings go in one message with the heartbeats.
            if is_tick || yarn.agenda.has_applications() {
                self.exchange.converse(yarn, &mut self.apps, is_tick)?;
            }
            yarn.heartbeats.send(yarn.clock.now, &yarn.nodes, &mut yarn.agenda.events);
            self.exchange.converse(yarn, &mut self.apps, false)?;
            self.set_watch_timers();
        }
        self.yarn.nodes.bill(self.yarn.clock.now, &mut self.yarn.replay.usage);
        self.yarn.nodes.audit_idle().map_err(PolicyError::Contradiction)
    }

    /// Moves to the next timer or heartbeat. Returns false if there is neither.
    fn advance_clock(&mut self) -> bool {
        let yarn = &mut self.yarn;
        let is_blocked = self.exchange.policy.is_blocked();
        let heartbeat =
            yarn.heartbeats.next(yarn.clock.now).filter(|_| !is_blocked && !yarn.clock.is_quiet());
        let Some(next) = yarn.clock.next_timer().into_iter().chain(heartbeat).min() else { return false };
        yarn.replay.memory_held.hold(yarn.nodes.held_mb as f64, next - yarn.replay.start);
        yarn.clock.now = next;
        self.exchange.policy.skip_heartbeats(yarn.heartbeats.skipped_before(next, is_blocked));
        true
    }

    fn fire(&mut self, timer: Timer) {
        let (yarn, apps) = (&mut self.yarn, &mut self.apps);
        match timer {
            Timer::TaskEnds(container, task) => self.end_task(container, task),
            Timer::ContainerUp(container) => {
                if let Some(id) = yarn.containers.get(container).map(|running| running.placement.app) {
                    apps.act(yarn, id, |app, yarn| app.container_up(yarn, container));
                }
            }
            Timer::MasterHeartbeat(id) => apps.act_if_running(yarn, id, |app, yarn| app.heartbeat(yarn)),
            Timer::Master(id, stage) => {
                apps.act_if_running(yarn, id, |app, yarn| {
                    app.notify(yarn, stage as usize, MasterEvent::Timer)
                });
            }
            Timer::NodeUp(node) => fleet::bring_up(yarn, node),
            Timer::NodeFails(left) => self.failures.fail_one(yarn, apps, left),
            Timer::Arrival(job) => apps.arrive(yarn, job),
            Timer::Tick => {
                self.has_tick_timer = false;
                apps.report_loads(yarn);
            }
            Timer::Monitor => self.has_monitor_timer = false,
            Timer::StallCheck => {
                self.has_stall_timer = false;
                if is_stalled(yarn) {
                    apps.stop_largest(yarn);
                }
            }
        }
    }

    /// The timer is out of date if its container has gone, or if its task has been timed anew.
    fn end_task(&mut self, id: ContainerId, task: u32) {
        let Some(container) = self.yarn.containers.get(id) else { return };
        let now = Some(self.yarn.clock.now);
        if let Some(place) =
            container.tasks.iter().position(|running| running.task == task && running.ends_at == now)
        {
            let app = container.placement.app;
            self.apps.act(&mut self.yarn, app, |app, yarn| app.end_task(yarn, id, place));
        }
    }

    fn set_watch_timers(&mut self) {
        let clock = &mut self.yarn.clock;
        let is_elastic = self.yarn.cluster.config.spare.is_some() || self.apps.has_pools();
        if is_elastic && !self.has_tick_timer && !clock.is_quiet() {
            self.has_tick_timer = true;
            clock.set(clock.now + TICK_MS, Timer::Tick);
        }
        let preemption = self.yarn.cluster.config.scheduler.as_ref().and_then(|rules| rules.preemption);
        if let Some(rules) = preemption
            .filter(|_| !self.has_monitor_timer && self.yarn.heartbeats.has_asks() && !clock.is_quiet())
        {
            self.has_monitor_timer = true;
            clock.set(
                clock.now.plus_seconds(rules.interval_seconds.max(LEAST_MONITOR_SECONDS)),
                Timer::Monitor,
            );
        }
        if !self.has_stall_timer && self.yarn.running_tasks == 0 && !self.apps.is_empty() {
            self.has_stall_timer = true;
            clock.set(clock.now + STALL_MS, Timer::StallCheck);
        }
    }
}

/// Application masters, or the parts of several gangs, can fill a cluster and wait for ever.
fn is_stalled(yarn: &Yarn) -> bool {
    let is_node_coming =
        yarn.nodes.all.iter().any(|node| matches!(node.state, NodeState::Booting | NodeState::Failed));
    yarn.running_tasks == 0 && yarn.clock.now - yarn.clock.progress_until >= STALL_MS && !is_node_coming
}
