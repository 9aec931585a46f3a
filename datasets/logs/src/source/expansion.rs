//! Limits the ratio of decompressed to stored bytes, so that a small file cannot expand into hours of
//! work. All the members of an archive share one budget, however they are packed in turn.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

/// Real logs shrink to a twentieth or a hundredth.
const MAX_RATIO: i64 = 1000;
const ALLOWANCE_BYTES: i64 = 1 << 30;

/// The decompressed bytes that may still be read. It grows as more of the stored file is read.
#[derive(Debug, Clone)]
pub struct Budget(Arc<AtomicI64>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(ALLOWANCE_BYTES.into()))
    }
}

impl Budget {
    pub(crate) fn earn(&self, stored_bytes: u64) {
        self.0.fetch_add(MAX_RATIO * stored_bytes.min(1 << 48) as i64, Ordering::Relaxed);
    }

    pub(super) fn earning(&self, stored: Box<dyn Read>) -> Box<dyn Read> {
        let budget = self.clone();
        let earn = move |bytes| {
            budget.earn(bytes as u64);
            Ok(())
        };
        Box::new(CountingReader { inner: stored, count: earn })
    }

    pub(crate) fn spending(&self, expanded: Box<dyn Read>) -> Box<dyn Read> {
        let left = self.0.clone();
        let spend = move |bytes| {
            if left.fetch_sub(bytes as i64, Ordering::Relaxed) >= bytes as i64 {
                return Ok(());
            }
            Err(io::Error::other(format!(
                "it expands beyond the limit of 1 GiB plus {MAX_RATIO} times its size; if it is a real log, decompress it first"
            )))
        };
        Box::new(CountingReader { inner: expanded, count: spend })
    }
}

struct CountingReader<F> {
    inner: Box<dyn Read>,
    count: F,
}

impl<F: Fn(usize) -> io::Result<()>> Read for CountingReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        (self.count)(length).map(|()| length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_expands_a_thousandfold_is_refused() {
        let expand = |content: &[u8]| {
            let budget = Budget(Arc::default());
            let file = budget.earning(Box::new(io::Cursor::new(zstd::encode_all(content, 1).unwrap())));
            io::copy(&mut budget.spending(Box::new(zstd::Decoder::new(file).unwrap())), &mut io::sink())
        };
        assert!(expand((0..100_000).map(|line| format!("{line}\n")).collect::<String>().as_bytes()).is_ok());
        assert!(expand(&vec![b'\n'; 8 << 20]).unwrap_err().to_string().contains("expands beyond"));
    }
}
