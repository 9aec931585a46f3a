//! `advise`, by each of its paths, and what must not leak or be overwritten on the way.

use serde_json::{Value, json};
use yarnwise_domain::Timestamp;

use crate::sandbox::Sandbox;

const DAY: i64 = 86_400_000;

/// Daily runs of Spark jobs: one with a peak at the start of the month, one that is killed once, and one that is full.
fn spark_history() -> String {
    let header = "job_id,name,user,framework,stage,submit_time,tasks,task_seconds,requested_memory_mb,heap_mb,\
        peak_memory_mb,peak_heap_mb,peak_overhead_mb,killed_at_mb,killed_for\n";
    let rows = (0..30).flat_map(|day| {
        let monthly_mb = if day == 0 { 6000 } else { 2000 + day };
        let kill = if day == 20 { "18022,container" } else { "," };
        [("ledger", monthly_mb, ","), ("scores", 3000, kill), ("cache", 15_900, ",")].map(|(name, heap_mb, kill)| {
            let (time, peak_mb) = (Timestamp(day * DAY), heap_mb + 1400);
            format!("{name}-{day},{name},etl,spark,executor,{time},2,600,18022,16384,{peak_mb},{heap_mb},1400,{kill}\n")
        })
    });
    header.to_owned() + &rows.collect::<String>()
}

fn row<'a>(ranking: &'a Value, name: &str) -> &'a Value {
    ranking["savings"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn the_same_history_gives_the_same_advice_on_every_path() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", spark_history());
    sandbox.run("train jobs.csv --out model");
    let server = sandbox.serve("--state state");
    sandbox.run(&format!("observe jobs.csv --server {}", server.url));
    let ranking = sandbox.json("advise jobs.csv");
    assert_eq!(sandbox.json("advise jobs.csv --model model"), ranking);
    assert_eq!(sandbox.json(&format!("advise jobs.csv --server {}", server.url)), ranking);
    let quotas = sandbox.json(&format!("quotas --server {}", server.url));

    for (name, next_mb, target_mb) in
        [("ledger", 14336, 9216), ("scores", 23552, 23552), ("cache", 18022, 18022)]
    {
        let ranked = row(&ranking, name);
        assert_eq!([&ranked["advised_mb"], &ranked["target_mb"]], [&json!([next_mb]), &json!([target_mb])]);
        for source in ["--model model".to_owned(), format!("--server {}", server.url)] {
            let advice = sandbox.json(&format!("advise {source} --name {name} --at 2030-01-01"));
            let stage = &advice["stages"][0];
            assert_eq!([&stage["memory_mb"], &stage["target_mb"]], [next_mb, target_mb], "{name} {source}");
            assert_eq!(advice["settings"], ranked["settings"].as_str().unwrap_or_default());
        }
        let quota = quotas["quotas"].as_array().unwrap().iter().find(|quota| quota["name"] == name).unwrap();
        assert_eq!(quota["memory_mb"], next_mb);
    }

    // A replay follows its own advice, and so arrives at the target.
    sandbox.run("evaluate jobs.csv --predictions predictions.csv");
    assert!(
        sandbox
            .read("predictions.csv")
            .lines()
            .any(|line| line.starts_with("ledger-29,") && line.contains(",9216,"))
    );
    sandbox.run("whatif jobs.csv --policy learned --schedule schedule.csv");
    assert!(
        sandbox
            .read("schedule.csv")
            .lines()
            .any(|line| line.contains(",ledger-29,") && line.contains(",9216,"))
    );
}

