//! `submit`, around scripts that stand in for Hadoop's and Spark's clients.

use std::os::unix::fs::PermissionsExt;

use yarnwise_domain::Timestamp;

use crate::sandbox::{Running, SPACE, Sandbox, eventually};
use crate::spark_run::{SparkRun, scans};

/// It prints its arguments and the configuration that it would read.
const ECHO: &str = "echo \"$@\"; if [ \"$1\" = --config ]; then cat \"$2\"/mapred-site.xml; fi";
const SITE: &str = "<configuration>
<property><name>mapreduce.map.memory.mb</name><value>4096</value></property>
<property><name>mapreduce.map.java.opts</name><value>-Xms3g -Xmx3g -Dfile.encoding=UTF-8</value></property>
<property><name>mapreduce.job.tags</name><value>team=a&amp;b</value></property>
</configuration>";
const HADOOP: &str = "./hadoop --config conf jar jobs-1.2.jar Nightly";

fn install(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// The job has often peaked at 600 MiB, lately in a container of `granted_mb`.
fn taught(framework: &str, stage: &str, granted_mb: u32) -> (Sandbox, Running) {
    let sandbox = Sandbox::new();
    let header =
        "job_id,stage,name,user,framework,submit_time,requested_memory_mb,advised_mb,peak_memory_mb\n";
    let row = |run| {
        format!("run-{run},{stage},jobs Nightly,etl,{framework},{},4096,{granted_mb},600\n", Timestamp(run))
    };
    sandbox.write("jobs.csv", header.to_owned() + &(0..30).map(row).collect::<String>());
    sandbox.write("server.toml", "state = 'state'\nlive.queues = ['root']");
    sandbox.write("conf/mapred-site.xml", SITE);
    sandbox.write("spark/conf/spark-defaults.conf", "spark.master yarn\n");
    ["hadoop", "spark-submit", "spark-sql", "pyspark"].iter().for_each(|name| install(&sandbox, name, ECHO));
    let server = sandbox.serve("--config server.toml");
    sandbox.run(&format!("observe jobs.csv --server {}", server.url));
    (sandbox, server)
}

fn submit(server: &Running, rest: &str) -> String {
    format!("submit --user etl --timeout 60 --server {} {rest}", server.url)
}

#[test]
fn a_size_falls_by_a_quarter_for_each_successful_run_and_the_heap_with_it() {
    for (granted_mb, flags, memory_mb, heap_mb) in
        [(4096, "", 3072, 2457), (2048, "", 1536, 1228), (4096, "--max-cut 100", 1024, 819)]
    {
        let (sandbox, server) = taught("mapreduce", "map", granted_mb);
        let ran = sandbox.run(&submit(&server, &format!("{flags} -- {HADOOP} -D a.b=c in out")));
        let ours = format!(
            "Nightly -D a.b=c -Dmapreduce.map.memory.mb={memory_mb} \
            -Dmapreduce.map.java.opts=-Xms{heap_mb}m -Dfile.encoding=UTF-8 -Xmx{heap_mb}m -Dmapreduce.job.tags="
        );
        assert!(ran.contains(&ours), "{ran}");
        assert!(
            ran.contains(&format!(
                "tags=team=a&b,yarnwise.name=jobs%20%4eightly,yarnwise.sized.map={memory_mb}:4096:3072:1,"
            )),
            "{ran}"
        );
    }
}

#[test]
fn a_program_that_may_take_no_options_keeps_its_arguments_and_gets_a_configuration() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    let ran = sandbox.run(&submit(&server, &format!("-- {HADOOP} in out")));
    assert!(ran.lines().next().unwrap().ends_with(" jar jobs-1.2.jar Nightly in out"), "{ran}");
    assert!(
        ran.contains("<name>mapreduce.map.memory.mb</name><value>3072<") && ran.contains("a&amp;b"),
        "{ran}"
    );
    assert_eq!(sandbox.read("conf/mapred-site.xml"), SITE);
}

