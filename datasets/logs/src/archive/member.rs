//! Streams one member of an archive, from its place in the archive's file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;

#[derive(Debug, Clone, Copy)]
pub(super) struct Member {
    pub offset: u64,
    pub stored_bytes: u64,
    /// Its size once it is unpacked.
    pub bytes: u64,
    pub packing: Packing,
    pub crc: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Packing {
    Stored,
    Deflated,
    Unreadable(&'static str),
}

impl Member {
    pub fn open(self, file: Arc<Mutex<File>>) -> io::Result<Box<dyn Read>> {
        let stored = Slice { file, offset: self.offset }.take(self.stored_bytes);
        let content: Box<dyn Read> = match self.packing {
            Packing::Stored => Box::new(stored),
            Packing::Deflated => Box::new(DeflateDecoder::new(stored)),
            Packing::Unreadable(cause) => return Err(io::Error::other(cause)),
        };
        Ok(Box::new(Checked { content: CrcReader::new(content), member: self, bytes: 0 }))
    }
}

/// Several members may be open at once, so each keeps a position of its own.
struct Slice {
    file: Arc<Mutex<File>>,
    offset: u64,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        let length = file.read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}

/// Holds a member to the size and the checksum that its archive states, since limits rest on that size.
struct Checked {
    content: CrcReader<Box<dyn Read>>,
    member: Member,
    bytes: u64,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        self.bytes += length as u64;
        let has_ended = length == 0 && !buffer.is_empty();
        let has_other_sum = self.member.crc.is_some_and(|crc| crc != self.content.crc().sum());
        if self.bytes > self.member.bytes || has_ended && (self.bytes < self.member.bytes || has_other_sum) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "it is damaged or cut short in its archive",
            ));
        }
        Ok(length)
    }
}
