//! The manifest, which lists a dataset's parts, in each of its versions.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use yarnwise_storage::{Header, RecordError, read_record, write_record};

pub(crate) const VERSION: u32 = 4;
const HEADER: Header = Header { format: "yarnwise-dataset", version: VERSION };

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub parts: Vec<Part>,
}

/// One part, with the CRC-32s of its files, since their Parquet pages have no checksums.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub number: u64,
    /// The dataset version that wrote it, which says what columns it has.
    pub version: u32,
    pub stages: u32,
    pub tasks: u32,
    /// A part from before version 3 has no such file.
    pub executed_stages: Option<u32>,
}

#[derive(Deserialize)]
struct ManifestV1 {
    parts: Vec<PartV1>,
}

#[derive(Deserialize)]
struct PartV1 {
    number: u64,
    stages: u32,
    tasks: u32,
}

impl From<ManifestV1> for Manifest {
    fn from(ManifestV1 { parts }: ManifestV1) -> Self {
        let part = |PartV1 { number, stages, tasks }| Part {
            number,
            version: 1,
            stages,
            tasks,
            executed_stages: None,
        };
        Self { parts: parts.into_iter().map(part).collect() }
    }
}

impl Manifest {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, RecordError> {
        match HEADER.strip(bytes)? {
            (1, record) => read_record::<ManifestV1>(record).map(Self::from),
            (_, record) => read_record(record),
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        HEADER.write(out)?;
        write_record(out, self)
    }
}