#[test]
fn a_ranked_job_shows_its_evidence_and_its_step_or_why_it_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", spark_history());
    let ranking = sandbox.json("advise jobs.csv");
    let killed = row(&ranking, "scores");
    assert!(killed["runs"] == 30 && killed["kills"] == 1 && killed["peak_mb"] == json!([4400]), "{killed}");
    assert!(killed["last_job_id"] == "scores-29" && killed["last_run"] == Timestamp(29 * DAY).to_string());
    assert_eq!(killed["settings"], "--executor-memory 16384m --conf spark.executor.memoryOverhead=7168m");
    let full = row(&ranking, "cache");
    assert!(full["settings"].is_null() && full["saved_gb_hours"] == 0.0, "{full}");

    let table = sandbox.run("advise jobs.csv");
    for words in
        ["Stays as it is: its peaks leave no room", "1 needs more memory", "1024 MiB, YARN's default step"]
    {
        assert!(table.contains(words), "{table}");
    }
    let step = "<name>yarn.scheduler.minimum-allocation-mb</name><value>512</value>";
    sandbox.write("yarn-site.xml", format!("<configuration><property>{step}</property></configuration>"));
    let table = sandbox.run("advise jobs.csv --cluster yarn-site.xml");
    assert!(table.contains("512 MiB, the cluster's step") && table.contains("Overhead=6656m"), "{table}");
    assert!(sandbox.exits(1, "advise jobs.csv --cluster jobs.csv").1.contains("cannot read jobs.csv"));
}

#[test]
fn requests_that_take_turns_under_one_name_are_ranked_apart_and_one_that_was_given_up_is_not() {
    let sandbox = Sandbox::new();
    let ranked = |requests: [u32; 6]| {
        let row = |(day, mb): (i64, u32)| {
            format!("{day},run,mapreduce,map,{},3600,{mb},{}\n", Timestamp(day * DAY), mb - 100)
        };
        let header =
            "job_id,name,framework,stage,submit_time,task_seconds,requested_memory_mb,peak_memory_mb\n";
        sandbox.write("jobs.csv", header.to_owned() + &(0..).zip(requests).map(row).collect::<String>());
        let rows = sandbox.json("advise jobs.csv")["savings"].as_array().unwrap().clone();
        let outline =
            |row: &Value| format!("{} {} {}", row["advised_mb"], row["held_gb_hours"], row["saved_gb_hours"]);
        rows.iter().map(outline).collect::<Vec<_>>()
    };
    assert_eq!(ranked([32768, 2048, 32768, 2048, 32768, 2048]), ["[2048] 6.0 0.0", "[32768] 96.0 0.0"]);
    assert_eq!(ranked([32768, 32768, 32768, 2048, 2048, 2048]), ["[2048] 102.0 0.0"]);
}

#[test]
fn while_a_cut_in_executors_is_in_use_a_request_for_more_than_ever_stands() {
    let sandbox = Sandbox::new();
    let header =
        "job_id,name,framework,stage,submit_time,tasks,task_seconds,requested_memory_mb,useful_executors\n";
    let row =
        |(day, tasks)| format!("{day},load,spark,executor,{},{tasks},600,4505,5\n", Timestamp(day * DAY));
    sandbox.write("jobs.csv", header.to_owned() + &(0..).zip([20, 20, 5, 5]).map(row).collect::<String>());
    sandbox.run("train jobs.csv --out model");
    let advised = |tasks| {
        sandbox.json(&format!("advise --model model --name load --tasks {tasks}"))["stages"][0]["executors"]
            .clone()
    };
    assert_eq!([20, 100].map(advised), [json!(5), Value::Null]);
}

#[test]
fn an_unknown_name_is_said_to_be_so_with_the_names_near_it() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", spark_history());
    sandbox.run("train jobs.csv --out model");
    assert_eq!(sandbox.exits(0, "advise --model model --name ledger").1, "");
    for flags in ["--name leger", "--name ledger --user elt"] {
        let (_, warning) = sandbox.exits(0, &format!("advise --model model {flags}"));
        assert!(
            warning.contains("no job") && warning.contains(r#"Did you mean "ledger" with --user "etl"?"#),
            "{warning}"
        );
    }
    let advice = sandbox.json("advise --model model --name leger");
    assert!(advice["runs"] == 0 && advice["similar_jobs"][0]["name"] == "ledger", "{advice}");
}

