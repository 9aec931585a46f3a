//! Recognises a file's format from its first bytes, by magic numbers, headers and JSON keys.

use std::path::Path;

use memchr::memmem;

use crate::archive::ArchiveKind;
use crate::mapreduce::{self, AvroHeader};
use crate::source::{LogStream, is_padding};
use crate::table::{self, Layout, TableOptions};
use crate::{Files, tez};

pub(crate) const EMPTY: &str = "it is empty";
const LONE_CONFIGURATION: &str =
    "it is a MapReduce configuration, which is read only through its job's history file";
const UNKNOWN: &str = "it is no log or table that yarnwise knows";
const OTHER_TABLE: &str =
    "it looks like a table, but has no job_id or submit_time column; --column maps other headers";
const OTHER_WORKBOOK: &str = "it is an old or encrypted Office file; save a table as .xlsx or CSV";
const OTHER_CODEC: &str = "it is compressed with bzip2, xz or LZF; use gzip, zstd, lz4 or snappy";
const REFORMATTED_SPARK: &str =
    "it is a Spark event log that was reformatted; give Spark's own file, with one event on each line";
const REFORMATTED_TEZ: &str = "it is Tez history that was turned into a JSON list; give Tez's own file";

/// Reasons to skip JSON documents that hold no jobs, each with the first keys that identify them.
const OTHER_REPLIES: [(&str, &str); 4] = [
    ("scheduler", "it describes a scheduler's queues, and holds no jobs"),
    ("nodes rack", "it describes a cluster's nodes, and holds no jobs"),
    ("clusterInfo clusterMetrics historyInfo", "it describes a server, and holds no jobs"),
    (
        "jobCounters jobTaskCounters jobTaskAttemptCounters jobAttempts tasks task taskAttempts taskAttempt conf",
        "it is a detail of a MapReduce job, without the job's submission; give the history server's URL",
    ),
];

pub(crate) enum Format {
    MapReduce(AvroHeader),
    Spark,
    Tez,
    Archive(ArchiveKind),
    Rumen,
    Sls,
    Applications,
    HistoryReply,
    DaemonLog,
    JsonTable,
    Delimited(Layout),
    Parquet,
    /// An unsupported container, compression or layout, which may well hold history.
    Packed(&'static str),
    Other(&'static str),
}

pub(crate) fn recognise(head: &[u8], options: &TableOptions) -> Format {
    match head {
        _ if head.trim_ascii().is_empty() => return Format::Other(EMPTY),
        _ if head.starts_with(br#"{"format":"yarnwise-"#) => {
            return Format::Other("it is one of yarnwise's own files");
        }
        [b'P', b'A', b'R', b'1', ..] => return Format::Parquet,
        [b'P', b'K', 3, 4, ..] => return Format::Archive(ArchiveKind::Zip),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return Format::Packed(OTHER_WORKBOOK),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', ..] | [b'Z', b'V', 0 | 1, ..] => {
            return Format::Packed(OTHER_CODEC);
        }
        _ if head.get(257..262) == Some(b"ustar") && head[..257].contains(&0) => {
            return Format::Archive(ArchiveKind::Tar);
        }
        _ => {}
    }
    if let Some(header) = mapreduce::find_header(head) {
        return Format::MapReduce(header);
    }
    if head.split(|&byte| byte == b'\n').any(crate::spark::is_event) {
        return Format::Spark;
    }
    if tez::Encoding::of(head).is_some() {
        return Format::Tez;
    }
    let padding = head.split_inclusive(|&byte| byte == b'\n').take_while(|line| is_padding(line));
    let text = head[padding.map(<[u8]>::len).sum()..].trim_ascii_start();
    let is_json = matches!(text, [b'{', ..])
        || text.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
    if is_json {
        json_format(text, options)
    } else if let Some(layout) = table::find_layout(head, options) {
        Format::Delimited(layout)
    } else if text.starts_with(b"<") {
        Format::Other(if mapreduce::is_configuration(text) {
            LONE_CONFIGURATION
        } else {
            "it is XML, and no MapReduce job's configuration"
        })
    } else if ["org.apache.hadoop.", "ApplicationSummary", "resourcemanager."]
        .iter()
        .any(|sign| holds(head, sign))
        && !head.contains(&0)
    {
        Format::DaemonLog
    } else {
        Format::Other(if has_even_rows(text) { OTHER_TABLE } else { UNKNOWN })
    }
}

/// Returns whether most of the first lines have the same number of cells, and at least three.
fn has_even_rows(text: &[u8]) -> bool {
    let lines = || text.split(|&byte| byte == b'\n').filter(|line| !is_padding(line)).take(10);
    let is_even = |delimiter: &u8| {
        let counts: Vec<usize> = lines().map(|line| memchr::memchr_iter(*delimiter, line).count()).collect();
        let is_usual =
            |count: &usize| counts.iter().filter(|other| *other == count).count() > (counts.len() / 2).max(1);
        counts.iter().any(|count| *count >= 2 && is_usual(count))
    };
    !text.contains(&0) && b",\t;|".iter().any(is_even)
}

fn holds(head: &[u8], text: &str) -> bool {
    memmem::find(head, text.as_bytes()).is_some()
}

fn json_format(head: &[u8], options: &TableOptions) -> Format {
    let has = |key: &str| holds(head, &format!("\"{key}\""));
    let text = String::from_utf8_lossy(head);
    let mut quoted = text.split('"').skip(1).step_by(2);
    let first_key = quoted.clone().next().unwrap_or_default();
    match first_key {
        "apps" | "app" if has("id") && !has("startedTime") && head.trim_ascii_end().ends_with(b"}") => {
            Format::Other("its applications have no startedTime")
        }
        "apps" | "app" => Format::Applications,
        _ if has("jobID") && (has("mapTasks") || has("submitTime"))
            || has("mapTasks")
            || has("reduceTasks") =>
        {
            Format::Rumen
        }
        "jobs" | "job"
            if !has("job_id") && (has("mapsTotal") || !has("id")) && options.columns.is_empty() =>
        {
            Format::HistoryReply
        }
        _ if has("job.tasks") || has("job.start.ms") => Format::Sls,
        _ if has("workloads") && has("num_jobs") => {
            Format::Other("it is a recipe for SLS's generator of jobs, and holds none")
        }
        "name" | "children" if has("children") && holds(head, "root") => Format::Other(OTHER_REPLIES[1].1),
        // Spark's "Job ID" would pass for a table's job_id, so this comes first.
        "Event" if holds(head, "\"SparkListener") => Format::Packed(REFORMATTED_SPARK),
        _ if quoted.any(|key| options.is_required(key)) => Format::JsonTable,
        _ if tez::has_entity_type(head) => Format::Packed(REFORMATTED_TEZ),
        _ => {
            let known = OTHER_REPLIES.iter().find(|(keys, _)| keys.split(' ').any(|key| key == first_key));
            // A table in JSON is a list of rows, or has a row on each line.
            let has_rows = head.starts_with(b"[") || holds(head, "}\n{") || holds(head, "}\r\n{");
            Format::Other(known.map_or(if has_rows { OTHER_TABLE } else { UNKNOWN }, |(_, reason)| reason))
        }
    }
}

/// Returns whether the file is CSV or the like, which shows no sign of being cut short.
pub fn is_delimited_table(files: &dyn Files, path: &Path, options: &TableOptions) -> bool {
    LogStream::open(files, path)
        .is_ok_and(|source| matches!(recognise(source.head(), options), Format::Delimited(_)))
}
