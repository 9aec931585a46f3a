//! The calendar on the site's own clock: the hour, the weekday, and where a day lies in its month and quarter.

use jiff::civil::Date;
use jiff::tz::Offset;
use yarnwise_domain::{Timestamp, Zone};

/// The whole hours that the site's clock had counted since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalHour(pub u32);

/// Each field counts from 0. Those that count to an end give 0 on the last day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CalendarField {
    DaysToMonthEnd,
    WorkdaysToMonthEnd,
    DaysToQuarterEnd,
    DayOfQuarter,
    WorkdayOfMonth,
    Weekday,
    DayOfMonth,
    Hour,
}

/// One moment's level in each field. A Saturday or a Sunday has the highest in those that count workdays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Calendar([u8; CalendarField::ALL.len()]);

impl CalendarField {
    /// This is the order of `as usize`.
    pub const ALL: [Self; 8] = [
        Self::DaysToMonthEnd,
        Self::WorkdaysToMonthEnd,
        Self::DaysToQuarterEnd,
        Self::DayOfQuarter,
        Self::WorkdayOfMonth,
        Self::Weekday,
        Self::DayOfMonth,
        Self::Hour,
    ];
    /// The highest level. It holds the days that lie outside a field's count.
    pub const OUTSIDE: u8 = 30;
}

impl LocalHour {
    /// A time of 0 stands for an unknown one.
    pub fn of(time: Timestamp, zone: &Zone) -> Option<Self> {
        (time != Timestamp::default()).then(|| Self(zone.local_hours(time)))
    }

    pub fn start_of(day: u32) -> Self {
        Self(day.saturating_mul(24))
    }

    pub fn day(self) -> u32 {
        self.0 / 24
    }

    pub(crate) fn date(self) -> Date {
        let time = jiff::Timestamp::from_second(3600 * i64::from(self.0)).unwrap_or(jiff::Timestamp::MAX);
        Offset::UTC.to_datetime(time).date()
    }

    pub fn calendar(self) -> Calendar {
        let date = self.date();
        let weekday = date.weekday().to_monday_zero_offset() as u8;
        let days_before = date.day() as u8 - 1;
        let days_after = (date.days_in_month() - date.day()) as u8;
        // Counts the workdays among so many days that lead away from a workday with this place in its week.
        let workdays = |place: u8, days: u8| {
            let last = place + days;
            if weekday >= 5 { CalendarField::OUTSIDE } else { last / 7 * 5 + (last % 7).min(4) - place }
        };
        let month_of_quarter = (date.month() - 1) % 3;
        Calendar([
            days_after,
            workdays(weekday.min(4), days_after),
            if month_of_quarter == 2 { days_after } else { CalendarField::OUTSIDE },
            if month_of_quarter == 0 { days_before } else { CalendarField::OUTSIDE },
            workdays(4 - weekday.min(4), days_before),
            weekday,
            days_before,
            (self.0 % 24) as u8,
        ])
    }
}

impl Calendar {
    pub fn level(self, field: CalendarField) -> u8 {
        self.0[field as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_placed_by_the_sites_own_clock() {
        // This is 23:30 UTC on Friday 29 March 2024, the last workday of a quarter.
        let time = Timestamp(1_711_755_000_000);
        let levels = |zone: &str| LocalHour::of(time, &zone.parse().unwrap()).unwrap().calendar().0;
        assert_eq!(levels("UTC"), [2, 0, 2, 30, 20, 4, 28, 23]);
        assert_eq!(levels("Asia/Shanghai"), [1, 30, 1, 30, 30, 5, 29, 7]);
    }
}
