//! The server's configuration: a TOML file, overridden by flags, and validated as a whole before any of
//! it is used.

mod file;

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tokio_rustls::rustls::ServerConfig as TlsConfig;
use toml::Spanned;
use yarnwise_domain::{Submission, Zone};
use yarnwise_features::{NormalisedJob, Signature};
use yarnwise_hadoop::Properties;
use yarnwise_scheduler::{Controls, OptIn, Pin, System, Systems};
use yarnwise_sizing::{Risk, Sizing};

use crate::security::{Access, AuthMethod};
use crate::{ServeError, security};
use file::ConfigFile;
pub(crate) use file::ServerLimits;

const DEFAULT_LISTEN: &str = "127.0.0.1:9470";

/// The settings from the command line, which override those in the file.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub file: Option<PathBuf>,
    pub state: Option<PathBuf>,
    /// The address to listen on, as `host:port`. Port 0 picks a free one.
    pub listen: Option<String>,
    pub risk: Option<Risk>,
    pub memory_step_mb: Option<u32>,
    pub max_memory_mb: Option<u32>,
    /// The largest cut in one step, as a share from 0 to 1.
    pub max_cut: Option<f64>,
    /// Hadoop's files that give the cluster's limits.
    pub cluster: Vec<PathBuf>,
    pub zone: Option<Zone>,
    pub without: Vec<System>,
    pub is_shadow: bool,
    /// Allows listening beyond loopback without TLS, or without authenticating clients.
    pub allows_insecure: bool,
}

pub(crate) struct ServerConfig {
    pub startup: StartupConfig,
    pub is_shadow: bool,
    pub shows_job_names: bool,
    pub controls: Controls,
    pub tls: Option<Arc<TlsConfig>>,
    pub access: Access,
}

/// The settings that only a restart can change.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StartupConfig {
    pub state: PathBuf,
    pub listen: String,
    pub sizing: Sizing,
    pub zone: Option<Zone>,
    pub systems: Systems,
    pub limits: ServerLimits,
    pub has_tls: bool,
    pub has_clients: bool,
}

/// An error's byte range in the file, if it has one, and its message.
struct LocatedError(Option<Range<usize>>, String);

/// Returns a function that locates an error message at this entry of the file.
fn at<T>(entry: &Spanned<T>) -> impl Fn(String) -> LocatedError {
    |cause| LocatedError(Some(entry.span()), cause)
}

impl StartupConfig {
    /// Returns the addresses to listen on, if listening there is safe or has been allowed.
    pub fn addresses(&self, allows_insecure: bool) -> Result<Vec<SocketAddr>, ServeError> {
        let failed = |cause| ServeError::Listen { address: self.listen.clone(), cause };
        let addresses: Vec<_> = self.listen.to_socket_addrs().map_err(failed)?.collect();
        let is_guarded = self.has_tls && self.has_clients;
        if is_guarded || allows_insecure || addresses.iter().all(|address| address.ip().is_loopback()) {
            return Ok(addresses);
        }
        Err(failed(io::Error::other(
            "beyond loopback, the configuration needs [tls] and [[clients]], unless you pass --allow-insecure",
        )))
    }
}

impl Setup {
    /// Returns the setup for a server on a free port of loopback.
    pub fn local(state: &Path) -> Self {
        Self { state: Some(state.to_owned()), listen: Some("127.0.0.1:0".into()), ..Self::default() }
    }

    /// Checks all that can be checked without starting the server.
    pub fn check(&self) -> Result<(), ServeError> {
        self.load()?.startup.addresses(self.allows_insecure)?;
        Ok(())
    }

    pub(crate) fn load(&self) -> Result<ServerConfig, ServeError> {
        let place = self.file.as_ref().map_or("the flags".to_owned(), |file| file.display().to_string());
        let text = self.file.as_ref().map(fs::read_to_string).transpose();
        let text = text.map_err(|cause| ServeError::Config(format!("{place}: {cause}")))?.unwrap_or_default();
        let file = toml::from_str(&text)
            .map_err(|fault| LocatedError(fault.span(), yarnwise_text::with_suggestion(fault.message())));
        file.and_then(|file| self.merge(file)).map_err(|LocatedError(span, cause)| {
            let Some(span) = span else { return ServeError::Config(format!("{place}: {cause}")) };
            let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
            ServeError::Config(format!("{place}, line {line}: {cause}"))
        })
    }

    fn merge(&self, file: ConfigFile) -> Result<ServerConfig, LocatedError> {
        let in_file = file.state.as_ref().filter(|state| !state.as_os_str().is_empty());
        let state = self.state.clone().or(in_file.map(|state| self.beside_file(state)));
        if state.as_ref().is_some_and(|state| state.exists() && !state.is_dir()) {
            return Err(LocatedError(None, "`state` names a file, and must name a folder".into()));
        }
        let sizing = self.sizing(&file.sizing)?;
        let zone = file
            .sizing
            .time_zone
            .as_ref()
            .map(|name| name.get_ref().parse().map_err(String::from).map_err(at(name)));
        let without = if self.without.is_empty() { &file.without } else { &self.without };
        Ok(ServerConfig {
            startup: StartupConfig {
                state: state.ok_or(LocatedError(None, "`state` is missing, and so is --state".into()))?,
                listen: self.listen.as_deref().or(file.listen.as_deref()).unwrap_or(DEFAULT_LISTEN).into(),
                sizing,
                zone: self.zone.clone().or(zone.transpose()?),
                systems: Systems::without(without),
                limits: file.limits,
                has_tls: file.tls.is_some(),
                has_clients: !file.clients.is_empty(),
            },
            is_shadow: self.is_shadow || file.shadow,
            shows_job_names: file.show_job_names,
            controls: controls(&file, sizing)?,
            tls: file.tls.as_ref().map(|tls| self.tls(tls.get_ref()).map_err(at(tls))).transpose()?,
            access: self.access(&file)?,
        })
    }

