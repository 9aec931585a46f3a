use std::collections::BTreeMap;
use std::sync::Arc;

use yarnwise_domain::ContainerGroup;
pub use yarnwise_domain::*;
use yarnwise_scheduler::{Learner, Scheduler, Systems};

pub fn slots(count: u64) -> Resources {
    Resources::new(1024 * count, count)
}

pub fn stage(tasks: u32, size: Resources) -> StageRequest {
    StageRequest {
        containers: ContainerGroup {
            memory_mb: Some(size.memory_mb() as u32),
            vcores: Some(size.vcores() as u32),
            fpgas: Some(size.fpgas() as u32),
            ..ContainerGroup::default()
        },
        ..StageRequest::named(&size.to_string(), tasks)
    }
}

pub fn job(tasks: u32, size: Resources) -> Submission {
    Submission { stages: vec![stage(tasks, size)], ..Submission::default() }
}

/// Its owner says how long each task takes.
pub fn timed(tasks: u32, size: Resources, seconds: f64) -> Submission {
    Submission {
        stages: vec![StageRequest { seconds: Some(seconds), ..stage(tasks, size) }],
        ..Submission::default()
    }
}

pub fn gang(tasks: u32, size: Resources) -> Submission {
    Submission {
        stages: vec![StageRequest {
            containers: ContainerGroup { is_gang: true, ..stage(tasks, size).containers },
            ..stage(tasks, size)
        }],
        ..Submission::default()
    }
}

pub fn config() -> Config {
    Config { limits: Limits::between(slots(1), slots(64)), ..Config::default() }
}

/// A ResourceManager that confirms every placement, and audits the scheduler after every event.
pub struct Cluster {
    pub scheduler: Scheduler<Learner>,
    pub now: Timestamp,
    pub containers: BTreeMap<ContainerId, (Placement, Timestamp)>,
    /// Every decision but sizes and placements.
    pub told: Vec<Decision>,
    /// How long each application's tasks really take. Others run for ever.
    pub seconds: BTreeMap<u64, i64>,
    nodes: Vec<NodeId>,
    next_container: u64,
}

impl Cluster {
    /// Each node is on a rack of its own.
    pub fn new(nodes: &[Resources]) -> Self {
        Self::with(Learner::default(), config(), nodes)
    }

    pub fn with(learner: Learner, config: Config, nodes: &[Resources]) -> Self {
        let mut cluster = Self {
            scheduler: Scheduler::new(learner, Systems::default()),
            now: Timestamp(0),
            containers: BTreeMap::new(),
            told: Vec::new(),
            seconds: BTreeMap::new(),
            nodes: Vec::new(),
            next_container: 0,
        };
        cluster.send(Event::Configured(Box::new(config)));
        (0..)
            .zip(nodes)
            .for_each(|(id, &capacity)| cluster.add(NodeInfo::ordinary(NodeId(id), RackId(id), capacity)));
        cluster
    }

    pub fn add(&mut self, node: NodeInfo) {
        self.nodes.push(node.id);
        self.send(Event::NodeAdded(node));
    }

    pub fn remove(&mut self, node: u32) {
        self.nodes.retain(|other| other.0 != node);
        self.containers.retain(|_, (placement, _)| placement.node.0 != node);
        self.send(Event::NodeRemoved(NodeId(node)));
    }

