//! The application masters: one state machine for each framework.

mod bsp;
mod dynamic_allocation;
mod executor_lives;
mod gang;
mod machine;
mod mapreduce;
mod per_task;
mod spark;
mod stream;
mod tez;

use std::ops::Range;

use yarnwise_domain::{GroupKind, Timestamp};

use crate::plan::JobPlan;
pub(in crate::simulation) use machine::{ApplicationMaster, MasterEvent, MasterStatus};

/// One state machine runs all the stages of MapReduce, whose reduces start before its maps have ended, and
/// of Tez, whose stages share containers.
pub(in crate::simulation) fn runs_all_stages(plan: &JobPlan) -> bool {
    plan.pool.is_some() || is_mapreduce(plan)
}

pub(in crate::simulation) fn is_mapreduce(plan: &JobPlan) -> bool {
    let [map, reduce] = &plan.submission.stages[..] else { return false };
    let is_per_task = [map, reduce].iter().all(|stage| stage.containers.kind() == GroupKind::PerTask);
    plan.master.is_some()
        && is_per_task
        && plan.graph.parent_stages(1).eq([0])
        && !plan.stages[0].has_executors
}

/// Chooses the state machine for stages that start together.
pub(in crate::simulation) fn for_stages(
    plan: &JobPlan,
    stages: Range<usize>,
    now: Timestamp,
) -> Box<dyn ApplicationMaster> {
    let first = stages.start;
    match &plan.pool {
        Some(pool) if plan.stages[0].has_executors => {
            return Box::new(spark::Spark::new(plan, pool.clone(), now));
        }
        Some(pool) => return Box::new(tez::Tez::new(plan, pool.clone())),
        None => {}
    }
    match plan.submission.stages[first].containers.kind() {
        GroupKind::Pool => Box::new(stream::Stream::new(plan, stages, now)),
        GroupKind::Gang => Box::new(bsp::Bsp::new(stages, now)),
        GroupKind::PerTask if is_mapreduce(plan) => Box::new(mapreduce::MapReduce::default()),
        GroupKind::PerTask if plan.stages[first].has_executors => {
            Box::new(executor_lives::ExecutorLives::new(first))
        }
        GroupKind::PerTask => Box::new(per_task::PerTask { stage: first }),
    }
}
