//! The reasons behind each number in a piece of advice. Each has a stable code for programs and a text
//! for people.

use std::fmt;

use yarnwise_domain::Explanation;
use yarnwise_features::CalendarField;
use yarnwise_model::{Cause, Caution, Estimator, FeatureName, ForecastBasis, TypeBasis};
use yarnwise_sizing::StepSource;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    Type(TypeBasis),
    Forecast {
        source: ForecastBasis,
        estimator: Estimator,
        runs: usize,
    },
    Caution(Caution),
    /// A step of the sizing pipeline.
    Sizing(yarnwise_sizing::SizingReason),
    Step(StepSource),
    Margin {
        chance: f64,
    },
    Cheapest {
        chance: f64,
    },
    Steady,
    Strained,
    Heap,
    Overhead,
    AsRequested,
    BusyRuns,
    RequestStands,
    HadoopDefault,
    RequestRaised,
    RequestSuffices,
    RequestUnassured,
    Missed,
    WholeCores,
    ExecutorCores,
    SharedContainer,
    UsefulExecutors,
    MaximumVcores,
    SizesFixed,
    Pinned,
    NotOptedIn,
    SizingOff,
    Shadow,
    TreesStart,
    Feature {
        name: FeatureName,
        times: f32,
    },
    OtherFeatures,
}

