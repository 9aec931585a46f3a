//! What-if's verdicts, pipelines and deadlines, on work whose answers can be worked out by hand.

use serde_json::Value;
use yarnwise_domain::Timestamp;

use crate::sandbox::Sandbox;

const HOUR: i64 = 3600;
/// This is midnight on 1 March 2024.
const START: i64 = 1_709_251_200;

/// Each night `load` starts at 05:00, and `report` a minute after it has ended. Each fills the four nodes for
/// about an hour. `link` gives the last two columns of a night's report.
fn nights(link: impl Fn(i64) -> [String; 2]) -> Sandbox {
    let mut table =
        "job_id,name,user,queue,submit_time,finish_time,tasks,task_seconds,requested_memory_mb,after_jobs,workflow\n"
            .to_owned();
    for night in 0..5 {
        let [after_jobs, workflow] = link(night);
        let load = START + (24 * night + 5) * HOUR;
        let seconds = HOUR + 100 * night;
        for (name, submit, after) in [("load", load, ""), ("report", load + seconds + 60, &after_jobs)] {
            let [submit, finish] = [submit, submit + seconds].map(|time| Timestamp(1000 * time));
            table += &format!(
                "{name}-{night},{name},etl,nightly,{submit},{finish},4,{seconds},8192,{after},{workflow}\n"
            );
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", table);
    sandbox.write("nodes.toml", "[[nodes]]\ncount = 4\nvcores = 8\nmemory_mb = 8192");
    sandbox
}

fn declared() -> Sandbox {
    nights(|night| [format!("load-{night}"), String::new()])
}

fn ask(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("whatif jobs.csv --cluster nodes.toml --policy capacity {flags}"))
}

fn first_end(answer: &Value) -> &str {
    &answer["verdict"]["deadline_runs"][0]["end"].as_str().unwrap()[..16]
}

#[test]
fn a_follower_waits_for_its_predecessor_however_that_is_known() {
    let in_workflow = nights(|night| [String::new(), format!("oozie:{night}")]);
    let by_habit = nights(|_| Default::default());
    for (sandbox, source) in
        [(&declared(), "/declared_jobs"), (&in_workflow, "/workflow_jobs"), (&by_habit, "/repeated/0/runs")]
    {
        let answer = ask(sandbox, "--add-nodes -2 --deadline report=08:00");
        assert_eq!(first_end(&answer), "2024-03-01T09:01");
        assert_eq!(answer["dependencies"].pointer(source).unwrap(), 5, "{source}");
    }
    let said = ask(&by_habit, "")["summary"].to_string();
    assert!(said.contains(r#"\"report\" after \"load\""#), "{said}");
    assert!(ask(&by_habit, "--dependencies workflows")["dependencies"]["repeated"][0].is_null());
}

#[test]
fn a_deadline_gets_a_yes_or_a_no_with_dates_and_can_be_sized_for() {
    let sandbox = declared();
    let today = ask(&sandbox, "--deadline 08:00");
    assert!(today["verdict"]["yes"] == true && today["summary"][0].as_str().unwrap().starts_with("Yes: "));
    let tight = ask(&sandbox, "--deadline 07:10")["summary"].to_string();
    assert!(tight.contains("2 of 5 runs") && tight.contains("late on 4 Mar 2024 and 5 Mar 2024"), "{tight}");
    assert_eq!(ask(&sandbox, "--deadline 08:00 --time-zone Europe/Berlin")["verdict"]["yes"], false);
    for (deadline, nodes) in [("08:00", 4), ("10:00", 2), ("15:00", 1)] {
        assert_eq!(
            ask(&sandbox, &format!("--deadline {deadline} --size-for deadline"))["smallest"][0]["nodes"],
            nodes
        );
    }
    assert!(sandbox.exits(1, "whatif jobs.csv --deadline reprot=08:00").1.contains("no job has"));
    sandbox.exits(2, "whatif jobs.csv --deadline 8pm");
}

#[test]
fn the_first_lines_say_no_who_is_hurt_when_and_what_the_change_is_worth() {
    let sandbox = declared();
    let answer = ask(&sandbox, "--add-nodes -3 --price 2 --currency EUR --jobs each.csv");
    let lines: Vec<&str> = (0..4).map(|line| answer["summary"][line].as_str().unwrap()).collect();
    assert!(lines[0].starts_with("No: ") && lines[0].contains("10 take twice as long or more"), "{lines:?}");
    assert!(lines[1].contains("queue \"nightly\"") && lines[2].contains("Mar 2024"), "{lines:?}");
    assert!(lines[3].contains("saves 589 EUR"), "{lines:?}");
    let file = sandbox.read("each.csv");
    assert!(file.lines().count() == 11 && file.lines().nth(1).unwrap().starts_with("load-0,"), "{file}");
    assert_eq!(ask(&sandbox, "--add-nodes 1")["verdict"]["yes"], true);
}

#[test]
fn the_reports_first_screen_has_the_verdict_dates_and_no_jargon() {
    let sandbox = declared();
    sandbox.run("whatif jobs.csv --cluster nodes.toml --add-nodes -3 --report page.html");
    let page = sandbox.read("page.html");
    let (_, body) = page.split_once("<body").unwrap();
    let (first_screen, _) = body.split_once("Method").unwrap();
    assert!(first_screen.contains("No: ") && first_screen.contains("Mar 2024"));
    assert!(!["vpa", "oracle", "learned"].iter().any(|word| first_screen.contains(word)), "{first_screen}");
}

#[test]
fn each_deployment_has_its_own_part_of_the_gain() {
    let sandbox = Sandbox::new();
    let whatif = "whatif --scenario self-learning --policy capacity,capacity-vpa,learned";
    let figure = |row: &Value, name: &str| row[name].as_f64().unwrap();
    let full = sandbox.json(whatif);
    let [stock, vpa, ours] = [0, 1, 2].map(|row| figure(&full["policies"][row], "held_gb_hours"));
    assert!(vpa < 0.9 * stock && ours < 0.9 * stock);
    for (part, saves_memory) in [("plugin", false), ("sizing", true)] {
        let alone = &sandbox.json(&format!("{whatif} --deployment {part}"))["policies"][2];
        assert_eq!(alone["mean_completion_s"], full["parts"][part]["mean_completion_s"]);
        assert_eq!(figure(alone, "held_gb_hours") < 0.85 * stock, saves_memory, "{part}");
    }
    let ideal = sandbox.json(&format!("{whatif} --deployment ideal"));
    assert!(figure(&ideal["policies"][2], "held_gb_hours") < ours);
}

/// Each run is a name, a user, its start in minutes, its length in minutes, and the ids that it follows.
fn timetable(runs: impl IntoIterator<Item = (&'static str, &'static str, i64, i64, String)>) -> Sandbox {
    let sandbox = declared();
    let mut table =
        "job_id,name,user,submit_time,finish_time,tasks,task_seconds,requested_memory_mb,after_jobs\n"
            .to_owned();
    for (id, (name, user, start, minutes, after)) in runs.into_iter().enumerate() {
        let [submit, finish] = [start, start + minutes].map(|minute| Timestamp(1000 * (START + 60 * minute)));
        table += &format!("{id},{name},{user},{submit},{finish},4,{},8192,{after}\n", 60 * minutes);
    }
    sandbox.write("jobs.csv", table);
    sandbox
}

const DAY: i64 = 24 * 60;

#[test]
fn each_run_is_due_on_its_own_day_even_if_it_starts_late_or_follows_yesterdays() {
    let late_runs = |sandbox: &Sandbox| -> Vec<bool> {
        let answer = ask(sandbox, "--deadline report=08:00");
        answer["verdict"]["deadline_runs"].as_array().unwrap().iter().map(|run| run["late"] == true).collect()
    };
    let start = |day| day * DAY + if day == 2 { 8 * 60 + 10 } else { 5 * 60 };
    assert_eq!(
        late_runs(&timetable((0..4).map(|day| ("report", "etl", start(day), 60, String::new())))),
        [false, false, true, false]
    );
    let yesterday = |day: i64| if day == 0 { String::new() } else { (day - 1).to_string() };
    assert_eq!(
        late_runs(&timetable((0..4).map(|day| ("report", "etl", day * DAY + 300, 60, yesterday(day))))),
        [false; 4]
    );

    let sandbox = declared();
    sandbox.write("jobs.csv", "job_id,name,submit_time,status,task_seconds\n1,report,2024-03-01T05:00:00Z,,60\n2,report,2024-03-02T05:00:00Z,failed,1");
    assert_eq!(late_runs(&sandbox), [false]);
    assert!(ask(&sandbox, "--deadline report=08:00")["summary"].to_string().contains("left out: 2 Mar 2024"));
}

#[test]
fn a_start_that_tracks_another_users_end_is_a_dependency_and_one_by_the_clock_is_not() {
    let pairs = |second_user, length: fn(i64) -> i64| {
        let night = |day| {
            [
                ("backup", "etl", day * DAY, length(day), String::new()),
                ("bill", second_user, day * DAY + length(day) + 3, 9, String::new()),
            ]
        };
        ask(&timetable((0..5).flat_map(night)), "")["dependencies"]["repeated"].as_array().unwrap().len()
    };
    assert_eq!(pairs("etl", |_| 57), 0);
    assert_eq!(pairs("finance", |day| 40 + 7 * day), 1);
}

#[test]
fn harm_to_all_of_one_users_jobs_is_a_no_however_few_they_are() {
    let sandbox = declared();
    let mut table = "job_id,user,submit_time,tasks,task_seconds,requested_memory_mb\n".to_owned();
    for id in 0..400 {
        let (user, tasks) = if id % 100 == 0 { ("finance", 4) } else { ("web", 1) };
        table += &format!("{id},{user},{},{tasks},600,8192\n", START + id * HOUR);
    }
    sandbox.write("jobs.csv", table);
    let verdict = &ask(&sandbox, "--add-nodes -2")["verdict"];
    assert_eq!(verdict, &ask(&sandbox, "--add-nodes -50%")["verdict"]);
    assert!(verdict["yes"] == false && verdict["twice_as_long_jobs"] == 4, "{verdict}");
}

#[test]
fn a_change_under_which_hadoop_would_not_run_some_jobs_is_refused_and_an_idle_file_hides_no_answer() {
    let sandbox = declared();
    let queue = |name: &str| {
        let property = |key: &str, value: &str| {
            format!("<property name='yarn.scheduler.capacity.root.{key}' value='{value}'/>")
        };
        format!(
            "<configuration>{}{}</configuration>",
            property("queues", name),
            property(&format!("{name}.capacity"), "100")
        )
    };
    sandbox.write("today.xml", queue("nightly"));
    sandbox.write("renamed.xml", queue("batch"));
    let whatif = "whatif jobs.csv --cluster nodes.toml --cluster today.xml";
    assert!(
        sandbox
            .exits(1, &format!("{whatif} --proposed renamed.xml"))
            .1
            .contains("\"nightly\": there is no such queue")
    );
    sandbox.run(&format!("{whatif} --proposed renamed.xml --move queue:nightly=batch"));
    assert!(sandbox.run(&format!("{whatif} --proposed today.xml --add-nodes -3")).starts_with("No: "));
    assert!(sandbox.run(&format!("{whatif} --size-for p95=2h")).starts_with("To keep p95"));
}
