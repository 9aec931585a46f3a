//! Tells a job's owner what to do, in sentences and settings that the terminal and the report share.

use std::collections::BTreeSet;

use serde::Serialize;
use yarnwise_analysis::{JobSaving, StageSaving};
use yarnwise_domain::Framework;
use yarnwise_scheduler::is_short_of_memory;

use super::advice::{FEWER_EXECUTORS, OTHER_OPTIONS, describe_step};
use super::findings::executors_needed;
use super::words::{listed, minute};

const WHERE_TO_PASTE: [(Framework, &str); 5] = [
    (
        Framework::Spark,
        "Spark's settings go after the job's own options, and before its file. Sizes in its code outrank them.",
    ),
    (
        Framework::MapReduce,
        "MapReduce's settings go after the job's own -D options, and before its arguments.",
    ),
    (Framework::Hive, "Hive's settings go just before the query."),
    (Framework::HiveOnTez, "Hive's settings for Tez go just before the query."),
    (
        Framework::Tez,
        "Tez's settings go after the job's own -D options. A vertex that sets its own size ignores them.",
    ),
];

#[derive(Serialize)]
pub struct NextStep {
    pub text: String,
    /// The settings to paste, which may be none.
    pub settings: String,
}

pub fn last_run(job: &JobSaving) -> String {
    format!("last run {} as {}", minute(job.last_run), job.last_job_id)
}

pub fn next_steps(job: &JobSaving) -> Vec<NextStep> {
    let settings = job.settings();
    let mut sentences = Vec::new();
    if job.shares_its_name {
        sentences.push(
            "Other runs of this name ask for a very different size, so they are listed as another job."
                .into(),
        );
    }
    let is_short = |stage: &StageSaving| is_short_of_memory(&stage.request, stage.needed_mb, &stage.why);
    if job.saved_gb_hours < 0.0 && job.stages.iter().any(is_short) {
        sentences.push("It needs more memory than it asks for.".into());
    }
    if job.stages.iter().all(StageSaving::is_unchanged) && settings.text.is_empty() {
        sentences.push(format!("Stays as it is: {}.", reason(job)));
    } else {
        sentences.extend(job.stages.iter().map(|stage| change(&format!("Each {}", container(stage)), stage)));
    }
    sentences.extend(job.driver.iter().map(|driver| change("Its driver", driver)));
    sentences.extend(
        job.executors.iter().map(|executors| executors_needed(executors.held, executors.count.useful)),
    );
    if job.stages.iter().any(is_rounded_back) {
        sentences.push("YARN rounds the next size back up, so that run only shrinks the heap. The saving comes with a later cut.".into());
    }
    let capped = job.stages.iter().filter(|stage| stage.is_capped);
    let needs: Vec<String> = capped.map(|stage| format!("{} MiB", stage.needed_mb)).collect();
    if !needs.is_empty() {
        sentences.push(format!(
            "It needs {}, which is more than the largest container allowed. If its logs have that wrong, give --cluster or --max-memory.",
            listed(&needs)
        ));
    }
    let sentence = |text: String| NextStep { text, settings: String::new() };
    let mut steps: Vec<NextStep> = sentences.into_iter().map(sentence).collect();
    for (text, settings) in [("Next run:", settings.text), (FEWER_EXECUTORS, job.executor_settings().text)] {
        if !settings.is_empty() {
            steps.push(NextStep { text: text.into(), settings });
        }
    }
    steps.extend(settings.drops_options.then(|| sentence(OTHER_OPTIONS.into())));
    steps
}

fn change(subject: &str, stage: &StageSaving) -> String {
    let asked_mb = stage.request.containers.memory_mb.unwrap_or(0);
    let verb = match stage.next.memory_mb {
        _ if stage.is_unchanged() => "stays at".to_owned(),
        next_mb if next_mb == stage.target_mb => format!("goes from {asked_mb} to"),
        _ => format!("goes in steps from {asked_mb} to"),
    };
    format!("{subject} {verb} {} MiB: {}.", stage.target_mb, stage.why.text)
}

fn is_rounded_back(stage: &StageSaving) -> bool {
    let steps = |size_mb: u32| size_mb.div_ceil(stage.step_mb);
    let is_cut_in_vain =
        |asked_mb| stage.next.memory_mb < asked_mb && steps(stage.next.memory_mb) == steps(asked_mb);
    stage.request.containers.memory_mb.is_some_and(is_cut_in_vain)
}

/// Names what has a stage's size, such as `executor` or `map task`.
pub fn container(stage: &StageSaving) -> String {
    match stage.request.name.as_str() {
        name @ ("executor" | "driver" | "container") => name.to_owned(),
        name => format!("{name} task"),
    }
}

pub fn reason(job: &JobSaving) -> String {
    match &job.stages[..] {
        [first, rest @ ..] if rest.iter().all(|stage| stage.why == first.why) => first.why.text.clone(),
        stages => {
            let each = stages.iter().map(|stage| format!("{}: {}", stage.request.name, stage.why.text));
            each.collect::<Vec<_>>().join("; ")
        }
    }
}

/// Returns what holds for all these jobs: how sizes are rounded, and where settings go.
pub fn how_to_apply(jobs: &[&JobSaving]) -> Vec<String> {
    let stages = jobs.iter().flat_map(|job| &job.stages);
    let steps: BTreeSet<String> =
        stages.map(|stage| describe_step(stage.step_mb, &stage.step_reason)).collect();
    let mut sentences = Vec::new();
    if !steps.is_empty() {
        let source = if steps.len() > 1 {
            " Which one depends on what a job's logs show; --cluster sets it for all."
        } else {
            ""
        };
        sentences.push(format!(
            "Sizes are rounded up to a multiple of {}.{source}",
            Vec::from_iter(steps).join("; or of ")
        ));
    }
    for (framework, hint) in WHERE_TO_PASTE {
        if jobs.iter().any(|job| job.framework == framework && !job.settings().text.is_empty()) {
            sentences.push(hint.into());
        }
    }
    if jobs.iter().any(|job| job.framework == Framework::Other) {
        sentences.push("Settings need a framework: give --framework, or a `framework` column.".into());
    }
    sentences
}
