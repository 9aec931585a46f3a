//! Tests of the durable state: restarts, repeated reports, torn writes and damaged files.

use std::fs;
use std::path::Path;

use yarnwise_domain::{Framework, Outcome, StageOutcome, StageRequest, Submission, Timestamp};
use yarnwise_scheduler::{Feedback, Learned};
use yarnwise_sizing::Sizing;

use super::*;
use crate::ServeError;

fn feedback(serial: u32) -> Feedback {
    let stages = vec![StageRequest::named("map", 1)];
    let submission = Submission {
        job_id: format!("run-{serial}"),
        name: "nightly".into(),
        stages,
        ..Submission::default()
    };
    let stage =
        StageOutcome { peak_memory_mb: Some(500.0 + f64::from(serial) / 3.0), ..StageOutcome::default() };
    Feedback::Finished { submission, outcome: Outcome { stages: vec![stage], ..Outcome::default() } }
}

fn open(folder: &Path) -> Result<State, ServeError> {
    State::open(folder, Sizing::default(), None)
}

fn learn(
    state: &mut State,
    cluster: &str,
    feedback_items: Vec<Feedback>,
) -> Result<Vec<LearnResult>, ServeError> {
    let report = |feedback| Report::new(cluster, ReportOrigin::History, feedback);
    state.learn(feedback_items.into_iter().map(report).collect())
}

fn learned_by(state: &State) -> Learned {
    state.shared.read().learner.learned().clone()
}

fn with_three_reports() -> (tempfile::TempDir, Learned) {
    let folder = tempfile::tempdir().unwrap();
    let mut state = open(folder.path()).unwrap();
    learn(&mut state, "a", (0..3).map(feedback).collect()).unwrap();
    let learned = learned_by(&state);
    (folder, learned)
}

#[test]
fn a_restart_keeps_what_was_learned_and_what_was_seen() {
    let (folder, learned) = with_three_reports();
    for _ in 0..2 {
        let mut state = open(folder.path()).unwrap();
        assert_eq!(learn(&mut state, "a", vec![feedback(1)]).unwrap(), [LearnResult::Repeated]);
        assert_eq!(learned_by(&state), learned);
    }
}

#[test]
fn a_repeat_in_one_batch_counts_once_and_another_clusters_job_is_news() {
    let (folder, _) = with_three_reports();
    let results = learn(&mut open(folder.path()).unwrap(), "b", vec![feedback(1), feedback(1)]).unwrap();
    assert_eq!(results, [LearnResult::Learned, LearnResult::Repeated]);
}

#[test]
fn a_write_torn_at_any_byte_loses_only_itself_and_is_set_aside() {
    let (folder, learned) = with_three_reports();
    let (path, aside) = (folder.path().join("state"), folder.path().join("torn"));
    let bytes = fs::read(&path).unwrap();
    let last_line = bytes[..bytes.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
    for end in (last_line + 1..bytes.len()).rev().step_by(7) {
        fs::write(&path, &bytes[..end]).unwrap();

        let mut state = open(folder.path()).unwrap();

        let results = learn(&mut state, "a", vec![feedback(1), feedback(2)]).unwrap();
        assert_eq!(results, [LearnResult::Repeated, LearnResult::Learned]);
        assert_eq!(learned_by(&state), learned);
        assert!(fs::read(&aside).unwrap().trim_ascii_end().ends_with(bytes[last_line..end].trim_ascii_end()));
    }
}

#[test]
fn a_snapshot_holds_all_that_the_entries_did() {
    let (folder, learned) = with_three_reports();
    let mut state = open(folder.path()).unwrap();
    state.switch_sizing_off(true).unwrap();
    let savings = state.shared.read().savings.clone();
    state.save().unwrap();
    drop(state);

    let mut state = open(folder.path()).unwrap();

    assert_eq!(fs::read_to_string(folder.path().join("state")).unwrap().lines().count(), 2);
    assert_eq!(learn(&mut state, "a", vec![feedback(1)]).unwrap(), [LearnResult::Repeated]);
    assert_eq!(learned_by(&state), learned);
    assert!(state.shared.read().is_sizing_off && state.shared.read().savings == savings);
}

#[test]
fn a_cut_snapshot_is_damage_and_not_a_torn_write() {
    let (folder, _) = with_three_reports();
    open(folder.path()).unwrap().save().unwrap();
    let path = folder.path().join("state");
    let bytes = fs::read(&path).unwrap();
    for end in [0, 10, 60, bytes.len() - 1] {
        fs::write(&path, &bytes[..end]).unwrap();
        assert!(open(folder.path()).err().unwrap().to_string().contains("left as it is"));
        assert_eq!(fs::read(&path).unwrap(), bytes[..end]);
    }
}

#[test]
fn damage_is_reported_and_never_overwritten() {
    let (folder, _) = with_three_reports();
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
        let Feedback::Finished { submission, outcome } = feedback(0) else { unreachable!() };
        let submission =
            Submission { job_id: id.into(), framework, submit_time: Timestamp(time), ..submission };
        Feedback::Finished { submission, outcome }
    };
    let reports = vec![
        report("job_17_0001", Framework::MapReduce, 5),
        report("application_17_0001", Framework::Other, 5),
        report("application_17_0001", Framework::MapReduce, 6),
    ];
    let folder = tempfile::tempdir().unwrap();
    let results = learn(&mut open(folder.path()).unwrap(), "a", reports).unwrap();
    assert_eq!(results, [LearnResult::Learned, LearnResult::Repeated, LearnResult::Repeated]);
}
