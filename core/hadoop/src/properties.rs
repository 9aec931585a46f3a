//! Reads Hadoop's XML configuration files, with their includes, deprecated keys and `${variable}` expansion.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use yarnwise_domain::Site;

use crate::{MapReduceSettings, parse_xml, read_text, site};

/// Hadoop gives up after so many variables in one value.
const MOST_SUBSTITUTIONS: usize = 20;
const LONGEST_EXPANSION_BYTES: usize = 1 << 16;
const DEEPEST_INCLUDE: u32 = 4;
const OLD_NAMES: [(&str, &str); 7] = [
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    ("mapred.job.map.memory.mb", "mapreduce.map.memory.mb"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.job.queue.name", "mapreduce.job.queuename"),
    ("mapred.job.reduce.memory.mb", "mapreduce.reduce.memory.mb"),
    ("mapred.map.child.java.opts", "mapreduce.map.java.opts"),
    ("mapred.reduce.child.java.opts", "mapreduce.reduce.java.opts"),
];

/// Finds the folder that holds this machine's Hadoop configuration. A variable that names no folder is an error,
/// since the next place to look may describe another cluster.
pub fn configuration_folder() -> Result<Option<PathBuf>, String> {
    for variable in ["HADOOP_CONF_DIR", "YARN_CONF_DIR"] {
        match env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) {
            Some(folder) if folder.is_dir() => return Ok(Some(folder)),
            Some(other) => return Err(format!("{variable} is {}, which is no folder", other.display())),
            None => {}
        }
    }
    let in_home = env::var_os("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop"));
    Ok(in_home.into_iter().chain(["/etc/hadoop/conf".into()]).find(|folder| folder.is_dir()))
}

#[derive(Default)]
pub struct Properties {
    values: BTreeMap<String, String>,
    pub finals: BTreeSet<String>,
}

impl MapReduceSettings for Properties {
    fn get(&self, key: &str) -> Option<&str> {
        Properties::get(self, key)
    }
}

impl Properties {
    /// Reads those of the named files that exist. A later file outranks an earlier one.
    pub fn in_folder(folder: &Path, names: &[&str]) -> Result<Self, String> {
        let mut properties = Self::default();
        for path in names.iter().map(|name| folder.join(name)).filter(|path| path.exists()) {
            properties.read(&path)?;
        }
        Ok(properties)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|value| value.trim())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.trim()))
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(current_name(key).to_owned(), value.to_owned());
    }

    /// Replaces each `${key}` that names another property, as Hadoop does when it reads one.
    pub fn expanded(&self) -> Self {
        let values =
            self.values.iter().map(|(key, value)| (key.clone(), expand(value, |name| self.get(name))));
        Self { values: values.collect(), finals: self.finals.clone() }
    }

    /// Returns the limits in a `yarn-site.xml`, with Hadoop's defaults for those that it leaves out.
    pub fn site(&self) -> Site {
        site::in_configuration(|key| self.get(key)).or(site::hadoops_defaults())
    }

    /// Returns the limits in these files, of which later ones outrank earlier ones.
    pub fn site_in(paths: &[PathBuf]) -> Result<Site, String> {
        let mut properties = Self::default();
        for path in paths {
            properties.read(path)?;
        }
        Ok(if paths.is_empty() { Site::default() } else { properties.expanded().site() })
    }

    pub fn read(&mut self, path: &Path) -> Result<(), String> {
        self.include(path, 0)
    }

    fn include(&mut self, path: &Path, depth: u32) -> Result<(), String> {
        let failed = |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
        let text = read_text(path).map_err(|cause| failed(&cause))?;
        let document = parse_xml(&text).map_err(|cause| failed(&cause))?;
        if !document.root_element().has_tag_name("configuration") && depth == 0 {
            return Err(failed(&"it is not a Hadoop configuration file, such as yarn-site.xml"));
        }
        for element in document.root_element().children() {
            let text = |tag| element.children().find(|child| child.has_tag_name(tag))?.text().or(Some(""));
            let part = |tag| text(tag).or(element.attribute(tag));
            if let (Some(key), Some(value)) = (part("name"), part("value")) {
                let key = current_name(key);
                // No later file may change a final value.
                if !self.finals.contains(key) {
                    self.set(key, value);
                }
                if part("final").map(str::trim) == Some("true") {
                    self.finals.insert(key.to_owned());
                }
            } else if let Some(other) = element.attribute("href").filter(|_| depth < DEEPEST_INCLUDE) {
                let other = other.strip_prefix("file://").or(other.strip_prefix("file:")).unwrap_or(other);
                let other = path.with_file_name("").join(other);
                if other.exists() || !element.children().any(|child| child.has_tag_name("fallback")) {
                    self.include(&other, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

fn current_name(key: &str) -> &str {
    OLD_NAMES.iter().find(|names| names.0 == key.trim()).map_or(key.trim(), |names| names.1)
}

/// A variable that cannot be resolved stays as it is, and so does the rest of the value.
pub fn expand<'a>(value: &str, property: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut value = value.to_owned();
    for _ in 0..MOST_SUBSTITUTIONS {
        // The innermost variable is expanded first, as in `${size.${tier}}`.
        let Some(end) = value.find("${").and_then(|start| Some(start + value[start..].find('}')?)) else {
            break;
        };
        let Some(start) = value[..end].rfind("${") else { break };
        match property(&value[start + 2..end]) {
            Some(text) if value.len() + text.len() <= LONGEST_EXPANSION_BYTES => {
                value.replace_range(start..=end, text)
            }
            _ => break,
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_value_stands_under_its_old_name_too() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = r#"<configuration><property name="io.sort.mb" value="1" final="true"/>
            <property name="mapreduce.task.io.sort.mb" value="2"/></configuration>"#;
        std::fs::write(&file, text).unwrap();
        let mut properties = Properties::default();
        properties.read(file.path()).unwrap();
        assert_eq!(properties.get("mapreduce.task.io.sort.mb"), Some("1"));
        assert!(properties.finals.contains("mapreduce.task.io.sort.mb"));
    }

    #[test]
    fn variables_expand_from_the_inside_and_a_loop_ends() {
        let known =
            BTreeMap::from([("tier", "big"), ("size.big", "${mb}"), ("mb", "4096"), ("loop", "${loop}")]);
        let expanded = |value| expand(value, |key| known.get(key).copied());
        assert_eq!(expanded("-Xmx${size.${tier}}m"), "-Xmx4096m");
        assert_eq!(["${loop}", "${missing}", "} ${mb"].map(expanded), ["${loop}", "${missing}", "} ${mb"]);
    }
}
