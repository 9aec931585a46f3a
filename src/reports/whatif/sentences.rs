//! Writes the findings of a what-if report as English sentences.

use std::collections::BTreeSet;

use yarnwise_analysis::{
    Dependencies, Goal, Point, PolicyName, PolicyRun, Setting, Smallest, Times, is_worse,
};
use yarnwise_simulator::BaselineKind;

use super::comparison::{are_comparable, describe_shift, describe_times, mean, worse_off_groups};
use super::{CostEstimate, WhatifReport};
use crate::output::shortened;
use crate::reports::words::{change, counted, duration, durations, listed, number};

const PAIRS_NAMED: usize = 3;
const CLEARLY_BETTER: f64 = 0.95;

pub fn display_name(policy: PolicyName) -> &'static str {
    match policy {
        PolicyName::Learned => "yarnwise",
        PolicyName::CapacityVpa => "Capacity Scheduler with rule-of-thumb sizes",
        PolicyName::Oracle => "yarnwise with perfect predictions",
        PolicyName::BaselineScheduler(kind) => match kind {
            BaselineKind::Fifo => "FIFO",
            BaselineKind::Capacity => "Capacity Scheduler",
            BaselineKind::Fair => "Fair Scheduler",
            BaselineKind::CapacityDefault => "untuned Capacity Scheduler",
            BaselineKind::FairDefault => "untuned Fair Scheduler",
            BaselineKind::Hama => "Hama",
        },
    }
}

fn seconds(run: &PolicyRun) -> Option<f64> {
    mean(run, |m| m.mean_completion_s)
}

fn memory_held(runs: [&PolicyRun; 2]) -> Option<String> {
    describe_shift(
        runs,
        |m| Some(m.held_gb_hours),
        |hours| hours.map(|hours| format!("{} GiB-hours", number(hours))),
    )
}

/// Names the quickest stock policy, if yarnwise's gain over the baseline is mostly to be had with it.
fn stock_rival<'a>(
    [today, ours]: [&PolicyRun; 2],
    runs: impl Iterator<Item = &'a PolicyRun>,
) -> Option<String> {
    let others = runs.filter(|run| {
        !matches!(run.policy, PolicyName::Learned | PolicyName::Oracle) && are_comparable([run, ours])
    });
    let (best, best_seconds) =
        others.filter_map(|run| Some((run.policy, seconds(run)?))).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let today = seconds(today)?;
    let ours = seconds(ours)?;
    if !is_worse(best_seconds, today) || best_seconds > today.midpoint(ours) {
        return None;
    }
    let verdict = if best_seconds < CLEARLY_BETTER * ours {
        "A stock policy does better"
    } else {
        "A stock policy gives much of that gain"
    };
    let cause = if best == PolicyName::FIFO {
        " It ignores queues and vcores, and has no cap on application masters."
    } else {
        ""
    };
    Some(format!(
        "{verdict}: under {}, mean completion is {}.{cause}",
        display_name(best),
        duration(best_seconds)
    ))
}

impl WhatifReport {
    pub fn findings(&self) -> Vec<String> {
        self.changes()
            .into_iter()
            .chain(self.savings())
            .chain(self.money.as_ref().filter(|_| !self.is_money_asked_about()).map(CostEstimate::sentence))
            .chain(self.parts_of_gain())
            .chain(self.stock_and_learned().and_then(|rivals| stock_rival(rivals, self.results.runs.iter())))
            .chain(self.worse_off())
            .chain(self.quickest_policy())
            .chain(self.sweep_ends())
            .chain(self.dependencies_found())
            .chain(self.agreement())
            .collect()
    }

    fn changes(&self) -> Vec<String> {
        let Some(change) = &self.change else { return Vec::new() };
        let sentence = |runs @ [old, new]: [&PolicyRun; 2]| {
            let losers = worse_off_groups([(&change.before, old.policy), (&self.results, new.policy)]);
            let losers = (!losers.is_empty()).then(|| format!(" Worse off: {}.", listed(&losers)));
            let accelerated = describe_shift(runs, |m| m.accelerated_completion_s, durations)
                .map(|shift| format!(" Jobs that use FPGAs go {shift}."));
            let switch = if old.policy == new.policy {
                String::new()
            } else {
                format!(" in place of {},", display_name(old.policy))
            };
            Some(format!(
                "With {}, under {}{switch} {}.{}{}",
                change.description,
                display_name(new.policy),
                describe_times(runs)?,
                accelerated.unwrap_or_default(),
                losers.unwrap_or_default()
            ))
        };
        self.before_and_after().into_iter().filter_map(sentence).collect()
    }

