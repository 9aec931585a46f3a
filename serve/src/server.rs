//! The server's life cycle: it opens its state, listens, handles signals, and drains before it stops.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::admin::Admin;
use crate::error::{ServeError, failed};
use crate::hub::Hub;
use crate::net::{GateContext, Listener};
use crate::service::Service;
use crate::state::{State, StateWriter};
use crate::wire::pb::{self, admin_server::AdminServer, yarnwise_server::YarnwiseServer};
use crate::{MAX_REQUEST_BYTES, ModelImage, Setup, web};

/// The services whose health is reported. The empty name stands for the server as a whole.
const SERVICES: [&str; 3] = ["", pb::yarnwise_server::SERVICE_NAME, pb::admin_server::SERVICE_NAME];

/// A running server. Dropping it drains and stops it.
pub struct Server {
    url: String,
    pub(crate) hub: Arc<Hub>,
    stop: Option<oneshot::Sender<()>>,
    serving: Option<JoinHandle<Result<(), ServeError>>>,
    runtime: Runtime,
}

impl Server {
    /// Starts a server. If no model is given, it uses the one in its state folder, if any.
    pub fn start(setup: Setup, model: Option<ModelImage>) -> Result<Self, ServeError> {
        Self::start_with(setup, model, Routes::default())
    }

    pub(crate) fn start_with(
        setup: Setup,
        model: Option<ModelImage>,
        extra_routes: Routes,
    ) -> Result<Self, ServeError> {
        let config = setup.load()?;
        let startup = config.startup.clone();
        let addresses = startup.addresses(setup.allows_insecure)?;
        let mut state = State::open(&startup.state, startup.sizing, startup.zone.as_ref())?;
        // The port opens only after the state is read, so that early clients are refused and not kept
        // waiting.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let cannot_listen = |cause| ServeError::Listen { address: startup.listen.clone(), cause };
        let socket = runtime.block_on(TcpListener::bind(&addresses[..])).map_err(cannot_listen)?;
        let address: SocketAddr = socket.local_addr().map_err(cannot_listen)?;
        if let Some(model) = model {
            state.load_model(model)?;
        }

        let (writer, writer_ended) =
            StateWriter::start(state, startup.limits.waiting_outcomes.get()).map_err(failed)?;
        let hub = Arc::new(Hub::new(setup, config, writer));
        let (health, health_service) = tonic_health::server::health_reporter();
        runtime.block_on(report_health(&health, ServingStatus::Serving));
        let grpc_routes = routes(&hub, extra_routes.add_service(health_service))?;
        let router = grpc_routes.into_axum_router().merge(web::router(&hub));
        let (stop, stopped) = oneshot::channel();
        let gate_context = GateContext {
            rules: hub.rules.clone(),
            metrics: hub.metrics.clone(),
            allows_insecure: hub.setup.allows_insecure,
        };
        let listener = Listener::new(gate_context, router, hub.limits.connections.get());
        let serving = runtime.spawn(serve(hub.clone(), listener, socket, health, stopped, writer_ended));

        let url = format!("{}://{address}", if startup.has_tls { "https" } else { "http" });
        let is_guarded = startup.has_tls && startup.has_clients;
        if !is_guarded && !address.ip().is_loopback() {
            tracing::warn!(
                tls = startup.has_tls,
                authentication = startup.has_clients,
                "unprotected beyond loopback"
            );
        }
        let status = hub.status();
        let model = status.model.as_ref().map(|model| model.id.as_str());
        tracing::info!(
            url,
            model,
            shadow = status.is_shadow,
            jobs_learned = status.jobs_learned,
            "listening"
        );
        Ok(Self { url, hub, stop: Some(stop), serving: Some(serving), runtime })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until SIGINT or SIGTERM, and reloads on SIGHUP. A signal that comes during start-up is
    /// handled after it.
    pub fn run(
        setup: Setup,
        model: Option<ModelImage>,
        announce: impl FnOnce(&str),
    ) -> Result<(), ServeError> {
        let waiter = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let signalled = waiter.block_on(async { signals() }).map_err(failed)?;
        let mut server = Self::start(setup, model)?;
        announce(&server.url);
        let Some(mut serving) = server.serving.take() else { return Ok(()) };
        waiter.block_on(async {
            tokio::select! {
                ended = &mut serving => return ended.map_err(failed)?,
                () = signalled(&server.hub) => server.stop = None,
            }
            serving.await.map_err(failed)?
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(serving) = self.serving.take() {
            drop(self.runtime.block_on(serving));
        }
    }
}

fn routes(hub: &Arc<Hub>, routes: Routes) -> Result<Routes, ServeError> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(routes
        .add_service(YarnwiseServer::new(Service(hub.clone())).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(AdminServer::new(Admin(hub.clone())).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection().build_v1().map_err(failed)?)
        // Most clients still ask for the v1alpha version of reflection.
        .add_service(reflection().build_v1alpha().map_err(failed)?))
}

async fn report_health(health: &HealthReporter, status: ServingStatus) {
    for service in SERVICES {
        health.set_service_status(service, status).await;
    }
}

async fn serve(
    hub: Arc<Hub>,
    mut listener: Listener,
    socket: TcpListener,
    mut health: HealthReporter,
    stopped: oneshot::Receiver<()>,
    mut writer_ended: oneshot::Receiver<()>,
) -> Result<(), ServeError> {
    let has_writer = tokio::select! {
        () = listener.accept_all(socket) => true,
        _ = stopped => true,
        _ = &mut writer_ended => false,
    };
    tracing::info!("draining");
    report_health(&health, ServingStatus::NotServing).await;
    hub.clusters.close();
    for service in SERVICES {
        // Clearing a status ends the `Watch` calls on it, which would otherwise hold up the drain.
        health.clear_service_status(service).await;
    }
    tokio::task::spawn_blocking(|| listener.drain()).await.map_err(failed)?;
    hub.writer.stop();
    if !has_writer || writer_ended.await.is_err() {
        return Err(failed("the thread that keeps its state has died"));
    }
    tracing::info!("stopped");
    Ok(())
}

/// Installs the signal handlers. The returned function reloads on SIGHUP, and returns when the server
/// should stop.
#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnOnce(&Hub)> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move |hub: &Hub| {
        loop {
            tokio::select! {
                _ = interrupt.recv() => return,
                _ = terminate.recv() => return,
                _ = hangup.recv() => drop(hub.reload()),
            }
        }
    })
}

#[cfg(not(unix))]
fn signals() -> io::Result<impl AsyncFnOnce(&Hub)> {
    Ok(async |_: &Hub| tokio::signal::ctrl_c().await.unwrap_or_default())
}
