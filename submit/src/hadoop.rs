//! `hadoop jar`, `yarn jar` and `mapred streaming`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use yarnwise_domain::{Framework, StageRequest, Submission};
use yarnwise_logs::jvm_megabytes;

use crate::site::{MAPRED_SITE, Properties, overlay};
use crate::{Job, Launch, Program, Size, made_up_name, words};

const TAGS: &str = "mapreduce.job.tags";
const HEAP_RATIO: f64 = 0.8;

struct Hadoop {
    command: Vec<OsString>,
    properties: Properties,
    folder: Option<PathBuf>,
    /// Where `--config` names that folder.
    folder_at: Option<usize>,
    /// After the last `-D` or `-conf`, which shows that the program takes them, and where.
    options_end: Option<usize>,
}

pub(crate) fn recognise(command: &[OsString]) -> Result<Job, String> {
    let words = words(command);
    let verb = words.iter().take(8).position(|word| word == "jar" || word == "streaming");
    let verb = verb.ok_or("only `jar` and `streaming` submit a job")?;
    let folder_at = words[..verb].iter().position(|word| word == "--config").map(|at| at + 1);
    let folder = folder_at.map(|at| PathBuf::from(&command[at])).or_else(usual_folder);
    let mut properties = Properties::default();
    if let Some(site) = folder.as_ref().map(|folder| folder.join(MAPRED_SITE)).filter(|site| site.exists()) {
        properties.read(&site)?;
    }
    let options_end = read_options(&words, verb, &mut properties)?;
    let hadoop = Hadoop { command: command.to_vec(), properties, folder, folder_at, options_end };
    let get = |key| hadoop.properties.get(key).unwrap_or_default().to_owned();
    let sketch = Submission {
        name: Some(get("mapreduce.job.name"))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| name_of(&words[verb..])),
        queue: get("mapreduce.job.queuename"),
        framework: Framework::MapReduce,
        stages: vec![hadoop.request("map"), hadoop.request("reduce")],
        ..Submission::default()
    };
    Ok(Job { sketch, program: Box::new(hadoop) })
}

fn usual_folder() -> Option<PathBuf> {
    let in_home = env::var_os("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop"));
    let folders =
        [env::var_os("HADOOP_CONF_DIR").map(PathBuf::from), in_home, Some("/etc/hadoop/conf".into())];
    folders.into_iter().flatten().find(|folder| folder.is_dir())
}

/// A `-D` outranks a `-conf` file, wherever it stands.
fn read_options(words: &[String], verb: usize, properties: &mut Properties) -> Result<Option<usize>, String> {
    let (mut end, mut definitions) = (None, Vec::new());
    for (at, word) in words.iter().enumerate().skip(verb + 1) {
        let (definition, length) = match (word.as_str(), words.get(at + 1)) {
            ("-conf", Some(file)) => {
                properties.read(Path::new(file))?;
                end = Some(at + 2);
                continue;
            }
            ("-D", Some(next)) => (Some(next.as_str()), 2),
            _ => (word.strip_prefix("-D"), 1),
        };
        if let Some(pair) =
            definition.and_then(|text| text.split_once('=')).filter(|pair| pair.0.contains('.'))
        {
            definitions.push(pair);
            end = Some(at + length);
        }
    }
    definitions.into_iter().for_each(|(key, value)| properties.set(key, value));
    Ok(end)
}

/// The jar with its class or its example, or a streaming job's mapper.
fn name_of(words: &[String]) -> String {
    let is_name = |word: &&String| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
    };
    let mapper = words.iter().position(|word| word == "-mapper").and_then(|at| words.get(at + 1));
    let (file, detail) =
        if words[0] == "jar" { (words.get(1), words.get(2).filter(is_name)) } else { (words.first(), None) };
    made_up_name(file.map_or("", String::as_str), mapper.or(detail).map_or("", String::as_str))
}

impl Hadoop {
    fn positive(&self, key: &str) -> Option<u32> {
        self.properties.get(key)?.parse().ok().filter(|&amount| amount > 0)
    }

