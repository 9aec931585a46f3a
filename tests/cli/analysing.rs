//! An analyst's questions, on work whose answers can be worked out by hand.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use yarnwise_domain::Timestamp;

use crate::sandbox::Sandbox;

/// Every 100 s, a job of 8 tasks of 60 s. Each asks for half a node, and uses a tenth of that.
fn workplace(logged_seconds: i64) -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |run: i64| {
        let (at, who) = (Timestamp(100_000 * run), ["etl,nightly", "<b>ad</b>,adhoc"][run as usize % 2]);
        format!("run-{run},<script>x</script>,{who},{at},{at},{},8,60,4096,400\n", at + 1000 * logged_seconds)
    };
    let header = "job_id,name,user,queue,submit_time,start_time,finish_time,tasks,task_seconds,requested_memory_mb,peak_memory_mb\n";
    sandbox.write("jobs.csv", header.to_owned() + &(0..60).map(row).collect::<String>());
    sandbox.write("nodes.toml", "[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 8192\nracks = 4");
    sandbox
}

fn ask(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("whatif jobs.csv --cluster nodes.toml --policy capacity,learned {flags}"))
}

fn mean(row: &Value) -> f64 {
    row["mean_completion_s"].as_f64().unwrap()
}

#[test]
fn the_words_come_above_the_table_and_the_verdict_says_if_the_replay_is_far_from_the_logs() {
    let near = workplace(62).run("whatif jobs.csv --cluster nodes.toml");
    assert!(
        near.starts_with("Yes: yarnwise is a gain over Capacity Scheduler")
            && near.find("within 20%").unwrap() < near.find("Policy").unwrap(),
        "{near}"
    );
    let far = ask(&workplace(90), "");
    assert!(
        far["summary"][0].as_str().unwrap().contains("only a guide")
            && far["summary"][1].as_str().unwrap().starts_with("The replay is over 20% away")
            && far["realism"]["logged_mean_s"] == 90.0
    );
}

#[test]
fn without_a_file_the_cluster_holds_what_the_logs_did() {
    let (answer, said) = workplace(60).exits(0, "whatif jobs.csv");
    assert!(
        said.contains("assumes 1 node of 32768 MiB and 8 vcores") && answer.contains("are a guess"),
        "{said}"
    );
}

#[test]
fn losing_a_rack_makes_a_second_wave_and_more_nodes_undo_that() {
    let sandbox = workplace(60);
    let lost = ask(&sandbox, "--lose-racks 1");
    assert!(mean(&lost["before"][0]) < 62.0 && mean(&lost["policies"][0]) > 115.0, "{lost}");
    assert!(mean(&ask(&sandbox, "--lose-racks 1 --add-nodes 1")["policies"][0]) < 62.0);
    assert!(mean(&ask(&sandbox, "--min-allocation 8192")["policies"][1]) > 115.0);
    assert_eq!(ask(&sandbox, "--load 1.5")["policies"][0]["finished_jobs"], 90);
}

#[test]
fn an_inferred_cluster_has_the_racks_that_the_logs_name() {
    let sandbox = Sandbox::new();
    let task =
        |host| json!({"container.host": host, "container.type": "reduce", "container.duration.ms": 60_000});
    let tasks = ["/east/h1", "/west/h2", "/west/h3", "/west/h4", "h5"].map(task);
    sandbox.write("trace.json", json!({"job.start.ms": 0, "job.tasks": tasks}).to_string());
    sandbox.run("ingest trace.json --out dataset");
    let (_, said) = sandbox.exits(0, "whatif dataset --policy fifo --lose-racks 1 --schedule schedule.csv");
    assert!(said.contains("5 nodes") && said.contains("in 2 racks"), "{said}");
    let schedule = sandbox.read("schedule.csv");
    let nodes: BTreeSet<_> = schedule.lines().skip(1).map(|row| row.split(',').nth(4)).collect();
    assert_eq!(nodes.len(), 2, "east keeps its own host, and the one without a rack");
}

