//! Converts advice, requests for advice and quotas to and from protobuf.

use yarnwise_domain::{Explanation, Submission};
use yarnwise_features::Signature;
use yarnwise_scheduler::{Advice, AdviceOptions, Quota, QuotaKind, Range, SimilarJob, StageAdvice, Step};
use yarnwise_sizing::{ExecutorCount, JvmSizes, Rerun};

use super::jobs::{shortage, shortage_code};
use super::pb;

impl From<Explanation> for pb::Reason {
    fn from(Explanation { code, text }: Explanation) -> Self {
        Self { code, text }
    }
}

pub(super) fn explanation(reason: Option<pb::Reason>) -> Explanation {
    let pb::Reason { code, text } = reason.unwrap_or_default();
    Explanation { code, text }
}

fn text(signature: Option<Signature>) -> String {
    signature.map(|signature| signature.to_string()).unwrap_or_default()
}

impl From<Range> for pb::Range {
    fn from(Range([p10, p50, p90, p99]): Range) -> Self {
        Self { p10, p50, p90, p99 }
    }
}

impl From<pb::Range> for Range {
    fn from(pb::Range { p10, p50, p90, p99 }: pb::Range) -> Self {
        Self([p10, p50, p90, p99])
    }
}

impl From<Advice<Explanation>> for pb::Advice {
    fn from(advice: Advice<Explanation>) -> Self {
        let step = |step: Step<Explanation>| pb::Step {
            quantity: step.quantity.into_owned(),
            value: step.value,
            reason: Some(step.reason.into()),
        };
        let converted = |stage: StageAdvice<Explanation>| pb::StageAdvice {
            executors: stage.executors.map(|count| pb::ExecutorCount {
                useful: count.useful,
                next: count.next,
                tried: count.is_tried,
            }),
            requested_mb: stage.request.containers.memory_mb,
            request: Some((&stage.request).into()),
            request_in_use: stage.is_request_in_use,
            step_mb: stage.step_mb,
            step_reason: Some(stage.step_reason.into()),
            target_mb: stage.target_mb,
            needed_mb: stage.needed_mb,
            python_mb: stage.jvm.python_mb,
            off_heap_mb: stage.jvm.off_heap_mb,
            direct_mb: stage.jvm.direct_mb,
            heap_mb: stage.jvm.heap_mb,
            young_mb: stage.jvm.young_mb,
            overhead_mb: stage.jvm.overhead_mb,
            peak_mb_range: stage.ranges[0].map(Into::into),
            cores_range: stage.ranges[1].map(Into::into),
            seconds_range: stage.ranges[2].map(Into::into),
            stage: stage.request.name,
            memory_mb: stage.memory_mb,
            vcores: stage.vcores,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        };
        Self {
            job_type: advice.job_type,
            confidence: advice.confidence,
            type_reason: Some(advice.type_reason.into()),
            framework: pb::Framework::from(advice.framework).into(),
            open_ended: advice.is_open_ended,
            live: advice.withheld.is_none(),
            withheld_reason: advice.withheld.map(Into::into),
            signature: text(advice.signature),
            runs: advice.runs,
            similar_jobs: (advice.similar_jobs.into_iter())
                .map(|SimilarJob { user, name }| pb::SimilarJob { user, name })
                .collect(),
            stages: advice.stages.into_iter().map(converted).collect(),
            driver: advice.driver.map(converted),
        }
    }
}

