//! Formats numbers, durations, lists and changes for use in English sentences.

use yarnwise_domain::Timestamp;

/// Formats a number with commas between thousands. Small fractions get decimals, for about three digits in
/// all.
pub fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0
    } else {
        [100.0, 10.0, 0.1].iter().take_while(|&&bar| value.abs() < bar).count()
    };
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}{fraction}", groups.join(","))
}

pub fn duration(seconds: f64) -> String {
    in_unit_of(seconds, seconds)
}

/// Formats two durations in the same unit, unless one is at least ten times the other.
pub fn durations([first, second]: [f64; 2]) -> [String; 2] {
    let least = first.min(second);
    [first, second].map(|seconds| in_unit_of(if seconds < 10.0 * least { least } else { seconds }, seconds))
}

/// Formats `seconds` in the unit that suits a duration of `guide` seconds.
fn in_unit_of(guide: f64, seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "days"), (7200.0, 3600.0, "h"), (180.0, 60.0, "min")];
    let (_, length, unit) = units.into_iter().find(|unit| guide.abs() >= unit.0).unwrap_or((0.0, 1.0, "s"));
    format!("{} {unit}", number(seconds / length))
}

/// Formats a time to the minute, such as `2024-03-01 02:00 UTC`.
pub fn minute(time: Timestamp) -> String {
    let written: String = time.to_string().chars().take("2024-03-01T02:00".len()).collect();
    format!("{} UTC", written.replace('T', " "))
}

pub fn bytes(count: f64) -> String {
    let units =
        [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")].map(|(power, unit)| (2_f64.powi(power), unit));
    let (size, unit) = units.into_iter().find(|unit| count >= unit.0).unwrap_or((1.0, "bytes"));
    format!("{} {unit}", number(count / size))
}

pub fn counted(count: usize, thing: &str) -> String {
    format!("{} {thing}{}", number(count as f64), if count == 1 { "" } else { "s" })
}

pub fn listed(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Describes a relative change, such as `12% less`.
pub fn change(before: f64, after: f64) -> String {
    match after / before {
        ratio if !ratio.is_finite() => (if after > 0.0 { "up from none" } else { "no change" }).to_owned(),
        ratio @ 10.0.. => format!("{} times as much", number(ratio.round())),
        ratio @ 2.0.. => format!("{ratio:.1} times as much"),
        ratio @ 1.005.. => format!("{:.0}% more", 100.0 * (ratio - 1.0)),
        0.995.. => "no change".to_owned(),
        ratio => format!("{:.0}% less", 100.0 * (1.0 - ratio)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_a_person_would_say_them() {
        assert_eq!([1234567.8, 12.34, -0.5, 3.0].map(number), ["1,234,568", "12.3", "-0.50", "3"]);
        assert_eq!([[166.0, 188.0], [17.0, 1800.0]].map(durations), [["166 s", "188 s"], ["17 s", "30 min"]]);
        assert_eq!([45.0, 600.0, 9000.0].map(duration), ["45 s", "10 min", "2.50 h"]);
        assert_eq!(
            [50.0, 100.1, 130.0, 250.0].map(|after| change(100.0, after)),
            ["50% less", "no change", "30% more", "2.5 times as much"]
        );
    }
}
