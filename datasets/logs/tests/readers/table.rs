use yarnwise_domain::{Status, Timestamp};
use yarnwise_logs::table::{DateOrder, DecimalMark, TableOptions};

use crate::support::{self, Reading, jobs, read_files};

const EPOCH: &str = "1970-01-01T00:00:00Z";
const CLEAN: &str = "job_id,submit_time,requested_memory_mb,task_seconds
a,2024-03-21T12:45:00Z,4096,1234.5
b,2024-04-01T00:00:00Z,1536,1.125
";
pub const SAVED: &str =
    "Jobs of March; by job_id;;\r\n;;;\r\nJob ID;Submit Time;REQUESTED_MEMORY_MB;taskSeconds\r
a;21/03/2024 12:45;4G;1.234,5\r\n;;;\r\n b ;01/04/2024;1.536;1,125\r\n";
pub const JSON_LINES: &str = r#"{"job_id": "a", "submit_time": 1711025100, "requested_memory_mb": "4 GiB", "task_seconds": 1234.5}
{"job_id": "b", "submit_time": 1711929600000, "requested_memory_mb": 1536.0, "task_seconds": "1.125"}"#;

pub fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn try_read(text: &str) -> Result<Reading, String> {
    support::try_read(text.replace("EPOCH", EPOCH))
}

fn read(text: &str) -> Reading {
    try_read(text).unwrap()
}

fn read_with(text: &str, options: TableOptions) -> Reading {
    read_files(&[("jobs.csv", text.as_bytes())], 1, &options).unwrap()
}

#[test]
fn a_table_as_people_save_it_is_the_clean_one() {
    let list = format!("[\n{}]", JSON_LINES.replace("}\n", "},\n"));
    for file in [
        SAVED.into(),
        utf_16(&SAVED.replace(';', "\t")),
        SAVED.replace(';', " | ").into(),
        JSON_LINES.into(),
        list.into(),
        CLEAN.repeat(2).into(),
    ] {
        assert_eq!(jobs(&file), jobs(CLEAN), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn what_no_other_cell_settles_is_refused_until_an_option_does() {
    let text = "job_id;submit_time;task_seconds\na;01/04/2024;1\nb;2024-04-01;1.125";
    let faults = read(text).faults;
    assert!(
        faults[0].starts_with("line 2: submit_time")
            && faults[0].contains("--dates")
            && faults[1].contains("--decimal"),
        "{faults:?}"
    );
    let told = read_with(
        text,
        TableOptions {
            dates: Some(DateOrder::DayFirst),
            decimal: Some(DecimalMark::Comma),
            ..Default::default()
        },
    );
    assert_eq!(
        (told.jobs[0].submission.submit_time, told.jobs[1].outcome.stages[0].task_seconds),
        (told.jobs[1].submission.submit_time, Some(1125.0))
    );
    assert!(told.remarks.contains("taken as UTC"));
}

#[test]
fn other_headers_are_mapped_and_outrank_our_own() {
    let theirs = CLEAN
        .replace("job_id,submit_time", "job_id,Run,Queued At")
        .replace("\na", "\n1,a")
        .replace("\nb", "\n2,b");
    let columns = ["job_id=run", "submit_time=Queued At"].map(|pair| pair.parse().unwrap()).into();
    assert_eq!(read_with(&theirs, TableOptions { columns, ..Default::default() }).jobs, jobs(CLEAN));
}

#[test]
fn a_partition_folder_gives_its_key_to_every_row() {
    let reading =
        read_files(&[("queue=a%2Fb/day=1/part.csv", CLEAN.as_bytes())], 1, &Default::default()).unwrap();
    assert_eq!(reading.jobs[1].submission.queue, "a/b");
}

#[test]
fn lines_are_counted_past_titles_and_windows_line_ends() {
    assert!(read(&SAVED.replace("1.536", "many")).faults[0].starts_with("line 6: requested_memory_mb"));
}

#[test]
fn two_columns_are_enough() {
    let job = read("job_id,submit_time\na,EPOCH").jobs.remove(0);
    let stage = &job.submission.stages[0];
    assert_eq!((stage.name.as_str(), stage.tasks, stage.containers.memory_mb), ("main", 1, None));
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
        ("a,reduce,EPOCH,1.2.3", "task_seconds \"1.2.3\" is not a number"),
        ("a,reduce,EPOCH,1e300", "task_seconds is 1000"),
        ("a,reduce,yesterday,1", "submit_time \"yesterday\" is not a time"),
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
fn a_missing_column_is_named_and_a_strange_one_is_mentioned() {
    assert!(try_read("job_id,name\na,b").unwrap_err().starts_with("skipped: it has no submit_time column"));
    assert!(read("job_id,submit_time,peak_mb\na,EPOCH,1").remarks.contains("ignored: peak_mb;"));
}

#[test]
fn thousands_and_an_open_quote_are_never_misread() {
    for (text, cause) in [
        ("job_id\tsubmit_time\tpeak_memory_mb\na\t21.03.2024\t2.048", "--decimal"),
        ("job_id,submit_time,requested_memory_mb\na,EPOCH,4.000", "--decimal"),
        ("job_id,submit_time,name\na,EPOCH,\"load\nb,EPOCH,sort\n", "line 2: a quote is never closed"),
    ] {
        assert!(read(text).jobs.is_empty() && read(text).faults[0].contains(cause), "{text}");
    }
}

const GRAPH_HEADER: &str = "job_id,submit_time,stage,task_seconds,parents,after_jobs\n";

#[test]
fn stages_may_name_later_parents_and_the_job_ends_with_its_critical_path() {
    let rows = "q,EPOCH,join,5, a | b ,x|y\nq,EPOCH,a,10,none,\nq,EPOCH,b,30,None,\nq,EPOCH,write,1,,\n";
    let job = &read(&format!("{GRAPH_HEADER}{rows}")).jobs[0];
    let parents: Vec<_> = job
        .submission
        .stages
        .iter()
        .map(|stage| stage.parents.as_ref().map(|names| names.join("+")))
        .collect();
    assert_eq!(parents, [Some("a+b".into()), Some(String::new()), Some(String::new()), None]);
    assert_eq!(job.submission.after_jobs, ["x", "y"]);
    assert_eq!(job.outcome.finish_time, Some(Timestamp(35_000)));
}

#[test]
fn a_cycle_or_an_unknown_parent_is_refused_with_its_line_and_other_jobs_are_kept() {
    for (rows, cause) in [
        (
            "q,EPOCH,a,1,b,\nq,EPOCH,b,1,,\n",
            r#"line 3: parents form a cycle: "a" waits for "b" waits for "a""#,
        ),
        ("q,EPOCH,a,1,,\nq,EPOCH,b,1,c,\n", r#"line 4: parents of stage "b" name "c", which is no stage"#),
        ("q,EPOCH,a,1,,r\nr,EPOCH,a,1,,q\n", "line 3: after_jobs form a cycle"),
    ] {
        let reading = read(&format!("{GRAPH_HEADER}good,EPOCH,a,1,,\n{rows}"));
        assert!(reading.faults[0].starts_with(cause), "{:?}", reading.faults);
        assert_eq!(reading.jobs.len(), 1);
    }
}
