//! How the calendar and the user's own features move a recurring job's demand: an additive model of its logarithm.
//!
//! A series keeps its runs with these effects taken out, so that every estimator sees like runs. A forecast puts
//! back the effects of the run that it is for.

mod fitting;
mod regression;
#[cfg(test)]
mod tests;
mod unseen;

use yarnwise_cache::vector_bytes;
use yarnwise_domain::{FeatureValue, MAX_OWN_FEATURES};
use yarnwise_features::{CalendarField, LocalHour, NormalisedJob, category_code, signed_log};

use crate::estimators::Observation;
use crate::forecast::bounded;
use crate::{Cause, FeatureName};
use regression::FIRST_CATEGORY;
pub(crate) use regression::{Shape, Term};

/// A year has enough quarters to prove a pattern in them.
const KEPT_DAYS: u32 = 370;
/// The terms are refitted whenever this share of the runs is new.
const REFIT_SHARE: usize = 6;

/// When a run was submitted, and its own features as numbers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Circumstances<'a> {
    pub hour: Option<LocalHour>,
    pub features: Vec<(&'a str, f32)>,
    /// Several of the user's jobs with a like request have yet to finish.
    pub is_in_burst: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Effects {
    /// The value as it was measured, and the time, of each of the series' latest runs.
    pub(crate) runs: Vec<(f32, Option<LocalHour>)>,
    /// Each feature's name, and its value in each of `runs`.
    pub(crate) features: Vec<(String, Vec<Option<f32>>)>,
    /// The days of the runs that the series has since dropped.
    pub(crate) earlier_days: Vec<Day>,
    pub(crate) terms: Vec<(Source, Term)>,
    pub(crate) runs_since_fit: u32,
}

/// Sums over one day's runs. The values are without the effects of the hour and of features.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Day {
    pub day: u32,
    pub runs: f32,
    pub values: f32,
    pub loads: f32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Calendar(CalendarField),
    /// An index into `Effects::features`.
    Feature(usize),
}

/// What the terms of one source add to a run.
pub(crate) struct Effect {
    pub cause: Cause,
    pub shift: f32,
    pub standard_error: f32,
}

impl<'a> Circumstances<'a> {
    pub fn of(job: &NormalisedJob<'a>) -> Self {
        let encoded = |value: &FeatureValue| match value {
            FeatureValue::Number(number) => signed_log(*number as f32),
            FeatureValue::Category(text) => category_code(text) as f32,
        };
        let features = job.submission.own_features.iter().map(|(name, value)| (name, encoded(value)));
        let is_in_burst = job.submission.unfinished.is_some_and(|[like, _]| like.jobs > 1);
        Self { hour: job.local_hour, features: features.collect(), is_in_burst }
    }

    fn feature(&self, name: &str) -> Option<f32> {
        self.features.iter().find(|(own, _)| *own == name).map(|&(_, value)| value)
    }
}