#[test]
fn sparks_heap_and_overhead_add_up_to_the_advice_and_its_applications_arguments_stay_its_own() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    let spark =
        "./spark-submit --verbose --class=Nightly --executor-memory 3712M jobs.jar --executor-memory 9g";
    let ran = sandbox.run(&submit(&server, &format!("-- {spark}")));
    let ours =
        "yarnwise.sized.executor=3168:4096:3712:1 --executor-memory=2784m jobs.jar --executor-memory 9g\n";
    assert!(ran.ends_with(ours), "{ran}");
}

#[test]
fn without_live_advice_no_size_changes_and_the_exit_status_is_the_commands() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    install(&sandbox, "hadoop", "echo \"$@\"; exit 7");
    let command = submit(&server, &format!("-- {HADOOP} -Da.b=c in"));
    sandbox.run(&format!("admin sizing off --server {}", server.url));
    let (ran, said) = sandbox.exits(7, &command);
    assert!(
        ran.contains("yarnwise.advised.map=3072") && !ran.contains("memory.mb") && said.contains("switched"),
        "{ran}"
    );
    assert_eq!(sandbox.run(&submit(&server, "-- echo hello")), "hello\n");
    sandbox.exits(127, &submit(&server, "-- ./missing/hadoop jar x.jar"));

    drop(server);

    let (ran, said) = sandbox.exits(7, &command);
    assert!(
        ran == "--config conf jar jobs-1.2.jar Nightly -Da.b=c in\n" && said.contains("unchanged"),
        "{ran}{said}"
    );
}

#[test]
fn only_a_repeatable_job_runs_again_and_only_after_a_tasks_memory_kill() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    let sizes = |flags: &str, log: &str, code| {
        let size = "size=$(echo \"$@\" | sed 's/.*map.memory.mb=\\([0-9]*\\).*/\\1/'); echo $size";
        install(
            &sandbox,
            "hadoop",
            &format!("{size}; [ $size -gt 3072 ] && exit; printf '{log}' >&2; exit 1"),
        );
        let (ran, said) = sandbox.exits(code, &submit(&server, &format!("{flags} -- {HADOOP} -Da.b=c")));
        assert!(said.contains(&log.replace("\\n", "\n")), "the client's log is passed on");
        ran.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let task_kill =
        "12:00 INFO Job: Task Id : attempt_1_0001_m_000000_0, Status : FAILED\\nError: Java heap space\\n";
    assert_eq!(sizes("--repeatable", task_kill, 0), "3072 5120");
    let cgroup = "Task Id : attempt_1_0001_m_000000_0, Status : FAILED\\nExit code is 137\\n";
    assert_eq!(sizes("--repeatable", cgroup, 0), "3072 5120");
    assert_eq!(sizes("--repeatable", &format!("{cgroup}Timed out after 600 secs\\n"), 1), "3072");
    assert_eq!(sizes("", task_kill, 1), "3072");
    let survived = format!("{task_kill}12:01 INFO Job: Job job_1_0001 completed successfully\\n");
    assert_eq!(sizes("--repeatable", &survived, 1), "3072");
    assert_eq!(sizes("--repeatable", "java.lang.OutOfMemoryError: Java heap space", 1), "3072");
}

#[test]
fn sigterm_reaches_the_command() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    install(&sandbox, "hadoop", "sleep 0.2; touch started; exec sleep 100");
    let mut running = sandbox.start(&submit(&server, &format!("-- {HADOOP}")));
    eventually(|| sandbox.path("started").exists());
    running.signal("TERM");
    running.exits(143);
}

