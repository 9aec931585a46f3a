//! A site's own rules, which bind its scheduler and yarnwise alike. The cluster has room for 16 tasks.

use crate::setup::*;

const TASK_SECONDS: f64 = 100.0;
const CAPACITY: &str = "yarn.scheduler.capacity.";

fn properties(prefix: &str, settings: &str) -> String {
    let property =
        |(key, value)| format!("<property><name>{prefix}{key}</name><value>{value}</value></property>");
    let pairs = settings.split(' ').filter_map(|pair| pair.split_once('='));
    format!("<configuration>{}</configuration>", pairs.map(property).collect::<String>())
}

fn with_files(mut cluster: Cluster, files: &[&str]) -> Cluster {
    for file in files {
        cluster.apply(file).unwrap();
    }
    cluster
}

/// The queue `a` is guaranteed a quarter, and `b` the rest.
fn capacity(settings: &str) -> Cluster {
    let settings = format!("root.queues=a,b root.a.capacity=25 root.b.capacity=75 {settings}");
    with_files(cluster(4), &[&properties(CAPACITY, &settings)])
}

fn fair(allocations: &str) -> Cluster {
    with_files(cluster(4), &[&format!("<allocations>{allocations}</allocations>")])
}

/// Its tasks use what they ask for, so that sizing changes nothing.
fn job_of(user: &str, queue: &str, submit_s: i64, tasks: u32) -> Job {
    let mut job = job(submit_s, tasks, TASK_SECONDS, 2048, 2000.0);
    job.submission.job_id = format!("{user}-{queue}-{submit_s}");
    job.submission.user = user.into();
    job.submission.queue = queue.into();
    job
}

fn replays(jobs: &[Job], cluster: &Cluster) -> [Replay; 2] {
    let is_fair = cluster.config().scheduler.as_ref().unwrap().kind == SchedulerKind::Fair;
    let mut workload = Workload::new(jobs, cluster, 1);
    workload.assign_queues(cluster, &[]);
    [if is_fair { PolicyName::FAIR } else { PolicyName::CAPACITY }, PolicyName::Learned]
        .map(|policy| WhatIf::new(&workload, cluster, OPTIONS).run(policy).unwrap())
}

/// Returns how many waves of tasks the whole replay took, which must be the same under both policies.
fn waves(jobs: &[Job], cluster: &Cluster) -> u32 {
    let [stock, learned] = replays(jobs, cluster).map(|replay| {
        assert!(replay.jobs.iter().all(|job| job.fate == Fate::Finished));
        (replay.end.seconds_since(replay.start) / TASK_SECONDS) as u32
    });
    assert_eq!(stock, learned);
    stock
}

#[test]
fn one_user_holds_so_many_times_the_guarantee() {
    // As in Hadoop, the last container may take a user over its limit: 5 tasks at once, and then 9.
    let jobs = [job_of("ann", "a", 0, 45)];
    assert_eq!(waves(&jobs, &capacity("")), 9);
    assert_eq!(waves(&jobs, &capacity("root.a.user-limit-factor=2")), 5);
    assert_eq!(waves(&jobs, &capacity("root.a.user-limit-factor=-1")), 3);
}

#[test]
fn a_second_user_gets_its_part_of_a_queue_only_below_a_minimum_of_100_percent() {
    let jobs = [job_of("ann", "b", 0, 160), job_of("bob", "b", 10, 160)];
    let bobs_tasks_in_wave_2 = |percent| {
        let settings = format!("root.b.user-limit-factor=9 root.b.minimum-user-limit-percent={percent}");
        replays(&jobs, &capacity(&settings)).map(|replay| {
            let is_early = |attempt: &&AttemptRecord| attempt.start.seconds_since(replay.start) < 190.0;
            replay.attempts.iter().filter(is_early).filter(|attempt| attempt.job == 1).count()
        })
    };
    assert_eq!(bobs_tasks_in_wave_2(100)[0], 0);
    assert!(bobs_tasks_in_wave_2(50).iter().all(|tasks| (7..=9).contains(tasks)));
}

