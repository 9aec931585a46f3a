//! Parses times as people and programs write them: ISO 8601, counts since 1970, and dates in words or
//! numbers.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use regex::Regex;
use yarnwise_domain::{Timestamp, Zone};

const NO_TIME: &str = "is not a time such as 2024-03-01T12:00:00Z";
const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// The years 1980 to 2099. Within this range, the size of a count since 1970 shows its unit.
const EPOCH_SECONDS: std::ops::Range<f64> = 315_532_800.0..4_102_444_800.0;

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"t?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([ap]m)?";
    Regex::new(&format!(r"(?-u){clock}\s*(z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?\b)?"))
        .expect("the pattern is fixed and tested")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    pub fn name(self) -> &'static str {
        ["dmy", "mdy", "ymd"][self as usize]
    }
}

pub(super) struct ParsedTime {
    pub time: Timestamp,
    pub has_zone: bool,
}

/// Parses a time from the command line, where one without a zone is in UTC.
pub fn written_time(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, None, None).map(|written| written.time)
}

pub(super) fn epoch(count: f64) -> Result<Timestamp, &'static str> {
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .map(|unit| count / unit)
        .find(|seconds| EPOCH_SECONDS.contains(seconds));
    seconds
        .map(|seconds| Timestamp(0).plus_seconds(seconds))
        .ok_or("is not a count since 1970 that gives a year from 1980 to 2099")
}

