//! What a launcher asks of advice before it applies it to a real JVM.

use yarnwise_domain::{Invalid, MAX_MEMORY_MB, StageRequest, Submission};
use yarnwise_features::Described;

use super::Learner;
use crate::{Advice, Reason};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Restraint {
    /// A JVM's use follows its heap, so each successful run vouches only for a size somewhat below its own.
    pub max_cut: Option<f64>,
    /// By stage, for a job that is to run again.
    pub killed_at_mb: Vec<(String, u32)>,
}

impl Restraint {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        if self.max_cut.is_some_and(|cut| !(0.0..=1.0).contains(&cut)) {
            return Err(Invalid::new("max_cut", "is outside 0 to 1"));
        }
        if self.killed_at_mb.iter().any(|(_, size)| !(1..=MAX_MEMORY_MB).contains(size)) {
            return Err(Invalid::new("killed_at_mb", format!("is outside 1 to {MAX_MEMORY_MB}")));
        }
        Ok(())
    }
}

impl Learner {
    /// It is not rounded, or a large step would keep the size, and so the heap, where it is for ever.
    pub(super) fn limit_cuts(&self, submission: &Submission, max_cut: f64, advice: &mut Advice) {
        let job = Described::new(submission);
        for (index, (stage, request)) in advice.stages.iter_mut().zip(&submission.stages).enumerate() {
            let last_mb =
                self.learned.experience.stage(&job, index).and_then(|record| record.last_granted_mb());
            let requested_mb = request.memory_mb.or(last_mb).unwrap_or(StageRequest::DEFAULT_MEMORY_MB);
            let floor = match last_mb {
                _ if max_cut >= 1.0 => 0,
                Some(last_mb) => ((f64::from(last_mb) * (1.0 - max_cut)).ceil() as u32).min(requested_mb),
                None => requested_mb,
            };
            let floor = floor.min(self.sizing.maximum_mb.unwrap_or(u32::MAX));
            if floor > stage.memory_mb {
                stage.set_memory(advice.framework, request, floor, Reason::Gradual { last_mb });
            }
        }
    }

    pub(super) fn outgrow_kills(
        &self,
        submission: &Submission,
        kills: &[(String, u32)],
        advice: &mut Advice,
    ) {
        for (index, (stage, request)) in advice.stages.iter_mut().zip(&submission.stages).enumerate() {
            let Some(&(_, memory_mb)) = kills.iter().find(|kill| kill.0 == request.name) else { continue };
            let larger = self.size_after_kill(submission, index, memory_mb);
            if larger > stage.memory_mb {
                stage.set_memory(advice.framework, request, larger, Reason::Killed { memory_mb });
            }
        }
    }
}
