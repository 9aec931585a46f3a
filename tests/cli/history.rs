use crate::sandbox::Sandbox;

const TABLE: &str = "job_id,name,submit_time\na,\"=HYPERLINK(\"\"x\"\")\u{1b}[2J\",2024-03-01T00:00:00Z\n";

#[test]
fn what_jobs_prints_reads_back_the_same() {
    let sandbox = Sandbox::with_history(5);
    sandbox.write("odd.csv", TABLE);
    let csv = sandbox.run("jobs history odd.csv --format csv");
    for format in ["csv", "json"] {
        sandbox.write("printed", sandbox.run(&format!("jobs history odd.csv history --format {format}")));
        assert_eq!(sandbox.exits(0, "jobs printed --format csv"), (csv.clone(), String::new()));
    }
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_a_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.csv", TABLE);
    assert!(sandbox.run("jobs odd.csv --format csv").contains("\"'=HYPERLINK"));
    assert!(!sandbox.run("jobs odd.csv").contains('\u{1b}'));
}

#[test]
fn an_unreadable_log_is_named_and_the_others_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/good.csv", TABLE);
    sandbox.write("logs/bad.jhist", "Avro-Binary\nnot a schema\n");
    let (stdout, stderr) = sandbox.exits(0, "jobs logs absent --format csv");
    assert_eq!(stdout.lines().count(), 2);
    assert!(stderr.contains("bad.jhist: line 2: the Avro schema is not valid"), "{stderr}");
    assert!(stderr.contains("cannot read absent: "), "{stderr}");
}

#[test]
fn nothing_usable_exits_1_and_wrong_usage_2() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.exits(1, "train empty --out model");
    sandbox.exits(1, "ingest empty --out dataset");
    assert!(!sandbox.path("model").exists() && !sandbox.path("dataset").exists());
    sandbox.exits(2, "evaluate empty --risk 5");
    sandbox.exits(2, "whatif empty --policy fare");
}

#[test]
fn an_output_never_overwrites_its_input() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", TABLE);
    for flags in ["train --out", "evaluate --predictions", "whatif --schedule"] {
        assert!(sandbox.exits(1, &format!("{flags} ./jobs.csv jobs.csv")).1.contains("would be overwritten"));
    }
    assert_eq!(sandbox.read("jobs.csv"), TABLE);
}

#[test]
fn a_job_whose_stages_lie_in_two_files_is_whole() {
    let sandbox = Sandbox::new();
    let header = "job_id,stage,submit_time,task_seconds\n";
    let (map, reduce) = ("a,map,2024-03-01T00:00:00Z,10\n", "a,reduce,2024-03-01T00:00:00Z,5\n");
    sandbox.write("parts/1.csv", format!("{header}{map}"));
    sandbox.write("parts/2.csv", format!("{header}{reduce}"));
    sandbox.write("whole.csv", format!("{header}{map}{reduce}"));
    assert_eq!(sandbox.json("jobs parts"), sandbox.json("jobs whole.csv"));
}
