//! The first lines of a what-if report: yes or no to the question asked, who is hurt, by how much and when.

use std::collections::BTreeMap;

use yarnwise_analysis::{Deadline, DueRun, JobEffect, PolicyRun, Results, is_worse};
use yarnwise_domain::{Mean, Timestamp, queue_name};
use yarnwise_text::{template, without_secrets};

use super::{CostEstimate, WhatifReport, are_comparable, display_name, mean};
use crate::output::{percent, shortened};
use crate::reports::words::{change, counted, duration, durations, listed, number};

/// A change is harmless only if the slower jobs outnumber the faster by no more than this share of all.
const FEW_JOBS: f64 = 0.01;
/// yarnwise is worth having if it saves this share of the time or of the memory, and loses no more of either.
const CLEAR_GAIN: f64 = 0.05;
const NEARLY_EMPTY: f64 = 0.1;
const NAMED: usize = 3;
/// Chance alone may slow a user's few jobs, but not so many of them that are also most.
const LEAST_HURT_IN_A_GROUP: usize = 3;

pub struct Verdict {
    /// It is `None` where the simulation is too unlike the real cluster to answer for it.
    pub is_yes: Option<bool>,
    /// The first sentence has the answer.
    pub sentences: Vec<String>,
}

/// The counts of the jobs that are hurt.
pub struct Harm {
    pub jobs: usize,
    pub slower: usize,
    pub faster: usize,
    pub twice_as_long: usize,
    pub lost: usize,
}

impl Harm {
    pub fn among(effects: &[JobEffect]) -> Self {
        let count = |is: fn(&JobEffect) -> bool| effects.iter().filter(|effect| is(effect)).count();
        Self {
            jobs: count(|effect| effect.before.is_some() && effect.after.is_some()),
            faster: count(|effect| effect.reversed().loss().is_some()),
            slower: count(|effect| effect.loss().is_some()),
            twice_as_long: count(|effect| effect.takes_twice_as_long()),
            lost: count(|effect| effect.no_longer_finishes()),
        }
    }

    fn phrase(&self) -> String {
        let verb = |count: usize, one: &str, many: &str| {
            format!("{} {}", number(count as f64), if count == 1 { one } else { many })
        };
        let all = counted(self.jobs, "job");
        let mut parts = vec![match self.slower {
            0 => "no job gets noticeably slower".to_owned(),
            1 if self.jobs == 1 => "the one job gets slower".to_owned(),
            slower => verb(slower, &format!("of {all} gets slower"), &format!("of {all} get slower")),
        }];
        parts.extend(
            (self.twice_as_long > 0).then(|| {
                verb(self.twice_as_long, "takes twice as long or more", "take twice as long or more")
            }),
        );
        parts.extend((self.lost > 0).then(|| verb(self.lost, "no longer finishes", "no longer finish")));
        let faster = (self.slower > 0 && self.faster > 0)
            .then(|| format!(", while {}", verb(self.faster, "gets faster", "get faster")));
        listed(&parts) + &faster.unwrap_or_default()
    }
}

/// Any change shuffles the order of a busy cluster's jobs, so that some lose and as many gain. Harm is what goes
/// beyond that, or falls on a whole queue, user or recurring job.
fn is_harmless(effects: &[JobEffect]) -> bool {
    let harm = Harm::among(effects);
    let help = Harm::among(&effects.iter().map(JobEffect::reversed).collect::<Vec<_>>());
    let mut queues = BTreeMap::<&str, GroupHarm>::new();
    let mut others = BTreeMap::<(&str, Option<String>), GroupHarm>::new();
    for effect in effects {
        let user = effect.job.user.as_str();
        queues.entry(queue_name(effect.queue)).or_default().add(effect);
        others.entry((user, None)).or_default().add(effect);
        others.entry((user, Some(template(&effect.job.name)))).or_default().add(effect);
    }
    harm.lost == 0
        && harm.twice_as_long <= help.twice_as_long
        && harm.slower as f64 <= help.slower as f64 + FEW_JOBS * harm.jobs as f64
        && !queues.values().any(GroupHarm::has_a_worse_mean)
        && !others.values().any(|group| group.has_a_worse_mean() && group.is_mostly_slower())
}

#[derive(Default)]
struct GroupHarm {
    before: Mean,
    after: Mean,
    slower: usize,
}

