//! Builds a `Job` from what was logged of one DAG. Each vertex is a stage, and comes after its parents.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use yarnwise_domain::{
    ContainerGroup, ExecutedStage, Framework, Job, StageRequest, Status, Submission, Timestamp, Trace,
};
use yarnwise_hadoop::workflow;
use yarnwise_scaling::{BusySlots, LoggedTask, shrink_to_budget};

use super::counters::Counter;
use super::entity::{Entity, Plan, time};
use super::hive;
use super::session::Session;
use super::vertex::VertexLog;
use crate::Notes;

const NO_CONFIGURATION: &str =
    "a Tez DAG came without its application's configuration, so its sizes are unknown";
const OTHER_SIZE: &str = "a Tez DAG's tasks had other heaps than its session's configuration gives, so its sizes are unknown; \
    set tez.runtime.convert.user-payload.to.history-text=true to log each query's own sizes";
const SOME_ATTEMPTS: &str = "some of a Tez vertex's task attempts are missing, so its peak is unknown";
const ON_LLAP: &str = "a query ran on LLAP, and had no containers to size";
/// A JVM may round its heap up by this factor.
const HEAP_ROUNDING: f64 = 1.05;

#[derive(Default)]
pub(super) struct DagLog {
    submit: Option<Timestamp>,
    start: Option<Timestamp>,
    finish: Option<Timestamp>,
    status: Option<Status>,
    user: Option<String>,
    queue: Option<String>,
    caller_id: Option<String>,
    plan: Option<Plan>,
    vertices: BTreeMap<u32, VertexLog>,
}

impl DagLog {
    pub fn vertex(&mut self, number: u32) -> &mut VertexLog {
        self.vertices.entry(number).or_default()
    }

    pub fn has_begun(&self) -> bool {
        self.submit.is_some() || self.plan.is_some()
    }

    pub fn add(&mut self, entity: Entity) {
        self.submit = self.submit.or(entity.event_time("_SUBMITTED"));
        self.start = time(entity.info.start_time).or(self.start).or(entity.event_time("_STARTED"));
        self.finish = time(entity.info.end_time).or(entity.event_time("_FINISHED")).or(self.finish);
        let info = &entity.info;
        for (known, given, key) in [
            (&mut self.user, &info.user, "user"),
            (&mut self.queue, &info.queue_name, "queueName"),
            (&mut self.caller_id, &info.caller_id, "callerId"),
        ] {
            *known = known.take().or(given.clone()).or(entity.attribute(key));
        }
        self.status = match info.status.as_deref() {
            Some("SUCCEEDED") => Some(Status::Succeeded),
            Some("FAILED" | "ERROR") => Some(Status::Failed),
            Some("KILLED") => Some(Status::Killed),
            _ => self.status,
        };
        self.plan = entity.info.dag_plan.or(self.plan.take());
    }

    /// `launches` has the time at which each container was launched.
    pub fn into_job(
        mut self,
        id: &str,
        session: &Session,
        launches: &FxHashMap<String, Timestamp>,
        notes: &mut Notes,
    ) -> Result<Job, String> {
        let submit_time = self.submit.or(self.start).ok_or("it has no DAG_SUBMITTED event")?;
        let plan = self.plan.take().ok_or("its plan is missing; add its TEZ_DAG_EXTRA_INFO entity")?;
        let framework = if hive::is_hive(&plan) { Framework::HiveOnTez } else { Framework::Tez };
        let mut job = Job { master_memory_mb: Some(session.settings.master_memory_mb()), ..Job::default() };
        job.submission = Submission {
            job_id: id.to_owned(),
            name: plan.dag_name.clone(),
            user: self.user.take().or(session.user.clone()).unwrap_or_default(),
            queue: self.queue.take().unwrap_or_else(|| session.settings.text("tez.queue.name").to_owned()),
            framework,
            submit_time,
            site: session.settings.site(),
            stages: stages_in_order(&plan)?,
            ..Submission::default()
        };
        if framework == Framework::HiveOnTez {
            let tags = session.settings.text("tez.application.tags");
            hive::describe(&mut job.submission, &plan, self.caller_id.as_deref().unwrap_or_default(), tags);
        }
        // Hive names the query as the caller of each of its DAGs.
        let query = self.caller_id.as_deref().and_then(|caller| caller.split(' ').next());
        let setting =
            |key: &str| if key == workflow::QUERY { query } else { Some(session.settings.text(key)) };
        job.workflow = workflow::run_of("", setting);
        job.submission.workflow_task = workflow::task_of(setting);
        job.outcome.status = self.status.filter(|_| self.finish.is_some()).unwrap_or(Status::Incomplete);
        job.outcome.start_time = self.start;
        job.outcome.finish_time = self.finish.filter(|_| job.is_complete());

        let containers = self.containers(&plan, framework, session, notes);
        for vertex in self.vertices.values_mut().filter(|vertex| vertex.has_only_some_successes()) {
            vertex.forget_successes();
            notes.remark(SOME_ATTEMPTS);
        }
        let startup_seconds = self.startup_seconds(launches, submit_time);
        let mut trace = self.add_vertices(&mut job, &containers);
        trace.startup_seconds = startup_seconds;
        trace.idle_timeout_seconds = session.settings.idle_timeout_seconds();
        trace.partition_bytes = (framework == Framework::HiveOnTez).then(|| session.settings.reducer_bytes());
        job.trace = (!job.attempts.is_empty()).then(|| Box::new(trace));
        Ok(job)
    }

