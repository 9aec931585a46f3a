//! The gRPC methods.

use std::pin::Pin;

use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use yarnwise_domain::{BlockRequest, Invalid, Policy, PolicyError};
use yarnwise_scheduler::{Lesson, Systems};

use crate::session::{Session, Sessions};
use crate::state::{SharedState, Verdict};
use crate::wire::{self, pb, required};

const QUOTAS_IN_A_PAGE: usize = 500;
const DEFAULT_REPLICAS: u32 = 3;

type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

pub(crate) struct Service {
    pub state: SharedState,
    pub sessions: Sessions,
    pub systems: Systems,
}

pub(crate) fn invalid(fault: Invalid) -> Status {
    Status::invalid_argument(fault.to_string())
}

pub(crate) fn status(error: PolicyError) -> Status {
    match error {
        PolicyError::Invalid(fault) => invalid(fault),
        PolicyError::Contradiction(cause) => Status::failed_precondition(cause),
        PolicyError::Unavailable(cause) => Status::unavailable(cause),
    }
}

#[tonic::async_trait]
impl pb::yarnwise_server::Yarnwise for Service {
    type ListQuotasStream = Replies<pb::QuotaPage>;
    type ScheduleStream = Replies<pb::ScheduleReply>;

    async fn advise(&self, request: Request<pb::AdviseRequest>) -> Result<Response<pb::Advice>, Status> {
        let submission = required("submission", request.into_inner().submission).map_err(invalid)?;
        let advice = self.state.consult(|learner| learner.advise_sketch(wire::sketch(submission)));
        Ok(Response::new(advice.map_err(invalid)?.explained().into()))
    }

    async fn observe(
        &self,
        request: Request<pb::ObserveRequest>,
    ) -> Result<Response<pb::ObserveReply>, Status> {
        let pb::ObserveRequest { cluster, reports } = request.into_inner();
        let (mut job_ids, mut lessons) = (Vec::new(), Vec::new());
        for (index, report) in reports.into_iter().enumerate() {
            let (submission, outcome) = wire::report(report)
                .map_err(|fault| Status::invalid_argument(format!("reports[{index}]: {fault}")))?;
            job_ids.push(submission.job_id.clone());
            lessons.push(Lesson::Finished { submission, outcome });
        }
        let verdicts =
            self.state.learn(&cluster, lessons).map_err(|cause| Status::unavailable(cause.to_string()))?;
        let mut reply = pb::ObserveReply::default();
        for (job_id, verdict) in job_ids.into_iter().zip(verdicts) {
            let refusal = |code: &str, text| pb::Refusal {
                job_id,
                reason: Some(pb::Reason { code: code.into(), text }),
            };
            match verdict {
                Verdict::Learned => reply.learned += 1,
                Verdict::Repeated => reply.repeated += 1,
                Verdict::Unfinished => {
                    reply.refused.push(refusal("unfinished", "it has not finished".into()))
                }
                Verdict::TooOld { horizon } => reply.refused.push(refusal(
                    "too_old",
                    format!("the server can no longer tell whether it has seen jobs that ended by {horizon}"),
                )),
            }
        }
        Ok(Response::new(reply))
    }

    async fn list_quotas(
        &self,
        _: Request<pb::ListQuotasRequest>,
    ) -> Result<Response<Self::ListQuotasStream>, Status> {
        let mut quotas = self.state.consult(|learner| learner.quotas()).into_iter().map(pb::Quota::from);
        let pages = std::iter::from_fn(move || {
            let quotas: Vec<_> = quotas.by_ref().take(QUOTAS_IN_A_PAGE).collect();
            (!quotas.is_empty()).then_some(Ok(pb::QuotaPage { quotas }))
        });
        Ok(Response::new(Box::pin(tokio_stream::iter(pages))))
    }

    async fn schedule(
        &self,
        requests: Request<Streaming<pb::ScheduleRequest>>,
    ) -> Result<Response<Self::ScheduleStream>, Status> {
        let mut session = Session::new(self.state.clone(), self.sessions.clone(), self.systems);
        Ok(Response::new(Box::pin(requests.into_inner().map(move |request| session.answer(request?)))))
    }

    async fn explain(
        &self,
        request: Request<pb::ExplainRequest>,
    ) -> Result<Response<pb::ExplainReply>, Status> {
        let pb::ExplainRequest { cluster, job_id } = request.into_inner();
        let job_id = Some(job_id.as_str()).filter(|id| !id.is_empty());
        let jobs = self.sessions.ask(&cluster, |scheduler| scheduler.explain(job_id))?;
        if job_id.is_some() && jobs.is_empty() {
            return Err(Status::not_found("no such job is waiting or running"));
        }
        Ok(Response::new(pb::ExplainReply { jobs: jobs.into_iter().map(Into::into).collect() }))
    }

    async fn place_blocks(
        &self,
        request: Request<pb::PlaceBlocksRequest>,
    ) -> Result<Response<pb::PlaceBlocksReply>, Status> {
        let pb::PlaceBlocksRequest { cluster, bitstream, blocks, replicas } = request.into_inner();
        let request = BlockRequest { bitstream, blocks, replicas: replicas.unwrap_or(DEFAULT_REPLICAS) };
        let advised =
            self.sessions.ask(&cluster, |scheduler| scheduler.place_blocks(&request))?.map_err(status)?;
        let blocks =
            advised.into_iter().map(|nodes| pb::Block { nodes: nodes.iter().map(|node| node.0).collect() });
        Ok(Response::new(pb::PlaceBlocksReply { blocks: blocks.collect() }))
    }
}
