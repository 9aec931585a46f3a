//! Offline analysis of job history.
//!
//! [`evaluate`] replays history through the learner, to show how good its predictions would have been, and
//! [`compare`] does so for an old model and a new one. [`savings`] finds the recurring jobs most worth
//! resizing, and [`diagnose`] says why a job took as long as it did. [`WhatIf`] replays history on a
//! simulated cluster, and a [`Study`] repeats that over changes to the cluster, seeds and sizes.

mod compare;
mod dependencies;
mod diagnosis;
mod evaluate;
mod metrics;
mod oracle;
mod placement_rate;
mod resizing;
mod savings;
mod scaling;
mod study;
mod vpa;
mod waits;
mod whatif;

pub use compare::{CompareError, Comparison, Measure, compare};
pub use dependencies::{Dependencies, DependencySource, RepeatedPair, infer_dependencies};
pub use diagnosis::{Change, Diagnosis, Evidence, Finding, Measure as RunMeasure, TimeSpent, diagnose};
pub use evaluate::{
    Coverage, ErrorBreakdown, EvaluateOptions, Evaluation, GroupErrors, Grouping, Method, Prediction,
    SizingScore, evaluate, evaluate_with_risk_curve,
};
pub use metrics::Metrics;
pub use placement_rate::placements_per_second;
pub use savings::{ExecutorSaving, JobSaving, SizedRun, StageSaving, savings};
pub use scaling::ScalingPoint;
pub use study::{
    Axis, Breakdown, Case, Deadline, DueRun, Estimate, Goal, GroupEffect, JobEffect, Point, PolicyRun,
    Realism, Results, Setting, Smallest, Study, StudyError, Times, WorkloadSource, is_worse,
};
pub use waits::WaitTotal;
pub use whatif::{Deployment, PolicyName, WhatIf};
