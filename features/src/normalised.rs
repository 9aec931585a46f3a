//! Normalises a submission: masks its name to a template, and derives the signature of its recurring job.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use yarnwise_domain::{Framework, OwnFeatures, StageOutcome, Submission, digest};
use yarnwise_text::{is_generic_name, is_session_name, template};

use crate::graph_place::{self, GraphPlace};
use crate::{LocalHour, Target};

/// A digest of a job's user and its name without dates and ids, which all runs of a recurring job share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signature(pub u64);

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Signature {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        number.map(Self).ok_or("a signature is 16 hexadecimal digits")
    }
}

/// A submission with its template and signature, which are worked out once.
#[derive(Debug)]
pub struct NormalisedJob<'a> {
    pub submission: &'a Submission,
    /// The masked name, or the masked query where the name is generic. It is empty if both are generic.
    pub template: String,
    pub signature: Option<Signature>,
    /// The job is a session or a stream, which runs until someone stops it.
    pub is_open_ended: bool,
    /// The time of submission on the site's clock. Only `Identities` knows the zone, and sets it.
    pub local_hour: Option<LocalHour>,
    /// The template from the fixed patterns alone, if history has changed it.
    given_template: Option<String>,
    /// The signature of its name alone, and a digest of the workflow's task that launched it.
    pub(crate) launch: Option<(Signature, u64)>,
    /// These are worked out for all stages at once, when the first is asked for.
    graph_places: OnceLock<Vec<GraphPlace>>,
}

impl<'a> NormalisedJob<'a> {
    /// Applies the fixed patterns only. `Identities::identify` adds what history has shown.
    pub fn new(submission: &'a Submission) -> Self {
        let name = template(&submission.name);
        let is_stream =
            submission.framework == Framework::Spark && name.to_ascii_lowercase().contains("streaming");
        let is_open_ended =
            submission.is_open_ended || is_stream || submission.query.is_empty() && is_session_name(&name);
        let unless_generic = |masked: String| (!is_generic_name(&masked)).then_some(masked);
        let template =
            unless_generic(name).or_else(|| unless_generic(template(&submission.query))).unwrap_or_default();
        let signature = (!template.is_empty()).then(|| Signature(digest([&submission.user, &template])));
        Self {
            submission,
            template,
            signature,
            is_open_ended,
            local_hour: None,
            given_template: None,
            launch: None,
            graph_places: OnceLock::new(),
        }
    }

    pub(crate) fn rename(&mut self, template: String) {
        self.signature = Some(Signature(digest([&self.submission.user, &template])));
        let before = std::mem::replace(&mut self.template, template);
        self.given_template.get_or_insert(before);
    }

    pub(crate) fn given_template(&self) -> &str {
        self.given_template.as_ref().unwrap_or(&self.template)
    }

    pub(crate) fn graph_place(&self, stage: usize) -> GraphPlace {
        self.graph_places.get_or_init(|| graph_place::places(self.submission))[stage]
    }

    /// Returns the submission without what is true of this run alone, and without the literals in its name.
    pub fn masked(&self) -> Submission {
        Submission {
            job_id: String::new(),
            name: self.template.clone(),
            query: String::new(),
            after_jobs: Vec::new(),
            own_features: OwnFeatures::default(),
            unfinished: None,
            ..self.submission.clone()
        }
    }

    /// Returns the target's value in an outcome. A session's length is left out, since it predicts nothing.
    pub fn observed(&self, target: Target, outcome: &StageOutcome) -> Option<f32> {
        target.observed(outcome).filter(|_| target != Target::Seconds || !self.is_open_ended)
    }

    /// Returns a stage's own input, or else the first stage's. Later inputs are unknown at submission,
    /// but grow with the first.
    pub fn input_bytes(&self, stage: usize) -> Option<u64> {
        self.submission.stages[stage].input_bytes.or(self.submission.stages[0].input_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(user: &str, name: &str, query: &str) -> Option<Signature> {
        let submission =
            Submission { user: user.into(), name: name.into(), query: query.into(), ..Default::default() };
        NormalisedJob::new(&submission).signature
    }

    #[test]
    fn runs_of_one_job_share_a_signature_that_other_users_and_stages_do_not() {
        let monday = signature("etl", "load 2024-03-04 (Stage-1)", "");
        assert!(monday.is_some());
        assert_eq!(monday, signature("etl", "load 2024-03-05 (Stage-1)", ""));
        assert_ne!(monday, signature("etl", "load 2024-03-04 (Stage-2)", ""));
        assert_ne!(monday, signature("research", "load 2024-03-04 (Stage-1)", ""));
    }

    #[test]
    fn a_generic_name_yields_to_the_query_or_is_no_signature() {
        assert_eq!(signature("etl", "PySparkShell", ""), None);
        let by_query = |query| signature("etl", "HIVE-0b6f3a52-8c1d-4e77-9a10-5d2c7e914f03", query).unwrap();
        assert_eq!(by_query("select a where b = 1"), by_query("select a where b = 2"));
        assert_ne!(by_query("select a where b = 1"), by_query("select c where b = 1"));
    }
}
