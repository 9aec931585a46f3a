//! Puts a diagnosis into sentences: where the time went, each finding with its cost and remedy, and what changed.

use std::cmp::Ordering;

use yarnwise_analysis::{Change, Diagnosis, Evidence, Finding, RunMeasure, TimeSpent};
use yarnwise_domain::{Framework, Job, Shortage, Status};
use yarnwise_settings::format_property;
use yarnwise_text::without_secrets;

use super::words::{bytes, counted, duration, durations, number};
use crate::output::shortened;

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Returns the job's name without any secret, or its id if it has none.
pub fn job_name(job: &Job) -> String {
    let name = without_secrets(&job.submission.name).split_whitespace().collect::<Vec<_>>().join(" ");
    if name.is_empty() { job.submission.job_id.clone() } else { name }
}

pub fn summary(job: &Job) -> String {
    let framework = match job.submission.framework {
        Framework::Spark => "A Spark application",
        Framework::MapReduce => "A MapReduce job",
        Framework::Hive => "A Hive job on MapReduce",
        Framework::HiveOnTez => "A Hive query on Tez",
        Framework::Tez => "A Tez DAG",
        Framework::Other => "A job",
    };
    let user = if job.submission.user.is_empty() {
        String::new()
    } else {
        format!(" of {}", shortened(&job.submission.user))
    };
    let took =
        job.outcome.finish_time.map(|finish| duration(finish.seconds_since(job.submission.submit_time)));
    let took = took.unwrap_or_else(|| "an unknown time".into());
    let ending = match job.outcome.status {
        Status::Succeeded => format!("succeeded in {took}"),
        Status::Failed => format!("failed after {took}"),
        Status::OutOfMemory => format!("ran out of memory after {took}"),
        Status::Killed => format!("was killed after {took}"),
        Status::Incomplete => "has not ended in its log".into(),
    };
    format!("{framework}{user}, {}. It {ending}.", shortened(&job.submission.job_id))
}

fn master(job: &Job) -> &'static str {
    if job.submission.framework == Framework::Spark { "driver" } else { "application master" }
}

pub fn time_spent(job: &Job, time: &TimeSpent) -> String {
    let part = |seconds: f64| {
        format!("{} ({})", duration(seconds), whole_percent(seconds / time.total_seconds().max(1e-3)))
    };
    let critical_path = time.critical_path_seconds.map(|seconds| {
        format!(" With a slot for every task, those would take {}: the critical path.", duration(seconds))
    });
    format!(
        "It spent {} waiting for containers, {} in the {} alone, and {} running tasks.{}",
        part(time.waiting_seconds),
        part(time.driver_seconds),
        master(job),
        part(time.task_seconds),
        critical_path.unwrap_or_default()
    )
}

pub fn title(finding: &Finding) -> &'static str {
    match finding.evidence {
        Evidence::Skew { .. } => "Skew",
        Evidence::Spill { .. } => "Spill",
        Evidence::GarbageCollection { .. } => "Garbage collection",
        Evidence::IdleExecutors { .. } => "Idle executors",
        Evidence::TooFewPartitions { .. } => "Too few partitions",
        Evidence::TooManyPartitions { .. } => "Too many partitions",
        Evidence::Retries { .. } => "Retries",
        Evidence::LostContainers { .. } => "Lost containers",
        Evidence::OutOfMemory { .. } => "Out of memory",
        Evidence::QueueWait { .. } => "A long wait",
        Evidence::DriverTime { .. } => "Time outside tasks",
        Evidence::Slower { .. } => "Slower than usual",
    }
}