/// Returns the order of day and month, if this date can be read in only one.
pub(super) fn shown_order(text: &str) -> Option<DateOrder> {
    let has_long_year = text.split(['/', '-', ' ', ',']).nth(2).is_some_and(|year| year.len() >= 4);
    let mut parts = text.split(['/', '-']).map(|part| part.parse::<u8>().ok());
    match (parts.next()??, parts.next()??) {
        // With a short year, this may as well be a year, a month and a day.
        (13..=31, ..=12) if has_long_year => Some(DateOrder::DayFirst),
        (..=12, 13..=31) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

pub(super) fn parse(
    text: &str,
    order: Option<DateOrder>,
    zone: Option<&Zone>,
) -> Result<ParsedTime, &'static str> {
    if let Ok(time) = text.parse() {
        return Ok(ParsedTime { time, has_zone: true });
    }
    if let Ok(count) = text.replace(',', ".").parse::<f64>() {
        if text.contains(['e', 'E']) && text.len() < "1.709294400e9".len() {
            return Err("has lost its last digits; format the column as a whole number, and save it again");
        }
        return epoch(count).map(|time| ParsedTime { time, has_zone: true });
    }
    let text = text.to_ascii_lowercase().replace(['\u{a0}', '\u{202f}'], " ");
    let (rest, time, offset) = match CLOCK.captures(&text) {
        Some(clock) => {
            let (time, offset) = read_clock(&clock).ok_or(NO_TIME)?;
            (text.replacen(&clock[0], " ", 1), time, offset)
        }
        None => (text.clone(), Time::midnight(), None),
    };
    let local = DateTime::from_parts(read_date(&rest, order)?, time);
    let zone = offset.map(TimeZone::fixed).or(zone.map(|zone| zone.0.clone())).unwrap_or(TimeZone::UTC);
    let instant = zone
        .to_ambiguous_timestamp(local)
        .unambiguous()
        .map_err(|_| "comes twice or never in that zone, as the clocks change; add its offset")?;
    Ok(ParsedTime { time: Timestamp(instant.as_millisecond()), has_zone: offset.is_some() })
}

fn read_clock(clock: &regex::Captures) -> Option<(Time, Option<Offset>)> {
    let text = |group| clock.get(group).map_or("", |found| found.as_str());
    let number = |group| text(group).parse::<i8>().unwrap_or(0);
    let hour = match (text(5), number(1)) {
        ("", hour) => hour,
        (half, hour @ 1..=12) => hour % 12 + if half == "pm" { 12 } else { 0 },
        _ => return None,
    };
    let time = Time::new(hour, number(2), number(3), format!("{:0<9}", text(4)).parse().ok()?).ok()?;
    let sign = if text(7) == "-" { -1 } else { 1 };
    let seconds_east = sign * (i32::from(number(8)) * 3600 + i32::from(number(9)) * 60);
    let offset = Offset::from_seconds(seconds_east).ok()?;
    let has_zone = !text(6).is_empty() || !text(7).is_empty();
    Some((time, has_zone.then_some(offset)))
}

fn read_date(text: &str, order: Option<DateOrder>) -> Result<Date, &'static str> {
    let position =
        |names: &str, word: &str| names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word));
    let mut numbers = Vec::new();
    let mut named_month = None;
    for word in text
        .split([' ', ',', '.', '/', '-'])
        .filter(|word| !matches!(*word, "" | "at") && position(WEEKDAYS, word).is_none())
    {
        let digits =
            ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        match (digits.parse::<i16>(), position(MONTHS, word)) {
            (Ok(number), _) => numbers.push(number),
            (_, Some(month)) if named_month.is_none() => named_month = Some(month as i16 + 1),
            _ if (3..=4).contains(&word.len()) && word.ends_with('t') => {
                return Err("names a zone by letters that mean several; use an offset, or --time-zone");
            }
            _ => return Err(NO_TIME),
        }
    }
    let (year, month, day) = match (&numbers[..], named_month, order) {
        (&[year @ (1000..), day], Some(month), _) | (&[day, year], Some(month), _) => (year, month, day),
        (&[year @ (1000..), month, day], None, _)
        | (&[year, month, day @ (..1000)], None, Some(DateOrder::YearFirst)) => (year, month, day),
        (&[month, day, year], None, Some(DateOrder::MonthFirst))
        | (&[day, month, year], None, Some(DateOrder::DayFirst)) => (year, month, day),
        (&[day, month, year], None, _) if text.contains('.') => (year, month, day),
        (&[day @ (13..), month, year @ (1000..)], None, _) | (&[month, day @ (13..), year], None, _) => {
            (year, month, day)
        }
        (&[day, month, year @ (1000..)], None, _) if day == month => (year, month, day),
        (&[_, _, _], None, _) => {
            return Err("may have its day or its month first; give --dates dmy, mdy or ymd");
        }
        _ => return Err(NO_TIME),
    };
    let year = match year {
        ..70 => 2000 + year,
        70..100 => 1900 + year,
        _ => year,
    };
    let date = || Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    date().ok_or("is no day of the calendar")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_one_time_gives_that_time() {
        let ways = "1711025100|1711025100000|1711025100000000|1711025100,0|2024-03-21 12:45|2024-03-21T12:45:00|\
            2024/3/21 12:45:00,000|21.03.2024 12:45|21/03/2024 12:45|3/21/2024 12:45 PM|21 Mar 2024 13:45 +0100|\
            March 21st, 2024 at 7:45am -05:00|Thu Mar 21 12:45:00 UTC 2024|Thu, 21 Mar 2024 12:45:00 GMT|21-Mar-24 12:45|3/21/24 12:45|\
            2024-03-21T12:45:00.000GMT";
        for text in ways.split('|') {
            assert_eq!(written_time(text), Ok(Timestamp(1_711_025_100_000)), "{text}");
        }
    }

    #[test]
    fn what_could_be_another_time_is_refused() {
        for text in [
            "01/02/2024",
            "24/03/21",
            "45372.53",
            "20240321",
            "1.71103E+12",
            "Thu Mar 21 12:45:00 CST 2024",
            "2024-02-30",
            "0",
        ] {
            assert!(written_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_zone_applies_only_to_a_time_without_one() {
        let hour = |text| parse(text, None, Some(&"+02:00".parse().unwrap())).unwrap().time.0 / 3_600_000;
        assert_eq!([hour("1970-01-01 05:00"), hour("1 Jan 1970 05:00 UTC")], [3, 5]);
    }
}
