//! `POST /v1/advise`: a job as JSON in, and its advice out, with the settings as a map.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tonic::Status;
use yarnwise_domain::{Explanation, Framework, OwnFeatures, StageRequest, Submission, Timestamp};
use yarnwise_hadoop::tags;
use yarnwise_scheduler::{Advice, AdviceOptions, StageAdvice};
use yarnwise_settings::spark::{self, SparkProperties};
use yarnwise_settings::{StageSizing, advice_settings, run_tags};
use yarnwise_sizing::properties::Property;

use crate::hub::Hub;
use crate::wire::invalid;

/// docs/server.md describes each field. An unknown one is refused, since a misspelt field would change the advice unnoticed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AdviceRequest {
    name: Option<String>,
    user: Option<String>,
    queue: Option<String>,
    query: Option<String>,
    task: Option<String>,
    framework: Option<String>,
    at: Option<String>,
    input_bytes: Option<u64>,
    features: Map<String, Value>,
    max_cut: Option<f64>,
    max_memory_mb: Option<u32>,
    spark_conf: Option<Map<String, Value>>,
    cut_executors: bool,
    retry: bool,
}

/// The settings that a caller should apply, with the reason if those are not the advised ones.
struct Applied {
    settings: Vec<Property>,
    withheld: Option<Explanation>,
}

pub(super) fn answer(hub: &Hub, body: &[u8]) -> Result<String, Status> {
    // Serde would take a list as the fields in order.
    if body.trim_ascii_start().starts_with(b"[") {
        return Err(invalid("the request must be one JSON object"));
    }
    let request: AdviceRequest = serde_json::from_slice(body).map_err(invalid)?;
    let conf = request.spark_conf.as_ref().map(|conf| texts("spark_conf", conf)).transpose()?;
    let sketch = request.sketch(conf.as_ref())?;
    if request.max_cut.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
        return Err(invalid("max_cut is a percentage from 0 to 100"));
    }
    let options =
        AdviceOptions { max_cut: request.max_cut.map(|percent| percent / 100.0), ..AdviceOptions::default() };
    let advice = hub.advise(sketch.clone(), &options)?;
    let applied = match &conf {
        Some(conf) => request
            .for_one_run(&sketch, conf, &advice)
            .unwrap_or_else(|cause| Applied::none("cannot_size", cause)),
        None => Applied::to_keep(&sketch, &advice),
    };
    let reply = json!({
        "settings": applied.settings.into_iter().map(|(key, value)| (key, value.into())).collect::<Map<_, _>>(),
        "withheld": applied.withheld.as_ref().map(reason),
        "job_type": advice.job_type,
        "confidence": advice.confidence,
        "signature": advice.signature.map(|signature| signature.to_string()),
        "runs": advice.runs,
        "stages": advice.stages.iter().chain(&advice.driver).map(stage).collect::<Vec<_>>(),
    });
    Ok(format!("{reply:#}\n"))
}

