//! The fields that we take from Tez's timeline entities. `history.txt` has an entity for each event, while
//! the Timeline Server merges all of an entity's events into one.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use yarnwise_domain::Timestamp;
use yarnwise_hadoop::tez::{self, TezSettings};

use super::counters::Counters;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Entity {
    #[serde(rename = "entity")]
    pub id: String,
    pub events: Vec<EntityEvent>,
    #[serde(rename = "relatedEntities")]
    pub related: Vec<Related>,
    /// Each filter is a text in `history.txt`, and a list of texts in the Timeline Server.
    #[serde(rename = "primaryfilters")]
    pub filters: Value,
    #[serde(rename = "otherinfo")]
    pub info: Info,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EntityEvent {
    #[serde(rename = "ts", alias = "timestamp")]
    pub time: i64,
    #[serde(rename = "eventtype")]
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Related {
    entity: String,
    entitytype: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Info {
    pub user: Option<String>,
    pub queue_name: Option<String>,
    pub caller_id: Option<String>,
    pub config: Option<Configuration>,
    pub dag_plan: Option<Plan>,
    pub vertex_name_id_mapping: BTreeMap<String, String>,
    pub vertex_name: Option<String>,
    pub service_plugin: Value,
    pub num_tasks: Option<i64>,
    pub num_succeeded_tasks: Option<i64>,
    pub stats: VertexStats,
    pub start_time: Option<i64>,
    pub end_time: Option<i64>,
    pub allocation_time: Option<i64>,
    pub status: Option<String>,
    pub diagnostics: Option<String>,
    pub task_attempt_error_enum: Option<String>,
    pub container_id: Option<String>,
    pub node_id: Option<String>,
    pub counters: Option<Counters>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VertexStats {
    pub avg_task_duration: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Plan {
    pub dag_name: String,
    /// Hive puts JSON here, whose `description` is the query.
    pub dag_info: String,
    pub dag_context: Value,
    pub vertices: Vec<PlannedVertex>,
    pub edges: Vec<Edge>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PlannedVertex {
    pub vertex_name: String,
    pub processor_class: String,
    pub additional_inputs: Vec<PlannedInput>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PlannedInput {
    pub user_payload_as_text: Option<QuerySettings>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Edge {
    pub input_vertex_name: String,
    pub output_vertex_name: String,
}

pub(super) fn time(millis: Option<i64>) -> Option<Timestamp> {
    millis.filter(|&millis| millis > 0).map(Timestamp).filter(|time| time.check("time").is_ok())
}

impl Entity {
    /// Returns the time of its earliest event of a kind that ends so, such as `_STARTED`.
    pub fn event_time(&self, ending: &str) -> Option<Timestamp> {
        let events = self.events.iter().filter(|event| event.kind.ends_with(ending));
        events.filter_map(|event| time(Some(event.time))).min()
    }

    /// Returns a value that one format gives as a filter, and another as a related entity.
    pub fn attribute(&self, key: &str) -> Option<String> {
        let filter = &self.filters[key];
        let related =
            || self.related.iter().find(|other| other.entitytype == key).map(|other| &*other.entity);
        filter.as_str().or(filter[0].as_str()).or_else(related).map(str::to_owned)
    }
}

/// A session's whole configuration, of which only the kept keys are ever copied.
pub(super) struct Configuration(pub TezSettings);

impl<'de> Deserialize<'de> for Configuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ConfigurationVisitor)
    }
}

struct ConfigurationVisitor;

impl<'de> Visitor<'de> for ConfigurationVisitor {
    type Value = Configuration;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a configuration")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Configuration, A::Error> {
        let mut settings = TezSettings::default();
        while let Some(key) = map.next_key::<String>()? {
            match TezSettings::kept(&key) {
                Some(key) => settings.set(key, map.next_value::<Value>()?.as_str().unwrap_or_default()),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(Configuration(settings))
    }
}

/// The sizes that a query itself ran with, which may differ from its session's. Only where Tez is told to log
/// payloads as text do they show, within a configuration that is JSON inside a JSON string.
pub(super) struct QuerySettings(pub TezSettings);

impl<'de> Deserialize<'de> for QuerySettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(QuerySettingsVisitor)
    }
}

struct QuerySettingsVisitor;

impl Visitor<'_> for QuerySettingsVisitor {
    type Value = QuerySettings;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a payload as text")
    }

    /// Searching for four keys is much faster than parsing a thousand.
    fn visit_str<E>(self, payload: &str) -> Result<QuerySettings, E> {
        let mut settings = TezSettings::default();
        for key in [tez::HIVE_CONTAINER, tez::HIVE_OPTIONS, tez::HIVE_VCORES, tez::SORT_BUFFER] {
            let start = format!("\"{key}\":");
            let Some(at) = memchr::memmem::find(payload.as_bytes(), start.as_bytes()) else { continue };
            let mut values =
                serde_json::Deserializer::from_str(&payload[at + start.len()..]).into_iter::<String>();
            if let Some(Ok(value)) = values.next() {
                settings.set(key, &value);
            }
        }
        Ok(QuerySettings(settings))
    }
}
