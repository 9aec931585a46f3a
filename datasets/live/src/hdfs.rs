//! Lists and reads files in HDFS through its own protocol, under the site's configuration.

use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};

use hdfs_native::HdfsError;
use hdfs_native::client::FileStatus;
use hdfs_native::sync::{Client, ClientBuilder};
use yarnwise_hadoop::{Properties, configuration_folder};
use yarnwise_logs::{Entry, EntryKind, Files};

use crate::{ConnectOptions, Keytab, kerberos};

const DEFAULT_PORT: u16 = 8020;
/// NameNodes that a URL lists become a name service of this name.
const LISTED_SERVICE: &str = "listed-in-url";
const TIMEOUT_KEYS: [&str; 3] =
    ["ipc.client.connect.timeout", "ipc.client.rpc-timeout.ms", "dfs.client.socket-timeout"];
const MAX_MESSAGE_CHARS: usize = 200;

pub(crate) struct Hdfs {
    client: Client,
    /// This is `hdfs://NAME`, for messages.
    origin: String,
    keytab: Option<Keytab>,
}

pub(crate) fn is_hdfs(url: &str) -> bool {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("hdfs" | "viewfs"))
}

impl Hdfs {
    /// Also returns the URL's path. As in Hadoop, that is taken as it is written, with no escapes.
    pub(crate) fn connect(url: &str, options: &ConnectOptions) -> io::Result<(Self, PathBuf)> {
        let invalid = |cause: String| io::Error::new(ErrorKind::InvalidInput, cause);
        let mut site = match configuration_folder() {
            Some(folder) => {
                Properties::in_folder(&folder, &["core-site.xml", "hdfs-site.xml"]).map_err(invalid)?
            }
            None => Properties::default(),
        }
        .expanded();
        let (origin, path) = split(url, &site).map_err(invalid)?;
        let target = name_nodes(&origin, &mut site);
        for key in TIMEOUT_KEYS {
            site.set(key, &options.timeout.as_millis().max(1).to_string());
        }
        // The library would read the files again, without their includes and variables, so it gets no folder.
        let mut builder =
            ClientBuilder::new().with_url(target).with_config_dir("/dev/null").with_config(site.iter());
        if let Some(keytab) = &options.keytab {
            builder = builder
                .with_kerberos_principal(&keytab.principal)
                .with_kerberos_keytab(keytab.checked_path()?);
        }
        let client = builder.build().map_err(|cause| invalid(cause.to_string()))?;
        Ok((Self { client, origin, keytab: options.keytab.clone() }, path))
    }

    fn failure(&self, error: HdfsError) -> io::Error {
        failure(error, self.keytab.as_ref())
    }
}

/// Returns the URL's origin, which is the site's default file system if it names none, and its path.
fn split(url: &str, site: &Properties) -> Result<(String, PathBuf), String> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = PathBuf::from(format!("/{}", path.trim_matches('/')));
    let scheme = scheme.to_ascii_lowercase();
    if hosts.contains('@') {
        return Err("a user in a URL is not supported; set HADOOP_USER_NAME, or use Kerberos".into());
    }
    if !hosts.is_empty() {
        return Ok((format!("{scheme}://{hosts}"), path));
    }
    let default = site.get("fs.defaultFS").or(site.get("fs.default.name"));
    match default.filter(|default| default.starts_with(&format!("{scheme}://"))) {
        Some(default) => Ok((default.trim_end_matches('/').to_owned(), path)),
        None => Err(format!(
            "it names no NameNode, and no core-site.xml has a {scheme}:// address as fs.defaultFS; set HADOOP_CONF_DIR"
        )),
    }
}

/// Returns the origin as the library takes it: a name service with standbys, or one host and port.
fn name_nodes(origin: &str, site: &mut Properties) -> String {
    let Some(name) = origin.strip_prefix("hdfs://") else { return origin.to_owned() };
    let with_port =
        |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:{DEFAULT_PORT}") };
    if name.contains(',') {
        let ids: Vec<String> = (0..name.split(',').count()).map(|id| id.to_string()).collect();
        for (id, host) in ids.iter().zip(name.split(',')) {
            site.set(&format!("dfs.namenode.rpc-address.{LISTED_SERVICE}.{id}"), &with_port(host));
        }
        site.set(&format!("dfs.ha.namenodes.{LISTED_SERVICE}"), &ids.join(","));
        return format!("hdfs://{LISTED_SERVICE}");
    }
    let key = format!("dfs.ha.namenodes.{name}");
    if let Some(ids) = site.get(&key) {
        // Hadoop allows spaces in the list, and the library does not.
        let ids: String = ids.split_whitespace().collect();
        site.set(&key, &ids);
        return origin.to_owned();
    }
    // With no standby to wait for, three tries are enough.
    site.set("dfs.client.failover.max.attempts", "2");
    format!("hdfs://{}", with_port(site.get(&format!("dfs.namenode.rpc-address.{name}")).unwrap_or(name)))
}

