use std::sync::Arc;

use yarnwise_domain::{Ask, Location, NodeInfo, RackId, StageOutcome, StageRequest};

use super::*;

const SLOT: Resources = Resources::new(1024, 1);

struct Cluster {
    scheduler: Scheduler<Learner>,
    now: Timestamp,
}

fn submission(name: &str, tasks: u32) -> Submission {
    Submission { name: name.into(), stages: vec![StageRequest::named("map", tasks)], ..Submission::default() }
}

impl Cluster {
    fn new(learner: Learner, slots_by_node: &[u64]) -> Self {
        let mut cluster = Self { scheduler: Scheduler::new(learner), now: Timestamp(0) };
        for (id, &slots) in (0..).zip(slots_by_node) {
            let capacity = Resources::new(1024 * slots, slots);
            cluster.send(Event::NodeAdded(NodeInfo { id: NodeId(id), rack: RackId(id), capacity }));
        }
        cluster
    }

    fn send(&mut self, event: Event) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.scheduler.decide(self.now, &[event], &mut decisions).unwrap();
        self.scheduler.audit().unwrap();
        decisions
    }

    fn submit(&mut self, app: u64, name: &str, tasks: u32, data_on: Option<u32>) {
        let mut counts = vec![(Location::Anywhere, tasks)];
        counts.extend(data_on.map(|node| (Location::Node(NodeId(node)), tasks)));
        self.send(Event::Submitted { app: AppId(app), submission: Arc::new(submission(name, tasks)) });
        self.send(Event::Asked(Ask {
            app: AppId(app),
            priority: 20,
            role: Role::Stage(0),
            size: SLOT,
            counts,
        }));
    }

    /// The application and node of each placement, all of which are confirmed.
    fn beat(&mut self, node: u32) -> Vec<(u64, u32)> {
        let decisions = self.send(Event::Heartbeat(NodeId(node)));
        let confirm = |decision| {
            let Decision::Place(group) = decision else { panic!("{decision:?}") };
            self.send(Event::Confirmed { group: group.id, containers: [ContainerId(group.id.0)].into() });
            (group.placements[0].app.0, group.placements[0].node.0)
        };
        decisions.into_iter().map(confirm).collect()
    }
}

#[test]
fn the_job_with_least_work_left_goes_first() {
    let mut cluster = Cluster::new(Learner::default(), &[3]);
    cluster.submit(1, "large", 100, None);
    cluster.submit(2, "small", 2, None);
    assert_eq!(cluster.beat(0), [(2, 0), (2, 0), (1, 0)]);
}

#[test]
fn a_large_job_that_has_waited_long_enough_goes_before_a_new_small_one() {
    let mut cluster = Cluster::new(Learner::default(), &[1]);
    cluster.submit(1, "large", 10, None);
    cluster.now = cluster.now.plus_seconds(86_400.0);
    cluster.submit(2, "small", 1, None);
    assert_eq!(cluster.beat(0), [(1, 0)]);
}

#[test]
fn each_type_gets_its_share_before_another_borrows() {
    let mut learner = Learner::default();
    for name in ["first", "second"].repeat(600) {
        let stages = vec![StageOutcome { task_seconds: Some(10.0), ..StageOutcome::default() }];
        learner.learn_outcome(
            &submission(name, 1),
            &Outcome { label: name.into(), stages, ..Outcome::default() },
        );
    }
    let mut cluster = Cluster::new(learner, &[9]);
    cluster.submit(1, "first", 20, None);
    cluster.submit(2, "second", 200, None);
    let for_second = cluster.beat(0).iter().filter(|(app, _)| *app == 2).count();
    assert_eq!(for_second, 4);
}

#[test]
fn tasks_go_to_their_data_and_spread_only_after_a_wait() {
    let mut cluster = Cluster::new(Learner::default(), &[2, 1]);
    cluster.submit(1, "hot", 3, Some(1));
    assert_eq!(cluster.beat(0), [(1, 1)]);
    cluster.now = cluster.now + 3000;
    assert_eq!(cluster.beat(0), [(1, 0), (1, 0)]);
}

#[test]
fn a_memory_kill_is_answered_once_with_a_larger_size() {
    let mut cluster = Cluster::new(Learner::default(), &[2]);
    cluster.submit(1, "hungry", 2, None);
    cluster.beat(0);
    let mut kill = |id| cluster.send(Event::Ended { container: ContainerId(id), exit: Exit::OutOfMemory });
    assert_eq!(kill(0), [Decision::Size { app: AppId(1), stage: 0, size: Resources::new(2048, 1) }]);
    assert_eq!(kill(1), []);
    assert_eq!(kill(0), []);
}

#[test]
fn a_session_is_not_taken_for_a_small_job() {
    let mut cluster = Cluster::new(Learner::default(), &[1]);
    cluster.submit(1, "PySparkShell", 1, None);
    cluster.submit(2, "batch", 10, None);
    assert_eq!(cluster.beat(0), [(2, 0)]);
}
