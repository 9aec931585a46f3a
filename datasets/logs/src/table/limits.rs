//! The limits on a job table. Parquet files and workbooks store a repeated value once, so a small one is
//! measured by what it stands for before any job is built.

use crate::LogError;

/// A job's rows may lie anywhere in a table, so it is read whole.
pub(crate) const MAX_TABLE_BYTES: usize = 2 << 30;
const MAX_ROWS: usize = 10_000_000;
const TEXT_ALLOWANCE_BYTES: usize = 256 << 20;
const MAX_TEXT_RATIO: usize = 1000;

pub fn check_rows(rows: usize) -> Result<(), LogError> {
    if rows > MAX_ROWS {
        return Err(LogError::Malformed(format!("it has more than the limit of {MAX_ROWS} rows; split it")));
    }
    Ok(())
}

pub fn check_text(text_bytes: usize, file_bytes: usize) -> Result<(), LogError> {
    let most_bytes = file_bytes.saturating_mul(MAX_TEXT_RATIO).saturating_add(TEXT_ALLOWANCE_BYTES);
    if text_bytes > most_bytes.min(MAX_TABLE_BYTES) {
        return Err(LogError::Malformed(format!(
            "its cells expand beyond the limit of 256 MiB plus {MAX_TEXT_RATIO} times its size, or of 2 GiB"
        )));
    }
    Ok(())
}
