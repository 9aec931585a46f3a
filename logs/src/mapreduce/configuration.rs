//! A job's `_conf.xml`. It may hold passwords, so only the keys named here are kept.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::source::Source;
use crate::{MAX_RECORD_BYTES, maximum_heap_mb};

const KEPT: [&str; 16] = [
    "hive.query.string",
    "mapred.child.java.opts",
    "mapreduce.job.heap.memory-mb.ratio",
    "mapreduce.job.tags",
    "mapreduce.map.cpu.vcores",
    "mapreduce.map.java.opts",
    "mapreduce.map.memory.mb",
    "mapreduce.map.resource.memory-mb",
    "mapreduce.map.resource.vcores",
    "mapreduce.reduce.cpu.vcores",
    "mapreduce.reduce.java.opts",
    "mapreduce.reduce.memory.mb",
    "mapreduce.reduce.resource.memory-mb",
    "mapreduce.reduce.resource.vcores",
    "mapreduce.task.io.sort.mb",
    "yarn.app.mapreduce.am.resource.mb",
];
const DEFAULT_HEAP_RATIO: f64 = 0.8;
const DEFAULT_MASTER_MB: u32 = 1536;

pub(crate) fn is_configuration(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    head.contains("<configuration") && head.contains("<name>mapreduce.")
}

#[derive(Debug, Default)]
pub(super) struct Configuration(BTreeMap<&'static str, String>);

impl Configuration {
    /// Empty if there is no such file, which is common.
    pub fn beside(history: &Path, job_id: &str) -> Result<Self, String> {
        let Some(path) = find(history, job_id) else { return Ok(Self::default()) };
        Self::read(&path).map_err(|cause| format!("its configuration, {}: {cause}", path.display()))
    }

    fn read(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let mut bytes = Vec::new();
        Source::open(path)?.skip(0).take(MAX_RECORD_BYTES as u64).read_to_end(&mut bytes)?;
        Ok(Self::parse(&String::from_utf8_lossy(&bytes))?)
    }

    fn parse(xml: &str) -> Result<Self, roxmltree::Error> {
        // Hadoop writes control characters, such as Hive's field separator, which XML forbids.
        let xml = xml.replace("&#", "&amp;#");
        let document = roxmltree::Document::parse(&xml)?;
        let kept = document.root_element().children().filter_map(|property| {
            let text = |tag| property.children().find(|child| child.has_tag_name(tag))?.text();
            let key = KEPT[KEPT.binary_search(&text("name")?.trim()).ok()?];
            Some((key, text("value")?.trim().to_owned()))
        });
        Ok(Self(kept.collect()))
    }

    fn positive(&self, key: &str) -> Option<u32> {
        self.0.get(key)?.parse().ok().filter(|&value| value > 0)
    }

    /// `stage` is `map` or `reduce`. Without a size, Hadoop derives one from the heap.
    pub fn memory_mb(&self, stage: &str) -> Option<u32> {
        let stated =
            ["resource.memory-mb", "memory.mb"].map(|key| self.positive(&format!("mapreduce.{stage}.{key}")));
        stated.into_iter().flatten().next().or_else(|| {
            let ratio = self.0.get("mapreduce.job.heap.memory-mb.ratio").and_then(|ratio| ratio.parse().ok());
            let ratio = ratio.filter(|ratio| (0.01..=1.0).contains(ratio)).unwrap_or(DEFAULT_HEAP_RATIO);
            Some((f64::from(self.heap_mb(stage)?) / ratio).ceil() as u32)
        })
    }

    pub fn vcores(&self, stage: &str) -> Option<u32> {
        ["resource.vcores", "cpu.vcores"]
            .iter()
            .find_map(|key| self.positive(&format!("mapreduce.{stage}.{key}")))
    }

    pub fn heap_mb(&self, stage: &str) -> Option<u32> {
        let own = self.0.get(format!("mapreduce.{stage}.java.opts").as_str());
        maximum_heap_mb(own.or(self.0.get("mapred.child.java.opts"))?)
    }

    pub fn sort_buffer_mb(&self) -> Option<u32> {
        self.positive("mapreduce.task.io.sort.mb")
    }

    pub fn master_memory_mb(&self) -> u32 {
        self.positive("yarn.app.mapreduce.am.resource.mb").unwrap_or(DEFAULT_MASTER_MB)
    }

    pub fn hive_query(&self) -> Option<&str> {
        self.0.get("hive.query.string").map(String::as_str)
    }

    pub fn tags(&self) -> &str {
        self.0.get("mapreduce.job.tags").map_or("", String::as_str)
    }

    /// HiveServer2 runs queries as itself, and names the person in a tag.
    pub fn tagged_user(&self) -> Option<&str> {
        self.tags().split(',').find_map(|tag| tag.trim().strip_prefix("userid="))
    }
}

/// The history server names it after the job, and a running job after its history file.
fn find(history: &Path, job_id: &str) -> Option<PathBuf> {
    let own_stem = history.file_name()?.to_str().and_then(|name| name.split(".jhist").next());
    let stems = [Some(job_id), own_stem].into_iter().flatten();
    stems
        .filter(|stem| stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        .flat_map(|stem| ["", ".gz"].map(|suffix| history.with_file_name(format!("{stem}_conf.xml{suffix}"))))
        .find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kept_keys_are_sorted_for_searching() {
        assert!(KEPT.is_sorted());
    }

    #[test]
    fn the_last_heap_option_counts_in_any_unit() {
        assert_eq!(maximum_heap_mb("-Xmx200m -server -Xmx3G"), Some(3072));
        assert_eq!(maximum_heap_mb("-Xmx1073741824"), Some(1024));
        assert_eq!(maximum_heap_mb("-Xmx${heap}m"), None);
        assert_eq!(maximum_heap_mb("-Xms1g"), None);
    }

    #[test]
    fn a_control_character_elsewhere_does_not_lose_the_sizes() {
        let xml = "<configuration><property><name>field.delim</name><value>&#1;</value></property>\
            <property><name>mapreduce.map.memory.mb</name><value>2048</value></property></configuration>";
        assert_eq!(Configuration::parse(xml).unwrap().memory_mb("map"), Some(2048));
    }
}
