//! A list for each team: choosing, grouping and ranking jobs, and the page for their owners.

use serde_json::{Value, json};
use yarnwise_domain::Timestamp;

use crate::sandbox::Sandbox;

/// `wide` wastes the most memory, `idle` the most vcores, `shaky` fails, and `tight` asks for too little.
fn with_history() -> Sandbox {
    let header = "job_id,name,user,queue,submit_time,task_seconds,cpu_seconds,requested_memory_mb,requested_vcores,\
        peak_memory_mb,status\n";
    let rows = (0..30).flat_map(|day| {
        let status = if day % 10 == 3 { "failed" } else { "succeeded" };
        [
            ("wide", "etl,root.prod.etl", "32768,1,2000,succeeded".to_owned()),
            ("idle", "etl,etl", "4096,16,2000,succeeded".to_owned()),
            ("shaky <b>", "ml,root.prod.ml", format!("8192,1,2000,{status}")),
            ("tight", "bi,root.production", "1024,1,2000,succeeded".to_owned()),
        ]
        .map(|(name, owner, rest)| {
            format!("{name}-{day},{name},{owner},{},3600,3000,{rest}\n", Timestamp(day * 86_400_000))
        })
    });
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", header.to_owned() + &rows.collect::<String>());
    sandbox
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn jobs_are_chosen_by_user_and_by_a_queue_with_those_under_it() {
    let sandbox = with_history();
    let names = |flags| column(&sandbox.json(&format!("advise jobs.csv {flags}"))["savings"], "name");
    assert_eq!(names("--user ml --user bi"), json!(["shaky <b>", "tight"]));
    assert_eq!(names("--queue prod"), json!(["wide", "shaky <b>", "idle"]));
    assert_eq!(names("--queue etl"), json!(["wide", "idle"]));
    assert_eq!(names("--queue root.prod.etl"), json!(["wide", "idle"]));
    assert_eq!(names("--queue prod --user ml"), json!(["shaky <b>"]));
    for command in ["advise", "diagnose"] {
        let (_, error) = sandbox.exits(1, &format!("{command} jobs.csv --user elt"));
        assert!(error.contains(r#"the users "bi", "etl", "ml""#), "{error}");
    }
    assert_eq!(
        column(&sandbox.json("diagnose jobs.csv --queue ml --top 2")["jobs"], "user"),
        json!(["ml", "ml"])
    );
}

#[test]
fn each_ranking_puts_its_own_job_first() {
    let sandbox = with_history();
    let first = |flags| sandbox.json(&format!("advise jobs.csv --rank-by {flags}"))["savings"][0].clone();
    for (flags, name) in [
        ("memory", "wide"),
        ("vcores", "idle"),
        ("failures", "shaky <b>"),
        ("money --memory-price 0.0005", "wide"),
        ("money --memory-price 0.005 --vcore-price 0.04", "idle"),
    ] {
        assert_eq!(first(flags)["name"], name, "{flags}");
    }
    let priced = first("money --vcore-price 0.5");
    assert_eq!((&priced["saved_vcore_hours"], &priced["saved_money"]), (&json!(450.0), &json!(225.0)));
    assert!(sandbox.exits(2, "advise jobs.csv --rank-by money").1.contains("--memory-price"));
    assert_eq!(sandbox.json("diagnose jobs.csv --rank-by failures")["jobs"][0]["job_id"], "shaky <b>-23");
}

#[test]
fn a_group_adds_up_its_jobs_and_a_shortage_cancels_no_saving() {
    let sandbox = with_history();
    let by_queue = sandbox.json("advise jobs.csv --by queue");
    let groups = &by_queue["groups"];
    assert_eq!(column(groups, "queue"), json!(["prod.etl", "prod.ml", "production"]));
    assert_eq!((column(groups, "runs"), column(groups, "failures")), (json!([60, 30, 30]), json!([0, 3, 0])));
    let saved = |row: usize| by_queue["savings"][row]["saved_gb_hours"].as_f64().unwrap();
    assert_eq!(
        (&groups[0]["saved_gb_hours"], &groups[2]["saved_gb_hours"]),
        (&json!(saved(0) + saved(1)), &json!(0.0))
    );
    assert!(saved(3) < 0.0);
    assert_eq!(
        column(&sandbox.json("advise jobs.csv --by user --top 1")["savings"], "name"),
        json!(["wide", "shaky <b>", "tight"])
    );
    assert!(
        sandbox.run("diagnose jobs.csv --by user --rank-by failures --format csv").contains("\nml,30,3,0,")
    );

    let text = sandbox.run("advise jobs.csv --user bi");
    assert!(
        text.contains("needs more") && text.contains("1 recurring job held") && !text.contains(" -3"),
        "{text}"
    );
}

#[test]
fn the_report_has_each_chosen_job_with_its_runs_and_keeps_names_as_text() {
    let sandbox = with_history();
    sandbox.run("advise jobs.csv --queue prod --by user --report team.html");
    let page = sandbox.read("team.html");
    assert!(page.contains("shaky &lt;b&gt;") && !page.contains("shaky <b>") && !page.contains("tight"));
    assert_eq!((page.matches("id=\"job-").count(), page.matches("<title>Peak: ").count()), (3, 90));
    assert!(sandbox.exits(1, "advise jobs.csv --report jobs.csv").1.contains("jobs.csv"));
}

#[test]
fn the_report_puts_a_jobs_findings_beside_its_settings() {
    let sandbox = Sandbox::new();
    sandbox.run("demo --save-history history");
    let ranking = sandbox.json("advise history/spark --report spark.html");
    let page = sandbox.read("spark.html");
    assert!(page.contains(ranking["savings"][0]["settings"].as_str().unwrap()));
    assert!(page.contains("<b>Skew.</b>"));
}
