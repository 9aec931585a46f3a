//! Tells by their names which files in a folder are parts of one log. A name never decides a format.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const CODEC: &str = r"(?:\.(?:gz|zst|zstd|lz4|lzf|snappy))*";

fn pattern(stem: &str) -> Regex {
    Regex::new(&format!(r"^{stem}{CODEC}(?:\.compact|\.inprogress)?$"))
        .expect("the pattern is fixed and tested")
}

static SPARK_ROLLED: LazyLock<Regex> = LazyLock::new(|| pattern("events_([0-9]+)_([^.]+)"));
static DATABRICKS: LazyLock<Regex> = LazyLock::new(|| pattern("eventlog(?:-([0-9]{4}-[0-9-]+))?"));
/// A DAG has a protobuf file for each attempt of its master, and a second if its start is logged apart.
static TEZ_PROTOBUF: LazyLock<Regex> =
    LazyLock::new(|| pattern("(dag_[0-9]+_[0-9]+_[0-9]+)_([0-9]+(?:_1)?)"));
/// A session has a text file for each attempt of its master.
static TEZ_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(history\.txt\.appattempt_[0-9]+_[0-9]+)_([0-9]+)"));
/// These are the files of the Tez UI's download, and replies that were saved under their entities' type.
static TEZ_ENTITIES: LazyLock<Regex> = LazyLock::new(|| {
    let download = r"(?:application|dag|dag-extra-info|(?:vertices|tasks|task_attempts)_part_[0-9]+)\.json";
    let reply = r"TEZ_(?:APPLICATION|DAG_ID|DAG_EXTRA_INFO|VERTEX_ID|TASK_ID|TASK_ATTEMPT_ID).*";
    pattern(&format!("(?:{download}|{reply})"))
});

/// A file's place in a log that has several. Parts sort in the order in which they are read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// All parts of one log have this in common. For Spark, it is the application's id.
    pub log: String,
    number: u64,
    name: String,
}

impl Part {
    pub fn named(name: &str) -> Option<Self> {
        let part = |log: &str, number| Some(Self { log: log.to_owned(), number, name: name.to_owned() });
        if let Some((application, number)) = rolled_part(name.as_ref()) {
            part(application, number)
        } else if let Some(found) = DATABRICKS.captures(name) {
            // The part without a time is still being written, so it is the last.
            part("/eventlog", found.get(1).is_none().into())
        } else if let Some(found) = TEZ_PROTOBUF.captures(name).or_else(|| TEZ_TEXT.captures(name)) {
            part(&found[1], 0)
        } else if TEZ_ENTITIES.is_match(name) {
            part("/tez", 0)
        } else {
            None
        }
    }
}

/// Returns the application and the number in the name of a rolled Spark log's part.
pub(crate) fn rolled_part(path: &Path) -> Option<(&str, u64)> {
    let found = SPARK_ROLLED.captures(path.file_name()?.to_str()?)?;
    Some((found.get(2)?.as_str(), found[1].parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_log_has_its_parts_in_order() {
        for names in [
            ["events_2_00fq1abc.zstd", "events_10_00fq1abc"],
            ["eventlog-2024-03-01--23-00.gz", "eventlog"],
            ["dag_17_0001_1_1", "dag_17_0001_1_1_1"],
            ["history.txt.appattempt_17_0001_000001.gz", "history.txt.appattempt_17_0001_000002"],
            ["dag.json", "vertices_part_0.json"],
        ] {
            let [first, second] = names.map(|name| Part::named(name).unwrap());
            assert!(first.log == second.log && first < second, "{names:?}");
        }
        assert_eq!(
            ["events_2024_01.csv", "eventlog_1", "dag_17_0001_1.zip"].map(Part::named),
            [None, None, None]
        );
    }
}
