//! Decides which stages of one run take their advice, and writes the tags that record this.

use yarnwise_domain::{Explanation, Framework, StageRequest, Submission};
use yarnwise_hadoop::tags;
use yarnwise_scheduler::{Advice, StageAdvice};
use yarnwise_sizing::properties::Sizes;
use yarnwise_text::without_secrets;

/// By default, YARN refuses an application with more tags than this.
const MOST_TAGS: usize = 10;

/// The sizes that are advised for one stage.
#[derive(Debug, Clone)]
pub struct StageSizing {
    /// What the job and its configuration ask for.
    pub request: StageRequest,
    pub sizes: Sizes,
    /// Only live advice is applied. Otherwise the stage keeps its own sizes.
    pub is_live: bool,
    /// The reason for the size that the steps lead to.
    pub cause: Explanation,
}

impl StageSizing {
    /// Returns the sizing of each stage that the job asks for, and then of its driver.
    pub fn of_job(
        job: &Submission,
        advice: &Advice<Explanation>,
        cuts_executors: bool,
    ) -> Result<Vec<Self>, &'static str> {
        let mut sizings = Vec::new();
        for request in job.stages.iter().chain(job.driver.as_deref()) {
            let mut advised = advice.stages.iter().chain(&advice.driver);
            let Some(stage) = advised.find(|stage| stage.request.name == request.name) else { continue };
            if stage.jvm.heap_mb.is_none() {
                return Err("the largest container allowed leaves no room for a heap");
            }
            sizings.push(Self {
                request: request.clone(),
                sizes: if cuts_executors { stage.sizes_with_executors() } else { stage.sizes() },
                is_live: advice.withheld.is_none() && !may_set_own_sizes(stage),
                cause: stage.cause(),
            });
        }
        Ok(sizings)
    }
}

/// A program that sets sizes in its code runs with other requests than its command shows. Our sizes
/// would then mix with its own, and could pair a small overhead with a large heap.
fn may_set_own_sizes(stage: &StageAdvice<Explanation>) -> bool {
    let is_pinned = stage.steps.iter().any(|step| step.reason.code == "pinned");
    !stage.is_request_in_use && !is_pinned
}

/// Returns the owner's tags and ours, separated by commas. From ours, the job's history gets back its name
/// and the owner's own request.
pub fn run_tags(job: &Submission, own_tags: &str, sizings: &[StageSizing]) -> Result<String, &'static str> {
    let theirs = own_tags.split(',').map(str::trim).filter(|tag| !tag.is_empty() && !tags::is_ours(tag));
    let advice =
        sizings.iter().map(|size| tags::advice_tag(&size.request, size.sizes.memory_mb, size.is_live));
    let input =
        job.stages.first().and_then(|stage| stage.input_bytes).filter(|_| job.framework == Framework::Spark);
    // Everyone who can list applications sees their tags.
    let name = tags::name_tag(&without_secrets(&job.name));
    let features = tags::feature_tags(&job.own_features).ok_or("a feature is too long for a YARN tag")?;
    let ours = name.into_iter().chain(advice).chain(input.map(tags::input_tag)).chain(features);
    let mut all: Vec<String> = theirs.map(str::to_owned).chain(ours).collect();
    if !job.workflow_task.is_empty() && all.len() < MOST_TAGS {
        all.extend(tags::task_tag(&job.workflow_task));
    }
    if all.len() > MOST_TAGS {
        return Err("it has too many tags to take ours");
    }
    Ok(all.join(","))
}