fn failure(error: HdfsError, keytab: Option<&Keytab>) -> io::Error {
    // A NameNode sends its whole stack trace.
    let first_line = |text: &str| {
        text.lines().next().unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect::<String>()
    };
    match error {
        HdfsError::GSSAPIError(_, _, cause) => kerberos::failure(&cause, keytab),
        HdfsError::OperationFailed(cause) if cause.contains(kerberos::NO_LIBRARY) => {
            kerberos::failure(&cause, keytab)
        }
        HdfsError::RPCError(_, text)
        | HdfsError::FatalRPCError(_, text)
        | HdfsError::PermissionDenied(text)
            if text.starts_with("SIMPLE authentication is not enabled") =>
        {
            let cause = "the NameNode demands Kerberos, which the configuration here does not switch on; set HADOOP_CONF_DIR to the cluster's";
            io::Error::new(ErrorKind::InvalidInput, cause)
        }
        // The library drops the cause when a keytab fails.
        HdfsError::NoSASLMechanism if keytab.is_some() => {
            kerberos::failure("check with kinit -kt that it is theirs, and that the KDC answers", keytab)
        }
        HdfsError::FileNotFound(_) => io::Error::new(ErrorKind::NotFound, "there is no such file or folder"),
        HdfsError::PermissionDenied(text) => io::Error::new(ErrorKind::PermissionDenied, first_line(&text)),
        HdfsError::RPCError(_, text) | HdfsError::FatalRPCError(_, text) => {
            io::Error::other(first_line(&text))
        }
        HdfsError::IOError(cause) => io::Error::new(
            ErrorKind::NotConnected,
            format!("HDFS does not answer ({cause}); if this is a name service, set HADOOP_CONF_DIR"),
        ),
        other => io::Error::other(first_line(&other.to_string())),
    }
}

fn describe(status: FileStatus) -> Entry {
    Entry {
        name: Path::new(&status.path).file_name().unwrap_or_default().into(),
        kind: if status.isdir { EntryKind::Folder } else { EntryKind::File },
        bytes: status.length as u64,
        modified: status.modification_time,
    }
}

impl Files for Hdfs {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let file = self.client.read(&path.to_string_lossy()).map_err(|cause| self.failure(cause))?;
        let keytab = self.keytab.clone();
        let packets = file.read_range_stream(0, file.file_length());
        let packets = packets.map(move |packet| packet.map_err(|cause| failure(cause, keytab.as_ref())));
        Ok(Box::new(Packets { rest: packets.fuse(), current: Cursor::default() }))
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        self.client.get_file_info(&path.to_string_lossy()).map(describe).map_err(|cause| self.failure(cause))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let statuses = self.client.list_status(&folder.to_string_lossy(), false);
        Ok(statuses.map_err(|cause| self.failure(cause))?.into_iter().map(describe).collect())
    }

    fn show(&self, path: &Path) -> String {
        format!("{}{}", self.origin, path.display())
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.show(path).into()
    }
}

/// Reads a file as one stream from its DataNodes. The library's own reader makes a request for each buffer.
struct Packets<I, B> {
    rest: I,
    current: Cursor<B>,
}

impl<I: Iterator<Item = io::Result<B>>, B: AsRef<[u8]>> Read for Packets<I, B> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(packet) = self.rest.next() else { return Ok(0) };
            self.current = Cursor::new(packet?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(url: &str, properties: &[(&str, &str)]) -> Result<(String, PathBuf), String> {
        let mut site = Properties::default();
        for (key, value) in properties {
            site.set(key, value);
        }
        let (origin, path) = split(url, &site)?;
        Ok((name_nodes(&origin, &mut site), path))
    }

    #[test]
    fn a_url_means_what_it_does_to_hadoop() {
        let site = [
            ("fs.defaultFS", "hdfs://prod/"),
            ("dfs.ha.namenodes.prod", "a, b"),
            ("dfs.namenode.rpc-address.archive", "old:9000"),
        ];
        for (url, origin, path) in [
            ("hdfs:///logs/", "hdfs://prod", "/logs"),
            ("hdfs://prod", "hdfs://prod", "/"),
            ("hdfs://archive/a%20b", "hdfs://old:9000", "/a%20b"),
            ("HDFS://master/logs", "hdfs://master:8020", "/logs"),
        ] {
            assert_eq!(target(url, &site), Ok((origin.into(), path.into())), "{url}");
        }
        assert!(
            target("hdfs:///logs", &[("fs.defaultFS", "s3a://bucket")])
                .unwrap_err()
                .contains("HADOOP_CONF_DIR")
        );
    }
}