    fn sizing(&self, file: &file::SizingTable) -> Result<Sizing, LocatedError> {
        if let Some(percent) = file.max_cut.as_ref().filter(|percent| *percent.get_ref() > 100) {
            return Err(at(percent)("`max_cut` is a percentage, from 0 to 100".into()));
        }
        let site = match &file.cluster {
            Some(path) if self.cluster.is_empty() => {
                Properties::site_in(&[self.beside_file(path.get_ref())]).map_err(at(path))?
            }
            _ => Properties::site_in(&self.cluster).map_err(|cause| LocatedError(None, cause))?,
        };
        let file_max_cut = file.max_cut.as_ref().map(|percent| f64::from(*percent.get_ref()) / 100.0);
        let sizing = Sizing {
            risk: self.risk.or(file.risk).unwrap_or_default(),
            memory_step_mb: self.memory_step_mb.or(file.memory_step_mb.map(|amount| amount.0)),
            maximum_mb: self.max_memory_mb.or(file.max_memory_mb.map(|amount| amount.0)),
            max_cut: self.max_cut.or(file_max_cut),
            site,
        };
        if sizing.maximum_mb.zip(sizing.memory_step_mb).is_some_and(|(most, step)| most < step) {
            return Err(LocatedError(None, "the largest size is below the memory step".into()));
        }
        Ok(sizing)
    }

    /// Resolves a relative path against the configuration file's folder.
    fn beside_file(&self, path: &Path) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path)
    }

    fn tls(&self, tls: &file::TlsTable) -> Result<Arc<TlsConfig>, String> {
        let client_ca = tls.client_ca.as_ref().map(|path| self.beside_file(path));
        security::server_tls(
            &self.beside_file(&tls.certificate),
            &self.beside_file(&tls.key),
            client_ca.as_deref(),
        )
    }

    fn access(&self, file: &ConfigFile) -> Result<Access, LocatedError> {
        let client_ca = file.tls.as_ref().filter(|tls| tls.get_ref().client_ca.is_some());
        if let Some(tls) = client_ca.filter(|_| file.clients.is_empty()) {
            return Err(at(tls)("`client_ca` needs [[clients]], to say who may do what".into()));
        }
        let mut access = Access::default();
        for entry in &file.clients {
            let client = entry.get_ref();
            let auth_method = match (&client.token_file, &client.certificate_name) {
                (Some(path), None) => security::read_token(&self.beside_file(path)).map(AuthMethod::Token),
                (None, Some(name)) if client_ca.is_some() => Ok(AuthMethod::Certificate(name.clone())),
                (None, Some(_)) => Err("`certificate_name` needs `client_ca` under [tls]".into()),
                _ => Err("a client has either `token_file` or `certificate_name`".into()),
            };
            auth_method
                .and_then(|auth_method| access.add(&client.name, auth_method, &client.rights))
                .map_err(at(entry))?;
        }
        Ok(access)
    }
}

impl StartupConfig {
    /// Returns the keys whose values differ in `other`.
    pub fn changes(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("state", self.state != other.state),
            ("listen", self.listen != other.listen),
            ("[sizing]", self.sizing != other.sizing || self.zone != other.zone),
            ("without", self.systems != other.systems),
            ("[limits]", self.limits != other.limits),
            ("whether there is [tls]", self.has_tls != other.has_tls),
            ("whether there are [[clients]]", self.has_clients != other.has_clients),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}

fn controls(file: &ConfigFile, sizing: Sizing) -> Result<Controls, LocatedError> {
    let jobs = file.live.jobs.iter().map(|job| signature(job.get_ref()).map_err(at(job)));
    if let Some(queue) =
        file.live.queues.iter().find(|queue| queue.get_ref().is_empty() || queue.get_ref().contains('*'))
    {
        return Err(at(queue)("name a queue, which covers those under it, or \"root\" for all".into()));
    }
    let opt_in = OptIn {
        queues: file.live.queues.iter().map(|queue| queue.get_ref().clone()).collect(),
        jobs: jobs.collect::<Result<_, _>>()?,
    };
    let mut controls = Controls { opt_in: Some(opt_in), ..Controls::default() };
    for entry in &file.pins {
        let file::PinTable { job, stage, memory_mb, vcores } = entry.get_ref();
        let pins = controls.pins.entry(signature(job).map_err(at(entry))?).or_default();
        if pins.iter().any(|pin| pin.stage == *stage) {
            return Err(at(entry)("this stage of this job has a pin already".into()));
        }
        if let Some(most) = sizing.maximum_mb.filter(|&most| memory_mb.0 > most) {
            return Err(at(entry)(format!("this pin is above the largest size, {most} MiB")));
        }
        pins.push(Pin {
            stage: stage.clone(),
            memory_mb: memory_mb.0,
            vcores: vcores.map(|vcores| vcores.0),
        });
    }
    Ok(controls)
}

fn signature(job: &file::JobSelector) -> Result<Signature, String> {
    match job {
        file::JobSelector { signature: Some(digits), user: None, name: None } => Ok(digits.parse()?),
        file::JobSelector { signature: None, user: Some(user), name: Some(name) } => {
            let submission = Submission { user: user.clone(), name: name.clone(), ..Submission::default() };
            NormalisedJob::new(&submission)
                .signature
                .ok_or("this name is too generic to tell a job by".into())
        }
        _ => Err("a job has either `signature`, or `user` and `name`".into()),
    }
}
