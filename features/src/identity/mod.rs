//! Learns which runs are the same job, by log-template mining in the manner of Drain. Names that differ only where
//! they could vary share a skeleton, and each of its positions learns from history whether it does. Where a
//! workflow's tasks share a launcher's name, their ids tell them apart.

mod history;
pub(crate) mod slot;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;

use yarnwise_cache::{Bounded, CacheValue};
use yarnwise_domain::{Outcome, Submission, Zone, digest};
use yarnwise_text::{template, without_secrets};

use crate::{LocalHour, NormalisedJob, Signature, Target};
pub use history::KnownJobs;
use slot::Slot;
use tokens::{Shape, Skeleton, Token};

pub(crate) const MAX_NAMES: usize = 50_000;
/// A name with so many runs of its own is a job's, whatever names like it do.
pub const RUNS_THAT_ESTABLISH: u64 = 3;
/// Several steps of one run may share its id, and some may start after midnight.
const HOURS_BETWEEN_OCCASIONS: u32 = 20;
const MOST_WITNESSES: usize = 16;
const NO_TASK: &str = "no task";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Identities {
    pub(crate) patterns: Bounded<Pattern, MAX_NAMES>,
    pub(crate) launchers: Bounded<Launcher, MAX_NAMES>,
    /// The names that have been taken to hold an id. One that keeps coming back is a job's own after all.
    pub(crate) supposed_ids: Bounded<Occasions, MAX_NAMES>,
}

/// On how many separate days a name has run, and when the last of those began.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Occasions(pub u8, pub u32);

impl CacheValue for Occasions {
    fn is_proven(&self) -> bool {
        self.0 > 1
    }
}

/// What has been seen under one skeleton.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Pattern {
    pub slots: Vec<Slot>,
    /// The signatures that its latest runs were given.
    pub witnesses: Vec<u64>,
}

/// The first task that ran under a name keeps that name's history. Any other has its id added to the name.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Launcher {
    pub first_task: Option<u64>,
    pub is_shared: bool,
}

impl CacheValue for Pattern {
    fn is_proven(&self) -> bool {
        self.slots.iter().any(|slot| slot.sightings.len() > 1)
    }
}

impl CacheValue for Launcher {
    fn is_proven(&self) -> bool {
        self.is_shared
    }
}

impl Identities {
    pub fn identify<'a>(&self, submission: &'a Submission, zone: &Zone) -> NormalisedJob<'a> {
        self.identify_unless(submission, zone, |_| false)
    }

    /// A name that `is_established` as a job's own is not generalised.
    pub fn identify_unless<'a>(
        &self,
        submission: &'a Submission,
        zone: &Zone,
        is_established: impl Fn(Signature) -> bool,
    ) -> NormalisedJob<'a> {
        let mut job = NormalisedJob::new(submission);
        job.local_hour = LocalHour::of(submission.submit_time, zone);
        if let Some(general) = self.generalised(&submission.user, &job.template)
            && !job.signature.is_some_and(is_established)
        {
            job.rename(general);
        }
        let task = task_name(&submission.workflow_task);
        let Some(name) = job.signature else {
            if !task.is_empty() && !job.is_open_ended {
                job.rename(task);
            }
            return job;
        };
        job.launch = (!task.is_empty()).then(|| (name, digest([&task])));
        let suffix = self.launchers.get(name.0).and_then(|launcher| match job.launch {
            Some((_, own)) => (launcher.first_task != Some(own)).then_some(task.as_str()),
            None => launcher.is_shared.then_some(NO_TASK),
        });
        if let Some(suffix) = suffix {
            job.rename(format!("{} ({suffix})", job.template));
        }
        job
    }

    fn generalised(&self, user: &str, name: &str) -> Option<String> {
        let skeleton = Skeleton::of(user, name)?;
        let rules = self.patterns.get(skeleton.key)?.slots.iter().map(|slot| slot.rules);
        let mut general = String::new();
        let mut copied = 0;
        for (token, own) in skeleton.tokens.iter().zip(rules.clone()) {
            let occasions = || self.supposed_ids.get(id_key(&skeleton, token)).map_or(0, |known| known.0);
            let is_id = own.takes_for_id(token) && u64::from(occasions()) < RUNS_THAT_ESTABLISH;
            if let Some(kept) = is_id.then_some("").or_else(|| own.part_beside_time(token, rules.clone())) {
                general.extend([&name[copied..token.place.start], kept, "#"]);
                copied = token.place.end;
            }
        }
        (copied > 0).then(|| general + &name[copied..])
    }

    /// Learns from a finished job. If that changes how names are read, it returns the signatures under which
    /// earlier runs may now be filed wrongly.
    pub fn learn(&mut self, job: &NormalisedJob, outcome: &Outcome) -> Vec<Signature> {
        if let Some((name, task)) = job.launch {
            let launcher = self.launchers.change(name.0);
            launcher.is_shared |= *launcher.first_task.get_or_insert(task) != task;
        }
        let skeleton = Skeleton::of(&job.submission.user, job.given_template());
        let (Some(skeleton), Some(time), Some(signature)) = (skeleton, job.local_hour, job.signature) else {
            return Vec::new();
        };
        let first = outcome.stages.first();
        let usage =
            first.and_then(|stage| Target::MemoryMb.observed(stage).or(Target::Seconds.observed(stage)));
        let pattern = self.patterns.change(skeleton.key);
        if !pattern.witnesses.contains(&signature.0) {
            pattern.witnesses.truncate(MOST_WITNESSES - 1);
            pattern.witnesses.insert(0, signature.0);
        }
        pattern.slots.resize_with(skeleton.tokens.len(), Slot::default);
        let mut has_changed = false;
        for (slot, token) in pattern.slots.iter_mut().zip(&skeleton.tokens) {
            let before = slot.rules;
            slot.observe(token, time, usage.map(f32::ln));
            has_changed |= slot.rules != before;
            if !token.is_stub() && (token.shape == Shape::Random || slot.rules.takes_for_id(token)) {
                let Occasions(count, began) = self.supposed_ids.change(id_key(&skeleton, token));
                if *count == 0 || began.abs_diff(time.0) >= HOURS_BETWEEN_OCCASIONS {
                    (*count, *began) = (count.saturating_add(1), time.0);
                }
            }
        }
        pattern.witnesses.iter().rev().filter(|_| has_changed).map(|&key| Signature(key)).collect()
    }

    /// Merges in the other's patterns, as [`Bounded::stepwise_merge`] does.
    pub fn stepwise_merge(&self, other: Self) -> impl FnMut(&mut Self) -> bool + use<> {
        let mut patterns = self.patterns.stepwise_merge(other.patterns);
        let mut launchers = self.launchers.stepwise_merge(other.launchers);
        let mut ids = self.supposed_ids.stepwise_merge(other.supposed_ids);
        move |own| patterns(&mut own.patterns) || launchers(&mut own.launchers) || ids(&mut own.supposed_ids)
    }
}

fn id_key(skeleton: &Skeleton, token: &Token) -> u64 {
    digest([&skeleton.key.to_le_bytes(), token.text.as_bytes()])
}

/// A small number in a task's id tells it from its siblings, as in Airflow's `load__2`. A long one is a date.
fn task_name(task: &str) -> String {
    match task.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 4) {
        _ if task.is_empty() => String::new(),
        true => template(task),
        false => without_secrets(task),
    }
}