impl GroupHarm {
    fn add(&mut self, effect: &JobEffect) {
        let Some([before, after]) = effect.seconds() else { return };
        self.before.add(before);
        self.after.add(after);
        self.slower += usize::from(effect.loss().is_some());
    }

    fn has_a_worse_mean(&self) -> bool {
        self.before.value().zip(self.after.value()).is_some_and(|(before, after)| is_worse(before, after))
    }

    fn is_mostly_slower(&self) -> bool {
        self.slower >= LEAST_HURT_IN_A_GROUP && 2 * self.slower > self.before.count()
    }
}

fn queue_of(effect: &JobEffect) -> Option<String> {
    let [before, after] = [effect.queue, effect.queue_after].map(|queue| shortened(queue_name(queue)));
    Some(if before == after {
        format!("queue {before:?}")
    } else {
        format!("those moved from queue {before:?} to {after:?}")
    })
}

fn user_of(effect: &JobEffect) -> Option<String> {
    (!effect.job.user.is_empty()).then(|| format!("user {:?}", shortened(&effect.job.user)))
}

fn answer(is_yes: bool) -> &'static str {
    if is_yes { "Yes" } else { "No" }
}

impl WhatifReport {
    /// Returns the two replays that the question compares: today's policy before and after the change, or else
    /// today's policy and yarnwise.
    pub fn sides(&self) -> Option<[(&Results, &PolicyRun); 2]> {
        let [before, after] = match self.change {
            Some(_) => *self.before_and_after().first()?,
            None => self.stock_and_learned()?,
        };
        Some([(self.as_is(), before), (&self.results, after)])
    }