    fn containers(
        &self,
        plan: &Plan,
        framework: Framework,
        session: &Session,
        notes: &mut Notes,
    ) -> ContainerGroup {
        let mut settings = session.settings.clone();
        let mut inputs = plan.vertices.iter().flat_map(|vertex| &vertex.additional_inputs);
        if let Some(own) = inputs.find_map(|input| input.user_payload_as_text.as_ref()) {
            settings.overlay(&own.0);
        }
        let containers = settings.containers(framework);
        let remark = if self.vertices.values().any(|vertex| vertex.is_on_llap) {
            ON_LLAP
        } else if settings.is_empty() {
            NO_CONFIGURATION
        } else if containers.heap_mb.is_some_and(|given_mb| self.rules_out_heap(given_mb.into())) {
            OTHER_SIZE
        } else {
            return containers;
        };
        notes.remark(remark);
        ContainerGroup::default()
    }

    /// A JVM's heap never outgrows its limit, and it maps the whole of that limit from its start.
    fn rules_out_heap(&self, given_mb: f64) -> bool {
        let highest_mb =
            |counter| self.vertices.values().filter_map(|vertex| vertex.highest_mb(counter)).reduce(f64::max);
        highest_mb(Counter::CommittedHeapBytes).is_some_and(|heap_mb| heap_mb > HEAP_ROUNDING * given_mb)
            || highest_mb(Counter::VirtualMemoryBytes).is_some_and(|mapped_mb| mapped_mb < given_mb)
    }

    /// Returns the median time from a new container's launch to its first task.
    fn startup_seconds(
        &self,
        launches: &FxHashMap<String, Timestamp>,
        submit_time: Timestamp,
    ) -> Option<f64> {
        let mut firsts = FxHashMap::default();
        for attempt in self.vertices.values().flat_map(VertexLog::attempt_logs) {
            let (Some(container), Some(start)) = (&attempt.container, attempt.start) else { continue };
            let Some(launch) = launches.get(container).copied().or(attempt.allocated) else { continue };
            let first = firsts.entry(container).or_insert((start, launch));
            *first = (start, launch).min(*first);
        }
        let new = firsts.into_values().filter(|&(_, launch)| launch >= submit_time);
        let mut waits: Vec<i64> = new.map(|(start, launch)| (start - launch).max(0)).collect();
        waits.sort_unstable();
        waits.get(waits.len() / 2).map(|&millis| millis as f64 / 1e3)
    }

    /// Fills in the job's stages and attempts, and returns its trace.
    fn add_vertices(self, job: &mut Job, containers: &ContainerGroup) -> Trace {
        let mut by_name: BTreeMap<String, VertexLog> =
            self.vertices.into_values().map(|vertex| (stage_name(&vertex.name), vertex)).collect();
        let status = job.outcome.status;
        let start = self.start.unwrap_or(job.submission.submit_time);
        let mut indices = FxHashMap::default();
        let mut trace = Trace { slots: Some(1), ..Trace::default() };
        let mut busy = BusySlots::from(start);
        for (index, request) in (0..).zip(&mut job.submission.stages) {
            let mut vertex = by_name.remove(&request.name).unwrap_or_default();
            if vertex.judge_deaths(containers, status == Status::Failed) {
                job.outcome.status = Status::OutOfMemory;
            }
            request.containers = containers.clone();
            request.tasks = vertex.tasks(status == Status::Succeeded);
            // What a DAG read before it stopped is not the size of its input.
            request.input_bytes = vertex.totals().input_bytes().filter(|_| status == Status::Succeeded);
            job.outcome.stages.push(vertex.outcome(containers));

            let parents: Vec<u32> = request.parents.iter().flatten().map(|parent| indices[parent]).collect();
            let parents_end = parents.iter().map(|&parent| trace.stages[parent as usize].finish_time).max();
            let attempts = vertex.attempts(index, containers);
            for task in attempts.iter().filter_map(|attempt| LoggedTask::of(attempt, parents_end)) {
                busy.add(task.start, task.finish);
            }
            let executed = vertex.executed(&attempts, start, parents_end);
            trace.stages.push(ExecutedStage { name: request.name.clone(), parents, ..executed });
            trace.is_partial |= status == Status::Succeeded && !vertex.has_all_attempts();
            job.attempts.extend(attempts);
            indices.insert(request.name.clone(), index);
        }
        shrink_to_budget(&mut trace.stages);
        trace.busy_slots = self.finish.map(|finish| busy.means(start, finish)).unwrap_or_default();
        trace
    }
}

/// The job table separates parents by bars and trims them, and `none` means that there are none.
fn stage_name(vertex: &str) -> String {
    let name = vertex.trim().replace('|', "/");
    if name.is_empty() || name.eq_ignore_ascii_case("none") { format!("({name})") } else { name }
}

/// Returns the vertices by their depth in the graph, and then by name.
fn stages_in_order(plan: &Plan) -> Result<Vec<StageRequest>, String> {
    let mut parents = BTreeMap::<String, BTreeSet<String>>::new();
    for vertex in &plan.vertices {
        parents.entry(stage_name(&vertex.vertex_name)).or_default();
    }
    for edge in &plan.edges {
        let child = parents.entry(stage_name(&edge.output_vertex_name)).or_default();
        child.insert(stage_name(&edge.input_vertex_name));
    }
    let stages = parents.into_iter().map(|(name, parents)| StageRequest {
        parents: Some(parents.into_iter().collect()),
        ..StageRequest::named(&name, 1)
    });
    let job = Submission { stages: stages.collect(), ..Submission::default() };
    job.validate_fields().map_err(|fault| fault.to_string())?;
    let graph = job.graph().map_err(|fault| fault.to_string())?;
    let depths = graph.paths_before(|_| 1.0);
    let mut stages: Vec<(usize, StageRequest)> = job.stages.into_iter().enumerate().collect();
    stages.sort_by_key(|&(stage, _)| depths[graph.phase_of(stage)] as u32);
    Ok(stages.into_iter().map(|(_, stage)| stage).collect())
}
