//! Answers about yarnwise itself. [`evaluate`] replays history through the learner, to show how
//! good its predictions would have been. [`whatif`] replays it through the RM stub, to compare policies.

mod evaluate;
mod metrics;
mod sizing_score;
mod whatif;

pub use evaluate::{EvaluateOptions, Evaluation, Prediction, evaluate};
pub use metrics::Metrics;
pub use sizing_score::SizingScore;
pub use whatif::{PolicyName, WhatIf};
