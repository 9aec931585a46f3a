//! A site's time zone, in which times are read from tables and shown as calendar dates.

use std::str::FromStr;

use jiff::ZonedDateTime;
use jiff::civil::Time;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;

use crate::Timestamp;

#[derive(Debug, Clone, PartialEq)]
pub struct Zone(pub TimeZone);

/// A time on the clock, such as 08:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeOfDay(Time);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
        zone.map(Self).map_err(|_| "give a zone such as UTC, Europe/Berlin or +05:30")
    }
}

impl FromStr for TimeOfDay {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Time::strptime("%H:%M", text.trim())
            .map(Self)
            .map_err(|_| "give a time on the 24-hour clock, such as 08:00")
    }
}

impl std::fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.strftime("%H:%M").fmt(f)
    }
}

impl Zone {
    /// Returns the text from which it is parsed.
    pub fn name(&self) -> String {
        DateTimePrinter::new().time_zone_to_string(&self.0).unwrap_or_else(|_| "UTC".to_owned())
    }

    /// Returns the whole hours that the local clock has counted since 1970.
    pub fn local_hours(&self, time: Timestamp) -> u32 {
        let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or(jiff::Timestamp::MAX);
        let seconds = instant.as_second() + i64::from(self.0.to_offset(instant).seconds());
        (seconds.max(0) / 3600) as u32
    }

    fn local(&self, time: Timestamp) -> ZonedDateTime {
        jiff::Timestamp::from_millisecond(time.0)
            .unwrap_or(jiff::Timestamp::MAX)
            .to_zoned_datetime(self.0.clone())
    }

    /// Formats a time by a pattern of `strftime`.
    pub fn show(&self, time: Timestamp, pattern: &'static str) -> String {
        self.local(time).strftime(pattern).to_string()
    }

    /// Returns a date such as `4 Mar 2024`.
    pub fn date(&self, time: Timestamp) -> String {
        self.show(time, "%-d %b %Y")
    }

    pub fn start_of_day(&self, time: Timestamp) -> Timestamp {
        self.local(time).start_of_day().map_or(time, |start| Timestamp(start.timestamp().as_millisecond()))
    }

    /// Returns the first moment after `time` at which the clock shows this.
    pub fn next(&self, clock: TimeOfDay, time: Timestamp) -> Timestamp {
        let today = self.local(time).date();
        let days = [Some(today), today.tomorrow().ok()].into_iter().flatten();
        let moments = days.filter_map(|day| day.to_datetime(clock.0).to_zoned_datetime(self.0.clone()).ok());
        moments
            .map(|moment| Timestamp(moment.timestamp().as_millisecond()))
            .find(|&moment| moment > time)
            .unwrap_or(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_of_day_follows_the_clock_over_a_change_to_summer_time() {
        let berlin: Zone = "Europe/Berlin".parse().unwrap();
        let evening = Timestamp(1_711_836_000_000);
        assert_eq!(berlin.show(evening, "%-d %b %H:%M"), "30 Mar 23:00");
        let morning = berlin.next("8:00".parse().unwrap(), evening);
        assert_eq!(
            (berlin.date(morning).as_str(), morning.seconds_since(evening)),
            ("31 Mar 2024", 8.0 * 3600.0)
        );
    }
}
