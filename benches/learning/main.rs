//! Measures how long training, evaluation and advice take, and how much accuracy sampling costs. `cargo
//! bench --bench learning -- 200000` sets the number of stages.

mod population;

use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use yarnwise_datasets::Sources;
use yarnwise_domain::{Job, Mean};
use yarnwise_features::{KnownJobs, Recent, Target};
use yarnwise_model::{JobTypes, ModelFile};
use yarnwise_scheduler::Learner;
use yarnwise_storage::replace_file;
use yarnwise_trainer::Examples;

fn main() -> Result<()> {
    let stages = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000_000_usize);
    let folder = tempfile::tempdir()?;
    let (table, model) = (folder.path().join("jobs.csv"), folder.path().join("model"));
    let mut seconds = Vec::new();
    for stages in [stages / 10, stages] {
        replace_file(&table, |out| population::write(out, stages))?;
        for arguments in
            [&[Path::new("train"), &table, "--out".as_ref(), &model][..], &[Path::new("evaluate"), &table]]
        {
            let (elapsed, peak_mb) = run(arguments)?;
            println!("{} on {stages} stages: {elapsed:.1} s, {peak_mb} MiB", arguments[0].display());
            seconds.push(elapsed);
        }
    }
    println!(
        "ten times the data: train {:.1} times as long, evaluate {:.1}",
        seconds[2] / seconds[0],
        seconds[3] / seconds[1]
    );
    let jobs = Sources::at(table).read(&mut drop);
    time_advice(&ModelFile::load(&model)?, &jobs[jobs.len() * 9 / 10..]);
    cost_of_sampling(&jobs)
}

/// Runs yarnwise, and returns its seconds and its peak MiB. The peak is 0 on a system without `/proc`.
fn run(arguments: &[&Path]) -> Result<(f64, u64)> {
    let start = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_yarnwise"))
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut peak_kb = 0;
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let highest = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kb = highest.unwrap_or(peak_kb);
        std::thread::sleep(Duration::from_millis(20));
    }
    ensure!(child.wait()?.success(), "yarnwise {arguments:?} failed");
    Ok((start.elapsed().as_secs_f64(), peak_kb / 1024))
}

fn time_advice(file: &ModelFile, jobs: &[Job]) {
    let mut learner = Learner::default();
    learner.adopt(file);
    let timed = jobs.iter().map(|job| {
        let start = Instant::now();
        black_box(learner.advise(black_box(&job.submission)));
        start.elapsed().as_secs_f64() * 1e6
    });
    let mut micros: Vec<f64> = timed.collect();
    micros.sort_by(f64::total_cmp);
    let mean = micros.iter().sum::<f64>() / micros.len() as f64;
    println!(
        "advice for a job of two stages: mean {mean:.1} µs, p99 {:.1} µs",
        micros[micros.len() * 99 / 100]
    );
}

/// Prints the regressors' error on the latest tenth of the jobs, when fitted on a sample of the rest and
/// when fitted on all of the rest.
fn cost_of_sampling(jobs: &[Job]) -> Result<()> {
    let (earlier, later) = jobs.split_at(jobs.len() * 9 / 10);
    for (name, rows) in [("sampled", Examples::STAGE_ROWS), ("unsampled", usize::MAX)] {
        let mut examples = Examples::new(1, rows, None);
        for moment in yarnwise_features::chronology(earlier) {
            examples.add(earlier, moment);
        }
        let model = examples.fit(&JobTypes::default())?;
        let known = KnownJobs::of(earlier);
        let mut recent = Recent::default();
        for job in earlier {
            recent.record(&known.identify(&job.submission), &job.outcome);
        }
        let mut errors = [Mean::default(); 3];
        for job in later {
            let normalised = known.identify(&job.submission);
            for (stage, result) in job.outcome.stages.iter().enumerate() {
                let features = normalised.stage_features(stage, &recent, &model.own_columns);
                for (slot, target) in Target::ALL.into_iter().enumerate() {
                    let predicted =
                        model.regressors[slot].as_ref().map(|trees| trees.predict(&features.vector(target)));
                    errors[slot].add(
                        predicted
                            .zip(target.observed(result))
                            .map(|(log, actual)| f64::from(log - actual.ln()).abs()),
                    );
                }
            }
            recent.record(&normalised, &job.outcome);
        }
        let [memory, cores, seconds] = errors.map(|error| error.value().unwrap_or(f64::NAN));
        println!(
            "{name} regressors' log error: memory {memory:.4}, vcores {cores:.4}, task time {seconds:.4}"
        );
    }
    Ok(())
}
