//! The status page: the server's mode, the waiting jobs, the savings, and a list of recurring jobs to search.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use minijinja::{Value, context};
use tonic::Status;
use yarnwise_domain::{QueuePaths, Submission, queue_name};
use yarnwise_features::Signature;
use yarnwise_scheduler::{Learner, Standing};
use yarnwise_sizing::Risk;

use super::search::{LONGEST_FIELD, Search};
use super::template::{fill, saving, saving_bars};
use crate::hub::Hub;
use crate::{Grouping, Saving};

const JOBS_SHOWN: usize = 50;
const STAGES_SHOWN: usize = 4;
const RANKED: usize = 10;
const WAITING_SEARCHED: usize = 100;
const WAITING_SHOWN: usize = 20;
/// The filters suggest this many users and queues. Any other can still be typed.
const CHOICES: usize = 500;

pub(super) async fn render(hub: Arc<Hub>, query: Option<String>) -> Result<String, Status> {
    let mut search = Search::parse(query.as_deref())?;
    if !search.queue.is_empty() {
        let paths = |hub: &Hub| {
            Ok(QueuePaths::among(
                hub.writer.read().learner.recurring_jobs().map(|(_, _, job)| job.queue.as_str()),
            ))
        };
        search.paths = hub.work(paths).await?;
    }
    let waiting = waiting(&hub, &search).await;
    hub.work(move |hub| fill(include_str!("overview.html"), template_values(hub, &search, waiting))).await
}

/// Returns the job that the search names by its id, or else the longest waiting ones that match. The scheduler
/// does not say whose they are.
async fn waiting(hub: &Hub, search: &Search) -> Vec<Value> {
    let mut waiting = Vec::new();
    for cluster in hub.clusters.connected() {
        let mut jobs = Vec::new();
        if !search.text.is_empty() {
            jobs = cluster.explain(Some(&search.text), 1).await;
        }
        if jobs.is_empty() {
            jobs =
                cluster.explain(None, if search.is_empty() { WAITING_SHOWN } else { WAITING_SEARCHED }).await;
        }
        jobs.retain(|job| search.matches(&search.user, &job.queue, &[&job.job_id]));
        waiting.extend(jobs.into_iter().take(WAITING_SHOWN).map(|job| standing(&cluster.name, job)));
    }
    waiting
}

fn template_values(hub: &Hub, search: &Search, waiting: Vec<Value>) -> Value {
    let rules = hub.rules.current();
    let status = hub.status();
    let shows_names = rules.config.shows_job_names;
    let shared = hub.writer.read();
    let types = shared.learner.type_quotas();
    let [users, queue_choices] = choices(&shared.learner);
    let is_match = |signature: Signature, job: &Submission| {
        // A hidden name is not searched either, or it could be guessed a letter at a time.
        let name = if shows_names { job.name.as_str() } else { "" };
        search.is_empty()
            || search.matches(&job.user, &job.queue, &[name, &signature.to_string()])
            || shared.savings.has_run(signature, &search.text)
    };
    let mut found: Vec<(Reverse<u64>, Signature)> = (shared.learner.recurring_jobs())
        .filter(|&(signature, _, job)| is_match(signature, job))
        .map(|(signature, runs, _)| (Reverse(runs), signature))
        .collect();
    let [totals, mut queues, mut jobs] =
        [Grouping::Cluster, Grouping::Queue, Grouping::Job].map(|by| shared.savings.grouped(by));
    let one_queue = Some(search.queue.as_str())
        .filter(|queue| shared.savings.timeline(Some(queue)).is_some() && !queue.is_empty());
    let days = shared.savings.timeline(one_queue).and_then(|timeline| saving_bars(&timeline.days));
    let recent = shared.savings.recent;
    let drift = shared.savings.drift[0].value();
    drop(shared);
    found.sort_by_key(|&(runs, _)| runs);
    queues.retain(|row| search.matches_queue(&row.queue));
    if !search.is_empty() {
        let signatures: HashSet<Signature> = found.iter().map(|&(_, signature)| signature).collect();
        jobs.retain(|row| row.signature.parse().is_ok_and(|signature| signatures.contains(&signature)));
    }
    let mut killed: Vec<&Saving> = jobs.iter().filter(|job| job.kills > 0).collect();
    killed.sort_by_key(|job| Reverse((job.is_live, job.kills)));
    let ranked = |rows: &mut dyn Iterator<Item = &Saving>| {
        rows.take(RANKED).map(|row| saving(row, shows_names)).collect::<Vec<_>>()
    };
    let listed = found.iter().skip(search.skip).take(JOBS_SHOWN);
    let next = search.skip.saturating_add(JOBS_SHOWN);
    context! {
        trained_until => status.model.as_ref().map(|model| model.last_submission.to_string()),
        status, waiting, shows_names, drift => drift.map(f64::exp_m1),
        search, is_searching => !search.is_empty(), users, queue_choices, days, one_queue,
        risk => match rules.config.startup.sizing.risk { Risk::Share(risk) => Some(risk), Risk::Cheapest => None },
        kill_rates => recent.map(|mode| mode.kill_rate.value()),
        totals => ranked(&mut totals.iter()),
        queues => ranked(&mut queues.iter()),
        jobs => ranked(&mut jobs.iter()),
        killed => ranked(&mut killed.into_iter()),
        types => types.iter().map(|row| context! { job_type => row.job_type, runs => row.runs, share => row.share, work_seconds => row.work_seconds }).collect::<Vec<_>>(),
        found => found.len(),
        listed => listed.filter_map(|&(_, signature)| listed_job(hub, signature, shows_names)).collect::<Vec<_>>(),
        previous => (search.skip > 0).then(|| search.link(search.skip.saturating_sub(JOBS_SHOWN))),
        next => (next < found.len()).then(|| search.link(next)),
    }
}

/// Returns the users and the queues that the filters suggest.
fn choices(learner: &Learner) -> [Vec<String>; 2] {
    let mut all = [BTreeSet::new(), BTreeSet::new()];
    for (_, _, job) in learner.recurring_jobs() {
        all[0].insert(job.user.as_str());
        all[1].insert(queue_name(&job.queue));
    }
    all.map(|names| {
        names
            .into_iter()
            .filter(|name| (1..=LONGEST_FIELD).contains(&name.len()))
            .take(CHOICES)
            .map(str::to_owned)
            .collect()
    })
}

/// It locks for one job at a time, so that a long list does not block the writer.
fn listed_job(hub: &Hub, signature: Signature, shows_names: bool) -> Option<Value> {
    let shared = hub.writer.read();
    let (job, advice) = shared.learner.standing_advice(signature, &hub.rules.current().controls)?;
    let stages = advice.stages.iter().take(STAGES_SHOWN).map(|stage| {
        context! {
            name => stage.request.name, requested_mb => stage.request.containers.memory_mb,
            memory_mb => stage.memory_mb, needed_mb => stage.needed_mb, heap_mb => stage.jvm.heap_mb, vcores => stage.vcores,
        }
    });
    Some(context! {
        signature => signature.to_string(), name => shows_names.then_some(&job.name), user => job.user,
        queue => queue_name(&job.queue), job_type => advice.job_type, runs => advice.runs, is_live => advice.withheld.is_none(),
        stages => stages.collect::<Vec<_>>(), more_stages => advice.stages.len().saturating_sub(STAGES_SHOWN),
    })
}

fn standing(cluster: &str, job: Standing) -> Value {
    let Standing { job_id, queue, running_containers, wanted_containers, waited_seconds, reason } = job;
    context! { cluster, job_id, queue, running_containers, wanted_containers, waited_seconds, reason => reason.text }
}
