//! Finds stages that wait for a few tasks which are far longer than the rest.

use yarnwise_domain::{ExecutedStage, Framework};
use yarnwise_sizing::properties::Property;

use super::finding::setting;
use super::partitions::reads_shuffle;
use super::subject::{Subject, evenly};
use super::{Evidence, Finding};

/// A task is an outlier if it takes this many times as long as the median.
const OUTLIER: f64 = 3.0;
const LEAST_TASKS: u64 = 3;
/// Only so many stages are priced, those with the longest outliers.
const MOST_STAGES: usize = 3;

pub(super) fn find(subject: &Subject) -> Vec<Finding> {
    let excess = |stage: &ExecutedStage| stage.times.longest_seconds() - stage.times.median_seconds();
    let is_skewed = |stage: &ExecutedStage| {
        stage.times.tasks() >= LEAST_TASKS
            && subject.is_costly(stage.times.longest_seconds())
            && stage.times.longest_seconds() >= OUTLIER * stage.times.median_seconds()
    };
    let mut stages: Vec<_> =
        subject.trace.stages.iter().enumerate().filter(|(_, stage)| is_skewed(stage)).collect();
    stages.sort_by(|a, b| excess(b.1).total_cmp(&excess(a.1)));
    stages.into_iter().take(MOST_STAGES).flat_map(|(index, stage)| price(subject, index, stage)).collect()
}

fn price(subject: &Subject, index: usize, stage: &ExecutedStage) -> Vec<Finding> {
    let median_seconds = stage.times.median_seconds();
    let bytes = stage.longest_task_bytes.zip(stage.median_task_bytes).filter(|&(longest, _)| longest > 0);
    let data_ratio = bytes.map(|(longest, median)| longest as f64 / median.max(1) as f64);
    let evidence =
        Evidence::Skew { longest_seconds: stage.times.longest_seconds(), median_seconds, data_ratio };
    // The work stays the same, and is shared evenly.
    let even = evenly(stage.times.total_seconds(), stage.times.tasks());
    let cost = subject.cost(|other, _| (other == index).then(|| even.clone()));
    let has_skewed_data = data_ratio >= Some(Evidence::SKEWED_DATA);
    let settings = if has_skewed_data && reads_shuffle(stage) { settings(subject) } else { Vec::new() };
    subject.finding(evidence, Some(index), cost, settings)
}

/// These settings split the largest partitions of a join.
fn settings(subject: &Subject) -> Vec<Property> {
    match subject.framework() {
        Framework::Spark if subject.trace.is_adaptive != Some(true) && !subject.is_before_spark_3() => {
            vec![
                setting("spark.sql.adaptive.enabled", true),
                setting("spark.sql.adaptive.skewJoin.enabled", true),
            ]
        }
        // Hive's skew join works only on MapReduce.
        Framework::Hive => vec![setting("hive.optimize.skewjoin", true)],
        _ => Vec::new(),
    }
}
