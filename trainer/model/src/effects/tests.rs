//! Patterns that a series must find, and coincidences that it must not take for patterns.

use yarnwise_domain::digest;
use yarnwise_features::Target;

use super::*;
use crate::estimators::Covariates;
use crate::series::Series;
use crate::{Forecast, ForecastBasis, TaskLoad};

/// This is Monday 1 January 2024.
const FIRST_DAY: u32 = 19_723;

fn at(hour: u32) -> Circumstances<'static> {
    Circumstances { hour: Some(LocalHour(24 * FIRST_DAY + hour)), ..Circumstances::default() }
}

fn with(name: &'static str, value: f32) -> Circumstances<'static> {
    Circumstances { features: vec![(name, value)], ..Circumstances::default() }
}

fn level(hour: u32, field: CalendarField) -> u8 {
    at(hour).hour.unwrap().calendar().level(field)
}

fn random(seed: u32, number: u32) -> f32 {
    (digest([seed, number].map(u32::to_le_bytes)) >> 40) as f32 / (1 << 24) as f32
}

fn situation() -> Covariates {
    Covariates { load: TaskLoad::new(None, 1), requested: None, trees: None }
}

fn series(runs: impl Iterator<Item = (Circumstances<'static>, f32)>) -> Series {
    let mut series = Series::default();
    for (number, (now, peak)) in (0..).zip(runs) {
        let value = peak.ln() + 0.04 * random(0, number);
        series.record_own(Target::MemoryMb, Observation { situation: situation(), value }, &now);
    }
    series
}

fn forecast(series: &Series, now: &Circumstances) -> Forecast {
    series.forecast(Target::MemoryMb, ForecastBasis::Signature, situation(), now).unwrap()
}

fn assert_sized(series: &Series, now: &Circumstances, peak: f32) {
    let margin = forecast(series, now).exceeded_with(0.01) / f64::from(peak);
    assert!(
        (1.02..1.25).contains(&margin),
        "{margin} of the peak at {now:?}, with {:?}",
        series.effects.terms
    );
}

#[test]
fn each_kind_of_period_is_learned_whether_a_job_runs_daily_or_more_often() {
    use CalendarField::*;
    let periods = [
        (Weekday, 0..1, 24),
        (Weekday, 5..7, 1),
        (Hour, 2..5, 1),
        (DayOfMonth, 14..15, 24),
        (DaysToMonthEnd, 0..1, 3),
        (DaysToMonthEnd, 0..3, 24),
        (WorkdaysToMonthEnd, 0..1, 24),
        (DaysToQuarterEnd, 0..1, 24),
    ];
    for (field, levels, hours_apart) in periods {
        let peak = |hour| if levels.contains(&level(hour, field)) { 8000.0 } else { 2000.0 };
        let known = 24 * if hours_apart == 1 { 30 } else { 400 };
        let series = series((0..known).step_by(hours_apart).map(|hour| (at(hour), peak(hour))));
        for hour in (known..known + 24 * 92).step_by(hours_apart.max(7)) {
            assert_sized(&series, &at(hour), peak(hour));
        }
    }
}

#[test]
fn a_run_at_an_unknown_time_is_sized_for_the_heavy_days() {
    let series = series((0..100).map(|day| (at(24 * day), if day % 7 == 0 { 8000.0 } else { 2000.0 })));
    assert_sized(&series, &Circumstances::default(), 8000.0);
}

#[test]
fn noise_one_heavy_week_and_a_change_of_level_are_no_pattern() {
    let peaks: [&dyn Fn(u32, u32) -> f32; 3] = [
        &|seed, day| 1000.0 * (2.0 * random(seed, day)).exp(),
        &|seed, day| if (20 + seed..27 + seed).contains(&day) { 8000.0 } else { 2000.0 },
        &|seed, day| if day > 30 + seed { 8000.0 } else { 2000.0 },
    ];
    for (seed, peak) in (1..=20).flat_map(|seed| peaks.map(|peak| (seed, peak))) {
        assert_eq!(series((0..120).map(|day| (at(24 * day), peak(seed, day)))).effects.terms, []);
    }
}

#[test]
fn a_number_is_followed_between_the_values_seen_and_mistrusted_beyond_them() {
    let series =
        series((0..100).map(|run| 3.0 * random(1, run)).map(|size| (with("size", size), 500.0 * size.exp())));
    assert_sized(&series, &with("size", 1.5), 500.0 * 1.5_f32.exp());
    let far = forecast(&series, &with("size", 4.0));
    assert!(far.exceeded_with(0.01) > 1.2 * far.median());
    let indifferent = self::series((0..60).map(|run| (with("size", random(2, run)), 500.0)));
    assert!(forecast(&indifferent, &with("size", 5.0)).exceeded_with(0.01) > 5000.0);
}

#[test]
fn a_number_in_a_wide_gap_or_far_beyond_the_values_seen_gets_enough() {
    let need = |days: f32| 1000.0 + 300.0 * days;
    let window = |days: f32| with("days", days.ln_1p());
    let series = series([1.0, 7.0, 30.0].into_iter().cycle().take(90).map(|days| (window(days), need(days))));
    for days in [3.0, 14.0, 25.0, 40.0, 90.0, 365.0] {
        let size = forecast(&series, &window(days)).exceeded_with(0.01) as f32;
        assert!((need(days)..1.5 * need(days)).contains(&size), "{days}: {size}");
    }
}

#[test]
fn beyond_the_numbers_seen_a_size_is_enough_and_not_absurd_at_any_scale() {
    type Need = fn(f32) -> f32;
    let cases: [([f32; 3], f32, Need); 7] = [
        ([0.01, 0.05, 0.1], 1.0, |share| 1000.0 + 30_000.0 * share),
        ([0.001, 0.005, 0.01], 0.05, |share| 1000.0 + 300_000.0 * share),
        ([10.0, 20.0, 30.0], 60.0, |side| 10.0 * side * side),
        ([100.0, 200.0, 400.0], 25.0, |parts| 400_000.0 / parts),
        ([0.0, 1.0, 2.0], 6.0, |joins| 1000.0 + 2000.0 * joins),
        ([7.0, 14.0, 30.0], 6.0, |days| 1000.0 + 300.0 * days),
        ([20_241_001.0, 20_241_101.0, 20_241_231.0], 20_250_101.0, |date| {
            2000.0 + (date - 20_241_001.0).min(230.0) * 4.0
        }),
    ];
    for (seen, value, need) in cases {
        let now = |number| with("x", signed_log(number));
        let series = series(seen.into_iter().cycle().take(90).map(|number| (now(number), need(number))));
        let size = forecast(&series, &now(value)).exceeded_with(0.01) as f32;
        assert!((need(value)..1.5 * need(value)).contains(&size), "{value} after {seen:?}: {size}");
    }
}

#[test]
fn two_numbers_beyond_those_seen_both_count() {
    let both = |[x, y]: [f32; 2]| Circumstances {
        features: vec![("x", signed_log(x)), ("y", signed_log(y))],
        ..Circumstances::default()
    };
    let need = |[x, y]: [f32; 2]| (100.0 + 30.0 * x) * (10.0 + y);
    let seen = (0..90).map(|run| [run % 3, run / 3 % 3].map(|at| [1.0, 7.0, 30.0][at]));
    let series = series(seen.map(|numbers| (both(numbers), need(numbers))));
    let margin = forecast(&series, &both([120.0; 2])).exceeded_with(0.01) as f32 / need([120.0; 2]);
    assert!((1.0..1.5).contains(&margin), "{margin}");
}

#[test]
fn a_missing_or_unseen_category_is_sized_for_any() {
    let mode = |text: &str| with("mode", category_code(text) as f32);
    let series = series(
        (0..90).map(|run| if run % 3 == 0 { (mode("full"), 8000.0) } else { (mode("delta"), 2000.0) }),
    );
    assert_sized(&series, &mode("delta"), 2000.0);
    for now in [mode("full"), mode("repair"), Circumstances::default()] {
        assert_sized(&series, &now, 8000.0);
    }
}
