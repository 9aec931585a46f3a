//! Sorts entities into the DAGs of their sessions. An entity's id says where it belongs, so they may come
//! in any order.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use yarnwise_domain::{Job, Timestamp, application_of_dag};
use yarnwise_hadoop::tez::TezSettings;

use super::dag::DagLog;
use super::entity::Entity;
use crate::Notes;
use crate::hosts::Hosts;
use crate::notes::checked;

#[derive(Default)]
pub(super) struct Session {
    pub user: Option<String>,
    pub settings: TezSettings,
}

#[derive(Default)]
pub(super) struct Sessions {
    /// The key is the application's serial, such as `17_0001`.
    sessions: BTreeMap<String, Session>,
    /// The key is the DAG's id.
    dags: BTreeMap<String, DagLog>,
    launches: FxHashMap<String, Timestamp>,
    hosts: Hosts,
    pub jobs_given: usize,
}

/// Splits an id such as `attempt_17_0001_3_02_000005_0` into its DAG's id and the numbers after that.
fn within_dag<const N: usize>(serials: &str) -> Option<(String, [u32; N])> {
    let mut numbers = [0; N];
    let mut rest = serials;
    for number in numbers.iter_mut().rev() {
        let (before, last) = rest.rsplit_once('_')?;
        *number = last.parse().ok()?;
        rest = before;
    }
    Some((format!("dag_{rest}"), numbers))
}

impl Sessions {
    pub fn add(&mut self, entity: Entity) {
        let id = entity.id.clone();
        if let Some(serial) = id.strip_prefix("tez_application_") {
            let session = self.sessions.entry(serial.to_owned()).or_default();
            session.user = entity.info.user.clone().or(entity.attribute("user")).or(session.user.take());
            if let Some(configuration) = entity.info.config {
                session.settings = configuration.0;
            }
        } else if let Some(container) = id.strip_prefix("tez_").filter(|id| id.starts_with("container_")) {
            self.launches.extend(entity.event_time("_LAUNCHED").map(|time| (container.to_owned(), time)));
        } else if id.starts_with("dag_") {
            let dag = self.dags.entry(id).or_default();
            for (name, vertex) in &entity.info.vertex_name_id_mapping {
                if let Some((_, [number])) = within_dag(vertex) {
                    dag.vertex(number).name = name.clone();
                }
            }
            dag.add(entity);
        } else if let Some((dag, [vertex])) = id.strip_prefix("vertex_").and_then(within_dag) {
            self.dags.entry(dag).or_default().vertex(vertex).add(entity);
        } else if let Some((dag, [vertex, task, attempt])) = id.strip_prefix("attempt_").and_then(within_dag)
        {
            self.dags.entry(dag).or_default().vertex(vertex).add_attempt(
                (task, attempt),
                entity,
                &mut self.hosts,
            );
        }
    }

    /// Returns the serials of the applications whose configuration has not been seen.
    pub fn unconfigured(&self) -> Vec<String> {
        let serials = self.dags.keys().filter_map(|id| application_of_dag(id));
        let mut serials: Vec<String> =
            serials.filter(|serial| !self.sessions.contains_key(*serial)).map(str::to_owned).collect();
        serials.dedup();
        serials
    }

    /// Passes on the DAGs that it holds, so that a long session needs no more memory than its largest DAG.
    /// Late events of a DAG that has been passed on lack its submission, and are dropped.
    pub fn flush(&mut self, notes: &mut Notes, accept: &mut dyn FnMut(Job)) {
        let unknown = Session::default();
        for (id, dag) in std::mem::take(&mut self.dags) {
            if !dag.has_begun() {
                continue;
            }
            let session = application_of_dag(&id).and_then(|serial| self.sessions.get(serial));
            match dag.into_job(&id, session.unwrap_or(&unknown), &self.launches, notes).and_then(checked) {
                Ok(job) => {
                    self.jobs_given += 1;
                    accept(job);
                }
                Err(cause) => notes.fault(format!("{id}: {cause}; the DAG is left out")),
            }
        }
        self.launches.clear();
    }
}
