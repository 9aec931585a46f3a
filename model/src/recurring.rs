//! What is remembered of one recurring job.

use serde::{Deserialize, Serialize};
use yarnwise_domain::{Outcome, Status, Submission, Timestamp};
use yarnwise_features::{Described, Kept, vector_bytes};

use crate::job_types::Evidence;
use crate::{JobTypes, StageRecord, TypeBasis, TypeGuess};

const MAX_STAGES: usize = 256;
const RUNS_THAT_VOTE_ON_TYPE: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recurring {
    /// The latest successful submission, with its name masked.
    pub latest: Submission,
    pub runs: u64,
    last_job: u64,
    pub(crate) last_finish: Timestamp,
    /// Newest first.
    evidence: Vec<Evidence>,
    stages: Box<[StageRecord]>,
}

impl Kept for Recurring {
    fn heap_bytes(&self) -> usize {
        let Submission { name, user, queue, stages, .. } = &self.latest;
        let requests: usize = stages.iter().map(|stage| stage.name.len() + stage.bitstream.len()).sum();
        let labels = self.evidence.iter().map(|evidence| match evidence {
            Evidence::Label(label) => label.len(),
            Evidence::Profile(_) => 0,
        });
        let texts = name.len() + user.len() + queue.len() + requests + labels.sum::<usize>();
        let records: usize = self.stages.iter().map(StageRecord::bytes).sum();
        texts + records + vector_bytes(stages) + vector_bytes(&self.evidence)
    }

    fn is_proven(&self) -> bool {
        self.runs > 1
    }
}

impl Recurring {
    pub(crate) fn stage(&self, name: &str) -> Option<&StageRecord> {
        self.stages.iter().find(|known| known.name == name)
    }

    pub(crate) fn stage_mut(&mut self, name: &str) -> Option<&mut StageRecord> {
        let at = self.stages.iter().position(|known| known.name == name).unwrap_or(self.stages.len());
        if at == self.stages.len() && at < MAX_STAGES {
            self.stages =
                std::mem::take(&mut self.stages).into_iter().chain([StageRecord::default()]).collect();
            name.clone_into(&mut self.stages[at].name);
        }
        self.stages.get_mut(at)
    }

    /// The user's labels outvote clusters, and the newest run breaks a tie.
    pub(crate) fn job_type(&self, types: &JobTypes) -> Option<TypeGuess> {
        let is_label = |evidence: &Evidence| matches!(evidence, Evidence::Label(_));
        let has_label = self.evidence.iter().any(is_label);
        let voters = self.evidence.iter().filter(|evidence| is_label(evidence) == has_label);
        let votes: Vec<_> = voters.filter_map(|evidence| types.of_evidence(evidence)).collect();
        let count = |name: &str| votes.iter().filter(|vote| *vote == name).count();
        let name = votes.iter().rev().max_by_key(|name| count(name))?;
        // Laplace's rule, so that one run is not certainty.
        let confidence = (count(name) + 1) as f32 / (votes.len() + 2) as f32;
        Some(TypeGuess {
            name: name.to_string(),
            confidence,
            basis: TypeBasis::EarlierRuns { runs: votes.len() },
        })
    }

    pub(crate) fn record_run(&mut self, job: &Described, outcome: &Outcome) {
        // A job's stages may be reported one at a time.
        let is_new_run = std::mem::replace(&mut self.last_job, job.submission.key().0) != self.last_job;
        self.runs += u64::from(is_new_run);
        self.last_finish = self.last_finish.max(outcome.known_at(job.submission));
        if !is_new_run {
            let stages = &mut self.latest.stages;
            let more =
                job.submission.stages.iter().filter(|new| stages.iter().all(|old| old.name != new.name));
            stages.extend(more.cloned().collect::<Vec<_>>());
        } else if outcome.status == Status::Succeeded {
            self.latest = job.masked();
        }
        if let Some(evidence) = Evidence::of(job.submission, outcome) {
            self.evidence.truncate(RUNS_THAT_VOTE_ON_TYPE - 1);
            self.evidence.insert(0, evidence);
        }
    }
}
