//! Reads a job's `_conf.xml`. It may hold passwords, so only the keys named here are kept.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use quick_xml::events::Event;
use yarnwise_domain::Site;
use yarnwise_hadoop::{MapReduceSettings, properties::expand, site, workflow};

use crate::source::LogStream;
use crate::{Files, MAX_RECORD_BYTES, Notes};

const KEPT: [&str; 34] = [
    workflow::AIRFLOW_DAG,
    workflow::AIRFLOW_RUN,
    workflow::AIRFLOW_TASK,
    "hive.query.string",
    "mapred.child.java.opts",
    "mapreduce.job.heap.memory-mb.ratio",
    "mapreduce.job.tags",
    "mapreduce.map.cpu.vcores",
    "mapreduce.map.java.opts",
    "mapreduce.map.memory.mb",
    "mapreduce.map.resource.memory",
    "mapreduce.map.resource.memory-mb",
    "mapreduce.map.resource.vcores",
    "mapreduce.reduce.cpu.vcores",
    "mapreduce.reduce.java.opts",
    "mapreduce.reduce.memory.mb",
    "mapreduce.reduce.resource.memory",
    "mapreduce.reduce.resource.memory-mb",
    "mapreduce.reduce.resource.vcores",
    "mapreduce.task.io.sort.mb",
    workflow::QUERY,
    workflow::OOZIE_ACTION,
    workflow::OOZIE_JOB,
    "yarn.app.mapreduce.am.resource.mb",
    "yarn.nodemanager.elastic-memory-control.enabled",
    "yarn.nodemanager.resource.memory.enforced",
    "yarn.nodemanager.vmem-check-enabled",
    "yarn.nodemanager.vmem-pmem-ratio",
    "yarn.resource-types.memory-mb.increment-allocation",
    "yarn.resourcemanager.scheduler.class",
    "yarn.scheduler.increment-allocation-mb",
    "yarn.scheduler.maximum-allocation-mb",
    "yarn.scheduler.maximum-allocation-vcores",
    "yarn.scheduler.minimum-allocation-mb",
];
/// These values are stored, so expanding a variable in them could store a password.
const NEVER_EXPANDED: [&str; 8] = [
    "hive.query.string",
    "mapreduce.job.tags",
    workflow::AIRFLOW_DAG,
    workflow::AIRFLOW_RUN,
    workflow::AIRFLOW_TASK,
    workflow::QUERY,
    workflow::OOZIE_ACTION,
    workflow::OOZIE_JOB,
];
const DEFAULT_MASTER_MB: u32 = 1536;

pub(crate) fn is_configuration(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    head.contains("<configuration") && head.contains("<name>mapreduce.")
}

