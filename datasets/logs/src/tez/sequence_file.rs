//! Reads the values of a Hadoop sequence file whose records are each compressed with zlib, or not at all.

use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;

use crate::MAX_RECORD_BYTES;
use crate::source::too_long;

pub(crate) const MAGIC: &[u8] = b"SEQ\x06";
const ZLIB_CODECS: [&str; 2] = ["DefaultCodec", "DeflateCodec"];
const SYNC_BYTES: usize = 16;
/// A record's length has this value where a sync marker stands in its place.
const SYNC_ESCAPE: u32 = u32::MAX;
/// Values may expand to this, plus so many times their stored size.
const ALLOWANCE_BYTES: usize = 256 << 20;
const MAX_RATIO: usize = 100;

pub(super) struct SequenceFile<R> {
    input: R,
    is_compressed: bool,
    budget_bytes: usize,
}

fn damaged(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

impl<R: BufRead> SequenceFile<R> {
    pub fn open(input: R) -> io::Result<Self> {
        let mut file = Self { input, is_compressed: false, budget_bytes: ALLOWANCE_BYTES };
        file.bytes(MAGIC.len())?;
        // These are the classes of the keys and of the values.
        file.text()?;
        file.text()?;
        let flags = file.bytes(2)?;
        file.is_compressed = flags[0] != 0;
        let codec = if file.is_compressed { file.text()? } else { ZLIB_CODECS[0].into() };
        if flags[1] != 0 || !ZLIB_CODECS.iter().any(|name| codec.ends_with(name)) {
            return Err(damaged("it is compressed in another way than Tez writes it"));
        }
        for _ in 0..file.number()? {
            file.text()?;
            file.text()?;
        }
        file.bytes(SYNC_BYTES)?;
        Ok(file)
    }

    pub fn next_value(&mut self) -> io::Result<Option<Vec<u8>>> {
        let length = loop {
            if self.input.fill_buf()?.is_empty() {
                return Ok(None);
            }
            match self.number()? {
                SYNC_ESCAPE => self.bytes(SYNC_BYTES)?,
                length => break length,
            };
        };
        let key_length = self.number()? as usize;
        let record = self.bytes(length as usize)?;
        let stored = record.get(key_length..).ok_or_else(|| damaged("a record is shorter than its key"))?;
        if !self.is_compressed {
            return Ok(Some(stored.to_vec()));
        }
        self.budget_bytes = self.budget_bytes.saturating_add(MAX_RATIO * stored.len());
        let most_bytes = self.budget_bytes.min(MAX_RECORD_BYTES);
        let mut value = Vec::new();
        ZlibDecoder::new(stored).take(most_bytes as u64 + 1).read_to_end(&mut value)?;
        if value.len() > most_bytes {
            return Err(too_long("an expanded record", most_bytes));
        }
        self.budget_bytes -= value.len();
        Ok(Some(value))
    }

    fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        if count > MAX_RECORD_BYTES {
            return Err(too_long("a record", MAX_RECORD_BYTES));
        }
        let mut bytes = Vec::new();
        self.input.by_ref().take(count as u64).read_to_end(&mut bytes)?;
        if bytes.len() < count {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the file ends in the middle of a record",
            ));
        }
        Ok(bytes)
    }

    fn number(&mut self) -> io::Result<u32> {
        Ok(self.bytes(4)?.into_iter().fold(0, |number, byte| number << 8 | u32::from(byte)))
    }

    /// A text's length is one byte up to 127, and the header's names are all shorter.
    fn text(&mut self) -> io::Result<String> {
        match self.bytes(1)?[0] {
            length @ ..128 => Ok(String::from_utf8_lossy(&self.bytes(length.into())?).into_owned()),
            _ => Err(damaged("its header is not one that Tez writes")),
        }
    }
}
