//! Warnings that limit trust in a what-if report, such as a replay that is far from the logs or jobs that did
//! not finish. They come before the findings.

use yarnwise_analysis::Realism;
use yarnwise_simulator::Fate;

use super::{WhatifReport, display_name};
use crate::reports::words::{counted, durations, listed};

/// A replay whose times differ from the logs by more than this factor does not model the real cluster.
const FAR_OFF: f64 = 2.0;

fn is_far_off(realism: &Realism) -> bool {
    realism.errors().iter().any(|error| (1.0 + error).ln().abs() > FAR_OFF.ln())
}

impl WhatifReport {
    /// Guessed nodes have no spare room, so they cannot show whether the real ones would bear a change.
    pub(super) fn why_unanswerable(&self) -> Option<&'static str> {
        if self.are_nodes_guessed && self.change.is_some() {
            return Some("no --cluster file gives your nodes");
        }
        self.realism().filter(is_far_off).map(|_| "the replay is too far from the logs")
    }

    pub fn warnings(&self) -> Vec<String> {
        let workload = &self.as_is().workload;
        let has_times = (0..workload.len() as u32).any(|job| workload.logged_seconds(job).is_some());
        let unchecked = (self.is_of_history && self.baseline.is_some() && !has_times)
            .then(|| "The logs have no finish times to check this replay against.".to_owned());
        let training_overlap = (self.trained_on > 0).then(|| {
            format!(
                "The model was trained on the days of {} in these logs, so yarnwise looks better here than it would on new jobs.",
                counted(self.trained_on, "job")
            )
        });
        let own = self.realism_warning().into_iter().chain(unchecked).chain(self.setup_warnings.clone());
        own.chain(training_overlap).chain(self.unfinished()).collect()
    }

    fn realism_warning(&self) -> Option<String> {
        let realism = self.realism().filter(Realism::is_doubtful)?;
        let verdict = if is_far_off(&realism) {
            format!("Do not rely on these times: the replay is out by a factor of over {FAR_OFF} from")
        } else {
            format!("The replay is over {}% away from", 100.0 * Realism::TOLERANCE)
        };
        Some(format!(
            "{verdict} what really happened. {} Check that the logs have every job, and that --cluster and --baseline give your nodes and scheduler.",
            self.beside_logs(&realism)
        ))
    }

    pub(super) fn agreement(&self) -> Option<String> {
        let realism = self.realism().filter(|realism| !realism.is_doubtful())?;
        Some(format!(
            "The replay is within {}% of what really happened. {}",
            100.0 * Realism::TOLERANCE,
            self.beside_logs(&realism)
        ))
    }

    fn beside_logs(&self, Realism { logged, replayed }: &Realism) -> String {
        let [[mean, logged_mean], [p95, logged_p95]] =
            [[replayed.mean, logged.mean], [replayed.p95, logged.p95]].map(durations);
        format!(
            "Under {}, mean completion is {mean} where the logs have {logged_mean}, and p95 is {p95} where they have {logged_p95}.",
            self.baseline.map_or("", display_name)
        )
    }

    pub fn unfinished(&self) -> Vec<String> {
        let cases = [(&self.results, "")]
            .into_iter()
            .chain(self.change.as_ref().map(|change| (&change.before, " before the change")));
        // Policies that leave out as many jobs for the same cause share one sentence.
        let mut sentences = Vec::<(Vec<String>, String)>::new();
        for (results, when, run) in
            cases.flat_map(|(results, when)| results.runs.iter().map(move |run| (results, when, run)))
        {
            let count_jobs =
                |is: fn(&Fate) -> bool| run.replay.jobs.iter().filter(|job| is(&job.fate)).count();
            let refusal = (0..).zip(&run.replay.jobs).find_map(|(index, job)| match &job.fate {
                Fate::Refused(reason) => Some(format!(
                    "refused as impossible, such as {:?}: {}",
                    results.workload.submission(index).job_id,
                    reason.text
                )),
                _ => None,
            });
            for (count, cause) in [
                (count_jobs(|fate| matches!(fate, Fate::Refused(_))), refusal.as_deref().unwrap_or_default()),
                (
                    count_jobs(|fate| *fate == Fate::OutOfMemory),
                    "out of memory in the largest container allowed",
                ),
                (count_jobs(|fate| *fate == Fate::Stalled), "stopped to end a deadlock"),
            ] {
                if count == 0 {
                    continue;
                }
                let rest = format!("{when}, the times leave out {} {cause}.", counted(count, "job"));
                match sentences.iter_mut().find(|(_, known)| *known == rest) {
                    Some((policies, _)) => policies.push(display_name(run.policy).into()),
                    None => sentences.push((vec![display_name(run.policy).into()], rest)),
                }
            }
        }
        sentences.into_iter().map(|(policies, rest)| format!("Under {}{rest}", listed(&policies))).collect()
    }
}
