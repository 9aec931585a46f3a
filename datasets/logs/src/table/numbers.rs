//! Parses numbers as people write them: `1.234,5`, `1 024`, `4G`, `1:30:00`.

const GROUPING_SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub const ALL: [Self; 2] = [Self::Point, Self::Comma];

    pub fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }
}

/// Returns the digits without grouping and with a decimal point, if the text is a number under this
/// mark.
fn plain(text: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) =
        text.split_once(decimal).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split(|c| c == grouping || GROUPING_SPACES.contains(&c)).collect();
    let is_well_grouped = groups.len() == 1
        || (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
    let digits = groups.concat() + &fraction.map(|fraction| format!(".{fraction}")).unwrap_or_default();
    (is_well_grouped && digits.parse::<f64>().is_ok()).then_some(digits)
}

fn without_unit(text: &str) -> (&str, &str) {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    (number.trim_end(), &text[number.len()..])
}

/// Returns the decimal mark, if the text is a number under only one.
pub(super) fn shown_mark(text: &str) -> Option<DecimalMark> {
    if !text.contains(['.', ',']) {
        return None;
    }
    match DecimalMark::ALL.map(|mark| plain(without_unit(text).0, mark).is_some()) {
        [true, false] => Some(DecimalMark::Point),
        [false, true] => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// Parses a number without a unit. `usual` is the table's decimal mark, where that is known.
pub(super) fn written_number(text: &str, usual: Option<DecimalMark>) -> Result<f64, &'static str> {
    let digits = match (DecimalMark::ALL.map(|mark| plain(text, mark)), usual) {
        ([Some(point), Some(comma)], None) if point != comma => {
            return Err("may have decimals or thousands; give --decimal point or --decimal comma");
        }
        ([point, comma], Some(DecimalMark::Comma)) => comma.or(point),
        ([point, comma], _) => point.or(comma),
    };
    digits.and_then(|digits| digits.parse().ok()).ok_or("is not a number")
}

/// Parses an amount into the unit that ends the column's name. As in Hadoop, `G` and `GB` are powers of
/// two.
pub(super) fn amount(text: &str, column: &str, usual: Option<DecimalMark>) -> Result<f64, &'static str> {
    if column.ends_with("seconds") && (text.contains("day") || text.starts_with('P')) {
        return duration_seconds(text);
    }
    let (number, unit) = without_unit(text);
    let unit = unit.to_ascii_lowercase();
    let kind = column.rsplit('_').next().unwrap_or_default();
    let bytes = || {
        let letter = unit.trim_end_matches('b').trim_end_matches('i');
        ["", "k", "m", "g", "t", "p"]
            .iter()
            .position(|known| *known == letter)
            .map(|power| 1024_f64.powi(power as i32))
    };
    let scale = match (kind, unit.as_str()) {
        ("seconds", "") if number.contains(':') => return clock_seconds(number),
        (_, "") | ("seconds", "s") => Some(1.0),
        ("seconds", "ms") => Some(0.001),
        ("seconds", "min") => Some(60.0),
        ("seconds", "h") => Some(3600.0),
        ("bytes", _) => bytes(),
        ("mb", _) => bytes().map(|bytes| bytes / f64::from(1 << 20)),
        _ => None,
    };
    Ok(written_number(number, usual)? * scale.ok_or("has a unit that does not fit this column")?)
}

/// Parses a duration as pandas and Python write it, `1 days 02:03:04.5`, or in ISO 8601, `P1DT2H`.
fn duration_seconds(text: &str) -> Result<f64, &'static str> {
    let span: jiff::Span = text.parse().map_err(|_| "is not a duration such as 1 days 02:03:04")?;
    let duration = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    duration.map(|duration| duration.as_secs_f64()).map_err(|_| "counts months or years, whose lengths vary")
}

fn clock_seconds(text: &str) -> Result<f64, &'static str> {
    let parts: Result<Vec<f64>, _> = text.split(':').map(|part| part.replace(',', ".").parse()).collect();
    match parts.as_deref() {
        Ok([hours, minutes @ 0.0..60.0, seconds @ 0.0..60.0]) => {
            Ok(hours * 3600.0 + minutes * 60.0 + seconds)
        }
        _ => Err("is not hours:minutes:seconds"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_in_its_columns_unit() {
        for (text, column, expected) in [
            ("4G", "heap_mb", 4096.0),
            ("1,5 GiB", "heap_mb", 1536.0),
            ("2kB", "input_bytes", 2048.0),
            ("1.234.567,5", "task_seconds", 1_234_567.5),
            ("1,234,567.5", "task_seconds", 1_234_567.5),
            ("1 024", "tasks", 1024.0),
            ("0,125", "task_seconds", 0.125),
            ("1,5E+3", "task_seconds", 1500.0),
            ("1:30:05", "task_seconds", 5405.0),
            ("0 days 00:00:24.500000", "task_seconds", 24.5),
            ("1 day, 0:00:01", "task_seconds", 86_401.0),
            ("P0DT1H0M2.5S", "task_seconds", 3602.5),
        ] {
            assert_eq!(amount(text, column, None), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused_unless_the_mark_is_known() {
        for (text, column) in [
            ("1,234", "tasks"),
            ("1.234", "tasks"),
            ("12:30", "task_seconds"),
            ("5m", "task_seconds"),
            ("1 2", "tasks"),
        ] {
            assert!(amount(text, column, None).is_err(), "{text}");
        }
        assert_eq!(DecimalMark::ALL.map(|mark| written_number("1,234", Some(mark))), [Ok(1234.0), Ok(1.234)]);
    }
}
