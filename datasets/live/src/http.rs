//! An HTTP GET client that retries, answers SPNEGO's challenge, and fails over to whichever of a service's
//! addresses is active.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body, ResponseExt};

use crate::kerberos::Spnego;
use crate::{Address, ConnectOptions};

/// The pause before each round of trying every address.
const PAUSES_MS: [u64; 3] = [0, 300, 1500];
const MAX_REPLY_BYTES: u64 = 256 << 20;
/// A standby may send a request on to the active server, and each of them may ask who is calling.
const MAX_CHALLENGES: usize = 3;

pub(crate) struct Http {
    agent: Agent,
    origins: Vec<String>,
    active: AtomicUsize,
    api: String,
    query: String,
    /// This pair names the caller to a server that takes their word for it.
    user_name: Option<String>,
    spnego: Spnego,
    /// These hosts have demanded Kerberos, and so get a ticket with each request.
    guarded_hosts: Mutex<BTreeSet<String>>,
}

enum RequestFailure {
    /// Another address, or another moment, may do better.
    Transient(String),
    Permanent(io::Error),
    /// Kerberos has no ticket for this host, though it may have one for a standby.
    NoTicket(io::Error),
}

impl Http {
    pub fn new(address: &Address, api: &str, options: &ConnectOptions) -> io::Result<Self> {
        let has_tls = address.origins[0].starts_with("https");
        let roots = if has_tls { authorities(options)? } else { Vec::new() };
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let timeout = Some(options.timeout);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(has_tls)
            .http_status_as_error(false)
            .max_redirects(4)
            .accept("application/json, application/octet-stream")
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        // Without Kerberos, Hadoop takes a caller's word for their name.
        let user = ["HADOOP_USER_NAME", "USER", "LOGNAME"].iter().find_map(|key| std::env::var(key).ok());
        let user =
            user.filter(|_| !["user.name=", "delegation="].iter().any(|key| address.query.contains(key)));
        let user_name =
            user.map(|user| format!("user.name={}", utf8_percent_encode(&user, NON_ALPHANUMERIC)));
        Ok(Self {
            agent: config.build().into(),
            origins: address.origins.clone(),
            active: AtomicUsize::new(0),
            api: api.to_owned(),
            query: address.query.clone(),
            user_name,
            spnego: Spnego::new(options.keytab.as_ref())?,
            guarded_hosts: Mutex::default(),
        })
    }

    /// Returns a URL for messages, which is the same whichever address is active.
    pub fn show(&self, path: &str) -> String {
        format!("{}{}{path}", self.origins[0], self.api)
    }

    /// Reads a whole JSON reply into memory, so that one which breaks off can be requested again.
    pub fn fetch(&self, request: &str) -> io::Result<Vec<u8>> {
        self.retry(request, |body| {
            let mut reply = Vec::new();
            body.take(MAX_REPLY_BYTES)
                .read_to_end(&mut reply)
                .map_err(|cause| RequestFailure::Transient(cause.to_string()))?;
            match reply.trim_ascii_start() {
                _ if reply.len() as u64 == MAX_REPLY_BYTES => {
                    Err(RequestFailure::Permanent(io::Error::other(
                        "its reply is over the limit of 256 MiB; ask for less, with --since or a subfolder",
                    )))
                }
                [b'{', ..] => Ok(reply),
                text if text.starts_with(b"This is standby") => {
                    Err(RequestFailure::Transient("it is a standby".into()))
                }
                _ => Err(RequestFailure::Permanent(io::Error::new(
                    ErrorKind::InvalidData,
                    "its reply is not JSON",
                ))),
            }
        })
    }

    pub fn stream(&self, request: &str) -> io::Result<Box<dyn Read>> {
        self.retry(request, Ok)
    }

    fn retry<T>(
        &self,
        request: &str,
        read: impl Fn(Box<dyn Read>) -> Result<T, RequestFailure>,
    ) -> io::Result<T> {
        let first = self.active.load(Ordering::Relaxed);
        let count = self.origins.len();
        let mut causes = Vec::new();
        for pause in PAUSES_MS {
            std::thread::sleep(Duration::from_millis(pause));
            causes.clear();
            let mut no_ticket = None;
            for at in (first..count).chain(0..first) {
                let origin = &self.origins[at];
                let result = match self.get(origin, request).and_then(&read) {
                    Err(RequestFailure::Transient(cause)) => {
                        causes.push(if count > 1 { format!("{origin}: {cause}") } else { cause });
                        continue;
                    }
                    Err(RequestFailure::NoTicket(error)) => {
                        no_ticket.get_or_insert(error);
                        continue;
                    }
                    Err(RequestFailure::Permanent(error)) => Err(error),
                    Ok(reply) => Ok(reply),
                };
                self.active.store(at, Ordering::Relaxed);
                return result;
            }
            if let Some(error) = no_ticket {
                return Err(error);
            }
        }
        Err(io::Error::new(
            ErrorKind::NotConnected,
            format!("{} tries failed: {}", PAUSES_MS.len(), causes.join("; ")),
        ))
    }

