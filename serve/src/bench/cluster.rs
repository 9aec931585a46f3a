//! A ResourceManager whose cluster is always full. Nodes report in turn, once in each simulated
//! second, and each report ends the node's oldest container. As soon as a job has all of its
//! containers, another is submitted, so the same number always wait. Under the plug-in's load, a job
//! asks for its tasks once it has a master.

use std::collections::VecDeque;
use std::sync::Arc;

use prost::Message;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashMap;
use yarnwise_domain::{
    AppId, Ask, ContainerId, Event, Exit, Locality, Location, NodeId, NodeInfo, ProposalId, RackId,
    Resources, Role, Timestamp,
};

use super::BenchLoad;
use super::blocks::{InputBlocks, RACK_NODES};
use super::jobs::{self, START};
use super::pump::Peer;
use crate::wire::pb::{self, decision::Kind};

const NODE: (u64, u64) = (64 << 10, 16);
const PRIORITY: u32 = 20;
const MASTER: Resources = Resources::new(2048, 1);
const SUBMITTED_IN_A_REQUEST: u32 = 20;
const NODES_IN_A_REQUEST: u32 = 1000;

struct BenchApp {
    size: Resources,
    unplaced: u32,
    unfinished: u32,
    blocks: Option<InputBlocks>,
    master: Option<ContainerId>,
}

impl BenchApp {
    fn first_ask(&self, app: AppId) -> Event {
        let mut counts = self.blocks.as_ref().map(InputBlocks::counts).unwrap_or_default();
        counts.push((Location::Anywhere, self.unplaced));
        ask(app, self.size, counts)
    }
}

pub(super) struct BusyCluster {
    load: BenchLoad,
    random: Xoshiro256PlusPlus,
    /// Each node's containers, oldest first.
    nodes: Vec<VecDeque<(ContainerId, AppId)>>,
    apps: FxHashMap<AppId, BenchApp>,
    outbox: Vec<pb::Event>,
    sequence: u64,
    submitted: u64,
    waiting: u32,
    pub heartbeats: u64,
    pub placements: u64,
    /// The bytes sent and received, which are counted only while this is `Some`.
    pub bytes: Option<u64>,
}

impl BusyCluster {
    pub fn new(load: BenchLoad) -> Self {
        let config = if load.is_like_plug_in { jobs::queue_tree() } else { jobs::flat_queues() };
        Self {
            load,
            random: Xoshiro256PlusPlus::seed_from_u64(1),
            nodes: Vec::new(),
            apps: FxHashMap::default(),
            outbox: vec![(&Event::Configured(Box::new(config))).into()],
            sequence: 0,
            submitted: 0,
            waiting: 0,
            heartbeats: 0,
            placements: 0,
            bytes: None,
        }
    }

    fn now(&self) -> Timestamp {
        START + (self.heartbeats * 1000 / u64::from(self.load.nodes)) as i64
    }

    fn tell(&mut self, event: Event) {
        self.outbox.push((&event).into());
    }

    fn add_node(&mut self) {
        let id = self.nodes.len() as u32;
        self.nodes.push(VecDeque::new());
        let capacity = Resources::new(NODE.0, NODE.1);
        self.tell(Event::NodeAdded(NodeInfo::ordinary(NodeId(id), RackId(id / RACK_NODES), capacity)));
    }

    fn submit(&mut self) {
        self.submitted += 1;
        self.waiting += 1;
        let app = AppId(self.submitted);
        let submission = jobs::recurring(self.submitted, self.now(), &mut self.random);
        let tasks = submission.stages[0].tasks;
        let size = submission.stages[0].containers.size();
        let reads_blocks = self.random.gen_bool(self.load.local_share);
        let blocks = reads_blocks.then(|| InputBlocks::new(tasks, self.load.nodes, &mut self.random));
        let job = BenchApp { size, unplaced: tasks, unfinished: tasks, blocks, master: None };
        let (submission, first_ask) = if self.load.is_like_plug_in {
            let (role, widest, counts) = (Role::Master, Locality::OffSwitch, vec![(Location::Anywhere, 1)]);
            let for_master = Ask { app, priority: 0, role, size: MASTER, widest, counts };
            (jobs::as_on_yarn(submission, reads_blocks, &mut self.random), Event::Asked(for_master))
        } else {
            (submission, job.first_ask(app))
        };
        self.apps.insert(app, job);
        self.tell(Event::Submitted { app, submission: Arc::new(submission) });
        self.tell(first_ask);
    }