pub fn evidence(job: &Job, finding: &Finding) -> String {
    let name = finding.stage.as_deref().map(shortened).unwrap_or_default();
    let stage =
        if job.submission.framework.is_tez() { format!("vertex {name}") } else { format!("stage {name}") };
    match finding.evidence {
        Evidence::Skew { longest_seconds, median_seconds, data_ratio } => {
            let [longest, median] = durations([longest_seconds, median_seconds]);
            let data = match data_ratio {
                Some(ratio) if ratio > 1000.0 => " It read nearly all of the data.".to_owned(),
                Some(ratio) if ratio >= Evidence::SKEWED_DATA => {
                    format!(" It read {} times as much data.", number(ratio.round()))
                }
                Some(_) => " It read no more data than others.".to_owned(),
                None => String::new(),
            };
            format!("In {stage}, the longest task took {longest}, and the median {median}.{data}")
        }
        Evidence::Spill { bytes: count, stages: 1 } => {
            format!("In {stage}, tasks wrote {} to disk for lack of memory.", bytes(count as f64))
        }
        Evidence::Spill { bytes: count, stages } => {
            format!(
                "Tasks of {stages} stages wrote {} to disk for lack of memory, most in {stage}.",
                bytes(count as f64)
            )
        }
        Evidence::GarbageCollection { share } => {
            format!("In {stage}, tasks spent {} of their time collecting garbage.", whole_percent(share))
        }
        Evidence::IdleExecutors { held, busy_share, useful } => {
            let enough = useful.map(|useful| format!(" With {useful}, it would take at most 5% longer."));
            let held = counted(held as usize, "executor");
            format!(
                "The slots of its {held} ran tasks for {} of the time.{}",
                whole_percent(busy_share),
                enough.unwrap_or_default()
            )
        }
        Evidence::TooFewPartitions { tasks, bytes_each, slots, .. } => {
            format!(
                "In {stage}, {} read {} each, while there was room for {slots}.",
                counted(tasks as usize, "task"),
                bytes(bytes_each as f64)
            )
        }
        Evidence::TooManyPartitions { tasks, bytes_each, median_seconds } => {
            let read = if bytes_each > 0 {
                format!("read {} and ", bytes(bytes_each as f64))
            } else {
                String::new()
            };
            format!(
                "In {stage}, {} each {read}took about {}, much of it in starting.",
                counted(tasks as usize, "task"),
                duration(median_seconds)
            )
        }
        Evidence::Retries { attempts, task_seconds } => {
            format!(
                "{} failed after {} of work, most in {stage}.",
                counted(attempts as usize, "task attempt"),
                duration(task_seconds)
            )
        }
        Evidence::LostContainers { containers: 0, attempts } => {
            format!(
                "It lost {} with their containers or their input, most in {stage}.",
                counted(attempts as usize, "task attempt")
            )
        }
        Evidence::LostContainers { containers, attempts } => {
            format!(
                "It lost {}, and {} with them.",
                counted(containers, "executor"),
                counted(attempts as usize, "task attempt")
            )
        }
        Evidence::OutOfMemory { memory_mb, shortage } => {
            let whose = if job.submission.framework == Framework::Spark {
                format!("Its {name}")
            } else {
                format!("A task of {stage}")
            };
            format!("{whose} {}, in a container of {} MiB.", death(shortage), number(memory_mb.into()))
        }
        Evidence::QueueWait { share } => {
            format!("It waited for containers for {} of its time.", whole_percent(share))
        }
        Evidence::DriverTime { share } => {
            format!("For {} of its time, only the {} worked.", whole_percent(share), master(job))
        }
        Evidence::Slower { seconds, usual_seconds } => {
            let [own, usual] = durations([seconds, usual_seconds]);
            format!("It took {own}, and usually takes {usual}.")
        }
    }
}

fn death(shortage: Option<Shortage>) -> &'static str {
    match shortage {
        Some(Shortage::Heap) => "ran out of heap",
        Some(Shortage::Terminated) => "ended with its heap nearly full",
        Some(Shortage::Container) => "was killed by YARN for its memory",
        Some(Shortage::Signal) => "got a SIGKILL, as from a cgroup's limit on memory",
        Some(Shortage::Virtual) => "was killed by YARN for its virtual memory",
        Some(Shortage::Direct) => "ran out of direct buffers",
        Some(Shortage::Python) => "ran out of memory in Python",
        Some(Shortage::OffHeap) => "ran out of off-heap memory",
        None => "ran out of memory",
    }
}

pub fn cost(finding: &Finding) -> String {
    let time = (finding.seconds >= 0.5).then(|| duration(finding.seconds));
    let memory = (finding.gb_hours >= 0.005).then(|| format!("{} GiB-hours", number(finding.gb_hours)));
    match (time, memory) {
        (Some(time), Some(memory)) => format!("It cost about {time} and {memory}."),
        (Some(one), None) | (None, Some(one)) => format!("It cost about {one}."),
        (None, None) => "It cost little this time.".into(),
    }
}

