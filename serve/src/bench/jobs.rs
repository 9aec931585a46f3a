//! Generated queues and jobs: recurring ones for the busy cluster, and one-offs to fill the quota table.

use rand::Rng;
use yarnwise_domain::{
    Config, ContainerGroup, Framework, Job, Outcome, QueueRule, QueueRules, QueueSettings, Resources,
    SchedulerKind, SchedulerRules, Share, StageOutcome, StageRequest, Submission, Timestamp, UserLimit,
};

pub(super) const START: Timestamp = Timestamp(1_700_000_000_000);
const QUEUES: [&str; 4] = ["adhoc", "etl", "reports", "research"];
/// In the tree, each of these has all of those queues as its leaves.
const PARENTS: [&str; 3] = ["prod", "staging", "dev"];
const USERS: u64 = 50;
const RECURRING: u64 = 500;
const SIZES: [(u32, u32); 4] = [(1024, 1), (2048, 1), (4096, 1), (8192, 2)];
/// The range of a job's task count, which is drawn log-uniformly.
const TASKS: (f64, f64) = (20.0, 1000.0);
const BLOCK_BYTES: u64 = 128 << 20;

/// Spells `kind` with the letters g to z, because digits and hexadecimal ids in a name would be masked.
fn name(mut kind: u64) -> String {
    let letters = std::iter::repeat_with(|| {
        let letter = char::from(b'g' + (kind % 20) as u8);
        kind /= 20;
        letter
    });
    format!("job {}", letters.take(7).collect::<String>())
}

fn of_kind(kind: u64, serial: u64, now: Timestamp, random: &mut impl Rng) -> Submission {
    let (memory_mb, vcores) = SIZES[(kind / 4 % 4) as usize];
    let tasks = random.gen_range(TASKS.0.ln()..TASKS.1.ln()).exp() as u32;
    let stage = StageRequest {
        input_bytes: Some(u64::from(tasks) * BLOCK_BYTES),
        containers: ContainerGroup {
            memory_mb: Some(memory_mb),
            vcores: Some(vcores),
            ..ContainerGroup::default()
        },
        ..StageRequest::named("map", tasks)
    };
    Submission {
        job_id: format!("job-{kind}-{serial}"),
        name: name(kind),
        user: format!("user{}", kind % USERS),
        queue: QUEUES[(kind % 4) as usize].into(),
        submit_time: now,
        stages: vec![stage],
        ..Submission::default()
    }
}

pub(super) fn flat_queues() -> Config {
    let queues = QueueRules::of(QUEUES.map(|name| (name, 0.25, 1.0))).expect("the queues are fixed");
    Config { queues, ..Config::default() }
}

/// Returns a tree of Capacity's queues, with maximums, user limits and a share for masters.
pub(super) fn queue_tree() -> Config {
    let mut queues = QueueRules::default();
    let user_limit = Some(UserLimit { factor: Some(2.0), least_share: 0.25 });
    for (parent, guarantee) in PARENTS.into_iter().zip([0.5, 0.3, 0.2]) {
        queues
            .add(parent, QueueRule::new(guarantee, Share::even(guarantee + 0.3)))
            .expect("the queues are fixed");
        for leaf in QUEUES {
            let mut rule = QueueRule::new(guarantee / 4.0, Share::even(guarantee));
            rule.settings = QueueSettings { user_limit, ..QueueSettings::shipped(SchedulerKind::Capacity) };
            queues.add(&format!("{parent}.{leaf}"), rule).expect("the queues are fixed");
        }
    }
    let rules = SchedulerRules { counts_vcores: true, ..SchedulerRules::shipped(SchedulerKind::Capacity) };
    Config { queues, scheduler: Some(rules), ..Config::default() }
}

/// Returns the job as a ResourceManager knows it, in a leaf of the tree. One that reads no blocks is Spark's.
pub(super) fn as_on_yarn(job: Submission, reads_blocks: bool, random: &mut impl Rng) -> Submission {
    let (framework, stage) =
        if reads_blocks { (Framework::MapReduce, "map") } else { (Framework::Spark, "executor") };
    let queue = format!("{}.{}", PARENTS[random.gen_range(0..PARENTS.len())], job.queue);
    Submission { framework, queue, stages: vec![StageRequest::named(stage, 1)], ..job }
}

pub(super) fn recurring(serial: u64, now: Timestamp, random: &mut impl Rng) -> Submission {
    of_kind(random.gen_range(0..RECURRING), serial, now, random)
}

pub(super) fn outcome(size: Resources, now: Timestamp, random: &mut impl Rng) -> Outcome {
    let seconds = random.gen_range(12.0..16.0);
    let stage = StageOutcome {
        task_seconds: Some(seconds),
        cpu_seconds: Some(0.8 * seconds),
        peak_memory_mb: Some(size.memory_mb() as f64 * random.gen_range(0.5..0.6)),
        ..StageOutcome::default()
    };
    Outcome { finish_time: Some(now), stages: vec![stage], ..Outcome::default() }
}

/// Returns a finished job whose signature no other serial number has.
pub(super) fn one_off(serial: u64, random: &mut impl Rng) -> Job {
    let now = START + serial as i64;
    let submission = of_kind(RECURRING + serial, 0, now, random);
    Job {
        outcome: outcome(submission.stages[0].containers.size(), now, random),
        submission,
        ..Job::default()
    }
}
