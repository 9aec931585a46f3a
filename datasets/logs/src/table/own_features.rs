//! The columns that `--feature` names, and the refusal of those that are known only after a job has run.

use rustc_hash::FxHashSet;
use serde_json::{Map, Value as Json};
use yarnwise_domain::{FeatureValue, Job, MAX_OWN_FEATURES, OwnFeatures};

use super::cell::{Cell, Kind, Value};
use super::options::is_same;
use super::{COLUMNS, TableOptions};

/// Slurm, YARN and Airflow give these names to results.
const NAMES_OF_RESULTS: &str = "elapsed elapsed_time elapsed_raw duration runtime wall_time end end_time end_date \
    finished_time exit_code exit_status final_status state max_rss ave_rss max_vm_size total_cpu cpu_time \
    memory_seconds vcore_seconds";
/// A copy of a result may be in another unit.
const UNITS: [f64; 8] = [1.0, 60.0, 3600.0, 1e3, 1e6, 1024.0, 1_048_576.0, 1e9];
/// A column must match a result in so many different values before that is more than chance.
const LEAST_MATCHES: usize = 20;

impl TableOptions {
    /// Checks what the names alone can show.
    pub fn check_features(&self) -> Result<(), String> {
        if self.features.len() > MAX_OWN_FEATURES {
            return Err(format!("a job may have at most {MAX_OWN_FEATURES} features of your own"));
        }
        for name in &self.features {
            let is_result = self.job_column(name).is_some_and(|column| column.is_outcome)
                || NAMES_OF_RESULTS.split_whitespace().any(|result| is_same(result, name));
            if is_result {
                return Err(format!(
                    "{name:?} is known only after a job has run, so no prediction could use it"
                ));
            }
        }
        Ok(())
    }

    /// Leaves a job only the features that were named, if any were. A column of the job table may be one.
    pub fn select_features(&self, job: &mut Job) {
        if self.features.is_empty() {
            return;
        }
        job.submission.own_features.retain(|name| self.features.iter().any(|wanted| wanted == name));
        for name in &self.features {
            if let Some(value) = self.job_column(name).and_then(|column| feature_value(&column.get(job, 0))) {
                job.submission.own_features.add(name, value);
            }
        }
    }

    /// Checks that each feature has values, and that none is a copy of a result.
    pub fn check_feature_values(&self, jobs: &[Job]) -> Result<(), String> {
        for name in &self.features {
            if jobs.iter().all(|job| job.submission.own_features.get(name).is_none()) {
                return Err(format!(
                    "no job has a value for the feature {name:?}; to add one to logs, write them out with `yarnwise jobs LOGS --format csv`, and add a column"
                ));
            }
        }
        let names: std::collections::BTreeSet<&str> =
            jobs.iter().flat_map(|job| job.submission.own_features.iter()).map(|(name, _)| name).collect();
        for name in names {
            if let Some(result) = copied_result(name, jobs) {
                return Err(format!(
                    "the feature {name:?} is a copy of {result}, which is known only after a job has run"
                ));
            }
        }
        Ok(())
    }
}

fn copied_result(name: &str, jobs: &[Job]) -> Option<&'static str> {
    let number = |value: Option<&FeatureValue>| match value {
        Some(&FeatureValue::Number(number)) if number > 0.0 => Some(number),
        _ => None,
    };
    let mut results = COLUMNS.iter().filter(|column| column.is_outcome && column.kind() != Kind::Text);
    let copied = results.find(|column| {
        let pairs = || {
            jobs.iter().filter_map(|job| {
                let own = number(job.submission.own_features.get(name))?;
                Some((own, number(feature_value(&column.get(job, 0)).as_ref())?))
            })
        };
        let is_in = |unit: f64| pairs().all(|(own, result)| (own / (unit * result) - 1.0).abs() < 1e-3);
        let mut values = FxHashSet::default();
        UNITS.iter().any(|&unit| is_in(unit) || is_in(1.0 / unit))
            && pairs().filter(|(own, _)| values.insert(own.to_bits())).nth(LEAST_MATCHES - 1).is_some()
    });
    copied.map(|column| column.name)
}

pub(super) fn feature_value(cell: &Cell) -> Option<FeatureValue> {
    FeatureValue::parse(&cell.shown())
}

/// In the job table they are one JSON object, so that every part of a dataset has the same columns.
impl Value for OwnFeatures {
    const KIND: Kind = Kind::Text;

    fn to_cell(&self) -> Cell<'_> {
        let json = |value: &FeatureValue| match value {
            FeatureValue::Number(number) => Json::from(*number),
            FeatureValue::Category(text) => Json::from(text.as_str()),
        };
        let object: Map<String, Json> =
            self.iter().map(|(name, value)| (name.to_owned(), json(value))).collect();
        if object.is_empty() { Cell::Empty } else { Cell::Text(Json::Object(object).to_string().into()) }
    }

    fn from_cell(cell: &Cell) -> Result<Self, String> {
        let object: Map<String, Json> = serde_json::from_str(&cell.shown())
            .map_err(|_| cell.refuse(r#"is not a JSON object, such as {"days": 7}"#))?;
        let value =
            |json: Json| FeatureValue::parse(&json.as_str().map_or_else(|| json.to_string(), str::to_owned));
        Ok(object.into_iter().filter_map(|(name, json)| Some((name, value(json)?))).collect())
    }
}
