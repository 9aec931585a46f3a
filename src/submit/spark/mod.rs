//! Sizes the executors and the driver of jobs that are submitted by `spark-submit`, `spark-sql` or `pyspark`. The sizes go
//! in as command-line options.

mod command;
mod configuration;

use std::ffi::OsString;

use yarnwise_domain::digest;
use yarnwise_settings::spark::{self, SparkProperties, TAGS};
use yarnwise_sizing::properties;
use yarnwise_text::template;

use crate::submit::{Launch, RecognisedJob, StageSizing, Submitter, made_up_name, site, words};
pub(in crate::submit) use command::Launcher;
use command::SparkArguments;

struct SparkSubmitter {
    command: Vec<OsString>,
    properties: SparkProperties,
    options_end: usize,
}

pub(in crate::submit) fn recognise(
    launcher: Launcher,
    command: &[OsString],
) -> Result<RecognisedJob, String> {
    let words = words(command);
    let parsed = SparkArguments::parse(launcher, &words)?;
    refuse_unseen_sizes(&parsed)?;
    let mut properties = configuration::read(&words[0], &parsed)?;
    if launcher == Launcher::Python || parsed.application.is_some_and(|file| file.ends_with(".py")) {
        properties.insert("spark.yarn.isPython".into(), "true".into());
    }
    let mut sketch = spark::sketch(&properties)?;
    if parsed.last("--driver-java-options").is_some() {
        sketch.driver = None;
    }
    if parsed.application.is_some_and(|file| file.ends_with(".R") || file.ends_with(".r")) {
        for request in sketch.stages.iter_mut().chain(sketch.driver.as_deref_mut()) {
            request.containers.runs_python = Some(true);
        }
    }
    if sketch.name.is_empty() {
        sketch.name = name(launcher, &parsed);
    }
    if let Some(folder) = yarnwise_hadoop::configuration_folder()? {
        sketch.queue = site::queue_path(&folder, &sketch.queue);
        sketch.site = site::limits(&folder)?;
    }
    let spark = SparkSubmitter { command: command.to_vec(), properties, options_end: parsed.options_end };
    Ok(RecognisedJob { sketch, submitter: Box::new(spark) })
}

/// Refuses options that may set sizes indirectly, since we cannot tell whether they would outrank ours.
fn refuse_unseen_sizes(command: &SparkArguments) -> Result<(), String> {
    let may_set_a_size = |value: &str| {
        ["spark.executor.", "spark.memory.", "spark.yarn.executor."].iter().any(|key| value.contains(key))
    };
    let unseen = command.options.iter().find(|(option, value)| match *option {
        "--hiveconf" | "-hiveconf" | "--driver-java-options" => may_set_a_size(value),
        "--extra-properties-file" | "--remote" => true,
        _ => false,
    });
    unseen.map_or(Ok(()), |(option, _)| Err(format!("{option} may set sizes that cannot be seen")))
}

/// Names a job after its file or its query. An interactive shell gets Spark's generic name, under which
/// nothing is learned.
fn name(launcher: Launcher, command: &SparkArguments) -> String {
    match (launcher, command.last("-f"), command.last("-e")) {
        (Launcher::Submit, ..) => {
            made_up_name(command.application.unwrap_or_default(), command.last("--class").unwrap_or_default())
        }
        (Launcher::Sql, Some(file), _) => made_up_name(file, "sql"),
        (Launcher::Sql, None, Some(query)) => {
            // A tag is public and short, so it gets a digest, in letters that masking leaves alone.
            let bytes = digest([template(query)]).to_le_bytes();
            let letters: String = bytes.iter().map(|byte| char::from(b'g' + byte % 20)).collect();
            format!("sql {letters}")
        }
        (Launcher::Sql, None, None) => "SparkSQL::shell".into(),
        (Launcher::Python, ..) => "PySparkShell".into(),
    }
}

impl Submitter for SparkSubmitter {
    fn tags(&self) -> &str {
        spark::text(&self.properties, TAGS)
    }

    fn launch(&self, sizes: &[StageSizing], tags: &str) -> Result<Launch, String> {
        let mut options = vec!["--conf".to_owned(), format!("{TAGS}={tags}")];
        for size in sizes {
            for (key, value) in spark::changes(&self.properties, size)? {
                match properties::spark_flag(&key) {
                    Some(flag) => options.push(format!("{flag}={value}")),
                    None => options.extend(["--conf".to_owned(), format!("{key}={value}")]),
                }
            }
        }
        let mut launch = Launch::unchanged(&self.command);
        launch.command.splice(self.options_end..self.options_end, options.into_iter().map(Into::into));
        Ok(launch)
    }
}
