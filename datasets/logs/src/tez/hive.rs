//! Recognises a Hive query in a DAG's plan. Hive names a DAG after an id that is new at every run, or after
//! the ends of its query, so such a DAG is named after the whole query with its literals masked.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use yarnwise_domain::Submission;
use yarnwise_hadoop::tags;
use yarnwise_text::{template, without_hive_stage};

use super::entity::Plan;

/// A template has at most 1,000 characters, and the stage must still fit after the query.
const LONGEST_QUERY_CHARS: usize = 960;

/// This matches `USER_20240301120000_UUID`, and the `:N` that early versions add.
static QUERY_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?-u)_[0-9]{14}_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?::[0-9]+)?$")
        .expect("the pattern is fixed and tested")
});

pub(super) fn is_hive(plan: &Plan) -> bool {
    plan.vertices.iter().any(|vertex| vertex.processor_class.starts_with("org.apache.hadoop.hive."))
}

pub(super) fn describe(job: &mut Submission, plan: &Plan, caller_id: &str, application_tags: &str) {
    // HiveServer2 may run queries as itself, and then names the person beside the query's id or in a tag.
    let person = caller_id.rsplit_once(" User: ").map(|(_, user)| user).or(tags::user(application_tags));
    if let Some(user) = person.filter(|user| !matches!(*user, "" | "null" | "anonymous")) {
        job.user = user.to_owned();
    }
    let stem = without_hive_stage(&plan.dag_name);
    let stage = plan.dag_name[stem.len()..].trim();
    if stage.is_empty() && !QUERY_ID.is_match(stem) {
        return;
    }
    let info: Value = serde_json::from_str(&plan.dag_info).unwrap_or_default();
    let query = info["description"].as_str().or(plan.dag_context["description"].as_str());
    job.query = template(query.unwrap_or_default());
    // Without its query, an id would pass all of a user's queries off as one job.
    if !job.query.is_empty() || stage.is_empty() {
        let shortened: String = job.query.chars().take(LONGEST_QUERY_CHARS).collect();
        job.name = format!("{} {stage}", shortened.trim_end()).trim().to_owned();
    }
}
