use yarnwise_domain::StageOutcome;

use super::*;

fn submission(name: &str) -> Submission {
    let request = StageRequest { memory_mb: Some(8192), vcores: Some(4), ..StageRequest::named("map", 10) };
    Submission { name: name.into(), stages: vec![request], ..Submission::default() }
}

fn outcome(peak_mb: f64) -> Outcome {
    let (task_seconds, cpu_seconds) = (Some(60.0), Some(50.0));
    let stage =
        StageOutcome { peak_memory_mb: Some(peak_mb), task_seconds, cpu_seconds, ..StageOutcome::default() };
    Outcome { stages: vec![stage], ..Outcome::default() }
}

fn run(learner: &mut Learner, peak_mb: f64, times: usize) {
    for _ in 0..times {
        learner.learn_outcome(&submission("nightly"), &outcome(peak_mb));
    }
}

fn advice(learner: &Learner) -> StageAdvice {
    learner.advise(&submission("nightly")).stages.remove(0)
}

fn kill(learner: &mut Learner, memory_mb: u32) {
    learner.learn(&Lesson::Killed { submission: submission("nightly"), stage: 0, memory_mb });
}

fn says(advice: &StageAdvice, code: &str) -> bool {
    advice.steps.iter().any(|step| step.reason.code() == code)
}

#[test]
fn the_request_stands_while_nothing_is_known_or_the_job_has_only_failed() {
    let mut learner = Learner::default();
    for _ in 0..3 {
        let advice = advice(&learner);
        assert_eq!((advice.memory_mb, advice.vcores), (8192, 4));
        assert!(says(&advice, "request_stands"));
        learner.learn_outcome(&submission("nightly"), &Outcome { status: Status::Failed, ..outcome(100.0) });
    }
}

#[test]
fn steady_slack_lowers_memory_and_vcores_to_what_is_used() {
    let mut learner = Learner::default();
    run(&mut learner, 1000.0, 30);
    let advice = advice(&learner);
    assert!((1000..=1152).contains(&advice.memory_mb), "{advice:?}");
    assert_eq!((advice.vcores, advice.task_seconds), (1, Some(60.0)));
}

#[test]
fn two_hundred_kills_at_one_size_are_one_step_up() {
    let mut learner = Learner::default();
    run(&mut learner, 1000.0, 30);
    let before = advice(&learner).memory_mb;
    kill(&mut learner, before);
    let after_one = advice(&learner).memory_mb;
    (0..199).for_each(|_| kill(&mut learner, before));
    assert!(after_one > before);
    assert_eq!(advice(&learner).memory_mb, after_one);
}

#[test]
fn kills_at_the_ceiling_say_so_and_healthy_runs_bring_the_size_back() {
    let mut learner = Learner::new(Sizing { maximum_mb: Some(4096), ..Sizing::default() });
    run(&mut learner, 1000.0, 30);
    kill(&mut learner, 4096);
    let capped = advice(&learner);
    assert_eq!(capped.memory_mb, 4096);
    assert!(
        capped
            .steps
            .iter()
            .any(|step| matches!(step.reason, Reason::Capped { wanted_mb } if wanted_mb > 4096))
    );
    run(&mut learner, 1000.0, 30);
    assert!(advice(&learner).memory_mb <= 1152);
}

#[test]
fn a_type_with_more_work_gets_a_larger_share_but_never_all() {
    let mut learner = Learner::default();
    for _ in 0..50 {
        for (name, seconds) in [("light", 1.0), ("heavy", 1e6)] {
            let mut outcome = Outcome { label: name.into(), ..outcome(1000.0) };
            outcome.stages[0].task_seconds = Some(seconds);
            learner.learn_outcome(&submission(name), &outcome);
        }
    }
    let shares = learner.shares();
    let share = |name| shares.iter().find(|(known, _)| known == name).unwrap().1;
    assert!(share("heavy") > 0.6 && share("light") > 0.05, "{shares:?}");
    assert!((shares.iter().map(|(_, share)| share).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn what_is_learned_survives_being_stored() {
    let mut learner = Learner::default();
    (1..40).for_each(|n| run(&mut learner, 1000.0 + f64::from(n * 37 % 101) / 3.0, 1));
    let stored = serde_json::to_string(learner.learned()).unwrap();
    assert_eq!(&serde_json::from_str::<Learned>(&stored).unwrap(), learner.learned());
}

#[test]
fn a_job_that_failed_for_memory_was_killed_at_its_request() {
    let mut learner = Learner::default();
    let failed =
        Outcome { status: Status::OutOfMemory, stages: vec![StageOutcome::default()], ..Outcome::default() };
    learner.learn_outcome(&submission("nightly"), &failed);
    assert_eq!(advice(&learner).memory_mb, 16384);
}

#[test]
fn stages_reported_apart_are_one_run() {
    let (mut learner, mut reduce) = (Learner::default(), submission("nightly"));
    reduce.stages[0].name = "reduce".into();
    run(&mut learner, 1000.0, 1);
    learner.learn_outcome(&reduce, &outcome(2000.0));
    let rows = learner.quotas().into_iter().filter(|quota| quota.kind == QuotaKind::Signature);
    assert_eq!(
        rows.map(|row| (row.stage, row.runs)).collect::<Vec<_>>(),
        [("map".into(), 1), ("reduce".into(), 1)]
    );
}
