//! A file as plain bytes, with its beginning available for recognising the format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::MAX_RECORD_BYTES;

const HEAD_BYTES: u64 = 32 << 10;
const BUFFER_BYTES: usize = 128 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const BYTE_ORDER_MARK: &[u8] = &[0xef, 0xbb, 0xbf];

pub(crate) struct Source {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Source {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut source = Self::peek(Box::new(File::open(path)?))?;
        if source.head.starts_with(GZIP_MAGIC) {
            source = Self::peek(Box::new(MultiGzDecoder::new(source.skip(0))))?;
        }
        if source.head.starts_with(BYTE_ORDER_MARK) {
            source.head.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(source)
    }

    fn peek(mut rest: Box<dyn Read>) -> io::Result<Self> {
        let mut head = Vec::new();
        match rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head) {
            Ok(_) => Ok(Self { head, rest }),
            Err(error) if head.is_empty() => Err(error),
            // What came before the damage is still worth reading.
            Err(error) => Ok(Self { head, rest: Box::new(Broken(error)) }),
        }
    }

    pub(crate) fn head(&self) -> &[u8] {
        &self.head
    }

    /// The content from this many bytes into the head.
    pub(crate) fn skip(self, bytes: usize) -> impl BufRead + 'static {
        let mut head = Cursor::new(self.head);
        head.set_position(bytes as u64);
        BufReader::with_capacity(BUFFER_BYTES, head.chain(self.rest))
    }
}

struct Broken(io::Error);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

/// Replaces `line` with the next one, and says whether there was one.
pub(crate) fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = input.take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', line)?;
    if length > MAX_RECORD_BYTES {
        return Err(io::Error::other(format!("a line is longer than {} MiB", MAX_RECORD_BYTES >> 20)));
    }
    Ok(length > 0)
}

/// serde_json's message, with the position as a column, since it was given a single line.
pub(crate) fn json_fault(line: usize, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("line {line}, column {}: {cause}", error.column())
}
