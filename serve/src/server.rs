use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tonic::transport::server::TcpIncoming;
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Sizing, Systems};

use crate::MAX_MESSAGE_BYTES;
use crate::service::Service;
use crate::session::Sessions;
use crate::state::{SharedState, State};
use crate::wire::pb::yarnwise_server::YarnwiseServer;

/// A ResourceManager's stream never ends by itself, so stopping cannot wait for it.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot use the state in {}: {cause}", path.display())]
    State { path: PathBuf, cause: String },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("the server failed: {0}")]
    Failed(String),
}

#[derive(Debug, Clone, Copy)]
pub struct ServerOptions<'a> {
    pub state: &'a Path,
    /// `host:port`. Port 0 picks a free one.
    pub listen: &'a str,
    pub sizing: Sizing,
    pub systems: Systems,
    /// Without one, the server keeps whichever model its state holds.
    pub model: Option<&'a ModelFile>,
}

/// A running server. Dropping it stops it.
pub struct Server {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<(), tonic::transport::Error>>,
    runtime: Runtime,
}

impl Server {
    pub fn start(options: ServerOptions) -> Result<Self, ServeError> {
        let runtime = Runtime::new().map_err(failed)?;
        let cannot_listen = |cause| ServeError::Listen { address: options.listen.to_owned(), cause };
        let listener = runtime.block_on(TcpListener::bind(options.listen)).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let state = SharedState::new(State::open(options.state, options.sizing, options.model)?);
        let service =
            YarnwiseServer::new(Service { state, sessions: Sessions::default(), systems: options.systems })
                .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let (stop, stopped) = oneshot::channel();
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let serving = runtime.spawn(async {
            let stopped = async { stopped.await.unwrap_or_default() };
            tonic::transport::Server::builder().serve_with_incoming_shutdown(service, incoming, stopped).await
        });
        Ok(Self { address, stop, serving, runtime })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until SIGINT or SIGTERM. `announce` is called once those would be handled.
    pub fn run_until_signalled(self, announce: impl FnOnce()) -> Result<(), ServeError> {
        let Self { stop, mut serving, runtime, .. } = self;
        runtime.block_on(async {
            let signalled = stop_signal().map_err(failed)?;
            announce();
            tokio::select! {
                ended = &mut serving => return ended.map_err(failed)?.map_err(failed),
                () = signalled => drop(stop),
            }
            drop(tokio::time::timeout(GRACE, serving).await);
            Ok(())
        })
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}

fn failed(cause: impl ToString) -> ServeError {
    ServeError::Failed(cause.to_string())
}
