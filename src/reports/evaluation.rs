//! Shows the results of `evaluate`: waste and kills, calibration, and the confusion matrix of job types.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use serde_json::json;
use yarnwise_analysis::{Coverage, Evaluation, GroupErrors, Grouping, Method, SizingScore};
use yarnwise_features::Target;

use super::model;
use super::words::{change, number};
use crate::flags::Format;
use crate::output::{Grid, Sheet, Value, column, percent, print, print_json};

/// A wider matrix would not fit a terminal. JSON has all of it.
const MATRIX_COLUMNS: [&str; 10] = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10"];
/// A table names so many of the worst groups of each kind. JSON has them all.
const WORST_SHOWN: usize = 3;

pub fn show(format: Format, evaluation: &Evaluation) -> io::Result<()> {
    let sizing = sizing_grid(evaluation);
    let calibration = calibration_grid(evaluation);
    let (importance, features) = model::importance(&evaluation.model, format == Format::Table);
    let time_error = evaluation.time_error.value();
    let requested_time_error = evaluation.requested_time_error.value();
    match format {
        Format::Csv => sizing.print_csv(),
        Format::Json => {
            let cell =
                |((actual, given), jobs)| json!({ "actual": actual, "predicted": given, "jobs": jobs });
            let confusion =
                evaluation.confusion.iter().map(|((actual, given), jobs)| cell(((actual, given), jobs)));
            print_json(&json!({
                "sizing": sizing.json(),
                "calibration": calibration.json(),
                "time_log_error": time_error,
                "requested_time_log_error": requested_time_error,
                "type_accuracy": evaluation.type_accuracy(),
                "confusion": confusion.collect::<Vec<_>>(),
                "breakdown": breakdown_grid(evaluation, usize::MAX).json(),
                "importance": importance.json(features),
            }))
        }
        Format::Table => {
            let mut sections = vec![findings(evaluation).join("\n")];
            if evaluation.sizing.iter().any(|score| score.stages() > 0) {
                sections.push(sizing.text());
            }
            if !calibration.is_empty() {
                sections.push(format!(
                    "Calibration: the share of stages within each predicted percentile\n{}",
                    calibration.text()
                ));
            }
            if let Some(error) = time_error {
                let requested =
                    requested_time_error.map(|error| format!("; of the requested time, {error:.3}"));
                sections
                    .push(format!("Task time: mean log error {error:.3}{}", requested.unwrap_or_default()));
            }
            let worst = breakdown_grid(evaluation, WORST_SHOWN);
            if !worst.is_empty() {
                sections.push(format!("The worst predicted, by mean log error\n{}", worst.text()));
            }
            if let Some(share) = evaluation.type_accuracy() {
                sections.push(format!(
                    "Job types: {} right. Each row's jobs, by the type that they were given\n{}",
                    percent(share),
                    confusion_matrix(evaluation)
                ));
            }
            if !features.is_empty() {
                sections.push(importance.table(features));
            }
            print(sections.join("\n\n"))
        }
    }
}

pub fn findings(evaluation: &Evaluation) -> Vec<String> {
    let [asked, ours] =
        [Method::Requested, Method::Yarnwise].map(|method| &evaluation.sizing[method as usize]);
    let Some((waste, kills)) = ours.waste_gb_hours().zip(ours.kill_rate()) else {
        return vec![
            "No successful job shows its peak memory and its duration, so sizes cannot be judged.".to_owned(),
        ];
    };
    let beside = asked
        .waste_gb_hours()
        .map(|own| format!(", beside {} as requested ({})", number(own), change(own, waste)));
    vec![
        format!(
            "yarnwise's sizes would have wasted {} GiB-hours{}.",
            number(waste),
            beside.unwrap_or_default()
        ),
        format!("{} of first attempts would have been killed for memory.", percent(kills)),
    ]
}