#[test]
fn no_literal_or_password_reaches_a_model_a_state_a_ranking_or_a_report() {
    let sandbox = Sandbox::new();
    let names =
        ["/* users' */ select 'SECRET'", "select a where b='SECRET...5(Stage-1)", "import --password SECRET"];
    let rows = (0..30)
        .map(|run| format!("{run},{},x = 'SECRET,{},60,4096,500\n", names[run % 3], Timestamp(run as i64)));
    let header = "job_id,name,query,submit_time,task_seconds,requested_memory_mb,peak_memory_mb\n";
    sandbox.write("jobs.csv", header.to_owned() + &rows.collect::<String>());
    sandbox.run("train jobs.csv --out model");
    sandbox.run("whatif jobs.csv --report whatif.html");
    sandbox.run("evaluate jobs.csv --report evaluate.html");
    let server = sandbox.serve("--state state");
    sandbox.run(&format!("observe jobs.csv --server {}", server.url));
    for file in ["model", "whatif.html", "evaluate.html", "state/state"] {
        assert!(!sandbox.read(file).contains("SECRET"), "{file}");
    }
    let ranking = sandbox.run("advise jobs.csv --format json");
    assert!(ranking.contains("import --password #") && !ranking.contains("SECRET"), "{ranking}");
    assert_eq!(sandbox.json("jobs jobs.csv")["jobs"][0]["query"], "x = #");
}

#[test]
fn no_output_replaces_an_input_but_one_may_replace_an_earlier_output() {
    let sandbox = Sandbox::with_history(30);
    sandbox.write("logs/deep/jobs.csv", spark_history());
    sandbox.write("logs/job_1_0001_conf.xml", "<configuration/>");
    sandbox.write("elsewhere.csv", spark_history());
    std::os::unix::fs::symlink(sandbox.path("elsewhere.csv"), sandbox.path("logs/linked.csv")).unwrap();
    let inputs = [
        "logs/deep/jobs.csv",
        "logs/job_1_0001_conf.xml",
        "elsewhere.csv",
        "history/_manifest",
        "history/tasks/part-00001.parquet",
    ];
    for input in inputs {
        let before = std::fs::read(sandbox.path(input)).unwrap();
        for command in [
            "train --out",
            "evaluate --predictions",
            "evaluate --report",
            "whatif --schedule",
            "whatif --report",
        ] {
            assert!(sandbox.exits(1, &format!("{command} {input} logs history")).1.contains(input));
        }
        assert_eq!(std::fs::read(sandbox.path(input)).unwrap(), before);
    }
    sandbox.exits(1, "evaluate logs --predictions out --report logs/../out");
    for _ in 0..2 {
        sandbox.run("train logs --out logs/model");
        sandbox.run("evaluate logs --predictions logs/predictions.csv");
        sandbox.run("whatif logs --policy fifo --schedule logs/schedule.csv --report logs/report.html");
    }
}

#[test]
fn a_kill_counts_on_every_path_though_its_log_has_no_end() {
    let sandbox = Sandbox::new();
    let row = |day, end| format!("{day},load,spark,executor,{},4505,4096,2000,{end}\n", Timestamp(day * DAY));
    let header = "job_id,name,framework,stage,submit_time,requested_memory_mb,heap_mb,peak_memory_mb,status,killed_at_mb\n";
    sandbox.write("jobs.csv", [header, &row(0, ","), &row(1, ","), &row(2, "incomplete,4505")].concat());
    sandbox.run("train jobs.csv --out model");
    let server = sandbox.serve("--state state");
    assert_eq!(sandbox.json(&format!("observe jobs.csv --server {}", server.url))["learned"], 3);
    let ranked = sandbox.json("advise jobs.csv")["savings"][0].clone();
    assert!(ranked["kills"] == 1 && ranked["advised_mb"] == json!([8192]), "{ranked}");
    for source in ["--model model".to_owned(), format!("--server {}", server.url)] {
        assert_eq!(sandbox.json(&format!("advise {source} --name load"))["stages"][0]["memory_mb"], 8192);
    }
}