    pub(super) fn smallest_cluster(&self) -> Option<String> {
        let (goal, found) = self.smallest.as_ref()?;
        let cluster = &self.results.cluster;
        let beside =
            cluster.config().spare.map(|spare| format!(" beside {} spare", spare.nodes)).unwrap_or_default();
        let need = |one: &Smallest| {
            let left_out = match one.run.by_seed[0].unfinished_jobs {
                0 => String::new(),
                jobs => format!(" (leaving out {} that cannot finish)", counted(jobs, "job")),
            };
            format!("{} needs {}{beside}{left_out}", display_name(one.run.policy), counted(one.nodes, "node"))
        };
        let (met, unmet): (Vec<_>, Vec<_>) = found.iter().partition(|one| one.is_met);
        let enough = (!met.is_empty()).then(|| {
            let needs: Vec<String> = met.into_iter().map(need).collect();
            format!(
                "To keep {}, {}. A node has {} GiB on average.",
                describe_goal(goal),
                listed(&needs),
                number(cluster.mean_node_mb() / 1024.0)
            )
        });
        let ideal = Times::of(self.results.runs[0].replay.jobs.iter().map(|job| job.ideal_seconds))?;
        let mut bounds = goal.seconds.into_iter().zip([ideal.mean, ideal.p95, ideal.longest]);
        let cause = if bounds.any(|(most, least)| most.is_some_and(|most| least > most)) {
            "The jobs take longer than that even when none waits."
        } else {
            "Something other than nodes holds jobs up, such as a queue's limit, the time to start, or more tasks on a node than it has cores."
        };
        let hopeless: Vec<String> = unmet.iter().map(|one| display_name(one.run.policy).into()).collect();
        let never = (!hopeless.is_empty()).then(|| {
            format!("Under {}, no number of nodes keeps {}. {cause}", listed(&hopeless), describe_goal(goal))
        });
        Some(enough.into_iter().chain(never).collect::<Vec<_>>().join(" "))
    }

    /// Compares the two ends of a sweep along one axis, or the quickest and slowest points of a grid.
    fn sweep_ends(&self) -> Vec<String> {
        let describe_point = |point: &Point| {
            let values = point.values.iter().map(|(setting, value)| format!("{} {value}", setting.name()));
            listed(&values.collect::<Vec<_>>())
        };
        let sentence = |policy| {
            let mut points: Vec<&Point> =
                self.sweep.iter().filter(|point| point.run.policy == policy).collect();
            if points.first()?.values.len() > 1 {
                let key = |point: &Point| seconds(&point.run).unwrap_or(f64::INFINITY);
                points.sort_by(|a, b| key(a).total_cmp(&key(b)));
            }
            let [first, .., last] = points[..] else { return None };
            let runs = [&first.run, &last.run];
            let is_of_risk =
                policy == PolicyName::Learned && first.values.iter().any(|value| value.0 == Setting::Risk);
            let kills =
                describe_shift(runs, |m| Some(m.usage.memory_kills as f64), |kills| kills.map(number));
            let trade = memory_held(runs)
                .zip(kills)
                .filter(|_| is_of_risk)
                .map(|(held, kills)| format!(" Memory held goes {held}, and kills {kills}."));
            let beside =
                || self.sweep.iter().filter(|point| point.values == last.values).map(|point| &point.run);
            let today = beside()
                .find(|run| Some(run.policy) == self.stock())
                .filter(|_| policy == PolicyName::Learned);
            let rival = today
                .and_then(|today| stock_rival([today, &last.run], beside()))
                .map(|rival| format!(" {rival}"));
            Some(format!(
                "From {} to {}, under {} {}.{}{}",
                describe_point(first),
                describe_point(last),
                display_name(policy),
                describe_times(runs)?,
                trade.unwrap_or_default(),
                rival.unwrap_or_default()
            ))
        };
        self.main_policies().into_iter().filter_map(sentence).collect()
    }

