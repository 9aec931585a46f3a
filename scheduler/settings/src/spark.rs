//! Reads what a Spark job's properties ask for, and gives the properties that change it.

use std::collections::BTreeMap;

use yarnwise_domain::{Framework, StageRequest, Submission};
use yarnwise_hadoop::spark::SparkSettings;
use yarnwise_sizing::JvmSizes;
use yarnwise_sizing::properties::{self, DRIVER_HEAP, Property, Sizes};

use crate::StageSizing;

pub const TAGS: &str = "spark.yarn.tags";

pub type SparkProperties = BTreeMap<String, String>;

pub fn text<'a>(properties: &'a SparkProperties, key: &str) -> &'a str {
    properties.get(key).map_or("", |value| value.trim())
}

/// Returns the job, as far as its properties describe it.
pub fn sketch(properties: &SparkProperties) -> Result<Submission, String> {
    if properties.get("spark.master").is_some_and(|master| !master.starts_with("yarn")) {
        return Err("its master is not YARN".into());
    }
    let (mut executors, driver) = requests(properties)?;
    executors.containers.vcores.get_or_insert(1);
    Ok(Submission {
        name: text(properties, "spark.app.name").to_owned(),
        queue: text(properties, "spark.yarn.queue").to_owned(),
        framework: Framework::Spark,
        stages: vec![executors],
        // Without a size of its own, the driver's may come from a script that we do not run.
        driver: driver.filter(|_| properties.contains_key(DRIVER_HEAP)).map(Box::new),
        ..Submission::default()
    })
}

/// Returns the executors' request, and the driver's if it has a container.
fn requests(properties: &SparkProperties) -> Result<(StageRequest, Option<StageRequest>), String> {
    let settings = SparkSettings::new(|key| properties.get(key).map(String::as_str));
    Ok((settings.request()?, settings.driver_request()?))
}

/// Returns the advised properties that change the request. Spark derives a missing overhead from the
/// heap, so each property is judged with those before it in force.
pub fn changes(own: &SparkProperties, size: &StageSizing) -> Result<Vec<Property>, String> {
    let process = properties::spark_process(&size.request);
    let own_options = format!("spark.{process}.extraJavaOptions");
    let default_options = format!("spark.{process}.defaultJavaOptions");
    let mut in_force = own.clone();
    let mut changes = Vec::new();
    for (key, value) in
        properties::of_stage(Framework::Spark, &size.request, &size.sizes, text(own, &own_options))
    {
        let before = requests(&in_force)?;
        in_force.insert(key.clone(), value.clone());
        if key == own_options || requests(&in_force)? != before {
            changes.push((key, value));
        }
    }
    // The site's default JVM options precede the job's, so they change only if the JVM would refuse one.
    let heap_only = Sizes { jvm: JvmSizes { direct_mb: None, ..size.sizes.jvm }, ..size.sizes };
    if !changes.is_empty()
        && let Some(options) = properties::executor_options(text(own, &default_options), &heap_only)
    {
        changes.push((default_options, options));
    }
    Ok(changes)
}
