//! Reads Tez's history: `history.txt`, protobuf files, the Tez UI's download and the Timeline Server's
//! replies. All are turned into timeline entities, and each DAG becomes a job.

mod counters;
mod dag;
mod entity;
mod hive;
mod protobuf;
mod sequence_file;
mod session;
mod vertex;

use std::io::BufRead;
use std::path::PathBuf;

use memchr::memmem;
use serde_json::Value;
use yarnwise_domain::Job;

use crate::json::{Walker, parse_line};
use crate::source::{LogStream, each_line};
use crate::{Files, LogError, Notes};
use entity::Entity;
use session::Sessions;

const NO_DAG: &str = "it is Tez history without a DAG's own events, and is read only together with those";
/// The Timeline Server's replies and the Tez UI's files have their entities under these keys.
const ENTITY_LISTS: [&str; 6] =
    ["entities", "application", "dag", "dag-extra-info", "vertices", "task_attempts"];

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    /// There is an entity on each line, followed by a control character.
    Lines,
    Json,
    Protobuf,
}

impl Encoding {
    pub fn of(head: &[u8]) -> Option<Self> {
        let holds = |text: &str| memmem::find(head, text.as_bytes()).is_some();
        if head.starts_with(sequence_file::MAGIC) {
            return holds("ProtoMessageWritable").then_some(Self::Protobuf);
        }
        let text = head.trim_ascii_start();
        let unspaced = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        if unspaced.eq(br#"{"entities":[]}"#) {
            return Some(Self::Json);
        }
        let is_download = text.strip_prefix(b"{").is_some_and(|rest| {
            ENTITY_LISTS[1..]
                .iter()
                .any(|key| rest.trim_ascii_start().starts_with(format!("\"{key}\"").as_bytes()))
        });
        // An entity's keys are in any order, so a long plan or configuration may come before its type.
        let is_entity = has_entity_type(head)
            || holds("\"otherinfo\"")
                && (is_download || holds("\"dagPlan\"") || holds("\"DAG_") || holds("\"tez."));
        if !text.starts_with(b"{") || !is_entity {
            return None;
        }
        let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        let is_event = text.starts_with(b"{\"entity\":\"tez_") || first_line.ends_with(b"\x01");
        Some(if is_event { Self::Lines } else { Self::Json })
    }
}

pub(crate) fn has_entity_type(head: &[u8]) -> bool {
    ["\"entitytype\"", "\"TEZ_"].iter().all(|text| memmem::find(head, text.as_bytes()).is_some())
}

pub(crate) fn read(
    first: LogStream,
    files: &dyn Files,
    parts: &[PathBuf],
    notes: &mut Notes,
    accept: &mut dyn FnMut(Job),
) -> Result<(), LogError> {
    let mut sessions = Sessions::default();
    let mut first = Some(first);
    let mut has_protobuf = false;
    for path in parts {
        let earlier_faults = notes.faults.len();
        let source = first.take().map_or_else(|| LogStream::open(files, path), Ok);
        let result = source.map_err(LogError::from).and_then(|source| match Encoding::of(source.head()) {
            Some(Encoding::Lines) => {
                read_lines(source.skip(0), &mut sessions, notes, accept);
                Ok(())
            }
            Some(Encoding::Protobuf) => {
                has_protobuf = true;
                protobuf::read(source.skip(0), &mut sessions, notes)
            }
            Some(Encoding::Json) | None => read_json(source.skip(0), &mut sessions, notes),
        });
        match result {
            Err(cause) if parts.len() == 1 => return Err(cause),
            Err(cause) => notes.fault(cause.to_string()),
            Ok(()) => {}
        }
        for fault in notes.faults.iter_mut().skip(earlier_faults).filter(|_| parts.len() > 1) {
            *fault = format!("{}, {fault}", path.file_name().unwrap_or_default().display());
        }
    }
    if has_protobuf {
        protobuf::find_configurations(files, &parts[0], &mut sessions, notes);
    }
    sessions.flush(notes, accept);
    if sessions.jobs_given == 0 && notes.faults.is_empty() { Err(LogError::Foreign(NO_DAG)) } else { Ok(()) }
}

fn read_lines(input: impl BufRead, sessions: &mut Sessions, notes: &mut Notes, accept: &mut dyn FnMut(Job)) {
    each_line(input, 0, notes, |line, _, notes| {
        let line = line.trim_ascii_end();
        let line = line.strip_suffix(b"\x01").unwrap_or(line);
        // Tasks repeat what their attempts say.
        if line.starts_with(b"{\"entity\":\"task_") && line.ends_with(b"}") {
            return Ok(());
        }
        let entity: Entity = parse_line(line)?;
        // A session runs one DAG at a time.
        if entity.event_time("DAG_SUBMITTED").is_some() {
            sessions.flush(notes, accept);
        }
        sessions.add(entity);
        Ok(())
    });
}

fn read_json(input: impl BufRead, sessions: &mut Sessions, notes: &mut Notes) -> Result<(), LogError> {
    Walker::new(input).records(notes, |walker, _| {
        // A reply about one entity is that entity itself.
        let mut own = serde_json::Map::new();
        walker.fields(|walker, key| match key {
            _ if ENTITY_LISTS.contains(&key) => walker.items(|walker| {
                sessions.add(walker.value()?);
                Ok(())
            }),
            "tasks" => walker.items(Walker::skip),
            _ => {
                own.insert(key.to_owned(), walker.value()?);
                Ok(())
            }
        })?;
        if own.contains_key("entity") {
            let line = walker.line();
            let entity = serde_json::from_value(Value::Object(own));
            sessions.add(entity.map_err(|_| format!("line {line}: the entity is not one that Tez writes"))?);
        }
        Ok(())
    })
}