#[test]
fn the_masters_share_and_the_caps_on_applications_decide_how_many_run_at_once() {
    let with_master = |second| Job { master_memory_mb: Some(2048), ..job_of("ann", "b", second, 1) };
    let jobs: Vec<Job> = (0..4).map(with_master).collect();
    let roomy = "maximum-am-resource-percent=0.6";
    for (cluster, expected) in [
        (capacity(""), 4),
        (capacity(roomy), 1),
        (capacity(&format!("{roomy} root.b.max-parallel-apps=2")), 2),
        (capacity(&format!("{roomy} root.max-parallel-apps=3")), 2),
        (capacity(&format!("{roomy} user.ann.max-parallel-apps=1")), 4),
        (fair("<queue name='b'/>"), 1),
        (fair("<queue name='b'><maxAMShare>0.125</maxAMShare></queue>"), 2),
        (fair("<queue name='b'><maxRunningApps>3</maxRunningApps></queue>"), 2),
        (fair("<userMaxAppsDefault>1</userMaxAppsDefault>"), 4),
    ] {
        assert_eq!(waves(&jobs, &cluster), expected, "{:?}", cluster.config());
    }
}

#[test]
fn preemption_gives_a_queue_its_share_back_unless_the_borrower_is_exempt() {
    let mut borrower = job_of("ann", "a", 0, 16);
    borrower.outcome.stages[0].task_seconds = Some(3000.0);
    let jobs = [borrower, job_of("bob", "b", 60, 4)];
    let borrowing = "root.a.user-limit-factor=4";
    let monitor = properties("yarn.resourcemanager.scheduler.", "monitor.enable=true");
    let preempting = properties("yarn.scheduler.fair.", "preemption=true");
    let timeout = "<defaultFairSharePreemptionTimeout>10</defaultFairSharePreemptionTimeout>";
    let exempt = "<queue name='a'><allowPreemptionFrom>false</allowPreemptionFrom></queue>";
    for (cluster, preempts) in [
        (capacity(borrowing), false),
        (with_files(capacity(borrowing), &[&monitor]), true),
        (with_files(capacity(&format!("{borrowing} root.a.disable_preemption=true")), &[&monitor]), false),
        (with_files(fair(""), &[&preempting]), false),
        (with_files(fair(timeout), &[&preempting]), true),
        (with_files(fair(&format!("{timeout}{exempt}")), &[&preempting]), false),
    ] {
        for replay in replays(&jobs, &cluster) {
            let waited = replay.jobs[1].seconds - TASK_SECONDS;
            assert!(if preempts { (15.0..200.0).contains(&waited) } else { waited > 2000.0 }, "{waited}");
            assert_eq!(replay.usage.preemptions, if preempts { 4 } else { 0 });
        }
    }
}

#[test]
fn vcores_fill_a_node_only_under_the_dominant_resource_calculator() {
    let mut job = job_of("ann", "b", 0, 16);
    job.submission.stages[0].containers.vcores = Some(2);
    job.outcome.stages[0].cpu_seconds = Some(1.5 * TASK_SECONDS);
    let most_at_once = |calculator| {
        let cluster = capacity(&format!("root.b.user-limit-factor=2 resource-calculator={calculator}"));
        replays(&[job.clone()], &cluster).map(|replay| {
            replay.attempts.iter().filter(|attempt| attempt.start.seconds_since(replay.start) < 50.0).count()
        })
    };
    assert_eq!(most_at_once("a.DefaultResourceCalculator")[0], 16);
    assert_eq!(most_at_once("a.DominantResourceCalculator"), [8, 8]);
}

#[test]
fn a_queue_with_a_label_runs_on_that_labels_nodes_and_no_other_queue_does() {
    let settings = "root.queues=a,b root.a.capacity=0 root.b.capacity=100 \
        root.a.default-node-label-expression=big root.a.accessible-node-labels.big.capacity=100";
    let labelled = cluster_with(3, "[[nodes]]\ncount = 1\nvcores = 4\nmemory_mb = 8192\nlabel = 'big'");
    let cluster = with_files(labelled, &[&properties(CAPACITY, settings)]);
    for replay in replays(&[job_of("ann", "a", 0, 8), job_of("bob", "b", 1, 30)], &cluster) {
        assert_eq!(replay.attempts.len(), 38);
        assert!(replay.attempts.iter().all(|attempt| (attempt.job == 0) == (attempt.node == NodeId(3))));
    }
}

