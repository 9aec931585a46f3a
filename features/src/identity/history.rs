//! The jobs of a whole history, as a learner knows them once it has seen it all.

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Submission, Zone};

use super::{Identities, RUNS_THAT_ESTABLISH};
use crate::{NormalisedJob, Signature};

/// It recognises even a job's first runs.
#[derive(Debug, Default)]
pub struct KnownJobs {
    identities: Identities,
    runs: FxHashMap<Signature, u64>,
}

impl KnownJobs {
    pub fn of(jobs: &[Job]) -> Self {
        let mut known = Self::default();
        for Job { submission, outcome, .. } in jobs {
            let job = known.identify(submission);
            known.identities.learn(&job, outcome);
            if let Some(signature) = job.signature {
                *known.runs.entry(signature).or_default() += 1;
            }
        }
        known
    }

    pub fn identify<'a>(&self, submission: &'a Submission) -> NormalisedJob<'a> {
        let is_established = |signature| self.runs.get(&signature) >= Some(&RUNS_THAT_ESTABLISH);
        self.identities.identify_unless(submission, &Zone::default(), is_established)
    }
}
