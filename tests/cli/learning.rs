use yarnwise_trainer::{TrainOptions, train};

use crate::sandbox::Sandbox;

#[test]
fn a_trained_model_advises_a_job_by_its_name() {
    let sandbox = Sandbox::with_history(150);
    assert!(sandbox.json("train history --out model")["accuracy"][0]["yarnwise"].as_f64().unwrap() > 0.9);

    let advice = sandbox
        .json("advise --model model --user etl --name sort_0001 --stage map --requested-memory-mb 2048");

    assert_eq!(advice["job_type"], "short-shuffle-heavy");
    assert!((600..1500).contains(&advice["stages"][0]["target_mb"].as_u64().unwrap()), "{advice}");
}

#[test]
fn evaluate_writes_a_prediction_for_every_stage() {
    let sandbox = Sandbox::with_history(60);
    let sizing = &sandbox.json("evaluate history --predictions out.csv")["sizing"];
    let waste = |method: &str| {
        sizing.as_array().unwrap().iter().find(|row| row["method"] == method).unwrap()["waste_gb_hours"]
            .as_f64()
    };
    assert!(waste("yarnwise") < waste("requested"));
    assert!(sandbox.read("out.csv").starts_with("job_id,stage,job_type,attempts_mb,vcores,task_seconds"));
    assert_eq!(sandbox.read("out.csv").lines().count(), 121);
}

#[test]
fn a_missing_damaged_or_newer_model_gets_one_line() {
    let sandbox = Sandbox::with_history(3);
    sandbox.run("train history --out model");
    let model = sandbox.read("model");
    sandbox.write("cut", &model[..model.len() / 2]);
    sandbox.write("newer", model.replacen("\"version\":2", "\"version\":99", 1));
    for (file, cause) in [
        ("absent", "os error"),
        ("cut", "damaged"),
        ("newer", "version 99"),
        ("history/_manifest", "not a yarnwise-model"),
    ] {
        for command in [
            "advise --name x",
            "whatif history",
            "evaluate history",
            "serve --state state --listen 127.0.0.1:0",
        ] {
            let (_, stderr) = sandbox.exits(1, &format!("{command} --model {file}"));
            assert!(
                stderr.lines().count() == 1 && stderr.contains(file) && stderr.contains(cause),
                "{stderr}"
            );
        }
    }
}

/// Daily runs, each a row of name, stage and peak.
fn daily(days: std::ops::Range<u32>, rows: &[(&str, &str, u32)]) -> String {
    let lines = days.flat_map(|day| {
        rows.iter().map(move |(name, stage, peak)| {
            format!(
                "{day}-{},{name},{stage},{}-01-01T00:00:00Z,10,360,4096,{}\n",
                name.len(),
                2000 + day,
                peak + day % 7
            )
        })
    });
    format!(
        "job_id,name,stage,submit_time,tasks,task_seconds,requested_memory_mb,peak_memory_mb\n{}",
        lines.collect::<String>()
    )
}

#[test]
fn jobs_are_ranked_by_savings_and_a_hive_querys_settings_cover_all_its_stages() {
    let sandbox = Sandbox::new();
    let rows = [("=report(Stage-1)", "map", 500), ("=report(Stage-12)", "map", 1900), ("tight", "map", 3900)];
    sandbox.write("jobs.csv", daily(0..30, &rows));

    let savings =
        sandbox.json("advise jobs.csv --framework hive --memory-step 128 --max-cut 100")["savings"].clone();

    assert_eq!((&savings[0]["name"], &savings[1]["name"]), (&"=report".into(), &"tight".into()));
    assert_eq!(savings[0]["saved_gb_hours"], 112.5);
    assert!(
        savings[0]["settings"]
            .as_str()
            .unwrap()
            .starts_with("SET mapreduce.map.memory.mb=2176; SET mapreduce.map.java.opts=-Xmx1897m;")
    );
    assert!(sandbox.run("advise jobs.csv --format csv").contains(",'=report,"));
}