    fn get(&self, origin: &str, request: &str) -> Result<Box<dyn Read>, RequestFailure> {
        let (path, query) = request.split_once('?').unwrap_or((request, ""));
        let pairs = query.split('&').chain(self.query.split('&')).chain(self.user_name.as_deref());
        let query: Vec<&str> = pairs.filter(|pair| !pair.is_empty()).collect();
        let reply = self.call(format!("{origin}{}{path}?{}", self.api, query.join("&")))?;
        let status = reply.status();
        let body = reply.into_body().into_reader();
        if status.is_success() {
            return Ok(Box::new(body));
        }
        let detail: Value = serde_json::from_reader(body.take(1 << 16)).unwrap_or_default();
        let text = |key: &str| {
            detail["RemoteException"][key].as_str().and_then(|text| text.lines().next()).unwrap_or_default()
        };
        // A server may quote the request, and with it a token.
        let secrets = self
            .query
            .split('&')
            .filter_map(|pair| pair.strip_prefix("delegation="))
            .filter(|token| !token.is_empty());
        let message = secrets.fold(text("message").to_owned(), |message, token| message.replace(token, "#"));
        let message: String = message.chars().take(200).collect();
        let cause = format!("it answered {status}{}{message}", if message.is_empty() { "" } else { ": " });
        let refusal = |kind, cause: &str| RequestFailure::Permanent(io::Error::new(kind, cause));
        Err(match (status.as_u16(), text("exception")) {
            (_, "StandbyException") => RequestFailure::Transient("it is a standby".into()),
            (404, _) => refusal(ErrorKind::NotFound, &cause),
            (408 | 429 | 500.., _) | (_, "RetriableException" | "SafeModeException") => {
                RequestFailure::Transient(cause)
            }
            _ => refusal(ErrorKind::PermissionDenied, &cause),
        })
    }

    /// Follows redirects, and shows a ticket to whichever host at their end demands one.
    fn call(&self, mut url: String) -> Result<Response<Body>, RequestFailure> {
        for _ in 0..=MAX_CHALLENGES {
            let host = url.parse().ok().as_ref().map(host_of).unwrap_or_default();
            let request = if self.guarded_hosts.lock().contains(&host) {
                let ticket = self.spnego.header(&host).map_err(RequestFailure::NoTicket)?;
                self.agent.get(self.without_user_name(&url)).header("authorization", ticket)
            } else {
                self.agent.get(&url)
            };
            let reply = request.call().map_err(transport_failure)?;
            if !demands_kerberos(&reply) {
                return Ok(reply);
            }
            self.guarded_hosts.lock().insert(host_of(reply.get_uri()));
            url = reply.get_uri().to_string();
        }
        let cause = "it does not accept the Kerberos ticket; check the host's name, and this machine's clock";
        Err(RequestFailure::Permanent(io::Error::new(ErrorKind::PermissionDenied, cause)))
    }

    /// WebHDFS refuses a name that differs from the ticket's.
    fn without_user_name(&self, url: &str) -> String {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let pairs: Vec<&str> =
            query.split('&').filter(|&pair| Some(pair) != self.user_name.as_deref()).collect();
        format!("{path}?{}", pairs.join("&"))
    }
}

fn host_of(url: &Uri) -> String {
    url.host().unwrap_or_default().to_ascii_lowercase()
}

fn demands_kerberos(reply: &Response<Body>) -> bool {
    let mut challenges = reply.headers().get_all("www-authenticate").iter();
    reply.status() == StatusCode::UNAUTHORIZED
        && challenges.any(|challenge| challenge.as_bytes().to_ascii_lowercase().starts_with(b"negotiate"))
}

/// Describes a failed request. Some of ureq's messages are replaced, since they quote the URL and so
/// any token.
fn transport_failure(error: ureq::Error) -> RequestFailure {
    let cause = match error {
        ureq::Error::RequireHttpsOnly(_) => "it redirects to an address without TLS".to_owned(),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::Protocol(_) => {
            "its address or its answer is not valid HTTP".to_owned()
        }
        other => other.to_string(),
    };
    RequestFailure::Transient(if cause.contains("UnknownIssuer") {
        format!("{cause}; give its authority with --logs-ca")
    } else {
        cause
    })
}

fn authorities(options: &ConnectOptions) -> io::Result<Vec<Certificate<'static>>> {
    let Some(path) = &options.ca else {
        return Ok(rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|der| Certificate::from_der(der).to_owned())
            .collect());
    };
    let fault = |cause: &dyn std::fmt::Display| {
        io::Error::new(ErrorKind::InvalidInput, format!("{}: {cause}", path.display()))
    };
    let pem = std::fs::read(path).map_err(|cause| fault(&cause))?;
    let certificates = parse_pem(&pem)
        .map_while(Result::ok)
        .filter_map(|item| if let PemItem::Certificate(one) = item { Some(one) } else { None });
    let certificates: Vec<_> = certificates.collect();
    if certificates.is_empty() {
        return Err(fault(&"it holds no certificate in PEM"));
    }
    Ok(certificates)
}
