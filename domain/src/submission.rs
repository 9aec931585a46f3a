use serde::{Deserialize, Serialize};

use crate::bounds::{self, Invalid};
use crate::{Timestamp, digest};

/// What a client knows when it submits a job. Empty text and `None` mean unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub job_id: String,
    pub name: String,
    pub user: String,
    pub queue: String,
    /// The query with its literals masked, for a job whose name says nothing.
    pub query: String,
    pub framework: Framework,
    /// It is a session or a stream, whose length nobody can know.
    pub is_open_ended: bool,
    pub submit_time: Timestamp,
    /// In the order in which they run.
    pub stages: Vec<StageRequest>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StageRequest {
    pub name: String,
    pub tasks: u32,
    /// For the whole stage.
    pub input_bytes: Option<u64>,
    pub memory_mb: Option<u32>,
    pub vcores: Option<u32>,
    pub seconds: Option<f64>,
    /// An explicit `-Xmx`.
    pub heap_mb: Option<u32>,
    /// MapReduce's `io.sort.mb`, which the heap must hold.
    pub sort_buffer_mb: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    #[default]
    Other,
    MapReduce,
    Hive,
    Spark,
}

impl Framework {
    pub const ALL: [Self; 4] = [Self::Other, Self::MapReduce, Self::Hive, Self::Spark];

    pub fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::MapReduce => "mapreduce",
            Self::Hive => "hive",
            Self::Spark => "spark",
        }
    }
}

/// Equal for two records of the same job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(pub u64);

impl Submission {
    /// YARN's ids are unique, and `job_X` is `application_X`. Other schedulers reuse ids, so there
    /// the time of submission is part of the key.
    pub fn key(&self) -> JobKey {
        let is_yarn_serial = |serial: &str| {
            let parts = serial.split_once('_');
            parts.is_some_and(|(start, count)| start.parse::<u64>().is_ok() && count.parse::<u64>().is_ok())
        };
        match self.serial() {
            serial if self.framework != Framework::Other && is_yarn_serial(serial) => {
                JobKey(digest([serial]))
            }
            _ => self.timed_key(),
        }
    }

    /// The key of this job in a source that does not name its framework.
    pub fn timed_key(&self) -> JobKey {
        JobKey(digest([self.serial().as_bytes(), &self.submit_time.0.to_le_bytes()]))
    }

    fn serial(&self) -> &str {
        let id = self.job_id.as_str();
        id.strip_prefix("job_").or_else(|| id.strip_prefix("application_")).unwrap_or(id)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::text("job_id", &self.job_id)?;
        bounds::text("name", &self.name)?;
        bounds::text("user", &self.user)?;
        bounds::text("queue", &self.queue)?;
        bounds::text("query", &self.query)?;
        bounds::time("submit_time", Some(self.submit_time))?;
        bounds::number("the number of stages", Some(self.stages.len() as f64), bounds::MAX_STAGES)?;
        let mut names: Vec<&str> = self.stages.iter().map(|stage| stage.name.as_str()).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Invalid::new("stage", format!("{:?} appears twice in one job", pair[0])));
        }
        if names.is_empty() {
            return Err(Invalid::new("stage", "is missing: a job has at least one"));
        }
        self.stages.iter().try_for_each(StageRequest::validate)
    }
}

impl StageRequest {
    pub const DEFAULT_NAME: &str = "main";
    /// What Hadoop gives a task that asks for nothing.
    pub const DEFAULT_MEMORY_MB: u32 = 1024;

    pub fn named(name: &str, tasks: u32) -> Self {
        Self { name: name.to_owned(), tasks, ..Self::default() }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::text("stage", &self.name)?;
        bounds::number("tasks", Some(self.tasks), bounds::MAX_TASKS)?;
        bounds::bytes("input_bytes", self.input_bytes)?;
        bounds::memory("requested_memory_mb", self.memory_mb)?;
        bounds::number("requested_vcores", self.vcores, bounds::MAX_VCORES)?;
        bounds::number("requested_seconds", self.seconds, bounds::MAX_SECONDS)?;
        bounds::memory("heap_mb", self.heap_mb)?;
        bounds::memory("sort_buffer_mb", self.sort_buffer_mb)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(id: &str, framework: Framework, time: i64) -> JobKey {
        Submission { job_id: id.into(), framework, submit_time: Timestamp(time), ..Submission::default() }
            .key()
    }

    #[test]
    fn a_yarn_job_is_its_application_whatever_the_clocks_say() {
        assert_eq!(
            key("job_17_0001", Framework::MapReduce, 5),
            key("application_17_0001", Framework::Hive, 6)
        );
    }

    #[test]
    fn a_reused_table_id_is_another_job() {
        assert_ne!(key("nightly", Framework::Other, 5), key("nightly", Framework::Other, 6));
        assert_ne!(key("nightly", Framework::Spark, 5), key("nightly", Framework::Spark, 6));
    }
}
