use std::fs;

use yarnwise_domain::{Framework, Outcome, StageRequest, Submission};

use super::*;

fn lesson(serial: u32) -> Lesson {
    let stages = vec![StageRequest::named("map", 1)];
    let submission = Submission {
        job_id: format!("run-{serial}"),
        name: "nightly".into(),
        stages,
        ..Submission::default()
    };
    let stage =
        StageOutcome { peak_memory_mb: Some(500.0 + f64::from(serial) / 3.0), ..StageOutcome::default() };
    Lesson::Finished { submission, outcome: Outcome { stages: vec![stage], ..Outcome::default() } }
}

fn open(folder: &Path) -> Result<State, ServeError> {
    State::open(folder, Sizing::default(), None)
}

fn with_three_lessons() -> (tempfile::TempDir, Learned) {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path()).unwrap();
    state.learn("a", (0..3).map(lesson).collect()).unwrap();
    let learned = state.learner.learned().clone();
    (folder, learned)
}

#[test]
fn a_restart_keeps_what_was_learned_and_what_was_seen() {
    let (folder, learned) = with_three_lessons();
    for _ in 0..2 {
        let mut state = open(folder.path()).unwrap();
        assert_eq!(state.learn("a", vec![lesson(1)]).unwrap(), [Verdict::Repeated]);
        assert_eq!(state.learner.learned(), &learned);
    }
}

#[test]
fn a_repeat_in_one_batch_counts_once_and_another_clusters_job_is_news() {
    let (folder, _) = with_three_lessons();
    let verdicts = open(folder.path()).unwrap().learn("b", vec![lesson(1), lesson(1)]).unwrap();
    assert_eq!(verdicts, [Verdict::Learned, Verdict::Repeated]);
}

#[test]
fn a_torn_last_line_loses_only_itself() {
    let (folder, learned) = with_three_lessons();
    let path = folder.path().join("state");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 20]).unwrap();

    let mut state = open(folder.path()).unwrap();

    assert_eq!(state.learn("a", vec![lesson(1), lesson(2)]).unwrap(), [Verdict::Repeated, Verdict::Learned]);
    assert_eq!(state.learner.learned(), &learned);
}

#[test]
fn damage_is_reported_and_never_overwritten() {
    let (folder, _) = with_three_lessons();
    let path = folder.path().join("state");
    let damaged = fs::read_to_string(&path).unwrap().replace("run-1", "run-7");
    fs::write(&path, &damaged).unwrap();

    let error = open(folder.path()).err().unwrap().to_string();

    assert!(error.contains("line 4: it is damaged"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
}

#[test]
fn a_second_server_on_one_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = open(folder.path()).unwrap();
    assert!(open(folder.path()).err().unwrap().to_string().contains("another server"));
}

#[test]
fn a_job_and_its_application_are_one_whether_or_not_a_source_names_the_framework() {
    let report = |id: &str, framework, time| {
        let Lesson::Finished { submission, outcome } = lesson(0) else { unreachable!() };
        let submission =
            Submission { job_id: id.into(), framework, submit_time: Timestamp(time), ..submission };
        Lesson::Finished { submission, outcome }
    };
    let reports = vec![
        report("job_17_0001", Framework::MapReduce, 5),
        report("application_17_0001", Framework::Other, 5),
        report("application_17_0001", Framework::MapReduce, 6),
    ];
    let folder = tempfile::tempdir().unwrap();
    let verdicts = open(folder.path()).unwrap().learn("a", reports).unwrap();
    assert_eq!(verdicts, [Verdict::Learned, Verdict::Repeated, Verdict::Repeated]);
}
