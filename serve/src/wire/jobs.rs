//! Converts submissions and outcomes to and from protobuf.

use yarnwise_domain::{
    ContainerGroup, FeatureValue, Framework, Invalid, Outcome, Shortage, Site, StageOutcome, StageRequest,
    Status, Submission, Timestamp,
};
use yarnwise_hadoop::java_options;

use super::{known, pb, required};

const FRAMEWORKS: [(Framework, pb::Framework); 5] = [
    (Framework::MapReduce, pb::Framework::Mapreduce),
    (Framework::Hive, pb::Framework::Hive),
    (Framework::Spark, pb::Framework::Spark),
    (Framework::Tez, pb::Framework::Tez),
    (Framework::HiveOnTez, pb::Framework::HiveOnTez),
];
const STATUSES: [(Status, pb::JobStatus); 5] = [
    (Status::Succeeded, pb::JobStatus::Succeeded),
    (Status::Failed, pb::JobStatus::Failed),
    (Status::OutOfMemory, pb::JobStatus::OutOfMemory),
    (Status::Killed, pb::JobStatus::Killed),
    (Status::Incomplete, pb::JobStatus::Incomplete),
];
const SHORTAGES: [(Shortage, pb::Shortage); 8] = [
    (Shortage::Heap, pb::Shortage::Heap),
    (Shortage::Container, pb::Shortage::Container),
    (Shortage::Signal, pb::Shortage::Signal),
    (Shortage::Terminated, pb::Shortage::Terminated),
    (Shortage::Virtual, pb::Shortage::Virtual),
    (Shortage::Direct, pb::Shortage::Direct),
    (Shortage::Python, pb::Shortage::Python),
    (Shortage::OffHeap, pb::Shortage::OffHeap),
];

pub(crate) fn shortage_code(shortage: Option<Shortage>) -> i32 {
    SHORTAGES.iter().find(|pair| Some(pair.0) == shortage).map_or(0, |pair| pair.1.into())
}

/// Returns the shortage with this code, or `None` if it is unspecified or comes from a later version.
pub(crate) fn shortage(code: i32) -> Option<Shortage> {
    SHORTAGES.iter().find(|pair| i32::from(pair.1) == code).map(|pair| pair.0)
}

impl From<Framework> for pb::Framework {
    fn from(framework: Framework) -> Self {
        FRAMEWORKS.iter().find(|pair| pair.0 == framework).map_or(Self::Unspecified, |pair| pair.1)
    }
}

impl From<pb::Framework> for Framework {
    fn from(framework: pb::Framework) -> Self {
        FRAMEWORKS.iter().find(|pair| pair.1 == framework).map_or(Self::Other, |pair| pair.0)
    }
}

impl From<&StageRequest> for pb::StageRequest {
    fn from(stage: &StageRequest) -> Self {
        Self {
            name: stage.name.clone(),
            tasks: Some(stage.tasks),
            input_bytes: stage.input_bytes,
            memory_mb: stage.containers.memory_mb,
            vcores: stage.containers.vcores,
            seconds: stage.seconds,
            heap_mb: stage.containers.heap_mb,
            overhead_mb: stage.containers.overhead_mb,
            sort_buffer_mb: stage.containers.sort_buffer_mb,
            fpgas: stage.containers.fpgas,
            bitstream: stage.containers.bitstream.clone(),
            gang: stage.containers.is_gang,
            with_previous: stage.is_with_previous,
            min_containers: stage.containers.min_containers,
            max_containers: stage.containers.max_containers,
            runs_python: stage.containers.runs_python,
            python_mb: stage.containers.python_mb,
            off_heap_mb: stage.containers.off_heap_mb,
            java_options: stage.containers.java_options.clone(),
            dynamic_allocation: stage.containers.is_dynamic,
            min_executors: stage.containers.min_executors,
            max_executors: stage.containers.max_executors,
            resource_keys: stage.containers.uses_resource_keys,
            parents: stage.parents.clone().map(|names| pb::Parents { names }),
        }
    }
}