#[test]
fn a_proposed_limit_slows_its_own_queue_most_and_whoever_is_moved_there() {
    let sandbox = workplace(60);
    sandbox.write("fair.xml", "<allocations><queue name='a'><queue name='adhoc'><maxResources>75%</maxResources></queue></queue></allocations>");
    let answer = ask(&sandbox, "--proposed fair.xml --by user");
    let changed: Vec<_> = answer["groups"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["case"] == "after" && row["policy"] == "capacity")
        .collect();
    assert!(mean(changed[0]) > 115.0 && mean(changed[1]) < mean(changed[0]), "{changed:?}");
    assert!(
        answer["verdict"]["yes"] == false && answer["summary"].to_string().contains("Worse off: every queue"),
        "{}",
        answer["summary"]
    );
    let moved = ask(&sandbox, "--proposed fair.xml --move user:etl=adhoc");
    assert!(mean(&moved["policies"][0]) > mean(&answer["policies"][0]));
    let said = moved["summary"].to_string().replace('\\', "");
    assert!(said.contains("those moved from queue \"nightly\" to \"a.adhoc\" (30 jobs"), "{said}");
    sandbox.exits(1, "whatif jobs.csv --move user:nobody=adhoc");
    assert!(
        sandbox.exits(1, "whatif jobs.csv --proposed fair.xml --move user:etl=adhco").1.contains("`adhoc`")
    );
}

#[test]
fn the_smallest_cluster_is_found_from_above_and_below_and_saves_its_nodes_price() {
    let sandbox = workplace(60);
    for start in ["--add-nodes -3", "--add-nodes 9"] {
        assert_eq!(ask(&sandbox, &format!("{start} --size-for p95=70s"))["smallest"][0]["nodes"], 4);
    }
    assert_eq!(ask(&sandbox, "--size-for p95=50s")["smallest"][0]["nodes"], Value::Null);
    let money = &ask(&sandbox, "--price 2")["money"];
    let [theirs, ours, hours, saved] =
        ["baseline_nodes", "learned_nodes", "hours", "saved"].map(|key| money[key].as_f64().unwrap());
    assert!(theirs == 4.0 && ours < 4.0 && (saved - 2.0 * (4.0 - ours) * hours).abs() < 1e-9, "{money}");
}

#[test]
fn a_sweep_is_a_grid_with_intervals_and_agrees_with_single_runs() {
    let sandbox = workplace(60);
    let sweep = &ask(&sandbox, "--sweep load=1,2 --sweep nodes=4,6 --seeds 2")["sweep"];
    assert!(sweep.as_array().unwrap().len() == 8 && sweep[0]["finished_jobs"].is_u64());
    let single = |seed| mean(&ask(&sandbox, &format!("--load 2 --add-nodes 2 --seed {seed}"))["policies"][0]);
    assert!(
        (mean(&sweep[6]) - (single(1) + single(2)) / 2.0).abs() < 1e-9
            && sweep[6]["mean_completion_margin_s"].as_f64() > Some(0.0)
    );
}

#[test]
fn a_model_that_has_seen_the_jobs_is_warned_of() {
    let sandbox = workplace(60);
    sandbox.run("train jobs.csv --out model");
    assert!(ask(&sandbox, "--model model")["summary"].to_string().contains("trained on the days of 60 jobs"));
}

#[test]
fn a_report_has_its_charts_needs_nothing_else_and_keeps_text_as_text() {
    let sandbox = workplace(60);
    for (command, charts) in [("whatif --sweep risk=0.01,0.1", 8), ("evaluate", 4)] {
        sandbox.run(&format!("{command} jobs.csv --report page.html"));
        let page = sandbox.read("page.html");
        assert_eq!(page.matches("role=\"img\"").count(), charts, "{command}");
        assert!(
            !["<script", "<b>ad", "src=", "://", "NaN", "inf%"].iter().any(|bad| page.contains(bad)),
            "{command}"
        );
        assert!(command == "evaluate" || page.contains("&lt;b&gt;ad"));
    }
}

#[test]
fn every_command_has_an_example_and_a_slip_gets_a_suggestion() {
    let sandbox = workplace(60);
    let commands = |of: &str| {
        let help = sandbox.run(&format!("{of} --help"));
        // The top level lists its commands in groups, and the others under one heading.
        let is_start = |line: &str| line == "Commands:" || line == "To start with:";
        let lists = help.lines().skip_while(|line| !is_start(line)).take_while(|line| *line != "Options:");
        let listed = lists.filter(|line| line.starts_with("  "));
        let names =
            listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        names.filter(|name| *name != "help").map(|name| format!("{of} {name}")).collect::<Vec<_>>()
    };
    let all: Vec<String> = commands("")
        .into_iter()
        .flat_map(|command| commands(&command).into_iter().chain([command]))
        .collect();
    assert!(all.len() > 20);
    all.iter().for_each(|command| {
        assert!(sandbox.run(&format!("{command} --help")).contains("Example"), "{command}")
    });
    for (slip, right) in [
        ("--polcy fair", "--policy"),
        ("--policy capacty", "'capacity'"),
        ("--sweep laod=1", "`load`"),
        ("--column jobid2=a", "`job_id`"),
    ] {
        assert!(sandbox.exits(2, &format!("whatif jobs.csv {slip}")).1.contains(right), "{slip}");
    }
    assert!(sandbox.run("completions bash").contains("--size-for"));
}

