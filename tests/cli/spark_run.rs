//! Writes the event log that Spark would, for an application whose tasks a test describes.

use serde_json::{Value, json};

pub const MIB: u64 = 1 << 20;
const EXECUTORS_UP_MS: i64 = 3000;

#[derive(Clone, Default)]
pub struct Task {
    pub millis: i64,
    pub input_mb: u64,
    pub shuffle_mb: u64,
    pub working_mb: u64,
    pub spilled_mb: u64,
    pub gc_millis: i64,
    pub launch_millis: i64,
    /// The task ends in this way, and not in success.
    pub failure: Option<Value>,
}

/// Returns so many tasks that each read a block.
pub fn scans(count: usize, seconds: i64) -> Vec<Task> {
    vec![Task { millis: 1000 * seconds, input_mb: 128, ..Task::default() }; count]
}

/// Returns so many tasks that each read a part of a shuffle.
pub fn reducers(count: usize, seconds: i64, shuffle_mb: u64) -> Vec<Task> {
    vec![Task { millis: 1000 * seconds, shuffle_mb, ..Task::default() }; count]
}

/// Each stage follows the one before it, and each executor has two cores.
#[derive(Clone)]
pub struct SparkRun {
    pub name: &'static str,
    /// The run's number is also its day.
    pub number: i64,
    pub executors: usize,
    pub settings: Vec<(&'static str, &'static str)>,
    pub stages: Vec<Vec<Task>>,
    /// The driver works alone for this long before each stage.
    pub driver_seconds: i64,
    pub executor_heap_mb: u64,
    pub driver_heap_mb: u64,
    pub version: &'static str,
    /// Every stage computes this.
    pub rdd: Value,
}

impl SparkRun {
    pub fn of(stages: impl IntoIterator<Item = Vec<Task>>) -> Self {
        Self {
            name: "nightly",
            number: 1,
            executors: 4,
            settings: Vec::new(),
            stages: stages.into_iter().collect(),
            driver_seconds: 1,
            executor_heap_mb: 3600,
            driver_heap_mb: 300,
            version: "3.5.1",
            rdd: json!({"Name": "ShuffledRowRDD"}),
        }
    }

    pub fn id(&self) -> String {
        format!("application_1700000000000_{:04}", self.number)
    }

    pub fn log(&self) -> String {
        let start = 1_700_000_000_000 + 86_400_000 * self.number;
        let mut events = self.opening(start);
        let mut now = start + EXECUTORS_UP_MS;
        for (stage, tasks) in self.stages.iter().enumerate() {
            now = self.run_stage(stage, tasks, now + 1000 * self.driver_seconds, &mut events);
        }
        let heap = json!({"JVMHeapMemory": self.driver_heap_mb * MIB});
        let heartbeat =
            json!({"Executor ID": "driver", "Executor Metrics Updated": [{"Executor Metrics": heap}]});
        events.extend(vec![event("ExecutorMetricsUpdate", heartbeat); 5]);
        events.push(event("JobEnd", json!({"Job Result": {"Result": "JobSucceeded"}})));
        events.push(event("ApplicationEnd", json!({"Timestamp": now + 1000})));
        events.iter().map(|event| format!("{event}\n")).collect()
    }

    fn opening(&self, start: i64) -> Vec<Value> {
        let mut settings = json!({
            "spark.master": "yarn", "spark.executor.memory": "4g", "spark.executor.cores": "2",
            "spark.executor.instances": self.executors.to_string(),
        });
        for (key, value) in &self.settings {
            settings[key] = json!(value);
        }
        let application =
            json!({"App Name": self.name, "App ID": self.id(), "Timestamp": start, "User": "etl"});
        let mut events = vec![
            event("LogStart", json!({"Spark Version": self.version})),
            event("EnvironmentUpdate", json!({"Spark Properties": settings})),
            event("ApplicationStart", application),
        ];
        events.extend((0..self.executors).map(|id| {
            let info = json!({"Host": "worker", "Total Cores": 2});
            let time = start + EXECUTORS_UP_MS;
            event(
                "ExecutorAdded",
                json!({"Timestamp": time, "Executor ID": id.to_string(), "Executor Info": info}),
            )
        }));
        events
    }

    /// Returns the time at which the stage ends.
    fn run_stage(&self, stage: usize, tasks: &[Task], start: i64, events: &mut Vec<Value>) -> i64 {
        let mut free_at = vec![start; 2 * self.executors];
        for task in tasks {
            let slot = (0..free_at.len()).min_by_key(|&slot| free_at[slot]).unwrap();
            events.push(self.task_end(stage, task, slot / 2, free_at[slot]));
            free_at[slot] += task.millis;
        }
        let end = free_at.into_iter().max().unwrap();
        let info = json!({
            "Stage ID": stage, "Stage Name": "save at <b>Job.scala", "Parent IDs": Vec::from_iter(stage.checked_sub(1)),
            "Submission Time": start, "Completion Time": end, "RDD Info": [self.rdd],
        });
        events.push(event("StageCompleted", json!({"Stage Info": info})));
        end
    }

    fn task_end(&self, stage: usize, task: &Task, executor: usize, launch: i64) -> Value {
        let fields = json!({
            "Stage ID": stage,
            "Task End Reason": task.failure.clone().unwrap_or(json!({"Reason": "Success"})),
            "Task Info": {"Executor ID": executor.to_string(), "Launch Time": launch, "Finish Time": launch + task.millis},
            "Task Executor Metrics": {"JVMHeapMemory": self.executor_heap_mb * MIB},
            "Task Metrics": {
                "Executor Run Time": task.millis - task.launch_millis,
                "Executor CPU Time": 900_000 * task.millis,
                "Peak Execution Memory": task.working_mb * MIB,
                "JVM GC Time": task.gc_millis,
                "Memory Bytes Spilled": 2 * task.spilled_mb * MIB,
                "Disk Bytes Spilled": task.spilled_mb * MIB,
                "Input Metrics": {"Bytes Read": task.input_mb * MIB},
                "Shuffle Read Metrics": {"Remote Bytes Read": task.shuffle_mb * MIB},
            },
        });
        event("TaskEnd", fields)
    }
}

fn event(kind: &str, fields: Value) -> Value {
    let mut event = json!({"Event": format!("SparkListener{kind}")});
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}