impl From<pb::StageRequest> for StageRequest {
    fn from(stage: pb::StageRequest) -> Self {
        StageRequest {
            name: stage.name,
            tasks: stage.tasks.unwrap_or(0),
            input_bytes: stage.input_bytes,
            seconds: stage.seconds,
            is_with_previous: stage.with_previous,
            parents: stage.parents.map(|parents| parents.names),
            containers: ContainerGroup {
                memory_mb: stage.memory_mb,
                vcores: stage.vcores,
                heap_mb: stage.heap_mb,
                overhead_mb: stage.overhead_mb,
                sort_buffer_mb: stage.sort_buffer_mb,
                fpgas: stage.fpgas,
                bitstream: stage.bitstream,
                is_gang: stage.gang,
                min_containers: stage.min_containers,
                max_containers: stage.max_containers,
                runs_python: stage.runs_python,
                python_mb: stage.python_mb,
                off_heap_mb: stage.off_heap_mb,
                java_options: java_options::masked(&stage.java_options),
                uses_resource_keys: stage.resource_keys,
                is_dynamic: stage.dynamic_allocation,
                min_executors: stage.min_executors,
                max_executors: stage.max_executors,
            },
        }
    }
}

impl From<&Submission> for pb::Submission {
    fn from(job: &Submission) -> Self {
        let Site { step_mb, maximum_mb, maximum_vcores, virtual_ratio } = job.site;
        Self {
            job_id: job.job_id.clone(),
            name: job.name.clone(),
            user: job.user.clone(),
            queue: job.queue.clone(),
            query: job.query.clone(),
            framework: pb::Framework::from(job.framework).into(),
            open_ended: job.is_open_ended,
            priority: job.priority,
            after_jobs: job.after_jobs.clone(),
            workflow_task: job.workflow_task.clone(),
            features: job
                .own_features
                .iter()
                .map(|(name, value)| (name.to_owned(), value.to_string()))
                .collect(),
            driver: job.driver.as_deref().map(Into::into),
            submit_time_ms: Some(job.submit_time.0),
            stages: job.stages.iter().map(Into::into).collect(),
            site: (job.site != Site::default()).then_some(pb::Site {
                step_mb,
                maximum_mb,
                maximum_vcores,
                virtual_ratio,
            }),
        }
    }
}

/// Converts a submission as it came, without validating it or filling its gaps.
pub(crate) fn sketch(job: pb::Submission) -> Submission {
    let framework = job.framework().into();
    let pb::Site { step_mb, maximum_mb, maximum_vcores, virtual_ratio } = job.site.unwrap_or_default();
    Submission {
        job_id: job.job_id,
        name: job.name,
        user: job.user,
        queue: job.queue,
        query: job.query,
        framework,
        is_open_ended: job.open_ended,
        priority: job.priority,
        after_jobs: job.after_jobs,
        workflow_task: job.workflow_task,
        own_features: job
            .features
            .into_iter()
            .filter_map(|(name, text)| Some((name, FeatureValue::parse(&text)?)))
            .collect(),
        unfinished: None,
        driver: job.driver.filter(|_| framework == Framework::Spark).map(|driver| {
            let containers = StageRequest::from(driver).containers;
            Box::new(StageRequest { containers, ..StageRequest::named(StageRequest::DRIVER, 1) })
        }),
        submit_time: Timestamp(job.submit_time_ms.unwrap_or(0)),
        stages: job.stages.into_iter().map(Into::into).collect(),
        site: Site { step_mb, maximum_mb, maximum_vcores, virtual_ratio },
    }
}

impl TryFrom<pb::Submission> for Submission {
    type Error = Invalid;

    /// Outcomes are told apart by their job's id and time, so a job that will have one needs both.
    fn try_from(mut job: pb::Submission) -> Result<Self, Invalid> {
        required("job_id", Some(&job.job_id).filter(|id| !id.is_empty()))?;
        required("submit_time_ms", job.submit_time_ms)?;
        for stage in &mut job.stages {
            stage.tasks.get_or_insert(1);
            if stage.name.is_empty() {
                stage.name = StageRequest::DEFAULT_NAME.to_owned();
            }
        }
        let submission = sketch(job);
        submission.validate()?;
        Ok(submission)
    }
}