#[test]
fn jobs_that_a_change_makes_impossible_are_no_gain() {
    let sandbox = workplace(60);
    sandbox.write("queues.toml", "[[queues]]\nname = 'adhoc'\nlimit = 0.01");
    let said = ask(&sandbox, "--proposed queues.toml --report page.html")["summary"].to_string();
    assert!(!sandbox.read("page.html").contains("Mean completion under"));
    assert!(
        said.contains("cannot finish go from 0.0% to 50.0%") && said.contains("(fewer jobs finish)"),
        "{said}"
    );
}

#[test]
fn fairs_weights_hold_beside_an_idle_queue_and_yarn_site_names_the_baseline() {
    let sandbox = workplace(60);
    let site =
        [("resourcemanager.scheduler.class", "FairScheduler"), ("nodemanager.resource.memory-mb", "8192")];
    sandbox.write("site.xml", properties(&site));
    sandbox.write("shipped.xml", properties(&[("scheduler.capacity.root.queues", "default")]));
    let inferred = sandbox.json("whatif jobs.csv --cluster site.xml --cluster shipped.xml");
    assert!(
        inferred["baseline"] == "fair" && inferred["caveats"].to_string().contains("4 nodes of 8192"),
        "{}",
        inferred["caveats"]
    );

    let adhoc = |weight| {
        let queue = |name, weight| format!("<queue name='{name}'><weight>{weight}</weight></queue>");
        sandbox.write(
            "fair.xml",
            format!(
                "<allocations>{}{}{}</allocations>",
                queue("adhoc", weight),
                queue("nightly", 10 - weight),
                queue("idle", 900)
            ),
        );
        mean(
            &sandbox.json(
                "whatif jobs.csv --cluster nodes.toml --cluster fair.xml --policy fair --load 3 --by queue",
            )["groups"][1],
        )
    };
    assert!(adhoc(9) < 0.7 * adhoc(1));
}

#[test]
fn more_fpgas_are_judged_by_the_jobs_that_use_them() {
    let answer = Sandbox::new().json("whatif --scenario fpga --policy learned --add-fpgas 4");
    let [before, after] =
        ["before", "policies"].map(|case| answer[case][0]["accelerated_completion_s"].as_f64().unwrap());
    assert!(
        after < before && answer["summary"].to_string().contains("Jobs that use FPGAs go from"),
        "{answer}"
    );
}

fn properties(settings: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| {
        format!("<property><name>yarn.{key}</name><value>{value}</value></property>")
    };
    format!("<configuration>{}</configuration>", settings.iter().map(property).collect::<String>())
}

/// Capacity's file halves every queue's room, and Fair's does not.
fn with_both_schedulers_files() -> Sandbox {
    let sandbox = workplace(60);
    let keys = [
        "queues",
        "adhoc.capacity",
        "nightly.capacity",
        "adhoc.maximum-capacity",
        "nightly.maximum-capacity",
    ]
    .map(|key| format!("scheduler.capacity.root.{key}"));
    let settings: Vec<_> =
        keys.iter().map(String::as_str).zip(["adhoc,nightly", "50", "50", "50", "50"]).collect();
    sandbox.write("capacity.xml", properties(&settings));
    sandbox.write("fair.xml", "<allocations><queue name='adhoc'/><queue name='nightly'/></allocations>");
    sandbox
}

#[test]
fn only_the_running_schedulers_file_counts_and_proposing_the_others_is_a_switch() {
    let sandbox = with_both_schedulers_files();
    let both = ask(&sandbox, "--cluster capacity.xml --cluster fair.xml");
    assert!(
        mean(&both["policies"][0]) > 115.0 && both["caveats"].to_string().contains("fair.xml is left out")
    );

    let switch = ask(&sandbox, "--cluster capacity.xml --proposed fair.xml")["summary"].to_string();
    assert!(
        switch.contains(
            "under Fair Scheduler in place of Capacity Scheduler, mean completion goes from 121 s to 6"
        ),
        "{switch}"
    );
}