    pub fn decide(&mut self, event: Event) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.scheduler.decide(self.now, &[event], &mut decisions).unwrap();
        self.scheduler.audit().unwrap();
        decisions
    }

    /// The application and node of each placement.
    pub fn send(&mut self, event: Event) -> Vec<(u64, u32)> {
        let (mut placed, mut preempted) = (Vec::new(), Vec::new());
        for decision in self.decide(event) {
            match decision {
                Decision::Size { .. } => {}
                Decision::Place(proposal) => {
                    let containers = proposal.placements.iter().map(|&placement| {
                        self.next_container += 1;
                        self.containers.insert(ContainerId(self.next_container), (placement, self.now));
                        placed.push((placement.app.0, placement.node.0));
                        ContainerId(self.next_container)
                    });
                    let containers = containers.collect();
                    placed.extend(self.send(Event::Confirmed { proposal: proposal.id, containers }));
                }
                other => {
                    preempted.extend(if let Decision::Preempt(container) = other {
                        Some(container)
                    } else {
                        None
                    });
                    self.told.push(other);
                }
            }
        }
        preempted.into_iter().for_each(|container| placed.extend(self.end(container, Exit::Released)));
        placed
    }

    /// Its job id is its number. It asks for nothing yet.
    pub fn enter(&mut self, app: u64, submission: Submission) {
        let submission = Arc::new(Submission { job_id: app.to_string(), ..submission });
        self.send(Event::Submitted { app: AppId(app), submission });
    }

    pub fn ask(
        &mut self,
        app: u64,
        stage: u32,
        size: Resources,
        counts: &[(Location, u32)],
    ) -> Vec<(u64, u32)> {
        let (role, widest, counts) = (Role::Stage(stage), Locality::OffSwitch, counts.to_vec());
        self.send(Event::Asked(Ask { app: AppId(app), priority: stage, role, size, widest, counts }))
    }

    pub fn ask_for_master(&mut self, app: u64) {
        let (role, widest, counts) = (Role::Master, Locality::OffSwitch, vec![(Location::Anywhere, 1)]);
        self.send(Event::Asked(Ask { app: AppId(app), priority: 99, role, size: slots(1), widest, counts }));
    }

    /// An ask that may be served only on these nodes.
    pub fn ask_strictly(&mut self, app: u64, stage: u32, nodes: &[u32]) {
        let mut counts: Vec<_> = nodes.iter().map(|&node| (Location::Node(NodeId(node)), 1)).collect();
        counts.push((Location::Anywhere, nodes.len() as u32));
        let (role, widest) = (Role::Stage(stage), Locality::Node);
        self.send(Event::Asked(Ask {
            app: AppId(app),
            priority: stage,
            role,
            size: slots(1),
            widest,
            counts,
        }));
    }

    /// It asks for all of its stages.
    pub fn submit(&mut self, app: u64, submission: Submission) {
        self.enter(app, submission.clone());
        for (index, stage) in (0..).zip(submission.stages) {
            self.ask(app, index, stage.containers.size(), &[(Location::Anywhere, stage.tasks)]);
        }
    }

    pub fn finish(&mut self, app: u64) {
        self.containers.retain(|_, (placement, _)| placement.app.0 != app);
        self.send(Event::Finished { app: AppId(app), outcome: None });
    }

    pub fn beat(&mut self, node: u32) -> Vec<(u64, u32)> {
        self.send(Event::Heartbeat(NodeId(node)))
    }

    /// Its node then reports at once.
    pub fn end(&mut self, container: ContainerId, exit: Exit) -> Vec<(u64, u32)> {
        let Some((placement, _)) = self.containers.remove(&container) else { return Vec::new() };
        [self.send(Event::Ended { container, exit }), self.beat(placement.node.0)].concat()
    }

    /// Each second, tasks that are due end, and every node reports.
    pub fn pass(&mut self, seconds: i64) -> Vec<(u64, u32)> {
        let mut placed = Vec::new();
        for _ in 0..seconds {
            self.now = self.now + 1000;
            for (container, (placement, since)) in self.containers.clone() {
                if self
                    .seconds
                    .get(&placement.app.0)
                    .is_some_and(|seconds| self.now - since >= 1000 * seconds)
                {
                    placed.extend(self.end(container, Exit::Finished));
                }
            }
            self.nodes.clone().into_iter().for_each(|node| placed.extend(self.beat(node.0)));
        }
        placed
    }

    /// The seconds until it has a container, if that is within `most`.
    pub fn wait_for(&mut self, app: u64, most: i64) -> Option<i64> {
        (1..=most).find(|_| self.pass(1).iter().any(|placed| placed.0 == app))
    }

    pub fn held_by(&self, app: u64) -> Vec<ContainerId> {
        self.containers
            .iter()
            .filter(|(_, (placement, _))| placement.app.0 == app)
            .map(|(&id, _)| id)
            .collect()
    }

    pub fn why(&self, app: u64) -> String {
        self.scheduler.explain_app(AppId(app)).unwrap().reason.code
    }
}