#[test]
fn sizes_are_read_in_every_spelling_or_the_command_is_left_alone() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    let ran = |command: &str| sandbox.run(&submit(&server, &format!("--name new -- {command}")));
    for unclear in [
        format!("{HADOOP} -Dmapreduce.map.resource.memory-mb=8Gi"),
        format!("{HADOOP} -Dmapreduce.map.resource.memory=8192"),
        format!("{HADOOP} -Dmapreduce.map.memory.mb=${{big}}"),
        format!("{HADOOP} -Dmapreduce.map.java.opts=-Xmx${{heap}}"),
        format!("{HADOOP} -jobconf a.b=c"),
        format!("{HADOOP} in out -Dmapreduce.map.memory.mb=8192"),
        format!("{HADOOP} in out -D mapred.child.java.opts=-Xmx6g"),
        format!("{HADOOP} in out -conf job.xml"),
        "./hadoop --loglevel INFO --config missing jar jobs.jar Nightly -Da.b=c".into(),
        "./spark-sql --hiveconf spark.executor.memory=9g -f a.sql".into(),
        "./spark-submit --master k8s://cluster a.py".into(),
    ] {
        assert!(!ran(&unclear).contains("yarnwise."), "{unclear}");
    }
    sandbox.write(
        "own.conf",
        "spark.executor.cores: 3\n# spark.executor.memory 1g\nspark.executor.memoryOverhead=\\\n  2g\n",
    );
    let optional = "<include href='absent.xml'><fallback/></include>";
    sandbox.write(
        "big.xml",
        SITE.replace("4096", "7000").replace("<configuration>", &format!("<configuration>{optional}")),
    );
    sandbox.write("spark/conf/spark-defaults.conf", "spark.master yarn\nspark.executor.memory 18g\n");
    for (command, kept) in [
        (format!("{HADOOP} -Dmapred.job.map.memory.mb=8192"), "map=8192:8192:3072:1"),
        (format!("{HADOOP} --D mapreduce.map.memory.mb=9000"), "map=9000:9000:3072:1"),
        (format!("{HADOOP} -Da.b=c --conf big.xml"), "map=7000:7000:3072:1"),
        (format!("{HADOOP} -conf=big.xml"), "map=7000:7000:3072:1"),
        (format!("{HADOOP} -Dteam.mb=5000 -Dmapreduce.map.memory.mb=${{team.mb}}"), "map=5000:5000:3072:1"),
        (format!("{HADOOP} -Dmapreduce.job.heap.memory-mb.ratio=0.25"), "reduce=1024:1024:256:1"),
        (format!("{HADOOP} -files f -Da.b=c in -Dmine.x=1"), ":1 in -Dmine.x=1\n"),
        (
            "./spark-submit --conf spark.yarn.executor.memoryOverhead=4096 a.py".into(),
            "=22528:22528:18432:1 a.py",
        ),
        ("./spark-submit --properties-file own.conf a.py".into(), "=3072:3072:1024:3 a.py"),
        (
            "./spark-submit --properties-file own.conf --load-spark-defaults a.py".into(),
            "=20480:20480:18432:3 a.py",
        ),
    ] {
        assert!(ran(&command).contains(kept), "{}", ran(&command));
    }
}

#[test]
fn a_file_that_outranks_our_sizes_leaves_the_command_alone() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    sandbox.write("conf/yarn-site.xml", SITE);
    sandbox.write("spark/conf/spark-env.sh", "export SPARK_EXECUTOR_MEMORY=8g");
    for (command, cause) in [(HADOOP, "yarn-site.xml sets"), ("./spark-submit a.py", "spark-env.sh sets")] {
        let (ran, said) = sandbox.exits(0, &submit(&server, &format!("-- {command}")));
        assert!(!ran.contains("yarnwise.") && said.contains(cause), "{ran}{said}");
    }
}

#[test]
fn an_executors_initial_heap_falls_with_its_heap() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    let spark = "./spark-submit --class Nightly --executor-memory 3712m --conf spark.executor.extraJavaOptions=-Xms3g jobs.jar";
    let ran = sandbox.run(&submit(&server, &format!("-- {spark}")));
    assert!(ran.ends_with("--conf spark.executor.extraJavaOptions=-Xms2784m jobs.jar\n"), "{ran}");
}

const SPARK: &str = "--name Nightly --executor-memory 3712m";