impl From<&Outcome> for pb::Outcome {
    fn from(outcome: &Outcome) -> Self {
        let converted = |stage: &StageOutcome| pb::StageOutcome {
            task_seconds: stage.task_seconds,
            cpu_seconds: stage.cpu_seconds,
            gc_seconds: stage.gc_seconds,
            peak_memory_mb: stage.peak_memory_mb,
            peak_heap_mb: stage.peak_heap_mb,
            peak_overhead_mb: stage.peak_overhead_mb,
            peak_is_sample: stage.peak_is_sample,
            killed_at_mb: stage.killed_at_mb,
            advised_mb: stage.advised_mb,
            shuffle_bytes: stage.shuffle_bytes,
            spill_ratio: stage.spill_ratio,
            killed_for: shortage_code(stage.killed_for),
            advised_heap_mb: stage.advised_heap_mb,
            peak_direct_mb: stage.peak_direct_mb,
            peak_virtual_mb: stage.peak_virtual_mb,
            spill_free_heap_mb: stage.spill_free_heap_mb,
            spilled_bytes: stage.spilled_bytes,
            busy_seconds: stage.busy_seconds,
            useful_executors: stage.useful_executors,
        };
        Self {
            status: STATUSES.iter().find(|pair| pair.0 == outcome.status).map_or(0, |pair| pair.1.into()),
            start_time_ms: outcome.start_time.map(|time| time.0),
            finish_time_ms: outcome.finish_time.map(|time| time.0),
            job_type: outcome.label.clone(),
            stages: outcome.stages.iter().map(converted).collect(),
            driver: outcome.driver.as_deref().map(|driver| Box::new(converted(driver))),
        }
    }
}

/// An outcome's values are validated later, together with its submission.
impl TryFrom<pb::Outcome> for Outcome {
    type Error = Invalid;

    fn try_from(outcome: pb::Outcome) -> Result<Self, Invalid> {
        let status: pb::JobStatus = known("status", outcome.status)?;
        let status = required("status", STATUSES.iter().find(|pair| pair.1 == status))?.0;
        let converted = |stage: pb::StageOutcome| StageOutcome {
            task_seconds: stage.task_seconds,
            cpu_seconds: stage.cpu_seconds,
            gc_seconds: stage.gc_seconds,
            peak_memory_mb: stage.peak_memory_mb,
            peak_heap_mb: stage.peak_heap_mb,
            peak_overhead_mb: stage.peak_overhead_mb,
            peak_is_sample: stage.peak_is_sample,
            killed_at_mb: stage.killed_at_mb,
            advised_mb: stage.advised_mb,
            shuffle_bytes: stage.shuffle_bytes,
            spill_ratio: stage.spill_ratio,
            killed_for: shortage(stage.killed_for),
            advised_heap_mb: stage.advised_heap_mb,
            peak_direct_mb: stage.peak_direct_mb,
            peak_virtual_mb: stage.peak_virtual_mb,
            spill_free_heap_mb: stage.spill_free_heap_mb,
            spilled_bytes: stage.spilled_bytes,
            busy_seconds: stage.busy_seconds,
            useful_executors: stage.useful_executors,
            pool: None,
        };
        Ok(Self {
            status,
            start_time: outcome.start_time_ms.map(Timestamp),
            finish_time: outcome.finish_time_ms.map(Timestamp),
            label: outcome.job_type,
            stages: outcome.stages.into_iter().map(converted).collect(),
            driver: outcome.driver.map(|driver| Box::new(converted(*driver))),
            ..Self::default()
        })
    }
}

pub(crate) fn report(report: pb::Report) -> Result<(Submission, Outcome), Invalid> {
    let submission = Submission::try_from(required("submission", report.submission)?)?;
    let outcome = Outcome::try_from(required("outcome", report.outcome)?)?;
    outcome.validate(&submission)?;
    Ok((submission, outcome))
}
