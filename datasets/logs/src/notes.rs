//! Collects the faults and remarks that come up while a log is read.

use std::borrow::Cow;
use std::io;

use yarnwise_domain::Job;

/// A file with more faults than this is given up, since the rest is probably not in the same format.
const MAX_FAULTS: usize = 1000;

/// The faults and remarks that a reader reports beside the jobs.
#[derive(Debug, Default)]
pub struct Notes {
    /// Each fault names a place in the file, and what was wrong there.
    pub faults: Vec<String>,
    /// Remarks tell the file's owner of things that are not faults.
    pub remarks: Vec<Cow<'static, str>>,
    /// An I/O error may have been transient, so another try may read more.
    pub may_improve: bool,
    /// The number of faults beyond those that are listed.
    pub unlisted_faults: usize,
}

impl Notes {
    pub fn fault(&mut self, fault: String) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        } else {
            self.unlisted_faults += 1;
        }
    }

    /// Notes whether an I/O error may be transient, and returns it.
    pub(crate) fn note_if_transient(&mut self, cause: io::Error) -> io::Error {
        self.may_improve |= cause.raw_os_error().is_some()
            || matches!(cause.kind(), io::ErrorKind::NotConnected | io::ErrorKind::PermissionDenied);
        cause
    }

    /// Returns whether a log should be given up, and then says that it is. A table is always read to its end.
    pub(crate) fn is_hopeless(&mut self) -> bool {
        if self.unlisted_faults > 0 && self.faults.len() == MAX_FAULTS {
            self.faults.push(format!("the rest of it is not read, since it has over {MAX_FAULTS} faults"));
        }
        self.unlisted_faults > 0
    }

    pub fn remark(&mut self, remark: impl Into<Cow<'static, str>>) {
        let remark = remark.into();
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// Passes on a valid job, or notes a fault, so that one bad job does not lose the rest of its file.
    pub(crate) fn pass_on(&mut self, line: usize, job: Result<Job, String>, accept: &mut dyn FnMut(Job)) {
        match job.and_then(checked) {
            Ok(job) => accept(job),
            Err(cause) => self.fault(format!("line {line}: {cause}; the job is left out")),
        }
    }

    /// Returns the error for a log that gave no job, with the first fault, which may lie behind it.
    pub(crate) fn explain(&self, cause: String) -> crate::LogError {
        crate::LogError::Malformed(
            self.faults.first().map(|fault| format!("{cause} ({fault})")).unwrap_or(cause),
        )
    }
}

pub(crate) fn checked(job: Job) -> Result<Job, String> {
    job.validate().map(|()| job).map_err(|invalid| invalid.to_string())
}
