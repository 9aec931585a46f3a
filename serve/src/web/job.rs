//! One recurring job's page: its advice with the reasons, its latest runs and kills, and its savings over time.

use minijinja::{Value, context};
use tonic::Status;
use yarnwise_domain::{Explanation, queue_name};
use yarnwise_features::Signature;
use yarnwise_scheduler::{StageAdvice, is_short_of_memory};
use yarnwise_settings::advice_settings;

use super::search::Search;
use super::template::{fill, saving, saving_bars};
use crate::hub::Hub;
use crate::state::RunSummary;

const STAGES_SHOWN: usize = 50;

pub(super) fn render(hub: &Hub, signature: &str) -> Result<String, Status> {
    let unknown = || Status::not_found("no recurring job has this signature");
    let signature: Signature = signature.parse().map_err(|_| unknown())?;
    let rules = hub.rules.current();
    let shows_names = rules.config.shows_job_names;
    let shared = hub.writer.read();
    let (job, advice) = shared.learner.standing_advice(signature, &rules.controls).ok_or_else(unknown)?;
    let job = job.clone();
    let (totals, timeline) = shared.savings.of_job(signature).unwrap_or_default();
    drop(shared);
    let advice = advice.explained();
    let settings = advice_settings(&job.name, &advice);
    let queue = queue_name(&job.queue);
    let largest_mb =
        timeline.runs.iter().flat_map(|run| [run.requested_mb, run.advised_mb, run.peak_mb]).flatten().max();
    let values = context! {
        signature => signature.to_string(), shows_names, name => shows_names.then_some(&job.name),
        user => job.user, queue,
        user_link => Search { user: job.user.clone(), ..Search::default() }.link(0),
        queue_link => Search { queue: queue.into(), ..Search::default() }.link(0),
        job_type => advice.job_type, type_reason => advice.type_reason.text, run_count => advice.runs,
        withheld => advice.withheld.as_ref().map(|reason| &reason.text),
        stages => advice.stages.iter().chain(&advice.driver).take(STAGES_SHOWN).map(stage).collect::<Vec<_>>(),
        settings => settings.text, drops_options => settings.drops_options,
        runs => timeline.runs.iter().rev().map(run).collect::<Vec<_>>(), largest_mb,
        totals => totals.iter().map(|row| saving(row, shows_names)).collect::<Vec<_>>(),
        days => saving_bars(&timeline.days),
    };
    fill(include_str!("job.html"), values)
}

fn stage(stage: &StageAdvice<Explanation>) -> Value {
    let cause = stage.cause();
    let steps = stage
        .steps
        .iter()
        .map(|step| context! { quantity => step.quantity, value => step.value, reason => step.reason.text });
    context! {
        name => stage.request.name, requested_mb => stage.request.containers.memory_mb, memory_mb => stage.memory_mb,
        target_mb => stage.target_mb, needed_mb => stage.needed_mb, heap_mb => stage.jvm.heap_mb, vcores => stage.vcores,
        is_short => is_short_of_memory(&stage.request, stage.needed_mb, &cause), cause => cause.text, steps => steps.collect::<Vec<_>>(),
    }
}

fn run(run: &RunSummary) -> Value {
    let RunSummary {
        job_id,
        submit_time,
        status,
        stage,
        requested_mb,
        advised_mb,
        is_live,
        peak_mb,
        killed_at_mb,
    } = run;
    context! {
        job_id, stage, requested_mb, advised_mb, is_live, peak_mb, killed_at_mb,
        time => submit_time.to_string(), status => status.name(), has_failed => status.is_failure(),
        size_mb => if *is_live { advised_mb } else { requested_mb },
    }
}
