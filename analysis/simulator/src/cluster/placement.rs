//! Capacity's queue mappings and Fair's placement rules, which choose a job's queue.
//!
//! A log has the queue that a job ended up in, and not its user's groups. So a job that reaches a rule about
//! groups keeps its logged queue.

use serde_json::Value;
use yarnwise_domain::{QueueRules, Submission, queue_name};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PlacementRules {
    pub rules: Vec<PlacementRule>,
    /// Otherwise they apply only to a job that names no queue.
    pub overrides: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PlacementRule {
    pub user: Option<String>,
    pub job_name: Option<String>,
    /// A path, in which `%user`, `%application` and `%specified` stand for the job's own. With any other `%`,
    /// the queue cannot be known.
    pub target: String,
    pub creates: bool,
}

const BY_GROUP: &str = "%primary_group";
pub(super) const REJECT: &str = "%reject";

pub(crate) struct Rejected;

impl PlacementRule {
    pub fn to(target: &str, creates: bool) -> Self {
        Self { user: None, job_name: None, target: target.to_owned(), creates }
    }

    pub fn needs_groups(&self) -> bool {
        self.target.contains("_group")
    }

    /// Parses one of Capacity's mappings, such as `u:%user:users.%user`.
    pub fn parse_mapping(text: &str) -> Option<Self> {
        match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["u", "%user", target] => Some(Self::to(target, true)),
            ["u", user, target] => Some(Self { user: Some(user.to_owned()), ..Self::to(target, true) }),
            ["g", _, _] => Some(Self::to(BY_GROUP, true)),
            _ => None,
        }
    }

    /// Parses one of Capacity's mappings by a job's name, such as `nightly:etl`.
    pub fn parse_name_mapping(text: &str) -> Option<Self> {
        let (name, target) = text.split_once(':')?;
        let job_name = Some(name.trim().to_owned()).filter(|name| name != "%application");
        Some(Self { job_name, ..Self::to(target.trim(), true) })
    }

    /// Converts one of the rules in Capacity's JSON.
    pub fn from_json(rule: &Value) -> Option<Self> {
        let under_parent = |leaf: &str| {
            rule["parentQueue"].as_str().map_or(leaf.to_owned(), |parent| format!("{parent}.{leaf}"))
        };
        let target = match rule["policy"].as_str()? {
            _ if rule["type"] == "group" => BY_GROUP.to_owned(),
            "user" => under_parent("%user"),
            "applicationName" => under_parent("%application"),
            "specified" => "%specified".to_owned(),
            "defaultQueue" => "default".to_owned(),
            "custom" => rule["customPlacement"].as_str()?.replace("%default", "default"),
            "reject" => REJECT.to_owned(),
            "setDefaultQueue" => "%logged".to_owned(),
            _ => BY_GROUP.to_owned(),
        };
        let matched = rule["matches"].as_str().filter(|&matches| matches != "*").map(str::to_owned);
        Some(Self {
            user: matched.clone().filter(|_| rule["type"] == "user"),
            job_name: matched.filter(|_| rule["type"] == "application"),
            target,
            creates: rule["create"].as_bool().unwrap_or(true),
        })
    }
}

impl PlacementRules {
    /// Returns `None` if the job keeps its queue. `complete` turns a leaf's name into its path.
    pub fn place(
        &self,
        job: &Submission,
        queues: &QueueRules,
        complete: impl Fn(&str) -> String,
    ) -> Result<Option<String>, Rejected> {
        let names_queue = queue_name(&job.queue) != "default";
        if !names_queue || self.overrides {
            return self.apply(job, names_queue, queues, complete);
        }
        // A log may give only the last part of the path of a queue that a rule has made.
        let is_logged_path =
            |path: &String| !queues.allows(&job.queue) && path.ends_with(&format!(".{}", job.queue));
        Ok(self.apply(job, false, queues, complete).ok().flatten().filter(is_logged_path))
    }

    fn apply(
        &self,
        job: &Submission,
        names_queue: bool,
        queues: &QueueRules,
        complete: impl Fn(&str) -> String,
    ) -> Result<Option<String>, Rejected> {
        let applies = |rule: &&PlacementRule| {
            rule.user.as_ref().is_none_or(|user| *user == job.user)
                && rule.job_name.as_ref().is_none_or(|name| *name == job.name)
                && (names_queue || !rule.target.contains("%specified"))
                && (!job.user.is_empty() || !rule.target.contains("%user"))
        };
        for rule in self.rules.iter().filter(applies) {
            if rule.target == REJECT {
                return Err(Rejected);
            }
            let step = |step: &str| match step {
                // Hadoop spells a dot in a user's name this way, so that it makes no child queue.
                "%user" => Some(job.user.replace('.', "_dot_")),
                "%application" => Some(job.name.replace('.', "_dot_")),
                "%specified" => Some(job.queue.clone()),
                _ => (!step.starts_with('%')).then(|| step.to_owned()),
            };
            let Some(steps) = rule.target.split('.').map(step).collect::<Option<Vec<String>>>() else {
                break;
            };
            let path = complete(&steps.join("."));
            let is_leaf = queues.find(&path).map(|queue| queue.children.is_empty());
            if is_leaf.unwrap_or(rule.creates && queues.allows(&path)) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}