#[test]
fn a_worse_model_is_refused_with_the_figures_unless_forced() {
    let sandbox = Sandbox::new();
    for (name, days, peak) in
        [("old", 0..50, 1000), ("good", 50..150, 1000), ("bad", 50..150, 300), ("latest", 150..175, 1000)]
    {
        sandbox.write(name, daily(days, &[("nightly", "main", peak)]));
    }
    sandbox.run("train old --out model");
    let old = sandbox.read("model");

    let (figures, error) = sandbox.exits(1, "train bad latest --out model --against model");
    assert!(
        figures.contains("first attempts killed") && error.contains("the new model is worse"),
        "{figures}{error}"
    );
    assert!(
        sandbox
            .exits(3, "train old --out model --against model")
            .1
            .contains("only 0 successful jobs are later")
    );
    assert_eq!(sandbox.read("model"), old);

    assert_eq!(sandbox.json("train good latest --out better --against model")["written"], true);
    sandbox.run("train bad latest --out model --against model --force");
    assert_eq!(sandbox.json("inspect model")["jobs"], 125);
}

#[test]
fn a_short_history_is_told_what_it_could_not_teach() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", daily(0..5, &[("nightly", "main", 1000)]));
    let (_, warnings) = sandbox.exits(0, "train jobs.csv --out model");
    for gap in
        ["job types", "memory of new jobs, from 5 of the 20", "vcores, which no successful job records"]
    {
        assert!(warnings.contains(gap) && sandbox.run("inspect model").contains(gap), "{warnings}");
    }
}

#[test]
fn pasted_settings_hold_a_rare_peak_and_are_withheld_above_the_cap() {
    let sandbox = Sandbox::new();
    sandbox.write("usual.csv", daily(1..45, &[("monthly", "map", 1000)]));
    sandbox.write("rare.csv", daily(0..1, &[("monthly", "map", 3000)]));
    let row = |flags| {
        sandbox.json(&format!("advise usual.csv rare.csv --framework mapreduce {flags}"))["savings"][0]
            .clone()
    };
    assert!(row("")["advised_mb"][0].as_u64().unwrap() >= 3150);
    assert_eq!(
        (&row("--max-memory 2048")["advised_mb"], &row("--max-memory 2048")["settings"]),
        (&row("")["advised_mb"], &().into())
    );
}

#[test]
fn a_broken_export_is_refused_wherever_in_the_history_it_lies() {
    let sandbox = Sandbox::new();
    for (name, days, peak) in [("old", 0..50, 1000), ("good", 50..150, 1000), ("gibibytes", 150..175, 1)] {
        sandbox.write(name, daily(days, &[("nightly", "main", peak)]));
    }
    sandbox
        .write("no-peaks", daily(50..175, &[("nightly", "main", 1000)]).replace("peak_memory_mb", "other"));
    sandbox.run("train old --out model");
    for (logs, cause) in [("good gibibytes", "off by over five times"), ("no-peaks", "no longer learned")] {
        assert!(sandbox.exits(1, &format!("train {logs} --out new --against model")).1.contains(cause));
    }
}

#[test]
fn with_names_hidden_the_samples_later_mapreduce_jobs_get_the_right_type() {
    let mut recorded = yarnwise_datasets::sample::jobs().unwrap();
    // The other frameworks were recorded last, so no training on earlier jobs could have seen their kind.
    recorded.retain(|job| job.submission.framework == yarnwise_domain::Framework::MapReduce);
    let kills = recorded.iter().filter(|job| job.outcome.stages[0].killed_at_mb.is_some()).count();
    assert!(recorded.len() >= 100 && kills >= 3, "{} jobs, {kills} killed", recorded.len());
    recorded.iter_mut().for_each(|job| job.submission.name.clear());
    let accuracy = train(&recorded, TrainOptions::with_seed(1)).unwrap().summary.accuracy;
    assert!(accuracy.classifier >= Some(0.9) && accuracy.commonest_type < Some(0.7), "{accuracy:?}");
}

#[test]
fn the_gate_lets_a_first_model_through_but_not_one_whose_rival_is_misnamed() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", daily(0..50, &[("nightly", "main", 1000)]));
    assert_eq!(sandbox.json("train jobs.csv --out model --against model")["verdict"], "first");
    assert!(
        sandbox.exits(3, "train jobs.csv --out model --against model --format json").0.contains("unjudged")
    );
    assert!(sandbox.exits(1, "train jobs.csv --out model --against modle").1.contains("modle"));
}
