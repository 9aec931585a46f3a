//! Compares two replays: how their figures differ, and which queues, users and job types are worse off.

use std::collections::BTreeMap;

use yarnwise_analysis::{Breakdown, GroupEffect, Metrics, PolicyName, PolicyRun, Results, is_worse};

use crate::output::{percent, shortened};
use crate::reports::words::{change, counted, duration, durations};

const SHARE_OF_JOBS_THAT_MATTERS: f64 = 0.005;
const GROUPS_NAMED: usize = 3;

pub fn mean(run: &PolicyRun, figure: impl Fn(&Metrics) -> Option<f64>) -> Option<f64> {
    run.estimate(figure).map(|estimate| estimate.mean)
}

fn unfinished_share(run: &PolicyRun) -> f64 {
    mean(run, |m| Some(m.unfinished_jobs as f64 / (m.finished_jobs + m.unfinished_jobs) as f64))
        .unwrap_or(0.0)
}

/// Two runs are comparable only if they finish some jobs, and nearly the same share of them.
pub fn are_comparable(runs: [&PolicyRun; 2]) -> bool {
    let [before, after] = runs.map(unfinished_share);
    (before - after).abs() <= SHARE_OF_JOBS_THAT_MATTERS && before < 1.0
}

/// Describes how a figure changes, such as `from 60 s to 30 s (50% less)`.
pub fn describe_shift(
    [before, after]: [&PolicyRun; 2],
    figure: fn(&Metrics) -> Option<f64>,
    show: fn([f64; 2]) -> [String; 2],
) -> Option<String> {
    let before = mean(before, figure)?;
    let after = mean(after, figure)?;
    let [from, to] = show([before, after]);
    Some(format!("from {from} to {to} ({})", change(before, after)))
}

pub fn describe_times(runs: [&PolicyRun; 2]) -> Option<String> {
    if !are_comparable(runs) {
        let [before, after] = runs.map(unfinished_share);
        if before.min(after) == 1.0 {
            return Some("still no job can finish".into());
        }
        let rest = mean(runs[1], |m| m.mean_completion_s)
            .map(|seconds| format!(", and the others take {} on average", duration(seconds)));
        return Some(format!(
            "the jobs that cannot finish go from {} to {}{}",
            percent(before),
            percent(after),
            rest.unwrap_or_default()
        ));
    }
    let [mean, p95] = [
        describe_shift(runs, |m| m.mean_completion_s, durations)?,
        describe_shift(runs, |m| m.p95_completion_s, durations)?,
    ];
    Some(format!("mean completion goes {mean}, and p95 {p95}"))
}

/// Returns a group's mean completion before and after. The second is infinite if fewer of its jobs finish.
fn mean_before_and_after(
    before: &BTreeMap<String, (f64, f64)>,
    name: &str,
    (finished, seconds): (f64, f64),
) -> Option<(f64, f64)> {
    let &(finished_before, seconds_before) = before.get(name)?;
    let has_lost_jobs = finished < finished_before - SHARE_OF_JOBS_THAT_MATTERS;
    let seconds_after = if has_lost_jobs { f64::INFINITY } else { seconds };
    Some((seconds_before, seconds_after))
}

/// Names the groups whose mean completion worsens most from the first side to the second.
pub fn worse_off_groups(sides: [(&Results, PolicyName); 2]) -> Vec<String> {
    let mut named = Vec::new();
    let mut is_everyone = false;
    for breakdown in Breakdown::ALL {
        let [before, after] = sides.map(|(results, policy)| {
            let at = results.runs.iter().position(|run| run.policy == policy);
            let figures = |group: GroupEffect| {
                let times = group.times[at?];
                let finished_share_and_mean =
                    times.map_or((0.0, 0.0), |times| (times.jobs as f64 / group.jobs as f64, times.mean));
                Some((group.name, finished_share_and_mean))
            };
            results.groups(breakdown).into_iter().filter_map(figures).collect::<BTreeMap<_, _>>()
        });
        let pairs = after.iter().filter_map(|(name, &own)| {
            mean_before_and_after(&before, name, own).map(|(before, after)| (name, before, after))
        });
        let mut worse: Vec<_> =
            pairs.filter(|&(_, before, after)| before > 0.0 && is_worse(before, after)).collect();
        worse.sort_by(|a, b| (b.2 / b.1).total_cmp(&(a.2 / a.1)));
        if worse.len() == after.len() {
            if after.len() > 1 {
                named.push(format!("every {}", breakdown.name()));
            }
            is_everyone |= !after.is_empty();
            continue;
        }
        let shown = worse.iter().take(GROUPS_NAMED).map(|(name, before, after)| {
            let effect = if after.is_finite() {
                durations([*before, *after]).join(" to ")
            } else {
                "fewer jobs finish".into()
            };
            format!("{} {:?} ({effect})", breakdown.name(), shortened(name))
        });
        named.extend(shown);
        if worse.len() > GROUPS_NAMED {
            named.push(counted(worse.len() - GROUPS_NAMED, &format!("other {}", breakdown.name())));
        }
    }
    if is_everyone && named.is_empty() { vec!["the jobs as a whole".into()] } else { named }
}
