use std::io::Write;

use yarnwise_domain::Job;
use yarnwise_logs::table::TableOptions;
use yarnwise_logs::{Content, LocalFiles, LogError};

#[derive(Debug)]
pub struct Reading {
    pub jobs: Vec<Job>,
    pub faults: Vec<String>,
    pub remarks: String,
}

/// The log is the first `parts` files. The error is a failure, or the reason for skipping it.
pub fn read_files(files: &[(&str, &[u8])], parts: usize, options: &TableOptions) -> Result<Reading, String> {
    let (folder, mut jobs) = (tempfile::tempdir().unwrap(), Vec::new());
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    for (path, (_, bytes)) in paths.iter().zip(files) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    match yarnwise_logs::read(&LocalFiles, &paths[..parts], options, &mut |job| jobs.push(job)) {
        Ok(Content::Jobs(notes)) => {
            Ok(Reading { jobs, faults: notes.faults, remarks: notes.remarks.join("\n") })
        }
        Err(LogError::Foreign(reason)) => Err(format!("skipped: {reason}")),
        Ok(Content::Parquet(_)) => Err("Parquet".into()),
        Ok(Content::Archive(..)) => Err("an archive".into()),
        Ok(Content::Separate) => Err("separate logs".into()),
        Err(cause) => Err(cause.to_string()),
    }
}

pub fn try_read(bytes: impl AsRef<[u8]>) -> Result<Reading, String> {
    read_files(&[("log", bytes.as_ref())], 1, &TableOptions::default())
}

/// Of a log without faults.
#[track_caller]
pub fn jobs(bytes: impl AsRef<[u8]>) -> Vec<Job> {
    let reading = try_read(bytes).unwrap();
    assert_eq!(reading.faults, [""; 0]);
    reading.jobs
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// In each of Spark's codecs, a frame for every few hundred bytes.
pub fn compressed(bytes: &[u8]) -> [Vec<u8>; 4] {
    let framed = |start: &[u8], frame: fn(&[u8]) -> Vec<u8>| {
        start.iter().copied().chain(bytes.chunks(700).flat_map(frame)).collect()
    };
    let lz4 = |block: &[u8]| {
        let packed = lz4_flex::compress(block);
        let checksum = twox_hash::XxHash32::oneshot(0x9747_b28c, block) & 0x0fff_ffff;
        [
            b"LZ4Block\x25",
            [packed.len() as u32, block.len() as u32, checksum].map(u32::to_le_bytes).as_flattened(),
            &packed,
        ]
        .concat()
    };
    let snappy = |block: &[u8]| {
        let packed = snap::raw::Encoder::new().compress_vec(block).unwrap();
        [&(packed.len() as u32).to_be_bytes()[..], &packed].concat()
    };
    [
        framed(b"", gzipped),
        framed(b"", |block| zstd::encode_all(block, 1).unwrap()),
        framed(b"", lz4),
        framed(b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01", snappy),
    ]
}
