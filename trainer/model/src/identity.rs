//! Files each run under the job that history shows it to be, and refiles earlier runs when a name turns out to vary.

use yarnwise_domain::{Outcome, Submission, Zone};
use yarnwise_features::{NormalisedJob, RUNS_THAT_ESTABLISH, Signature};

use crate::{OnlineStats, Recurring};

impl OnlineStats {
    pub fn identify<'a>(&self, submission: &'a Submission, zone: &Zone) -> NormalisedJob<'a> {
        self.identities.identify_unless(submission, zone, |signature| {
            self.by_signature(signature).is_some_and(|known| known.runs >= RUNS_THAT_ESTABLISH)
        })
    }

    pub(crate) fn learn_identity(&mut self, job: &NormalisedJob, outcome: &Outcome) {
        for old in self.identities.learn(job, outcome) {
            // A name with a task's id in it would be read differently a second time.
            let is_plain = |known: &&Recurring| NormalisedJob::new(&known.latest).signature == Some(old);
            let Some(known) = self.by_signature(old).filter(is_plain) else { continue };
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
