//! Sizes the executors and the driver of jobs that are submitted by `spark-submit`, `spark-sql` or `pyspark`. The sizes go
//! in as command-line options.

mod command;
mod configuration;

use std::ffi::OsString;

use yarnwise_domain::{Framework, StageRequest, Submission, digest};
use yarnwise_hadoop::spark::SparkSettings;
use yarnwise_sizing::JvmSizes;
use yarnwise_sizing::properties::{self, DRIVER_HEAP, Property, Sizes};
use yarnwise_text::template;

use crate::submit::{Launch, RecognisedJob, StageSizing, Submitter, made_up_name, site, words};
pub(in crate::submit) use command::Launcher;
use command::SparkArguments;
use configuration::SparkProperties;

const TAGS: &str = "spark.yarn.tags";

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
    if properties.get("spark.master").is_some_and(|master| !master.starts_with("yarn")) {
        return Err("its master is not YARN".into());
    }
    if launcher == Launcher::Python || parsed.application.is_some_and(|file| file.ends_with(".py")) {
        properties.insert("spark.yarn.isPython".into(), "true".into());
    }
    let mut request = request(&properties)?;
    request.containers.vcores.get_or_insert(1);
    if parsed.application.is_some_and(|file| file.ends_with(".R") || file.ends_with(".r")) {
        request.containers.runs_python = Some(true);
    }
    // Without a size of its own, the driver's may come from a script that we do not run.
    let has_seen_driver =
        properties.contains_key(DRIVER_HEAP) && parsed.last("--driver-java-options").is_none();
    let mut driver = driver_request(&properties)?.filter(|_| has_seen_driver);
    if let Some(driver) = &mut driver {
        driver.containers.runs_python = request.containers.runs_python;
    }
    let hadoop_folder = yarnwise_hadoop::configuration_folder()?;
    let get = |key| properties.get(key).cloned().unwrap_or_default();
    let sketch = Submission {
        name: Some(get("spark.app.name"))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| name(launcher, &parsed)),
        queue: hadoop_folder
            .as_ref()
            .map_or(get("spark.yarn.queue"), |folder| site::queue_path(folder, &get("spark.yarn.queue"))),
        framework: Framework::Spark,
        stages: vec![request],
        driver: driver.map(Box::new),
        site: hadoop_folder.as_deref().map(site::limits).transpose()?.unwrap_or_default(),
        ..Submission::default()
    };
    let spark = SparkSubmitter { command: command.to_vec(), properties, options_end: parsed.options_end };
    Ok(RecognisedJob { sketch, submitter: Box::new(spark) })
}

fn request(properties: &SparkProperties) -> Result<StageRequest, String> {
    SparkSettings::new(|key| properties.get(key).map(String::as_str)).request()
}

fn driver_request(properties: &SparkProperties) -> Result<Option<StageRequest>, String> {
    SparkSettings::new(|key| properties.get(key).map(String::as_str)).driver_request()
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

impl SparkSubmitter {
    fn get(&self, key: &str) -> &str {
        self.properties.get(key).map_or("", |value| value.trim())
    }

    /// Returns the advised properties that change the request. Spark derives a missing overhead from the
    /// heap, so each property is judged with those before it in force.
    fn settings(&self, size: &StageSizing) -> Result<Vec<Property>, String> {
        let process = properties::spark_process(&size.request);
        let own_options = format!("spark.{process}.extraJavaOptions");
        let default_options = format!("spark.{process}.defaultJavaOptions");
        let requests = |properties: &SparkProperties| {
            Ok::<_, String>((request(properties)?, driver_request(properties)?))
        };
        let mut in_force = self.properties.clone();
        let mut settings = Vec::new();
        for (key, value) in
            properties::of_stage(Framework::Spark, &size.request, &size.sizes, self.get(&own_options))
        {
            let before = requests(&in_force)?;
            in_force.insert(key.clone(), value.clone());
            if key == own_options || requests(&in_force)? != before {
                settings.push((key, value));
            }
        }
        // The site's default JVM options precede the job's, so they change only if the JVM would refuse one.
        let heap_only = Sizes { jvm: JvmSizes { direct_mb: None, ..size.sizes.jvm }, ..size.sizes };
        if !settings.is_empty()
            && let Some(options) = properties::executor_options(self.get(&default_options), &heap_only)
        {
            settings.push((default_options, options));
        }
        Ok(settings)
    }
}

impl Submitter for SparkSubmitter {
    fn tags(&self) -> &str {
        self.get(TAGS)
    }

    fn launch(&self, sizes: &[StageSizing], tags: &str) -> Result<Launch, String> {
        let mut options = vec!["--conf".to_owned(), format!("{TAGS}={tags}")];
        for size in sizes {
            for (key, value) in self.settings(size)? {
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