impl From<pb::Advice> for Advice<Explanation> {
    fn from(advice: pb::Advice) -> Self {
        let framework = advice.framework().into();
        let step = |step: pb::Step| Step {
            quantity: step.quantity.into(),
            value: step.value,
            reason: explanation(step.reason),
        };
        let converted = |stage: pb::StageAdvice| StageAdvice {
            executors: stage.executors.map(|count| ExecutorCount {
                useful: count.useful,
                next: count.next,
                is_tried: count.tried,
            }),
            request: stage.request.unwrap_or_default().into(),
            is_request_in_use: stage.request_in_use,
            step_mb: stage.step_mb,
            step_reason: explanation(stage.step_reason),
            target_mb: stage.target_mb,
            needed_mb: stage.needed_mb,
            jvm: JvmSizes {
                heap_mb: stage.heap_mb,
                young_mb: stage.young_mb,
                overhead_mb: stage.overhead_mb,
                python_mb: stage.python_mb,
                off_heap_mb: stage.off_heap_mb,
                direct_mb: stage.direct_mb,
            },
            ranges: [stage.peak_mb_range, stage.cores_range, stage.seconds_range]
                .map(|range| range.map(Into::into)),
            memory_mb: stage.memory_mb,
            vcores: stage.vcores,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        };
        Self {
            job_type: advice.job_type,
            confidence: advice.confidence,
            type_reason: explanation(advice.type_reason),
            framework,
            is_open_ended: advice.open_ended,
            withheld: (!advice.live).then(|| explanation(advice.withheld_reason)),
            signature: advice.signature.parse().ok(),
            runs: advice.runs,
            similar_jobs: (advice.similar_jobs.into_iter())
                .map(|pb::SimilarJob { user, name }| SimilarJob { user, name })
                .collect(),
            stages: advice.stages.into_iter().map(converted).collect(),
            driver: advice.driver.map(converted),
            speedup: None,
        }
    }
}

impl pb::AdviseRequest {
    pub(crate) fn new(submission: &Submission, options: &AdviceOptions) -> Self {
        let reruns = || options.reruns.iter().cloned();
        Self {
            submission: Some(submission.into()),
            max_cut: options.max_cut,
            killed_at_mb: reruns().map(|(stage, rerun)| (stage, rerun.killed_at_mb)).collect(),
            killed_for: reruns().map(|(stage, rerun)| (stage, shortage_code(rerun.shortage))).collect(),
            suggest_names: options.suggests_names,
            explain: options.explains_trees,
        }
    }

    pub(crate) fn options(&self) -> AdviceOptions {
        let reruns = self.killed_at_mb.iter().map(|(stage, &killed_at_mb)| {
            let shortage = self.killed_for.get(stage).and_then(|&code| shortage(code));
            (stage.clone(), Rerun { killed_at_mb, shortage })
        });
        AdviceOptions {
            max_cut: self.max_cut,
            reruns: reruns.collect(),
            suggests_names: self.suggest_names,
            explains_trees: self.explain,
        }
    }
}

impl From<Quota> for pb::Quota {
    fn from(quota: Quota) -> Self {
        let kind = match quota.kind {
            QuotaKind::JobType => pb::QuotaKind::JobType,
            QuotaKind::Signature => pb::QuotaKind::Signature,
        };
        Self {
            kind: kind.into(),
            signature: text(quota.signature),
            live: quota.is_live,
            job_type: quota.job_type,
            user: quota.user,
            name: quota.name,
            stage: quota.stage,
            runs: quota.runs,
            share: quota.share,
            memory_mb: quota.memory_mb,
            needed_mb: quota.needed_mb,
            heap_mb: quota.heap_mb,
            vcores: quota.vcores,
            work_seconds: quota.work_seconds,
        }
    }
}

impl From<pb::Quota> for Quota {
    fn from(quota: pb::Quota) -> Self {
        let is_signature = quota.kind() == pb::QuotaKind::Signature;
        Self {
            kind: if is_signature { QuotaKind::Signature } else { QuotaKind::JobType },
            signature: quota.signature.parse().ok(),
            is_live: quota.live,
            job_type: quota.job_type,
            user: quota.user,
            name: quota.name,
            stage: quota.stage,
            runs: quota.runs,
            share: quota.share,
            memory_mb: quota.memory_mb,
            needed_mb: quota.needed_mb,
            heap_mb: quota.heap_mb,
            vcores: quota.vcores,
            work_seconds: quota.work_seconds,
        }
    }
}
