//! Finds the fewest nodes that meet a goal for completion times. The cluster is doubled until it meets the
//! goal, and a binary search then narrows the count.

use std::str::FromStr;

use rayon::prelude::*;
use yarnwise_simulator::MAX_NODES;
use yarnwise_text::suggestion;

use super::{Case, PolicyRun, Study, StudyError};
use crate::{Metrics, PolicyName};

/// The search gives up after this many doublings in a row that gain almost nothing.
const IDLE_DOUBLINGS: u32 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Goal {
    /// The most seconds allowed for each of [`Goal::FIGURES`].
    pub seconds: [Option<f64>; 3],
    /// Every run must meet the study's deadline, under every seed.
    pub keeps_deadline: bool,
}

impl Goal {
    pub const FIGURES: [&str; 3] = ["mean", "p95", "longest"];

    /// Returns the highest ratio of a figure to its limit. The goal is met if this is at most 1.
    fn excess(self, run: &PolicyRun) -> f64 {
        let figure = |index: usize| {
            run.estimate(|m: &Metrics| {
                [m.mean_completion_s, m.p95_completion_s, m.longest_completion_s][index]
            })
        };
        let ratio = |index: usize| {
            let limit = self.seconds[index]?;
            let seconds = figure(index).map_or(f64::INFINITY, |estimate| estimate.mean);
            Some(seconds / limit)
        };
        let deadlines =
            run.by_seed.iter().filter_map(|metrics| metrics.deadline_used).filter(|_| self.keeps_deadline);
        (0..Self::FIGURES.len()).filter_map(ratio).chain(deadlines).fold(0.0, f64::max)
    }
}

/// Parses a limit such as `p95=10m` or `deadline`, or several separated by commas.
impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut goal = Self::default();
        for part in text.split(',') {
            if part == "deadline" {
                goal.keeps_deadline = true;
                continue;
            }
            let (name, time) =
                part.split_once('=').ok_or("give a figure and a time, such as p95=10m, or `deadline`")?;
            let unknown =
                || format!("{name:?} is not mean, p95 or longest{}", suggestion(name, Self::FIGURES));
            let index = Self::FIGURES.iter().position(|known| *known == name).ok_or_else(unknown)?;
            let units = [("", 1.0), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
            let seconds = units
                .into_iter()
                .find_map(|(unit, scale)| Some(scale * time.strip_suffix(unit)?.parse::<f64>().ok()?));
            let seconds = seconds
                .filter(|seconds| (1e-3..1e9).contains(seconds))
                .ok_or("give a time such as 90s, 10m or 1.5h")?;
            goal.seconds[index] = Some(seconds);
        }
        Ok(goal)
    }
}

pub struct Smallest {
    pub is_met: bool,
    /// The fewest nodes that meet the goal, or else the most that were tried.
    pub nodes: usize,
    pub run: PolicyRun,
}

impl Study<'_> {
    pub fn smallest(
        &self,
        case: &Case,
        goal: Goal,
        policies: &[PolicyName],
    ) -> Result<Vec<Smallest>, StudyError> {
        policies.par_iter().map(|&policy| self.bisect(case, goal, policy)).collect()
    }

    /// The search assumes that more nodes are never worse.
    fn bisect(&self, case: &Case, goal: Goal, policy: PolicyName) -> Result<Smallest, StudyError> {
        let run_on = |nodes| {
            let mut case = case.clone();
            case.cluster.resize(nodes).map_err(StudyError::Impossible)?;
            Ok::<_, StudyError>(self.run(&case, &[policy], false)?.runs.remove(0))
        };
        let unfinished =
            |run: &PolicyRun| run.by_seed.iter().map(|metrics| metrics.unfinished_jobs).sum::<usize>();
        let mut too_few = 0;
        let mut enough = case.cluster.node_count();
        let mut idle_doublings = 0;
        let mut best = run_on(enough)?;
        // No figure counts unfinished jobs, so the cluster also grows for as long as that finishes more of
        // them.
        while goal.excess(&best) > 1.0 || unfinished(&best) > 0 {
            if idle_doublings == IDLE_DOUBLINGS || enough == MAX_NODES {
                break;
            }
            let nodes = MAX_NODES.min(2 * enough);
            let larger = run_on(nodes)?;
            let misses_goal = goal.excess(&best) > 1.0;
            let is_faster = misses_goal && goal.excess(&larger) < 0.98 * goal.excess(&best);
            let finishes_more = unfinished(&larger) < unfinished(&best);
            idle_doublings = if is_faster || finishes_more { 0 } else { idle_doublings + 1 };
            if misses_goal {
                too_few = enough;
            }
            enough = nodes;
            best = larger;
        }
        if goal.excess(&best) > 1.0 {
            return Ok(Smallest { is_met: false, nodes: enough, run: best });
        }
        let unavoidable = unfinished(&best);
        while enough - too_few > 1 {
            let nodes = too_few.midpoint(enough);
            let run = run_on(nodes)?;
            if goal.excess(&run) <= 1.0 && unfinished(&run) <= unavoidable {
                enough = nodes;
                best = run;
            } else {
                too_few = nodes;
            }
        }
        Ok(Smallest { is_met: true, nodes: enough, run: best })
    }
}
