use crate::sandbox::Sandbox;

#[test]
fn a_trained_model_advises_a_job_by_its_name() {
    let sandbox = Sandbox::with_history(150);
    assert!(sandbox.json("train history --out model")["accuracy"][0]["yarnwise"].as_f64().unwrap() > 0.9);

    let advice = sandbox
        .json("advise --model model --user etl --name sort_0001 --stage map --requested-memory-mb 2048");

    assert_eq!(advice["job_type"], "short-shuffle-heavy");
    assert!((600..1500).contains(&advice["stages"][0]["memory_mb"].as_u64().unwrap()), "{advice}");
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
    sandbox.write("newer", model.replacen("\"version\":1", "\"version\":99", 1));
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
