//! Kerberos, through the system's GSSAPI library, which is loaded only when a server demands it.
//!
//! Nothing here keeps a ticket. Each handshake reads the user's cache, so a renewed ticket is used at
//! once, and the library gets new tickets from a keytab by itself.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_native::HadoopError;
use hadoop_native::security::gssapi::SpnegoSession;
use hadoop_native::security::{ClientAuth, KerberosCredentials};
use parking_lot::Mutex;

use crate::Keytab;

/// The library's only sign that the system has no Kerberos.
pub(crate) const NO_LIBRARY: &str = "Failed to load libgssapi";

/// Makes the tokens of HTTP's `Negotiate` scheme.
pub(crate) struct Spnego {
    keytab: Option<Keytab>,
    /// The lock keeps one thread from reading a ticket cache that another is filling.
    credentials: Mutex<Option<Arc<ClientAuth>>>,
}

impl Spnego {
    pub fn new(keytab: Option<&Keytab>) -> io::Result<Self> {
        let file = keytab.map(Keytab::checked_path).transpose()?;
        let credentials = KerberosCredentials::new(keytab.map(|keytab| keytab.principal.clone()), file, None)
            .map_err(|cause| io::Error::new(ErrorKind::InvalidInput, cause))?;
        Ok(Self { keytab: keytab.cloned(), credentials: Mutex::new(credentials.map(ClientAuth::new)) })
    }

    /// Returns an `Authorization` header that is good for one request.
    pub fn header(&self, host: &str) -> io::Result<String> {
        let credentials = self.credentials.lock();
        let token =
            SpnegoSession::with_auth("HTTP", host, credentials.clone()).and_then(|mut it| it.step(None));
        match token {
            Ok(token) => Ok(format!("Negotiate {}", STANDARD.encode(token))),
            Err(HadoopError::GSSAPIError(_, _, cause)) => Err(failure(&cause, self.keytab.as_ref())),
            Err(other) => Err(failure(&other.to_string(), self.keytab.as_ref())),
        }
    }
}

impl Keytab {
    /// Kerberos would report a file that it cannot open only as a lack of credentials.
    pub(crate) fn checked_path(&self) -> io::Result<String> {
        match std::fs::File::open(&self.file) {
            Ok(_) => Ok(format!("FILE:{}", self.file.display())),
            Err(cause) => {
                let cause = format!("cannot read the keytab {}: {cause}", self.file.display());
                Err(io::Error::new(ErrorKind::InvalidInput, cause))
            }
        }
    }
}

/// Says what the user can do about a failure in the library, whose own words are `cause`.
pub(crate) fn failure(cause: &str, keytab: Option<&Keytab>) -> io::Error {
    if cause.contains(NO_LIBRARY) {
        let text = "the server demands Kerberos, and this machine lacks its library; install libgssapi-krb5-2 or krb5-libs";
        return io::Error::new(ErrorKind::InvalidInput, text);
    }
    // GSSAPI's general words come first, and Kerberos's own, which say more, come last.
    let detail = cause.split_once(": ").map_or(cause, |(_, detail)| detail);
    let says = |words: &str| cause.to_ascii_lowercase().contains(words);
    let text = match keytab {
        _ if says("not found in kerberos database") && says("server") => {
            format!("Kerberos does not know this server ({detail}); give its full host name")
        }
        Some(Keytab { file, principal }) => {
            format!("Kerberos gave {principal} no ticket for the keytab {}: {detail}", file.display())
        }
        None if says("expired") => {
            "your Kerberos ticket has expired; run kinit, or give --keytab and --principal".to_owned()
        }
        None if says("no kerberos credentials") || says("no credentials") => {
            "the server demands Kerberos, and you have no ticket; run kinit, or give --keytab and --principal"
                .to_owned()
        }
        None => format!("the server demands Kerberos, which failed: {detail}"),
    };
    io::Error::new(ErrorKind::PermissionDenied, text)
}