pub fn sizing_grid(evaluation: &Evaluation) -> Grid {
    type SizingRow<'a> = (Method, &'a SizingScore);
    let columns = [
        column("method", "Memory sized by", |(method, _): &SizingRow| method.name()),
        column("stages", "Stages", |(_, score): &SizingRow| score.stages()),
        column("waste_gb_hours", "Waste (GiB-hours)", |(_, score): &SizingRow| score.waste_gb_hours()),
        column("slack", "Slack", |(_, score): &SizingRow| Value::share(score.slack())),
        column("kill_rate", "First attempts killed", |(_, score): &SizingRow| {
            Value::share(score.kill_rate())
        }),
        column("job_kill_rate", "Jobs with a kill", |(_, score): &SizingRow| {
            Value::share(score.job_kill_rate())
        }),
    ];
    Sheet::new("sizing", columns).fill(Method::ALL.into_iter().zip(&evaluation.sizing))
}

pub fn calibration_grid(evaluation: &Evaluation) -> Grid {
    type CalibrationRow<'a> = (Target, &'a Coverage);
    let levels = [("p10", "10%"), ("p50", "50%"), ("p90", "90%"), ("p99", "99%")].into_iter().enumerate();
    let shares = levels.map(|(level, (key, heading))| {
        column(key, heading, move |(_, shares): &CalibrationRow| Value::share(shares.0[level].value()))
    });
    let lead = [
        column("prediction", "Prediction", |(target, _): &CalibrationRow| target.name()),
        column("stages", "Stages", |(_, shares): &CalibrationRow| shares.0[0].count()),
    ];
    let rows =
        Target::ALL.into_iter().zip(&evaluation.coverage).filter(|(_, shares)| shares.0[0].count() > 0);
    Sheet::new("calibration", lead.into_iter().chain(shares)).fill(rows)
}

fn breakdown_grid(evaluation: &Evaluation, most: usize) -> Grid {
    type GroupRow<'a> = (Grouping, &'a GroupErrors);
    let columns = [
        column("by", "By", |(grouping, _): &GroupRow| grouping.name()),
        column("name", "Name", |(_, group): &GroupRow| Value::name(&group.name)),
        column("user", "User", |(_, group): &GroupRow| Value::name(&group.user)),
        column("stages", "Stages", |(_, group): &GroupRow| group.stages),
        column("memory_log_error", "Memory", |(_, group): &GroupRow| group.memory_error.value()),
        column("time_log_error", "Task time", |(_, group): &GroupRow| group.time_error.value()),
        column("kill_rate", "First attempts killed", |(_, group): &GroupRow| {
            Value::share(group.kill_rate.value())
        }),
    ];
    let worst = |grouping| {
        evaluation.breakdown.ranked(grouping).into_iter().take(most).map(move |group| (grouping, group))
    };
    Sheet::new("breakdown", columns).fill(Grouping::ALL.into_iter().flat_map(worst))
}

fn confusion_matrix(evaluation: &Evaluation) -> String {
    type ConfusionRow<'a> = (usize, (&'a str, usize));
    let mut totals = BTreeMap::<&str, usize>::new();
    for ((actual, _), jobs) in &evaluation.confusion {
        *totals.entry(actual).or_default() += jobs;
    }
    let mut types: Vec<(&str, usize)> = totals.into_iter().collect();
    types.sort_by_key(|&(_, jobs)| Reverse(jobs));
    types.truncate(MATRIX_COLUMNS.len());
    let count = |actual: &str, given: &str| {
        evaluation.confusion.get(&(actual.into(), given.into())).copied().unwrap_or(0)
    };
    let given = types.iter().zip(MATRIX_COLUMNS).map(|(&(given, _), heading)| {
        column("", heading, move |(_, (actual, _)): &ConfusionRow| count(actual, given))
    });
    let lead = column("", "Actual type", |(number, (actual, _)): &ConfusionRow| {
        Value::name(&format!("{number} {actual}"))
    });
    let rest = column("", "Other or unknown", |(_, (actual, jobs)): &ConfusionRow| {
        jobs - types.iter().map(|(given, _)| count(actual, given)).sum::<usize>()
    });
    let columns = [lead].into_iter().chain(given).chain([rest]);
    Sheet::new("", columns).table((1..).zip(types.iter().copied()))
}