#[test]
fn mappings_and_placement_rules_choose_the_queue() {
    let on_demand = "root.b.auto-queue-creation-v2.enabled=true queue-mappings=u:ann:a,u:%user:b.%user";
    let nested = "<queue name='a'/><queue name='users' type='parent'/><queuePlacementPolicy>
        <rule name='specified' create='false'/>
        <rule name='nestedUserQueue'><rule name='default' queue='users'/></rule></queuePlacementPolicy>";
    let jobs = [job_of("ann", "", 0, 1), job_of("j.doe", "default", 1, 1), job_of("bob", "a", 2, 1)];
    for (cluster, expected) in [
        (capacity(on_demand), ["a", "b.j_dot_doe", "a"]),
        (
            capacity(&format!("{on_demand} queue-mappings-override.enable=true")),
            ["a", "b.j_dot_doe", "b.bob"],
        ),
        (fair(""), ["ann", "j_dot_doe", "a"]),
        (fair(nested), ["users.ann", "users.j_dot_doe", "a"]),
    ] {
        let mut workload = Workload::new(&jobs, &cluster, 1);
        workload.assign_queues(&cluster, &[]);
        assert_eq!([0, 1, 2].map(|job| queue_name(&workload.submission(job).queue)), expected);
    }
}

#[test]
fn a_queue_that_is_made_on_demand_has_its_templates_limit() {
    let template = "root.b.auto-create-child-queue.enabled=true root.b.leaf-queue-template.capacity=10 \
        root.b.leaf-queue-template.maximum-capacity=25 root.b.leaf-queue-template.user-limit-factor=9";
    assert_eq!(waves(&[job_of("ann", "b.ann", 0, 16)], &capacity(template)), 4);
    let parent = "<queue name='b' type='parent'><maxChildResources>25%</maxChildResources></queue>";
    assert_eq!(waves(&[job_of("ann", "b.ann", 0, 16)], &fair(parent)), 4);
}

#[test]
fn a_fair_ordering_policy_lets_a_later_job_in_beside_an_earlier_one() {
    let jobs = [job_of("ann", "b", 0, 160), job_of("ann", "b", 10, 4)];
    let later_jobs_seconds = |policy| {
        let cluster = capacity(&format!("root.b.user-limit-factor=2 root.b.ordering-policy={policy}"));
        replays(&jobs, &cluster)[0].jobs[1].seconds
    };
    assert!(later_jobs_seconds("fifo") > 1000.0 && later_jobs_seconds("fair") < 220.0);
}

#[test]
fn a_mapping_takes_a_job_in_the_default_queue_however_the_log_spells_it() {
    let cluster =
        capacity("queue-mappings=u:ann:a,u:%user:b.%user root.b.auto-create-child-queue.enabled=true");
    let jobs =
        [job_of("ann", "default", 0, 1), job_of("ann", "root.default", 1, 1), job_of("bob", "bob", 2, 1)];
    let mut workload = Workload::new(&jobs, &cluster, 1);
    workload.assign_queues(&cluster, &[]);
    assert_eq!([0, 1, 2].map(|job| &workload.submission(job).queue), ["a", "a", "b.bob"]);
}

#[test]
fn a_limit_holds_when_it_comes_from_a_variable_or_a_wildcard_or_follows_a_comment() {
    let half = "root.a.user-limit-factor=-1 root.a.maximum-capacity=${yarn.scheduler.capacity.half} half=50";
    assert_eq!(waves(&[job_of("ann", "a", 0, 16)], &capacity(half)), 2);
    let template = "root.b.auto-queue-creation-v2.enabled=true root.*.auto-queue-creation-v2.template.maximum-capacity=25";
    assert_eq!(waves(&[job_of("ann", "b.ann", 0, 16)], &capacity(template)), 4);
    let commented = fair("<queue name='a'><maxResources><!-- cap -->25%</maxResources></queue>");
    assert_eq!(waves(&[job_of("ann", "a", 0, 16)], &commented), 4);
}
