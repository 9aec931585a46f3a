//! Fills the pages' templates with MiniJinja, which escapes every value, and prepares the values that they share.

use minijinja::{Environment, Value, context};
use tonic::Status;
use yarnwise_domain::{MB_SECONDS_PER_GB_HOUR, Timestamp};

use crate::Saving;
use crate::state::DaySaving;

/// The start of every page: its style, and the macros that the pages share.
const HEAD: &str = include_str!("head.html");
const TEXT_WIDTH: usize = 90;
const DAYS_DRAWN: i64 = 90;

pub(super) fn saving(row: &Saving, shows_names: bool) -> Value {
    let shown = Saving { name: if shows_names { row.name.clone() } else { String::new() }, ..row.clone() };
    context! { saved_gb_hours => row.saved_gb_hours(), share => row.saved_share(), ..Value::from_serialize(shown) }
}

/// Returns a bar for each of the latest days, empty ones included. Heights are in percent of the highest.
pub(super) fn saving_bars(days: &[DaySaving]) -> Option<Value> {
    let last = days.last()?.day;
    let days = &days[days.partition_point(|day| day.day <= last - DAYS_DRAWN)..];
    let gb_hours = |day: i64| {
        let known = days.iter().find(|known| known.day == day);
        known.map_or([0.0; 2], |known| known.saved.map(|saved| saved / MB_SECONDS_PER_GB_HOUR))
    };
    let height = |[shadow, live]: [f64; 2]| shadow.abs() + live.abs();
    let highest = days.iter().map(|day| height(gb_hours(day.day))).fold(0.0, f64::max);
    let bars = (days.first()?.day..=last).map(|day| {
        let [shadow, live] =
            gb_hours(day).map(|saved| context! { saved, height => (100.0 * saved.abs() / highest).round() });
        context! { date => Timestamp(day * Timestamp::DAY_MILLIS).to_string(), shadow, live }
    });
    (highest > 0.0).then(|| context! { highest, bars => bars.collect::<Vec<_>>() })
}

pub(super) fn fill(body: &str, values: Value) -> Result<String, Status> {
    let mut environment = Environment::new();
    environment.add_filter("number", |number: Option<f64>| number.map_or("–".into(), readable));
    environment.add_filter("percent", |share: Option<f64>| {
        share.map_or("–".into(), |share| format!("{:.1}%", 100.0 * share))
    });
    environment.add_filter("short", |text: &str| match text.char_indices().nth(TEXT_WIDTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    });
    // The `.html` in the name is what switches escaping on.
    let page = environment.render_named_str("page.html", &[HEAD, body].concat(), values);
    page.map_err(|fault| Status::internal(fault.to_string()))
}

fn readable(number: f64) -> String {
    if number.abs() < 100.0 && number.fract() != 0.0 {
        return format!("{number:.decimals$}", decimals = if number.abs() < 10.0 { 2 } else { 1 });
    }
    let digits = format!("{:.0}", number.abs());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0.0 { "-" } else { "" }, groups.join(","))
}
