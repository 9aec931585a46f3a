//! Shows the advice for one job: its type, its sizes, the steps that led to them, and settings to paste.

use std::io;

use serde_json::json;
use yarnwise_domain::{Explanation, Framework, Submission};
use yarnwise_scheduler::{Advice, StageAdvice, Step};
use yarnwise_settings::{advice_settings, is_part_of_a_query, paste_settings};
use yarnwise_text::template;

use crate::flags::Format;
use crate::output::{Column, Sheet, column, note, percent, print, print_json, printable};

type StageRow<'a> = &'a StageAdvice<Explanation>;
type StepRow<'a> = (StageRow<'a>, &'a Step<Explanation>);

pub(super) const OTHER_OPTIONS: &str = "The job has more JVM options, which yarnwise does not keep since they may hold \
    passwords. Add them to the list above, which replaces the job's own.";
pub(super) const FEWER_EXECUTORS: &str =
    "Or try fewer executors first. Each then runs more tasks, so keep its present memory:";
const WHOLE_QUERY: &str = "Hive's settings apply to every job of a query, and this is only one of them. \
    `yarnwise advise LOGS` gives settings that suit them all.";
pub(super) const RANGE_KEYS: [[&str; 4]; 3] = [
    ["peak_mb_p10", "peak_mb_p50", "peak_mb_p90", "peak_mb_p99"],
    ["cores_p10", "cores_p50", "cores_p90", "cores_p99"],
    ["seconds_p10", "seconds_p50", "seconds_p90", "seconds_p99"],
];

pub fn show_one(format: Format, sketch: &Submission, advice: &Advice<Explanation>) -> io::Result<()> {
    if advice.runs == 0 {
        warn_of_unknown_job(sketch, advice);
    }
    let sizes = [
        column("job_type", "", |_: &StageRow| advice.job_type.clone()),
        column("stage", "Stage", |stage: &StageRow| stage.request.name.clone()),
        column("memory_mb", "Memory (MiB)", |stage: &StageRow| stage.memory_mb),
        column("target_mb", "Target (MiB)", |stage: &StageRow| stage.target_mb),
        column("needed_mb", "", |stage: &StageRow| stage.needed_mb),
        column("heap_mb", "Heap (MiB)", |stage: &StageRow| stage.jvm.heap_mb),
        column("young_mb", "", |stage: &StageRow| stage.jvm.young_mb),
        column(
            "overhead_mb",
            if advice.framework == Framework::Spark { "Overhead (MiB)" } else { "" },
            |stage: &StageRow| stage.jvm.overhead_mb,
        ),
        column("python_mb", "", |stage: &StageRow| stage.jvm.python_mb),
        column("off_heap_mb", "", |stage: &StageRow| stage.jvm.off_heap_mb),
        column("direct_mb", "", |stage: &StageRow| stage.jvm.direct_mb),
        column("step_mb", "", |stage: &StageRow| stage.step_mb),
        column("vcores", "Vcores", |stage: &StageRow| stage.vcores),
        column("useful_executors", "", |stage: &StageRow| stage.executors.map(|count| count.useful)),
        column("executors", "", |stage: &StageRow| stage.executors.and_then(|count| count.next)),
        column("task_seconds", "Task time (s)", |stage: &StageRow| stage.task_seconds),
    ];
    let steps = [
        column("stage", "Stage", |(stage, _): &StepRow| stage.request.name.clone()),
        column("quantity", "Quantity", |(_, step): &StepRow| step.quantity.to_string()),
        column("value", "Value", |(_, step): &StepRow| step.value),
        column("code", "", |(_, step): &StepRow| step.reason.code.clone()),
        column("reason", "Why", |(_, step): &StepRow| step.reason.text.clone()),
    ];
    let sizes = Sheet::new("stages", sizes.into_iter().chain(ranges()));
    let steps = Sheet::new("steps", steps);
    let with_driver = || advice.stages.iter().chain(&advice.driver);
    let step_rows = with_driver().flat_map(|stage| stage.steps.iter().map(move |step| (stage, step)));
    let settings = advice_settings(&sketch.name, advice);
    let apart = advice.stages.iter().filter(|stage| stage.sizes_with_executors() != stage.pasted_sizes());
    let executor_settings =
        paste_settings(advice.framework, apart.map(|stage| (&stage.request, stage.sizes_with_executors())))
            .text;
    let similar_jobs = advice.similar_jobs.iter().map(|job| json!({ "user": job.user, "name": job.name }));
    match format {
        Format::Csv => sizes.print(format, &advice.stages),
        Format::Json => print_json(&json!({
            "job_type": advice.job_type,
            "confidence": advice.confidence,
            "type_reason": advice.type_reason.text,
            "open_ended": advice.is_open_ended,
            "signature": advice.signature.map(|job| job.to_string()),
            "withheld": advice.withheld.as_ref().map(|reason| &reason.code),
            "stages": sizes.json(&advice.stages),
            "driver": advice.driver.as_ref().map(|driver| sizes.object(&driver)),
            "executor_settings": executor_settings,
            "steps": steps.json(step_rows),
            "settings": settings.text,
            "runs": advice.runs,
            "similar_jobs": similar_jobs.collect::<Vec<_>>(),
        })),
        Format::Table => {
            let confidence =
                (advice.confidence > 0.0).then(|| format!("confidence {}, ", percent(advice.confidence)));
            let job_type = &advice.job_type;
            let reason = &advice.type_reason.text;
            print(printable(&format!("Type: {job_type} ({}{reason})", confidence.unwrap_or_default())))?;
            if let Some(reason) = &advice.withheld {
                print(printable(&format!("The server would not apply these sizes: {}.", reason.text)))?;
            }
            if advice.is_open_ended {
                print("This is a session or a stream, so its length is unknown.")?;
            }
            print(format_args!("\n{}\n\n{}", sizes.table(with_driver()), steps.table(step_rows)))?;
            if let Some(stage) = advice.stages.first() {
                print(format_args!(
                    "\nSizes are rounded up to a multiple of {}.",
                    describe_step(stage.step_mb, &stage.step_reason)
                ))?;
            }
            if advice.stages.iter().any(|stage| stage.needed_mb > stage.memory_mb) {
                print("It needs more than the largest container allowed.")?;
            }
            if !settings.text.is_empty() {
                print(format_args!("\n{}", settings.text))?;
            }
            if !executor_settings.is_empty() {
                print(format_args!("\n{FEWER_EXECUTORS} {executor_settings}"))?;
            }
            if settings.drops_options {
                print(format_args!("\n{OTHER_OPTIONS}"))?;
            }
            if is_part_of_a_query(advice.framework, &sketch.name) {
                print(format_args!("\n{WHOLE_QUERY}"))?;
            }
            Ok(())
        }
    }
}

