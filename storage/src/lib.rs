//! The two things that every stored format needs: a file that is replaced whole or not at all
//! ([`replace_file`]), and JSON records that show when they are damaged ([`write_record`],
//! [`read_record`]) under a [`Header`] that names the format and its version.

mod atomic;
mod record;

pub use atomic::{WriteError, remove_drafts, replace_file};
pub use record::{Header, RecordError, read_record, write_record};