#[test]
fn a_proposal_that_changes_nothing_modelled_is_not_called_harmless() {
    let sandbox = workplace(60);
    for setting in [
        ("scheduler.capacity.maximum-am-resource-percent", "0.5"),
        ("nodemanager.resource.memory-mb", "4096"),
    ] {
        sandbox.write("site.xml", properties(&[setting]));
        let answer = ask(&sandbox, "--proposed site.xml");
        assert!(
            answer["summary"][0].as_str().unwrap().contains("cannot judge")
                && answer["caveats"].to_string().contains("not modelled")
        );
    }
}

#[test]
fn where_no_job_runs_nothing_is_compared_or_priced() {
    let sandbox = workplace(60);
    sandbox.write(
        "queues.toml",
        "[[queues]]\nname = 'adhoc'\nlimit = 0.01\n[[queues]]\nname = 'nightly'\nlimit = 0.01",
    );
    let answer = sandbox.json("whatif jobs.csv --cluster nodes.toml --cluster queues.toml --price 1");
    let said = answer["summary"].to_string();
    assert!(answer["money"].is_null() && said.contains("60 jobs refused"), "{said}");
    assert!(!["no finish times", "worse off", "waiting"].iter().any(|words| said.contains(words)), "{said}");
}

#[test]
fn spare_nodes_that_stand_still_are_money_saved() {
    let answer = Sandbox::new().json("whatif --scenario elastic --policy capacity,learned --price 1");
    assert!(answer["money"]["saved"].as_f64().unwrap() > 50.0, "{}", answer["summary"]);
}

#[test]
fn yarnwise_gains_no_time_on_an_idle_cluster_and_types_are_those_of_training() {
    let sandbox = Sandbox::new();
    sandbox.run("demo --save-history history");
    for baseline in ["capacity", "capacity-default", "fair"] {
        let answer = sandbox.json(&format!("whatif history --by type --policy {baseline},learned"));
        let ratio = mean(&answer["policies"][1]) / mean(&answer["policies"][0]);
        assert!((0.95..1.05).contains(&ratio), "{baseline}: {ratio}");
        assert!(answer["groups"].to_string().contains("short-shuffle-heavy"));
    }
}

#[test]
fn a_gain_that_a_stock_policy_also_gives_is_said_to_be_one() {
    let sandbox = workplace(20);
    sandbox.write("nodes.toml", "[[nodes]]\ncount = 2\nvcores = 8\nmemory_mb = 8192");
    let answer = sandbox.json("whatif jobs.csv --cluster nodes.toml");
    let said = answer["summary"].to_string();
    assert!(
        said.contains("Do not rely")
            && said.contains("much of that gain: under Capacity Scheduler with rule-of-thumb"),
        "{said}"
    );
    assert!(answer["verdict"]["yes"].is_null() && said.starts_with("[\"Cannot tell"), "{said}");
}

#[test]
fn a_change_to_a_cluster_that_is_only_guessed_gets_no_yes_or_no() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", "job_id,submit_time,tasks,task_seconds\n1,2024-03-01T00:00:00Z,4,60\n");
    let answer = sandbox.json("whatif jobs.csv --add-nodes 1");
    assert!(answer["verdict"]["yes"].is_null() && answer["verdict"]["jobs"] == 1, "{answer}");
    assert!(answer["summary"][0].as_str().unwrap().starts_with("Cannot tell, since no --cluster file"));
    sandbox.write("large.toml", "[[nodes]]\ncount = 200\nvcores = 8\nmemory_mb = 32768");
    let idle = sandbox.json("whatif jobs.csv --cluster large.toml --add-nodes -20%")["summary"].to_string();
    assert!(idle.contains("40 nodes fewer") && idle.contains("logs are missing"), "{idle}");
}

#[test]
fn flags_that_contradict_each_other_are_wrong_usage() {
    let sandbox = workplace(60);
    for flags in [
        "--policy fair --price 1",
        "--sweep load=1 --sweep load=2",
        "--load 3 --sweep load=1,2",
        "--report x --schedule ./x",
    ] {
        sandbox.exits(2, &format!("whatif jobs.csv {flags}"));
    }
    assert!(
        sandbox
            .exits(1, "whatif jobs.csv --min-allocation 99999 --why run-1")
            .1
            .contains("largest container")
    );
}
