//! Between the generated types and ours. Whatever comes in is checked here.

mod advice;
mod cluster;
mod decisions;
mod events;
mod jobs;
mod standing;

use yarnwise_domain::Invalid;

pub(crate) use jobs::{report, sketch};

pub(crate) mod pb {
    tonic::include_proto!("yarnwise.v1");
}

pub(crate) fn required<T>(field: &'static str, value: Option<T>) -> Result<T, Invalid> {
    value.ok_or_else(|| Invalid::new(field, "is missing"))
}
