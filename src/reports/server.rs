//! Shows a running server's status and savings.

use std::io;

use yarnwise_serve::{ClusterStatus, Grouping, Saving, ServerStatus};

use crate::flags::Format;
use crate::output::{Sheet, Value, column, note, print, print_json};

pub fn show_status(format: Format, status: &ServerStatus) -> io::Result<()> {
    let model = status.model.as_ref();
    let server = [
        column("version", "Version", |_: &()| status.version.clone()),
        column("shadow", "Shadow", |_: &()| Value::Flag(status.is_shadow)),
        column("sizing_on", "Sizing on", |_: &()| Value::Flag(status.is_sizing_on)),
        column("model", "Model", |_: &()| model.map(|model| model.id.clone())),
        column("training_jobs", "Trained on", |_: &()| model.map(|model| model.training_jobs)),
        column("trained_until", "Up to", |_: &()| model.map(|model| model.last_submission.to_string())),
        column("earlier_models", "Rollbacks left", |_: &()| status.earlier_models),
        column("jobs_learned", "Jobs learned from", |_: &()| status.jobs_learned),
        column("signatures", "Signatures", |_: &()| status.signatures),
        column("disk_fault", "", |_: &()| status.disk_fault.clone()),
    ];
    let clusters = [
        column("name", "Cluster", |cluster: &&ClusterStatus| Value::name(&cluster.name)),
        column("epoch", "Epoch", |cluster: &&ClusterStatus| cluster.epoch),
        column("shadow", "Shadow", |cluster: &&ClusterStatus| Value::Flag(cluster.is_shadow)),
        column("nodes", "Nodes", |cluster: &&ClusterStatus| cluster.nodes),
        column("wanted_nodes", "Wanted", |cluster: &&ClusterStatus| cluster.wanted_nodes),
        column("applications", "Applications", |cluster: &&ClusterStatus| cluster.applications),
        column("waiting_applications", "Waiting", |cluster: &&ClusterStatus| cluster.waiting_applications),
        column("containers", "Containers", |cluster: &&ClusterStatus| cluster.containers),
    ];
    let server = Sheet::new("server", server);
    let clusters = Sheet::new("clusters", clusters);
    if let Some(fault) = &status.disk_fault {
        note(format_args!("warning: it is learning nothing: {fault}"));
    }
    match format {
        Format::Csv => server.print(format, [()]),
        Format::Json => {
            let mut object = server.object(&());
            let with_candidates = status.clusters.iter().map(|cluster| {
                let mut object = clusters.object(&cluster);
                object["drain_candidates"] = cluster.drain_candidates.clone().into();
                object
            });
            object["clusters"] = with_candidates.collect();
            print_json(&object)
        }
        Format::Table if status.clusters.is_empty() => {
            print(format_args!("{}\n\nNo ResourceManager is connected.", server.table([()])))
        }
        Format::Table => {
            print(format_args!("{}\n\n{}", server.table([()]), clusters.table(&status.clusters)))
        }
    }
}

pub fn show_savings(format: Format, grouping: Grouping, savings: Vec<Saving>) -> io::Result<()> {
    let heading = |text, is_shown: bool| if is_shown { text } else { "" };
    let by_job = grouping == Grouping::Job;
    let columns = [
        column("queue", heading("Queue", grouping != Grouping::Cluster), |row: &Saving| {
            Value::name(&row.queue)
        }),
        column("user", heading("User", by_job), |row: &Saving| Value::name(&row.user)),
        column("name", heading("Job", by_job), |row: &Saving| Value::name(&row.name)),
        column("signature", heading("Signature", by_job), |row: &Saving| row.signature.clone()),
        column("mode", "Mode", |row: &Saving| if row.is_live { "live" } else { "shadow" }),
        column("stages", "Stages", |row: &Saving| row.stages),
        column("requested_gb_hours", "Requested (GiB-h)", |row: &Saving| row.requested_gb_hours),
        column("advised_gb_hours", "Advised (GiB-h)", |row: &Saving| row.advised_gb_hours),
        column("saved_gb_hours", "", Saving::saved_gb_hours),
        column("saved", "Saved", |row: &Saving| match row.saved_share() {
            Some(share) if share < 0.0 => Value::saving(share),
            share => Value::share(share),
        }),
        column("slack", "Slack", |row: &Saving| Value::share(row.slack)),
        column("kills", "Kills", |row: &Saving| row.kills),
        column("kills_as_requested", "Kills as requested", |row: &Saving| row.kills_as_requested),
    ];
    if savings.is_empty() {
        note("No job has yet shown its use. `yarnwise observe` reports finished jobs.");
    }
    Sheet::new("savings", columns).print(format, savings)
}