fn ranges<'a>() -> impl Iterator<Item = Column<'a, StageRow<'a>>> {
    RANGE_KEYS.into_iter().enumerate().flat_map(|(target, keys)| {
        keys.into_iter().enumerate().map(move |(level, key)| {
            let heading = match key {
                "peak_mb_p50" => "Expected peak",
                "seconds_p90" => "9 in 10 within (s)",
                _ => "",
            };
            column(key, heading, move |stage: &StageRow| stage.ranges[target].map(|range| range.0[level]))
        })
    })
}

/// Warns that the job has no known runs, and suggests similar names in case its own was mistyped.
fn warn_of_unknown_job(sketch: &Submission, advice: &Advice<Explanation>) {
    let whose =
        if sketch.user.is_empty() { String::new() } else { format!(" of the user {:?}", sketch.user) };
    let similar = advice.similar_jobs.iter().map(|job| match job.user.as_str() {
        "" => format!("{:?}", job.name),
        user => format!("{:?} with --user {user:?}", job.name),
    });
    let similar = similar.collect::<Vec<_>>().join(", or ");
    let hint = if similar.is_empty() { similar } else { format!(" Did you mean {similar}?") };
    note(format_args!(
        "warning: no job{whose} called {:?} is known, so this is advice for a new job.{hint}",
        template(&sketch.name)
    ));
}

/// Describes a rounding step, such as `1024 MiB, YARN's default step`.
pub(super) fn describe_step(step_mb: u32, reason: &Explanation) -> String {
    format!("{step_mb} MiB, {}", reason.text)
}
