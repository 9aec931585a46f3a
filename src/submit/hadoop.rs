//! Sizes MapReduce jobs that are submitted by `hadoop jar`, `yarn jar` or `mapred streaming`. The sizes go in
//! as `-D` options, or in a copy of the configuration folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use yarnwise_domain::{ContainerGroup, Framework, StageRequest, Submission};
use yarnwise_hadoop::{MapReduceSettings, Properties, java_options};
use yarnwise_sizing::Jvm;
use yarnwise_sizing::properties::{self, Property};

use crate::submit::overlay::overlay;
use crate::submit::site::{self, MAPRED_SITE, YARN_SITE};
use crate::submit::{Launch, RecognisedJob, StageSizing, Submitter, made_up_name, words};

const STAGES: [&str; 2] = ["map", "reduce"];
const TAGS: &str = "mapreduce.job.tags";
const GENERIC_OPTIONS: [&str; 8] =
    ["D", "archives", "conf", "files", "fs", "jt", "libjars", "tokenCacheFile"];

struct HadoopSubmitter {
    command: Vec<OsString>,
    /// The properties as they are written, with any `${...}` variables left in.
    written: Properties,
    /// The same properties with their variables expanded.
    properties: Properties,
    /// Hadoop's configuration folder.
    folder: PathBuf,
    /// The index of the word that names that folder, if the command has `--config`.
    folder_at: Option<usize>,
    /// The index after the last `-D` or `-conf`. Such an option shows that the program accepts ours there.
    options_end: Option<usize>,
}

pub(super) fn recognise(command: &[OsString]) -> Result<RecognisedJob, String> {
    let words = words(command);
    let verb = words.iter().take(8).position(|word| word == "jar" || word == "streaming");
    let verb = verb.ok_or("only `jar` and `streaming` submit a job")?;
    let folder_at = words[..verb].iter().position(|word| word == "--config").map(|at| at + 1);
    let folder = match folder_at {
        Some(at) => Some(PathBuf::from(&command[at])),
        None => yarnwise_hadoop::configuration_folder()?,
    };
    let folder = folder.filter(|folder| folder.is_dir());
    let folder = folder.ok_or("Hadoop's configuration was not found; set HADOOP_CONF_DIR")?;
    if words.iter().any(|word| word == "-jobconf") {
        return Err("-jobconf would outrank our settings; use -D".into());
    }
    let mut written = Properties::in_folder(&folder, &["core-site.xml", MAPRED_SITE])?;
    let options_end = read_options(&words, verb, &mut written)?;
    let properties = written.expanded();
    let hadoop =
        HadoopSubmitter { command: command.to_vec(), written, properties, folder, folder_at, options_end };
    hadoop.check_sizes(&Properties::in_folder(&hadoop.folder, &[YARN_SITE])?)?;
    let get = |key| hadoop.properties.get(key).unwrap_or_default().to_owned();
    let sketch = Submission {
        name: Some(get("mapreduce.job.name"))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| name_of(&words[verb..])),
        queue: site::queue_path(&hadoop.folder, &get("mapreduce.job.queuename")),
        framework: Framework::MapReduce,
        stages: STAGES.map(|stage| hadoop.request(stage)).into(),
        site: site::limits(&hadoop.folder)?,
        ..Submission::default()
    };
    Ok(RecognisedJob { sketch, submitter: Box::new(hadoop) })
}

/// Reads Hadoop's generic options into `properties`, and returns the index after the last `-D` or `-conf`. A
/// `-D` outranks a `-conf` file, wherever it stands.
fn read_options(words: &[String], verb: usize, properties: &mut Properties) -> Result<Option<usize>, String> {
    let mut end = None;
    let mut definitions = Vec::new();
    // Generic options begin after the jar and any class or example name, and end at the first other word.
    let mut at = verb + if words[verb] == "jar" { 2 } else { 1 };
    let has_class_name = words.get(at).is_some_and(|word| !word.starts_with('-'));
    if has_class_name {
        at += 1;
    }
    while let Some((option, value, length)) = generic_option(words, at) {
        at += length;
        if option == "conf" {
            properties.read(Path::new(value))?;
            end = Some(at);
        } else if option == "D"
            && let Some((key, value)) = value.split_once('=')
            && key.contains('.')
        {
            definitions.push((key, value));
            end = Some(at);
        }
    }
    for (key, value) in definitions {
        properties.set(key, value);
    }
    refuse_later_sizes(words.get(at..).unwrap_or_default())?;
    Ok(end)
}

/// Returns the name and value of the option at `at`, and how many words it takes. Hadoop allows two dashes,
/// and a value after `=`.
fn generic_option(words: &[String], at: usize) -> Option<(&str, &str, usize)> {
    let word = words.get(at)?.strip_prefix('-')?;
    let word = word.strip_prefix('-').unwrap_or(word);
    if GENERIC_OPTIONS.contains(&word) {
        return Some((word, words.get(at + 1)?, 2));
    }
    let joined = word.split_once('=').filter(|(option, _)| GENERIC_OPTIONS.contains(option));
    let (option, value) = joined.or_else(|| Some(("D", word.strip_prefix('D')?)))?;
    Some((option, value, 1))
}