pub fn remedy(diagnosis: &Diagnosis, finding: &Finding) -> &'static str {
    let has_rival = diagnosis.findings.iter().any(|other| other.evidence.rivals(&finding.evidence));
    let is_spark = diagnosis.job.submission.framework == Framework::Spark;
    match finding.evidence {
        Evidence::Skew { data_ratio: Some(ratio), .. } if ratio >= Evidence::SKEWED_DATA => {
            "Find the key or the file that is far larger than the rest. Split it, add a random salt to it, or filter it out if it is a null."
        }
        Evidence::Skew { .. } => {
            "Look at that task's records and at its node. If the node is at fault, speculative execution runs such a task again elsewhere."
        }
        Evidence::Spill { .. } if is_spark => {
            "Use more and smaller partitions, or give each core more memory."
        }
        Evidence::Spill { .. } => "Use a larger sort buffer, or more and smaller tasks.",
        Evidence::GarbageCollection { .. } => "Give it a larger heap, or keep fewer objects in memory.",
        Evidence::IdleExecutors { .. } if has_rival => {
            "Ask for fewer executors, to save their cost. Or keep them and mend the narrow or skewed stage, to save time."
        }
        Evidence::IdleExecutors { useful: None, .. } if finding.settings.is_empty() => {
            "Use dynamic allocation. Before Spark 3, that needs the external shuffle service on every node."
        }
        Evidence::IdleExecutors { useful: Some(_), .. } => {
            "Ask for fewer executors, with the same memory each."
        }
        Evidence::IdleExecutors { useful: None, .. } => {
            "Let executors go while they are idle, with dynamic allocation."
        }
        Evidence::TooFewPartitions { reads_files: true, .. } => {
            "Cut that stage's input into more splits. A gzip file cannot be split."
        }
        Evidence::TooFewPartitions { .. } if is_spark && finding.settings.is_empty() => {
            "The job's code sets that number. Look for a `repartition`, a `coalesce`, or a window without a key."
        }
        Evidence::TooFewPartitions { .. } => "Cut that stage's data into more partitions.",
        Evidence::TooManyPartitions { .. } => "Merge small files, or use fewer partitions in that stage.",
        Evidence::Retries { .. } => "Read the first failed attempt's error in the job's own log.",
        Evidence::LostContainers { .. } if is_spark => {
            "If they were preempted, ask within the queue's guarantee. An external shuffle service keeps a lost executor's output."
        }
        Evidence::LostContainers { .. } => {
            "If they were preempted, ask within the queue's guarantee. Otherwise check their nodes."
        }
        Evidence::OutOfMemory { .. } => "Give it more memory, or give each task less data.",
        Evidence::QueueWait { .. } => {
            "Run it at a quieter time, in smaller containers, or in a queue with a larger guarantee."
        }
        Evidence::DriverTime { .. } if is_spark => {
            "Look for loops over collected rows, listings of many files and slow commits. No number of executors shortens those."
        }
        Evidence::DriverTime { .. } => "Look for listings of many files and slow commits.",
        Evidence::Slower { .. } => "Start from what changed against its usual runs.",
    }
}

pub fn settings(job: &Job, finding: &Finding) -> String {
    let properties =
        finding.settings.iter().map(|property| format_property(job.submission.framework, property));
    properties.collect::<Vec<_>>().join(" ")
}

/// Returns `None` if the job has too few earlier runs to compare with.
pub fn changes(diagnosis: &Diagnosis) -> Option<String> {
    let runs = (diagnosis.usual_runs > 0).then(|| counted(diagnosis.usual_runs, "earlier run"))?;
    if diagnosis.changes.is_empty() {
        return (diagnosis.job.outcome.status == Status::Succeeded)
            .then(|| format!("It is like its {runs}."));
    }
    let each: Vec<String> = diagnosis.changes.iter().map(change).collect();
    Some(format!("Against its {runs}: {}.", each.join("; ")))
}

fn change(change: &Change) -> String {
    let values = [change.value, change.usual];
    let (what, [value, usual]) = match change.measure {
        RunMeasure::RunSeconds => ("its time", durations(values)),
        RunMeasure::WaitingSeconds => ("its wait", durations(values)),
        RunMeasure::DriverSeconds => ("its time outside tasks", durations(values)),
        RunMeasure::WorkSeconds => ("the time of all tasks", durations(values)),
        RunMeasure::GcSeconds => ("garbage collection", durations(values)),
        RunMeasure::InputBytes => ("its input", values.map(bytes)),
        RunMeasure::ShuffleBytes => ("its shuffle", values.map(bytes)),
        RunMeasure::SpilledBytes => ("its spill", values.map(bytes)),
        RunMeasure::ShuffleTasks => ("the number of tasks that read a shuffle", values.map(number)),
        RunMeasure::Executors => ("the number of executors", values.map(number)),
        RunMeasure::MemoryMb => ("its container", values.map(|mb| format!("{} MiB", number(mb)))),
    };
    format!("{what} {} from {usual} to {value}", if change.value > change.usual { "rose" } else { "fell" })
}

/// Says why there is little to tell of a job, if that is so.
pub fn limitation(diagnosis: &Diagnosis) -> Option<&'static str> {
    match &diagnosis.trace {
        None => Some("Its record shows no tasks, so only its memory kills and its usual runs were checked."),
        Some(trace) if trace.is_partial => {
            Some("Some of its stages are missing, so it was not replayed, and costs are rough.")
        }
        Some(_) => None,
    }
}

/// Says how far more executors would help, for a Spark application that could be replayed.
pub fn scaling(diagnosis: &Diagnosis) -> Option<String> {
    let useful =
        diagnosis.job.outcome.stages[0].useful_executors.filter(|_| !diagnosis.scaling.is_empty())?;
    Some(executors_needed(diagnosis.job.most_containers(), useful))
}

/// `useful` is the number beyond which more executors save under 5% of the time.
pub fn executors_needed(held: u32, useful: u32) -> String {
    let had = counted(held as usize, "executor");
    match useful.cmp(&held) {
        Ordering::Less => format!("It had {had}, but {useful} would be almost as fast."),
        Ordering::Equal => format!("It had {had}, and more would save under 5% of its time."),
        Ordering::Greater => format!("It had {had}. Up to {useful} would make it faster."),
    }
}
