use yarnwise_analysis::{EvaluateOptions, evaluate};
use yarnwise_datasets::sample;

#[test]
fn no_prediction_depends_on_what_was_still_unknown() {
    let jobs = sample::jobs(1, 120);
    let moment = jobs[70].submission.submit_time;
    let mut altered = jobs.clone();
    for outcome in
        altered.iter_mut().map(|job| &mut job.outcome).filter(|outcome| outcome.finish_time > Some(moment))
    {
        outcome.label = "another".into();
        outcome
            .stages
            .iter_mut()
            .for_each(|stage| (stage.peak_memory_mb, stage.task_seconds) = (Some(7000.0), Some(1.0)));
    }
    let predicted = |jobs| {
        let predictions = evaluate(jobs, EvaluateOptions::default()).unwrap().predictions.into_iter();
        predictions
            .map(|row| (row.job_type, row.attempts_mb[0], row.vcores, row.task_seconds))
            .collect::<Vec<_>>()
    };
    let (before, after) = (predicted(&jobs), predicted(&altered));
    assert_eq!(before[..142], after[..142]);
    assert_ne!(before[142..], after[142..]);
}

#[test]
fn attempts_rise_until_one_holds_the_peak() {
    let mut jobs = sample::jobs(1, 80);
    jobs[79].outcome.stages[0].peak_memory_mb = Some(50_000.0);
    let evaluation = evaluate(&jobs, EvaluateOptions::default()).unwrap();
    let (last, killed) = evaluation.predictions[158].attempts_mb.split_last().unwrap();
    assert!(
        *last >= 50_000
            && !killed.is_empty()
            && killed.is_sorted()
            && killed.iter().all(|&size| size < 50_000)
    );
}
