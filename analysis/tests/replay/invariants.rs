//! No node is overfull, no task is lost or run twice, no gang is partial, and accounts return to zero.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use yarnwise_domain::ContainerGroup;
use yarnwise_scheduler::{Learner, Scheduler, Systems};
use yarnwise_simulator::generated_history;

use crate::setup::*;

/// It also keeps its own account of each node, so that it does not take the scheduler's word.
struct Audited {
    scheduler: Scheduler<Learner>,
    room: BTreeMap<NodeId, Resources>,
    proposed: BTreeMap<ProposalId, Proposal>,
    containers: BTreeMap<ContainerId, Placement>,
}

impl Audited {
    fn take(&mut self, id: ContainerId, placement: Placement) {
        let room = self.room.get_mut(&placement.node).unwrap();
        assert!(placement.size.fits_in(*room), "{placement:?} overfills its node");
        *room -= placement.size;
        self.containers.insert(id, placement);
    }

    fn give_back(&mut self, id: ContainerId) -> Placement {
        let placement = self.containers.remove(&id).unwrap();
        *self.room.get_mut(&placement.node).unwrap() += placement.size;
        placement
    }
}

impl Policy for Audited {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            match event {
                Event::NodeAdded(node) => drop(self.room.insert(node.id, node.capacity)),
                Event::Confirmed { proposal, containers } => {
                    let placements = self.proposed.remove(proposal).unwrap().placements;
                    containers.iter().zip(placements).for_each(|(&id, placement)| self.take(id, placement));
                }
                &Event::Resized { container, size } => {
                    let placement = self.give_back(container);
                    self.take(container, Placement { size, ..placement });
                }
                &Event::Ended { container, .. } => drop(self.give_back(container)),
                _ => {}
            }
            self.scheduler.decide(now, std::slice::from_ref(event), decisions)?;
            self.scheduler.audit().unwrap();
        }
        self.scheduler.decide(now, &[], decisions)?;
        for decision in decisions.iter() {
            if let Decision::Place(proposal) = decision {
                self.proposed.insert(proposal.id, proposal.clone());
            }
        }
        Ok(())
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        self.scheduler.place_blocks(request)
    }
}

pub fn audited(workload: &Workload, cluster: &Cluster, seed: u64) -> Replay {
    let scheduler = Scheduler::new(Learner::default(), Systems::default());
    let (room, proposed, containers) = Default::default();
    let mut policy = Audited { scheduler, room, proposed, containers };
    let replay = replay(workload, cluster, &mut policy, ReplayOptions { seed, ..OPTIONS }).unwrap();
    assert!(policy.scheduler.is_idle() && policy.containers.is_empty());
    assert!(replay.jobs.iter().all(|job| job.fate != Fate::Stalled));
    assert_eq!(replay.usage.partial_gang_seconds, 0.0);
    replay
}

fn any_stage() -> impl Strategy<Value = (StageRequest, StageOutcome)> {
    (1..10_u32, 0.0..40.0, 200..4000_u32, 100.0..4000.0, 0..12_u8).prop_map(
        |(tasks, seconds, asked, peak, kind)| {
            let mut job = job(0, tasks, seconds, asked, peak);
            let request = StageRequest {
                containers: ContainerGroup {
                    is_gang: matches!(kind, 0..=2),
                    min_containers: (kind == 2).then_some(2),
                    max_containers: matches!(kind, 2..=4).then_some(5),
                    bitstream: ["zip", "aes"]
                        .get(usize::from(kind).wrapping_sub(4))
                        .copied()
                        .unwrap_or_default()
                        .into(),
                    ..job.submission.stages[0].containers.clone()
                },
                ..job.submission.stages.remove(0)
            };
            (request, job.outcome.stages.remove(0))
        },
    )
}

fn any_job() -> impl Strategy<Value = Job> {
    (0..400_i64, prop::collection::vec(any_stage(), 1..4), 0..3_u32, any::<[bool; 2]>()).prop_map(
        |(at, stages, priority, [has_master, is_etl])| {
            let mut job = Job { master_memory_mb: has_master.then_some(512), ..job(at, 1, 1.0, 1, 1.0) };
            (job.submission.stages, job.outcome.stages) = stages.into_iter().unzip();
            (0..)
                .zip(&mut job.submission.stages)
                .for_each(|(index, stage)| stage.name = format!("stage {index}"));
            for index in 1..job.submission.stages.len() {
                job.submission.stages[index].is_with_previous = true;
                job.submission.stages[index].is_with_previous = job.submission.validate().is_ok();
            }
            job.submission.priority = Some(priority);
            job.submission.queue = if is_etl { "etl" } else { "adhoc" }.into();
            job
        },
    )
}

const VARIED: &str = "spare = 2\nracks = 2
[[nodes]]\ncount = 2\nvcores = 8\nmemory_mb = 8192\nfpgas = 1\nspeed = 2
[[queues]]\nname = \"etl\"\nguarantee = 0.4\nlimit = 0.7
[failures]\ncount = 6\nevery_seconds = 60\nrepair_seconds = 45";

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn they_hold_for_any_jobs_under_every_policy(mut jobs in prop::collection::vec(any_job(), 1..12), seed in 0..100_u64) {
        jobs.extend(generated_history(seed, 2).into_iter().map(|mut job| {
            job.submission.submit_time = Timestamp(50_000);
            job
        }));
        let cluster = cluster_with(4, VARIED);
        let workload = Workload::new(&jobs, &cluster, seed);
        let whatif = WhatIf::new(&workload, &cluster, ReplayOptions { seed, ..OPTIONS });
        for replay in PolicyName::ALL.map(|name| whatif.run(name).unwrap()).iter().chain([&audited(&workload, &cluster, seed)]) {
            assert_each_task_finished_once(&workload, replay);
            for attempt in &replay.attempts {
                let alongside = replay.attempts.iter().filter(|other| other.node == attempt.node && (other.start..other.end).contains(&attempt.start));
                let held: Resources = alongside.map(|other| other.size).sum();
                prop_assert!(held.memory_mb() <= 8192 && held.fpgas() <= u64::from((4..6).contains(&attempt.node.0)));
            }
        }
    }
}

#[test]
fn they_hold_after_every_event_of_the_mixed_scenario() {
    let cluster = Scenario::Mixed.cluster().unwrap();
    for seed in 1..=5 {
        let workload = Scenario::Mixed.workload(&cluster, seed);
        let replay = audited(&workload, &cluster, seed);
        assert!(replay.jobs.iter().all(|job| job.fate == Fate::Finished) && replay.usage.node_failures > 0);
        assert_each_task_finished_once(&workload, &replay);
    }
}
