//! The quota table as rows.

use super::Learner;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QuotaKind {
    #[default]
    JobType,
    Signature,
}

/// A job type with its queue's share, or a stage of a recurring job with the container that a run
/// like its last would get.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Quota {
    pub kind: QuotaKind,
    pub job_type: String,
    pub user: String,
    pub name: String,
    pub stage: String,
    pub runs: u64,
    pub share: Option<f64>,
    pub memory_mb: Option<u32>,
    /// Above `memory_mb` where that is capped.
    pub needed_mb: Option<u32>,
    pub heap_mb: Option<u32>,
    pub vcores: Option<u32>,
    /// Tasks times their duration: for a whole job of the type, or for the stage.
    pub work_seconds: Option<f64>,
}

impl Learner {
    /// Types by name, then recurring jobs by user and name.
    pub fn quotas(&self) -> Vec<Quota> {
        let mut quotas: Vec<Quota> = (self.learned.shares.rows())
            .map(|row| Quota {
                job_type: row.job_type.to_owned(),
                runs: row.runs,
                share: Some(row.share),
                work_seconds: Some(row.task_seconds_per_job),
                ..Quota::default()
            })
            .collect();
        let mut jobs: Vec<_> = self.learned.experience.all_recurring().collect();
        jobs.sort_by_key(|job| (&job.latest.user, &job.latest.name));
        for job in jobs {
            let advice = self.advise(&job.latest);
            quotas.extend(advice.stages.into_iter().zip(&job.latest.stages).map(|(stage, request)| Quota {
                kind: QuotaKind::Signature,
                job_type: advice.job_type.clone(),
                user: job.latest.user.clone(),
                name: job.latest.name.clone(),
                stage: stage.stage,
                runs: job.runs,
                share: None,
                memory_mb: Some(stage.memory_mb),
                needed_mb: Some(stage.needed_mb),
                heap_mb: stage.heap_mb,
                vcores: Some(stage.vcores),
                work_seconds: stage.task_seconds.map(|seconds| seconds * f64::from(request.tasks)),
            }));
        }
        quotas
    }
}
