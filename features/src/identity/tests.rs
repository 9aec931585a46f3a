//! Names that are one job's, and names that only look so.

use std::collections::BTreeSet;

use yarnwise_domain::{Job, StageOutcome, Timestamp};

use super::*;

/// This is 02:00 on Monday 1 January 2024.
const START: Timestamp = Timestamp(1_704_074_400_000);

fn run(name: String, hour: u32, peak_mb: f64) -> Job {
    let mut job = Job::default();
    job.submission.name = name;
    job.submission.submit_time = START.plus_seconds(3600.0 * f64::from(hour));
    job.outcome.stages = vec![StageOutcome { peak_memory_mb: Some(peak_mb), ..StageOutcome::default() }];
    job
}

fn templates(jobs: &[Job]) -> Vec<String> {
    let identities = KnownJobs::of(jobs);
    let all = jobs.iter().map(|job| identities.identify(&job.submission).template);
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

fn random(number: u32, alphabet: &str, length: u32) -> String {
    let letter = |place: u32| {
        alphabet.as_bytes()[digest([number, place].map(u32::to_le_bytes)) as usize % alphabet.len()]
    };
    (0..length).map(|place| char::from(letter(place))).collect()
}

#[test]
fn ids_and_dates_in_any_form_are_learned_to_vary() {
    let dated = |pattern: &'static str| {
        move |day: u32| Zone::default().show(START.plus_seconds(93_600.0 * f64::from(day)), pattern)
    };
    let namings: [(&str, &dyn Fn(u32) -> String); 7] = [
        ("load-#", &|day| format!("load-{}", random(day, "bcdfghjklmnpqrstvwxz2456789", 5))),
        ("load-#", &|day| format!("load-{}", random(day, "abcdefghijklmnopqrstuvwxyz", 6))),
        ("#_load_all", &|day| format!("{}1x_load_all", random(day, "0123456789ghijk", 5))),
        ("订单_#年#月#日", &dated("订单_%Y年%-m月%-d日")),
        ("load # # # # # #", &dated("load %a %b %d %H:%M:%S CET %Y")),
        ("load_hr#", &dated("load_hr%H")),
        ("load_#", &dated("load_%A")),
    ];
    for (expected, name) in namings {
        let jobs: Vec<Job> = (0..70).map(|day| run(name(day), 26 * day, 1000.0)).collect();
        assert_eq!(templates(&jobs), [expected]);
    }
}

#[test]
fn tokens_that_come_again_or_number_different_work_tell_jobs_apart() {
    let daily = |count: u32, job: &dyn Fn(u32, u32) -> Job| -> usize {
        templates(&(0..3 * count).map(|at| job(at % count, 24 * (at / count))).collect::<Vec<_>>()).len()
    };
    assert_eq!(
        daily(30, &|tenant, hour| run(format!("bill_{}", random(tenant, "bcdfgh", 7)), hour, 1000.0)),
        30
    );
    assert_eq!(daily(20, &|query, hour| run(format!("query_{query}"), hour, 1000.0)), 20);
    assert_eq!(
        daily(8, &|step, hour| run(format!("etl_step{step}"), hour + step, 500.0 * f64::from(step + 1))),
        8
    );
    let tables = ["orders", "users", "clicks", "stock", "payments", "items", "stores", "refunds", "prices"];
    assert_eq!(templates(&tables.map(|table| run(format!("load_{table}"), 0, 1000.0))).len(), tables.len());
}

#[test]
fn a_workflows_tasks_are_different_jobs_under_one_name_and_the_first_keeps_its_history() {
    let launched = |(name, task): (&str, &str)| {
        let mut job = run(name.into(), 0, 1000.0);
        job.submission.workflow_task = task.into();
        job
    };
    let jobs = [
        ("launcher", "airflow:a.load"),
        ("launcher", "airflow:a.train"),
        ("launcher", ""),
        ("", "oozie:clean"),
    ];
    assert_eq!(
        templates(&jobs.map(launched)),
        ["launcher", "launcher (airflow:a.train)", "launcher (no task)", "oozie:clean"]
    );
    assert_eq!(templates(&[jobs[0], jobs[2]].map(launched)), ["launcher"]);
}

fn hashed(seed: u32, days: std::ops::Range<u32>, length: u32) -> Vec<Job> {
    days.map(|day| {
        run(format!("etl_{}", random(1000 * seed + day, "0123456789abcdef", length)), 24 * day, 1000.0)
    })
    .collect()
}

#[test]
fn short_hashes_stay_one_job_through_reruns_and_the_stubs_that_masking_leaves() {
    for (seed, length) in (0..12).flat_map(|seed| [(seed, 6), (seed, 7)]) {
        let mut jobs = hashed(seed, 0..200, length);
        for day in [3, 6] {
            jobs[day].submission.name = jobs[day - 1].submission.name.clone();
        }
        let known = KnownJobs::of(&jobs);
        let strangers = jobs.iter().filter(|job| known.identify(&job.submission).template != "etl_#").count();
        assert!(strangers <= 6, "{seed} and {length}: {:?}", templates(&jobs));
    }
}

#[test]
fn a_name_that_is_unlike_the_ids_or_keeps_coming_back_is_a_job_of_its_own() {
    for (name, runs) in [("etl_full2", 1), ("etl_v2fulls", 1), ("etl_e2e2cab", 3)] {
        let mut jobs = hashed(1, 0..40, 7);
        jobs.extend((0..runs).map(|week| run(name.into(), 24 * (40 + 7 * week), 12_000.0)));
        assert!(templates(&jobs).contains(&name.to_owned()), "{name}");
    }
}

#[test]
fn tables_of_one_length_and_numbered_tasks_are_jobs_of_their_own() {
    let tables = ["orders", "clicks", "events", "stocks", "prices", "brands", "stores", "people", "ledger"];
    let loads: Vec<Job> =
        (0..).zip(tables).map(|(day, table)| run(format!("load_{table}"), 24 * day, 1000.0)).collect();
    assert_eq!(templates(&loads).len(), tables.len());

    let mut tasks: Vec<Job> = (0..9).map(|hour| run("launcher job".into(), hour, 1000.0)).collect();
    for (number, job) in tasks.iter_mut().enumerate() {
        job.submission.workflow_task = format!("airflow:sales.load__{}", number % 3);
    }
    assert_eq!(templates(&tasks).len(), 3);
}