/// What the command gained beside our tags.
fn sizes_written(ran: &str) -> Vec<&str> {
    let ours = ran.split_once("yarnwise.name=").map_or("", |(_, ours)| ours);
    ours.split_whitespace().skip(1).filter(|word| word.contains("emory") || word.contains("-Xmx")).collect()
}

#[test]
fn a_request_that_stands_is_not_written_again() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    for command in [format!("{HADOOP} -Da.b=c"), "./spark-submit --executor-memory 4g a.jar".into()] {
        let (ran, said) = sandbox.exits(0, &submit(&server, &format!("--name new -- {command}")));
        let first_line = ran.lines().next().unwrap();
        assert!(ran.contains("yarnwise.sized.") && sizes_written(first_line).is_empty(), "{ran}");
        assert!(said.contains("the request stands"), "{said}");
    }
}

#[test]
fn spark_is_left_alone_if_its_files_cannot_be_found_or_its_history_shows_other_sizes() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    let ran = |options: &str| {
        sandbox.exits(
            0,
            &submit(&server, &format!("--name jobs{SPACE}Nightly -- ./spark-submit {options} a.jar")),
        )
    };
    assert_eq!(sizes_written(&ran(SPARK).0), ["--executor-memory=2784m"]);

    // Its runs have asked for 4096 MiB, so the program itself must be setting that.
    let (command, said) = ran("--executor-memory 512m");
    assert!(
        sizes_written(&command).is_empty() && said.contains("differ from this command"),
        "{command}{said}"
    );

    std::fs::remove_dir_all(sandbox.path("spark")).unwrap();
    let (command, said) = ran(SPARK);
    if !std::path::Path::new("/etc/spark/conf").exists() {
        assert!(command == format!("{SPARK} a.jar\n") && said.contains("SPARK_CONF_DIR"), "{command}{said}");
    }
}

#[test]
fn an_overhead_that_spark_would_derive_from_the_new_heap_is_written_to_keep_it() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    let command = "./spark-submit --executor-memory 3277m --conf spark.executor.memoryOverheadFactor=0.25";
    let ran = sandbox.run(&submit(&server, &format!("-- {command} --class Nightly jobs.jar")));
    assert_eq!(sizes_written(&ran), ["--executor-memory=2349m", "spark.executor.memoryOverhead=819m"]);
}

#[test]
fn sparks_shells_are_sized_too_and_a_query_stays_out_of_the_tags() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    for command in [format!("./spark-sql -S -f a.sql {SPARK} --database d"), format!("./pyspark {SPARK}")] {
        let ran = sandbox.run(&submit(&server, &format!("--name jobs{SPACE}Nightly -- {command}")));
        assert!(ran.ends_with(" --executor-memory=2784m\n"), "{ran}");
    }
    let tags = |query: &str| {
        let ran = sandbox.run(&submit(&server, &format!("-- ./spark-sql -e {query}")));
        ran.split_once("spark.yarn.tags=").unwrap().1.to_owned()
    };
    assert_eq!(tags("select(a='SECRET')"), tags("select(a='other')"));
    assert_ne!(tags("select(a='SECRET')"), tags("select(b='SECRET')"));
    let (ran, said) = sandbox
        .exits(0, &submit(&server, "--name load--password=SECRET --input-bytes 9 -- ./spark-submit a.jar"));
    assert!(
        ran.contains("yarnwise.input=9")
            && !(ran + &said).to_lowercase().contains("%53%45")
            && !said.contains("SECRET")
    );
}

