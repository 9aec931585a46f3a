//! Made-up history of any length, for tests and benchmarks: word count, sort and matrix multiplication
//! jobs of mixed sizes, whose owners ask for round, generous containers.

use std::sync::Arc;

use rand::seq::{SliceRandom, index};
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{Attempt, Framework, Job, Outcome, StageOutcome, StageRequest, Submission, Timestamp};

const HOSTS: usize = 12;
const REPLICAS: usize = 3;
/// At the sizes that their owners ask for, jobs at this rate hold about 170 GiB.
const MEAN_GAP_SECONDS: f64 = 8.7;
const FIRST_SUBMISSION: Timestamp = Timestamp(1_704_067_200_000);
const USERS: [&str; 4] = ["analytics", "etl", "reporting", "research"];
const MIB: f64 = (1 << 20) as f64;

struct Program {
    name: &'static str,
    median_input_mb: f64,
    /// Bytes shuffled for each byte of input.
    shuffle_ratio: f64,
    map: Phase,
    reduce: Phase,
}

struct Phase {
    /// A task for each so much input.
    split_mb: f64,
    mb_per_second: f64,
    cores: f64,
    base_memory_mb: f64,
    memory_per_input_mb: f64,
    requested_mb: u32,
}

const fn phase(
    split_mb: f64,
    mb_per_second: f64,
    cores: f64,
    memory: (f64, f64),
    requested_mb: u32,
) -> Phase {
    Phase {
        split_mb,
        mb_per_second,
        cores,
        base_memory_mb: memory.0,
        memory_per_input_mb: memory.1,
        requested_mb,
    }
}

const PROGRAMS: [Program; 3] = [
    Program {
        name: "word count",
        median_input_mb: 1536.0,
        shuffle_ratio: 0.05,
        map: phase(128.0, 8.0, 0.85, (400.0, 1.5), 2048),
        reduce: phase(256.0, 15.0, 0.6, (300.0, 1.0), 2048),
    },
    Program {
        name: "sort",
        median_input_mb: 2048.0,
        shuffle_ratio: 1.0,
        map: phase(128.0, 20.0, 0.4, (450.0, 2.0), 2048),
        reduce: phase(512.0, 20.0, 0.35, (500.0, 2.0), 4096),
    },
    Program {
        name: "matrix multiplication",
        median_input_mb: 256.0,
        shuffle_ratio: 0.25,
        map: phase(32.0, 0.8, 0.97, (900.0, 40.0), 4096),
        reduce: phase(64.0, 6.0, 0.9, (400.0, 8.0), 2048),
    },
];

/// The first `count` jobs of the seed's history, in order of submission.
pub fn jobs(seed: u64, count: usize) -> Vec<Job> {
    let hosts = (1..=HOSTS).map(|host| format!("worker{host:02}").into()).collect();
    let mut generator =
        Generator { random: Xoshiro256PlusPlus::seed_from_u64(seed), hosts, now: FIRST_SUBMISSION };
    (1..=count).map(|serial| generator.job(serial)).collect()
}

struct Generator {
    random: Xoshiro256PlusPlus,
    hosts: Vec<Arc<str>>,
    now: Timestamp,
}

impl Generator {
    fn noise(&mut self, spread: f64) -> f64 {
        (spread * self.random.sample::<f64, _>(StandardNormal)).exp()
    }

    fn job(&mut self, serial: usize) -> Job {
        self.now = self.now.plus_seconds(MEAN_GAP_SECONDS * self.random.sample::<f64, _>(Exp1));
        let program = &PROGRAMS[self.random.gen_range(0..PROGRAMS.len())];
        let input_mb = program.median_input_mb * self.noise(1.0);
        let mut job = Job {
            submission: Submission {
                job_id: format!("job_{}_{serial:04}", FIRST_SUBMISSION.0),
                name: format!("{}_{:04}", program.name, self.random.gen_range(0..10_000)),
                user: USERS.choose(&mut self.random).copied().unwrap_or_default().to_owned(),
                queue: "default".to_owned(),
                framework: Framework::MapReduce,
                submit_time: self.now,
                ..Submission::default()
            },
            outcome: Outcome {
                start_time: Some(self.now),
                finish_time: Some(self.now),
                ..Outcome::default()
            },
            master_memory_mb: Some(1536),
            attempts: Vec::new(),
        };
        let shuffled_mb = input_mb * program.shuffle_ratio;
        self.add_stage(&mut job, "map", &program.map, input_mb);
        self.add_stage(&mut job, "reduce", &program.reduce, shuffled_mb);
        job.submission.stages[0].input_bytes = Some((input_mb * MIB) as u64);
        job.outcome.stages[1].shuffle_bytes = Some((shuffled_mb * MIB) as u64);
        job
    }

    fn add_stage(&mut self, job: &mut Job, name: &str, phase: &Phase, input_mb: f64) {
        const JVM_START_SECONDS: f64 = 2.0;
        let stage = job.submission.stages.len() as u32;
        let tasks = (input_mb / phase.split_mb).ceil();
        let task_mb = input_mb / tasks;
        let typical_seconds = (JVM_START_SECONDS + task_mb / phase.mb_per_second) * self.noise(0.1);
        let typical_peak_mb = (phase.base_memory_mb + phase.memory_per_input_mb * task_mb) * self.noise(0.04);
        let start = job.outcome.finish_time.unwrap_or(self.now);
        let (mut total_seconds, mut peak_mb) = (0.0, 0.0_f64);
        for task in 0..tasks as u32 {
            let (seconds, task_peak_mb) =
                (typical_seconds * self.noise(0.15), typical_peak_mb * self.noise(0.03));
            let replicas = index::sample(&mut self.random, HOSTS, if stage == 0 { REPLICAS } else { 0 });
            let finish_time = Some(start.plus_seconds(seconds));
            job.attempts.push(Attempt {
                stage,
                task,
                start_time: Some(start),
                finish_time,
                cpu_seconds: Some(seconds * phase.cores),
                peak_memory_mb: Some(task_peak_mb),
                input_bytes: Some((task_mb * MIB) as u64),
                block_hosts: replicas.iter().map(|host| self.hosts[host].clone()).collect(),
                ..Attempt::default()
            });
            job.outcome.finish_time = job.outcome.finish_time.max(finish_time);
            total_seconds += seconds;
            peak_mb = peak_mb.max(task_peak_mb);
        }
        job.submission.stages.push(StageRequest {
            memory_mb: Some(phase.requested_mb),
            vcores: Some(1),
            ..StageRequest::named(name, tasks as u32)
        });
        job.outcome.stages.push(StageOutcome {
            task_seconds: Some(total_seconds / tasks),
            cpu_seconds: Some(total_seconds / tasks * phase.cores),
            peak_memory_mb: Some(peak_mb),
            ..StageOutcome::default()
        });
    }
}
