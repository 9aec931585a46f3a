//! Accumulates one MapReduce job's events, and builds a `Job` from them.

use yarnwise_domain::{AttemptEnd, Framework, Job, Outcome, Status, Submission, Timestamp};
use yarnwise_hadoop::{MapReduceSettings, tags};
use yarnwise_text::{is_generic_name, template};

use super::configuration::Configuration;
use super::counters::Counters;
use super::events::{EventFields, HistoryEvent};
use super::stage::{StageLog, TaskType};
use crate::hosts::Hosts;

#[derive(Default)]
pub(super) struct JobLog {
    pub submission: Submission,
    pub submit_time: Option<Timestamp>,
    pub start_time: Option<Timestamp>,
    end: Option<(Status, Option<Timestamp>)>,
    pub totals: Counters,
    pub maps: StageLog,
    pub reduces: StageLog,
    pub hosts: Hosts,
}

impl JobLog {
    pub fn describe(&mut self, job_id: String, texts: [&str; 3]) {
        let [name, user, queue] = texts.map(str::to_owned);
        self.submission = Submission { job_id, name, user, queue, ..Submission::default() };
    }

    pub fn end_as(&mut self, state: &str, time: Option<Timestamp>) {
        self.end = match state {
            "SUCCESS" | "SUCCEEDED" => Some((Status::Succeeded, time)),
            "FAILED" | "ERROR" => Some((Status::Failed, time)),
            "KILLED" => Some((Status::Killed, time)),
            _ => None,
        };
    }

    pub fn add(&mut self, event: HistoryEvent) {
        let Some(fields) = event.fields.0 else { return };
        if self.submission.job_id.is_empty() {
            self.submission.job_id = fields.jobid.as_str().to_owned();
        }
        match event.kind.as_str() {
            "JOB_SUBMITTED" => {
                self.submit_time = fields.submit_time.known().or(self.submit_time);
                self.submission.job_id = fields.jobid.0.unwrap_or_default();
                self.submission.name = fields.job_name.0.unwrap_or_default();
                self.submission.user = fields.user_name.0.unwrap_or_default();
                self.submission.queue = fields.job_queue_name.0.unwrap_or_default();
            }
            "JOB_QUEUE_CHANGED" => self.submission.queue = fields.job_queue_name.0.unwrap_or_default(),
            "JOB_INFO_CHANGED" => self.submit_time = self.submit_time.or(fields.submit_time.known()),
            "JOB_INITED" => {
                self.start_time = fields.launch_time.known();
                self.maps.planned = fields.total_maps.try_into().ok();
                self.reduces.planned = fields.total_reduces.try_into().ok();
            }
            "JOB_FINISHED" => {
                self.end = Some((Status::Succeeded, fields.finish_time.known()));
                self.totals = fields.total_counters.0.unwrap_or_default();
                self.maps.totals = fields.map_counters.0.unwrap_or_default();
                self.reduces.totals = fields.reduce_counters.0.unwrap_or_default();
            }
            "JOB_FAILED" | "JOB_ERROR" | "JOB_KILLED" => {
                let killed = event.kind == "JOB_KILLED" || fields.job_status.as_str() == "KILLED";
                self.end =
                    Some((if killed { Status::Killed } else { Status::Failed }, fields.finish_time.known()));
            }
            kind => self.add_task_event(kind, fields),
        }
    }

    fn add_task_event(&mut self, kind: &str, fields: Box<EventFields>) {
        // An id is task_<cluster start>_<job>_<m or r>_<index>. Setup and cleanup tasks have other
        // letters.
        let mut parts = fields.taskid.as_str().rsplit('_');
        let Some(task) = parts.next().and_then(|index| index.parse().ok()) else { return };
        let stage = match parts.next() {
            Some("m") => &mut self.maps,
            Some("r") => &mut self.reduces,
            _ => return,
        };
        let host = |name: &str| self.hosts.shared(name);
        let attempt = fields.attempt_id.as_str().rsplit('_').next().and_then(|n| n.parse().ok()).unwrap_or(0);
        let end = match kind.strip_prefix("MAP_").or(kind.strip_prefix("REDUCE_")).unwrap_or(kind) {
            "TASK_STARTED" => {
                return stage
                    .start_task(task, fields.split_locations.as_str().split(',').filter_map(host).collect());
            }
            "TASK_FINISHED" => return stage.finish_task(task, fields.counters.0),
            "ATTEMPT_STARTED" => return stage.start_attempt(task, attempt, fields.start_time.known()),
            "ATTEMPT_FINISHED" => AttemptEnd::Succeeded,
            "ATTEMPT_KILLED" => AttemptEnd::Killed,
            "ATTEMPT_FAILED" => {
                stage.explain_failure(task, attempt, fields.error.as_str());
                AttemptEnd::Failed
            }
            _ => return,
        };
        let place = self.hosts.place(fields.hostname.as_str(), fields.rackname.0.as_deref());
        stage.end_attempt(task, attempt, end, fields.finish_time.known(), place, fields.counters.0);
    }

    pub fn into_job(mut self, configuration: &Configuration) -> Result<Job, String> {
        let (Some(submit_time), false) = (self.submit_time, self.submission.job_id.is_empty()) else {
            return Err("it does not say which job was submitted, and when".to_owned());
        };
        let (mut status, finish_time) = self.end.unwrap_or((Status::Incomplete, None));
        self.maps.judge_deaths(configuration.memory_mb("map"), status);
        self.reduces.judge_deaths(configuration.memory_mb("reduce"), status);
        if status == Status::Failed && (self.maps.died_of_memory() || self.reduces.died_of_memory()) {
            status = Status::OutOfMemory;
        }
        let mut job = Job {
            workflow: configuration.workflow(&self.submission.name),
            submission: Submission {
                submit_time,
                workflow_task: configuration.workflow_task(),
                framework: Framework::MapReduce,
                site: configuration.site(),
                ..self.submission
            },
            outcome: Outcome { status, start_time: self.start_time, finish_time, ..Outcome::default() },
            master_memory_mb: Some(configuration.master_memory_mb()),
            attempts: Vec::new(),
            trace: None,
        };
        if let Some(query) = configuration.hive_query() {
            describe_hive(&mut job.submission, query, tags::user(configuration.tags()));
        }
        let has_reduces = self.reduces.tasks() > 0;
        if self.maps.tasks() > 0 || !has_reduces {
            self.maps.append_to(&mut job, TaskType::Map { sorts: has_reduces }, configuration, &self.totals);
        }
        if has_reduces {
            self.reduces.append_to(&mut job, TaskType::Reduce, configuration, &self.totals);
        }
        tags::restore(&mut job, configuration.tags());
        job.validate().map_err(|invalid| invalid.to_string())?;
        Ok(job)
    }
}

fn describe_hive(submission: &mut Submission, query: &str, tagged_user: Option<&str>) {
    submission.framework = Framework::Hive;
    if is_generic_name(&template(&submission.name)) {
        submission.query = template(query);
        if let Some(user) = tagged_user {
            submission.user = user.to_owned();
        }
    }
}
