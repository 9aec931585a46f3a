//! Variations of a workload: its load is scaled by resampling its jobs, and jobs are moved to other queues.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{Submission, queue_name};

use crate::{Cluster, Workload};

/// A copy arrives within this many jobs of its original, so that the busy hours stay the same.
const NEIGHBOURS: usize = 20;

/// A rule that sends jobs to another queue, written `user:NAME=QUEUE` or `queue:NAME=QUEUE`.
#[derive(Debug, Clone)]
pub struct Move {
    pub is_of_user: bool,
    pub from: String,
    pub to: String,
}

impl FromStr for Move {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':').and_then(|(kind, rest)| Some((kind, rest.rsplit_once('=')?))) {
            Some((kind @ ("user" | "queue"), (from, to))) if !to.is_empty() => {
                Ok(Self { is_of_user: kind == "user", from: from.into(), to: to.into() })
            }
            _ => Err("give user:NAME=QUEUE or queue:NAME=QUEUE"),
        }
    }
}

impl Move {
    pub fn takes(&self, job: &Submission) -> bool {
        let (queue, from) = (queue_name(&job.queue), queue_name(&self.from));
        if self.is_of_user {
            job.user == self.from
        } else {
            queue == from || queue.rsplit('.').next() == Some(from)
        }
    }
}

impl Workload {
    /// Multiplies the number of jobs by `load`, over the same span of time. Jobs are copied or left out at
    /// random, and a copy has no predecessors.
    pub fn scale(&mut self, load: f64, seed: u64) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let times: Vec<_> = self.jobs.iter().map(|job| job.submission.submit_time).collect();
        // Selection sampling picks the jobs that get one more copy, for the fraction of `load`.
        let mut extras = (load.fract() * times.len() as f64).round() as usize;
        for (index, job) in std::mem::take(&mut self.jobs).into_iter().enumerate() {
            let has_extra = random.gen_range(0..times.len() - index) < extras;
            extras -= usize::from(has_extra);
            let count = load as usize + usize::from(has_extra);
            for copy in 1..count {
                let first = times[index.saturating_sub(NEIGHBOURS)];
                let last = times[(index + NEIGHBOURS).min(times.len() - 1)];
                let job_id = format!("{}-copy-{copy}", job.submission.job_id);
                let submit_time = first + random.gen_range(0..=last - first);
                self.jobs.push(crate::plan::JobPlan {
                    submission: Arc::new(Submission {
                        job_id,
                        submit_time,
                        after_jobs: Vec::new(),
                        ..(*job.submission).clone()
                    }),
                    logged_seconds: None,
                    is_copy: true,
                    ..job.clone()
                });
            }
            if count > 0 {
                self.jobs.push(job);
            }
        }
        self.jobs.sort_by_key(|job| job.submission.submit_time);
    }

    /// Applies the site's placement rules and then the moves, and expands short queue names. Logs often give only
    /// the last part of a queue's path, which is enough if just one leaf queue has that name.
    pub fn assign_queues(&mut self, cluster: &Cluster, moves: &[Move]) {
        let queues = &cluster.config().queues;
        let mut paths = BTreeMap::<String, Option<String>>::new();
        for (path, _) in queues.leaves() {
            let leaf = path.rsplit('.').next().unwrap_or_default().to_owned();
            paths.entry(leaf).and_modify(|only| *only = None).or_insert(Some(path));
        }
        let complete = |named: &str| {
            let path = paths.get(queue_name(named)).and_then(Option::as_deref);
            path.filter(|_| queues.find(named).is_none()).unwrap_or(named).to_owned()
        };
        let placement = cluster.placement_rules();
        for (index, job) in (0..).zip(&mut self.jobs) {
            let moved = moves.iter().find(|rule| rule.takes(&job.submission)).map(|rule| complete(&rule.to));
            let placed =
                placement.as_ref().map_or(Ok(None), |rules| rules.place(&job.submission, queues, complete));
            let is_rejected = moved.is_none() && placed.is_err();
            let queue =
                moved.or(placed.unwrap_or_default()).unwrap_or_else(|| complete(&job.submission.queue));
            let cause = is_rejected.then(|| "a placement rule rejects them".to_owned());
            if let Some(cause) = cause.or_else(|| cluster.why_closed(&queue)) {
                self.gaps.closed_queues.insert(queue_name(&queue).to_owned(), cause);
            }
            if queue != job.submission.queue {
                let submission = Arc::make_mut(&mut job.submission);
                let logged_queue = std::mem::replace(&mut submission.queue, queue);
                self.logged_queues.insert(index, logged_queue);
            }
        }
    }
}
