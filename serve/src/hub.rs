//! What every connection shares.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tonic::Status;
use yarnwise_scheduler::{Controls, OptIn, Reason, System};

use crate::config::{Config, Limits};
use crate::state::Keeper;
use crate::stream::Clusters;
use crate::web::Metrics;
use crate::{ServeError, ServerStatus, Setup};

pub(crate) struct Hub {
    pub setup: Setup,
    pub limits: Limits,
    pub keeper: Keeper,
    pub clusters: Clusters,
    pub metrics: Metrics,
    rules: ArcSwap<Rules>,
    /// Held while the rules are replaced.
    changing: Mutex<()>,
    /// Fewer than the cores, where there are many, so that some are left for heartbeats.
    workers: Arc<Semaphore>,
}

/// The configuration and the off switch, as they are now.
pub(crate) struct Rules {
    pub config: Arc<Config>,
    pub is_sizing_on: bool,
    pub controls: Controls,
    pub simulated_controls: Controls,
}

impl Rules {
    fn new(config: Arc<Config>, is_sizing_on: bool) -> Self {
        let is_off = !is_sizing_on || !config.fixed.systems.has(System::Sizing);
        let veto = config.is_shadow.then_some(Reason::Shadow).or(is_off.then_some(Reason::SizingOff));
        let controls = Controls { veto, ..config.controls.clone() };
        let opt_in = controls.opt_in.clone().filter(|opt_in| *opt_in != OptIn::default());
        Self { simulated_controls: Controls { opt_in, ..controls.clone() }, controls, config, is_sizing_on }
    }
}

impl Hub {
    pub fn new(setup: Setup, config: Config, keeper: Keeper) -> Self {
        let (limits, is_sizing_on) = (config.fixed.limits, !keeper.read().is_sizing_off);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            setup,
            limits,
            keeper,
            clusters: Clusters::new(limits.streams.get()),
            metrics: Metrics::default(),
            rules: ArcSwap::from_pointee(Rules::new(Arc::new(config), is_sizing_on)),
            changing: Mutex::default(),
            workers: Arc::new(Semaphore::new((cores / 2).max(2))),
        }
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.load_full()
    }

    /// Computes away from the connection's thread, which may also carry a stream.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let permit = self.workers.clone().acquire_owned().await;
        let hub = self.clone();
        let done = tokio::task::spawn_blocking(move || (work(&hub), permit).0);
        done.await.map_err(|_| Status::internal("the server failed at this request"))?
    }

    pub async fn set_sizing(&self, is_on: bool) -> Result<(), Status> {
        let saved = {
            let _changing = self.changing.lock();
            self.rules.store(Arc::new(Rules::new(self.rules().config.clone(), is_on)));
            self.keeper.run(move |state| state.switch_sizing_off(!is_on))
        };
        saved.await.map_err(|cause| {
            Status::unavailable(format!("it is switched, but a restart may undo that: {}", cause.message()))
        })
    }

    pub fn reload(&self) -> Result<(), ServeError> {
        let reloaded = self.try_reload();
        self.metrics.config_fault.set(reloaded.is_err().into());
        match &reloaded {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(cause) => tracing::error!(%cause, "the configuration stays as it was"),
        }
        reloaded
    }

    fn try_reload(&self) -> Result<(), ServeError> {
        let _changing = self.changing.lock();
        let Some(path) = &self.setup.file else {
            return Err(ServeError::Config("the server was started without --config".into()));
        };
        let (old, new) = (self.rules(), self.setup.load()?);
        let changes = old.config.fixed.changes(&new.fixed).join(", ");
        if !changes.is_empty() {
            return Err(ServeError::Config(format!(
                "{}: only a restart can change {changes}",
                path.display()
            )));
        }
        let keeps_streams =
            new.is_shadow == old.config.is_shadow && new.access.keeps_schedulers_of(&old.config.access);
        self.rules.store(Arc::new(Rules::new(Arc::new(new), old.is_sizing_on)));
        if !keeps_streams {
            self.clusters.end_all("the server's configuration has changed; connect again");
        }
        Ok(())
    }

    pub fn status(&self) -> ServerStatus {
        let (rules, clusters) = (self.rules(), self.clusters.statuses());
        let known = self.keeper.read();
        ServerStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            is_shadow: rules.config.is_shadow,
            is_sizing_on: rules.is_sizing_on,
            model: known.models.current().cloned(),
            earlier_models: known.models.earlier() as u32,
            jobs_learned: known.tally.jobs,
            signatures: known.learner.signature_count() as u64,
            disk_fault: known.disk_fault.clone(),
            clusters,
        }
    }
}
