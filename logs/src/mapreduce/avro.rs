//! The framing of a `.jhist`: a line that names the encoding, the writer's schema, then bare events.

use std::io::BufRead;

use serde::Deserialize;
use serde_avro_fast::Schema;
use serde_avro_fast::de::read::ReaderRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};

use super::events::Event;
use crate::source::{json_fault, next_line};
use crate::{LogError, MAX_RECORD_BYTES};

/// Hadoop's own arrays hold counters and progress samples, a few hundred at most.
const MAX_ARRAY_LENGTH: usize = 100_000;
/// After this many, the rest of the file is not events.
const MAX_BAD_LINES: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    is_binary: bool,
    /// In bytes and in lines, with anything that comes before it.
    pub(crate) length: usize,
    lines: usize,
}

/// Finds the first line, past any blank lines and comments, such as a licence.
pub(crate) fn find_header(head: &[u8]) -> Option<Header> {
    let (mut length, mut in_comment) = (0, false);
    for (index, raw) in head.split_inclusive(|&byte| byte == b'\n').enumerate() {
        length += raw.len();
        match raw.trim_ascii() {
            line if in_comment || line.starts_with(b"<!--") || line.starts_with(b"/*") => {
                in_comment = !line.ends_with(b"-->") && !line.ends_with(b"*/");
            }
            line @ (b"Avro-Json" | b"Avro-Binary") => {
                return Some(Header { is_binary: line == b"Avro-Binary", length, lines: index + 1 });
            }
            line if line.is_empty() || line.starts_with(b"#") => {}
            _ => return None,
        }
    }
    None
}

/// Passes on every event that can be read, and returns the faults.
pub(super) fn read_events(
    mut input: impl BufRead,
    header: Header,
    accept: impl FnMut(Event),
) -> Result<Vec<String>, LogError> {
    let (mut schema, mut number) = (Vec::new(), header.lines);
    while schema.trim_ascii().is_empty() {
        number += 1;
        if !next_line(&mut input, &mut schema)? {
            return Err(LogError::Malformed(format!("line {number}: the file ends before its Avro schema")));
        }
    }
    if !header.is_binary {
        return Ok(read_json(input, number, accept));
    }
    let schema = String::from_utf8_lossy(&schema).parse().map_err(|cause| {
        LogError::Malformed(format!("line {number}: the Avro schema is not valid: {cause}"))
    })?;
    Ok(read_binary(input, &schema, accept).err().into_iter().collect())
}

fn read_json(mut input: impl BufRead, schema_line: usize, mut accept: impl FnMut(Event)) -> Vec<String> {
    let (mut line, mut faults) = (Vec::new(), Vec::new());
    for number in schema_line + 1.. {
        match next_line(&mut input, &mut line) {
            Ok(true) if faults.len() < MAX_BAD_LINES => {}
            Ok(_) => break,
            Err(cause) => {
                faults.push(format!("line {number}: {cause}"));
                break;
            }
        }
        for event in serde_json::Deserializer::from_slice(line.trim_ascii_end()).into_iter() {
            match event {
                Ok(event) => accept(event),
                Err(cause) => {
                    faults.push(json_fault(number, &cause));
                    break;
                }
            }
        }
    }
    faults
}

/// Binary events have no separators, so nothing after a damaged one can be found.
fn read_binary(
    mut input: impl BufRead,
    schema: &Schema,
    mut accept: impl FnMut(Event),
) -> Result<(), String> {
    let mut config = DeserializerConfig::new(schema);
    config.max_seq_size = MAX_ARRAY_LENGTH;
    for number in 1_u64.. {
        let fault = |cause: &dyn std::fmt::Display| format!("event {number}: {cause}");
        if input.fill_buf().map_err(|cause| fault(&cause))?.is_empty() {
            break;
        }
        let mut reader = ReaderRead::new(&mut input);
        reader.max_alloc_size = MAX_RECORD_BYTES;
        let mut state = DeserializerState::with_config(reader, config.clone());
        accept(Event::deserialize(state.deserializer()).map_err(|cause| fault(&cause))?);
    }
    Ok(())
}
