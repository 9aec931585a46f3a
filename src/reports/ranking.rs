//! Ranks recurring jobs by the memory that they could save, each with its evidence and its next settings.

use std::collections::BTreeSet;
use std::io;

use yarnwise_analysis::{JobSaving, StageSaving};
use yarnwise_domain::Framework;

use super::advice::{FEWER_EXECUTORS, OTHER_OPTIONS, describe_step};
use super::words::{counted, listed};
use crate::flags::Format;
use crate::output::{Sheet, Value, column, print, printable, shortened};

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

type RankedJob<'a> = (usize, &'a JobSaving);

pub fn show_savings(format: Format, savings: &[JobSaving], top: usize) -> io::Result<()> {
    let saves_vcores = savings.iter().any(|job| job.saved_vcore_hours > 0.0);
    let columns = [
        column("rank", "#", |&(rank, _): &RankedJob| rank),
        column("user", "User", |(_, job): &RankedJob| Value::name(&job.user)),
        column("name", "Job", |(_, job): &RankedJob| Value::name(&job.name)),
        column("runs", "Runs", |(_, job): &RankedJob| job.runs),
        column("kills", "Kills", |(_, job): &RankedJob| job.kills),
        column("last_run", "", |(_, job): &RankedJob| job.last_run.to_string()),
        column("last_job_id", "", |(_, job): &RankedJob| job.last_job_id.clone()),
        column("stages", "", |(_, job): &RankedJob| by_stage(job, |stage| stage.request.name.clone())),
        column("peak_mb", "Peak (MiB)", |(_, job): &RankedJob| {
            let is_measured = job.stages.iter().any(|stage| stage.peak_mb.is_some());
            is_measured
                .then(|| by_stage(job, |stage| stage.peak_mb.map_or("-".into(), |peak| format!("{peak:.0}"))))
        }),
        column("requested_mb", "Asks (MiB)", |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.request.containers.memory_mb.unwrap_or(0))
        }),
        column("advised_mb", "Next (MiB)", |(_, job): &RankedJob| {
            by_stage(job, |stage| stage.next.memory_mb)
        }),
        column("target_mb", "Target (MiB)", |(_, job): &RankedJob| by_stage(job, |stage| stage.target_mb)),
        column("needed_mb", "", |(_, job): &RankedJob| by_stage(job, |stage| stage.needed_mb)),
        column("step_mb", "", |(_, job): &RankedJob| job.stages.first().map(|stage| stage.step_mb)),
        column("held_gb_hours", "Held (GiB-h)", |(_, job): &RankedJob| job.held_gb_hours),
        column("saved_gb_hours", "Saved (GiB-h)", |(_, job): &RankedJob| job.saved_gb_hours),
        column("held_vcore_hours", "", |(_, job): &RankedJob| job.held_vcore_hours),
        column(
            "saved_vcore_hours",
            if saves_vcores { "Saved (vcore-h)" } else { "" },
            |(_, job): &RankedJob| job.saved_vcore_hours,
        ),
        column("executors", "", |(_, job): &RankedJob| job.executors.as_ref().map(|own| own.held)),
        column("useful_executors", "", |(_, job): &RankedJob| {
            job.executors.as_ref().map(|own| own.count.useful)
        }),
        column("advised_executors", "", |(_, job): &RankedJob| {
            job.executors.as_ref().and_then(|own| own.count.next)
        }),
        column("executor_settings", "", |(_, job): &RankedJob| job.executor_settings().text),
        column("driver_requested_mb", "", |(_, job): &RankedJob| {
            job.driver.as_ref().and_then(|own| own.request.containers.memory_mb)
        }),
        column("driver_advised_mb", "", |(_, job): &RankedJob| {
            job.driver.as_ref().map(|own| own.next.memory_mb)
        }),
        column("driver_target_mb", "", |(_, job): &RankedJob| job.driver.as_ref().map(|own| own.target_mb)),
        column("reason_codes", "", |(_, job): &RankedJob| by_stage(job, |stage| stage.why.code.clone())),
        column("reason", "", |(_, job): &RankedJob| reason(job)),
        column("settings", "", |(_, job): &RankedJob| job.settings().text),
        column("drops_java_options", "", |(_, job): &RankedJob| Value::Flag(job.settings().drops_options)),
    ];
    let rows = || (1..).zip(savings.iter().take(top));
    Sheet::new("savings", columns).print(format, rows())?;
    if format != Format::Table {
        return Ok(());
    }
    print(format_args!("\n{}", totals(savings)))?;
    for (rank, job) in rows() {
        show_job(rank, job)?;
    }
    print("")?;
    let stages = rows().flat_map(|(_, job)| &job.stages);
    let steps: BTreeSet<String> =
        stages.map(|stage| describe_step(stage.step_mb, &stage.step_reason)).collect();
    if !steps.is_empty() {
        print(format_args!("Sizes are rounded up to {}.", Vec::from_iter(steps).join("; or to ")))?;
    }
    for (framework, hint) in WHERE_TO_PASTE {
        if rows().any(|(_, job)| job.framework == framework && !job.settings().text.is_empty()) {
            print(hint)?;
        }
    }
    if rows().any(|(_, job)| job.framework == Framework::Other) {
        print("Settings need a framework: give --framework, or a `framework` column.")?;
    }
    Ok(())
}

