//! Lists the quota table as rows: one for each job type, and one for each stage of a recurring job.

use yarnwise_domain::Submission;
use yarnwise_features::Signature;

use super::Learner;
use super::question::AdviceContext;
use crate::{Advice, Controls};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QuotaKind {
    #[default]
    JobType,
    Signature,
}

/// A job type with its queue's share, or a stage of a recurring job with the container that its
/// next run would get if it gave no input size, time or features.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Quota {
    pub kind: QuotaKind,
    pub job_type: String,
    pub signature: Option<Signature>,
    pub user: String,
    pub name: String,
    pub stage: String,
    pub runs: u64,
    pub share: Option<f64>,
    pub memory_mb: Option<u32>,
    /// The size before any cap. It exceeds `memory_mb` when the maximum is too low.
    pub needed_mb: Option<u32>,
    pub heap_mb: Option<u32>,
    pub vcores: Option<u32>,
    /// The number of tasks times their duration, for an average job of the type or for the stage.
    pub work_seconds: Option<f64>,
    /// A run in the same queue would get this container, and not its own request.
    pub is_live: Option<bool>,
}

impl Learner {
    /// Returns a row for each job type, sorted by name.
    pub fn type_quotas(&self) -> Vec<Quota> {
        let rows = self.learned.shares.rows().map(|row| Quota {
            job_type: row.job_type.to_owned(),
            runs: row.runs,
            share: Some(row.share),
            work_seconds: Some(row.task_seconds_per_job),
            ..Quota::default()
        });
        rows.collect()
    }

    pub fn signature_count(&self) -> usize {
        self.learned.online_stats.all_recurring().len()
    }

    /// Returns the signature of every recurring job, sorted by user and name.
    pub fn signatures(&self) -> Vec<Signature> {
        let mut jobs: Vec<_> = self.learned.online_stats.all_recurring().collect();
        jobs.sort_by_key(|(_, job)| (&job.latest.user, &job.latest.name));
        jobs.into_iter().map(|(signature, _)| signature).collect()
    }

    /// Returns every recurring job's signature, number of runs and latest submission.
    pub fn recurring_jobs(&self) -> impl Iterator<Item = (Signature, u64, &Submission)> {
        self.learned.online_stats.all_recurring().map(|(signature, job)| (signature, job.runs, &job.latest))
    }

    /// Returns a recurring job's latest submission, and the advice for a run that gives no input size, time or features.
    pub fn standing_advice(
        &self,
        signature: Signature,
        controls: &Controls,
    ) -> Option<(&Submission, Advice)> {
        let job = self.learned.online_stats.by_signature(signature)?;
        let mut next_run = self.identify(&job.latest);
        (next_run.signature, next_run.local_hour) = (Some(signature), None);
        let mut advice =
            self.advise_with(&next_run, AdviceContext { is_input_assumed: true, ..AdviceContext::default() });
        controls.apply(&job.latest, &mut advice);
        advice.runs = job.runs;
        Some((&job.latest, advice))
    }

    /// Returns a row for each stage of a recurring job.
    pub fn quotas_of(&self, signature: Signature, controls: &Controls) -> Vec<Quota> {
        let Some((latest, advice)) = self.standing_advice(signature, controls) else { return Vec::new() };
        let rows = advice.stages.into_iter().zip(&latest.stages).map(|(stage, request)| Quota {
            kind: QuotaKind::Signature,
            job_type: advice.job_type.clone(),
            signature: Some(signature),
            user: latest.user.clone(),
            name: latest.name.clone(),
            stage: request.name.clone(),
            runs: advice.runs,
            share: None,
            memory_mb: Some(stage.memory_mb),
            needed_mb: Some(stage.needed_mb),
            heap_mb: stage.jvm.heap_mb,
            vcores: Some(stage.vcores),
            work_seconds: stage.task_seconds.map(|seconds| seconds * f64::from(request.tasks)),
            is_live: Some(advice.withheld.is_none()),
        });
        rows.collect()
    }
}
