use yarnwise_scheduler::{Advice, Explanation, Quota, QuotaKind, StageAdvice, Step};

use super::pb;

impl From<Explanation> for pb::Reason {
    fn from(Explanation { code, text }: Explanation) -> Self {
        Self { code, text }
    }
}

fn explanation(reason: Option<pb::Reason>) -> Explanation {
    let pb::Reason { code, text } = reason.unwrap_or_default();
    Explanation { code, text }
}

impl From<Advice<Explanation>> for pb::Advice {
    fn from(advice: Advice<Explanation>) -> Self {
        let step = |step: Step<Explanation>| pb::Step {
            quantity: step.quantity.into_owned(),
            value: step.value,
            reason: Some(step.reason.into()),
        };
        let stages = advice.stages.into_iter().map(|stage| pb::StageAdvice {
            stage: stage.stage,
            memory_mb: stage.memory_mb,
            vcores: stage.vcores,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        });
        Self {
            job_type: advice.job_type,
            confidence: advice.confidence,
            type_reason: Some(advice.type_reason.into()),
            stages: stages.collect(),
        }
    }
}

impl From<pb::Advice> for Advice<Explanation> {
    fn from(advice: pb::Advice) -> Self {
        let step = |step: pb::Step| Step {
            quantity: step.quantity.into(),
            value: step.value,
            reason: explanation(step.reason),
        };
        let stages = advice.stages.into_iter().map(|stage| StageAdvice {
            stage: stage.stage,
            memory_mb: stage.memory_mb,
            vcores: stage.vcores,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        });
        Self {
            job_type: advice.job_type,
            confidence: advice.confidence,
            type_reason: explanation(advice.type_reason),
            stages: stages.collect(),
        }
    }
}

impl From<Quota> for pb::Quota {
    fn from(quota: Quota) -> Self {
        let Quota { kind, job_type, user, name, stage, runs, share, memory_mb, vcores, work_seconds } = quota;
        let kind = match kind {
            QuotaKind::JobType => pb::QuotaKind::JobType,
            QuotaKind::Signature => pb::QuotaKind::Signature,
        };
        Self { kind: kind.into(), job_type, user, name, stage, runs, share, memory_mb, vcores, work_seconds }
    }
}

impl From<pb::Quota> for Quota {
    fn from(quota: pb::Quota) -> Self {
        let kind =
            if quota.kind() == pb::QuotaKind::Signature { QuotaKind::Signature } else { QuotaKind::JobType };
        let pb::Quota { job_type, user, name, stage, runs, share, memory_mb, vcores, work_seconds, .. } =
            quota;
        Self { kind, job_type, user, name, stage, runs, share, memory_mb, vcores, work_seconds }
    }
}
