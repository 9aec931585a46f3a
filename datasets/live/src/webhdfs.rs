//! Lists and reads files in HDFS through the WebHDFS REST API.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use yarnwise_logs::{Entry, EntryKind, Files};

use crate::Http;

pub(crate) const API: &str = "/webhdfs/v1";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// A download is given up after this many broken connections with no byte between them.
const MAX_BREAKS: u32 = 3;

pub(crate) struct WebHdfs(pub(crate) Arc<Http>);

#[derive(Deserialize)]
struct StatusReply<T> {
    #[serde(rename = "FileStatus", alias = "FileStatuses")]
    status: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HdfsFileStatus {
    path_suffix: String,
    #[serde(rename = "type")]
    kind: String,
    length: u64,
    modification_time: u64,
}

impl From<HdfsFileStatus> for Entry {
    fn from(status: HdfsFileStatus) -> Self {
        let kind = if status.kind == "DIRECTORY" { EntryKind::Folder } else { EntryKind::File };
        Self {
            name: status.path_suffix.into(),
            kind,
            bytes: status.length,
            modified: status.modification_time,
        }
    }
}

fn request(path: &Path, operation: &str) -> String {
    format!("{}?op={operation}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED))
}

impl WebHdfs {
    fn status<T: DeserializeOwned>(&self, path: &Path, operation: &str) -> io::Result<T> {
        let reply = serde_json::from_slice(&self.0.fetch(&request(path, operation))?);
        reply
            .map(|StatusReply { status }| status)
            .map_err(|cause| io::Error::other(format!("its reply is not WebHDFS's: {cause}")))
    }
}

impl Files for WebHdfs {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let request = request(path, "OPEN");
        let bytes = self.entry(path)?.bytes;
        Ok(Box::new(Download {
            body: self.0.stream(&request)?,
            http: self.0.clone(),
            request,
            offset: 0,
            bytes,
        }))
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        Ok(Entry {
            name: path.file_name().unwrap_or_default().into(),
            ..self.status::<HdfsFileStatus>(path, "GETFILESTATUS")?.into()
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let StatusReply::<Vec<HdfsFileStatus>> { status: all } = self.status(folder, "LISTSTATUS")?;
        Ok(all
            .into_iter()
            .filter(|status| !status.path_suffix.is_empty() && !status.path_suffix.contains('/'))
            .map(Into::into)
            .collect())
    }

    fn show(&self, path: &Path) -> String {
        self.0.show(&path.to_string_lossy())
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.show(path).into()
    }
}

/// A download that resumes where a connection broke. A DataNode gives no length, so only the file's
/// size shows that an end is early.
struct Download {
    http: Arc<Http>,
    request: String,
    body: Box<dyn Read>,
    offset: u64,
    /// The file's size when it was opened. It may have grown since.
    bytes: u64,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        for _ in 0..MAX_BREAKS {
            match self.body.read(buffer) {
                Ok(length) if length > 0 || buffer.is_empty() || self.offset >= self.bytes => {
                    self.offset += length as u64;
                    return Ok(length);
                }
                _ => self.body = self.http.stream(&format!("{}&offset={}", self.request, self.offset))?,
            }
        }
        Err(io::Error::new(
            io::ErrorKind::NotConnected,
            format!("the connection keeps breaking at byte {}", self.offset),
        ))
    }
}
