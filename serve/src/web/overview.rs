//! The HTML status page, rendered from `page.html` by MiniJinja, which escapes every value.

use std::sync::Arc;

use minijinja::{Environment, Value, context};
use tonic::Status;
use yarnwise_scheduler::{Quota, Standing};
use yarnwise_sizing::Risk;

use crate::hub::Hub;
use crate::{Grouping, Saving};

const TEMPLATE: &str = include_str!("page.html");
const JOBS_SHOWN: usize = 100;
const ROWS_SHOWN: usize = 300;
const RANKED: usize = 10;
const WAITING_SHOWN: usize = 20;
const TEXT_WIDTH: usize = 90;

pub(super) async fn render(hub: Arc<Hub>) -> Result<String, Status> {
    let mut waiting = Vec::new();
    for cluster in hub.clusters.connected() {
        let jobs = cluster.explain(None, WAITING_SHOWN).await;
        waiting.extend(jobs.into_iter().map(|job| standing(&cluster.name, job)));
    }
    hub.work(|hub| {
        let values = template_values(hub, waiting);
        fill(values).map_err(|fault| Status::internal(fault.to_string()))
    })
    .await
}

fn template_values(hub: &Hub, waiting: Vec<Value>) -> Value {
    let rules = hub.rules.current();
    let status = hub.status();
    let shows_names = rules.config.shows_job_names;
    let shared = hub.writer.read();
    let types = shared.learner.type_quotas();
    let signatures = shared.learner.most_run_signatures(JOBS_SHOWN);
    let [totals, queues, jobs] =
        [Grouping::Cluster, Grouping::Queue, Grouping::Job].map(|by| shared.savings.grouped(by));
    let recent = shared.savings.recent;
    let drift = shared.savings.drift[0].value();
    drop(shared);
    let mut killed: Vec<&Saving> = jobs.iter().filter(|job| job.kills > 0).collect();
    killed.sort_by_key(|job| std::cmp::Reverse((job.is_live, job.kills)));
    let ranked = |rows: &mut dyn Iterator<Item = &Saving>| {
        rows.take(RANKED).map(|row| saving(row, shows_names)).collect::<Vec<_>>()
    };
    let quotas = hub.quotas(&signatures);
    context! {
        trained_until => status.model.as_ref().map(|model| model.last_submission.to_string()),
        status, waiting, shows_names, drift => drift.map(f64::exp_m1),
        risk => match rules.config.startup.sizing.risk { Risk::Share(risk) => Some(risk), Risk::Cheapest => None },
        kill_rates => recent.map(|mode| mode.kill_rate.value()),
        totals => ranked(&mut totals.iter()),
        queues => ranked(&mut queues.iter()),
        jobs => ranked(&mut jobs.iter()),
        killed => ranked(&mut killed.into_iter()),
        types => types.iter().map(|row| quota(row, true)).collect::<Vec<_>>(),
        quotas => quotas.iter().take(ROWS_SHOWN).map(|row| quota(row, shows_names)).collect::<Vec<_>>(),
    }
}

fn standing(cluster: &str, job: Standing) -> Value {
    let Standing { job_id, queue, running_containers, wanted_containers, waited_seconds, reason } = job;
    context! { cluster, job_id, queue, running_containers, wanted_containers, waited_seconds, reason => reason.text }
}

fn saving(row: &Saving, shows_names: bool) -> Value {
    let shown = Saving { name: if shows_names { row.name.clone() } else { String::new() }, ..row.clone() };
    context! { saved_gb_hours => row.saved_gb_hours(), share => row.saved_share(), ..Value::from_serialize(shown) }
}

fn quota(row: &Quota, shows_names: bool) -> Value {
    let Quota {
        job_type,
        user,
        stage,
        runs,
        share,
        memory_mb,
        needed_mb,
        heap_mb,
        vcores,
        work_seconds,
        is_live,
        ..
    } = row;
    context! {
        job_type, user, stage, runs, share, memory_mb, needed_mb, heap_mb, vcores, work_seconds, is_live,
        name => shows_names.then_some(&row.name),
        signature => row.signature.map(|signature| signature.to_string()),
    }
}

fn fill(values: Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.add_filter("number", |number: Option<f64>| number.map_or("–".into(), readable));
    environment.add_filter("percent", |share: Option<f64>| {
        share.map_or("–".into(), |share| format!("{:.1}%", 100.0 * share))
    });
    environment.add_filter("short", |text: &str| match text.char_indices().nth(TEXT_WIDTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    });
    // The `.html` in the name is what switches escaping on.
    environment.render_named_str("page.html", TEMPLATE, values)
}

fn readable(number: f64) -> String {
    if number.abs() < 100.0 && number.fract() != 0.0 {
        return format!("{number:.decimals$}", decimals = if number.abs() < 10.0 { 2 } else { 1 });
    }
    let digits = format!("{:.0}", number.abs());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0.0 { "-" } else { "" }, groups.join(","))
}
