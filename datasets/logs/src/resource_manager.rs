//! Reads applications from a ResourceManager's REST replies, and from the `ApplicationSummary` lines of
//! its log. It knows what they were allocated and never what they used, so these jobs have no peak and
//! no CPU time.

use std::io::{BufRead, Read};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::Regex;
use yarnwise_domain::{Framework, Job, Outcome, StageOutcome, StageRequest, Status, Submission};
use yarnwise_hadoop::{Death, Utilisation, tags};
use yarnwise_text::{is_generic_name, template};

use crate::json::{JsonFields, Object, Walker};
use crate::source::each_line;
use crate::{LogError, Notes};

/// Each pair is a key in a log's summary, and the REST reply's key for the same value.
const SUMMARY_KEYS: [(&str, &str); 3] =
    [("appId", "id"), ("startTime", "startedTime"), ("finishTime", "finishedTime")];

/// This matches the end of a summary's prefix. A log's layout may put a line number, a thread or a method
/// after the logger's name.
static LOGGER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)ApplicationSummary\]?(?::[0-9]+)?\s*(?:[(\[][^=]*[)\]])?\s*[:-]?\s*$")
        .expect("the pattern is fixed and tested")
});

/// Reads the reply of `/ws/v1/cluster/apps`, or that for one application.
pub fn read_reply(input: impl Read, notes: &mut Notes, accept: &mut dyn FnMut(Job)) -> Result<(), LogError> {
    Walker::new(input).records(notes, |walker, notes| {
        walker.reply_objects("app", &mut |line, app| notes.pass_on(line, job(&app), accept))
    })
}

/// Reads the application summaries in a log, and returns how many there were.
pub(crate) fn read_summaries(input: impl BufRead, notes: &mut Notes, accept: &mut dyn FnMut(Job)) -> usize {
    let finder = Finder::new("appId=application_");
    let mut summaries = 0;
    each_line(input, 0, notes, |line, number, notes| {
        let Some((before, summary)) = finder.find(line).map(|at| line.split_at(at)) else { return Ok(()) };
        // Other lines quote users' text, which may say anything.
        if !before.is_empty() && !LOGGER.is_match(before) {
            return Ok(());
        }
        summaries += 1;
        let app = summary_fields(&String::from_utf8_lossy(summary.trim_ascii_end()));
        let ends_within_totals = !line.ends_with(b"\n")
            && !app.contains_key("preemptedAMContainers")
            && app.contains_key("memorySeconds");
        if !app.contains_key("finalStatus") || ends_within_totals {
            return Err(": the summary is cut short".into());
        }
        notes.pass_on(number, job(&app), accept);
        Ok(())
    });
    summaries
}

fn summary_fields(summary: &str) -> Object {
    let mut fields = Object::new();
    let mut key = None;
    let mut text = String::new();
    let mut characters = summary.chars().chain([',']);
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                other => other,
            })),
            '=' if key.is_none() => key = Some(std::mem::take(&mut text)),
            ',' => {
                let key = key.take().unwrap_or_default();
                let renamed = SUMMARY_KEYS.iter().find(|keys| keys.0 == key).map(|keys| keys.1.to_owned());
                fields.entry(renamed.unwrap_or(key)).or_insert(std::mem::take(&mut text).into());
            }
            other => text.push(other),
        }
    }
    fields
}

/// Only the ResourceManager hears why an application master died, which in cluster mode is Spark's driver.
fn driver_death(app: &Object) -> Option<Box<StageOutcome>> {
    let (_, about_master) = app.text("diagnostics").split_once("AM Container for")?;
    let killed_for = Death::of(None, about_master)?.shortage(Utilisation::default());
    killed_for.is_some().then(|| Box::new(StageOutcome { killed_for, ..StageOutcome::default() }))
}

fn job(app: &Object) -> Result<Job, String> {
    let id = app.text("id");
    let finish_time = app.time("finishedTime");
    let submit_time = app
        .time("startedTime")
        .filter(|_| !id.is_empty())
        .ok_or("an application lacks its id or its start")?;
    let status = match (app.text("state"), app.text("finalStatus")) {
        _ if finish_time.is_none() => Status::Incomplete,
        ("KILLED", _) | ("FINISHED", "KILLED") => Status::Killed,
        ("FINISHED" | "", "SUCCEEDED" | "ENDED") => Status::Succeeded,
        ("FINISHED" | "FAILED", _) => Status::Failed,
        _ => Status::Incomplete,
    };
    let framework = match app.text("applicationType").to_ascii_lowercase().as_str() {
        // Before applications had types, they were MapReduce.
        "mapreduce" | "" => Framework::MapReduce,
        "spark" => Framework::Spark,
        _ => Framework::Other,
    };
    let start_time = app.time("launchTime");
    let finish_time = finish_time.filter(|_| status != Status::Incomplete);
    let seconds = finish_time.map(|finish| finish.seconds_since(start_time.unwrap_or(submit_time)));
    let held = |key| app.number(key).filter(|_| finish_time.is_some());
    let tagged_user =
        tags::user(app.text("applicationTags")).filter(|_| is_generic_name(&template(app.text("name"))));
    let mut job = Job {
        submission: Submission {
            job_id: id.to_owned(),
            name: app.text("name").to_owned(),
            user: tagged_user.unwrap_or(app.text("user")).to_owned(),
            queue: app.text("queue").to_owned(),
            framework,
            priority: app.small("priority").filter(|&priority| priority > 0),
            submit_time,
            stages: vec![StageRequest::named(StageRequest::WHOLE_APPLICATION, 1)],
            ..Submission::default()
        },
        outcome: Outcome {
            status,
            start_time,
            finish_time,
            allocated_mb_seconds: held("memorySeconds"),
            allocated_vcore_seconds: held("vcoreSeconds"),
            stages: vec![StageOutcome {
                task_seconds: seconds.filter(|&seconds| seconds >= 0.0),
                ..StageOutcome::default()
            }],
            driver: driver_death(app).filter(|_| framework == Framework::Spark),
            ..Outcome::default()
        },
        ..Job::default()
    };
    tags::restore(&mut job, app.text("applicationTags"));
    Ok(job)
}