    fn beat(&mut self) {
        let node = (self.heartbeats % u64::from(self.load.nodes)) as usize;
        self.heartbeats += 1;
        if let Some((container, id)) = self.nodes[node].pop_front() {
            self.tell(Event::Ended { container, exit: Exit::Finished });
            let is_over = self.apps.get_mut(&id).is_some_and(|app| {
                app.unfinished -= 1;
                app.unfinished == 0
            });
            if is_over && let Some(app) = self.apps.remove(&id) {
                if let Some(container) = app.master {
                    self.tell(Event::Ended { container, exit: Exit::Finished });
                }
                let outcome = jobs::outcome(app.size, self.now(), &mut self.random);
                self.tell(Event::Finished { app: id, outcome: Some(Box::new(outcome)) });
            }
        }
        self.tell(Event::Heartbeat(NodeId(node as u32)));
    }

    fn commit(&mut self, proposal: &pb::Group) {
        let [pb::Placement { app, node, stage, .. }] = proposal.placements[..] else { return };
        let id = AppId(app);
        let proposal = ProposalId(proposal.id);
        let Some(app) = self.apps.get_mut(&id).filter(|app| app.unplaced > 0) else {
            return self.tell(Event::Rejected(proposal));
        };
        self.placements += 1;
        let container = ContainerId(self.placements * u64::from(self.load.nodes) + u64::from(node));
        let changed = if stage.is_none() {
            app.master = Some(container);
            Some(app.first_ask(id))
        } else {
            app.unplaced -= 1;
            self.waiting -= u32::from(app.unplaced == 0);
            self.nodes[node as usize].push_back((container, id));
            app.blocks.as_mut().map(|blocks| ask(id, app.size, blocks.take(node)))
        };
        self.tell(Event::Confirmed { proposal, containers: [container].into() });
        if let Some(event) = changed {
            self.tell(event);
        }
    }

    /// Moves the container to the front of its node's queue, so that it ends at the next heartbeat.
    fn preempt(&mut self, container: ContainerId) {
        let node = &mut self.nodes[(container.0 % u64::from(self.load.nodes)) as usize];
        if let Some(at) = node.iter().position(|running| running.0 == container) {
            node.swap(0, at);
        }
    }
}

fn ask(app: AppId, size: Resources, counts: Vec<(Location, u32)>) -> Event {
    Event::Asked(Ask {
        app,
        priority: PRIORITY,
        role: Role::Stage(0),
        size,
        widest: Locality::OffSwitch,
        counts,
    })
}

impl Peer for BusyCluster {
    type Request = pb::ScheduleRequest;
    type Reply = pb::ScheduleReply;

    /// Heartbeats begin once every node and job has been sent.
    fn next_request(&mut self, heartbeats: u64) -> pb::ScheduleRequest {
        let missing_nodes = self.load.nodes - self.nodes.len() as u32;
        for _ in 0..missing_nodes.min(NODES_IN_A_REQUEST) {
            self.add_node();
        }
        if missing_nodes == 0 {
            let missing_apps = self.load.apps - self.waiting;
            for _ in 0..missing_apps.min(SUBMITTED_IN_A_REQUEST) {
                self.submit();
            }
        }
        if self.submitted >= self.load.apps.into() {
            for _ in 0..heartbeats {
                self.beat();
            }
        }
        self.sequence += 1;
        let request = pb::ScheduleRequest {
            sequence: self.sequence,
            time_ms: Some(self.now().0),
            hello: (self.sequence == 1)
                .then(|| pb::Hello { sizes_fixed: self.load.is_like_plug_in, ..pb::Hello::default() }),
            events: std::mem::replace(&mut self.outbox, Vec::with_capacity(4)),
        };
        if let Some(bytes) = &mut self.bytes {
            *bytes += request.encoded_len() as u64;
        }
        request
    }

    fn handle_reply(&mut self, reply: pb::ScheduleReply) {
        if let Some(bytes) = &mut self.bytes {
            *bytes += reply.encoded_len() as u64;
        }
        for decision in &reply.decisions {
            match decision.kind {
                Some(Kind::Place(ref proposal)) => self.commit(proposal),
                Some(Kind::Preempt(container)) => self.preempt(ContainerId(container)),
                _ => {}
            }
        }
    }
}
