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
const TRIES_AT_EACH: usize = 3;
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
        let mut site = match configuration_folder().map_err(invalid)? {
            Some(folder) => {
                Properties::in_folder(&folder, &["core-site.xml", "hdfs-site.xml"]).map_err(invalid)?
            }
            None => Properties::default(),
        }
        .expanded();
        let (origin, path) = split(url, &site).and_then(|place| mounted(place, &site)).map_err(invalid)?;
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
    if rest.contains('?') {
        return Err("this URL takes no query; for a delegation token, use webhdfs://".into());
    }
    let rest = rest.replace(&format!(",{scheme}://"), ",");
    let (hosts, path) = rest.split_once('/').unwrap_or((&rest, ""));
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

/// Follows a ViewFs path through its mount table, since the library refuses a table without a fallback link.
fn mounted((origin, path): (String, PathBuf), site: &Properties) -> Result<(String, PathBuf), String> {
    let Some(table) = origin.strip_prefix("viewfs://") else { return Ok((origin, path)) };
    let link = |kind: &str| site.get(&format!("fs.viewfs.mounttable.{table}.{kind}"));
    let own = path.ancestors().find_map(|mount| {
        let target =
            link(&format!("link.{}", mount.display())).or(link(&format!("link.{}/", mount.display())))?;
        Some((target, mount))
    });
    let of_root = || Some((link("linkFallback").or(link("linkMergeSlash"))?, Path::new("/")));
    let (target, mount) =
        own.or_else(of_root).ok_or("no link of the ViewFs mount table leads to this path")?;
    if !target.starts_with("hdfs://") {
        return Err("the ViewFs mount table leads to another file system than HDFS".into());
    }
    let below = path.strip_prefix(mount).unwrap_or(&path);
    split(&format!("{}/{}", target.trim_end_matches('/'), below.display()), site)
}

/// Returns the origin as the library takes it: a name service with standbys, or one host and port.
fn name_nodes(origin: &str, site: &mut Properties) -> String {
    let name = origin.trim_start_matches("hdfs://");
    let with_port =
        |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:{DEFAULT_PORT}") };
    let mut service = name;
    if name.contains(',') {
        service = LISTED_SERVICE;
        let ids: Vec<String> = (0..name.split(',').count()).map(|id| id.to_string()).collect();
        for (id, host) in ids.iter().zip(name.split(',')) {
            site.set(&format!("dfs.namenode.rpc-address.{service}.{id}"), &with_port(host));
        }
        site.set(&format!("dfs.ha.namenodes.{service}"), &ids.join(","));
    }
    let key = format!("dfs.ha.namenodes.{service}");
    // Hadoop allows spaces in the list, and the library does not.
    let ids: Option<String> = site.get(&key).map(|ids| ids.split_whitespace().collect());
    let count = ids.as_ref().map_or(1, |ids| ids.split(',').count());
    site.set("dfs.client.failover.max.attempts", &(TRIES_AT_EACH * count - 1).to_string());
    if let Some(ids) = ids {
        site.set(&key, &ids);
        return format!("hdfs://{service}");
    }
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
            format!(
                "HDFS does not answer ({cause}); check that a NameNode is active, and that HADOOP_CONF_DIR has this cluster's files"
            ),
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
        let (origin, path) = mounted(split(url, &site)?, &site)?;
        Ok((name_nodes(&origin, &mut site), path))
    }

    #[test]
    fn a_url_means_what_it_does_to_hadoop() {
        let site = [
            ("fs.defaultFS", "hdfs://prod/"),
            ("dfs.ha.namenodes.prod", "a, b"),
            ("dfs.namenode.rpc-address.archive", "old:9000"),
            ("fs.viewfs.mounttable.all.link./logs", "hdfs://prod/var/logs"),
            ("fs.viewfs.mounttable.all.link./logs/old", "hdfs://archive/"),
        ];
        for (url, origin, path) in [
            ("hdfs:///logs/", "hdfs://prod", "/logs"),
            ("hdfs://prod", "hdfs://prod", "/"),
            ("hdfs://archive/a%20b", "hdfs://old:9000", "/a%20b"),
            ("hdfs://a:1,hdfs://b:2/logs", "hdfs://listed-in-url", "/logs"),
            ("viewfs://all/logs/spark", "hdfs://prod", "/var/logs/spark"),
            ("viewfs://all/logs/old/2020", "hdfs://old:9000", "/2020"),
            ("HDFS://master/logs", "hdfs://master:8020", "/logs"),
        ] {
            assert_eq!(target(url, &site), Ok((origin.into(), path.into())), "{url}");
        }
        assert!(target("viewfs://all/logs2", &site).unwrap_err().contains("no link"));
        assert!(target("hdfs:///logs?delegation=secret", &site).unwrap_err().contains("no query"));
        assert!(
            target("hdfs:///logs", &[("fs.defaultFS", "s3a://bucket")])
                .unwrap_err()
                .contains("HADOOP_CONF_DIR")
        );
    }
}