#[test]
fn a_parent_queue_opts_in_a_job_that_names_only_its_leaf() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    sandbox.write("server.toml", "state = 'state'\nlive.queues = ['root.prod']");
    sandbox.run(&format!("admin reload --server {}", server.url));
    let is_sized = |queue: &str| {
        let command = format!("-- {HADOOP} -Dmapreduce.job.queuename={queue}");
        sandbox.run(&submit(&server, &command)).contains("map.memory.mb=3072")
    };
    assert!(!is_sized("etl"));

    let children = "<name>yarn.scheduler.capacity.root.prod.queues</name><value>web, etl</value>";
    sandbox.write(
        "conf/capacity-scheduler.xml",
        format!("<configuration><property>{children}</property></configuration>"),
    );
    assert_eq!(["etl", "adhoc", "root.etl"].map(is_sized), [true, false, false]);

    std::fs::remove_file(sandbox.path("conf/capacity-scheduler.xml")).unwrap();
    let header = "job_id,stage,name,user,queue,framework,submit_time,requested_memory_mb,peak_memory_mb";
    let row =
        |run, queue| format!("{run},map,jobs Nightly,etl,{queue},mapreduce,{},4096,600\n", Timestamp(run));
    sandbox.write("more.csv", format!("{header}\n{}{}", row(50, "root.prod.etl"), row(51, "etl")));
    sandbox.run(&format!("observe more.csv --server {}", server.url));
    assert!(is_sized("etl"), "its history has the path");
}

#[test]
fn the_clients_own_files_give_the_step_and_the_maximum() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    let property = |key, mb| {
        format!("<property><name>yarn.scheduler.{key}-allocation-mb</name><value>{mb}</value></property>")
    };
    let site =
        format!("<configuration>{}{}</configuration>", property("minimum", 256), property("maximum", 4352));
    sandbox.write("conf/yarn-site.xml", site);
    let ran = sandbox.run(&submit(&server, &format!("--max-cut 100 -- {HADOOP} -Da.b=c")));
    assert!(ran.contains("map.memory.mb=768 "), "{ran}");

    let header = "job_id,stage,name,user,framework,submit_time,requested_memory_mb,status";
    sandbox.write(
        "kill.csv",
        format!("{header}\nlast,map,jobs Nightly,etl,mapreduce,{},4096,out_of_memory\n", Timestamp(99)),
    );
    sandbox.run(&format!("observe kill.csv --server {}", server.url));
    let ran = sandbox.run(&submit(&server, &format!("-- {HADOOP} -Da.b=c")));
    assert!(ran.contains("map.memory.mb=4352 "), "{ran}");
}

#[test]
fn the_copy_of_the_configuration_is_its_users_alone() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    install(&sandbox, "hadoop", "ls -ld \"$2\"");
    let listing = sandbox.run(&submit(&server, &format!("-- {HADOOP} in out")));
    assert!(listing.starts_with("drwx------"), "{listing}");
}

#[test]
fn the_number_of_executors_changes_only_for_an_owner_who_opts_in() {
    let (sandbox, server) = taught("spark", "executor", 4096);
    for number in 1..=3 {
        let run = SparkRun { number, executors: 20, ..SparkRun::of([scans(6, 300)]) };
        sandbox.write(&format!("logs/{}", run.id()), run.log());
    }
    sandbox.run(&format!("observe logs --server {}", server.url));
    let spark =
        "./spark-submit --name nightly --num-executors 20 --executor-cores 2 --executor-memory 4g jobs.jar";
    let counts = |flags: &str| {
        sandbox.run(&submit(&server, &format!("{flags} -- {spark}"))).matches("--num-executors=3").count()
    };
    assert_eq!([counts(""), counts("--cut-executors")], [0, 1]);
    let raised = sandbox.run(&submit(&server, &format!("--cut-executors -- {}", spark.replace("20", "200"))));
    assert_eq!(raised.matches("--num-executors").count(), 1, "{raised}");
}

#[test]
fn features_and_the_task_go_into_the_jobs_tags() {
    let (sandbox, server) = taught("mapreduce", "map", 4096);
    let flags = "--feature days=7 --feature mode=full --task airflow:sales.load";
    let ran = sandbox.run(&submit(&server, &format!("{flags} -- {HADOOP} -D a.b=c in out")));
    assert!(ran.contains("yarnwise.features=days:7;mode:full,yarnwise.task=airflow%3asales.load"), "{ran}");
    assert!(ran.contains("-Dmapreduce.map.memory.mb=3072"), "{ran}");
}
