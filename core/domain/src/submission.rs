//! A job as it is submitted: a graph of stages, and perhaps other jobs that it follows.

use crate::bounds::{self, Invalid};
use crate::{
    Bitstream, GraphError, GroupKind, OwnFeatures, Role, Site, StageGraph, StageRequest, Timestamp, digest,
};

/// What a client knows when it submits a job. Empty text and `None` mean unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Submission {
    pub job_id: String,
    pub name: String,
    pub user: String,
    pub queue: String,
    /// The query with its literals masked, which identifies a job whose name is generic.
    pub query: String,
    pub framework: Framework,
    /// The job is a session or a stream, whose length nobody can know.
    pub is_open_ended: bool,
    /// As in YARN, the higher goes first, and the default is 0.
    pub priority: Option<u32>,
    pub submit_time: Timestamp,
    /// The ids of the jobs whose end this job waited for.
    pub after_jobs: Vec<String>,
    pub stages: Vec<StageRequest>,
    pub site: Site,
    /// A Spark driver in cluster mode has a container of its own, which is sized like a stage of one task.
    pub driver: Option<Box<StageRequest>>,
    /// The task of a workflow that launched it, which is the same in every run of that workflow.
    pub workflow_task: String,
    pub own_features: OwnFeatures,
    /// The user's jobs that had yet to finish: those with the same request, and then all. Whoever watches the
    /// cluster works this out, so it is neither sent nor stored.
    pub unfinished: Option<[Unfinished; 2]>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Unfinished {
    pub jobs: u32,
    /// The times since the first and the last of them were submitted.
    pub oldest_seconds: f32,
    pub newest_seconds: f32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Framework {
    #[default]
    Other,
    MapReduce,
    Hive,
    Spark,
    Tez,
    HiveOnTez,
}

impl Framework {
    pub const ALL: [Self; 6] =
        [Self::Other, Self::MapReduce, Self::Hive, Self::Spark, Self::Tez, Self::HiveOnTez];

    pub fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::MapReduce => "mapreduce",
            Self::Hive => "hive",
            Self::Spark => "spark",
            Self::Tez => "tez",
            Self::HiveOnTez => "hive_on_tez",
        }
    }

    /// A Tez job's stages all have one container size, and pass containers on to one another.
    pub fn is_tez(self) -> bool {
        matches!(self, Self::Tez | Self::HiveOnTez)
    }

    pub fn is_hive(self) -> bool {
        matches!(self, Self::Hive | Self::HiveOnTez)
    }
}

/// Returns the part that a job's id shares with its application's.
pub fn job_serial(id: &str) -> &str {
    id.strip_prefix("job_").or_else(|| id.strip_prefix("application_")).unwrap_or(id)
}

/// Returns the serial of the application that ran a Tez DAG: `17_0001` for `dag_17_0001_3`.
pub fn application_of_dag(id: &str) -> Option<&str> {
    let (serial, number) = id.strip_prefix("dag_")?.rsplit_once('_')?;
    number.parse::<u64>().ok().map(|_| serial)
}

/// A key that is equal for two records of the same job.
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
        match job_serial(&self.job_id) {
            serial if self.framework != Framework::Other && is_yarn_serial(serial) => {
                JobKey(digest([serial]))
            }
            dag if self.framework.is_tez() && application_of_dag(dag).is_some_and(is_yarn_serial) => {
                JobKey(digest([dag]))
            }
            _ => self.timed_key(),
        }
    }

    /// Returns the key that this job has in a source that does not name its framework.
    pub fn timed_key(&self) -> JobKey {
        JobKey(digest([job_serial(&self.job_id).as_bytes(), &self.submit_time.0.to_le_bytes()]))
    }

    /// Returns the job with its driver as its only stage.
    pub fn of_driver(&self) -> Option<Self> {
        let request = StageRequest {
            input_bytes: self.stages.first()?.input_bytes,
            containers: self.driver.as_ref()?.containers.clone(),
            ..StageRequest::named(StageRequest::DRIVER, 1)
        };
        Some(Self { stages: vec![request], driver: None, ..self.clone() })
    }

    pub fn is_whole_application(&self) -> bool {
        matches!(&self.stages[..], [only] if only.name == StageRequest::WHOLE_APPLICATION)
    }

    /// Returns whether the stage's containers are known to hold a JVM.
    pub fn runs_in_jvm(&self, stage: usize) -> bool {
        let request = &self.stages[stage];
        let has_jvm_sizes = request.containers.heap_mb.or(request.containers.sort_buffer_mb).is_some();
        (self.framework != Framework::Other || has_jvm_sizes)
            && request.name != StageRequest::WHOLE_APPLICATION
    }

    pub fn bitstream(&self, role: Role) -> Option<Bitstream> {
        let Role::Stage(stage) = role else { return None };
        Bitstream::named(&self.stages[stage as usize].containers.bitstream)
    }

    #[inline]
    pub fn is_gang(&self, role: Role) -> bool {
        let Role::Stage(stage) = role else { return false };
        self.stages.get(stage as usize).is_some_and(|stage| stage.containers.is_gang)
    }

    pub fn graph(&self) -> Result<StageGraph, GraphError> {
        StageGraph::of(&self.stages)
    }

    /// Drops stages. The children of a dropped stage then wait for its parents.
    pub fn retain_stages(&mut self, is_kept: impl Fn(usize) -> bool) -> Result<(), GraphError> {
        if (0..self.stages.len()).all(&is_kept) {
            return Ok(());
        }
        self.stages = self.graph()?.without_dropped(&self.stages, is_kept);
        Ok(())
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        self.validate_fields()?;
        self.validate_graph().map_err(Invalid::from)
    }

    pub fn validate_graph(&self) -> Result<(), GraphError> {
        // Stages that name no parents form a chain, which cannot be at fault.
        if self.stages.iter().any(|stage| stage.parents.is_some()) {
            self.graph()?;
        }
        Ok(())
    }

    /// Checks all but the graph, so it also suits a job that still lacks some of its stages.
    pub fn validate_fields(&self) -> Result<(), Invalid> {
        bounds::names("after_jobs", &self.after_jobs)?;
        bounds::text("job_id", &self.job_id)?;
        bounds::text("name", &self.name)?;
        bounds::text("user", &self.user)?;
        bounds::text("queue", &self.queue)?;
        bounds::text("query", &self.query)?;
        bounds::time("submit_time", Some(self.submit_time))?;
        bounds::text("workflow_task", &self.workflow_task)?;
        self.own_features.validate()?;
        self.site.validate()?;
        if let Some(driver) = &self.driver {
            driver.validate()?;
        }
        bounds::number("the number of stages", Some(self.stages.len() as f64), bounds::MAX_STAGES)?;
        if let Some(name) = bounds::repeated(self.stages.iter().map(|stage| stage.name.as_str())) {
            return Err(Invalid::new("stage", format!("{name:?} appears twice in one job")));
        }
        let may_join = |pair: &[StageRequest]| {
            let (first, second) = (&pair[0].containers, &pair[1].containers);
            first.kind() != GroupKind::PerTask
                && first.kind() == second.kind()
                && first.is_gang == second.is_gang
        };
        if self.stages.windows(2).any(|pair| pair[1].is_with_previous && !may_join(pair)) {
            return Err(Invalid::new(
                "with_previous",
                "joins only gang stages to gang stages, and elastic ones to elastic ones",
            ));
        }
        if self.stages.is_empty() {
            return Err(Invalid::new("stage", "is missing: a job has at least one"));
        }
        self.stages.iter().try_for_each(StageRequest::validate)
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