    fn savings(&self) -> Option<String> {
        let rivals = self.stock_and_learned()?;
        let kills = rivals
            .map(|run| mean(run, |m| Some(m.usage.memory_kills as f64)).unwrap_or(0.0).round() as usize);
        let kills = (kills[1] > kills[0])
            .then(|| format!(", at the cost of {} for memory", counted(kills[1] - kills[0], "more kill")));
        let totals =
            describe_shift(rivals, |m| Some(3600.0 * m.waiting_hours), durations).zip(memory_held(rivals));
        let totals = totals.filter(|_| are_comparable(rivals)).map(|(waiting, held)| {
            format!(" All jobs' waiting goes {waiting}, and memory held {held}{}.", kills.unwrap_or_default())
        });
        let opening = if self.change.is_some() { "After the change, with" } else { "With" };
        Some(format!(
            "{opening} yarnwise in place of {}, {}.{}",
            display_name(rivals[0].policy),
            describe_times(rivals)?,
            totals.unwrap_or_default()
        ))
    }

    fn parts_of_gain(&self) -> Option<String> {
        let [today, _] = self.stock_and_learned()?;
        let [plug_in, sizing] =
            self.parts.as_ref().filter(|parts| parts.iter().all(|part| are_comparable([today, part])))?;
        let gain = |part: &PolicyRun| Some(change(seconds(today)?, seconds(part)?));
        let held = change(mean(today, |m| Some(m.held_gb_hours))?, mean(sizing, |m| Some(m.held_gb_hours))?);
        Some(format!(
            "Each part by itself: the plug-in gives a mean completion of {} ({}). Sizing gives {} ({}). Memory held with sizing alone: {held}.",
            duration(seconds(plug_in)?),
            gain(plug_in)?,
            duration(seconds(sizing)?),
            gain(sizing)?
        ))
    }

    fn worse_off(&self) -> Option<String> {
        let [today, ours] =
            self.stock_and_learned().filter(|[today, _]| today.by_seed[0].finished_jobs > 0)?;
        let beside = format!("on average under yarnwise than under {}", display_name(today.policy));
        Some(match &worse_off_groups([(&self.results, today.policy), (&self.results, ours.policy)])[..] {
            [] => format!("No queue, user or job type is worse off {beside}."),
            named => format!("Worse off {beside}: {}.", listed(named)),
        })
    }

    fn dependencies_found(&self) -> Option<String> {
        let Dependencies { declared, in_workflows, repeated } = &self.dependencies;
        // Several users may run the same pair.
        let mut seen = BTreeSet::new();
        let distinct = repeated.iter().filter(|pair| seen.insert((&pair.follower, &pair.predecessor)));
        let mut pairs: Vec<String> = distinct
            .map(|pair| format!("{:?} after {:?}", shortened(&pair.follower), shortened(&pair.predecessor)))
            .collect();
        let others = pairs.split_off(PAIRS_NAMED.min(pairs.len())).len();
        pairs.extend((others > 0).then(|| counted(others, "other pair")));
        let runs: usize = repeated.iter().map(|pair| pair.runs).sum();
        let sources = [
            (*declared, "given by after_jobs".to_owned()),
            (*in_workflows, "inferred from workflows' ids".to_owned()),
            (runs, format!("inferred from runs that keep following one another ({})", listed(&pairs))),
        ];
        let found: Vec<String> = sources
            .into_iter()
            .filter(|source| source.0 > 0)
            .map(|(count, source)| format!("{} {source}", number(count as f64)))
            .collect();
        (!found.is_empty()).then(|| {
            format!("Jobs that wait for others: {}. --dependencies chooses which count.", listed(&found))
        })
    }

    /// Gives the quickest policy's times, when the report does not compare yarnwise with a stock policy.
    fn quickest_policy(&self) -> Option<String> {
        let timed = self.results.runs.iter().filter_map(|run| Some((run, seconds(run)?)));
        let (best, seconds) =
            timed.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| self.stock_and_learned().is_none())?;
        let rank = if self.results.runs.len() > 1 { ", which is the quickest," } else { "" };
        Some(format!(
            "Under {}{rank} mean completion is {}, and p95 {}.",
            display_name(best.policy),
            duration(seconds),
            duration(mean(best, |m| m.p95_completion_s)?)
        ))
    }
}

pub fn describe_goal(goal: &Goal) -> String {
    let bounds = Goal::FIGURES
        .iter()
        .zip(goal.seconds)
        .filter_map(|(figure, seconds)| Some(format!("{figure} completion within {}", duration(seconds?))));
    listed(&bounds.chain(goal.keeps_deadline.then(|| "the deadline".to_owned())).collect::<Vec<_>>())
}
