//! The hub holds the server's parts, for the gRPC services and the web pages to share. No part refers
//! back to it.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tonic::Status;
use yarnwise_domain::{Explanation, Submission};
use yarnwise_features::Signature;
use yarnwise_scheduler::{Advice, AdviceOptions, Quota};

use crate::clusters::Clusters;
use crate::config::{ServerConfig, ServerLimits, Setup};
use crate::error::ServeError;
use crate::metrics::Metrics;
use crate::rules::LiveRules;
use crate::state::StateWriter;
use crate::status::ServerStatus;
use crate::wire::invalid;

pub(crate) struct Hub {
    pub setup: Setup,
    pub limits: ServerLimits,
    pub writer: Arc<StateWriter>,
    pub rules: Arc<LiveRules>,
    pub metrics: Arc<Metrics>,
    pub clusters: Clusters,
    /// Bounds the requests that compute at once, so that a large machine has cores left for heartbeats.
    workers: Arc<Semaphore>,
}

impl Hub {
    pub fn new(setup: Setup, config: ServerConfig, writer: StateWriter) -> Self {
        let limits = config.startup.limits;
        let is_sizing_on = !writer.read().is_sizing_off;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            setup,
            limits,
            writer: Arc::new(writer),
            rules: Arc::new(LiveRules::new(config, is_sizing_on)),
            metrics: Arc::default(),
            clusters: Clusters::new(limits.streams.get()),
            workers: Arc::new(Semaphore::new((cores / 2).max(2))),
        }
    }

    /// Runs `work` on a worker thread, because the connection's own thread may also carry heartbeats.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let permit = self.workers.clone().acquire_owned().await;
        let hub = self.clone();
        let done = tokio::task::spawn_blocking(move || {
            let result = work(&hub);
            drop(permit);
            result
        });
        done.await.map_err(|_| Status::internal("the server failed at this request"))?
    }

    pub fn advise(
        &self,
        mut sketch: Submission,
        options: &AdviceOptions,
    ) -> Result<Advice<Explanation>, Status> {
        sketch.queue = self.clusters.queue_path(&sketch.queue).unwrap_or(sketch.queue);
        let advice =
            self.writer.read().learner.advise_sketch(sketch, &self.rules.current().controls, options);
        Ok(advice.map_err(invalid)?.explained())
    }

    pub async fn set_sizing(&self, is_on: bool) -> Result<(), Status> {
        let saved =
            self.rules.set_sizing(is_on, || self.writer.run(move |state| state.switch_sizing_off(!is_on)));
        saved.await.map_err(|cause| {
            Status::unavailable(format!("it is switched, but a restart may undo that: {}", cause.message()))
        })
    }

    pub fn reload(&self) -> Result<(), ServeError> {
        let reloaded = self.rules.reload(&self.setup);
        self.metrics.config_fault.set(reloaded.is_err().into());
        if let Err(cause) = &reloaded {
            tracing::error!(%cause, "the configuration stays as it was");
        }
        let keeps_streams = reloaded?;
        if !keeps_streams {
            self.clusters.end_all("the server's configuration has changed; connect again");
        }
        tracing::info!("reloaded the configuration");
        Ok(())
    }

    /// Returns these jobs' quotas. It locks for one job at a time, so that a long list does not block
    /// the writer.
    pub fn quotas(&self, signatures: &[Signature]) -> Vec<Quota> {
        let rules = self.rules.current();
        signatures
            .iter()
            .flat_map(|&job| self.writer.read().learner.quotas_of(job, &rules.controls))
            .collect()
    }

    pub fn status(&self) -> ServerStatus {
        let rules = self.rules.current();
        let clusters = self.clusters.statuses();
        let shared = self.writer.read();
        ServerStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            is_shadow: rules.config.is_shadow,
            is_sizing_on: rules.is_sizing_on,
            model: shared.models.current().cloned(),
            earlier_models: shared.models.earlier() as u32,
            jobs_learned: shared.savings.jobs,
            signatures: shared.learner.signature_count() as u64,
            disk_fault: shared.disk_fault.clone(),
            clusters,
        }
    }
}
