//! Conversions between the generated protobuf types and ours. Incoming messages are validated here.

mod advice;
mod cluster;
mod codec;
mod decisions;
mod events;
mod jobs;
mod operation;
mod queues;
mod request;
mod standing;

use tonic::Status;
use yarnwise_domain::{Invalid, PolicyError};

pub(crate) use jobs::{report, sketch};
pub(crate) use request::ScheduleRequest;

const MAX_NAME_BYTES: usize = 256;
const MAX_STATUS_BYTES: usize = 1024;

pub(crate) mod pb {
    tonic::include_proto!("yarnwise.v1");

    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

pub(crate) fn required<T>(field: &'static str, value: Option<T>) -> Result<T, Invalid> {
    value.ok_or_else(|| Invalid::new(field, "is missing"))
}

/// Returns an `INVALID_ARGUMENT` status. Its text may quote a long name, and is cut short because
/// clients limit the header that carries it.
pub(crate) fn invalid(fault: impl ToString) -> Status {
    let mut text = fault.to_string();
    text.truncate(text.floor_char_boundary(MAX_STATUS_BYTES));
    Status::invalid_argument(text)
}

/// Decodes an enum, and refuses an unknown value, which may be a constraint from a newer client.
pub(crate) fn known<T: TryFrom<i32>>(field: &'static str, value: i32) -> Result<T, Invalid> {
    T::try_from(value).map_err(|_| Invalid::new(field, format!("has the unknown value {value}")))
}

pub(crate) fn status(error: PolicyError) -> Status {
    match error {
        PolicyError::Invalid(fault) => invalid(fault),
        PolicyError::Contradiction(cause) => Status::failed_precondition(cause),
        PolicyError::Unavailable(cause) => Status::unavailable(cause),
    }
}

pub(crate) fn cluster_name(given: String) -> Result<String, Status> {
    match given.len() {
        0 => Ok(crate::DEFAULT_CLUSTER.to_owned()),
        1..=MAX_NAME_BYTES => Ok(given),
        _ => Err(Status::invalid_argument(format!("cluster is longer than {MAX_NAME_BYTES} bytes"))),
    }
}
