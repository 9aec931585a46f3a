//! The `Yarnwise` gRPC service: advice, outcomes, quotas, savings and status. `session.rs` serves its
//! `Schedule` stream.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};
use yarnwise_domain::{BlockRequest, Policy, Replicas, Status as JobStatus};
use yarnwise_features::Signature;
use yarnwise_scheduler::{Feedback, Quota};

use crate::hub::Hub;
use crate::net::Connection;
use crate::security::{Principal, Right};
use crate::session::Session;
use crate::state::{LearnResult, Report, ReportOrigin};
use crate::wire::{self, invalid, pb, required};

const SIGNATURES_IN_A_STEP: usize = 32;
/// The size of a page of quotas, which is well within gRPC clients' default limit of 4 MiB.
const PAGE_BYTES: usize = 1 << 20;
const MAX_REPORTS: usize = 10_000;
/// Each kill holds a copy of its job, so their number is capped. MapReduce has two stages, and Spark one.
const MAX_KILLS_OF_A_JOB: usize = 2;
const MAX_EXPLAINED: usize = 100;
const DEFAULT_REPLICAS: u32 = 3;
const BLOCKS_IN_A_STEP: u32 = 2000;

type Reply<T> = Result<Response<T>, Status>;

pub(crate) struct Service(pub Arc<Hub>);

/// Returns the value of type `T` that the gate attached to the request.
pub(crate) fn attached<T: Clone + Send + Sync + 'static, R>(request: &Request<R>) -> Result<T, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::internal("the call has not passed the gate"))
}

impl Service {
    fn shows_names<R>(&self, request: &Request<R>) -> Result<bool, Status> {
        if self.0.rules.current().config.shows_job_names {
            return Ok(true);
        }
        Ok(attached::<Principal, R>(request)?.may(Right::Admin))
    }
}

#[tonic::async_trait]
impl pb::yarnwise_server::Yarnwise for Service {
    type ListQuotasStream = Pin<Box<dyn Stream<Item = Result<pb::QuotaPage, Status>> + Send>>;
    type ScheduleStream = Session;

    async fn advise(&self, request: Request<pb::AdviseRequest>) -> Reply<pb::Advice> {
        let mut options = request.get_ref().options();
        options.suggests_names &= self.shows_names(&request)?;
        let submission = required("submission", request.into_inner().submission);
        let sketch = wire::sketch(submission.map_err(invalid)?);
        self.0.work(move |hub| Ok(hub.advise(sketch, &options)?.into())).await.map(Response::new)
    }

    async fn observe(&self, request: Request<pb::ObserveRequest>) -> Reply<pb::ObserveReply> {
        self.0.clusters.warn_if_unknown(&request.get_ref().cluster);
        let (job_ids, reports) = self.0.work(|_| checked_reports(request.into_inner())).await?;
        let mut reply = pb::ObserveReply::default();
        let results = self.0.writer.learn(reports).await?;
        for (job_id, result) in job_ids.into_iter().zip(results) {
            let refusal = |code: &str, text| pb::Refusal {
                job_id,
                reason: Some(pb::Reason { code: code.into(), text }),
            };
            match result {
                LearnResult::Learned => reply.learned += 1,
                LearnResult::Repeated => reply.repeated += 1,
                LearnResult::Unfinished => {
                    reply.refused.push(refusal("unfinished", "it has not finished".into()))
                }
                LearnResult::TooOld { horizon } => reply.refused.push(refusal(
                    "too_old",
                    format!("the server can no longer tell whether it has seen jobs that ended by {horizon}"),
                )),
            }
        }
        Ok(Response::new(reply))
    }

    async fn list_quotas(&self, request: Request<pb::ListQuotasRequest>) -> Reply<Self::ListQuotasStream> {
        let hub = self.0.clone();
        let shows_names = self.shows_names(&request)?;
        let listing = hub.work(|hub| {
            let shared = hub.writer.read();
            Ok((shared.learner.type_quotas(), shared.learner.signatures()))
        });
        let (types, signatures) = listing.await?;
        let steps: Vec<Vec<Signature>> = signatures.chunks(SIGNATURES_IN_A_STEP).map(<[_]>::to_vec).collect();
        let jobs = stream::iter(steps).then(move |signatures| {
            let hub = hub.clone();
            async move { hub.work(move |hub| Ok(pages(hub.quotas(&signatures), shows_names))).await }
        });
        Ok(Response::new(Box::pin(pages(types, true).chain(jobs.try_flatten()))))
    }

    async fn schedule(&self, requests: Request<Streaming<pb::ScheduleRequest>>) -> Reply<Session> {
        let caller: Principal = attached(&requests)?;
        let connection: Arc<Connection> = attached(&requests)?;
        Ok(Response::new(Session::new(self.0.clone(), caller, connection, requests.into_inner())))
    }

