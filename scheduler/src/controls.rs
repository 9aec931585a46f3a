//! The operator's controls over advice: a veto, an opt-in list and pinned sizes.

use rustc_hash::{FxHashMap, FxHashSet};
use yarnwise_domain::{Submission, is_under_queue};
use yarnwise_features::{NormalisedJob, Signature};
use yarnwise_sizing::Jvm;

use crate::{Advice, Reason};

/// By default every job runs on its advice.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Controls {
    /// If this is set, no job runs on its advice, not even a pinned one, and this is the reason.
    pub veto: Option<Reason>,
    /// If this is set, only the jobs that it covers run on their advice. Pins still apply.
    pub opt_in: Option<OptIn>,
    pub pins: FxHashMap<Signature, Vec<Pin>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OptIn {
    /// Each queue also covers the queues under it, so `root` covers all.
    pub queues: Vec<String>,
    pub jobs: FxHashSet<Signature>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pin {
    /// A pin that names no stage applies to every stage that has no pin of its own.
    pub stage: Option<String>,
    pub memory_mb: u32,
    pub vcores: Option<u32>,
}

impl OptIn {
    fn covers(&self, queue: &str, signatures: [Option<Signature>; 2]) -> bool {
        let is_under = |parent: &String| is_under_queue(queue, parent);
        signatures.iter().flatten().any(|job| self.jobs.contains(job)) || self.queues.iter().any(is_under)
    }
}

impl Controls {
    /// Puts pinned sizes into the advice, and marks it as withheld if the job may not run on it.
    pub fn apply(&self, submission: &Submission, advice: &mut Advice) {
        // A job's learned signature may differ from the one by which the operator chose it.
        let signatures = [advice.signature, NormalisedJob::new(submission).signature];
        let is_opted_in =
            self.opt_in.as_ref().is_none_or(|opt_in| opt_in.covers(&submission.queue, signatures));
        let is_for_a_stage = |pin: &Pin| {
            pin.stage.as_ref().is_none_or(|name| submission.stages.iter().any(|stage| stage.name == *name))
        };
        let mut pins = signatures.iter().flatten().filter_map(|job| self.pins.get(job));
        let pins = pins.find(|pins| pins.iter().any(is_for_a_stage));
        advice.withheld = self.veto.or((!is_opted_in && pins.is_none()).then_some(Reason::NotOptedIn));
        let Some(pins) = pins else { return };
        if !is_opted_in {
            advice.driver = None;
        }
        for (index, (stage, request)) in advice.stages.iter_mut().zip(&submission.stages).enumerate() {
            let own = pins.iter().find(|pin| pin.stage.as_ref() == Some(&request.name));
            let for_any_stage = pins.iter().find(|pin| pin.stage.is_none());
            let (memory_mb, vcores, reason) = match own.or(for_any_stage) {
                Some(pin) => (pin.memory_mb, pin.vcores, Reason::Pinned),
                None if is_opted_in => continue,
                None => (request.containers.size().memory_mb() as u32, None, Reason::NotOptedIn),
            };
            stage.executors = None;
            stage.set_memory(Jvm::of(submission, index), memory_mb, reason);
            match vcores {
                Some(vcores) => stage.set_vcores(vcores, reason),
                None if is_opted_in => {}
                None => stage.set_vcores(request.containers.vcores.unwrap_or(1).max(1), Reason::NotOptedIn),
            }
        }
    }
}
