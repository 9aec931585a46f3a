use yarnwise_domain::{Status, Timestamp};
use yarnwise_logs::{Content, LogError, Reading, read_file};

const EPOCH: &str = "1970-01-01T00:00:00Z";

fn try_read(text: &str) -> Result<Content, LogError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text.replace("EPOCH", EPOCH)).unwrap();
    read_file(file.path())
}

fn read(text: &str) -> Reading {
    match try_read(text).unwrap() {
        Content::Jobs(reading) => reading,
        other => panic!("{other:?}"),
    }
}

#[test]
fn two_columns_are_enough() {
    let job = read("job_id,submit_time\na,EPOCH").jobs.remove(0);
    let stage = &job.submission.stages[0];
    assert_eq!((stage.name.as_str(), stage.tasks, stage.memory_mb), ("main", 1, None));
    assert_eq!(
        (job.outcome.status, job.outcome.finish_time, job.master_memory_mb),
        (Status::Succeeded, None, None)
    );
}

#[test]
fn csv_tsv_and_json_lines_agree_and_the_finish_follows_from_the_stages() {
    let csv = "job_id,stage,submit_time,task_seconds\na,map,EPOCH,1.5\nb,map,EPOCH,\na,reduce,EPOCH,2";
    let json = r#"{"job_id": "a", "stage": "map", "submit_time": "EPOCH", "task_seconds": 1.5}
        {"job_id": "b", "stage": "map", "submit_time": "EPOCH", "task_seconds": null}
        {"job_id": "a", "stage": "reduce", "submit_time": "EPOCH", "task_seconds": 2}"#;
    let jobs = read(csv).jobs;
    assert_eq!((jobs[0].submission.stages.len(), jobs[0].outcome.finish_time), (2, Some(Timestamp(3500))));
    assert_eq!(read(&format!("\u{feff}{}", csv.replace(',', "\t").replace('\n', "\r\n"))).jobs, jobs);
    assert_eq!(read(json).jobs, jobs);
}

#[test]
fn a_bad_row_names_its_line_and_costs_only_its_own_job() {
    for (row, cause) in [
        ("a,reduce,EPOCH,-1", "task_seconds \"-1\" is negative"),
        ("a,reduce,EPOCH,NaN", "task_seconds \"NaN\" is not a number"),
        ("a,reduce,EPOCH,1e300", "task_seconds is 1000"),
        ("a,reduce,yesterday,1", "submit_time \"yesterday\" is not an RFC 3339 time"),
        ("a,reduce,,1", "submit_time is empty"),
        ("a,map,EPOCH,2", "stage \"map\" appears twice"),
        ("a,reduce,EPOCH,1,5", "it has 5 cells, and the header 4"),
    ] {
        let reading =
            read(&format!("job_id,stage,submit_time,task_seconds\na,map,EPOCH,1\n{row}\nb,map,EPOCH,1"));
        assert!(reading.faults[0].starts_with(&format!("line 3: {cause}")), "{:?}", reading.faults);
        assert_eq!(reading.jobs.iter().map(|job| job.submission.job_id.as_str()).collect::<Vec<_>>(), ["b"]);
    }
}

#[test]
fn a_missing_column_is_an_error_and_a_strange_one_is_mentioned() {
    assert_eq!(try_read("job_id,name\na,b").unwrap_err().to_string(), "it has no submit_time column");
    assert!(read("job_id,submit_time,peak_mb\na,EPOCH,1").faults[0].ends_with("ignored: peak_mb"));
}
