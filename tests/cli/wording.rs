//! Output that people and scripts must read rightly.

use serde_json::json;

use crate::sandbox::Sandbox;

const JOBS: &str = "job_id,name,stage,submit_time,requested_memory_mb,peak_memory_mb
1,sort,map,2024-03-01T00:00:00Z,8192,900
1,sort,reduce,2024-03-01T00:00:00Z,4096,
2,sort,map,2024-03-02T00:00:00Z,8192,1000
2,sort,reduce,2024-03-02T00:00:00Z,4096,
";

#[test]
fn a_figure_for_each_stage_is_a_list_in_json() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", JOBS);
    let row = &sandbox.json("advise jobs.csv")["savings"][0];
    assert_eq!(
        [&row["stages"], &row["requested_mb"], &row["peak_mb"]],
        [&json!(["map", "reduce"]), &json!([8192, 4096]), &json!([1000, null])]
    );
    assert!(sandbox.run("advise jobs.csv --format csv").contains(",map reduce,1000 -,8192 4096,"));
    assert!(sandbox.run("advise jobs.csv").contains("8192 / 4096"));
}

#[test]
fn a_type_is_not_called_a_queue() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", JOBS);
    sandbox.run("train jobs.csv --out model");
    assert!(!sandbox.run("advise --model model --name sort").contains("queue"));
    assert!(sandbox.json("advise --model model --name sort").get("queue").is_none());
}

#[test]
fn a_note_for_many_files_is_printed_once_and_only_a_table_is_told_of_column() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/jobs.csv", JOBS);
    for file in 0..8 {
        sandbox.write(&format!("logs/notes-{file}.txt"), "Dear all,\nthe cluster is down, again.\n");
    }
    let (_, notes) = sandbox.exits(0, "jobs logs");
    assert_eq!(notes.matches("no log or table that yarnwise knows").count(), 1, "{notes}");
    assert!(notes.contains("notes-4.txt and 3 more") && !notes.contains("--column"), "{notes}");
    for (name, table) in
        [("a.csv", "Run;When;Peak\n1;2024-03-01;900\n"), ("a.jsonl", "{\"run\":1}\n{\"run\":2}\n")]
    {
        sandbox.write(name, table);
        assert!(sandbox.exits(1, &format!("jobs {name}")).1.contains("--column"), "{name}");
    }
}

#[test]
fn a_log_that_was_reformatted_is_named_as_such_and_not_as_a_table() {
    let sandbox = Sandbox::new();
    for (content, cause) in [
        (
            r#"[{"Event":"SparkListenerLogStart"},{"Event":"SparkListenerApplicationStart"}]"#,
            "a Spark event log",
        ),
        (
            "{\n  \"Event\": \"SparkListenerLogStart\"\n}\n{\n  \"Event\": \"SparkListenerJobEnd\"\n}\n",
            "a Spark event log",
        ),
        (r#"[{"Event":"SparkListenerJobStart","Job ID":0,"Submission Time":1}]"#, "a Spark event log"),
        (r#"[{"entity":"tez_application_1_0001","entitytype":"TEZ_APPLICATION"}]"#, "Tez history"),
    ] {
        sandbox.write("saved.json", content);
        let (_, error) = sandbox.exits(1, "jobs saved.json");
        assert!(error.contains(cause) && !error.contains("--column"), "{error}");
    }
}