    async fn explain(&self, request: Request<pb::ExplainRequest>) -> Reply<pb::ExplainReply> {
        let pb::ExplainRequest { cluster, job_id } = request.into_inner();
        let job_id = Some(job_id.as_str()).filter(|id| !id.is_empty());
        let jobs = self.0.clusters.find(&cluster)?.explain(job_id, MAX_EXPLAINED).await;
        if job_id.is_some() && jobs.is_empty() {
            return Err(Status::not_found("no such job is waiting or running"));
        }
        Ok(Response::new(pb::ExplainReply { jobs: jobs.into_iter().map(Into::into).collect() }))
    }

    async fn place_blocks(&self, request: Request<pb::PlaceBlocksRequest>) -> Reply<pb::PlaceBlocksReply> {
        let pb::PlaceBlocksRequest { cluster, bitstream, blocks, replicas } = request.into_inner();
        let mut step = BlockRequest { bitstream, blocks, replicas: replicas.unwrap_or(DEFAULT_REPLICAS) };
        step.validate().map_err(invalid)?;
        let cluster = self.0.clusters.find(&cluster)?;
        let mut reply = pb::PlaceBlocksReply::default();
        for done in (0..blocks).step_by(BLOCKS_IN_A_STEP as usize) {
            step.blocks = BLOCKS_IN_A_STEP.min(blocks - done);
            let advised =
                cluster.ask(|scheduler| scheduler.place_blocks(&step)).await.map_err(wire::status)?;
            if advised.is_empty() {
                return Ok(Response::new(pb::PlaceBlocksReply::default()));
            }
            let block = |nodes: &Replicas| pb::Block {
                nodes: nodes.iter().map(|node| node.0).collect(),
                hosts: cluster.hosts_of(nodes.iter().copied()),
            };
            reply.blocks.extend(advised.iter().map(block));
        }
        Ok(Response::new(reply))
    }

    async fn get_savings(&self, request: Request<pb::GetSavingsRequest>) -> Reply<pb::Savings> {
        let shows_names = self.shows_names(&request)?;
        let grouping = wire::known::<pb::Grouping>("by", request.get_ref().by).map_err(invalid)?.into();
        let mut savings = self.0.work(move |hub| Ok(hub.writer.read().savings.grouped(grouping))).await?;
        if !shows_names {
            for saving in &mut savings {
                saving.name.clear();
            }
        }
        Ok(Response::new(pb::Savings { savings: savings.into_iter().map(Into::into).collect() }))
    }

    async fn get_status(&self, _: Request<pb::GetStatusRequest>) -> Reply<pb::ServerStatus> {
        self.0.work(|hub| Ok(hub.status().into())).await.map(Response::new)
    }
}

/// Validates the request, and refuses all of it if one report is bad. Returns the job ids, and a report
/// for each in the same order, followed by reports of any further kills.
fn checked_reports(request: pb::ObserveRequest) -> Result<(Vec<String>, Vec<Report>), Status> {
    if request.reports.len() > MAX_REPORTS {
        return Err(Status::out_of_range(format!("a call may have {MAX_REPORTS} reports")));
    }
    let cluster = wire::cluster_name(request.cluster)?;
    let mut job_ids = Vec::new();
    let mut feedback_items = Vec::new();
    let mut further_kills = Vec::new();
    for (index, report) in request.reports.into_iter().enumerate() {
        let (submission, outcome) =
            wire::report(report).map_err(|fault| invalid(format_args!("reports[{index}]: {fault}")))?;
        job_ids.push(submission.job_id.clone());
        // From a job whose log has no end, only the memory kills are learned.
        let unfinished_kills = outcome.kills(&submission).filter(|_| outcome.status == JobStatus::Incomplete);
        let mut kills: Vec<Feedback> = unfinished_kills
            .take(MAX_KILLS_OF_A_JOB)
            .map(|(stage, memory_mb, shortage)| Feedback::Killed {
                submission: submission.clone(),
                stage: stage as u32,
                memory_mb,
                shortage,
            })
            .collect();
        if outcome.status == JobStatus::Incomplete
            && let Some((submission, memory_mb, shortage)) = outcome.driver_kill(&submission)
        {
            kills.push(Feedback::Killed { submission, stage: 0, memory_mb, shortage });
        }
        feedback_items.push(kills.pop().unwrap_or(Feedback::Finished { submission, outcome }));
        further_kills.append(&mut kills);
    }
    let reports = feedback_items
        .into_iter()
        .chain(further_kills)
        .map(|feedback| Report::new(&cluster, ReportOrigin::History, feedback));
    Ok((job_ids, reports.collect()))
}

fn pages(quotas: Vec<Quota>, shows_names: bool) -> impl Stream<Item = Result<pb::QuotaPage, Status>> {
    let mut pages = Vec::<pb::QuotaPage>::new();
    let mut bytes = 0;
    for quota in quotas {
        let quota = pb::Quota::from(if shows_names { quota } else { Quota { name: String::new(), ..quota } });
        bytes += quota.encoded_len();
        match pages.last_mut() {
            Some(page) if bytes <= PAGE_BYTES => page.quotas.push(quota),
            _ => {
                bytes = quota.encoded_len();
                pages.push(pb::QuotaPage { quotas: vec![quota] });
            }
        }
    }
    stream::iter(pages.into_iter().map(Ok))
}