#[derive(Debug, Default)]
pub(super) struct Configuration(BTreeMap<&'static str, String>);

impl Configuration {
    /// Reads the configuration beside a history file. It is empty if there is no such file, which is
    /// common.
    pub fn beside(
        files: &dyn Files,
        history: &Path,
        job_id: &str,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        // The history server names it after the job, and a running job after its history file.
        let own_stem = history.file_name().and_then(|name| name.to_str()?.split(".jhist").next());
        let stems = [Some(job_id), own_stem.filter(|stem| *stem != job_id && stem.starts_with("job_"))]
            .into_iter()
            .flatten();
        let plain = stems.filter(|stem| stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        let names =
            plain.flat_map(|stem| ["", ".gz", ".zst"].map(|suffix| format!("{stem}_conf.xml{suffix}")));
        for name in names {
            let fault = |cause: &dyn std::fmt::Display| format!("its configuration, {name}: {cause}");
            match LogStream::open(files, &history.with_file_name(&name))
                .and_then(|file| file.whole(MAX_RECORD_BYTES))
            {
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(fault(&notes.note_if_transient(cause))),
                Ok(xml) => return Self::parse(&String::from_utf8_lossy(&xml)).map_err(|cause| fault(&cause)),
            }
        }
        Ok(Self::default())
    }

    fn parse(xml: &str) -> Result<Self, String> {
        let mut configuration = Self::default();
        each_property(xml, |key, value| {
            if KEPT.binary_search(&key.trim()).is_ok() {
                configuration.set(&key, &unescaped(&value));
            }
        })?;
        if configuration.has_variables() {
            let mut all = BTreeMap::new();
            each_property(xml, |key, value| {
                all.insert(key.trim().to_owned(), value);
            })?;
            configuration.expand(|key| Some(all.get(key)?.trim()));
        }
        Ok(configuration)
    }

    fn has_variables(&self) -> bool {
        self.0.iter().any(|(key, value)| value.contains("${") && !NEVER_EXPANDED.contains(key))
    }

    /// Expands `${...}` variables. `property` looks up any of the job's properties, kept or not.
    pub fn expand<'a>(&mut self, property: impl Fn(&str) -> Option<&'a str>) {
        for (_, value) in self.0.iter_mut().filter(|(key, _)| !NEVER_EXPANDED.contains(key)) {
            *value = expand(value, &property);
        }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        if let Ok(at) = KEPT.binary_search(&key.trim())
            && !value.trim().is_empty()
        {
            self.0.insert(KEPT[at], value.trim().to_owned());
        }
    }

    pub fn set_default(&mut self, key: &str, value: &str) {
        if !self.0.contains_key(key) {
            self.set(key, value);
        }
    }

    pub fn master_memory_mb(&self) -> u32 {
        self.positive("yarn.app.mapreduce.am.resource.mb").unwrap_or(DEFAULT_MASTER_MB)
    }

    pub fn site(&self) -> Site {
        site::in_configuration(|key| self.get(key))
    }

    pub fn hive_query(&self) -> Option<&str> {
        self.get("hive.query.string")
    }

    pub fn workflow(&self, job_name: &str) -> String {
        workflow::run_of(job_name, |key| self.get(key))
    }

    pub fn workflow_task(&self) -> String {
        workflow::task_of(|key| self.get(key))
    }

    pub fn tags(&self) -> &str {
        self.get("mapreduce.job.tags").unwrap_or_default()
    }
}

/// Calls `take` with each property's name and unparsed value. Errors quote nothing, since any text may
/// be a password.
fn each_property<'a>(xml: &'a str, mut take: impl FnMut(Cow<'a, str>, Cow<'a, str>)) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut key, mut value) = Default::default();
    loop {
        let at = reader.buffer_position();
        let damaged = |_| format!("its XML is damaged or cut short after byte {at}");
        match reader.read_event().map_err(damaged)? {
            Event::Start(tag) if tag.name().0 == b"name" => {
                key = reader.read_text(tag.name()).map_err(damaged)?
            }
            Event::Start(tag) if tag.name().0 == b"value" => {
                value = reader.read_text(tag.name()).map_err(damaged)?
            }
            Event::End(tag) if tag.name().0 == b"property" => {
                take(std::mem::take(&mut key), std::mem::take(&mut value))
            }
            Event::End(tag) if tag.name().0 == b"configuration" => return Ok(()),
            Event::Empty(tag) if tag.name().0 == b"configuration" => return Ok(()),
            Event::Eof => return Err("its XML is cut short".into()),
            _ => {}
        }
    }
}

fn unescaped(value: &str) -> Cow<'_, str> {
    let literal = value.trim().strip_prefix("<![CDATA[").and_then(|rest| rest.strip_suffix("]]>"));
    literal.map(Cow::from).or_else(|| quick_xml::escape::unescape(value).ok()).unwrap_or(value.into())
}

impl MapReduceSettings for Configuration {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kept_keys_are_sorted_for_searching() {
        assert!(KEPT.is_sorted());
    }

    #[test]
    fn a_size_may_lie_in_a_variable_or_have_a_unit_and_one_that_cannot_be_read_is_unknown() {
        let memory_mb = |key: &str, value: &str| {
            let property =
                |key, value| format!("<property><name>{key}</name><value>{value}</value></property>");
            let others = property("team.mb", "4096") + &property("mapreduce.map.java.opts", "-Xmx800m");
            let xml = format!("<configuration>{}{others}</configuration>", property(key, value));
            Configuration::parse(&xml).unwrap().memory_mb("map")
        };
        assert_eq!(memory_mb("mapreduce.map.memory.mb", "${team.mb}"), Some(4096));
        assert_eq!(memory_mb("mapreduce.map.memory.mb", "${env.MB}"), None);
        assert_eq!(memory_mb("mapreduce.map.memory.mb", "-1"), Some(1000));
        assert_eq!(memory_mb("mapreduce.map.resource.memory", "8Gi"), Some(8192));
    }

    #[test]
    fn a_control_character_elsewhere_does_not_lose_the_sizes() {
        let xml = "<configuration><property><name>field.delim</name><value>&#1;</value></property>\
            <property><name>mapreduce.map.memory.mb</name><value>2048</value></property></configuration>";
        assert_eq!(Configuration::parse(xml).unwrap().memory_mb("map"), Some(2048));
    }
}
