//! Between the generated types and ours. Whatever comes in is checked here.

mod advice;
mod jobs;
mod scheduling;

use yarnwise_domain::Invalid;

pub(crate) use jobs::{report, sketch};

pub(crate) mod pb {
    tonic::include_proto!("yarnwise.v1");
}

pub(crate) fn required<T>(field: &'static str, value: Option<T>) -> Result<T, Invalid> {
    value.ok_or_else(|| Invalid::new(field, "is missing"))
}