    pub fn job_effects(&self) -> Vec<JobEffect<'_>> {
        self.sides().map(JobEffect::of_all).unwrap_or_default()
    }

    /// Returns the first lines: the nodes that were asked for, the verdict, and the money.
    pub fn headline(&self, verdict: Option<&Verdict>) -> Vec<String> {
        let money = self.money.as_ref().filter(|_| self.is_money_asked_about()).map(CostEstimate::sentence);
        let answer = verdict.into_iter().flat_map(|verdict| verdict.sentences.clone());
        self.smallest_cluster().into_iter().chain(answer).chain(money).collect()
    }

    /// Beside a change, what yarnwise would save is another question.
    pub(super) fn is_money_asked_about(&self) -> bool {
        self.change.is_none() || self.money.as_ref().is_some_and(CostEstimate::is_of_change)
    }

    /// Returns `None` where there is no question, or none that the replays can answer.
    pub fn verdict(&self) -> Option<Verdict> {
        if self.change.as_ref().is_some_and(|change| !change.is_modelled) {
            return None;
        }
        let effects = self.job_effects();
        let harm = Harm::among(&effects);
        let mut verdict = match (&self.deadline, &self.change) {
            (Some(deadline), _) => self.on_deadline(deadline)?,
            (None, Some(change)) => {
                let policy = display_name(self.sides()?[1].1.policy);
                let is_yes = is_harmless(&effects);
                let sentence = format!(
                    "{} with {}. Under {policy}, {}.",
                    if is_yes { "Yes: the cluster copes" } else { "No: jobs suffer" },
                    change.description,
                    harm.phrase()
                );
                let idleness = self.idleness().filter(|_| is_yes);
                Verdict { is_yes: Some(is_yes), sentences: [sentence].into_iter().chain(idleness).collect() }
            }
            (None, None) if self.smallest.is_some() => return None,
            (None, None) => self.on_yarnwise(&harm)?,
        };
        if let Some(cause) = self.why_unanswerable() {
            let finding = verdict.sentences[0].split_once(": ").map_or("", |(_, finding)| finding);
            verdict.sentences[0] = format!("Cannot tell, since {cause}. In the simulation, {finding}");
            verdict.is_yes = None;
        } else if self.realism().is_some_and(|realism| realism.is_doubtful()) {
            verdict.sentences[0] += " This is only a guide, since the replay is far from the logs.";
        }
        if let (Some(_), Some(change)) = (&self.deadline, &self.change) {
            verdict.sentences.push(format!("With {}, {}.", change.description, harm.phrase()));
        }
        if self.deadline.is_none() || self.change.is_some() {
            verdict.sentences.extend(
                [self.who_is_hurt(&effects), self.when_they_are_hurt(&effects)].into_iter().flatten(),
            );
        }
        Some(verdict)
    }

    /// Any change passes on a nearly empty cluster, which is what the logs of only a few jobs give.
    fn idleness(&self) -> Option<String> {
        let held = mean(self.sides()?[0].1, |m| m.memory_held)
            .filter(|&held| self.is_of_history && held < NEARLY_EMPTY)?;
        Some(format!(
            "But the logged jobs hold only {} of the cluster's memory. If your cluster is busier, logs are missing, and this answer does not hold.",
            percent(held)
        ))
    }

    fn on_yarnwise(&self, harm: &Harm) -> Option<Verdict> {
        let runs = self.stock_and_learned()?;
        let stock = display_name(runs[0].policy);
        if !are_comparable(runs) {
            let [theirs, ours] = runs.map(|run| run.by_seed[0].unfinished_jobs);
            let is_yes = (ours != theirs).then_some(ours < theirs)?;
            let sentence = format!(
                "{}: under yarnwise, {} jobs finish than under {stock}.",
                answer(is_yes),
                if is_yes { "more" } else { "fewer" }
            );
            return Some(Verdict { is_yes: Some(is_yes), sentences: vec![sentence] });
        }
        let seconds = [mean(runs[0], |m| m.mean_completion_s)?, mean(runs[1], |m| m.mean_completion_s)?];
        let held = runs.map(|run| mean(run, |m| Some(m.held_gb_hours)).unwrap_or(0.0));
        let [time, memory] = [seconds, held].map(|[before, after]| after / before);
        let is_yes = time.min(memory) <= 1.0 - CLEAR_GAIN && time <= 1.0 + CLEAR_GAIN && harm.lost == 0;
        let sentence = format!(
            "{}: yarnwise {} over {stock}. Mean time: {}. Memory held: {}. Under yarnwise, {}.",
            answer(is_yes),
            if is_yes { "is a gain" } else { "is no clear gain" },
            change(seconds[0], seconds[1]),
            change(held[0], held[1]),
            harm.phrase()
        );
        Some(Verdict { is_yes: Some(is_yes), sentences: vec![sentence] })
    }

    fn on_deadline(&self, deadline: &Deadline) -> Option<Verdict> {
        let runs_under = |results: &Results, run: &PolicyRun| deadline.runs(&results.workload, &run.replay);
        let mut main = self.main_policies().into_iter().filter_map(|policy| self.results.under(policy));
        let today = main.next()?;
        let runs = runs_under(&self.results, today);
        let is_yes = runs.iter().all(|run| run.seconds_late() <= 0.0);
        let change =
            self.change.as_ref().map(|change| format!("with {}, ", change.description)).unwrap_or_default();
        let outcome = |runs: &[DueRun]| self.deadline_outcome(deadline, runs);
        let mut sentences = vec![format!(
            "{}: {change}under {}, {}",
            answer(is_yes),
            display_name(today.policy),
            outcome(&runs)?
        )];
        let workload = &self.results.workload;
        let failed = deadline.jobs_in(workload).into_iter().filter(|&(job, _)| workload.has_failed(job));
        sentences.extend(
            self.dates(failed.map(|(_, began)| began))
                .map(|dates| format!("Runs that failed in the logs are left out: {dates}.")),
        );
        let late = runs.iter().filter(|run| run.seconds_late() > 0.0).map(|run| run.due);
        sentences.extend(self.dates(late).map(|dates| format!("It is late on {dates}.")));
        if let Some([(before, run), _]) = self.sides().filter(|_| self.change.is_some()) {
            sentences.extend(
                outcome(&runs_under(before, run)).map(|outcome| format!("Before the change, {outcome}")),
            );
        }
        for run in main {
            let outcome = outcome(&runs_under(&self.results, run));
            sentences.extend(outcome.map(|outcome| format!("Under {}, {outcome}", display_name(run.policy))));
        }
        Some(Verdict { is_yes: Some(is_yes), sentences })
    }

    fn deadline_outcome(&self, deadline: &Deadline, runs: &[DueRun]) -> Option<String> {
        let worst = runs.iter().max_by(|a, b| a.seconds_late().total_cmp(&b.seconds_late()))?;
        let what = deadline
            .jobs
            .as_ref()
            .map_or("the pipelines".to_owned(), |jobs| format!("{:?}", shortened(jobs)));
        let late = runs.iter().filter(|run| run.seconds_late() > 0.0).count();
        let count = match (late, runs.len()) {
            (0, 1) if deadline.jobs.is_none() => "the pipeline ends by".to_owned(),
            (_, 1) if deadline.jobs.is_none() => "the pipeline ends after".to_owned(),
            (0, 1) => format!("{what} ends by"),
            (_, 1) => format!("{what} ends after"),
            (0, all) => format!("all {} runs of {what} end by", number(all as f64)),
            (late, all) => format!(
                "{} of {} of {what} {} after",
                number(late as f64),
                counted(all, "run"),
                if late == 1 { "ends" } else { "end" }
            ),
        };
        let latest = match worst.end {
            Some(end) => {
                let margin = if late > 0 { "late" } else { "early" };
                let day = Some(self.zone.date(worst.due)).filter(|day| *day != self.zone.date(end));
                let day = day.map(|day| format!(" for {day}")).unwrap_or_default();
                let which = if runs.len() == 1 { "It" } else { "The latest" };
                format!(
                    "{which} ends at {}, {} {margin}{day}.",
                    self.zone.show(end, "%H:%M on %-d %b %Y"),
                    duration(worst.seconds_late().abs())
                )
            }
            None => format!("The one that is due on {} never finishes.", self.zone.date(worst.due)),
        };
        Some(format!("{count} {}. {latest}", self.zone_time(deadline, worst.due)))
    }

    fn zone_time(&self, deadline: &Deadline, due: Timestamp) -> String {
        format!("{} {}", deadline.time, self.zone.show(due, "%Z"))
    }

    fn who_is_hurt(&self, effects: &[JobEffect]) -> Option<String> {
        let hurt = || effects.iter().filter_map(|effect| Some((effect, effect.loss()?)));
        let (worst, _) = hurt().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let most_hurt = |name: fn(&JobEffect) -> Option<String>| {
            let mut groups = BTreeMap::<String, (usize, f64)>::new();
            for (name, loss) in hurt().filter_map(|(effect, loss)| Some((name(effect)?, loss))) {
                let (jobs, most) = groups.entry(name).or_default();
                *jobs += 1;
                *most = most.max(loss);
            }
            let mut groups: Vec<_> = groups.into_iter().collect();
            groups.sort_by_key(|&(_, (jobs, _))| std::cmp::Reverse(jobs));
            let named = groups.into_iter().take(NAMED - 1);
            named
                .map(|(name, (jobs, most))| {
                    format!("{name} ({}, by up to {})", counted(jobs, "job"), duration(most))
                })
                .collect::<Vec<_>>()
        };
        let groups = [most_hurt(queue_of), most_hurt(user_of)].concat();
        let name = if worst.job.name.is_empty() {
            worst.job.job_id.clone()
        } else {
            without_secrets(&worst.job.name).to_string()
        };
        let [before, after] = durations(worst.seconds()?);
        let date = if self.is_of_history {
            format!(" on {}", self.zone.date(worst.job.submit_time))
        } else {
            String::new()
        };
        Some(format!(
            "Hurt most: {}. The worst is {:?}{date}, which goes from {before} to {after}.",
            listed(&groups),
            shortened(&name)
        ))
    }

    fn when_they_are_hurt(&self, effects: &[JobEffect]) -> Option<String> {
        let hurt = effects
            .iter()
            .filter(|effect| self.is_of_history && (effect.loss().is_some() || effect.no_longer_finishes()));
        self.dates(hurt.map(|effect| effect.job.submit_time))
            .map(|dates| format!("Jobs are hurt on {dates}."))
    }

    /// Names the days that have most of these times, with how many each has.
    fn dates(&self, times: impl Iterator<Item = Timestamp>) -> Option<String> {
        let mut days = BTreeMap::<Timestamp, usize>::new();
        for time in times {
            *days.entry(self.zone.start_of_day(time)).or_default() += 1;
        }
        let mut days: Vec<_> = days.into_iter().collect();
        days.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let others = days.split_off(NAMED.min(days.len())).len();
        days.sort_unstable();
        let name = |&(day, count): &(Timestamp, usize)| match count {
            1 => self.zone.date(day),
            _ => format!("{} ({})", self.zone.date(day), counted(count, "job")),
        };
        let named: Vec<String> =
            days.iter().map(name).chain((others > 0).then(|| counted(others, "other day"))).collect();
        (!named.is_empty()).then(|| listed(&named))
    }
}