impl AdviceRequest {
    fn sketch(&self, conf: Option<&SparkProperties>) -> Result<Submission, Status> {
        let mut sketch = match conf {
            Some(conf) => {
                spark::sketch(conf).map_err(|cause| invalid(format_args!("spark_conf: {cause}")))?
            }
            None if self.retry || self.cut_executors => {
                return Err(invalid("retry and cut_executors need spark_conf"));
            }
            None => Submission { stages: vec![StageRequest::default()], ..Submission::default() },
        };
        if let Some(given) = &self.framework {
            let known = Framework::ALL.into_iter().find(|framework| framework.name() == given);
            let fitting = known.filter(|&framework| conf.is_none() || framework == Framework::Spark);
            sketch.framework = fitting.ok_or_else(|| {
                invalid(
                    "framework is spark or, without spark_conf, mapreduce, hive, tez, hive_on_tez or other",
                )
            })?;
        }
        sketch.name = self.name.clone().unwrap_or(sketch.name);
        sketch.queue = self.queue.clone().unwrap_or(sketch.queue);
        sketch.user = self.user.clone().unwrap_or_default();
        sketch.query = self.query.clone().unwrap_or_default();
        if sketch.name.is_empty() && sketch.query.is_empty() {
            return Err(invalid("name is missing"));
        }
        // The job's history will know only of a task that fits in a tag.
        let fits = |task: &String| conf.is_none() || tags::task_tag(task).is_some();
        sketch.workflow_task = self.task.clone().filter(fits).unwrap_or_default();
        let at = self.at.as_deref().map(str::parse::<Timestamp>).transpose();
        sketch.submit_time = at.map_err(|cause| invalid(format_args!("at {cause}")))?.unwrap_or_default();
        sketch.site.maximum_mb = self.max_memory_mb;
        sketch.stages[0].input_bytes = self.input_bytes;
        let features = texts("features", &self.features)?;
        sketch.own_features =
            OwnFeatures::parse(features.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        Ok(sketch)
    }

    /// Returns what `submit` would add to this run: the sizes that change, and the tags.
    fn for_one_run(
        &self,
        job: &Submission,
        conf: &SparkProperties,
        advice: &Advice<Explanation>,
    ) -> Result<Applied, String> {
        let mut sizings = StageSizing::of_job(job, advice, self.cut_executors && !self.retry)?;
        let mut withheld = advice.withheld.clone();
        let mut settings = Vec::new();
        for sizing in &mut sizings {
            // The server may not yet have heard that our cut was what failed.
            let own = &sizing.request.containers;
            let is_risky = self.retry
                && (Some(sizing.sizes.memory_mb) < own.memory_mb || sizing.sizes.jvm.heap_mb < own.heap_mb);
            if !sizing.is_live {
                withheld.get_or_insert(explanation(
                    "other_request",
                    "its latest runs differ from spark_conf in memory, cores or use of Python",
                ));
            } else if is_risky {
                sizing.is_live = false;
                withheld.get_or_insert(explanation("retry", "a retry is never cut"));
            } else {
                settings.extend(spark::changes(conf, sizing)?);
            }
        }
        settings.push((spark::TAGS.into(), run_tags(job, spark::text(conf, spark::TAGS), &sizings)?));
        Ok(Applied { settings, withheld })
    }
}

impl Applied {
    fn none(code: &str, cause: String) -> Self {
        Self { settings: Vec::new(), withheld: Some(explanation(code, &cause)) }
    }

    /// Returns the changes against the job's last run, for an owner to keep in the job.
    fn to_keep(job: &Submission, advice: &Advice<Explanation>) -> Self {
        let settings = advice_settings(&job.name, advice);
        match &advice.withheld {
            Some(Explanation { code, text }) => Self::none(code, text.clone()),
            None if settings.drops_options => Self::none(
                "java_options",
                "the settings would replace JVM options that yarnwise does not keep".into(),
            ),
            None => Self { settings: settings.properties, withheld: None },
        }
    }
}

/// Takes numbers and booleans as their text, as Spark does, and leaves out a null.
fn texts(field: &str, map: &Map<String, Value>) -> Result<BTreeMap<String, String>, Status> {
    let text = |(key, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::String(text) => Some(Ok((key.clone(), text.clone()))),
        Value::Number(_) | Value::Bool(_) => Some(Ok((key.clone(), value.to_string()))),
        Value::Array(_) | Value::Object(_) => {
            Some(Err(invalid(format_args!("{field}: {key:?} must be text or a number"))))
        }
    };
    map.iter().filter_map(text).collect()
}

fn explanation(code: &str, text: &str) -> Explanation {
    Explanation { code: code.into(), text: text.into() }
}

fn reason(Explanation { code, text }: &Explanation) -> Value {
    json!({ "code": code, "text": text })
}

fn stage(stage: &StageAdvice<Explanation>) -> Value {
    json!({
        "stage": stage.request.name,
        "requested_mb": stage.request.containers.memory_mb,
        "memory_mb": stage.memory_mb,
        "target_mb": stage.target_mb,
        "needed_mb": stage.needed_mb,
        "heap_mb": stage.jvm.heap_mb,
        "overhead_mb": stage.jvm.overhead_mb,
        "vcores": stage.vcores,
        "executors": stage.executors.and_then(|count| count.next),
        "task_seconds": stage.task_seconds,
        "reason": reason(&stage.cause()),
    })
}
