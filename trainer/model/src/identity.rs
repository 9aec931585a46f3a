//! Files each run under the job that history shows it to be, and refiles earlier runs when a name turns out to vary.

use yarnwise_domain::{Outcome, Submission, Zone};
use yarnwise_features::{NormalisedJob, Signature};

use crate::OnlineStats;

/// A name with so many runs of its own is a job's, whatever names like it do.
const RUNS_THAT_ESTABLISH: u64 = 3;

impl OnlineStats {
    pub fn identify<'a>(&self, submission: &'a Submission, zone: &Zone) -> NormalisedJob<'a> {
        self.identities.identify_unless(submission, zone, |signature| {
            self.by_signature(signature).is_some_and(|known| known.runs >= RUNS_THAT_ESTABLISH)
        })
    }

    pub(crate) fn learn_identity(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        for old in self.identities.learn(job, outcome) {
            let Some(known) = self.by_signature(old) else { continue };
            // A name does not depend on the zone.
            let NormalisedJob { template, signature, .. } = self.identify(&known.latest, &Zone::default());
            if let Some(Signature(new)) = signature.filter(|&new| new != old)
                && let Some(mut strays) = self.recurring.remove(old.0)
            {
                strays.latest.name = template;
                self.recurring.change(new).absorb(strays);
            }
        }
    }
}
