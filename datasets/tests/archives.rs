//! Archives and workbooks, which are read as the files and the table in them would be.

use std::io::{Cursor, Write};
use std::path::Path;

use yarnwise_datasets::{FileReport, FileStatus, Sources, Writer, sample};
use yarnwise_domain::{Job, Status, Timestamp};
use zip::write::SimpleFileOptions;

const TABLE: &str = "job_id,submit_time\nfirst,2024-03-01 12:00:00\n";

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tarred(folder: &Path) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("logs", folder).unwrap();
    tar.into_inner().unwrap()
}

fn read(bytes: &[u8]) -> (Vec<Job>, FileReport) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("saved"), bytes).unwrap();
    let mut reports = Vec::new();
    let jobs = Sources::at(folder.path()).read(&mut |report| reports.push(report));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    (jobs, reports.remove(0))
}

fn failure(bytes: &[u8]) -> String {
    match read(bytes).1.verdict {
        FileStatus::Failed(cause) => cause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_sample_is_the_same_in_a_tar_file_within_a_zip_and_in_a_dataset() {
    let folder = tempfile::tempdir().unwrap();
    sample::save(folder.path()).unwrap();
    let expected = sample::jobs().unwrap();
    let (jobs, report) = read(&zipped(&[("logs.tar", &tarred(folder.path()))]));
    assert!(jobs == expected && report.notes.faults.is_empty(), "{:?}", report.notes);

    let dataset = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(dataset.path()).unwrap();
    writer.add(jobs).unwrap();
    writer.commit().unwrap();
    for (stored, logged) in Sources::at(dataset.path()).read(&mut drop).iter().zip(&expected) {
        assert_eq!(stored, logged);
    }
}

#[test]
fn a_members_path_leads_nowhere_and_a_damaged_member_loses_no_other() {
    let other = TABLE.replace("first", "other");
    let mut bytes = zipped(&[("../../a.csv", TABLE.as_bytes()), ("b.csv", other.as_bytes())]);
    assert_eq!(read(&bytes).0.len(), 2);
    let content = bytes.windows(5).position(|name| name == b"b.csv").unwrap() + 10;
    bytes[content] ^= 0x55;
    let (jobs, report) = read(&bytes);
    assert_eq!(jobs.len(), 1);
    assert!(report.notes.faults[0].starts_with("b.csv: "), "{:?}", report.notes);
}

#[test]
fn archives_nest_three_deep_and_no_more() {
    let nested = |depth| (0..depth).fold(TABLE.as_bytes().to_vec(), |inner, _| zipped(&[("inner", &inner)]));
    assert_eq!(read(&nested(3)).0.len(), 1);
    assert!(failure(&nested(4)).contains("which is the limit"));
}

#[test]
fn a_tar_files_hard_links_are_read_and_a_cut_between_its_members_is_seen() {
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(TABLE.len() as u64);
    tar.append_data(&mut header, ".hidden", TABLE.as_bytes()).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Link);
    tar.append_link(&mut header, "jobs.csv", ".hidden").unwrap();
    let whole = tar.into_inner().unwrap();
    for (bytes, faults) in [(&whole[..], 0), (&whole[..whole.len() - 1024], 1)] {
        let (jobs, report) = read(bytes);
        assert_eq!((jobs.len(), report.notes.faults.len()), (1, faults), "{:?}", report.notes);
    }
}

#[test]
fn an_archive_of_too_many_folders_is_refused() {
    let names: Vec<String> = (0..1100).map(|number| format!("{number}/{}log", "a/".repeat(95))).collect();
    let files: Vec<(&str, &[u8])> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    assert!(failure(&zipped(&files)).contains("limit of 100000 folders"));
}

#[test]
fn a_tez_sessions_configuration_may_come_after_its_dags() {
    let (logs, dataset) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    sample::save(logs.path()).unwrap();
    let tez = logs.path().join("tez/protobuf");
    for (from, to) in [("app_data", ".away"), (".away", "app_data")] {
        std::fs::rename(tez.join(from), tez.join(to)).unwrap();
        Sources::at(&tez).ingest(dataset.path(), false, &mut drop).unwrap();
    }
    assert!(Sources::at(dataset.path()).read(&mut drop) == Sources::at(&tez).read(&mut drop));
}

fn workbook(rows: &str) -> Vec<u8> {
    let relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{relationships}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let book = format!(
        r#"<workbook xmlns:r="{relationships}"><sheets><sheet name="Jobs" sheetId="1" r:id="r1"/></sheets></workbook>"#
    );
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;
    let header: String = ["job_id", "submit_time", "task_seconds", "status"].map(text_cell).concat();
    let sheet = format!(
        "<worksheet><sheetData><row>{}</row><row>{header}</row>{rows}</sheetData></worksheet>",
        text_cell("March")
    );
    zipped(&[
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml").as_bytes()),
        ("xl/styles.xml", styles.as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet.as_bytes()),
    ])
}

fn text_cell(text: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)
}

#[test]
fn a_workbooks_dates_and_durations_are_read_and_a_bad_cell_is_named() {
    let row = |id: &str, status: &str| {
        format!(
            r#"<row>{}<c s="1"><v>45352.5</v></c><c s="2"><v>0.0625</v></c>{}</row>"#,
            text_cell(id),
            text_cell(status)
        )
    };
    let (jobs, report) =
        read(&workbook(&[row("a", "COMPLETED"), row("b", "Cancelled"), row("c", "purple")].concat()));
    let statuses: Vec<Status> = jobs.iter().map(|job| job.outcome.status).collect();
    assert_eq!(statuses, [Status::Succeeded, Status::Killed]);
    assert_eq!(jobs[0].submission.submit_time, Timestamp(1_709_294_400_000));
    assert_eq!(jobs[0].outcome.stages[0].task_seconds, Some(5400.0));
    assert!(report.notes.faults[0].starts_with("sheet \"Jobs\", row 5"), "{:?}", report.notes);
}

#[test]
fn a_formula_without_a_value_is_a_fault_and_not_an_empty_cell() {
    let row = format!(r#"<row>{}<c s="1"><v>45352.5</v></c><c><f>2*10</f><v/></c></row>"#, text_cell("a"));
    assert!(failure(&workbook(&row)).contains("task_seconds is a formula"));
}

#[test]
fn a_workbook_that_states_a_vast_size_is_refused_before_it_is_unpacked() {
    let mut bytes = workbook("");
    let entry = bytes.windows(4).rposition(|magic| magic == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    assert!(failure(&bytes).contains("limit of 16 MiB"), "{}", failure(&bytes));
}
