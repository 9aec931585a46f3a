//! Policies take over from each other at any message, and no container is placed twice.

use std::cell::RefCell;
use std::rc::Rc;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_scheduler::{Learner, Scheduler, Systems};

use crate::setup::*;

/// Of losing a connection, and of making one, at each message.
const CHANCE: f64 = 0.003;

#[derive(Clone)]
struct Flaky(Rc<RefCell<Xoshiro256PlusPlus>>);

struct Stream(Scheduler<Learner>, Flaky);

impl Flaky {
    fn strikes(&self) -> bool {
        self.0.borrow_mut().gen_bool(CHANCE)
    }

    fn connect(&self) -> Opened<Stream> {
        let scheduler = Scheduler::new(Learner::default(), Systems::default());
        Opened { stream: Stream(scheduler, self.clone()), is_shadow: self.0.borrow_mut().gen_bool(0.2) }
    }
}

impl Link for Flaky {
    type Stream = Stream;

    fn open(&mut self) -> Result<Option<Opened<Stream>>, PolicyError> {
        Ok(self.strikes().then(|| self.connect()))
    }

    fn lost(&mut self, _: &str) {}
}

impl Policy for Stream {
    /// It is the reply that is lost, after the server has acted.
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        self.0.decide(now, events, decisions)?;
        self.0.audit().unwrap();
        if self.1.strikes() { Err(PolicyError::Unavailable("lost".into())) } else { Ok(()) }
    }
}

/// The stub refuses a placement that overfills a node or that nobody asked for.
struct Strict(Failover<Flaky>);

impl Policy for Strict {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        assert!(!events.iter().any(|event| matches!(event, Event::Rejected(_))), "at {now}");
        self.0.decide(now, events, decisions)
    }

    fn skip_heartbeats(&mut self, count: u64) {
        self.0.skip_heartbeats(count);
    }
}

#[test]
fn every_task_finishes_once_however_often_the_server_comes_and_goes() {
    for (scenario, seed) in [(Scenario::Mixed, 1), (Scenario::Mixed, 2), (Scenario::SelfLearning, 1)] {
        let cluster = scenario.cluster().unwrap();
        let workload = scenario.workload(&cluster, seed);
        let link = Flaky(Rc::new(RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed))));
        let mut policy = Strict(Failover::new(link.clone(), link.connect()));

        let replay = replay(&workload, &cluster, &mut policy, OPTIONS).unwrap();

        assert!(replay.jobs.iter().all(|job| job.fate == Fate::Finished), "{scenario:?} {seed}");
        assert_each_task_finished_once(&workload, &replay);
        let by_stock = policy.0.granted_by_stock as f64 / policy.0.granted as f64;
        assert!((0.1..0.9).contains(&by_stock), "{by_stock}");
    }
}
