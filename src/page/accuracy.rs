//! The HTML page for `evaluate`. The page for `whatif` shares its charts of waste and calibration.

use anyhow::Result;
use yarnwise_analysis::{EvaluateOptions, Evaluation, Method, SizingScore, evaluate_with_risk_curve};
use yarnwise_domain::{Job, Status};
use yarnwise_features::Target;
use yarnwise_scheduler::Range;

use super::Page;
use super::chart::{Chart, Scale, Trace};
use crate::output::percent;
use crate::reports::evaluation::{calibration_grid, findings, sizing_grid};
use crate::reports::words::{counted, number};

/// `whatif` and `demo` evaluate only this many of the latest jobs, so that they stay quick.
const LATEST_JOBS: usize = 5000;

pub struct AccuracyReport {
    pub evaluation: Evaluation,
    jobs: usize,
}

impl AccuracyReport {
    pub fn new(evaluation: Evaluation, jobs: &[Job]) -> Self {
        Self { evaluation, jobs: jobs.len() }
    }

    pub fn of_latest(jobs: &[Job], options: EvaluateOptions) -> Result<Option<Self>> {
        let latest = &jobs[jobs.len().saturating_sub(LATEST_JOBS)..];
        if latest.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self::new(evaluate_with_risk_curve(latest, options)?, latest)))
    }

    pub(super) fn add_charts(&self, page: &mut Page) {
        let point = |score: &SizingScore| score.kill_rate().zip(score.waste_gb_hours());
        let risks: Vec<String> =
            self.evaluation.by_risk.iter().map(|(risk, _)| format!("{}%", 100.0 * risk)).collect();
        let ours = Trace {
            name: "yarnwise".into(),
            points: self.evaluation.by_risk.iter().filter_map(|(_, score)| point(score)).collect(),
            has_line: true,
            has_dots: true,
            ..Trace::default()
        };
        let rules = Method::ALL
            .into_iter()
            .zip(&self.evaluation.sizing)
            .filter(|(method, _)| *method != Method::Yarnwise);
        let rules = rules.zip(1..).map(|((method, score), colour)| Trace {
            name: method.name().into(),
            colour,
            points: point(score).into_iter().collect(),
            has_dots: true,
            ..Trace::default()
        });
        let text = format!(
            "Ways of sizing containers, over {}. Lower and further left is better. yarnwise is shown at risks of {}.",
            counted(self.jobs, "job"),
            risks.join(", ")
        );
        page.add_chart(
            "Waste against kills",
            &text,
            Chart::new(
                ("First attempts killed", Scale::Share),
                ("Waste, in GiB-hours", Scale::Number),
                rules.chain([ours]).collect(),
            ),
        );

        let guide = Trace {
            points: vec![(0.0, 0.0), (1.0, 1.0)],
            has_line: true,
            is_guide: true,
            ..Trace::default()
        };
        let targets = Target::ALL.into_iter().zip(&self.evaluation.coverage).zip([0, 4, 5]).map(
            |((target, shares), colour)| {
                let points = Range::LEVELS
                    .into_iter()
                    .zip(&shares.0)
                    .filter_map(|(level, share)| Some((level, share.value()?)));
                Trace {
                    name: target.name().into(),
                    colour,
                    points: points.collect(),
                    has_line: true,
                    has_dots: true,
                    ..Trace::default()
                }
            },
        );
        let text = "How often a stage stayed within each predicted percentile. On the dashed line, the predictions mean what they say.";
        page.add_chart(
            "Calibration",
            text,
            Chart::new(
                ("Predicted percentile", Scale::Share),
                ("Stages within it", Scale::Share),
                [guide].into_iter().chain(targets).collect(),
            ),
        );
    }
}

pub fn evaluation(accuracy: &AccuracyReport, jobs: &[Job], warnings: Vec<String>) -> Page {
    let evaluation = &accuracy.evaluation;
    let [asked, ours] =
        [Method::Requested, Method::Yarnwise].map(|method| &evaluation.sizing[method as usize]);
    let card = |caption: &str, figure: fn(&SizingScore) -> Option<f64>, show: fn(f64) -> String| {
        Some([
            caption.to_owned(),
            show(figure(ours)?),
            figure(asked).map(|own| format!("{} as requested", show(own))).unwrap_or_default(),
        ])
    };
    let cards = [
        card("Waste, in GiB-hours", SizingScore::waste_gb_hours, number),
        card("Memory held and not used", SizingScore::slack, percent),
        card("First attempts killed", SizingScore::kill_rate, percent),
        evaluation
            .type_accuracy()
            .map(|share| ["Job types right".into(), percent(share), "at submission".into()]),
    ];
    let mut page = Page {
        title: "How good the advice would have been",
        setting: format!(
            "{}, each predicted from those that had finished before it. Kills are simulated from the logged peaks.",
            counted(jobs.len(), "job")
        ),
        cards: cards.into_iter().flatten().collect(),
        findings: findings(evaluation),
        warnings,
        ..Page::default()
    };
    accuracy.add_charts(&mut page);
    page.add_chart(
        "Sizes and peaks over time",
        "Means for each stretch of stages, in order of submission.",
        sizes_over_time(evaluation, jobs),
    );
    page.add_chart(
        "Task times",
        "Each dot is a stage. On the dashed line, the prediction was exact.",
        task_times(evaluation, jobs),
    );
    page.add_table("Sizing", "", &sizing_grid(evaluation));
    page.add_table("Calibration in figures", "", &calibration_grid(evaluation));
    page
}

fn sizes_over_time(evaluation: &Evaluation, jobs: &[Job]) -> Option<Chart> {
    let stages = evaluation
        .predictions
        .iter()
        .filter(|row| jobs[row.job].outcome.status == Status::Succeeded)
        .filter_map(|row| {
            let request = &jobs[row.job].submission.stages[row.stage];
            let result = &jobs[row.job].outcome.stages[row.stage];
            Some([
                request.containers.memory_mb.map(f64::from),
                row.attempts_mb.first().copied().map(f64::from),
                Some(result.peak_memory_mb?),
            ])
        });
    let stages: Vec<_> = stages.collect();
    let stretch_length = stages.len() / 50 + 1;
    let traces = [("requested", 1), ("advised", 0), ("peak", 4)].into_iter().enumerate().map(
        |(kind, (name, colour))| {
            let means = stages.chunks(stretch_length).map(|stretch| {
                stretch.iter().filter_map(|sizes| sizes[kind]).collect::<yarnwise_domain::Mean>().value()
            });
            Trace {
                name: name.into(),
                colour,
                points: means
                    .enumerate()
                    .filter_map(|(at, mb)| Some(((at * stretch_length) as f64, mb?)))
                    .collect(),
                has_line: true,
                ..Trace::default()
            }
        },
    );
    Chart::new(("Stages so far", Scale::Number), ("MiB", Scale::Number), traces.collect())
}

fn task_times(evaluation: &Evaluation, jobs: &[Job]) -> Option<Chart> {
    let pairs = evaluation.predictions.iter().filter_map(|row| {
        Some((jobs[row.job].outcome.stages[row.stage].task_seconds?.max(0.1), row.task_seconds?.max(0.1)))
    });
    let points: Vec<_> = pairs.collect();
    Chart::agreement(["Logged", "Predicted"], Trace { name: "stages".into(), points, ..Trace::default() })
}