impl Source {
    fn is_of_the_day(self) -> bool {
        matches!(self, Self::Calendar(field) if field != CalendarField::Hour)
    }
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        let features: usize =
            self.features.iter().map(|(name, values)| name.len() + vector_bytes(values)).sum();
        features + vector_bytes(&self.runs) + vector_bytes(&self.earlier_days) + vector_bytes(&self.terms)
    }

    /// Returns the value that a source has for a new run. A category that no kept run had is unknown.
    fn value_now(&self, source: Source, now: &Circumstances) -> Option<f32> {
        match source {
            Source::Calendar(field) => Some(now.hour?.calendar().level(field).into()),
            Source::Feature(index) => {
                let (name, values) = self.features.get(index)?;
                let value = now.feature(name)?;
                let is_like = |seen: &f32| *seen == value || seen.max(value) < FIRST_CATEGORY;
                values.iter().flatten().any(is_like).then_some(value)
            }
        }
    }

    fn value_then(&self, source: Source, run: usize) -> Option<f32> {
        match source {
            Source::Calendar(field) => Some(self.runs[run].1?.calendar().level(field).into()),
            Source::Feature(index) => *self.features.get(index)?.1.get(run)?,
        }
    }

    /// Returns the sum of some terms for a kept run.
    fn shift_then<'a>(&self, terms: impl IntoIterator<Item = &'a (Source, Term)>, run: usize) -> f32 {
        terms.into_iter().filter_map(|(source, term)| Some(term.at(self.value_then(*source, run)?)?.0)).sum()
    }

    fn term_now(&self, (source, term): &(Source, Term), now: &Circumstances) -> Option<(f32, f32)> {
        term.at(self.value_now(*source, now)?)
    }

    pub fn shift(&self, now: &Circumstances) -> f32 {
        self.terms.iter().filter_map(|term| Some(self.term_now(term, now)?.0)).sum()
    }

    /// Returns the effect of each source that is known for a new run.
    pub fn of(&self, now: &Circumstances) -> Vec<Effect> {
        let mut effects: Vec<(Source, Effect)> = Vec::new();
        for term @ &(source, _) in &self.terms {
            let Some((shift, standard_error)) = self.term_now(term, now) else { continue };
            if let Some((_, effect)) = effects.iter_mut().find(|(known, _)| *known == source) {
                effect.shift += shift;
                effect.standard_error = effect.standard_error.hypot(standard_error);
                continue;
            }
            let cause = match source {
                Source::Calendar(field) => Cause::Calendar(field),
                Source::Feature(index) => Cause::Feature(FeatureName::own(&self.features[index].0)),
            };
            effects.push((source, Effect { cause, shift, standard_error }));
        }
        effects.into_iter().map(|(_, effect)| effect).collect()
    }

    /// Returns the runs with the effects put back that are unknown for a new run, so that its forecast covers any
    /// value of those. Returns `None` if all are known.
    pub fn with_unknown_effects(
        &self,
        runs: &[Observation],
        now: &Circumstances,
    ) -> Option<Vec<Observation>> {
        let unknown: Vec<_> = self.terms.iter().filter(|term| self.term_now(term, now).is_none()).collect();
        (!unknown.is_empty()).then(|| {
            let mut runs = runs.to_vec();
            for (index, run) in self.aligned(&mut runs) {
                run.shift(self.shift_then(unknown.iter().copied(), index));
            }
            runs
        })
    }

    /// Returns the measured value of each run that is proven to be heavier than a new one by more than `margin`,
    /// and how far the new one lies above the latest.
    pub fn heavier_runs(&self, now: &Circumstances, margin: f32) -> (Vec<f32>, f32) {
        let known: Vec<_> = self.terms.iter().filter(|term| self.term_now(term, now).is_some()).collect();
        let Some(latest) = self.runs.len().checked_sub(1).filter(|_| !known.is_empty()) else {
            return (Vec::new(), 0.0);
        };
        let proven = || known.iter().copied().filter(|(_, term)| term.is_proven);
        let shift: f32 = proven().filter_map(|term| Some(self.term_now(term, now)?.0)).sum();
        // A run whose own circumstances are unknown could have been like the new one.
        let is_heavier = |&run: &usize| {
            proven().all(|(source, _)| self.value_then(*source, run).is_some())
                && self.shift_then(proven(), run) > shift + margin
        };
        let heavier = (0..=latest).filter(is_heavier).map(|run| self.runs[run].0).collect();
        (heavier, self.shift(now) - self.shift_then(known.iter().copied(), latest))
    }

    /// Pairs each of the series' latest runs with its index here. Runs from an earlier format have none.
    fn aligned<'a>(
        &self,
        runs: &'a mut [Observation],
    ) -> impl Iterator<Item = (usize, &'a mut Observation)> + use<'a> {
        (0..self.runs.len()).rev().zip(runs.iter_mut().rev())
    }

    /// Returns a run as it was measured, and its circumstances. `back` counts from the latest, which is 0.
    pub fn recall(&self, back: usize) -> Option<(f32, Circumstances<'_>)> {
        let run = self.runs.len().checked_sub(back + 1)?;
        let features =
            self.features.iter().filter_map(|(name, values)| Some((name.as_str(), (*values.get(run)?)?)));
        Some((
            self.runs[run].0,
            Circumstances { hour: self.runs[run].1, features: features.collect(), is_in_burst: false },
        ))
    }

    pub fn record(&mut self, measured: f32, now: &Circumstances) {
        for &(name, _) in &now.features {
            if self.features.iter().any(|(known, _)| known == name) {
                continue;
            }
            let is_unused = |(_, values): &(String, Vec<Option<f32>>)| values.iter().all(Option::is_none);
            let has_no_term = |index| self.terms.iter().all(|(source, _)| *source != Source::Feature(index));
            let unused = (0..self.features.len())
                .find(|&index| is_unused(&self.features[index]) && has_no_term(index));
            let column = (name.to_owned(), vec![None; self.runs.len()]);
            if self.features.len() < MAX_OWN_FEATURES {
                self.features.push(column);
            } else if let Some(index) = unused {
                self.features[index] = column;
            }
        }
        for (name, values) in &mut self.features {
            values.push(now.feature(name));
        }
        self.runs.push((measured, now.hour));
        self.runs_since_fit = self.runs_since_fit.saturating_add(1);
    }

    /// Sums up the oldest run into its day, before the series drops it.
    pub fn retire_oldest(&mut self, runs: &[Observation]) {
        let Some(oldest) = runs.first().filter(|_| self.runs.len() >= runs.len()) else { return };
        let mut days = std::mem::take(&mut self.earlier_days);
        self.add_to_days(&mut days, 0, oldest);
        let latest = self.runs.last().and_then(|run| run.1).map_or(0, LocalHour::day);
        days.retain(|day| day.day.abs_diff(latest) <= KEPT_DAYS);
        self.earlier_days = days;
        self.keep_latest(runs.len() - 1);
    }

    fn add_to_days(&self, days: &mut Vec<Day>, index: usize, run: &Observation) {
        let (measured, Some(hour)) = self.runs[index] else { return };
        let day = hour.day();
        let place = days.partition_point(|known| known.day < day);
        if days.get(place).is_none_or(|known| known.day != day) {
            days.insert(place, Day { day, runs: 0.0, values: 0.0, loads: 0.0 });
        }
        let within_a_day = self.terms.iter().filter(|(source, _)| !source.is_of_the_day());
        days[place].runs += 1.0;
        days[place].values += measured - self.shift_then(within_a_day, index);
        days[place].loads += run.situation.load.0.max(0.0);
    }

    fn keep_latest(&mut self, count: usize) {
        let surplus = self.runs.len().saturating_sub(count);
        self.runs.drain(..surplus);
        for (_, values) in &mut self.features {
            values.drain(..surplus.min(values.len()));
        }
    }

    /// Forgets all but the latest runs, and gives those back their measured values.
    pub fn start_anew(&mut self, runs: &mut [Observation]) {
        self.keep_latest(runs.len());
        self.earlier_days.clear();
        self.replace_terms(Vec::new(), runs);
    }

    pub fn is_refit_due(&self) -> bool {
        self.runs_since_fit as usize > self.runs.len() / REFIT_SHARE
    }

    /// Takes the new terms out of the runs in place of the old. Returns whether they are of other shapes.
    fn replace_terms(&mut self, terms: Vec<(Source, Term)>, runs: &mut [Observation]) -> bool {
        let old = std::mem::replace(&mut self.terms, terms);
        let has = |all: &[(Source, Term)], (source, term): &(Source, Term)| {
            all.iter().any(|(known, other)| known == source && other.shape == term.shape)
        };
        let has_changed = old.len() != self.terms.len() || !old.iter().all(|term| has(&self.terms, term));
        for (index, run) in self.aligned(runs).filter(|_| has_changed || !old.is_empty()) {
            // What passed for a change of level may have been the new term, so such changes are undone.
            let plain =
                if has_changed { self.runs[index].0 } else { run.value + self.shift_then(&old, index) };
            run.shift(bounded(plain - self.shift_then(&self.terms, index)) - run.value);
        }
        has_changed
    }
}