fn by_stage<T: ToString>(job: &JobSaving, part: impl Fn(&StageSaving) -> T) -> String {
    job.stages.iter().map(|stage| part(stage).to_string()).collect::<Vec<_>>().join(" ")
}

fn reason(job: &JobSaving) -> String {
    match &job.stages[..] {
        [first, rest @ ..] if rest.iter().all(|stage| stage.why == first.why) => first.why.text.clone(),
        stages => {
            let each = stages.iter().map(|stage| format!("{}: {}", stage.request.name, stage.why.text));
            each.collect::<Vec<_>>().join("; ")
        }
    }
}

/// Sums up all jobs. Those that need more memory are counted apart, so that they do not cancel the savings.
fn totals(savings: &[JobSaving]) -> String {
    let held: f64 = savings.iter().map(|job| job.held_gb_hours).sum();
    let saved: f64 = savings.iter().map(|job| job.saved_gb_hours.max(0.0)).sum();
    let jobs = counted(savings.len(), "recurring job");
    let mut parts =
        vec![format!("{jobs} held {held:.1} GiB-hours, of which {saved:.1} could be saved at the targets")];
    match savings.iter().filter(|job| job.saved_gb_hours < 0.0).count() {
        0 => {}
        1 => parts.push("1 needs more memory than it asks for".into()),
        short => parts.push(format!("{short} need more memory than they ask for")),
    }
    parts.join("; ") + "."
}

fn show_job(rank: usize, job: &JobSaving) -> io::Result<()> {
    let heading =
        format!("{rank}. {}, last run {} as {}", shortened(&job.name), job.last_run, job.last_job_id);
    print(format_args!("\n{}", printable(&heading)))?;
    let is_unchanged = |stage: &StageSaving| Some(stage.target_mb) == stage.request.containers.memory_mb;
    let settings = job.settings();
    let verdict = if job.stages.iter().all(is_unchanged) && settings.text.is_empty() {
        "Stays as it is"
    } else if job.stages.iter().all(is_unchanged) && job.framework == Framework::Spark {
        "Its executors' size stays"
    } else {
        "Target"
    };
    print(printable(&format!("   {verdict}: {}.", reason(job))))?;
    if let Some(driver) = &job.driver {
        let asked_mb = driver.request.containers.memory_mb.unwrap_or(0);
        let change = if is_unchanged(driver) {
            "stays at".to_owned()
        } else {
            format!("goes from {asked_mb} MiB towards")
        };
        print(printable(&format!("   Its driver {change} {} MiB: {}.", driver.target_mb, driver.why.text)))?;
    }
    if let Some(executors) = &job.executors {
        let held = counted(executors.held as usize, "executor");
        print(format_args!(
            "   It had {held}. Beyond {}, more would save under 5% of its time.",
            executors.count.useful
        ))?;
    }
    let capped = job.stages.iter().filter(|stage| stage.is_capped);
    let needs: Vec<String> = capped.map(|stage| format!("{} MiB", stage.needed_mb)).collect();
    if !needs.is_empty() {
        print(format_args!(
            "   It needs {}, which is more than the largest container allowed. If its logs have that wrong, give --cluster or --max-memory.",
            listed(&needs)
        ))?;
    }
    if !settings.text.is_empty() {
        print(format_args!("   Next run: {}", settings.text))?;
    }
    let alone = job.executor_settings().text;
    if !alone.is_empty() {
        print(format_args!("   {FEWER_EXECUTORS} {alone}"))?;
    }
    if settings.drops_options {
        print(format_args!("   {OTHER_OPTIONS}"))?;
    }
    Ok(())
}
