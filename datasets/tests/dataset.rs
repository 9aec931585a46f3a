use std::fs;
use std::path::Path;

use yarnwise_datasets::{Dataset, DatasetError, History, Ingested, Severity, generated, read_history};
use yarnwise_domain::Status;

fn read(path: &Path) -> History {
    read_history(&[path.to_owned()])
}

#[test]
fn jobs_come_back_whole_with_their_tasks_and_blocks() {
    let (folder, jobs) = (tempfile::tempdir().unwrap(), generated::jobs(1, 12));
    Dataset::ingest(folder.path(), &jobs[..5]).unwrap();
    let second = Dataset::ingest(folder.path(), &jobs).unwrap();
    assert_eq!(second, Ingested { added: 7, already_there: 5, incomplete: 0 });
    assert_eq!(read(folder.path()).jobs, jobs);
}

#[test]
fn an_unfinished_job_waits_until_it_is_whole() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), generated::jobs(1, 1));
    let mut unfinished = whole.clone();
    unfinished[0].outcome.status = Status::Incomplete;
    assert_eq!(Dataset::ingest(folder.path(), &unfinished).unwrap().incomplete, 1);
    assert_eq!(Dataset::ingest(folder.path(), &whole).unwrap().added, 1);
}

#[test]
fn a_part_from_an_interrupted_run_is_not_counted() {
    let (folder, jobs) = (tempfile::tempdir().unwrap(), generated::jobs(1, 4));
    Dataset::ingest(folder.path(), &jobs[..2]).unwrap();
    fs::write(folder.path().join("tasks/part-00002.parquet"), "PAR1 half").unwrap();
    assert!(read(folder.path()).notices.is_empty());
    Dataset::ingest(folder.path(), &jobs).unwrap();
    assert_eq!(read(folder.path()).jobs, jobs);
}

#[test]
fn a_damaged_part_is_named_and_the_others_are_read() {
    let (folder, jobs) = (tempfile::tempdir().unwrap(), generated::jobs(1, 4));
    Dataset::ingest(folder.path(), &jobs[..2]).unwrap();
    Dataset::ingest(folder.path(), &jobs).unwrap();
    let damaged = folder.path().join("stages/part-00001.parquet");
    fs::write(&damaged, "PAR1 half").unwrap();
    let history = read(folder.path());
    assert_eq!(history.jobs, jobs[2..]);
    assert_eq!((history.notices[0].severity, &history.notices[0].path), (Severity::Unreadable, &damaged));
}

#[test]
fn a_lone_parquet_file_is_a_job_table() {
    let (folder, jobs) = (tempfile::tempdir().unwrap(), generated::jobs(1, 1));
    Dataset::ingest(folder.path(), &jobs).unwrap();
    let job = read(&folder.path().join("stages/part-00001.parquet")).jobs.remove(0);
    assert_eq!(
        (&job.submission, &job.outcome, job.master_memory_mb),
        (&jobs[0].submission, &jobs[0].outcome, None)
    );
}

#[test]
fn a_folder_of_other_files_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    assert!(matches!(Dataset::ingest(folder.path(), &generated::jobs(1, 1)), Err(DatasetError::Occupied(_))));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
