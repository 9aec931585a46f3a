//! Fits the effects on two levels: the hour and the user's features on single runs, and the rest of the calendar on
//! days, which reach further back.

use yarnwise_features::{Calendar, CalendarField, LocalHour};

use super::regression::{self, Column, ColumnKind};
use super::{Effects, Source, Term};
use crate::estimators::Observation;

/// The widest periods that one term may cover. The rest of a week or a day is the same term, with the other sign.
const WIDEST_DAYS: usize = 7;
const WIDEST_HOURS: usize = 16;

/// Columns for the regression. A confounder has no source.
#[derive(Default)]
struct Table {
    sources: Vec<Option<Source>>,
    columns: Vec<Column>,
}

impl Table {
    fn add(&mut self, source: Option<Source>, kind: ColumnKind, values: impl Iterator<Item = Option<f32>>) {
        let values: Vec<f32> = values.map(|value| value.unwrap_or(f32::NAN)).collect();
        let mut known = values.iter().filter(|value| !value.is_nan());
        if known.next().is_some_and(|first| known.any(|other| other != first)) {
            self.sources.push(source);
            self.columns.push(Column { kind, values });
        }
    }

    /// The series' own estimators follow the input and changes of level, so those terms are left out.
    fn fit(mut self, loads: impl Iterator<Item = f32>, days: &[u32], values: &[f32]) -> Vec<(Source, Term)> {
        if self.sources.iter().all(Option::is_none) {
            return Vec::new();
        }
        self.add(None, ColumnKind::SmoothConfounder, loads.map(|load| (load > 0.0).then_some(load)));
        let ages = (0..values.len()).map(|row| Some(-(row as f32)));
        self.add(None, ColumnKind::SteppedConfounder, ages);
        let terms = regression::fit(&self.columns, days, values);
        terms.into_iter().filter_map(|(column, term)| Some((self.sources[column]?, term))).collect()
    }
}

impl Effects {
    /// Refits the terms, and takes them out of the runs. Returns whether they are of other shapes than before.
    pub fn refit(&mut self, runs: &mut [Observation]) -> bool {
        self.runs_since_fit = 0;
        self.keep_latest(runs.len());
        let latest = &runs[runs.len() - self.runs.len()..];
        let within_a_day = self.fit_runs(latest);
        let old = std::mem::replace(&mut self.terms, within_a_day);
        let of_days = self.fit_days(latest);
        let mut terms = std::mem::replace(&mut self.terms, old);
        terms.extend(of_days);
        self.replace_terms(terms, runs)
    }

    fn fit_runs(&self, runs: &[Observation]) -> Vec<(Source, Term)> {
        let mut table = Table::default();
        for (index, (_, values)) in self.features.iter().enumerate() {
            let values = (0..runs.len()).map(|run| values.get(run).copied().flatten());
            table.add(Some(Source::Feature(index)), ColumnKind::Feature, values);
        }
        let hours = self.runs.iter().map(|(_, hour)| hour.map(|hour| (hour.0 % 24) as f32));
        table.add(
            Some(Source::Calendar(CalendarField::Hour)),
            ColumnKind::Calendar { widest: WIDEST_HOURS },
            hours,
        );
        table.add(None, ColumnKind::SteppedConfounder, runs.iter().map(|run| run.situation.requested));
        let of_the_day = || self.terms.iter().filter(|(source, _)| source.is_of_the_day());
        let values =
            self.runs.iter().enumerate().map(|(run, (value, _))| value - self.shift_then(of_the_day(), run));
        let days: Vec<u32> = self.runs.iter().map(|(_, hour)| hour.map_or(0, LocalHour::day)).collect();
        table.fit(runs.iter().map(|run| run.situation.load.0), &days, &values.collect::<Vec<_>>())
    }

    fn fit_days(&self, runs: &[Observation]) -> Vec<(Source, Term)> {
        let mut days = self.earlier_days.clone();
        for (index, run) in runs.iter().enumerate() {
            self.add_to_days(&mut days, index, run);
        }
        let calendars: Vec<Calendar> =
            days.iter().map(|day| LocalHour::start_of(day.day).calendar()).collect();
        let mut table = Table::default();
        for field in CalendarField::ALL.into_iter().filter(|&field| Source::Calendar(field).is_of_the_day()) {
            let levels = calendars.iter().map(|calendar| Some(calendar.level(field).into()));
            table.add(Some(Source::Calendar(field)), ColumnKind::Calendar { widest: WIDEST_DAYS }, levels);
        }
        let numbers: Vec<u32> = days.iter().map(|day| day.day).collect();
        let values: Vec<f32> = days.iter().map(|day| day.values / day.runs).collect();
        table.fit(days.iter().map(|day| day.loads / day.runs), &numbers, &values)
    }
}
