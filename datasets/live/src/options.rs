//! How to reach Hadoop's servers: whom to trust, whom to act as, and how long to wait.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct ConnectOptions {
    /// A PEM file of certificate authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// The time allowed for connecting, and for each wait on the server.
    pub timeout: Duration,
    /// Without a keytab, Kerberos uses the ticket that `kinit` left.
    pub keytab: Option<Keytab>,
}

#[derive(Debug, Clone)]
pub struct Keytab {
    pub file: PathBuf,
    pub principal: String,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { ca: None, timeout: Duration::from_secs(60), keytab: None }
    }
}
