//! Measures how fast the scheduler places containers, with no network in between. The load matches the
//! plug-in's own benchmark: on a full cluster, each node in turn ends one container and sends a heartbeat,
//! and that container's application asks for another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use yarnwise_domain::{
    AppId, Ask, ContainerId, Decision, Event, Exit, Locality, Location, NodeId, NodeInfo, Policy,
    PolicyError, RackId, Resources, Role, StageRequest, Submission, Timestamp,
};
use yarnwise_scheduler::{Learner, Scheduler, Systems};

const SLOTS_PER_NODE: u64 = 8;
const TASKS_PER_APP: u32 = 100;
const RACKS: u32 = 4;
const USERS: u32 = 50;
const TASK_SIZE: Resources = Resources::new(1024, 1);

fn ask(app: AppId, count: u32) -> Event {
    let counts = vec![(Location::Anywhere, count)];
    Event::Asked(Ask {
        app,
        priority: 20,
        role: Role::Stage(0),
        size: TASK_SIZE,
        widest: Locality::OffSwitch,
        counts,
    })
}

pub fn placements_per_second(nodes: u32, apps: u32, time: Duration) -> Result<f64, PolicyError> {
    let mut scheduler = Scheduler::new(Learner::default(), Systems::default()).on_real_yarn(true);
    let node = |id| {
        Event::NodeAdded(NodeInfo::ordinary(NodeId(id), RackId(id % RACKS), TASK_SIZE.times(SLOTS_PER_NODE)))
    };
    let mut events: Vec<Event> = (0..nodes).map(node).collect();
    for serial in 0..apps {
        let app = AppId(serial.into());
        let stages = vec![StageRequest::named("main", 1)];
        let submission =
            Arc::new(Submission { user: format!("user{}", serial % USERS), stages, ..Submission::default() });
        events.extend([Event::Submitted { app, submission }, ask(app, TASKS_PER_APP)]);
    }
    let mut running = vec![VecDeque::new(); nodes as usize];
    let mut pending = vec![TASKS_PER_APP; apps as usize];
    let mut decisions = Vec::new();
    let mut placed = 0;
    let started = Instant::now();
    for second in (0..).take_while(|_| started.elapsed() < time) {
        for node in 0..nodes {
            if let Some((container, app @ AppId(index))) = running[node as usize].pop_front() {
                pending[index as usize] += 1;
                events.extend([
                    Event::Ended { container, exit: Exit::Released },
                    ask(app, pending[index as usize]),
                ]);
            }
            events.push(Event::Heartbeat(NodeId(node)));
            scheduler.decide(Timestamp(1000 * second), &events, &mut decisions)?;
            events.clear();
            for decision in decisions.drain(..) {
                let Decision::Place(proposal) = decision else { continue };
                let placement = proposal.placements[0];
                let container = ContainerId(placed);
                placed += 1;
                pending[placement.app.0 as usize] -= 1;
                running[placement.node.0 as usize].push_back((container, placement.app));
                events.push(Event::Confirmed { proposal: proposal.id, containers: [container].into() });
            }
        }
    }
    Ok(placed as f64 / started.elapsed().as_secs_f64())
}
