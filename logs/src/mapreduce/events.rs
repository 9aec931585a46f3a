//! The fields that we take from Hadoop's history events. All others are skipped, whatever they are.

use serde::Deserialize;
use yarnwise_domain::Timestamp;

use super::counters::Counters;
use super::union::Union;

#[derive(Debug, Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(rename = "event")]
    pub fields: Union<Fields>,
}

/// A name means the same in every event that has it, so one record serves them all.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Fields {
    pub jobid: Text,
    pub job_name: Text,
    pub user_name: Text,
    pub job_queue_name: Text,
    pub job_status: Text,
    pub submit_time: Time,
    pub launch_time: Time,
    pub start_time: Time,
    pub finish_time: Time,
    pub total_maps: i64,
    pub total_reduces: i64,
    pub taskid: Text,
    pub attempt_id: Text,
    pub split_locations: Text,
    pub hostname: Text,
    pub error: Text,
    pub counters: Union<Counters>,
    pub total_counters: Union<Counters>,
    pub map_counters: Union<Counters>,
    pub reduce_counters: Union<Counters>,
}

pub(super) type Text = Union<String>;

impl Text {
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(super) struct Time(i64);

impl Time {
    /// Hadoop writes 0 or -1 for something that never happened.
    pub fn known(self) -> Option<Timestamp> {
        (self.0 > 0).then_some(Timestamp(self.0))
    }
}
