use std::fmt;

use yarnwise_model::{Estimator, Source, TypeBasis};

#[derive(Debug, Clone, PartialEq)]
pub struct Advice<R = Reason> {
    /// Also the name of its queue, which is a virtual one inside the administrator's.
    pub job_type: String,
    pub confidence: f64,
    pub type_reason: R,
    pub stages: Vec<StageAdvice<R>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StageAdvice<R = Reason> {
    pub stage: String,
    pub memory_mb: u32,
    pub vcores: u32,
    /// The median.
    pub task_seconds: Option<f64>,
    pub steps: Vec<Step<R>>,
}

/// One step on the way to a number, with the value after it.
#[derive(Debug, Clone, PartialEq)]
pub struct Step<R = Reason> {
    /// `memory_mb`, `vcores` or `task_seconds`.
    pub quantity: std::borrow::Cow<'static, str>,
    pub value: f64,
    pub reason: R,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    Type(TypeBasis),
    Forecast { source: Source, estimator: Estimator, runs: usize },
    Margin { risk: f64 },
    Cheapest,
    RequestStands,
    HadoopDefault,
    RequestSuffices,
    Killed { memory_mb: u32 },
    Rounded { step: u32 },
    Capped { wanted_mb: u32 },
    WholeCores,
}

impl Reason {
    /// A name that programs may rely on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Type(TypeBasis::EarlierRuns { .. }) => "earlier_runs",
            Self::Type(TypeBasis::Classifier) => "classifier",
            Self::Type(TypeBasis::Nothing) => "nothing_known",
            Self::Forecast { .. } => "forecast",
            Self::Margin { .. } => "margin",
            Self::Cheapest => "cheapest",
            Self::RequestStands => "request_stands",
            Self::HadoopDefault => "hadoop_default",
            Self::RequestSuffices => "request_suffices",
            Self::Killed { .. } => "killed",
            Self::Rounded { .. } => "rounded",
            Self::Capped { .. } => "capped",
            Self::WholeCores => "whole_cores",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Type(TypeBasis::EarlierRuns { runs }) => write!(f, "by this job's last {}", Runs(runs)),
            Self::Type(TypeBasis::Classifier) => f.write_str("by the classifier, from the submission"),
            Self::Type(TypeBasis::Nothing) => f.write_str("this job is new, and there is no classifier"),
            Self::Forecast { source, estimator, runs } => {
                let method = match estimator {
                    Estimator::Nearest => "the runs with the nearest input size",
                    Estimator::Recent => "the latest runs",
                    Estimator::Line => "a line in input size",
                    Estimator::Request => "the share of the request that gets used",
                    Estimator::Trees => "the trained regressor",
                };
                let whose = match source {
                    Source::Signature => "this job",
                    Source::JobType => "new jobs of this type",
                    Source::Cluster => "new jobs of any type",
                };
                write!(f, "expected from {method}, which fits best over {} of {whose}", Runs(runs))
            }
            Self::Margin { risk } => {
                write!(f, "with the margin that past errors need for a {}% risk", risk * 100.0)
            }
            Self::Cheapest => f.write_str("the size with the least expected memory-time, retries included"),
            Self::RequestStands => {
                f.write_str("the request stands: too few successful runs have shown their use")
            }
            Self::HadoopDefault => f.write_str("Hadoop's default: there is no request, and no use on record"),
            Self::RequestSuffices => f.write_str("no more than the request, which the expected use fits"),
            Self::Killed { memory_mb } => write!(f, "raised after a memory kill at {memory_mb} MiB"),
            Self::Rounded { step } => write!(f, "rounded up to a multiple of {step} MiB"),
            Self::Capped { wanted_mb } => write!(f, "capped at the maximum, though it needs {wanted_mb} MiB"),
            Self::WholeCores => {
                f.write_str("in whole cores, and above the request only for a full core more")
            }
        }
    }
}

struct Runs(usize);

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} run{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

/// A [`Reason`] as it is printed or sent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Explanation {
    pub code: String,
    pub text: String,
}

impl From<Reason> for Explanation {
    fn from(reason: Reason) -> Self {
        Self { code: reason.code().to_owned(), text: reason.to_string() }
    }
}

impl Advice {
    pub fn explained(self) -> Advice<Explanation> {
        let step =
            |step: Step| Step { quantity: step.quantity, value: step.value, reason: step.reason.into() };
        let stages = self.stages.into_iter().map(|stage| StageAdvice {
            stage: stage.stage,
            memory_mb: stage.memory_mb,
            vcores: stage.vcores,
            task_seconds: stage.task_seconds,
            steps: stage.steps.into_iter().map(step).collect(),
        });
        Advice {
            job_type: self.job_type,
            confidence: self.confidence,
            type_reason: self.type_reason.into(),
            stages: stages.collect(),
        }
    }
}