impl Reason {
    /// Returns a stable name that programs may rely on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Type(TypeBasis::EarlierRuns { .. }) => "earlier_runs",
            Self::Type(TypeBasis::Classifier) => "classifier",
            Self::Type(TypeBasis::Undecided) => "undecided",
            Self::Type(TypeBasis::Unfamiliar) => "unfamiliar",
            Self::Type(TypeBasis::NoClassifier) => "no_classifier",
            Self::Caution(Caution::LargerInput(_)) => "larger_input",
            Self::Caution(Caution::LargerRequest(_)) => "larger_request",
            Self::Caution(Caution::LatestRunJumped(_)) => "latest_run_jumped",
            Self::Caution(Caution::TypeJumped(_)) => "type_jumped",
            Self::Caution(Caution::Effect(Cause::Calendar(_), _)) => "calendar",
            Self::Caution(Caution::Effect(Cause::Feature(_), _)) => "own_feature",
            Self::Caution(Caution::UnseenNumber(_)) => "unseen_number",
            Self::TreesStart => "trees_start",
            Self::Feature { .. } => "feature",
            Self::OtherFeatures => "other_features",
            Self::RequestRaised => "request_raised",
            Self::Steady => "steady",
            Self::Strained => "strained",
            Self::Sizing(reason) => reason.code(),
            Self::Step(StepSource::Operator) => "given_step",
            Self::Step(StepSource::Site) => "site_step",
            Self::Step(StepSource::YarnDefault | StepSource::PlainDefault) => "default_step",
            Self::Heap => "heap",
            Self::Overhead => "overhead",
            Self::AsRequested => "as_requested",
            Self::BusyRuns => "busy_runs",
            Self::Forecast { .. } => "forecast",
            Self::Margin { .. } => "margin",
            Self::Cheapest { .. } => "cheapest",
            Self::RequestStands => "request_stands",
            Self::HadoopDefault => "hadoop_default",
            Self::RequestSuffices => "request_suffices",
            Self::RequestUnassured => "request_unassured",
            Self::Missed => "risk_missed",
            Self::WholeCores => "whole_cores",
            Self::ExecutorCores => "executor_cores",
            Self::SharedContainer => "shared_container",
            Self::UsefulExecutors => "useful_executors",
            Self::MaximumVcores => "maximum_vcores",
            Self::SizesFixed => "sizes_fixed",
            Self::Pinned => "pinned",
            Self::NotOptedIn => "not_opted_in",
            Self::SizingOff => "sizing_off",
            Self::Shadow => "shadow",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Type(TypeBasis::EarlierRuns { runs }) => write!(f, "by this job's last {}", RunCount(runs)),
            Self::Type(TypeBasis::Classifier) => f.write_str("by the classifier, from the submission"),
            Self::Type(TypeBasis::Undecided) => {
                f.write_str("the classifier's votes are little better than chance")
            }
            Self::Type(TypeBasis::Unfamiliar) => {
                f.write_str("it is like no job that the classifier has seen")
            }
            Self::Type(TypeBasis::NoClassifier) => {
                f.write_str("it has had no successful run, and there is no classifier")
            }
            Self::Caution(Caution::LargerInput(times)) => {
                write!(
                    f,
                    "extended, with a wider margin, to {times:.1} times the most input that a task has had"
                )
            }
            Self::Caution(Caution::LargerRequest(times)) => {
                write!(f, "a wider margin, since it asks for {times:.1} times the most that it did before")
            }
            Self::Caution(Caution::LatestRunJumped(times)) => {
                write!(f, "the latest run used {times:.1} times what was expected")
            }
            Self::Caution(Caution::TypeJumped(times)) => {
                write!(f, "other jobs of its type have since used {times:.1} times what was expected")
            }
            Self::Caution(Caution::Effect(Cause::Calendar(field), times)) => {
                write!(f, "{} it uses {times:.2} times its average", when(field))
            }
            Self::Caution(Caution::Effect(Cause::Feature(name), times)) => {
                write!(f, "with this value of {name} it uses {times:.2} times its average")
            }
            Self::Caution(Caution::UnseenNumber(name)) => {
                write!(f, "extended, with a wider margin, since no run has had this value of {name}")
            }
            Self::TreesStart => f.write_str("where the trained regressor starts"),
            Self::Feature { name, times } => write!(f, "times {times:.2} for the feature \"{name}\""),
            Self::OtherFeatures => f.write_str("after all other features"),
            Self::RequestRaised => f.write_str("the request stands, since its owner has just raised it"),
            Self::Steady => f.write_str("kept as it was, since the change is small"),
            Self::Strained => f.write_str("no lower, since garbage collection or spills rose after a cut"),
            Self::Sizing(reason) => reason.fmt(f),
            Self::Step(source) => source.fmt(f),
            Self::Heap => {
                f.write_str("what the container leaves, up to the heap that last worked or that it needs")
            }
            Self::Overhead => f.write_str("the rest of the container"),
            Self::AsRequested => f.write_str("as requested"),
            Self::BusyRuns => f.write_str("enough for four runs in five"),
            Self::Forecast { source, estimator, runs } => {
                let method = match estimator {
                    Estimator::Nearest => "the runs nearest in input or number of tasks",
                    Estimator::Recent => "the latest runs",
                    Estimator::All => "all its runs",
                    Estimator::LocalCurve => "a curve through runs of similar input",
                    Estimator::Curve => "a curve in input size",
                    Estimator::Request => "the share of the request that gets used",
                    Estimator::Trees => "the trained regressor",
                };
                let whose = match source {
                    ForecastBasis::Signature => "this job",
                    ForecastBasis::JobType => "new jobs of this type",
                    ForecastBasis::Cluster => "new jobs of any type",
                };
                write!(f, "expected from {method}, which fits best over {} of {whose}", RunCount(runs))
            }
            Self::Margin { chance } => {
                write!(f, "a margin that leaves a {}% chance of a kill", percent(chance))
            }
            Self::Cheapest { chance } => write!(
                f,
                "the least memory-time, retries included, at a {}% chance of a kill",
                percent(chance)
            ),
            Self::RequestStands => {
                f.write_str("the request stands: too few successful runs have shown their use")
            }
            Self::HadoopDefault => f.write_str("Hadoop's default: there is no request, and no use on record"),
            Self::RequestSuffices => f.write_str("no more than the request, which is ample"),
            Self::RequestUnassured => f.write_str(
                "the request, as nothing shows that it is too small; at this input the risk is not assured",
            ),
            Self::Missed => {
                f.write_str("widened, since kills across the cluster have lately been above the risk")
            }
            Self::MaximumVcores => f.write_str("no more than the cluster grants a container"),
            Self::SizesFixed => f.write_str("its ResourceManager cannot change a container's size"),
            Self::ExecutorCores => f.write_str("as asked: they set how many tasks share an executor's heap"),
            Self::SharedContainer => {
                f.write_str("as for its other vertices, since Tez gives them all one size")
            }
            Self::UsefulExecutors => {
                f.write_str("in a replay of its recent runs, more would save under 5% of the time")
            }
            Self::Pinned => f.write_str("pinned by the operator"),
            Self::NotOptedIn => f.write_str("neither the job nor its queue has opted in to live sizing"),
            Self::SizingOff => f.write_str("the operator has switched live sizing off"),
            Self::Shadow => f.write_str("the server is in shadow mode"),
            Self::WholeCores => {
                f.write_str("in whole cores, and above the request only for a full core more")
            }
        }
    }
}

fn when(field: CalendarField) -> &'static str {
    match field {
        CalendarField::Hour => "at this hour",
        CalendarField::Weekday => "on this day of the week",
        CalendarField::DayOfMonth | CalendarField::DaysToMonthEnd => "on this day of the month",
        CalendarField::WorkdayOfMonth | CalendarField::WorkdaysToMonthEnd => "on this workday of the month",
        CalendarField::DayOfQuarter | CalendarField::DaysToQuarterEnd => "on this day of the quarter",
    }
}

fn percent(share: f64) -> f64 {
    (share * 1e6).round() / 1e4
}

/// Prints as "1 run" or "3 runs".
struct RunCount(usize);

impl fmt::Display for RunCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} run{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

impl From<Reason> for Explanation {
    fn from(reason: Reason) -> Self {
        Self { code: reason.code().to_owned(), text: reason.to_string() }
    }
}