    /// Where the newer key is set, it is the one that counts.
    fn key(&self, stage: &str, newer: &str, older: &str) -> String {
        let newer = format!("mapreduce.{stage}.resource.{newer}");
        if self.properties.get(&newer).is_some() { newer } else { format!("mapreduce.{stage}.{older}") }
    }

    fn java_options(&self, stage: &str) -> &str {
        let own = self.properties.get(&format!("mapreduce.{stage}.java.opts"));
        own.or(self.properties.get("mapred.child.java.opts")).unwrap_or_default()
    }

    fn request(&self, stage: &str) -> StageRequest {
        let heap =
            self.java_options(stage).split_whitespace().rev().find_map(|option| option.strip_prefix("-Xmx"));
        let heap_mb = heap.and_then(jvm_megabytes);
        let from_heap = heap_mb.map(|heap| (f64::from(heap) / HEAP_RATIO).ceil() as u32);
        StageRequest {
            memory_mb: self.positive(&self.key(stage, "memory-mb", "memory.mb")).or(from_heap),
            vcores: self.positive(&self.key(stage, "vcores", "cpu.vcores")),
            heap_mb,
            sort_buffer_mb: self.positive("mapreduce.task.io.sort.mb").filter(|_| stage == "map"),
            ..StageRequest::named(stage, 0)
        }
    }

    fn settings(&self, size: &Size) -> Vec<(String, String)> {
        let stage = &size.request.name;
        let options =
            |heap_mb| (format!("mapreduce.{stage}.java.opts"), with_heap(self.java_options(stage), heap_mb));
        let amounts = [
            (self.key(stage, "memory-mb", "memory.mb"), size.memory_mb.to_string()),
            (self.key(stage, "vcores", "cpu.vcores"), size.vcores.to_string()),
        ];
        amounts.into_iter().chain(size.heap_mb.map(options)).collect()
    }
}

/// Keeps the other options, but for any that the JVM would refuse beside the new heap.
fn with_heap(options: &str, heap_mb: u32) -> String {
    let exceeds = |option: &str, start, most| option.strip_prefix(start).and_then(jvm_megabytes) > Some(most);
    let is_kept = |option: &&str| {
        !(option.starts_with("-Xmx")
            || exceeds(option, "-Xms", heap_mb)
            || exceeds(option, "-Xmn", heap_mb / 2))
    };
    let heap = format!("-Xmx{heap_mb}m");
    options
        .split(' ')
        .filter(|option| !option.is_empty())
        .filter(is_kept)
        .chain([heap.as_str()])
        .collect::<Vec<_>>()
        .join(" ")
}

impl Program for Hadoop {
    fn tags(&self) -> &str {
        self.properties.get(TAGS).unwrap_or_default()
    }

    fn launch(&self, sizes: &[Size], tags: &str) -> Result<Launch, String> {
        let mut settings: Vec<_> = sizes.iter().flat_map(|size| self.settings(size)).collect();
        settings.push((TAGS.into(), tags.into()));
        if let Some((key, _)) = settings.iter().find(|(key, _)| self.properties.finals.contains(key)) {
            return Err(format!("the configuration makes {key} final"));
        }
        let mut launch = Launch::unchanged(&self.command);
        if let Some(end) = self.options_end {
            launch
                .command
                .splice(end..end, settings.iter().map(|(key, value)| format!("-D{key}={value}").into()));
            return Ok(launch);
        }
        // A program that takes no -D would mistake ours for its own arguments.
        let folder =
            self.folder.as_ref().ok_or("Hadoop's configuration was not found; set HADOOP_CONF_DIR")?;
        let copy = overlay(folder, &settings)
            .map_err(|cause| format!("cannot copy {}: {cause}", folder.display()))?;
        self.folder_at.inspect(|&at| launch.command[at] = copy.path().into());
        Ok(Launch { configuration: Some(copy), ..launch })
    }
}
