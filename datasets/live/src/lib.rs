//! Reads history from running Hadoop servers. [`connect`] finds out what is behind a URL: a
//! ResourceManager, a JobHistory Server, or HDFS or WebHDFS, which are [`Files`]. Each may demand Kerberos.

mod address;
mod hdfs;
mod http;
mod kerberos;
mod options;
mod rest;
mod webhdfs;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use address::Address;
pub use address::{is_url, shown};
use http::Http;
pub use options::{ConnectOptions, Keytab};
pub use rest::{HistoryServer, ResourceManager, Window};
use webhdfs::WebHdfs;
use yarnwise_logs::Files;

#[derive(Clone)]
pub enum Server {
    ResourceManager(Arc<ResourceManager>),
    History(Arc<HistoryServer>),
    /// A file system, with the file or folder that the URL names.
    Files(Arc<dyn Files>, PathBuf),
}

/// Finds out which server is behind a URL. The error's kind is `InvalidInput` if trying again cannot
/// help.
pub fn connect(url: &str, options: &ConnectOptions) -> io::Result<Server> {
    if hdfs::is_hdfs(url) {
        let (files, path) = hdfs::Hdfs::connect(url, options)?;
        return Ok(Server::Files(Arc::new(files), path));
    }
    let address = Address::parse(url).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
    let path = address.path.clone();
    let at = |prefix: &str, api: &str| Http::new(&address, &format!("{prefix}{api}"), options);
    if let Some((prefix, file)) = path.split_once(webhdfs::API) {
        let file = percent_encoding::percent_decode_str(file.trim_matches('/')).decode_utf8_lossy();
        return Ok(Server::Files(
            Arc::new(WebHdfs(Arc::new(at(prefix, webhdfs::API)?))),
            format!("/{file}").into(),
        ));
    }
    // A gateway puts a path of its own before Hadoop's.
    let prefix = path.split("/ws/v1").next().unwrap_or_default().trim_end_matches('/');
    let manager = at(prefix, rest::CLUSTER_API)?;
    let history = at(prefix, rest::HISTORY_API)?;
    let is_manager =
        path.contains(rest::CLUSTER_API) || !path.contains(rest::HISTORY_API) && rest::is_served(&manager)?;
    if is_manager {
        Ok(Server::ResourceManager(Arc::new(ResourceManager(manager))))
    } else if rest::is_served(&history)? {
        Ok(Server::History(Arc::new(HistoryServer(history))))
    } else {
        let cause = "it is neither a ResourceManager nor a JobHistory Server; for files, give hdfs:///PATH or webhdfs://HOST:PORT/PATH";
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }
}