/// Refuses size options among the program's own arguments, since only the program knows whether they count.
fn refuse_later_sizes(arguments: &[String]) -> Result<(), String> {
    let mut later = Properties::default();
    for (option, value, _) in (0..arguments.len()).filter_map(|at| generic_option(arguments, at)) {
        if option == "conf" && value.ends_with(".xml") {
            return Err(
                "-conf stands after the program's own arguments, where it may or may not count".into()
            );
        }
        if option == "D"
            && let Some((key, value)) = value.split_once('=')
        {
            later.set(key, value);
        }
    }
    let is_a_size = |key: &str| {
        key.starts_with("mapred")
            && ["memory", "java.opts", "vcores", "io.sort.mb", "job.tags", "queuename"]
                .iter()
                .any(|part| key.contains(part))
    };
    match later.iter().find(|(key, _)| is_a_size(key)) {
        Some((key, _)) => {
            Err(format!("{key} stands after the program's own arguments, where it may or may not count"))
        }
        None => Ok(()),
    }
}

/// Names a job after its jar and its class or example, or after a streaming job's mapper.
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

impl HadoopSubmitter {
    /// Refuses a size that we could misread or that would outrank ours, since the container and the heap
    /// would then not match.
    fn check_sizes(&self, yarn_site: &Properties) -> Result<(), String> {
        for stage in STAGES {
            let amounts = self.properties.size_keys(stage);
            let options = format!("mapreduce.{stage}.java.opts");
            let is_unclear = |key: &&String| {
                let is_no_number = self.properties.get(key).is_some_and(|text| text.parse::<i32>().is_err());
                is_no_number || key.ends_with(".resource.memory")
            };
            let written = self.written.java_options(stage);
            let may_hide_a_size =
                |option: &str| option.starts_with("${") || option.starts_with("-Xm") && option.contains("${");
            let is_heap_unclear = written.split_whitespace().any(may_hide_a_size)
                || written.contains("-Xmx") && java_options::maximum_heap_mb(written).is_none();
            if let Some(key) = amounts.iter().find(is_unclear).or(is_heap_unclear.then_some(&options)) {
                return Err(format!("{key} is not a plain size"));
            }
            if let Some(key) = amounts.iter().chain([&options]).find(|key| yarn_site.get(key).is_some()) {
                return Err(format!("yarn-site.xml sets {key}; move it to mapred-site.xml"));
            }
        }
        Ok(())
    }

    /// Returns the stage's request with Hadoop's defaults filled in. The server would fill a gap from the
    /// last run, which may have had other settings.
    fn request(&self, stage: &str) -> StageRequest {
        let mut request = self.properties.request(stage);
        request.containers.memory_mb.get_or_insert(ContainerGroup::DEFAULT_MEMORY_MB);
        request.containers.vcores.get_or_insert(1);
        let heap_mb = Jvm::new(Framework::MapReduce, &request).request.heap_mb;
        request.containers.heap_mb = Some(heap_mb);
        request
    }

    /// Returns the advised properties that differ from the job's own.
    fn settings(&self, size: &StageSizing) -> Vec<Property> {
        let options = self.written.java_options(&size.request.name);
        let sizes_in =
            |options: &str| (java_options::maximum_heap_mb(options), java_options::direct_limit_mb(options));
        let mut settings = properties::of_task(&size.request, &size.sizes, options);
        settings.retain(|(key, value)| match key.ends_with(".java.opts") {
            true => sizes_in(value) != sizes_in(options),
            false => self.properties.get(key) != Some(value),
        });
        settings
    }
}

impl Submitter for HadoopSubmitter {
    fn tags(&self) -> &str {
        self.properties.get(TAGS).unwrap_or_default()
    }

    fn launch(&self, sizes: &[StageSizing], tags: &str) -> Result<Launch, String> {
        let mut settings: Vec<_> = sizes.iter().flat_map(|size| self.settings(size)).collect();
        settings.push((TAGS.into(), tags.into()));
        if let Some((key, _)) = settings.iter().find(|(key, _)| self.properties.finals.contains(key)) {
            return Err(format!("the configuration makes {key} final"));
        }
        let mut launch = Launch::unchanged(&self.command);
        if let Some(end) = self.options_end {
            let options = settings.iter().map(|(key, value)| OsString::from(format!("-D{key}={value}")));
            launch.command.splice(end..end, options);
            return Ok(launch);
        }
        // A program that takes no -D would mistake ours for its own arguments.
        let copy = overlay(&self.folder, &settings)
            .map_err(|cause| format!("cannot copy {}: {cause}", self.folder.display()))?;
        if let Some(at) = self.folder_at {
            launch.command[at] = copy.path().into();
        }
        Ok(Launch { configuration: Some(copy), ..launch })
    }
}
