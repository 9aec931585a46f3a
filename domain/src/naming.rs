//! What stays the same in a job's name from run to run.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const MAX_TEMPLATE_CHARS: usize = 1000;

/// Alternatives are tried in order, and all but `keep` are masked.
static VARIABLE_PART: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
    let parts = [
        // Hive's stages are different jobs.
        r"(?<keep>stage-[0-9]+)",
        r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#,
        r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        &format!(
            r"[0-9]{{1,2}}[-_ ]?{month}[a-z]*[-_ ]?[0-9]{{2,4}}|[0-9]{{4}}[-_ ]{month}[a-z]*[-_ ][0-9]{{1,2}}"
        ),
        r"(?<hex>[0-9a-f]{8,}(?:[-_:./t][0-9]+)*z?)",
        r"[0-9]{1,2}(?:[-_:./][0-9]{1,4}){2,}|[0-9]{3,}(?:[-_:./t][0-9]+)*z?",
        r"(?<short>[0-9]{1,2}(?:[.:][0-9]+)?)",
    ];
    Regex::new(&format!("(?i){}", parts.join("|"))).expect("the pattern is fixed and tested")
});

/// Replaces dates, ids and literals with `#`, and evens out white space. A short number that is
/// joined to a word, as in `step2` or `query_14`, is part of the name and stays.
pub fn template(text: &str) -> String {
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut masked = if spaced.bytes().any(|byte| byte.is_ascii_digit() || byte == b'\'' || byte == b'"') {
        VARIABLE_PART.replace_all(&spaced, |found: &Captures| mask(&spaced, found)).into_owned()
    } else {
        spaced
    };
    if let Some((end, _)) = masked.char_indices().nth(MAX_TEMPLATE_CHARS) {
        masked.truncate(end);
    }
    masked
}

fn mask(text: &str, found: &Captures) -> String {
    let joined_to_word = |start: usize| {
        let before = &text[..start];
        before.strip_suffix(['-', '_']).unwrap_or(before).ends_with(char::is_alphabetic)
    };
    let stays = found.name("keep").is_some()
        || found.name("short").is_some_and(|number| joined_to_word(number.start()))
        || found.name("hex").is_some_and(|word| !word.as_str().contains(|c: char| c.is_ascii_digit()));
    if stays { found[0].to_owned() } else { "#".to_owned() }
}

/// Whether unrelated jobs share this template, because a tool chose the name.
pub fn is_generic_name(template: &str) -> bool {
    const NAMES: [&str; 10] = [
        "n/a",
        "null",
        "hive-#",
        "pysparkshell",
        "pyspark-shell",
        "spark shell",
        "sparkr",
        "streamjob#.jar",
        "livy-session-#",
        "piglatin:defaultjobname",
    ];
    const PREFIXES: [&str; 3] = ["sparksql::", "livy-session-", "hive on spark"];
    let starts_with =
        |prefix: &str| template.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
    !template.contains(char::is_alphabetic)
        || NAMES.iter().any(|name| template.eq_ignore_ascii_case(name))
        || PREFIXES.into_iter().any(starts_with)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASES: [(&str, &str); 12] = [
        ("daily-report 2024-03-01", "daily-report #"),
        ("etl_20240301_0400", "etl_#"),
        ("etl_2024_03_01T04:00:00Z", "etl_#"),
        ("load 01/03/2024", "load #"),
        ("load 1-Mar-2024", "load #"),
        ("HIVE-0b6f3a52-8c1d-4e77-9a10-5d2c7e914f03", "HIVE-#"),
        ("build 9f86d081a3", "build #"),
        ("select a\n  from t where b = 'it\\'s' and c > 17.5", "select a from t where b = # and c > #"),
        ("select total...100(Stage-112)", "select total...#(Stage-112)"),
        ("step2 query_14", "step2 query_14"),
        ("acceded_feedface", "acceded_feedface"),
        ("größe 12", "größe #"),
    ];

    #[test]
    fn dates_ids_and_literals_are_masked() {
        for (name, expected) in CASES {
            assert_eq!(template(name), expected);
        }
    }

    #[test]
    fn a_template_is_its_own_template() {
        for (_, masked) in CASES {
            assert_eq!(template(masked), masked);
        }
    }

    #[test]
    fn names_that_tools_choose_are_generic() {
        for name in
            ["", "1234", "PySparkShell", "HIVE-0b6f3a52-8c1d-4e77-9a10-5d2c7e914f03", "streamjob8812.jar"]
        {
            assert!(is_generic_name(&template(name)), "{name}");
        }
        assert!(!is_generic_name("word count"));
    }
}
