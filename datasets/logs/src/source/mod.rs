//! Opens a file as a stream of bytes: it undoes any compression, converts UTF-16 to UTF-8, and keeps
//! the first bytes for recognising the format.

mod blocks;
mod expansion;

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use crate::{Files, MAX_RECORD_BYTES, Notes};
use blocks::{BlockDecoder, Framing};
pub use expansion::Budget;

const HEAD_BYTES: usize = 32 << 10;
const BUFFER_BYTES: usize = 128 << 10;
/// A compressed log may have been compressed again for sending.
const MAX_LAYERS: usize = 2;
const UTF_8_MARK: &[u8] = &[0xef, 0xbb, 0xbf];

pub(crate) struct LogStream {
    head: Vec<u8>,
    rest: Box<dyn Read>,
    budget: Budget,
    is_as_stored: bool,
}

impl LogStream {
    pub fn open(files: &dyn Files, path: &Path) -> io::Result<Self> {
        let (budget, file) = match files.budget() {
            Some(shared) => (shared, files.open(path)?),
            None => {
                let own = Budget::default();
                let file = own.earning(files.open(path)?);
                (own, file)
            }
        };
        let mut source = Self { is_as_stored: true, ..Self::peek(file, &budget)? };
        for _ in 0..MAX_LAYERS {
            let expanded: Box<dyn Read> = match source.head[..] {
                [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source.skip(0))),
                [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(source.skip(0))?),
                [0x04, 0x22, 0x4d, 0x18, ..] => Box::new(lz4_flex::frame::FrameDecoder::new(source.skip(0))),
                [0xff, 0x06, 0x00, 0x00, b's', ..] => Box::new(snap::read::FrameDecoder::new(source.skip(0))),
                _ => match Framing::of(&source.head) {
                    Some(framing) => Box::new(BlockDecoder::new(source.skip(0), framing)),
                    None => break,
                },
            };
            source = Self::peek(budget.spending(expanded), &budget)?;
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = source.head[..] {
            source = Self::peek(Box::new(DecodeReaderBytes::new(source.skip(0))), &budget)?;
        }
        if source.head.starts_with(UTF_8_MARK) {
            source.head.drain(..UTF_8_MARK.len());
        }
        Ok(source)
    }

    fn peek(mut rest: Box<dyn Read>, budget: &Budget) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        match rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head) {
            Ok(_) => {}
            Err(error) if head.is_empty() => return Err(error),
            // What came before the damage is still worth reading.
            Err(error) => rest = Box::new(FailingReader(error)),
        }
        Ok(Self { head, rest, budget: budget.clone(), is_as_stored: false })
    }

    pub fn budget(&self) -> Budget {
        self.budget.clone()
    }

    /// Whether no compression had to be undone.
    pub fn is_as_stored(&self) -> bool {
        self.is_as_stored
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// Returns the content, starting this many bytes into the head.
    pub fn skip(self, bytes: usize) -> impl BufRead + 'static {
        let mut head = Cursor::new(self.head);
        head.set_position(bytes as u64);
        BufReader::with_capacity(BUFFER_BYTES, head.chain(self.rest))
    }

    pub fn whole(mut self, most_bytes: usize) -> io::Result<Vec<u8>> {
        self.rest.take(most_bytes as u64).read_to_end(&mut self.head)?;
        if self.head.len() > most_bytes { Err(too_long("it", most_bytes)) } else { Ok(self.head) }
    }

    /// Does what `whole` does, but stops at the first line that is too long.
    pub fn whole_lines(self, most_bytes: usize) -> io::Result<Vec<u8>> {
        let mut input = self.skip(0);
        let mut bytes = Vec::new();
        let mut line_start = 0;
        loop {
            let buffer = input.fill_buf()?;
            let length = buffer.len();
            if length == 0 {
                return Ok(bytes);
            }
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', buffer) {
                line_start = bytes.len() + end;
            }
            if bytes.len() + length - line_start > MAX_RECORD_BYTES {
                let line = memchr::memchr_iter(b'\n', &bytes).count() + 1;
                return Err(too_long(&format!("line {line}: the row"), MAX_RECORD_BYTES));
            }
            if bytes.len() + length > most_bytes {
                return Err(too_long("it", most_bytes));
            }
            bytes.extend_from_slice(buffer);
            input.consume(length);
        }
    }
}

struct FailingReader(io::Error);

impl Read for FailingReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

pub(crate) fn too_long(what: &str, most_bytes: usize) -> io::Error {
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("{what} is longer than the limit of {} MiB", most_bytes >> 20),
    )
}

/// Replaces `line` with the next one, and says whether there was one.
pub(crate) fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    loop {
        let buffer = input.fill_buf()?;
        let end = memchr::memchr(b'\n', buffer);
        let length = end.map_or(buffer.len(), |end| end + 1);
        if line.len() + length > MAX_RECORD_BYTES {
            return Err(too_long("it", MAX_RECORD_BYTES));
        }
        line.extend_from_slice(&buffer[..length]);
        input.consume(length);
        if end.is_some() || length == 0 {
            return Ok(!line.is_empty());
        }
    }
}

/// Returns whether a line is blank or a comment.
pub(crate) fn is_padding(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [b'#', ..] | [b'/', b'/', ..])
}

/// Calls `read` with each line that is not padding, and its number. An error from `read` becomes a
/// fault, with `line N` in front.
pub(crate) fn each_line(
    mut input: impl BufRead,
    lines_before: usize,
    notes: &mut Notes,
    mut read: impl FnMut(&[u8], usize, &mut Notes) -> Result<(), String>,
) {
    let mut line = Vec::new();
    for number in lines_before + 1.. {
        let mut take = |line: &[u8], notes: &mut Notes| {
            if !is_padding(line)
                && let Err(cause) = read(line, number, notes)
            {
                notes.fault(format!("line {number}{cause}"));
            }
        };
        if notes.is_hopeless() {
            break;
        }
        // Most lines lie whole in the buffer, and need no copy.
        let next = input.fill_buf().map(|buffer| memchr::memchr(b'\n', buffer).map(|end| &buffer[..=end]));
        let next = match next {
            Ok(Some(whole)) => {
                let length = whole.len();
                take(whole, notes);
                input.consume(length);
                continue;
            }
            Ok(None) => next_line(&mut input, &mut line),
            Err(cause) => Err(cause),
        };
        match next {
            Ok(true) => take(&line, notes),
            Ok(false) => break,
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                return notes
                    .fault(format!("line {number}: the file ends in the middle of its compressed data"));
            }
            // Spark's query plans can exceed the limit, but the lines after one are still readable.
            Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge && input.skip_until(b'\n').is_ok() => {
                notes.fault(format!("line {number}: {cause}"))
            }
            Err(cause) => {
                let cause = notes.note_if_transient(cause);
                return notes.fault(format!("line {number}: {cause}"));
            }
        }
    }
}
